ebm_module(scan ebm_diff)
ebm_public_module(scan)
