/* Loads the builds of one setting, and embeds them on demand. */
#include "jobs/eval/builds.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "binary/format/clone_suffix.h"
#include "core/program.h"
#include "jobs/eval/npy.h"

enum { LEAST_BLOCKS = 4 };

/* With ebm's own sentence, which drop_own_name needs. */
static ebm_status open_file(ebm_program **out, ebm_context *context, const char *path, ebm_error *error) {
    /* The model says which version of the sentence it reads, and the copy must not own it. */
    if (context->model_folder) TRY(context_load_model(context, error));
    ebm_context plain = *context;
    plain.sentence = EBM_SENTENCE_DEFAULT;
    input source = {0};
    ebm_status status = input_read(&source, path, &context->observer, error);
    if (status == EBM_OK) status = program_of_input(out, &plain, &source, error);
    input_free(&source);
    return status;
}

static uint64_t place_of(const program_function *function) {
    return hash_bytes(&function->address, sizeof function->address, function->profile.unit);
}

/* A string that spells the function's own name, as __func__ does, would give the answer away. The fingerprint covers
 * the anchors, so it is made again. */
static void drop_own_name(function_profile *profile, anchor *anchors, const char *name, const char *sentence) {
    anchor spelled = name ? hash_bytes(name, clone_suffix_find(name).start, 0) << ANCHOR_KIND_BITS | ANCHOR_STRING : 0;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < profile->anchor_count; i++)
        if (!name || anchors[i] != spelled) anchors[kept++] = anchors[i];
    profile->anchor_count = kept;
    profile->fingerprint = hash_bytes(anchors, kept * sizeof *anchors, hash_bytes(sentence, strlen(sentence), 0));
}

/* `names` gives the function of `named` that is at each place. */
static bool add_profiles(build_set *set, const program *shown, const program *named, const map *names) {
    uint32_t first = (uint32_t)set->profiles.count, first_unit = set->unit_count;
    for (const program_function *each = shown->functions; each < shown->functions + shown->function_count; each++) {
        function_profile profile = each->profile;
        anchor *anchors = arena_copy(&set->memory, profile.anchors, profile.anchor_count, sizeof *anchors);
        uint32_t *callees = arena_copy(&set->memory, profile.callees, profile.callee_count, sizeof *callees);
        if (set->memory.failed) return false;
        uint32_t twin = map_get(names, place_of(each));
        drop_own_name(&profile, anchors, twin == MAP_ABSENT ? NULL : named->functions[twin].name, each->sentence);
        for (uint32_t i = 0; i < profile.callee_count; i++) callees[i] += first;
        profile.anchors = anchors;
        profile.callees = callees;
        profile.unit += first_unit;
        set->unit_count = MAX(set->unit_count, profile.unit + 1);
        if (!array_push(&set->profiles, profile)) return false;
    }
    return true;
}

static bool index_places(map *out, const program *analysed, size_t first) {
    for (size_t i = 0; i < analysed->function_count; i++)
        map_put(out, place_of(&analysed->functions[i]), (uint32_t)(first + i));
    return !out->failed;
}

/* `found` gives the function of the set that is at each place. */
static bool add_truth(build_set *set, const build_source *source, const manifest_row *row, const program *named,
                      const map *found) {
    uint64_t *keys = function_keys(named), seed = hash_bytes(row->project, strlen(row->project), source->seed);
    if (!keys) return false;
    size_t total = 0, undiscovered = 0;
    for (size_t i = 0; i < named->function_count; i++) {
        const program_function *function = &named->functions[i];
        if (!keys[i] || function->profile.block_count < LEAST_BLOCKS) continue;
        uint32_t number = map_get(found, place_of(function));
        array_push(&set->truth, (known_function){hash_bytes(&keys[i], sizeof keys[i], seed),
                                                 arena_string(&set->memory, function->name),
                                                 number == MAP_ABSENT ? UNDISCOVERED : number});
        total++;
        undiscovered += number == MAP_ABSENT;
    }
    free(keys);
    const ebm_observer *observer = &source->context->observer;
    if (!total) observer_notice(observer, "%s: has no named function of %d blocks or more", row->path, LEAST_BLOCKS);
    if (undiscovered > total / 2)
        observer_notice(observer, "%s: lacks most functions of %s; is it a stripped copy of that file?", row->stripped,
                        row->path);
    return !set->truth.failed && !set->memory.failed;
}

static ebm_status add_sentences(build_set *set, ebm_context *context, program *shown, ebm_error *error) {
    unsigned version;
    TRY(context_sentence_version(&version, context, error));
    if (version == PAPER_SENTENCE_VERSION) TRY(program_use_paper_sentence(shown, context->workers, error));
    for (const program_function *each = shown->functions; each < shown->functions + shown->function_count; each++) {
        array_push(&set->sentences, arena_string(&set->memory, each->sentence));
        array_push(&set->taken, NULL);
    }
    return set->sentences.failed || set->taken.failed || set->memory.failed ? fail_memory(error) : EBM_OK;
}

/* Dividing by the largest value first keeps the squares in range. */
static bool copy_unit_row(float *out, const npy_matrix *matrix, size_t row) {
    double largest = 0, squares = 0;
    for (size_t i = 0; i < matrix->columns; i++) {
        double value = npy_value(matrix, row, i);
        if (isnan(value)) return false;
        largest = fmax(largest, fabs(value));
    }
    for (size_t i = 0; i < matrix->columns; i++) {
        out[i] = largest > 0 ? (float)(npy_value(matrix, row, i) / largest) : 0;
        squares += (double)out[i] * out[i];
    }
    for (size_t i = 0; squares > 0 && i < matrix->columns; i++) out[i] = (float)(out[i] / sqrt(squares));
    return true;
}

static ebm_status add_matrix(build_set *set, build_source *source, buffer file, size_t count, ebm_error *error) {
    npy_matrix matrix;
    TRY(npy_parse(&matrix, (reader){.bytes = file.bytes, .size = file.size}, error));
    if (matrix.rows != count)
        return fail(error, EBM_BAD_INPUT, "has %zu rows, but 'ebm functions' lists %zu in the file that is analysed",
                    matrix.rows, count);
    if (source->dimensions && matrix.columns != source->dimensions)
        return fail(error, EBM_BAD_INPUT, "has vectors of %zu dimensions, but the files before it have %zu",
                    matrix.columns, source->dimensions);
    source->dimensions = matrix.columns;
    size_t first = set->vectors.count;
    if (!array_resize(&set->vectors, first + count * matrix.columns)) return fail_memory(error);
    for (size_t row = 0; row < count; row++)
        if (!copy_unit_row(set->vectors.items + first + row * matrix.columns, &matrix, row))
            return fail(error, EBM_BAD_INPUT, "row %zu holds a number that is not finite", row);
    return EBM_OK;
}

static ebm_status add_vectors(build_set *set, build_source *source, const manifest_row *row, size_t count,
                              ebm_error *error) {
    char *path;
    if (asprintf(&path, "%s/%s-%s.npy", source->vector_folder, row->project, row->setting) < 0)
        return fail_memory(error);
    buffer file = {0};
    ebm_status status = file_read(&file, path, MAX_FILE_SIZE, error);
    if (status == EBM_OK) status = add_matrix(set, source, file, count, error);
    if (status != EBM_OK) error_prefix(error, path);
    free(file.bytes);
    free(path);
    return status;
}

static ebm_status add_build(build_set *set, build_source *source, const manifest_row *row, const program *named,
                            program *shown, ebm_error *error) {
    map names = {0}, found = {0};
    build_extent extent = {row->project, set->profiles.count, shown->function_count};
    bool added = array_push(&set->extents, extent) && index_places(&names, named, 0) &&
                 index_places(&found, shown, set->profiles.count) && add_profiles(set, shown, named, &names) &&
                 add_truth(set, source, row, named, &found);
    map_free(&names);
    map_free(&found);
    if (!added) return fail_memory(error);
    source->unstripped += !row->stripped;
    return source->vector_folder ? add_vectors(set, source, row, shown->function_count, error)
                                 : add_sentences(set, source->context, shown, error);
}

ebm_status builds_add(build_set *set, build_source *source, const manifest_row *row, ebm_error *error) {
    ebm_program *named = NULL, *stripped = NULL;
    ebm_error cause;
    ebm_status status = open_file(&named, source->context, row->path, &cause);
    if (status == EBM_OK && row->stripped) status = open_file(&stripped, source->context, row->stripped, &cause);
    if (status == EBM_OK) {
        status = add_build(set, source, row, named->analysed, (stripped ? stripped : named)->analysed, error);
    } else if (ebm_blames_input(status)) {
        observer_notice(&source->context->observer, "skipped %s", cause.message);
        status = EBM_OK;
    } else {
        error_set(error, "%s", cause.message);
    }
    ebm_program_close(named);
    ebm_program_close(stripped);
    return status;
}

ebm_status builds_embed(build_set *set, build_source *source, const uint32_t *functions, size_t count,
                        ebm_error *error) {
    if (source->vector_folder) return EBM_OK;
    size_t dimensions = source->dimensions = model_dimensions(source->context->loaded);
    if (!functions) count = set->profiles.count;
    ARRAY(uint32_t) numbers = {0};
    ARRAY(const char *) sentences = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t function = functions ? functions[i] : (uint32_t)i;
        if (function == UNDISCOVERED || !set->sentences.items[function]) continue;
        array_push(&numbers, function);
        array_push(&sentences, set->sentences.items[function]);
        set->sentences.items[function] = NULL;
    }
    ebm_vectors *vectors = NULL;
    bool has_room =
        !numbers.failed && !sentences.failed && array_resize(&set->vectors, set->profiles.count * dimensions);
    ebm_status status = has_room ? ebm_embed_text(&vectors, source->context, sentences.items, sentences.count, error)
                                 : fail_memory(error);
    for (size_t i = 0; status == EBM_OK && i < numbers.count; i++)
        memcpy(set->vectors.items + numbers.items[i] * dimensions, ebm_vectors_row(vectors, i),
               dimensions * sizeof(float));
    ebm_vectors_free(vectors);
    array_free(&numbers);
    array_free(&sentences);
    return status;
}

void builds_take(build_set *set, const uint32_t *functions, size_t count) {
    for (size_t i = 0; i < (functions ? count : set->sentences.count); i++) {
        size_t function = functions ? functions[i] : i;
        if (function != UNDISCOVERED) set->taken.items[function] = set->sentences.items[function];
    }
}

void builds_free(build_set *set) {
    array_free(&set->extents);
    array_free(&set->taken);
    array_free(&set->truth);
    array_free(&set->profiles);
    array_free(&set->sentences);
    array_free(&set->vectors);
    arena_free(&set->memory);
}

const known_function *builds_find(const build_set *set, uint64_t key) {
    size_t place = array_lower_bound(&set->truth, key);
    return place < set->truth.count && set->truth.items[place].key == key ? &set->truth.items[place] : NULL;
}
