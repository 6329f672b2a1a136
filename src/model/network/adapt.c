/* Adds special tokens and LoRA adapters to a model, merges those, and drops layers. */
#include "model/network/adapt.h"

#include <string.h>

#include "model/network/json.h"

/* Tensors keep as many of their leading numbers as fit, and new ones are zeros. Close `*out` even after a failure. */
static ebm_status reshape(model **out, const model *source, const model_config *config, byte_span tokenizer_file,
                          ebm_error *error) {
    TRY(config_check(config, error));
    TRY(model_new(out, config, tokenizer_file, source->kernels, error));
    TRY(model_allocate(*out, error));
    (*out)->hash = source->hash;
    array_each (to, &(*out)->parameters)
        for (size_t i = 0; i < source->parameters.count; i++) {
            const tensor *from = &source->parameters.items[i].stored;
            if (strcmp(from->name, to->stored.name) == 0)
                copy_floats(source->kernels, to->stored.items, from->items,
                            MIN(tensor_size(from), tensor_size(&to->stored)));
        }
    return EBM_OK;
}

static ebm_status replace(model **opened, model *changed, ebm_status status) {
    model_close(status == EBM_OK ? *opened : changed);
    if (status == EBM_OK) *opened = changed;
    return status;
}

static token_list spell(const model *opened, const char *text) {
    token_list tokens = {0};
    tokenizer_scratch scratch = {0};
    tokenizer_encode_text(&tokens, opened->tokens, &scratch, text);
    tokenizer_scratch_free(&scratch);
    return tokens;
}

static void average_rows(const model *changed, size_t table, size_t row, const token_list *sources) {
    size_t width = changed->config.width;
    float *rows = changed->weights.items + table;
    changed->kernels->zero(rows + row * width, width);
    for (size_t i = 0; i < sources->count; i++)
        changed->kernels->add_scaled(rows + row * width, rows + sources->items[i] * width, 1 / (float)sources->count,
                                     width);
}

/* `spellings` are empty for the tokens that are there already. */
static ebm_status add_tokens(model **out, const model *source, const token_list *spellings, ebm_error *error) {
    json_t *root;
    TRY(document_parse(&root, source->tokenizer_file.bytes, source->tokenizer_file.size, error));
    if (!json_is_array(json_object_get(root, "added_tokens"))) json_object_set_new(root, "added_tokens", json_array());
    size_t first = tokenizer_id_count(source->tokens), next = first;
    bool added = true;
    for (size_t i = 0; i < SPECIAL_TOKEN_COUNT; i++)
        if (spellings[i].count)
            added &= json_array_append_new(json_object_get(root, "added_tokens"),
                                           added_token_json(special_tokens[i], next++)) == 0;
    buffer file;
    TRY(document_format(&file, root, JSON_COMPACT, error));
    model_config config = source->config;
    config.vocabulary = MAX(config.vocabulary, next);
    ebm_status status = added ? reshape(out, source, &config, span_of(file), error) : fail_memory(error);
    free(file.bytes);
    for (size_t i = 0; i < SPECIAL_TOKEN_COUNT && status == EBM_OK; i++) {
        if (!spellings[i].count) continue;
        average_rows(*out, (*out)->embedding, first, &spellings[i]);
        average_rows(*out, (*out)->unembedding, first++, &spellings[i]);
    }
    return status;
}

ebm_status model_add_special_tokens(model **opened, ebm_error *error) {
    token_list spellings[SPECIAL_TOKEN_COUNT];
    bool lacks_any = false, failed = false;
    for (size_t i = 0; i < SPECIAL_TOKEN_COUNT; i++) {
        spellings[i] = spell(*opened, special_tokens[i]);
        if (spellings[i].count == 1) spellings[i].count = 0;
        lacks_any |= spellings[i].count > 0;
        failed |= spellings[i].failed;
    }
    ebm_status status = failed ? fail_memory(error) : EBM_OK;
    /* A bag's rows are laid out by the vocabulary, so a model that has one keeps its tokens. */
    if (status == EBM_OK && lacks_any && !(*opened)->config.head.uses_bag) {
        model *changed = NULL;
        status = add_tokens(&changed, *opened, spellings, error);
        status = replace(opened, changed, status);
    }
    for (size_t i = 0; i < SPECIAL_TOKEN_COUNT; i++) array_free(&spellings[i]);
    return status;
}

ebm_status model_drop_layers(model **opened, size_t count, ebm_error *error) {
    model_config config = (*opened)->config;
    if (count > config.layers) return fail(error, EBM_BAD_ARGUMENT, "the model has only %zu layers", config.layers);
    config.layers -= count;
    model *changed = NULL;
    ebm_status status = reshape(&changed, *opened, &config, span_of((*opened)->tokenizer_file), error);
    return replace(opened, changed, status);
}

ebm_status model_add_adapters(model **opened, size_t rank, ebm_error *error) {
    model_config config = (*opened)->config;
    config.adapter_rank = rank;
    model *changed = NULL;
    ebm_status status = reshape(&changed, *opened, &config, span_of((*opened)->tokenizer_file), error);
    return replace(opened, changed, status);
}

ebm_status model_merged(model **out, const model *adapted, ebm_error *error) {
    model_config config = adapted->config;
    size_t rank = config.adapter_rank;
    config.adapter_rank = 0;
    TRY(reshape(out, adapted, &config, span_of(adapted->tokenizer_file), error));
    lane on = {.kernels = exact_backend(adapted->kernels)};
    const float *weights = adapted->weights.items;
    for (size_t i = 0; i < config.layers * PROJECTION_COUNT; i++) {
        projection at = adapted->layers.items[i / PROJECTION_COUNT].projections[i % PROJECTION_COUNT];
        matrix_operand widen = {weights + at.widen, rank, .transposed = false},
                       narrow = {weights + at.narrow, at.inputs, .transposed = false};
        /* Adapters come after the backbone, so its offsets are the same in both. */
        on.kernels->multiply(&on, &(product){(*out)->weights.items + at.weight, at.inputs, widen, narrow, at.outputs,
                                             at.inputs, rank, true});
    }
    return on.failed ? fail_memory(error) : EBM_OK;
}
