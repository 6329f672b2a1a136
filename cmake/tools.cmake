# The programs that developers use. Each links the library's insides.
function(ebm_tool name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ebm_internal)
endfunction()

file(GLOB fit_sources CONFIGURE_DEPENDS tools/fit/*.c)
ebm_tool(ebm-fit ${fit_sources})
ebm_tool(ebm-bench-witnesses EXCLUDE_FROM_ALL bench/witnesses.c)
ebm_tool(ebm-bench-vectors EXCLUDE_FROM_ALL bench/vectors.c)
ebm_tool(ebm-bench-model EXCLUDE_FROM_ALL bench/model/driver.c bench/model/meter.c)
