/* Opening, creating and locking the file of an index.
 *
 * The tables are made in a transaction of their own, before the write-ahead log is turned on. So the file's first
 * bytes always say whose it is, and we can refuse another's database before SQLite locks it or replays its journal.
 * Only SQLite opens a file that exists: closing any other descriptor for it would drop this process's locks. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/map.h"
#include "base/reader.h"
#include "search/index/sqlite.h"

enum { APPLICATION_ID = 0x65626d69 /* "ebmi" */, FORMAT_VERSION = 2 };
enum { HEADER_SIZE = 100, USER_VERSION_OFFSET = 60, APPLICATION_ID_OFFSET = 68 };
enum { WAIT_MILLISECONDS = 20, FOLDER_LOCK_ATTEMPTS = 250 };
/* Only a long statement gets this far, so a cancelled call can still roll back and close. */
enum { STEPS_BETWEEN_LOOKS = 100000 };

static const char magic[] = "SQLite format 3";

/* Always a URI, so that a file called ":memory:" or "file:x?mode=ro" is just a file. SQLite's "%c" takes a
 * code point, not a byte, so every byte but a slash is percent-encoded. */
static int open_database(sqlite3 **out, const char *path, int flags, const char *parameters) {
    sqlite3_str *uri = sqlite3_str_new(NULL);
    sqlite3_str_appendall(uri, path[0] == '/' ? "file://" : "file:./");
    for (; *path; path++) sqlite3_str_appendf(uri, *path == '/' ? "/" : "%%%02x", (unsigned char)*path);
    sqlite3_str_appendall(uri, parameters);
    char *text = sqlite3_str_finish(uri);
    int code = text ? sqlite3_open_v2(text, out, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    return code;
}

/* Returns whether the file is an SQLite database. It takes no lock. */
static bool read_header(uint8_t header[HEADER_SIZE], sqlite3 *database) {
    sqlite3_file *file = NULL;
    sqlite3_file_control(database, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    return file && file->pMethods && file->pMethods->xRead(file, header, HEADER_SIZE, 0) == SQLITE_OK &&
           memcmp(header, magic, sizeof magic) == 0;
}

ebm_status sqlite_recognises(bool *out, const char *path, ebm_error *error) {
    struct stat file;
    *out = false;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode)) return EBM_OK;
    sqlite3 *database = NULL;
    uint8_t header[HEADER_SIZE];
    int code = open_database(&database, path, SQLITE_OPEN_READONLY, "");
    *out = code == SQLITE_OK && read_header(header, database);
    sqlite3_close(database);
    return code == SQLITE_NOMEM ? fail_memory(error) : EBM_OK;
}

static void check_format(connection *link, int64_t application, int64_t version) {
    if (link->status != EBM_OK) return;
    if (application != APPLICATION_ID || version < 1)
        sql_fail(link, EBM_INDEX_ERROR, "is another program's database, not an ebm index");
    else if (version > FORMAT_VERSION)
        link->status = fail(&link->cause, EBM_INDEX_ERROR,
                            "needs a newer ebm: its format is version %" PRId64 ", and this ebm reads up to version %d",
                            version, FORMAT_VERSION);
}

static void check_header(connection *link) {
    uint8_t header[HEADER_SIZE];
    if (!read_header(header, link->database))
        sql_fail(link, EBM_INDEX_ERROR, "is not an ebm index");
    else
        check_format(link, (int64_t)load_integer(header + APPLICATION_ID_OFFSET, 4, true),
                     (int64_t)load_integer(header + USER_VERSION_OFFSET, 4, true));
}

/* A writer may hold the lock for as long as it takes to redo a large index, so there is no time limit. */
static int wait_for_lock(void *user, int attempts) {
    const connection *link = user;
    if (attempts > 0) observer_progress(link->base.observer, "waiting for another writer", 0, 0);
    sqlite3_sleep(WAIT_MILLISECONDS);
    return !observer_cancels(link->base.observer);
}

static int is_cancelled(void *user) {
    return observer_cancels(((const connection *)user)->base.observer);
}

/* The file is untrusted, so nothing in its schema may run. */
static void configure(connection *link) {
    sqlite3 *database = link->database;
    sql_check(link, sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL));
    sql_check(link, sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL));
    sql_check(link, sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL));
    sql_check(link, sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL));
    sql_check(link, sqlite3_drop_modules(database, NULL));
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, 2 * CHUNK_SIZE);
    sqlite3_busy_handler(database, wait_for_lock, link);
    sqlite3_progress_handler(database, STEPS_BETWEEN_LOOKS, is_cancelled, link);
    sql_run(link, "PRAGMA cell_size_check = ON", NULL);
    sql_run(link, "PRAGMA mmap_size = 0", NULL);
    sql_run(link, "PRAGMA synchronous = FULL", NULL);
}

/* SQLite does not wait for the lock that this change needs, so we do. */
static void use_write_ahead_log(connection *link) {
    if (link->status != EBM_OK) return;
    int code;
    while ((code = sqlite3_exec(link->database, "PRAGMA journal_mode = WAL", NULL, NULL, NULL)) == SQLITE_BUSY)
        if (!wait_for_lock(link, 1)) break;
    sql_check(link, code);
}

/* It runs within a transaction that writes, so an index stays as it was if that fails. */
static void upgrade(connection *link) {
    sql_check(link, sqlite3_exec(link->database, sqlite_upgrade, NULL, NULL, NULL));
    link->format = FORMAT_VERSION;
}

static void create_tables(connection *link) {
    char marks[96];
    snprintf(marks, sizeof marks, "PRAGMA application_id = %d; PRAGMA user_version = 1", APPLICATION_ID);
    sql_run(link, "PRAGMA page_size = 8192", NULL);
    sql_run(link, "BEGIN IMMEDIATE", NULL);
    /* Another process may have been quicker. */
    if (sql_run(link, "SELECT count(*) FROM sqlite_schema", NULL) == 0 && link->status == EBM_OK &&
        sql_check(link, sqlite3_exec(link->database, sqlite_schema, NULL, NULL, NULL)) &&
        sql_check(link, sqlite3_exec(link->database, marks, NULL, NULL, NULL)))
        upgrade(link);
    sql_run(link, "COMMIT", NULL);
}

static int open_folder_of(const char *path) {
    char room[PATH_MAX];
    return open(folder_of(room, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* SQLite finds its journals by name, so an index must not be removed between another process's opening it and locking
 * it. A lock on the folder covers that moment. Returns a descriptor to close, or -1 if the lock cannot be had, as when
 * some other program keeps it: then nobody removes anything. */
static int lock_folder(const char *path, int operation) {
    int folder = open_folder_of(path);
    if (folder < 0) return -1;
    for (int attempt = 0; attempt < FOLDER_LOCK_ATTEMPTS; attempt++) {
        if (flock(folder, operation | LOCK_NB) == 0) return folder;
        if (errno != EWOULDBLOCK) break;
        sqlite3_sleep(WAIT_MILLISECONDS);
    }
    close(folder);
    return -1;
}

static bool can_write(sqlite3 *database) {
    char room[PATH_MAX];
    return !sqlite3_db_readonly(database, "main") &&
           access(folder_of(room, sqlite3_db_filename(database, "main")), W_OK) == 0;
}

/* To lock a database in WAL mode, SQLite makes two files beside it. A reader that may not write either cannot make
 * them, or leaves ones that stop the next writer. If they are absent then nobody is writing, and it reads unlocked. */
static void reopen_if_read_only(connection *link, const char *path) {
    link->base.writable = can_write(link->database);
    if (link->base.writable || access(sqlite3_filename_wal(sqlite3_db_filename(link->database, "main")), F_OK) == 0)
        return;
    sqlite3_close(link->database);
    link->database = NULL;
    link->unlocked = true;
    sql_check(link, open_database(&link->database, path, SQLITE_OPEN_READONLY, "?immutable=1"));
}

/* The file starts out private, and SQLite gives its journals the same mode. Its owner can always write it. If it cannot
 * have the group of `like`, its own group gets no more than others do. A failure is left for SQLite to meet. */
static void create_like(const char *path, const struct stat *like) {
    struct stat name;
    bool is_link = lstat(path, &name) == 0 && S_ISLNK(name.st_mode);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (is_link ? 0 : O_EXCL), S_IRUSR | S_IWUSR);
    if (file < 0) return;
    mode_t mode = (like->st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR;
    if (fchown(file, (uid_t)-1, like->st_gid) != 0) mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
    fchmod(file, mode);
    close(file);
}

/* SQLite's limit covers the whole path, with its links resolved and a journal's suffix. */
static bool is_too_long(const char *path) {
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    char whole[PATH_MAX];
    return system && (system->xFullPathname(system, path, sizeof whole, whole) & 0xff) == SQLITE_OK &&
           strlen(whole) + strlen("-journal") > (size_t)system->mxPathname;
}

static void connect_to(connection *link, const char *path, bool create, const struct stat *like) {
    struct stat *file = &link->when_opened;
    bool exists = stat(path, file) == 0, is_blank = !exists || file->st_size == 0;
    if (!exists && !(create && errno == ENOENT))
        sql_fail(link, EBM_INDEX_ERROR, strerror(errno));
    else if (exists && !S_ISREG(file->st_mode))
        sql_fail(link, EBM_INDEX_ERROR, S_ISDIR(file->st_mode) ? "is a directory, not an index" : "is not an index");
    else if (is_blank && !create)
        sql_fail(link, EBM_INDEX_ERROR, "is empty, not an index");
    else if (is_too_long(path))
        sql_fail(link, EBM_INDEX_ERROR, "its whole path is longer than SQLite allows, which is about 500 bytes");
    if (link->status != EBM_OK) return;
    if (!exists && like) create_like(path, like);
    int creation = exists || like ? 0 : SQLITE_OPEN_CREATE;
    int code = open_database(&link->database, path, SQLITE_OPEN_READWRITE | creation, "");
    if (code == SQLITE_CANTOPEN && !exists)
        link->status = fail(&link->cause, EBM_INDEX_ERROR, "cannot be created: its folder is missing or read-only");
    if (!sql_check(link, code)) return;
    link->base.is_new = !exists;
    link->base.file = exists ? file : NULL;
    if (!is_blank) check_header(link);
    if (link->status == EBM_OK) reopen_if_read_only(link, path);
    if (link->status == EBM_OK) configure(link);
    if (create && sql_run(link, "PRAGMA application_id", NULL) == 0) create_tables(link);
    if (create && link->base.writable) use_write_ahead_log(link);
    /* The first read in WAL mode takes a lasting lock, which tells the index's creator not to remove it. */
    sql_run(link, "PRAGMA application_id", NULL);
}

ebm_status sqlite_open(store **out, const char *path, bool create, const struct stat *like,
                       const ebm_observer *observer, ebm_error *error) {
    connection *link = calloc(1, sizeof *link);
    if (!link) return fail_memory(error);
    link->base = (store){.kind = &sqlite_store, .name = strdup(path), .observer = observer};
    link->claims = -1;
    int folder = lock_folder(path, create ? LOCK_EX : LOCK_SH);
    if (link->base.name) connect_to(link, path, create, like);
    if (folder >= 0) close(folder);
    ebm_status status = link->base.name ? sql_finish(link, error) : fail_memory(error);
    return hand_over(out, &link->base, sqlite_close, status);
}

static bool is_unused(connection *link) {
    bool has_tables = sql_run(link, "SELECT count(*) FROM sqlite_schema", NULL) > 0;
    return !(has_tables && sql_run(link, "SELECT EXISTS (SELECT 1 FROM inputs)", NULL)) && link->status == EBM_OK;
}

/* The exclusive lock fails while another process has the index open, and then the file stays for it. Look for what
 * others added before leaving WAL mode: after that, SQLite trusts the pages that it cached earlier. */
static void remove_if_unused(connection *link) {
    sqlite_rollback(&link->base);
    if (!is_unused(link)) return;
    const char *path = sqlite3_db_filename(link->database, "main");
    int folder = lock_folder(path, LOCK_EX);
    if (folder < 0) return;
    sqlite3_busy_handler(link->database, NULL, NULL);
    sql_run(link, "PRAGMA locking_mode = EXCLUSIVE", NULL);
    sql_run(link, "BEGIN EXCLUSIVE", NULL);
    sql_run(link, "ROLLBACK", NULL);
    if (is_unused(link)) {
        sql_run(link, "PRAGMA journal_mode = MEMORY", NULL);
        if (link->status == EBM_OK) unlink(path);
    }
    close(folder);
}

void sqlite_close(store *opened) {
    connection *link = (connection *)opened;
    sqlite_release_claims(opened);
    if (opened->is_new) remove_if_unused(link);
    sqlite3_close(link->database);
    free(opened->name);
    free(link);
}

bool sqlite_owns_file(store *opened, const struct stat *file) {
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    const char *main_path = sqlite3_db_filename(((connection *)opened)->database, "main");
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char path[FILENAME_MAX];
        struct stat own;
        snprintf(path, sizeof path, "%s%s", main_path, suffixes[i]);
        if (stat(path, &own) == 0 && own.st_dev == file->st_dev && own.st_ino == file->st_ino) return true;
    }
    return false;
}

ebm_status sqlite_begin(store *opened, store_mode mode, ebm_error *error) {
    connection *link = (connection *)opened;
    bool write = mode != STORE_READ;
    if (link->owes_rollback) sqlite_rollback(opened);
    if (write && !opened->writable) sql_fail(link, EBM_INDEX_ERROR, "is read-only, or lies in a read-only folder");
    if (write) use_write_ahead_log(link);
    sql_run(link, write ? "BEGIN IMMEDIATE" : "BEGIN", NULL);
    int64_t application = sql_run(link, "PRAGMA application_id", NULL);
    link->format = sql_run(link, "PRAGMA user_version", NULL);
    check_format(link, application, link->format);
    if (write && link->status == EBM_OK && link->format < FORMAT_VERSION) upgrade(link);
    if (link->status != EBM_OK) sqlite_rollback(opened);
    return sql_finish(link, error);
}

static bool has_changed(const connection *link) {
    struct stat now;
    const struct stat *then = &link->when_opened;
    return stat(sqlite3_db_filename(link->database, "main"), &now) != 0 || now.st_size != then->st_size ||
           now.st_mtim.tv_sec != then->st_mtim.tv_sec || now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
}

ebm_status sqlite_commit(store *opened, ebm_error *error) {
    connection *link = (connection *)opened;
    sql_run(link, "COMMIT", NULL);
    if (link->unlocked && has_changed(link))
        sql_fail(link, EBM_INDEX_ERROR, "was written to while it was being read; try again");
    return sql_finish(link, error);
}

void sqlite_rollback(store *opened) {
    connection *link = (connection *)opened;
    if (!sqlite3_get_autocommit(link->database)) sqlite3_exec(link->database, "ROLLBACK", NULL, NULL, NULL);
    link->owes_rollback = !sqlite3_get_autocommit(link->database);
}

/* A claim is a lock on a byte of the index's folder, which needs no file and ends with the process. A folder takes only
 * shared locks, so we take one and then look for another's. Where there are no locks, every claim is granted. */
ebm_status sqlite_claim(bool *granted, store *opened, const input_digest *digest, ebm_error *error) {
    (void)error;
    connection *link = (connection *)opened;
    const char *path = sqlite3_db_filename(link->database, "main"), *name = strrchr(path, '/');
    if (link->claims < 0) link->claims = open_folder_of(path);
    uint64_t place = hash_bytes(digest->bytes, sizeof digest->bytes, hash_bytes(name, strlen(name), 0));
    struct flock own = {.l_type = F_RDLCK, .l_start = (off_t)(place >> 2), .l_len = 1}, rival = own;
    rival.l_type = F_WRLCK;
    *granted = link->claims < 0 || fcntl(link->claims, F_OFD_SETLK, &own) != 0 ||
               fcntl(link->claims, F_OFD_GETLK, &rival) != 0 || rival.l_type == F_UNLCK;
    own.l_type = F_UNLCK;
    if (!*granted) fcntl(link->claims, F_OFD_SETLK, &own);
    return EBM_OK;
}

void sqlite_release_claims(store *opened) {
    connection *link = (connection *)opened;
    if (link->claims >= 0) close(link->claims);
    link->claims = -1;
}
