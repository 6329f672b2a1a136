/* Collects known functions, their inputs and their labels. */
#include "search/index/catalog.h"

#include <string.h>

#define NO_LABEL SIZE_MAX

struct catalog_label {
    input_label text;
    size_t previous; /* of the same input */
};

ebm_status catalog_begin_input(catalog *known, int64_t id, size_t function_count, ebm_error *error) {
    if (slices_of(function_count) > MAX_SLICES) return fail(error, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
    known->unseen_count += function_count;
    catalog_input added = {known->symbols.count, id, function_count, NO_LABEL};
    return array_push(&known->inputs, added) ? EBM_OK : fail_memory(error);
}

ebm_status catalog_add_slice(catalog *known, const slice *from, ebm_error *error) {
    function_symbol symbols[SLICE_FUNCTIONS];
    function_profile profiles[SLICE_FUNCTIONS];
    vector_list vectors;
    size_t count, first = (size_t)from->number * SLICE_FUNCTIONS, dimensions = known->dimensions;
    size_t total = known->inputs.items[known->inputs.count - 1].function_count, room = known->symbols.count;
    bool is_sound =
        block_symbols(symbols, &count, &from->blocks[BLOCK_SYMBOLS], from->number) && first < total &&
        count == MIN(total - first, SLICE_FUNCTIONS) &&
        block_vectors(&vectors, &from->blocks[BLOCK_VECTORS], from->number) && vectors.count == count &&
        vectors.dimensions == dimensions &&
        block_profiles(profiles, count, from->wanted, &from->blocks[BLOCK_PROFILES], from->number, &known->memory);
    if (!is_sound) return known->memory.failed ? fail_memory(error) : fail(error, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
    if ((room += count) >= MAP_ABSENT) return fail(error, EBM_TOO_LARGE, "holds more than 4 billion functions");
    if (!array_reserve(&known->symbols, room) || !array_reserve(&known->profiles, room) ||
        !array_reserve(&known->vectors, room * dimensions))
        return fail_memory(error);
    const char *member = NULL, *kept_member = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!(from->wanted >> i & 1)) continue;
        if (symbols[i].member != member) kept_member = arena_string(&known->memory, member = symbols[i].member);
        symbols[i].member = kept_member;
        symbols[i].name = arena_string(&known->memory, symbols[i].name);
        profiles[i].fingerprint = symbols[i].fingerprint;
        known->symbols.items[known->symbols.count++] = symbols[i];
        known->profiles.items[known->profiles.count++] = profiles[i];
        memcpy(known->vectors.items + known->vectors.count, vectors.rows + i * dimensions, dimensions);
        known->vectors.count += dimensions;
        known->unseen_count--;
    }
    return known->memory.failed ? fail_memory(error) : EBM_OK;
}

uint32_t catalog_find(const catalog *known, size_t input_number, uint32_t number) {
    const catalog_input *owner = &known->inputs.items[input_number];
    size_t low = owner->first_function;
    size_t end = input_number + 1 < known->inputs.count ? owner[1].first_function : known->symbols.count;
    if (end - low == owner->function_count) return number < end - low ? (uint32_t)(low + number) : MAP_ABSENT;
    for (size_t high = end; low < high;) {
        size_t middle = (low + high) / 2;
        if (known->symbols.items[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low < end && known->symbols.items[low].number == number ? (uint32_t)low : MAP_ABSENT;
}

/* Units and callees get the catalog's numbers. A gap starts a new unit, as functions across it are no neighbours. */
void catalog_end_input(catalog *known) {
    size_t input_number = known->inputs.count - 1, first = known->inputs.items[input_number].first_function;
    uint32_t previous_unit = 0;
    for (size_t i = first; i < known->profiles.count; i++) {
        function_profile *profile = &known->profiles.items[i];
        const function_symbol *symbol = &known->symbols.items[i];
        known->unit_count += i == first || profile->unit != previous_unit || symbol[-1].number + 1 != symbol->number;
        previous_unit = profile->unit;
        profile->unit = known->unit_count - 1;
        profile->input_number = (uint32_t)input_number;
        uint32_t *callees = (uint32_t *)profile->callees, kept = 0;
        for (size_t j = 0; j < profile->callee_count; j++) {
            callees[kept] = catalog_find(known, input_number, callees[j]);
            kept += callees[kept] != MAP_ABSENT;
        }
        profile->callee_count = kept;
    }
}

ebm_status catalog_add_input(catalog *known, const block_set *set, ebm_error *error) {
    if (set->slices.count != slices_of(set->function_count)) return fail(error, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
    TRY(catalog_begin_input(known, 0, set->function_count, error));
    array_each (each, &set->slices) TRY(catalog_add_slice(known, each, error));
    catalog_end_input(known);
    return EBM_OK;
}

/* As in a block, an empty text is none. */
static const char *unless_empty(const char *text) {
    return text && text[0] ? text : NULL;
}

ebm_status catalog_add_program(catalog *known, const program *analysed, const function_set *set, ebm_error *error) {
    size_t count = set->count, size = count * set->dimensions, first = known->symbols.count;
    if (first + count >= MAP_ABSENT) return fail(error, EBM_TOO_LARGE, "holds more than 4 billion functions");
    TRY(catalog_begin_input(known, (int64_t)known->inputs.count, count, error));
    known->dimensions = set->dimensions;
    known->unseen_count = 0;
    context_hash *contexts = arena_new(&known->memory, count, sizeof *contexts);
    if (!contexts || !array_resize(&known->symbols, first + count) || !array_resize(&known->profiles, first + count) ||
        !array_resize(&known->vectors, (first + count) * set->dimensions))
        return fail_memory(error);
    context_hashes_find(contexts, analysed->functions, count);
    if (size) memcpy(known->vectors.items + first * set->dimensions, set->vectors, size);
    for (uint32_t i = 0; i < count; i++) {
        const program_function *each = &analysed->functions[i];
        function_profile profile = each->profile;
        profile.callees = arena_copy(&known->memory, profile.callees, profile.callee_count, sizeof *profile.callees);
        known->profiles.items[first + i] = profile;
        known->symbols.items[first + i] = (function_symbol){
            each->address, profile.fingerprint, unless_empty(each->name), unless_empty(each->member), i, contexts[i]};
    }
    if (known->memory.failed) return fail_memory(error);
    catalog_end_input(known);
    return EBM_OK;
}

ebm_status catalog_add_label(catalog *known, size_t input_number, const input_label *label, ebm_error *error) {
    catalog_input *owner = &known->inputs.items[input_number];
    input_label kept = {.library = arena_string(&known->memory, label->library),
                        .version = arena_string(&known->memory, label->version),
                        .file = arena_string(&known->memory, label->file)};
    if (known->memory.failed || !array_push(&known->labels, (struct catalog_label){kept, owner->last_label}))
        return fail_memory(error);
    owner->last_label = known->labels.count - 1;
    return EBM_OK;
}

const input_label *catalog_label(const catalog *known, size_t input_number) {
    return &known->labels.items[known->inputs.items[input_number].last_label].text;
}

void catalog_free(catalog *known) {
    array_free(&known->symbols);
    array_free(&known->profiles);
    array_free(&known->vectors);
    array_free(&known->inputs);
    array_free(&known->labels);
    array_free(&known->absent);
    map_free(&known->latest_namesakes);
    arena_free(&known->memory);
}

function_set catalog_functions(const catalog *known) {
    return (function_set){known->profiles.count, known->dimensions, known->profiles.items, known->vectors.items};
}

rank_options catalog_rank_options(const catalog *known, size_t top) {
    return (rank_options){.top = top,
                          .first_copy = known->first_copy,
                          .first_namesake = known->first_namesake,
                          .is_instance = known->is_instance,
                          .unseen_count = known->unseen_count};
}

size_t catalog_input_of(const catalog *known, uint32_t function) {
    return array_lower_bound(&known->inputs, function + UINT64_C(1)) - 1;
}

typedef struct {
    uint64_t order; /* a label's number above the function's */
    ebm_source source;
} ordered_source;
typedef ARRAY(ordered_source) source_array;

static void add_sources(source_array *to, const catalog *known, const absent_copy *copy) {
    const catalog_input *owner = &known->inputs.items[copy->input_number];
    for (size_t label = owner->last_label; label != NO_LABEL; label = known->labels.items[label].previous) {
        const input_label *text = &known->labels.items[label].text;
        ebm_source source = {text->library, text->version, text->file, copy->member, copy->address, owner->id};
        array_push(to, (ordered_source){(uint64_t)label << 32 | copy->number, source});
    }
}

const ebm_source *catalog_sources(size_t *count, const catalog *known, uint32_t function, arena *memory) {
    source_array found = {0};
    uint32_t earliest = function = known->earliest_copy[function];
    do {
        const function_symbol *symbol = &known->symbols.items[function];
        uint32_t owner = (uint32_t)catalog_input_of(known, function);
        add_sources(&found, known, &(absent_copy){earliest, owner, symbol->number, symbol->address, symbol->member});
    } while ((function = known->next_copy[function]) != 0);
    for (size_t i = array_lower_bound(&known->absent, earliest);
         i < known->absent.count && known->absent.items[i].earliest == earliest; i++)
        add_sources(&found, known, &known->absent.items[i]);
    array_sort(&found, compare_keys);
    ebm_source *sources = found.failed ? NULL : arena_new(memory, found.count, sizeof *sources);
    for (size_t i = 0; sources && i < found.count; i++) sources[i] = found.items[i].source;
    *count = found.count;
    array_free(&found);
    return sources;
}
