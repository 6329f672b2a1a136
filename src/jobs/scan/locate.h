/* Finds the functions of a known build in another build of the same code, without the model.
 *
 * A scan needs only a few functions, in each of many files and for each of many fixes. Embedding a file takes several
 * times as long as all else that a scan does with it, and two builds of one library share enough to do without. */
#pragma once

#include "base/map.h"
#include "binary/describe/program.h"

typedef struct {
    uint32_t owner; /* a function, or the key of a trait */
    float weight;
} weighted;

/* A function's traits are its anchors, and the words and pairs of words of its sentence. Each weighs by its rarity in
 * the program, and those of a function make a unit vector. */
typedef struct {
    const program *analysed;
    weighted *traits, *holders; /* by function and then by key, and the other way about */
    size_t *trait_starts;       /* (functions + 1) */
    map runs;                   /* by key: where its holders start; a weight of 0 ends them */
    uint32_t *callers;
    size_t *caller_starts; /* (functions + 1) */
    arena memory;
} trait_index;

/* traits.c. The caller frees the zeroed index even after a failure, which is a lack of memory. */
bool traits_index(trait_index *out, const program *analysed);
void traits_free(trait_index *index);
/* A cosine. */
float traits_similarity(const trait_index *known, uint32_t function, const trait_index *sought, uint32_t other);

enum { KNOWN, SOUGHT, LOOKALIKES = 4 };

/* A zeroed one is empty. */
typedef struct {
    uint32_t *partners[2];              /* by function of each program: that of the other, or UINT32_MAX */
    float *similarities;                /* by known function: to its partner */
    weighted (*lookalikes)[LOOKALIKES]; /* by known function: the most similar, in order; a weight of 0 ends them */
    arena memory;
} located;

/* locate.c. False if memory ran out. */
bool locate(located *out, const trait_index *known, const trait_index *sought);
void located_free(located *found);
