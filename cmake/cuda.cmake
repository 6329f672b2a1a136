# Builds of the program that link something else in place of src/model/kernels/no_cuda.c. They reuse all the other objects.
#   cuda       cuda/ebm and its libebm
#   cuda-pack  the programs that tools/gpu/pack.py packs
#   emulated   the same kernels on the host, for the tests
set(library_sources "$<FILTER:$<TARGET_OBJECTS:ebm_internal>,EXCLUDE,/no_cuda\\.c\\.o$>")
set(program_objects $<TARGET_OBJECTS:ebm>)

add_library(pack_bench OBJECT EXCLUDE_FROM_ALL bench/gpu.c)
target_link_libraries(pack_bench PRIVATE ebm_internal)

# ebm_device_build(NAME KERNELS) makes NAME/ebm and NAME/pack/, from the object library KERNELS.
function(ebm_device_build name kernels)
  add_library(${name}_library SHARED EXCLUDE_FROM_ALL ${library_sources})
  target_link_libraries(${name}_library PRIVATE ${kernels} ebm_internal)
  target_link_options(${name}_library PRIVATE LINKER:--version-script=${exports})
  add_executable(${name} EXCLUDE_FROM_ALL ${program_objects})
  target_link_libraries(${name} PRIVATE ${name}_library ${CMAKE_DL_LIBS})
  add_dependencies(${name} ebm)
  set_target_properties(${name} ${name}_library PROPERTIES OUTPUT_NAME ebm
                        RUNTIME_OUTPUT_DIRECTORY ${name} LIBRARY_OUTPUT_DIRECTORY ${name})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)

  add_executable(${name}_trainer EXCLUDE_FROM_ALL ${program_objects} ${library_sources})
  add_dependencies(${name}_trainer ebm)
  add_executable(${name}_bench EXCLUDE_FROM_ALL $<TARGET_OBJECTS:pack_bench>)
  foreach(program ${name}_trainer ${name}_bench)
    target_link_libraries(${program} PRIVATE ${kernels} ebm_internal)
    # Unlike RUNPATH, RPATH also serves the libraries' own needs.
    target_link_options(${program} PRIVATE -static-libstdc++ LINKER:--as-needed,--disable-new-dtags)
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${name}/pack
                                                BUILD_RPATH "$ORIGIN/lib;/usr/local/cuda/lib64")
  endforeach()
  set_target_properties(${name}_trainer PROPERTIES OUTPUT_NAME ebm)
  set_target_properties(${name}_bench PROPERTIES OUTPUT_NAME ebm-bench)
  add_custom_target(${name}-pack DEPENDS ${name}_trainer ${name}_bench)
endfunction()

include(CheckLanguage)
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_COMPILER)
  return()
endif()
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  # One may be installed later, for the tests.
  unset(CMAKE_CXX_COMPILER CACHE)
  return()
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)

add_library(emulated_kernels OBJECT EXCLUDE_FROM_ALL tests/cuda/emulator.cpp)
target_link_libraries(emulated_kernels PRIVATE ebm_internal)
ebm_device_build(emulated emulated_kernels)
if(cmocka_FOUND)
  add_custom_target(emulation ALL DEPENDS emulated emulated_trainer emulated_bench)
endif()

# Looking for nvcc takes seconds, so only `make cuda` does.
if(NOT EBM_CUDA)
  return()
endif()
set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "The GPUs to compile for")
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)
add_library(cuda_kernels OBJECT EXCLUDE_FROM_ALL src/model/kernels/cuda/cuda.cu)
# The other files' warning options are GCC's.
set_target_properties(cuda_kernels PROPERTIES CUDA_STANDARD 17 EXPORT_COMPILE_COMMANDS OFF COMPILE_OPTIONS
                      "--extended-lambda;-Xcompiler=-Wall,-Wextra;$<$<BOOL:${EBM_WERROR}>:--Werror=all-warnings>")
target_link_libraries(cuda_kernels PRIVATE ebm_internal PUBLIC CUDA::cublas CUDA::cudart_static)
ebm_device_build(cuda cuda_kernels)
