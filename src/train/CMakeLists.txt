ebm_module(train ebm_model)

if(cmocka_FOUND)
  add_executable(oracle_probe ${PROJECT_SOURCE_DIR}/tests/oracle/probe.c)
  target_link_libraries(oracle_probe PRIVATE ebm_train)
  set_target_properties(oracle_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
