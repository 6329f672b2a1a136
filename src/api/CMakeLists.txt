find_library(IBERTY_LIBRARY iberty REQUIRED)
ebm_module(api ebm_describe ebm_index ebm_match ebm_model ebm_selftest ${IBERTY_LIBRARY})
target_compile_definitions(ebm_api PRIVATE EBM_VERSION="${PROJECT_VERSION}")
ebm_public_module(api)
