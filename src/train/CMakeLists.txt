pkg_check_modules(zstd REQUIRED IMPORTED_TARGET GLOBAL libzstd)
ebm_module(train ebm_model ebm_selftest PkgConfig::zstd)

if(cmocka_FOUND)
  add_executable(oracle_probe ${PROJECT_SOURCE_DIR}/tests/oracle/probe.c)
  target_link_libraries(oracle_probe PRIVATE ebm_train)
  set_target_properties(oracle_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
ebm_public_module(train)

add_executable(ebm-bench-model EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/model/driver.c
                                                ${PROJECT_SOURCE_DIR}/bench/model/meter.c)
target_link_libraries(ebm-bench-model PRIVATE ebm_train)
set_target_properties(ebm-bench-model PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
