/* Known functions in memory, from one file or from an index, in the shape that matching takes. A zeroed catalog with
 * its `dimensions` set is empty. Add the inputs, earliest first, and their labels; then link the copies. */
#pragma once

#include "base/map.h"
#include "search/index/blocks.h"
#include "search/match/match.h"

typedef struct {
    const char *library, *version, *file; /* `version` may be NULL */
    const char *cpe, *purl;               /* as they were given, or NULL; a catalog drops them */
} input_label;

typedef struct {
    uint64_t first_function;
    int64_t id; /* in its store, if whoever adds it says so */
    size_t function_count, last_label;
} catalog_input;

/* A copy that the index has, and that matching has no need of. */
typedef struct {
    uint64_t earliest; /* the earliest function of the catalog that it is a copy of */
    uint32_t input_number, number;
    uint64_t address;
    const char *member;
} absent_copy;

typedef struct {
    size_t dimensions;
    /* One item, or one row, for each function. */
    ARRAY(function_symbol) symbols;
    ARRAY(function_profile) profiles;
    ARRAY(int8_t) vectors;
    uint32_t *first_copy, *first_namesake; /* these three are as rank_options has them */
    bool *is_instance;
    uint32_t *earliest_copy; /* where the chain starts */
    uint32_t *next_copy;     /* a chain through the copies of one function, which ends at 0 */

    ARRAY(catalog_input) inputs;
    ARRAY(struct catalog_label) labels;
    ARRAY(absent_copy) absent; /* by `earliest` */
    size_t unseen_count;       /* functions of the inputs that were left out */
    uint32_t unit_count;
    /* The named functions of each identity, latest first. */
    map latest_namesakes;
    uint32_t *previous_namesake;
    arena memory;
} catalog;

/* Inputs are numbered from 0 as they are added. The blocks may be damaged or hostile. */
ebm_status catalog_add_input(catalog *known, const block_set *set, ebm_error *error);
/* The same in steps, for some functions only. Add slices in order. Calls to what is left out are dropped. */
ebm_status catalog_begin_input(catalog *known, int64_t id, size_t function_count, ebm_error *error);
ebm_status catalog_add_slice(catalog *known, const slice *from, ebm_error *error);
void catalog_end_input(catalog *known);

/* Adds a program, whose id is its number as an input. The catalog borrows its names and anchors. `set` has its vectors.
 */
ebm_status catalog_add_program(catalog *known, const program *analysed, const function_set *set, ebm_error *error);

/* Each input needs at least one label. Add labels earliest first. */
ebm_status catalog_add_label(catalog *known, size_t input_number, const input_label *label, ebm_error *error);
/* An input's latest. */
const input_label *catalog_label(const catalog *known, size_t input_number);
void catalog_free(catalog *known);

function_set catalog_functions(const catalog *known);
rank_options catalog_rank_options(const catalog *known, size_t top);
size_t catalog_input_of(const catalog *known, uint32_t function);
/* The catalog's number for a function of an input, or MAP_ABSENT. */
uint32_t catalog_find(const catalog *known, size_t input_number, uint32_t number);

/* Every place where a function and its copies occur, earliest label first. The list lives in `memory`. Returns NULL
 * when memory runs out. */
const ebm_source *catalog_sources(size_t *count, const catalog *known, uint32_t function, arena *memory);

/* copies.c */

/* Links what identity.h takes for one function. The earliest stands for the others. */
ebm_status catalog_link_copies(catalog *known, ebm_error *error);
/* Where linked copies differ, lets the build that is most like `target` stand for the others. */
ebm_status catalog_choose_copies(catalog *known, const function_set *target, pool *workers, ebm_error *error);
/* The earliest function of which a named one is a copy, or MAP_ABSENT. */
uint32_t catalog_find_kin(const catalog *known, const function_symbol *symbol, uint64_t identity, size_t input_number);
