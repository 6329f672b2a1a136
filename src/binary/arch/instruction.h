/* Instructions as every CPU yields them: where control goes, and a short list of effects on registers and memory.
 *
 * Effects are exact where addresses and constants are built, and rough elsewhere. They all happen before the flow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint8_t reg;

enum {
    /* Writes to these four are discarded. */
    REG_UNKNOWN,
    REG_ZERO,
    REG_IMMEDIATE, /* the effect's own `immediate` */
    REG_FLOAT,     /* any floating-point or vector register */

    REG_TEMPORARY,                  /* four of them, for the parts of one instruction */
    REG_TARGET = REG_TEMPORARY + 4, /* where an indirect jump or call goes */
    REG_FLAGS,                      /* pairs that hold the two sides of a comparison; only PowerPC uses all four */
    REG_LINK = REG_FLAGS + 8,       /* PowerPC's two special registers */
    REG_COUNTER,
    REG_GENERAL, /* the CPU's own registers, by their numbers */
    REG_LIMIT = REG_GENERAL + 32,
};
#define GENERAL(number) ((reg)(REG_GENERAL + (number)))
#define TEMPORARY(number) ((reg)(REG_TEMPORARY + (number)))

typedef enum {
    OP_MOVE, /* out = right */
    /* out = left OP right */
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_MULTIPLY_HIGH,
    OP_DIVIDE,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_SHIFT_SIGNED,
    OP_ROTATE, /* to the right */
    OP_CARRY,  /* adds or subtracts with the carry */
    OP_SELECT, /* one or the other */
    /* out = OP left */
    OP_NOT,
    OP_NEGATE,
    OP_SWAP_BYTES,
    OP_COUNT_BITS,
    OP_EXTEND, /* from `size` bytes */

    OP_LOAD,  /* out = [left + immediate] */
    OP_STORE, /* [left + immediate] = right */
    OP_TEST,  /* out = left `condition` right */

    /* These only say what kind of work is done. */
    OP_FLOAT_ADD,
    OP_FLOAT_MULTIPLY,
    OP_FLOAT_DIVIDE,
    OP_FLOAT_CONVERT,
    OP_FLOAT_OTHER,
    OP_VECTOR,
    OP_BLOCK, /* copies, fills or scans memory */
    OP_SYSTEM,
    OP_OTHER, /* on [left + immediate], unless `left` is REG_UNKNOWN */
    OP_EFFECT_COUNT,
} operation;

/* A condition and its opposite are one: compilers swap the arms of a branch freely. */
typedef enum { IF_EQUAL, IF_LESS, IF_GREATER, IF_BELOW, IF_ABOVE, IF_OTHER } condition;

enum {
    EFFECT_ADDRESS = 1,     /* `immediate` comes from the program counter */
    EFFECT_SIGNED = 2,      /* the result is sign-extended from `size` */
    EFFECT_SETS_FLAGS = 4,  /* a subtraction compares its operands; anything else compares its result with zero */
    EFFECT_CONDITIONAL = 8, /* it may not happen */
    EFFECT_QUIET = 16,      /* bookkeeping, or the first piece of an address: not part of what the function does */
    EFFECT_UNSIGNED = 32,   /* on the right side of a comparison: its tests are unsigned, whatever they say */
    EFFECT_PARTIAL = 64,    /* it writes only the low bytes of its register, which may have been cleared for it */
};

typedef struct {
    int64_t immediate;
    uint8_t operation, size, flags, condition;
    reg out, left, right;
    /* Of a test: 1 if its instruction acts where the condition holds, -1 if where it fails, or 0 if that is not stated.
     * To act is to jump, to yield 1, to do the conditional effects, or to select the right operand. */
    int8_t sense;
} effect;

typedef enum { FLOW_NEXT, FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_STOP } flow;

enum {
    INSTRUCTION_CONDITIONAL = 1, /* the flow may not happen */
    INSTRUCTION_INDIRECT = 2,    /* it goes to REG_TARGET */
    INSTRUCTION_PADDING = 4,     /* what assemblers put between functions */
    INSTRUCTION_PROLOGUE = 8,    /* seldom seen but near the start of a function */
    INSTRUCTION_UNKNOWN = 16,    /* only its length is known */
    INSTRUCTION_WINDOW = 64,     /* with the bit above it, how many times four a call turns the registers by */
};

/* A branch with its delay slot is one instruction, and so is a Thumb IT block. */
typedef struct {
    uint64_t address; /* a code address */
    uint64_t target;
    uint32_t first_effect;
    uint8_t effect_count, length, flow, flags;
} instruction;

/* A callee's registers are the caller's, so many further on. */
static inline unsigned window_of(const instruction *call) {
    return call->flags / INSTRUCTION_WINDOW * 4U;
}

enum { MAX_EFFECTS = 96 };
