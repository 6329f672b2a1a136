/* What the rest of both programs says about a pair: its rivals, and how well its neighbours match. */
#include <math.h>
#include <string.h>

#include "match/matcher.h"

#define LEAST_LIKELY 0.03f
#define LOGIT_SCALE 8.0f
/* A function with more neighbours is judged by its first. */
enum { MAX_NEIGHBOURS = 256, FEW_NEIGHBOURS = 6 };

/* Which neighbours of the target function are looked for among which of the reference function. */
static const relation_kind comparisons[][2] = {
    {CALLEES, CALLEES},         {CALLERS, CALLERS},       {CALLEES, NEAR_CALLEES},        {NEAR_CALLEES, CALLEES},
    {CALLERS, NEAR_CALLERS},    {NEAR_CALLERS, CALLERS},  {CALLED_BEFORE, CALLED_BEFORE}, {CALLED_AFTER, CALLED_AFTER},
    {LIES_BEFORE, LIES_BEFORE}, {LIES_AFTER, LIES_AFTER}, {LIES_NEAR, LIES_NEAR},         {LIES_AROUND, LIES_AROUND},
};
enum { COUNTED_COMPARISONS = 2 };
_Static_assert(CONTEXT_COUNT == 3 * COUNT_OF(comparisons) + 4 * COUNTED_COMPARISONS, "one feature for each measure");

static float evidence_of(const pair *each, size_t which) {
    return (float)each->evidence[which] / EVIDENCE_UNIT;
}

static float bounded_logit(const pair *each) {
    return greater(lesser(each->logit, -NEW_PAIR_LOGIT), NEW_PAIR_LOGIT) / LOGIT_SCALE;
}

static void place(podium *on, float value) {
    on->second = greater(on->second, lesser(on->best, value));
    on->best = greater(on->best, value);
}

/* How far a value is ahead of the best other one. */
static float lead(podium on, float value) {
    return value - (value >= on.best ? on.second : on.best);
}

static void enter(standing *of, const pair *each, float probability) {
    place(&of->cosine, evidence_of(each, EVIDENCE_COSINE));
    place(&of->anchor_cosine, evidence_of(each, EVIDENCE_ANCHOR_COSINE));
    place(&of->logit, bounded_logit(each));
    of->mass = lesser(of->mass + probability, 1);
}

static void reset(standing *standings, size_t count) {
    for (size_t i = 0; i < count; i++)
        standings[i] = (standing){.logit = {NEW_PAIR_LOGIT / LOGIT_SCALE, NEW_PAIR_LOGIT / LOGIT_SCALE}};
}

/* Each list is in order of the last stage's logits, with new pairs at its end. */
void standings_update(matcher *matching) {
    reset(matching->reference_standings, matching->reference.set->count);
    reset(matching->target_standings, matching->target.set->count);
    double sums[EVIDENCE_COUNT] = {0}, total = 0;
    for (size_t function = 0; function < matching->target.set->count; function++) {
        standing *own = &matching->target_standings[function];
        for (size_t rank = 0; rank < matching->pairs[function].count; rank++) {
            const pair *each = &matching->pairs[function].items[rank];
            float probability = probability_of(each->logit);
            if (probability < LEAST_LIKELY || rank >= COUNT_OF(own->likely)) probability = 0;
            enter(own, each, probability);
            enter(&matching->reference_standings[each->reference], each, probability);
            if (probability == 0) continue;
            own->likely[rank].reference = each->reference;
            own->likely[rank].probability = probability;
            for (size_t i = 0; i < EVIDENCE_COUNT; i++) sums[i] += probability * evidence_of(each, i);
            total += probability;
        }
    }
    for (size_t i = 0; i < EVIDENCE_COUNT; i++) matching->typical[i] = total > 0 ? (float)(sums[i] / total) : 0;
    matching->matched_share =
        (float)(total / (double)(MIN(matching->target.set->count, matching->reference.set->count) + 1));
}

/* A lone match among strangers is a coincidence more often than not. */
static float unmatched_share(const side *of, const standing *standings, size_t function) {
    static const relation_kind kinds[] = {LIES_NEAR, CALLEES, CALLERS};
    float unmatched = 0, total = 1;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        size_t count;
        const uint32_t *neighbours = related(of, kinds[kind], function, &count);
        for (size_t i = 0; i < MIN(count, FEW_NEIGHBOURS); i++) {
            unmatched += 1 - standings[neighbours[i]].mass;
            total++;
        }
    }
    return unmatched / total;
}

static void measure_rivalry(const matcher *matching, size_t function, const pair *each, float *out) {
    const standing *ours = &matching->target_standings[function],
                   *theirs = &matching->reference_standings[each->reference];
    float cosine = evidence_of(each, EVIDENCE_COSINE), anchor_cosine = evidence_of(each, EVIDENCE_ANCHOR_COSINE);
    *out++ = 4 * lead(ours->cosine, cosine);
    *out++ = 4 * lead(theirs->cosine, cosine);
    *out++ = 4 * lead(ours->anchor_cosine, anchor_cosine);
    *out++ = 4 * lead(theirs->anchor_cosine, anchor_cosine);
    /* The best of many strangers looks more alike, the more so if it was picked for that alone. */
    size_t neighbour_count;
    related(&matching->reference, LIES_NEAR, each->reference, &neighbour_count);
    *out++ = matching->crowd;
    *out++ = neighbour_count < 2 ? matching->crowd : 0;
    if (!matching->stage) return;
    *out++ = bounded_logit(each);
    *out++ = lead(ours->logit, bounded_logit(each));
    *out++ = lead(theirs->logit, bounded_logit(each));
    *out++ = fabsf(evidence_of(each, EVIDENCE_LENGTH_RATIO) - matching->typical[EVIDENCE_LENGTH_RATIO]);
    *out++ = matching->typical[EVIDENCE_GROUPS + 4 * GROUP_FIELD];
    *out++ = sqrtf(lesser(matching->matched_share, 1));
    *out++ = unmatched_share(&matching->target, matching->target_standings, function);
    *out = unmatched_share(&matching->reference, matching->reference_standings, each->reference);
}

/* Spreads the likely matches of the function's neighbours over `scores`, or with a factor of 0 wipes them. */
static float spread(const matcher *matching, size_t function, relation_kind kind, float *scores, float factor) {
    size_t count;
    const uint32_t *neighbours = related(&matching->target, kind, function, &count);
    float mass = 0;
    for (size_t i = 0; i < MIN(count, MAX_NEIGHBOURS); i++) {
        const standing *known = &matching->target_standings[neighbours[i]];
        mass += known->mass;
        for (size_t rank = 0; rank < COUNT_OF(known->likely) && known->likely[rank].probability > 0; rank++) {
            float *score = &scores[known->likely[rank].reference];
            *score = factor * lesser(*score + known->likely[rank].probability, 1);
        }
    }
    return mass;
}

static float *compare_neighbours(const matcher *matching, size_t function, size_t which, float *features,
                                 float *scores) {
    const pair_list *list = &matching->pairs[function];
    float own_mass = spread(matching, function, comparisons[which][0], scores, 1);
    size_t own_count, count;
    related(&matching->target, comparisons[which][0], function, &own_count);
    for (size_t index = 0; index < list->count; index++) {
        const uint32_t *neighbours =
            related(&matching->reference, comparisons[which][1], list->items[index].reference, &count);
        float support = 0, mass = 0, *out = features + index * FEATURE_COUNT;
        for (size_t i = 0; i < MIN(count, MAX_NEIGHBOURS); i++) {
            support += scores[neighbours[i]];
            mass += matching->reference_standings[neighbours[i]].mass;
        }
        *out++ = log_one_plus(support) / 2;
        *out++ = greater(own_mass - support, 0) / (own_mass + 0.5f);
        *out++ = greater(mass - support, 0) / (mass + 0.5f);
        if (which >= COUNTED_COMPARISONS) continue;
        *out++ = support / sqrtf((float)(own_count + 1) * (float)(count + 1));
        *out++ = fabsf(log_one_plus((float)own_count) - log_one_plus((float)count)) / 2;
        *out++ = own_count == 0;
        *out = count == 0;
    }
    spread(matching, function, comparisons[which][0], scores, 0);
    return features + (which < COUNTED_COMPARISONS ? 7 : 3);
}

void context_measure(const matcher *matching, size_t function, float *features, scratch *space) {
    const pair_list *list = &matching->pairs[function];
    for (size_t index = 0; index < list->count; index++) {
        float *out = features + index * FEATURE_COUNT + EVIDENCE_COUNT;
        memset(out, 0, (RIVALRY_COUNT + CONTEXT_COUNT) * sizeof *out);
        measure_rivalry(matching, function, &list->items[index], out);
    }
    if (!matching->stage || !list->count) return;
    features += EVIDENCE_COUNT + RIVALRY_COUNT;
    for (size_t which = 0; which < COUNT_OF(comparisons); which++)
        features = compare_neighbours(matching, function, which, features, space->scores);
}
