/* Mach-O objects. Their sections already have addresses, which symbols and some relocations are stated in. */
#include "binary/format/container.h"
#include "binary/format/macho_file.h"

enum { RELOCATION_SIZE = 8, DATA_ENTRY_SIZE = 8 };

/* After the file's symbols come one for each section, then two for each stretch of data in code. */
static void add_symbols(loader *load, const macho_file *file, object *out) {
    object_symbol *symbol = out->symbols;
    for (size_t i = 0; i < file->symbol_count; i++, symbol++) {
        *symbol = macho_symbol(load, file, i);
        if (symbol->kind == SYMBOL_DEFINED) symbol->value -= file->sections[symbol->section].address;
    }
    for (uint32_t i = 0; i < file->section_count; i++, symbol++) {
        symbol->kind = SYMBOL_DEFINED;
        symbol->section = i;
    }
    reader table = macho_table(file, COMMAND_DATA_IN_CODE, 0, 1);
    for (; reader_left(&table) >= DATA_ENTRY_SIZE && loader_spend(load, file->section_count); symbol += 2) {
        uint64_t address = read_u32(&table), size = read_u16(&table);
        read_u16(&table);
        for (uint32_t i = 0; i < file->section_count; i++) {
            uint64_t offset = address - file->sections[i].address;
            if (offset >= file->sections[i].size) continue;
            symbol[0] = symbol[1] = out->symbols[file->symbol_count + i];
            symbol[0].mark = MARKS_DATA;
            symbol[0].value = offset;
            symbol[1].mark = MARKS_CODE;
            symbol[1].value = offset + size;
        }
    }
}

/* What one record hands on to the next. */
typedef struct {
    uint64_t addend;
    bool follows_subtractor;
} relocation_prefix;

static relocation_prefix add_relocation(const macho_file *file, object *out, size_t index, reader *from,
                                        relocation_prefix prefix) {
    uint32_t offset = read_u32(from), word = read_u32(from);
    uint32_t number = (uint32_t)bit_field(word, 0, 24), log_size = (uint32_t)bit_field(word, 25, 2), type = word >> 28;
    bool is_relative = bit_field(word, 24, 1), names_symbol = bit_field(word, 27, 1);
    const cpu_traits *traits = traits_of(file->cpu);
    if (type && type == traits->macho_addend) return (relocation_prefix){.addend = (uint64_t)sign_extend(number, 24)};
    bool is_subtractor = type == traits->macho_subtractor;
    if (is_subtractor || prefix.follows_subtractor) type = is_subtractor ? MACHO_SUBTRAHEND : MACHO_MINUEND;
    if (names_symbol ? number >= file->symbol_count : number - 1 >= file->section_count) return (relocation_prefix){0};

    uint32_t symbol = names_symbol ? number : (uint32_t)file->symbol_count + number - 1;
    object_relocation *added =
        object_add_relocation(out, &out->sections[index],
                              (object_relocation){offset, prefix.addend, NULL, MACHO_TYPE(type, log_size), symbol});
    /* The halves of a difference work on the place, which holds the addend. */
    if (added && type >= MACHO_MINUEND) added->addend = 0;
    /* Against a section, the place holds what is right for the object's own addresses. */
    if (added && !names_symbol) {
        added->addend -= file->sections[number - 1].address;
        if (is_relative) added->addend += file->sections[index].address + offset + 4;
    }
    return (relocation_prefix){.follows_subtractor = is_subtractor};
}

static ebm_status add_section(loader *load, const macho_file *file, object *out, size_t index) {
    const macho_section *section = &file->sections[index];
    if (!section->is_loaded) return EBM_OK;
    out->sections[index] = (object_section){.bytes = section->contents.bytes,
                                            .size = section->size,
                                            .alignment = UINT64_C(1) << MIN(section->log_alignment, 31),
                                            .flags = section->flags,
                                            .is_loaded = true};
    loader_spend(load, section->contents.size);
    reader from = section->relocations;
    TRY(object_reserve_relocations(load, &out->sections[index], from.size / RELOCATION_SIZE));
    for (relocation_prefix prefix = {0}; reader_left(&from);) prefix = add_relocation(file, out, index, &from, prefix);
    return EBM_OK;
}

static ebm_status read_object(loader *load, object *out, reader bytes) {
    macho_file file;
    TRY(macho_file_open(load, &file, bytes));
    if (!file.target->rules)
        return refuse(load, "is a Mach-O object for %s, a CPU that is supported only once linked", cpu_name(file.cpu));
    out->target = file.target;
    out->cpu = file.cpu;
    size_t mapping_count = macho_table(&file, COMMAND_DATA_IN_CODE, 0, 1).size / DATA_ENTRY_SIZE * 2;
    TRY(object_reserve(load, out, file.section_count, file.symbol_count + file.section_count + mapping_count));
    add_symbols(load, &file, out);
    for (size_t i = 0; i < file.section_count; i++) TRY(add_section(load, &file, out, i));
    return EBM_OK;
}

static bool recognizes(reader file) {
    enum { TYPE_OFFSET = 12 };
    return peek_integer(macho_header(file), TYPE_OFFSET, 4) == MACHO_OBJECT;
}

const container macho_object_container = {
    .name = "Mach-O object", .recognizes = recognizes, .read_object = read_object, .find_dwarf = macho_find_dwarf};
