/* Each kind of block has a table in the order of adding, so a new file only appends, and a search reads all vectors or
 * all keys in one pass. A row's id is its input's times MAX_SLICES, plus its slice's number. */
#include <stdio.h>
#include <string.h>

#include "search/index/passes.h"
#include "search/index/sqlite.h"

/* `sql` has %s for the table. */
static sqlite3_stmt *query_blocks(connection *link, const char *sql, block_kind kind, const sql_value *values) {
    static const char *const tables[BLOCK_KIND_COUNT] = {"symbol_blocks", "profile_blocks", "vector_blocks",
                                                         "key_blocks", "detail_blocks"};
    char text[256];
    snprintf(text, sizeof text, sql, tables[kind]);
    return sql_query(link, text, values);
}

static int64_t row_id(connection *link, int64_t input_id, size_t slice_number) {
    if (input_id > 0 && input_id <= MAX_INPUT_ID) return input_id * MAX_SLICES + (int64_t)slice_number;
    sql_fail(link, EBM_INDEX_ERROR, "is damaged (a file's id is out of range)");
    return 0;
}

/* It lasts until the query's next step. */
static buffer column_block(sqlite3_stmt *query, int column) {
    uint8_t *bytes = (uint8_t *)sqlite3_column_blob(query, column);
    return (buffer){bytes, bytes ? (size_t)sqlite3_column_bytes(query, column) : 0};
}

void sqlite_drop_blocks(connection *link, int64_t first, int64_t last) {
    const sql_value *inputs = SQL_VALUES(SQL_INTEGER(first), SQL_INTEGER(last));
    sql_run(link, CREATE_DETAIL_BLOCKS, NULL);
    sql_run(link, "DELETE FROM block_sets WHERE input BETWEEN ? AND ?", inputs);
    for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
        sqlite3_stmt *query =
            query_blocks(link, "DELETE FROM %s WHERE id >= ? * 65536 AND id < (? + 1) * 65536", kind, inputs);
        sql_next_row(link, query);
        sqlite3_finalize(query);
    }
}

void sqlite_check_blocks(connection *link) {
    _Static_assert(MAX_SLICES == 65536 && SLICE_FUNCTIONS == 64, "the statements spell these out");
    bool has_details = sql_run(link, "SELECT 1 FROM sqlite_schema WHERE name = 'detail_blocks'", NULL);
    for (block_kind kind = 0; kind < (has_details ? BLOCK_KIND_COUNT : BLOCK_DETAILS); kind++) {
        sqlite3_stmt *query = query_blocks(link,
                                           "SELECT 1 FROM %s LEFT JOIN block_sets ON input = id >> 16"
                                           " WHERE (id & 65535) * 64 >= ifnull(functions, 0)",
                                           kind, NULL);
        if (sql_next_row(link, query)) sql_fail(link, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
        sqlite3_finalize(query);
    }
}

ebm_status sqlite_add_blocks(store *opened, int64_t id, const block_set *set, ebm_error *error) {
    connection *link = (connection *)opened;
    sql_run(link, "INSERT INTO block_sets VALUES (?, ?)",
            SQL_VALUES(SQL_INTEGER(id), SQL_INTEGER(set->function_count)));
    for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
        sqlite3_stmt *query = query_blocks(link, "INSERT INTO %s VALUES (?, ?)", kind, NULL);
        array_each (each, &set->slices) {
            const buffer *block = &each->blocks[kind];
            sql_rebind(link, query,
                       SQL_VALUES(SQL_INTEGER(row_id(link, id, each->number)), SQL_BLOB(block->bytes, block->size)));
            sql_next_row(link, query);
        }
        sqlite3_finalize(query);
    }
    return sql_finish(link, error);
}

ebm_status sqlite_read_slices(slice *slices, size_t count, unsigned kinds, store *opened, ebm_error *error) {
    connection *link = (connection *)opened;
    for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
        if (!(kinds >> kind & 1)) continue;
        sqlite3_stmt *query = query_blocks(link, "SELECT bytes FROM %s WHERE id = ?", kind, NULL);
        for (size_t i = 0; i < count; i++) {
            sql_rebind(link, query, SQL_VALUES(SQL_INTEGER(row_id(link, slices[i].input_id, slices[i].number))));
            buffer found = sql_next_row(link, query) ? column_block(query, 0) : (buffer){0};
            uint8_t *copy = found.size ? malloc(found.size) : NULL;
            if (copy) slices[i].blocks[kind] = (buffer){memcpy(copy, found.bytes, found.size), found.size};
            if (found.size && !copy) sql_fail_memory(link);
        }
        sqlite3_finalize(query);
    }
    return sql_finish(link, error);
}

ebm_status sqlite_read_blocks(block_set *out, store *opened, int64_t id, ebm_error *error) {
    connection *link = (connection *)opened;
    int64_t count =
        sql_run(link, "SELECT ifnull(max(functions), -1) FROM block_sets WHERE input = ?", SQL_VALUES(SQL_INTEGER(id)));
    TRY(sql_finish(link, error));
    return store_read_whole(out, opened, id, (size_t)count, error);
}

typedef struct {
    block_pass base;
    connection *link;
    sqlite3_stmt *query;
} table_pass;

static bool next_block(block_pass *base) {
    const table_pass *pass = (table_pass *)base;
    if (!sql_next_row(pass->link, pass->query)) return false;
    uint64_t id = (uint64_t)sqlite3_column_int64(pass->query, 0);
    base->block = column_block(pass->query, 1);
    base->input_id = (int64_t)(id / MAX_SLICES);
    base->slice_number = id % MAX_SLICES;
    return true;
}

static table_pass begin_pass(store *opened, block_kind kind) {
    connection *link = (connection *)opened;
    uint64_t total = (uint64_t)sql_run(link, "SELECT sum(functions) FROM block_sets", NULL);
    return (table_pass){{.next = next_block, .left = total},
                        link,
                        query_blocks(link, "SELECT id, bytes FROM %s ORDER BY id", kind, NULL)};
}

/* A failure of SQLite's comes first, as it cut the pass short. */
static ebm_status end_pass(table_pass *pass, ebm_status status, const ebm_error *cause, ebm_error *error) {
    sqlite3_finalize(pass->query);
    if (status != EBM_OK) sql_fail(pass->link, status, cause->message);
    return sql_finish(pass->link, error);
}

ebm_status sqlite_find_nearest(store_hits *out, store *opened, const function_set *queries, size_t top, pool *workers,
                               ebm_error *error) {
    table_pass pass = begin_pass(opened, BLOCK_VECTORS);
    ebm_error cause;
    return end_pass(&pass, pass_find_nearest(out, &pass.base, queries, top, workers, &cause), &cause, error);
}

ebm_status sqlite_find_keys(store_hits *out, store *opened, const uint64_t *keys, size_t count, size_t limit,
                            ebm_error *error) {
    table_pass pass = begin_pass(opened, BLOCK_KEYS);
    ebm_error cause;
    return end_pass(&pass, pass_find_keys(out, &pass.base, keys, count, limit, &cause), &cause, error);
}
