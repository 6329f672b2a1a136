/* Runs the passes that follow the matcher, and keeps track of which function has which name. */
#include "jobs/name/picks.h"

#include <math.h>

#include "search/match/matcher.h"

/* What one pass settles helps the others. Later rounds add next to nothing. */
enum { MOST_ROUNDS = 4 };
/* A second function needs this to get the same name. Just under it, only four in five such names were right. */
#define COPY_CONFIDENCE 0.9f
#define CONTESTED (MAP_ABSENT - 1)

bool picks_agree(const picks *job, uint32_t function, uint32_t copy) {
    const uint32_t *first_copy = job->known->first_copy;
    return job->holders[picks_original(job, copy)] == function ||
           (job->chosen[function] && first_copy[job->chosen[function]->reference] == first_copy[copy]);
}

int picks_callee_balance(const picks *job, uint32_t function, uint32_t copy) {
    const function_profile *ours = &job->target->profiles[function], *theirs = &job->known->profiles.items[copy];
    int balance = 0;
    for (size_t i = 0; ours->callee_count == theirs->callee_count && i < ours->callee_count; i++)
        if (job->chosen[ours->callees[i]]) balance += picks_agree(job, ours->callees[i], theirs->callees[i]) ? 1 : -1;
    return balance;
}

static float similarity_of(const picks *job, size_t function, size_t reference) {
    size_t width = job->target->dimensions;
    const int8_t *ours = job->target->vectors + function * width,
                 *theirs = job->known->vectors.items + reference * width;
    double squares = (double)vector_dot(ours, ours, width) * vector_dot(theirs, theirs, width);
    return (float)(MAX(vector_dot(ours, theirs, width), 0) / sqrt(MAX(squares, 1)));
}

/* A function that has a pick already is a folded body. A folded name that is known takes the place of one that is not.
 */
static void give(picks *job, const pairing *claim) {
    uint32_t function = claim->function, reference = picks_original(job, claim->copy);
    job->holders[reference] = function;
    array_push(&job->granted, *claim);
    uint32_t earlier = job->chosen[function] ? job->chosen[function]->reference : NOBODY;
    if (earlier != NOBODY && job->known->symbols.items[earlier].name) {
        uint32_t *chain = &job->next_folded[earlier];
        job->next_folded[reference] = *chain;
        *chain = reference;
        return;
    }
    job->made[function] = (candidate){reference, similarity_of(job, function, reference), claim->confidence};
    job->chosen[function] = &job->made[function];
    job->copies[function] = claim->copy;
}

bool picks_grant(picks *job) {
    size_t before = job->granted.count;
    map_clear(&job->claimants);
    array_each (claim, &job->claims) {
        uint32_t reference = picks_original(job, claim->copy), rival = map_get(&job->claimants, reference);
        map_put(&job->claimants, reference,
                rival == MAP_ABSENT || rival == claim->function ? claim->function : CONTESTED);
    }
    array_each (claim, &job->claims)
        if (picks_is_free(job, claim->copy) &&
            map_get(&job->claimants, picks_original(job, claim->copy)) == claim->function)
            give(job, claim);
    job->claims.count = 0;
    return job->granted.count > before;
}

static bool allocate(picks *job) {
    size_t count = job->target->count, known_count = job->known->symbols.count;
    job->chosen = arena_new(&job->memory, count, sizeof *job->chosen);
    job->made = arena_new(&job->memory, count, sizeof *job->made);
    job->copies = arena_new(&job->memory, count, sizeof *job->copies);
    job->is_doubted = arena_new(&job->memory, count, sizeof *job->is_doubted);
    job->holders = arena_new(&job->memory, known_count, sizeof *job->holders);
    job->next_folded = arena_new(&job->memory, known_count, sizeof *job->next_folded);
    for (size_t i = 0; !job->memory.failed && i < known_count; i++) job->holders[i] = job->next_folded[i] = NOBODY;
    return !job->memory.failed;
}

static void deduce(picks *job) {
    for (uint32_t i = 0; i < job->target->count; i++) {
        if (!job->chosen[i]) continue;
        job->copies[i] = job->chosen[i]->reference;
        job->holders[job->copies[i]] = i;
        array_push(&job->granted, (pairing){i, job->copies[i], job->chosen[i]->confidence});
    }
    bool has_settled = true;
    for (unsigned round = 0; has_settled && round < MOST_ROUNDS; round++) {
        has_settled = runs_align(job);
        has_settled |= calls_follow(job);
        has_settled |= job->options.is_bold && identical_settle(job, false);
    }
    instances_doubt(job);
    /* A guess comes last, so that nothing is built on it. */
    if (job->options.is_bold) identical_settle(job, true);
}

/* The passes start from the default threshold whatever is asked for, so a threshold only ever adds or hides names. */
ebm_status picks_make(picks *out, const ranking *ranked, const function_set *target, const catalog *known,
                      pick_options options, ebm_error *error) {
    *out = (picks){.options = options, .target = target, .known = known, .ranked = ranked};
    if (!allocate(out)) return fail_memory(error);
    TRY(match_assign(out->chosen, ranked, target->count, (assign_limits){DEFAULT_MIN_CONFIDENCE, COPY_CONFIDENCE},
                     error));
    deduce(out);
    TRY(twins_assign(out, error));
    for (size_t i = 0; i < target->count; i++)
        if (out->chosen[i] && (out->is_doubted[i] || out->chosen[i]->confidence < options.min_confidence))
            out->chosen[i] = NULL;
    bool failed = out->claims.failed || out->granted.failed || out->claimants.failed || out->memory.failed;
    return failed ? fail_memory(error) : EBM_OK;
}

void picks_free(picks *job) {
    array_free(&job->claims);
    array_free(&job->granted);
    map_free(&job->claimants);
    arena_free(&job->memory);
}
