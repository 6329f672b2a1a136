#include "train/gradient.h"

#include <math.h>
#include <string.h>

#include "model/passes.h"

enum { PACK_TOKENS = 512, SUM_CHUNK = 1 << 14 };

typedef struct {
    size_t first;
    transformer_pass pass;
    size_t kept_offset;
    bool recomputed;
} pack;

typedef struct {
    size_t first, count;
    lane on;
    ARRAY(pack) packs;
    head_pass head;
    workspace gradient, kept, temporary, head_states;
    bool finite;
} shard;

struct differentiator {
    const model *network;
    pool *workers;
    size_t shard_count, floats_per_shard;
    shard *shards;
    workspace shared, squares;
    float *pooled, *d_pooled, *vectors, *d_vectors, *scores;
};

static size_t chunk_count(const model *network) {
    return (network->weight_count + SUM_CHUNK - 1) / SUM_CHUNK;
}

ebm_status differentiator_new(differentiator **out, const model *network, pool *workers, size_t memory_budget,
                              ebm_error *error) {
    differentiator *engine = malloc(sizeof *engine);
    if (!engine) return fail_memory(error);
    size_t count = pool_size(workers);
    *engine = (differentiator){network, workers, count, memory_budget / sizeof(float) / count,
                               .shards = calloc(count, sizeof(shard))};
    bool allocated = engine->shards && workspace_reserve(&engine->squares, chunk_count(network));
    for (size_t i = 0; allocated && i < count; i++)
        allocated = workspace_reserve(&engine->shards[i].gradient, network->weight_count);
    if (!allocated) {
        differentiator_free(engine);
        return fail_memory(error);
    }
    *out = engine;
    return EBM_OK;
}

void differentiator_free(differentiator *engine) {
    if (!engine) return;
    for (size_t i = 0; engine->shards && i < engine->shard_count; i++) {
        shard *part = &engine->shards[i];
        array_free(&part->packs);
        workspace_free(&part->gradient);
        workspace_free(&part->kept);
        workspace_free(&part->temporary);
        workspace_free(&part->head_states);
    }
    free(engine->shards);
    workspace_free(&engine->shared);
    workspace_free(&engine->squares);
    free(engine);
}

/* Products cost by the token, and attention by its square. */
static double sentence_cost(const model_config *config, uint32_t tokens) {
    return (tokens + 4.0) * ((double)(2 * config->width + 2 * config->mlp_width) + tokens);
}

static void cut_shards(differentiator *engine, const token_list *lengths) {
    const model_config *config = &engine->network->config;
    double total = 0, sum = 0;
    for (size_t i = 0; i < lengths->count; i++) total += sentence_cost(config, lengths->items[i]);
    for (size_t index = 0, next = 0; index < engine->shard_count; index++) {
        double until =
            index + 1 < engine->shard_count ? total * (double)(index + 1) / (double)engine->shard_count : INFINITY;
        engine->shards[index].first = next;
        while (next < lengths->count && sum < until) sum += sentence_cost(config, lengths->items[next++]);
        engine->shards[index].count = next - engine->shards[index].first;
    }
}

static void cut_packs(shard *part, const model *network, const batch *sentences) {
    const uint32_t *lengths = sentences->token_counts.items;
    part->packs.count = 0;
    for (size_t first = part->first, end; first < part->first + part->count; first = end) {
        size_t tokens = lengths[first];
        for (end = first + 1; end < part->first + part->count && tokens + lengths[end] <= PACK_TOKENS; end++)
            tokens += lengths[end];
        transformer_pass pass = {network, &part->on, slice_of(sentences, first, end - first), .for_training = true};
        array_push(&part->packs, (pack){.first = first, .pass = pass});
    }
}

/* The packs that are computed twice take turns in one place, after those that are kept. */
static bool plan_shard(shard *part, const differentiator *engine, const batch *sentences) {
    part->on = (lane){.kernels = engine->network->kernels};
    cut_packs(part, engine->network, sentences);
    size_t kept = 0, reused = 0, temporary = 0;
    array_each (each, &part->packs) {
        size_t size = transformer_kept(&each->pass);
        each->recomputed = kept + size > engine->floats_per_shard;
        each->kept_offset = kept;
        if (each->recomputed)
            reused = MAX(reused, size);
        else
            kept += size;
        temporary = MAX(temporary, transformer_temporary(&each->pass));
    }
    part->head = (head_pass){engine->network, &part->on, slice_of(sentences, part->first, part->count), NULL};
    if (part->packs.failed || !workspace_reserve(&part->kept, kept + reused) ||
        !workspace_reserve(&part->temporary, temporary) ||
        !workspace_reserve(&part->head_states, head_kept(&part->head)))
        return false;
    part->head.kept = part->head_states.items;
    array_each (each, &part->packs) {
        each->pass.kept = part->kept.items + (each->recomputed ? kept : each->kept_offset);
        each->pass.temporary = part->temporary.items;
    }
    return true;
}

static void carve_shared(carver *from, differentiator *engine, size_t count) {
    size_t pooled = count * 2 * engine->network->config.width, vectors = count * model_dimensions(engine->network);
    engine->pooled = carve(from, pooled);
    engine->d_pooled = carve(from, pooled);
    engine->vectors = carve(from, vectors);
    engine->d_vectors = carve(from, vectors);
    engine->scores = carve(from, count * count);
}

static bool plan(differentiator *engine, const batch *sentences) {
    carver sizer = {0};
    carve_shared(&sizer, engine, sentences->token_counts.count);
    if (!workspace_reserve(&engine->shared, sizer.used)) return false;
    carve_shared(&(carver){engine->shared.items, 0}, engine, sentences->token_counts.count);
    cut_shards(engine, &sentences->token_counts);
    for (size_t i = 0; i < engine->shard_count; i++)
        if (!plan_shard(&engine->shards[i], engine, sentences)) return false;
    return true;
}

static void forward_task(void *context, size_t index, unsigned worker) {
    (void)worker;
    differentiator *engine = context;
    shard *part = &engine->shards[index];
    size_t width = 2 * engine->network->config.width;
    array_each (each, &part->packs) transformer_forward(engine->pooled + each->first * width, &each->pass);
    part->finite = head_forward(engine->vectors + part->first * model_dimensions(engine->network),
                                engine->pooled + part->first * width, &part->head);
}

static void backward_task(void *context, size_t index, unsigned worker) {
    (void)worker;
    differentiator *engine = context;
    shard *part = &engine->shards[index];
    size_t width = 2 * engine->network->config.width, start = part->first * model_dimensions(engine->network);
    float *gradient = part->gradient.items;
    memset(gradient, 0, engine->network->weight_count * sizeof *gradient);
    head_backward(gradient, engine->d_pooled + part->first * width, engine->d_vectors + start, engine->vectors + start,
                  &part->head);
    /* The last packs are the likeliest to be still in the cache. */
    for (size_t i = part->packs.count; i--;) {
        const pack *each = &part->packs.items[i];
        if (each->recomputed) transformer_forward(engine->pooled + each->first * width, &each->pass);
        transformer_backward(gradient, engine->d_pooled + each->first * width, &each->pass);
    }
}

static void sum_task(void *context, size_t chunk, unsigned worker) {
    (void)worker;
    differentiator *engine = context;
    const backend *kernels = engine->network->kernels;
    size_t start = chunk * SUM_CHUNK, count = MIN(SUM_CHUNK, engine->network->weight_count - start);
    float *sum = engine->shards[0].gradient.items + start;
    for (size_t i = 1; i < engine->shard_count; i++)
        kernels->add_scaled(sum, engine->shards[i].gradient.items + start, 1, count);
    engine->squares.items[chunk] = kernels->dot(sum, sum, count);
}

ebm_status differentiate(batch_gradient *out, differentiator *engine, const batch *sentences, const contrast *objective,
                         ebm_error *error) {
    if (!plan(engine, sentences)) return fail_memory(error);
    *out = (batch_gradient){.items = engine->shards[0].gradient.items};
    pool_run(engine->workers, engine->shard_count, forward_task, engine);
    /* Dividing by the temperature would magnify the rounding of cosines. */
    lane exact = {.kernels =
                      engine->network->kernels->rounds_products ? backend_best(false) : engine->network->kernels};
    out->loss = contrast_loss(&exact, engine->d_vectors, engine->scores, engine->vectors, objective);
    pool_run(engine->workers, engine->shard_count, backward_task, engine);
    pool_run(engine->workers, chunk_count(engine->network), sum_task, engine);
    for (size_t i = 0; i < chunk_count(engine->network); i++) out->norm += engine->squares.items[i];
    out->norm = sqrt(out->norm);
    bool finite = isfinite(out->loss) && isfinite(out->norm);
    for (shard *part = engine->shards; part < engine->shards + engine->shard_count; part++) {
        if (part->on.failed || exact.failed) return fail_memory(error);
        finite &= part->finite;
        out->packs += part->packs.count;
        array_each (each, &part->packs) out->recomputed_packs += each->recomputed;
    }
    return finite ? EBM_OK : fail(error, EBM_BAD_INPUT, "training has diverged; try a lower learning rate");
}
