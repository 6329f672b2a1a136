/* The state that the files behind ebm_scan share.
 *
 * A function's identity is its number in the fixed build. Functions of the other programs get it by being paired. */
#pragma once

#include "jobs/diff/comparison.h"
#include "jobs/scan/clues.h"
#include "jobs/scan/locate.h"
#include "jobs/scan/region.h"

/* OLD is the vulnerable build, and NEW the fixed one. */
enum { TARGET = SIDES, PROGRAM_COUNT };

typedef struct {
    graph_cache cache;
    trait_index traits;
    uint32_t *identities; /* by function, or MAP_ABSENT; a target's are for the fix at hand */
    import_names imports;
    map strings; /* by steady key: all that its functions use */
} scanned_program;

typedef struct {
    uint32_t changed;      /* the identity of the function that was sought */
    uint32_t root, holder; /* the target's function that was judged, and the one with most of that code */
    ebm_presence presence;
    float fit;             /* from 0 to 1: how much of the changed function's code the target's has */
    float evidence[SIDES]; /* for each build */
    float weight, score;   /* as in clues.h; above 0 is fixed */
    ebm_verdict exactly;   /* if it has the instructions of one build */
    const char *obstacle;  /* to any verdict, or NULL */
    size_t first_witness, witness_count;
} judgement;

static inline bool judgement_is_heard(const judgement *judged) {
    return judged->presence == EBM_FOUND && !judged->obstacle;
}

struct ebm_fix {
    ebm_context *context;
    const char *name; /* or NULL */
    const ebm_program *builds[SIDES];
    ebm_diff *diff;
    scanned_program own[SIDES], *programs[PROGRAM_COUNT];

    ARRAY(uint32_t) changed; /* identities */
    map edited[SIDES];       /* the functions of each build that the other lacks, or has in another form */
    map unsteady;            /* by pair_key of two identities: one build of the caller may have inlined the callee */
    map shifts;              /* noise.c's */
    float rewritten;         /* the share of the functions that changed in shape */
    bool is_recompiled;      /* so many that the compiler or its options changed, and the user has picked none */

    /* For the target at hand. */
    located found;
    bool shares_imports; /* it imports from other libraries too, what the builds do */
    ARRAY(judgement) judgements;
    ARRAY(scan_witness) witnesses;
};

static inline uint64_t pair_key(uint32_t first, uint32_t second) {
    return (uint64_t)first << 32 | second;
}

/* fix.c. The caller closes the zeroed program even after a failure. */
ebm_status scanned_open(scanned_program *out, const program *analysed, ebm_error *error);
void scanned_close(scanned_program *opened);
/* As ebm_fix_learn, but the fix may be empty. `functions` is NULL or as in ebm_fix_options, and `unmet` gets a bit for
 * each of them that the fix lacks. */
ebm_status fix_learn(ebm_fix **out, uint64_t *unmet, ebm_context *context, const ebm_program *const *builds,
                     const char *functions, ebm_error *error);
#define NO_FIX "%.400s: has no function that changed since %.400s, so there is no fix to look for"
enum { MAX_CHOSEN_FUNCTIONS = 64 };

/* scan.c. Fixes of one name lie side by side, and get one verdict. If `is_brief`, a file that lacks a fix's code or
 * cannot be read gets one finding for that fix. */
typedef struct {
    ebm_fix *const *fixes;
    size_t count;
    bool is_brief;
    ebm_finding_visitor *visit;
    void *user;
} scan_request;
ebm_status scan_path(scan_request request, const char *path, const ebm_open_options *options, ebm_error *error);

/* search.c: fills `judgements`, with one or more for each changed function, once `found` is filled. */
ebm_status search_target(ebm_fix *fix, scanned_program *target, ebm_error *error);

/* verdict.c */
typedef struct {
    ebm_verdict verdict;
    const char *reason;
} ruling;
ruling rule_on_file(const ebm_fix *fix);
ruling rule_on_function(const ebm_fix *fix, const judgement *judged, ebm_verdict of_file);

/* These yield false if memory ran out. */

/* Compilers seldom make several copies of a longer function. */
enum { MOST_INLINED_WORDS = 250 };
/* regions.c. out: (count), zeroed, for the first programs, from their functions `roots`. */
bool regions_build(region *out, ebm_fix *fix, const uint32_t *roots, unsigned count);

/* noise.c. The first learns from the two regions of each changed function what moved throughout the program. The second
 * takes that out of some regions, and gives the builds' fields the target's offsets. */
bool noise_learn(ebm_fix *fix, region *regions);
bool noise_remove(region *regions, unsigned count, const ebm_fix *fix);

/* witnesses.c: adds the witnesses of the function `out->changed` to the fix's, and sets `fit` and `holder`. */
bool witnesses_find(judgement *out, ebm_fix *fix, const region *regions, unsigned count);

/* judge.c. Judges the target's function `found`, which stands for the function `root`. That is the function `changed`,
 * or one that calls it. With NO_FUNCTION for `found` it only finds the witnesses, and says whether there was noise. */
bool judge(judgement *out, bool *has_noise, ebm_fix *fix, uint32_t changed, uint32_t root, uint32_t found);
/* Gives each of the fix's judgements its weight, evidence and score. */
void judgements_score(ebm_fix *fix);

/* kinship.c. */
bool calls(const program *within, uint32_t caller, uint32_t callee);
/* Whether a function is one that the compiler adds to every program. */
bool is_start_up_code(const program *within, uint32_t number);
/* Whether the target's `function` could hardly be taken for `identity` by chance. */
bool is_telling(const ebm_fix *fix, uint32_t identity, uint32_t function);
/* Whether the target's function calls, or is called by, a telling one, as `identity` is. */
bool has_telling_kin(const ebm_fix *fix, uint32_t identity, uint32_t function);
/* Whether the target plainly has the fixed build's code, or a fair part of it. */
bool holds_library(const ebm_fix *fix);
