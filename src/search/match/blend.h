/* Describes a function together with its callees, and theirs. Another build may have inlined any of them, a wrapper is
 * little but its callee, and functions with the same code mostly differ in what they call. */
#pragma once

#include "search/match/match.h"

typedef struct {
    const function_set *set;
    const int8_t *vectors; /* (count, dimensions): each with its own callees */
    float *scales;         /* what each of those is multiplied by, in a caller */
    float *room;           /* (dimensions), so one thread uses it at a time */
} blender;

/* It borrows the set, and lives in `memory`. Returns whether there was enough of that. */
bool blender_make(blender *out, const function_set *set, arena *memory);
/* vector: (dimensions). It goes in as the function's own, of any length, and comes out as a unit vector. */
void blender_apply(float *vector, const blender *from, size_t function);

/* sum += scale * vector */
void vector_add(float *sum, const int8_t *vector, float scale, size_t dimensions);
float vector_product(const float *a, const float *b, size_t dimensions);
