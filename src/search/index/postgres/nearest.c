/* The nearest vectors, by whichever way costs less. The server walks its HNSW graph once for each query, in a time that
 * hardly grows with the index. A scan fetches every vector once for all queries, and is the one that SQLite's store
 * runs, so it gives the same answers. */
#include "search/match/nearest.h"

#include "search/index/postgres/session.h"

enum { VECTOR_BATCH = 128 };
/* How many candidates a walk keeps. */
enum { SEARCH_WIDTH = 200 };
/* One walk takes about as long as fetching this many vectors at a gigabit a second. */
enum { DEFAULT_SCAN_RATIO = 1000 };

/* The graph holds rounded vectors and breaks ties by chance, so its candidates are sorted again. */
static const char nearest_sql[] =
    "SELECT item, input, function, identity, ((1 - distance) * 1e9)::bigint"
    " FROM unnest($1::halfvec[]) WITH ORDINALITY AS queries (query, item), LATERAL (SELECT * FROM"
    " (SELECT input, function, identity, embedding <=> query AS distance FROM ebm.vectors WHERE generation = $2"
    " ORDER BY embedding <=> query LIMIT $3) AS candidates"
    " WHERE distance <> 'NaN' ORDER BY distance + 0, input, function LIMIT $4) AS best";

static void walk_graph(store_hits *out, session *link, const function_set *queries, size_t top) {
    postgres_insist_on_indexes(link);
    /* An iterative scan walks on past vectors that are removed, or not yet committed. */
    pg_run(link,
           "SELECT length(set_config('hnsw.iterative_scan', 'relaxed_order', true)"
           " || set_config('hnsw.ef_search', $1::text, true))::bigint",
           PG_VALUES(PG_INTEGER(SEARCH_WIDTH)));
    int64_t generation = postgres_generation(link);
    for (size_t first = 0; first < queries->count; first += VECTOR_BATCH) {
        size_t count = MIN(queries->count - first, VECTOR_BATCH);
        const int8_t *vectors = queries->vectors + first * queries->dimensions;
        PGresult *rows = pg_query(link, nearest_sql,
                                  PG_VALUES(PG_VECTORS(vectors, count, queries->dimensions), PG_INTEGER(generation),
                                            PG_INTEGER(MAX(top, SEARCH_WIDTH / 2)), PG_INTEGER(top)));
        postgres_take_hits(out, link, rows, first, count);
        observer_progress(link->base.observer, "searching the index", first + count, queries->count);
    }
}

typedef struct {
    session *link;
    size_t dimensions;
    ARRAY(slice) slices;
    size_t next;
} vector_scan;

/* A row's place counts functions from the first of `slices`, as if every slice were full. */
static bool offer_slice(void *user, nearest_search *search) {
    _Static_assert((int)SLICE_FUNCTIONS <= (int)MOST_OFFERED, "a slice is offered in one call");
    vector_scan *job = user;
    if (job->next == job->slices.count) return false;
    slice *each = &job->slices.items[job->next];
    if (job->next % SLICE_BATCH == 0)
        postgres_read_batch(each, MIN(job->slices.count - job->next, SLICE_BATCH), 1 << BLOCK_VECTORS, job->link);
    vector_list list;
    if (!block_vectors(&list, &each->blocks[BLOCK_VECTORS], each->number) || list.dimensions != job->dimensions)
        pg_fail(job->link, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
    if (job->link->status != EBM_OK) return false;
    uint64_t first = job->next++ * SLICE_FUNCTIONS;
    for (size_t i = 0; i < list.count; i++)
        nearest_offer(search, list.rows + i * list.dimensions, (row_label){first + i, vector_identity(&list, i)});
    slice_free(each);
    return true;
}

static void list_slices(vector_scan *job, session *link) {
    PGresult *rows = pg_query(link, "SELECT input, functions FROM ebm.block_sets ORDER BY input", NULL);
    for (int row = 0; row < libpq.PQntuples(rows); row++) {
        int64_t id = pg_integer(link, rows, row, 0);
        size_t count = MIN(slices_of((size_t)pg_integer(link, rows, row, 1)), MAX_SLICES);
        for (uint32_t number = 0; number < count; number++)
            array_push(&job->slices, (slice){.input_id = id, .number = number});
    }
    libpq.PQclear(rows);
    pg_check_memory(link, !job->slices.failed);
}

static void scan_vectors(store_hits *out, session *link, const function_set *queries, size_t top, pool *workers) {
    vector_scan job = {.link = link, .dimensions = queries->dimensions};
    list_slices(&job, link);
    postgres_insist_on_indexes(link);
    nearest_search *search = nearest_new(queries, (nearest_options){.top = top, .is_approximate = true}, workers);
    if (search) nearest_scan(search, offer_slice, &job);
    for (uint32_t query = 0; search && job.slices.count && query < queries->count; query++) {
        size_t count;
        for (const neighbour *each = nearest_list(search, query, &count); count > 0; count--, each++) {
            const slice *owner = &job.slices.items[each->label.place / SLICE_FUNCTIONS];
            uint32_t function = owner->number * SLICE_FUNCTIONS + (uint32_t)(each->label.place % SLICE_FUNCTIONS);
            array_push(out, (store_hit){{owner->input_id, function, each->label.identity}, query, each->cosine});
        }
    }
    pg_check_memory(link, search && !out->failed);
    nearest_free(search);
    array_each (each, &job.slices) slice_free(each);
    array_free(&job.slices);
}

static bool is_scan_cheaper(session *link, size_t query_count) {
    if (pg_run(link, "SELECT 1::bigint WHERE current_setting('ebm.scan_ratio', true) !~ '^[0-9]*$'", NULL))
        pg_fail(link, EBM_INDEX_ERROR, "its setting ebm.scan_ratio is not a whole number");
    return pg_run(link,
                  "SELECT 1::bigint FROM ebm.block_sets HAVING sum(functions) <="
                  " $1 * coalesce(nullif(current_setting('ebm.scan_ratio', true), '')::numeric, $2)",
                  PG_VALUES(PG_INTEGER(query_count), PG_INTEGER(DEFAULT_SCAN_RATIO)));
}

ebm_status postgres_find_nearest(store_hits *out, store *opened, const function_set *queries, size_t top, pool *workers,
                                 ebm_error *error) {
    session *link = (session *)opened;
    if (is_scan_cheaper(link, queries->count))
        scan_vectors(out, link, queries, top, workers);
    else
        walk_graph(out, link, queries, top);
    return pg_finish(link, error);
}
