/* Pairs the functions that are each other's clear favourite, by their traits and by the pairs around them. The surest
 * go first, and lend their weight to their callers, callees and neighbours. */
#include "jobs/scan/locate.h"

#define UNPAIRED UINT32_MAX

/* These bound the work for one function. A commoner trait suggests nothing, and nor does a longer list of kin. */
enum { MOST_HOLDERS = 24, MOST_KIN = 24, MOST_SUGGESTIONS = 48, ROUNDS_PER_LEVEL = 6 };

/* What a pair must score, and how far ahead of its rivals. A score is the similarity, plus up to KIN_BONUS if its calls
 * agree, plus ORDER_BONUS for each neighbour that is a pair. */
static const struct { float least, lead; } levels[] = {{0.6f, 0.15f}, {0.45f, 0.08f}, {0.35f, 0.03f}};
#define KIN_BONUS 0.5f
#define ORDER_BONUS 0.12f
/* Below this, two functions have nothing in common but their place. */
#define LEAST_SIMILARITY 0.1f

typedef struct {
    uint32_t favourite;
    float best, second;
} preference;

typedef struct {
    const trait_index *sides[2];
    located *found;
    preference *preferences[2];
    map similarities; /* by pair, as the bits of a float */
    ARRAY(uint32_t) suggested;
} locator;

typedef struct {
    const uint32_t *items;
    size_t count;
} kin_list;

static kin_list kin_of(const trait_index *index, uint32_t function, bool are_callers) {
    const function_profile *profile = &index->analysed->functions[function].profile;
    size_t first = index->caller_starts[function];
    return are_callers ? (kin_list){index->callers + first, index->caller_starts[function + 1] - first}
                       : (kin_list){profile->callees, profile->callee_count};
}

static void keep_if_similar(weighted *best, weighted offered) {
    for (weighted *each = best; each < best + LOOKALIKES; each++) {
        if (offered.weight <= each->weight) continue;
        weighted displaced = *each;
        *each = offered;
        offered = displaced;
    }
}

/* sums: (sought functions), all 0 before and after. */
static void find_lookalikes(locator *work, uint32_t function, float *sums) {
    const trait_index *known = work->sides[KNOWN], *sought = work->sides[SOUGHT];
    work->suggested.count = 0;
    for (size_t i = known->trait_starts[function]; i < known->trait_starts[function + 1]; i++) {
        uint32_t start = map_get(&sought->runs, known->traits[i].owner), count = 0;
        while (start != MAP_ABSENT && count <= MOST_HOLDERS && sought->holders[start + count].weight > 0) count++;
        for (uint32_t j = 0; count <= MOST_HOLDERS && j < count; j++) {
            weighted holder = sought->holders[start + j];
            if (sums[holder.owner] <= 0) array_push(&work->suggested, holder.owner);
            sums[holder.owner] += known->traits[i].weight * holder.weight;
        }
    }
    weighted rough[LOOKALIKES] = {0};
    array_each (other, &work->suggested) {
        keep_if_similar(rough, (weighted){*other, sums[*other]});
        sums[*other] = 0;
    }
    for (const weighted *each = rough; each < rough + LOOKALIKES && each->weight > 0; each++)
        keep_if_similar(work->found->lookalikes[function],
                        (weighted){each->owner, traits_similarity(known, function, sought, each->owner)});
}

static float similarity_of(locator *work, uint32_t function, uint32_t other) {
    uint64_t key = (uint64_t)function << 32 | other;
    union {
        uint32_t bits;
        float value;
    } kept = {map_get(&work->similarities, key)};
    if (kept.bits != MAP_ABSENT) return kept.value;
    kept.value = traits_similarity(work->sides[KNOWN], function, work->sides[SOUGHT], other);
    map_put(&work->similarities, key, kept.bits);
    return kept.value;
}

static float bonus_of(const locator *work, uint32_t function, uint32_t other) {
    uint32_t *const *partners = work->found->partners;
    unsigned agreeing = 0, paired = 1;
    for (unsigned are_callers = 0; are_callers < 2; are_callers++) {
        kin_list own = kin_of(work->sides[KNOWN], function, are_callers),
                 theirs = kin_of(work->sides[SOUGHT], other, are_callers);
        for (size_t i = 0; i < MIN(theirs.count, MOST_KIN); i++)
            paired += partners[SOUGHT][theirs.items[i]] != UNPAIRED;
        for (size_t i = 0; i < MIN(own.count, MOST_KIN); i++) {
            uint32_t partner = partners[KNOWN][own.items[i]];
            paired += partner != UNPAIRED;
            for (size_t j = 0; partner != UNPAIRED && j < MIN(theirs.count, MOST_KIN); j++)
                agreeing += 2 * (theirs.items[j] == partner);
        }
    }
    /* Each list of partners ends with one that is unpaired. */
    int in_order = (function && other && partners[KNOWN][function - 1] == other - 1) +
                   (partners[KNOWN][function + 1] == other + 1);
    return KIN_BONUS * (float)agreeing / (float)paired + ORDER_BONUS * (float)in_order;
}

static void suggest(locator *work, uint32_t other) {
    if (other >= work->sides[SOUGHT]->analysed->function_count || work->found->partners[SOUGHT][other] != UNPAIRED)
        return;
    array_each (each, &work->suggested)
        if (*each == other) return;
    if (work->suggested.count < MOST_SUGGESTIONS) array_push(&work->suggested, other);
}

static void suggest_all(locator *work, uint32_t function) {
    const uint32_t *partners = work->found->partners[KNOWN];
    const weighted *lookalikes = work->found->lookalikes[function];
    work->suggested.count = 0;
    for (unsigned i = 0; i < LOOKALIKES && lookalikes[i].weight > 0; i++) suggest(work, lookalikes[i].owner);
    if (function && partners[function - 1] != UNPAIRED) suggest(work, partners[function - 1] + 1);
    if (partners[function + 1] != UNPAIRED) suggest(work, partners[function + 1] - 1);
    for (unsigned are_callers = 2; are_callers--;) {
        kin_list own = kin_of(work->sides[KNOWN], function, are_callers);
        for (size_t i = 0; i < MIN(own.count, MOST_KIN); i++) {
            if (partners[own.items[i]] == UNPAIRED) continue;
            kin_list theirs = kin_of(work->sides[SOUGHT], partners[own.items[i]], !are_callers);
            for (size_t j = 0; theirs.count <= MOST_SUGGESTIONS && j < theirs.count; j++)
                suggest(work, theirs.items[j]);
        }
    }
}

static void prefer(preference *of, uint32_t offered, float score) {
    if (score > of->best)
        *of = (preference){offered, score, of->best};
    else
        of->second = MAX(of->second, score);
}

/* Returns whether it made a pair. */
static bool run_round(locator *work, float least, float lead) {
    uint32_t *const *partners = work->found->partners;
    uint32_t count = (uint32_t)work->sides[KNOWN]->analysed->function_count;
    for (unsigned side = KNOWN; side <= SOUGHT; side++)
        memset(work->preferences[side], 0, work->sides[side]->analysed->function_count * sizeof(preference));
    for (uint32_t function = 0; function < count; function++) {
        if (partners[KNOWN][function] != UNPAIRED) continue;
        suggest_all(work, function);
        array_each (other, &work->suggested) {
            float score = similarity_of(work, function, *other);
            if (score < LEAST_SIMILARITY) continue;
            score += bonus_of(work, function, *other);
            prefer(&work->preferences[KNOWN][function], *other, score);
            prefer(&work->preferences[SOUGHT][*other], function, score);
        }
    }
    bool has_paired = false;
    for (uint32_t function = 0; function < count; function++) {
        const preference *own = &work->preferences[KNOWN][function],
                         *theirs = &work->preferences[SOUGHT][own->favourite];
        if (own->best < least || theirs->favourite != function || own->best - MAX(own->second, theirs->second) < lead)
            continue;
        partners[KNOWN][function] = own->favourite;
        partners[SOUGHT][own->favourite] = function;
        work->found->similarities[function] = similarity_of(work, function, own->favourite);
        has_paired = true;
    }
    return has_paired;
}

bool locate(located *out, const trait_index *known, const trait_index *sought) {
    locator work = {.sides = {known, sought}, .found = out};
    size_t count = known->analysed->function_count;
    for (unsigned side = KNOWN; side <= SOUGHT; side++) {
        size_t room = work.sides[side]->analysed->function_count + 1;
        work.preferences[side] = arena_new(&out->memory, room, sizeof(preference));
        out->partners[side] = arena_new(&out->memory, room, sizeof(uint32_t));
        if (out->partners[side]) memset(out->partners[side], 0xff, room * sizeof(uint32_t));
    }
    out->similarities = arena_new(&out->memory, count + 1, sizeof *out->similarities);
    out->lookalikes = arena_new(&out->memory, count + 1, sizeof *out->lookalikes);
    float *sums = arena_new(&out->memory, sought->analysed->function_count + 1, sizeof *sums);
    if (out->memory.failed) return false;
    for (uint32_t function = 0; function < count; function++) find_lookalikes(&work, function, sums);
    for (size_t level = 0; level < COUNT_OF(levels); level++)
        for (unsigned round = 0; round < ROUNDS_PER_LEVEL; round++)
            if (!run_round(&work, levels[level].least, levels[level].lead)) break;
    bool failed = work.similarities.failed || work.suggested.failed;
    map_free(&work.similarities);
    array_free(&work.suggested);
    return !failed;
}

void located_free(located *found) {
    arena_free(&found->memory);
    *found = (located){0};
}
