/* ARM and Thumb. A 32-bit Thumb instruction is read as one little-endian word, so its first half is the low one. */
#include "binary/format/elf_file.h"

#include <string.h>

enum { THUMB_SIGN = 1 << 10, THUMB_J_BITS = 1 << 29 | 1 << 27, THUMB_STAYS_IN_MODE = 1 << 28 };
enum { R_ARM_THM_ALU_ABS_G0_NC = 132, R_ARM_THM_ALU_ABS_G1_NC, R_ARM_THM_ALU_ABS_G2_NC, R_ARM_THM_ALU_ABS_G3 };

enum { ARM_JUMP_TO_THUMB = PRIVATE_TYPE, THUMB_JUMP_TO_ARM };

/* The two bits below the sign of a Thumb branch are stored inverted when the sign is clear. */
static uint64_t flip_j_bits(uint64_t word) {
    return word & THUMB_SIGN ? word : word ^ THUMB_J_BITS;
}

static void interwork_thumb_call(uint64_t *word, uint64_t *distance) {
    if (*distance & 1) {
        *word |= THUMB_STAYS_IN_MODE;
    } else {
        /* BLX counts from the word that holds it. */
        *word &= ~(uint64_t)THUMB_STAYS_IN_MODE;
        *distance = align_up(*distance, 4);
    }
}

static void interwork_arm_call(uint64_t *word, uint64_t *distance) {
    const uint64_t bl = 0xeb000000, blx = 0xfa000000;
    if (*distance & 1)
        *word = blx | (*distance & 2) << 23;
    else if ((*word & 0xfe000000) == blx)
        *word = bl;
}

#define THUMB_BRANCH_PIECES                                                                                            \
    {                                                                                                                  \
        {1, 16, 11}, {12, 0, 10}, {22, 27, 1}, {23, 29, 1}, {                                                          \
            24, 10, 1                                                                                                  \
        }                                                                                                              \
    }

static const relocation_field offset_31 = {.size = 4, .pieces = {{0, 0, 31}}};
static const relocation_field arm_jump = {.size = 4, .pieces = {{2, 0, 24}}};
static const relocation_field arm_call = {.size = 4, .pieces = {{2, 0, 24}}, .interwork = interwork_arm_call};
static const relocation_field arm_movw = {.size = 4, .pieces = {{0, 0, 12}, {12, 16, 4}}};
static const relocation_field arm_movt = {.size = 4, .pieces = {{16, 0, 12}, {28, 16, 4}}, .addend = &arm_movw};
static const relocation_field thumb_jump = {
    .size = 4, .in_halves = true, .pieces = THUMB_BRANCH_PIECES, .scramble = flip_j_bits};
static const relocation_field thumb_call = {.size = 4,
                                            .in_halves = true,
                                            .pieces = THUMB_BRANCH_PIECES,
                                            .scramble = flip_j_bits,
                                            .interwork = interwork_thumb_call};
static const relocation_field thumb_jump_19 = {
    .size = 4, .in_halves = true, .pieces = {{1, 16, 11}, {12, 0, 6}, {18, 29, 1}, {19, 27, 1}, {20, 10, 1}}};
static const relocation_field thumb_jump_11 = {.size = 2, .pieces = {{1, 0, 11}}};
static const relocation_field thumb_jump_8 = {.size = 2, .pieces = {{1, 0, 8}}};
static const relocation_field thumb_movw = {
    .size = 4, .in_halves = true, .pieces = {{0, 16, 8}, {8, 28, 3}, {11, 10, 1}, {12, 0, 4}}};
static const relocation_field thumb_movt = {
    .size = 4, .in_halves = true, .pieces = {{16, 16, 8}, {24, 28, 3}, {27, 10, 1}, {28, 0, 4}}, .addend = &thumb_movw};
static const relocation_field thumb_movw_movt = {
    .size = 8,
    .pieces = {{0, 16, 8}, {8, 28, 3}, {11, 10, 1}, {12, 0, 4}, {16, 48, 8}, {24, 60, 3}, {27, 42, 1}, {28, 32, 4}}};
static const relocation_field thumb_bytes[] = {
    {.size = 2, .pieces = {{0, 0, 8}}},
    {.size = 2, .pieces = {{8, 0, 8}}, .addend = &field_8},
    {.size = 2, .pieces = {{16, 0, 8}}, .addend = &field_8},
    {.size = 2, .pieces = {{24, 0, 8}}, .addend = &field_8},
};

static const relocation_rule elf_rules[] = {
    RULE(R_ARM_ABS32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_ARM_RELATIVE, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_ARM_REL32, TO_SYMBOL, FROM_PLACE, &field_32),
    RULE(R_ARM_THM_PC22, TO_CALLEE, FROM_PLACE, &thumb_call),
    RULE(R_ARM_THM_JUMP24, TO_CALLEE, FROM_PLACE, &thumb_jump),
    RULE(R_ARM_THM_JUMP19, TO_CALLEE, FROM_PLACE, &thumb_jump_19),
    RULE(R_ARM_THM_PC11, TO_CALLEE, FROM_PLACE, &thumb_jump_11),
    RULE(R_ARM_THM_PC9, TO_CALLEE, FROM_PLACE, &thumb_jump_8),
    RULE(R_ARM_CALL, TO_CALLEE, FROM_PLACE, &arm_call),
    RULE(R_ARM_JUMP24, TO_CALLEE, FROM_PLACE, &arm_jump),
    RULE(R_ARM_PC24, TO_CALLEE, FROM_PLACE, &arm_jump),
    RULE(R_ARM_PLT32, TO_CALLEE, FROM_PLACE, &arm_jump),
    RULE(ARM_JUMP_TO_THUMB, TO_VENEER, FROM_PLACE, &arm_jump),
    RULE(THUMB_JUMP_TO_ARM, TO_VENEER, FROM_PLACE, &thumb_jump),
    RULE(R_ARM_PREL31, TO_SYMBOL, FROM_PLACE, &offset_31),
    RULE(R_ARM_GOTPC, TO_GLOBAL_POINTER, FROM_PLACE, &field_32),
    RULE(R_ARM_GOT32, TO_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_ARM_GOT_PREL, TO_SLOT, FROM_PLACE, &field_32),
    RULE(R_ARM_GOT_ABS, TO_SLOT, FROM_ZERO, &field_32),
    RULE(R_ARM_GOTOFF, TO_SYMBOL, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_ARM_TARGET1, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_ARM_TARGET2, TO_SLOT, FROM_PLACE, &field_32),
    RULE(R_ARM_MOVW_ABS_NC, TO_SYMBOL, FROM_ZERO, &arm_movw),
    RULE(R_ARM_MOVT_ABS, TO_SYMBOL, FROM_ZERO, &arm_movt),
    RULE(R_ARM_MOVW_PREL_NC, TO_SYMBOL, FROM_PLACE, &arm_movw),
    RULE(R_ARM_MOVT_PREL, TO_SYMBOL, FROM_PLACE, &arm_movt),
    RULE(R_ARM_THM_MOVW_ABS_NC, TO_SYMBOL, FROM_ZERO, &thumb_movw),
    RULE(R_ARM_THM_MOVT_ABS, TO_SYMBOL, FROM_ZERO, &thumb_movt),
    RULE(R_ARM_THM_MOVW_PREL_NC, TO_SYMBOL, FROM_PLACE, &thumb_movw),
    RULE(R_ARM_THM_MOVT_PREL, TO_SYMBOL, FROM_PLACE, &thumb_movt),
    RULE(R_ARM_THM_ALU_ABS_G0_NC, TO_SYMBOL, FROM_ZERO, &thumb_bytes[0]),
    RULE(R_ARM_THM_ALU_ABS_G1_NC, TO_SYMBOL, FROM_ZERO, &thumb_bytes[1]),
    RULE(R_ARM_THM_ALU_ABS_G2_NC, TO_SYMBOL, FROM_ZERO, &thumb_bytes[2]),
    RULE(R_ARM_THM_ALU_ABS_G3, TO_SYMBOL, FROM_ZERO, &thumb_bytes[3]),
    RULE(R_ARM_ABS16, TO_SYMBOL, FROM_ZERO, &field_16),
    RULE(R_ARM_ABS8, TO_SYMBOL, FROM_ZERO, &field_8),
    RULE(R_ARM_GLOB_DAT, TO_BINDING, FROM_ZERO, &field_32),
    RULE(R_ARM_JUMP_SLOT, TO_BINDING, FROM_ZERO, &field_32),
    RULE(R_ARM_IRELATIVE, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_ARM_TLS_GD32, TO_THREAD_SLOT, FROM_PLACE, &field_32),
    RULE(R_ARM_TLS_LDM32, TO_THREAD_SLOT, FROM_PLACE, &field_32),
    RULE(R_ARM_TLS_IE32, TO_THREAD_SLOT, FROM_PLACE, &field_32),
    {0},
};

/* A call can change mode and a jump cannot, so a linker sends that through a veneer. An import stands in for one. */
static void add_veneers(loader *load, const object *owner, object_section *section) {
    (void)load;
    for (size_t i = 0; i < section->relocation_count; i++) {
        object_relocation *relocation = &section->relocations[i];
        object_symbol *symbol = &owner->symbols[relocation->symbol];
        bool is_thumb = symbol->value & 1;
        if (!relocation->rule || relocation->rule->field != (is_thumb ? &arm_jump : &thumb_jump)) continue;
        if (symbol->kind != SYMBOL_DEFINED || symbol->mark != MARKS_FUNCTION) continue;
        symbol->needs_veneer = true;
        object_retype(owner, relocation, is_thumb ? ARM_JUMP_TO_THUMB : THUMB_JUMP_TO_ARM);
    }
}

enum {
    COFF_ADDR32 = 1,
    COFF_ADDR32NB,
    COFF_REL32 = 0xa,
    COFF_MOV32T = 0x11,
    COFF_BRANCH20T,
    COFF_BRANCH24T = 0x14,
    COFF_BLX23T
};

static const relocation_rule coff_rules[] = {
    RULE(COFF_ADDR32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(COFF_ADDR32NB, TO_SYMBOL, FROM_IMAGE_BASE, &field_32),
    RULE(COFF_REL32, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -4),
    RULE(COFF_MOV32T, TO_SYMBOL, FROM_ZERO, &thumb_movw_movt),
    RULE(COFF_BRANCH20T, TO_CALLEE, FROM_PLACE, &thumb_jump_19, .bias = -4),
    RULE(COFF_BRANCH24T, TO_CALLEE, FROM_PLACE, &thumb_jump, .bias = -4),
    RULE(COFF_BLX23T, TO_CALLEE, FROM_PLACE, &thumb_jump, .bias = -4),
    {0},
};

/* Reads the file-wide build attributes as far as the CPU's profile. All that may come before it are the CPU's two
 * names, the conformance string, and numbers. */
static bool is_microcontroller(reader attributes) {
    enum { TAG_RAW_NAME = 4, TAG_NAME = 5, TAG_PROFILE = 7, TAG_CONFORMANCE = 67, SCOPE_HEADER_SIZE = 5 };
    if (read_u8(&attributes) != 'A' || !read_u32(&attributes) || strcmp(read_string(&attributes), "aeabi") != 0)
        return false;
    read_bytes(&attributes, SCOPE_HEADER_SIZE);
    while (reader_left(&attributes)) {
        uint64_t tag = read_uleb(&attributes);
        if (tag == TAG_PROFILE) return read_uleb(&attributes) == 'M';
        if (tag == TAG_RAW_NAME || tag == TAG_NAME || tag == TAG_CONFORMANCE)
            read_string(&attributes);
        else if (tag > TAG_PROFILE && tag < 64)
            break;
        else
            read_uleb(&attributes);
    }
    return false;
}

/* Objects have big-endian code even where the linker will make BE8 of them. */
static void read_elf_flags(elf_file *file) {
    const elf_section *attributes = elf_section_named(file, ".ARM.attributes");
    file->cpu.thumb_only = attributes && is_microcontroller(attributes->contents);
    if (file->cpu.big_endian && file->header.e_flags & EF_ARM_BE8) file->cpu.variant = VARIANT_BE8;
}

static const machine_type machines[] = {
    {FAMILY_ELF, EM_ARM, CPU_ARM, 4, true, elf_rules, add_veneers, NULL},
    {FAMILY_COFF, 0x1c4, CPU_ARM, 4, false, coff_rules, NULL, NULL},
    {FAMILY_MACHO, 12, CPU_ARM, 4, false, NULL, NULL, NULL},
    {0},
};

/* Big-endian ARM may keep its instructions in either order. */
static uint64_t find_start(const image *loaded, const uint8_t *bytes, uint64_t address) {
    uint32_t word = word_of(bytes, loaded->cpu.big_endian && bytes[0] == 0xeb);
    if (address % 4 == 0 && word >> 24 == 0xeb) return address + 8 + (uint64_t)sign_extend(word, 24) * 4;
    /* Thumb's BL, within 4 MiB. */
    if ((word & 0xf800f800) != 0xf800f000) return 0;
    return address + 4 + (uint64_t)sign_extend(bit_field(word, 0, 11) << 11 | bit_field(word, 16, 11), 22) * 2;
}

const cpu_traits arm_traits = {
    .machines = machines,
    .alignment = 2,
    .scalars = {{8, 8, false}},
    .has_modes = true,
    .read_elf_flags = read_elf_flags,
    .has_exception_index = true,
    .elf_header = {{EM_ARM, EF_ARM_EABI_VER5}},
    .find_start = find_start,
};
