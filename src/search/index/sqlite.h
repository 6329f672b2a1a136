/* The SQLite store's parts: sqlite_file.c opens the file and runs transactions, sqlite_tables.c reads and writes the
 * record, sqlite_blocks.c keeps and searches the blocks, and sqlite_query.c runs statements for all. */
#pragma once

#include <sqlite3.h>

#include "search/index/store.h"

/* The largest blob in a row. Longer data takes several rows. */
enum { CHUNK_SIZE = 16 << 20 };

typedef struct {
    store base;
    sqlite3 *database;
    int64_t format;     /* its version, in this transaction */
    bool owes_rollback; /* the last one lacked memory */
    int claims;         /* the descriptor that holds them, or -1 */
    bool unlocked;      /* read without locks, which is sound only while the file stays as `when_opened` */
    struct stat when_opened;
    ebm_status status; /* of the first failure since sql_finish, which `cause` explains */
    ebm_error cause;
} connection;

typedef struct {
    int type; /* SQLITE_INTEGER, SQLITE_TEXT or SQLITE_BLOB; 0 ends a list */
    int64_t number;
    const void *bytes;
} sql_value;

#define SQL_INTEGER(value) ((sql_value){SQLITE_INTEGER, (int64_t)(value), NULL})
#define SQL_TEXT(text) ((sql_value){SQLITE_TEXT, 0, (text)})
#define SQL_BLOB(bytes, size) ((sql_value){SQLITE_BLOB, (int64_t)(size), (bytes)})
#define SQL_VALUES(...) ((const sql_value[]){__VA_ARGS__, {0}})

/* Failure is sticky: after one, queries give no rows and run nothing, until sql_finish reports it. `values` may be
 * NULL, and what they point at must outlive the query. End a query with sqlite3_finalize. */
sqlite3_stmt *sql_query(connection *link, const char *sql, const sql_value *values);
/* Makes a query ready to run again. */
void sql_rebind(connection *link, sqlite3_stmt *query, const sql_value *values);
bool sql_next_row(connection *link, sqlite3_stmt *query);
/* Runs a statement to its end. Returns the first column of its first row, or 0. */
int64_t sql_run(connection *link, const char *sql, const sql_value *values);
/* "" for NULL. */
const char *sql_text(sqlite3_stmt *query, int column);

/* Records a failure if `code`, from SQLite, is one. Returns whether all is still well. */
bool sql_check(connection *link, int code);
void sql_fail(connection *link, ebm_status status, const char *cause);
void sql_fail_memory(connection *link);
ebm_status sql_finish(connection *link, ebm_error *error);

extern const char sqlite_schema[], sqlite_upgrade[];
/* An index whose blocks have an earlier layout may lack this table. */
#define CREATE_DETAIL_BLOCKS "CREATE TABLE IF NOT EXISTS detail_blocks (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL)"

ebm_status sqlite_recognises(bool *out, const char *path, ebm_error *error);
ebm_status sqlite_open(store **out, const char *path, bool create, const struct stat *like,
                       const ebm_observer *observer, ebm_error *error);
void sqlite_close(store *opened);
bool sqlite_owns_file(store *opened, const struct stat *file);
ebm_status sqlite_begin(store *opened, store_mode mode, ebm_error *error);
ebm_status sqlite_commit(store *opened, ebm_error *error);
void sqlite_rollback(store *opened);
ebm_status sqlite_claim(bool *granted, store *opened, const input_digest *digest, ebm_error *error);
void sqlite_release_claims(store *opened);

/* Of the inputs from `first` to `last`. */
void sqlite_drop_blocks(connection *link, int64_t first, int64_t last);
void sqlite_check_blocks(connection *link);
ebm_status sqlite_add_blocks(store *opened, int64_t id, const block_set *set, ebm_error *error);
ebm_status sqlite_read_blocks(block_set *out, store *opened, int64_t id, ebm_error *error);
ebm_status sqlite_read_slices(slice *slices, size_t count, unsigned kinds, store *opened, ebm_error *error);
ebm_status sqlite_find_nearest(store_hits *out, store *opened, const function_set *queries, size_t top, pool *workers,
                               ebm_error *error);
ebm_status sqlite_find_keys(store_hits *out, store *opened, const uint64_t *keys, size_t count, size_t limit,
                            ebm_error *error);
