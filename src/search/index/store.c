/* The registry of stores, and what they all share. */
#include "search/index/store.h"

#include "base/map.h"
#include "search/index/packed.h"

/* SQLite looks at a file first, since another's closing it would drop its locks. */
static const store_kind *const kinds[] = {&postgres_store, &sqlite_store, &packed_store};

/* SQLite also takes the locations that none recognises: it creates them, or says what is wrong. */
static ebm_status find_kind(const store_kind **out, bool *is_recognised, const char *location, ebm_error *error) {
    *out = &sqlite_store;
    *is_recognised = false;
    for (size_t i = 0; i < COUNT_OF(kinds) && !*is_recognised; i++) {
        TRY(kinds[i]->recognises(is_recognised, location, error));
        if (*is_recognised) *out = kinds[i];
    }
    return EBM_OK;
}

ebm_status store_exists(bool *out, const char *location, ebm_error *error) {
    const store_kind *kind;
    return find_kind(&kind, out, location, error);
}

bool store_is_packed(const char *location) {
    const store_kind *kind;
    bool exists;
    return find_kind(&kind, &exists, location, NULL) == EBM_OK && kind == &packed_store;
}

static ebm_status open_any(store **out, const char *location, bool create, const struct stat *like,
                           const ebm_observer *observer, ebm_error *error) {
    const store_kind *kind;
    bool exists;
    TRY(find_kind(&kind, &exists, location, error));
    return kind->open(out, location, create, like, observer, error);
}

ebm_status store_open(store **out, const char *location, bool create, const ebm_observer *observer, ebm_error *error) {
    return open_any(out, location, create, NULL, observer, error);
}

ebm_status store_open_like(store **out, const char *location, store *like, const ebm_observer *observer,
                           ebm_error *error) {
    /* SQLite finds journals by name, so one file under two names would have two sets. */
    struct stat file;
    if (like->file && stat(location, &file) == 0 && like->kind->owns_file(like, &file)) {
        if (file.st_dev != like->file->st_dev || file.st_ino != like->file->st_ino)
            return fail(error, EBM_INDEX_ERROR, "%s: is a journal of %s", location, like->name);
        location = like->name;
    }
    return open_any(out, location, true, like->file, observer, error);
}

ebm_status store_read_whole(block_set *out, store *opened, int64_t id, size_t function_count, ebm_error *error) {
    out->function_count = function_count;
    size_t count = slices_of(function_count);
    for (uint32_t number = 0; number < count && count <= MAX_SLICES; number++)
        if (!array_push(&out->slices, (slice){.input_id = id, number, WHOLE_SLICE})) return fail_memory(error);
    if (out->slices.count)
        TRY(opened->kind->read_slices(out->slices.items, out->slices.count, (1 << BLOCK_KIND_COUNT) - 1, opened,
                                      error));
    return blocks_are_whole(out) ? EBM_OK : fail(error, EBM_INDEX_ERROR, "%s: " DAMAGED_BLOCKS, opened->name);
}

input_label store_label(const char *const texts[LABEL_TEXTS]) {
    const char *given[LABEL_TEXTS];
    for (size_t i = 0; i < LABEL_TEXTS; i++) given[i] = texts[i] && texts[i][0] ? texts[i] : NULL;
    return (input_label){texts[0], given[1], texts[2], given[3], given[4]};
}

ebm_status store_take_failure(const store *opened, ebm_status *first, const ebm_error *cause, ebm_error *error) {
    ebm_status status = *first;
    *first = EBM_OK;
    if (status == EBM_OK) return EBM_OK;
    if (error) *error = *cause;
    error_prefix(error, opened->name);
    return status;
}

ebm_status store_end(store *opened, ebm_status status, ebm_error *error) {
    if (status == EBM_OK) status = opened->kind->commit(opened, error);
    if (status != EBM_OK) opened->kind->rollback(opened);
    return status;
}

ebm_status store_each_entry(store *opened, ebm_status (*visit)(void *user, const entry_visit *at, ebm_error *error),
                            void *user, ebm_error *error) {
    entry_list list = {0};
    map numbers = {0};
    ebm_status status = opened->kind->list_entries(&list, opened, error);
    for (size_t i = 0; status == EBM_OK && i < list.entries.count; i++) {
        const store_entry *entry = &list.entries.items[i];
        uint32_t number = map_get(&numbers, (uint64_t)entry->input_id);
        bool is_new = number == MAP_ABSENT;
        entry_visit at = {entry, i, list.entries.count, is_new ? numbers.count : number, is_new};
        bool has_room = map_put(&numbers, (uint64_t)entry->input_id, (uint32_t)at.input_number);
        status = has_room ? observer_check(opened->observer, error) : fail_memory(error);
        if (status == EBM_OK) status = visit(user, &at, error);
    }
    map_free(&numbers);
    array_free(&list.entries);
    arena_free(&list.memory);
    return status;
}

static ebm_status note_entry(void *is_empty, const entry_visit *at, ebm_error *error) {
    (void)at, (void)error;
    *(bool *)is_empty = false;
    return EBM_OK;
}

ebm_status store_is_empty(bool *out, store *opened, ebm_error *error) {
    *out = true;
    return store_each_entry(opened, note_entry, out, error);
}

ebm_status store_read_verified(input *out, input_digest *digest, store *opened, int64_t id, ebm_error *error) {
    TRY(opened->kind->read_input(out, digest, opened, id, error));
    ebm_status status = input_expand(out, digest, error);
    if (status != EBM_OK) error_prefix(error, opened->name);
    return status;
}
