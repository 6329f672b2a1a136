ebm_module(diff ebm_api m)
ebm_public_module(diff)
