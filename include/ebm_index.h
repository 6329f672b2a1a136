/* Indexes: many known files, analysed once and kept together. This is part of ebm.h: include that. */
#ifndef EBM_H
#include "ebm.h"
#elif !defined(EBM_INDEX_H)
#define EBM_INDEX_H

typedef struct ebm_index ebm_index;

/* `path` is that of an SQLite file, or a postgresql:// URL. With `create`, a missing index is made; a file is removed
 * on closing if it is still empty. */
EBM_API ebm_status ebm_index_open(ebm_index **out, ebm_context *context, const char *path, bool create,
                                  ebm_error *error);
/* The same with `create`, for an index that is to hold a copy of `like`. If both are files, a new one has the other's
 * permissions from the start, though its owner can always write it. */
EBM_API ebm_status ebm_index_open_like(ebm_index **out, ebm_context *context, const char *path, const ebm_index *like,
                                       ebm_error *error);
EBM_API void ebm_index_close(ebm_index *index);

/* Whether `path` is a database, so that ebm_reference_open will read it as an index. */
EBM_API bool ebm_is_index(const char *path);

/* `path` as output may show it: a URL loses its password and parameters. Release it with free(). It is NULL if memory
 * runs out. */
EBM_API char *ebm_index_name(const char *path);

typedef struct {
    const char *library; /* by default, the project that a package states, or each file's name less its extension */
    const char *version; /* by default, the one that a package states, or none */
    ebm_open_options open;
    const char *cpe;  /* VENDOR:PRODUCT, a CPE 2.3 name or "none"; by default, that of a well-known library */
    const char *purl; /* a package URL; by default, the one that a package states */
} ebm_add_options;

typedef struct {
    size_t added, present, skipped; /* files */
    size_t functions;               /* in the files added */
} ebm_add_counts;

/* Adds a file, or all the binaries in a folder or a package, and adds to `counts`. Each file goes in whole or not at
 * all, and one that is there under the same library and version changes nothing but its CPE and purl. If it comes with
 * other `open` options, it replaces that entry, with a notice, and keeps the options that it leaves out. In a folder or
 * a package, what cannot be read is skipped with a notice. A package's members that are no binaries get none. */
EBM_API ebm_status ebm_index_add(ebm_index *index, const char *path, const ebm_add_options *options,
                                 ebm_add_counts *counts, ebm_error *error);
/* The same for several paths, with many files analysed at once. Other processes may be adding the same files: each is
 * analysed by one. If paths fail, the rest are still added; the last failure is returned, and the others are notices.
 */
EBM_API ebm_status ebm_index_add_all(ebm_index *index, const char *const *paths, size_t count,
                                     const ebm_add_options *options, ebm_add_counts *counts, ebm_error *error);

typedef struct {
    const char *library;
    const char *version; /* or NULL */
    const char *file;
    size_t function_count;
    const char *cpe, *purl; /* or NULL */
} ebm_index_entry;

/* Calls `visit` for each indexed file, earliest first. An entry lives only during its call. */
EBM_API ebm_status ebm_index_list(ebm_index *index, void (*visit)(void *user, const ebm_index_entry *entry), void *user,
                                  ebm_error *error);

typedef struct {
    const char *library, *version; /* the version may be NULL */
    size_t file_count, function_count;
} ebm_index_library;

/* The same for each version of each library. */
EBM_API ebm_status ebm_index_list_libraries(ebm_index *index,
                                            void (*visit)(void *user, const ebm_index_library *library), void *user,
                                            ebm_error *error);

/* Analyses and embeds every stored file again, with this version of ebm and the context's model, in one transaction.
 * It is the only call that changes an index that a newer ebm made. */
EBM_API ebm_status ebm_index_redo(ebm_index *index, ebm_error *error);

/* The entries that have all these labels. A NULL field fits any, and a `version` of "" fits those that have none. Each
 * call that takes a selection is one transaction, and fails if a label is given and no entry fits. */
typedef struct {
    const char *library, *version, *file;
} ebm_selection;

/* A NULL `library` or `version` stays as it is, and "" takes the version away. Entries of one file that end up with
 * the same labels become one: the latest that has a function list or debug file, or else the latest. */
EBM_API ebm_status ebm_index_relabel(size_t *count, ebm_index *index, const ebm_selection *chosen, const char *library,
                                     const char *version, ebm_error *error);

/* A file's contents and functions go with its last entry. `chosen` must give a library or a file. */
EBM_API ebm_status ebm_index_remove(size_t *count, ebm_index *index, const ebm_selection *chosen, ebm_error *error);

/* Adds entries of `from` to `to`, and sets `counts`. `chosen` may be NULL for all. Functions that are damaged, or come
 * from another model or analyser than those of `to`'s context, are made again. A file whose stored contents are
 * damaged is skipped with a notice. An entry replaces one of the same file and labels, unless only that has a
 * function list or debug file. `from` is only read. */
EBM_API ebm_status ebm_index_copy(ebm_add_counts *counts, ebm_index *to, ebm_index *from, const ebm_selection *chosen,
                                  ebm_error *error);

/* `entry` is NULL for a fault in the store itself. Both live only during the call. */
typedef void ebm_fault_report(void *user, const ebm_index_entry *entry, const char *fault);

/* Reads a whole index and reports each fault, without changing anything. It fails if there is one. */
EBM_API ebm_status ebm_index_check(ebm_index *index, ebm_fault_report *report, void *user, ebm_error *error);

#endif
