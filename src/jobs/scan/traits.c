/* Indexes what each function of a program has that other builds of it tend to have too. */
#include <math.h>

#include "jobs/diff/lines.h"
#include "jobs/scan/locate.h"

/* A key's low bits are its kind, which is an anchor's or one of these. */
enum { TRAIT_WORD = ANCHOR_KIND_COUNT, TRAIT_PAIR, TRAIT_KIND_COUNT, KIND_MASK = 15 };

/* What the source spells out outlasts a change of CPU best. Offsets depend on the size of a pointer, and the order of
 * words on the scheduler. */
static const float kind_weights[TRAIT_KIND_COUNT] = {
    [ANCHOR_STRING] = 3, [ANCHOR_IMPORT] = 2,   [ANCHOR_CONSTANT] = 1.5f, [ANCHOR_OFFSET] = 0.6f, [ANCHOR_DATA] = 1.5f,
    [ANCHOR_SHAPE] = 1,  [ANCHOR_FIELD] = 0.5f, [ANCHOR_LABEL] = 3,       [TRAIT_WORD] = 0.7f,    [TRAIT_PAIR] = 0.4f,
};

typedef struct {
    ARRAY(uint64_t) held; /* key << 32 | function */
    map counts;           /* by key, within the function at hand */
} trait_list;

/* A trait that occurs 2, 4, 8 or more times counts once more for each of those. */
static void add_trait(trait_list *list, uint32_t function, uint64_t hash, unsigned kind) {
    uint32_t count = map_get(&list->counts, hash + kind) + 1; /* MAP_ABSENT + 1 is 0 */
    map_put(&list->counts, hash + kind, count);
    uint64_t key = (hash_pair(hash, count) & ~(uint64_t)KIND_MASK) | kind;
    if (!(count & (count + 1))) array_push(&list->held, key << 32 | function);
}

static void add_traits(trait_list *list, const program_function *of, uint32_t function) {
    map_clear(&list->counts);
    for (const anchor *each = of->profile.anchors; each < of->profile.anchors + of->profile.anchor_count; each++)
        add_trait(list, function, *each, anchor_kind_of(*each));
    uint64_t before = 0;
    /* The first word is the CPU, and the anchors have the numbers. */
    for (const char *word = of->sentence; (word = strchr(word, ' '));) {
        if (strchr("+@#<", *++word)) continue;
        uint64_t hash = hash_bytes(word, strcspn(word, " "), 0);
        add_trait(list, function, hash, TRAIT_WORD);
        add_trait(list, function, hash_pair(before, hash), TRAIT_PAIR);
        before = hash;
    }
}

static void normalise(trait_index *index, float *scales) {
    for (size_t function = 0; function < index->analysed->function_count; function++) {
        weighted *first = index->traits + index->trait_starts[function],
                 *end = index->traits + index->trait_starts[function + 1];
        float squares = 0;
        for (const weighted *each = first; each < end; each++) squares += each->weight * each->weight;
        scales[function] = first < end ? 1 / sqrtf(squares) : 0;
        for (weighted *each = first; each < end; each++) each->weight *= scales[function];
    }
}

/* held: (count), sorted. */
static bool fill_index(trait_index *index, const uint64_t *held, size_t count) {
    size_t functions = index->analysed->function_count, key_count = 0;
    size_t *starts = index->trait_starts = arena_new(&index->memory, functions + 2, sizeof *starts);
    for (size_t i = 0; starts && i < count; i++) {
        starts[(uint32_t)held[i] + 2]++;
        key_count += !i || held[i] >> 32 != held[i - 1] >> 32;
    }
    float *scales = arena_new(&index->memory, functions + 1, sizeof *scales);
    index->traits = arena_new(&index->memory, count + 1, sizeof *index->traits);
    weighted *next = index->holders = arena_new(&index->memory, count + key_count + 1, sizeof *next);
    if (!starts || index->memory.failed) return false;
    for (size_t i = 2; i < functions + 2; i++) starts[i] += starts[i - 1];
    for (size_t first = 0, end = 0; first < count; first = end, next++) {
        uint32_t key = (uint32_t)(held[first] >> 32);
        while (end < count && held[end] >> 32 == key) end++;
        float weight = kind_weights[key & KIND_MASK] * logf(1 + (float)functions / (float)(end - first));
        map_put(&index->runs, key, (uint32_t)(next - index->holders));
        for (size_t i = first; i < end; i++) {
            index->traits[starts[(uint32_t)held[i] + 1]++] = (weighted){key, weight};
            *next++ = (weighted){(uint32_t)held[i], weight};
        }
    }
    normalise(index, scales);
    for (weighted *each = index->holders; each < next; each++) each->weight *= scales[each->owner];
    return !index->runs.failed;
}

static bool list_callers(trait_index *index) {
    const program_function *all = index->analysed->functions;
    size_t count = index->analysed->function_count;
    size_t *starts = index->caller_starts = arena_new(&index->memory, count + 2, sizeof *starts);
    if (!starts) return false;
    for (size_t caller = 0; caller < count; caller++)
        for (uint32_t i = 0; i < all[caller].profile.callee_count; i++) starts[all[caller].profile.callees[i] + 2]++;
    for (size_t i = 2; i < count + 2; i++) starts[i] += starts[i - 1];
    index->callers = arena_new(&index->memory, starts[count + 1] + 1, sizeof *index->callers);
    for (uint32_t caller = 0; index->callers && caller < count; caller++)
        for (uint32_t i = 0; i < all[caller].profile.callee_count; i++)
            index->callers[starts[all[caller].profile.callees[i] + 1]++] = caller;
    return index->callers;
}

bool traits_index(trait_index *out, const program *analysed) {
    trait_list list = {0};
    out->analysed = analysed;
    for (uint32_t i = 0; i < analysed->function_count; i++) add_traits(&list, &analysed->functions[i], i);
    uint64_t *spare = malloc((list.held.count + 1) * sizeof *spare);
    bool has_room = spare && !list.held.failed && !list.counts.failed;
    if (has_room && list.held.count) sort_numbers(list.held.items, spare, list.held.count);
    free(spare);
    has_room = has_room && fill_index(out, list.held.items, list.held.count) && list_callers(out);
    array_free(&list.held);
    map_free(&list.counts);
    return has_room;
}

void traits_free(trait_index *index) {
    map_free(&index->runs);
    arena_free(&index->memory);
}

float traits_similarity(const trait_index *known, uint32_t function, const trait_index *sought, uint32_t other) {
    const weighted *a = known->traits + known->trait_starts[function],
                   *a_end = known->traits + known->trait_starts[function + 1];
    const weighted *b = sought->traits + sought->trait_starts[other],
                   *b_end = sought->traits + sought->trait_starts[other + 1];
    float total = 0;
    while (a < a_end && b < b_end) {
        uint32_t left = a->owner, right = b->owner;
        total += left == right ? a->weight * b->weight : 0;
        a += left <= right;
        b += right <= left;
    }
    return total;
}
