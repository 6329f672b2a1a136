/* Makes a context, and loads its model when that is first needed. */
#include <stdio.h>
#include <string.h>

#include "core/index.h"
#include "model/kernels/selftest.h"
#include "model/network/network.h"

const char *ebm_version(void) {
    return EBM_VERSION;
}

bool ebm_blames_input(ebm_status status) {
    return status == EBM_BAD_INPUT || status == EBM_BAD_ARGUMENT || status == EBM_TOO_LARGE || status == EBM_IO_ERROR;
}

ebm_status ebm_context_new(ebm_context **out, const ebm_context_options *options, ebm_error *error) {
    const ebm_context_options chosen = options ? *options : (ebm_context_options){0};
    if ((unsigned)chosen.precision > EBM_PRECISION_INT8) return fail(error, EBM_BAD_ARGUMENT, "no such precision");
    if (chosen.precision == EBM_PRECISION_INT8 && chosen.device != EBM_DEVICE_CPU)
        return fail(error, EBM_BAD_ARGUMENT, "int8 runs only on the CPU");
    bool may_round = chosen.device != EBM_DEVICE_CPU && chosen.precision != EBM_PRECISION_F32;
    ebm_context *context = calloc(1, sizeof *context);
    if (!context) return fail_memory(error);
    context->observer = chosen.observer;
    context->sentence = chosen.sentence;
    context->model_folder = chosen.model ? strdup(chosen.model) : NULL;
    ebm_status status = chosen.model && !context->model_folder ? fail_memory(error)
                                                               : pool_new(&context->workers, chosen.threads, error);
    if (status == EBM_OK) pool_watch(context->workers, &context->observer);
    if (status == EBM_OK) status = device_open(&context->kernels, chosen.device, 0, may_round, error);
    bool wants_int8 =
        chosen.precision == EBM_PRECISION_OF_MODEL ? !chosen.model : chosen.precision == EBM_PRECISION_INT8;
    if (wants_int8 && chosen.device == EBM_DEVICE_CPU) context->kernels = backend_best_int8();
    return hand_over(out, context, ebm_context_free, status);
}

void ebm_context_free(ebm_context *context) {
    if (!context) return;
    if (context->loaded) model_close(context->loaded);
    pool_free(context->workers);
    free(context->model_folder);
    free(context);
}

const char *context_model_name(const ebm_context *context) {
    return context->model_folder ? context->model_folder : "the built-in model";
}

ebm_status context_load_model(ebm_context *context, ebm_error *error) {
    if (context->loaded) return EBM_OK;
    model *opened = NULL;
    ebm_status status = model_open_on(&opened, context->model_folder, context->kernels, error);
    status = backend_verdict(context->kernels, status, error);
    if (status == EBM_OK)
        context->loaded = opened;
    else
        model_close(opened);
    return ebm_blames_input(status) ? EBM_MODEL_ERROR : status;
}

static bool is_default_sentence(unsigned version) {
    return version >= OLDEST_SENTENCE_VERSION && version <= SENTENCE_VERSION;
}

ebm_status context_sentence_version(unsigned *out, ebm_context *context, ebm_error *error) {
    unsigned trained = 0;
    if (context->sentence != EBM_SENTENCE_PAPER && context->model_folder) {
        ebm_status status = context_load_model(context, error);
        /* Whoever chose the sentence hears of a bad model only once it is needed. */
        if (status != EBM_MODEL_ERROR || context->sentence == EBM_SENTENCE_OF_MODEL) TRY(status);
        if (context->loaded) trained = model_sentence_version(context->loaded);
    }
    bool is_paper = context->sentence == EBM_SENTENCE_PAPER ||
                    (context->sentence == EBM_SENTENCE_OF_MODEL && trained == PAPER_SENTENCE_VERSION);
    *out = is_paper ? PAPER_SENTENCE_VERSION : is_default_sentence(trained) ? trained : SENTENCE_VERSION;
    return EBM_OK;
}

ebm_status context_load_model_for_files(ebm_context *context, ebm_error *error) {
    TRY(context_load_model(context, error));
    unsigned trained = model_sentence_version(context->loaded), written;
    TRY(context_sentence_version(&written, context, error));
    if (trained == 0 || trained == written) return EBM_OK;
    if (is_default_sentence(trained) || trained == PAPER_SENTENCE_VERSION)
        error_set(error, "was trained on %s sentence, and reads no other",
                  is_default_sentence(trained) ? "the default" : "the paper's");
    else
        error_set(error, "was trained on sentence version %u, but this ebm writes version %u", trained, written);
    error_prefix(error, context_model_name(context));
    return EBM_MODEL_ERROR;
}

ebm_status context_analyse_around(program **out, ebm_context *context, const input *source, const program_focus *focus,
                                  ebm_error *error) {
    unsigned version;
    TRY(context_sentence_version(&version, context, error));
    return context_analyse_as(out, context, source, (analysis_options){version, focus}, error);
}

ebm_status context_analyse_as(program **out, ebm_context *context, const input *source, analysis_options options,
                              ebm_error *error) {
    program *analysed;
    bool is_paper = options.sentence_version == PAPER_SENTENCE_VERSION;
    options.sentence_version = MIN(options.sentence_version, SENTENCE_VERSION);
    TRY(program_analyse_as(&analysed, source, options, context->workers, &context->observer, error));
    ebm_status status = is_paper ? program_use_paper_sentence(analysed, context->workers, error) : EBM_OK;
    return hand_over(out, analysed, program_free, status);
}

ebm_status context_analyse(program **out, ebm_context *context, const input *source, ebm_error *error) {
    return context_analyse_around(out, context, source, NULL, error);
}

static void pass_progress(void *user, const char *stage, uint64_t done, uint64_t total) {
    const titled_context *titled = user;
    char text[128];
    snprintf(text, sizeof text, "%.64s: %s", titled->title, stage);
    observer_progress(titled->outer, text, done, total);
}

static void pass_notice(void *user, const char *message) {
    observer_notice(((const titled_context *)user)->outer, "%s", message);
}

ebm_status context_entitle(titled_context *out, ebm_context *context, const char *title, ebm_error *error) {
    TRY(context_load_model_for_files(context, error));
    *out = (titled_context){*context, &context->observer, title};
    out->context.observer = (ebm_observer){pass_progress, pass_notice, out, context->observer.cancel};
    return EBM_OK;
}
