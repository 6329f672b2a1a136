/* Aligns runs of functions in link order. A linker drops functions, but keeps the others in their order.
 *
 * One sweep goes up the target and one goes down. Each starts afresh at every function that has a pick, and pairs what
 * follows with the next known function that has the same code. Where one of several twins was dropped, the sweeps
 * differ. Where they agree, no other order fits. */
#include "jobs/name/picks.h"

/* How often such a name is right, as bench/twins.py measures it. */
#define ENCLOSED_CONFIDENCE 0.98f
/* A run goes on across so many known functions that were dropped, and so many of the target's that are new. */
enum { MOST_DROPPED = 16, MOST_ADDED = 4 };

typedef struct {
    const picks *job;
    int64_t step;   /* 1 or -1 */
    int64_t cursor; /* the known function that was paired last, or just outside the catalog */
} sweep;

static bool fits(const picks *job, uint32_t function, uint32_t copy) {
    if (job->chosen[function]) return picks_agree(job, function, copy);
    return picks_have_same_code(job, function, copy) && picks_is_free(job, copy) &&
           picks_callee_balance(job, function, copy) >= 0;
}

static uint32_t next_fit(const sweep *at, uint32_t function) {
    const function_profile *profiles = at->job->known->profiles.items;
    int64_t count = (int64_t)at->job->known->profiles.count, copy = at->cursor + at->step;
    for (size_t dropped = 0; dropped <= MOST_DROPPED && copy >= 0 && copy < count; dropped++, copy += at->step) {
        if (profiles[copy].unit != profiles[MIN(MAX(at->cursor, 0), count - 1)].unit) break;
        if (fits(at->job, function, (uint32_t)copy)) return (uint32_t)copy;
    }
    return NOBODY;
}

/* out: (target's functions), a known function or NOBODY. */
static void run_sweep(uint32_t *out, const picks *job, int64_t step) {
    sweep at = {job, step, step > 0 ? -1 : (int64_t)job->known->profiles.count};
    for (size_t i = 0, count = job->target->count, added = 0; i < count; i++) {
        uint32_t function = (uint32_t)(step > 0 ? i : count - 1 - i);
        uint32_t copy = added <= MOST_ADDED ? next_fit(&at, function) : NOBODY;
        if (job->chosen[function] && copy == NOBODY) copy = job->copies[function];
        added = copy == NOBODY ? added + 1 : 0;
        if (copy != NOBODY) at.cursor = copy;
        out[function] = copy;
    }
}

bool runs_align(picks *job) {
    size_t count = job->target->count;
    uint32_t *up = arena_new(&job->memory, count, sizeof *up), *down = arena_new(&job->memory, count, sizeof *down);
    if (job->memory.failed) return false;
    run_sweep(up, job, 1);
    run_sweep(down, job, -1);
    for (uint32_t i = 0; i < count; i++) {
        /* An archive has a copy of an inline function in each member that uses it. The run shows which was linked. */
        if (job->chosen[i])
            job->copies[i] = up[i] != job->copies[i] ? up[i] : down[i];
        else if (up[i] != NOBODY && up[i] == down[i])
            array_push(&job->claims, (pairing){i, up[i], ENCLOSED_CONFIDENCE});
    }
    return picks_grant(job);
}
