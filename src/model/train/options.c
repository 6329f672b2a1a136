/* The defaults of training, and the checks on its options. */
#include "model/train/options.h"

#include <string.h>

#include "base/map.h"
#include "model/train/initialise.h"

enum { MAX_PAIRS = 8192 };

ebm_train_options ebm_train_defaults(void) {
    return (ebm_train_options){
        .shape = {.layers = 2,
                  .width = 64,
                  .mlp_width = 128,
                  .heads = 2,
                  .vocabulary = 4096,
                  .dimensions = 256,
                  .head_width = 128,
                  .word_buckets = 256,
                  .pair_buckets = 8192},
        .stage = "cgte",
        .checkpoint_steps = 2000,
        .validation_pool = 1000,
        .pairs = 256,
        .projects = 4,
        .drop_words = 0.2F,
        .drop_blocks = 0.2F,
        .hide_imports = 0.2F,
        .temperature = 0.07F,
        .warmup = 0.03F,
        .weight_decay = 0.05F,
        .clip = 1,
        .memory_mb = 1024,
        .dtype = "f16",
    };
}

#define FILL(field) (out.field = out.field != 0 ? out.field : usual.field)

ebm_train_options options_complete(const ebm_train_options *given) {
    const ebm_train_options usual = ebm_train_defaults();
    if (!given) return usual;
    ebm_train_options out = *given;
    if (out.stage && out.dtype) return out;
    FILL(stage);
    FILL(dtype);
    FILL(shape.layers);
    FILL(shape.width);
    FILL(shape.mlp_width);
    FILL(shape.heads);
    FILL(shape.vocabulary);
    FILL(shape.dimensions);
    FILL(shape.head_width);
    FILL(shape.word_buckets);
    FILL(shape.pair_buckets);
    FILL(checkpoint_steps);
    FILL(validation_pool);
    FILL(pairs);
    FILL(projects);
    FILL(drop_words);
    FILL(drop_blocks);
    FILL(hide_imports);
    FILL(temperature);
    FILL(warmup);
    FILL(weight_decay);
    FILL(clip);
    FILL(memory_mb);
    return out;
}

static ebm_status check_ranges(const ebm_train_options *options, ebm_error *error) {
    const struct {
        const char *name;
        double value, least, most;
    } ranges[] = {
        {"minutes", options->minutes, 0, 1e7},
        {"the pause", options->pause_minutes, 0, 1e7},
        {"pairs", options->pairs, MAX(2, options->team.size), MAX_PAIRS},
        {"the rank", options->team.rank, 0, MAX(1, options->team.size) - 1},
        {"the LoRA rank", options->lora_rank, 0, 1024},
        {"projects", options->projects, 1, MAX_PAIRS},
        {"the token limit", options->token_limit, 0, MAX_TOKEN_LIMIT},
        {"drop-words", options->drop_words, 0, 0.5},
        {"drop-blocks", options->drop_blocks, 0, 0.5},
        {"hide-imports", options->hide_imports, 0, 1},
        {"the temperature", options->temperature, 0.001, 10},
        {"the learning rate", options->learning_rate, 0, 1},
        {"the warm-up", options->warmup, 0, 0.9},
        {"the weight decay", options->weight_decay, 0, 1},
        {"the bag's decay", options->bag_decay, 0, 1},
        {"clip", options->clip, 0, 1e6},
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (!(ranges[i].value >= ranges[i].least && ranges[i].value <= ranges[i].most))
            return fail(error, EBM_BAD_ARGUMENT, "%s must be from %g to %g", ranges[i].name, ranges[i].least,
                        ranges[i].most);
    return EBM_OK;
}

ebm_status options_settle(ebm_train_options *options, const stage **chosen, number_type *stored, ebm_error *error) {
    static const char *const types[] = {[NUMBER_F16] = "f16", [NUMBER_BF16] = "bf16", [NUMBER_F32] = "f32"};
    if (!options->corpus || !options->output)
        return fail(error, EBM_BAD_ARGUMENT, "training needs a corpus and a folder");
    if (!options->steps && options->minutes == 0)
        return fail(error, EBM_BAD_ARGUMENT, "training needs a budget, in steps or in minutes");
    *chosen = stage_named(options->stage);
    if (!*chosen) return fail(error, EBM_BAD_ARGUMENT, "the stage must be translation, mntp, cgte or infonce");
    if (options->lora_rank && !options->model) return fail(error, EBM_BAD_ARGUMENT, "LoRA needs a model to start from");
    if (options->drop_layers && !options->model)
        return fail(error, EBM_BAD_ARGUMENT, "dropping layers needs a model to start from");
    if (!options->optimiser) options->optimiser = options->model ? "adamw" : "muon";
    if (strcmp(options->optimiser, "adamw") != 0 && strcmp(options->optimiser, "muon") != 0)
        return fail(error, EBM_BAD_ARGUMENT, "the optimiser must be adamw or muon");
    if (options->learning_rate == 0) options->learning_rate = options->model ? 1e-4F : 3e-3F;
    if (!options->team.sum) options->team = (ebm_team){.size = 1};
    TRY(check_ranges(options, error));
    /* A gap in the text cannot be predicted. */
    if ((*chosen)->predicts_tokens) options->drop_words = options->drop_blocks = 0;
    for (*stored = NUMBER_F16; *stored < COUNT_OF(types); ++*stored)
        if (options->dtype && strcmp(options->dtype, types[*stored]) == 0) return EBM_OK;
    return fail(error, EBM_BAD_ARGUMENT, "the dtype must be f16, bf16 or f32");
}

ebm_status ebm_train_check(const ebm_train_options *options, ebm_error *error) {
    ebm_train_options settled = options_complete(options);
    const stage *chosen;
    number_type stored;
    model_config config;
    TRY(options_settle(&settled, &chosen, &stored, error));
    return settled.model ? EBM_OK : config_from_options(&config, &settled, error);
}

uint64_t options_hash(const ebm_train_options *options, const model *network, const corpus *source) {
    const model_config *config = &network->config;
    const float rates[] = {options->drop_words, options->drop_blocks, options->hide_imports, options->temperature,
                           options->warmup,     options->clip,        options->weight_decay, options->learning_rate};
    const size_t counts[] = {
        options->seed,       options->pairs,          options->projects,        config->attention.causal,
        config->token_limit, config->attention.heads, config->head.uses_length, config->head.word_buckets};
    uint64_t hash = hash_bytes(rates, sizeof rates, hash_bytes(counts, sizeof counts, source->hash ^ network->hash));
    hash = hash_bytes(options->stage, strlen(options->stage),
                      hash_bytes(options->optimiser, strlen(options->optimiser), hash));
    /* Runs that were stored with no such option have no trace of it in their hash. */
    if (options->bag_decay > 0) hash = hash_bytes(&options->bag_decay, sizeof options->bag_decay, hash);
    for (size_t i = 0; i < network->parameters.count; i++)
        hash = hash_bytes(&network->parameters.items[i].offset, sizeof(size_t), hash);
    return hash;
}
