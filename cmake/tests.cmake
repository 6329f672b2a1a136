# A cmocka program from each tests/**/test_*.c, with the other C files of its folder, and the programs that pytest runs.
pkg_check_modules(cmocka IMPORTED_TARGET GLOBAL cmocka)

# The tests' binaries, which also seed the fuzzers, are built with Clang and LLD into fixtures/NAME.
foreach(name format describe)
  set(sources ${PROJECT_SOURCE_DIR}/tests/binary/${name}/fixtures)
  file(GLOB fixture_sources CONFIGURE_DEPENDS ${sources}/*)
  add_custom_command(OUTPUT ${name}.stamp COMMAND ${sources}/build ${PROJECT_BINARY_DIR}/fixtures/${name}
                     COMMAND touch ${name}.stamp DEPENDS ${fixture_sources})
endforeach()
add_custom_target(fixtures DEPENDS format.stamp describe.stamp)
if(NOT cmocka_FOUND OR EBM_FUZZ)
  return()
endif()

add_library(unit OBJECT tests/unit.c)
target_include_directories(unit PUBLIC tests)
target_link_libraries(unit PUBLIC ebm_internal PkgConfig::cmocka ${libarchive_LDFLAGS})
target_compile_definitions(unit PUBLIC FIXTURES="${PROJECT_BINARY_DIR}/fixtures/format"
                                       PINNED_FIXTURES="${PROJECT_BINARY_DIR}/fixtures/describe")
add_dependencies(unit fixtures)
file(GLOB_RECURSE tests CONFIGURE_DEPENDS tests/test_*.c)
foreach(test ${tests})
  cmake_path(GET test PARENT_PATH folder)
  string(REGEX REPLACE ".*/([^/]+)/([^/]+)\\.c" "\\1_\\2" name ${test})
  file(GLOB support CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
  add_executable(${name} ${test} ${support})
  target_link_libraries(${name} PRIVATE unit)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_sources(fit_test_fitted PRIVATE tools/fit/probe.c)
target_include_directories(fit_test_fitted PRIVATE tools/fit)

ebm_tool(oracle_probe tests/oracle/probe.c)
add_executable(ebm-starve tests/starve/starve.c tests/starve/allocator.c)
target_link_libraries(ebm-starve PRIVATE libebm)
