pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET GLOBAL libelf libdw)
ebm_module(format ebm_base PkgConfig::elfutils)
