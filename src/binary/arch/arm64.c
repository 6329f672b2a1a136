/* AArch64. Branch targets and pointer authentication change no value that matters here, so they have no effects. */
#include <string.h>

#include "binary/arch/lift.h"

enum { FP = 29, LR, SP };

static reg register_of(unsigned name) {
    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28) return GENERAL(name - ARM64_REG_X0);
    if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30) return GENERAL(name - ARM64_REG_W0);
    switch (name) {
    case ARM64_REG_FP: return GENERAL(FP);
    case ARM64_REG_LR: return GENERAL(LR);
    case ARM64_REG_SP:
    case ARM64_REG_WSP: return GENERAL(SP);
    case ARM64_REG_XZR:
    case ARM64_REG_WZR: return REG_ZERO;
    case ARM64_REG_INVALID: return REG_UNKNOWN;
    default: return REG_FLOAT;
    }
}

static reg operand_register(const cs_arm64 *arm, unsigned index) {
    const cs_arm64_op *chosen = &arm->operands[index];
    return index < arm->op_count && chosen->type == ARM64_OP_REG ? register_of(chosen->reg) : REG_UNKNOWN;
}

/* The size of the first operand. */
static unsigned size_of(const cs_arm64 *arm) {
    unsigned name = arm->operands[0].reg;
    if (name >= ARM64_REG_B0 && name <= ARM64_REG_B31) return 1;
    if (name >= ARM64_REG_H0 && name <= ARM64_REG_H31) return 2;
    if ((name >= ARM64_REG_W0 && name <= ARM64_REG_W30) || (name >= ARM64_REG_S0 && name <= ARM64_REG_S31) ||
        name == ARM64_REG_WZR)
        return 4;
    return (name >= ARM64_REG_Q0 && name <= ARM64_REG_Q31) || name >= ARM64_REG_V0 ? 16 : 8;
}

static operand read_operand(lifting *lift, const cs_arm64 *arm, unsigned index) {
    static const operation shifts[] = {[ARM64_SFT_LSL] = OP_SHIFT_LEFT,
                                       [ARM64_SFT_MSL] = OP_SHIFT_LEFT,
                                       [ARM64_SFT_LSR] = OP_SHIFT_RIGHT,
                                       [ARM64_SFT_ASR] = OP_SHIFT_SIGNED,
                                       [ARM64_SFT_ROR] = OP_ROTATE};
    const cs_arm64_op *source = &arm->operands[index];
    if (source->type == ARM64_OP_IMM) return immediate((int64_t)((uint64_t)source->imm << (source->shift.value & 63)));
    reg name = operand_register(arm, index);
    if (source->ext != ARM64_EXT_INVALID) {
        lift_extend(lift, 1u << (source->ext - ARM64_EXT_UXTB) % 4, source->ext >= ARM64_EXT_SXTB, TEMPORARY(1), name);
        name = TEMPORARY(1);
    }
    if (source->shift.type == ARM64_SFT_INVALID) return in_register(name);
    lift_binary(lift, shifts[source->shift.type], size_of(arm), TEMPORARY(1), name, immediate(source->shift.value));
    return in_register(TEMPORARY(1));
}

static effect *test_condition(lifting *lift, const cs_arm64 *arm, reg out) {
    return lift_test_arm_flags(lift, (unsigned)(arm->cc - ARM64_CC_EQ), out);
}

static void lift_two_sources(lifting *lift, const cs_arm64 *arm, operation kind, bool inverts) {
    operand right = read_operand(lift, arm, 2);
    if (inverts) {
        lift_unary(lift, OP_NOT, size_of(arm), TEMPORARY(1), right.name);
        right.name = TEMPORARY(1);
    }
    effect *added = lift_binary(lift, kind, size_of(arm), operand_register(arm, 0), operand_register(arm, 1), right);
    if (arm->update_flags) added->flags |= EFFECT_SETS_FLAGS;
}

static void lift_comparison(lifting *lift, const cs_arm64 *arm, operation kind) {
    if (arm->cc != ARM64_CC_INVALID) test_condition(lift, arm, REG_UNKNOWN);
    operand right = read_operand(lift, arm, 1);
    if (kind == OP_ADD && right.name == REG_IMMEDIATE) {
        kind = OP_SUBTRACT;
        right.immediate = -right.immediate;
    }
    if (kind == OP_SUBTRACT)
        lift_compare(lift, size_of(arm), REG_FLAGS, operand_register(arm, 0), right);
    else
        lift_binary(lift, kind, size_of(arm), TEMPORARY(0), operand_register(arm, 0), right)->flags |=
            EFFECT_SETS_FLAGS;
}

static void lift_multiply_add(lifting *lift, const cs_arm64 *arm, operation kind) {
    lift_binary(lift, OP_MULTIPLY, size_of(arm), TEMPORARY(0), operand_register(arm, 1), read_operand(lift, arm, 2));
    lift_binary(lift, kind, size_of(arm), operand_register(arm, 0), operand_register(arm, 3),
                in_register(TEMPORARY(0)));
}

static bool lift_arithmetic(lifting *lift, unsigned id, const cs_arm64 *arm) {
    switch (id) {
    case ARM64_INS_ADD:
    case ARM64_INS_ADDS: lift_two_sources(lift, arm, OP_ADD, false); break;
    case ARM64_INS_SUB:
    case ARM64_INS_SUBS: lift_two_sources(lift, arm, OP_SUBTRACT, false); break;
    case ARM64_INS_ADC:
    case ARM64_INS_ADCS:
    case ARM64_INS_SBC:
    case ARM64_INS_SBCS: lift_two_sources(lift, arm, OP_CARRY, false); break;
    case ARM64_INS_AND:
    case ARM64_INS_ANDS: lift_two_sources(lift, arm, OP_AND, false); break;
    case ARM64_INS_BIC:
    case ARM64_INS_BICS: lift_two_sources(lift, arm, OP_AND, true); break;
    case ARM64_INS_ORR: lift_two_sources(lift, arm, OP_OR, false); break;
    case ARM64_INS_ORN: lift_two_sources(lift, arm, OP_OR, true); break;
    case ARM64_INS_EOR: lift_two_sources(lift, arm, OP_XOR, false); break;
    case ARM64_INS_EON: lift_two_sources(lift, arm, OP_XOR, true); break;
    case ARM64_INS_LSL: lift_two_sources(lift, arm, OP_SHIFT_LEFT, false); break;
    case ARM64_INS_LSR: lift_two_sources(lift, arm, OP_SHIFT_RIGHT, false); break;
    case ARM64_INS_ASR: lift_two_sources(lift, arm, OP_SHIFT_SIGNED, false); break;
    case ARM64_INS_ROR: lift_two_sources(lift, arm, OP_ROTATE, false); break;
    case ARM64_INS_MUL:
    case ARM64_INS_SMULL:
    case ARM64_INS_UMULL: lift_two_sources(lift, arm, OP_MULTIPLY, false); break;
    case ARM64_INS_SMULH:
    case ARM64_INS_UMULH: lift_two_sources(lift, arm, OP_MULTIPLY_HIGH, false); break;
    case ARM64_INS_SDIV:
    case ARM64_INS_UDIV: lift_two_sources(lift, arm, OP_DIVIDE, false); break;
    case ARM64_INS_MADD:
    case ARM64_INS_SMADDL:
    case ARM64_INS_UMADDL: lift_multiply_add(lift, arm, OP_ADD); break;
    case ARM64_INS_MSUB:
    case ARM64_INS_SMSUBL:
    case ARM64_INS_UMSUBL: lift_multiply_add(lift, arm, OP_SUBTRACT); break;
    case ARM64_INS_CMP:
    case ARM64_INS_CCMP: lift_comparison(lift, arm, OP_SUBTRACT); break;
    case ARM64_INS_CMN:
    case ARM64_INS_CCMN: lift_comparison(lift, arm, OP_ADD); break;
    case ARM64_INS_TST: lift_comparison(lift, arm, OP_AND); break;
    default: return false;
    }
    return true;
}

static bool lift_unary_or_move(lifting *lift, unsigned id, const cs_arm64 *arm) {
    const cs_arm64_op *operands = arm->operands;
    reg out = operand_register(arm, 0), in = operand_register(arm, 1);
    unsigned size = size_of(arm);
    switch (id) {
    case ARM64_INS_MOV:
    case ARM64_INS_MOVZ: lift_move(lift, size, out, read_operand(lift, arm, 1)); break;
    case ARM64_INS_MOVN: lift_move(lift, size, out, immediate(~read_operand(lift, arm, 1).immediate)); break;
    case ARM64_INS_MOVK: lift_insert_half(lift, size, out, (uint16_t)operands[1].imm, operands[1].shift.value); break;
    case ARM64_INS_MVN: lift_unary(lift, OP_NOT, size, out, read_operand(lift, arm, 1).name); break;
    case ARM64_INS_NEG:
    case ARM64_INS_NEGS:
        lift_unary(lift, OP_NEGATE, size, out, read_operand(lift, arm, 1).name)->flags |=
            arm->update_flags ? EFFECT_SETS_FLAGS : 0;
        break;
    case ARM64_INS_REV:
    case ARM64_INS_REV16:
    case ARM64_INS_REV32: lift_unary(lift, OP_SWAP_BYTES, size, out, in); break;
    case ARM64_INS_CLZ: lift_unary(lift, OP_COUNT_BITS, size, out, in); break;
    case ARM64_INS_SXTB:
    case ARM64_INS_UXTB: lift_extend(lift, 1, id == ARM64_INS_SXTB, out, in); break;
    case ARM64_INS_SXTH:
    case ARM64_INS_UXTH: lift_extend(lift, 2, id == ARM64_INS_SXTH, out, in); break;
    case ARM64_INS_SXTW:
    case ARM64_INS_UXTW: lift_extend(lift, 4, id == ARM64_INS_SXTW, out, in); break;
    case ARM64_INS_UBFX:
    case ARM64_INS_SBFX: lift_extract(lift, size, out, in, operands[2].imm & 63, operands[3].imm & 63); break;
    case ARM64_INS_UBFIZ:
    case ARM64_INS_SBFIZ:
        lift_extract(lift, size, out, in, 0, operands[3].imm & 63);
        lift_binary(lift, OP_SHIFT_LEFT, size, out, out, immediate(operands[2].imm));
        break;
    case ARM64_INS_BFI:
    case ARM64_INS_BFXIL: lift_binary(lift, OP_OR, size, out, out, in_register(in)); break;
    case ARM64_INS_CSET:
    case ARM64_INS_CSETM: test_condition(lift, arm, out); break;
    case ARM64_INS_CSEL:
        lift_test_arm_flags(lift, (unsigned)(arm->cc - ARM64_CC_EQ) ^ 1, REG_UNKNOWN);
        lift_binary(lift, OP_SELECT, size, out, in, in_register(operand_register(arm, 2)));
        break;
    case ARM64_INS_CSINC:
    case ARM64_INS_CSINV:
    case ARM64_INS_CSNEG:
    case ARM64_INS_CINC:
    case ARM64_INS_CINV:
    case ARM64_INS_CNEG:
        test_condition(lift, arm, REG_UNKNOWN)->sense = 0;
        lift_binary(lift, OP_SELECT, size, out, in, in_register(operand_register(arm, 2)));
        break;
    default: return false;
    }
    return true;
}

/* The end of a mnemonic such as ldrsb or sturh gives the size, where the register does not. */
static unsigned access_size(const cs_insn *code, bool *is_signed) {
    const char *last = code->mnemonic + strlen(code->mnemonic) - 1;
    *is_signed = last[-1] == 's';
    return *last == 'b' ? 1 : *last == 'h' ? 2 : *last == 'w' ? 4 : size_of(&code->detail->arm64);
}

static bool lift_memory(lifting *lift, const cs_insn *code) {
    const cs_arm64 *arm = &code->detail->arm64;
    bool loads = strncmp(code->mnemonic, "ld", 2) == 0, is_signed;
    if (!loads && strncmp(code->mnemonic, "st", 2) != 0) return false;
    unsigned size = access_size(code, &is_signed), count = 0;
    while (count + 1 < arm->op_count && arm->operands[count].type == ARM64_OP_REG) count++;
    const cs_arm64_op *memory = &arm->operands[count];
    if (memory->type == ARM64_OP_IMM)
        lift_load(lift, size, is_signed, operand_register(arm, 0), REG_ZERO, memory->imm)->flags |= EFFECT_ADDRESS;
    if (memory->type != ARM64_OP_MEM) return true;
    reg pointer = register_of(memory->mem.base), base = pointer;
    if (memory->mem.index != ARM64_REG_INVALID)
        base = lift_indexed(lift, base, register_of(memory->mem.index), memory->shift.value & 63);
    if (count > 1 && operand_register(arm, 0) == base) {
        lift_move(lift, 8, TEMPORARY(0), in_register(base));
        base = TEMPORARY(0);
    }
    for (unsigned i = 0; i < count; i++) {
        int64_t offset = memory->mem.disp + (int64_t)i * size;
        if (loads)
            lift_load(lift, size, is_signed, operand_register(arm, i), base, offset);
        else
            lift_store(lift, size, operand_register(arm, i), base, offset);
    }
    if (!arm->writeback) return true;
    lift_binary(lift, OP_ADD, 8, pointer, pointer,
                count + 1 < arm->op_count ? read_operand(lift, arm, count + 1) : immediate(memory->mem.disp));
    if (!loads && pointer == GENERAL(SP) && operand_register(arm, 1) == GENERAL(LR))
        lift->out->flags |= INSTRUCTION_PROLOGUE;
    return true;
}

static bool lift_control(lifting *lift, unsigned id, const cs_arm64 *arm) {
    reg first = operand_register(arm, 0);
    switch (id) {
    case ARM64_INS_BR:
    case ARM64_INS_BRAA:
    case ARM64_INS_BRAAZ:
    case ARM64_INS_BRAB:
    case ARM64_INS_BRABZ: lift_indirect(lift, FLOW_JUMP, first); break;
    case ARM64_INS_BLR:
    case ARM64_INS_BLRAA:
    case ARM64_INS_BLRAAZ:
    case ARM64_INS_BLRAB:
    case ARM64_INS_BLRABZ: lift_indirect(lift, FLOW_CALL, first); break;
    case ARM64_INS_RET:
    case ARM64_INS_RETAA:
    case ARM64_INS_RETAB:
    case ARM64_INS_ERET: lift_flow(lift, FLOW_RETURN, 0); break;
    case ARM64_INS_BRK:
    case ARM64_INS_UDF:
    case ARM64_INS_HLT: lift_flow(lift, FLOW_STOP, 0); break;
    case ARM64_INS_SVC: lift_note(lift, OP_SYSTEM, GENERAL(0)); break;
    default: return false;
    }
    return true;
}

static void lift_float(lifting *lift, unsigned id, const cs_arm64 *arm) {
    reg out = operand_register(arm, 0);
    switch (id) {
    case ARM64_INS_FMOV:
    case ARM64_INS_MOV:
    case ARM64_INS_MOVI:
    case ARM64_INS_UMOV:
        if (arm->operands[1].type == ARM64_OP_FP) lift_float_constant(lift, arm->operands[1].fp, MIN(size_of(arm), 8));
        lift_move(lift, 8, out, in_register(REG_FLOAT));
        break;
    case ARM64_INS_FCMP:
    case ARM64_INS_FCMPE:
    case ARM64_INS_FCCMP:
    case ARM64_INS_FCCMPE: lift_float_compare(lift, REG_FLAGS); break;
    case ARM64_INS_FCSEL: test_condition(lift, arm, REG_UNKNOWN); break;
    case ARM64_INS_FMADD:
    case ARM64_INS_FMSUB:
    case ARM64_INS_FNMADD:
    case ARM64_INS_FNMSUB:
        lift_note(lift, OP_FLOAT_MULTIPLY, out);
        lift_note(lift, OP_FLOAT_ADD, out);
        break;
    case ARM64_INS_FADD:
    case ARM64_INS_FSUB: lift_note(lift, OP_FLOAT_ADD, out); break;
    case ARM64_INS_FMUL:
    case ARM64_INS_FNMUL: lift_note(lift, OP_FLOAT_MULTIPLY, out); break;
    case ARM64_INS_FDIV: lift_note(lift, OP_FLOAT_DIVIDE, out); break;
    case ARM64_INS_FCVT:
    case ARM64_INS_FCVTZS:
    case ARM64_INS_FCVTZU:
    case ARM64_INS_SCVTF:
    case ARM64_INS_UCVTF: lift_note(lift, OP_FLOAT_CONVERT, out); break;
    default: lift_note(lift, size_of(arm) == 16 ? OP_VECTOR : OP_FLOAT_OTHER, out);
    }
}

static bool lift_arm64(lifting *lift) {
    if (lift->available < 4 || lift->out->address & 3) return false;
    lift->out->length = 4;
    uint64_t word = load_integer(lift->bytes, 4, false);
    /* The space of hints holds NOP, BTI and the signing of return addresses. */
    if ((word & 0xfffff01f) == 0xd503201f) {
        if (word == 0xd503201f) lift->out->flags |= INSTRUCTION_PADDING;
        if (word == 0xd503233f || word == 0xd503237f || word == 0xd503245f) lift->out->flags |= INSTRUCTION_PROLOGUE;
        return true;
    }
    const cs_insn *code = word ? lift_disassemble(lift, 0) : NULL;
    if (!code) return false;
    const cs_arm64 *arm = &code->detail->arm64;
    if (lift_memory(lift, code) || lift_control(lift, code->id, arm)) return true;
    if (operand_register(arm, 0) == REG_FLOAT || operand_register(arm, 1) == REG_FLOAT)
        lift_float(lift, code->id, arm);
    else if (!lift_arithmetic(lift, code->id, arm) && !lift_unary_or_move(lift, code->id, arm) &&
             strncmp(code->mnemonic, "pac", 3) != 0 && strncmp(code->mnemonic, "aut", 3) != 0)
        lift_note(lift, OP_OTHER, operand_register(arm, 0));
    return true;
}

/* TBZ and TBNZ. */
static void test_bit(lifting *lift, reg tested, unsigned bit, bool if_set) {
    bool is_sign = bit % 32 == 31;
    if (!is_sign) lift_binary(lift, OP_AND, 8, TEMPORARY(0), tested, immediate((int64_t)REG_BIT(bit)));
    lift_test(lift, is_sign ? IF_LESS : IF_EQUAL, REG_UNKNOWN, is_sign ? tested : TEMPORARY(0), immediate(0))->sense =
        is_sign == if_set ? 1 : -1;
}

static uint64_t branch_target(const lifting *lift, uint64_t word, unsigned low, unsigned width) {
    return lift->out->address + 4 * (uint64_t)sign_extend(bit_field(word, low, width), width);
}

static bool lift_branch_or_address(lifting *lift) {
    if (lift->available < 4 || lift->out->address & 3) return false;
    uint64_t word = load_integer(lift->bytes, 4, false), here = lift->out->address;
    reg first = word % 32 == 31 ? REG_ZERO : GENERAL(word % 32);
    if ((word & 0x7c000000) == 0x14000000) { /* B, BL */
        lift_flow(lift, word >> 31 ? FLOW_CALL : FLOW_JUMP, branch_target(lift, word, 0, 26));
    } else if ((word & 0xff00000e) == 0x5400000e) { /* B.AL */
        lift_flow(lift, FLOW_JUMP, branch_target(lift, word, 5, 19));
    } else if (word >> 24 == 0x54) { /* B.cond, BC.cond */
        lift_test_arm_flags(lift, word & 15, REG_UNKNOWN);
        lift_branch(lift, branch_target(lift, word, 5, 19));
    } else if ((word & 0x7e000000) == 0x34000000) { /* CBZ, CBNZ */
        lift_test(lift, IF_EQUAL, REG_UNKNOWN, first, immediate(0))->sense = word >> 24 & 1 ? -1 : 1;
        lift_branch(lift, branch_target(lift, word, 5, 19));
    } else if ((word & 0x7e000000) == 0x36000000) {
        test_bit(lift, first, (unsigned)(word >> 31 << 5 | bit_field(word, 19, 5)), word >> 24 & 1);
        lift_branch(lift, branch_target(lift, word, 5, 14));
    } else if ((word & 0x1f000000) == 0x10000000) { /* ADR, ADRP */
        uint64_t distance = (uint64_t)sign_extend(bit_field(word, 5, 19) << 2 | bit_field(word, 29, 2), 21);
        if (word >> 31)
            lift_address(lift, first, (here & ~UINT64_C(0xfff)) + (distance << 12))->flags |= EFFECT_QUIET;
        else
            lift_address(lift, first, here + distance);
    } else {
        return false;
    }
    lift->out->length = 4;
    return true;
}

static cpu_abi arm64_abi(const image *loaded) {
    return (cpu_abi){
        .name = "arm64",
        .limit = REG_LIMIT,
        .stack = GENERAL(SP),
        .link = GENERAL(LR),
        .result = GENERAL(0),
        .arguments = {GENERAL(0), GENERAL(1), GENERAL(2), GENERAL(3), GENERAL(4), GENERAL(5), GENERAL(6), GENERAL(7)},
        .argument_count = 8,
        .preserved = general_range(18, FP) | REG_BIT(GENERAL(SP)),
        .stub_registers = general_range(16, 17),
        .ambient = REG_BIT(GENERAL(8)) | REG_BIT(GENERAL(18)), /* the place for a large result, and the platform's */
        .alignment = 4,
        .shares_code = loaded->convention != CONVENTION_GO};
}

/* Instructions are little-endian even where data is not. */
static cs_mode arm64_mode(cpu_kind cpu, bool thumb) {
    (void)cpu;
    (void)thumb;
    return CS_MODE_LITTLE_ENDIAN;
}

/* NOLINTBEGIN(readability-non-const-parameter) */
static trap_kind arm64_trap(const image *loaded, const instruction *each, const uint8_t *bytes, uint64_t *number) {
    (void)loaded, (void)number;
    return IS_CODE(each, bytes, "\x01\x00\x00\xd4") ? TRAP_PLAIN : TRAP_NONE;
}
/* NOLINTEND(readability-non-const-parameter) */

const cpu_lifter arm64_lifter = {
    .capstone = CS_ARCH_ARM64,
    .wants_detail = true,
    .mode = arm64_mode,
    .abi = arm64_abi,
    .lift = lift_arm64,
    .lift_relative = lift_branch_or_address,
    .kernels = {{NUMBERS_GENERIC, GENERAL(8), SIX_REGISTERS(0, 1, 2, 3, 4, 5), arm64_trap, false}},
};
