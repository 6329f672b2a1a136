/* Connecting, making the tables, and transactions.
 *
 * An index is the schema `ebm` of a database. A reader works on a snapshot and takes no lock that a writer holds.
 * Writers lock the table `stamp`: those that add share it, and one that alters has it alone. */
#include <inttypes.h>

#include "search/index/postgres/session.h"
#include "search/index/postgres_url.h"

enum { FORMAT_VERSION = 2, OLDEST_SERVER = 140000, CREATION_LOCK = 0x65626d69 /* "ebmi" */ };

struct libpq_functions libpq;

static ebm_status load_libpq(const char *url, ebm_error *error) {
    static lazy_library client = {"libpq.so.5", LIBPQ_FUNCTIONS(LIBRARY_NAME), &libpq, false};
    ebm_status status = library_load(&client, EBM_INDEX_ERROR, error);
    if (status != EBM_INDEX_ERROR) return status;
    char *name = location_name(url);
    if (!name) return fail_memory(error);
    error_prefix(error, name);
    free(name);
    return status;
}

static void ignore_notice(void *user, const char *message) {
    (void)user;
    (void)message;
}

/* What libpq says of a URL that it cannot parse may quote any part of it. */
static bool is_valid(const char *url) {
    PQconninfoOption *options = url_is_unambiguous(url) ? libpq.PQconninfoParse(url, NULL) : NULL;
    bool parsed = options != NULL;
    libpq.PQconninfoFree(options);
    return parsed;
}

/* ebm works without these, and a server may refuse one: on Windows, the last. All but the first let it notice a client
 * that has died or dropped off the network, as others wait for its locks. */
static void ask_for_settings(session *link) {
    static const char *const wishes[] = {"SET jit = off", "SET tcp_keepalives_idle = 60",
                                         "SET tcp_keepalives_interval = 10",
                                         "SET client_connection_check_interval = 1000"};
    for (size_t i = 0; i < COUNT_OF(wishes) && link->status == EBM_OK; i++) {
        pg_script(link, wishes[i]);
        if (libpq.PQstatus(link->server) == CONNECTION_OK) pg_finish(link, NULL);
    }
}

static void connect_to(session *link, const char *url) {
    if (!is_valid(url)) {
        pg_fail(link, EBM_INDEX_ERROR,
                "is not a valid URL; write postgresql://USER@HOST:PORT/DATABASE?NAME=VALUE, and percent-encode any "
                "of @/?&=% within a part");
        return;
    }
    const char *const keys[] = {"fallback_application_name", "dbname", NULL}, *const values[] = {"ebm", url, NULL};
    link->server = libpq.PQconnectdbParams(keys, values, true);
    pg_check_memory(link, link->server != NULL);
    if (libpq.PQstatus(link->server) != CONNECTION_OK)
        pg_fail_quoting(link, "cannot be reached", libpq.PQerrorMessage(link->server));
    else if (libpq.PQserverVersion(link->server) < OLDEST_SERVER)
        pg_fail(link, EBM_INDEX_ERROR, "needs PostgreSQL 14 or later");
    libpq.PQsetNoticeProcessor(link->server, ignore_notice, NULL);
    pg_script(link, "SET search_path = pg_catalog");
    ask_for_settings(link);
}

static int64_t count_tables(session *link, const char *name) {
    return pg_run(link,
                  "SELECT count(*) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace"
                  " WHERE nspname = 'ebm' AND $1 IN ('', relname::text::bytea)",
                  PG_VALUES(pg_text(name)));
}

/* Our tables are named in full, and pgvector's operators are found wherever it was installed. */
static bool find_pgvector(session *link) {
    return pg_run(link,
                  "SELECT length(set_config('search_path', 'pg_catalog, ' || extnamespace::regnamespace || ', pg_temp',"
                  " false))::bigint FROM pg_extension WHERE extname = 'vector'",
                  NULL);
}

static void install_pgvector(session *link) {
    if (find_pgvector(link) || link->status != EBM_OK) return;
    pg_script(link, "CREATE EXTENSION vector SCHEMA public");
    if (link->status != EBM_OK && libpq.PQstatus(link->server) == CONNECTION_OK)
        error_set(&link->cause, "needs pgvector: install it on the server, and have a superuser run "
                                "'CREATE EXTENSION vector' in this database");
    find_pgvector(link);
}

static void create_tables(session *link) {
    pg_script(link, "BEGIN ISOLATION LEVEL READ COMMITTED");
    pg_run(link, "SELECT 1::bigint FROM pg_advisory_xact_lock($1)", PG_VALUES(PG_INTEGER(CREATION_LOCK)));
    /* Another process may have been quicker. */
    if (count_tables(link, NULL) == 0) {
        install_pgvector(link);
        if (!pg_run(link,
                    "SELECT count(*) FROM pg_extension WHERE extname = 'vector' AND extversion !~ '^0[.][0-7][.]'",
                    NULL))
            pg_fail(link, EBM_INDEX_ERROR, "needs pgvector 0.8 or later");
        /* IF NOT EXISTS needs the right to create a schema, which the owner of an empty one may lack. */
        if (!pg_run(link, "SELECT count(*) FROM pg_namespace WHERE nspname = 'ebm'", NULL))
            pg_script(link, "CREATE SCHEMA ebm");
        pg_script(link, postgres_record_tables);
        pg_script(link, postgres_derived_tables);
        pg_script(link, "INSERT INTO ebm.index_format VALUES (1)");
        pg_script(link, postgres_upgrade);
    }
    pg_script(link, "COMMIT");
}

static void check_format(session *link) {
    int64_t version = link->format = pg_run(link, "SELECT max(version) FROM ebm.index_format", NULL);
    if (version < 1) pg_fail(link, EBM_INDEX_ERROR, "is damaged (it has no format version)");
    if (version > FORMAT_VERSION && link->status == EBM_OK)
        link->status = fail(&link->cause, EBM_INDEX_ERROR,
                            "needs a newer ebm: its format is version %" PRId64 ", and this ebm reads up to version %d",
                            version, FORMAT_VERSION);
}

/* Only the tables' owner can. It has a short transaction of its own, as it keeps readers out. */
static void upgrade(session *link) {
    if (!pg_run(link,
                "SELECT count(*) FROM pg_class WHERE oid = 'ebm.entries'::regclass AND pg_has_role(relowner, 'USAGE')",
                NULL))
        return;
    pg_script(link, "BEGIN ISOLATION LEVEL READ COMMITTED; LOCK ebm.stamp IN EXCLUSIVE MODE");
    check_format(link);
    if (link->format < FORMAT_VERSION) pg_script(link, postgres_upgrade);
    pg_script(link, "COMMIT");
}

static void find_index(session *link, bool create) {
    if (create && count_tables(link, NULL) == 0) create_tables(link);
    if (count_tables(link, NULL) == 0) pg_fail(link, EBM_INDEX_ERROR, "holds no ebm index");
    if (count_tables(link, "index_format") == 0)
        pg_fail(link, EBM_INDEX_ERROR, "is another program's database: its schema 'ebm' is not an ebm index");
    check_format(link);
    find_pgvector(link);
    link->vector_oid = pg_run(link, "SELECT to_regtype('halfvec')::oid::bigint", NULL);
    link->base.writable = pg_run(link,
                                 "SELECT 1::bigint WHERE current_setting('transaction_read_only') = 'off'"
                                 " AND has_table_privilege('ebm.entries', 'INSERT')",
                                 NULL);
}

ebm_status postgres_open(store **out, const char *url, bool create, const struct stat *like,
                         const ebm_observer *observer, ebm_error *error) {
    (void)like;
    TRY(load_libpq(url, error));
    session *link = calloc(1, sizeof *link);
    if (!link) return fail_memory(error);
    link->base = (store){.kind = &postgres_store, .name = location_name(url), .observer = observer};
    if (link->base.name) {
        connect_to(link, url);
        find_index(link, create);
    }
    ebm_status status = link->base.name ? pg_finish(link, error) : fail_memory(error);
    return hand_over(out, &link->base, postgres_close, status);
}

void postgres_close(store *opened) {
    session *link = (session *)opened;
    libpq.PQfinish(link->server);
    array_free(&link->wire);
    free(opened->name);
    free(link);
}

ebm_status postgres_begin(store *opened, store_mode mode, ebm_error *error) {
    /* A writer must see what others committed while it waited for a lock. */
    static const char *const openings[] = {
        [STORE_READ] = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        [STORE_ADD] = "BEGIN ISOLATION LEVEL READ COMMITTED; LOCK ebm.stamp IN ROW EXCLUSIVE MODE",
        [STORE_ALTER] = "BEGIN ISOLATION LEVEL READ COMMITTED; LOCK ebm.stamp IN EXCLUSIVE MODE",
    };
    session *link = (session *)opened;
    if (mode != STORE_READ && !opened->writable)
        pg_fail(link, EBM_INDEX_ERROR, "is read-only for this role, or lies on a replica");
    if (mode != STORE_READ && link->format < FORMAT_VERSION) upgrade(link);
    link->mode = mode;
    link->new_graph = 0;
    pg_script(link, openings[mode]);
    check_format(link);
    if (link->status != EBM_OK) postgres_rollback(opened);
    return pg_finish(link, error);
}

ebm_status postgres_commit(store *opened, ebm_error *error) {
    session *link = (session *)opened;
    /* COMMIT would roll such a transaction back, and report no error. */
    if (libpq.PQtransactionStatus(link->server) == PQTRANS_INERROR)
        pg_fail(link, EBM_INDEX_ERROR, "was left as it was, after an earlier failure");
    if (link->new_graph) postgres_build_graph(link);
    pg_script(link, "COMMIT");
    if (link->new_graph && link->status == EBM_OK) postgres_drop_old_graphs(link);
    return pg_finish(link, error);
}

void postgres_rollback(store *opened) {
    PGconn *server = ((session *)opened)->server;
    if (libpq.PQtransactionStatus(server) != PQTRANS_IDLE) libpq.PQclear(libpq.PQexec(server, "ROLLBACK"));
}
