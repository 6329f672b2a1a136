/* Adding files and folders to an index. The slow work happens between a read, which finds out whether it is needed,
 * and a write, which looks again. So writers analyse side by side and queue only to store. */
#include <errno.h>
#include <fts.h>
#include <string.h>

#include "api/objects.h"

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *library_of_path(const char *path) {
    const char *name = base_name(path), *end = strstr(name, ".so.");
    if (!end) end = strrchr(name, '.');
    return end && end != name ? strndup(name, (size_t)(end - name)) : strdup(name);
}

typedef struct {
    input source;
    input_digest digest;
    input_label label;
    int64_t id; /* 0 if the index lacks the input */
    bool is_listed, is_analysed;
    block_set blocks;
} addition;

static ebm_status look_up(addition *file, store *kept, ebm_error *error) {
    TRY(kept->kind->find_input(&file->id, kept, &file->digest, error));
    return kept->kind->has_entry(&file->is_listed, kept, file->id, &file->label, error);
}

static ebm_status write_addition(addition *file, store *kept, ebm_error *error) {
    TRY(look_up(file, kept, error));
    if (file->is_listed) return EBM_OK;
    if (!file->id) {
        if (!file->is_analysed) return fail(error, EBM_INDEX_ERROR, "%s: lost a file meanwhile; try again", kept->name);
        TRY(kept->kind->add_input(&file->id, kept, &file->source, &file->digest, error));
        TRY(kept->kind->add_blocks(kept, file->id, &file->blocks, error));
    }
    return kept->kind->add_entry(kept, file->id, &file->label, error);
}

static ebm_status store_addition(addition *file, ebm_index *index, ebm_error *error) {
    store *kept = index->kept;
    file->digest = digest_input(&file->source);
    TRY(index_begin(index, false, error));
    TRY(store_end(kept, look_up(file, kept, error), error));
    if (file->is_listed) return EBM_OK;
    if (!file->id && kept->writable) {
        TRY(blocks_from_input(&file->blocks, index->context, &file->source, base_name(file->label.file), error));
        TRY(input_compress(&file->source, error));
        file->is_analysed = true;
    }
    TRY(index_begin(index, true, error));
    return store_end(kept, write_addition(file, kept, error), error);
}

static ebm_status add_file(ebm_index *index, const char *path, const ebm_add_options *options, ebm_add_counts *counts,
                           ebm_error *error) {
    char *stem = library_of_path(path);
    if (!stem) return fail_memory(error);
    addition file = {.label = {options->library ? options->library : stem, options->version, path}};
    ebm_status status = input_gather(&file.source, path, &options->open, &index->context->observer, error);
    if (status == EBM_OK) status = store_addition(&file, index, error);
    if (status != EBM_OK) {
        counts->skipped++;
    } else if (file.is_listed) {
        counts->present++;
    } else {
        counts->added++;
        counts->functions += file.blocks.function_count;
    }
    blocks_free(&file.blocks);
    input_free(&file.source);
    free(stem);
    return status;
}

static const char own_file[] = "is part of the index";

/* NULL for a regular file. A link in unpacked firmware may point anywhere on this machine, so none is followed. */
static const char *reason_to_skip(const FTSENT *entry, store *kept) {
    switch (entry->fts_info) {
    case FTS_F: return kept->kind->owns_file(kept, entry->fts_statp) ? own_file : NULL;
    case FTS_SL:
    case FTS_SLNONE: return "is a symbolic link";
    case FTS_DC: return "is a folder that contains itself";
    case FTS_DEFAULT: return "is a device, pipe or socket";
    default: return strerror(entry->fts_errno);
    }
}

static void skip(const ebm_index *index, const char *path, const char *reason, ebm_add_counts *counts) {
    observer_notice(&index->context->observer, "skipped %s: %s", path, reason);
    counts->skipped++;
}

static ebm_status add_tree(ebm_index *index, FTS *tree, const ebm_add_options *options, ebm_add_counts *counts,
                           ebm_error *error) {
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP) continue;
        const char *reason = reason_to_skip(entry, index->kept);
        if (reason) {
            skip(index, entry->fts_path, reason, counts);
            continue;
        }
        ebm_error cause;
        ebm_status status = add_file(index, entry->fts_path, options, counts, &cause);
        if (status == EBM_OK) continue;
        if (!ebm_blames_input(status)) return fail(error, status, "%s", cause.message);
        observer_notice(&index->context->observer, "skipped %s", cause.message);
    }
    return EBM_OK;
}

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static ebm_status add_folder(ebm_index *index, const char *path, const ebm_add_options *options, ebm_add_counts *counts,
                             ebm_error *error) {
    if (options->open.functions || options->open.debug_file)
        return fail(error, EBM_BAD_ARGUMENT, "%s: is a folder, but a function list or debug file fits one file", path);
    char *roots[] = {(char *)path, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);
    if (!tree) return fail(error, EBM_IO_ERROR, "%s: %s", path, strerror(errno));
    size_t before = counts->added + counts->present;
    ebm_status status = add_tree(index, tree, options, counts, error);
    /* fts_read clears errno when it reaches the end. */
    if (status == EBM_OK && errno != 0) status = fail(error, EBM_IO_ERROR, "%s: %s", path, strerror(errno));
    fts_close(tree);
    if (status == EBM_OK && counts->added + counts->present == before)
        return fail(error, EBM_BAD_INPUT, "%s: holds no binary that ebm can read", path);
    return status;
}

ebm_status ebm_index_add(ebm_index *index, const char *path, const ebm_add_options *options, ebm_add_counts *counts,
                         ebm_error *error) {
    const ebm_add_options chosen = options ? *options : (ebm_add_options){0};
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (exists && index->kept->kind->owns_file(index->kept, &file)) {
        skip(index, path, own_file, counts);
        return EBM_OK;
    }
    return (exists && S_ISDIR(file.st_mode) ? add_folder : add_file)(index, path, &chosen, counts, error);
}
