/* The files of one library and version may be its parts, or builds of it for several CPUs. Parts add up. Of the builds,
 * the one with the most votes stands for all. */
#include <string.h>

#include "binary/format/clone_suffix.h"
#include "jobs/identify/identify.h"

/* Once this many functions are loaded, further files are only counted. */
enum { MAX_LOADED_FUNCTIONS = 100000 };

static uint64_t name_mark(const char *name) {
    return hash_bytes(name, clone_suffix_find(name).start, 0);
}

static void add_mark(mark_set *marks, uint64_t key) {
    if (set_add(&marks->set, key)) array_push(&marks->list, key);
}

static bool collect_marks(mark_set *marks, const catalog *file, const bool *is_runtime) {
    for (size_t i = 0; i < file->profiles.count; i++) {
        if (is_runtime[i]) continue;
        const char *name = file->symbols.items[i].name;
        if (name) add_mark(marks, name_mark(name));
        const function_profile *profile = &file->profiles.items[i];
        for (size_t j = 0; j < profile->anchor_count; j++)
            if (anchor_kind_of(profile->anchors[j]) == ANCHOR_STRING) add_mark(marks, profile->anchors[j]);
    }
    return !marks->list.failed && !marks->set.failed;
}

size_t marks_shared(const mark_set *a, const mark_set *b) {
    size_t shared = 0;
    array_each (each, &a->list) shared += set_has(&b->set, *each);
    return shared;
}

void marks_free(mark_set *marks) {
    array_free(&marks->list);
    map_free(&marks->set);
}

/* One file by itself. */
typedef struct {
    block_set blocks;
    catalog known;
    bool *is_runtime;
    mark_set marks;
} library_file;

static ebm_status read_part(library_file *file, const store_entry *entry, const index_lookup *index, ebm_error *error) {
    pthread_mutex_lock(index->lock);
    ebm_status status = index->kept->kind->read_blocks(&file->blocks, index->kept, entry->input_id, error);
    pthread_mutex_unlock(index->lock);
    TRY(status);
    status = catalog_add_input(&file->known, &file->blocks, error);
    if (status != EBM_OK) {
        error_prefix(error, index->kept->name);
        return status;
    }
    file->is_runtime = calloc(file->known.profiles.count + 1, sizeof(bool));
    bool has_room = file->is_runtime && runtime_mark(file->is_runtime, &file->known) &&
                    collect_marks(&file->marks, &file->known, file->is_runtime);
    return has_room ? EBM_OK : fail_memory(error);
}

static bool is_another_build(const library_file *file, const mark_set *marks) {
    return 2 * marks_shared(&file->marks, marks) > MIN(file->marks.list.count, marks->list.count);
}

static ebm_status add_part(library_build *loaded, mark_set *marks, library_file *file, const store_entry *entry,
                           ebm_error *error) {
    size_t number = loaded->known.inputs.count, count = file->known.profiles.count;
    if (number == 0) {
        loaded->is_program = runtime_is_program(&file->known);
        loaded->known = file->known;
        file->known = (catalog){0};
    } else {
        TRY(catalog_add_input(&loaded->known, &file->blocks, error));
    }
    loaded->known.inputs.items[number].id = entry->input_id;
    TRY(catalog_add_label(&loaded->known, number, &entry->label, error));
    array_push(&loaded->labels, &entry->label);
    for (size_t i = 0; i < count; i++) array_push(&loaded->is_runtime, file->is_runtime[i]);
    array_each (each, &file->marks.list) add_mark(marks, *each);
    bool failed = loaded->labels.failed || loaded->is_runtime.failed || marks->list.failed || marks->set.failed;
    return failed ? fail_memory(error) : EBM_OK;
}

/* What a file's symbols tell, which cost little to read. */
typedef struct {
    nominee file;
    const identify_target *sought;
    ARRAY(uint64_t) names; /* as marks */
} file_glance;

/* Keys give their votes to every build of a function alike. Identical code tells which is closest. */
static ebm_status glance_at_slice(void *user, const slice *loaded, ebm_error *error) {
    file_glance *glance = user;
    function_symbol symbols[SLICE_FUNCTIONS];
    size_t count;
    if (!block_symbols(symbols, &count, &loaded->blocks[BLOCK_SYMBOLS], loaded->number))
        return fail(error, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
    for (size_t i = 0; i < count; i++) {
        glance->file.votes += (float)set_has(&glance->sought->fingerprints, symbols[i].fingerprint);
        if (symbols[i].name) array_push(&glance->names, name_mark(symbols[i].name));
    }
    return glance->names.failed ? fail_memory(error) : EBM_OK;
}

static ebm_status glance_at(file_glance *glance, const index_lookup *index, ebm_error *error) {
    const store_entry *entry = glance->file.entry;
    size_t count = slices_of(entry->function_count);
    slice *slices = calloc(count + 1, sizeof *slices);
    if (!slices) return fail_memory(error);
    for (uint32_t i = 0; i < count; i++) slices[i] = (slice){.input_id = entry->input_id, i, WHOLE_SLICE};
    ebm_status status = lookup_each_slice(index, slices, count, 1u << BLOCK_SYMBOLS, glance_at_slice, glance, error);
    free(slices);
    return status;
}

static ebm_status consider(library_build *loaded, mark_set *marks, const file_glance *glance, const index_lookup *index,
                           ebm_error *error) {
    const store_entry *entry = glance->file.entry;
    size_t shared = 0;
    array_each (name, &glance->names) shared += set_has(&marks->set, *name);
    if (2 * shared > entry->function_count) return EBM_OK;
    if (loaded->known.profiles.count >= MAX_LOADED_FUNCTIONS) {
        loaded->function_count += entry->function_count;
        return EBM_OK;
    }
    library_file file = {.known.dimensions = index->dimensions};
    ebm_status status = read_part(&file, entry, index, error);
    if (status == EBM_OK && !is_another_build(&file, marks)) status = add_part(loaded, marks, &file, entry, error);
    blocks_free(&file.blocks);
    catalog_free(&file.known);
    marks_free(&file.marks);
    free(file.is_runtime);
    return status;
}

static ebm_status load_files(library_build *out, mark_set *marks, file_glance *glances, size_t count,
                             const index_lookup *index, ebm_error *error) {
    for (size_t i = 0, read = 0; count > 1 && i < count && read < MAX_LOADED_FUNCTIONS; i++) {
        TRY(glance_at(&glances[i], index, error));
        read += glances[i].file.entry->function_count;
    }
    qsort(glances, count, sizeof *glances, compare_nominees);
    for (size_t i = 0; i < count; i++) TRY(consider(out, marks, &glances[i], index, error));
    return catalog_link_copies(&out->known, error);
}

ebm_status library_build_load(library_build *out, mark_set *marks, const nominee *files, size_t count,
                              const identify_target *sought, const index_lookup *index, ebm_error *error) {
    out->known.dimensions = index->dimensions;
    file_glance *glances = calloc(count, sizeof *glances);
    if (!glances) return fail_memory(error);
    for (size_t i = 0; i < count; i++) glances[i] = (file_glance){.file = files[i], .sought = sought};
    ebm_status status = load_files(out, marks, glances, count, index, error);
    for (size_t i = 0; i < count; i++) array_free(&glances[i].names);
    free(glances);
    TRY(status);
    for (size_t i = 0; i < out->is_runtime.count; i++)
        out->function_count += !out->is_runtime.items[i] && out->known.first_copy[i] == i;
    return EBM_OK;
}

void library_build_free(library_build *loaded) {
    catalog_free(&loaded->known);
    array_free(&loaded->is_runtime);
    array_free(&loaded->labels);
}
