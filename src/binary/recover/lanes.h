/* Runs effects on the numbers that an obfuscator steers by: a dispatcher's keys, opaque predicates and tables of
 * labels.
 *
 * A value has two lanes, one for each outcome of the test that chose it. A lane holds a number, or names a set of
 * keys where more tests than one have a say. */
#pragma once

#include "binary/recover/tracer.h"

#define UNKNOWN_LANE INT64_MIN
#define KEY_HALF (UINT64_C(1) << 32)

typedef struct {
    int64_t lanes[2];
    uint32_t globals; /* a bit for each opaque global that it comes from */
    bool is_fake;     /* it is one number, which comes from those or from a test of a key */
} laned;

enum { MAX_CHOICES = 16 };

typedef struct {
    uint32_t count, keys[MAX_CHOICES]; /* in ascending order */
} key_set;

enum { MAX_OPAQUE_GLOBALS = 32, MAX_LANED_SLOTS = 160, LANED_VALUES = REG_LIMIT + MAX_LANED_SLOTS };

typedef struct {
    laned values[LANED_VALUES]; /* the registers, then stack slots */
} lane_state;

typedef struct {
    tracer *tracing;
    lane_state state;
    int64_t slots[MAX_LANED_SLOTS];
    unsigned slot_count;

    map keys; /* and their low halves, with KEY_HALF, which RISC code loads apart */
    ARRAY(key_set) sets;
    map sets_by_hash;
    uint64_t globals[MAX_OPAQUE_GLOBALS]; /* addresses of variables that may be opaque */
    unsigned global_count;
    uint32_t trusted;           /* those that are, so that their tests are decided */
    uint32_t squared, compared; /* those seen as the x of `x * (x - 1)`, and as the y of `y < 10` */

    laned outcome;                 /* of the block's latest test: 1 in a lane where its instruction acts */
    unsigned choice, choice_count; /* which of the keys that the block may be testing to take, and how many there are */
    uint32_t dispatched;           /* that key, if there are any */
} lane_machine;

/* Obfuscator-LLVM's predicate compares its second global with this. */
enum { OPAQUE_LIMIT = 10 };

void lanes_enter(lane_machine *machine);
/* With `silences`, it marks the effects that only serve the obfuscation as quiet. */
void lanes_run_block(lane_machine *machine, const block *current, bool silences);
/* The block that the indirect jump of the block just run leads to in a lane, or NO_BLOCK. */
uint32_t lanes_jump_target(const lane_machine *machine, const block *current, unsigned lane);
/* Says whether `into` changed. */
bool lanes_merge(lane_machine *machine, lane_state *into, const lane_state *other);

static inline bool lanes_are_known(laned of) {
    return of.lanes[0] != UNKNOWN_LANE && of.lanes[1] != UNKNOWN_LANE;
}

/* A key is a random 32-bit number, and only one in 2,000 of those is nearer to zero. */
static inline bool may_be_key(int64_t number) {
    number = canonical_number((uint64_t)number);
    return number == (int32_t)number && llabs(number) >= 1 << 20;
}
