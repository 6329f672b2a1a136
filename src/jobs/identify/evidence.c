/* Another implementation of the same algorithm matches function by function, but lacks the library's strings, its
 * helpers and the rest of each object. So what is missing weighs as well as what is shared. */
#include <math.h>

#include "jobs/identify/fitted.h"
#include "jobs/identify/identify.h"

enum { MOST_WORDS = 60, NEARBY = 8 };
/* A program is there whole or not at all. Less than this is code that two programs have in common. */
#define LEAST_PROGRAM_COVERAGE 0.6f

typedef struct {
    version_match *held;
    const catalog *known;
    const identify_target *sought;
    const uint32_t *places;
    map counted; /* an anchor counts once, for the first function that has it */
    map expected;
} clue_gatherer;

static void count_anchors(finding *found, clue_gatherer *work, const function_profile *theirs,
                          const function_profile *ours) {
    float *evidence = found->evidence;
    for (size_t i = 0; i < theirs->anchor_count; i++) {
        anchor key = theirs->anchors[i];
        if (anchor_kind_of(key) == ANCHOR_CONSTANT) {
            if (set_add(&work->counted, key))
                evidence[has_anchor(ours, key) ? EBM_SHARED_CONSTANTS : EBM_MISSING_CONSTANTS]++;
        } else if (anchor_kind_of(key) == ANCHOR_STRING) {
            bool is_missing = !set_has(&work->sought->strings, key);
            if (is_missing)
                evidence[EBM_MISSING_STRINGS] += (float)set_add(&work->counted, key);
            else if (has_anchor(ours, key))
                evidence[EBM_SHARED_STRINGS] += (float)set_add(&work->counted, key);
        }
    }
    for (size_t i = 0; i < ours->anchor_count; i++)
        if (anchor_kind_of(ours->anchors[i]) == ANCHOR_STRING && !set_has(&work->held->marks.set, ours->anchors[i]))
            evidence[EBM_FOREIGN_STRINGS] += (float)set_add(&work->counted, ours->anchors[i]);
}

static uint32_t place_of(const clue_gatherer *work, size_t function) {
    return work->places[work->known->first_copy[function]];
}

static void count_calls(float *evidence, const clue_gatherer *work, const function_profile *theirs,
                        const function_profile *ours) {
    for (size_t i = 0; i < theirs->callee_count; i++) {
        uint32_t place = place_of(work, theirs->callees[i]);
        bool is_called = false;
        for (size_t j = 0; j < ours->callee_count; j++) is_called |= ours->callees[j] == place;
        evidence[EBM_SHARED_CALLS] += (float)is_called;
        evidence[EBM_MISSING_CALLS] += (float)(place == MAP_ABSENT);
    }
}

static void count_neighbour(float *evidence, const clue_gatherer *work, uint32_t reference, size_t function) {
    const function_profile *profiles = work->known->profiles.items;
    if (reference + 1 == work->known->profiles.count || profiles[reference + 1].unit != profiles[reference].unit)
        return;
    uint32_t place = place_of(work, reference + 1);
    bool is_near = place != MAP_ABSENT && MAX(place, function) - MIN(place, function) <= NEARBY;
    evidence[is_near ? EBM_SHARED_NEIGHBOURS : EBM_MISSING_NEIGHBOURS]++;
}

static void expect_strings(clue_gatherer *work, const function_profile *profile) {
    for (size_t i = 0; i < profile->anchor_count; i++) {
        anchor key = profile->anchors[i];
        if (anchor_kind_of(key) == ANCHOR_STRING && !set_has(&work->sought->strings, key) &&
            set_add(&work->expected, key))
            array_push(&work->held->missing, key);
    }
}

/* Each side has a string that the other lacks altogether, and they share none. Two such matches side by side can lend
 * each other a call and a neighbour, so those do not save one whose constants differ too. */
static bool is_chance(const finding *found) {
    const float *clues = found->evidence;
    if (clues[EBM_SHARED_STRINGS] > 0 || clues[EBM_MISSING_STRINGS] == 0 || clues[EBM_FOREIGN_STRINGS] == 0)
        return false;
    return clues[EBM_MISSING_CONSTANTS] > 2 * clues[EBM_SHARED_CONSTANTS] ||
           clues[EBM_SHARED_CONSTANTS] + clues[EBM_SHARED_CALLS] + clues[EBM_SHARED_NEIGHBOURS] == 0;
}

bool evidence_gather(version_match *held, const matched_build *pairs) {
    const library_build *loaded = pairs->loaded;
    const identify_target *sought = pairs->sought;
    const uint32_t *counterparts = pairs->counterparts;
    const function_profile *profiles = loaded->known.profiles.items;
    clue_gatherer work = {.held = held, .known = &loaded->known, .sought = sought, .places = pairs->places};
    size_t kept = 0;
    for (size_t number = 0; number < held->findings.count; number++) {
        finding *each = &held->findings.items[number];
        size_t function = each->match.function;
        const function_profile *theirs = &profiles[counterparts[function]],
                               *ours = &sought->functions.profiles[function];
        each->evidence[EBM_SHARED_WORDS] =
            each->match.hit.confidence * (float)MIN(MIN(theirs->length, ours->length), MOST_WORDS);
        count_anchors(each, &work, theirs, ours);
        count_calls(each->evidence, &work, theirs, ours);
        count_neighbour(each->evidence, &work, counterparts[function], function);
        expect_strings(&work, theirs);
        for (size_t i = 0; i < theirs->callee_count; i++)
            if (!loaded->is_runtime.items[theirs->callees[i]]) expect_strings(&work, &profiles[theirs->callees[i]]);
        if (!is_chance(each)) held->findings.items[kept++] = *each;
    }
    held->findings.count = kept;
    bool failed = work.counted.failed || work.expected.failed || held->missing.failed;
    map_free(&work.counted);
    map_free(&work.expected);
    return !failed;
}

float evidence_weigh(size_t evidence[EBM_CLUE_COUNT], const version_match *held, const bool *excluded) {
    size_t own_count = 0;
    array_each (each, &held->findings) own_count += !excluded || !excluded[each->match.function];
    float percent = 100 * (float)own_count / (float)MAX(held->function_count, 1);
    float logit = fitted_presence.shared_percent * log1pf(percent) + fitted_presence.bias;
    for (size_t kind = 0; kind < EBM_CLUE_COUNT; kind++) {
        double sum = 0;
        array_each (each, &held->findings)
            if (!excluded || !excluded[each->match.function]) sum += each->evidence[kind];
        evidence[kind] = (size_t)sum;
        logit += fitted_presence.clues[kind] * log1pf((float)evidence[kind]);
    }
    if (!evidence[EBM_SHARED_WORDS] || (held->is_program && version_match_coverage(held) < LEAST_PROGRAM_COVERAGE))
        return 0;
    return 1 / (1 + expf(-logit));
}
