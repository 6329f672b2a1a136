/* ebm's side of the model's benchmark. It prints JSON.
 *
 *   ebm-bench-model backends
 *   ebm-bench-model embed BACKEND THREADS SECONDS MODEL SENTENCES     a sentence on each line
 *   ebm-bench-model STAGE BACKEND THREADS SECONDS MODEL CORPUS
 *
 * The work is repeated for SECONDS, after one round to warm up. With 0 threads it runs on one, and each kernel is
 * timed. */
#include <string.h>

#include "meter.h"
#include "model/train/feeder.h"
#include "model/train/optimiser.h"
#include "model/train/options.h"

typedef struct {
    model *network;
    pool *workers;
    const batch *input;
    ARRAY(const char *) sentences;
    float *vectors;
    batch tokens;
    ebm_train_options options;
    const stage *current;
    corpus source;
    feeder *supply;
    differentiator *engine;
    optimiser updater;
    uint64_t step;
    double first_loss;
} bench;

static ebm_error error = {"out of memory"};

static void need(bool succeeded) {
    if (succeeded) return;
    fprintf(stderr, "ebm-bench-model: %s\n", error.message);
    exit(EXIT_FAILURE);
}

static void check(ebm_status status) {
    need(status == EBM_OK);
}

static void prepare_embedding(bench *state, const char *path) {
    buffer text;
    check(file_read(&text, path, UINT32_MAX, &error));
    for (char *rest = (char *)text.bytes, *line; (line = strsep(&rest, "\n")) && *line;)
        need(array_push(&state->sentences, line) && batch_add(&state->tokens, state->network, line));
    state->vectors = calloc(state->sentences.count * model_dimensions(state->network) + 1, sizeof(float));
    need(state->vectors);
    state->input = &state->tokens;
}

static void embed_once(bench *state) {
    check(model_embed(state->vectors, state->network, state->sentences.items, state->sentences.count, state->workers,
                      NULL, &error));
}

/* As a run from scratch has it, with every activation kept. */
static void prepare_training(bench *state, const char *stage_name, const char *path) {
    ebm_train_options *options = &state->options;
    *options = ebm_train_defaults();
    options->corpus = options->output = path;
    options->stage = stage_name;
    options->steps = 1;
    number_type stored;
    sampler *drawer;
    check(options_settle(options, &state->current, &stored, &error));
    check(corpus_open(&state->source, path, &error));
    check(sampler_new(&drawer, &state->source, options, &error));
    model *network = state->network;
    network->config.attention.causal = state->current->causal;
    if (state->current->predicts_tokens) network->trained_end = network->head_start;
    check(model_set_positions(network, state->current->parts * network->config.token_limit, &error));
    check(feeder_new(&state->supply,
                     (feed_source){options, state->current, &state->source, drawer, network, state->workers}, 0,
                     &error));
    check(differentiator_new(&state->engine, network, state->workers, &options->team, SIZE_MAX, &error));
    check(optimiser_init(&state->updater, network, state->workers, options, &error));
}

/* Each step draws, reads and tokenises the same batch again. */
static void train_once(bench *state) {
    const fed_batch *fed;
    batch_gradient gradient;
    check(feeder_take(&fed, state->supply, 0, &error));
    check(differentiate_stage(&gradient, state->engine, state->current, fed, &state->options, &error));
    if (!state->step) state->first_loss = gradient.loss;
    check(optimiser_update(&state->updater, &gradient, ++state->step, 1e-4F, &error));
    state->input = &fed->made.sentences;
}

static json_t *numbers_json(const token_list *list) {
    json_t *items = json_array();
    for (size_t i = 0; i < list->count; i++) json_array_append_new(items, json_integer(list->items[i]));
    return items;
}

static json_t *bags_json(const bag_entries *entries, const token_list *sizes) {
    json_t *rows = json_array(), *weights = json_array();
    array_each (entry, entries) {
        json_array_append_new(rows, json_integer(entry->row));
        json_array_append_new(weights, json_real(entry->weight));
    }
    return json_pack("{so so so}", "rows", rows, "weights", weights, "sizes", numbers_json(sizes));
}

static json_t *measure(bench *state, void (*once)(bench *), double seconds) {
    once(state);
    json_decref(meter_read());
    json_t *walls = json_array(), *processors = json_array();
    double end = read_clock(CLOCK_MONOTONIC) + seconds;
    while (!json_array_size(walls) || read_clock(CLOCK_MONOTONIC) < end) {
        double wall = read_clock(CLOCK_MONOTONIC), processor = read_clock(CLOCK_PROCESS_CPUTIME_ID);
        once(state);
        json_array_append_new(walls, json_real(read_clock(CLOCK_MONOTONIC) - wall));
        json_array_append_new(processors, json_real(read_clock(CLOCK_PROCESS_CPUTIME_ID) - processor));
    }
    const batch *in = state->input;
    return json_pack("{so so so sf so so so so}", "wall", walls, "processor", processors, "accounts", meter_read(),
                     "loss", state->first_loss, "tokens", numbers_json(&in->tokens), "token_counts",
                     numbers_json(&in->token_counts), "bag", bags_json(&in->bag, &in->bag_sizes), "lengths",
                     bags_json(&in->lengths, &in->length_sizes));
}

static json_t *list_backends(void) {
    json_t *all = json_array();
    for (size_t i = 0; backend_at(i); i++) {
        const backend *each = backend_at(i);
        if (!each->is_usable()) continue;
        const char *kind = each->quantise ? "int8" : each->exact ? "bf16" : "f32";
        json_array_append_new(all, json_pack("{ss ss sf sf}", "name", each->name, "kind", kind, "layers",
                                             peak_rate(each, false), "attention", peak_rate(each, true)));
    }
    return all;
}

static json_t *run(char **words) {
    static bench state;
    size_t index = 0;
    while (backend_at(index) && strcmp(backend_at(index)->name, words[1]) != 0) index++;
    const backend *kernels = backend_at(index);
    if (!kernels || !kernels->is_usable()) check(fail(&error, EBM_BAD_ARGUMENT, "no back end %s here", words[1]));
    unsigned threads = (unsigned)strtoul(words[2], NULL, 10);
    check(pool_new(&state.workers, MAX(threads, 1), &error));
    check(model_open_on(&state.network, words[4], threads ? kernels : meter_start(kernels), &error));
    bool embeds = strcmp(words[0], "embed") == 0;
    if (embeds)
        prepare_embedding(&state, words[5]);
    else
        prepare_training(&state, words[0], words[5]);
    return measure(&state, embeds ? embed_once : train_once, strtod(words[3], NULL));
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 7) return 2;
    return json_dumpf(argc == 2 ? list_backends() : run(argv + 1), stdout, JSON_COMPACT) == 0 ? EXIT_SUCCESS
                                                                                              : EXIT_FAILURE;
}
