pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
ebm_module(report ebm_api PkgConfig::utf8proc)
ebm_public_module(report)

set(folder ${CMAKE_CURRENT_SOURCE_DIR}/scripts)
file(GLOB scripts CONFIGURE_DEPENDS ${folder}/*.py ${folder}/*.java)
set_source_files_properties(scripts.c PROPERTIES COMPILE_DEFINITIONS "SCRIPTS=\"${folder}\"" OBJECT_DEPENDS "${scripts}")
