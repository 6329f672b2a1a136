ebm_module(match ebm_base m)
