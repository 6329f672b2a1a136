/* A function's instructions in a form that stays the same when code or data moves. */
#pragma once

#include "binary/describe/describer.h"
#include "binary/ssa/addresses.h"

/* What to leave out of an instruction's text. HAS_FLOATS keeps the names that may be of floating-point registers. */
enum { OMIT_NUMBER = 1, OMIT_OFFSET = 2, OMIT_PLACE = 4, OMIT_TARGET = 8, OMIT_REGISTERS = 16, HAS_FLOATS = 32 };

typedef struct {
    uint64_t address; /* in the image */
    uint64_t key;     /* a hash of its text, less what moves; 0 if it only builds part of an address */
    /* For USE_BRANCH, the address is the count of lines with a key that come before the target. */
    code_reference reference;
    const char *text;
    uint32_t block, first_effect; /* in the graph */
    uint8_t effect_count, omitted;
    bool starts_block, is_transfer;
    bool is_extra; /* another reference of the instruction before it, or an arm of its switch */
} code_line;

/* One for each thread and program. Padding gets no line. */
typedef struct {
    const program *analysed;
    tracer *tracing;
    flow_graph graph;
    address_notes found;
    ARRAY(code_line) lines;
    ARRAY(uint32_t) block_lines;
    uint32_t keyed_count;

    arena *texts; /* where the text of lines is kept, or NULL if it is not wanted */
} line_maker;

ebm_status line_maker_open(line_maker *out, const program *analysed, ebm_error *error);
void line_maker_close(line_maker *maker);
/* Fills `lines` and `found`. False if memory ran out. */
bool lines_make(line_maker *maker, size_t function);
/* Hashes the words of an instruction, less some. An encoding that only depends on those is left out too. */
uint64_t text_hash(const char *instruction_text, unsigned omitted);
/* Equal for functions whose lines and branches are, whatever they refer to. */
uint64_t lines_shape(const line_maker *maker);

static inline uint64_t hash_pair(uint64_t first, uint64_t second) {
    return hash_bytes(&second, sizeof second, first);
}
