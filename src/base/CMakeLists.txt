ebm_module(base Threads::Threads m)
