/* RISC-V, 32- and 64-bit. Capstone does not say which registers change, so effects come from the fields of the
 * encoding. A compressed instruction is lifted as the full one that it stands for. */
#include "binary/arch/lift.h"

enum { RA = 1, SP, GP, TP, T0, T1, S0 = 8, S1, A0, S2 = 18, S11 = 27, T3 };
enum {
    LOAD = 0x03,
    LOAD_FLOAT = 0x07,
    FENCE = 0x0f,
    IMMEDIATE = 0x13,
    AUIPC = 0x17,
    IMMEDIATE_32 = 0x1b,
    STORE = 0x23,
    STORE_FLOAT = 0x27,
    ATOMIC = 0x2f,
    REGISTERS = 0x33,
    LUI = 0x37,
    REGISTERS_32 = 0x3b,
    FLOAT = 0x53,
    VECTOR = 0x57,
    BRANCH = 0x63,
    JALR = 0x67,
    JAL = 0x6f,
    SYSTEM = 0x73,
};

/* An opcode of 0 is no instruction. */
typedef struct {
    unsigned opcode, function3, function7;
    unsigned d, s1, s2;
    int64_t immediate;
} riscv_fields;

/* Gathers an immediate from scattered bits. `layout` gives, from bit 12 of the instruction down to bit 2, the bit of
 * the immediate that each one supplies, as a hex digit, or a dash. */
static uint64_t gather(uint32_t half, const char layout[static 11]) {
    uint64_t number = 0;
    for (unsigned i = 0; i < 11; i++)
        if (layout[i] != '-')
            number |= bit_field(half, 12 - i, 1) << (layout[i] <= '9' ? layout[i] - '0' : layout[i] - 'a' + 10);
    return number;
}

static riscv_fields make(unsigned opcode, unsigned function3, unsigned d, unsigned s1, unsigned s2, int64_t number) {
    return (riscv_fields){.opcode = opcode, .function3 = function3, .d = d, .s1 = s1, .s2 = s2, .immediate = number};
}

/* Quadrants 0 and 2 share an order of loads and stores; the second is relative to the stack pointer. */
static riscv_fields expand_access(uint32_t half, bool wide) {
    static const char *const layouts[2][2][2] = {
        {{"543---26---", "543---76---"}, {"543---26---", "543---76---"}},
        {{"5-----43276", "5-----43876"}, {"543276-----", "543876-----"}},
    };
    unsigned form = half >> 13 & 3;
    bool on_stack = half & 2, stores = half >> 15, is_long = form == 1 || (form == 3 && wide);
    bool is_float = form == 1 || (form == 3 && !wide);
    unsigned data = !on_stack ? 8 + (half >> 2 & 7) : stores ? half >> 2 & 31 : half >> 7 & 31;
    return make((stores ? STORE : LOAD) | (is_float ? 4 : 0), is_long ? 3 : 2, data,
                on_stack ? SP : 8 + (half >> 7 & 7), data, (int64_t)gather(half, layouts[on_stack][stores][is_long]));
}

static riscv_fields expand_arithmetic(uint32_t half, int64_t small) {
    static const uint8_t functions[8] = {0, 4, 6, 7, 0, 0, 0, 0};
    unsigned d = 8 + (half >> 7 & 7), form = half >> 10 & 3, choice = (half >> 10 & 4) | (half >> 5 & 3);
    riscv_fields code =
        form == 2   ? make(IMMEDIATE, 7, d, d, 0, small)
        : form == 3 ? make(choice & 4 ? REGISTERS_32 : REGISTERS, functions[choice], d, d, 8 + (half >> 2 & 7), 0)
                    : make(IMMEDIATE, 5, d, d, 0, small & 63);
    if (form == 1 || (form == 3 && !(choice & 3))) code.function7 = 0x20;
    return code;
}

static riscv_fields expand(uint32_t half, bool wide) {
    unsigned d = half >> 7 & 31, s = half >> 2 & 31, high_bit = half >> 12 & 1;
    int64_t small = sign_extend(high_bit << 5 | s, 6), distance = sign_extend(gather(half, "b498a673215"), 12);
    switch ((half & 3) << 4 | half >> 13) {
    case 0x00: return make(half >> 5 ? IMMEDIATE : 0, 0, 8 + (s & 7), SP, 0, (int64_t)gather(half, "54987623---"));
    case 0x04: return make(0, 0, 0, 0, 0, 0);
    case 0x10: return make(IMMEDIATE, 0, d, d, 0, small);
    case 0x11: return wide ? make(IMMEDIATE_32, 0, d, d, 0, small) : make(JAL, 0, RA, 0, 0, distance);
    case 0x12: return make(IMMEDIATE, 0, d, 0, 0, small);
    case 0x13:
        return d == SP ? make(IMMEDIATE, 0, SP, SP, 0, sign_extend(gather(half, "9-----46875"), 10))
                       : make(LUI, 0, d, 0, 0, small * 4096);
    case 0x14: return expand_arithmetic(half, small);
    case 0x15: return make(JAL, 0, 0, 0, 0, distance);
    case 0x16:
    case 0x17: return make(BRANCH, 0, 0, 8 + (d & 7), 0, sign_extend(gather(half, "843---76215"), 9));
    case 0x20: return make(IMMEDIATE, 1, d, d, 0, small & 63);
    case 0x24:
        if (s) return make(REGISTERS, 0, d, high_bit ? d : 0, s, 0);
        return d ? make(JALR, 0, high_bit, d, 0, 0) : make(high_bit ? SYSTEM : 0, 0, 0, 0, 0, 1);
    default: return expand_access(half, wide);
    }
}

static riscv_fields split(uint32_t word) {
    riscv_fields code =
        make(word & 127, word >> 12 & 7, word >> 7 & 31, word >> 15 & 31, word >> 20 & 31, sign_extend(word >> 20, 12));
    code.function7 = word >> 25;
    if (code.opcode == STORE || code.opcode == STORE_FLOAT)
        code.immediate = sign_extend(code.function7 << 5 | code.d, 12);
    else if (code.opcode == LUI || code.opcode == AUIPC)
        code.immediate = sign_extend(word & 0xfffff000, 32);
    else if (code.opcode == BRANCH)
        code.immediate =
            sign_extend(word >> 31 << 12 | (code.d & 1) << 11 | (code.function7 & 63) << 5 | (code.d & 30), 13);
    else if (code.opcode == JAL)
        code.immediate =
            sign_extend(word >> 31 << 20 | (word & 0xff000) | (code.s2 & 1) << 11 | (word >> 20 & 0x7fe), 21);
    return code;
}

static reg register_of(unsigned number) {
    return number ? GENERAL(number) : REG_ZERO;
}

/* The forms with one operand, which `s2` tells apart. */
static bool lift_unary_bits(lifting *lift, riscv_fields code, unsigned form) {
    reg out = register_of(code.d), in = register_of(code.s1);
    if (form == 0x301 && (code.s2 == 4 || code.s2 == 5)) /* sext.b, sext.h */
        lift_extend(lift, code.s2 - 3, true, out, in);
    else if (form == 0x301) /* clz, ctz, cpop */
        lift_unary(lift, OP_COUNT_BITS, lift->word, out, in);
    else if (form == 0x345 && code.s2 == 24) /* rev8 */
        lift_unary(lift, OP_SWAP_BYTES, lift->word, out, in);
    else
        return false;
    return true;
}

/* Zba, Zbb, Zbs and Zicond, as the base instructions that they replace. `form` is the two function fields in hex. */
static bool lift_bit_manipulation(lifting *lift, riscv_fields code, unsigned form, operand right) {
    reg out = register_of(code.d), left = register_of(code.s1);
    unsigned size = code.opcode & 8 ? 4 : lift->word;
    bool is_immediate = right.name == REG_IMMEDIATE;
    if (is_immediate && lift_unary_bits(lift, code, form)) return true;
    switch (form) {
    case 0x040: /* add.uw */
    case 0x102:
    case 0x104:
    case 0x106: /* sh1add to sh3add */
        lift_move(lift, lift->word, out, in_register(lift_indexed(lift, right.name, left, code.function3 / 2)));
        return true;
    case 0x041: lift_binary(lift, OP_SHIFT_LEFT, lift->word, out, left, right); return true; /* slli.uw */
    case 0x044: lift_extend(lift, 2, false, out, code.s2 ? REG_UNKNOWN : left); return true; /* zext.h */
    case 0x054:
    case 0x055:
    case 0x056:
    case 0x057: /* min, minu, max, maxu */
        lift_test(lift, form & 1 ? IF_BELOW : IF_LESS, REG_UNKNOWN, left, right);
        lift_binary(lift, OP_SELECT, size, out, left, right);
        return true;
    case 0x075:
    case 0x077: lift_binary(lift, OP_SELECT, size, out, left, right); return true; /* czero */
    case 0x204:
    case 0x206:
    case 0x207: /* xnor, orn, andn */
        lift_unary(lift, OP_NOT, size, TEMPORARY(0), right.name);
        lift_binary(lift,
                    form == 0x204   ? OP_XOR
                    : form == 0x206 ? OP_OR
                                    : OP_AND,
                    size, out, left, in_register(TEMPORARY(0)));
        return true;
    case 0x245: /* bext */
        lift_binary(lift, OP_SHIFT_RIGHT, size, out, left, right);
        lift_binary(lift, OP_AND, size, out, out, immediate(1));
        return true;
    case 0x301:
    case 0x305: lift_binary(lift, OP_ROTATE, size, out, left, right)->flags |= EFFECT_SIGNED; return true;
    case 0x141:
    case 0x241:
    case 0x341: /* bset, bclr, binv */
        lift_move(lift, size, TEMPORARY(0), immediate(1));
        lift_binary(lift, OP_SHIFT_LEFT, size, TEMPORARY(0), TEMPORARY(0), right);
        if (form == 0x241) lift_unary(lift, OP_NOT, size, TEMPORARY(0), TEMPORARY(0));
        lift_binary(lift,
                    form == 0x141   ? OP_OR
                    : form == 0x241 ? OP_AND
                                    : OP_XOR,
                    size, out, left, in_register(TEMPORARY(0)));
        return true;
    default: return false;
    }
}

static void lift_arithmetic(lifting *lift, riscv_fields code) {
    static const operation basic[] = {OP_ADD, OP_SHIFT_LEFT, OP_TEST, OP_TEST, OP_XOR, OP_SHIFT_RIGHT, OP_OR, OP_AND};
    bool has_register = code.opcode & 0x20, shifts = (code.function3 & 3) == 1;
    unsigned variant = has_register ? code.function7 : shifts ? code.function7 & ~1u : 0;
    reg out = register_of(code.d), left = register_of(code.s1);
    operand right = has_register ? in_register(register_of(code.s2)) : immediate(code.immediate & (shifts ? 63 : -1));
    operation kind = basic[code.function3];
    if (variant > 1 && lift_bit_manipulation(lift, code, variant << 4 | code.function3, right)) return;
    if (variant == 1)
        kind = code.function3 >= 4 ? OP_DIVIDE : code.function3 ? OP_MULTIPLY_HIGH : OP_MULTIPLY;
    else if (variant == 0x20 && (kind == OP_ADD || kind == OP_SHIFT_RIGHT))
        kind = kind == OP_ADD ? OP_SUBTRACT : OP_SHIFT_SIGNED;
    else if (variant)
        kind = OP_OTHER;
    if (kind == OP_TEST)
        lift_test(lift, code.function3 == 2 ? IF_LESS : IF_BELOW, out, left, right)->sense = 1;
    else
        lift_binary(lift, kind, code.opcode & 8 ? 4 : lift->word, out, left, right)->flags |= EFFECT_SIGNED;
    if (kind == OP_ADD && !has_register && !code.d) lift->out->flags |= INSTRUCTION_PADDING;
    if (kind == OP_ADD && code.d == SP && code.s1 == SP && right.immediate < 0)
        lift->out->flags |= INSTRUCTION_PROLOGUE;
}

static void lift_float(lifting *lift, riscv_fields code) {
    switch (code.function7 >> 2) {
    case 0:
    case 1: lift_note(lift, OP_FLOAT_ADD, REG_FLOAT); break;
    case 2: lift_note(lift, OP_FLOAT_MULTIPLY, REG_FLOAT); break;
    case 3: lift_note(lift, OP_FLOAT_DIVIDE, REG_FLOAT); break;
    case 4:
        if (code.function3) lift_note(lift, OP_FLOAT_OTHER, REG_FLOAT);
        break;
    case 8:
    case 26: lift_note(lift, OP_FLOAT_CONVERT, REG_FLOAT); break;
    case 20: lift_test(lift, IF_OTHER, register_of(code.d), REG_FLOAT, in_register(REG_FLOAT)); break;
    case 24: lift_note(lift, OP_FLOAT_CONVERT, register_of(code.d)); break;
    case 28: lift_move(lift, lift->word, register_of(code.d), in_register(REG_FLOAT)); break;
    case 30: break;
    default: lift_note(lift, OP_FLOAT_OTHER, REG_FLOAT);
    }
}

static void lift_register_jump(lifting *lift, riscv_fields code) {
    if (!code.d && (code.s1 == RA || code.s1 == T0) && !code.immediate) {
        lift_flow(lift, FLOW_RETURN, 0);
        return;
    }
    lift_binary(lift, OP_ADD, lift->word, REG_TARGET, register_of(code.s1), immediate(code.immediate));
    /* A stub in the procedure linkage table links into t1, and never comes back. */
    lift_indirect(lift, code.d && code.d != T1 ? FLOW_CALL : FLOW_JUMP, REG_TARGET);
}

static void lift_system(lifting *lift, riscv_fields code) {
    if (code.function3)
        lift_note(lift, OP_OTHER, register_of(code.d));
    else if (code.immediate == 1) /* ebreak */
        lift_flow(lift, FLOW_STOP, 0);
    else if (code.s2 == 2) /* sret, mret */
        lift_flow(lift, FLOW_RETURN, 0);
    else
        lift_note(lift, OP_SYSTEM, GENERAL(A0));
}

static bool lift_fields(lifting *lift, riscv_fields code) {
    static const condition conditions[] = {IF_EQUAL, IF_OTHER, IF_LESS, IF_BELOW};
    reg out = register_of(code.d), first = register_of(code.s1), second = register_of(code.s2);
    uint64_t target = lift->out->address + (uint64_t)code.immediate;
    unsigned size = 1u << (code.function3 & 3);
    switch (code.opcode) {
    case LOAD: lift_load(lift, size, code.function3 < 4, out, first, code.immediate); return size <= lift->word;
    case STORE: lift_store(lift, size, second, first, code.immediate); return size <= lift->word && code.function3 < 4;
    case LOAD_FLOAT: lift_load(lift, size, false, REG_FLOAT, first, code.immediate); return true;
    case STORE_FLOAT: lift_store(lift, size, REG_FLOAT, first, code.immediate); return true;
    case IMMEDIATE:
    case REGISTERS: lift_arithmetic(lift, code); return true;
    case IMMEDIATE_32:
    case REGISTERS_32: lift_arithmetic(lift, code); return lift->word == 8;
    case LUI: lift_move(lift, lift->word, out, immediate(code.immediate)); return true;
    case AUIPC: lift_address(lift, out, target)->flags |= EFFECT_QUIET; return true;
    case BRANCH:
        lift_test(lift, conditions[code.function3 / 2], REG_UNKNOWN, first, in_register(second))->sense =
            code.function3 & 1 ? -1 : 1;
        lift_branch(lift, target);
        return code.function3 / 2 != 1;
    case JAL: lift_flow(lift, code.d ? FLOW_CALL : FLOW_JUMP, target); return true;
    case JALR: lift_register_jump(lift, code); return !code.function3;
    case SYSTEM: lift_system(lift, code); return true;
    case FLOAT: lift_float(lift, code); return true;
    case 0x43:
    case 0x47:
    case 0x4b:
    case 0x4f:
        lift_note(lift, OP_FLOAT_MULTIPLY, REG_FLOAT);
        lift_note(lift, OP_FLOAT_ADD, REG_FLOAT);
        return true;
    case VECTOR: lift_note(lift, OP_VECTOR, code.function3 == 7 ? out : REG_FLOAT); return true;
    case FENCE:
    case ATOMIC: lift_note(lift, OP_OTHER, out); return true;
    default: return false;
    }
}

static bool lift_riscv(lifting *lift) {
    if (lift->available < 2 || lift->out->address & 1) return false;
    lift->out->length = (lift->bytes[0] & 3) == 3 ? 4 : 2;
    if (lift->available < lift->out->length) return false;
    uint32_t word = (uint32_t)load_integer(lift->bytes, lift->out->length, false);
    riscv_fields code = lift->out->length == 4 ? split(word) : expand(word, lift->word == 8);
    /* Linking into t0 calls a shared prologue, which makes a frame. */
    if ((code.opcode == JAL || code.opcode == JALR) && code.d == T0) {
        lift_step(lift, GENERAL(SP), -16);
        lift->out->flags |= INSTRUCTION_PROLOGUE;
    }
    return lift_fields(lift, code);
}

/* Vendors add instructions of both lengths. Five low bits of 1 start a longer one, which no compiler writes. */
static unsigned measure_riscv(const lifting *lift) {
    if (lift->out->address & 1 || !load_integer(lift->bytes, 2, false) || (lift->bytes[0] & 31) == 31) return 0;
    return (lift->bytes[0] & 3) == 3 ? 4 : 2;
}

static cpu_abi riscv_abi(const image *loaded) {
    cpu_abi abi = {.name = loaded->cpu.pointer_size == 8 ? "riscv64" : "riscv32",
                   .limit = REG_LIMIT,
                   .stack = GENERAL(SP),
                   .link = GENERAL(RA),
                   .result = GENERAL(A0),
                   .global = GENERAL(GP),
                   .argument_count = 8,
                   .preserved = general_range(SP, TP) | general_range(S0, S1) | general_range(S2, S11),
                   .stub_registers = REG_BIT(GENERAL(T1)) | REG_BIT(GENERAL(T3)),
                   .ambient = general_range(GP, TP),
                   .alignment = 2,
                   .shares_code = loaded->convention != CONVENTION_GO};
    for (unsigned i = 0; i < abi.argument_count; i++) abi.arguments[i] = GENERAL(A0 + i);
    return abi;
}

static cs_mode riscv_mode(cpu_kind cpu, bool thumb) {
    (void)thumb;
    return (cpu.pointer_size == 8 ? CS_MODE_RISCV64 : CS_MODE_RISCV32) | CS_MODE_RISCVC;
}

/* NOLINTBEGIN(readability-non-const-parameter) */
static trap_kind riscv_trap(const image *loaded, const instruction *each, const uint8_t *bytes, uint64_t *number) {
    (void)loaded, (void)number;
    return IS_CODE(each, bytes, "\x73\x00\x00\x00") ? TRAP_PLAIN : TRAP_NONE;
}
/* NOLINTEND(readability-non-const-parameter) */

const cpu_lifter riscv_lifter = {
    .capstone = CS_ARCH_RISCV,
    .mode = riscv_mode,
    .measure = measure_riscv,
    .abi = riscv_abi,
    .lift = lift_riscv,
    .kernels = {{NUMBERS_GENERIC, GENERAL(17), SIX_REGISTERS(10, 11, 12, 13, 14, 15), riscv_trap, false}},
};
