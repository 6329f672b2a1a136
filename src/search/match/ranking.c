/* Turns the last stage's verdicts into a ranking. How many candidates are asked for changes none of them. */
#include "search/match/matcher.h"

typedef ARRAY(candidate) candidate_list;

static float similarity_of(float cosine) {
    return greater(lesser(cosine, 1), 0);
}

static bool repeats_an_answer(const matcher *matching, const pair_list *list, const pair *each) {
    for (const pair *better = list->items; better < each; better++)
        if (answer_of(matching, better->reference) == answer_of(matching, each->reference)) return true;
    return false;
}

/* Rivals share one function, so where their probabilities add up to more than 1, they are scaled down. */
static void add_survivors(candidate_list *out, const matcher *matching, const pair_list *list) {
    float sum = 0;
    array_each (each, list) sum += repeats_an_answer(matching, list, each) ? 0 : probability_of(each->logit);
    for (const pair *each = list->items; each && each < list->items + MIN(list->count, matching->options.top); each++)
        array_push(out, (candidate){.reference = each->reference,
                                    .similarity = similarity_of(evidence_of(each, FEATURE_COSINE)),
                                    .confidence = probability_of(each->logit) / greater(sum, 1)});
}

static int compare_dropped(const void *a, const void *b) {
    const dropped_pair *left = a, *right = b;
    return left->logit != right->logit ? ORDER(right->logit, left->logit) : ORDER(left->reference, right->reference);
}

static void add_once(candidate_list *out, size_t end, map *listed, uint32_t reference, float cosine) {
    if (out->count < end && map_get(listed, reference) == MAP_ABSENT && map_put(listed, reference, 0))
        array_push(out, (candidate){.reference = reference, .similarity = similarity_of(cosine)});
}

/* Fills a function's list, which starts at `start`, with the pairs that a stage dropped and then with its nearest by
 * vector. They have no confidence. */
static void add_also_rans(candidate_list *out, size_t start, const matcher *matching, size_t function,
                          const nearest_search *nearest, map *listed) {
    size_t end = start + matching->options.top, count;
    map_clear(listed);
    for (size_t i = start; i < out->count; i++) map_put(listed, out->items[i].reference, 0);
    array_sort(&matching->dropped[function], compare_dropped);
    array_each (each, &matching->dropped[function]) add_once(out, end, listed, each->reference, each->cosine);
    if (matching->queries[function] == MAP_ABSENT) return;
    const neighbour *found = nearest_list(nearest, matching->queries[function], &count);
    for (size_t i = 0; i < count; i++) add_once(out, end, listed, (uint32_t)found[i].label.place, found[i].cosine);
}

bool ranking_make(ranking *out, matcher *matching) {
    size_t count = matching->target.set->count;
    candidate_list all = {0};
    map listed = {0};
    size_t *starts = calloc(count + 1, sizeof *starts);
    nearest_search *nearest = matching->dropped ? candidates_search_vectors(matching, matching->options.top) : NULL;
    bool is_ready = starts && array_reserve(&all, 1) && (nearest || !matching->dropped);
    for (size_t function = 0; is_ready && function < count; function++) {
        add_survivors(&all, matching, &matching->pairs[function]);
        if (nearest) add_also_rans(&all, starts[function], matching, function, nearest, &listed);
        starts[function + 1] = all.count;
    }
    *out = (ranking){all.items, starts};
    is_ready &= !all.failed && !listed.failed;
    nearest_free(nearest);
    map_free(&listed);
    return is_ready;
}

void ranking_free(ranking *ranked) {
    free(ranked->candidates);
    free(ranked->starts);
    *ranked = (ranking){0};
}
