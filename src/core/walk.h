/* Finding the files under a folder, and the programs in them. */
#pragma once

#include "core/program.h"
#include "search/index/store.h"

/* Calls `visit` for a file, or for each regular file under a folder, in order of name. In a folder, whatever cannot be
 * read, or makes `visit` fail for a reason that blames it, is skipped with a notice and counted; if that is all of
 * them, it fails. The files of `kept`, which may be NULL, are skipped too. */
typedef ebm_status file_visitor(void *user, const char *path, ebm_error *error);
ebm_status files_walk(ebm_context *context, store *kept, const char *path, const ebm_open_options *options,
                      file_visitor *visit, void *user, size_t *skipped, ebm_error *error);

typedef struct {
    ebm_status (*take)(void *user, const char *path, const ebm_program *opened, ebm_error *error);
    ebm_unread_visitor *miss; /* may be NULL */
    void *user;
    bool keeps; /* a `take` that succeeds closes the program, though not before its next call or the walk's end */
} program_visitor;

/* Walks as files_walk does, opens each binary, in a container too, and each slice of a universal one, and lends it to
 * `take`. All that may hold code and is left out goes to `miss`: a file, a slice, an archive's member or a folder. */
ebm_status programs_walk(ebm_context *context, store *kept, const char *path, const ebm_open_options *options,
                         const program_visitor *visitor, ebm_error *error);

/* An error, less the name of its file. */
const char *cause_of(const ebm_error *error, const char *path);
#define NO_BINARY "%s: holds no binary that ebm can read"
