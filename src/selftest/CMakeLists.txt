ebm_module(selftest ebm_backend)
ebm_public_module(selftest)
