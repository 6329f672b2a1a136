/* AArch64. */
#include "binary/format/elf_file.h"

enum { R_AARCH64_PLT32 = 314, R_AARCH64_GOTPCREL32 = 315 };

static const relocation_field branch_26 = {.size = 4, .pieces = {{2, 0, 26}}};
static const relocation_field branch_19 = {.size = 4, .pieces = {{2, 5, 19}}};
static const relocation_field branch_14 = {.size = 4, .pieces = {{2, 5, 14}}};
static const relocation_field adr = {.size = 4, .pieces = {{0, 29, 2}, {2, 5, 19}}};
static const relocation_field adrp = {.size = 4, .pieces = {{12, 29, 2}, {14, 5, 19}}, .addend = &adr};
static const relocation_field offset_15 = {.size = 4, .pieces = {{3, 10, 12}}};
/* The low 12 bits of an address, for an access of 1, 2, 4, 8 or 16 bytes. */
static const relocation_field low_12[] = {
    {.size = 4, .pieces = {{0, 10, 12}}}, {.size = 4, .pieces = {{1, 10, 11}}}, {.size = 4, .pieces = {{2, 10, 10}}},
    {.size = 4, .pieces = {{3, 10, 9}}},  {.size = 4, .pieces = {{4, 10, 8}}},
};
static const relocation_field quarters[] = {
    {.size = 4, .pieces = {{0, 5, 16}}},
    {.size = 4, .pieces = {{16, 5, 16}}},
    {.size = 4, .pieces = {{32, 5, 16}}},
    {.size = 4, .pieces = {{48, 5, 16}}},
};

static const relocation_rule elf_rules[] = {
    RULE(R_AARCH64_RELATIVE, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(R_AARCH64_ABS64, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(R_AARCH64_CALL26, TO_CALLEE, FROM_PLACE, &branch_26),
    RULE(R_AARCH64_JUMP26, TO_CALLEE, FROM_PLACE, &branch_26),
    RULE(R_AARCH64_CONDBR19, TO_CALLEE, FROM_PLACE, &branch_19),
    RULE(R_AARCH64_TSTBR14, TO_CALLEE, FROM_PLACE, &branch_14),
    RULE(R_AARCH64_ADR_PREL_PG_HI21, TO_SYMBOL, FROM_PLACE_PAGE, &adrp),
    RULE(R_AARCH64_ADR_PREL_PG_HI21_NC, TO_SYMBOL, FROM_PLACE_PAGE, &adrp),
    RULE(R_AARCH64_ADD_ABS_LO12_NC, TO_SYMBOL, FROM_ZERO, &low_12[0]),
    RULE(R_AARCH64_LDST8_ABS_LO12_NC, TO_SYMBOL, FROM_ZERO, &low_12[0]),
    RULE(R_AARCH64_LDST16_ABS_LO12_NC, TO_SYMBOL, FROM_ZERO, &low_12[1]),
    RULE(R_AARCH64_LDST32_ABS_LO12_NC, TO_SYMBOL, FROM_ZERO, &low_12[2]),
    RULE(R_AARCH64_LDST64_ABS_LO12_NC, TO_SYMBOL, FROM_ZERO, &low_12[3]),
    RULE(R_AARCH64_LDST128_ABS_LO12_NC, TO_SYMBOL, FROM_ZERO, &low_12[4]),
    RULE(R_AARCH64_ADR_GOT_PAGE, TO_SLOT_OF_SUM, FROM_PLACE_PAGE, &adrp),
    RULE(R_AARCH64_LD64_GOT_LO12_NC, TO_SLOT_OF_SUM, FROM_ZERO, &low_12[3]),
    RULE(R_AARCH64_LD64_GOTPAGE_LO15, TO_SLOT_OF_SUM, FROM_GLOBAL_POINTER_PAGE, &offset_15),
    RULE(R_AARCH64_LD64_GOTOFF_LO15, TO_SLOT_OF_SUM, FROM_GLOBAL_POINTER, &offset_15),
    RULE(R_AARCH64_GOT_LD_PREL19, TO_SLOT_OF_SUM, FROM_PLACE, &branch_19),
    RULE(R_AARCH64_GOTPCREL32, TO_SLOT, FROM_PLACE, &field_32),
    RULE(R_AARCH64_LD_PREL_LO19, TO_SYMBOL, FROM_PLACE, &branch_19),
    RULE(R_AARCH64_ADR_PREL_LO21, TO_SYMBOL, FROM_PLACE, &adr),
    RULE(R_AARCH64_ABS32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_AARCH64_ABS16, TO_SYMBOL, FROM_ZERO, &field_16),
    RULE(R_AARCH64_PREL64, TO_SYMBOL, FROM_PLACE, &field_64),
    RULE(R_AARCH64_PREL32, TO_SYMBOL, FROM_PLACE, &field_32),
    RULE(R_AARCH64_PREL16, TO_SYMBOL, FROM_PLACE, &field_16),
    RULE(R_AARCH64_PLT32, TO_CALLEE, FROM_PLACE, &field_32),
    RULE(R_AARCH64_MOVW_UABS_G0, TO_SYMBOL, FROM_ZERO, &quarters[0]),
    RULE(R_AARCH64_MOVW_UABS_G0_NC, TO_SYMBOL, FROM_ZERO, &quarters[0]),
    RULE(R_AARCH64_MOVW_UABS_G1, TO_SYMBOL, FROM_ZERO, &quarters[1]),
    RULE(R_AARCH64_MOVW_UABS_G1_NC, TO_SYMBOL, FROM_ZERO, &quarters[1]),
    RULE(R_AARCH64_MOVW_UABS_G2, TO_SYMBOL, FROM_ZERO, &quarters[2]),
    RULE(R_AARCH64_MOVW_UABS_G2_NC, TO_SYMBOL, FROM_ZERO, &quarters[2]),
    RULE(R_AARCH64_MOVW_UABS_G3, TO_SYMBOL, FROM_ZERO, &quarters[3]),
    RULE(R_AARCH64_GLOB_DAT, TO_BINDING, FROM_ZERO, &field_64),
    RULE(R_AARCH64_JUMP_SLOT, TO_BINDING, FROM_ZERO, &field_64),
    RULE(R_AARCH64_IRELATIVE, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(R_AARCH64_TLSGD_ADR_PAGE21, TO_THREAD_SLOT, FROM_PLACE_PAGE, &adrp),
    RULE(R_AARCH64_TLSGD_ADD_LO12_NC, TO_THREAD_SLOT, FROM_ZERO, &low_12[0]),
    RULE(R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21, TO_THREAD_SLOT, FROM_PLACE_PAGE, &adrp),
    RULE(R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC, TO_THREAD_SLOT, FROM_ZERO, &low_12[3]),
    RULE(R_AARCH64_TLSDESC_ADR_PAGE21, TO_THREAD_SLOT, FROM_PLACE_PAGE, &adrp),
    RULE(R_AARCH64_TLSDESC_LD64_LO12, TO_THREAD_SLOT, FROM_ZERO, &low_12[3]),
    RULE(R_AARCH64_TLSDESC_ADD_LO12, TO_THREAD_SLOT, FROM_ZERO, &low_12[0]),
    {0},
};

/* COFF and Mach-O have one type for every low half, and leave the access's size to be read from the instruction. */
#define SCALED_RULES                                                                                                   \
    RULE(PRIVATE_TYPE + 1, TO_SYMBOL, FROM_ZERO, &low_12[1]),                                                          \
        RULE(PRIVATE_TYPE + 2, TO_SYMBOL, FROM_ZERO, &low_12[2]),                                                      \
        RULE(PRIVATE_TYPE + 3, TO_SYMBOL, FROM_ZERO, &low_12[3]),                                                      \
        RULE(PRIVATE_TYPE + 4, TO_SYMBOL, FROM_ZERO, &low_12[4])

enum {
    COFF_ADDR32 = 1,
    COFF_ADDR32NB,
    COFF_BRANCH26,
    COFF_PAGEBASE_REL21,
    COFF_REL21,
    COFF_PAGEOFFSET_12A,
    COFF_PAGEOFFSET_12L,
    COFF_ADDR64 = 0xe,
    COFF_BRANCH19,
    COFF_BRANCH14,
    COFF_REL32
};

static const relocation_rule coff_rules[] = {
    RULE(COFF_ADDR32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(COFF_ADDR32NB, TO_SYMBOL, FROM_IMAGE_BASE, &field_32),
    RULE(COFF_ADDR64, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(COFF_REL32, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -4),
    RULE(COFF_BRANCH26, TO_CALLEE, FROM_PLACE, &branch_26),
    RULE(COFF_BRANCH19, TO_CALLEE, FROM_PLACE, &branch_19),
    RULE(COFF_BRANCH14, TO_CALLEE, FROM_PLACE, &branch_14),
    RULE(COFF_PAGEBASE_REL21, TO_SYMBOL, FROM_PLACE_PAGE, &adrp),
    RULE(COFF_REL21, TO_SYMBOL, FROM_PLACE, &adr),
    RULE(COFF_PAGEOFFSET_12A, TO_SYMBOL, FROM_ZERO, &low_12[0]),
    RULE(COFF_PAGEOFFSET_12L, TO_SYMBOL, FROM_ZERO, &low_12[0]),
    SCALED_RULES,
    {0},
};

enum {
    MACHO_BRANCH26 = MACHO_TYPE(2, 2),
    MACHO_PAGE21,
    MACHO_PAGEOFF12,
    MACHO_GOT_PAGE21,
    MACHO_GOT_PAGEOFF12,
    MACHO_POINTER_TO_GOT,
    MACHO_TLV_PAGE21,
    MACHO_TLV_PAGEOFF12
};

static const relocation_rule macho_rules[] = {
    MACHO_DATA_RULES,
    RULE(MACHO_BRANCH26, TO_CALLEE, FROM_PLACE, &branch_26),
    RULE(MACHO_PAGE21, TO_SYMBOL, FROM_PLACE_PAGE, &adrp),
    RULE(MACHO_PAGEOFF12, TO_SYMBOL, FROM_ZERO, &low_12[0]),
    RULE(MACHO_GOT_PAGE21, TO_SLOT, FROM_PLACE_PAGE, &adrp),
    RULE(MACHO_GOT_PAGEOFF12, TO_SLOT, FROM_ZERO, &low_12[3]),
    RULE(MACHO_TLV_PAGE21, TO_SLOT, FROM_PLACE_PAGE, &adrp),
    RULE(MACHO_TLV_PAGEOFF12, TO_SLOT, FROM_ZERO, &low_12[3]),
    SCALED_RULES,
    {0},
};

static unsigned log_access_size(uint64_t instruction) {
    const uint64_t load_or_store = 0x39000000, vector_128 = 0x04800000;
    if ((instruction & 0x3b000000) != load_or_store) return 0;
    return (instruction & vector_128) == vector_128 ? 4 : (unsigned)bit_field(instruction, 30, 2);
}

static void scale_low_halves(loader *load, const object *owner, object_section *section) {
    (void)load;
    for (size_t i = 0; i < section->relocation_count; i++) {
        object_relocation *relocation = &section->relocations[i];
        if (!relocation->rule || relocation->rule->field != &low_12[0]) continue;
        uint64_t instruction = load_integer(section->bytes + relocation->offset, 4, false);
        unsigned scale = log_access_size(instruction);
        if (!scale) continue;
        /* The immediate went into the addend unscaled. */
        relocation->addend += bit_field(instruction, 10, 12) * ((1U << scale) - 1);
        object_retype(owner, relocation, PRIVATE_TYPE + scale);
    }
}

static const machine_type machines[] = {
    {FAMILY_ELF, EM_AARCH64, CPU_ARM64, 8, false, elf_rules, NULL, NULL},
    {FAMILY_COFF, 0xaa64, CPU_ARM64, 8, false, coff_rules, scale_low_halves, NULL},
    {FAMILY_MACHO, 0x100000c, CPU_ARM64, 8, false, macho_rules, scale_low_halves, NULL},
    {0},
};

static uint64_t find_start(const image *loaded, const uint8_t *bytes, uint64_t address) {
    (void)loaded;
    uint32_t word = word_of(bytes, false);
    return word >> 26 == 0x25 ? address + (uint64_t)sign_extend(word, 26) * 4 : 0;
}

/* `adrp x16`, `add x16` and `br x16`. */
static uint64_t read_page_jump(const uint8_t *bytes, uint64_t address) {
    uint64_t page = load_integer(bytes, 4, false), add = load_integer(bytes + 4, 4, false);
    if (address % 4 || (page & 0x9f00001f) != 0x90000010 || (add & 0xffc003ff) != 0x91000210 ||
        load_integer(bytes + 8, 4, false) != 0xd61f0200)
        return 0;
    uint64_t pages = (uint64_t)sign_extend(bit_field(page, 5, 19) << 2 | bit_field(page, 29, 2), 21);
    return ((address >> 12) + pages) << 12 | bit_field(add, 10, 12);
}

const cpu_traits arm64_traits = {
    .machines = machines,
    .alignment = 4,
    .scalars = {{0}, {16, 16, false}},
    .elf_header = {{0}, {EM_AARCH64, 0}},
    .macho_subtractor = 1,
    .macho_addend = 10,
    .find_start = find_start,
    .thunk = {12, 0xd6, 11, 2, read_page_jump},
};
