ebm_module(identify ebm_api)
ebm_public_module(identify)
