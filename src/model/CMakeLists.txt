pkg_check_modules(jansson REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.14)
pkg_check_modules(unicode REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8 libutf8proc)
ebm_module(model ebm_backend PkgConfig::jansson PkgConfig::unicode)

set(checkpoint ${PROJECT_SOURCE_DIR}/models/default)
set_source_files_properties(builtin.c PROPERTIES
  COMPILE_DEFINITIONS "DEFAULT_MODEL=\"${checkpoint}\""
  OBJECT_DEPENDS "${checkpoint}/config.json;${checkpoint}/tokenizer.json;${checkpoint}/model.safetensors")
