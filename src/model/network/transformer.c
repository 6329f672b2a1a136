/* The Qwen2, Qwen3 and Llama transformer. Norms and SwiGLU outputs are cheaper to compute again than to keep. */

#include "model/network/passes.h"

/* Each is (tokens, some width). */
typedef struct {
    float *input, *qkv, *attended, *log_sums, *middle, *gate_up;
    float *unnormed[2]; /* the queries and the keys, if the heads have norms */
} layer_states;

typedef struct {
    float *normed, *activated, *scratch;
    float *d_hidden, *d_normed, *d_wide; /* d_wide is the gradient of qkv or of gate_up */
    float *d_narrow;                     /* and this of attended or of activated */
    float *low, *d_low;                  /* (tokens, rank), inside an adapter */
    float *heads;                        /* the queries or the keys after their norm, or their gradient before it */
    float *discarded;                    /* takes the gradient of a frozen norm */
} temporaries;

static size_t attended_width(const model_config *config) {
    return config->attention.heads * config->attention.head_width;
}

/* Of the queries, which are side 0, or of the keys; 0 if the heads have no norms. */
static size_t normed_width(const model_config *config, unsigned side) {
    size_t heads = side ? config->attention.key_heads : config->attention.heads;
    return family_of(config)->has_head_norms ? heads * config->attention.head_width : 0;
}

static layer_states carve_layer(carver *from, const transformer_pass *pass) {
    const model_config *config = &pass->network->config;
    size_t tokens = pass->in.token_counts.total;
    layer_states states;
    states.input = carve(from, tokens * config->width);
    states.qkv = carve(from, tokens * qkv_width(config->attention));
    states.attended = carve(from, tokens * attended_width(config));
    states.log_sums = pass->for_training ? carve(from, tokens * config->attention.heads) : NULL;
    states.middle = pass->for_training ? carve(from, tokens * config->width) : states.input;
    states.gate_up = carve(from, tokens * 2 * config->mlp_width);
    for (unsigned side = 0; side < 2; side++) states.unnormed[side] = carve(from, tokens * normed_width(config, side));
    return states;
}

/* `kept` holds the winners of pooling, and then each layer's states. Past the last layer there is only an input. When
 * not training, all layers use the first one's, and add to its input in place. */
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
    parts.scratch = carve(
        from, MAX(attention_scratch(pass->in.longest, config->attention), quantised_scratch(widest_input(config))));
    parts.d_hidden = carve(from, trained * config->width);
    parts.d_normed = carve(from, trained * config->width);
    parts.d_wide = carve(from, trained * MAX(qkv_width(config->attention), 2 * config->mlp_width));
    parts.d_narrow = carve(from, trained * MAX(attended_width(config), config->mlp_width));
    parts.low = carve(from, tokens * config->adapter_rank);
    parts.d_low = carve(from, trained * config->adapter_rank);
    parts.heads = carve(from, tokens * normed_width(config, 0));
    parts.discarded = carve(from, widest_input(config));
    return parts;
}

size_t transformer_temporary(const transformer_pass *pass) {
    carver sizer = {0};
    carve_temporaries(&sizer, pass);
    return sizer.used;
}

static layer_states states_of(const transformer_pass *pass, size_t layer) {
    carver from = seek_layer(pass, layer);
    return carve_layer(&from, pass);
}

typedef struct {
    linear dense, narrow, widen;
} projection_weights;

/* All inputs but attention's come from the feeding back end, and so does the gradient of gate_up. */
static projection_weights weights_of(const transformer_pass *pass, const layer_offsets *layer, projection_kind kind) {
    const projection *at = &layer->projections[kind];
    const float *weights = pass->network->weights.items;
    size_t rank = pass->network->config.adapter_rank;
    bool feeds = pass->on->kernels->feeding != NULL;
    bool in = feeds && kind != PROJECT_OUTPUT, d_out = feeds && kind == PROJECT_GATE_UP;
    return (projection_weights){{weights + at->weight, at->inputs, at->outputs, at->quantised, in, d_out},
                                {weights + at->narrow, at->inputs, rank, NULL, in, false},
                                {weights + at->widen, rank, at->outputs, NULL, false, d_out}};
}

static void project(const transformer_pass *pass, const temporaries *spare, float *out, const float *in,
                    const layer_offsets *layer, projection_kind kind, bool add) {
    projection_weights by = weights_of(pass, layer, kind);
    size_t rows = pass->in.token_counts.total;
    linear_forward(pass->on, out, in, by.dense, rows, add);
    if (!pass->network->config.adapter_rank) return;
    linear_forward(pass->on, spare->low, in, by.narrow, rows, false);
    linear_forward(pass->on, out, spare->low, by.widen, rows, true);
}

static void project_backward(float *gradient, const transformer_pass *pass, const temporaries *spare, float *d_in,
                             const float *d_out, const float *in, const layer_offsets *layer, projection_kind kind) {
    const model *network = pass->network;
    const projection *at = &layer->projections[kind];
    projection_weights by = weights_of(pass, layer, kind);
    size_t rows = pass->in.token_counts.total;
    linear_backward(pass->on, d_in, gradient_at(gradient, network, at->weight), d_out, in, by.dense, rows, false);
    if (!network->config.adapter_rank) return;
    linear_forward(pass->on, spare->low, in, by.narrow, rows, false);
    linear_backward(pass->on, spare->d_low, gradient_at(gradient, network, at->widen), d_out, spare->low, by.widen,
                    rows, false);
    linear_backward(pass->on, d_in, gradient_at(gradient, network, at->narrow), spare->d_low, in, by.narrow, rows,
                    true);
}

static void normalise(const backend *kernels, const transformer_pass *pass, const temporaries *spare, const float *in,
                      size_t weight) {
    const model *network = pass->network;
    kernels->norm_forward(spare->normed, in, network->weights.items + weight, pass->in.token_counts.total,
                          network->config.width, (float)network->config.norm_epsilon);
}

/* Adds what flows back from d_normed to d_hidden. */
static void normalise_backward(float *gradient, const transformer_pass *pass, const temporaries *spare, const float *in,
                               size_t weight) {
    const model *network = pass->network;
    float *d_weight = gradient_at(gradient, network, weight);
    pass->on->kernels->norm_backward(spare->d_hidden, d_weight ? d_weight : spare->discarded, spare->d_normed, in,
                                     network->weights.items + weight, pass->in.token_counts.total,
                                     network->config.width, (float)network->config.norm_epsilon);
}

/* The norm's kernel wants a row for each head, so the queries, and then the keys, are copied out of qkv and back. */
static void normalise_heads(const transformer_pass *pass, const temporaries *spare, const layer_states *states,
                            const layer_offsets *at) {
    const model_config *config = &pass->network->config;
    const backend *kernels = pass->on->kernels;
    size_t tokens = pass->in.token_counts.total, stride = qkv_width(config->attention);
    for (unsigned side = 0; side < 2; side++) {
        size_t width = normed_width(config, side), head_width = config->attention.head_width;
        float *part = states->qkv + side * attended_width(config);
        kernels->copy(states->unnormed[side], width, part, stride, tokens, width);
        kernels->norm_forward(spare->heads, states->unnormed[side], pass->network->weights.items + at->head_norms[side],
                              tokens * width / head_width, head_width, (float)config->norm_epsilon);
        kernels->copy(part, stride, spare->heads, width, tokens, width);
    }
}

/* Takes d_wide back through those norms, and uses d_narrow on the way. */
static void normalise_heads_backward(float *gradient, const transformer_pass *pass, const temporaries *spare,
                                     const layer_states *states, const layer_offsets *at) {
    const model_config *config = &pass->network->config;
    const backend *kernels = pass->on->kernels;
    size_t tokens = pass->in.token_counts.total, stride = qkv_width(config->attention);
    for (unsigned side = 0; side < 2; side++) {
        size_t width = normed_width(config, side), head_width = config->attention.head_width;
        float *d_part = spare->d_wide + side * attended_width(config);
        float *d_weight = gradient_at(gradient, pass->network, at->head_norms[side]);
        kernels->copy(spare->d_narrow, width, d_part, stride, tokens, width);
        kernels->zero(spare->heads, tokens * width);
        kernels->norm_backward(spare->heads, d_weight ? d_weight : spare->discarded, spare->d_narrow,
                               states->unnormed[side], pass->network->weights.items + at->head_norms[side],
                               tokens * width / head_width, head_width, (float)config->norm_epsilon);
        kernels->copy(d_part, stride, spare->heads, width, tokens, width);
    }
}

static void layer_forward(const transformer_pass *pass, const temporaries *spare, size_t index) {
    const model *network = pass->network;
    const model_config *config = &network->config;
    const backend *kernels = pass->on->kernels, *feeding = feeding_backend(kernels);
    const layer_offsets *at = &network->layers.items[index];
    sequences in = pass->in.token_counts;
    layer_states states = states_of(pass, index);
    float *out = input_of(pass, index + 1);

    normalise(feeding, pass, spare, states.input, at->attention_norm);
    project(pass, spare, states.qkv, spare->normed, at, PROJECT_QKV, false);
    if (family_of(config)->has_qkv_bias)
        kernels->bias_forward(states.qkv, network->weights.items + at->qkv_bias, in.total,
                              qkv_width(config->attention));
    if (family_of(config)->has_head_norms) normalise_heads(pass, spare, &states, at);
    kernels->rope(states.qkv, network->angles.items, in, config->attention, 1);
    kernels->attention_forward(pass->on, states.attended, states.log_sums, states.qkv, in, config->attention);
    if (pass->for_training) copy_floats(kernels, states.middle, states.input, in.total * config->width);
    project(pass, spare, states.middle, states.attended, at, PROJECT_OUTPUT, true);

    normalise(feeding, pass, spare, states.middle, at->mlp_norm);
    project(pass, spare, states.gate_up, spare->normed, at, PROJECT_GATE_UP, false);
    feeding->swiglu_forward(spare->activated, states.gate_up, in.total, config->mlp_width);
    if (pass->for_training) copy_floats(kernels, out, states.middle, in.total * config->width);
    project(pass, spare, out, spare->activated, at, PROJECT_DOWN, true);
}

/* Turns d_hidden from the gradient of the layer's output into that of its input. */
static void layer_backward(float *gradient, const transformer_pass *pass, const temporaries *spare, size_t index) {
    const model *network = pass->network;
    const model_config *config = &network->config;
    const backend *kernels = pass->on->kernels, *feeding = feeding_backend(kernels);
    const layer_offsets *at = &network->layers.items[index];
    sequences in = pass->in.token_counts;
    layer_states states = states_of(pass, index);
    float *d_wide = spare->d_wide, *d_narrow = spare->d_narrow;
    float *d_bias = family_of(config)->has_qkv_bias ? gradient_at(gradient, network, at->qkv_bias) : NULL;

    feeding->swiglu_forward(spare->activated, states.gate_up, in.total, config->mlp_width);
    project_backward(gradient, pass, spare, d_narrow, spare->d_hidden, spare->activated, at, PROJECT_DOWN);
    feeding->swiglu_backward(d_wide, d_narrow, states.gate_up, in.total, config->mlp_width);
    normalise(feeding, pass, spare, states.middle, at->mlp_norm);
    project_backward(gradient, pass, spare, spare->d_normed, d_wide, spare->normed, at, PROJECT_GATE_UP);
    normalise_backward(gradient, pass, spare, states.middle, at->mlp_norm);

    project_backward(gradient, pass, spare, d_narrow, spare->d_hidden, states.attended, at, PROJECT_OUTPUT);
    kernels->attention_backward(pass->on, d_wide, d_narrow, (attended){states.qkv, states.attended, states.log_sums},
                                in, config->attention);
    kernels->rope(d_wide, network->angles.items, in, config->attention, -1);
    if (family_of(config)->has_head_norms) normalise_heads_backward(gradient, pass, spare, &states, at);
    if (d_bias) kernels->bias_backward(d_bias, d_wide, in.total, qkv_width(config->attention));
    normalise(feeding, pass, spare, states.input, at->attention_norm);
    project_backward(gradient, pass, spare, spare->d_normed, d_wide, spare->normed, at, PROJECT_QKV);
    normalise_backward(gradient, pass, spare, states.input, at->attention_norm);
}

static temporaries begin(const transformer_pass *pass) {
    temporaries spare = carve_temporaries(&(carver){pass->temporary, 0}, pass);
    pass->on->scratch = spare.scratch;
    return spare;
}

last_states transformer_forward(const transformer_pass *pass) {
    const model *network = pass->network;
    size_t layers = network->config.layers;
    temporaries spare = begin(pass);
    pass->on->kernels->gather_forward(input_of(pass, 0), network->weights.items + network->embedding, pass->in.tokens,
                                      pass->in.token_counts.total, network->config.width);
    for (size_t layer = 0; layer < layers; layer++) layer_forward(pass, &spare, layer);
    normalise(pass->on->kernels, pass, &spare, input_of(pass, layers), network->final_norm);
    return (last_states){spare.normed, spare.d_normed};
}

void transformer_backward(float *gradient, const transformer_pass *pass) {
    const model *network = pass->network;
    const backend *kernels = pass->on->kernels;
    size_t width = network->config.width, layers = network->config.layers, tokens = pass->in.token_counts.total;
    temporaries spare = begin(pass);
    kernels->zero(spare.d_hidden, tokens * width);
    kernels->zero(spare.discarded, widest_input(&network->config));
    normalise_backward(gradient, pass, &spare, input_of(pass, layers), network->final_norm);
    for (size_t layer = layers; layer--;) layer_backward(gradient, pass, &spare, layer);
    float *d_embedding = gradient_at(gradient, network, network->embedding);
    if (d_embedding) kernels->gather_backward(d_embedding, spare.d_hidden, pass->in.tokens, tokens, width);
}

void pooled_forward(float *pooled, const transformer_pass *pass) {
    const float *states = transformer_forward(pass).states;
    pass->on->kernels->pool_forward(pooled, pass->kept, states, pass->in.token_counts, pass->network->config.width);
}

void pooled_backward(float *gradient, const float *d_pooled, const transformer_pass *pass) {
    pass->on->kernels->pool_backward(begin(pass).d_normed, d_pooled, pass->kept, pass->in.token_counts,
                                     pass->network->config.width);
    transformer_backward(gradient, pass);
}
