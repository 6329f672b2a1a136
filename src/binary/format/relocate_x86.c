/* x86 and x86-64. */
#include "binary/format/elf_file.h"

enum { BRANCH_32 = PRIVATE_TYPE, ABSOLUTE_SLOT };

static const relocation_rule elf_32_rules[] = {
    RULE(R_386_32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_386_RELATIVE, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_386_PC32, TO_SYMBOL, FROM_PLACE, &field_32),
    RULE(R_386_PLT32, TO_CALLEE, FROM_PLACE, &field_32),
    RULE(R_386_GOTOFF, TO_SYMBOL, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_386_GOTPC, TO_GLOBAL_POINTER, FROM_PLACE, &field_32),
    RULE(R_386_GOT32, TO_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_386_GOT32X, TO_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_386_GLOB_DAT, TO_BINDING, FROM_ZERO, &field_32),
    RULE(R_386_JMP_SLOT, TO_BINDING, FROM_ZERO, &field_32),
    RULE(R_386_IRELATIVE, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_386_16, TO_SYMBOL, FROM_ZERO, &field_16),
    RULE(R_386_PC16, TO_SYMBOL, FROM_PLACE, &field_16),
    RULE(R_386_PC8, TO_SYMBOL, FROM_PLACE, &field_8),
    RULE(R_386_TLS_IE, TO_THREAD_SLOT, FROM_ZERO, &field_32),
    RULE(R_386_TLS_GOTIE, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_386_TLS_GD, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_386_TLS_LDM, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_386_TLS_GOTDESC, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(BRANCH_32, TO_CALLEE, FROM_PLACE, &field_32),
    RULE(ABSOLUTE_SLOT, TO_SLOT, FROM_ZERO, &field_32),
    {0},
};

static const relocation_rule elf_64_rules[] = {
    RULE(R_X86_64_RELATIVE, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(R_X86_64_64, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(R_X86_64_PC32, TO_SYMBOL, FROM_PLACE, &field_32),
    RULE(R_X86_64_PLT32, TO_CALLEE, FROM_PLACE, &field_32),
    RULE(R_X86_64_32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_X86_64_32S, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_X86_64_GOTPCREL, TO_SLOT, FROM_PLACE, &field_32),
    RULE(R_X86_64_GOTPCRELX, TO_SLOT, FROM_PLACE, &field_32),
    RULE(R_X86_64_REX_GOTPCRELX, TO_SLOT, FROM_PLACE, &field_32),
    RULE(R_X86_64_GLOB_DAT, TO_BINDING, FROM_ZERO, &field_64),
    RULE(R_X86_64_JUMP_SLOT, TO_BINDING, FROM_ZERO, &field_64),
    RULE(R_X86_64_IRELATIVE, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(R_X86_64_PC64, TO_SYMBOL, FROM_PLACE, &field_64),
    RULE(R_X86_64_16, TO_SYMBOL, FROM_ZERO, &field_16),
    RULE(R_X86_64_PC16, TO_SYMBOL, FROM_PLACE, &field_16),
    RULE(R_X86_64_PC8, TO_SYMBOL, FROM_PLACE, &field_8),
    RULE(R_X86_64_GOT32, TO_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_X86_64_GOT64, TO_SLOT, FROM_GLOBAL_POINTER, &field_64),
    RULE(R_X86_64_GOTPLT64, TO_SLOT, FROM_GLOBAL_POINTER, &field_64),
    RULE(R_X86_64_GOTPCREL64, TO_SLOT, FROM_PLACE, &field_64),
    RULE(R_X86_64_GOTOFF64, TO_SYMBOL, FROM_GLOBAL_POINTER, &field_64),
    RULE(R_X86_64_PLTOFF64, TO_CALLEE, FROM_GLOBAL_POINTER, &field_64),
    RULE(R_X86_64_GOTPC32, TO_GLOBAL_POINTER, FROM_PLACE, &field_32),
    RULE(R_X86_64_GOTPC64, TO_GLOBAL_POINTER, FROM_PLACE, &field_64),
    RULE(R_X86_64_GOTTPOFF, TO_THREAD_SLOT, FROM_PLACE, &field_32),
    RULE(R_X86_64_TLSGD, TO_THREAD_SLOT, FROM_PLACE, &field_32),
    RULE(R_X86_64_TLSLD, TO_THREAD_SLOT, FROM_PLACE, &field_32),
    RULE(R_X86_64_GOTPC32_TLSDESC, TO_THREAD_SLOT, FROM_PLACE, &field_32),
    RULE(BRANCH_32, TO_CALLEE, FROM_PLACE, &field_32),
    {0},
};

enum { COFF_I386_DIR32 = 6, COFF_I386_DIR32NB, COFF_I386_REL32 = 0x14 };
enum { COFF_AMD64_ADDR64 = 1, COFF_AMD64_ADDR32, COFF_AMD64_ADDR32NB, COFF_AMD64_REL32 };

static const relocation_rule coff_32_rules[] = {
    RULE(COFF_I386_DIR32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(COFF_I386_DIR32NB, TO_SYMBOL, FROM_IMAGE_BASE, &field_32),
    RULE(COFF_I386_REL32, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -4),
    RULE(BRANCH_32, TO_CALLEE, FROM_PLACE, &field_32),
    {0},
};

static const relocation_rule coff_64_rules[] = {
    RULE(COFF_AMD64_ADDR64, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(COFF_AMD64_ADDR32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(COFF_AMD64_ADDR32NB, TO_SYMBOL, FROM_IMAGE_BASE, &field_32),
    /* The type says how many bytes of the instruction follow the displacement. */
    RULE(COFF_AMD64_REL32, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -4),
    RULE(COFF_AMD64_REL32 + 1, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -5),
    RULE(COFF_AMD64_REL32 + 2, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -6),
    RULE(COFF_AMD64_REL32 + 3, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -7),
    RULE(COFF_AMD64_REL32 + 4, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -8),
    RULE(COFF_AMD64_REL32 + 5, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -9),
    RULE(BRANCH_32, TO_CALLEE, FROM_PLACE, &field_32),
    {0},
};

enum {
    MACHO_SIGNED = MACHO_TYPE(1, 2),
    MACHO_BRANCH,
    MACHO_GOT_LOAD,
    MACHO_GOT,
    MACHO_SIGNED_1 = MACHO_TYPE(6, 2),
    MACHO_SIGNED_2,
    MACHO_SIGNED_4,
    MACHO_TLV
};

/* The addend of SIGNED_N already allows for the N bytes after the displacement. */
static const relocation_rule macho_64_rules[] = {
    MACHO_DATA_RULES,
    RULE(MACHO_BRANCH, TO_CALLEE, FROM_PLACE, &field_32, .bias = -4),
    RULE(MACHO_SIGNED, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -4),
    RULE(MACHO_SIGNED_1, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -4),
    RULE(MACHO_SIGNED_2, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -4),
    RULE(MACHO_SIGNED_4, TO_SYMBOL, FROM_PLACE, &field_32, .bias = -4),
    RULE(MACHO_GOT_LOAD, TO_SLOT, FROM_PLACE, &field_32, .bias = -4),
    RULE(MACHO_GOT, TO_SLOT, FROM_PLACE, &field_32, .bias = -4),
    RULE(MACHO_TLV, TO_SLOT, FROM_PLACE, &field_32, .bias = -4),
    {0},
};

/* Whether the bytes before a displacement are the opcode of a call, a jump or a conditional jump. The ModRM byte of a
 * RIP-relative operand is never one of those. */
static bool follows_branch(const uint8_t *bytes, uint64_t offset) {
    if (offset >= 1 && (bytes[offset - 1] == 0xe8 || bytes[offset - 1] == 0xe9)) return true;
    return offset >= 2 && bytes[offset - 2] == 0x0f && (bytes[offset - 1] & 0xf0) == 0x80;
}

static void prepare(loader *load, const object *owner, object_section *section) {
    (void)load;
    for (size_t i = 0; section->flags & SEGMENT_CODE && i < section->relocation_count; i++) {
        object_relocation *relocation = &section->relocations[i];
        const relocation_rule *rule = relocation->rule;
        if (!rule || rule->field != &field_32 || !relocation->offset) continue;
        if (rule->target == TO_SYMBOL && rule->origin == FROM_PLACE &&
            follows_branch(section->bytes, relocation->offset)) {
            relocation->addend += (uint64_t)rule->bias;
            object_retype(owner, relocation, BRANCH_32);
        }
        /* With no base register in the operand, i386's GOT32 means the slot's address. */
        bool has_no_base = (section->bytes[relocation->offset - 1] & 0xc7) == 0x05;
        if (owner->target->rules == elf_32_rules && rule->target == TO_SLOT && has_no_base)
            object_retype(owner, relocation, ABSOLUTE_SLOT);
    }
}

/* The stubs of position-independent code expect this in ebx. */
static void finish_elf_32(loader *load, const elf_file *file) {
    const elf_section *table = elf_section_named(file, ".got.plt");
    load->out->global_pointer = table ? table->header.sh_addr : elf_dynamic_value(file, DT_PLTGOT);
}

/* The kernel gives the padding and the type hash before a function symbols of their own. */
static void read_elf_symbol(object_symbol *symbol, const elf_file *file, unsigned other) {
    static const char *const preambles[] = {"__pfx_*", "__cfi_*", NULL};
    (void)file, (void)other;
    if (symbol->mark == MARKS_FUNCTION && symbol->size <= 16 && is_among(symbol->name, preambles))
        symbol->mark = MARKS_NOTHING;
}

static const machine_type machines[] = {
    {FAMILY_ELF, EM_386, CPU_X86, 4, false, elf_32_rules, prepare, finish_elf_32},
    {FAMILY_ELF, EM_X86_64, CPU_X86, 8, false, elf_64_rules, prepare, NULL},
    {FAMILY_COFF, 0x14c, CPU_X86, 4, false, coff_32_rules, prepare, NULL},
    {FAMILY_COFF, 0x8664, CPU_X86, 8, false, coff_64_rules, prepare, NULL},
    {FAMILY_MACHO, 7, CPU_X86, 4, false, NULL, NULL, NULL},
    {FAMILY_MACHO, 0x1000007, CPU_X86, 8, false, macho_64_rules, NULL, NULL},
    {0},
};

static uint64_t find_start(const image *loaded, const uint8_t *bytes, uint64_t address) {
    (void)loaded;
    return bytes[0] == 0xe8 ? address + 5 + (uint64_t)sign_extend(word_of(bytes + 1, false), 32) : 0;
}

/* `jmp rel32`. */
static uint64_t read_near_jump(const uint8_t *bytes, uint64_t address) {
    return address + 5 + (uint64_t)sign_extend(load_integer(bytes + 1, 4, false), 32);
}

const cpu_traits x86_traits = {
    .machines = machines,
    .alignment = 1,
    .scalars = {{12, 4, false}, {16, 16, false}},
    .relocates_code = true,
    .elf_header = {{EM_386, 0}, {EM_X86_64, 0}},
    .read_elf_symbol = read_elf_symbol,
    .macho_subtractor = 5,
    .is_first_on_windows = true,
    .linux_stat64_size = 96,
    .find_start = find_start,
    .thunk = {5, 0xe9, 0, 32, read_near_jump},
};
