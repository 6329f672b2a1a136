/* Statements and COPY. Values travel in binary form, apart from the text of a statement, so nothing is ever quoted. */
#include <ctype.h>
#include <poll.h>
#include <string.h>

#include "base/reader.h"
#include "search/index/postgres/session.h"

enum { BYTEA_OID = 17, BIGINT_OID = 20, BIGINT_ARRAY_OID = 1016, BINARY_FORMAT = 1 };
enum { MAX_VALUES = 8, LENGTH_SIZE = 4, SEND_SIZE = 256 << 10, PATIENCE_MILLISECONDS = 1000 };
/* A halfvec is its dimensions, a reserved zero and its parts, each of 16 bits. */
enum { VECTOR_SIZE = 2 * (2 + MAX_STORED_DIMENSIONS) };

void pg_fail(session *link, ebm_status status, const char *cause) {
    if (link->status == EBM_OK) link->status = fail(&link->cause, status, "%s", cause);
}

void pg_fail_quoting(session *link, const char *what, const char *message) {
    char line[sizeof link->cause.message];
    size_t length = 0;
    for (; *message && length + 1 < sizeof line; message++) {
        if (!isspace((unsigned char)*message))
            line[length++] = *message;
        else if (message[1] && !isspace((unsigned char)message[1]))
            line[length++] = ' ';
    }
    line[length] = '\0';
    if (link->status == EBM_OK) link->status = fail(&link->cause, EBM_INDEX_ERROR, "%s (%s)", what, line);
}

void pg_check_memory(session *link, bool has_enough) {
    if (!has_enough && link->status == EBM_OK) link->status = fail_memory(&link->cause);
}

ebm_status pg_finish(session *link, ebm_error *error) {
    return store_take_failure(&link->base, &link->status, &link->cause, error);
}

static const char lost_server[] = "lost its server; what was committed stays";

/* Only a missing table or column, or the server's own finding of corruption, shows damage. Any other error may come of
 * the server's platform, settings or extensions. */
static const char *meaning_of(const char *state) {
    static const struct {
        const char *prefix, *meaning;
    } meanings[] = {
        {"42501", "does not let this role do that"},
        {"42P01", "is damaged"},
        {"42703", "is damaged"},
        {"XX001", "is damaged"},
        {"XX002", "is damaged"},
        {"53100", "has filled its server's disk"},
        {"57P", lost_server},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (strncmp(state, meanings[i].prefix, strlen(meanings[i].prefix)) == 0) return meanings[i].meaning;
    return "failed on its server";
}

/* An error without a state is libpq's own. */
static void note_failure(session *link, const PGresult *result) {
    const char *state = libpq.PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = libpq.PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (link->status == EBM_OK && observer_cancels(link->base.observer))
        link->status = fail_cancelled(&link->cause);
    else if (state && message)
        pg_fail_quoting(link, meaning_of(state), message);
    else
        pg_fail_quoting(link, lost_server, libpq.PQerrorMessage(link->server));
}

/* The server then answers with an error, unless it has just finished. */
static void cancel_statement(session *link) {
    char ignored[256];
    PGcancel *request = libpq.PQgetCancel(link->server);
    if (request) libpq.PQcancel(request, ignored, sizeof ignored);
    libpq.PQfreeCancel(request);
}

/* There is no time limit, as another writer may be redoing a large index. */
static PGresult *next_result(session *link) {
    while (libpq.PQisBusy(link->server)) {
        struct pollfd answer = {.fd = libpq.PQsocket(link->server), .events = POLLIN};
        if (poll(&answer, 1, PATIENCE_MILLISECONDS) <= 0) {
            observer_progress(link->base.observer, "waiting for the server", 0, 0);
            if (observer_cancels(link->base.observer)) cancel_statement(link);
        }
        if (!libpq.PQconsumeInput(link->server)) break;
    }
    return libpq.PQgetResult(link->server);
}

/* Takes the results of what was sent, and returns the last unless one is a failure. */
static PGresult *receive(session *link, bool was_sent) {
    if (!was_sent) note_failure(link, NULL);
    PGresult *last = NULL;
    for (PGresult *result; was_sent && (result = next_result(link));) {
        libpq.PQclear(last);
        last = result;
        ExecStatusType outcome = libpq.PQresultStatus(result);
        if (outcome == PGRES_COPY_IN) break;
        if (outcome != PGRES_COMMAND_OK && outcome != PGRES_TUPLES_OK) note_failure(link, result);
        if (libpq.PQstatus(link->server) == CONNECTION_BAD) break;
    }
    if (libpq.PQstatus(link->server) == CONNECTION_BAD) note_failure(link, NULL);
    if (link->status == EBM_OK) return last;
    libpq.PQclear(last);
    return NULL;
}

static void put_bytes(session *link, const void *bytes, size_t size) {
    size_t start = link->wire.count, end = start + size;
    if (size && array_resize(&link->wire, end)) memcpy(link->wire.items + start, bytes, size);
    pg_check_memory(link, link->wire.count == end);
}

static void put_integer(session *link, unsigned size, int64_t value) {
    uint8_t bytes[sizeof value];
    store_integer(bytes, size, true, (uint64_t)value);
    put_bytes(link, bytes, size);
}

static uint16_t half_float(int8_t value) {
    if (value == 0) return 0;
    unsigned size = (unsigned)abs(value), exponent = 31 - (unsigned)__builtin_clz(size);
    return (uint16_t)((value < 0 ? 0x8000u : 0) | (exponent + 15) << 10 | (size << (10 - exponent) & 0x3ff));
}

static void put_vector(session *link, const int8_t *parts, size_t dimensions) {
    uint8_t bytes[VECTOR_SIZE] = {0};
    store_integer(bytes, 2, true, MAX_STORED_DIMENSIONS);
    for (size_t i = 0; i < MIN(dimensions, MAX_STORED_DIMENSIONS); i++)
        store_integer(bytes + 2 * (2 + i), 2, true, half_float(parts[i]));
    put_integer(link, LENGTH_SIZE, sizeof bytes);
    put_bytes(link, bytes, sizeof bytes);
}

static void put_array_header(session *link, int64_t item_oid, int64_t item_size, int64_t count) {
    /* One dimension, no NULLs, the items' type, their count and the first subscript. */
    const int64_t header[] = {1, 0, item_oid, count, 1};
    put_integer(link, LENGTH_SIZE, (int64_t)COUNT_OF(header) * 4 + count * (LENGTH_SIZE + item_size));
    for (size_t i = 0; i < COUNT_OF(header); i++) put_integer(link, 4, header[i]);
}

/* A value follows its length, in a row and in an array alike. */
/* NOLINTNEXTLINE(misc-no-recursion): once, for the items of an array */
static void put_value(session *link, pg_value value) {
    size_t count = (size_t)value.number;
    switch (value.type) {
    case VALUE_INTEGER:
        put_integer(link, LENGTH_SIZE, sizeof value.number);
        put_integer(link, sizeof value.number, value.number);
        break;
    case VALUE_BYTES:
        put_integer(link, LENGTH_SIZE, value.number);
        put_bytes(link, value.items, count);
        break;
    case VALUE_INTEGERS:
        put_array_header(link, BIGINT_OID, sizeof value.number, value.number);
        for (size_t i = 0; i < count; i++) put_value(link, PG_INTEGER(((const int64_t *)value.items)[i]));
        break;
    case VALUE_VECTOR: put_vector(link, value.items, value.dimensions); break;
    case VALUE_VECTORS:
        put_array_header(link, link->vector_oid, VECTOR_SIZE, value.number);
        for (size_t i = 0; i < count; i++)
            put_vector(link, (const int8_t *)value.items + i * value.dimensions, value.dimensions);
        break;
    default: put_integer(link, LENGTH_SIZE, -1);
    }
}

pg_value pg_text(const char *text) {
    return PG_BYTES(text, text ? strlen(text) : 0);
}

PGresult *pg_query(session *link, const char *sql, const pg_value *values) {
    /* The server works out the other types from the statement. */
    static const Oid type_oids[VALUE_VECTORS + 1] = {
        [VALUE_INTEGER] = BIGINT_OID, [VALUE_INTEGERS] = BIGINT_ARRAY_OID, [VALUE_BYTES] = BYTEA_OID};
    Oid types[MAX_VALUES];
    const char *bytes[MAX_VALUES];
    int count = 0, sizes[MAX_VALUES], formats[MAX_VALUES];
    size_t starts[MAX_VALUES];
    link->wire.count = 0;
    for (; values && count < MAX_VALUES && values[count].type; count++) {
        starts[count] = link->wire.count + LENGTH_SIZE;
        put_value(link, values[count]);
        sizes[count] = (int)(link->wire.count - starts[count]);
        types[count] = type_oids[values[count].type];
        formats[count] = BINARY_FORMAT;
    }
    if (link->status != EBM_OK) return NULL;
    for (int i = 0; i < count; i++)
        bytes[i] = values[i].type == VALUE_NULL ? NULL : (const char *)link->wire.items + starts[i];
    return receive(link,
                   libpq.PQsendQueryParams(link->server, sql, count, types, bytes, sizes, formats, BINARY_FORMAT));
}

int64_t pg_run(session *link, const char *sql, const pg_value *values) {
    PGresult *rows = pg_query(link, sql, values);
    int64_t first = libpq.PQntuples(rows) ? pg_integer(link, rows, 0, 0) : 0;
    libpq.PQclear(rows);
    return first;
}

void pg_script(session *link, const char *sql) {
    if (link->status == EBM_OK) libpq.PQclear(receive(link, libpq.PQsendQuery(link->server, sql)));
}

int64_t pg_integer(session *link, const PGresult *rows, int row, int column) {
    buffer field = pg_bytes(rows, row, column);
    if (field.size == sizeof(int64_t)) return (int64_t)load_integer(field.bytes, sizeof(int64_t), true);
    if (field.size) pg_fail(link, EBM_INDEX_ERROR, "is damaged (a column has the wrong type)");
    return 0;
}

buffer pg_bytes(const PGresult *rows, int row, int column) {
    char *bytes = libpq.PQgetvalue(rows, row, column);
    return bytes ? (buffer){(uint8_t *)bytes, (size_t)libpq.PQgetlength(rows, row, column)}
                 : (buffer){(uint8_t *)"", 0};
}

void pg_append(session *link, buffer *to, buffer field) {
    if (!field.size) return;
    uint8_t *grown = realloc(to->bytes, to->size + field.size);
    pg_check_memory(link, grown != NULL);
    if (!grown) return;
    memcpy(grown + to->size, field.bytes, field.size);
    *to = (buffer){grown, to->size + field.size};
}

void pg_copy_begin(session *link, const char *sql) {
    /* A signature, then no flags and no extension. */
    static const char header[19] = "PGCOPY\n\377\r\n";
    pg_script(link, sql);
    link->is_copying = link->status == EBM_OK;
    link->wire.count = 0;
    put_bytes(link, header, sizeof header);
}

static void send_rows(session *link) {
    if (link->status == EBM_OK &&
        libpq.PQputCopyData(link->server, (const char *)link->wire.items, (int)link->wire.count) != 1)
        note_failure(link, NULL);
    link->wire.count = 0;
}

void pg_copy_row(session *link, const pg_value *values) {
    if (link->status != EBM_OK) return;
    int count = 0;
    while (values[count].type) count++;
    put_integer(link, 2, count);
    for (int i = 0; i < count; i++) put_value(link, values[i]);
    if (link->wire.count >= SEND_SIZE) send_rows(link);
}

void pg_copy_end(session *link) {
    if (!link->is_copying) return;
    link->is_copying = false;
    put_integer(link, 2, -1);
    send_rows(link);
    libpq.PQclear(
        receive(link, libpq.PQputCopyEnd(link->server, link->status == EBM_OK ? NULL : "the client gave up") == 1));
}
