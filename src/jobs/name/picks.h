/* The one way from a ranking to names, for `match` and for `name`.
 *
 * The matcher's sure pairs come first. It cannot choose among functions that have the same code, such as the instances
 * of a template, so further passes settle those by where they lie and by what calls them. */
#pragma once

#include "search/index/catalog.h"

#define NOBODY UINT32_MAX

typedef struct {
    uint32_t function, copy; /* of the target; of the catalog, where it need not be a first copy */
    float confidence;
} pairing;

typedef struct {
    float min_confidence;
    bool is_bold; /* whether identical code will do without a caller or a neighbour, even if it has a few twins */
} pick_options;

typedef struct {
    pick_options options;
    const function_set *target;
    const catalog *known;
    const ranking *ranked;
    /* By function of the target. */
    const candidate **chosen; /* or NULL */
    candidate *made;          /* room for a pick that is not the ranking's */
    uint32_t *copies;         /* which copy of its pick it is */
    /* By known function. */
    uint32_t *holders;     /* the function of the target that it is, or NOBODY */
    uint32_t *next_folded; /* a chain from a pick through the others that one body stands for, up to NOBODY */

    ARRAY(pairing) claims, granted;
    size_t followed_count; /* of `granted`, whose calls have been followed */
    map claimants;
    arena memory;
} picks;

/* Fills `chosen`. `out` borrows the rest, and needs picks_free even on failure. */
ebm_status picks_make(picks *out, const ranking *ranked, const function_set *target, const catalog *known,
                      pick_options options, ebm_error *error);
void picks_free(picks *job);

/* twins.c: lists in `memory` the other names of a function that has a named pick. */
void picks_list_alternatives(ebm_hit *out, const picks *job, uint32_t function, arena *memory);
/* inlined.c: the same for the callees of its pick that it holds inlined. */
void picks_list_inlined(ebm_hit *out, const picks *job, uint32_t function, arena *memory);

/* What the passes share. */

/* The known function that stands for a copy. Copies within one unit are separate functions, which a program may have
 * each of. Those in other members or builds are one. */
static inline uint32_t picks_original(const picks *job, uint32_t copy) {
    uint32_t first = job->known->first_copy[copy];
    return job->known->profiles.items[first].unit == job->known->profiles.items[copy].unit ? copy : first;
}

static inline bool picks_is_free(const picks *job, uint32_t copy) {
    return job->holders[picks_original(job, copy)] == NOBODY;
}

static inline bool picks_have_same_code(const picks *job, uint32_t function, uint32_t copy) {
    return job->target->profiles[function].fingerprint == job->known->profiles.items[copy].fingerprint;
}

/* Whether a function of the target has been picked for a known one, or for any of its copies. */
bool picks_agree(const picks *job, uint32_t function, uint32_t copy);
/* For the same code: the calls that bear a pair out, less those that go elsewhere. */
int picks_callee_balance(const picks *job, uint32_t function, uint32_t copy);
/* Grants the claims to known functions that are free and that no two functions want. Returns whether there was one. */
bool picks_grant(picks *job);

/* The passes, each in its file. They claim and grant, and return whether they settled anything. */
bool runs_align(picks *job);
bool calls_follow(picks *job);
bool identical_settle(picks *job, bool may_guess);
/* Picks from the candidates that are left. */
ebm_status twins_assign(picks *job, ebm_error *error);

/* Twins have the same code and callees under other names, as atoi and atol do. */
bool twins_are(const catalog *known, uint32_t a, uint32_t b);
/* Whether a known function's name may stand for that many twins. */
bool twins_may_stand_for(const catalog *known, uint32_t function, size_t count);
