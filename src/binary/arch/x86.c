/* x86 and x86-64. An operand in memory becomes a load or a store beside the operation, as RISC code has it. */
#include <string.h>

#include "binary/arch/x86_thunks.h"

enum { AX, CX, DX, BX, SP, BP, SI, DI, R8, R9, R10, R11, R12, R13, R14, R15 };

#define LEGACY(name, low)                                                                                              \
    [X86_REG_R##name] = GENERAL(name), [X86_REG_E##name] = GENERAL(name), [X86_REG_##name] = GENERAL(name),            \
    [X86_REG_##low] = GENERAL(name)
#define NUMBERED(name)                                                                                                 \
    [X86_REG_##name] = GENERAL(name), [X86_REG_##name##D] = GENERAL(name), [X86_REG_##name##W] = GENERAL(name),        \
    [X86_REG_##name##B] = GENERAL(name)

static const reg general_registers[X86_REG_ENDING] = {
    LEGACY(AX, AL),  LEGACY(CX, CL),  LEGACY(DX, DL), LEGACY(BX, BL), LEGACY(SP, SPL), LEGACY(BP, BPL),
    LEGACY(SI, SIL), LEGACY(DI, DIL), NUMBERED(R8),   NUMBERED(R9),   NUMBERED(R10),   NUMBERED(R11),
    NUMBERED(R12),   NUMBERED(R13),   NUMBERED(R14),  NUMBERED(R15),
};

static reg high_byte_owner(x86_reg name) {
    switch (name) {
    case X86_REG_AH: return GENERAL(AX);
    case X86_REG_CH: return GENERAL(CX);
    case X86_REG_DH: return GENERAL(DX);
    case X86_REG_BH: return GENERAL(BX);
    default: return REG_UNKNOWN;
    }
}

static reg register_of(x86_reg name) {
    if (name >= X86_REG_FP0 && name <= X86_REG_MM7) return REG_FLOAT;
    if (name >= X86_REG_ST0 && name <= X86_REG_ZMM31) return REG_FLOAT;
    return name < X86_REG_ENDING ? general_registers[name] : REG_UNKNOWN;
}

/* Memory at a register plus an offset. */
typedef struct {
    reg base;
    int64_t offset;
    uint8_t flags;
} place;

static place place_of(lifting *lift, const x86_op_mem *memory) {
    /* Thread-local storage, which mostly holds the stack protector's canary. */
    if (memory->segment == X86_REG_FS || memory->segment == X86_REG_GS) return (place){REG_UNKNOWN, 0, EFFECT_QUIET};
    if (memory->base == X86_REG_RIP)
        return (place){REG_ZERO, (int64_t)(lift->out->address + lift->out->length + (uint64_t)memory->disp),
                       EFFECT_ADDRESS};
    reg base = memory->base == X86_REG_INVALID ? REG_ZERO : register_of(memory->base);
    if (register_of(memory->index) != REG_UNKNOWN)
        base =
            lift_indexed(lift, base, register_of(memory->index), (unsigned)__builtin_ctz((unsigned)memory->scale | 8));
    return (place){base, memory->disp, 0};
}

static void load(lifting *lift, reg out, place from, unsigned size, bool is_signed) {
    lift_load(lift, size, is_signed, out, from.base, from.offset)->flags |= from.flags;
}

static void store(lifting *lift, operand in, place to, unsigned size) {
    if (in.name == REG_IMMEDIATE) {
        lift_move(lift, size, TEMPORARY(2), in);
        in.name = TEMPORARY(2);
    }
    lift_store(lift, size, in.name, to.base, to.offset)->flags |= to.flags;
}

static operand read_operand(lifting *lift, const cs_x86_op *source, reg spare) {
    if (source->type == X86_OP_IMM) return immediate(source->imm);
    if (source->type == X86_OP_MEM) {
        load(lift, spare, place_of(lift, &source->mem), source->size, false);
        return in_register(spare);
    }
    reg owner = high_byte_owner(source->reg);
    if (owner == REG_UNKNOWN) return in_register(register_of(source->reg));
    lift_binary(lift, OP_SHIFT_RIGHT, 4, spare, owner, immediate(8));
    return in_register(spare);
}

static void write_operand(lifting *lift, const cs_x86_op *to, operand in) {
    if (to->type == X86_OP_MEM)
        store(lift, in, place_of(lift, &to->mem), to->size);
    else if (to->type == X86_OP_REG && high_byte_owner(to->reg) != REG_UNKNOWN)
        lift_move(lift, 4, high_byte_owner(to->reg), in_register(REG_UNKNOWN));
    else if (to->type == X86_OP_REG)
        lift_move(lift, to->size, register_of(to->reg), in);
}

/* to = to OP right. */
static void update(lifting *lift, operation kind, const cs_x86_op *to, operand right) {
    uint8_t flags = kind == OP_NOT || kind == OP_SWAP_BYTES || kind == OP_SELECT ? 0 : EFFECT_SETS_FLAGS;
    if (to->type == X86_OP_MEM) {
        place at = place_of(lift, &to->mem);
        load(lift, TEMPORARY(0), at, to->size, false);
        lift_binary(lift, kind, to->size, TEMPORARY(0), TEMPORARY(0), right)->flags |= flags;
        store(lift, in_register(TEMPORARY(0)), at, to->size);
        return;
    }
    reg name = register_of(to->reg);
    if (high_byte_owner(to->reg) != REG_UNKNOWN) {
        name = high_byte_owner(to->reg);
        if (right.name == REG_IMMEDIATE)
            right.immediate = (right.immediate & 0xff) << 8 | (kind == OP_AND ? ~0xff00 : 0);
    }
    lift_binary(lift, kind, high_byte_owner(to->reg) ? 4 : to->size, name, name, right)->flags |= flags;
}

static void push(lifting *lift, operand in) {
    store(lift, in, (place){GENERAL(SP), -lift->word, 0}, lift->word);
    lift_step(lift, GENERAL(SP), -lift->word);
}

static void pop(lifting *lift, reg out) {
    lift_load(lift, lift->word, false, out, GENERAL(SP), 0);
    lift_step(lift, GENERAL(SP), lift->word);
}

/* 32-bit code learns its own address by calling the next instruction, or a thunk: `mov REG, [esp]; ret`. */
static bool lift_address_call(lifting *lift, uint64_t target) {
    uint64_t next = lift->out->address + lift->out->length, code;
    if (lift->word != 4) return false;
    lift->is_tied_to_place = true;
    if (target == next && !image_import_at(lift->loaded, target)) {
        lift_address(lift, TEMPORARY(0), next)->flags |= EFFECT_QUIET;
        push(lift, in_register(TEMPORARY(0)));
        return true;
    }
    const image_import *other_member = image_import_at(lift->loaded, target);
    if (other_member) target = other_member->target;
    if (!image_read(lift->loaded, target, 4, &code) || (code & 0xffffc7ff) != 0xc324048b) return false;
    lift_address(lift, GENERAL(bit_field(code, 11, 3)), next)->flags |= EFFECT_QUIET;
    return true;
}

static void lift_transfer(lifting *lift, flow kind, const cs_x86_op *to) {
    if (to->type == X86_OP_IMM && lift->out->length > 4 && lift_through_thunk(lift, kind, (uint64_t)to->imm)) return;
    if (to->type != X86_OP_IMM)
        lift_indirect(lift, kind, read_operand(lift, to, REG_TARGET).name);
    else if (kind != FLOW_CALL || !lift_address_call(lift, (uint64_t)to->imm))
        lift_flow(lift, kind, (uint64_t)to->imm);
}

/* Jcc, SETcc and CMOVcc keep their condition in the low bits of the opcode. */
static const condition conditions[8] = {IF_OTHER, IF_BELOW, IF_EQUAL, IF_ABOVE, IF_LESS, IF_OTHER, IF_LESS, IF_GREATER};

static void test_condition(lifting *lift, unsigned opcode, reg out) {
    condition kind = conditions[opcode >> 1 & 7];
    lift_test_flags(lift, kind, out, REG_FLAGS)->sense =
        (opcode & 1) == (kind == IF_ABOVE || kind == IF_GREATER) ? 1 : -1;
}

static bool lift_conditional(lifting *lift, const cs_x86 *x86) {
    unsigned opcode = x86->opcode[0] == 0x0f ? 0x100u | x86->opcode[1] : x86->opcode[0];
    const cs_x86_op *operands = x86->operands;
    if ((opcode >> 4 == 0x07 || opcode >> 4 == 0x18) && operands[0].type == X86_OP_IMM) {
        test_condition(lift, opcode, REG_UNKNOWN);
        lift_branch(lift, (uint64_t)operands[0].imm);
    } else if (opcode >> 4 == 0x19 && x86->op_count == 1) {
        test_condition(lift, opcode, TEMPORARY(0));
        write_operand(lift, &operands[0], in_register(TEMPORARY(0)));
    } else if (opcode >> 4 == 0x14 && x86->op_count == 2) {
        test_condition(lift, opcode, REG_UNKNOWN);
        update(lift, OP_SELECT, &operands[0], read_operand(lift, &operands[1], TEMPORARY(1)));
    } else {
        return false;
    }
    return true;
}

static bool lift_control(lifting *lift, const cs_insn *code) {
    const cs_x86_op *first = &code->detail->x86.operands[0];
    switch (code->id) {
    case X86_INS_JMP: lift_transfer(lift, FLOW_JUMP, first); return true;
    case X86_INS_CALL: lift_transfer(lift, FLOW_CALL, first); return true;
    case X86_INS_LJMP: lift_indirect(lift, FLOW_JUMP, REG_UNKNOWN); return true;
    case X86_INS_JCXZ:
    case X86_INS_JECXZ:
    case X86_INS_JRCXZ:
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
    case X86_INS_XBEGIN:
        lift_test(lift, IF_EQUAL, REG_UNKNOWN, REG_UNKNOWN, immediate(0));
        lift_branch(lift, (uint64_t)first->imm);
        return true;
    case X86_INS_RET:
    case X86_INS_RETF:
    case X86_INS_RETFQ:
    case X86_INS_IRET:
    case X86_INS_IRETD:
    case X86_INS_IRETQ:
    case X86_INS_SYSRET:
    case X86_INS_SYSRETQ: lift_flow(lift, FLOW_RETURN, 0); return true;
    case X86_INS_INT3:
        lift->out->flags |= INSTRUCTION_PADDING;
        lift_flow(lift, FLOW_STOP, 0);
        return true;
    case X86_INS_HLT:
    case X86_INS_UD0:
    case X86_INS_UD1:
    case X86_INS_UD2: lift_flow(lift, FLOW_STOP, 0); return true;
    case X86_INS_INT:
        /* Interrupt 0x29 is Windows's fast fail. */
        if (first->imm == 0x29) lift_flow(lift, FLOW_STOP, 0);
        lift_note(lift, OP_SYSTEM, GENERAL(AX));
        return true;
    case X86_INS_SYSCALL:
    case X86_INS_SYSENTER: lift_note(lift, OP_SYSTEM, GENERAL(AX)); return true;
    case X86_INS_NOP: lift->out->flags |= INSTRUCTION_PADDING; return true;
    case X86_INS_ENDBR32:
    case X86_INS_ENDBR64: lift->out->flags |= INSTRUCTION_PROLOGUE; return true;
    case X86_INS_VZEROUPPER: return true;
    default: return lift_conditional(lift, &code->detail->x86);
    }
}

static void lift_lea(lifting *lift, const cs_x86_op *to, const x86_op_mem *memory) {
    place at = place_of(lift, memory);
    reg out = register_of(to->reg);
    if (at.flags & EFFECT_ADDRESS)
        lift_address(lift, out, (uint64_t)at.offset);
    else if (at.base == out && !at.offset)
        lift->out->flags |= INSTRUCTION_PADDING;
    else
        lift_binary(lift, OP_ADD, to->size, out, at.base, immediate(at.offset));
}

static void lift_widening(lifting *lift, const cs_x86_op *operands, bool is_signed) {
    reg out = register_of(operands[0].reg);
    if (operands[1].type == X86_OP_MEM)
        load(lift, out, place_of(lift, &operands[1].mem), operands[1].size, is_signed);
    else
        lift_extend(lift, operands[1].size, is_signed, out, read_operand(lift, &operands[1], TEMPORARY(1)).name);
}

static bool same_register(const cs_x86_op *operands) {
    return operands[0].type == X86_OP_REG && operands[1].type == X86_OP_REG && operands[0].reg == operands[1].reg;
}

static bool lift_data_move(lifting *lift, const cs_insn *code) {
    const cs_x86_op *operands = code->detail->x86.operands;
    switch (code->id) {
    case X86_INS_MOV:
    case X86_INS_MOVABS:
        if (same_register(operands) && lift->word == 4) lift->out->flags |= INSTRUCTION_PADDING;
        write_operand(lift, &operands[0], read_operand(lift, &operands[1], TEMPORARY(1)));
        return true;
    case X86_INS_MOVZX: lift_widening(lift, operands, false); return true;
    case X86_INS_MOVSX:
    case X86_INS_MOVSXD: lift_widening(lift, operands, true); return true;
    case X86_INS_CDQE: lift_extend(lift, 4, true, GENERAL(AX), GENERAL(AX)); return true;
    case X86_INS_CWDE: lift_extend(lift, 2, true, GENERAL(AX), GENERAL(AX)); return true;
    case X86_INS_CDQ:
    case X86_INS_CQO: lift_move(lift, lift->word, GENERAL(DX), in_register(REG_UNKNOWN)); return true;
    case X86_INS_LEA: lift_lea(lift, &operands[0], &operands[1].mem); return true;
    case X86_INS_PUSH:
        if (operands[0].type == X86_OP_REG && register_of(operands[0].reg) >= GENERAL(BX))
            lift->out->flags |= INSTRUCTION_PROLOGUE;
        push(lift, read_operand(lift, &operands[0], TEMPORARY(1)));
        return true;
    case X86_INS_PUSHFD:
    case X86_INS_PUSHFQ: push(lift, in_register(REG_UNKNOWN)); return true;
    case X86_INS_POPFD:
    case X86_INS_POPFQ: pop(lift, REG_UNKNOWN); return true;
    case X86_INS_POP:
        pop(lift, TEMPORARY(0));
        write_operand(lift, &operands[0], in_register(TEMPORARY(0)));
        return true;
    case X86_INS_LEAVE:
        lift_move(lift, lift->word, GENERAL(SP), in_register(GENERAL(BP)));
        pop(lift, GENERAL(BP));
        return true;
    case X86_INS_XCHG:
        lift_move(lift, lift->word, TEMPORARY(0), read_operand(lift, &operands[0], TEMPORARY(0)));
        write_operand(lift, &operands[0], read_operand(lift, &operands[1], TEMPORARY(1)));
        write_operand(lift, &operands[1], in_register(TEMPORARY(0)));
        return true;
    default: return false;
    }
}

/* OP_MOVE where it is not of the form `to = to OP right`. */
static operation update_operation(unsigned id) {
    switch (id) {
    case X86_INS_ADD:
    case X86_INS_INC: return OP_ADD;
    case X86_INS_SUB:
    case X86_INS_DEC: return OP_SUBTRACT;
    case X86_INS_ADC:
    case X86_INS_SBB: return OP_CARRY;
    case X86_INS_AND: return OP_AND;
    case X86_INS_OR: return OP_OR;
    case X86_INS_XOR: return OP_XOR;
    case X86_INS_SHL:
    case X86_INS_SAL: return OP_SHIFT_LEFT;
    case X86_INS_SHR: return OP_SHIFT_RIGHT;
    case X86_INS_SAR: return OP_SHIFT_SIGNED;
    case X86_INS_ROL:
    case X86_INS_ROR: return OP_ROTATE;
    case X86_INS_NOT: return OP_NOT;
    case X86_INS_NEG: return OP_NEGATE;
    case X86_INS_BSWAP: return OP_SWAP_BYTES;
    default: return OP_MOVE;
    }
}

static void lift_update(lifting *lift, operation kind, const cs_insn *code) {
    const cs_x86 *x86 = &code->detail->x86;
    const cs_x86_op *operands = x86->operands;
    operand right = x86->op_count > 1 ? read_operand(lift, &operands[1], TEMPORARY(1))
                    : kind >= OP_NOT  ? in_register(REG_UNKNOWN)
                                      : immediate(1);
    if (code->id == X86_INS_ROL && right.name == REG_IMMEDIATE)
        right.immediate = 8 * operands[0].size - right.immediate;
    if (kind == OP_SUBTRACT && operands[0].type == X86_OP_REG && operands[0].reg == X86_REG_RSP)
        lift->out->flags |= INSTRUCTION_PROLOGUE;
    if (kind == OP_CARRY && x86->op_count == 2 && (same_register(operands) || right.name == REG_IMMEDIATE))
        lift_test_flags(lift, IF_BELOW, REG_UNKNOWN, REG_FLAGS);
    update(lift, kind, &operands[0], right);
}

/* Multiplication and division with the accumulator. */
static void lift_wide(lifting *lift, operation kind, const cs_x86_op *by) {
    lift_binary(lift, kind, by->size, GENERAL(AX), GENERAL(AX), read_operand(lift, by, TEMPORARY(1)));
    lift_move(lift, by->size, GENERAL(DX), in_register(REG_UNKNOWN));
}

static void lift_bit_test(lifting *lift, const cs_x86_op *operands) {
    if (same_register(operands)) {
        lift_compare(lift, operands[0].size, REG_FLAGS, register_of(operands[0].reg), immediate(0));
        return;
    }
    operand right = read_operand(lift, &operands[1], TEMPORARY(1));
    reg left = operands[0].type == X86_OP_REG ? high_byte_owner(operands[0].reg) : REG_UNKNOWN;
    unsigned size = operands[0].size;
    if (left != REG_UNKNOWN && right.name == REG_IMMEDIATE) {
        right.immediate = (right.immediate & 0xff) << 8;
        size = 4;
    } else {
        left = read_operand(lift, &operands[0], TEMPORARY(0)).name;
    }
    lift_binary(lift, OP_AND, size, TEMPORARY(0), left, right)->flags |= EFFECT_SETS_FLAGS;
}

/* out = second OP third. */
static void lift_three(lifting *lift, operation kind, const cs_x86 *x86) {
    reg left = read_operand(lift, &x86->operands[1], TEMPORARY(0)).name;
    operand right = x86->op_count > 2 ? read_operand(lift, &x86->operands[2], TEMPORARY(1)) : in_register(REG_UNKNOWN);
    lift_binary(lift, kind, x86->operands[0].size, register_of(x86->operands[0].reg), left, right);
}

static bool lift_arithmetic(lifting *lift, const cs_insn *code) {
    const cs_x86 *x86 = &code->detail->x86;
    const cs_x86_op *operands = x86->operands;
    switch (code->id) {
    case X86_INS_CMP: {
        reg left = read_operand(lift, &operands[0], TEMPORARY(0)).name;
        lift_compare(lift, operands[0].size, REG_FLAGS, left, read_operand(lift, &operands[1], TEMPORARY(1)));
        return true;
    }
    case X86_INS_TEST: lift_bit_test(lift, operands); return true;
    case X86_INS_IMUL:
        if (x86->op_count == 1) lift_wide(lift, OP_MULTIPLY_HIGH, &operands[0]);
        if (x86->op_count == 2) update(lift, OP_MULTIPLY, &operands[0], read_operand(lift, &operands[1], TEMPORARY(1)));
        if (x86->op_count == 3) lift_three(lift, OP_MULTIPLY, x86);
        return true;
    case X86_INS_MUL: lift_wide(lift, OP_MULTIPLY_HIGH, &operands[0]); return true;
    case X86_INS_DIV:
    case X86_INS_IDIV: lift_wide(lift, OP_DIVIDE, &operands[0]); return true;
    case X86_INS_RORX: lift_three(lift, OP_ROTATE, x86); return true;
    case X86_INS_SHLX: lift_three(lift, OP_SHIFT_LEFT, x86); return true;
    case X86_INS_SHRX: lift_three(lift, OP_SHIFT_RIGHT, x86); return true;
    case X86_INS_SARX: lift_three(lift, OP_SHIFT_SIGNED, x86); return true;
    case X86_INS_ANDN: lift_three(lift, OP_AND, x86); return true;
    case X86_INS_BSF:
    case X86_INS_BSR:
    case X86_INS_LZCNT:
    case X86_INS_TZCNT:
    case X86_INS_POPCNT: lift_three(lift, OP_COUNT_BITS, x86); return true;
    default:
        if (update_operation(code->id) == OP_MOVE) return false;
        lift_update(lift, update_operation(code->id), code);
        return true;
    }
}

/* Sorts the many floating-point and vector instructions by the start of their names. OP_TEST compares. */
static operation float_operation(const char *name) {
    static const struct {
        const char *prefix;
        operation kind;
    } kinds[] = {
        {"mov", OP_MOVE},           {"xorp", OP_MOVE},           {"fld", OP_MOVE},
        {"fst", OP_MOVE},           {"fxch", OP_MOVE},           {"fnst", OP_MOVE},
        {"adds", OP_FLOAT_ADD},     {"subs", OP_FLOAT_ADD},      {"fadd", OP_FLOAT_ADD},
        {"fsub", OP_FLOAT_ADD},     {"muls", OP_FLOAT_MULTIPLY}, {"fmul", OP_FLOAT_MULTIPLY},
        {"divs", OP_FLOAT_DIVIDE},  {"fdiv", OP_FLOAT_DIVIDE},   {"cvt", OP_FLOAT_CONVERT},
        {"fild", OP_FLOAT_CONVERT}, {"fist", OP_FLOAT_CONVERT},  {"comis", OP_TEST},
        {"ucomis", OP_TEST},        {"fcom", OP_TEST},           {"fucom", OP_TEST},
        {"sqrts", OP_FLOAT_OTHER},  {"andp", OP_FLOAT_OTHER},    {"f", OP_FLOAT_OTHER},
    };
    if (name[0] == 'v') name++;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strncmp(name, kinds[i].prefix, strlen(kinds[i].prefix)) == 0) return kinds[i].kind;
    return OP_VECTOR;
}

static void lift_float(lifting *lift, const cs_insn *code) {
    const cs_x86 *x86 = &code->detail->x86;
    operation kind = float_operation(code->mnemonic);
    if (kind == OP_VECTOR && x86->op_count == 2 && same_register(x86->operands)) kind = OP_MOVE;
    bool is_x87 = code->mnemonic[0] == 'f' && x86->op_count == 1;
    bool stores = !is_x87 || strstr(code->mnemonic, "st") != NULL;
    for (unsigned i = 0; i < x86->op_count; i++) {
        const cs_x86_op *each = &x86->operands[i];
        if (each->type == X86_OP_MEM && i == 0 && stores)
            store(lift, in_register(REG_FLOAT), place_of(lift, &each->mem), each->size);
        else if (each->type == X86_OP_MEM)
            load(lift, REG_FLOAT, place_of(lift, &each->mem), each->size, false);
        else if (each->type == X86_OP_REG && i == 0)
            lift_move(lift, lift->word, register_of(each->reg), in_register(REG_FLOAT));
    }
    if (kind == OP_TEST)
        lift_float_compare(lift, REG_FLAGS);
    else if (kind != OP_MOVE)
        lift_note(lift, kind, REG_FLOAT);
}

static bool uses_float(const cs_insn *code) {
    const cs_x86 *x86 = &code->detail->x86;
    for (unsigned i = 0; i < x86->op_count; i++)
        if (x86->operands[i].type == X86_OP_REG && register_of(x86->operands[i].reg) == REG_FLOAT) return true;
    return code->mnemonic[0] == 'f' || strncmp(code->mnemonic, "cvt", 3) == 0;
}

static void lift_other(lifting *lift, const cs_insn *code) {
    const cs_detail *detail = code->detail;
    bool repeats = detail->x86.prefix[0] == X86_PREFIX_REP || detail->x86.prefix[0] == X86_PREFIX_REPNE;
    /* A prefix may stand alone or not, depending on what follows. */
    lift->is_tied_to_place = true;
    effect *note = lift_note(lift, repeats ? OP_BLOCK : OP_OTHER, REG_FLAGS);
    for (unsigned i = 0; i < detail->regs_write_count; i++)
        if (register_of(detail->regs_write[i]) != GENERAL(SP))
            lift_move(lift, lift->word, register_of(detail->regs_write[i]), in_register(REG_UNKNOWN));
    for (unsigned i = 0; i < detail->x86.op_count; i++) {
        const cs_x86_op *each = &detail->x86.operands[i];
        if (each->type == X86_OP_REG && each->access & CS_AC_WRITE) write_operand(lift, each, in_register(REG_UNKNOWN));
        if (each->type != X86_OP_MEM || repeats || each->mem.index != X86_REG_INVALID) continue;
        place at = place_of(lift, &each->mem);
        note->left = at.base;
        note->immediate = at.offset;
        note->flags |= at.flags & EFFECT_ADDRESS;
    }
}

static bool lift_x86(lifting *lift) {
    /* Two zero bytes are an addition that no compiler writes. */
    if (lift->available >= 2 && !lift->bytes[0] && !lift->bytes[1]) return false;
    const cs_insn *code = lift_disassemble(lift, 0);
    if (!code) return false;
    lift->out->length = (uint8_t)code->size;
    /* A 16-bit branch wraps around. */
    lift->is_tied_to_place = code->detail->x86.prefix[2] && code->detail->x86.operands[0].type == X86_OP_IMM;
    if (uses_float(code))
        lift_float(lift, code);
    else if (!lift_data_move(lift, code) && !lift_arithmetic(lift, code) && !lift_control(lift, code))
        lift_other(lift, code);
    return true;
}

/* Reads up to the opcode, and yields the number of its map, or 0 for the map of one byte. */
static unsigned read_opcode_map(reader *code, bool is_wide) {
    uint8_t byte;
    while ((byte = read_u8(code)) && (strchr("\x66\xf2\xf3\x2e\x3e\x64\x65", byte) || (is_wide && byte >> 4 == 4)))
        continue;
    uint8_t next = code->position < code->size ? code->bytes[code->position] : 0;
    if (byte == 0x0f) return next == 0x38 || next == 0x3a ? 2 + (read_u8(code) == 0x3a) : 1;
    /* Outside 64-bit code, VEX and EVEX are LES, LDS and BOUND unless two bits say otherwise. */
    if ((byte != 0xc4 && byte != 0xc5 && byte != 0x62) || (!is_wide && next < 0xc0)) return 0;
    read_bytes(code, byte == 0xc5 ? 1 : byte == 0xc4 ? 2 : 3);
    return byte == 0xc5 ? 1 : next & 7;
}

/* Extensions go into the longer maps. There, each new instruction has a ModRM byte, and in the third an immediate. */
static unsigned measure_x86(const lifting *lift) {
    enum { MAX_LENGTH = 15 };
    reader code = {.bytes = lift->bytes, .size = MIN(lift->available, MAX_LENGTH)};
    unsigned map = read_opcode_map(&code, lift->word == 8), opcode = read_u8(&code), operands = read_u8(&code);
    unsigned mode = operands >> 6, base = operands & 7;
    if (mode != 3 && base == SP) base = read_u8(&code) & 7;
    read_bytes(&code, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == BP) ? 4 : 0);
    read_bytes(&code, map == 3 || (map == 1 && (opcode >> 2 == 0x70 >> 2 || (opcode >= 0xc2 && opcode <= 0xc6))));
    return map && !code.failed ? (unsigned)code.position : 0;
}

/* CALL, JMP and Jcc with a 32-bit distance and no prefix. */
static bool lift_near_branch(lifting *lift) {
    const uint8_t *bytes = lift->bytes;
    if (lift->available < 6) return false;
    if (bytes[2] == 0xe8 && lift_inline_thunk_call(lift)) return true;
    bool is_conditional = bytes[0] == 0x0f && bytes[1] >> 4 == 8;
    if (!is_conditional && bytes[0] >> 1 != 0xe8 >> 1) return false;
    lift->out->length = is_conditional ? 6 : 5;
    uint64_t distance = (uint64_t)sign_extend(load_integer(bytes + lift->out->length - 4, 4, false), 32);
    uint64_t target = lift->out->address + lift->out->length + distance;
    if (lift->word == 4) target = (uint32_t)target;
    if (is_conditional) {
        test_condition(lift, bytes[1], REG_UNKNOWN);
        lift_branch(lift, target);
    } else {
        lift_transfer(lift, bytes[0] & 1 ? FLOW_JUMP : FLOW_CALL,
                      &(cs_x86_op){.type = X86_OP_IMM, .imm = (int64_t)target});
    }
    return true;
}

static cpu_abi x86_abi(const image *loaded) {
    cpu_abi abi = {.name = "x86",
                   .limit = GENERAL(R15) + 1,
                   .stack = GENERAL(SP),
                   .result = GENERAL(AX),
                   .stack_arguments = 4,
                   .preserved = general_range(BX, DI),
                   .stub_registers = REG_BIT(GENERAL(R11)),
                   .alignment = 1,
                   .splits_cold_code = true};
    if (loaded->cpu.pointer_size == 4) return abi;
    static const struct {
        uint8_t numbers[9], count;
        int stack_arguments;
    } conventions[] = {
        [CONVENTION_UNIX] = {{DI, SI, DX, CX, R8, R9}, 6, 8},
        [CONVENTION_WINDOWS] = {{CX, DX, R8, R9}, 4, 40},
        [CONVENTION_GO] = {{AX, BX, CX, DI, SI, R8, R9, R10, R11}, 9, 8},
    };
    abi.name = "x86_64";
    abi.argument_count = conventions[loaded->convention].count;
    abi.stack_arguments = conventions[loaded->convention].stack_arguments;
    abi.preserved |= general_range(R12, R15);
    for (unsigned i = 0; i < abi.argument_count; i++) {
        abi.arguments[i] = GENERAL(conventions[loaded->convention].numbers[i]);
        abi.preserved &= ~REG_BIT(abi.arguments[i]);
    }
    return abi;
}

static cs_mode x86_mode(cpu_kind cpu, bool thumb) {
    (void)thumb;
    return cpu.pointer_size == 8 ? CS_MODE_64 : CS_MODE_32;
}

/* NOLINTBEGIN(readability-non-const-parameter) */
/* The kernel's fast entry is called through the thread's header, or through a variable that starts out pointing at
 * `int 0x80; ret`. */
static trap_kind i386_trap(const image *loaded, const instruction *each, const uint8_t *bytes, uint64_t *number) {
    (void)number;
    if (IS_CODE(each, bytes, "\xcd\x80") || IS_CODE(each, bytes, "\x65\xff\x15\x10\x00\x00\x00")) return TRAP_PLAIN;
    uint64_t pointer, code;
    if (each->length == 6 && bytes[0] == 0xff && bytes[1] == 0x15 &&
        image_read(loaded, load_integer(bytes + 2, 4, false), 4, &pointer) && image_read(loaded, pointer, 3, &code) &&
        code == 0xc380cd)
        return TRAP_PLAIN;
    return IS_CODE(each, bytes, "\xb4\x00") ? TRAP_CLEARS_HIGH_BYTE : TRAP_NONE;
}

/* dietlibc puts the number in AL, and its shared stub starts with `mov ah, 0`. */
static trap_kind x86_64_trap(const image *loaded, const instruction *each, const uint8_t *bytes, uint64_t *number) {
    (void)loaded, (void)number;
    return IS_CODE(each, bytes, "\x0f\x05")   ? TRAP_PLAIN
           : IS_CODE(each, bytes, "\xb4\x00") ? TRAP_CLEARS_HIGH_BYTE
                                              : TRAP_NONE;
}
/* NOLINTEND(readability-non-const-parameter) */

const cpu_lifter x86_lifter = {
    .capstone = CS_ARCH_X86,
    .wants_detail = true,
    .mode = x86_mode,
    .measure = measure_x86,
    .abi = x86_abi,
    .lift = lift_x86,
    .lift_relative = lift_near_branch,
    .kernels = {{NUMBERS_I386, GENERAL(0), SIX_REGISTERS(3, 1, 2, 6, 7, 5), i386_trap, true},
                {NUMBERS_X86_64, GENERAL(0), SIX_REGISTERS(7, 6, 2, 10, 8, 9), x86_64_trap, false}},
};
