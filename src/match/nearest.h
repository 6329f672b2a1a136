/* The nearest rows by cosine to each of many queries, in one pass over rows that need not be in memory together.
 *
 * Nothing is trained or stored. Each vector is folded to a sketch of 64 bytes, and a kernel multiplies all sketches.
 * A pair's true cosine is worked out only if its sketches come near enough to the last of the query's list, so a few
 * rows at the end of a list may be missed. A query's list depends on it and the rows alone: not on the kernel, the
 * threads or the other queries. */
#ifndef EBM_MATCH_NEAREST_H
#define EBM_MATCH_NEAREST_H

#include "match/match.h"

enum { SKETCH_SIZE = 64, PANEL_QUERIES = 64, STRIP_ROWS = 48 };

/* The sketches of some queries, four parts at a time. */
typedef struct {
    _Alignas(64) uint8_t parts[SKETCH_SIZE / 4][PANEL_QUERIES][4]; /* from 1 to 127: the true part plus SKETCH_BIAS */
    int32_t thresholds[PANEL_QUERIES];
} query_panel;

enum { SKETCH_BIAS = 64 };

typedef struct {
    _Alignas(64) int8_t parts[STRIP_ROWS][SKETCH_SIZE];
    int32_t offsets[STRIP_ROWS]; /* what takes the queries' bias out of a product */
} row_strip;

typedef struct {
    const char *name;
    bool (*is_supported)(void);
    /* Sets bit q of passed[r] if the product of query q and row r, with the offset, is above the query's threshold.
     * With the offset, every product fits in 16 bits. */
    void (*sift)(uint64_t passed[STRIP_ROWS], const query_panel *queries, const row_strip *rows);
    /* `dimensions` is a multiple of SKETCH_SIZE, and `b_sum` is the sum of b. */
    int32_t (*dot)(const int8_t *a, const int8_t *b, int32_t b_sum, size_t dimensions);
} nearest_kernel;

/* Fastest first. The last is the plain reference, and NULL follows it. */
extern const nearest_kernel *const nearest_kernels[];
const nearest_kernel *nearest_best_kernel(void);

/* Whatever the caller needs to know a row by. */
typedef struct {
    uint64_t place, identity;
} row_label;

typedef struct {
    row_label label;
    float cosine;
} neighbour;

typedef struct nearest_search nearest_search;

/* Returns NULL when memory runs out. Set every query, offer the rows, and finish. Vectors are copied. */
nearest_search *nearest_new(size_t query_count, size_t dimensions, size_t top, const nearest_kernel *kernel,
                            pool *workers);
void nearest_set_query(nearest_search *search, size_t query, const int8_t *vector);
/* Both of those, with the best kernel. */
nearest_search *nearest_for(const function_set *queries, size_t top, pool *workers);
void nearest_offer(nearest_search *search, const int8_t *row, row_label label);
void nearest_finish(nearest_search *search);
/* Nearest first. Of equals, the one offered first comes first. */
const neighbour *nearest_list(const nearest_search *search, size_t query, size_t *count);
void nearest_free(nearest_search *search);

#endif
