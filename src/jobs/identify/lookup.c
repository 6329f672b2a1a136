/* Finds the indexed functions that share a rare key with some programs. */
#include "jobs/identify/identify.h"

/* A key is not looked up if more functions have it than the most of: this many, two for each file of one library, and
 * this share of the index. So the many builds of a library do not make its keys common. */
enum { LEAST_HOLDER_LIMIT = 256, FUNCTIONS_A_HOLDER = 1000 };
/* A key that more different functions have points nowhere in particular. */
enum { MAX_VARIETY = 16 };

size_t lookup_keys_of(uint64_t *keys, const program_function *function) {
    size_t count = anchor_keys(keys, &function->profile);
    keys[count] = identity_of(function->name, function->profile.fingerprint);
    return count + 1;
}

static ebm_status number_inputs(size_t *holder_limit, index_lookup *index, ebm_error *error) {
    map file_counts = {0};
    size_t function_count = 0;
    bool is_damaged = false;
    *holder_limit = LEAST_HOLDER_LIMIT;
    index->libraries = arena_new(&index->listed.memory, index->listed.entries.count, sizeof *index->libraries);
    index->next_entries = arena_new(&index->listed.memory, index->listed.entries.count, sizeof *index->next_entries);
    if (index->listed.memory.failed) return fail_memory(error);
    for (uint32_t i = 0; i < index->listed.entries.count; i++) {
        const store_entry *entry = &index->listed.entries.items[i];
        is_damaged |= entry->lacks_blocks || slices_of(entry->function_count) > MAX_SLICES;
        uint64_t library = index->libraries[i] = hash_bytes(entry->label.library, strlen(entry->label.library), 0);
        uint32_t first = map_get(&index->first_entries, (uint64_t)entry->input_id);
        if (first != MAP_ABSENT) {
            index->next_entries[i] = index->next_entries[first];
            index->next_entries[first] = i;
            continue;
        }
        map_put(&index->first_entries, (uint64_t)entry->input_id, i);
        uint32_t files = set_has(&file_counts, library) ? map_get(&file_counts, library) + 1 : 1;
        map_put(&file_counts, library, files);
        function_count += entry->function_count;
        *holder_limit = MAX(*holder_limit, MAX((size_t)2 * files, function_count / FUNCTIONS_A_HOLDER));
    }
    map_free(&file_counts);
    if (is_damaged) return fail(error, EBM_INDEX_ERROR, "%s: " DAMAGED_BLOCKS, index->kept->name);
    return file_counts.failed || index->first_entries.failed ? fail_memory(error) : EBM_OK;
}

/* Counts each key's holders and their variety. */
static bool count_holders(index_lookup *index, const store_hits *hits) {
    map seen = {0};
    array_each (hit, hits) {
        key_run *run = &index->runs.items[hit->query];
        run->count++;
        if (run->variety <= MAX_VARIETY) run->variety += set_add(&seen, hit->at.identity + hit->query * (uint64_t)257);
    }
    map_free(&seen);
    return !seen.failed;
}

static bool list_holders(index_lookup *index, const store_hits *hits) {
    if (!array_resize(&index->runs, index->key_numbers.count + 1)) return false;
    memset(index->runs.items, 0, index->runs.count * sizeof *index->runs.items);
    if (!count_holders(index, hits)) return false;
    uint32_t total = 0;
    array_each (run, &index->runs) {
        run->first = total;
        total += run->variety <= MAX_VARIETY ? run->count : 0;
        run->count = 0;
    }
    if (!array_resize(&index->holders, total)) return false;
    array_each (hit, hits) {
        key_run *run = &index->runs.items[hit->query];
        uint32_t owner = map_get(&index->first_entries, (uint64_t)hit->at.input_id);
        if (run->variety <= MAX_VARIETY && owner != MAP_ABSENT)
            index->holders.items[run->first + run->count++] = (key_holder){owner, hit->at.function};
    }
    return true;
}

ebm_status lookup_make(index_lookup *out, const program *const *programs, size_t count, ebm_error *error) {
    size_t limit;
    TRY(out->kept->kind->list_entries(&out->listed, out->kept, error));
    TRY(number_inputs(&limit, out, error));
    ARRAY(uint64_t) asked = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t function = 0; function < programs[i]->function_count; function++) {
            uint64_t keys[MAX_FUNCTION_KEYS];
            for (size_t j = lookup_keys_of(keys, &programs[i]->functions[function]); j-- > 0;)
                if (!set_has(&out->key_numbers, keys[j]) && map_put(&out->key_numbers, keys[j], (uint32_t)asked.count))
                    array_push(&asked, keys[j]);
        }
    }
    store_hits hits = {0};
    ebm_status status = asked.failed || out->key_numbers.failed ? fail_memory(error) : EBM_OK;
    if (status == EBM_OK && out->listed.entries.count)
        status = out->kept->kind->find_keys(&hits, out->kept, asked.items, asked.count, limit, error);
    if (status == EBM_OK && !list_holders(out, &hits)) status = fail_memory(error);
    array_free(&hits);
    array_free(&asked);
    return status;
}

void lookup_free(index_lookup *index) {
    array_free(&index->listed.entries);
    arena_free(&index->listed.memory);
    map_free(&index->first_entries);
    map_free(&index->key_numbers);
    array_free(&index->runs);
    array_free(&index->holders);
}

ebm_status lookup_each_slice(const index_lookup *index, slice *slices, size_t count, unsigned kinds,
                             slice_visitor *visit, void *user, ebm_error *error) {
    pthread_mutex_lock(index->lock);
    ebm_status status = store_each_slice(index->kept, slices, count, kinds, visit, user, error);
    pthread_mutex_unlock(index->lock);
    return status;
}
