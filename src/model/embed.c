/* Embeds sentences in parallel. Each goes through the model alone, in aligned memory, so every kernel sees shapes and
 * addresses that depend on that sentence only: this is what makes a vector the same in any batch on any thread. */
#include <math.h>
#include <string.h>

#include "base/map.h"
#include "model/embed_packs.h"

enum { SENTENCES_PER_REPORT = 512 };

typedef struct {
    batch sentence;
    workspace memory;
    bool out_of_memory, overflowed;
} embedder;

typedef struct {
    const model *network;
    const char *const *sentences;
    const uint32_t *chosen;
    float *vectors;
    embedder *workers;
} embed_job;

/* Yields false when out of memory. */
static bool embed_sentence(float *vector, embedder *worker, const model *network, const char *text) {
    batch_clear(&worker->sentence);
    if (!batch_add(&worker->sentence, network, text)) return false;
    if (!embed_slice(vector, &worker->memory, network, slice_of(&worker->sentence, 0, 1))) return false;
    for (size_t i = 0; i < model_dimensions(network); i++) worker->overflowed |= !isfinite(vector[i]);
    return true;
}

static void embed_task(void *context, size_t index, unsigned thread) {
    const embed_job *job = context;
    embedder *worker = &job->workers[thread];
    size_t which = job->chosen[index];
    float *vector = job->vectors + which * model_dimensions(job->network);
    if (!worker->out_of_memory)
        worker->out_of_memory = !embed_sentence(vector, worker, job->network, job->sentences[which]);
}

static ebm_status embed_chosen(embed_job job, size_t count, pool *workers, const ebm_observer *observer,
                               ebm_error *error) {
    if (is_gpu(job.network->kernels))
        return embed_in_packs(&(embed_request){job.network, job.sentences, job.chosen, count, job.vectors}, workers,
                              observer, error);
    job.workers = calloc(pool_size(workers), sizeof *job.workers);
    if (!job.workers) return fail_memory(error);
    for (size_t done = 0; done < count;) {
        size_t part = MIN(SENTENCES_PER_REPORT, count - done);
        pool_run(workers, part, embed_task, &job);
        job.chosen += part;
        done += part;
        observer_progress(observer, "embedding", done, count);
    }
    bool out_of_memory = false, overflowed = false;
    for (embedder *worker = job.workers; worker < job.workers + pool_size(workers); worker++) {
        out_of_memory |= worker->out_of_memory;
        overflowed |= worker->overflowed;
        batch_free(&worker->sentence);
        workspace_free(&worker->memory);
    }
    free(job.workers);
    if (out_of_memory) return fail_memory(error);
    return overflowed ? fail_overflow(error) : EBM_OK;
}

/* `originals` gets the first sentence that equals each one, and `chosen` those that are their own. */
static bool find_originals(token_list *originals, token_list *chosen, const char *const *sentences, size_t count) {
    map seen = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t hash = hash_bytes(sentences[i], strlen(sentences[i]), 0);
        uint32_t original = map_get(&seen, hash);
        if (original == MAP_ABSENT || strcmp(sentences[original], sentences[i]) != 0) {
            original = i;
            map_put(&seen, hash, i);
            array_push(chosen, i);
        }
        array_push(originals, original);
    }
    map_free(&seen);
    return !originals->failed && !chosen->failed;
}

ebm_status model_embed(float *vectors, const model *opened, const char *const *sentences, size_t count, pool *workers,
                       const ebm_observer *observer, ebm_error *error) {
    if (count >= MAP_ABSENT) return fail(error, EBM_TOO_LARGE, "too many sentences");
    token_list originals = {0}, chosen = {0};
    ebm_status status = find_originals(&originals, &chosen, sentences, count) ? EBM_OK : fail_memory(error);
    embed_job job = {.network = opened, .sentences = sentences, .chosen = chosen.items, .vectors = vectors};
    if (status == EBM_OK) status = embed_chosen(job, chosen.count, workers, observer, error);
    size_t dimensions = model_dimensions(opened);
    for (size_t i = 0; i < originals.count && status == EBM_OK; i++)
        memmove(vectors + i * dimensions, vectors + originals.items[i] * dimensions, dimensions * sizeof *vectors);
    array_free(&originals);
    array_free(&chosen);
    return status;
}
