/* Finding the files under a folder. */
#include <errno.h>
#include <fts.h>
#include <string.h>

#include "api/objects.h"

static const char own_file[] = "is part of the index";

static bool is_own_file(store *kept, const struct stat *file) {
    return kept && kept->kind->owns_file(kept, file);
}

/* NULL for a regular file. A link in unpacked firmware may point anywhere on this machine, so none is followed. */
static const char *reason_to_skip(const FTSENT *entry, store *kept) {
    switch (entry->fts_info) {
    case FTS_F: return is_own_file(kept, entry->fts_statp) ? own_file : NULL;
    case FTS_SL:
    case FTS_SLNONE: return "is a symbolic link";
    case FTS_DC: return "is a folder that contains itself";
    case FTS_DEFAULT: return "is a device, pipe or socket";
    default: return strerror(entry->fts_errno);
    }
}

typedef struct {
    const ebm_observer *observer;
    store *kept;
    file_visitor *visit;
    void *user;
    size_t visited, skipped;
} walk;

static void skip(walk *job, const char *path, const char *reason) {
    observer_notice(job->observer, "skipped %s: %s", path, reason);
    job->skipped++;
}

static ebm_status walk_tree(walk *job, FTS *tree, ebm_error *error) {
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP) continue;
        const char *reason = reason_to_skip(entry, job->kept);
        if (reason) {
            skip(job, entry->fts_path, reason);
            continue;
        }
        ebm_error cause;
        ebm_status status = job->visit(job->user, entry->fts_path, &cause);
        job->visited += status == EBM_OK;
        if (status == EBM_OK) continue;
        if (!ebm_blames_input(status)) return fail(error, status, "%s", cause.message);
        observer_notice(job->observer, "skipped %s", cause.message);
        job->skipped++;
    }
    return EBM_OK;
}

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static ebm_status walk_folder(walk *job, const char *path, const ebm_open_options *options, ebm_error *error) {
    if (options && (options->functions || options->debug_file))
        return fail(error, EBM_BAD_ARGUMENT, "%s: is a folder, but a function list or debug file fits one file", path);
    char *roots[] = {(char *)path, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
    if (!tree) return fail(error, EBM_IO_ERROR, "%s: %s", path, strerror(errno));
    ebm_status status = walk_tree(job, tree, error);
    /* fts_read clears errno when it reaches the end. */
    if (status == EBM_OK && errno != 0) status = fail(error, EBM_IO_ERROR, "%s: %s", path, strerror(errno));
    fts_close(tree);
    return status == EBM_OK && !job->visited ? fail(error, EBM_BAD_INPUT, NO_BINARY, path) : status;
}

ebm_status files_walk(ebm_context *context, store *kept, const char *path, const ebm_open_options *options,
                      file_visitor *visit, void *user, size_t *skipped, ebm_error *error) {
    walk job = {.observer = &context->observer, .kept = kept, .visit = visit, .user = user};
    struct stat file;
    bool exists = stat(path, &file) == 0;
    ebm_status status = EBM_OK;
    if (exists && is_own_file(kept, &file))
        skip(&job, path, own_file);
    else
        status = exists && S_ISDIR(file.st_mode) ? walk_folder(&job, path, options, error) : visit(user, path, error);
    *skipped += job.skipped;
    return status;
}
