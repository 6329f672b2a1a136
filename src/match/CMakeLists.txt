ebm_module(match ebm_base m)

add_executable(ebm-bench-vectors EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/vectors.c)
target_link_libraries(ebm-bench-vectors PRIVATE ebm_match)
set_target_properties(ebm-bench-vectors PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
