pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
ebm_module(describe ebm_recover PkgConfig::utf8proc)
