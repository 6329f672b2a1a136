/* How a pair stands among its rivals, and beside the pairs that seem right. */
#include <math.h>

#include "search/match/matcher.h"

enum { FEW_NEIGHBOURS = 6 };

static void measure_leads(const matcher *matching, size_t function, const pair *each, float *out) {
    const standing *ours = &matching->target.standings[function],
                   *theirs = &matching->reference.standings[each->reference];
    float cosine = evidence_of(each, FEATURE_COSINE), anchor_cosine = evidence_of(each, FEATURE_ANCHOR_COSINE);
    out[FEATURE_OUR_COSINE_LEAD] = 4 * top_two_lead(ours->cosine, cosine);
    out[FEATURE_THEIR_COSINE_LEAD] = 4 * top_two_lead(theirs->cosine, cosine);
    out[FEATURE_OUR_ANCHOR_LEAD] = 4 * top_two_lead(ours->anchor_cosine, anchor_cosine);
    out[FEATURE_THEIR_ANCHOR_LEAD] = 4 * top_two_lead(theirs->anchor_cosine, anchor_cosine);
    out[FEATURE_OUR_WHOLE_LEAD] = 4 * top_two_lead(ours->whole_cosine, out[FEATURE_COSINE_OF_WHOLES]);
    out[FEATURE_THEIR_WHOLE_LEAD] = 4 * top_two_lead(theirs->whole_cosine, out[FEATURE_COSINE_OF_WHOLES]);
    /* The best of many strangers looks more alike, the more so if it was picked for that alone. */
    out[FEATURE_DISTRACTORS] = matching->distractors;
    out[FEATURE_DISTRACTORS_IF_ISOLATED] =
        count_related(&matching->reference, LIES_NEAR, each->reference) < 2 ? matching->distractors : 0;
}

static bool calls(const side *of, uint32_t caller, uint32_t callee) {
    size_t count;
    const uint32_t *callees = related(of, CALLEES, caller, &count);
    for (size_t i = 0; i < count; i++)
        if (callees[i] == callee) return true;
    return false;
}

static void raise_to(float *feature, const pair *rival) {
    *feature = greater(*feature, (bounded_logit(rival) - LEAST_BOUNDED) / 2);
}

/* The other candidates of our function. A namesake is no rival, but speaks for the pair. */
static void measure_their_rivals(const matcher *matching, size_t function, const pair *each, float *out) {
    float best_other = LEAST_BOUNDED;
    array_each (rival, &matching->pairs[function]) {
        if (rival == each || rival->logit < RESTING_LOGIT) continue;
        if (answer_of(matching, rival->reference) == answer_of(matching, each->reference)) {
            raise_to(&out[FEATURE_NAMESAKE_LOGIT], rival);
            continue;
        }
        best_other = greater(best_other, bounded_logit(rival));
        out[FEATURE_OURS_TAKEN] = lesser(out[FEATURE_OURS_TAKEN] + probability_of(rival->logit), 1);
        if (calls(&matching->reference, rival->reference, each->reference))
            raise_to(&out[FEATURE_THEIR_OUTER_RIVAL], rival);
        if (calls(&matching->reference, each->reference, rival->reference))
            raise_to(&out[FEATURE_THEIR_INNER_RIVAL], rival);
    }
    out[FEATURE_OUR_LOGIT_LEAD] = bounded_logit(each) - best_other;
}

/* The claims of our function's callers or callees to the same reference function. */
static void measure_our_rivals(const matcher *matching, size_t function, relation_kind kind, uint32_t reference,
                               float *feature) {
    size_t count;
    const uint32_t *neighbours = related(&matching->target, kind, function, &count);
    for (size_t i = 0; i < MIN(count, 2 * FEW_NEIGHBOURS); i++) {
        const standing *other = &matching->target.standings[neighbours[i]];
        for (size_t rank = 0; rank < COUNT_OF(other->likely); rank++)
            if (other->likely[rank].reference == reference)
                *feature = greater(*feature, other->likely[rank].probability);
    }
}

static void measure_claims(const matcher *matching, size_t function, const pair *each, float *out) {
    const standing *ours = &matching->target.standings[function],
                   *theirs = &matching->reference.standings[each->reference];
    float own_claim = 0;
    for (size_t rank = 0; rank < COUNT_OF(ours->likely); rank++)
        own_claim += ours->likely[rank].reference == each->reference ? ours->likely[rank].probability : 0;
    out[FEATURE_LAST_LOGIT] = bounded_logit(each);
    out[FEATURE_THEIR_LOGIT_LEAD] = top_two_lead(theirs->logit, bounded_logit(each));
    out[FEATURE_THEIRS_TAKEN] = theirs->mass - own_claim;
    measure_their_rivals(matching, function, each, out);
    measure_our_rivals(matching, function, CALLERS, each->reference, &out[FEATURE_OUR_OUTER_RIVAL]);
    measure_our_rivals(matching, function, CALLEES, each->reference, &out[FEATURE_OUR_INNER_RIVAL]);
}

static const relation_kind surroundings[] = {CALLERS, CALLEES, LIES_NEAR};

/* A lone match among strangers is a coincidence more often than not. It looks at the first few kinds of surroundings.
 */
static float unmatched_share(const side *of, size_t function, size_t kind_count) {
    float unmatched = 0, total = 1;
    for (size_t kind = 0; kind < kind_count; kind++) {
        size_t count;
        const uint32_t *neighbours = related(of, surroundings[kind], function, &count);
        for (size_t i = 0; i < MIN(count, FEW_NEIGHBOURS); i++) {
            unmatched += 1 - of->standings[neighbours[i]].mass;
            total++;
        }
    }
    return unmatched / total;
}

/* What all the pairs of a function have alike. */
static void measure_likeness(const matcher *matching, size_t function, float *out) {
    float closeness = matching->typical[FEATURE_CLOSENESS], sameness = matching->typical[FEATURE_SAME_FINGERPRINT];
    out[FEATURE_TYPICAL_FIELD_OVERLAP] = matching->typical[FEATURE_FIELD_OVERLAP];
    out[FEATURE_TYPICAL_CLOSENESS] = closeness;
    out[FEATURE_TYPICAL_SAMENESS] = sameness;
    out[FEATURE_TYPICAL_NAMESAKES] = matching->typical[FEATURE_THEIR_NAMESAKES];
    out[FEATURE_TYPICAL_ORDER] = matching->typical_order;
    out[FEATURE_MATCHED_SHARE] = sqrtf(lesser(matching->matched_share, 1));
    out[FEATURE_OUR_UNMATCHED_NEIGHBOURS] = unmatched_share(&matching->target, function, COUNT_OF(surroundings));
    out[FEATURE_OUR_UNMATCHED_CALLERS] = unmatched_share(&matching->target, function, 1);
    float total = 1;
    size_t count;
    const uint32_t *neighbours = related(&matching->target, LIES_AROUND, function, &count);
    for (size_t i = 0; i < count; i++) {
        float probability = matching->target.standings[neighbours[i]].likely[0].probability;
        closeness += probability * matching->target.standings[neighbours[i]].closeness;
        sameness += probability * (float)matching->target.standings[neighbours[i]].is_same;
        total += probability;
    }
    out[FEATURE_NEARBY_CLOSENESS] = closeness / total;
    out[FEATURE_NEARBY_SAMENESS] = sameness / total;
}

void rivalry_measure(const matcher *matching, size_t function, scratch *space) {
    float shared[FEATURE_COUNT] = {0};
    if (matching->stage) measure_likeness(matching, function, shared);
    array_each (row, &space->rows) {
        float *out = row->features;
        memcpy(out + EVIDENCE_COUNT, shared + EVIDENCE_COUNT, (FEATURE_COUNT - EVIDENCE_COUNT) * sizeof *out);
        measure_leads(matching, function, row->of, out);
        if (!matching->stage) continue;
        measure_claims(matching, function, row->of, out);
        out[FEATURE_GAP_FROM_TYPICAL_RATIO] =
            fabsf(out[FEATURE_LENGTH_RATIO] - matching->typical[FEATURE_LENGTH_RATIO]);
        out[FEATURE_THEIR_UNMATCHED_NEIGHBOURS] =
            unmatched_share(&matching->reference, row->of->reference, COUNT_OF(surroundings));
        out[FEATURE_THEIR_UNMATCHED_CALLERS] = unmatched_share(&matching->reference, row->of->reference, 1);
    }
}
