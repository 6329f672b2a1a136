/* Lets each target function vote by its anchors and its vector. */
#include "search/index/votes.h"

#include <math.h>
#include <string.h>

enum { NEAREST = 12, BY_ANCHORS = 16 };
/* A key that more functions have, in the store or in the target, points nowhere in particular. */
enum { MAX_HOLDERS = 256, MAX_ASKERS = 16 };
/* A function with fewer words has lookalikes everywhere. */
enum { TELLING_LENGTH = 40 };
/* A cosine that is lower by this much is e times less likely to be the match. */
#define TEMPERATURE 0.03f
/* A vote by anchors has this weight if more than one anchor points to that function alone. */
#define SETTLING_VOTE 0.55f

static int compare_places(const void *left, const void *right) {
    const vote *a = left, *b = right;
    if (a->voter != b->voter) return ORDER(a->voter, b->voter);
    if (a->identity != b->identity) return ORDER(a->identity, b->identity);
    return a->input_number != b->input_number ? ORDER(a->input_number, b->input_number)
                                              : ORDER(a->function, b->function);
}

static int compare_weights(const void *left, const void *right) {
    const vote *a = left, *b = right;
    return a->weight != b->weight ? ORDER(b->weight, a->weight) : compare_places(a, b);
}

/* Sorts the votes, and adds up those that are for the same. */
static void merge(vote_array *votes) {
    array_sort(votes, compare_places);
    size_t kept = 0;
    array_each (each, votes) {
        if (!kept || compare_places(&votes->items[kept - 1], each) != 0) {
            votes->items[kept++] = *each;
            continue;
        }
        vote *sum = &votes->items[kept - 1];
        sum->weight += each->weight;
        sum->by_anchors += each->by_anchors;
        sum->cosine += each->cosine;
    }
    votes->count = kept;
}

/* The voter is the query, and the weight the cosine, rounded so that stores agree on it. */
static void hits_to_votes(vote_array *out, const store_hits *hits, const map *input_numbers) {
    array_each (hit, hits) {
        uint32_t owner = map_get(input_numbers, (uint64_t)hit->at.input_id);
        float cosine = isfinite(hit->cosine) ? roundf(hit->cosine * 1024) / 1024 : 0;
        if (owner != MAP_ABSENT)
            array_push(out, (vote){hit->at.identity, hit->query, owner, hit->at.function, cosine, cosine, 0});
    }
    out->failed |= hits->failed;
    array_sort(out, compare_places);
}

/* Turns one voter's cosines into weights. Copies do not compete, and the functions beyond the list do. */
static void weigh_cosines(vote *votes, size_t count, uint32_t length) {
    float best = -1, worst = 1, copies = 0;
    for (size_t i = 0; i < count; i++) {
        best = fmaxf(best, votes[i].weight);
        worst = fminf(worst, votes[i].weight);
    }
    float total = expf((worst - best) / TEMPERATURE);
    for (size_t i = 0; i < count; i++) {
        votes[i].weight = expf((votes[i].weight - best) / TEMPERATURE);
        copies = fmaxf(copies, votes[i].weight);
        if (i + 1 < count && votes[i + 1].identity == votes[i].identity) continue;
        total += copies;
        copies = 0;
    }
    float telling = (float)MIN(length + 1, TELLING_LENGTH) / TELLING_LENGTH;
    for (size_t i = 0; i < count; i++) votes[i].weight *= telling / total;
}

/* The vectors that are looked up: each once, of the functions that ask. */
typedef struct {
    int8_t *vectors;
    size_t count;
    uint32_t *numbers; /* by function: its vector's, or MAP_ABSENT */
} query_list;

static bool list_queries(query_list *out, const function_set *target, const vote_array *by_anchors,
                         vote_options options) {
    size_t width = target->dimensions;
    out->numbers = calloc(target->count + 1, sizeof *out->numbers);
    out->vectors = calloc(target->count + 1, width);
    if (!out->numbers || !out->vectors) return false;
    array_each (cast, by_anchors)
        if (cast->weight >= SETTLING_VOTE && cast->voter != options.focus) out->numbers[cast->voter] = MAP_ABSENT;
    for (size_t i = 0; options.asks && i < target->count; i++) out->numbers[i] = options.asks[i] ? 0 : MAP_ABSENT;
    map seen = {0};
    for (size_t i = 0; i < target->count; i++) {
        if (out->numbers[i] == MAP_ABSENT) continue;
        uint64_t hash = hash_bytes(target->vectors + i * width, width, 0);
        if ((out->numbers[i] = map_get(&seen, hash)) != MAP_ABSENT) continue;
        map_put(&seen, hash, out->numbers[i] = (uint32_t)out->count);
        memcpy(out->vectors + out->count++ * width, target->vectors + i * width, width);
    }
    map_free(&seen);
    return true;
}

static void vote_for_nearest(vote_array *out, const vote_array *nearest, const query_list *queries,
                             const function_set *target) {
    size_t *starts = calloc(target->count + 1, sizeof *starts);
    out->failed |= !starts || nearest->failed;
    for (size_t i = nearest->count; starts && i-- > 0;) starts[nearest->items[i].voter] = i;
    for (uint32_t voter = 0; starts && voter < target->count; voter++) {
        uint32_t query = queries->numbers[voter];
        size_t first = out->count;
        for (size_t i = query == MAP_ABSENT ? SIZE_MAX : starts[query];
             i < nearest->count && nearest->items[i].voter == query; i++)
            if (array_push(out, nearest->items[i])) out->items[out->count - 1].voter = voter;
        if (out->count > first) weigh_cosines(out->items + first, out->count - first, target->profiles[voter].length);
    }
    free(starts);
}

/* `out` holds the votes by anchors. */
static ebm_status vote_by_vector(vote_array *out, store *opened, const map *input_numbers, const function_set *target,
                                 vote_options options, pool *workers, ebm_error *error) {
    query_list queries = {0};
    store_hits hits = {0};
    vote_array nearest = {0};
    ebm_status status = list_queries(&queries, target, out, options) ? EBM_OK : fail_memory(error);
    const function_set asked = {queries.count, target->dimensions, NULL, queries.vectors};
    if (status == EBM_OK && asked.count)
        status = opened->kind->find_nearest(&hits, opened, &asked, NEAREST, workers, error);
    if (status == EBM_OK) {
        hits_to_votes(&nearest, &hits, input_numbers);
        vote_for_nearest(out, &nearest, &queries, target);
    }
    array_free(&hits);
    array_free(&nearest);
    free(queries.vectors);
    free(queries.numbers);
    return status;
}

typedef struct {
    ARRAY(uint64_t) keys;
    ARRAY(uint32_t) askers; /* by key: how many functions of the target have it */
    map numbers;
    vote_array holders; /* the voter is a key's number */
    size_t *starts;     /* by key, in `holders` */
} key_table;

/* Counts the askers of each key, and lists those that few have. */
static bool list_keys(key_table *table, const function_set *target) {
    ARRAY(uint64_t) all = {0};
    for (size_t function = 0; function < target->count && array_reserve(&all, all.count + MAX_ANCHOR_KEYS); function++)
        all.count += anchor_keys(all.items + all.count, &target->profiles[function]);
    array_sort(&all, compare_keys);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.items[end] == all.items[first]) end++;
        if (end - first > MAX_ASKERS) continue;
        map_put(&table->numbers, all.items[first], (uint32_t)table->keys.count);
        array_push(&table->keys, all.items[first]);
        array_push(&table->askers, (uint32_t)(end - first));
    }
    array_free(&all);
    if (all.failed || table->numbers.failed || table->keys.failed || table->askers.failed) return false;
    table->starts = calloc(table->keys.count + 1, sizeof *table->starts);
    return table->starts;
}

/* A key's weight is shared among the different functions that have it. */
static void weigh_keys(key_table *table) {
    vote_array *holders = &table->holders;
    for (size_t key = 0, end = 0; key < table->keys.count; table->starts[++key] = end) {
        size_t first = end, different = 0;
        for (; end < holders->count && holders->items[end].voter == key; end++)
            different += end == first || holders->items[end].identity != holders->items[end - 1].identity;
        for (size_t i = first; i < end; i++)
            holders->items[i].weight = 1 / (float)MAX(different, table->askers.items[key]);
    }
}

static void vote_for_holders(vote_array *out, vote_array *own, const key_table *table, const function_set *target,
                             uint32_t voter) {
    uint64_t keys[MAX_ANCHOR_KEYS];
    own->count = 0;
    for (size_t i = anchor_keys(keys, &target->profiles[voter]); i-- > 0;) {
        uint32_t key = map_get(&table->numbers, keys[i]);
        if (key == MAP_ABSENT) continue;
        for (size_t j = table->starts[key]; j < table->starts[key + 1]; j++)
            if (array_push(own, table->holders.items[j])) own->items[own->count - 1].voter = voter;
    }
    merge(own);
    array_sort(own, compare_weights);
    for (size_t i = 0; i < MIN(own->count, BY_ANCHORS); i++) {
        vote made = own->items[i];
        float best = own->items[0].weight, share = made.weight / best;
        made.weight = made.by_anchors = share * share * best / (best + 1);
        array_push(out, made);
    }
}

static ebm_status vote_by_anchors(vote_array *out, store *opened, const map *input_numbers, const function_set *target,
                                  ebm_error *error) {
    key_table table = {0};
    store_hits hits = {0};
    vote_array own = {0};
    ebm_status status = list_keys(&table, target) ? opened->kind->find_keys(&hits, opened, table.keys.items,
                                                                            table.keys.count, MAX_HOLDERS, error)
                                                  : fail_memory(error);
    if (status == EBM_OK) {
        hits_to_votes(&table.holders, &hits, input_numbers);
        weigh_keys(&table);
        for (uint32_t voter = 0; voter < target->count; voter++) vote_for_holders(out, &own, &table, target, voter);
    }
    out->failed |= own.failed || table.holders.failed;
    array_free(&own);
    array_free(&hits);
    array_free(&table.keys);
    array_free(&table.askers);
    array_free(&table.holders);
    map_free(&table.numbers);
    free(table.starts);
    return status;
}

ebm_status votes_gather(vote_array *out, store *opened, const map *input_numbers, const function_set *target,
                        vote_options options, pool *workers, ebm_error *error) {
    TRY(vote_by_anchors(out, opened, input_numbers, target, error));
    TRY(vote_by_vector(out, opened, input_numbers, target, options, workers, error));
    merge(out);
    return out->failed ? fail_memory(error) : EBM_OK;
}
