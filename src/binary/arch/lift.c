/* Builds the effects that every CPU's lifter emits. */
#include "binary/arch/lift.h"

#include <assert.h>
#include <string.h>

static effect *add_effect(lifting *lift, operation kind, unsigned size, reg out, reg left, operand right) {
    assert(lift->out->effect_count < MAX_EFFECTS);
    effect *added = &lift->effects[lift->out->effect_count++];
    *added = (effect){.immediate = right.immediate,
                      .operation = (uint8_t)kind,
                      .size = (uint8_t)size,
                      .flags = lift->flags,
                      .out = out,
                      .left = left,
                      .right = right.name};
    return added;
}

effect *lift_binary(lifting *lift, operation kind, unsigned size, reg out, reg left, operand right) {
    return add_effect(lift, kind, size, out, left, right);
}

effect *lift_unary(lifting *lift, operation kind, unsigned size, reg out, reg in) {
    return add_effect(lift, kind, size, out, in, in_register(REG_UNKNOWN));
}

effect *lift_move(lifting *lift, unsigned size, reg out, operand in) {
    return add_effect(lift, OP_MOVE, size, out, REG_UNKNOWN, in);
}

effect *lift_address(lifting *lift, reg out, uint64_t address) {
    effect *added = lift_move(lift, lift->word, out, immediate((int64_t)address));
    added->flags |= EFFECT_ADDRESS;
    return added;
}

effect *lift_extend(lifting *lift, unsigned from_size, bool is_signed, reg out, reg in) {
    effect *added = lift_unary(lift, OP_EXTEND, from_size, out, in);
    if (is_signed) added->flags |= EFFECT_SIGNED;
    return added;
}

effect *lift_load(lifting *lift, unsigned size, bool is_signed, reg out, reg base, int64_t offset) {
    effect *added = add_effect(lift, OP_LOAD, size, out, base, (operand){REG_UNKNOWN, offset});
    if (is_signed) added->flags |= EFFECT_SIGNED;
    return added;
}

effect *lift_store(lifting *lift, unsigned size, reg in, reg base, int64_t offset) {
    return add_effect(lift, OP_STORE, size, REG_UNKNOWN, base, (operand){in, offset});
}

effect *lift_test(lifting *lift, condition kind, reg out, reg left, operand right) {
    effect *added = add_effect(lift, OP_TEST, lift->word, out, left, right);
    added->condition = (uint8_t)kind;
    return added;
}

effect *lift_test_flags(lifting *lift, condition kind, reg out, reg flags) {
    return lift_test(lift, kind, out, flags, in_register(flags + 1));
}

effect *lift_test_arm_flags(lifting *lift, unsigned field, reg out) {
    static const condition conditions[] = {IF_EQUAL, IF_BELOW, IF_LESS,    IF_OTHER,
                                           IF_ABOVE, IF_LESS,  IF_GREATER, IF_OTHER};
    effect *added = lift_test_flags(lift, conditions[field / 2 % 8], out, REG_FLAGS);
    /* CS and GE are the two even fields that ask for the opposite. */
    added->sense = (field & 1) == (field / 2 == 1 || field / 2 == 5) ? 1 : -1;
    return added;
}

effect *lift_note(lifting *lift, operation kind, reg out) {
    return lift_unary(lift, kind, lift->word, out, REG_UNKNOWN);
}

void lift_step(lifting *lift, reg pointer, int64_t amount) {
    lift_binary(lift, OP_ADD, lift->word, pointer, pointer, immediate(amount))->flags |= EFFECT_QUIET;
}

void lift_compare(lifting *lift, unsigned size, reg flags, reg left, operand right) {
    lift_move(lift, size, flags, in_register(left));
    lift_move(lift, size, flags + 1, right)->flags |= EFFECT_QUIET;
}

void lift_float_compare(lifting *lift, reg flags) {
    lift_compare(lift, lift->word, flags, REG_FLOAT, in_register(REG_FLOAT));
}

void lift_float_constant(lifting *lift, double number, unsigned size) {
    int64_t bits = 0;
    if (size == 4) {
        float single = (float)number;
        uint32_t low;
        memcpy(&low, &single, sizeof low);
        bits = low;
    } else {
        memcpy(&bits, &number, sizeof bits);
    }
    lift_move(lift, size, REG_FLOAT, immediate(bits));
}

void lift_insert_half(lifting *lift, unsigned size, reg out, uint64_t half, unsigned shift) {
    shift &= 48;
    lift_binary(lift, OP_AND, size, out, out, immediate((int64_t) ~(UINT64_C(0xffff) << shift)));
    lift_binary(lift, OP_OR, size, out, out, immediate((int64_t)(half << shift)));
}

void lift_extract(lifting *lift, unsigned size, reg out, reg in, unsigned low, unsigned width) {
    if (low) {
        lift_binary(lift, OP_SHIFT_RIGHT, size, out, in, immediate(low));
        in = out;
    }
    if (low + width < 8 * size)
        lift_binary(lift, OP_AND, size, out, in, immediate((int64_t)bit_field(UINT64_MAX, 0, width)));
    else if (!low)
        lift_move(lift, size, out, in_register(in));
}

reg lift_indexed(lifting *lift, reg base, reg index, unsigned shift) {
    if (shift) {
        lift_binary(lift, OP_SHIFT_LEFT, lift->word, TEMPORARY(3), index, immediate(shift));
        index = TEMPORARY(3);
    }
    if (base == REG_ZERO) return index;
    lift_binary(lift, OP_ADD, lift->word, TEMPORARY(3), base, in_register(index));
    return TEMPORARY(3);
}

void lift_flow(lifting *lift, flow kind, uint64_t target) {
    lift->out->flow = (uint8_t)kind;
    lift->out->target = lift->word == 4 ? (uint32_t)target : target;
}

void lift_indirect(lifting *lift, flow kind, reg target) {
    if (target != REG_TARGET) lift_move(lift, lift->word, REG_TARGET, in_register(target));
    lift_flow(lift, kind, 0);
    lift->out->flags |= INSTRUCTION_INDIRECT;
}

void lift_branch(lifting *lift, uint64_t target) {
    lift_flow(lift, FLOW_JUMP, target);
    lift->out->flags |= INSTRUCTION_CONDITIONAL;
}
