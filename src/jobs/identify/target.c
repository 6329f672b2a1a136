/* Prepares the program that libraries are looked for in, and cuts the excerpts that they are matched against. */
#include "jobs/identify/identify.h"

static void add_string(identify_target *out, const char *text) {
    anchor key = anchor_of_string(text);
    if (set_add(&out->strings, key) && may_state_version(text))
        array_push(&out->numbered, (numbered_string){key, text});
}

/* One build uses a string directly where another reaches it through a table, so all that lie in the data count. */
static void add_stored_strings(identify_target *out, const uint8_t *bytes, size_t size) {
    enum { SHORTEST = 4 };
    for (size_t start = 0, at = 0; bytes && at < size; at++) {
        uint8_t byte = bytes[at];
        if ((byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\t' || byte == '\r') continue;
        if (!byte && at - start >= SHORTEST) add_string(out, (const char *)bytes + start);
        start = at + 1;
    }
}

/* Rust's compiler leaves its version in a section that is not loaded. */
static void add_compiler_note(identify_target *out) {
    static const char opening[] = "rustc version ";
    enum { LONGEST = 128 };
    buffer file = out->opened->source.parts.items[0].contents;
    const uint8_t *note = memmem(file.bytes, file.size, opening, strlen(opening));
    if (note) add_stored_strings(out, note, MIN((size_t)(file.bytes + file.size - note), LONGEST));
}

ebm_status target_prepare(identify_target *out, ebm_context *context, const ebm_program *opened, size_t dimensions,
                          ebm_error *error) {
    const program *analysed = opened->analysed;
    size_t count = analysed->function_count;
    *out = (identify_target){.opened = opened, .analysed = analysed, .context = context};
    function_profile *profiles = arena_new(&out->memory, count, sizeof *profiles);
    out->functions = (function_set){count, dimensions, profiles, arena_new(&out->memory, count, dimensions)};
    out->has_vector = arena_new(&out->memory, count, sizeof *out->has_vector);
    if (out->memory.failed) return fail_memory(error);
    for (uint32_t i = 0; i < count; i++) {
        const program_function *function = &analysed->functions[i];
        profiles[i] = function->profile;
        set_add(&out->fingerprints, profiles[i].fingerprint);
        if (function->name) map_put(&out->names, identity_of(function->name, 0), i);
        for (size_t j = 0; j < function->string_count; j++) add_string(out, function->strings[j]);
    }
    array_each (each, &analysed->loaded.segments)
        if (!(each->flags & SEGMENT_METADATA) && (each->flags & (SEGMENT_CODE | SEGMENT_MIXED)) != SEGMENT_CODE)
            add_stored_strings(out, each->bytes, each->size);
    /* An object's imports may be in the rest of its own library. */
    array_each (each, &analysed->loaded.imports)
        if (!analysed->loaded.members.count) set_add(&out->imports, identity_of(each->name, 0));
    add_compiler_note(out);
    array_sort(&out->numbered, compare_keys);
    bool failed = out->strings.failed || out->fingerprints.failed || out->names.failed || out->imports.failed ||
                  out->numbered.failed;
    return failed ? fail_memory(error) : EBM_OK;
}

void target_free(identify_target *sought) {
    arena_free(&sought->memory);
    map_free(&sought->strings);
    map_free(&sought->fingerprints);
    map_free(&sought->names);
    map_free(&sought->imports);
    array_free(&sought->numbered);
}

/* Most functions have no rare key, so leads that are this far apart may have only the library's code between them. A
 * large library has longer gaps. */
enum { NEIGHBOURS = 8, LONGEST_GAP = 48, LEADS_A_GAP = 4, NARROW_NEIGHBOURS = 3 };
typedef enum { LEFT_OUT, BY_CALL, BY_PLACE, BY_LEAD } reason;

bool excerpt_add_lead(excerpt *part, size_t function) {
    if (!part->reasons) part->reasons = calloc(part->whole->functions.count, sizeof *part->reasons);
    if (part->reasons) part->reasons[function] = BY_LEAD;
    return part->reasons;
}

static void choose(uint8_t *reasons, const function_set *all, bool is_narrow) {
    size_t reach = is_narrow ? NARROW_NEIGHBOURS : NEIGHBOURS, lead_count = 0;
    for (size_t at = 0; at < all->count; at++) lead_count += reasons[at] == BY_LEAD;
    size_t gap = is_narrow ? NEIGHBOURS : MAX(LONGEST_GAP, lead_count / LEADS_A_GAP);
    for (size_t at = 0, last = SIZE_MAX; at < all->count; at++) {
        if (reasons[at] != BY_LEAD) continue;
        size_t first = last != SIZE_MAX && at - last <= gap ? last : at - MIN(at, reach);
        for (size_t near = first; near <= at + reach && near < all->count; near++)
            reasons[near] = MAX(reasons[near], BY_PLACE);
        last = at;
    }
    for (size_t caller = 0; caller < all->count; caller++) {
        for (size_t i = 0; i < all->profiles[caller].callee_count; i++) {
            uint32_t callee = all->profiles[caller].callees[i];
            if (reasons[caller] >= BY_PLACE) reasons[callee] = MAX(reasons[callee], BY_CALL);
            if (reasons[callee] == BY_LEAD && !is_narrow) reasons[caller] = MAX(reasons[caller], BY_CALL);
        }
    }
}

bool excerpt_cut(excerpt *part, bool is_narrow) {
    const function_set *all = &part->whole->functions;
    if (!part->reasons) return true;
    choose(part->reasons, all, is_narrow);
    part->numbers.count = 0;
    for (uint32_t i = 0; i < all->count; i++)
        if (part->reasons[i]) array_push(&part->numbers, i);
    return !part->numbers.failed;
}

static void set_vector(identify_target *sought, size_t function, const int8_t *vectors, size_t row) {
    size_t width = sought->functions.dimensions;
    memcpy((int8_t *)sought->functions.vectors + function * width, vectors + row * width, width);
    sought->has_vector[function] = true;
}

ebm_status excerpt_embed(function_set *out, const excerpt *part, const catalog *known, arena *memory,
                         ebm_error *error) {
    identify_target *sought = part->whole;
    uint32_t *lacking = arena_new(memory, part->numbers.count, sizeof *lacking), count = 0;
    if (!lacking) return fail_memory(error);
    map rows = {0};
    for (uint32_t i = 0; i < known->profiles.count; i++)
        if (set_has(&sought->fingerprints, known->profiles.items[i].fingerprint))
            map_put(&rows, known->profiles.items[i].fingerprint, i);
    array_each (function, &part->numbers) {
        if (sought->has_vector[*function]) continue;
        uint32_t row = map_get(&rows, sought->functions.profiles[*function].fingerprint);
        if (row == MAP_ABSENT)
            lacking[count++] = *function;
        else
            set_vector(sought, *function, known->vectors.items, row);
    }
    map_free(&rows);
    if (rows.failed) return fail_memory(error);
    function_set embedded = {0};
    const function_choice chosen = {.numbers = lacking, .count = count};
    if (count) TRY(embed_set(&embedded, sought->context, sought->analysed, &chosen, memory, error));
    for (size_t i = 0; i < count; i++) set_vector(sought, lacking[i], embedded.vectors, i);
    const function_choice all = {.numbers = part->numbers.items, .count = part->numbers.count};
    return subset_take(out, sought->functions, all, memory) ? EBM_OK : fail_memory(error);
}

void excerpt_free(excerpt *part) {
    free(part->reasons);
    array_free(&part->numbers);
}
