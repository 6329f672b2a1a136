/* The rows of an index, as docs/index-format.md describes them. A value that is read may be of any type or size. */
#include <stdio.h>
#include <string.h>

#include "search/index/sqlite.h"

/* Format version 1, which a new index starts as. A change needs a new version, and a step in the upgrade. */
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
    "CREATE TABLE block_sets (input INTEGER PRIMARY KEY, functions INTEGER NOT NULL);"
    "CREATE TABLE symbol_blocks (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL);"
    "CREATE TABLE profile_blocks (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL);"
    "CREATE TABLE vector_blocks (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL);"
    "CREATE TABLE key_blocks (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL);" CREATE_DETAIL_BLOCKS;

const char sqlite_upgrade[] = "ALTER TABLE entries ADD cpe TEXT NOT NULL DEFAULT '';"
                              "ALTER TABLE entries ADD purl TEXT NOT NULL DEFAULT '';"
                              "PRAGMA user_version = 2";

static void write_chunks(connection *link, int64_t id, size_t position, const buffer *data) {
    for (size_t start = 0; start < data->size; start += CHUNK_SIZE)
        sql_run(link, "INSERT INTO part_chunks VALUES (?, ?, ?, ?)",
                SQL_VALUES(SQL_INTEGER(id), SQL_INTEGER(position), SQL_INTEGER(start / CHUNK_SIZE),
                           SQL_BLOB(data->bytes + start, MIN(data->size - start, CHUNK_SIZE))));
}

static buffer read_chunks(connection *link, int64_t id, size_t position) {
    buffer joined = {0};
    sqlite3_stmt *query =
        sql_query(link, "SELECT bytes FROM part_chunks WHERE input = ? AND position = ? ORDER BY sequence",
                  SQL_VALUES(SQL_INTEGER(id), SQL_INTEGER(position)));
    while (sql_next_row(link, query)) {
        const void *bytes = sqlite3_column_blob(query, 0);
        size_t size = (size_t)sqlite3_column_bytes(query, 0);
        if (!bytes || !size) continue;
        uint8_t *grown = realloc(joined.bytes, joined.size + size);
        if (!grown) {
            sql_fail_memory(link);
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
                             (uint64_t)sqlite3_column_int64(query, 4), sqlite3_column_int64(query, 5)};
    sqlite3_finalize(query);
    return sql_finish(link, error);
}

static ebm_status replace_stamp(store *opened, const index_stamp *stamp, ebm_error *error) {
    connection *link = (connection *)opened;
    sqlite_drop_blocks(link, INT64_MIN, INT64_MAX);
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
        write_chunks(link, *id, i, &part->contents);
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
        part.contents = read_chunks(link, id, packed->parts.count);
        if (part.name && array_push(&packed->parts, part)) continue;
        free(part.name);
        free(part.contents.bytes);
        sql_fail_memory(link);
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

static ebm_status remove_input(store *opened, int64_t id, ebm_error *error) {
    connection *link = (connection *)opened;
    sqlite_drop_blocks(link, id, id);
    sql_run(link, "DELETE FROM part_chunks WHERE input = ?", SQL_VALUES(SQL_INTEGER(id)));
    sql_run(link, "DELETE FROM parts WHERE input = ?", SQL_VALUES(SQL_INTEGER(id)));
    sql_run(link, "DELETE FROM inputs WHERE id = ?", SQL_VALUES(SQL_INTEGER(id)));
    return sql_finish(link, error);
}

static sql_value text_or_empty(const char *text) {
    return SQL_TEXT(text ? text : "");
}

/* No version is stored as "", because UNIQUE lets NULLs repeat. */
static sql_value version_of(const input_label *label) {
    return text_or_empty(label->version);
}

static ebm_status has_entry(bool *out, store *opened, int64_t id, const input_label *label, ebm_error *error) {
    connection *link = (connection *)opened;
    *out = sql_run(link, "SELECT 1 FROM entries WHERE input = ? AND library = ? AND version = ?",
                   SQL_VALUES(SQL_INTEGER(id), SQL_TEXT(label->library), version_of(label)));
    return sql_finish(link, error);
}

static ebm_status update_entry(store *opened, int64_t id, const input_label *label, ebm_error *error) {
    connection *link = (connection *)opened;
    sql_run(link,
            "UPDATE entries SET cpe = iif(?4 = '', cpe, ?4), purl = iif(?5 = '', purl, ?5)"
            " WHERE input = ?1 AND library = ?2 AND version = ?3 AND NOT (?4 IN ('', cpe) AND ?5 IN ('', purl))",
            SQL_VALUES(SQL_INTEGER(id), SQL_TEXT(label->library), version_of(label), text_or_empty(label->cpe),
                       text_or_empty(label->purl)));
    return sql_finish(link, error);
}

static ebm_status add_entry(store *opened, int64_t id, const input_label *label, ebm_error *error) {
    connection *link = (connection *)opened;
    sql_run(link, "INSERT INTO entries (input, library, version, file, cpe, purl) VALUES (?, ?, ?, ?, ?, ?)",
            SQL_VALUES(SQL_INTEGER(id), SQL_TEXT(label->library), version_of(label), SQL_TEXT(label->file),
                       text_or_empty(label->cpe), text_or_empty(label->purl)));
    return sql_finish(link, error);
}

static ebm_status relabel_entry(store *opened, int64_t entry_id, const input_label *label, ebm_error *error) {
    connection *link = (connection *)opened;
    sql_run(link, "UPDATE entries SET library = ?, version = ? WHERE id = ?",
            SQL_VALUES(SQL_TEXT(label->library), version_of(label), SQL_INTEGER(entry_id)));
    return sql_finish(link, error);
}

static ebm_status remove_entry(store *opened, int64_t entry_id, ebm_error *error) {
    connection *link = (connection *)opened;
    sql_run(link, "DELETE FROM entries WHERE id = ?", SQL_VALUES(SQL_INTEGER(entry_id)));
    return sql_finish(link, error);
}

/* A query would load the whole chunk. One that cannot be opened is damaged, which is for `check` to report. */
static bool chunk_holds(connection *link, int64_t row, size_t size) {
    sqlite3_blob *chunk = NULL;
    uint8_t head[FRAME_HEAD_SIZE];
    int code = sqlite3_blob_open(link->database, "main", "part_chunks", "bytes", row, false, &chunk);
    int length = MIN(sqlite3_blob_bytes(chunk), FRAME_HEAD_SIZE);
    if (code == SQLITE_OK) code = sqlite3_blob_read(chunk, head, length, 0);
    if (code != SQLITE_ERROR) sql_check(link, code);
    sqlite3_blob_close(chunk);
    return code == SQLITE_OK && frame_holds(head, (size_t)length, size);
}

static ebm_status find_variants(store_listings *out, store *opened, const input *source, const input_label *label,
                                ebm_error *error) {
    connection *link = (connection *)opened;
    sqlite3_stmt *query = sql_query(
        link,
        "SELECT entries.id, inputs.id, (SELECT rowid FROM part_chunks WHERE input = inputs.id AND position = 0"
        " AND sequence = 0) FROM entries CROSS JOIN inputs ON inputs.id = entries.input"
        " WHERE library = ? AND version = ? AND (? OR arch != ? OR base IS NOT CASE WHEN ? THEN ? END OR EXISTS"
        " (SELECT 1 FROM parts WHERE input = inputs.id AND position > 0 AND role != 'member')) ORDER BY entries.id",
        SQL_VALUES(SQL_TEXT(label->library), version_of(label), SQL_INTEGER(has_names_attached(source)),
                   SQL_TEXT(source->arch), SQL_INTEGER(source->has_base), SQL_INTEGER(source->base)));
    while (sql_next_row(link, query))
        if (chunk_holds(link, sqlite3_column_int64(query, 2), source->parts.items[0].contents.size) &&
            !array_push(out, (store_listing){sqlite3_column_int64(query, 0), sqlite3_column_int64(query, 1)}))
            sql_fail_memory(link);
    sqlite3_finalize(query);
    return sql_finish(link, error);
}

static ebm_status list_entries(entry_list *out, store *opened, ebm_error *error) {
    connection *link = (connection *)opened;
#define LISTING(names)                                                                                                 \
    "SELECT id, input, max(functions, 0), ifnull(functions, -1) < 0, library, version, file, " names                   \
    " FROM entries LEFT JOIN block_sets USING (input) ORDER BY id"
    sqlite3_stmt *query = sql_query(link, link->format > 1 ? LISTING("cpe, purl") : LISTING("'', ''"), NULL);
    while (sql_next_row(link, query)) {
        const char *texts[LABEL_TEXTS];
        for (int i = 0; i < LABEL_TEXTS; i++) texts[i] = arena_string(&out->memory, sql_text(query, 4 + i));
        store_entry entry = {
            .id = sqlite3_column_int64(query, 0),
            .input_id = sqlite3_column_int64(query, 1),
            .label = store_label(texts),
            .function_count = (size_t)sqlite3_column_int64(query, 2),
            .lacks_blocks = sqlite3_column_int(query, 3),
        };
        if (out->memory.failed || !array_push(&out->entries, entry)) sql_fail_memory(link);
    }
    sqlite3_finalize(query);
    return sql_finish(link, error);
}

static ebm_status check(store *opened, ebm_error *error) {
    static const char *const faults[] = {
        "PRAGMA integrity_check(1)",
        "SELECT 'an entry has no file' FROM entries WHERE input NOT IN (SELECT id FROM inputs)",
        "SELECT 'a file has no entry' FROM inputs WHERE id NOT IN (SELECT input FROM entries)",
        "SELECT 'a part has no file' FROM parts WHERE input NOT IN (SELECT id FROM inputs)",
        "SELECT 'a chunk has no part' FROM part_chunks LEFT JOIN parts USING (input, position) WHERE role IS NULL",
        "SELECT 'functions have no file' FROM block_sets WHERE input NOT IN (SELECT id FROM inputs)",
    };
    connection *link = (connection *)opened;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        sqlite3_stmt *query = sql_query(link, faults[i], NULL);
        if (sql_next_row(link, query) && strcmp(sql_text(query, 0), "ok") != 0) {
            const char *fault = sql_text(query, 0), *last_line = strrchr(fault, '\n');
            link->status = fail(&link->cause, EBM_INDEX_ERROR, "is damaged (%s)", last_line ? last_line + 1 : fault);
        }
        sqlite3_finalize(query);
    }
    sqlite_check_blocks(link);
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
    .claim = sqlite_claim,
    .release_claims = sqlite_release_claims,
    .read_stamp = read_stamp,
    .replace_stamp = replace_stamp,
    .find_input = find_input,
    .add_input = add_input,
    .read_input = read_input,
    .remove_input = remove_input,
    .add_blocks = sqlite_add_blocks,
    .read_blocks = sqlite_read_blocks,
    .read_slices = sqlite_read_slices,
    .find_nearest = sqlite_find_nearest,
    .find_keys = sqlite_find_keys,
    .has_entry = has_entry,
    .add_entry = add_entry,
    .update_entry = update_entry,
    .relabel_entry = relabel_entry,
    .remove_entry = remove_entry,
    .find_variants = find_variants,
    .list_entries = list_entries,
    .check = check,
};
