/* Finds a checkpoint's folder, and reads and writes its files. */
#include "model/network/folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/replace.h"

ebm_status folder_blame(ebm_status status, const char *folder, const char *name, ebm_error *error) {
    if (status == EBM_OK || !error) return status;
    if (name) error_prefix(error, name);
    ebm_error cause = *error;
    return fail(error, status, "%.700s/%s", folder, cause.message);
}

static ebm_status join_path(char path[PATH_MAX], const char *folder, const char *name, ebm_error *error) {
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX) return EBM_OK;
    return fail(error, EBM_BAD_ARGUMENT, "the path is too long");
}

ebm_status folder_read(buffer *out, const char *folder, const char *name, uint64_t limit, ebm_error *error) {
    char path[PATH_MAX];
    ebm_status status = join_path(path, folder, name, error);
    if (status == EBM_OK) status = file_read(out, path, limit, error);
    return folder_blame(status, folder, name, error);
}

ebm_status folder_write(const char *folder, const char *name, byte_span contents, ebm_error *error) {
    char path[PATH_MAX];
    ebm_status status = join_path(path, folder, name, error);
    if (status == EBM_OK) status = file_replace(path, contents.bytes, contents.size, DEFFILEMODE, error);
    return folder_blame(status, folder, name, error);
}

bool folder_has(const char *folder, const char *name) {
    char path[PATH_MAX];
    return join_path(path, folder, name, NULL) == EBM_OK && access(path, F_OK) == 0;
}

static bool is_hub_name(const char *name) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    size_t owner = strspn(name, letters);
    if (!owner || name[0] == '.' || name[owner] != '/') return false;
    size_t rest = strspn(name + owner + 1, letters);
    return rest && !name[owner + 1 + rest];
}

/* The cache's folder for a model, where huggingface_hub puts it. */
static bool find_repository(char path[PATH_MAX], const char *name) {
    static const char *const places[][2] = {{"HF_HUB_CACHE", ""},
                                            {"HUGGINGFACE_HUB_CACHE", ""},
                                            {"HF_HOME", "/hub"},
                                            {"XDG_CACHE_HOME", "/huggingface/hub"},
                                            {"HOME", "/.cache/huggingface/hub"}};
    int owner = (int)strcspn(name, "/");
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *base = getenv(places[i][0]);
        if (base && *base)
            return snprintf(path, PATH_MAX, "%s%s/models--%.*s--%s", base, places[i][1], owner, name,
                            name + owner + 1) < PATH_MAX;
    }
    return false;
}

ebm_status folder_find(char path[PATH_MAX], const char *name, ebm_error *error) {
    if (!is_hub_name(name) || access(name, F_OK) == 0) {
        if (snprintf(path, PATH_MAX, "%s", name) < PATH_MAX) return EBM_OK;
        return fail(error, EBM_BAD_ARGUMENT, "%.100s...: the path is too long", name);
    }
    char repository[PATH_MAX];
    buffer revision = {0};
    bool found = find_repository(repository, name) &&
                 folder_read(&revision, repository, "refs/main", 1 << 20, NULL) == EBM_OK &&
                 snprintf(path, PATH_MAX, "%s/snapshots/%.*s", repository,
                          (int)strspn((char *)revision.bytes, "0123456789abcdef"), (char *)revision.bytes) < PATH_MAX;
    free(revision.bytes);
    if (found) return EBM_OK;
    return fail(error, EBM_IO_ERROR,
                "%s: no such folder, and not in the Hugging Face cache; to download it: hf download %s", name, name);
}
