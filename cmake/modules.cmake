pkg_check_modules(cmocka IMPORTED_TARGET GLOBAL cmocka)

# ebm_module(NAME LIBRARY...) makes the static library ebm_NAME from the C files of the current folder, and a cmocka
# program from each tests/NAME/test_*.c. Other C files in tests/NAME are compiled into each of those programs.
function(ebm_module name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(ebm_${name} STATIC ${sources})
  target_include_directories(ebm_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ebm_${name} PUBLIC ${ARGN})
  if(NOT cmocka_FOUND)
    return()
  endif()
  file(GLOB tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/test_*.c)
  file(GLOB support CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.c)
  list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
  foreach(test ${tests})
    get_filename_component(stem ${test} NAME_WE)
    add_executable(${name}_${stem} ${test} ${support})
    target_include_directories(${name}_${stem} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(${name}_${stem} PRIVATE ebm_${name} PkgConfig::cmocka)
    add_test(NAME ${name}_${stem} COMMAND ${name}_${stem})
  endforeach()
endfunction()

# Marks a module that defines functions of the public API, so that libebm holds the whole of it.
function(ebm_public_module name)
  set_property(GLOBAL APPEND PROPERTY EBM_PUBLIC_MODULES ebm_${name})
endfunction()
