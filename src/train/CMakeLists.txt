ebm_module(train ebm_model)
