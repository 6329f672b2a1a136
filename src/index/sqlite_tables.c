/* The rows of an index. docs/index.md describes each column. Any value that is read may be of any type or size. */
#include <stdio.h>
#include <string.h>

#include "index/sqlite.h"

/* Format version 1. A change here needs a new version, and a way up from this one. */
const char sqlite_schema[] =
    "CREATE TABLE inputs (id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, arch TEXT NOT NULL, base INTEGER);"
    "CREATE TABLE parts (input INTEGER NOT NULL, position INTEGER NOT NULL, role TEXT NOT NULL, name TEXT NOT NULL,"
    " PRIMARY KEY (input, position));"
    "CREATE TABLE part_chunks (input INTEGER NOT NULL, position INTEGER NOT NULL, sequence INTEGER NOT NULL,"
    " bytes BLOB NOT NULL, PRIMARY KEY (input, position, sequence));"
    "CREATE TABLE entries (id INTEGER PRIMARY KEY, input INTEGER NOT NULL, library TEXT NOT NULL,"
    " version TEXT NOT NULL, file TEXT NOT NULL, UNIQUE (input, library, version));"
    "CREATE TABLE stamp (analyser INTEGER NOT NULL, sentence INTEGER NOT NULL, layout INTEGER NOT NULL,"
    " dimensions INTEGER NOT NULL, model_hash INTEGER NOT NULL, default_model INTEGER NOT NULL);"
    "CREATE TABLE block_sets (input INTEGER PRIMARY KEY, functions INTEGER NOT NULL, checksum INTEGER NOT NULL);"
    "CREATE TABLE block_chunks (input INTEGER NOT NULL, kind INTEGER NOT NULL, sequence INTEGER NOT NULL,"
    " bytes BLOB NOT NULL, PRIMARY KEY (input, kind, sequence));";

static void fail_without_memory(connection *link) {
    sql_fail(link, EBM_NO_MEMORY, "out of memory");
}

/* `sql` takes an input, a part or kind, a sequence number and the bytes. */
static void write_chunks(connection *link, const char *sql, int64_t id, size_t stream, const buffer *data) {
    for (size_t start = 0; start < data->size; start += CHUNK_SIZE)
        sql_run(link, sql,
                SQL_VALUES(SQL_INTEGER(id), SQL_INTEGER(stream), SQL_INTEGER(start / CHUNK_SIZE),
                           SQL_BLOB(data->bytes + start, MIN(data->size - start, CHUNK_SIZE))));
}

/* `sql` takes an input and a part or kind. */
static buffer read_chunks(connection *link, const char *sql, int64_t id, size_t stream) {
    buffer joined = {0};
    sqlite3_stmt *query = sql_query(link, sql, SQL_VALUES(SQL_INTEGER(id), SQL_INTEGER(stream)));
    while (sql_next_row(link, query)) {
        const void *bytes = sqlite3_column_blob(query, 0);
        size_t size = (size_t)sqlite3_column_bytes(query, 0);
        if (!bytes || !size) continue;
        uint8_t *grown = realloc(joined.bytes, joined.size + size);
        if (!grown) {
            fail_without_memory(link);
            break;
        }
        memcpy(grown + joined.size, bytes, size);
        joined = (buffer){grown, joined.size + size};
    }
    sqlite3_finalize(query);
    return joined;
}

static ebm_status read_stamp(index_stamp *out, store *opened, ebm_error *error) {
    connection *link = (connection *)opened;
    sqlite3_stmt *query =
        sql_query(link, "SELECT analyser, sentence, layout, dimensions, model_hash, default_model FROM stamp", NULL);
    *out = (index_stamp){0};
    if (sql_next_row(link, query))
        *out = (index_stamp){sqlite3_column_int64(query, 0),           sqlite3_column_int64(query, 1),
                             sqlite3_column_int64(query, 2),           sqlite3_column_int64(query, 3),
                             (uint64_t)sqlite3_column_int64(query, 4), sqlite3_column_int64(query, 5) != 0};
    sqlite3_finalize(query);
    return sql_finish(link, error);
}

static ebm_status replace_stamp(store *opened, const index_stamp *stamp, ebm_error *error) {
    connection *link = (connection *)opened;
    sql_run(link, "DELETE FROM block_chunks", NULL);
    sql_run(link, "DELETE FROM block_sets", NULL);
    sql_run(link, "DELETE FROM stamp", NULL);
    sql_run(link, "INSERT INTO stamp VALUES (?, ?, ?, ?, ?, ?)",
            SQL_VALUES(SQL_INTEGER(stamp->analyser), SQL_INTEGER(stamp->sentence), SQL_INTEGER(stamp->layout),
                       SQL_INTEGER(stamp->dimensions), SQL_INTEGER(stamp->model_hash),
                       SQL_INTEGER(stamp->default_model)));
    return sql_finish(link, error);
}

static ebm_status find_input(int64_t *id, store *opened, const input_digest *digest, ebm_error *error) {
    connection *link = (connection *)opened;
    *id = sql_run(link, "SELECT id FROM inputs WHERE digest = ?",
                  SQL_VALUES(SQL_BLOB(digest->bytes, sizeof digest->bytes)));
    return sql_finish(link, error);
}

static ebm_status add_input(int64_t *id, store *opened, const input *packed, const input_digest *digest,
                            ebm_error *error) {
    connection *link = (connection *)opened;
    sql_run(link, "INSERT INTO inputs (digest, arch, base) VALUES (?, ?, CASE WHEN ? THEN ? END)",
            SQL_VALUES(SQL_BLOB(digest->bytes, sizeof digest->bytes), SQL_TEXT(packed->arch),
                       SQL_INTEGER(packed->has_base), SQL_INTEGER(packed->base)));
    *id = sqlite3_last_insert_rowid(link->database);
    for (size_t i = 0; i < packed->parts.count; i++) {
        const input_part *part = &packed->parts.items[i];
        sql_run(link, "INSERT INTO parts VALUES (?, ?, ?, ?)",
                SQL_VALUES(SQL_INTEGER(*id), SQL_INTEGER(i), SQL_TEXT(role_name(part->role)), SQL_TEXT(part->name)));
        write_chunks(link, "INSERT INTO part_chunks VALUES (?, ?, ?, ?)", *id, i, &part->contents);
    }
    return sql_finish(link, error);
}

static void read_parts(input *packed, connection *link, int64_t id) {
    sqlite3_stmt *query =
        sql_query(link, "SELECT role, name FROM parts WHERE input = ? ORDER BY position", SQL_VALUES(SQL_INTEGER(id)));
    while (sql_next_row(link, query)) {
        input_part part = {.name = strdup(sql_text(query, 1))};
        if (!role_from_name(&part.role, sql_text(query, 0)))
            sql_fail(link, EBM_INDEX_ERROR, "holds a kind of input that this ebm does not know");
        part.contents =
            read_chunks(link, "SELECT bytes FROM part_chunks WHERE input = ? AND position = ? ORDER BY sequence", id,
                        packed->parts.count);
        if (part.name && array_push(&packed->parts, part)) continue;
        free(part.name);
        free(part.contents.bytes);
        fail_without_memory(link);
    }
    sqlite3_finalize(query);
}

/* Whatever is missing or wrong here fails the check of the digest. */
static ebm_status read_input(input *packed, input_digest *digest, store *opened, int64_t id, ebm_error *error) {
    connection *link = (connection *)opened;
    sqlite3_stmt *query =
        sql_query(link, "SELECT digest, arch, base FROM inputs WHERE id = ?", SQL_VALUES(SQL_INTEGER(id)));
    *digest = (input_digest){0};
    if (sql_next_row(link, query)) {
        const void *bytes = sqlite3_column_blob(query, 0);
        if (bytes && sqlite3_column_bytes(query, 0) == sizeof digest->bytes)
            memcpy(digest->bytes, bytes, sizeof digest->bytes);
        snprintf(packed->arch, sizeof packed->arch, "%s", sql_text(query, 1));
        packed->has_base = sqlite3_column_type(query, 2) != SQLITE_NULL;
        packed->base = (uint64_t)sqlite3_column_int64(query, 2);
    }
    sqlite3_finalize(query);
    read_parts(packed, link, id);
    return sql_finish(link, error);
}

static ebm_status add_blocks(store *opened, int64_t id, const block_set *set, ebm_error *error) {
    connection *link = (connection *)opened;
    sql_run(link, "INSERT INTO block_sets VALUES (?, ?, ?)",
            SQL_VALUES(SQL_INTEGER(id), SQL_INTEGER(set->function_count), SQL_INTEGER(blocks_checksum(set))));
    for (size_t kind = 0; kind < BLOCK_KIND_COUNT; kind++)
        write_chunks(link, "INSERT INTO block_chunks VALUES (?, ?, ?, ?)", id, kind, &set->blocks[kind]);
    return sql_finish(link, error);
}

static ebm_status read_blocks(block_set *out, store *opened, int64_t id, ebm_error *error) {
    connection *link = (connection *)opened;
    const sql_value *key = SQL_VALUES(SQL_INTEGER(id));
    out->function_count = (size_t)sql_run(link, "SELECT functions FROM block_sets WHERE input = ?", key);
    for (size_t kind = 0; kind < BLOCK_KIND_COUNT; kind++)
        out->blocks[kind] = read_chunks(
            link, "SELECT bytes FROM block_chunks WHERE input = ? AND kind = ? ORDER BY sequence", id, kind);
    if ((uint64_t)sql_run(link, "SELECT checksum FROM block_sets WHERE input = ?", key) != blocks_checksum(out))
        sql_fail(link, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
    return sql_finish(link, error);
}

/* No version is stored as "", because UNIQUE lets NULLs repeat. */
static sql_value version_of(const input_label *label) {
    return SQL_TEXT(label->version ? label->version : "");
}

static ebm_status has_entry(bool *out, store *opened, int64_t id, const input_label *label, ebm_error *error) {
    connection *link = (connection *)opened;
    *out = sql_run(link, "SELECT 1 FROM entries WHERE input = ? AND library = ? AND version = ?",
                   SQL_VALUES(SQL_INTEGER(id), SQL_TEXT(label->library), version_of(label)));
    return sql_finish(link, error);
}

static ebm_status add_entry(store *opened, int64_t id, const input_label *label, ebm_error *error) {
    connection *link = (connection *)opened;
    sql_run(link, "INSERT INTO entries (input, library, version, file) VALUES (?, ?, ?, ?)",
            SQL_VALUES(SQL_INTEGER(id), SQL_TEXT(label->library), version_of(label), SQL_TEXT(label->file)));
    return sql_finish(link, error);
}

static const char *keep_text(arena *memory, sqlite3_stmt *query, int column) {
    const char *text = sql_text(query, column);
    return arena_text(memory, text, strlen(text));
}

static ebm_status list_entries(entry_list *out, store *opened, ebm_error *error) {
    connection *link = (connection *)opened;
    sqlite3_stmt *query = sql_query(link,
                                    "SELECT input, library, version, file, max(functions, 0) FROM entries"
                                    " LEFT JOIN block_sets USING (input) ORDER BY id",
                                    NULL);
    while (sql_next_row(link, query)) {
        store_entry entry = {
            .input_id = sqlite3_column_int64(query, 0),
            .label.library = keep_text(&out->memory, query, 1),
            .label.version = sql_text(query, 2)[0] ? keep_text(&out->memory, query, 2) : NULL,
            .label.file = keep_text(&out->memory, query, 3),
            .function_count = (size_t)sqlite3_column_int64(query, 4),
        };
        if (out->memory.failed || !array_push(&out->entries, entry)) fail_without_memory(link);
    }
    sqlite3_finalize(query);
    return sql_finish(link, error);
}

const store_kind sqlite_store = {
    .recognises = sqlite_recognises,
    .open = sqlite_open,
    .close = sqlite_close,
    .owns_file = sqlite_owns_file,
    .begin = sqlite_begin,
    .commit = sqlite_commit,
    .rollback = sqlite_rollback,
    .read_stamp = read_stamp,
    .replace_stamp = replace_stamp,
    .find_input = find_input,
    .add_input = add_input,
    .read_input = read_input,
    .add_blocks = add_blocks,
    .read_blocks = read_blocks,
    .has_entry = has_entry,
    .add_entry = add_entry,
    .list_entries = list_entries,
};
