/* Adds the vectors of callees to a function's own. The weights did best on the validation split. */
#include "search/match/blend.h"

#include <math.h>

#include "search/match/matcher.h"

/* A callee counts by the root of its length, as its words partly cancel, and less if many functions call it. */
#define CALLEE_SHARE 0.7f

WIDEST_VECTORS static void add(float *restrict sum, const int8_t *restrict vector, float scale, size_t dimensions) {
    for (size_t i = 0; i < dimensions; i++) sum[i] += scale * (float)vector[i];
}

WIDEST_VECTORS static float multiply(const float *a, const float *b, size_t dimensions) {
    enum { LANES = 32 };
    float sums[LANES] = {0}, product = 0;
    size_t i = 0;
    for (; i + LANES <= dimensions; i += LANES)
        for (size_t j = 0; j < LANES; j++) sums[j] += a[i + j] * b[i + j];
    for (; i < dimensions; i++) product += a[i] * b[i];
    for (size_t j = 0; j < LANES; j++) product += sums[j];
    return product;
}

void vector_add(float *sum, const int8_t *vector, float scale, size_t dimensions) {
    add(sum, vector, scale, dimensions);
}

float vector_product(const float *a, const float *b, size_t dimensions) {
    return multiply(a, b, dimensions);
}

static float size_of(const float *vector, size_t dimensions) {
    return sqrtf(greater(multiply(vector, vector, dimensions), 1e-12f));
}

static float weight_of(const blender *from, size_t function) {
    return sqrtf((float)from->set->profiles[function].length + 1);
}

/* All callees together never outweigh the function itself. Returns the size of the sum, the function's own being 1. */
static float add_callees(float *vector, const blender *from, size_t function) {
    const function_profile *profile = &from->set->profiles[function];
    size_t dimensions = from->set->dimensions;
    float own_scale = 1 / size_of(vector, dimensions), *sum = memset(from->room, 0, dimensions * sizeof *sum);
    for (const uint32_t *callee = profile->callees; callee && callee < profile->callees + profile->callee_count;
         callee++)
        if (*callee != function) add(sum, from->vectors + *callee * dimensions, from->scales[*callee], dimensions);
    float scale = 1 / hypotf(weight_of(from, function), size_of(sum, dimensions));
    for (size_t i = 0; i < dimensions; i++) vector[i] = own_scale * vector[i] + scale * sum[i];
    return size_of(vector, dimensions);
}

void blender_apply(float *vector, const blender *from, size_t function) {
    float scale = 1 / add_callees(vector, from, function);
    for (size_t i = 0; i < from->set->dimensions; i++) vector[i] *= scale;
}

bool blender_make(blender *out, const function_set *set, arena *memory) {
    size_t count = set->count, dimensions = set->dimensions;
    int8_t *blended = arena_new(memory, count, dimensions);
    float *shares = arena_new(memory, count, sizeof *shares), *scales = arena_new(memory, count, sizeof *scales);
    float *vector = arena_new(memory, dimensions, sizeof *vector);
    *out = (blender){set, set->vectors, scales, arena_new(memory, dimensions, sizeof(float))};
    if (memory->failed) return false;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < set->profiles[i].callee_count; j++) shares[set->profiles[i].callees[j]]++;
    for (size_t i = 0; i < count; i++) {
        if (shares[i] > 0) shares[i] = CALLEE_SHARE * weight_of(out, i) / sqrtf(sqrtf(shares[i]));
        scales[i] = shares[i] * vector_unit_scale(set->vectors + i * dimensions, dimensions);
    }
    for (size_t i = 0; i < count; i++) {
        if (shares[i] == 0) continue;
        add(memset(vector, 0, dimensions * sizeof *vector), set->vectors + i * dimensions, 1, dimensions);
        shares[i] *= add_callees(vector, out, i);
        vector_quantise(blended + i * dimensions, vector, dimensions);
        shares[i] *= vector_unit_scale(blended + i * dimensions, dimensions);
    }
    out->vectors = blended;
    out->scales = shares;
    return true;
}
