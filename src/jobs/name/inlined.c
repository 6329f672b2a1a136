/* Lists the callees of a pick that the target's function holds inlined.
 *
 * The known function calls them and the target's does not. That alone could be a change to the source, so the target's
 * must also have the callee's anchors and calls, and a vector that is about as close with it as without. */
#include <math.h>

#include "jobs/name/picks.h"
#include "search/match/blend.h"
#include "search/match/matcher.h"

enum { MOST_REACHED = 64 };
/* What a callee may cost the cosine: if the target's function shows its anchors or calls, and if it has none. These did
 * best in bench/inlined.py on validation projects. */
#define LOSS_WITH_SIGNS 0.05f
#define LOSS_ALONE 0.01f

typedef struct {
    const picks *job;
    uint32_t function, pick;
    uint32_t reached[MOST_REACHED]; /* the pick, and the callees of it and of those that are inlined */
    size_t count;
    float ours[MAX_STORED_DIMENSIONS], theirs[MAX_STORED_DIMENSIONS]; /* `theirs` sums the pick and what is inlined */
} folding;

static uint32_t answer_at(const catalog *known, uint32_t function) {
    return known->first_namesake[known->first_copy[function]];
}

static bool is_called(const folding *held, uint32_t callee) {
    const picks *job = held->job;
    const function_profile *ours = &job->target->profiles[held->function];
    for (size_t i = 0; i < ours->callee_count; i++) {
        const candidate *pick = job->chosen[ours->callees[i]];
        const candidate *first = &job->ranked->candidates[job->ranked->starts[ours->callees[i]]];
        if (!pick && job->ranked->starts[ours->callees[i] + 1] > job->ranked->starts[ours->callees[i]]) pick = first;
        if (pick && answer_at(job->known, pick->reference) == answer_at(job->known, callee)) return true;
    }
    return false;
}

static bool was_reached(const folding *held, uint32_t function) {
    for (size_t i = 0; i < held->count; i++)
        if (answer_at(held->job->known, held->reached[i]) == answer_at(held->job->known, function)) return true;
    return false;
}

/* The anchors and calls of a callee that its caller lacks: those that the target's function has, less half the rest. */
static float count_signs(const folding *held, uint32_t callee) {
    const function_profile *profiles = held->job->known->profiles.items, *theirs = &profiles[callee];
    float signs = 0;
    for (size_t i = 0; i < theirs->anchor_count; i++) {
        anchor each = theirs->anchors[i];
        if (anchor_kind_of(each) == ANCHOR_LABEL || profile_has_anchor(&profiles[held->pick], each)) continue;
        signs += profile_has_anchor(&held->job->target->profiles[held->function], each) ? 1 : -0.5f;
    }
    for (size_t i = 0; i < theirs->callee_count; i++)
        signs += (float)(!was_reached(held, theirs->callees[i]) && is_called(held, theirs->callees[i]));
    return signs;
}

/* Adds a known function to `theirs`, or with a `sign` of -1 takes it out. Returns the cosine with ours. */
static float fold(folding *held, uint32_t function, float sign) {
    const catalog *known = held->job->known;
    size_t width = known->dimensions;
    const int8_t *vector = known->vectors.items + function * width;
    float scale = sqrtf((float)known->profiles.items[function].length) * vector_unit_scale(vector, width);
    vector_add(held->theirs, vector, sign * scale, width);
    return vector_product(held->ours, held->theirs, width) /
           sqrtf(vector_product(held->theirs, held->theirs, width) + 1e-6f);
}

static void reach_callees(folding *held, uint32_t function) {
    const function_profile *profile = &held->job->known->profiles.items[function];
    for (size_t i = 0; i < profile->callee_count && held->count < MOST_REACHED; i++)
        if (!was_reached(held, profile->callees[i])) held->reached[held->count++] = profile->callees[i];
}

void picks_list_inlined(ebm_hit *out, const picks *job, uint32_t function, arena *memory) {
    uint32_t pick = job->chosen[function]->reference;
    if (picks_have_same_code(job, function, pick) || !job->known->profiles.items[pick].callee_count) return;
    folding held = {.job = job, .function = function, .pick = pick, .reached = {pick}, .count = 1};
    size_t width = job->target->dimensions, count = 0;
    const int8_t *vector = job->target->vectors + function * width;
    vector_add(held.ours, vector, vector_unit_scale(vector, width), width);
    float cosine = fold(&held, pick, 1);
    reach_callees(&held, pick);
    const char *names[MOST_REACHED];
    for (size_t i = 1; i < held.count; i++) {
        uint32_t callee = held.reached[i];
        if (is_called(&held, callee)) continue;
        float signs = count_signs(&held, callee), with = fold(&held, callee, 1);
        if (signs < 0 || cosine - with > (signs > 0 ? LOSS_WITH_SIGNS : LOSS_ALONE)) {
            fold(&held, callee, -1);
            continue;
        }
        cosine = with;
        reach_callees(&held, callee);
        if (job->known->symbols.items[callee].name) names[count++] = job->known->symbols.items[callee].name;
    }
    out->inlined = count ? arena_copy(memory, names, count, sizeof *names) : NULL;
    out->inlined_count = out->inlined ? count : 0;
}
