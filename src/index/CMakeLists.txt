pkg_check_modules(storage REQUIRED IMPORTED_TARGET GLOBAL sqlite3>=3.33 libzstd libmd)
ebm_module(index ebm_format ebm_match PkgConfig::storage)

option(EBM_POSTGRESQL "Keep indexes in PostgreSQL too, if libpq is installed" ON)
pkg_check_modules(libpq QUIET IMPORTED_TARGET GLOBAL libpq)
if(EBM_POSTGRESQL AND libpq_FOUND)
  target_sources(ebm_index PRIVATE postgres/derived.c postgres/lookup.c postgres/nearest.c postgres/query.c
                                   postgres/record.c postgres/session.c)
  target_link_libraries(ebm_index PRIVATE PkgConfig::libpq)
else()
  target_sources(ebm_index PRIVATE postgres/absent.c)
endif()
