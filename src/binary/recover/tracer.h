/* The state that the files behind trace.h share.
 *
 * Decoding is generous: it goes on after every call. Propagation then decides what is really reached, because only it
 * knows where an indirect call goes. Code within the function that nothing reaches (landing pads, the arms of an
 * unknown table, what follows a call that never returns) is taken in afterwards, as doubtful. */
#pragma once

#include "binary/recover/state.h"
#include "binary/recover/trace.h"

typedef enum { UNREACHED, DOUBTFUL, REACHED } reach;

/* A call ends a block too, since it may not return. */
typedef struct {
    uint64_t address;
    uint32_t first, count;         /* instructions */
    uint32_t next, taken;          /* blocks */
    uint32_t first_arm, arm_count; /* in `arms` */
    uint32_t predecessors;
    uint32_t rank;               /* in `order` */
    uint32_t value_count, bound; /* of the state on entry */
    uint8_t reached, runs;
    int32_t stack; /* the stack pointer at its end, from that on entry, or 0 if that is not known */
    bool is_root;
    bool is_label;     /* a basic block starts here */
    bool falls;        /* control does go on to what follows */
    bool is_frameless; /* at its end */
} block;

typedef struct {
    uint64_t address;
    uint32_t first, count;
} instruction_run;

typedef struct {
    uint32_t block, edges_left;
} open_block;

/* One target of an indirect jump, or a spliced sequence. */
typedef struct {
    uint64_t from, to;
    uint32_t block; /* that it leads to, once blocks are built */
} table_arm;

/* The effects of a stub, or a count of 0 for other code. */
typedef struct {
    uint32_t first, count;
    uint64_t end;
} stub;

struct tracer {
    const image *loaded;
    const map *known;
    decoder *lifter;
    abstract_state cpu;
    uint64_t mode_mask, effort;

    trace_request request;
    uint64_t start; /* the entry without its mode */
    ARRAY(instruction) instructions, sorted;
    ARRAY(instruction_run) runs;
    ARRAY(effect) effects;
    ARRAY(uint64_t) pending, roots;
    ARRAY(table_arm) arms;
    map decoded, resolved, rooted; /* by address: instructions, jumps whose arms are known, doubtful code tried */
    ARRAY(block) blocks;
    ARRAY(uint32_t) block_of; /* by instruction */
    ARRAY(value) states;
    size_t stride;
    ARRAY(uint32_t) order;             /* blocks, each before those that it leads to, but for loops */
    ARRAY(open_block) visits;          /* while they are put in order */
    ARRAY(uint64_t) queued;            /* a bit for each block, by rank */
    size_t first_queued;               /* no word of `queued` before this has a bit set */
    const block *held;                 /* the block whose state on entry the machine holds, or NULL */
    ARRAY(trace_link) links, far_arms; /* the second are arms outside the function */
    ARRAY(table_arm) splices;          /* from each call or jump that was replaced, to its sequence */
    map tables;                        /* where the function's constant arrays start */
    trace found;
    uint32_t entry_block; /* of a finished trace, or NO_BLOCK */

    map stub_index, shared; /* the second says of each call's or jump's target whether it is plainly shared code */
    ARRAY(stub) stubs;
    ARRAY(effect) stub_effects;
};

static inline const instruction *block_last(const tracer *tracing, const block *of) {
    return &tracing->instructions.items[of->first + of->count - 1];
}

/* trace.c: whether memory has run out. */
bool tracer_has_failed(const tracer *tracing);

/* graph.c */
/* The end of the part of the function's territory that holds `address`, or 0. */
uint64_t territory_end(const tracer *tracing, uint64_t address);
/* effects: (MAX_EFFECTS). */
bool decode_at(tracer *tracing, instruction *out, effect *effects, uint64_t address, uint64_t limit);
void graph_explore(tracer *tracing);
void graph_build_blocks(tracer *tracing);
uint32_t graph_block_at(const tracer *tracing, uint64_t address);
/* The block that an edge leads to: the next, the one taken, then the arms. */
uint32_t graph_successor(const tracer *tracing, const block *from, uint32_t edge);
bool graph_order_blocks(tracer *tracing, uint32_t entry);
/* Without the mode. */
uint64_t block_end(const tracer *tracing, const block *of);
/* Blocks before the entry are cold, and come last. */
block *block_in_order(const tracer *tracing, size_t entry_block, size_t position);

/* splice.c: makes a call or jump, whose effects are the latest, do the work of any shared sequence that it leads to. */
void splice_shared_code(tracer *tracing, instruction *transfer);
/* Adds the links to those sequences, once the function is traced. */
void splice_add_links(tracer *tracing);

/* far_jumps.c */
bool is_far_jump(tracer *tracing, const instruction *call);

/* propagate.c: settles the states, then records events and links, and queues the arms of new tables. */
void propagate(tracer *tracing);

/* tables.c: whether the jump at `from` goes to places within the function. */
bool tables_resolve(tracer *tracing, const instruction *from, value target, bool is_frameless);

/* stubs.c */
/* Where a call really goes, through any stub or veneer, given the machine's state. */
uint64_t stubs_resolve(tracer *tracing, uint64_t target);
stub stubs_at(tracer *tracing, uint64_t address);

/* extent.c */
/* Where a later function begins that was reached by a jump or past a call, or 0. */
uint64_t extent_find_cut(tracer *tracing);
uint64_t extent_end(tracer *tracing);
/* Queues the code in the function's own territory that no block covers. */
void extent_queue_holes(tracer *tracing);
