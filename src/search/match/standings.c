/* Sums up what a stage concluded: about each function, and about how alike the two builds are. */
#include "search/match/matcher.h"

#define LEAST_LIKELY 0.03f

static void enter(standing *of, const pair *each, float probability) {
    top_two_place(&of->cosine, evidence_of(each, FEATURE_COSINE));
    top_two_place(&of->whole_cosine, evidence_of(each, FEATURE_COSINE_OF_WHOLES));
    top_two_place(&of->anchor_cosine, evidence_of(each, FEATURE_ANCHOR_COSINE));
    top_two_place(&of->logit, bounded_logit(each));
    of->mass = lesser(of->mass + probability, 1);
}

static void reset(side *of) {
    for (size_t i = 0; i < of->set->count; i++) of->standings[i] = (standing){.logit = {LEAST_BOUNDED, LEAST_BOUNDED}};
}

/* Each list is in order of the last stage's logits, with new pairs at its end. */
static void enter_pairs(matcher *matching, size_t function) {
    standing *own = &matching->target.standings[function];
    for (size_t rank = 0; rank < matching->pairs[function].count; rank++) {
        const pair *each = &matching->pairs[function].items[rank];
        float probability = rank < COUNT_OF(own->likely) ? probability_of(each->logit) : 0;
        if (probability < LEAST_LIKELY) probability = 0;
        /* A second namesake is the same answer again. */
        if (rank && answer_of(matching, each->reference) == answer_of(matching, own->likely[0].reference))
            probability = 0;
        enter(own, each, probability);
        enter(&matching->reference.standings[each->reference], each, probability);
        if (probability == 0) continue;
        own->likely[rank].reference = each->reference;
        own->likely[rank].probability = probability;
        if (rank) continue;
        own->closeness = evidence_of(each, FEATURE_CLOSENESS);
        own->is_same = evidence_of(each, FEATURE_SAME_FINGERPRINT) > 0;
    }
}

static void count_vacancies(side *of) {
    for (size_t function = 0; function < of->set->count; function++) {
        size_t count;
        const uint32_t *callees = related(of, CALLEES, function, &count);
        standing *own = &of->standings[function];
        for (size_t i = 0; i < count; i++) {
            own->vacancies[CALLEES] += 1 - of->standings[callees[i]].mass;
            of->standings[callees[i]].vacancies[CALLERS] += 1 - own->mass;
        }
    }
}

static void find_typical(matcher *matching) {
    double sums[EVIDENCE_COUNT] = {0}, total = 0, in_order = 0;
    for (size_t function = 0; function < matching->target.set->count; function++) {
        const standing *own = &matching->target.standings[function];
        float probability = own->likely[0].probability;
        if (probability == 0) continue;
        for (size_t i = 0; i < EVIDENCE_COUNT; i++)
            sums[i] += probability * evidence_of(&matching->pairs[function].items[0], i);
        total += probability;
        if (function && own[-1].likely[0].reference + 1 == own->likely[0].reference)
            in_order += probability * own[-1].likely[0].probability;
    }
    for (size_t i = 0; i < EVIDENCE_COUNT; i++) matching->typical[i] = (float)(sums[i] / (total + 1));
    matching->typical_order = (float)(in_order / (total + 1));
    matching->matched_share =
        (float)(total / (double)(MIN(matching->target.set->count, matching->reference.set->count) + 1));
}

void standings_update(matcher *matching) {
    reset(&matching->reference);
    reset(&matching->target);
    for (size_t function = 0; function < matching->target.set->count; function++) enter_pairs(matching, function);
    count_vacancies(&matching->reference);
    count_vacancies(&matching->target);
    find_typical(matching);
}
