/* The training loop. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "model/kernels/selftest.h"
#include "model/network/adapt.h"
#include "model/train/feeder.h"
#include "model/train/initialise.h"
#include "model/train/options.h"
#include "model/train/state.h"
#include "model/train/team.h"
#include "model/train/validate.h"

enum { PROGRESS_SCALE = 1000, MOST_BATCHES_AHEAD = 16 };

typedef struct {
    ebm_train_options options;
    const ebm_observer *observer;
    const stage *current;
    number_type stored;
    int folder; /* the output, open and locked */
    corpus source;
    const backend *kernels;
    pool *workers;
    model *network;
    sampler *drawer;
    differentiator *engine;
    optimiser updater;
    feeder *supply;
    run_position position;
    double called;                               /* on the clock */
    double started;                              /* on the clock, as if the run had never stopped */
    double stepping_seconds, tokens, steps_here; /* of this process alone */
} run;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* The state is saved before the model, so a model without one is not ours to replace. */
static ebm_status claim_output(run *state, ebm_error *error) {
    const char *path = state->options.output;
    if (mkdir(path, 0777) == 0 || errno == EEXIST) state->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (state->folder < 0 || access(path, W_OK) != 0) return fail(error, EBM_IO_ERROR, "%s: %s", path, strerror(errno));
    if (flock(state->folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(error, EBM_IO_ERROR, "%s: another run is training into it", path);
    if (folder_has(state->options.output, STATE_FILE))
        return state->options.resume
                   ? EBM_OK
                   : fail(error, EBM_IO_ERROR, "%s: holds a run; resume it or use another folder", path);
    for (size_t i = 0; i < CHECKPOINT_FILE_COUNT; i++)
        if (folder_has(state->options.output, checkpoint_names[i]))
            return fail(error, EBM_IO_ERROR, "%s: already holds %s; use another folder", path, checkpoint_names[i]);
    return EBM_OK;
}

static ebm_status adopt_model(run *state, const backend *kernels, ebm_error *error) {
    const ebm_train_options *options = &state->options;
    TRY(model_open_on(&state->network, options->model, kernels, error));
    unsigned version = model_sentence_version(state->network);
    if (version && version != state->source.sentence_version && !options->team.rank)
        observer_notice(state->observer, "%s was trained on sentence version %u, and now learns version %u",
                        options->model, version, state->source.sentence_version);
    if (options->token_limit) state->network->config.token_limit = options->token_limit;
    if (options->drop_layers) TRY(model_drop_layers(&state->network, options->drop_layers, error));
    TRY(model_add_special_tokens(&state->network, error));
    return options->lora_rank ? start_adapters(&state->network, options->lora_rank, options->seed, error) : EBM_OK;
}

/* `config` is the shape of a model from scratch. */
static ebm_status prepare_model(run *state, model_config config, ebm_error *error) {
    const ebm_train_options *options = &state->options;
    const backend *kernels = state->kernels;
    TRY(options->model ? adopt_model(state, kernels, error)
                       : model_from_scratch(&state->network, config, &state->source, options->seed, kernels, error));
    model *network = state->network;
    network->config.sentence_version = state->source.sentence_version;
    network->config.attention.causal = options->causal || state->current->causal;
    if (options->lora_rank) network->trained_start = network->backbone_end;
    if (state->current->predicts_tokens) network->trained_end = network->head_start;
    if (!trained_count(network)) return fail(error, EBM_BAD_ARGUMENT, "LoRA needs a model with layers");
    TRY(config_check(&network->config, error));
    return model_set_positions(network, state->current->parts * network->config.token_limit, error);
}

/* Rank 0 waits here before it writes anything, so all members read the same state. */
static ebm_status find_position(run *state, ebm_error *error) {
    const ebm_train_options *options = &state->options;
    run_position *position = &state->position;
    position->recipe = options_hash(options, state->network, &state->source);
    if (options->resume && folder_has(options->output, STATE_FILE))
        TRY(state_load(&state->updater, position, options->output, error));
    state->started = now() - (double)position->milliseconds / 1000;
    uint64_t summary = position->recipe + position->step;
    if (team_total(&options->team, team_follow(&options->team, summary) != summary) == 0) return EBM_OK;
    return fail(error, EBM_BAD_INPUT, "%s: the ranks differ in their corpus, model, options or saved state",
                options->output);
}

/* One thread drives a GPU, and the others prepare its batches. */
static ebm_status start_threads(run *state, ebm_error *error) {
    const ebm_train_options *options = &state->options;
    unsigned threads = options->threads ? options->threads : (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    bool on_gpu = is_gpu(state->kernels);
    TRY(pool_new(&state->workers, on_gpu ? 1 : options->threads, error));
    pool_watch(state->workers, state->observer);
    feed_source from = {options, state->current, &state->source, state->drawer, state->network, state->workers};
    return feeder_new(&state->supply, from, on_gpu ? MIN(threads, MOST_BATCHES_AHEAD) : 0, error);
}

static ebm_status prepare(run *state, ebm_error *error) {
    const ebm_train_options *options = &state->options;
    model_config config = {0};
    TRY(options_settle(&state->options, &state->current, &state->stored, error));
    if (!options->model) TRY(config_from_options(&config, options, error));
    TRY(device_open(&state->kernels, options->device, options->gpu, !options->f32_products, error));
    observer_progress(state->observer, "reading the corpus", 0, 0);
    TRY(corpus_open(&state->source, options->corpus, error));
    TRY(sampler_new(&state->drawer, &state->source, options, error));
    TRY(prepare_model(state, config, error));
    if (!options->team.rank) TRY(claim_output(state, error));
    TRY(start_threads(state, error));
    TRY(differentiator_new(&state->engine, state->network, state->workers, &options->team,
                           (size_t)options->memory_mb << 20, error));
    TRY(optimiser_init(&state->updater, state->network, state->workers, options, error));
    return find_position(state, error);
}

static ebm_status differentiate_batch(batch_gradient *out, run *state, ebm_error *error) {
    const ebm_train_options *options = &state->options;
    const ebm_team *team = &options->team;
    const fed_batch *fed;
    TRY(feeder_take(&fed, state->supply, state->position.step, error));
    double tokens = team_total(team, (double)fed->made.sentences.tokens.count);
    state->tokens += tokens;
    state->position.tokens += (uint64_t)tokens;
    return differentiate_stage(out, state->engine, state->current, fed, options, error);
}

/* A team goes by rank 0's clock, so that all take the same steps at the same rate. */
static void read_clock(run *state) {
    state->position.milliseconds = team_follow(&state->options.team, (uint64_t)((now() - state->started) * 1000));
}

/* The share of the budget that is spent, `ahead` steps after the last reading of the clock. */
static double progress(const run *state, double ahead) {
    const ebm_train_options *options = &state->options;
    double by_steps = options->steps ? ((double)state->position.step + ahead) / options->steps : 0;
    return options->minutes > 0 ? fmax(by_steps, (double)state->position.milliseconds / (60000.0 * options->minutes))
                                : by_steps;
}

static ebm_status take_step(double *loss, run *state, ebm_error *error) {
    const ebm_train_options *options = &state->options;
    double start = now();
    batch_gradient gradient;
    TRY(differentiate_batch(&gradient, state, error));
    read_clock(state);
    float rate = options->learning_rate * (float)rate_share(progress(state, 0.5), options->warmup);
    TRY(optimiser_update(&state->updater, &gradient, ++state->position.step, rate, error));
    *loss = gradient.loss;
    state->stepping_seconds += now() - start;
    state->steps_here++;
    return EBM_OK;
}

static ebm_status save(run *state, ebm_error *error) {
    /* Saving a large model needs the memory that the gradients hold. */
    differentiator_rest(state->engine);
    TRY(state_save(&state->updater, state->position, state->options.output, error));
    return model_save(state->network, state->options.output, state->stored, error);
}

/* Yields whether to go on. */
static bool announce(const run *state, ebm_train_report report) {
    const ebm_train_options *options = &state->options;
    report.step = state->position.step;
    report.tokens = state->position.tokens;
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
    double pause = 60.0 * state->options.pause_minutes;
    for (bool finished = false; !finished;) {
        TRY(observer_check(state->observer, error));
        ebm_validation results[COMPARISON_COUNT];
        ebm_train_report report = {.loss = NAN, .validations = results};
        /* A resumed run may have spent its budget already, and then only writes its model again. */
        if (progress(state, 0) < 1) TRY(take_step(&report.loss, state, error));
        finished = progress(state, 0) >= 1;
        bool leads = state->options.team.rank == 0;
        report.paused = !finished && pause > 0 && now() - state->called >= pause;
        report.saved = finished || report.paused || (interval && state->position.step % interval == 0);
        if (report.saved && leads) {
            TRY(save(state, error));
            TRY(validate(results, &report.validation_count, state->network, &state->source,
                         state->options.validation_pool, state->workers, error));
        }
        finished |= team_follow(&state->options.team, leads && (!announce(state, report) || report.paused)) != 0;
    }
    return EBM_OK;
}

ebm_status ebm_train(const ebm_train_options *options, const ebm_observer *observer, ebm_error *error) {
    run state = {.options = options_complete(options), .observer = observer, .folder = -1, .called = now()};
    ebm_status status = prepare(&state, error);
    if (status == EBM_OK) status = run_steps(&state, error);
    feeder_free(state.supply);
    optimiser_free(&state.updater);
    differentiator_free(state.engine);
    sampler_free(state.drawer);
    model_close(state.network);
    pool_free(state.workers);
    corpus_close(&state.source);
    if (state.folder >= 0) close(state.folder);
    return state.kernels ? backend_verdict(state.kernels, status, error) : status;
}
