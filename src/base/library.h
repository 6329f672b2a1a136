/* Shared libraries that are loaded when they are first needed, as they bring many others that most runs never use. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *soname;
    const char *names; /* each ends with a zero byte, and an empty one ends the list */
    void *functions;   /* a struct with a pointer for each name, in that order */
    bool is_loaded;
} lazy_library;

/* A library's functions are listed once, by a macro that applies its argument to each. These make the two fields. */
#define LIBRARY_POINTER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define LIBRARY_NAME(name) #name "\0"

/* Fills in the functions, once for the process. Any thread may call it. If the library is absent, it fails with the
 * status `missing`, and the caller adds the name of what needed it. */
ebm_status library_load(lazy_library *wanted, ebm_status missing, ebm_error *error);
