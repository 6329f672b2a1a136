/* Finds the functions of one program among known ones, by vector, anchors and context. Names play no part. */
#pragma once

#include "binary/describe/program.h"

/* The functions of one or more programs, end to end. Callees index the whole set, and no two programs share a unit. */
typedef struct {
    size_t count, dimensions;
    const function_profile *profiles;
    const int8_t *vectors; /* (count, dimensions), from vector_quantise */
} function_set;

/* Compiles a function for each width of vector, and picks one when the program starts. */
#ifdef __x86_64__
#define WIDEST_VECTORS __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

/* Scales a vector so that its largest part is 127. Only its direction is kept. */
void vector_quantise(int8_t *out, const float *vector, size_t dimensions);

typedef struct {
    uint32_t reference; /* index in the reference set */
    float similarity;   /* 0 to 1 */
    float confidence;   /* the probability that both are the same function */
} candidate;

/* Target function i has candidates[starts[i]] up to candidates[starts[i + 1]], best first. */
typedef struct {
    candidate *candidates;
    size_t *starts;
} ranking;

/* The candidates of a function that outlast a stage, and so have a confidence. The networks were fitted with this many
 * rivals. */
enum { KEPT_PAIRS = 12 };

typedef struct {
    size_t top; /* the most candidates to give for a function; it changes none of them */
    /* For each reference function, the copy of it that stands for all, which may be itself. Copies are one answer, not
     * rivals, and only that one is ever a candidate. NULL if there are none. */
    const uint32_t *first_copy;
    /* For each reference function, the first that would give the same name, such as another instance of a Rust
     * function. Those are candidates each, but no rivals. NULL if there are none. */
    const uint32_t *first_namesake;
    const bool *is_instance; /* for each, whether it is one of a template, which may have others like it; or NULL */
    size_t unseen_count;     /* the other functions of the index that the reference was picked from */
    /* For each target function, the reference function that it is known to be, or NO_PIN. Its neighbours lean on such a
     * pair as on a sure match. NULL if there are none. */
    const uint32_t *pins;
    /* For each target function, whether to search for it. The others get only what their neighbours propose. NULL for
     * all. */
    const bool *is_sought;
} rank_options;

#define NO_PIN UINT32_MAX

ebm_status match_rank(ranking *out, const function_set *reference, const function_set *target,
                      const rank_options *options, pool *workers, const ebm_observer *observer, ebm_error *error);
void ranking_free(ranking *ranked);

/* The confidence below which no name is given, unless the user asks. */
#define DEFAULT_MIN_CONFIDENCE 0.8f

/* The confidence that a candidate needs to be picked: if no other function has it yet, and if one has. */
typedef struct {
    float first, again;
} assign_limits;
#define ONE_TO_ONE(least) ((assign_limits){(least), 2})

/* chosen: (target_count), NULL where there is no pick. */
ebm_status match_assign(const candidate **chosen, const ranking *ranked, size_t target_count, assign_limits limits,
                        ebm_error *error);
