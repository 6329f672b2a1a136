/* Finds what several slices of an index hold alike. Builds of one library share many vectors and anchors,
 * which a frame of one slice cannot compress unless they are in its dictionary. */
#include "base/map.h"
#include "search/index/packed.h"

/* No slice has this number. */
enum { LISTED = 0 };

typedef struct {
    store *from;
    const ebm_observer *observer;
    writer vectors, anchors; /* the repeated ones */
    map first_seen;          /* a piece's hash -> the slice that first held it, or LISTED */
    uint32_t slice_count;
} repeat_search;

static void note_piece(repeat_search *job, writer *repeats, const void *bytes, size_t size) {
    uint64_t key = hash_bytes(bytes, size, 0);
    uint32_t first = map_get(&job->first_seen, key);
    if (first == MAP_ABSENT) {
        map_put(&job->first_seen, key, job->slice_count);
    } else if (first != LISTED && first != job->slice_count && repeats->count + size <= PACKED_DICTIONARY_LIMIT / 2) {
        write_bytes(repeats, bytes, size);
        map_put(&job->first_seen, key, LISTED);
    }
}

/* A damaged block gives no pieces. */
static void note_slice(repeat_search *job, slice *each, arena *memory) {
    job->slice_count++;
    vector_list vectors;
    block_round_vectors(&each->blocks[BLOCK_VECTORS], each->number, PACKED_VECTOR_STEP);
    if (!block_vectors(&vectors, &each->blocks[BLOCK_VECTORS], each->number)) return;
    for (size_t i = 0; i < vectors.count; i++)
        note_piece(job, &job->vectors, vectors.rows + i * vectors.dimensions, vectors.dimensions);
    function_profile profiles[SLICE_FUNCTIONS];
    if (!block_profiles(profiles, vectors.count, WHOLE_SLICE, &each->blocks[BLOCK_PROFILES], each->number, memory))
        return;
    for (size_t i = 0; i < vectors.count; i++)
        for (size_t j = 0; j < profiles[i].anchor_count; j++)
            note_piece(job, &job->anchors, &(uint64_t){htole64(profiles[i].anchors[j])}, sizeof(uint64_t));
}

static ebm_status note_entry(void *user, const entry_visit *at, ebm_error *error) {
    repeat_search *job = user;
    if (!at->is_new_input) return EBM_OK;
    observer_progress(job->observer, "finding repeats", at->position, at->entry_count);
    TRY(observer_check(job->observer, error));
    block_set set = {0};
    arena memory = {0};
    ebm_status status = job->from->kind->read_blocks(&set, job->from, at->entry->input_id, error);
    array_each (each, &set.slices)
        if (status == EBM_OK) note_slice(job, each, &memory);
    if (memory.failed || job->first_seen.failed || job->vectors.failed || job->anchors.failed)
        status = fail_memory(error);
    arena_free(&memory);
    blocks_free(&set);
    return status;
}

ebm_status packed_find_repeats(writer *out, store *from, const ebm_observer *observer, ebm_error *error) {
    repeat_search job = {.from = from, .observer = observer};
    /* With this start, zstd cannot take it for a dictionary in its own format. */
    write_integer(&job.vectors, 4, 0);
    ebm_status status = store_each_entry(from, note_entry, &job, error);
    /* Anchors are looked up far more often, and together they fit in a processor's cache. */
    write_bytes(&job.vectors, job.anchors.items, job.anchors.count);
    *out = job.vectors;
    array_free(&job.anchors);
    map_free(&job.first_seen);
    return status == EBM_OK && out->failed ? fail_memory(error) : status;
}
