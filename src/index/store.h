/* Where an index lives. A store keeps what it is given and knows nothing of analysis or models.
 *
 * Inputs and entries are the record, and are never rewritten. The stamp and the blocks are derived from them. Every
 * read and write lies between `begin` and either `commit` or `rollback`. Errors name the store. */
#ifndef EBM_INDEX_STORE_H
#define EBM_INDEX_STORE_H

#include <sys/stat.h>

#include "index/catalog.h"
#include "index/pack.h"

/* What made the blocks. */
typedef struct {
    int64_t analyser, sentence, layout; /* versions; all zero in a new index */
    int64_t dimensions;
    uint64_t model_hash;
    bool default_model;
} index_stamp;

/* One input under one label. */
typedef struct {
    int64_t input_id;
    input_label label;
    size_t function_count;
} store_entry;

typedef struct {
    ARRAY(store_entry) entries;
    arena memory;
} entry_list;

typedef struct store store;

typedef struct {
    /* Whether `location` is of this kind, though it may be no index. */
    bool (*recognises)(const char *location);
    /* With `create`, a missing index is made, and `close` removes it if it is still empty. */
    ebm_status (*open)(store **out, const char *location, bool create, const ebm_observer *observer, ebm_error *error);
    void (*close)(store *opened);
    /* Whether a file is part of the store, and so must not be opened in any other way. */
    bool (*owns_file)(store *opened, const struct stat *file);

    /* A reader sees one moment and never waits for a writer. Writers queue. */
    ebm_status (*begin)(store *opened, bool write, ebm_error *error);
    ebm_status (*commit)(store *opened, ebm_error *error);
    void (*rollback)(store *opened);

    ebm_status (*read_stamp)(index_stamp *out, store *opened, ebm_error *error);
    /* Also drops every block, as they belong to the stamp before. */
    ebm_status (*replace_stamp)(store *opened, const index_stamp *stamp, ebm_error *error);

    /* Inputs go in and come out compressed. Ids are above zero, and `find_input` gives 0 for an unknown digest.
     * The caller frees what the `read` and `list` calls fill, even after a failure. */
    ebm_status (*find_input)(int64_t *id, store *opened, const input_digest *digest, ebm_error *error);
    ebm_status (*add_input)(int64_t *id, store *opened, const input *packed, const input_digest *digest,
                            ebm_error *error);
    ebm_status (*read_input)(input *packed, input_digest *digest, store *opened, int64_t id, ebm_error *error);

    ebm_status (*add_blocks)(store *opened, int64_t id, const block_set *set, ebm_error *error);
    ebm_status (*read_blocks)(block_set *out, store *opened, int64_t id, ebm_error *error);

    /* An input has at most one entry for each library and version. */
    ebm_status (*has_entry)(bool *out, store *opened, int64_t id, const input_label *label, ebm_error *error);
    ebm_status (*add_entry)(store *opened, int64_t id, const input_label *label, ebm_error *error);
    /* Earliest first. */
    ebm_status (*list_entries)(entry_list *out, store *opened, ebm_error *error);
} store_kind;

struct store {
    const store_kind *kind;
    char *name; /* for messages */
    bool writable;
};

extern const store_kind sqlite_store;

bool store_exists(const char *location);
ebm_status store_open(store **out, const char *location, bool create, const ebm_observer *observer, ebm_error *error);
/* Commits if `status` is EBM_OK, and otherwise rolls back and returns it. */
ebm_status store_end(store *opened, ebm_status status, ebm_error *error);

/* Calls `visit` for each entry, earliest first, until it fails. Inputs are numbered from 0 as they first appear. */
typedef struct {
    const store_entry *entry;
    size_t position, entry_count;
    size_t input_number;
    bool is_new_input;
} entry_visit;
ebm_status store_each_entry(store *opened, ebm_status (*visit)(void *user, const entry_visit *at, ebm_error *error),
                            void *user, ebm_error *error);

/* Reads every block into an empty catalog that has its dimensions. */
ebm_status store_read_catalog(catalog *out, store *opened, const ebm_observer *observer, ebm_error *error);

#endif
