/* COFF objects, from MSVC, Clang or MinGW. */
#include "binary/format/coff_file.h"
#include "binary/format/container.h"

#include <string.h>

enum { UNINITIALIZED = 0x80, LINKER_ONLY = 0x200 | 0x800, MANY_RELOCATIONS = 0x1000000, RELOCATION_SIZE = 10 };

static bool has_machine_at(reader file, uint64_t offset) {
    uint32_t number = (uint32_t)peek_integer(file, offset, 2);
    return machine_find(FAMILY_COFF, number) || coff_hybrid_name(number);
}

static bool has_anonymous_header(reader file) {
    /* Version 0 is an import library's note of one symbol, which holds no code. */
    return has_magic(file, "\0\0\xff\xff", 4) && peek_integer(file, 4, 2) - 1 < 2 && has_machine_at(file, 6);
}

/* An ordinary object has no magic number: it starts with its machine. */
static bool recognizes(reader file) {
    if (has_anonymous_header(file)) return true;
    uint64_t section_count = peek_integer(file, 2, 2), symbol_offset = peek_integer(file, 8, 4);
    return file.size >= COFF_HEADER_SIZE && has_machine_at(file, 0) && !peek_integer(file, 16, 2) &&
           symbol_offset >= COFF_HEADER_SIZE + section_count * COFF_SECTION_SIZE;
}

static ebm_status read_relocations(loader *load, const coff_file *file, object *out, size_t index) {
    const coff_section *header = &file->sections[index];
    uint64_t count = header->relocation_count, offset = header->relocation_offset;
    /* Past 65,535, the first record holds the count, itself included. */
    if (header->characteristics & MANY_RELOCATIONS && count == UINT16_MAX) {
        count = (uint32_t)(peek_integer(file->bytes, offset, 4) - 1);
        offset += RELOCATION_SIZE;
    }
    if (!count) return EBM_OK;
    reader from = reader_slice(&file->bytes, offset, count * RELOCATION_SIZE);
    if (from.failed) return refuse(load, "is cut short inside its relocations");
    TRY(object_reserve_relocations(load, &out->sections[index], count));
    while (reader_left(&from)) {
        object_relocation relocation = {.offset = read_u32(&from) - header->address};
        relocation.symbol = read_u32(&from);
        relocation.type = read_u16(&from);
        object_add_relocation(out, &out->sections[index], relocation);
    }
    return EBM_OK;
}

static ebm_status read_section(loader *load, const coff_file *file, object *out, size_t index) {
    static const char *const unloaded[] = {".debug*", ".gnu.lto*", ".gnu.debuglto*", ".stab*",
                                           ".gfids*", ".giats*",   ".gehcont*",      NULL};
    const coff_section *header = &file->sections[index];
    out->is_import_stub |= has_prefix(header->name, ".idata$");
    if (header->characteristics & LINKER_ONLY || is_among(header->name, unloaded)) return EBM_OK;
    bool is_zero = header->characteristics & UNINITIALIZED || !header->file_offset;
    reader contents = is_zero ? (reader){0} : reader_slice(&file->bytes, header->file_offset, header->file_size);
    if (contents.failed) return refuse(load, "is cut short inside section %zu", index + 1);
    uint64_t alignment = bit_field(header->characteristics, 20, 4);
    out->sections[index] = (object_section){
        .bytes = contents.bytes,
        .size = header->file_size,
        .alignment = alignment ? UINT64_C(1) << (alignment - 1) : 16,
        .flags = is_zero ? 0 : coff_section_flags(header),
        .is_loaded = true,
        .read_starts = coff_section_starts(header),
    };
    loader_spend(load, contents.size);
    return read_relocations(load, file, out, index);
}

static ebm_status read_symbols(loader *load, const coff_file *file, object *out) {
    for (size_t i = 0; i < file->symbol_count; i++) {
        coff_symbol entry = coff_read_symbol(load, file, i);
        if (strcmp(entry.symbol.name, "__gnu_lto_slim") == 0) return refuse(load, LTO_REFUSAL);
        object_symbol fallback =
            entry.fallback ? coff_read_symbol(load, file, entry.fallback - 1).symbol : (object_symbol){0};
        if (fallback.kind == SYMBOL_DEFINED && entry.symbol.kind == SYMBOL_UNDEFINED) {
            entry.symbol.kind = SYMBOL_DEFINED;
            entry.symbol.section = fallback.section;
            entry.symbol.value = fallback.value;
            entry.symbol.mark = MARKS_FUNCTION;
        }
        out->symbols[i] = entry.symbol;
        i += entry.extra_records;
    }
    return EBM_OK;
}

static ebm_status read_object(loader *load, object *out, reader bytes) {
    static const char big_object_class[] = "\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8";
    reader class = reader_slice(&bytes, 12, sizeof big_object_class - 1);
    if (has_anonymous_header(bytes) && !class.failed && !has_magic(class, big_object_class, class.size))
        return refuse(load, "holds only link-time code (LTO), no machine code; build it without /GL");
    coff_file file;
    TRY(coff_file_open(load, &file, bytes, 0));
    if (file.symbols.failed || file.strings.failed) return refuse(load, "is cut short inside its symbols");
    out->target = file.target;
    out->cpu = file.cpu;
    out->convention = CONVENTION_WINDOWS;
    TRY(object_reserve(load, out, file.section_count, file.symbol_count));
    TRY(read_symbols(load, &file, out));
    for (size_t i = 0; i < file.section_count; i++) TRY(read_section(load, &file, out, i));
    return EBM_OK;
}

static ebm_status find_dwarf(loader *load, dwarf_sections *out, reader bytes) {
    coff_file file;
    TRY(coff_file_open(load, &file, bytes, 0));
    coff_take_dwarf(out, &file);
    return EBM_OK;
}

const container coff_container = {
    .name = "COFF object", .recognizes = recognizes, .read_object = read_object, .find_dwarf = find_dwarf};
