ebm_module(selftest ebm_backend)
