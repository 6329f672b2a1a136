/* Finds the starter and the user's own index, and opens them as one. */
#include "core/known.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "search/index/joined.h"

/* It lies beside the library in a build, and under share once that is installed. */
const char *starter_location(char room[PATH_MAX]) {
    static const char in_the_library = 0;
    static const char *const places[] = {"starter.db", LIBRARY_TO_DATA "/ebm/starter.db"};
    const char *chosen = getenv("EBM_STARTER");
    Dl_info library;
    if (chosen || !dladdr(&in_the_library, &library)) return chosen ? chosen : "";
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char folder[PATH_MAX], path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder_of(folder, library.dli_fname), places[i]);
        if (realpath(path, room)) return room;
    }
    return "";
}

/* The XDG specification has a relative path ignored. */
const char *own_index_location(char room[PATH_MAX]) {
    const char *chosen = getenv("EBM_INDEX"), *data = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    if (chosen && *chosen) return chosen;
    bool has_data = data && data[0] == '/';
    if (!has_data && !(home && *home)) return "";
    int length = snprintf(room, PATH_MAX, "%s%s/ebm/index.db", has_data ? data : home, has_data ? "" : "/.local/share");
    return length < PATH_MAX ? room : "";
}

void make_folders_for(const char *path) {
    char folder[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, S_IRWXU);
    }
}

ebm_status own_index_open(ebm_index **out, ebm_context *context, ebm_error *error) {
    char room[PATH_MAX];
    const char *location = own_index_location(room);
    if (!*location) return fail(error, EBM_INDEX_ERROR, "your own index has no place: set HOME or EBM_INDEX");
    if (location == room) make_folders_for(location);
    return ebm_index_open(out, context, location, true, error);
}

/* Opens an index and brings it up to date. It yields NULL for one that is absent or has never been added to. */
static ebm_status open_fit(ebm_index **out, ebm_context *context, const char *location, ebm_error *error) {
    *out = NULL;
    if (!ebm_is_index(location) && access(location, F_OK) != 0 && errno == ENOENT) return EBM_OK;
    ebm_index *index;
    index_stamp stamp = {0};
    TRY(ebm_index_open(&index, context, location, false, error));
    ebm_status status = index_begin(index, STORE_READ, error);
    if (status == EBM_OK)
        status = store_end(index->kept, index->kept->kind->read_stamp(&stamp, index->kept, error), error);
    if (status == EBM_OK && stamp.layout)
        *out = index;
    else
        ebm_index_close(index);
    return status;
}

/* Nothing is lost with a starter, so one that cannot be used is as good as none. */
static ebm_status open_starter(ebm_index **out, ebm_context *context, bool has_own, ebm_error *error) {
    char room[PATH_MAX];
    ebm_error cause;
    ebm_status status = open_fit(out, context, starter_location(room), &cause);
    if (status == EBM_INDEX_ERROR)
        observer_notice(&context->observer, "left out the starter: %s (" GET_STARTER ")", cause.message);
    else if (status != EBM_OK)
        return fail(error, status, "%s", cause.message);
    else if (!*out && has_own)
        observer_notice(&context->observer, NO_STARTER);
    return EBM_OK;
}

ebm_status known_open(ebm_index **out, ebm_context *context, ebm_error *error) {
    char room[PATH_MAX];
    ebm_index *own, *starter = NULL;
    TRY(open_fit(&own, context, own_index_location(room), error));
    ebm_status status = open_starter(&starter, context, own != NULL, error);
    if (status != EBM_OK) {
        ebm_index_close(own);
        return status;
    }
    if (own && starter) {
        status = store_join(&own->kept, own->kept, starter->kept, error);
        free(starter);
        if (status != EBM_OK) free(own);
    }
    if (status == EBM_OK) *out = own ? own : starter;
    return status;
}
