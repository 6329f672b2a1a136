/* AArch64. */
#include "format/object.h"

#include <elf.h>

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

const machine arm64_machines[] = {
    {FAMILY_ELF, EM_AARCH64, CPU_ARM64, 8, false, elf_rules, NULL, NULL},
    {0},
};
