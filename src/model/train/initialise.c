/* Gives a new model, or new adapters, their first weights. */
#include "model/train/initialise.h"

#include "model/network/adapt.h"
#include "model/network/batch.h"
#include "model/train/random.h"

enum { SAMPLED_ROWS = 50000, SCRATCH_TOKEN_LIMIT = 256 };

ebm_status config_from_options(model_config *out, const ebm_train_options *options, ebm_error *error) {
    const ebm_model_shape *shape = &options->shape;
    if (!shape->heads || shape->width % shape->heads)
        return fail(error, EBM_BAD_ARGUMENT, "the width is not a multiple of the number of heads");
    if (shape->vocabulary < FIRST_MERGED_TOKEN)
        return fail(error, EBM_BAD_ARGUMENT, "the vocabulary needs at least %d tokens", FIRST_MERGED_TOKEN);
    *out = (model_config){.vocabulary = shape->vocabulary,
                          .width = shape->width,
                          .layers = shape->layers,
                          .mlp_width = shape->mlp_width,
                          .attention = {shape->heads, shape->key_heads ? shape->key_heads : shape->heads,
                                        shape->width / shape->heads, options->causal},
                          .norm_epsilon = 1e-6,
                          .rope_base = 1000,
                          .token_limit = options->token_limit ? options->token_limit : SCRATCH_TOKEN_LIMIT};
    if (shape->dimensions)
        out->head = (head_config){shape->dimensions, shape->head_width,   !shape->no_max,     !shape->no_length,
                                  !shape->no_bag,    shape->word_buckets, shape->pair_buckets};
    return config_check(out, error) == EBM_OK ? EBM_OK : EBM_BAD_ARGUMENT;
}

/* Weights are made in the host's memory, and then uploaded. */
static void randomise(float *out, const parameter *target, generator *random) {
    const tensor *stored = &target->stored;
    float spread = 0, mean = target->role == ROLE_NORM ? 1 : 0;
    if (target->role == ROLE_EMBEDDING) spread = 0.2F;
    if (target->role == ROLE_BAG) spread = 0.3F;
    if (target->role == ROLE_MATRIX || target->role == ROLE_NARROW) spread = 0.6F / sqrtf((float)stored->columns);
    if (target->role == ROLE_OUTPUT) spread = 0.3F / sqrtf((float)stored->columns);
    for (size_t i = 0; i < tensor_size(stored); i++) out[i] = mean + spread * random_normal(random);
}

/* Under RoPE, equal query and key biases make a head look near its own position, and turning the query's makes it look
 * to one side. An operand means little without its operation, so starting there saves many steps of a short run. */
static void aim_heads(float *weights, const model *network) {
    static const struct {
        int offset;
        float sharpness;
    } aims[] = {{-1, 2}, {1, 2}, {-3, 0.7F}, {3, 0.7F}};
    attention_shape shape = network->config.attention;
    size_t width = shape.head_width, half = width / 2;
    for (size_t layer = 0; layer < network->layers.count; layer++)
        for (size_t head = 0; head < shape.heads; head++) {
            float *bias = weights + network->layers.items[layer].qkv_bias, *query = bias + head * width;
            float *key = bias + (shape.heads + head * shape.key_heads / shape.heads) * width;
            size_t aim = head % COUNT_OF(aims);
            float size = sqrtf(32 / sqrtf((float)width));
            for (size_t i = 0; i < half / 2; i++) {
                double angle = aims[aim].offset * pow(network->config.rope_base, -(double)i / (double)half);
                query[i] = size * aims[aim].sharpness * (float)cos(angle);
                query[half + i] = size * aims[aim].sharpness * (float)sin(angle);
                key[i] = size;
            }
        }
}

/* A row's gain starts as the log of its inverse document frequency. */
static ebm_status weigh_by_rarity(float *weights, const model *network, const char *const *sentences, size_t count,
                                  ebm_error *error) {
    const model_config *config = &network->config;
    float *gains = weights + network->head.bag_gains;
    batch sentence = {0};
    bool added = true;
    for (size_t i = 0; i < count && added; i++) {
        batch_clear(&sentence);
        added = batch_add(&sentence, network, sentences[i]);
        array_each (entry, &sentence.bag) gains[entry->row]++;
    }
    batch_free(&sentence);
    for (size_t row = 0; row < bag_rows(config); row++) {
        gains[row] = logf(0.1F + logf(((float)count + 1) / (gains[row] + 1)));
        /* Pairs are many, and few outlive a change of compiler. */
        if (row >= config->vocabulary + config->head.word_buckets) gains[row] -= 1;
    }
    return added ? EBM_OK : fail_memory(error);
}

static ebm_status build_model(model **out, model_config config, const char *const *sentences, size_t count,
                              uint64_t seed, const backend *kernels, ebm_error *error) {
    buffer tokenizer_file;
    TRY(tokenizer_learn(&tokenizer_file, &config.vocabulary, sentences, count, error));
    ebm_status status = model_new(out, &config, span_of(tokenizer_file), kernels, error);
    free(tokenizer_file.bytes);
    TRY(status);
    model *network = *out;
    TRY(model_allocate(network, error));
    generator random = random_seeded(seed, UINT64_MAX);
    float *weights = calloc(network->weight_count, sizeof *weights);
    if (!weights) return fail_memory(error);
    array_each (each, &network->parameters) randomise(weights + each->offset, each, &random);
    if (family_of(&config)->has_qkv_bias) aim_heads(weights, network);
    if (config.head.uses_bag) status = weigh_by_rarity(weights, network, sentences, count, error);
    kernels->upload(network->weights.items, weights, network->weight_count);
    free(weights);
    return status;
}

ebm_status model_from_scratch(model **out, model_config config, const corpus *source, uint64_t seed,
                              const backend *kernels, ebm_error *error) {
    /* One build of a function at most, so that a word needs two functions to look common. */
    size_t count = MIN(source->training.count, SAMPLED_ROWS);
    arena memory = {0};
    const char **sentences = arena_new(&memory, count, sizeof *sentences);
    ebm_status status = sentences ? EBM_OK : fail_memory(error);
    generator random = random_seeded(seed, UINT64_MAX - 1);
    for (size_t i = 0; i < count && status == EBM_OK; i++) {
        const corpus_function *function = &source->training.items[i * source->training.count / count];
        const corpus_row *row = &function->builds[random_bits(&random) % function->build_count];
        status = corpus_copy(&sentences[i], source, row, &memory, error);
    }
    if (status == EBM_OK) status = build_model(out, config, sentences, count, seed, kernels, error);
    arena_free(&memory);
    return status;
}

ebm_status start_adapters(model **opened, size_t rank, uint64_t seed, ebm_error *error) {
    TRY(model_add_adapters(opened, rank, error));
    generator random = random_seeded(seed, UINT64_MAX - 2);
    array_each (each, &(*opened)->parameters) {
        if (each->role != ROLE_NARROW) continue;
        float *weights = calloc(tensor_size(&each->stored), sizeof *weights);
        if (!weights) return fail_memory(error);
        randomise(weights, each, &random);
        (*opened)->kernels->upload(each->stored.items, weights, tensor_size(&each->stored));
        free(weights);
    }
    return EBM_OK;
}
