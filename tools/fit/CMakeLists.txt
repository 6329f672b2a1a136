file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(ebm-fit ${sources})
target_link_libraries(ebm-fit PRIVATE ebm_describe ebm_model ebm_match ebm_index)
set_target_properties(ebm-fit PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
