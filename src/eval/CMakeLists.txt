ebm_module(eval ebm_api)
ebm_public_module(eval)
