/* Finding the files under a folder, and the programs in them. */
#include <errno.h>
#include <fts.h>
#include <string.h>

#include "binary/format/container.h"
#include "core/containers.h"
#include "core/index.h"
#include "core/walk.h"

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
    const program_visitor *programs; /* or NULL */
} folder_walk;

static void miss(const program_visitor *visitor, const char *path, const char *slice_name, const char *reason) {
    if (visitor && visitor->miss) visitor->miss(visitor->user, &(ebm_unread){path, slice_name, reason});
}

static bool is_out_of_reach(const FTSENT *entry) {
    return entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS;
}

static void skip(folder_walk *job, const char *path, const char *reason) {
    observer_notice(job->observer, "skipped %s: %s", path, reason);
    job->skipped++;
}

static ebm_status walk_tree(folder_walk *job, FTS *tree, ebm_error *error) {
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP) continue;
        TRY(observer_check(job->observer, error));
        const char *reason = reason_to_skip(entry, job->kept);
        if (reason) {
            skip(job, entry->fts_path, reason);
            if (is_out_of_reach(entry)) miss(job->programs, entry->fts_path, NULL, reason);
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

static ebm_status walk_folder(folder_walk *job, const char *path, const ebm_open_options *options, ebm_error *error) {
    if (options && (options->functions || options->debug_file))
        return fail(error, EBM_BAD_ARGUMENT, "%s: is a folder, but a function list or debug file fits one file", path);
    if (options && options->member)
        return fail(error, EBM_BAD_ARGUMENT, "%s: is a folder, but --member picks from one container", path);
    char *roots[] = {(char *)path, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
    if (!tree) return fail(error, EBM_IO_ERROR, "%s: %s", path, strerror(errno));
    ebm_status status = walk_tree(job, tree, error);
    /* fts_read clears errno when it reaches the end. */
    if (status == EBM_OK && errno != 0) status = fail(error, EBM_IO_ERROR, "%s: %s", path, strerror(errno));
    fts_close(tree);
    return status == EBM_OK && !job->visited ? fail(error, EBM_BAD_INPUT, NO_BINARY, path) : status;
}

static ebm_status walk_path(folder_walk *job, const char *path, const ebm_open_options *options, ebm_error *error) {
    struct stat file;
    bool exists = !has_bytes(options) && stat(path, &file) == 0;
    if (exists && is_own_file(job->kept, &file)) {
        skip(job, path, own_file);
        return EBM_OK;
    }
    return exists && S_ISDIR(file.st_mode) ? walk_folder(job, path, options, error)
                                           : job->visit(job->user, path, error);
}

ebm_status files_walk(ebm_context *context, store *kept, const char *path, const ebm_open_options *options,
                      file_visitor *visit, void *user, size_t *skipped, ebm_error *error) {
    folder_walk job = {.observer = &context->observer, .kept = kept, .visit = visit, .user = user};
    ebm_status status = walk_path(&job, path, options, error);
    *skipped += job.skipped;
    return status;
}

typedef struct {
    ebm_context *context;
    const char *root;
    const char *root_name; /* a database's URL, given for a file by mistake, must not bring its password into results */
    ebm_open_options options;
    const program_visitor *visitor;
} program_walk;

const char *cause_of(const ebm_error *error, const char *path) {
    ebm_error prefix = {""};
    error_prefix(&prefix, path);
    if (has_prefix(error->message, prefix.message)) return error->message + strlen(prefix.message);
    return strlen(path) >= strlen(prefix.message) ? "it has a very long name and cannot be read" : error->message;
}

/* A file, or a member of a container. */
typedef struct {
    const char *path;
    reader head;
    const opened_container *container; /* or NULL */
    const package_member *member;
} walked_file;

/* `slice_name` is NULL and `number` 0, unless the file is universal. */
static ebm_status take_program(const program_walk *job, const walked_file *file, const char *slice_name,
                               unsigned number, bool is_later, ebm_error *error) {
    input source = {0};
    ebm_status status = file->container
                            ? container_lend(&source, file->container, file->member, error)
                            : input_gather(&source, file->path, &job->options, &job->context->observer, error);
    source.slice = number;
    ebm_program *opened = NULL;
    if (status == EBM_OK) status = program_of_input(&opened, job->context, &source, error);
    input_free(&source);
    TRY(status);
    opened->slice = slice_name;
    opened->is_later_slice = is_later;
    const char *path = opened->source.parts.items[0].name;
    status = job->visitor->take(job->visitor->user, path, opened, error);
    array_each (gap, &opened->analysed->loaded.gaps)
        if (status == EBM_OK) miss(job->visitor, path, slice_name, *gap);
    if (status != EBM_OK || !job->visitor->keeps) ebm_program_close(opened);
    return status;
}

/* A file that the user named is meant to be read, whatever it looks like. One that cannot be looked at may be
 * anything. A container gives only the members that should hold code. */
static bool is_missed(const program_walk *job, const walked_file *file, const char *cause) {
    return file->path == job->root || file->head.failed || has_prefix(cause, UNSURE_REFUSAL) ||
           ((file->container || may_hold_code(file->head)) && !refusal_rules_out_code(cause));
}

static bool is_fatal(ebm_status status) {
    return !ebm_blames_input(status) || status == EBM_BAD_ARGUMENT;
}

/* A file fails only if each of its slices does, and then as the last did. */
static ebm_status take_slices(const program_walk *job, const walked_file *file, ebm_error *error) {
    const char *path = file->path;
    slice_list slices = {0};
    /* A function list fits one slice, so the user must choose. */
    if (!job->options.functions) universal_list(&slices, file->head, job->options.arch);
    bool has_taken = false;
    for (unsigned i = 0, count = MAX(slices.count, 1); i < count; i++) {
        const char *slice_name = slices.count ? slices.items[i].name : NULL;
        ebm_error failure;
        ebm_status status = take_program(job, file, slice_name, slices.items[i].number, has_taken, &failure);
        has_taken |= status == EBM_OK;
        if (status == EBM_OK) continue;
        const char *cause = cause_of(&failure, path);
        if (!is_fatal(status) && is_missed(job, file, cause))
            miss(job->visitor, file->head.failed && path == job->root ? job->root_name : path, slice_name, cause);
        if (is_fatal(status) || (!has_taken && i + 1 == count)) return fail(error, status, "%s", failure.message);
        observer_notice(&job->context->observer, "%s: skipped its %s slice: %s", path, slice_name, cause);
    }
    return EBM_OK;
}

/* A container fails only if it gives no program, and then with the last thing that it left out. */
static ebm_status take_members(const program_walk *job, const char *path, const opened_container *opened,
                               ebm_error *error) {
    const ebm_observer *observer = &job->context->observer;
    ebm_error last = {""};
    bool has_taken = false;
    array_each (member, &opened->contents.members) {
        if (member->is_left_out) continue;
        TRY(observer_check(observer, error));
        walked_file file = {
            member->path, {.bytes = member->contents.bytes, .size = member->contents.size}, opened, member};
        ebm_error cause;
        ebm_status status = take_slices(job, &file, &cause);
        has_taken |= status == EBM_OK;
        if (status != EBM_OK && is_fatal(status)) return fail(error, status, "%s", cause.message);
        if (status == EBM_OK || refusal_rules_out_code(cause_of(&cause, member->path))) continue;
        if (last.message[0]) observer_notice(observer, "skipped %s", last.message);
        last = cause;
    }
    array_each (loss, &opened->contents.losses) {
        miss(job->visitor, loss->path, NULL, loss->cause);
        if (last.message[0]) observer_notice(observer, "skipped %s", last.message);
        error_set(&last, "%.700s: %s", loss->path, loss->cause);
    }
    if (has_taken && last.message[0]) observer_notice(observer, "skipped %s", last.message);
    if (has_taken) return EBM_OK;
    if (last.message[0]) return fail(error, EBM_BAD_INPUT, "%s", last.message);
    error_set(&last, NO_BINARY, path);
    if (path == job->root) miss(job->visitor, path, NULL, cause_of(&last, path));
    return fail(error, EBM_BAD_INPUT, "%s", last.message);
}

static ebm_status take_container(const program_walk *job, const char *path, ebm_error *error) {
    opened_container opened = {0};
    ebm_error cause;
    ebm_status status = container_open(&opened, path, &job->options, may_hold_code, &job->context->observer, &cause);
    if (status != EBM_OK && !is_fatal(status)) miss(job->visitor, path, NULL, cause_of(&cause, path));
    status = status == EBM_OK ? take_members(job, path, &opened, error) : fail(error, status, "%s", cause.message);
    package_free(&opened.contents);
    return status;
}

static ebm_status take_file(void *user, const char *path, ebm_error *error) {
    const program_walk *job = user;
    bool is_container;
    TRY(package_exists(&is_container, path, &job->options, error));
    if (is_container) return take_container(job, path, error);
    uint8_t room[HEAD_SIZE];
    return take_slices(job, &(walked_file){.path = path, .head = head_of(room, path, &job->options)}, error);
}

ebm_status programs_walk(ebm_context *context, store *kept, const char *path, const ebm_open_options *options,
                         const program_visitor *visitor, ebm_error *error) {
    char *name = ebm_index_name(path);
    if (!name) return fail_memory(error);
    program_walk programs = {context, path, name, options ? *options : (ebm_open_options){0}, visitor};
    folder_walk job = {
        .observer = &context->observer, .kept = kept, .visit = take_file, .user = &programs, .programs = visitor};
    ebm_status status = walk_path(&job, path, options, error);
    free(name);
    return status;
}
