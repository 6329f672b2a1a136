/* SuperH. Code takes addresses from words beside it, so nearly every relocation is of a whole word. */
#include "binary/format/elf_file.h"

static const relocation_field branch = {.size = 2, .pieces = {{1, 0, 12}}};

static const relocation_rule elf_rules[] = {
    RULE(R_SH_DIR32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_SH_REL32, TO_SYMBOL, FROM_PLACE, &field_32),
    RULE(R_SH_IND12W, TO_CALLEE, FROM_PLACE, &branch, .bias = -4),
    RULE(R_SH_PLT32, TO_CALLEE, FROM_PLACE, &field_32),
    RULE(R_SH_GOT32, TO_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_SH_GOTOFF, TO_SYMBOL, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_SH_GOTPC, TO_GLOBAL_POINTER, FROM_PLACE, &field_32),
    RULE(R_SH_RELATIVE, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_SH_GLOB_DAT, TO_BINDING, FROM_ZERO, &field_32),
    RULE(R_SH_JMP_SLOT, TO_BINDING, FROM_ZERO, &field_32),
    RULE(R_SH_TLS_GD_32, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_SH_TLS_LD_32, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_32),
    RULE(R_SH_TLS_IE_32, TO_THREAD_SLOT, FROM_GLOBAL_POINTER, &field_32),
    {0},
};

static const machine_type machines[] = {
    {FAMILY_ELF, EM_SH, CPU_SUPERH, 4, true, elf_rules, object_add_stored_addends, NULL},
    {0},
};

const cpu_traits superh_traits = {
    .machines = machines,
    .alignment = 2,
    .scalars = {{8, 4, false}},
    .elf_header = {{EM_SH, EF_SH4A}},
    .linux_stat64_size = 96,
};
