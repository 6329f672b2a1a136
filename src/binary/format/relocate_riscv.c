/* RISC-V, 32 and 64 bits. Nothing is relaxed: a call stays a pair of instructions. */
#include "binary/format/elf_file.h"

enum { R_RISCV_PLT_32 = 59 };
enum { SLOT_LOW = PRIVATE_TYPE, THREAD_SLOT_LOW };

static const relocation_field high = {.size = 4, .pieces = {{12, 12, 20}}, .rounding = 0x800};
static const relocation_field low_load = {.size = 4, .pieces = {{0, 20, 12}}};
static const relocation_field low_store = {.size = 4, .pieces = {{0, 7, 5}, {5, 25, 7}}};
static const relocation_field branch = {.size = 4, .pieces = {{1, 8, 4}, {5, 25, 6}, {11, 7, 1}, {12, 31, 1}}};
static const relocation_field jump = {.size = 4, .pieces = {{1, 21, 10}, {11, 20, 1}, {12, 12, 8}, {20, 31, 1}}};
static const relocation_field short_branch = {.size = 2,
                                              .pieces = {{1, 3, 2}, {3, 10, 2}, {5, 2, 1}, {6, 5, 2}, {8, 12, 1}}};
static const relocation_field short_jump = {
    .size = 2, .pieces = {{1, 3, 3}, {4, 11, 1}, {5, 2, 1}, {6, 7, 1}, {7, 6, 1}, {8, 9, 2}, {10, 8, 1}, {11, 12, 1}}};
static const relocation_field field_6 = {.size = 1, .pieces = {{0, 0, 6}}};

/* The `jalr` after an `auipc` adds its 12 bits with their sign, so the `auipc` makes up for it. */
static uint64_t carry_into_auipc(uint64_t word) {
    return word >> 63 ? (word & ~UINT64_C(0xffffffff)) | (uint32_t)(word + 0x1000) : word;
}

static const relocation_field call_pair = {
    .size = 8, .pieces = {{12, 12, 20}, {0, 52, 12}}, .scramble = carry_into_auipc};

static const relocation_rule elf_rules[] = {
    RULE(R_RISCV_RELATIVE, TO_SYMBOL, FROM_ZERO, &field_pointer),
    RULE(R_RISCV_32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_RISCV_64, TO_SYMBOL, FROM_ZERO, &field_64),
    RULE(R_RISCV_BRANCH, TO_CALLEE, FROM_PLACE, &branch),
    RULE(R_RISCV_JAL, TO_CALLEE, FROM_PLACE, &jump),
    RULE(R_RISCV_RVC_BRANCH, TO_CALLEE, FROM_PLACE, &short_branch),
    RULE(R_RISCV_RVC_JUMP, TO_CALLEE, FROM_PLACE, &short_jump),
    RULE(R_RISCV_CALL, TO_CALLEE, FROM_PLACE, &call_pair),
    RULE(R_RISCV_CALL_PLT, TO_CALLEE, FROM_PLACE, &call_pair),
    RULE(R_RISCV_PCREL_HI20, TO_SYMBOL, FROM_PLACE, &high),
    RULE(R_RISCV_PCREL_LO12_I, TO_SYMBOL, FROM_PLACE, &low_load),
    RULE(R_RISCV_PCREL_LO12_S, TO_SYMBOL, FROM_PLACE, &low_store),
    RULE(R_RISCV_GOT_HI20, TO_SLOT, FROM_PLACE, &high),
    RULE(SLOT_LOW, TO_SLOT, FROM_PLACE, &low_load),
    RULE(R_RISCV_HI20, TO_SYMBOL, FROM_ZERO, &high),
    RULE(R_RISCV_LO12_I, TO_SYMBOL, FROM_ZERO, &low_load),
    RULE(R_RISCV_LO12_S, TO_SYMBOL, FROM_ZERO, &low_store),
    RULE(R_RISCV_32_PCREL, TO_SYMBOL, FROM_PLACE, &field_32),
    RULE(R_RISCV_PLT_32, TO_CALLEE, FROM_PLACE, &field_32),
    RULE(R_RISCV_ADD8, TO_SYMBOL, FROM_ZERO, &field_8, .action = ADD_TO_FIELD),
    RULE(R_RISCV_ADD16, TO_SYMBOL, FROM_ZERO, &field_16, .action = ADD_TO_FIELD),
    RULE(R_RISCV_ADD32, TO_SYMBOL, FROM_ZERO, &field_32, .action = ADD_TO_FIELD),
    RULE(R_RISCV_ADD64, TO_SYMBOL, FROM_ZERO, &field_64, .action = ADD_TO_FIELD),
    RULE(R_RISCV_SUB6, TO_SYMBOL, FROM_ZERO, &field_6, .action = SUBTRACT_FROM_FIELD),
    RULE(R_RISCV_SUB8, TO_SYMBOL, FROM_ZERO, &field_8, .action = SUBTRACT_FROM_FIELD),
    RULE(R_RISCV_SUB16, TO_SYMBOL, FROM_ZERO, &field_16, .action = SUBTRACT_FROM_FIELD),
    RULE(R_RISCV_SUB32, TO_SYMBOL, FROM_ZERO, &field_32, .action = SUBTRACT_FROM_FIELD),
    RULE(R_RISCV_SUB64, TO_SYMBOL, FROM_ZERO, &field_64, .action = SUBTRACT_FROM_FIELD),
    RULE(R_RISCV_SET6, TO_SYMBOL, FROM_ZERO, &field_6),
    RULE(R_RISCV_SET8, TO_SYMBOL, FROM_ZERO, &field_8),
    RULE(R_RISCV_SET16, TO_SYMBOL, FROM_ZERO, &field_16),
    RULE(R_RISCV_SET32, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(R_RISCV_JUMP_SLOT, TO_BINDING, FROM_ZERO, &field_pointer),
    RULE(R_RISCV_IRELATIVE, TO_SYMBOL, FROM_ZERO, &field_pointer),
    RULE(R_RISCV_TLS_GOT_HI20, TO_THREAD_SLOT, FROM_PLACE, &high),
    RULE(R_RISCV_TLS_GD_HI20, TO_THREAD_SLOT, FROM_PLACE, &high),
    RULE(THREAD_SLOT_LOW, TO_THREAD_SLOT, FROM_PLACE, &low_load),
    {0},
};

/* A PC-relative low half names the label of its `auipc`, not the target. It takes that one's target and origin. */
static void prepare(loader *load, const object *owner, object_section *section) {
    map high_by_offset = {0};
    for (size_t i = 0; i < section->relocation_count; i++) {
        const relocation_rule *rule = section->relocations[i].rule;
        if (rule && rule->field == &high && rule->origin == FROM_PLACE)
            map_put(&high_by_offset, section->relocations[i].offset, (uint32_t)i);
    }
    for (size_t i = 0; i < section->relocation_count; i++) {
        object_relocation *low = &section->relocations[i];
        if (low->type != R_RISCV_PCREL_LO12_I && low->type != R_RISCV_PCREL_LO12_S) continue;
        uint32_t index = map_get(&high_by_offset, owner->symbols[low->symbol].value);
        if (index == MAP_ABSENT) continue;
        const object_relocation *partner = &section->relocations[index];
        low->symbol = partner->symbol;
        low->addend += partner->addend + low->offset - partner->offset;
        if (partner->rule->target != TO_SYMBOL)
            object_retype(owner, low, partner->rule->target == TO_SLOT ? SLOT_LOW : THREAD_SLOT_LOW);
    }
    load->out_of_memory |= high_by_offset.failed;
    map_free(&high_by_offset);
}

/* A stripped program states gp only in the code that sets it: `auipc gp` and `addi gp, gp`, just after the entry. */
static void finish_elf(loader *load, const elf_file *file) {
    enum { AUIPC_GP = 0x197, ADDI_GP = 0x18193, SEARCHED_BYTES = 128 };
    reader code = loader_read_at(load, file->header.e_entry);
    for (unsigned offset = 0; !load->out->global_pointer && offset < SEARCHED_BYTES; offset += 2) {
        uint64_t first = peek_integer(code, offset, 4), second = peek_integer(code, offset + 4, 4);
        if (bit_field(first, 0, 12) != AUIPC_GP || bit_field(second, 0, 20) != ADDI_GP) continue;
        uint64_t value = file->header.e_entry + offset +
                         (uint64_t)(sign_extend(first - AUIPC_GP, 32) + sign_extend(second >> 20, 12));
        load->out->global_pointer = file->cpu.pointer_size == 4 ? (uint32_t)value : value;
    }
}

static const machine_type machines[] = {
    {FAMILY_ELF, EM_RISCV, CPU_RISCV, 0, false, elf_rules, prepare, finish_elf},
    {FAMILY_COFF, 0x5064, CPU_RISCV, 8, false, NULL, NULL, NULL}, /* EFI programs, such as a Linux Image */
    {0},
};

static uint64_t find_start(const image *loaded, const uint8_t *bytes, uint64_t address) {
    enum { JAL_RA = 0x0ef, AUIPC_RA = 0x097, JALR_RA = 0x080e7 };
    (void)loaded;
    uint32_t word = word_of(bytes, false), next = word_of(bytes + 4, false);
    if (bit_field(word, 0, 12) == AUIPC_RA && bit_field(next, 0, 20) == JALR_RA)
        return address + (uint64_t)(sign_extend(word - AUIPC_RA, 32) + sign_extend(next >> 20, 12));
    uint64_t offset = bit_field(word, 31, 1) << 20 | bit_field(word, 12, 8) << 12 | bit_field(word, 20, 1) << 11 |
                      bit_field(word, 21, 10) << 1;
    return bit_field(word, 0, 12) == JAL_RA ? address + (uint64_t)sign_extend(offset, 21) : 0;
}

const cpu_traits riscv_traits = {
    .machines = machines,
    .alignment = 2,
    .scalars = {{16, 16, false}, {16, 16, false}},
    .has_global_pointer = true,
    .elf_header = {{EM_RISCV, EF_RISCV_RVC}, {EM_RISCV, EF_RISCV_RVC}},
    .find_start = find_start,
};
