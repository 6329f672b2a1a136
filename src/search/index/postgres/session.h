/* The PostgreSQL store's parts: session.c connects and runs transactions, query.c runs statements, record.c keeps the
 * inputs and their labels, derived.c what analysis makes of them, and lookup.c and nearest.c search that.
 * docs/index-format.md describes the tables. */
#pragma once

#include <libpq-fe.h>

#include "base/library.h"
#include "search/index/store.h"

/* clang-format off */
#define LIBPQ_FUNCTIONS(X) \
    X(PQcancel) X(PQclear) X(PQconnectdbParams) X(PQconninfoFree) X(PQconninfoParse) X(PQconsumeInput) \
    X(PQerrorMessage) X(PQexec) X(PQfinish) X(PQfreeCancel) X(PQgetCancel) X(PQgetResult) X(PQgetisnull) \
    X(PQgetlength) X(PQgetvalue) X(PQisBusy) X(PQntuples) X(PQputCopyData) X(PQputCopyEnd) X(PQresultErrorField) \
    X(PQresultStatus) X(PQsendQuery) X(PQsendQueryParams) X(PQserverVersion) X(PQsetNoticeProcessor) X(PQsocket) \
    X(PQstatus) X(PQtransactionStatus)
/* clang-format on */

/* They are there once a session is. */
extern struct libpq_functions { LIBPQ_FUNCTIONS(LIBRARY_POINTER) } libpq;

typedef struct {
    store base;
    PGconn *server;
    ARRAY(uint8_t) wire; /* values in PostgreSQL's binary form, on their way out */
    bool is_copying;
    store_mode mode;    /* of the transaction */
    int64_t format;     /* its version, when it was last looked at */
    bool has_warned;    /* that this format has no room for a CPE or a purl */
    int64_t vector_oid; /* the type halfvec, whose number depends on the database */
    int64_t new_graph;  /* a generation of vectors that gets its HNSW index when this transaction commits, or 0 */
    ebm_status status;  /* of the first failure since pg_finish, which `cause` explains */
    ebm_error cause;
} session;

typedef enum {
    VALUE_END,
    VALUE_NULL,
    VALUE_INTEGER,
    VALUE_INTEGERS,
    VALUE_BYTES,
    VALUE_VECTOR,
    VALUE_VECTORS
} value_type;

/* A bigint, a bigint[], a bytea, a halfvec or a halfvec[]. Names and labels are bytea too, as they may be in no
 * encoding. */
typedef struct {
    value_type type;
    int64_t number; /* the value, or how many items there are */
    const void *items;
    size_t dimensions;
} pg_value;

#define PG_NULL ((pg_value){.type = VALUE_NULL})
#define PG_INTEGER(value) ((pg_value){VALUE_INTEGER, (int64_t)(value), NULL, 0})
#define PG_INTEGERS(items, count) ((pg_value){VALUE_INTEGERS, (int64_t)(count), (items), 0})
#define PG_BYTES(bytes, size) ((pg_value){VALUE_BYTES, (int64_t)(size), (bytes), 0})
/* From int8_t, which a half float holds exactly. Zeros pad each to MAX_STORED_DIMENSIONS. */
#define PG_VECTOR(row, dimensions) ((pg_value){VALUE_VECTOR, 1, (row), (dimensions)})
#define PG_VECTORS(rows, count, dimensions) ((pg_value){VALUE_VECTORS, (int64_t)(count), (rows), (dimensions)})
#define PG_VALUES(...) ((const pg_value[]){__VA_ARGS__, {0}})

/* NULL is taken for "". */
pg_value pg_text(const char *text);

/* Failure is sticky: after one, statements run nothing and give no rows, until pg_finish reports it. `values` may be
 * NULL. Release the rows with PQclear. */
PGresult *pg_query(session *link, const char *sql, const pg_value *values);
/* Returns the first column of the first row, which must be a bigint, or 0. */
int64_t pg_run(session *link, const char *sql, const pg_value *values);
/* Statements that take no values, in one round trip. */
void pg_script(session *link, const char *sql);

/* `sql` is a binary COPY FROM STDIN. */
void pg_copy_begin(session *link, const char *sql);
void pg_copy_row(session *link, const pg_value *values);
void pg_copy_end(session *link);

/* NULL gives 0, or no bytes. The bytes belong to `rows`, and a zero follows them. */
int64_t pg_integer(session *link, const PGresult *rows, int row, int column);
buffer pg_bytes(const PGresult *rows, int row, int column);
/* Adds a copy of some bytes to the end of `to`. */
void pg_append(session *link, buffer *to, buffer field);

void pg_fail(session *link, ebm_status status, const char *cause);
/* Records one of libpq's or the server's messages, on one line, after `what`. */
void pg_fail_quoting(session *link, const char *what, const char *message);
void pg_check_memory(session *link, bool has_enough);
ebm_status pg_finish(session *link, ebm_error *error);

extern const char postgres_record_tables[], postgres_upgrade[], postgres_derived_tables[];

int64_t postgres_generation(session *link);
/* A generation's graph is built just before its transaction commits, and those before it are dropped just after. */
void postgres_build_graph(session *link);
void postgres_drop_old_graphs(session *link);
void postgres_remove_blocks(session *link, int64_t id);

void postgres_insist_on_indexes(session *link);
/* As `read_slices`, for up to SLICE_BATCH. */
enum { SLICE_BATCH = 512 };
void postgres_read_batch(slice *slices, size_t count, unsigned kinds, session *link);
/* Rows hold an item of the batch from `first` on, counted from 1, an input, a function, its identity, and a cosine in
 * billionths. It releases them. */
void postgres_take_hits(store_hits *out, session *link, PGresult *rows, size_t first, size_t count);

/* The members of the store's table that lie outside record.c. */
ebm_status postgres_open(store **out, const char *url, bool create, const struct stat *like,
                         const ebm_observer *observer, ebm_error *error);
void postgres_close(store *opened);
ebm_status postgres_begin(store *opened, store_mode mode, ebm_error *error);
ebm_status postgres_commit(store *opened, ebm_error *error);
void postgres_rollback(store *opened);
ebm_status postgres_read_stamp(index_stamp *out, store *opened, ebm_error *error);
ebm_status postgres_replace_stamp(store *opened, const index_stamp *stamp, ebm_error *error);
ebm_status postgres_add_blocks(store *opened, int64_t id, const block_set *set, ebm_error *error);
ebm_status postgres_read_blocks(block_set *out, store *opened, int64_t id, ebm_error *error);
ebm_status postgres_check(store *opened, ebm_error *error);
ebm_status postgres_read_slices(slice *slices, size_t count, unsigned kinds, store *opened, ebm_error *error);
ebm_status postgres_find_nearest(store_hits *out, store *opened, const function_set *queries, size_t top, pool *workers,
                                 ebm_error *error);
ebm_status postgres_find_keys(store_hits *out, store *opened, const uint64_t *keys, size_t count, size_t limit,
                              ebm_error *error);
