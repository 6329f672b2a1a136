/* Known functions in memory, from one file or a whole index, in the shape that matching takes. A zeroed catalog with
 * its `dimensions` set is empty. Add the inputs, earliest first, and their labels; then link the copies. */
#ifndef EBM_INDEX_CATALOG_H
#define EBM_INDEX_CATALOG_H

#include "index/blocks.h"
#include "match/match.h"

typedef struct {
    const char *library, *version, *file; /* `version` may be NULL */
} input_label;

typedef struct {
    size_t dimensions;
    /* One item, or one row, for each function. */
    ARRAY(function_symbol) symbols;
    ARRAY(function_profile) profiles;
    ARRAY(int8_t) vectors;
    uint32_t *first_copy; /* as rank_options has it */
    uint32_t *next_copy;  /* a chain through the copies of one function, which ends at 0 */

    ARRAY(struct catalog_input) inputs;
    ARRAY(struct catalog_label) labels;
    uint32_t unit_count;
    arena memory;
} catalog;

/* Inputs are numbered from 0 as they are added. The blocks may be damaged or hostile. */
ebm_status catalog_add_input(catalog *known, const block_set *set, ebm_error *error);
/* Each input needs at least one label. Add labels earliest first. */
ebm_status catalog_add_label(catalog *known, size_t input_number, const input_label *label, ebm_error *error);
ebm_status catalog_link_copies(catalog *known, ebm_error *error);
void catalog_free(catalog *known);

function_set catalog_functions(const catalog *known);

/* Every place where a function and its later copies occur, earliest label first. The list lives in `memory`. Returns
 * NULL when memory runs out. */
const ebm_source *catalog_sources(size_t *count, const catalog *known, uint32_t function, arena *memory);

#endif
