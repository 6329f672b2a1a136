# oneDNN's own CMake package also asks for OpenCL's headers, which nothing here needs.
find_library(DNNL_LIBRARY dnnl REQUIRED)
ebm_module(backend ebm_base ${DNNL_LIBRARY} gomp m)
target_compile_options(ebm_backend PRIVATE -ffp-contract=fast -fno-math-errno)

# Only these files use newer instructions, and backend.c asks the processor before it picks one.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(cpu_avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(cpu_avx512.c PROPERTIES COMPILE_OPTIONS "-mavx512f;-mfma")
  set_source_files_properties(bfloat.c PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512bw;-mavx512bf16")
endif()
