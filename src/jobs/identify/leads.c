/* Pairs a program's functions with the indexed ones that share their rare keys. Most such pairs are chance. Those that
 * are not come in runs, since a linker keeps the functions of an object together. */
#include "jobs/identify/identify.h"

/* A key that more functions of the program have points nowhere in particular. */
enum { MAX_ASKERS = 16 };
/* Leads support each other if they are this near on both sides. Only so many are looked at for each. */
enum { NEAR = 4, MOST_LOOKED_AT = 40 };
/* So many keys need no support, and a lead has its whole weight if one in so many of its function's keys is shared. */
enum { TELLING_KEYS = 3 };
/* Unrelated code has the same constant or name far more often than the same string or table. */
#define WEAK_KEY 0.5f
#define MOST_WEIGHT 2.0f
/* A screening reads this many leads, and the functions that are this near to each. */
enum { MOST_SCREENED = 16, AROUND = 2 };
#define LEAST_SCREENED_WEIGHT 0.1f
/* Two builds of a function mostly share this much of their anchors. A pair scores 1 if that is at least so many. */
#define LEAST_LIKENESS 0.4f
enum { TELLING_ANCHORS = 10 };

static int compare_places(const void *left, const void *right) {
    const lead *a = left, *b = right;
    if (a->entry != b->entry) return ORDER(a->entry, b->entry);
    return a->function != b->function ? ORDER(a->function, b->function) : ORDER(a->known, b->known);
}

static int compare_weights(const void *left, const void *right) {
    const lead *a = left, *b = right;
    if (a->library != b->library) return ORDER(a->library, b->library);
    if (a->function != b->function) return ORDER(a->function, b->function);
    return a->weight != b->weight ? ORDER(b->weight, a->weight) : compare_places(a, b);
}

static bool is_weak(const function_profile *profile, uint64_t key) {
    size_t place = lower_bound(profile->anchors, profile->anchor_count, sizeof key, key);
    bool is_anchor = place < profile->anchor_count && (profile->anchors[place] & KEY_MASK) == key;
    return !is_anchor || anchor_kind_of(profile->anchors[place]) == ANCHOR_CONSTANT;
}

static void add_holders(lead_array *out, lead made, const index_lookup *index) {
    const key_run *run = &index->runs.items[made.key];
    for (size_t i = run->first; i < run->first + run->count; i++) {
        made.known = index->holders.items[i].function;
        uint32_t entry = index->holders.items[i].entry;
        do {
            made.entry = &index->listed.entries.items[entry];
            made.library = index->libraries[entry];
            array_push(out, made);
        } while ((entry = index->next_entries[entry]));
    }
}

/* A key's weight is shared among the different functions that have it, on whichever side has more. */
static void add_leads(lead_array *out, const index_lookup *index, const program *analysed, uint32_t function,
                      const map *askers) {
    uint64_t keys[MAX_FUNCTION_KEYS];
    size_t first = out->count, kept = first, count = lookup_keys_of(keys, &analysed->functions[function]);
    for (size_t i = 0; i < count; i++) {
        uint32_t key = map_get(&index->key_numbers, keys[i]), asker_count = map_get(askers, key);
        if (asker_count > MAX_ASKERS) continue;
        float weight = is_weak(&analysed->functions[function].profile, keys[i]) ? WEAK_KEY : 1;
        weight /= (float)MAX(index->runs.items[key].variety, asker_count);
        add_holders(out, (lead){.function = function, .key = key, .key_count = 1, .weight = weight}, index);
    }
    if (out->count > first) qsort(out->items + first, out->count - first, sizeof(lead), compare_places);
    for (size_t start = first, end; start < out->count; start = end) {
        lead merged = out->items[start];
        for (end = start + 1; end < out->count && compare_places(&merged, &out->items[end]) == 0; end++)
            merged.weight += out->items[end].weight;
        merged.key_count = (uint32_t)(end - start);
        merged.is_supported = merged.key_count >= TELLING_KEYS;
        float share = (float)(TELLING_KEYS * merged.key_count) / (float)MAX(count - 1, 1);
        merged.weight = MIN(merged.weight, MOST_WEIGHT) * MIN(share, 1);
        out->items[kept++] = merged;
    }
    out->count = kept;
}

/* The leads are in the order of their places. One key that some neighbours have is still one fact. */
static void find_support(lead_array *leads) {
    for (size_t i = 0; i < leads->count; i++) {
        lead *a = &leads->items[i], *end = leads->items + MIN(leads->count, i + MOST_LOOKED_AT);
        for (lead *b = a + 1; b < end && b->entry == a->entry && b->function - a->function <= NEAR; b++) {
            bool is_other = a->function != b->function && a->known != b->known &&
                            (a->key_count > 1 || b->key_count > 1 || a->key != b->key);
            if (is_other && MAX(a->known, b->known) - MIN(a->known, b->known) <= NEAR)
                a->is_supported = b->is_supported = true;
        }
    }
}

bool leads_find(lead_array *out, const index_lookup *index, const program *analysed) {
    map askers = {0}; /* by the number of a key that has holders */
    for (size_t function = 0; function < analysed->function_count; function++) {
        uint64_t keys[MAX_FUNCTION_KEYS];
        for (size_t i = lookup_keys_of(keys, &analysed->functions[function]); i-- > 0;) {
            uint32_t key = map_get(&index->key_numbers, keys[i]);
            if (index->runs.items[key].count)
                map_put(&askers, key, set_has(&askers, key) ? map_get(&askers, key) + 1 : 1);
        }
    }
    for (uint32_t function = 0; function < analysed->function_count; function++)
        add_leads(out, index, analysed, function, &askers);
    map_free(&askers);
    array_sort(out, compare_places);
    find_support(out);
    array_sort(out, compare_weights);
    return !out->failed && !askers.failed;
}

/* Imports vanish in a static link, and offsets change with the size of a pointer. */
static bool is_portable(anchor key) {
    return anchor_kind_of(key) != ANCHOR_IMPORT && anchor_kind_of(key) != ANCHOR_OFFSET &&
           anchor_kind_of(key) != ANCHOR_FIELD;
}

/* Returns how many portable anchors both have. */
static size_t count_shared(size_t *total, const function_profile *a, const function_profile *b) {
    size_t shared = *total = 0;
    for (size_t i = 0, j = 0; i < a->anchor_count || j < b->anchor_count;) {
        int order = i == a->anchor_count ? 1 : j == b->anchor_count ? -1 : ORDER(a->anchors[i], b->anchors[j]);
        bool counts = is_portable(order <= 0 ? a->anchors[i] : b->anchors[j]);
        *total += counts;
        shared += counts && order == 0;
        i += order <= 0;
        j += order >= 0;
    }
    return shared;
}

float profiles_likeness(const function_profile *a, const function_profile *b) {
    size_t total, shared = count_shared(&total, a, b);
    return (float)(shared + 1) / (float)(total + 1);
}

typedef struct {
    const program *analysed;
    lead *chosen[MOST_SCREENED];
    size_t count;
    map credited; /* functions of the program */
    float score;
    arena memory;
} screening;

/* theirs, symbols: (count), the functions of the lead's slice. */
static void screen_lead(screening *job, lead *each, const function_profile *theirs, const function_symbol *symbols,
                        size_t count) {
    for (int step = -AROUND; step <= AROUND; step++) {
        size_t function = each->function + (size_t)step, known = each->known % SLICE_FUNCTIONS + (size_t)step, total;
        if (function >= job->analysed->function_count || known >= count || runtime_is_generic(&symbols[known]))
            continue;
        const function_profile *a = &job->analysed->functions[function].profile, *b = &theirs[known];
        size_t shared = count_shared(&total, a, b);
        if ((float)shared < LEAST_LIKENESS * (float)(total + 1) ||
            MAX(a->length, b->length) / 2 > MIN(a->length, b->length))
            continue;
        each->is_supported = true;
        if (set_add(&job->credited, function)) job->score += (float)MIN(shared, TELLING_ANCHORS) / TELLING_ANCHORS;
    }
}

static bool is_in_slice(const lead *each, const slice *part) {
    return each->entry->input_id == part->input_id && each->known / SLICE_FUNCTIONS == part->number;
}

static ebm_status screen_slice(void *user, const slice *loaded, ebm_error *error) {
    screening *job = user;
    function_profile profiles[SLICE_FUNCTIONS];
    function_symbol symbols[SLICE_FUNCTIONS];
    size_t count;
    if (!block_symbols(symbols, &count, &loaded->blocks[BLOCK_SYMBOLS], loaded->number) ||
        !block_profiles(profiles, count, loaded->wanted, &loaded->blocks[BLOCK_PROFILES], loaded->number, &job->memory))
        return job->memory.failed ? fail_memory(error) : fail(error, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
    for (lead **each = job->chosen; each < job->chosen + job->count; each++)
        if (is_in_slice(*each, loaded)) screen_lead(job, *each, profiles, symbols, count);
    return job->credited.failed ? fail_memory(error) : EBM_OK;
}

/* Keeps the weightiest lead of each function, if it is among the weightiest of all. */
static void choose_leads(screening *job, lead *leads, size_t count) {
    for (lead *each = leads; each < leads + count; each++) {
        if ((each > leads && each[-1].function == each->function) || each->weight < LEAST_SCREENED_WEIGHT) continue;
        size_t place = job->count;
        for (; place && job->chosen[place - 1]->weight < each->weight; place--)
            if (place < MOST_SCREENED) job->chosen[place] = job->chosen[place - 1];
        if (place < MOST_SCREENED) job->chosen[place] = each;
        job->count += job->count < MOST_SCREENED;
    }
}

ebm_status leads_screen(float *score, lead *leads, size_t count, const index_lookup *index, const program *analysed,
                        ebm_error *error) {
    screening job = {.analysed = analysed};
    choose_leads(&job, leads, count);
    slice slices[MOST_SCREENED];
    size_t slice_count = 0;
    for (lead **each = job.chosen; each < job.chosen + job.count; each++) {
        slice *home = slices;
        while (home < slices + slice_count && !is_in_slice(*each, home)) home++;
        uint32_t known = (*each)->known, place = known % SLICE_FUNCTIONS;
        if (home == slices + slice_count)
            slices[slice_count++] = (slice){.input_id = (*each)->entry->input_id, .number = known / SLICE_FUNCTIONS};
        home->wanted |= ((UINT64_C(2) << 2 * AROUND) - 1) << (place - MIN(place, AROUND));
    }
    unsigned kinds = 1u << BLOCK_SYMBOLS | 1u << BLOCK_PROFILES;
    ebm_status status = lookup_each_slice(index, slices, slice_count, kinds, screen_slice, &job, error);
    *score = job.score;
    map_free(&job.credited);
    arena_free(&job.memory);
    return status;
}
