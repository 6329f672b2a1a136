ebm_module(diff ebm_api)
ebm_public_module(diff)
