/* What a search asks of the server. Each statement serves a batch, and probes an index once for each of its items. */
#include "search/index/postgres/session.h"

enum { KEY_BATCH = 8192 };

/* Right after a load there are no statistics, and the planner might read a whole table for each item. */
void postgres_insist_on_indexes(session *link) {
    pg_script(link, "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off");
}

void postgres_read_batch(slice *slices, size_t count, unsigned kinds, session *link) {
    int64_t inputs[SLICE_BATCH], numbers[SLICE_BATCH];
    for (size_t i = 0; i < count; i++) {
        inputs[i] = slices[i].input_id;
        numbers[i] = slices[i].number;
    }
    PGresult *rows =
        pg_query(link,
                 "SELECT item - 1, kind, bytes FROM unnest($1, $2) WITH ORDINALITY AS wanted (id, number, item),"
                 " LATERAL (SELECT kind, bytes FROM ebm.blocks WHERE input = id AND slice = number"
                 " AND $3 >> kind::int & 1 = 1 OFFSET 0) AS found",
                 PG_VALUES(PG_INTEGERS(inputs, count), PG_INTEGERS(numbers, count), PG_INTEGER(kinds)));
    for (int row = 0; row < libpq.PQntuples(rows); row++) {
        size_t item = (size_t)pg_integer(link, rows, row, 0), kind = (size_t)pg_integer(link, rows, row, 1);
        if (item < count && kind < BLOCK_KIND_COUNT)
            pg_append(link, &slices[item].blocks[kind], pg_bytes(rows, row, 2));
    }
    libpq.PQclear(rows);
}

ebm_status postgres_read_slices(slice *slices, size_t count, unsigned kinds, store *opened, ebm_error *error) {
    session *link = (session *)opened;
    postgres_insist_on_indexes(link);
    for (size_t first = 0; first < count; first += SLICE_BATCH)
        postgres_read_batch(slices + first, MIN(count - first, SLICE_BATCH), kinds, link);
    return pg_finish(link, error);
}

void postgres_take_hits(store_hits *out, session *link, PGresult *rows, size_t first, size_t count) {
    for (int row = 0; row < libpq.PQntuples(rows) && link->status == EBM_OK; row++) {
        int64_t fields[5];
        for (int column = 0; column < (int)COUNT_OF(fields); column++)
            fields[column] = pg_integer(link, rows, row, column);
        if (fields[0] < 1 || (size_t)fields[0] > count || fields[2] < 0 || fields[2] > UINT32_MAX)
            pg_fail(link, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
        store_hit hit = {{fields[1], (uint32_t)fields[2], (uint64_t)fields[3]},
                         (uint32_t)(first + (size_t)fields[0] - 1),
                         (float)((double)fields[4] * 1e-9)};
        pg_check_memory(link, array_push(out, hit));
    }
    libpq.PQclear(rows);
}

/* One row past the limit shows that a key is too common, however many more it has. */
static const char keys_sql[] =
    "SELECT item, input, function, identity, 0::bigint FROM unnest($1) WITH ORDINALITY AS wanted (sought, item),"
    " LATERAL (SELECT *, count(*) OVER () FROM"
    " (SELECT input, function, identity FROM ebm.keys WHERE key = sought LIMIT $2 + 1) AS some_rows) AS counted"
    " WHERE count <= $2";

ebm_status postgres_find_keys(store_hits *out, store *opened, const uint64_t *keys, size_t count, size_t limit,
                              ebm_error *error) {
    session *link = (session *)opened;
    postgres_insist_on_indexes(link);
    for (size_t first = 0; first < count; first += KEY_BATCH) {
        size_t batch = MIN(count - first, KEY_BATCH);
        PGresult *rows =
            pg_query(link, keys_sql, PG_VALUES(PG_INTEGERS(keys + first, batch), PG_INTEGER(MIN(limit, UINT32_MAX))));
        postgres_take_hits(out, link, rows, first, batch);
    }
    return pg_finish(link, error);
}
