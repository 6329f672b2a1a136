/* Reads the headers and symbols that PE files and COFF objects share. */
#include "binary/format/coff_file.h"

#include "binary/format/unwind.h"

#include <string.h>

enum { NAME_SIZE = 8, SYMBOL_SIZE = 18, BIG_SYMBOL_SIZE = 20, BIG_COUNTS_OFFSET = 44 };
enum { CLASS_EXTERNAL = 2, CLASS_STATIC = 3, CLASS_WEAK = 105, TYPE_FUNCTION = 0x20 };
enum { HOLDS_CODE = 0x20, EXECUTABLE = 0x20000000 };
#define WRITABLE UINT32_C(0x80000000)

/* A long name is `/` and a decimal offset into the strings. Past 10 MB of strings it is in base 64, and is not read:
 * a section's flags then say enough. */
static const char *section_name(loader *load, const coff_file *file, const uint8_t *field) {
    const char *name = loader_text(load, (const char *)field, NAME_SIZE);
    return name[0] == '/' && name[1] != '/' ? loader_string(load, file->strings, strtoull(name + 1, NULL, 10)) : name;
}

static ebm_status read_sections(loader *load, coff_file *file, reader from, size_t count) {
    if (reader_left(&from) / COFF_SECTION_SIZE < count) return refuse(load, "is cut short inside its headers");
    file->sections = arena_new(&load->scratch, count, sizeof *file->sections);
    if (!file->sections) return fail_memory(load->error);
    for (coff_section *section = file->sections; section < file->sections + count; section++) {
        section->name = section_name(load, file, read_bytes(&from, NAME_SIZE));
        section->memory_size = read_u32(&from);
        section->address = read_u32(&from);
        section->file_size = read_u32(&from);
        section->file_offset = read_u32(&from);
        section->relocation_offset = read_u32(&from);
        read_u32(&from);
        section->relocation_count = read_u16(&from);
        read_u16(&from);
        section->characteristics = read_u32(&from);
    }
    file->section_count = count;
    return EBM_OK;
}

static void find_symbols(coff_file *file, uint64_t offset, uint64_t count) {
    uint64_t size = count * (file->is_big ? BIG_SYMBOL_SIZE : SYMBOL_SIZE);
    if (!offset) return;
    file->symbols = reader_slice(&file->bytes, offset, size);
    file->strings = reader_slice(&file->bytes, offset + size, peek_integer(file->bytes, offset + size, 4));
    file->symbol_count = file->symbols.failed ? 0 : count;
}

const char *coff_hybrid_name(uint64_t number) {
    return number == COFF_ARM64EC    ? "ARM64EC"
           : number == COFF_ARM64X   ? "ARM64X"
           : number == COFF_CHPE_X86 ? "CHPE"
                                     : NULL;
}

ebm_status coff_refuse_hybrid(loader *load, uint64_t number) {
    return refuse(load, "is for an unsupported CPU: %s, which mixes ARM64 and x86 code; use a build for one of the two",
                  coff_hybrid_name(number));
}

ebm_status coff_file_open(loader *load, coff_file *out, reader bytes, uint64_t offset) {
    *out = (coff_file){.bytes = bytes, .is_big = peek_integer(bytes, offset, 4) == 0xffff0000};
    reader from = bytes;
    reader_seek(&from, out->is_big ? offset + 6 : offset);
    uint16_t number = read_u16(&from);
    if (out->is_big) reader_seek(&from, offset + BIG_COUNTS_OFFSET);
    uint32_t section_count = out->is_big ? read_u32(&from) : read_u16(&from);
    if (!out->is_big) read_u32(&from);
    uint32_t symbol_offset = read_u32(&from), symbol_count = read_u32(&from);
    if (!out->is_big) {
        uint16_t optional_size = read_u16(&from);
        read_u16(&from);
        /* To a loader, the size says only where the sections are. */
        out->optional_header = reader_from(from, from.position);
        read_bytes(&from, optional_size);
    }
    if (from.failed) return refuse(load, "is cut short inside its headers");
    if (coff_hybrid_name(number)) return coff_refuse_hybrid(load, number);
    out->target = machine_find(FAMILY_COFF, number);
    if (!out->target) return refuse(load, "is for an unsupported CPU: COFF machine %#x", number);
    out->cpu = (cpu_kind){.family = out->target->family, .pointer_size = out->target->pointer_size};
    out->cpu.thumb_only = traits_of(out->cpu)->has_modes;
    find_symbols(out, symbol_offset, symbol_count);
    return read_sections(load, out, from, section_count);
}

unsigned coff_section_flags(const coff_section *section) {
    static const char *const metadata[] = {".pdata*", ".xdata*", ".eh_fram*", ".reloc",
                                           ".rsrc*",  ".edata",  ".gcc_exc*", NULL};
    static const char *const constants[] = {".CRT*", ".ctors*", ".dtors*", NULL};
    if (section->characteristics & (HOLDS_CODE | EXECUTABLE)) return SEGMENT_CODE | SEGMENT_CONSTANT;
    if (is_among(section->name, metadata)) return SEGMENT_METADATA;
    /* MinGW reaches data that may be in a DLL through a pointer in a section of its own. */
    if (has_prefix(section->name, ".rdata$.refptr")) return SEGMENT_CONSTANT | SEGMENT_POINTERS;
    return section->characteristics & WRITABLE && !is_among(section->name, constants) ? 0 : SEGMENT_CONSTANT;
}

start_table_reader *coff_section_starts(const coff_section *section) {
    /* A stripped image keeps eight letters of each name. */
    if (has_prefix(section->name, ".eh_fram")) return read_eh_frame;
    return has_prefix(section->name, ".pdata") ? read_pdata : NULL;
}

void coff_take_dwarf(dwarf_sections *out, const coff_file *file) {
    out->cpu = file->cpu;
    out->convention = CONVENTION_WINDOWS;
    for (const coff_section *section = file->sections; section < file->sections + file->section_count; section++) {
        reader *place = dwarf_section_for(out, section->name);
        uint32_t size = section->memory_size ? MIN(section->memory_size, section->file_size) : section->file_size;
        if (place) *place = reader_slice(&file->bytes, section->file_offset, size);
    }
}

bool coff_adds_underscore(const coff_file *file) {
    return traits_of(file->cpu)->is_first_on_windows && file->cpu.pointer_size == 4;
}

static void set_name(const coff_file *file, object_symbol *symbol, const char *name) {
    if (symbol->kind == SYMBOL_UNDEFINED && has_prefix(name, "__imp_")) {
        symbol->kind = SYMBOL_IMPORT_SLOT;
        name += strlen("__imp_");
    }
    symbol->name = coff_adds_underscore(file) && name[0] == '_' ? name + 1 : name;
    if (symbol->kind == SYMBOL_UNDEFINED && strcmp(symbol->name, "__ImageBase") == 0) {
        symbol->kind = SYMBOL_ABSOLUTE;
        symbol->value = LINK_BASE;
    }
}

coff_symbol coff_read_symbol(loader *load, const coff_file *file, size_t index) {
    reader from = file->symbols;
    reader_seek(&from, index * (file->is_big ? BIG_SYMBOL_SIZE : SYMBOL_SIZE));
    const uint8_t *field = read_bytes(&from, NAME_SIZE);
    object_symbol symbol = {.name = "", .value = read_u32(&from), .binding = SOURCE_LOCAL};
    uint32_t section = file->is_big ? read_u32(&from) : read_u16(&from);
    uint16_t type = read_u16(&from);
    uint8_t class = read_u8(&from), extra_records = read_u8(&from);
    if (from.failed) return (coff_symbol){symbol, 0, 0};
    if (class == CLASS_EXTERNAL || class == CLASS_WEAK)
        symbol.binding = class == CLASS_WEAK ? SOURCE_WEAK : SOURCE_GLOBAL;
    if (!section && symbol.binding != SOURCE_LOCAL) {
        symbol.kind = symbol.value ? SYMBOL_COMMON : SYMBOL_UNDEFINED;
        symbol.size = symbol.value;
    } else if (section && section <= file->section_count) {
        symbol.kind = SYMBOL_DEFINED;
        symbol.section = section - 1;
        if (class == CLASS_EXTERNAL) symbol.mark = MARKS_LABEL;
        if ((type & 0xf0) == TYPE_FUNCTION && (class == CLASS_EXTERNAL || class == CLASS_STATIC))
            symbol.mark = MARKS_FUNCTION;
        if (file->cpu.thumb_only && coff_section_flags(&file->sections[symbol.section]) & SEGMENT_CODE)
            symbol.value |= 1;
    }
    set_name(file, &symbol,
             load_integer(field, 4, false) ? loader_text(load, (const char *)field, NAME_SIZE)
                                           : loader_string(load, file->strings, load_integer(field + 4, 4, false)));
    /* MinGW defines a weak `f` as `.weak.f.SOMETHING`, and makes `f` fall back on that. */
    if (has_prefix(symbol.name, ".weak.")) symbol.mark = MARKS_NOTHING;
    return (coff_symbol){symbol, extra_records, class == CLASS_WEAK && extra_records ? read_u32(&from) + 1 : 0};
}
