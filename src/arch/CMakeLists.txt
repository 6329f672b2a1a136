ebm_module(arch ebm_format capstone)
