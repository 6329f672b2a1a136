ebm_module(eval ebm_api)
