/* The 68000 family. */
#include "binary/format/elf_file.h"

static const relocation_rule elf_rules[] = {
    RULE(R_68K_32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_68K_16, TO_SYMBOL, FROM_ZERO, &field_16),
    RULE(R_68K_PC32, TO_SYMBOL, FROM_PLACE, &field_32),
    RULE(R_68K_PC16, TO_CALLEE, FROM_PLACE, &field_16),
    RULE(R_68K_PLT32, TO_CALLEE, FROM_PLACE, &field_32),
    RULE(R_68K_PLT16, TO_CALLEE, FROM_PLACE, &field_16),
    RULE(R_68K_GOT32, TO_SLOT, FROM_PLACE, &field_32),
    RULE(R_68K_GOT32O, TO_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_68K_GOT16O, TO_SLOT, FROM_GLOBAL_POINTER, &field_16),
    RULE(R_68K_RELATIVE, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_68K_GLOB_DAT, TO_BINDING, FROM_ZERO, &field_32),
    RULE(R_68K_JMP_SLOT, TO_BINDING, FROM_ZERO, &field_32),
    RULE(R_68K_TLS_GD32, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_68K_TLS_GD16, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_16),
    RULE(R_68K_TLS_LDM32, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_68K_TLS_LDM16, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_16),
    RULE(R_68K_TLS_IE32, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_68K_TLS_IE16, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_16),
    {0},
};

/* The distance to the offset table is asked for as that to the table's own slot. */
static void prepare(loader *load, const object *owner, object_section *section) {
    (void)load;
    for (size_t i = 0; i < section->relocation_count; i++) {
        object_relocation *each = &section->relocations[i];
        if (each->type == R_68K_GOT32 && owner->symbols[each->symbol].kind == SYMBOL_GLOBAL_POINTER)
            object_retype(owner, each, R_68K_PC32);
    }
}

static const machine_type machines[] = {
    {FAMILY_ELF, EM_68K, CPU_M68K, 4, true, elf_rules, prepare, NULL},
    {0},
};

const cpu_traits m68k_traits = {
    .machines = machines,
    .alignment = 2,
    .scalars = {{12, 2, true}},
    .elf_header = {{EM_68K, 0}},
    .linux_stat64_size = 92,
};
