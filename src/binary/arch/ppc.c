/* PowerPC, 32- and 64-bit. Capstone does not say which registers change, so effects come from the fields of the
 * encoding; it is asked only whether a rare word is an instruction at all. */
#include "binary/arch/lift.h"

enum { SP = 1, TOC, NOP = 0x60000000, TRAP = 0x7fe00008, BLRL = 0x4e800021 };

typedef struct {
    uint32_t word;
    unsigned extended; /* the second opcode */
    reg t, a, b;
    reg base; /* `a`, where register 0 stands for zero */
    int64_t immediate;
} ppc_fields;

static unsigned field(ppc_fields code, unsigned low, unsigned count) {
    return (unsigned)bit_field(code.word, low, count);
}

/* Compilers favour condition fields 0 and 5 to 7, which get a pair of registers each. */
static reg flags_of(unsigned condition_field) {
    return (reg)(REG_FLAGS + 2 * (condition_field & 3));
}

/* Sets field 0 if the instruction's record bit is set. */
static void compute(lifting *lift, ppc_fields code, operation kind, unsigned size, reg out, reg left, operand right) {
    lift_binary(lift, kind, size ? size : lift->word, out, left, right)->flags |= code.word & 1 ? EFFECT_SETS_FLAGS : 0;
}

/* Most rotate-and-mask instructions are a shift, a mask, or one after the other. */
static void lift_rotate(lifting *lift, ppc_fields code, unsigned size, unsigned by, unsigned first, unsigned last) {
    unsigned bits = 8 * size;
    uint64_t all = UINT64_MAX >> (64 - bits), from_first = all >> first, to_last = all << (bits - 1 - last) & all;
    uint64_t mask = first <= last ? from_first & to_last : from_first | to_last, low = ~(all << by) & all;
    operation kind = !(mask & low) ? OP_SHIFT_LEFT : !(mask & ~low) ? OP_SHIFT_RIGHT : OP_ROTATE;
    uint64_t kept = kind == OP_SHIFT_LEFT ? all & ~low : kind == OP_SHIFT_RIGHT ? low : all;
    compute(lift, code, kind, size, code.a, code.t, immediate(kind == OP_SHIFT_LEFT ? by : (bits - by) % bits));
    if (mask != kept) compute(lift, code, OP_AND, size, code.a, code.a, immediate((int64_t)mask));
}

static void lift_rotate_64(lifting *lift, ppc_fields code) {
    unsigned by = field(code, 11, 5) | field(code, 1, 1) << 5, edge = field(code, 6, 5) | field(code, 5, 1) << 5;
    switch (field(code, 2, 3)) {
    case 0: lift_rotate(lift, code, 8, by, edge, 63); break;
    case 1: lift_rotate(lift, code, 8, by, 0, edge); break;
    case 2: lift_rotate(lift, code, 8, by, edge, 63 - by); break;
    case 3: compute(lift, code, OP_OR, 8, code.a, REG_UNKNOWN, in_register(code.t)); break;
    default: compute(lift, code, OP_ROTATE, 8, code.a, code.t, in_register(code.b));
    }
}

enum { LOADS = 1, SIGNED = 2, FLOAT = 4, UPDATES = 8, SWAPS = 16 };

static void move_data(lifting *lift, ppc_fields code, unsigned size, unsigned flags, reg base, int64_t offset) {
    reg data = flags & FLOAT ? REG_FLOAT : code.t;
    if (flags & SWAPS) lift_unary(lift, OP_SWAP_BYTES, size, REG_UNKNOWN, REG_UNKNOWN);
    if (flags & LOADS)
        lift_load(lift, size, flags & SIGNED, data, base, offset);
    else
        lift_store(lift, size, data, base, offset);
    if (!(flags & UPDATES)) return;
    lift_binary(lift, OP_ADD, lift->word, code.a, base, immediate(offset));
    if (code.a == GENERAL(SP) && base == code.a && code.t == code.a) lift->out->flags |= INSTRUCTION_PROLOGUE;
}

/* In the order of opcodes 32 to 55, in which each odd one updates its base. Indexed forms keep the same order. */
static const struct {
    uint8_t size, flags;
} accesses[12] = {{4, LOADS},         {1, LOADS},          {4, 0},     {1, 0},
                  {2, LOADS},         {2, LOADS | SIGNED}, {2, 0},     {0, 0},
                  {4, LOADS | FLOAT}, {8, LOADS | FLOAT},  {4, FLOAT}, {8, FLOAT}};

static bool lift_indexed_access(lifting *lift, ppc_fields code) {
    unsigned size, flags, row = code.extended >> 5;
    switch (code.extended) {
    case 20: size = 4, flags = LOADS; break;
    case 21:
    case 53:
    case 84: size = 8, flags = LOADS | (code.extended == 53 ? UPDATES : 0); break;
    case 149:
    case 181: size = 8, flags = code.extended == 181 ? UPDATES : 0; break;
    case 341: size = 4, flags = LOADS | SIGNED; break;
    case 534:
    case 790: size = code.extended == 534 ? 4 : 2, flags = LOADS | SWAPS; break;
    case 662:
    case 918: size = code.extended == 662 ? 4 : 2, flags = SWAPS; break;
    case 103:
    case 780:
    case 844: size = 16, flags = LOADS | FLOAT; break;
    case 231:
    case 908:
    case 972: size = 16, flags = FLOAT; break;
    case 332:
    case 588: size = 8, flags = LOADS | FLOAT; break;
    case 716: size = 8, flags = FLOAT; break;
    default:
        if ((code.extended & 31) != 23 || row / 2 >= COUNT_OF(accesses) || !accesses[row / 2].size) return false;
        size = accesses[row / 2].size;
        flags = accesses[row / 2].flags | (row & 1 ? UPDATES : 0);
    }
    move_data(lift, code, size, flags, lift_indexed(lift, code.base, code.b, 0), 0);
    return true;
}

static void lift_special_move(lifting *lift, ppc_fields code, bool reads) {
    unsigned number = field(code, 16, 5) | field(code, 11, 5) << 5;
    reg special = number == 8 ? REG_LINK : number == 9 ? REG_COUNTER : REG_UNKNOWN;
    lift_move(lift, lift->word, reads ? code.t : special, in_register(reads ? special : code.t));
}

/* The forms a = t OP b. */
static bool lift_logical(lifting *lift, ppc_fields code) {
    operand right = in_register(code.b);
    switch (code.extended) {
    case 24:
    case 27: compute(lift, code, OP_SHIFT_LEFT, code.extended == 24 ? 4 : 8, code.a, code.t, right); break;
    case 536:
    case 539: compute(lift, code, OP_SHIFT_RIGHT, code.extended == 536 ? 4 : 8, code.a, code.t, right); break;
    case 792:
    case 794: compute(lift, code, OP_SHIFT_SIGNED, code.extended == 792 ? 4 : 8, code.a, code.t, right); break;
    case 824: compute(lift, code, OP_SHIFT_SIGNED, 4, code.a, code.t, immediate(field(code, 11, 5))); break;
    case 826:
    case 827:
        compute(lift, code, OP_SHIFT_SIGNED, 8, code.a, code.t, immediate(field(code, 11, 5) | field(code, 1, 1) << 5));
        break;
    case 28:
    case 476: compute(lift, code, OP_AND, 0, code.a, code.t, right); break;
    case 444: compute(lift, code, OP_OR, 0, code.a, code.t, right); break;
    case 316:
    case 284: compute(lift, code, OP_XOR, 0, code.a, code.t, right); break;
    case 60:
    case 412: /* andc, orc */
        lift_unary(lift, OP_NOT, lift->word, TEMPORARY(0), code.b);
        compute(lift, code, code.extended == 60 ? OP_AND : OP_OR, 0, code.a, code.t, in_register(TEMPORARY(0)));
        break;
    case 124: /* nor */
        lift_binary(lift, OP_OR, lift->word, code.a, code.t, right);
        compute(lift, code, OP_NOT, 0, code.a, code.a, in_register(REG_UNKNOWN));
        break;
    case 26:
    case 58: compute(lift, code, OP_COUNT_BITS, 0, code.a, code.t, in_register(REG_UNKNOWN)); break;
    case 954:
    case 922:
    case 986:
        lift_extend(lift,
                    code.extended == 954   ? 1
                    : code.extended == 922 ? 2
                                           : 4,
                    true, code.a, code.t)
            ->flags |= code.word & 1 ? EFFECT_SETS_FLAGS : 0;
        break;
    default: return false;
    }
    return true;
}

/* The forms t = a OP b. */
static bool lift_arithmetic(lifting *lift, ppc_fields code) {
    operand right = in_register(code.b);
    switch (code.extended) {
    case 266:
    case 10: compute(lift, code, OP_ADD, 0, code.t, code.a, right); break;
    case 40:
    case 8: compute(lift, code, OP_SUBTRACT, 0, code.t, code.b, in_register(code.a)); break;
    case 136:
    case 138: compute(lift, code, OP_CARRY, 0, code.t, code.a, right); break;
    case 200:
    case 202:
    case 232:
    case 234: compute(lift, code, OP_CARRY, 0, code.t, code.a, immediate(0)); break;
    case 104: compute(lift, code, OP_NEGATE, 0, code.t, code.a, in_register(REG_UNKNOWN)); break;
    case 233:
    case 235: compute(lift, code, OP_MULTIPLY, 0, code.t, code.a, right); break;
    case 9:
    case 11:
    case 73:
    case 75: compute(lift, code, OP_MULTIPLY_HIGH, 0, code.t, code.a, right); break;
    case 457:
    case 459:
    case 489:
    case 491: compute(lift, code, OP_DIVIDE, 0, code.t, code.a, right); break;
    default: return false;
    }
    return true;
}

/* A branch does not say whether its comparison was signed, so the comparison must. */
static void lift_comparison(lifting *lift, ppc_fields code, bool is_unsigned, operand right) {
    reg flags = flags_of(field(code, 23, 3));
    lift_compare(lift, field(code, 21, 1) ? 8 : 4, flags, code.a, right);
    if (is_unsigned) lift->effects[lift->out->effect_count - 1].flags |= EFFECT_UNSIGNED;
}

static effect *test_bit(lifting *lift, unsigned bit) {
    static const condition conditions[] = {IF_LESS, IF_GREATER, IF_EQUAL, IF_OTHER};
    return lift_test_flags(lift, conditions[bit & 3], REG_UNKNOWN, flags_of(bit >> 2));
}

static bool lift_extended(lifting *lift, ppc_fields code) {
    switch (code.extended) {
    case 0:
    case 32: lift_comparison(lift, code, code.extended == 32, in_register(code.b)); return true;
    case 4:
        if (field(code, 21, 5) == 31) lift_flow(lift, FLOW_STOP, 0);
        return true;
    case 19: lift_move(lift, lift->word, code.t, in_register(REG_UNKNOWN)); return true; /* mfcr */
    case 51:
    case 115: lift_move(lift, lift->word, code.a, in_register(REG_FLOAT)); return true; /* mfvsr */
    case 144:
    case 179:
    case 211:
    case 243: return true; /* mtcrf, mtvsr */
    case 339:
    case 467: lift_special_move(lift, code, code.extended == 339); return true;
    default: break;
    }
    if ((code.extended & 31) != 15)
        return lift_arithmetic(lift, code) || lift_logical(lift, code) || lift_indexed_access(lift, code);
    test_bit(lift, field(code, 6, 5))->sense = -1;
    lift_binary(lift, OP_SELECT, lift->word, code.t, code.base, in_register(code.b));
    return true;
}

static void lift_float(lifting *lift, ppc_fields code) {
    switch (code.extended & 16 ? code.extended & 31 : code.extended) {
    case 0:
    case 32: lift_float_compare(lift, flags_of(field(code, 23, 3))); break;
    case 72: break;
    case 18: lift_note(lift, OP_FLOAT_DIVIDE, REG_FLOAT); break;
    case 25: lift_note(lift, OP_FLOAT_MULTIPLY, REG_FLOAT); break;
    case 28:
    case 29:
    case 30:
    case 31:
        lift_note(lift, OP_FLOAT_MULTIPLY, REG_FLOAT);
        lift_note(lift, OP_FLOAT_ADD, REG_FLOAT);
        break;
    case 20:
    case 21: lift_note(lift, OP_FLOAT_ADD, REG_FLOAT); break;
    case 12:
    case 14:
    case 15:
    case 814:
    case 815:
    case 846: lift_note(lift, OP_FLOAT_CONVERT, REG_FLOAT); break;
    default: lift_note(lift, OP_FLOAT_OTHER, REG_FLOAT);
    }
}

/* `addis 2, 12` or `lis 2`. */
static bool sets_up_toc(uint64_t word) {
    return word >> 16 == 0x3c4c || word >> 16 == 0x3c40;
}

/* Under ELFv2, local callers skip the two instructions that set up the TOC pointer. */
static uint64_t global_entry(const lifting *lift, uint64_t target) {
    uint64_t high, low;
    if (lift->word != 8 || !image_read(lift->loaded, target - 8, 4, &high) ||
        !image_read(lift->loaded, target - 4, 4, &low))
        return target;
    return sets_up_toc(high) && low >> 16 == 0x3842 ? target - 8 : target;
}

static void lift_branch_condition(lifting *lift, ppc_fields code) {
    unsigned options = field(code, 21, 5);
    if (!(options & 4)) {
        lift_binary(lift, OP_ADD, lift->word, REG_COUNTER, REG_COUNTER, immediate(-1));
        lift_test(lift, IF_EQUAL, REG_UNKNOWN, REG_COUNTER, immediate(0));
    }
    if (!(options & 16)) test_bit(lift, field(code, 16, 5))->sense = options & 4 ? (options & 8 ? 1 : -1) : 0;
    if ((options & 20) != 20) lift->out->flags |= INSTRUCTION_CONDITIONAL;
}

/* 32-bit code finds its offset table by calling the `blrl` that the linker puts just before it. */
static bool is_before_offset_table(const image *loaded, uint64_t address) {
    uint64_t word;
    return loaded->cpu.pointer_size == 4 && image_read(loaded, address, 4, &word) && word == BLRL;
}

static void lift_direct(lifting *lift, ppc_fields code, int64_t distance) {
    uint64_t target = (code.word & 2 ? 0 : lift->out->address) + (uint64_t)distance;
    if (code.word & 1 && distance == 4)
        lift_address(lift, REG_LINK, target)->flags |= EFFECT_QUIET;
    else if (code.word & 1 && is_before_offset_table(lift->loaded, (uint32_t)target))
        lift_address(lift, REG_LINK, (uint32_t)target + 4)->flags |= EFFECT_QUIET;
    else
        lift_flow(lift, code.word & 1 ? FLOW_CALL : FLOW_JUMP, global_entry(lift, target));
}

static bool lift_register_branch(lifting *lift, ppc_fields code) {
    if (code.extended == 50 || code.extended == 18) lift_flow(lift, FLOW_RETURN, 0); /* rfi, rfid */
    /* The rest works on condition bits. */
    if (code.extended != 16 && code.extended != 528) return lift_disassemble(lift, 0) != NULL;
    lift_branch_condition(lift, code);
    if (code.extended == 16 && !(code.word & 1))
        lift_flow(lift, FLOW_RETURN, 0);
    else
        lift_indirect(lift, code.word & 1 ? FLOW_CALL : FLOW_JUMP, code.extended == 16 ? REG_LINK : REG_COUNTER);
    return true;
}

static bool lift_immediate(lifting *lift, ppc_fields code, unsigned opcode) {
    static const operation logical[] = {OP_OR, OP_XOR, OP_AND};
    operand number = immediate(code.immediate);
    unsigned size = lift->word;
    switch (opcode) {
    case 7: lift_binary(lift, OP_MULTIPLY, size, code.t, code.a, number); break;
    case 8:
        lift_move(lift, size, TEMPORARY(0), number);
        lift_binary(lift, OP_SUBTRACT, size, code.t, TEMPORARY(0), in_register(code.a));
        break;
    case 10: lift_comparison(lift, code, true, immediate((uint16_t)code.word)); break;
    case 11: lift_comparison(lift, code, false, number); break;
    case 12: lift_binary(lift, OP_ADD, size, code.t, code.a, number); break;
    case 13: lift_binary(lift, OP_ADD, size, code.t, code.a, number)->flags |= EFFECT_SETS_FLAGS; break;
    case 14: lift_binary(lift, OP_ADD, size, code.t, code.base, number); break;
    case 15: lift_binary(lift, OP_ADD, size, code.t, code.base, immediate(code.immediate * 0x10000)); break;
    case 24:
    case 25:
    case 26:
    case 27:
    case 28:
    case 29:
        number.immediate = (int64_t)(uint16_t)code.word << (opcode & 1 ? 16 : 0);
        lift_binary(lift, logical[(opcode - 24) / 2], size, code.a, code.t, number)->flags |=
            opcode >= 28 ? EFFECT_SETS_FLAGS : 0;
        break;
    default: return false;
    }
    return true;
}

static bool lift_offset_access(lifting *lift, ppc_fields code, unsigned opcode) {
    unsigned form = code.word & 3;
    if (opcode == 46 || opcode == 47) {
        for (int64_t offset = code.immediate; code.t < REG_LIMIT; code.t++, offset += 4)
            move_data(lift, code, 4, opcode == 46 ? LOADS : 0, code.base, offset);
    } else if (opcode >= 32 && opcode <= 55) {
        move_data(lift, code, accesses[opcode / 2 - 16].size,
                  accesses[opcode / 2 - 16].flags | (opcode & 1 ? UPDATES : 0), code.base, code.immediate);
    } else if ((opcode == 58 || opcode == 62) && lift->word == 8) {
        move_data(lift, code, form == 2 ? 4 : 8, (opcode == 58 ? LOADS | SIGNED : 0) | (form == 1 ? UPDATES : 0),
                  code.base, code.immediate - form);
    } else {
        return false;
    }
    return true;
}

static bool lift_common(lifting *lift, ppc_fields code, unsigned opcode) {
    switch (opcode) {
    case 16:
        lift_branch_condition(lift, code);
        lift_direct(lift, code, code.immediate & ~3);
        return true;
    case 17: lift_note(lift, OP_SYSTEM, GENERAL(3)); return true;
    case 18: lift_direct(lift, code, sign_extend(code.word & 0x3fffffc, 26)); return true;
    case 19: return lift_register_branch(lift, code);
    case 20: compute(lift, code, OP_OR, 4, code.a, REG_UNKNOWN, in_register(code.t)); return true;
    case 21: lift_rotate(lift, code, 4, field(code, 11, 5), field(code, 6, 5), field(code, 1, 5)); return true;
    case 23: compute(lift, code, OP_ROTATE, 4, code.a, code.t, in_register(code.b)); return true;
    case 30: lift_rotate_64(lift, code); return lift->word == 8;
    case 31: return lift_extended(lift, code);
    case 59:
    case 63: lift_float(lift, code); return true;
    default: return lift_immediate(lift, code, opcode) || lift_offset_access(lift, code, opcode);
    }
}

/* The short traceback table that follows a 64-bit function: a zero word, then eight bytes that are mostly zero. */
static bool lift_traceback(lifting *lift) {
    enum { TRACEBACK_SIZE = 12 };
    if (lift->word != 8 || lift->available < TRACEBACK_SIZE) return false;
    /* A version of 0, the language, two flags, whether there is a frame, and the count of saved registers. */
    uint64_t table = load_integer(lift->bytes + 4, 8, true);
    if (!table || table & ~UINT64_C(0x000f0303bf3f0000)) return false;
    lift->out->length = TRACEBACK_SIZE;
    lift->out->flags |= INSTRUCTION_PADDING;
    lift_flow(lift, FLOW_STOP, 0);
    return true;
}

static bool lift_ppc(lifting *lift) {
    if (lift->available < 4 || lift->out->address & 3) return false;
    uint32_t word = (uint32_t)load_integer(lift->bytes, 4, lift->loaded->cpu.big_endian);
    lift->out->length = 4;
    if (!word) return lift_traceback(lift);
    /* `ori 2, 2, 0` is the no-op that ends a dispatch group. */
    if (word == NOP || word == 0x60420000) {
        lift->out->flags |= INSTRUCTION_PADDING;
        return true;
    }
    ppc_fields code = {.word = word,
                       .extended = word >> 1 & 1023,
                       .t = GENERAL(word >> 21 & 31),
                       .a = GENERAL(word >> 16 & 31),
                       .b = GENERAL(word >> 11 & 31),
                       .base = word >> 16 & 31 ? GENERAL(word >> 16 & 31) : REG_ZERO,
                       .immediate = (int16_t)word};
    unsigned opcode = word >> 26;
    if (sets_up_toc(word) && lift->word == 8) lift->out->flags |= INSTRUCTION_PROLOGUE;
    if (word == TRAP) lift->out->flags |= INSTRUCTION_PADDING;
    if (lift_common(lift, code, opcode)) return true;
    lift->out->effect_count = 0;
    bool is_vector = opcode == 4 || opcode == 60 || (lift->word == 8 && (opcode == 57 || opcode == 61));
    lift_note(lift, is_vector ? OP_VECTOR : OP_OTHER, REG_UNKNOWN);
    /* Capstone lags behind the vector extensions. */
    return is_vector || (opcode == 31 && lift->word == 8) || lift_disassemble(lift, 0);
}

/* With -msingle-pic-base, as in U-Boot, only start-up code sets r30. Elsewhere it is set for every few uses. */
static uint64_t find_fixed_table(const image *loaded) {
    enum { MFLR_30 = 0x7fc802a6, LOADS_PER_SETTING = 50 };
    uint64_t table = 0, loads = 0, settings = 0;
    if (loaded->cpu.pointer_size != 4 || loaded->members.count) return 0;
    array_each (segment, &loaded->segments) {
        uint64_t before = 0;
        for (uint64_t at = 0; segment->bytes && segment->flags & SEGMENT_CODE && at + 4 <= segment->size; at += 4) {
            uint64_t word = load_integer(segment->bytes + at, 4, loaded->cpu.big_endian);
            loads += (word & 0xfc1f0000) == 0x801e0000;                       /* lwz N, offset(30) */
            settings += word == MFLR_30 || (word & 0xfc1f07ff) == 0x7c1e0378; /* mr 30, N */
            if (!table && word == MFLR_30 && (before & 0xfc000003) == 0x48000001) {
                uint32_t called = (uint32_t)(segment->address + at - 4 + (uint64_t)sign_extend(before & 0x3fffffc, 26));
                if (is_before_offset_table(loaded, called)) table = called + 4;
            }
            before = word;
        }
    }
    return loads >= LOADS_PER_SETTING * settings ? table : 0;
}

static cpu_abi ppc_abi(const image *loaded) {
    bool wide = loaded->cpu.pointer_size == 8;
    cpu_abi abi = {.name = wide ? "ppc64" : "ppc",
                   .limit = REG_LIMIT,
                   .stack = GENERAL(SP),
                   .link = REG_LINK,
                   .result = GENERAL(3),
                   .global = wide                     ? GENERAL(TOC)
                             : loaded->global_pointer ? GENERAL(30)
                                                      : REG_UNKNOWN,
                   .table_base = GENERAL(wide ? TOC : 30),
                   .entry = wide ? GENERAL(12) : REG_UNKNOWN,
                   .argument_count = 8,
                   .stack_arguments = !wide                    ? 8
                                      : loaded->cpu.big_endian ? 112
                                                               : 96,
                   .preserved = general_range(SP, TOC) | general_range(13, 31),
                   .stub_registers = general_range(11, 12) | REG_BIT(GENERAL(TOC)) | REG_BIT(REG_COUNTER),
                   .ambient = REG_BIT(GENERAL(TOC)) | REG_BIT(GENERAL(13)) | REG_BIT(GENERAL(wide ? 12 : 30)),
                   .alignment = 4,
                   .shares_code = loaded->convention != CONVENTION_GO};
    for (unsigned i = 0; i < abi.argument_count; i++) abi.arguments[i] = GENERAL(3 + i);
    return abi;
}

static cs_mode ppc_mode(cpu_kind cpu, bool thumb) {
    (void)thumb;
    return (cpu.pointer_size == 8 ? CS_MODE_64 : CS_MODE_32) | (cpu.big_endian ? CS_MODE_BIG_ENDIAN : 0);
}

/* NOLINTBEGIN(readability-non-const-parameter) */
static trap_kind ppc_trap(const image *loaded, const instruction *each, const uint8_t *bytes, uint64_t *number) {
    enum { SC = 0x44000002, SCV = 0x44000001 };
    (void)number;
    uint64_t code = each->length == 4 ? load_integer(bytes, 4, loaded->cpu.big_endian) : 0;
    return code == SC || code == SCV ? TRAP_PLAIN : TRAP_NONE;
}
/* NOLINTEND(readability-non-const-parameter) */

const cpu_lifter ppc_lifter = {
    .capstone = CS_ARCH_PPC,
    .mode = ppc_mode,
    .abi = ppc_abi,
    .lift = lift_ppc,
    .find_global_pointer = find_fixed_table,
    .kernels = {{NUMBERS_PPC, GENERAL(0), SIX_REGISTERS(3, 4, 5, 6, 7, 8), ppc_trap, false}},
};
