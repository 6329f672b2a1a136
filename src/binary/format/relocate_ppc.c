/* PowerPC, 32 and 64 bits. A 16-bit relocation points at the immediate itself, in either byte order. */
#include "binary/format/elf_file.h"

enum {
    R_PPC64_REL24_NOTOC = 116,
    R_PPC64_PCREL34 = 132,
    R_PPC64_GOT_PCREL34,
    R_PPC64_PLT_PCREL34,
    R_PPC64_PLT_PCREL34_NOTOC
};
enum { TOC_BIAS = 0x8000 };

static const relocation_field high = {.size = 2, .pieces = {{16, 0, 16}}};
static const relocation_field high_adjusted = {.size = 2, .pieces = {{16, 0, 16}}, .rounding = 0x8000};
static const relocation_field higher = {.size = 2, .pieces = {{32, 0, 16}}};
static const relocation_field higher_adjusted = {.size = 2, .pieces = {{32, 0, 16}}, .rounding = 0x8000};
static const relocation_field highest = {.size = 2, .pieces = {{48, 0, 16}}};
static const relocation_field highest_adjusted = {.size = 2, .pieces = {{48, 0, 16}}, .rounding = 0x8000};
static const relocation_field low_aligned = {.size = 2, .pieces = {{2, 2, 14}}};
static const relocation_field branch_24 = {.size = 4, .pieces = {{2, 2, 24}}};
static const relocation_field branch_14 = {.size = 4, .pieces = {{2, 2, 14}}};
/* A prefix and its instruction, which only little-endian compilers emit. */
static const relocation_field prefixed = {.size = 8, .pieces = {{16, 0, 18}, {0, 32, 16}}};

/* The two ABIs give these the same numbers. */
#define SHARED_RULES                                                                                                   \
    RULE(R_PPC_RELATIVE, TO_SYMBOL, FROM_ZERO, &field_pointer), RULE(R_PPC_ADDR32, TO_SYMBOL, FROM_ZERO, &field_32),   \
        RULE(R_PPC_UADDR32, TO_SYMBOL, FROM_ZERO, &field_32), RULE(R_PPC_REL32, TO_SYMBOL, FROM_PLACE, &field_32),     \
        RULE(R_PPC_REL24, TO_CALLEE, FROM_PLACE, &branch_24), RULE(R_PPC_REL14, TO_CALLEE, FROM_PLACE, &branch_14),    \
        RULE(R_PPC_REL14_BRTAKEN, TO_CALLEE, FROM_PLACE, &branch_14),                                                  \
        RULE(R_PPC_REL14_BRNTAKEN, TO_CALLEE, FROM_PLACE, &branch_14),                                                 \
        RULE(R_PPC_ADDR16, TO_SYMBOL, FROM_ZERO, &field_16), RULE(R_PPC_ADDR16_LO, TO_SYMBOL, FROM_ZERO, &field_16),   \
        RULE(R_PPC_ADDR16_HI, TO_SYMBOL, FROM_ZERO, &high),                                                            \
        RULE(R_PPC_ADDR16_HA, TO_SYMBOL, FROM_ZERO, &high_adjusted),                                                   \
        RULE(R_PPC_REL16, TO_SYMBOL, FROM_PLACE, &field_16), RULE(R_PPC_REL16_LO, TO_SYMBOL, FROM_PLACE, &field_16),   \
        RULE(R_PPC_REL16_HI, TO_SYMBOL, FROM_PLACE, &high),                                                            \
        RULE(R_PPC_REL16_HA, TO_SYMBOL, FROM_PLACE, &high_adjusted),                                                   \
        RULE(R_PPC_GOT16, TO_SLOT_OF_SUM, FROM_GLOBAL_POINTER, &field_16),                                             \
        RULE(R_PPC_GOT16_LO, TO_SLOT_OF_SUM, FROM_GLOBAL_POINTER, &field_16),                                          \
        RULE(R_PPC_GOT16_HI, TO_SLOT_OF_SUM, FROM_GLOBAL_POINTER, &high),                                              \
        RULE(R_PPC_GOT16_HA, TO_SLOT_OF_SUM, FROM_GLOBAL_POINTER, &high_adjusted),                                     \
        RULE(R_PPC_GLOB_DAT, TO_BINDING, FROM_ZERO, &field_pointer),                                                   \
        RULE(R_PPC_JMP_SLOT, TO_BINDING, FROM_ZERO, &field_pointer),                                                   \
        RULE(R_PPC_IRELATIVE, TO_SYMBOL, FROM_ZERO, &field_pointer),                                                   \
        RULE(R_PPC_GOT_TLSGD16, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_16),                                       \
        RULE(R_PPC_GOT_TLSGD16_LO, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_16),                                    \
        RULE(R_PPC_GOT_TLSGD16_HA, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &high_adjusted),                               \
        RULE(R_PPC_GOT_TLSLD16_HA, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &high_adjusted),                               \
        RULE(R_PPC_GOT_TPREL16_HA, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &high_adjusted),                               \
        RULE(R_PPC_GOT_TLSLD16, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_16),                                       \
        RULE(R_PPC_GOT_TLSLD16_LO, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_16),                                    \
        RULE(R_PPC_GOT_TPREL16, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &low_aligned),                                    \
        RULE(R_PPC_GOT_TPREL16_LO, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &low_aligned)

static const relocation_rule elf_32_rules[] = {
    SHARED_RULES,
    RULE(R_PPC_PLTREL24, TO_CALLEE, FROM_PLACE, &branch_24),
    RULE(R_PPC_LOCAL24PC, TO_CALLEE, FROM_PLACE, &branch_24),
    RULE(R_PPC_PLT16_LO, TO_CALLEE_SLOT, FROM_ZERO, &field_16),
    RULE(R_PPC_PLT16_HA, TO_CALLEE_SLOT, FROM_ZERO, &high_adjusted),
    RULE(R_PPC_SDAREL16, TO_SYMBOL, FROM_GLOBAL_POINTER, &field_16),
    {0},
};

static const relocation_rule elf_64_rules[] = {
    SHARED_RULES,
    RULE(R_PPC64_ADDR64, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(R_PPC64_UADDR64, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(R_PPC64_REL64, TO_SYMBOL, FROM_PLACE, &field_64),
    RULE(R_PPC64_TOC, TO_GLOBAL_POINTER, FROM_ZERO, &field_64),
    RULE(R_PPC64_TOC16, TO_SYMBOL, FROM_GLOBAL_POINTER, &field_16),
    RULE(R_PPC64_TOC16_LO, TO_SYMBOL, FROM_GLOBAL_POINTER, &field_16),
    RULE(R_PPC64_TOC16_HI, TO_SYMBOL, FROM_GLOBAL_POINTER, &high),
    RULE(R_PPC64_TOC16_HA, TO_SYMBOL, FROM_GLOBAL_POINTER, &high_adjusted),
    RULE(R_PPC64_TOC16_DS, TO_SYMBOL, FROM_GLOBAL_POINTER, &low_aligned),
    RULE(R_PPC64_TOC16_LO_DS, TO_SYMBOL, FROM_GLOBAL_POINTER, &low_aligned),
    RULE(R_PPC64_GOT16_DS, TO_SLOT_OF_SUM, FROM_GLOBAL_POINTER, &low_aligned),
    RULE(R_PPC64_GOT16_LO_DS, TO_SLOT_OF_SUM, FROM_GLOBAL_POINTER, &low_aligned),
    RULE(R_PPC64_PLT16_HA, TO_CALLEE_SLOT, FROM_GLOBAL_POINTER, &high_adjusted),
    RULE(R_PPC64_PLT16_LO_DS, TO_CALLEE_SLOT, FROM_GLOBAL_POINTER, &low_aligned),
    RULE(R_PPC64_ADDR16_DS, TO_SYMBOL, FROM_ZERO, &low_aligned),
    RULE(R_PPC64_ADDR16_LO_DS, TO_SYMBOL, FROM_ZERO, &low_aligned),
    RULE(R_PPC64_ADDR16_HIGH, TO_SYMBOL, FROM_ZERO, &high),
    RULE(R_PPC64_ADDR16_HIGHA, TO_SYMBOL, FROM_ZERO, &high_adjusted),
    RULE(R_PPC64_ADDR16_HIGHER, TO_SYMBOL, FROM_ZERO, &higher),
    RULE(R_PPC64_ADDR16_HIGHERA, TO_SYMBOL, FROM_ZERO, &higher_adjusted),
    RULE(R_PPC64_ADDR16_HIGHEST, TO_SYMBOL, FROM_ZERO, &highest),
    RULE(R_PPC64_ADDR16_HIGHESTA, TO_SYMBOL, FROM_ZERO, &highest_adjusted),
    RULE(R_PPC64_REL24_NOTOC, TO_CALLEE, FROM_PLACE, &branch_24),
    RULE(R_PPC64_PCREL34, TO_SYMBOL, FROM_PLACE, &prefixed),
    RULE(R_PPC64_GOT_PCREL34, TO_SLOT_OF_SUM, FROM_PLACE, &prefixed),
    RULE(R_PPC64_PLT_PCREL34, TO_CALLEE_SLOT, FROM_PLACE, &prefixed),
    RULE(R_PPC64_PLT_PCREL34_NOTOC, TO_CALLEE_SLOT, FROM_PLACE, &prefixed),
    RULE(R_PPC64_JMP_IREL, TO_BINDING, FROM_ZERO, &field_64),
    {0},
};

/* The addend of a call through the PLT says where r30 points, for the stub's sake. It is no part of the target. */
static void prepare_32(loader *load, const object *owner, object_section *section) {
    (void)load;
    (void)owner;
    for (size_t i = 0; i < section->relocation_count; i++)
        if (section->relocations[i].type == R_PPC_PLTREL24) section->relocations[i].addend = 0;
}

/* A descriptor is a code address, then the TOC pointer, then perhaps a third word. */
static void read_descriptors(loader *load, reader from) {
    for (uint64_t code = read_u64(&from); reader_left(&from) >= 8;) {
        uint64_t next = read_u64(&from);
        const image_segment *table = image_segment_at(load->out, next - TOC_BIAS);
        if (next == load->out->global_pointer || (table && table->flags & SEGMENT_POINTERS))
            loader_add_entry(load, code);
        code = next;
    }
}

static void finish_elf_64(loader *load, const elf_file *file) {
    image *out = load->out;
    const elf_section *descriptors = file->has_descriptors ? elf_section_named(file, ".opd") : NULL;
    const elf_section *table = elf_section_named(file, ".got");
    uint64_t descriptor = descriptors ? descriptors->header.sh_addr : file->header.e_entry;
    if (!out->global_pointer && file->has_descriptors && descriptor)
        out->global_pointer = loader_pointer_at(load, descriptor + 8);
    if (!out->global_pointer && table) {
        /* The first entry holds the TOC pointer, which a linker may have rounded down. */
        uint64_t usual = table->header.sh_addr + TOC_BIAS, stated = loader_pointer_at(load, table->header.sh_addr);
        out->global_pointer = usual - stated < 256 ? stated : usual;
    }
    if (descriptors) read_descriptors(load, loader_read_at(load, descriptor));
}

static void read_elf_flags(elf_file *file) {
    uint32_t abi = file->header.e_flags & EF_PPC64_ABI;
    file->has_descriptors = file->header.e_machine == EM_PPC64 && (abi == 1 || (abi == 0 && file->cpu.big_endian));
}

static void read_elf_symbol(object_symbol *symbol, const elf_file *file, unsigned other) {
    if (file->header.e_machine == EM_PPC64) symbol->local_entry = (uint8_t)PPC64_LOCAL_ENTRY_OFFSET(other);
}

static const machine_type machines[] = {
    {FAMILY_ELF, EM_PPC, CPU_PPC, 4, true, elf_32_rules, prepare_32, NULL},
    {FAMILY_ELF, EM_PPC64, CPU_PPC, 8, true, elf_64_rules, NULL, finish_elf_64},
    {FAMILY_MACHO, 18, CPU_PPC, 4, true, NULL, NULL, NULL},
    {0},
};

static uint64_t find_start(const image *loaded, const uint8_t *bytes, uint64_t address) {
    enum { SET_TOC = 0x3c4c };
    uint32_t word = word_of(bytes, loaded->cpu.big_endian);
    if ((word & 0xfc000003) != 0x48000001) return 0;
    uint64_t target = address + (uint64_t)sign_extend(word - 1, 26);
    /* A local call skips the two instructions that set r2. */
    uint64_t before;
    return image_read(loaded, target - 8, 4, &before) && before >> 16 == SET_TOC ? target - 8 : target;
}

const cpu_traits ppc_traits = {
    .machines = machines,
    .alignment = 4,
    .scalars = {{16, 16, false}, {16, 16, false}},
    .has_global_pointer = true,
    .centres_global_pointer = true,
    .has_descriptors = true,
    .local_entry = 8,
    .elf_header = {{EM_PPC, 0}, {EM_PPC64, 0}},
    .read_elf_flags = read_elf_flags,
    .read_elf_symbol = read_elf_symbol,
    .is_big_endian_in_macho = true,
    .has_start_table = true,
    .find_start = find_start,
};
