ebm_module(recover ebm_arch)
