/* Times training and embedding on the GPU with random weights, and prints a JSON line for each shape. bench/gpu.py
 * reads those lines and does the same work in PyTorch.
 *
 * Usage: ebm-bench [SECONDS [SHAPE...]]     SECONDS is the least time for each figure */
#include <math.h>
#include <string.h>
#include <time.h>

#include "model/kernels/selftest.h"
#include "model/train/initialise.h"
#include "model/train/optimiser.h"
#include "model/train/random.h"

typedef struct {
    const char *name;
    size_t pairs, length; /* of a batch; every sentence has the same length, so PyTorch needs no padding */
    size_t batches;       /* in one call to embed */
    model_config config;  /* if it has no width, the backbone that `ebm train` makes by default */
} shape;

static const shape shapes[] = {
    {"default", 256, 128, 64, {0}},
    {"qwen2.5-coder-0.5b",
     8,
     512,
     8,
     {.vocabulary = 151936,
      .width = 896,
      .layers = 24,
      .mlp_width = 4864,
      .attention = {14, 2, 64, false},
      .norm_epsilon = 1e-6,
      .rope_base = 1e6}},
    /* For testing this program. */
    {"tiny",
     2,
     9,
     2,
     {.vocabulary = 32768,
      .width = 8,
      .layers = 1,
      .mlp_width = 8,
      .attention = {2, 1, 4, false},
      .norm_epsilon = 1e-6,
      .rope_base = 1e3}},
};
enum { USUAL_SHAPES = 2, WARM_UP_ROUNDS = 2 };

typedef struct {
    const shape *chosen;
    model *network;
    pool *one_thread, *workers;
    ebm_train_options options;
    differentiator *engine;
    optimiser updater;
    uint64_t step;
    arena memory;
    const char **sentences;
    size_t sentence_count;
    float *vectors;
    batch tokens;
    training_pair *pairs;
} gpu_bench;

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static ebm_status fill_weights(model *network, ebm_error *error) {
    TRY(model_allocate(network, error));
    generator random = {1};
    array_each (each, &network->parameters) {
        size_t count = tensor_size(&each->stored);
        float *weights = malloc(count * sizeof *weights);
        if (!weights) return fail_memory(error);
        for (size_t i = 0; i < count; i++)
            weights[i] = each->role == ROLE_NORM ? 1 : (float)(0.07 * (random_share(&random) - 0.5));
        network->kernels->upload(each->stored.items, weights, count);
        free(weights);
    }
    return EBM_OK;
}

static ebm_status make_model(gpu_bench *state, const backend *kernels, ebm_error *error) {
    byte_span files[CHECKPOINT_FILE_COUNT];
    builtin_checkpoint(files);
    model_config config = state->chosen->config;
    if (!config.width) TRY(config_from_options(&config, &state->options, error));
    config.head = (head_config){0};
    config.token_limit = state->chosen->length;
    TRY(model_new(&state->network, &config, files[FILE_TOKENIZER], kernels, error));
    return fill_weights(state->network, error);
}

/* A word of one letter is one token. */
static ebm_status make_sentences(gpu_bench *state, ebm_error *error) {
    size_t pairs = state->chosen->pairs, size = 2 * state->chosen->length;
    size_t count = state->sentence_count = 2 * pairs * state->chosen->batches;
    char *text = arena_new(&state->memory, count, size);
    corpus_row *rows = arena_new(&state->memory, pairs, sizeof *rows);
    state->sentences = arena_new(&state->memory, count, sizeof *state->sentences);
    state->vectors = arena_new(&state->memory, count * model_dimensions(state->network), sizeof *state->vectors);
    state->pairs = arena_new(&state->memory, pairs, sizeof *state->pairs);
    if (!text || !rows || !state->sentences || !state->vectors || !state->pairs) return fail_memory(error);
    generator random = {2};
    for (size_t i = 0; i < count * size; i++)
        text[i] = (char)(i % 2 == 0 ? 'a' + random_bits(&random) % 26 : (i + 1) % size ? ' ' : 0);
    for (size_t i = 0; i < count; i++) state->sentences[i] = text + i * size;
    for (size_t i = 0; i < pairs; i++) {
        rows[i] = (corpus_row){.function = i, .sentence_hash = i};
        state->pairs[i] = (training_pair){.sides = {&rows[i], &rows[i]}};
    }
    for (size_t i = 0; i < 2 * pairs; i++)
        if (!batch_add(&state->tokens, state->network, state->sentences[i])) return fail_memory(error);
    return EBM_OK;
}

static ebm_status train_once(gpu_bench *state, ebm_error *error) {
    contrast objective = {state->pairs, state->chosen->pairs, model_dimensions(state->network), 0.07F, false};
    batch_gradient gradient;
    TRY(differentiate_contrast(&gradient, state->engine, &state->tokens, &objective, error));
    return optimiser_update(&state->updater, &gradient, ++state->step, 1e-5F, error);
}

static ebm_status embed_once(gpu_bench *state, ebm_error *error) {
    return model_embed(state->vectors, state->network, state->sentences, state->sentence_count, state->workers, NULL,
                       error);
}

static ebm_status rounds_per_second(double *out, ebm_status (*once)(gpu_bench *, ebm_error *), gpu_bench *state,
                                    double seconds, ebm_error *error) {
    for (int i = 0; i < WARM_UP_ROUNDS; i++) TRY(once(state, error));
    TRY(backend_verdict(state->network->kernels, EBM_OK, error));
    double start = now();
    size_t rounds = 0;
    for (; !rounds || now() < start + seconds; rounds++) TRY(once(state, error));
    TRY(backend_verdict(state->network->kernels, EBM_OK, error));
    *out = (double)rounds / (now() - start);
    return EBM_OK;
}

static ebm_status measure(gpu_bench *state, const backend *kernels, double seconds, ebm_error *error) {
    TRY(make_model(state, kernels, error));
    TRY(make_sentences(state, error));
    TRY(pool_new(&state->one_thread, 1, error));
    TRY(pool_new(&state->workers, 0, error));
    TRY(differentiator_new(&state->engine, state->network, state->one_thread, &state->options.team, SIZE_MAX, error));
    TRY(optimiser_init(&state->updater, state->network, state->one_thread, &state->options, error));
    double embeddings, steps, tokens = (double)state->tokens.tokens.count;
    TRY(rounds_per_second(&embeddings, embed_once, state, seconds, error));
    TRY(rounds_per_second(&steps, train_once, state, seconds, error));
    const model_config *config = &state->network->config;
    printf("{\"shape\": \"%s\", \"pairs\": %zu, \"length\": %zu, \"vocabulary\": %zu, \"width\": %zu, \"layers\": %zu, "
           "\"mlp_width\": %zu, \"heads\": %zu, \"key_heads\": %zu, \"head_width\": %zu, \"training\": %.0f, "
           "\"embedding\": %.0f}\n",
           state->chosen->name, state->chosen->pairs, state->chosen->length, config->vocabulary, config->width,
           config->layers, config->mlp_width, config->attention.heads, config->attention.key_heads,
           config->attention.head_width, steps * tokens, embeddings * tokens * (double)state->chosen->batches);
    return EBM_OK;
}

static ebm_status run_shape(const shape *chosen, const backend *kernels, double seconds, ebm_error *error) {
    gpu_bench state = {.chosen = chosen, .options = ebm_train_defaults()};
    state.options.optimiser = "adamw";
    ebm_status status = measure(&state, kernels, seconds, error);
    optimiser_free(&state.updater);
    differentiator_free(state.engine);
    batch_free(&state.tokens);
    arena_free(&state.memory);
    model_close(state.network);
    pool_free(state.one_thread);
    pool_free(state.workers);
    status = backend_verdict(kernels, status, error);
    if (status != EBM_OK) error_prefix(error, chosen->name);
    return status;
}

static ebm_status run_all(int argc, char **argv, ebm_error *error) {
    char *end = "";
    double seconds = argc > 1 ? strtod(argv[1], &end) : 3;
    if (*end || !isfinite(seconds)) return fail(error, EBM_BAD_ARGUMENT, "usage: ebm-bench [SECONDS [SHAPE...]]");
    const backend *kernels;
    TRY(device_open(&kernels, EBM_DEVICE_CUDA, 0, true, error));
    for (size_t i = 0; argc <= 2 && i < USUAL_SHAPES; i++) TRY(run_shape(&shapes[i], kernels, seconds, error));
    for (int given = 2; given < argc; given++) {
        size_t i = 0;
        while (i < COUNT_OF(shapes) && strcmp(shapes[i].name, argv[given]) != 0) i++;
        if (i == COUNT_OF(shapes))
            return fail(error, EBM_BAD_ARGUMENT, "the shapes are %s and %s", shapes[0].name, shapes[1].name);
        TRY(run_shape(&shapes[i], kernels, seconds, error));
    }
    return EBM_OK;
}

int main(int argc, char **argv) {
    ebm_error error;
    if (run_all(argc, argv, &error) == EBM_OK) return EXIT_SUCCESS;
    fprintf(stderr, "ebm-bench: %s\n", error.message);
    return EXIT_FAILURE;
}
