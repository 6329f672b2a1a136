/* Loads a shared library, and looks up its functions. */
#include "base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

/* A package of ebm carries its own copy under this prefix, so that it never takes the place of the system's. */
#define BUNDLED "ebm-"

static ebm_status fail_to_load(const lazy_library *wanted, ebm_status missing, ebm_error *error) {
    errno = 0;
    const char *cause = dlerror();
    if (!cause || errno == ENOMEM) return fail_memory(error);
    return fail(error, missing, "needs the library %s, so install that (%.700s)", wanted->soname, cause);
}

static ebm_status load(lazy_library *wanted, ebm_status missing, ebm_error *error) {
    char bundled[64];
    snprintf(bundled, sizeof bundled, BUNDLED "%s", wanted->soname);
    void *opened = dlopen(bundled, RTLD_NOW);
    if (!opened) opened = dlopen(wanted->soname, RTLD_NOW);
    if (!opened) return fail_to_load(wanted, missing, error);
    char *place = wanted->functions;
    for (const char *name = wanted->names; *name; name += strlen(name) + 1, place += sizeof(void *)) {
        void *function = dlsym(opened, name);
        if (!function) return fail_to_load(wanted, missing, error);
        memcpy(place, &function, sizeof function);
    }
    wanted->is_loaded = true;
    return EBM_OK;
}

ebm_status library_load(lazy_library *wanted, ebm_status missing, ebm_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    ebm_status status = wanted->is_loaded ? EBM_OK : load(wanted, missing, error);
    pthread_mutex_unlock(&lock);
    return status;
}
