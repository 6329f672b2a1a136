pkg_check_modules(storage REQUIRED IMPORTED_TARGET GLOBAL sqlite3>=3.33 libzstd libmd)
ebm_module(index ebm_format ebm_match PkgConfig::storage)
