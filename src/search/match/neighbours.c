/* How well the neighbours of a pair's two functions match each other. */
#include <math.h>

#include "search/match/matcher.h"

/* A function with more neighbours is judged by its first. */
enum { MAX_NEIGHBOURS = 128 };

/* Which neighbours of the target function are looked for among which of the reference function. */
static const struct {
    feature_id first;
    relation_kind ours, theirs;
} comparisons[] = {
    {FEATURE_CALLEES_SUPPORT, CALLEES, CALLEES},
    {FEATURE_THEIR_NEAR_CALLEES_SUPPORT, CALLEES, NEAR_CALLEES},
    {FEATURE_CALLERS_SUPPORT, CALLERS, CALLERS},
    {FEATURE_THEIR_NEAR_CALLERS_SUPPORT, CALLERS, NEAR_CALLERS},
    {FEATURE_OUR_NEAR_CALLEES_SUPPORT, NEAR_CALLEES, CALLEES},
    {FEATURE_OUR_NEAR_CALLERS_SUPPORT, NEAR_CALLERS, CALLERS},
    {FEATURE_CALLED_BEFORE_SUPPORT, CALLED_BEFORE, CALLED_BEFORE},
    {FEATURE_CALLED_AFTER_SUPPORT, CALLED_AFTER, CALLED_AFTER},
    {FEATURE_LIES_BEFORE_SUPPORT, LIES_BEFORE, LIES_BEFORE},
    {FEATURE_LIES_AFTER_SUPPORT, LIES_AFTER, LIES_AFTER},
    {FEATURE_LIES_NEAR_SUPPORT, LIES_NEAR, LIES_NEAR},
    {FEATURE_LIES_AROUND_SUPPORT, LIES_AROUND, LIES_AROUND},
    {FEATURE_SLOT_BEFORE_SUPPORT, SLOT_BEFORE, SLOT_BEFORE},
    {FEATURE_SLOT_AFTER_SUPPORT, SLOT_AFTER, SLOT_AFTER},
    {FEATURE_TABLE_MATES_SUPPORT, TABLE_MATES, TABLE_MATES},
    {FEATURE_TABLE_USERS_SUPPORT, TABLE_USERS, TABLE_USERS},
    {FEATURE_TABLE_MEMBERS_SUPPORT, TABLE_MEMBERS, TABLE_MEMBERS},
    {FEATURE_SHARERS_SUPPORT, SHARERS, SHARERS},
};

float neighbours_spread(const matcher *matching, size_t function, relation_kind kind, scratch *space) {
    size_t count;
    const uint32_t *neighbours = related(&matching->target, kind, function, &count);
    float mass = 0, own_vacancy = 1 - matching->target.standings[function].mass;
    for (size_t i = 0; i < MIN(count, MAX_NEIGHBOURS); i++) {
        const standing *known = &matching->target.standings[neighbours[i]];
        mass += known->mass;
        for (size_t rank = 0; rank < COUNT_OF(known->likely) && known->likely[rank].probability > 0; rank++) {
            uint32_t answer = answer_of(matching, known->likely[rank].reference);
            float probability = known->likely[rank].probability;
            if (space->scores[answer] == 0 && !array_push(&space->touched, answer)) continue;
            space->scores[answer] = lesser(space->scores[answer] + probability, 1);
            if (kind <= CALLERS)
                space->sole_scores[answer] = greater(
                    space->sole_scores[answer], probability / greater(1 + known->vacancies[!kind] - own_vacancy, 1));
        }
    }
    return mass;
}

void neighbours_wipe(scratch *space) {
    array_each (answer, &space->touched) space->scores[*answer] = space->sole_scores[*answer] = 0;
    space->touched.count = 0;
}

/* Callers and callees say most, and get more features. */
static void add_counted(const matcher *matching, size_t function, relation_kind kind, uint32_t reference, float support,
                        const scratch *space, float *out) {
    size_t count, own_count = count_related(&matching->target, kind, function);
    const uint32_t *neighbours = related(&matching->reference, kind, reference, &count);
    const standing *standings = matching->reference.standings;
    float sole = 0, own_vacancy = 1 - standings[reference].mass;
    for (size_t i = 0; support > 0 && i < MIN(count, MAX_NEIGHBOURS); i++)
        sole += space->sole_scores[answer_of(matching, neighbours[i])] /
                greater(1 + standings[neighbours[i]].vacancies[!kind] - own_vacancy, 1);
    out[OF_NEIGHBOURS(SOLE_SUPPORT)] = sqrtf(lesser(sole, 2));
    out[OF_NEIGHBOURS(SUPPORT_SHARE)] = support / sqrtf((float)(own_count + 1) * (float)(count + 1));
    out[OF_NEIGHBOURS(COUNT_GAP)] = fabsf(log_one_plus((float)own_count) - log_one_plus((float)count)) / 2;
    out[OF_NEIGHBOURS(OURS_NONE)] = own_count == 0;
    out[OF_NEIGHBOURS(THEIRS_NONE)] = count == 0;
}

static void compare(const matcher *matching, size_t function, size_t which, float own_mass, scratch *space) {
    relation_kind kind = comparisons[which].theirs;
    array_each (row, &space->rows) {
        size_t count;
        const uint32_t *neighbours = related(&matching->reference, kind, row->of->reference, &count);
        float support = 0, mass = 0, *out = row->features + comparisons[which].first;
        for (size_t i = 0; i < MIN(count, MAX_NEIGHBOURS); i++) {
            support += space->scores[answer_of(matching, neighbours[i])];
            mass += matching->reference.standings[neighbours[i]].mass;
        }
        support = lesser(support, own_mass);
        out[OF_NEIGHBOURS(SUPPORT)] = support > 0 ? log_one_plus(support) / 2 : 0;
        out[OF_NEIGHBOURS(OURS_ELSEWHERE)] = (own_mass - support) / (own_mass + 0.5f);
        out[OF_NEIGHBOURS(THEIRS_ELSEWHERE)] = greater(mass - support, 0) / (mass + 0.5f);
        if (kind <= CALLERS && kind == comparisons[which].ours)
            add_counted(matching, function, kind, row->of->reference, support, space, out);
    }
}

void neighbours_measure(const matcher *matching, size_t function, scratch *space) {
    for (size_t which = 0; which < COUNT_OF(comparisons);) {
        relation_kind kind = comparisons[which].ours;
        float own_mass = neighbours_spread(matching, function, kind, space);
        for (; which < COUNT_OF(comparisons) && comparisons[which].ours == kind; which++)
            compare(matching, function, which, own_mass, space);
        neighbours_wipe(space);
    }
}
