/* What a function computes, whatever registers, frame, jumps and branch protection it does that with. */
#pragma once

#include "jobs/diff/lines.h"

/* Something that the hash leaves out, to be compared with its counterpart in the other build. */
typedef enum { LOOSE_REFERENCE, LOOSE_LINE, LOOSE_OFFSET } loose_kind;
typedef struct {
    uint64_t key; /* equal to that of its counterpart */
    int64_t number;
    code_reference to;
    uint64_t use; /* of a line number, as `line_uses` has it. Of an offset, whether it is that of an access */
    loose_kind kind;
} loose_item;

typedef struct {
    uint64_t hash;
    ARRAY(loose_item) loose;                       /* by key */
    uint64_t registers, frame, jumps, protections; /* hashes of what `hash` ignores */
} essence;

/* essence.c: fills `out` for the function whose lines were made last, with their texts. False if memory ran out. */
bool essence_find(essence *out, const line_maker *maker, describer *resolver, bool loosens_offsets);

/* A constant is surely a line, or the size of a frame. Any other use is a hash of a callee and an argument's place. */
enum { USE_IS_LINE = 1, USE_IS_FRAME };

/* line_numbers.c: puts the use of each constant that may be a line number, or sizes a frame, in `line_uses`, by node.
 */
bool line_numbers_find(map *line_uses, const flow_graph *graph, describer *resolver);
/* Hashes a string less the number in `parser.c:123`. It yields 0 if there is no such number. */
uint64_t hash_without_line(const char *string);
