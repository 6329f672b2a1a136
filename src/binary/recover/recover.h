/* Finds the functions of an image, with or without symbols. */
#pragma once

#include "base/pool.h"
#include "binary/recover/trace.h"

enum { MAX_FUNCTIONS = 4000000 };

typedef struct {
    uint64_t address; /* without the mode */
    uint64_t size;
    const char *name;
    trace_request request; /* traces it again */
    trace traced;
    bool is_sure; /* the file or a call says that it starts here */
} recovered_function;

/* A jump in an incremental link's table. It is no function, and stands for a function or an import. */
typedef struct {
    uint64_t address, target;
} recovered_thunk;

typedef struct {
    ARRAY(recovered_function) functions; /* by address */
    ARRAY(recovered_thunk) thunks;       /* by address */
    uint64_t code_size, unclaimed_size;
    map known; /* for tracer_new */
    arena memory;
} recovery;

ebm_status recover_functions(recovery *out, const image *loaded, pool *workers, const ebm_observer *observer,
                             ebm_error *error);
/* Whether recover_around would be much quicker for one of the image's starts, and about as right. */
bool focus_is_possible(const image *loaded, const image_start *wanted);
/* Traces only that function and those near it by calls. The rest have no events. An `entry` of 0 stands for all. */
ebm_status recover_around(recovery *out, const image *loaded, uint64_t entry, pool *workers,
                          const ebm_observer *observer, ebm_error *error);
/* What the thunk at an address stands for, or else that address. */
uint64_t recovery_past_thunk(const recovery *recovered, uint64_t address);
void recovery_free(recovery *recovered);
