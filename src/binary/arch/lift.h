/* What the files for the CPUs share. */
#pragma once

#include <capstone/capstone.h>

#include "base/reader.h"
#include "binary/arch/linux.h"

/* An instruction in the making. */
typedef struct {
    decoder *owner;
    const image *loaded;
    instruction *out;
    effect *effects;
    const uint8_t *bytes;
    size_t available;
    uint8_t word;          /* the size of a pointer */
    uint8_t flags;         /* given to each new effect */
    bool is_tied_to_place; /* the same bytes elsewhere would not just have their addresses moved */
} lifting;

typedef struct form_set form_set;
typedef struct form_index form_index;

typedef struct {
    /* The table of a mode's instructions, or NULL where the fields from `capstone` to `lift_relative` serve. May be
     * NULL. */
    const form_set *(*forms)(cpu_kind cpu, bool mode);
    cpu_abi (*abi)(const image *loaded);
    cs_arch capstone;
    bool wants_detail;
    cs_mode (*mode)(cpu_kind cpu, bool thumb);
    /* Sets the length, flow and effects. */
    bool (*lift)(lifting *lift);
    /* The same for the usual instructions with a distance in them, which are seldom alike and so are not worth
     * remembering. It leaves the others untouched, and returns false. May be NULL. */
    bool (*lift_relative)(lifting *lift);
    /* The length that the encoding gives an instruction that `lift` does not know, or 0. NULL if it is always 4. */
    unsigned (*measure)(const lifting *lift);
    /* Whether the function at `bytes` looks like code of the odd mode. NULL where there is one mode. */
    bool (*looks_thumb)(const image *loaded, uint64_t address, bool neighbour_is_thumb);
    /* The address of an offset table that one register points to throughout the code, or 0. May be NULL. */
    uint64_t (*find_global_pointer)(const image *loaded);
    bool transfers_last;  /* of an instruction's parts, the last one jumps and not the first */
    linux_abi kernels[2]; /* the second is for 64 bits, where that differs */
} cpu_lifter;

#define IS_CODE(each, bytes, code) ((each)->length == sizeof(code) - 1 && memcmp(bytes, code, sizeof(code) - 1) == 0)
#define SIX_REGISTERS(a, b, c, d, e, f)                                                                                \
    { GENERAL(a), GENERAL(b), GENERAL(c), GENERAL(d), GENERAL(e), GENERAL(f) }

#define AS_LIFTER(NAME, name) extern const cpu_lifter name##_lifter;
EACH_FAMILY(AS_LIFTER)

/* Capstone's reading of the machine instruction `offset` bytes in, or NULL. It lasts until the next call. */
const cs_insn *lift_disassemble(lifting *lift, size_t offset);

/* A register, or REG_IMMEDIATE and a number. */
typedef struct {
    reg name;
    int64_t immediate;
} operand;

static inline operand in_register(reg name) {
    return (operand){name, 0};
}

static inline operand immediate(int64_t number) {
    return (operand){REG_IMMEDIATE, number};
}

/* The registers from `first` to `last`, by their own numbers. */
static inline uint64_t general_range(unsigned first, unsigned last) {
    return (REG_BIT(GENERAL(last)) << 1) - REG_BIT(GENERAL(first));
}

/* Each of these returns the new effect, for the caller to add flags to. */
effect *lift_binary(lifting *lift, operation kind, unsigned size, reg out, reg left, operand right);
effect *lift_unary(lifting *lift, operation kind, unsigned size, reg out, reg in);
effect *lift_move(lifting *lift, unsigned size, reg out, operand in);
effect *lift_address(lifting *lift, reg out, uint64_t address);
effect *lift_extend(lifting *lift, unsigned from_size, bool is_signed, reg out, reg in);
effect *lift_load(lifting *lift, unsigned size, bool is_signed, reg out, reg base, int64_t offset);
effect *lift_store(lifting *lift, unsigned size, reg in, reg base, int64_t offset);
effect *lift_test(lifting *lift, condition kind, reg out, reg left, operand right);
/* Tests the comparison last made into `flags`. */
effect *lift_test_flags(lifting *lift, condition kind, reg out, reg flags);
/* The same, for a condition as ARM and AArch64 encode it. */
effect *lift_test_arm_flags(lifting *lift, unsigned field, reg out);
/* Notes work whose result is not followed. */
effect *lift_note(lifting *lift, operation kind, reg out);

/* A quiet change of an address register, as a push or an indexed access makes. */
void lift_step(lifting *lift, reg pointer, int64_t amount);
void lift_compare(lifting *lift, unsigned size, reg flags, reg left, operand right);
void lift_float_compare(lifting *lift, reg flags);
void lift_float_constant(lifting *lift, double number, unsigned size);
/* Replaces 16 bits of a register, as a constant is built. */
void lift_insert_half(lifting *lift, unsigned size, reg out, uint64_t half, unsigned shift);
/* out = `width` bits of `in`, from bit `low`. */
void lift_extract(lifting *lift, unsigned size, reg out, reg in, unsigned low, unsigned width);
/* base + (index << shift), in a temporary register. */
reg lift_indexed(lifting *lift, reg base, reg index, unsigned shift);

void lift_flow(lifting *lift, flow kind, uint64_t target);
void lift_indirect(lifting *lift, flow kind, reg target);
void lift_branch(lifting *lift, uint64_t target);
