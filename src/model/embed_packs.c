/* Embeds sentences on a GPU, which needs many at a time. The pool's threads tokenise, and the calling thread, whose GPU
 * it is, runs the passes. The last bits of a vector depend on what else is in its pack. */
#include "model/embed_packs.h"

#include <math.h>
#include <string.h>

enum { GROUP_SENTENCES = 1024 };

typedef struct {
    batch sentences;
    bool failed;
} group;

typedef struct {
    const embed_request *request;
    size_t first; /* of the first group, among the chosen */
    group *groups;
    workspace memory;
    float *staged; /* a group's vectors */
} packer;

/* Yields room for the pooled states, and after them for the vectors. */
static float *carve_embedding(carver *from, transformer_pass *body, head_pass *head) {
    body->kept = carve(from, transformer_kept(body));
    body->temporary = carve(from, transformer_temporary(body));
    head->kept = carve(from, head_kept(head));
    return carve(from,
                 body->in.token_counts.count * (2 * body->network->config.width + model_dimensions(body->network)));
}

bool embed_slice(float *vectors, workspace *memory, const model *network, batch_slice in) {
    lane on = {.kernels = network->kernels};
    transformer_pass body = {.network = network, .on = &on, .in = in};
    head_pass head = {.network = network, .on = &on, .in = in};
    carver sizer = {0};
    carve_embedding(&sizer, &body, &head);
    if (!workspace_reserve(memory, on.kernels, sizer.used)) return false;
    float *pooled = carve_embedding(&(carver){memory->items, 0}, &body, &head);
    float *result = pooled + in.token_counts.count * 2 * network->config.width;
    pooled_forward(pooled, &body);
    head_forward(result, pooled, &head);
    on.kernels->download(vectors, result, in.token_counts.count * model_dimensions(network));
    return !on.failed;
}

static void tokenise_task(void *context, size_t index, unsigned worker) {
    (void)worker;
    packer *state = context;
    const embed_request *request = state->request;
    group *mine = &state->groups[index];
    size_t first = state->first + index * GROUP_SENTENCES;
    batch_clear(&mine->sentences);
    for (size_t i = first; i < MIN(first + GROUP_SENTENCES, request->count) && !mine->failed; i++)
        mine->failed = !batch_add(&mine->sentences, request->network, request->sentences[request->chosen[i]]);
}

static ebm_status embed_group(packer *state, const group *from, const uint32_t *chosen, ebm_error *error) {
    if (from->failed) return fail_memory(error);
    const model *network = state->request->network;
    size_t count = from->sentences.token_counts.count, dimensions = model_dimensions(network);
    for (size_t first = 0, end; first < count; first = end) {
        end = pack_end(&from->sentences, network, first, count);
        batch_slice in = slice_of(&from->sentences, first, end - first);
        if (!embed_slice(state->staged + first * dimensions, &state->memory, network, in)) return fail_memory(error);
    }
    for (size_t i = 0; i < count * dimensions; i++)
        if (!isfinite(state->staged[i])) return fail_overflow(error);
    for (size_t i = 0; i < count; i++)
        memcpy(state->request->vectors + chosen[i] * dimensions, state->staged + i * dimensions,
               dimensions * sizeof *state->staged);
    return EBM_OK;
}

static ebm_status embed_groups(packer *state, pool *workers, const ebm_observer *observer, ebm_error *error) {
    size_t count = state->request->count;
    while (state->first < count) {
        size_t groups = MIN(pool_size(workers), (count - state->first + GROUP_SENTENCES - 1) / GROUP_SENTENCES);
        pool_run(workers, groups, tokenise_task, state);
        for (size_t i = 0; i < groups; i++) {
            TRY(embed_group(state, &state->groups[i], state->request->chosen + state->first, error));
            state->first += state->groups[i].sentences.token_counts.count;
            observer_progress(observer, "embedding", state->first, count);
        }
    }
    return EBM_OK;
}

ebm_status embed_in_packs(const embed_request *request, pool *workers, const ebm_observer *observer, ebm_error *error) {
    packer state = {.request = request,
                    .groups = calloc(pool_size(workers), sizeof(group)),
                    .staged = calloc(GROUP_SENTENCES * model_dimensions(request->network), sizeof(float))};
    ebm_status status =
        state.groups && state.staged ? embed_groups(&state, workers, observer, error) : fail_memory(error);
    for (size_t i = 0; state.groups && i < pool_size(workers); i++) batch_free(&state.groups[i].sentences);
    free(state.groups);
    free(state.staged);
    workspace_free(&state.memory);
    return backend_verdict(request->network->kernels, status, error);
}
