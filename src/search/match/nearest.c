/* Sketches rows in batches, and keeps each query's nearest. */
#include "search/match/nearest.h"

#include <math.h>
#include <string.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"

/* The rows that are held at once. They should stay in the cache while each panel passes over them. */
enum { BATCH_STRIPS = 48, BATCH_ROWS = BATCH_STRIPS * STRIP_ROWS };
/* The lengths of sketches. Rounding adds at most 4 to each, and the product must stay below 32,768. */
enum { QUERY_LENGTH = 120, ROW_LENGTH = 240 };
/* How far below the last of a list a sketch's cosine may lie: in standard errors of folding, and for rounding. */
#define THOROUGH_ERRORS 2.0f
#define APPROXIMATE_ERRORS 0.4f
#define ROUNDING_ERROR 0.01f

typedef struct {
    float scale; /* what makes it a unit vector */
    float last;  /* the cosine that a row must pass to enter its list */
    int32_t sum;
    bool is_sketched; /* otherwise its sketch says too little, and every row is compared in full */
    size_t found;
} query_state;

typedef struct {
    row_strip strips[BATCH_STRIPS];
    uint64_t unsketched[BATCH_STRIPS]; /* a bit for each row that must be compared in full */
    float scales[BATCH_ROWS];
    row_label labels[BATCH_ROWS];
    int8_t *rows; /* (BATCH_ROWS, width) */
    size_t count;
} row_batch;

struct nearest_search {
    const nearest_kernel *kernel;
    pool *workers;
    size_t query_count, dimensions, width, top; /* `width` is `dimensions` padded with zeros */
    float margin;
    int8_t *queries; /* (query_count, width) */
    query_state *states;
    query_panel *panels;
    neighbour *lists; /* (query_count, top) */
    row_batch *scanned, *filled;
    row_source *source; /* NULL once it has run dry */
    void *user;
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

typedef struct {
    float scale;      /* what makes the vector a unit vector */
    int32_t sum;      /* of the sketch's parts */
    bool is_faithful; /* the vector did not cancel out, and no part was cut down to the limit */
} sketch_facts;

WIDEST_VECTORS static sketch_facts sketch(int8_t *restrict out, const int8_t *restrict vector, size_t width, int length,
                                          int16_t limit) {
    /* Parts stay within 16 bits, which doubles the lanes. */
    int16_t folded[SKETCH_SIZE] = {0}, sum = 0, cut = 0;
    int32_t squares = 0, folded_squares = 0;
    for (size_t start = 0; start < width; start += SKETCH_SIZE)
        for (size_t i = 0; i < SKETCH_SIZE; i++) folded[i] = (int16_t)(vector[start + i] - folded[i]);
    for (size_t i = 0; i < width; i++) squares += (int16_t)vector[i] * (int16_t)vector[i];
    for (size_t i = 0; i < SKETCH_SIZE; i++) folded_squares += folded[i] * folded[i];
    int32_t factor = (int32_t)((float)(length << 16) / sqrtf((float)MAX(folded_squares, 1)));
    for (size_t i = 0; i < SKETCH_SIZE; i++) {
        int16_t part = (int16_t)((folded[i] * factor + (1 << 15)) >> 16), kept = MAX(part, (int16_t)-limit);
        kept = MIN(kept, limit);
        cut = (int16_t)(cut | (part ^ kept));
        out[i] = (int8_t)kept;
        sum = (int16_t)(sum + kept);
    }
    return (sketch_facts){1 / sqrtf((float)MAX(squares, 1)), sum, !cut && 3 * folded_squares >= squares};
}

static void set_query(nearest_search *search, size_t query, const int8_t *vector) {
    int8_t *kept = memcpy(search->queries + query * search->width, vector, search->dimensions), parts[SKETCH_SIZE];
    query_state *state = &search->states[query];
    query_panel *panel = &search->panels[query / PANEL_QUERIES];
    sketch_facts facts = sketch(parts, kept, search->width, QUERY_LENGTH, SKETCH_BIAS - 1);
    *state = (query_state){.scale = facts.scale, .last = -INFINITY, .is_sketched = facts.is_faithful};
    for (size_t i = 0; i < search->dimensions; i++) state->sum += vector[i];
    for (size_t i = 0; i < SKETCH_SIZE; i++)
        panel->parts[i / 4][query % PANEL_QUERIES][i % 4] = (uint8_t)(parts[i] + SKETCH_BIAS);
    panel->thresholds[query % PANEL_QUERIES] = INT16_MIN;
}

static row_batch *batch_new(arena *memory, size_t width) {
    row_batch *made = aligned_new(memory, 1, sizeof *made);
    if (made) made->rows = aligned_new(memory, BATCH_ROWS, width);
    return made;
}

static const nearest_kernel *best_kernel(void) {
    const nearest_kernel *const *kernel = nearest_kernels;
    while (!(*kernel)->is_supported()) kernel++;
    return *kernel;
}

nearest_search *nearest_new(const function_set *queries, nearest_options options, pool *workers) {
    nearest_search *search = malloc(sizeof *search);
    if (!search) return NULL;
    size_t count = queries->count, width = groups_of(queries->dimensions, SKETCH_SIZE) * SKETCH_SIZE;
    float folding_error = sqrtf(1.0f / SKETCH_SIZE - 1.0f / (float)width);
    *search =
        (nearest_search){.kernel = options.kernel ? options.kernel : best_kernel(),
                         .workers = workers,
                         .query_count = count,
                         .dimensions = queries->dimensions,
                         .width = width,
                         .top = MAX(options.top, 1),
                         .margin = folding_error * (options.is_approximate ? APPROXIMATE_ERRORS : THOROUGH_ERRORS)};
    arena *memory = &search->memory;
    search->queries = aligned_new(memory, count, width);
    search->states = arena_new(memory, count, sizeof *search->states);
    search->panels = aligned_new(memory, groups_of(count, PANEL_QUERIES), sizeof *search->panels);
    search->lists = arena_new(memory, count, search->top * sizeof *search->lists);
    search->scanned = batch_new(memory, width);
    search->filled = batch_new(memory, width);
    if (memory->failed) {
        nearest_free(search);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) set_query(search, i, queries->vectors + i * queries->dimensions);
    for (size_t spare = count; spare % PANEL_QUERIES; spare++)
        search->panels[spare / PANEL_QUERIES].thresholds[spare % PANEL_QUERIES] = INT32_MAX;
    return search;
}

void nearest_free(nearest_search *search) {
    if (!search) return;
    arena_free(&search->memory);
    free(search);
}

void nearest_offer(nearest_search *search, const int8_t *row, row_label label) {
    row_batch *to = search->filled;
    size_t number = to->count++, strip = number / STRIP_ROWS, place = number % STRIP_ROWS;
    const int8_t *kept = memcpy(to->rows + number * search->width, row, search->dimensions);
    sketch_facts facts = sketch(to->strips[strip].parts[place], kept, search->width, ROW_LENGTH, INT8_MAX);
    to->strips[strip].offsets[place] = -SKETCH_BIAS * facts.sum;
    to->unsketched[strip] = (place ? to->unsketched[strip] : 0) | (uint64_t)!facts.is_faithful << place;
    to->scales[number] = facts.scale;
    to->labels[number] = label;
}

static void admit(nearest_search *search, size_t query, neighbour found) {
    query_state *state = &search->states[query];
    neighbour *list = search->lists + query * search->top;
    state->found += state->found < search->top;
    size_t place = state->found - 1;
    for (; place && list[place - 1].cosine < found.cosine; place--) list[place] = list[place - 1];
    list[place] = found;
    if (state->found < search->top) return;
    float last = state->last = list[search->top - 1].cosine;
    /* The nearer two vectors are, the less folding changes their cosine. */
    float least = last - search->margin * (1 - last * last) - ROUNDING_ERROR;
    if (state->is_sketched)
        search->panels[query / PANEL_QUERIES].thresholds[query % PANEL_QUERIES] =
            (int32_t)(least * QUERY_LENGTH * ROW_LENGTH);
}

static void scan_panel(nearest_search *search, size_t panel) {
    const row_batch *rows = search->scanned;
    size_t width = search->width, first_query = panel * PANEL_QUERIES;
    uint64_t all = UINT64_MAX >> (PANEL_QUERIES - MIN(PANEL_QUERIES, search->query_count - first_query));
    for (size_t strip = 0, first = 0; first < rows->count; strip++, first += STRIP_ROWS) {
        uint64_t passed[STRIP_ROWS];
        uint64_t pending = search->kernel->sift(passed, &search->panels[panel], &rows->strips[strip]);
        for (uint64_t left = rows->unsketched[strip]; left; left &= left - 1) passed[__builtin_ctzll(left)] = all;
        pending = (pending | rows->unsketched[strip]) & ((UINT64_C(1) << MIN(STRIP_ROWS, rows->count - first)) - 1);
        while (pending) {
            size_t i = (size_t)__builtin_ctzll(pending), row = first + i;
            size_t query = first_query + (size_t)__builtin_ctzll(passed[i]);
            passed[i] &= passed[i] - 1;
            pending &= pending - (passed[i] == 0);
            const query_state *state = &search->states[query];
            int32_t dot =
                search->kernel->dot(rows->rows + row * width, search->queries + query * width, state->sum, width);
            float cosine = (float)dot * rows->scales[row] * state->scale;
            if (cosine > state->last) admit(search, query, (neighbour){rows->labels[row], cosine});
        }
    }
}

/* The first task fills the next batch while the others scan this one. */
static void scan_or_fill(void *context, size_t task, unsigned worker) {
    (void)worker;
    nearest_search *search = context;
    if (task) scan_panel(search, task - 1);
    while (!task && search->source && search->filled->count + MOST_OFFERED <= BATCH_ROWS)
        if (!search->source(search->user, search)) search->source = NULL;
}

void nearest_scan(nearest_search *search, row_source *source, void *user) {
    search->source = source;
    search->user = user;
    do {
        if (pool_try(search->workers, 1 + groups_of(search->query_count, PANEL_QUERIES), scan_or_fill, search, NULL) !=
            EBM_OK)
            return;
        row_batch *done = search->scanned;
        search->scanned = search->filled;
        search->filled = done;
        done->count = 0;
    } while (search->scanned->count);
}

typedef struct {
    const function_set *rows;
    const uint32_t *first_copy;
    size_t next;
    map repeats; /* by the hash of a row */
} set_source;

static bool offer_from_set(void *user, nearest_search *search) {
    set_source *from = user;
    size_t row = from->next++;
    if (row == from->rows->count) return false;
    if (from->first_copy && from->first_copy[row] != row) return true;
    /* A list has room for only so many equal rows, and the earliest get it. */
    const int8_t *vector = from->rows->vectors + row * from->rows->dimensions;
    uint64_t hash = hash_bytes(vector, from->rows->dimensions, 0);
    uint32_t earlier = map_get(&from->repeats, hash) + 1;
    if (earlier >= search->top) return true;
    map_put(&from->repeats, hash, earlier);
    nearest_offer(search, vector, (row_label){.place = row});
    return true;
}

void nearest_scan_set(nearest_search *search, const function_set *rows, const uint32_t *first_copy) {
    set_source from = {.rows = rows, .first_copy = first_copy};
    nearest_scan(search, offer_from_set, &from);
    map_free(&from.repeats);
}

const neighbour *nearest_list(const nearest_search *search, size_t query, size_t *count) {
    *count = search->states[query].found;
    return search->lists + query * search->top;
}
