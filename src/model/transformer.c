/* The Qwen2 and Llama transformer. Norms and SwiGLU outputs are cheaper to compute again than to keep. */
#include <string.h>

#include "model/passes.h"

/* Each is (tokens, some width). */
typedef struct {
    float *input, *qkv, *attended, *middle, *gate_up;
} layer_states;

typedef struct {
    float *normed, *activated, *attention;
    float *d_hidden, *d_normed, *d_wide; /* d_wide is the gradient of qkv or of gate_up */
    float *d_narrow;                     /* and this of attended or of activated */
} temporaries;

/* One layer's weights and states. */
typedef struct {
    layer_offsets at;
    linear qkv, output, gate_up, down;
    layer_states states;
} layer_view;

static size_t attended_width(const model_config *config) {
    return config->attention.heads * config->attention.head_width;
}

static layer_states carve_layer(carver *from, const transformer_pass *pass) {
    const model_config *config = &pass->network->config;
    size_t tokens = pass->in.token_counts.total;
    layer_states states;
    states.input = carve(from, tokens * config->width);
    states.qkv = carve(from, tokens * qkv_width(config->attention));
    states.attended = carve(from, tokens * attended_width(config));
    states.middle = carve(from, tokens * config->width);
    states.gate_up = carve(from, tokens * 2 * config->mlp_width);
    return states;
}

/* `kept` holds the winners of pooling, and then each layer's states. Past the last layer there is only an input. When
 * not training, all layers use the first one's. */
static carver seek_layer(const transformer_pass *pass, size_t layer) {
    carver sizer = {0}, from = {pass->kept, 0};
    carve_layer(&sizer, pass);
    carve(&from, pass->in.token_counts.count * pass->network->config.width);
    from.used += pass->for_training ? layer * sizer.used : 0;
    return from;
}

static float *input_of(const transformer_pass *pass, size_t layer) {
    return pass->kept + seek_layer(pass, layer).used;
}

size_t transformer_kept(const transformer_pass *pass) {
    const model_config *config = &pass->network->config;
    carver sizer = {NULL, seek_layer(pass, config->layers).used};
    if (pass->for_training || !config->layers)
        carve(&sizer, pass->in.token_counts.total * config->width);
    else
        carve_layer(&sizer, pass);
    return sizer.used;
}

static temporaries carve_temporaries(carver *from, const transformer_pass *pass) {
    const model_config *config = &pass->network->config;
    size_t tokens = pass->in.token_counts.total, trained = pass->for_training ? tokens : 0;
    temporaries parts;
    parts.normed = carve(from, tokens * config->width);
    parts.activated = carve(from, config->layers ? tokens * config->mlp_width : 0);
    parts.attention = carve(from, attention_scratch(pass->in.longest));
    parts.d_hidden = carve(from, trained * config->width);
    parts.d_normed = carve(from, trained * config->width);
    parts.d_wide = carve(from, trained * MAX(qkv_width(config->attention), 2 * config->mlp_width));
    parts.d_narrow = carve(from, trained * MAX(attended_width(config), config->mlp_width));
    return parts;
}

size_t transformer_temporary(const transformer_pass *pass) {
    carver sizer = {0};
    carve_temporaries(&sizer, pass);
    return sizer.used;
}

static layer_view view_layer(const transformer_pass *pass, size_t layer) {
    const model_config *config = &pass->network->config;
    const float *weights = pass->network->weights.items;
    layer_offsets at = pass->network->layers.items[layer];
    carver from = seek_layer(pass, layer);
    return (layer_view){.at = at,
                        .qkv = {weights + at.qkv, config->width, qkv_width(config->attention)},
                        .output = {weights + at.output, attended_width(config), config->width},
                        .gate_up = {weights + at.gate_up, config->width, 2 * config->mlp_width},
                        .down = {weights + at.down, config->mlp_width, config->width},
                        .states = carve_layer(&from, pass)};
}

static void normalise(const transformer_pass *pass, const temporaries *spare, const float *in, size_t weight) {
    const model *network = pass->network;
    pass->on->kernels->norm_forward(spare->normed, in, network->weights.items + weight, pass->in.token_counts.total,
                                    network->config.width, (float)network->config.norm_epsilon);
}

/* Adds what flows back from d_normed to d_hidden. */
static void normalise_backward(float *gradient, const transformer_pass *pass, const temporaries *spare, const float *in,
                               size_t weight) {
    const model *network = pass->network;
    pass->on->kernels->norm_backward(spare->d_hidden, gradient + weight, spare->d_normed, in,
                                     network->weights.items + weight, pass->in.token_counts.total,
                                     network->config.width, (float)network->config.norm_epsilon);
}

static void layer_forward(const transformer_pass *pass, const temporaries *spare, size_t index) {
    const model *network = pass->network;
    const model_config *config = &network->config;
    lane *on = pass->on;
    sequences in = pass->in.token_counts;
    layer_view layer = view_layer(pass, index);
    layer_states states = layer.states;
    float *out = input_of(pass, index + 1);

    normalise(pass, spare, states.input, layer.at.attention_norm);
    linear_forward(on, states.qkv, spare->normed, layer.qkv, in.total, false);
    if (!config->is_llama)
        on->kernels->bias_forward(states.qkv, network->weights.items + layer.at.qkv_bias, in.total, layer.qkv.outputs);
    on->kernels->rotate(states.qkv, network->angles.items, in, config->attention, 1);
    on->kernels->attention_forward(on, states.attended, states.qkv, in, config->attention);
    memcpy(states.middle, states.input, in.total * config->width * sizeof(float));
    linear_forward(on, states.middle, states.attended, layer.output, in.total, true);

    normalise(pass, spare, states.middle, layer.at.mlp_norm);
    linear_forward(on, states.gate_up, spare->normed, layer.gate_up, in.total, false);
    on->kernels->swiglu_forward(spare->activated, states.gate_up, in.total, config->mlp_width);
    memcpy(out, states.middle, in.total * config->width * sizeof(float));
    linear_forward(on, out, spare->activated, layer.down, in.total, true);
}

/* Turns d_hidden from the gradient of the layer's output into that of its input. */
static void layer_backward(float *gradient, const transformer_pass *pass, const temporaries *spare, size_t index) {
    const model_config *config = &pass->network->config;
    lane *on = pass->on;
    sequences in = pass->in.token_counts;
    layer_view layer = view_layer(pass, index);
    layer_states states = layer.states;
    float *d_wide = spare->d_wide, *d_narrow = spare->d_narrow;

    on->kernels->swiglu_forward(spare->activated, states.gate_up, in.total, config->mlp_width);
    linear_backward(on, d_narrow, gradient + layer.at.down, spare->d_hidden, spare->activated, layer.down, in.total);
    on->kernels->swiglu_backward(d_wide, d_narrow, states.gate_up, in.total, config->mlp_width);
    normalise(pass, spare, states.middle, layer.at.mlp_norm);
    linear_backward(on, spare->d_normed, gradient + layer.at.gate_up, d_wide, spare->normed, layer.gate_up, in.total);
    normalise_backward(gradient, pass, spare, states.middle, layer.at.mlp_norm);

    linear_backward(on, d_narrow, gradient + layer.at.output, spare->d_hidden, states.attended, layer.output, in.total);
    on->kernels->attention_backward(on, d_wide, d_narrow, states.qkv, in, config->attention);
    on->kernels->rotate(d_wide, pass->network->angles.items, in, config->attention, -1);
    if (!config->is_llama)
        on->kernels->bias_backward(gradient + layer.at.qkv_bias, d_wide, in.total, layer.qkv.outputs);
    normalise(pass, spare, states.input, layer.at.attention_norm);
    linear_backward(on, spare->d_normed, gradient + layer.at.qkv, d_wide, spare->normed, layer.qkv, in.total);
    normalise_backward(gradient, pass, spare, states.input, layer.at.attention_norm);
}

static temporaries begin(const transformer_pass *pass) {
    temporaries spare = carve_temporaries(&(carver){pass->temporary, 0}, pass);
    pass->on->scratch = spare.attention;
    return spare;
}

void transformer_forward(float *pooled, const transformer_pass *pass) {
    const model *network = pass->network;
    const backend *kernels = pass->on->kernels;
    size_t width = network->config.width, layers = network->config.layers;
    temporaries spare = begin(pass);
    kernels->gather_forward(input_of(pass, 0), network->weights.items + network->embedding, pass->in.tokens,
                            pass->in.token_counts.total, width);
    for (size_t layer = 0; layer < layers; layer++) layer_forward(pass, &spare, layer);
    normalise(pass, &spare, input_of(pass, layers), network->final_norm);
    kernels->pool_forward(pooled, pass->kept, spare.normed, pass->in.token_counts, width);
}

void transformer_backward(float *gradient, const float *d_pooled, const transformer_pass *pass) {
    const model *network = pass->network;
    const backend *kernels = pass->on->kernels;
    size_t width = network->config.width, layers = network->config.layers, tokens = pass->in.token_counts.total;
    temporaries spare = begin(pass);
    kernels->pool_backward(spare.d_normed, d_pooled, pass->kept, pass->in.token_counts, width);
    memset(spare.d_hidden, 0, tokens * width * sizeof(float));
    normalise_backward(gradient, pass, &spare, input_of(pass, layers), network->final_norm);
    for (size_t layer = layers; layer--;) layer_backward(gradient, pass, &spare, layer);
    kernels->gather_backward(gradient + network->embedding, spare.d_hidden, pass->in.tokens, tokens, width);
}
