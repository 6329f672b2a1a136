/* Linked Mach-O files: programs, libraries and bundles. */
#include "binary/format/container.h"
#include "binary/format/macho_file.h"
#include "binary/format/unwind.h"

#include <string.h>

static void add_symbols(loader *load, const macho_file *file) {
    for (size_t i = 0; i < file->symbol_count; i++) {
        object_symbol symbol = macho_symbol(load, file, i);
        if (symbol.kind == SYMBOL_DEFINED) loader_add_variable(load, symbol.value, 0, symbol.name);
        if (symbol.mark == MARKS_NOTHING) continue;
        /* Apple's strip leaves this placeholder where it takes a name away. */
        const char *name = strcmp(symbol.name, "<redacted>") == 0 ? NULL : symbol.name;
        loader_add_start(load, symbol.mark == MARKS_FUNCTION ? symbol.binding : SOURCE_HINT,
                         (image_start){.address = symbol.value, .name = name});
    }
}

static void read_linker_tables(loader *load, const macho_file *file) {
    reader from = macho_table(file, COMMAND_FUNCTION_STARTS, 0, 1);
    for (uint64_t address = file->base, step; (step = read_uleb(&from));)
        loader_add_start(load, SOURCE_UNWIND, (image_start){.address = address += step});
    for (from = macho_table(file, COMMAND_DATA_IN_CODE, 0, 1); reader_left(&from) >= 8; read_u16(&from)) {
        uint64_t address = file->base + read_u32(&from);
        loader_add_mapping(load, address, true);
        loader_add_mapping(load, address + read_u16(&from), false);
    }
    uint64_t entry = peek_integer(file->commands[COMMAND_MAIN], 0, 8);
    if (entry) loader_add_entry(load, load->out->entry = file->base + entry);
}

static void read_section_table(loader *load, const macho_file *file, const macho_section *section) {
    image_range table = {section->address, section->size};
    /* The linker's own list is complete, and LLD before 15 copies frames without relocating them. */
    bool has_list = file->commands[COMMAND_FUNCTION_STARTS].size;
    if (!has_list && strcmp(section->name, "__eh_frame") == 0) read_eh_frame(load, table);
    if (section->type == SECTION_INITIALIZERS || section->type == SECTION_TERMINATORS) read_function_array(load, table);
    if (section->type != SECTION_INITIALIZER_OFFSETS || !loader_spend(load, section->contents.size)) return;
    for (reader from = section->contents; reader_left(&from) >= 4;)
        loader_add_entry(load, file->base + read_u32(&from));
}

static void note_name_tables(name_tables *out, const macho_file *file) {
    enum { EXPORTS_IN_DYLD_INFO = 32 };
    out->export_trie = macho_table(file, COMMAND_EXPORT_TRIE, 0, 1);
    if (!out->export_trie.size) out->export_trie = macho_table(file, COMMAND_DYLD_INFO, EXPORTS_IN_DYLD_INFO, 1);
    out->lists_functions = peek_integer(macho_table(file, COMMAND_FUNCTION_STARTS, 0, 1), 0, 1);
    for (const macho_section *section = file->sections; section < file->sections + file->section_count; section++) {
        image_range table = {section->address, section->size};
        if (strcmp(section->name, "__objc_classlist") == 0) out->objc_classes = table;
        if (strcmp(section->name, "__objc_catlist") == 0) out->objc_categories = table;
        if (strcmp(section->name, "__module_info") == 0) out->objc_modules = table;
    }
}

static ebm_status load_macho(loader *load, reader bytes) {
    enum { CIPHER_OFFSET = 8 };
    macho_file file;
    TRY(macho_file_open(load, &file, bytes));
    if (file.type == MACHO_DEBUG_FILE) return refuse(load, DEBUG_FILE_REFUSAL);
    if (peek_integer(file.commands[file.cpu.pointer_size == 4 ? COMMAND_ENCRYPTION : COMMAND_ENCRYPTION_64],
                     CIPHER_OFFSET, 4))
        return refuse(load, "is encrypted; decrypt it first");
    TRY(loader_set_cpu(load, file.cpu));
    load->out->base = file.base;
    load->out->system = SYSTEM_DARWIN;
    load->out->position_independent = file.cpu.pointer_size == 8;
    load->identity = file.commands[COMMAND_UUID];
    load->adds_underscore = true;
    for (const macho_section *section = file.sections; section < file.sections + file.section_count; section++)
        if (section->is_loaded)
            loader_add_segment(load, section->address, section->size, section->contents.bytes, section->flags);
    loader_settle_segments(load);
    macho_apply_fixups(load, &file);
    if (loader_takes(load, EXTRA_SYMBOLS)) add_symbols(load, &file);
    read_linker_tables(load, &file);
    note_name_tables(&load->tables, &file);
    for (size_t i = 0; i < file.section_count; i++) read_section_table(load, &file, &file.sections[i]);
    return EBM_OK;
}

static ebm_status read_debug_file(loader *load, reader bytes) {
    macho_file file;
    TRY(macho_file_open(load, &file, bytes));
    image_range code =
        file.section_count ? (image_range){file.sections->address, file.sections->size} : (image_range){0};
    TRY(loader_check_debug_file(load, file.cpu, file.commands[COMMAND_UUID], code));
    add_symbols(load, &file);
    return EBM_OK;
}

ebm_status macho_find_dwarf(loader *load, dwarf_sections *out, reader bytes) {
    macho_file file;
    TRY(macho_file_open(load, &file, bytes));
    out->cpu = file.cpu;
    /* An object's are its own, so its functions are found by their names. */
    out->has_addresses = !out->member;
    for (size_t i = 0; i < file.section_count; i++) {
        reader *place = dwarf_section_for(out, file.sections[i].name);
        if (place) *place = file.sections[i].contents;
    }
    return EBM_OK;
}

static bool recognizes(reader file) {
    return !macho_header(file).failed;
}

const container macho_container = {.name = "Mach-O",
                                   .recognizes = recognizes,
                                   .load = load_macho,
                                   .read_debug_file = read_debug_file,
                                   .find_dwarf = macho_find_dwarf};
