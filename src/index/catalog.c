#include "index/catalog.h"

#include <string.h>

#include "base/map.h"

#define NO_LABEL SIZE_MAX

struct catalog_input {
    uint64_t first_function;
    size_t last_label;
};

struct catalog_label {
    input_label text;
    size_t previous; /* of the same input */
};

/* Numbers the units of a new input on from those before it. */
static void renumber_units(catalog *known, function_profile *profiles, size_t count) {
    uint32_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        known->unit_count += i == 0 || profiles[i].unit != previous;
        previous = profiles[i].unit;
        profiles[i].unit = known->unit_count - 1;
    }
}

ebm_status catalog_add_input(catalog *known, const block_set *set, ebm_error *error) {
    const buffer *vectors = &set->blocks[BLOCK_VECTORS];
    size_t first = known->profiles.count, count = set->function_count, end = first + count;
    /* This also bounds the count by the size of the file, before anything is allocated for it. */
    if (vectors->size % known->dimensions != 0 || vectors->size / known->dimensions != count)
        return fail(error, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
    if (end >= MAP_ABSENT) return fail(error, EBM_TOO_LARGE, "holds more than 4 billion functions");
    /* One spare item keeps the arrays from being NULL. */
    if (!array_reserve(&known->symbols, end + 1) || !array_reserve(&known->profiles, end + 1) ||
        !array_reserve(&known->vectors, (end + 1) * known->dimensions))
        return fail_memory(error);
    function_profile *profiles = known->profiles.items + first;
    TRY(blocks_decode(known->symbols.items + first, profiles, set, (uint32_t)first, &known->memory, error));
    if (!array_push(&known->inputs, (struct catalog_input){first, NO_LABEL})) return fail_memory(error);
    renumber_units(known, profiles, count);
    if (count) memcpy(known->vectors.items + known->vectors.count, vectors->bytes, vectors->size);
    known->symbols.count = known->profiles.count = end;
    known->vectors.count += vectors->size;
    return EBM_OK;
}

static const char *keep(catalog *known, const char *text) {
    return text ? arena_text(&known->memory, text, strlen(text)) : NULL;
}

ebm_status catalog_add_label(catalog *known, size_t input_number, const input_label *label, ebm_error *error) {
    struct catalog_input *owner = &known->inputs.items[input_number];
    input_label kept = {keep(known, label->library), keep(known, label->version), keep(known, label->file)};
    if (known->memory.failed || !array_push(&known->labels, (struct catalog_label){kept, owner->last_label}))
        return fail_memory(error);
    owner->last_label = known->labels.count - 1;
    return EBM_OK;
}

/* Equal for copies. Unnamed functions with one fingerprint in one input are different functions, so the first of them
 * is a copy of the first in another input, the second of the second, and so on. `seen` counts them. */
static uint64_t copy_key(const catalog *known, size_t function, map *seen) {
    const char *name = known->symbols.items[function].name;
    uint64_t fingerprint = known->profiles.items[function].fingerprint;
    if (name) return hash_bytes(name, strlen(name) + 1, fingerprint);
    uint32_t before = map_get(seen, fingerprint);
    uint64_t ordinal = before == MAP_ABSENT ? 1 : before + 1;
    map_put(seen, fingerprint, (uint32_t)ordinal);
    return hash_bytes(&ordinal, sizeof ordinal, fingerprint);
}

ebm_status catalog_link_copies(catalog *known, ebm_error *error) {
    size_t count = known->profiles.count, next_input = 0;
    known->first_copy = arena_new(&known->memory, count, sizeof *known->first_copy);
    known->next_copy = arena_new(&known->memory, count, sizeof *known->next_copy);
    if (!known->first_copy || !known->next_copy) return fail_memory(error);
    map latest = {0}, seen = {0};
    for (uint32_t i = 0; i < count; i++) {
        for (; next_input < known->inputs.count && known->inputs.items[next_input].first_function == i; next_input++)
            map_clear(&seen);
        uint64_t key = copy_key(known, i, &seen);
        uint32_t previous = map_get(&latest, key);
        known->first_copy[i] = previous == MAP_ABSENT ? i : known->first_copy[previous];
        if (previous != MAP_ABSENT) known->next_copy[previous] = i;
        map_put(&latest, key, i);
    }
    bool failed = latest.failed || seen.failed;
    map_free(&latest);
    map_free(&seen);
    return failed ? fail_memory(error) : EBM_OK;
}

void catalog_free(catalog *known) {
    array_free(&known->symbols);
    array_free(&known->profiles);
    array_free(&known->vectors);
    array_free(&known->inputs);
    array_free(&known->labels);
    arena_free(&known->memory);
}

function_set catalog_functions(const catalog *known) {
    return (function_set){known->profiles.count, known->dimensions, known->profiles.items, known->vectors.items};
}

const ebm_source *catalog_sources(size_t *count, const catalog *known, uint32_t function, arena *memory) {
    /* Each place is a label's number above a function's, so that sorting orders by both. */
    ARRAY(uint64_t) places = {0};
    do {
        size_t owner = array_lower_bound(&known->inputs, function + UINT64_C(1)) - 1;
        for (size_t label = known->inputs.items[owner].last_label; label != NO_LABEL;
             label = known->labels.items[label].previous)
            array_push(&places, (uint64_t)label << 32 | function);
    } while ((function = known->next_copy[function]) != 0);
    array_sort(&places, compare_keys);
    ebm_source *sources = places.failed ? NULL : arena_new(memory, places.count, sizeof *sources);
    for (size_t i = 0; sources && i < places.count; i++) {
        const input_label *label = &known->labels.items[places.items[i] >> 32].text;
        const function_symbol *symbol = &known->symbols.items[(uint32_t)places.items[i]];
        sources[i] = (ebm_source){label->library, label->version, label->file, symbol->member, symbol->address};
    }
    *count = places.count;
    array_free(&places);
    return sources;
}
