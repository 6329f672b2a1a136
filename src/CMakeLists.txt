# All of the library as ebm_internal, which libebm, the tools and the tests link.
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET GLOBAL libelf libdw zlib libzstd libmd sqlite3>=3.33 jansson>=2.14
                  libpcre2-8 libutf8proc libsquashfs1 liblzma)
# libarchive and libpq are loaded when they are used, so the build takes only their headers.
pkg_check_modules(libarchive REQUIRED libarchive)
find_library(IBERTY_LIBRARY iberty REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
option(EBM_POSTGRESQL "Keep indexes in PostgreSQL too, if libpq is installed" ON)
pkg_check_modules(libpq QUIET libpq)
if(EBM_POSTGRESQL AND libpq_FOUND)
  list(FILTER sources EXCLUDE REGEX "/index/postgres/absent.c")
else()
  list(FILTER sources EXCLUDE REGEX "/index/postgres/")
  list(APPEND sources search/index/postgres/absent.c)
endif()
add_library(ebm_internal STATIC ${sources})
target_include_directories(ebm_internal PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_link_libraries(ebm_internal PUBLIC capstone msvc_demangler PkgConfig::libraries ${IBERTY_LIBRARY} Threads::Threads m
                      ${CMAKE_DL_LIBS})
target_include_directories(ebm_internal SYSTEM PRIVATE ${libarchive_INCLUDE_DIRS})
file(GLOB postgres_sources search/index/postgres/*.c)
set_property(SOURCE ${postgres_sources} PROPERTY INCLUDE_DIRECTORIES ${libpq_INCLUDE_DIRS})
set_property(SOURCE core/context.c PROPERTY COMPILE_DEFINITIONS EBM_VERSION="${PROJECT_VERSION}")
file(RELATIVE_PATH library_to_data ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_DATADIR})
set_property(SOURCE core/known.c PROPERTY COMPILE_DEFINITIONS LIBRARY_TO_DATA="${library_to_data}")

# ebm_embed_folder(SOURCE MACRO FOLDER) tells a source where the files that it includes whole are.
function(ebm_embed_folder source macro folder)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.*)
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS "${macro}=\"${PROJECT_SOURCE_DIR}/${folder}\""
                                                   OBJECT_DEPENDS "${files}")
endfunction()
ebm_embed_folder(model/network/builtin.c DEFAULT_MODEL models/default)
ebm_embed_folder(export/html/document.c WEB src/export/html/web)
ebm_embed_folder(export/scripts/scripts.c SCRIPTS src/export/scripts)

file(GLOB kernels model/kernels/*.c)
list(FILTER kernels EXCLUDE REGEX "/selftest[^/]*$")
set_property(SOURCE ${kernels} PROPERTY COMPILE_OPTIONS -ffp-contract=fast -fno-math-errno)
if(EBM_SANITIZE OR EBM_FUZZ)
  set_property(SOURCE ${kernels} PROPERTY COMPILE_DEFINITIONS SANITIZED)
  # With their sums in memory and each step checked, the model runs thirty times as slowly. So the kernels for
  # particular processors are unrolled, and only their accesses are checked. The portable ones get every check.
  list(FILTER kernels INCLUDE REGEX "/cpu_(avx|neon)[^/]*$")
  set_property(SOURCE ${kernels} PROPERTY COMPILE_DEFINITIONS)
  set_property(SOURCE ${kernels} APPEND PROPERTY COMPILE_OPTIONS -O2 -fno-sanitize=undefined)
endif()

# Only these files use newer instructions, and backend.c asks the processor before it picks one.
function(ebm_kernel name)
  set_property(SOURCE model/kernels/cpu_${name}.c APPEND PROPERTY COMPILE_OPTIONS ${ARGN})
endfunction()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw)
  ebm_kernel(avx2 ${avx2})
  ebm_kernel(avx2_int8 ${avx2})
  ebm_kernel(avx2_vnni ${avx2} -mavxvnni)
  ebm_kernel(avx512 ${avx512})
  ebm_kernel(avx512_vnni ${avx512} -mavx512vnni)
  ebm_kernel(avx512_bfloat ${avx512} -mavx512vnni -mavx512bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  ebm_kernel(neon_int8 -march=armv8.2-a+dotprod)
endif()
