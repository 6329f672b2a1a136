/* MIPS32 and MIPS64, before release 6. Capstone does not say which registers change, so effects come from the fields
 * of the encoding; it is asked only whether a rare word is an instruction at all. */
#include "binary/arch/mips_compact.h"

const char mips_register_names[32][5] = {"$0",  "$at", "$v0", "$v1", "$a0", "$a1", "$a2", "$a3", "$t0", "$t1", "$t2",
                                         "$t3", "$t4", "$t5", "$t6", "$t7", "$s0", "$s1", "$s2", "$s3", "$s4", "$s5",
                                         "$s6", "$s7", "$t8", "$t9", "$k0", "$k1", "$gp", "$sp", "$fp", "$ra"};

typedef struct {
    uint32_t word;
    unsigned opcode, function, shift;
    reg s, t, d;
    int64_t immediate;
} mips_fields;

static reg register_of(uint64_t number) {
    return number ? GENERAL(number) : REG_ZERO;
}

static mips_fields fields_at(const lifting *lift, size_t offset) {
    uint32_t word = (uint32_t)load_integer(lift->bytes + offset, 4, lift->loaded->cpu.big_endian);
    return (mips_fields){.word = word,
                         .opcode = word >> 26,
                         .function = word & 63,
                         .shift = word >> 6 & 31,
                         .s = register_of(word >> 21 & 31),
                         .t = register_of(word >> 16 & 31),
                         .d = register_of(word >> 11 & 31),
                         .immediate = (int16_t)word};
}

/* A size of 0 is that of a register. Results of four bytes are sign-extended. */
static void compute(lifting *lift, operation kind, unsigned size, reg out, reg left, operand right) {
    lift_binary(lift, kind, size ? size : lift->word, out, left, right)->flags |= EFFECT_SIGNED;
}

typedef enum { FORM_NONE, FORM_REGISTERS, FORM_SHIFT, FORM_SHIFT_32, FORM_SHIFT_BY, FORM_WIDE } special_form;

static const struct {
    uint8_t form, operation, size;
} specials[64] = {
    [0x00] = {FORM_SHIFT, OP_SHIFT_LEFT, 4},      [0x02] = {FORM_SHIFT, OP_SHIFT_RIGHT, 4},
    [0x03] = {FORM_SHIFT, OP_SHIFT_SIGNED, 4},    [0x04] = {FORM_SHIFT_BY, OP_SHIFT_LEFT, 4},
    [0x06] = {FORM_SHIFT_BY, OP_SHIFT_RIGHT, 4},  [0x07] = {FORM_SHIFT_BY, OP_SHIFT_SIGNED, 4},
    [0x14] = {FORM_SHIFT_BY, OP_SHIFT_LEFT, 8},   [0x16] = {FORM_SHIFT_BY, OP_SHIFT_RIGHT, 8},
    [0x17] = {FORM_SHIFT_BY, OP_SHIFT_SIGNED, 8}, [0x18] = {FORM_WIDE, OP_MULTIPLY_HIGH, 4},
    [0x19] = {FORM_WIDE, OP_MULTIPLY_HIGH, 4},    [0x1a] = {FORM_WIDE, OP_DIVIDE, 4},
    [0x1b] = {FORM_WIDE, OP_DIVIDE, 4},           [0x1c] = {FORM_WIDE, OP_MULTIPLY, 8},
    [0x1d] = {FORM_WIDE, OP_MULTIPLY_HIGH, 8},    [0x1e] = {FORM_WIDE, OP_DIVIDE, 8},
    [0x1f] = {FORM_WIDE, OP_DIVIDE, 8},           [0x20] = {FORM_REGISTERS, OP_ADD, 4},
    [0x21] = {FORM_REGISTERS, OP_ADD, 4},         [0x22] = {FORM_REGISTERS, OP_SUBTRACT, 4},
    [0x23] = {FORM_REGISTERS, OP_SUBTRACT, 4},    [0x24] = {FORM_REGISTERS, OP_AND, 0},
    [0x25] = {FORM_REGISTERS, OP_OR, 0},          [0x26] = {FORM_REGISTERS, OP_XOR, 0},
    [0x2c] = {FORM_REGISTERS, OP_ADD, 8},         [0x2d] = {FORM_REGISTERS, OP_ADD, 8},
    [0x2e] = {FORM_REGISTERS, OP_SUBTRACT, 8},    [0x2f] = {FORM_REGISTERS, OP_SUBTRACT, 8},
    [0x38] = {FORM_SHIFT, OP_SHIFT_LEFT, 8},      [0x3a] = {FORM_SHIFT, OP_SHIFT_RIGHT, 8},
    [0x3b] = {FORM_SHIFT, OP_SHIFT_SIGNED, 8},    [0x3c] = {FORM_SHIFT_32, OP_SHIFT_LEFT, 8},
    [0x3e] = {FORM_SHIFT_32, OP_SHIFT_RIGHT, 8},  [0x3f] = {FORM_SHIFT_32, OP_SHIFT_SIGNED, 8},
};

static bool lift_special_arithmetic(lifting *lift, mips_fields code) {
    operation kind = specials[code.function].operation;
    unsigned size = specials[code.function].size;
    special_form form = specials[code.function].form;
    /* A spare bit turns a right shift into a rotation. */
    if (kind == OP_SHIFT_RIGHT && (form == FORM_SHIFT_BY ? code.shift == 1 : code.s == GENERAL(1))) kind = OP_ROTATE;
    switch (form) {
    case FORM_REGISTERS: compute(lift, kind, size, code.d, code.s, in_register(code.t)); return !code.shift;
    case FORM_SHIFT:
    case FORM_SHIFT_32:
        compute(lift, kind, size, code.d, code.t, immediate(code.shift + (form == FORM_SHIFT_32 ? 32 : 0)));
        return code.s == REG_ZERO || kind == OP_ROTATE;
    case FORM_SHIFT_BY: compute(lift, kind, size, code.d, code.t, in_register(code.s)); return true;
    case FORM_WIDE: compute(lift, kind, size, REG_UNKNOWN, code.s, in_register(code.t)); return true;
    default: return false;
    }
}

static bool lift_special(lifting *lift, mips_fields code) {
    switch (code.function) {
    case 0x01: /* movf, movt */
    case 0x0a: /* movz */
    case 0x0b: /* movn */
        lift_test(lift, IF_EQUAL, REG_UNKNOWN, code.function == 1 ? REG_FLOAT : code.t, immediate(0))->sense =
            code.function == 0x0b ? -1 : 1;
        compute(lift, OP_SELECT, 0, code.d, code.d, in_register(code.s));
        return true;
    case 0x0c: lift_note(lift, OP_SYSTEM, GENERAL(V0)); return true;
    case 0x0d: lift_flow(lift, FLOW_STOP, 0); return true; /* break */
    case 0x10:                                             /* mfhi */
    case 0x12: /* mflo */ lift_move(lift, lift->word, code.d, in_register(REG_UNKNOWN)); return true;
    case 0x11: /* mthi */
    case 0x13: /* mtlo */ return true;
    case 0x27: /* nor */
        compute(lift, OP_OR, 0, code.d, code.s, in_register(code.t));
        lift_unary(lift, OP_NOT, lift->word, code.d, code.d);
        return true;
    case 0x2a: lift_test(lift, IF_LESS, code.d, code.s, in_register(code.t))->sense = 1; return true;
    case 0x2b: lift_test(lift, IF_BELOW, code.d, code.s, in_register(code.t))->sense = 1; return true;
    case 0x34: /* teq, which guards divisions */
        if (code.s == code.t) lift_flow(lift, FLOW_STOP, 0);
        return true;
    default: return lift_special_arithmetic(lift, code);
    }
}

/* SPECIAL2 and SPECIAL3. */
static bool lift_extension(lifting *lift, mips_fields code) {
    unsigned width = (unsigned)bit_field(code.word, 11, 5) + 1;
    switch (code.opcode << 8 | code.function) {
    case 0x1c00:
    case 0x1c01:
    case 0x1c04:
    case 0x1c05: /* madd, msub */
        compute(lift, OP_MULTIPLY, 4, TEMPORARY(0), code.s, in_register(code.t));
        compute(lift, OP_ADD, 4, REG_UNKNOWN, REG_UNKNOWN, in_register(TEMPORARY(0)));
        return true;
    case 0x1c02: compute(lift, OP_MULTIPLY, 4, code.d, code.s, in_register(code.t)); return true;
    case 0x1c20:
    case 0x1c24: lift_unary(lift, OP_COUNT_BITS, lift->word, code.d, code.s); return true;
    case 0x1f00: lift_extract(lift, 4, code.t, code.s, code.shift, width); return true;
    case 0x1f01: lift_extract(lift, 8, code.t, code.s, code.shift, width + 32); return true;
    case 0x1f02: lift_extract(lift, 8, code.t, code.s, code.shift + 32, width); return true;
    case 0x1f03: lift_extract(lift, 8, code.t, code.s, code.shift, width); return true;
    case 0x1f04:
    case 0x1f05:
    case 0x1f06:
    case 0x1f07: /* ins */ compute(lift, OP_OR, 0, code.t, REG_UNKNOWN, in_register(code.s)); return true;
    case 0x1f20:
    case 0x1f24: /* seb, seh, wsbh */
        if (code.shift >= 16)
            lift_extend(lift, code.shift == 16 ? 1 : 2, true, code.d, code.t);
        else
            lift_unary(lift, OP_SWAP_BYTES, lift->word, code.d, code.t);
        return true;
    case 0x1f3b: lift_note(lift, OP_OTHER, code.t); return true; /* rdhwr */
    default: return false;
    }
}

static bool lift_float(lifting *lift, mips_fields code) {
    unsigned format = (unsigned)bit_field(code.word, 21, 5);
    if (format < 4)
        lift_move(lift, lift->word, code.t, in_register(REG_FLOAT));
    else if (format < 8 || code.function == 6) /* moves */
        return true;
    else if (format < 16)
        return false;
    else if (code.function >= 0x30)
        lift_float_compare(lift, REG_FLAGS);
    else if (code.function >= 0x20 || (code.function >= 8 && code.function < 16))
        lift_note(lift, OP_FLOAT_CONVERT, REG_FLOAT);
    else {
        static const operation basic[] = {OP_FLOAT_ADD, OP_FLOAT_ADD, OP_FLOAT_MULTIPLY, OP_FLOAT_DIVIDE};
        lift_note(lift, code.function < COUNT_OF(basic) ? basic[code.function] : OP_FLOAT_OTHER, REG_FLOAT);
    }
    return true;
}

enum { LOADS = 1, EXTENDS = 2, FLOAT = 4, SECOND_HALF = 8 };

/* An unaligned access is a pair of instructions, of which the one at the lowest address stands for both. */
static const struct {
    uint8_t size, flags;
} accesses[64] = {
    [0x1a] = {8, LOADS},
    [0x1b] = {8, LOADS | SECOND_HALF},
    [0x20] = {1, LOADS | EXTENDS},
    [0x21] = {2, LOADS | EXTENDS},
    [0x22] = {4, LOADS},
    [0x23] = {4, LOADS | EXTENDS},
    [0x24] = {1, LOADS},
    [0x25] = {2, LOADS},
    [0x26] = {4, LOADS | SECOND_HALF},
    [0x27] = {4, LOADS},
    [0x28] = {1, 0},
    [0x29] = {2, 0},
    [0x2a] = {4, 0},
    [0x2b] = {4, 0},
    [0x2c] = {8, 0},
    [0x2d] = {8, SECOND_HALF},
    [0x2e] = {4, SECOND_HALF},
    [0x30] = {4, LOADS},
    [0x31] = {4, LOADS | FLOAT},
    [0x34] = {8, LOADS},
    [0x35] = {8, LOADS | FLOAT},
    [0x37] = {8, LOADS},
    [0x39] = {4, FLOAT},
    [0x3d] = {8, FLOAT},
    [0x3f] = {8, 0},
};

static bool lift_access(lifting *lift, mips_fields code) {
    unsigned size = accesses[code.opcode].size, flags = accesses[code.opcode].flags;
    if (!size || (size > lift->word && !(flags & FLOAT))) return false;
    bool is_left = code.opcode == 0x1a || code.opcode == 0x22 || code.opcode == 0x2a || code.opcode == 0x2c;
    if (lift->loaded->cpu.big_endian ? flags & SECOND_HALF : is_left) return true;
    reg data = flags & FLOAT ? REG_FLOAT : code.t;
    if (flags & LOADS)
        lift_load(lift, size, flags & EXTENDS, data, code.s, code.immediate);
    else
        lift_store(lift, size, data, code.s, code.immediate);
    return true;
}

static bool lift_common(lifting *lift, mips_fields code) {
    operand low = immediate((uint16_t)code.word), extended = immediate(code.immediate);
    switch (code.opcode) {
    case 0x00: return lift_special(lift, code);
    case 0x08:
    case 0x09:
    case 0x18:
    case 0x19:
        compute(lift, OP_ADD, code.opcode < 0x18 ? 4 : 8, code.t, code.s, extended);
        if (code.t == GENERAL(SP) && code.s == GENERAL(SP) && code.immediate < 0)
            lift->out->flags |= INSTRUCTION_PROLOGUE;
        return code.opcode < 0x18 || lift->word == 8;
    case 0x0a: lift_test(lift, IF_LESS, code.t, code.s, extended)->sense = 1; return true;
    case 0x0b: lift_test(lift, IF_BELOW, code.t, code.s, extended)->sense = 1; return true;
    case 0x0c: compute(lift, OP_AND, 0, code.t, code.s, low); return true;
    case 0x0d: compute(lift, OP_OR, 0, code.t, code.s, low); return true;
    case 0x0e: compute(lift, OP_XOR, 0, code.t, code.s, low); return true;
    case 0x0f:
        lift_move(lift, lift->word, code.t, immediate(code.immediate * 0x10000));
        if (code.t == GENERAL(GP) && lift->word == 4) lift->out->flags |= INSTRUCTION_PROLOGUE;
        return code.s == REG_ZERO;
    case 0x11: return lift_float(lift, code);
    case 0x1c:
    case 0x1f: return lift_extension(lift, code);
    default: return lift_access(lift, code);
    }
}

static bool lift_plain(lifting *lift, size_t offset) {
    mips_fields code = fields_at(lift, offset);
    if (!code.word) return true;
    uint8_t effects_before = lift->out->effect_count;
    if (lift_common(lift, code)) return true;
    lift->out->effect_count = effects_before;
    if (!lift_disassemble(lift, offset)) return false;
    if (code.word == 0x42000018) lift_flow(lift, FLOW_RETURN, 0); /* eret */
    bool writes_t = code.opcode == 0x38 || code.opcode == 0x3c || (code.opcode == 0x10 && code.s == REG_ZERO);
    effect *note = lift_note(lift, code.opcode == 0x13 ? OP_FLOAT_MULTIPLY : OP_OTHER, writes_t ? code.t : REG_UNKNOWN);
    if (code.opcode == 0x38 || code.opcode == 0x3c) { /* sc, scd */
        note->left = code.s;
        note->immediate = code.immediate;
    }
    return true;
}

static void branch_if(lifting *lift, condition kind, bool holds, reg left, reg right, uint64_t target) {
    lift_test(lift, kind, REG_UNKNOWN, left, in_register(right))->sense = holds ? 1 : -1;
    lift_branch(lift, target);
}

/* bltz, bgez and their linking forms. */
static bool lift_sign_branch(lifting *lift, mips_fields code, uint64_t target) {
    unsigned form = (unsigned)bit_field(code.word, 16, 5);
    if (form & 0x0c) return false;
    /* Code learns its own address by linking to the next instruction, or with a branch that is never taken. */
    if (form & 0x10 && (target == lift->out->address + 8 || (code.s == REG_ZERO && !(form & 1))))
        lift_address(lift, GENERAL(RA), lift->out->address + 8)->flags |= EFFECT_QUIET;
    else if (form & 0x10)
        lift_flow(lift, FLOW_CALL, target);
    else if (code.s == REG_ZERO && form & 1)
        lift_flow(lift, FLOW_JUMP, target);
    else
        branch_if(lift, IF_LESS, !(form & 1), code.s, REG_ZERO, target);
    return true;
}

/* False if the word is not a branch. */
static bool lift_transfer(lifting *lift, mips_fields code) {
    uint64_t next = lift->out->address + 4, target = next + (uint64_t)(code.immediate * 4);
    switch (code.opcode) {
    case 0x00:
        if (code.function != 8 && code.function != 9) return false;
        if (code.function == 8 && code.s == GENERAL(RA))
            lift_flow(lift, FLOW_RETURN, 0);
        else
            lift_indirect(lift, code.d == REG_ZERO ? FLOW_JUMP : FLOW_CALL, code.s);
        return true;
    case 0x01: return lift_sign_branch(lift, code, target);
    case 0x02:
    case 0x03:
    case 0x1d: /* jalx, to compact code */
        if (code.opcode == 0x1d && !lift->loaded->cpu.variant) return false;
        lift_flow(lift, code.opcode == 2 ? FLOW_JUMP : FLOW_CALL,
                  (next & ~UINT64_C(0x0fffffff)) | bit_field(code.word, 0, 26) << 2 | (code.opcode == 0x1d));
        return true;
    case 0x04:
    case 0x05:
    case 0x14:
    case 0x15:
        if (code.s == code.t && code.opcode == 4)
            lift_flow(lift, FLOW_JUMP, target);
        else
            branch_if(lift, IF_EQUAL, !(code.opcode & 1), code.s, code.t, target);
        return true;
    case 0x06:
    case 0x07:
    case 0x16:
    case 0x17:
        if (code.t != REG_ZERO) return false;
        branch_if(lift, IF_GREATER, code.opcode & 1, code.s, REG_ZERO, target);
        return true;
    case 0x11:
        if (code.s != GENERAL(8)) return false;
        branch_if(lift, IF_OTHER, true, REG_FLAGS, REG_FLAGS + 1, target);
        return true;
    default: return false;
    }
}

static bool lift_mips(lifting *lift) {
    if (lift->available < 4 || lift->out->address & 3) return false;
    mips_fields code = fields_at(lift, 0);
    lift->out->length = 4;
    /* Linkers turn an unwanted instruction into `move at, at`. */
    if (!code.word || code.word == 0x00200825) lift->out->flags |= INSTRUCTION_PADDING;
    if (!lift_transfer(lift, code)) return lift_plain(lift, 0);
    /* The delay slot runs before the jump, but after the jump has read its registers. */
    if (lift->available < 8) return false;
    instruction branch = *lift->out;
    if (!lift_plain(lift, 4)) return false;
    branch.effect_count = lift->out->effect_count;
    branch.length = 8;
    *lift->out = branch;
    return true;
}

static cpu_abi mips_abi(const image *loaded) {
    bool wide = loaded->cpu.pointer_size == 8;
    cpu_abi abi = {.name = wide ? "mips64" : "mips",
                   .limit = REG_LIMIT,
                   .stack = GENERAL(SP),
                   .link = GENERAL(RA),
                   .result = GENERAL(V0),
                   .global = GENERAL(GP),
                   .table_base = GENERAL(GP),
                   .entry = GENERAL(T9),
                   .argument_count = wide ? 8 : 4,
                   .stack_arguments = wide ? 0 : 16,
                   .preserved = general_range(S0, S7) | general_range(GP, FP),
                   .stub_registers = REG_BIT(GENERAL(T7)) | general_range(T8, T9),
                   .alignment = loaded->cpu.variant ? 2 : 4,
                   .mode_mask = loaded->cpu.variant != VARIANT_NONE,
                   .has_literal_pools = loaded->cpu.variant == VARIANT_MIPS16,
                   .has_page_entries = true};
    for (unsigned i = 0; i < abi.argument_count; i++) abi.arguments[i] = GENERAL(A0 + i);
    return abi;
}

static cs_mode mips_mode(cpu_kind cpu, bool thumb) {
    (void)thumb;
    return (cpu.pointer_size == 8 ? CS_MODE_MIPS64 : CS_MODE_MIPS32) | (cpu.big_endian ? CS_MODE_BIG_ENDIAN : 0);
}

static const form_set *mips_forms(cpu_kind cpu, bool mode) {
    return !mode ? NULL : cpu.variant == VARIANT_MIPS16 ? &mips16_forms : &micromips_forms;
}

/* The first instruction that only one of the two sets is likely to have decides. Most are returns and prologues. */
static bool looks_compact(const image *loaded, uint64_t address, bool neighbour_is_compact) {
    enum { REACH = 256 };
    uint64_t word;
    if (address & 2) return true;
    for (uint64_t at = address; at < address + REACH && image_read(loaded, at, 4, &word); at += 2) {
        uint64_t half = (uint16_t)(loaded->cpu.big_endian ? word >> 16 : word), high = word >> 16;
        bool jumps = word == 0x03e00008 || word == 0x03200008 || word == 0x0320f809;
        if (at % 4 == 0 && (jumps || high == 0x27bd || high == 0x3c1c || high >> 5 == 0x224)) return false;
        if (loaded->cpu.variant == VARIANT_MIPS16 ? (half & 0xff7f) == 0xe820 || half >> 8 == 0x64
                                                  : (half & 0xffdf) == 0x459f || half >> 5 == 0x238 || half == 0x41bc)
            return true;
    }
    return neighbour_is_compact;
}

/* NOLINTBEGIN(readability-non-const-parameter) */
static trap_kind mips_trap(const image *loaded, const instruction *each, const uint8_t *bytes, uint64_t *number) {
    (void)number;
    uint64_t code = !(each->address & 1) ? 0xc : loaded->cpu.big_endian ? 0x8b7c : 0x8b7c0000;
    return each->length == 4 && load_integer(bytes, 4, loaded->cpu.big_endian) == code ? TRAP_PLAIN : TRAP_NONE;
}
/* NOLINTEND(readability-non-const-parameter) */

const cpu_lifter mips_lifter = {
    .forms = mips_forms,
    .looks_thumb = looks_compact,
    .capstone = CS_ARCH_MIPS,
    .mode = mips_mode,
    .abi = mips_abi,
    .lift = lift_mips,
    .kernels = {{NUMBERS_MIPS_O32, GENERAL(2), {GENERAL(4), GENERAL(5), GENERAL(6), GENERAL(7)}, mips_trap, false},
                {NUMBERS_MIPS_N64, GENERAL(2), SIX_REGISTERS(4, 5, 6, 7, 8, 9), mips_trap, false}},
};
