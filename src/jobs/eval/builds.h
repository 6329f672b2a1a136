/* The builds of one setting, end to end: what their stripped files show, and apart from that, the truth. */
#pragma once

#include "base/map.h"
#include "jobs/corpus/manifest.h"

#define UNDISCOVERED UINT32_MAX

/* A function that may be a query: it has a name of its own and enough blocks. */
typedef struct {
    uint64_t key; /* the same in every setting, and a seeded draw: sorting by it shuffles */
    const char *name;
    uint32_t function; /* in the set, or UNDISCOVERED */
} known_function;

/* Where one build's functions lie in its set. */
typedef struct {
    const char *project;
    size_t first, count;
} build_extent;

typedef struct {
    const char *setting;
    bool is_loaded;
    ARRAY(build_extent) extents;
    ARRAY(known_function) truth; /* sorted by key */
    ARRAY(function_profile) profiles;
    ARRAY(const char *) sentences; /* NULL once the function has its vector */
    ARRAY(float) vectors;          /* (functions, dimensions), of unit length or zero */
    ARRAY(const char *) taken;     /* NULL until builds_take has had the function */
    uint32_t unit_count;
    arena memory;
} build_set;

/* What all the sets share. */
typedef struct {
    ebm_context *context;
    const char *vector_folder; /* or NULL, for the model */
    unsigned seed;
    size_t dimensions; /* 0 until the first vector */
    size_t unstripped; /* builds that had no stripped twin */
} build_source;

/* Adds a build, or skips it with a notice if its files cannot be read. */
ebm_status builds_add(build_set *set, build_source *source, const manifest_row *row, ebm_error *error);
/* Makes sure that these functions have vectors; some may be UNDISCOVERED. NULL `functions` means all. */
ebm_status builds_embed(build_set *set, build_source *source, const uint32_t *functions, size_t count,
                        ebm_error *error);
/* The same for another model: puts their sentences in `taken`. */
void builds_take(build_set *set, const uint32_t *functions, size_t count);
void builds_free(build_set *set);

/* The function with this key, or NULL. */
const known_function *builds_find(const build_set *set, uint64_t key);
