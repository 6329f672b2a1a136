/* Where an index lives. A store keeps what it is given and knows nothing of analysis or models.
 *
 * Inputs and entries are the record. The stamp and the blocks are derived from them. Every
 * read and write lies between `begin` and either `commit` or `rollback`. Errors name the store. */
#pragma once

#include <sys/stat.h>

#include "search/index/catalog.h"
#include "search/index/pack.h"

/* What made the blocks. */
typedef struct {
    int64_t analyser, sentence, layout; /* versions; all zero in a new index */
    int64_t dimensions;
    uint64_t model_hash;
    int64_t default_model; /* the built-in model's number, or 0 for another model */
} index_stamp;

/* Raise when the built-in model changes. A hash has no order, and this tells which of two releases has the later one.
 */
#define BUILT_IN_MODEL_NUMBER 2

/* One input under one label. */
typedef struct {
    int64_t id, input_id;
    input_label label;
    size_t function_count;
    bool lacks_blocks; /* only damage does this */
} store_entry;

typedef struct {
    ARRAY(store_entry) entries;
    arena memory;
} entry_list;

typedef struct {
    int64_t entry_id, input_id;
} store_listing;

typedef ARRAY(store_listing) store_listings;

/* One function of one input. */
typedef struct {
    int64_t input_id;
    uint32_t function;
    uint64_t identity; /* as vector_identity gives it */
} store_place;

typedef struct {
    store_place at;
    uint32_t query; /* which of the vectors or keys that were asked for led to it */
    float cosine;   /* for a vector */
} store_hit;

typedef ARRAY(store_hit) store_hits;

typedef enum {
    STORE_READ,  /* sees one moment, and never waits for a writer */
    STORE_ADD,   /* only adds inputs, blocks and entries, so a store may run several at once */
    STORE_ALTER, /* waits for all other writers, and keeps them out */
} store_mode;

typedef struct store store;

typedef struct {
    /* Whether `location` is of this kind, though it may be no index. */
    ebm_status (*recognises)(bool *out, const char *location, ebm_error *error);
    /* With `create`, a missing index is made. A new file gets the permissions of `like`, unless that is NULL. */
    ebm_status (*open)(store **out, const char *location, bool create, const struct stat *like,
                       const ebm_observer *observer, ebm_error *error);
    void (*close)(store *opened);
    /* Whether a file is part of the store, and so must not be opened in any other way. */
    bool (*owns_file)(store *opened, const struct stat *file);

    ebm_status (*begin)(store *opened, store_mode mode, ebm_error *error);
    ebm_status (*commit)(store *opened, ebm_error *error);
    void (*rollback)(store *opened);

    /* Tells other processes that this one is analysing an input, unless one of them has said so first. It never waits,
     * and is called outside a transaction. A claim only saves work. It lasts until `release_claims`, which ends them
     * all, or until the process dies. */
    ebm_status (*claim)(bool *granted, store *opened, const input_digest *digest, ebm_error *error);
    void (*release_claims)(store *opened);

    ebm_status (*read_stamp)(index_stamp *out, store *opened, ebm_error *error);
    /* Also drops every block, as they belong to the stamp before. */
    ebm_status (*replace_stamp)(store *opened, const index_stamp *stamp, ebm_error *error);

    /* Inputs go in and come out compressed. Ids are above zero, and `find_input` gives 0 for an unknown digest.
     * The caller frees what the `read` and `list` calls fill, even after a failure. */
    ebm_status (*find_input)(int64_t *id, store *opened, const input_digest *digest, ebm_error *error);
    ebm_status (*add_input)(int64_t *id, store *opened, const input *packed, const input_digest *digest,
                            ebm_error *error);
    ebm_status (*read_input)(input *packed, input_digest *digest, store *opened, int64_t id, ebm_error *error);
    /* Takes its parts and blocks with it. It must have no entry. */
    ebm_status (*remove_input)(store *opened, int64_t id, ebm_error *error);

    /* These two move a whole input. What is read must pass blocks_are_whole. */
    ebm_status (*add_blocks)(store *opened, int64_t id, const block_set *set, ebm_error *error);
    ebm_status (*read_blocks)(block_set *out, store *opened, int64_t id, ebm_error *error);
    /* Fills each slice, by its `input_id` and `number`, with the blocks whose bit is in `kinds`. A missing block stays
     * empty. */
    ebm_status (*read_slices)(slice *slices, size_t count, unsigned kinds, store *opened, ebm_error *error);

    /* Adds the `top` nearest functions by cosine to each vector of `queries`, in any order. It may miss a few. */
    ebm_status (*find_nearest)(store_hits *out, store *opened, const function_set *queries, size_t top, pool *workers,
                               ebm_error *error);
    /* Adds the functions that have each of some distinct keys, in any order, but none for a key that over `limit`
     * have. */
    ebm_status (*find_keys)(store_hits *out, store *opened, const uint64_t *keys, size_t count, size_t limit,
                            ebm_error *error);

    /* An input has at most one entry for each library and version. */
    ebm_status (*has_entry)(bool *out, store *opened, int64_t id, const input_label *label, ebm_error *error);
    ebm_status (*add_entry)(store *opened, int64_t id, const input_label *label, ebm_error *error);
    /* Gives the entry that has a label's library and version its CPE and purl, but for one that is NULL. */
    ebm_status (*update_entry)(store *opened, int64_t id, const input_label *label, ebm_error *error);
    /* Sets the library and version, which no other entry of that input may have. */
    ebm_status (*relabel_entry)(store *opened, int64_t entry_id, const input_label *label, ebm_error *error);
    ebm_status (*remove_entry)(store *opened, int64_t entry_id, ebm_error *error);
    /* Adds, earliest first, the entries of a label that may be the file of an expanded input with other options: their
     * file has its size, and they have another CPU or base, or one of the two has names attached. */
    ebm_status (*find_variants)(store_listings *out, store *opened, const input *source, const input_label *label,
                                ebm_error *error);
    /* Earliest first. */
    ebm_status (*list_entries)(entry_list *out, store *opened, ebm_error *error);

    /* Fails at the first fault in the store's own structure, such as a row that nothing refers to. It reads neither
     * digests nor checksums. */
    ebm_status (*check)(store *opened, ebm_error *error);
} store_kind;

struct store {
    const store_kind *kind;
    char *name;                   /* for messages */
    const ebm_observer *observer; /* or NULL */
    bool writable;
    bool is_new;             /* `close` then removes its file, if that holds nothing and nobody else has it open */
    const struct stat *file; /* as it was when opened; NULL if there was none */
};

extern const store_kind postgres_store, sqlite_store;

/* A packed index, alone or joined with another, has no stored inputs and only the members that read. */
static inline bool store_is_fixed(const store *opened) {
    return !opened->kind->add_input;
}

bool store_is_packed(const char *location);
/* It fails only for lack of memory. */
ebm_status store_exists(bool *out, const char *location, ebm_error *error);
ebm_status store_open(store **out, const char *location, bool create, const ebm_observer *observer, ebm_error *error);
/* Creates a missing index with the permissions of another. */
ebm_status store_open_like(store **out, const char *location, store *like, const ebm_observer *observer,
                           ebm_error *error);
/* Commits if `status` is EBM_OK, and otherwise rolls back and returns it. */
ebm_status store_end(store *opened, ebm_status status, ebm_error *error);
/* A store's read_blocks, by its read_slices, for an input that has so many functions. */
ebm_status store_read_whole(block_set *out, store *opened, int64_t id, size_t function_count, ebm_error *error);
/* Reads an input, expands it and checks its digest. The caller frees it even after a failure. */
ebm_status store_read_verified(input *out, input_digest *digest, store *opened, int64_t id, ebm_error *error);
/* A label from its texts, which a store keeps in the order of its fields, and as "" where there is none. It borrows. */
enum { LABEL_TEXTS = 5 };
input_label store_label(const char *const texts[LABEL_TEXTS]);
ebm_status store_is_empty(bool *out, store *opened, ebm_error *error);
/* For a store whose failures are sticky: reports the one in `first`, if any, under the store's name, and clears it. */
ebm_status store_take_failure(const store *opened, ebm_status *first, const ebm_error *cause, ebm_error *error);

/* Calls `visit` for each entry, earliest first, until it fails or is cancelled. Inputs are numbered from 0 as they
 * first appear. */
typedef struct {
    const store_entry *entry;
    size_t position, entry_count;
    size_t input_number;
    bool is_new_input;
} entry_visit;
ebm_status store_each_entry(store *opened, ebm_status (*visit)(void *user, const entry_visit *at, ebm_error *error),
                            void *user, ebm_error *error);
