/* The analysed functions of one input, cut into slices so that a search can read only those that matter. A slice is
 * five blocks, whose layout docs/index-format.md gives. They can always be made again from the input, so they are read
 * only by a program with the same versions of layout and analyser. Each holds its own checksum. */
#pragma once

#include <endian.h>
#include <string.h>

#include "base/writer.h"
#include "binary/describe/program.h"
#include "search/index/identity.h"

/* Raise when the layout of a block changes. An index records it. */
#define BLOCK_LAYOUT_VERSION 3

enum { MAX_STORED_DIMENSIONS = 256, MAX_BLOCK_SIZE = 30 << 20 };
/* Slice n holds the functions from n * SLICE_FUNCTIONS on. Only an input's last is short. */
enum { SLICE_FUNCTIONS = 64, MAX_SLICES = 1 << 16 };
#define WHOLE_SLICE UINT64_MAX

typedef enum { BLOCK_SYMBOLS, BLOCK_PROFILES, BLOCK_VECTORS, BLOCK_KEYS, BLOCK_DETAILS, BLOCK_KIND_COUNT } block_kind;

typedef struct {
    int64_t input_id; /* only for read_slices */
    uint32_t number;
    uint64_t wanted; /* a bit for each function that a catalog is to take */
    buffer blocks[BLOCK_KIND_COUNT];
} slice;

typedef struct {
    size_t function_count;
    ARRAY(slice) slices; /* in order */
} block_set;

static inline size_t slices_of(size_t function_count) {
    return function_count / SLICE_FUNCTIONS + (function_count % SLICE_FUNCTIONS != 0);
}

/* vectors: (count, dimensions). The caller frees `out` even after a failure. */
ebm_status blocks_encode(block_set *out, const program_function *functions, size_t count, const int8_t *vectors,
                         size_t dimensions, ebm_error *error);
/* An input's encoded details run through its slices, and each block is full before the next has any. Without this call
 * there are none. What the slices have no room for is left out whole. */
enum { DETAILS_PER_BLOCK = 16 << 20 };
ebm_status blocks_add_details(block_set *set, buffer details, ebm_error *error);
void blocks_free(block_set *set);
void slice_free(slice *held);

#define DAMAGED_BLOCKS "its analysed functions are damaged; 'ebm db redo' makes them again"

/* Whether a set has all its slices, and each block its checksum. */
bool blocks_are_whole(const block_set *set);

/* What follows reads untrusted blocks, and returns whether they are sound. The results borrow from the block. */

/* symbols: (SLICE_FUNCTIONS). */
bool block_symbols(function_symbol *symbols, size_t *count, const buffer *block, uint32_t slice_number);
/* profiles: (count). The lists of the wanted ones go in `memory`. Callees are numbered within the input, and are not
 * checked. */
bool block_profiles(function_profile *profiles, size_t count, uint64_t wanted, const buffer *block,
                    uint32_t slice_number, arena *memory);

typedef struct {
    size_t count, dimensions;
    const int8_t *rows; /* (count, dimensions) */
    const uint8_t *identities;
} vector_list;

bool block_vectors(vector_list *out, const buffer *block, uint32_t slice_number);

/* The piece of the details. It has failed if the block is not sound. */
reader block_details(const buffer *block, uint32_t slice_number);

/* Rounds each part of each vector to a multiple of `step`. */
void block_round_vectors(buffer *block, uint32_t slice_number, int step);

static inline uint64_t word_at(const uint8_t *words, size_t index) {
    uint64_t word;
    memcpy(&word, words + index * sizeof word, sizeof word);
    return le64toh(word);
}

static inline uint64_t vector_identity(const vector_list *list, size_t function) {
    return word_at(list->identities, function);
}

/* What functions are looked up by. Key i of the first `function_count` is the identity of function i. The rest are
 * anchors that may be rare. */
typedef struct {
    size_t count, function_count;
    const uint8_t *records;
} key_list;

bool block_keys(key_list *out, const buffer *block, uint32_t slice_number);

static inline uint64_t key_at(const key_list *list, size_t index) {
    return word_at(list->records, index) & KEY_MASK;
}

/* Within the slice. It is below `function_count`. */
static inline uint32_t key_function(const key_list *list, size_t index) {
    return list->records[8 * index];
}

/* keys: (MAX_ANCHOR_KEYS). Returns how many of its anchors a function is looked up by. */
enum { MAX_ANCHOR_KEYS = 24 };
size_t anchor_keys(uint64_t *keys, const function_profile *profile);
