/* The stamp, the blocks, and the rows that a search looks functions up by.
 *
 * Each HNSW graph covers one generation of vectors. A new stamp starts a new generation, whose graph is built in one go
 * at the end. That is far quicker than inserting, leaves the old model's vectors out of it, and takes no lock that
 * stops a reader, as emptying or replacing a table would. */
#include <inttypes.h>
#include <stdio.h>

#include "search/index/postgres/session.h"

#define CREATE_GRAPH(generation)                                                                                       \
    "CREATE INDEX graph_" generation " ON ebm.vectors USING hnsw (embedding halfvec_cosine_ops)"                       \
    " WITH (m = 16, ef_construction = 64) WHERE generation = " generation

_Static_assert(MAX_STORED_DIMENSIONS == 256, "the column `embedding` has this width");

const char postgres_derived_tables[] =
    "CREATE TABLE ebm.stamp (analyser bigint, sentence bigint, layout bigint, dimensions bigint, model_hash bigint,"
    " default_model bigint, generation bigint PRIMARY KEY);"
    "CREATE TABLE ebm.block_sets (input bigint PRIMARY KEY, functions bigint NOT NULL, keys bigint NOT NULL);"
    "CREATE TABLE ebm.blocks (input bigint, slice bigint, kind bigint, bytes bytea NOT NULL,"
    " PRIMARY KEY (input, slice, kind));"
    "ALTER TABLE ebm.blocks ALTER bytes SET STORAGE EXTERNAL;"
    "CREATE TABLE ebm.keys (input bigint, function bigint, identity bigint, key bigint);"
    "CREATE INDEX ON ebm.keys (key);"
    "CREATE INDEX ON ebm.keys (input);"
    "CREATE TABLE ebm.vectors (input bigint, function bigint, identity bigint, generation bigint,"
    " embedding halfvec(256));"
    "CREATE INDEX ON ebm.vectors (input);" CREATE_GRAPH("0");

ebm_status postgres_read_stamp(index_stamp *out, store *opened, ebm_error *error) {
    session *link = (session *)opened;
    PGresult *rows =
        pg_query(link, "SELECT analyser, sentence, layout, dimensions, model_hash, default_model FROM ebm.stamp", NULL);
    int64_t fields[6] = {0};
    for (int column = 0; libpq.PQntuples(rows) && column < (int)COUNT_OF(fields); column++)
        fields[column] = pg_integer(link, rows, 0, column);
    *out = (index_stamp){fields[0], fields[1], fields[2], fields[3], (uint64_t)fields[4], fields[5]};
    libpq.PQclear(rows);
    return pg_finish(link, error);
}

int64_t postgres_generation(session *link) {
    return pg_run(link, "SELECT max(generation) FROM ebm.stamp", NULL);
}

ebm_status postgres_replace_stamp(store *opened, const index_stamp *stamp, ebm_error *error) {
    session *link = (session *)opened;
    /* Only the table's owner may make a graph. Other roles go on filling the one that is there. */
    link->new_graph =
        pg_run(link,
               "SELECT greatest(max(substr(relname, 7)::bigint), 0) + 1 FROM pg_class"
               " WHERE relnamespace = 'ebm'::regnamespace AND relname ~ '^graph_[0-9]+$' HAVING"
               " pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'ebm.vectors'::regclass), 'USAGE')",
               NULL);
    int64_t generation = link->new_graph ? link->new_graph : postgres_generation(link);
    pg_script(link, "DELETE FROM ebm.vectors; DELETE FROM ebm.keys; DELETE FROM ebm.blocks;"
                    "DELETE FROM ebm.block_sets; DELETE FROM ebm.stamp");
    pg_run(link, "INSERT INTO ebm.stamp VALUES ($1, $2, $3, $4, $5, $6, $7)",
           PG_VALUES(PG_INTEGER(stamp->analyser), PG_INTEGER(stamp->sentence), PG_INTEGER(stamp->layout),
                     PG_INTEGER(stamp->dimensions), PG_INTEGER(stamp->model_hash), PG_INTEGER(stamp->default_model),
                     PG_INTEGER(generation)));
    return pg_finish(link, error);
}

/* A definition takes no parameters. */
void postgres_build_graph(session *link) {
    char sql[256];
    snprintf(sql, sizeof sql, CREATE_GRAPH("%" PRId64), link->new_graph, link->new_graph);
    pg_script(link, sql);
}

/* New readers queue behind DROP INDEX, so it hardly waits for the old ones. A graph that stays only takes up room. */
void postgres_drop_old_graphs(session *link) {
    PGresult *rows = pg_query(link,
                              "SELECT 'SET LOCAL lock_timeout = 100; DROP INDEX ebm.' || relname FROM pg_class"
                              " WHERE relnamespace = 'ebm'::regnamespace"
                              " AND substring(relname FROM '^graph_([0-9]+)$')::bigint < $1",
                              PG_VALUES(PG_INTEGER(link->new_graph)));
    for (int row = 0; row < libpq.PQntuples(rows); row++) pg_script(link, libpq.PQgetvalue(rows, row, 0));
    libpq.PQclear(rows);
    pg_finish(link, NULL);
}

static void copy_blocks(session *link, int64_t id, const slice *each) {
    for (size_t kind = 0; kind < BLOCK_KIND_COUNT; kind++)
        pg_copy_row(link, PG_VALUES(PG_INTEGER(id), PG_INTEGER(each->number), PG_INTEGER(kind),
                                    PG_BYTES(each->blocks[kind].bytes, each->blocks[kind].size)));
}

/* Returns how many there are. */
static size_t copy_keys(session *link, int64_t id, const slice *each) {
    key_list list;
    if (!block_keys(&list, &each->blocks[BLOCK_KEYS], each->number)) pg_fail(link, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
    for (size_t i = 0; link->status == EBM_OK && i < list.count; i++) {
        uint32_t function = key_function(&list, i);
        pg_copy_row(link, PG_VALUES(PG_INTEGER(id), PG_INTEGER(each->number * SLICE_FUNCTIONS + function),
                                    PG_INTEGER(key_at(&list, function)), PG_INTEGER(key_at(&list, i))));
    }
    return list.count;
}

static void copy_vectors(session *link, int64_t id, const slice *each, int64_t generation) {
    vector_list list;
    if (!block_vectors(&list, &each->blocks[BLOCK_VECTORS], each->number))
        pg_fail(link, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
    for (size_t i = 0; link->status == EBM_OK && i < list.count; i++)
        pg_copy_row(link, PG_VALUES(PG_INTEGER(id), PG_INTEGER(each->number * SLICE_FUNCTIONS + i),
                                    PG_INTEGER(vector_identity(&list, i)), PG_INTEGER(generation),
                                    PG_VECTOR(list.rows + i * list.dimensions, list.dimensions)));
}

ebm_status postgres_add_blocks(store *opened, int64_t id, const block_set *set, ebm_error *error) {
    session *link = (session *)opened;
    pg_copy_begin(link, "COPY ebm.blocks (input, slice, kind, bytes) FROM STDIN (FORMAT binary)");
    array_each (each, &set->slices) copy_blocks(link, id, each);
    pg_copy_end(link);

    size_t key_count = 0;
    pg_copy_begin(link, "COPY ebm.keys (input, function, identity, key) FROM STDIN (FORMAT binary)");
    array_each (each, &set->slices) key_count += copy_keys(link, id, each);
    pg_copy_end(link);

    int64_t generation = postgres_generation(link);
    pg_copy_begin(link,
                  "COPY ebm.vectors (input, function, identity, generation, embedding) FROM STDIN (FORMAT binary)");
    array_each (each, &set->slices) copy_vectors(link, id, each, generation);
    pg_copy_end(link);

    pg_run(link, "INSERT INTO ebm.block_sets VALUES ($1, $2, $3)",
           PG_VALUES(PG_INTEGER(id), PG_INTEGER(set->function_count), PG_INTEGER(key_count)));
    return pg_finish(link, error);
}

ebm_status postgres_read_blocks(block_set *out, store *opened, int64_t id, ebm_error *error) {
    session *link = (session *)opened;
    int64_t count = pg_run(link, "SELECT coalesce(max(functions), -1) FROM ebm.block_sets WHERE input = $1",
                           PG_VALUES(PG_INTEGER(id)));
    TRY(pg_finish(link, error));
    return store_read_whole(out, opened, id, (size_t)count, error);
}

void postgres_remove_blocks(session *link, int64_t id) {
    static const char *const removals[] = {
        "DELETE FROM ebm.vectors WHERE input = $1",
        "DELETE FROM ebm.keys WHERE input = $1",
        "DELETE FROM ebm.blocks WHERE input = $1",
        "DELETE FROM ebm.block_sets WHERE input = $1",
    };
    for (size_t i = 0; i < COUNT_OF(removals); i++) pg_run(link, removals[i], PG_VALUES(PG_INTEGER(id)));
}

#define ANY_ROW(rows) "SELECT count(*) FROM (" rows " LIMIT 1) AS found"
#define MISCOUNTED(expected, rows)                                                                                     \
    ANY_ROW("SELECT FROM ebm.block_sets FULL JOIN (SELECT input, count(*) FROM " rows " GROUP BY input) AS counted"    \
            " USING (input) WHERE coalesce(count, 0) IS DISTINCT FROM " expected)

ebm_status postgres_check(store *opened, ebm_error *error) {
    static const struct {
        const char *sql, *cause;
    } faults[] = {
        {ANY_ROW("SELECT input FROM ebm.entries EXCEPT SELECT id FROM ebm.inputs"),
         "is damaged (a file has a label but no contents)"},
        {ANY_ROW("SELECT id FROM ebm.inputs UNION SELECT input FROM ebm.parts UNION SELECT input FROM ebm.part_chunks"
                 " EXCEPT SELECT input FROM ebm.entries"),
         "is damaged (a file has contents but no label)"},
        {ANY_ROW(
             "SELECT input FROM ebm.block_sets UNION SELECT input FROM ebm.blocks EXCEPT SELECT id FROM ebm.inputs"),
         DAMAGED_BLOCKS},
        {MISCOUNTED("keys", "ebm.keys"), DAMAGED_BLOCKS},
        {MISCOUNTED("functions", "ebm.vectors JOIN ebm.stamp USING (generation)"), DAMAGED_BLOCKS},
        /* to_regclass would look past the snapshot, and miss a graph that a redo has replaced since. */
        {ANY_ROW("SELECT FROM ebm.stamp WHERE NOT EXISTS (SELECT FROM pg_class"
                 " WHERE relnamespace = 'ebm'::regnamespace AND relname::text = 'graph_' || generation)"),
         "has lost its HNSW index; its owner's 'ebm db redo' makes it again"},
    };
    session *link = (session *)opened;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (pg_run(link, faults[i].sql, NULL)) pg_fail(link, EBM_INDEX_ERROR, faults[i].cause);
    return pg_finish(link, error);
}
