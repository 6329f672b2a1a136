/* Kept fixes, and what is learned from the builds in them. Each input gets the hash that a kept fix ends with. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/reader.h"
#include "jobs/scan/fixes.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static ebm_context *context;
    if (!context && ebm_context_new(&context, &(ebm_context_options){.threads = 1}, NULL) != EBM_OK) abort();
    uint8_t hash[sizeof(uint64_t)];
    store_integer(hash, sizeof hash, false, hash_bytes(bytes, size, 0));
    char name[16];
    int descriptor = memfd_create("fix", 0);
    snprintf(name, sizeof name, "%d", descriptor);
    setenv("EBM_FIXES", "/proc/self/fd", 1);
    ebm_fixes *fixes = NULL;
    ebm_error error;
    if (write(descriptor, bytes, size) == (ssize_t)size && write(descriptor, hash, sizeof hash) == sizeof hash)
        ebm_fixes_open(&fixes, context, name, &error);
    ebm_fixes_free(fixes);
    close(descriptor);
    return 0;
}
