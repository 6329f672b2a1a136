#include <string.h>

#include "api/objects.h"

const char *ebm_version(void) {
    return EBM_VERSION;
}

bool ebm_blames_input(ebm_status status) {
    return status == EBM_BAD_INPUT || status == EBM_BAD_ARGUMENT || status == EBM_TOO_LARGE || status == EBM_IO_ERROR;
}

ebm_status ebm_context_new(ebm_context **out, const ebm_context_options *options, ebm_error *error) {
    const ebm_context_options chosen = options ? *options : (ebm_context_options){0};
    ebm_context *context = calloc(1, sizeof *context);
    if (!context) return fail_memory(error);
    context->observer = chosen.observer;
    context->model_folder = chosen.model ? strdup(chosen.model) : NULL;
    ebm_status status = chosen.model && !context->model_folder ? fail_memory(error)
                                                               : pool_new(&context->workers, chosen.threads, error);
    if (status != EBM_OK) {
        ebm_context_free(context);
        return status;
    }
    *out = context;
    return EBM_OK;
}

void ebm_context_free(ebm_context *context) {
    if (!context) return;
    if (context->loaded) model_close(context->loaded);
    pool_free(context->workers);
    free(context->model_folder);
    free(context);
}

ebm_status context_blame_model(const ebm_context *context, ebm_status status, ebm_error *error) {
    if (!ebm_blames_input(status)) return status;
    error_prefix(error, context->model_folder ? context->model_folder : "the built-in model");
    return EBM_MODEL_ERROR;
}

ebm_status context_load_model(ebm_context *context, ebm_error *error) {
    if (context->loaded) return EBM_OK;
    model *opened = NULL;
    ebm_status status = model_open(&opened, context->model_folder, error);
    if (status == EBM_OK) context->loaded = opened;
    return ebm_blames_input(status) ? EBM_MODEL_ERROR : status;
}

ebm_status context_load_model_for_files(ebm_context *context, ebm_error *error) {
    TRY(context_load_model(context, error));
    unsigned version = model_sentence_version(context->loaded);
    if (version == 0 || version == SENTENCE_VERSION) return EBM_OK;
    error_set(error, "was trained on sentence version %u, but this ebm writes version %u", version, SENTENCE_VERSION);
    return context_blame_model(context, EBM_BAD_INPUT, error);
}
