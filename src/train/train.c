/* The training loop. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/map.h"
#include "train/augment.h"
#include "train/initialise.h"
#include "train/state.h"
#include "train/validate.h"

enum { MAX_PAIRS = 8192, PROGRESS_SCALE = 1000 };

typedef struct {
    ebm_train_options options;
    const ebm_observer *observer;
    number_type stored;
    int folder; /* the output, open and locked */
    corpus source;
    pool *workers;
    model *network;
    sampler *drawer;
    differentiator *engine;
    optimiser updater;
    training_pair *pairs;
    batch sentences;
    ARRAY(char) text;
    run_position position;
    double started;                              /* on the clock, as if the run had never stopped */
    double stepping_seconds, tokens, steps_here; /* of this process alone */
} run;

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
        .checkpoint_steps = 2000,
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

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static ebm_status check_options(run *state, ebm_error *error) {
    static const char *const types[] = {[NUMBER_F16] = "f16", [NUMBER_BF16] = "bf16", [NUMBER_F32] = "f32"};
    ebm_train_options *options = &state->options;
    if (!options->corpus || !options->output)
        return fail(error, EBM_BAD_ARGUMENT, "training needs a corpus and a folder");
    if (!options->steps && options->minutes == 0)
        return fail(error, EBM_BAD_ARGUMENT, "training needs a budget, in steps or in minutes");
    if (options->learning_rate == 0) options->learning_rate = options->model ? 1e-4F : 3e-3F;
    const struct {
        const char *name;
        double value, least, most;
    } ranges[] = {
        {"minutes", options->minutes, 0, 1e7},
        {"pairs", options->pairs, 2, MAX_PAIRS},
        {"projects", options->projects, 1, MAX_PAIRS},
        {"the token limit", options->token_limit, 0, MAX_TOKEN_LIMIT},
        {"drop-words", options->drop_words, 0, 0.5},
        {"drop-blocks", options->drop_blocks, 0, 0.5},
        {"hide-imports", options->hide_imports, 0, 1},
        {"the temperature", options->temperature, 0.001, 10},
        {"the learning rate", options->learning_rate, 0, 1},
        {"the warm-up", options->warmup, 0, 0.9},
        {"the weight decay", options->weight_decay, 0, 1},
        {"clip", options->clip, 0, 1e6},
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (!(ranges[i].value >= ranges[i].least && ranges[i].value <= ranges[i].most))
            return fail(error, EBM_BAD_ARGUMENT, "%s must be from %g to %g", ranges[i].name, ranges[i].least,
                        ranges[i].most);
    for (state->stored = NUMBER_F16; state->stored < COUNT_OF(types); state->stored++)
        if (options->dtype && strcmp(options->dtype, types[state->stored]) == 0) return EBM_OK;
    return fail(error, EBM_BAD_ARGUMENT, "the dtype must be f16, bf16 or f32");
}

static bool output_has(const run *state, const char *name) {
    return faccessat(state->folder, name, F_OK, 0) == 0;
}

/* The state is saved before the model, so a model without one is not ours to replace. */
static ebm_status claim_output(run *state, ebm_error *error) {
    const char *path = state->options.output;
    if (mkdir(path, 0777) == 0 || errno == EEXIST) state->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (state->folder < 0 || access(path, W_OK) != 0) return fail(error, EBM_IO_ERROR, "%s: %s", path, strerror(errno));
    if (flock(state->folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(error, EBM_IO_ERROR, "%s: another run is training into it", path);
    if (output_has(state, STATE_FILE))
        return state->options.resume
                   ? EBM_OK
                   : fail(error, EBM_IO_ERROR, "%s: holds a run; resume it or use another folder", path);
    for (size_t i = 0; i < CHECKPOINT_FILE_COUNT; i++)
        if (output_has(state, checkpoint_names[i]))
            return fail(error, EBM_IO_ERROR, "%s: already holds %s; use another folder", path, checkpoint_names[i]);
    return EBM_OK;
}

static ebm_status adopt_model(run *state, ebm_error *error) {
    const ebm_train_options *options = &state->options;
    TRY(model_open(&state->network, options->model, error));
    unsigned version = model_sentence_version(state->network);
    if (version && version != state->source.sentence_version)
        observer_notice(state->observer, "%s was trained on sentence version %u, and now learns version %u",
                        options->model, version, state->source.sentence_version);
    state->network->config.attention.causal = options->causal;
    return options->token_limit ? model_set_token_limit(state->network, options->token_limit, error) : EBM_OK;
}

/* The budget, the threads and the precision may change when a run resumes. */
static uint64_t hash_recipe(const run *state) {
    const ebm_train_options *options = &state->options;
    const model *network = state->network;
    const double choices[] = {options->seed,
                              options->pairs,
                              options->projects,
                              options->drop_words,
                              options->drop_blocks,
                              options->hide_imports,
                              options->temperature,
                              options->warmup,
                              options->clip,
                              options->weight_decay,
                              options->learning_rate,
                              options->causal,
                              options->adamw_only,
                              (double)network->config.token_limit,
                              (double)network->config.attention.heads,
                              network->config.head.uses_length,
                              (double)network->config.head.word_buckets};
    uint64_t hash = hash_bytes(choices, sizeof choices, state->source.hash ^ network->hash);
    for (size_t i = 0; i < network->parameters.count; i++) {
        const size_t *offset = &network->parameters.items[i].offset;
        hash = hash_bytes(offset, sizeof *offset, hash);
    }
    return hash;
}

static ebm_status prepare(run *state, ebm_error *error) {
    const ebm_train_options *options = &state->options;
    model_config config = {0};
    TRY(check_options(state, error));
    if (!options->model) TRY(config_from_options(&config, options, error));
    observer_progress(state->observer, "reading the corpus", 0, 0);
    TRY(corpus_open(&state->source, options->corpus, error));
    TRY(sampler_new(&state->drawer, &state->source, options, error));
    TRY(options->model ? adopt_model(state, error)
                       : model_from_scratch(&state->network, config, &state->source, options->seed, error));
    state->network->config.sentence_version = state->source.sentence_version;
    TRY(config_check(&state->network->config, error));
    state->network->kernels = backend_best(!options->f32_products);
    TRY(claim_output(state, error));
    TRY(pool_new(&state->workers, options->threads, error));
    TRY(differentiator_new(&state->engine, state->network, state->workers, (size_t)options->memory_mb << 20, error));
    TRY(optimiser_init(&state->updater, state->network, state->workers, options, error));
    state->pairs = calloc(options->pairs, sizeof *state->pairs);
    if (!state->pairs) return fail_memory(error);
    state->position.recipe = hash_recipe(state);
    if (output_has(state, STATE_FILE)) TRY(state_load(&state->updater, &state->position, options->output, error));
    state->started = now() - (double)state->position.milliseconds / 1000;
    return EBM_OK;
}

static ebm_status add_sentence(run *state, const training_pair *pair, unsigned side, ebm_error *error) {
    size_t size = (size_t)pair->sides[side]->size + 1;
    if (!array_reserve(&state->text, size + augmented_size(size))) return fail_memory(error);
    char *text = state->text.items;
    TRY(corpus_read(text, &state->source, pair->sides[side], error));
    augment(text + size, text, &state->options, pair->seed, side);
    return batch_add(&state->sentences, state->network, text + size) ? EBM_OK : fail_memory(error);
}

/* The share of the budget that is spent, `ahead` steps from now. */
static double progress(const run *state, double ahead) {
    const ebm_train_options *options = &state->options;
    double by_steps = options->steps ? ((double)state->position.step + ahead) / options->steps : 0;
    return options->minutes > 0 ? fmax(by_steps, (now() - state->started) / (60.0 * options->minutes)) : by_steps;
}

static ebm_status take_step(double *loss, run *state, ebm_error *error) {
    const ebm_train_options *options = &state->options;
    double start = now();
    sampler_draw(state->pairs, state->drawer, state->position.step);
    batch_clear(&state->sentences);
    for (const training_pair *pair = state->pairs; pair < state->pairs + options->pairs; pair++)
        for (unsigned side = 0; side < 2; side++) TRY(add_sentence(state, pair, side, error));
    contrast objective = {state->pairs, options->pairs, model_dimensions(state->network), options->temperature};
    batch_gradient gradient;
    TRY(differentiate(&gradient, state->engine, &state->sentences, &objective, error));
    float rate = options->learning_rate * (float)rate_share(progress(state, 0.5), options->warmup);
    TRY(optimiser_update(&state->updater, &gradient, ++state->position.step, rate, error));
    *loss = gradient.loss;
    state->tokens += (double)state->sentences.tokens.count;
    state->stepping_seconds += now() - start;
    state->steps_here++;
    return EBM_OK;
}

static ebm_status save(run *state, ebm_error *error) {
    state->position.milliseconds = (uint64_t)((now() - state->started) * 1000);
    TRY(state_save(&state->updater, state->position, state->options.output, error));
    return model_save(state->network, state->options.output, state->stored, error);
}

/* Yields whether to go on. */
static bool announce(const run *state, ebm_train_report report) {
    const ebm_train_options *options = &state->options;
    report.step = state->position.step;
    report.seconds = now() - state->started;
    double left = options->minutes > 0 ? 60.0 * options->minutes - report.seconds : INFINITY;
    if (state->steps_here > 0) {
        report.tokens_per_second = state->tokens / state->stepping_seconds;
        double steps_left = (double)options->steps - (double)report.step;
        if (options->steps) left = fmin(left, steps_left * state->stepping_seconds / state->steps_here);
    }
    report.seconds_left = progress(state, 0) < 1 ? fmax(left, 0) : 0;
    observer_progress(state->observer, "training", (uint64_t)(fmin(progress(state, 0), 1) * PROGRESS_SCALE),
                      PROGRESS_SCALE);
    return !options->report || options->report(state->observer ? state->observer->user : NULL, &report);
}

static ebm_status run_steps(run *state, ebm_error *error) {
    unsigned interval = state->options.checkpoint_steps;
    for (bool finished = false; !finished;) {
        ebm_validation results[COMPARISON_COUNT];
        ebm_train_report report = {.validations = results};
        /* A resumed run may have spent its budget already, and then only writes its model again. */
        if (progress(state, 0) < 1) TRY(take_step(&report.loss, state, error));
        finished = progress(state, 0) >= 1;
        report.saved = finished || (interval && state->position.step % interval == 0);
        if (report.saved) {
            TRY(save(state, error));
            TRY(validate(results, &report.validation_count, state->network, &state->source, state->workers, error));
        }
        finished |= !announce(state, report);
    }
    return EBM_OK;
}

ebm_status ebm_train(const ebm_train_options *options, const ebm_observer *observer, ebm_error *error) {
    run state = {.options = *options, .observer = observer, .folder = -1};
    ebm_status status = prepare(&state, error);
    if (status == EBM_OK) status = run_steps(&state, error);
    array_free(&state.text);
    batch_free(&state.sentences);
    free(state.pairs);
    optimiser_free(&state.updater);
    differentiator_free(state.engine);
    sampler_free(state.drawer);
    model_close(state.network);
    pool_free(state.workers);
    corpus_close(&state.source);
    if (state.folder >= 0) close(state.folder);
    return status;
}
