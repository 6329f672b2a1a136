#include "match/nearest.h"

#include <math.h>
#include <string.h>

#include "base/arena.h"
#include "base/array.h"

/* The rows that are held at once. They should stay in the cache while each panel passes over them. */
enum { BATCH_STRIPS = 64, BATCH_ROWS = BATCH_STRIPS * STRIP_ROWS };
/* The lengths of sketches. Rounding adds at most 4 to each, and the product must stay below 32,768. */
enum { QUERY_LENGTH = 120, ROW_LENGTH = 240 };
/* How far below the last of a list a sketch's cosine may lie: in standard errors of folding, and for rounding. */
#define FOLDING_ERRORS 2.2f
#define ROUNDING_ERROR 0.01f

typedef struct {
    float scale; /* what makes it a unit vector */
    int32_t sum;
    size_t found;
    bool is_sketched; /* otherwise its sketch says too little, and every row is compared in full */
} query_state;

struct nearest_search {
    const nearest_kernel *kernel;
    pool *workers;
    size_t query_count, dimensions, width, top, held; /* `width` is `dimensions` padded with zeros */
    float folding_error;
    int8_t *queries, *rows; /* (query_count, width) and (BATCH_ROWS, width) */
    query_state *states;
    query_panel *panels;
    neighbour *lists; /* (query_count, top) */
    row_strip *strips;
    row_label labels[BATCH_ROWS];
    float row_scales[BATCH_ROWS];
    uint64_t unsketched[BATCH_STRIPS]; /* a bit for each row that must be compared in full */
    arena memory;
};

static void *aligned_new(arena *memory, size_t count, size_t item_size) {
    enum { ALIGNMENT = 64 };
    char *start = arena_new(memory, count + ALIGNMENT / item_size + 1, item_size);
    return start ? start + -(uintptr_t)start % ALIGNMENT : NULL;
}

static size_t groups_of(size_t count, size_t size) {
    return (count + size - 1) / size;
}

nearest_search *nearest_new(size_t query_count, size_t dimensions, size_t top, const nearest_kernel *kernel,
                            pool *workers) {
    nearest_search *search = calloc(1, sizeof *search);
    if (!search) return NULL;
    search->kernel = kernel;
    search->workers = workers;
    search->query_count = query_count;
    search->dimensions = dimensions;
    search->width = groups_of(dimensions, SKETCH_SIZE) * SKETCH_SIZE;
    search->top = MAX(top, 1);
    search->folding_error = sqrtf(1.0f / SKETCH_SIZE - 1.0f / (float)search->width);
    arena *memory = &search->memory;
    search->queries = aligned_new(memory, query_count, search->width);
    search->rows = aligned_new(memory, BATCH_ROWS, search->width);
    search->states = arena_new(memory, query_count, sizeof *search->states);
    search->panels = aligned_new(memory, groups_of(query_count, PANEL_QUERIES), sizeof *search->panels);
    search->lists = arena_new(memory, query_count, search->top * sizeof *search->lists);
    search->strips = aligned_new(memory, BATCH_STRIPS, sizeof *search->strips);
    if (memory->failed) {
        nearest_free(search);
        return NULL;
    }
    for (size_t spare = query_count; spare % PANEL_QUERIES; spare++)
        search->panels[spare / PANEL_QUERIES].thresholds[spare % PANEL_QUERIES] = INT32_MAX;
    return search;
}

void nearest_free(nearest_search *search) {
    if (!search) return;
    arena_free(&search->memory);
    free(search);
}

typedef struct {
    float scale;      /* what makes the vector a unit vector */
    int32_t sum;      /* of the sketch's parts */
    bool is_faithful; /* the vector did not cancel out, and no part was cut down to the limit */
} sketch_facts;

WIDEST_VECTORS static sketch_facts sketch(int8_t *restrict out, const int8_t *restrict vector, size_t width, int length,
                                          int limit) {
    int32_t folded[SKETCH_SIZE] = {0}, squares = 0, folded_squares = 0, sum = 0, cut = 0;
    for (size_t start = 0; start < width; start += SKETCH_SIZE)
        for (size_t i = 0; i < SKETCH_SIZE; i++) folded[i] = vector[start + i] - folded[i];
    for (size_t i = 0; i < width; i++) squares += vector[i] * vector[i];
    for (size_t i = 0; i < SKETCH_SIZE; i++) folded_squares += folded[i] * folded[i];
    int32_t factor = (int32_t)((float)(length << 16) / sqrtf((float)MAX(folded_squares, 1)));
    for (size_t i = 0; i < SKETCH_SIZE; i++) {
        int32_t part = (folded[i] * factor + (1 << 15)) >> 16;
        cut += abs(part) > limit;
        part = MAX(part, -limit);
        part = MIN(part, limit);
        out[i] = (int8_t)part;
        sum += part;
    }
    return (sketch_facts){1 / sqrtf((float)MAX(squares, 1)), sum, !cut && 3 * folded_squares >= squares};
}

void nearest_set_query(nearest_search *search, size_t query, const int8_t *vector) {
    int8_t *kept = memcpy(search->queries + query * search->width, vector, search->dimensions), parts[SKETCH_SIZE];
    query_state *state = &search->states[query];
    query_panel *panel = &search->panels[query / PANEL_QUERIES];
    sketch_facts facts = sketch(parts, kept, search->width, QUERY_LENGTH, SKETCH_BIAS - 1);
    *state = (query_state){.scale = facts.scale, .is_sketched = facts.is_faithful};
    for (size_t i = 0; i < search->dimensions; i++) state->sum += vector[i];
    for (size_t i = 0; i < SKETCH_SIZE; i++)
        panel->parts[i / 4][query % PANEL_QUERIES][i % 4] = (uint8_t)(parts[i] + SKETCH_BIAS);
    panel->thresholds[query % PANEL_QUERIES] = INT16_MIN;
}

nearest_search *nearest_for(const function_set *queries, size_t top, pool *workers) {
    nearest_search *search = nearest_new(queries->count, queries->dimensions, top, nearest_best_kernel(), workers);
    for (size_t i = 0; search && i < queries->count; i++)
        nearest_set_query(search, i, queries->vectors + i * queries->dimensions);
    return search;
}

static void sketch_strip(void *context, size_t strip, unsigned worker) {
    (void)worker;
    nearest_search *search = context;
    row_strip *made = &search->strips[strip];
    search->unsketched[strip] = 0;
    for (size_t i = 0, row = strip * STRIP_ROWS; i < STRIP_ROWS && row < search->held; i++, row++) {
        sketch_facts facts =
            sketch(made->parts[i], search->rows + row * search->width, search->width, ROW_LENGTH, INT8_MAX);
        made->offsets[i] = -SKETCH_BIAS * facts.sum;
        search->row_scales[row] = facts.scale;
        search->unsketched[strip] |= (uint64_t)!facts.is_faithful << i;
    }
}

static void admit(nearest_search *search, size_t query, size_t row, float cosine) {
    query_state *state = &search->states[query];
    neighbour *list = search->lists + query * search->top;
    state->found += state->found < search->top;
    size_t place = state->found - 1;
    for (; place && list[place - 1].cosine < cosine; place--) list[place] = list[place - 1];
    list[place] = (neighbour){search->labels[row], cosine};
    if (state->found < search->top || !state->is_sketched) return;
    /* The nearer two vectors are, the less folding changes their cosine. */
    float last = list[search->top - 1].cosine;
    float least = last - FOLDING_ERRORS * search->folding_error * (1 - last * last) - ROUNDING_ERROR;
    search->panels[query / PANEL_QUERIES].thresholds[query % PANEL_QUERIES] =
        (int32_t)(least * QUERY_LENGTH * ROW_LENGTH);
}

static void scan_panel(void *context, size_t panel, unsigned worker) {
    (void)worker;
    nearest_search *search = context;
    size_t width = search->width, top = search->top;
    uint64_t all = UINT64_MAX >> (PANEL_QUERIES - MIN(PANEL_QUERIES, search->query_count - panel * PANEL_QUERIES));
    for (size_t first = 0; first < search->held; first += STRIP_ROWS) {
        uint64_t passed[STRIP_ROWS], pending = 0;
        search->kernel->sift(passed, &search->panels[panel], &search->strips[first / STRIP_ROWS]);
        for (uint64_t left = search->unsketched[first / STRIP_ROWS]; left; left &= left - 1)
            passed[__builtin_ctzll(left)] = all;
        for (size_t i = 0; i < MIN(STRIP_ROWS, search->held - first); i++) pending |= (uint64_t)(passed[i] != 0) << i;
        while (pending) {
            size_t i = (size_t)__builtin_ctzll(pending), row = first + i;
            size_t query = panel * PANEL_QUERIES + (size_t)__builtin_ctzll(passed[i]);
            passed[i] &= passed[i] - 1;
            pending &= pending - (passed[i] == 0);
            const query_state *state = &search->states[query];
            int32_t dot =
                search->kernel->dot(search->rows + row * width, search->queries + query * width, state->sum, width);
            float cosine = (float)dot * search->row_scales[row] * state->scale;
            if (state->found < top || cosine > search->lists[query * top + top - 1].cosine)
                admit(search, query, row, cosine);
        }
    }
}

void nearest_finish(nearest_search *search) {
    pool_run(search->workers, groups_of(search->held, STRIP_ROWS), sketch_strip, search);
    pool_run(search->workers, groups_of(search->query_count, PANEL_QUERIES), scan_panel, search);
    search->held = 0;
}

void nearest_offer(nearest_search *search, const int8_t *row, row_label label) {
    memcpy(search->rows + search->held * search->width, row, search->dimensions);
    search->labels[search->held++] = label;
    if (search->held == BATCH_ROWS) nearest_finish(search);
}

const neighbour *nearest_list(const nearest_search *search, size_t query, size_t *count) {
    *count = search->states[query].found;
    return search->lists + query * search->top;
}
