/* Which known libraries a program holds. One that is absent still has look-alikes in it, so it must lend no names. */
#pragma once

#include "jobs/name/results.h"
#include "search/index/votes.h"

enum { FULL_VOTE_WORDS = 100 };

/* What a match says for its library. A short function has look-alikes everywhere. */
static inline float presence_vote(const function_profile *ours, const function_profile *theirs, float confidence) {
    return confidence * (float)MIN(MIN(ours->length, theirs->length), FULL_VOTE_WORDS) / FULL_VOTE_WORDS;
}

/* That a function of the program is probably a known one. */
typedef struct {
    const vote *votes; /* for the copies of that one. An input's number is that of its first entry */
    size_t vote_count;
    float weight;
    bool is_explained, is_loaded, is_served; /* by a likelier library; by any build; by one that is closest to it */
} ballot_paper;

typedef struct {
    vote_array votes;
    ARRAY(ballot_paper) papers;
} ballot;

/* ballot.c: one look through the whole index. The caller frees the arrays even after a failure. */
ebm_status ballot_hold(ballot *out, store *kept, const map *first_entries, const function_set *target, pool *workers,
                       ebm_error *error);
/* How much a vote of a paper says for its build above the others: 1, a little or nothing. */
float ballot_closeness(const ballot_paper *paper, const vote *cast);

/* nominees.c: fills an empty catalog with the builds that are closest to the program, of the libraries that may be
 * there. The closest come first. is_sought: (functions), which marks the parts of the program where those may lie. It
 * runs within a transaction. */
ebm_status presence_load(catalog *out, bool *is_sought, store *kept, const program *analysed,
                         const function_set *target, pool *workers, ebm_error *error);

/* The picks that say which libraries are there, whatever threshold the user asks for. */
#define PRESENCE_CONFIDENCE 0.6f

/* confirm.c: takes back the picks in each library that, matched whole, turns out not to be there. chosen: (functions).
 */
ebm_status presence_confirm(const candidate **chosen, const catalog *known, const function_set *target,
                            ebm_error *error);
