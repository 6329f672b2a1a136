/* ARM and Thumb. IT instructions are read here and never shown to Capstone, which would remember them. */
#include <string.h>

#include "binary/arch/lift.h"

enum { IP = 12, SP, LR };

/* One machine instruction. */
typedef struct {
    lifting *lift;
    const cs_insn *code;
    const cs_arm *arm;
    bool thumb;
    bool sets_flags;
} arm_step;

static reg register_of(int name) {
    if (name >= ARM_REG_R0 && name <= ARM_REG_R12) return GENERAL(name - ARM_REG_R0);
    if (name == ARM_REG_SP) return GENERAL(SP);
    if (name == ARM_REG_LR) return GENERAL(LR);
    if (name == ARM_REG_PC) return REG_TARGET;
    if ((name >= ARM_REG_D0 && name <= ARM_REG_D31) || (name >= ARM_REG_Q0 && name <= ARM_REG_Q15) ||
        (name >= ARM_REG_S0 && name <= ARM_REG_S31))
        return REG_FLOAT;
    return REG_UNKNOWN;
}

static reg operand_register(const arm_step *step, unsigned index) {
    const cs_arm_op *chosen = &step->arm->operands[index];
    return index < step->arm->op_count && chosen->type == ARM_OP_REG ? register_of(chosen->reg) : REG_UNKNOWN;
}

/* Thumb rounds the program counter down where it is the base of a literal. */
static uint64_t program_counter(const arm_step *step, bool aligned) {
    uint64_t counter = step->code->address + (step->thumb ? 4 : 8);
    return aligned ? counter & ~UINT64_C(3) : counter;
}

static reg read_register(const arm_step *step, int name, reg spare, bool aligned) {
    if (name != ARM_REG_PC) return register_of(name);
    lift_address(step->lift, spare, program_counter(step, aligned))->flags |= EFFECT_QUIET;
    return spare;
}

static operand read_operand(const arm_step *step, unsigned index, reg spare) {
    static const operation shifts[] = {OP_SHIFT_SIGNED, OP_SHIFT_LEFT, OP_SHIFT_RIGHT, OP_ROTATE, OP_ROTATE};
    const cs_arm_op *source = &step->arm->operands[index];
    if (index >= step->arm->op_count) return in_register(REG_UNKNOWN);
    if (source->type == ARM_OP_IMM) {
        /* An immediate that is not in its usual encoding comes with its rotation. */
        bool rotated = index + 1 < step->arm->op_count && source[1].type == ARM_OP_IMM;
        uint32_t number = (uint32_t)source->imm, by = rotated ? (uint32_t)source[1].imm & 31 : 0;
        return immediate((int32_t)(number >> by | number << (-by & 31)));
    }
    if (source->type != ARM_OP_REG) return in_register(REG_UNKNOWN);
    reg name = read_register(step, source->reg, spare, step->code->size == 4);
    if (source->shift.type == ARM_SFT_INVALID) return in_register(name);
    operand amount = source->shift.type >= ARM_SFT_ASR_REG ? in_register(register_of((int)source->shift.value))
                                                           : immediate(source->shift.value);
    lift_binary(step->lift, shifts[(source->shift.type - ARM_SFT_ASR) % COUNT_OF(shifts)], 4, spare, name, amount);
    return in_register(spare);
}

static void finish(const arm_step *step, effect *last) {
    if (step->sets_flags) last->flags |= EFFECT_SETS_FLAGS;
    if (last->out == REG_TARGET) lift_indirect(step->lift, FLOW_JUMP, REG_TARGET);
}

/* Thumb's short forms leave out the first source, which is the destination. */
static void lift_two_sources(const arm_step *step, operation kind, bool inverts) {
    unsigned first = step->arm->op_count > 2;
    reg left = read_operand(step, first, TEMPORARY(0)).name;
    operand right = read_operand(step, first + 1, TEMPORARY(1));
    if (inverts && right.name == REG_IMMEDIATE) {
        right.immediate = ~right.immediate;
    } else if (inverts) {
        lift_unary(step->lift, OP_NOT, 4, TEMPORARY(1), right.name);
        right.name = TEMPORARY(1);
    }
    finish(step, lift_binary(step->lift, kind, 4, operand_register(step, 0), left, right));
}

static void lift_copy(const arm_step *step, bool inverts) {
    reg out = operand_register(step, 0);
    operand in = read_operand(step, 1, TEMPORARY(1));
    if (in.name == out && !step->sets_flags) {
        step->lift->out->flags |= INSTRUCTION_PADDING;
    } else if (inverts && in.name != REG_IMMEDIATE) {
        finish(step, lift_unary(step->lift, OP_NOT, 4, out, in.name));
    } else {
        if (inverts) in.immediate = ~in.immediate;
        finish(step, lift_move(step->lift, 4, out, in));
    }
}

static void lift_shift(const arm_step *step, operation kind) {
    if (step->arm->operands[1].shift.type != ARM_SFT_INVALID)
        lift_copy(step, false);
    else
        lift_two_sources(step, kind, false);
}

static void lift_reverse_subtract(const arm_step *step) {
    reg out = operand_register(step, 0), right = operand_register(step, 1);
    lift_move(step->lift, 4, TEMPORARY(0), read_operand(step, 2, TEMPORARY(0)));
    finish(step, lift_binary(step->lift, OP_SUBTRACT, 4, out, TEMPORARY(0), in_register(right)));
}

static void lift_widening(const arm_step *step, unsigned size, bool is_signed, bool adds) {
    reg out = operand_register(step, 0), in = read_operand(step, 1 + adds, TEMPORARY(1)).name;
    lift_extend(step->lift, size, is_signed, adds ? TEMPORARY(1) : out, in);
    if (adds) lift_binary(step->lift, OP_ADD, 4, out, operand_register(step, 1), in_register(TEMPORARY(1)));
}

static bool lift_multiply(const arm_step *step) {
    lifting *lift = step->lift;
    reg out = operand_register(step, 0), second = operand_register(step, 1), third = operand_register(step, 2);
    switch (step->code->id) {
    case ARM_INS_MUL:
    case ARM_INS_SMULBB: lift_two_sources(step, OP_MULTIPLY, false); return true;
    case ARM_INS_SDIV:
    case ARM_INS_UDIV: lift_two_sources(step, OP_DIVIDE, false); return true;
    case ARM_INS_MLA:
    case ARM_INS_MLS:
    case ARM_INS_SMLABB:
        lift_binary(lift, OP_MULTIPLY, 4, TEMPORARY(0), second, in_register(third));
        lift_binary(lift, step->code->id == ARM_INS_MLS ? OP_SUBTRACT : OP_ADD, 4, out, operand_register(step, 3),
                    in_register(TEMPORARY(0)));
        return true;
    case ARM_INS_UMULL:
    case ARM_INS_SMULL:
    case ARM_INS_UMLAL:
    case ARM_INS_SMLAL:
    case ARM_INS_UMAAL:
        lift_binary(lift, OP_MULTIPLY_HIGH, 4, second, third, in_register(operand_register(step, 3)));
        lift_move(lift, 4, out, in_register(REG_UNKNOWN));
        return true;
    default: return false;
    }
}

static void lift_comparison(const arm_step *step, operation kind) {
    reg left = operand_register(step, 0);
    operand right = read_operand(step, 1, TEMPORARY(1));
    if (kind == OP_ADD && right.name == REG_IMMEDIATE)
        lift_compare(step->lift, 4, REG_FLAGS, left, immediate(-right.immediate));
    else if (kind == OP_SUBTRACT)
        lift_compare(step->lift, 4, REG_FLAGS, left, right);
    else
        lift_binary(step->lift, kind, 4, TEMPORARY(0), left, right)->flags |= EFFECT_SETS_FLAGS;
}

static bool lift_arithmetic(const arm_step *step) {
    lifting *lift = step->lift;
    const cs_arm_op *operands = step->arm->operands;
    reg out = operand_register(step, 0), in = operand_register(step, 1);
    switch (step->code->id) {
    case ARM_INS_MOV:
    case ARM_INS_MOVS:
    case ARM_INS_MOVW: lift_copy(step, false); break;
    case ARM_INS_MVN: lift_copy(step, true); break;
    case ARM_INS_MOVT: lift_insert_half(lift, 4, out, (uint16_t)operands[1].imm, 16); break;
    case ARM_INS_ADR: lift_address(lift, out, program_counter(step, true) + (uint64_t)operands[1].imm); break;
    case ARM_INS_ADD:
    case ARM_INS_ADDW: lift_two_sources(step, OP_ADD, false); break;
    case ARM_INS_SUB:
    case ARM_INS_SUBS:
    case ARM_INS_SUBW: lift_two_sources(step, OP_SUBTRACT, false); break;
    case ARM_INS_RSB: lift_reverse_subtract(step); break;
    case ARM_INS_ADC:
    case ARM_INS_SBC:
    case ARM_INS_RSC: lift_two_sources(step, OP_CARRY, false); break;
    case ARM_INS_AND: lift_two_sources(step, OP_AND, false); break;
    case ARM_INS_BIC: lift_two_sources(step, OP_AND, true); break;
    case ARM_INS_ORR: lift_two_sources(step, OP_OR, false); break;
    case ARM_INS_ORN: lift_two_sources(step, OP_OR, true); break;
    case ARM_INS_EOR: lift_two_sources(step, OP_XOR, false); break;
    case ARM_INS_LSL: lift_shift(step, OP_SHIFT_LEFT); break;
    case ARM_INS_LSR: lift_shift(step, OP_SHIFT_RIGHT); break;
    case ARM_INS_ASR: lift_shift(step, OP_SHIFT_SIGNED); break;
    case ARM_INS_ROR: lift_shift(step, OP_ROTATE); break;
    case ARM_INS_CMP: lift_comparison(step, OP_SUBTRACT); break;
    case ARM_INS_CMN: lift_comparison(step, OP_ADD); break;
    case ARM_INS_TST: lift_comparison(step, OP_AND); break;
    case ARM_INS_TEQ: lift_comparison(step, OP_XOR); break;
    case ARM_INS_UXTB: lift_widening(step, 1, false, false); break;
    case ARM_INS_UXTH: lift_widening(step, 2, false, false); break;
    case ARM_INS_SXTB: lift_widening(step, 1, true, false); break;
    case ARM_INS_SXTH: lift_widening(step, 2, true, false); break;
    case ARM_INS_UXTAB: lift_widening(step, 1, false, true); break;
    case ARM_INS_UXTAH: lift_widening(step, 2, false, true); break;
    case ARM_INS_UBFX:
    case ARM_INS_SBFX: lift_extract(lift, 4, out, in, operands[2].imm & 31, operands[3].imm & 63); break;
    case ARM_INS_BFI: lift_binary(lift, OP_OR, 4, out, out, in_register(in)); break;
    case ARM_INS_BFC:
        lift_binary(lift, OP_AND, 4, out, out,
                    immediate((int64_t) ~(bit_field(UINT64_MAX, 0, operands[2].imm & 63) << (operands[1].imm & 31))));
        break;
    case ARM_INS_REV:
    case ARM_INS_REV16:
    case ARM_INS_REVSH: lift_unary(lift, OP_SWAP_BYTES, 4, out, in); break;
    case ARM_INS_CLZ: lift_unary(lift, OP_COUNT_BITS, 4, out, in); break;
    default: return lift_multiply(step);
    }
    return true;
}

/* Moves the registers before the memory operand, `size` bytes each. */
static void lift_access(const arm_step *step, bool loads, unsigned size, bool is_signed) {
    lifting *lift = step->lift;
    unsigned count = 0;
    while (count < step->arm->op_count && step->arm->operands[count].type != ARM_OP_MEM) count++;
    if (count == step->arm->op_count) return;
    const cs_arm_op *memory = &step->arm->operands[count], *after = count + 1 < step->arm->op_count ? memory + 1 : NULL;
    bool literal = memory->mem.base == ARM_REG_PC && memory->mem.index == ARM_REG_INVALID;
    reg pointer = literal ? REG_ZERO : read_register(step, memory->mem.base, TEMPORARY(0), false), base = pointer;
    int64_t offset = memory->mem.disp + (literal ? (int64_t)program_counter(step, true) : 0);
    if (memory->mem.index != ARM_REG_INVALID)
        base = lift_indexed(lift, base, register_of(memory->mem.index), memory->shift.value & 31);
    if (count > 1 && operand_register(step, 0) == base) {
        lift_move(lift, 4, TEMPORARY(0), in_register(base));
        base = TEMPORARY(0);
    }
    for (unsigned i = 0; i < count; i++) {
        int64_t at = offset + (int64_t)i * size;
        effect *added = loads ? lift_load(lift, size, is_signed, operand_register(step, i), base, at)
                              : lift_store(lift, size, operand_register(step, i), base, at);
        if (literal) added->flags |= EFFECT_ADDRESS;
    }
    if (after && after->type == ARM_OP_IMM)
        lift_binary(lift, OP_ADD, 4, pointer, pointer,
                    immediate(after->subtracted ? -(int64_t)after->imm : after->imm));
    else if (after)
        lift_binary(lift, OP_ADD, 4, pointer, pointer, in_register(operand_register(step, count + 1)));
    else if (step->arm->writeback && !literal)
        lift_binary(lift, OP_ADD, 4, pointer, base, immediate(offset));
    if (loads && operand_register(step, 0) == REG_TARGET)
        lift_indirect(lift, pointer == GENERAL(SP) ? FLOW_RETURN : FLOW_JUMP, REG_TARGET);
    if (!loads && operand_register(step, count - 1) == GENERAL(LR) && pointer == GENERAL(SP) && step->arm->writeback)
        lift->out->flags |= INSTRUCTION_PROLOGUE;
}

/* The list starts at operand `first`, which is 0 where the base is the stack pointer. */
static void lift_multiple(const arm_step *step, bool loads, unsigned first, bool descends, int bias) {
    lifting *lift = step->lift;
    reg pointer = first ? operand_register(step, 0) : GENERAL(SP);
    int name = step->arm->operands[first].reg;
    int64_t size = name >= ARM_REG_D0 && name <= ARM_REG_D31 ? 8 : 4, total = size * (step->arm->op_count - (int)first);
    lift_move(lift, 4, TEMPORARY(0), in_register(pointer));
    if (!first || step->arm->writeback) lift_step(lift, pointer, descends ? -total : total);
    int64_t offset = (descends ? -total : 0) + bias;
    /* No list of general registers is longer, and four in an IT block must fit. */
    for (unsigned i = first; i < MIN(step->arm->op_count, first + 16); i++, offset += size) {
        reg each = operand_register(step, i);
        if (loads)
            lift_load(lift, (unsigned)size, false, each, TEMPORARY(0), offset);
        else
            lift_store(lift, (unsigned)size, each, TEMPORARY(0), offset);
        if (loads && each == REG_TARGET) lift_flow(lift, FLOW_RETURN, 0);
        if (!loads && each == GENERAL(LR) && pointer == GENERAL(SP) && descends)
            lift->out->flags |= INSTRUCTION_PROLOGUE;
    }
}

static bool lift_memory(const arm_step *step) {
    int first = step->arm->operands[0].reg;
    unsigned float_size = first >= ARM_REG_D0 && first <= ARM_REG_D31 ? 8 : 4;
    switch (step->code->id) {
    case ARM_INS_LDR:
    case ARM_INS_LDRD:
    case ARM_INS_LDREX: lift_access(step, true, 4, false); break;
    case ARM_INS_LDRB: lift_access(step, true, 1, false); break;
    case ARM_INS_LDRH: lift_access(step, true, 2, false); break;
    case ARM_INS_LDRSB: lift_access(step, true, 1, true); break;
    case ARM_INS_LDRSH: lift_access(step, true, 2, true); break;
    case ARM_INS_STR:
    case ARM_INS_STRD: lift_access(step, false, 4, false); break;
    case ARM_INS_STRB: lift_access(step, false, 1, false); break;
    case ARM_INS_STRH: lift_access(step, false, 2, false); break;
    case ARM_INS_VLDR:
    case ARM_INS_VLD1: lift_access(step, true, float_size, false); break;
    case ARM_INS_VSTR:
    case ARM_INS_VST1: lift_access(step, false, float_size, false); break;
    case ARM_INS_PUSH:
    case ARM_INS_VPUSH: lift_multiple(step, false, 0, true, 0); break;
    case ARM_INS_POP:
    case ARM_INS_VPOP: lift_multiple(step, true, 0, false, 0); break;
    case ARM_INS_LDM:
    case ARM_INS_VLDMIA: lift_multiple(step, true, 1, false, 0); break;
    case ARM_INS_LDMIB: lift_multiple(step, true, 1, false, 4); break;
    case ARM_INS_LDMDB:
    case ARM_INS_VLDMDB: lift_multiple(step, true, 1, true, 0); break;
    case ARM_INS_LDMDA: lift_multiple(step, true, 1, true, 4); break;
    case ARM_INS_STM:
    case ARM_INS_VSTMIA: lift_multiple(step, false, 1, false, 0); break;
    case ARM_INS_STMIB: lift_multiple(step, false, 1, false, 4); break;
    case ARM_INS_STMDB:
    case ARM_INS_VSTMDB: lift_multiple(step, false, 1, true, 0); break;
    case ARM_INS_STMDA: lift_multiple(step, false, 1, true, 4); break;
    default: return false;
    }
    return true;
}

/* TBB and TBH: halfword counts from the table, which follows the instruction. */
static void lift_table_branch(const arm_step *step, unsigned size) {
    lifting *lift = step->lift;
    const arm_op_mem *table = &step->arm->operands[0].mem;
    reg base = read_register(step, table->base, TEMPORARY(0), false);
    lift_load(lift, size, false, TEMPORARY(1), lift_indexed(lift, base, register_of(table->index), size - 1), 0);
    lift_address(lift, TEMPORARY(0), program_counter(step, false))->flags |= EFFECT_QUIET;
    lift_indirect(lift, FLOW_JUMP, lift_indexed(lift, TEMPORARY(0), TEMPORARY(1), 1));
}

static void lift_exchange(const arm_step *step, flow kind) {
    const cs_arm_op *to = &step->arm->operands[0];
    if (to->type == ARM_OP_IMM)
        lift_flow(step->lift, kind, (uint32_t)to->imm | !step->thumb);
    else if (to->reg == ARM_REG_PC)
        lift_flow(step->lift, kind, program_counter(step, true));
    else if (to->reg == ARM_REG_LR && kind == FLOW_JUMP)
        lift_flow(step->lift, FLOW_RETURN, 0);
    else
        lift_indirect(step->lift, kind, register_of(to->reg));
}

static bool lift_control(const arm_step *step) {
    lifting *lift = step->lift;
    const cs_arm_op *operands = step->arm->operands;
    switch (step->code->id) {
    case ARM_INS_B: lift_flow(lift, FLOW_JUMP, (uint32_t)operands[0].imm | step->thumb); break;
    case ARM_INS_BL: lift_flow(lift, FLOW_CALL, (uint32_t)operands[0].imm | step->thumb); break;
    case ARM_INS_BX: lift_exchange(step, FLOW_JUMP); break;
    case ARM_INS_BLX: lift_exchange(step, FLOW_CALL); break;
    case ARM_INS_CBZ:
    case ARM_INS_CBNZ:
        lift_test(lift, IF_EQUAL, REG_UNKNOWN, operand_register(step, 0), immediate(0))->sense =
            step->code->id == ARM_INS_CBZ ? 1 : -1;
        lift_branch(lift, (uint32_t)operands[1].imm | 1);
        break;
    case ARM_INS_TBB: lift_table_branch(step, 1); break;
    case ARM_INS_TBH: lift_table_branch(step, 2); break;
    case ARM_INS_UDF:
    case ARM_INS_TRAP: lift_flow(lift, FLOW_STOP, 0); break;
    case ARM_INS_SVC:
    case ARM_INS_BKPT: lift_note(lift, OP_SYSTEM, GENERAL(0)); break;
    case ARM_INS_NOP:
    case ARM_INS_HINT:
        if (strncmp(step->code->mnemonic, "nop", 3) == 0) lift->out->flags |= INSTRUCTION_PADDING;
        break;
    case ARM_INS_FMSTAT:
    case ARM_INS_PLD: break;
    default: return false;
    }
    return true;
}

static void lift_float_move(const arm_step *step) {
    const cs_arm_op *operands = step->arm->operands;
    if (operands[1].type == ARM_OP_FP)
        lift_float_constant(step->lift, operands[1].fp, step->code->id == ARM_INS_FCONSTS ? 4 : 8);
    for (unsigned i = 0; i < 2 && operand_register(step, i) >= REG_GENERAL; i++)
        lift_move(step->lift, 4, operand_register(step, i), in_register(REG_FLOAT));
}

static void lift_rest(const arm_step *step) {
    lifting *lift = step->lift;
    switch (step->code->id) {
    case ARM_INS_VMOV:
    case ARM_INS_FCONSTD:
    case ARM_INS_FCONSTS: lift_float_move(step); break;
    case ARM_INS_VCMP:
    case ARM_INS_VCMPE: lift_float_compare(lift, REG_FLAGS); break;
    case ARM_INS_VMLA:
    case ARM_INS_VMLS:
    case ARM_INS_VNMLS:
    case ARM_INS_VNMLA:
    case ARM_INS_VFMA:
    case ARM_INS_VFMS:
        lift_note(lift, OP_FLOAT_MULTIPLY, REG_FLOAT);
        lift_note(lift, OP_FLOAT_ADD, REG_FLOAT);
        break;
    case ARM_INS_VADD:
    case ARM_INS_VSUB: lift_note(lift, OP_FLOAT_ADD, REG_FLOAT); break;
    case ARM_INS_VMUL:
    case ARM_INS_VNMUL: lift_note(lift, OP_FLOAT_MULTIPLY, REG_FLOAT); break;
    case ARM_INS_VDIV: lift_note(lift, OP_FLOAT_DIVIDE, REG_FLOAT); break;
    case ARM_INS_VCVT: lift_note(lift, OP_FLOAT_CONVERT, REG_FLOAT); break;
    case ARM_INS_VNEG:
    case ARM_INS_VABS:
    case ARM_INS_VSQRT: lift_note(lift, OP_FLOAT_OTHER, REG_FLOAT); break;
    default: lift_note(lift, operand_register(step, 0) == REG_FLOAT ? OP_VECTOR : OP_OTHER, operand_register(step, 0));
    }
}

/* `field` is the condition as instructions encode it. */
static void test_condition(lifting *lift, unsigned field) {
    enum { ALWAYS = 14 };
    if (field >= ALWAYS) return;
    lift_test_arm_flags(lift, field, REG_UNKNOWN);
    lift->flags = EFFECT_CONDITIONAL;
}

static bool has_big_endian_code(cpu_kind cpu) {
    return cpu.big_endian && cpu.variant != VARIANT_BE8;
}

/* An ARM instruction, or two halves of Thumb with the first as the low one. */
static uint64_t code_word(cpu_kind cpu, const uint8_t *bytes, bool thumb) {
    if (!has_big_endian_code(cpu)) return load_integer(bytes, 4, false);
    return thumb ? load_integer(bytes, 2, true) | load_integer(bytes + 2, 2, true) << 16 : load_integer(bytes, 4, true);
}

/* MRS and MSR, which name other registers on a microcontroller. */
static bool lift_special_register(lifting *lift) {
    if (!(lift->out->address & 1) || lift->available < lift->out->length + 4u) return false;
    uint64_t word = code_word(lift->loaded->cpu, lift->bytes + lift->out->length, true);
    bool reads = (word & 0xf000ffff) == 0x8000f3ef;
    if (!reads && (word & 0xf300fff0) != 0x8000f380) return false;
    lift_note(lift, OP_SYSTEM, reads ? GENERAL(MIN(bit_field(word, 24, 4), IP)) : REG_UNKNOWN);
    lift->out->length += 4;
    return true;
}

static bool lift_one(lifting *lift, bool in_block) {
    if (lift_special_register(lift)) return true;
    const cs_insn *code = lift_disassemble(lift, lift->out->length);
    if (!code) return false;
    arm_step step = {lift, code, &code->detail->arm, lift->out->address & 1, code->detail->arm.update_flags};
    /* Within an IT block, the short forms leave the flags alone. */
    if (in_block && code->size == 2) step.sets_flags = false;
    if (step.arm->cc != ARM_CC_INVALID) test_condition(lift, step.arm->cc - ARM_CC_EQ);
    if (!lift_arithmetic(&step) && !lift_memory(&step) && !lift_control(&step)) lift_rest(&step);
    lift->out->length += code->size;
    if (lift->flags && lift->out->flow != FLOW_NEXT) lift->out->flags |= INSTRUCTION_CONDITIONAL;
    return true;
}

/* The low byte of the IT instruction that comes next, or 0. */
static unsigned if_then_byte(const lifting *lift) {
    if (!(lift->out->address & 1) || lift->available < lift->out->length + 2u) return 0;
    unsigned half = (unsigned)load_integer(lift->bytes + lift->out->length, 2, has_big_endian_code(lift->loaded->cpu));
    return half >> 8 == 0xbf && half & 15 ? half & 0xff : 0;
}

static bool lift_arm(lifting *lift) {
    if (!(lift->out->address & 1) && lift->out->address & 2) return false;
    unsigned block = if_then_byte(lift);
    if (!block) return lift_one(lift, false);
    lift->out->length = 2;
    test_condition(lift, block >> 4);
    for (int left = 4 - __builtin_ctz(block); left > 0; left--)
        if (lift->out->flow != FLOW_NEXT || if_then_byte(lift) || !lift_one(lift, true)) return false;
    lift->out->flags &= (uint8_t) ~(INSTRUCTION_PADDING | INSTRUCTION_PROLOGUE);
    return true;
}

/* An IT block that holds an unknown instruction falls apart into its own. */
static unsigned measure_arm(const lifting *lift) {
    if (!(lift->out->address & 1)) return lift->out->address & 2 ? 0 : 4;
    return (uint16_t)code_word(lift->loaded->cpu, lift->bytes, true) >= 0xe800 ? 4 : if_then_byte(lift) ? 2 : 0;
}

/* BL, outside an IT block and with no condition. */
static bool lift_plain_call(lifting *lift) {
    uint64_t here = lift->out->address;
    if (lift->available < 4) return false;
    uint64_t word = code_word(lift->loaded->cpu, lift->bytes, here & 1);
    if (here & 1 && (word & 0xd000f800) == 0xd000f000) {
        /* Two high bits of the distance are stored as whether they equal its sign. */
        uint64_t sign = bit_field(word, 10, 1), high = bit_field(word, 29, 1) << 1 | bit_field(word, 27, 1);
        uint64_t halves = (sign ? 4 | high : 3 - high) << 21 | bit_field(word, 0, 10) << 11 | bit_field(word, 16, 11);
        lift_flow(lift, FLOW_CALL, here + 4 + 2 * (uint64_t)sign_extend(halves, 24));
    } else if (here % 4 == 0 && word >> 24 == 0xeb) {
        lift_flow(lift, FLOW_CALL, here + 8 + 4 * (uint64_t)sign_extend(bit_field(word, 0, 24), 24));
    } else {
        return false;
    }
    lift->out->length = 4;
    return true;
}

/* Most ARM instructions have "always" in their top four bits, and few pairs of Thumb halfwords do. */
static bool looks_thumb(const image *loaded, uint64_t address, bool neighbour_is_thumb) {
    if (loaded->cpu.thumb_only || address & 2) return true;
    unsigned always = 0;
    size_t available;
    const uint8_t *bytes = image_bytes_at(loaded, address, &available);
    for (size_t i = 0; i < MIN(4, available / 4); i++) {
        uint64_t word = code_word(loaded->cpu, bytes + 4 * i, false);
        if (i == 0 && word >> 28 != 0xe) return true;
        if (i < 2 && word == 0xe12fff1e) return false; /* bx lr */
        always += word >> 28 == 0xe;
    }
    return always < (neighbour_is_thumb ? 3 : 1);
}

static cpu_abi arm_abi(const image *loaded) {
    return (cpu_abi){.name = "arm",
                     .limit = GENERAL(LR) + 1,
                     .stack = GENERAL(SP),
                     .link = GENERAL(LR),
                     .result = GENERAL(0),
                     .arguments = {GENERAL(0), GENERAL(1), GENERAL(2), GENERAL(3)},
                     .argument_count = 4,
                     .preserved = general_range(4, 11) | REG_BIT(GENERAL(SP)),
                     .stub_registers = REG_BIT(GENERAL(IP)),
                     .ambient = REG_BIT(GENERAL(9)) | REG_BIT(GENERAL(IP)), /* the platform's, and the static chain */
                     .far_jump = 1024, /* half of a jump's reach, as compilers overestimate distances */
                     .alignment = 2,
                     .mode_mask = 1,
                     .has_literal_pools = true,
                     .shares_code = loaded->convention != CONVENTION_GO};
}

static cs_mode arm_mode(cpu_kind cpu, bool thumb) {
    return (thumb ? CS_MODE_THUMB : CS_MODE_ARM) | CS_MODE_V8 | (thumb && cpu.thumb_only ? CS_MODE_MCLASS : 0) |
           (has_big_endian_code(cpu) ? CS_MODE_BIG_ENDIAN : 0);
}

/* NOLINTBEGIN(readability-non-const-parameter) */
static trap_kind arm_trap(const image *loaded, const instruction *each, const uint8_t *bytes, uint64_t *number) {
    enum { SVC = 0xf000000, OLD_ABI_BASE = 0x900000 };
    bool big_endian = has_big_endian_code(loaded->cpu);
    if (each->address & 1)
        return each->length == 2 && load_integer(bytes, 2, big_endian) == 0xdf00 ? TRAP_PLAIN : TRAP_NONE;
    uint64_t code = each->length == 4 ? bit_field(load_integer(bytes, 4, big_endian), 0, 28) : 0;
    if (code == SVC) return TRAP_PLAIN;
    *number = code - SVC - OLD_ABI_BASE;
    return *number <= UINT16_MAX ? TRAP_NUMBERED : TRAP_NONE;
}
/* NOLINTEND(readability-non-const-parameter) */

const cpu_lifter arm_lifter = {
    .capstone = CS_ARCH_ARM,
    .wants_detail = true,
    .mode = arm_mode,
    .measure = measure_arm,
    .abi = arm_abi,
    .lift = lift_arm,
    .lift_relative = lift_plain_call,
    .looks_thumb = looks_thumb,
    .transfers_last = true,
    .kernels = {{NUMBERS_ARM, GENERAL(7), SIX_REGISTERS(0, 1, 2, 3, 4, 5), arm_trap, false}},
};
