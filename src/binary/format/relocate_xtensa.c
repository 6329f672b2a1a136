/* Xtensa. Nothing is relaxed, and the assembler has already filled in the branches within a section. */
#include "binary/format/elf_file.h"

enum { WORD = 1, GLOB_DAT = 3, JMP_SLOT, RELATIVE, PLT, WORD_FROM_PLACE = 14, OPERAND = 20 };
/* Each is followed by its big-endian form. */
enum { LITERAL = PRIVATE_TYPE, CALL = LITERAL + 2, JUMP = CALL + 2 };

static const relocation_field operands[] = {
    {.size = 3, .pieces = {{2, 8, 16}}}, {.size = 3, .pieces = {{2, 0, 16}}}, {.size = 3, .pieces = {{2, 6, 18}}},
    {.size = 3, .pieces = {{2, 0, 18}}}, {.size = 3, .pieces = {{0, 6, 18}}}, {.size = 3, .pieces = {{0, 0, 18}}},
};

static const relocation_rule elf_rules[] = {
    RULE(WORD, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(PLT, TO_SYMBOL, FROM_ZERO, &field_32),
    RULE(WORD_FROM_PLACE, TO_SYMBOL, FROM_PLACE, &field_32),
    RULE(RELATIVE, TO_SYMBOL, FROM_ZERO, &field_32, .action = ADD_TO_FIELD),
    RULE(GLOB_DAT, TO_BINDING, FROM_ZERO, &field_32),
    RULE(JMP_SLOT, TO_BINDING, FROM_ZERO, &field_32),
    RULE(LITERAL, TO_SYMBOL, FROM_PLACE, &operands[0]),
    RULE(LITERAL + 1, TO_SYMBOL, FROM_PLACE, &operands[1]),
    RULE(CALL, TO_CALLEE, FROM_PLACE, &operands[2], .bias = -4),
    RULE(CALL + 1, TO_CALLEE, FROM_PLACE, &operands[3], .bias = -4),
    RULE(JUMP, TO_CALLEE, FROM_PLACE, &operands[4], .bias = -4),
    RULE(JUMP + 1, TO_CALLEE, FROM_PLACE, &operands[5], .bias = -4),
    {0},
};

/* One type serves every instruction, so the opcode says what it means. Loads and calls count from a whole word. */
static void prepare(loader *load, const object *owner, object_section *section) {
    object_add_stored_addends(load, owner, section);
    bool big_endian = owner->cpu.big_endian;
    for (size_t i = 0; i < section->relocation_count; i++) {
        object_relocation *each = &section->relocations[i];
        if (each->type != OPERAND || each->offset + 3 > section->size) continue;
        unsigned first = section->bytes[each->offset], opcode = big_endian ? first >> 4 : first & 15;
        bool is_jump = opcode == 6 && !(first & (big_endian ? 0x0c : 0x30));
        if (opcode != 1 && opcode != 5 && !is_jump) continue;
        object_retype(owner, each, (is_jump ? JUMP : opcode == 1 ? LITERAL : CALL) + big_endian);
        if (opcode == 1) each->addend -= -each->offset % 4;
        if (opcode == 5) each->addend += each->offset % 4;
    }
}

static const machine_type machines[] = {
    {FAMILY_ELF, EM_XTENSA, CPU_XTENSA, 4, true, elf_rules, prepare, NULL},
    {FAMILY_ELF, 0xabc7, CPU_XTENSA, 4, true, elf_rules, prepare, NULL}, /* before it had a number of its own */
    {0},
};

const cpu_traits xtensa_traits = {
    .machines = machines,
    .alignment = 1,
    .scalars = {{8, 8, false}},
    .elf_header = {{EM_XTENSA, 0}},
};
