/* MIPS32 and MIPS64. */
#include "binary/format/elf_file.h"

#include <string.h>

/* The newer ABIs apply up to three types to one place, each to the result of the one before. */
#define COMPOUND(first, second, third) ((first) | (second) << 8 | (third) << 16)

enum {
    R_MIPS_PC21_S2 = 60,
    R_MIPS_PC26_S2,
    R_MIPS_PC18_S3,
    R_MIPS_PC19_S2,
    R_MIPS_PCHI16,
    R_MIPS_PCLO16,
    R_MIPS_PC32 = 248
};
/* MIPS16 and microMIPS have types of their own for the same jobs, most of them in the same order. */
enum { JUMP_16 = 100, GPREL_16, GOT_16, CALL_16, HIGH_16, LOW_16, TLS_GD_16, TLS_LDM_16, TLS_SLOT_16 = 110 };
enum { JUMP_MICRO = 133, HIGH_MICRO, LOW_MICRO, GPREL_MICRO, GOT_MICRO = 138, PC7, PC10, PC16, CALL_MICRO };
enum { TLS_GD_MICRO = 162, TLS_LDM_MICRO, TLS_SLOT_MICRO = 166 };
enum { PAGE_16 = PRIVATE_TYPE, PC_HIGH_16, PC_LOW_16, PAGE_MICRO, PC_HIGH_MICRO, PC_LOW_MICRO };
enum { GLOBAL_POINTER_BIAS = 0x7ff0, ABI_O32 = 0x1000, HAS_MIPS16 = 0x4000000, HAS_MICROMIPS = 0x2000000 };

/* A call to the other instruction set is `jalx`, which in microMIPS counts whole words. */
static void interwork(uint64_t *word, uint64_t *target) {
    if (*target & 1 && *word >> 26 == 3) *word ^= (3 ^ 0x1d) << 26;
}

static void interwork_16(uint64_t *word, uint64_t *target) {
    if (!(*target & 1)) *word |= 1 << 10;
}

static void interwork_micro(uint64_t *word, uint64_t *target) {
    if (*target & 1 || bit_field(*word, 10, 6) != 0x3d) return;
    *word &= ~(UINT64_C(1) << 10);
    *target >>= 1;
}

#define HALVES(...)                                                                                                    \
    { .size = 4, .in_halves = true, .pieces = __VA_ARGS__ }
static const relocation_field low_16 = HALVES({{0, 16, 5}, {5, 5, 6}, {11, 0, 5}});
static const relocation_field high_16 = HALVES({{16, 16, 5}, {21, 5, 6}, {27, 0, 5}}, .rounding = 0x8000);
static const relocation_field jump_16 = HALVES({{2, 16, 16}, {18, 5, 5}, {23, 0, 5}}, .interwork = interwork_16);
static const relocation_field low_micro = HALVES({{0, 16, 16}});
static const relocation_field high_micro = HALVES({{16, 16, 16}}, .rounding = 0x8000);
static const relocation_field jump_micro = HALVES({{1, 16, 16}, {17, 0, 10}}, .interwork = interwork_micro);
static const relocation_field branch_micro = HALVES({{1, 16, 16}});
static const relocation_field branch_7 = {.size = 2, .pieces = {{1, 0, 7}}};
static const relocation_field branch_10 = {.size = 2, .pieces = {{1, 0, 10}}};

/* clang-format off */
#define COMPACT_RULES(SET, set) \
    RULE(JUMP_##SET, TO_CALLEE, FROM_ZERO, &jump_##set), \
    RULE(HIGH_##SET, TO_SYMBOL, FROM_ZERO, &high_##set), \
    RULE(LOW_##SET, TO_SYMBOL, FROM_ZERO, &low_##set), \
    RULE(GPREL_##SET, TO_SYMBOL, FROM_GLOBAL_POINTER, &low_##set), \
    RULE(GOT_##SET, TO_SLOT_OF_SUM, FROM_GLOBAL_POINTER, &low_##set), \
    RULE(PAGE_##SET, TO_PAGE_SLOT, FROM_GLOBAL_POINTER, &low_##set), \
    RULE(CALL_##SET, TO_CALLEE_SLOT, FROM_GLOBAL_POINTER, &low_##set), \
    RULE(PC_HIGH_##SET, TO_SYMBOL, FROM_PLACE, &high_##set), \
    RULE(PC_LOW_##SET, TO_SYMBOL, FROM_PLACE, &low_##set), \
    RULE(TLS_GD_##SET, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &low_##set), \
    RULE(TLS_LDM_##SET, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &low_##set), \
    RULE(TLS_SLOT_##SET, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &low_##set)
/* clang-format on */

static const relocation_field low = {.size = 4, .pieces = {{0, 0, 16}}};
static const relocation_field high = {.size = 4, .pieces = {{16, 0, 16}}, .rounding = 0x8000};
static const relocation_field higher = {.size = 4, .pieces = {{32, 0, 16}}, .rounding = 0x80008000};
static const relocation_field highest = {.size = 4, .pieces = {{48, 0, 16}}, .rounding = 0x800080008000};
static const relocation_field jump = {.size = 4, .pieces = {{2, 0, 26}}, .interwork = interwork};
static const relocation_field branch_16 = {.size = 4, .pieces = {{2, 0, 16}}};
static const relocation_field branch_21 = {.size = 4, .pieces = {{2, 0, 21}}};
static const relocation_field offset_19 = {.size = 4, .pieces = {{2, 0, 19}}};

static const relocation_rule elf_rules[] = {
    RULE(R_MIPS_32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_MIPS_64, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(R_MIPS_REL32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(COMPOUND(R_MIPS_REL32, R_MIPS_64, 0), TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(R_MIPS_26, TO_CALLEE, FROM_ZERO, &jump),
    RULE(R_MIPS_HI16, TO_SYMBOL, FROM_ZERO, &high),
    RULE(R_MIPS_LO16, TO_SYMBOL, FROM_ZERO, &low),
    RULE(R_MIPS_HIGHER, TO_SYMBOL, FROM_ZERO, &higher),
    RULE(R_MIPS_HIGHEST, TO_SYMBOL, FROM_ZERO, &highest),
    RULE(R_MIPS_GOT16, TO_SLOT_OF_SUM, FROM_GLOBAL_POINTER, &low),
    RULE(R_MIPS_GOT_DISP, TO_SLOT_OF_SUM, FROM_GLOBAL_POINTER, &low),
    RULE(R_MIPS_GOT_PAGE, TO_PAGE_SLOT, FROM_GLOBAL_POINTER, &low),
    RULE(R_MIPS_GOT_OFST, TO_SYMBOL, FROM_ZERO, &low),
    RULE(R_MIPS_GOT_HI16, TO_SLOT, FROM_GLOBAL_POINTER, &high),
    RULE(R_MIPS_GOT_LO16, TO_SLOT, FROM_GLOBAL_POINTER, &low),
    RULE(R_MIPS_CALL16, TO_CALLEE_SLOT, FROM_GLOBAL_POINTER, &low),
    RULE(R_MIPS_CALL_HI16, TO_CALLEE_SLOT, FROM_GLOBAL_POINTER, &high),
    RULE(R_MIPS_CALL_LO16, TO_CALLEE_SLOT, FROM_GLOBAL_POINTER, &low),
    RULE(R_MIPS_GPREL16, TO_SYMBOL, FROM_GLOBAL_POINTER, &low),
    RULE(R_MIPS_LITERAL, TO_SYMBOL, FROM_GLOBAL_POINTER, &low),
    RULE(R_MIPS_GPREL32, TO_SYMBOL, FROM_GLOBAL_POINTER, &field_32),
    RULE(COMPOUND(R_MIPS_GPREL32, R_MIPS_64, 0), TO_SYMBOL, FROM_GLOBAL_POINTER, &field_64),
    RULE(COMPOUND(R_MIPS_GPREL16, R_MIPS_SUB, R_MIPS_HI16), TO_SYMBOL, FROM_GLOBAL_POINTER, &high,
         .action = STORE_NEGATED),
    RULE(COMPOUND(R_MIPS_GPREL16, R_MIPS_SUB, R_MIPS_LO16), TO_SYMBOL, FROM_GLOBAL_POINTER, &low,
         .action = STORE_NEGATED),
    RULE(R_MIPS_PC16, TO_CALLEE, FROM_PLACE, &branch_16),
    RULE(R_MIPS_PC21_S2, TO_CALLEE, FROM_PLACE, &branch_21),
    RULE(R_MIPS_PC26_S2, TO_CALLEE, FROM_PLACE, &jump),
    RULE(R_MIPS_PC19_S2, TO_SYMBOL, FROM_PLACE, &offset_19),
    RULE(R_MIPS_PCHI16, TO_SYMBOL, FROM_PLACE, &high),
    RULE(R_MIPS_PCLO16, TO_SYMBOL, FROM_PLACE, &low),
    RULE(R_MIPS_PC32, TO_SYMBOL, FROM_PLACE, &field_32),
    RULE(COMPOUND(R_MIPS_PC32, R_MIPS_64, 0), TO_SYMBOL, FROM_PLACE, &field_64),
    RULE(R_MIPS_JUMP_SLOT, TO_BINDING, FROM_ZERO, &field_pointer),
    RULE(R_MIPS_TLS_GD, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &low),
    RULE(R_MIPS_TLS_LDM, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &low),
    RULE(R_MIPS_TLS_GOTTPREL, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &low),
    COMPACT_RULES(16, 16),
    COMPACT_RULES(MICRO, micro),
    RULE(PC7, TO_CALLEE, FROM_PLACE, &branch_7),
    RULE(PC10, TO_CALLEE, FROM_PLACE, &branch_10),
    RULE(PC16, TO_CALLEE, FROM_PLACE, &branch_micro),
    {0},
};

/* The types that are prepared, for each instruction set. */
typedef struct {
    uint32_t high, low, slot, page, high_from_place, low_from_place;
} split_types;

static const split_types *split_types_of(uint32_t type) {
    static const split_types sets[] = {
        {R_MIPS_HI16, R_MIPS_LO16, R_MIPS_GOT16, R_MIPS_GOT_PAGE, R_MIPS_PCHI16, R_MIPS_PCLO16},
        {HIGH_16, LOW_16, GOT_16, PAGE_16, PC_HIGH_16, PC_LOW_16},
        {HIGH_MICRO, LOW_MICRO, GOT_MICRO, PAGE_MICRO, PC_HIGH_MICRO, PC_LOW_MICRO},
    };
    return &sets[(type >= JUMP_16) + (type >= JUMP_MICRO)];
}

/* n32 writes a compound as consecutive records for one place. */
static void join_compounds(const object *owner, object_section *section) {
    for (size_t i = 0; i + 2 < section->relocation_count; i++) {
        object_relocation *first = &section->relocations[i];
        if (first[1].type != R_MIPS_SUB || first[2].offset != first->offset || first->type != R_MIPS_GPREL16) continue;
        object_retype(owner, first, COMPOUND(R_MIPS_GPREL16, R_MIPS_SUB, first[2].type & 0xff));
        first[1].rule = first[2].rule = NULL;
    }
}

/* In o32 a high half holds only the top of its addend. The rest is in the next low half for the same symbol. */
static void join_halves(loader *load, const object *owner, object_section *section) {
    map next_low = {0};
    for (size_t i = section->relocation_count; i-- > 0;) {
        object_relocation *relocation = &section->relocations[i];
        uint32_t type = relocation->type;
        const split_types *set = split_types_of(type);
        if (type == set->low || type == R_MIPS_PCLO16)
            map_put(&next_low, relocation->symbol, (uint16_t)relocation->addend);
        bool is_page = type == set->slot && owner->symbols[relocation->symbol].binding == SOURCE_LOCAL;
        if (is_page) relocation->addend <<= 16;
        uint32_t rest =
            is_page || type == set->high || type == R_MIPS_PCHI16 ? map_get(&next_low, relocation->symbol) : MAP_ABSENT;
        if (rest != MAP_ABSENT) relocation->addend += (uint64_t)sign_extend(rest, 16);
    }
    load->out_of_memory |= next_low.failed;
    map_free(&next_low);
}

static void prepare(loader *load, const object *owner, object_section *section) {
    if (section->has_explicit_addends)
        join_compounds(owner, section);
    else
        join_halves(load, owner, section);
    for (size_t i = 0; i < section->relocation_count; i++) {
        object_relocation *relocation = &section->relocations[i];
        const object_symbol *symbol = &owner->symbols[relocation->symbol];
        uint32_t type = relocation->type;
        const split_types *set = split_types_of(type);
        if (!relocation->rule) continue;
        if (symbol->binding == SOURCE_LOCAL) {
            if (type == set->slot) object_retype(owner, relocation, set->page);
            if (relocation->rule->target == TO_SYMBOL && relocation->rule->origin == FROM_GLOBAL_POINTER)
                relocation->addend += owner->assumed_global_pointer;
        }
        /* _gp_disp is the distance to gp from the code address of the high half, which the low half follows. MIPS16
         * counts from the word that the low half is in. */
        if ((type == set->high || type == set->low) && strcmp(symbol->name, "_gp_disp") == 0) {
            object_retype(owner, relocation, type == set->high ? set->high_from_place : set->low_from_place);
            if (type == set->low) relocation->addend += 4;
            if (set->high == HIGH_16) relocation->addend += relocation->offset % 4 - 4;
            if (set->high == HIGH_MICRO) relocation->addend--;
        }
    }
}

/* The table has no relocations: local entries come first, then one for each of the last dynamic symbols. */
static void fill_offset_table(loader *load, const elf_file *file, uint64_t table, uint64_t local_count) {
    unsigned size = file->cpu.pointer_size;
    uint64_t capacity = loader_read_at(load, table).size / size;
    for (uint64_t i = 0; i < MIN(local_count, capacity); i++) {
        /* A multiple of 64 KiB is a page that code adds an offset to, not the address of anything. In a dump, it
         * has moved like one. */
        uint64_t value = loader_pointer_at(load, table + i * size);
        if (value & 0xffff || file->is_dump) loader_note_pointer(load, table + i * size);
    }
    uint64_t symbol = elf_dynamic_value(file, DT_MIPS_GOTSYM), end = elf_dynamic_value(file, DT_MIPS_SYMTABNO);
    for (uint64_t i = local_count; i < capacity && symbol < end; i++, symbol++)
        loader_put_pointer(load, table + i * size, elf_bind(load, file, symbol));
}

static void read_procedure_descriptors(loader *load, reader from) {
    enum { DESCRIPTOR_SIZE = 32 };
    for (size_t offset = 0; offset + DESCRIPTOR_SIZE <= from.size; offset += DESCRIPTOR_SIZE) {
        uint64_t address = peek_integer(from, offset, 4);
        if (address)
            loader_add_start(load, SOURCE_UNWIND, (image_start){.address = address, .mode_unknown = !(address & 1)});
    }
}

/* What the register information gives for gp, or 0. */
static uint64_t read_elf_global_pointer(const elf_file *file) {
    enum { OPTION_HEADER_SIZE = 8, GP_OFFSET_32 = 20, GP_OFFSET_64 = 24 };
    const elf_section *section = elf_section_of_type(file, SHT_MIPS_REGINFO);
    if (section) return peek_integer(section->contents, GP_OFFSET_32, 4);
    const GElf_Phdr *header = elf_program_header(file, PT_MIPS_REGINFO);
    if (header) return peek_integer(file->bytes, header->p_offset + GP_OFFSET_32, 4);
    section = elf_section_of_type(file, SHT_MIPS_OPTIONS);
    if (!section || file->cpu.pointer_size != 8 || peek_integer(section->contents, 0, 1) != ODK_REGINFO) return 0;
    return peek_integer(section->contents, OPTION_HEADER_SIZE + GP_OFFSET_64, 8);
}

static uint64_t count_elf_slots(const elf_file *file) {
    return elf_dynamic_value(file, DT_MIPS_LOCAL_GOTNO) + elf_dynamic_value(file, DT_MIPS_SYMTABNO) -
           elf_dynamic_value(file, DT_MIPS_GOTSYM);
}

static void read_elf_flags(elf_file *file) {
    if (file->cpu.pointer_size == 4 && file->header.e_flags & (HAS_MIPS16 | HAS_MICROMIPS))
        file->cpu.variant = file->header.e_flags & HAS_MICROMIPS ? VARIANT_MICROMIPS : VARIANT_MIPS16;
}

static void read_elf_symbol(object_symbol *symbol, const elf_file *file, unsigned other) {
    enum { IS_COMPACT = 0x80 };
    /* GCC marks where the data within a MIPS16 function starts and ends, the end as if it were a function. */
    static const char *const starts[] = {"__pool_*", "__jump_*", NULL}, *const ends[] = {"__pend_*", "__jend_*", NULL};
    if (file->cpu.variant && symbol->binding == SOURCE_LOCAL && !symbol->size &&
        (is_among(symbol->name, starts) || is_among(symbol->name, ends))) {
        symbol->mark = is_among(symbol->name, starts) ? MARKS_DATA : MARKS_CODE;
        return;
    }
    if (other & IS_COMPACT && file->cpu.variant) symbol->value |= 1;
    if (other & IS_COMPACT && !file->cpu.variant) symbol->mark = MARKS_NOTHING;
}

static void finish_elf(loader *load, const elf_file *file) {
    if (file->header.e_flags & (HAS_MIPS16 | HAS_MICROMIPS) && !file->cpu.variant) {
        static const char reason[] = "has 64-bit MIPS16 or microMIPS code, which ebm cannot decode";
        observer_notice(load->observer, "%s: %s", load->part_name, reason);
        loader_add_gap(load, NULL, reason);
    }
    const elf_section *section = elf_section_named(file, ".got");
    uint64_t table = elf_dynamic_value(file, DT_PLTGOT);
    if (table) {
        fill_offset_table(load, file, table, elf_dynamic_value(file, DT_MIPS_LOCAL_GOTNO));
    } else if (section) {
        table = section->header.sh_addr;
        fill_offset_table(load, file, table, UINT64_MAX);
    }
    image *out = load->out;
    if (!out->global_pointer) out->global_pointer = read_elf_global_pointer(file);
    if (!out->global_pointer && table) out->global_pointer = table + GLOBAL_POINTER_BIAS;
    section = elf_section_named(file, ".pdr");
    if (section && loader_takes(load, EXTRA_SYMBOLS) && file->cpu.pointer_size == 4)
        read_procedure_descriptors(load, section->contents);
}

static const machine_type machines[] = {
    {FAMILY_ELF, EM_MIPS, CPU_MIPS, 0, true, elf_rules, prepare, finish_elf},
    {0},
};

/* A call holds a whole address, which says nothing without the base. So this is a new frame after a return, or the
 * setting of gp that comes first in position-independent code. */
static uint64_t find_start(const image *loaded, const uint8_t *bytes, uint64_t address) {
    enum { RETURN = 0x03e00008, LOWER_STACK = 0x27bd8000, EITHER_WIDTH = 0x40000000, OFFSET = 0x7fff, SET_GP = 0x3c1c };
    bool big_endian = loaded->cpu.big_endian;
    if (word_of(bytes, big_endian) != RETURN) return 0;
    unsigned start = word_of(bytes + 8, big_endian) ? 8 : 12; /* past a nop that aligns it */
    uint32_t next = word_of(bytes + start, big_endian);
    return (next & ~(uint32_t)(EITHER_WIDTH | OFFSET)) == LOWER_STACK || next >> 16 == SET_GP ? address + start : 0;
}

const cpu_traits mips_traits = {
    .machines = machines,
    .alignment = 4,
    .scalars = {{8, 8, false}, {16, 16, false}},
    .has_compact_variants = true,
    .read_elf_flags = read_elf_flags,
    .read_elf_symbol = read_elf_symbol,
    .has_global_pointer = true,
    .centres_global_pointer = true,
    .has_compound_relocations = true,
    .small_undefined = SHN_MIPS_SUNDEFINED,
    .elf_header = {{EM_MIPS, EF_MIPS_ARCH_32R2 | ABI_O32}, {EM_MIPS, EF_MIPS_ARCH_64R2}},
    .read_elf_global_pointer = read_elf_global_pointer,
    .count_elf_slots = count_elf_slots,
    .linux_entry = "__start",
    .linux_stat64_size = 160,
    .find_start = find_start,
};
