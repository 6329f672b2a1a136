/* A set of named fixes, each of which is one or more pairs of builds. */
#pragma once

#include "jobs/scan/scanner.h"

struct ebm_fixes {
    ebm_context *context;
    ARRAY(ebm_fix *) parts;
    ARRAY(ebm_program *) programs; /* two for each part */
    arena memory;
    /* Of the fix that is being added. */
    const char *name, *functions;
    uint64_t unmet; /* a bit for each of `functions` that no part has */
    bool is_kept;
};

/* fixes.c */
ebm_status fixes_new(ebm_fixes **out, ebm_context *context, ebm_error *error);
ebm_status fixes_begin(ebm_fixes *fixes, const char *name, const char *functions, ebm_error *error);
/* Adds a part to the fix at hand, unless no function changed. The caller frees the inputs either way. */
ebm_status fixes_add(ebm_fixes *fixes, input *sources, ebm_error *error);
/* Fails unless a name can be that of a file, and stand in any output as it is. */
ebm_status fix_name_check(const char *name, ebm_error *error);
