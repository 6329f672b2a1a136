#include <string.h>

#include "api/objects.h"

const char *ebm_version(void) {
    return EBM_VERSION;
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

ebm_status context_load_model(ebm_context *context, ebm_error *error) {
    if (context->loaded) return EBM_OK;
    model *opened = NULL;
    TRY(model_open(&opened, context->model_folder, error));
    context->loaded = opened;
    return EBM_OK;
}

ebm_status context_load_model_for_files(ebm_context *context, ebm_error *error) {
    TRY(context_load_model(context, error));
    unsigned version = model_sentence_version(context->loaded);
    if (version == 0 || version == SENTENCE_VERSION) return EBM_OK;
    return fail(error, EBM_BAD_INPUT, "%s: was trained on sentence version %u, but this ebm writes version %u",
                context->model_folder ? context->model_folder : "the built-in model", version, SENTENCE_VERSION);
}
