/* A context: its threads, its observer and its model. */
#pragma once

#include "binary/describe/program.h"
#include "model/network/model.h"

struct ebm_context {
    pool *workers;
    const struct backend *kernels;
    ebm_observer observer;
    char *model_folder; /* NULL for the built-in model */
    model *loaded;      /* NULL until it is needed */
    ebm_sentence sentence;
};

/* These set `context->loaded`. The second also refuses a model that was trained on another version of the sentence. */
ebm_status context_load_model(ebm_context *context, ebm_error *error);
ebm_status context_load_model_for_files(ebm_context *context, ebm_error *error);
/* The version of the sentence that functions get. It loads the model if that decides. */
ebm_status context_sentence_version(unsigned *out, ebm_context *context, ebm_error *error);
/* program_analyse, with the context's threads, observer and sentence. */
ebm_status context_analyse(program **out, ebm_context *context, const input *source, ebm_error *error);
/* The same, with a version that context_sentence_version gave. */
ebm_status context_analyse_as(program **out, ebm_context *context, const input *source, analysis_options options,
                              ebm_error *error);
ebm_status context_analyse_around(program **out, ebm_context *context, const input *source, const program_focus *focus,
                                  ebm_error *error);

/* A copy of a context, which shows each stage of its progress after a title. It is neither moved nor freed. */
typedef struct {
    ebm_context context;
    const ebm_observer *outer;
    const char *title;
} titled_context;

/* It first loads the model for files, so that the copy shares it. */
ebm_status context_entitle(titled_context *out, ebm_context *context, const char *title, ebm_error *error);
/* What messages call the model. */
const char *context_model_name(const ebm_context *context);
