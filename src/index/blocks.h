/* The analysed functions of one input, as four contiguous blocks. docs/index.md gives their layout. They can always be
 * made again from the input, so they are read only by a program with the same versions of layout and analyser. */
#ifndef EBM_INDEX_BLOCKS_H
#define EBM_INDEX_BLOCKS_H

#include "describe/program.h"

/* Raise when the layout of a block changes. An index records it. */
#define BLOCK_LAYOUT_VERSION 1

enum { MAX_STORED_DIMENSIONS = 256 };

typedef enum { BLOCK_SYMBOLS, BLOCK_PROFILES, BLOCK_POSTINGS, BLOCK_VECTORS, BLOCK_KIND_COUNT } block_kind;

typedef struct {
    size_t function_count;
    buffer blocks[BLOCK_KIND_COUNT];
} block_set;

typedef struct {
    uint64_t address;
    const char *name, *member; /* or NULL */
} function_symbol;

/* vectors: (count, dimensions). The caller frees `out` even after a failure. */
ebm_status blocks_encode(block_set *out, const program_function *functions, size_t count, const int8_t *vectors,
                         size_t dimensions, ebm_error *error);
void blocks_free(block_set *set);
uint64_t blocks_checksum(const block_set *set);

#define DAMAGED_BLOCKS "its analysed functions are damaged; 'ebm db redo' makes them again"

/* Checks untrusted blocks and fills `function_count` symbols and profiles, whose text and lists go in `memory`.
 * Callees are numbered from `first_function`. The vectors need no decoding. */
ebm_status blocks_decode(function_symbol *symbols, function_profile *profiles, const block_set *set,
                         uint32_t first_function, arena *memory, ebm_error *error);

#endif
