/* The hits of a search, and the known functions that they point into. */
#pragma once

#include "binary/types/types.h"
#include "core/embed.h"
#include "core/program.h"
#include "core/reference.h"
#include "jobs/name/picks.h"

typedef struct {
    ebm_hit shown;
    uint32_t known; /* its function in the catalog, or NO_KNOWN */
} found_hit;

#define NO_KNOWN UINT32_MAX

typedef struct {
    uint64_t address; /* in the target's image */
    uint64_t room;    /* up to the end of its segment */
    ebm_variable shown;
    type_id type;
    bool is_stated; /* the target has a symbol for it */
} found_variable;

struct ebm_results {
    const ebm_reference *reference;
    const catalog *known; /* a binary's, or `shortlisted` */
    catalog shortlisted;
    size_t first_function, function_count; /* those of the target that have hits */
    size_t shown_count;                    /* hits past this rank are only runners-up */
    size_t *starts;                        /* the i-th has hits[starts[i]] up to hits[starts[i + 1]] */
    ARRAY(found_hit) hits;
    bool has_origins; /* ebm_name made it */
    /* Only results with names have these three. */
    type_table types;    /* for the target's ABI */
    type_id *prototypes; /* by function */
    ARRAY(found_variable) variables;
    arena memory;
};

/* These two fill the hits, which have no sources yet. This one takes all candidates of `function_count` ranked
 * functions from `first` on. */
ebm_status results_gather(ebm_results *results, const ranking *ranked, size_t first, ebm_error *error);
/* Takes the picks that have a name, each with its alternatives and its runner-up. Where `others`, which may be NULL,
 * has a name for a function, that stands in place of the pick's. */
ebm_status results_gather_names(ebm_results *results, const picks *picked, const ebm_hit *others, ebm_error *error);
/* `kept` is the store that the known functions were shortlisted from, or NULL. */
ebm_status results_add_sources(ebm_results *results, store *kept, ebm_error *error);

/* lending.c: adds prototypes, source files, comments and variables to results that have names. With an index, it runs
 * within a transaction of `kept`. */
ebm_status results_add_details(ebm_results *results, const ebm_program *target, float min_confidence, store *kept,
                               ebm_error *error);
/* What a declaration calls a symbol. */
const char *results_identifier(char room[MAX_IDENTIFIER + 1], const char *name);

/* What stands behind the hits of `results`, for a report that explains them. Each `hit` must come from `results`. */
typedef enum { KNOWN_CALLEE, KNOWN_CALLER, KNOWN_NEIGHBOUR } known_link;
/* The anchors and sizes of the known function. */
const function_profile *results_profile(const ebm_results *results, const ebm_hit *hit);
/* Whether the known function of `other` is a callee or a caller of that of `hit`, or lies right beside it. */
bool results_are_linked(const ebm_results *results, const ebm_hit *hit, known_link link, const ebm_hit *other);
/* The best candidate for a function besides its first hit, or NULL. It may have no name. */
const ebm_hit *results_runner_up(const ebm_results *results, size_t function);
