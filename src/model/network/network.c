/* Lays a model's tensors out under their Hugging Face names. */
#include "model/network/network.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static size_t add_tensor(model *to, const char *prefix, const char *name, size_t rows, size_t columns,
                         tensor_role role) {
    parameter added = {.stored = {.rows = rows, .columns = columns}, .offset = to->weight_count, .role = role};
    snprintf(added.stored.name, sizeof added.stored.name, "%s%s", prefix, name);
    to->weight_count += tensor_size(&added.stored);
    array_push(&to->parameters, added);
    return added.offset;
}

static void add_layer(model *to, unsigned index) {
    const model_config *config = &to->config;
    size_t width = config->width, queries = config->attention.heads * config->attention.head_width;
    size_t keys = config->attention.key_heads * config->attention.head_width;
    char prefix[32];
    snprintf(prefix, sizeof prefix, "model.layers.%u.", index);
    layer_offsets layer = {0};
    layer.attention_norm = add_tensor(to, prefix, "input_layernorm.weight", 0, width, ROLE_NORM);
    size_t qkv = add_tensor(to, prefix, "self_attn.q_proj.weight", queries, width, ROLE_MATRIX);
    add_tensor(to, prefix, "self_attn.k_proj.weight", keys, width, ROLE_MATRIX);
    add_tensor(to, prefix, "self_attn.v_proj.weight", keys, width, ROLE_MATRIX);
    if (family_of(config)->has_head_norms) {
        layer.head_norms[0] =
            add_tensor(to, prefix, "self_attn.q_norm.weight", 0, config->attention.head_width, ROLE_NORM);
        layer.head_norms[1] =
            add_tensor(to, prefix, "self_attn.k_norm.weight", 0, config->attention.head_width, ROLE_NORM);
    }
    if (family_of(config)->has_qkv_bias) {
        layer.qkv_bias = add_tensor(to, prefix, "self_attn.q_proj.bias", 0, queries, ROLE_BIAS);
        add_tensor(to, prefix, "self_attn.k_proj.bias", 0, keys, ROLE_BIAS);
        add_tensor(to, prefix, "self_attn.v_proj.bias", 0, keys, ROLE_BIAS);
    }
    size_t output = add_tensor(to, prefix, "self_attn.o_proj.weight", width, queries, ROLE_OUTPUT);
    layer.mlp_norm = add_tensor(to, prefix, "post_attention_layernorm.weight", 0, width, ROLE_NORM);
    size_t gate_up = add_tensor(to, prefix, "mlp.gate_proj.weight", config->mlp_width, width, ROLE_MATRIX);
    add_tensor(to, prefix, "mlp.up_proj.weight", config->mlp_width, width, ROLE_MATRIX);
    size_t down = add_tensor(to, prefix, "mlp.down_proj.weight", width, config->mlp_width, ROLE_OUTPUT);
    layer.projections[PROJECT_QKV] = (projection){.weight = qkv, .inputs = width, .outputs = queries + 2 * keys};
    layer.projections[PROJECT_OUTPUT] = (projection){.weight = output, .inputs = queries, .outputs = width};
    layer.projections[PROJECT_GATE_UP] =
        (projection){.weight = gate_up, .inputs = width, .outputs = 2 * config->mlp_width};
    layer.projections[PROJECT_DOWN] = (projection){.weight = down, .inputs = config->mlp_width, .outputs = width};
    array_push(&to->layers, layer);
}

static void add_adapters(model *to) {
    for (size_t i = 0; i < to->layers.count * PROJECTION_COUNT; i++) {
        projection *at = &to->layers.items[i / PROJECTION_COUNT].projections[i % PROJECTION_COUNT];
        char prefix[24];
        snprintf(prefix, sizeof prefix, "adapters.%u.", (unsigned)i);
        at->narrow = add_tensor(to, prefix, "narrow", to->config.adapter_rank, at->inputs, ROLE_NARROW);
        at->widen = add_tensor(to, prefix, "widen", at->outputs, to->config.adapter_rank, ROLE_WIDEN);
    }
}

static void add_head(model *to) {
    const char *prefix = "ebm_head.";
    const head_config *head = &to->config.head;
    size_t inputs = head_inputs(&to->config), rows = bag_rows(&to->config);
    to->head.gate_up = add_tensor(to, prefix, "gate_proj.weight", head->hidden, inputs, ROLE_MATRIX);
    add_tensor(to, prefix, "up_proj.weight", head->hidden, inputs, ROLE_MATRIX);
    to->head.lengths = add_tensor(to, prefix, "lengths.weight", LENGTH_ROWS, 2 * head->hidden, ROLE_BIAS);
    to->head.down = add_tensor(to, prefix, "down_proj.weight", head->dimensions, head->hidden, ROLE_OUTPUT);
    if (!head->uses_bag) return;
    to->head.bag_norm = add_tensor(to, prefix, "bag_norm.weight", 0, head->dimensions, ROLE_NORM);
    to->head.bag_gains = add_tensor(to, prefix, "bag.gains", 0, rows, ROLE_GAIN);
    to->head.bag = add_tensor(to, prefix, "bag.weight", rows, head->dimensions, ROLE_BAG);
}

static double scaled_frequency(double frequency, const rope_scaling *by) {
    if (!by->factor) return frequency;
    double turns = (double)by->original_positions * frequency / (2 * M_PI);
    double kept = fmin(fmax((turns - by->low_turns) / (by->high_turns - by->low_turns), 0), 1);
    return frequency * (kept + (1 - kept) / by->factor);
}

ebm_status model_set_positions(model *opened, size_t positions, ebm_error *error) {
    size_t width = opened->config.attention.head_width, half = width / 2;
    float *angles = malloc(positions * width * sizeof *angles);
    if (!angles || !workspace_reserve(&opened->angles, opened->kernels, positions * width)) {
        free(angles);
        return fail_memory(error);
    }
    for (size_t i = 0; i < half; i++) {
        double frequency =
            scaled_frequency(pow(opened->config.rope_base, -(double)i / (double)half), &opened->config.scaling);
        for (size_t position = 0; position < positions; position++) {
            angles[position * width + i] = (float)cos((double)position * frequency);
            angles[position * width + half + i] = (float)sin((double)position * frequency);
        }
    }
    opened->kernels->upload(opened->angles.items, angles, positions * width);
    free(angles);
    return EBM_OK;
}

static ebm_status build(model *fresh, byte_span tokenizer_file, ebm_error *error) {
    const model_config *config = &fresh->config;
    ebm_status status =
        tokenizer_parse(&fresh->tokens, tokenizer_file.bytes, tokenizer_file.size, config->vocabulary, error);
    if (status != EBM_OK) error_prefix(error, checkpoint_names[FILE_TOKENIZER]);
    TRY(status);
    fresh->embedding =
        add_tensor(fresh, "model.", "embed_tokens.weight", config->vocabulary, config->width, ROLE_EMBEDDING);
    for (unsigned i = 0; i < config->layers; i++) add_layer(fresh, i);
    fresh->final_norm = add_tensor(fresh, "model.", "norm.weight", 0, config->width, ROLE_NORM);
    fresh->unembedding = fresh->embedding;
    if (config->has_lm_head)
        fresh->unembedding = add_tensor(fresh, "", "lm_head.weight", config->vocabulary, config->width, ROLE_EMBEDDING);
    fresh->backbone_end = fresh->weight_count;
    if (config->adapter_rank) add_adapters(fresh);
    fresh->head_start = fresh->weight_count;
    if (config->head.dimensions) add_head(fresh);
    fresh->trained_end = fresh->weight_count;
    fresh->tokenizer_file = (buffer){malloc(tokenizer_file.size), tokenizer_file.size};
    if (!fresh->tokenizer_file.bytes || fresh->parameters.failed || fresh->layers.failed) return fail_memory(error);
    memcpy(fresh->tokenizer_file.bytes, tokenizer_file.bytes, tokenizer_file.size);
    return model_set_positions(fresh, config->token_limit, error);
}

ebm_status model_new(model **out, const model_config *config, byte_span tokenizer_file, const backend *kernels,
                     ebm_error *error) {
    model *fresh = calloc(1, sizeof *fresh);
    if (!fresh) return fail_memory(error);
    fresh->config = *config;
    fresh->kernels = kernels;
    ebm_status status = build(fresh, tokenizer_file, error);
    if (status == EBM_OK)
        *out = fresh;
    else
        model_close(fresh);
    return status;
}

ebm_status model_reserve(model *fresh, ebm_error *error) {
    size_t count = fresh->bag_halves ? fresh->head.bag : fresh->weight_count;
    if (!workspace_reserve(&fresh->weights, fresh->kernels, count)) return fail_memory(error);
    array_each (each, &fresh->parameters)
        if (each->offset < count) each->stored.items = fresh->weights.items + each->offset;
    return EBM_OK;
}

ebm_status model_allocate(model *fresh, ebm_error *error) {
    TRY(model_reserve(fresh, error));
    fresh->kernels->zero(fresh->weights.items, fresh->weight_count);
    return EBM_OK;
}

/* Without memory in `from` it only measures. */
static void quantise_projections(model *opened, carver *from, lane *on) {
    for (size_t i = 0; i < opened->layers.count * PROJECTION_COUNT; i++) {
        projection *at = &opened->layers.items[i / PROJECTION_COUNT].projections[i % PROJECTION_COUNT];
        linear layer = {opened->weights.items + at->weight, at->inputs, at->outputs, .quantised = NULL};
        float *quantised = carve(from, quantised_size(layer));
        if (quantised) on->kernels->quantise(on, quantised, layer);
        at->quantised = quantised;
    }
}

ebm_status model_quantise(model *opened, ebm_error *error) {
    lane on = {.kernels = opened->kernels};
    if (!on.kernels->quantise) return EBM_OK;
    carver sizer = {0};
    quantise_projections(opened, &sizer, &on);
    size_t scratch = quantised_scratch(widest_input(&opened->config));
    if (!workspace_reserve(&opened->quantised, on.kernels, scratch + sizer.used)) return fail_memory(error);
    on.scratch = opened->quantised.items;
    quantise_projections(opened, &(carver){on.scratch, scratch}, &on);
    return EBM_OK;
}

void model_close(model *opened) {
    if (!opened) return;
    tokenizer_free(opened->tokens);
    free(opened->tokenizer_file.bytes);
    array_free(&opened->parameters);
    array_free(&opened->layers);
    workspace_free(&opened->weights);
    workspace_free(&opened->angles);
    workspace_free(&opened->quantised);
    free(opened);
}

size_t model_dimensions(const model *opened) {
    return opened->config.head.dimensions ? opened->config.head.dimensions : opened->config.width;
}

unsigned model_sentence_version(const model *opened) {
    return (unsigned)opened->config.sentence_version;
}
