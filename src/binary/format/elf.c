/* Linked ELF files: programs and shared objects, with or without section headers. */
#include "binary/format/container.h"
#include "binary/format/dump.h"
#include "binary/format/elf_file.h"
#include "binary/format/unwind.h"

#include <string.h>

static ebm_status check_contents(loader *load, const elf_file *file) {
    if (elf_is_debug_file(file)) return refuse(load, DEBUG_FILE_REFUSAL);
    if (file->uses_sections) return EBM_OK;
    if (is_packed(file->bytes)) return refuse(load, PACKED_REFUSAL);
    if (!elf_program_header(file, PT_LOAD))
        return refuse(load, "is cut short or damaged: it has neither sections nor loadable segments");
    for (size_t i = 0; i < file->program_header_count; i++) {
        const GElf_Phdr *header = &file->program_headers[i];
        if (header->p_type == PT_LOAD && header->p_filesz &&
            reader_slice(&file->bytes, header->p_offset, header->p_filesz).failed)
            return refuse(load, "is cut short inside segment %zu", i);
    }
    return EBM_OK;
}

static void add_sections(loader *load, const elf_file *file) {
    for (const elf_section *section = file->sections; section < file->sections + file->section_count; section++) {
        unsigned flags = elf_section_flags(file, section);
        /* Stubs with no bytes are PowerPC's old .plt, whose slots become imports. */
        if (!elf_section_is_loaded(section) || (flags & SEGMENT_STUBS && !section->contents.bytes)) continue;
        loader_add_segment(load, section->header.sh_addr, section->header.sh_size, section->contents.bytes, flags);
    }
}

static uint64_t lowest_address(const loader *load, const elf_file *file) {
    uint64_t lowest = load->out->segments.count ? load->out->segments.items[0].address : 0;
    for (size_t i = 0; i < file->program_header_count; i++)
        if (file->program_headers[i].p_type == PT_LOAD) lowest = MIN(lowest, file->program_headers[i].p_vaddr);
    return lowest;
}

static uint64_t code_address(const loader *load, const elf_file *file, uint64_t address) {
    const image_segment *segment = file->has_descriptors ? image_segment_at(load->out, address) : NULL;
    return segment && !(segment->flags & SEGMENT_CODE) ? loader_pointer_at(load, address) : address;
}

static void add_symbols(loader *load, const elf_file *file, const elf_symbols *table) {
    static const char *const global_pointers[] = {".TOC.", "_gp", "__global_pointer$", NULL};
    for (size_t i = 0; i < table->count; i++) {
        object_symbol symbol = elf_symbol(load, file, table, i);
        if (symbol.kind == SYMBOL_UNDEFINED) continue;
        if (traits_of(file->cpu)->has_global_pointer && is_among(symbol.name, global_pointers))
            load->out->global_pointer = symbol.value;
        if (symbol.kind != SYMBOL_DEFINED) continue;
        image_start start = {code_address(load, file, symbol.value), symbol.size, symbol.name, false,
                             symbol.mark == MARKS_LABEL};
        if (symbol.mark == MARKS_FUNCTION) loader_add_start(load, symbol.binding, start);
        if (symbol.mark == MARKS_NOTHING && symbol.size)
            loader_add_variable(load, symbol.value, symbol.size, symbol.name);
        /* Linker scripts put untyped symbols anywhere, so one with no size only names what is found otherwise. */
        if (symbol.mark == MARKS_LABEL && !has_prefix(symbol.name, "__start_") && !has_prefix(symbol.name, "__stop_"))
            loader_add_start(load, symbol.size ? SOURCE_LABEL : SOURCE_HINT, start);
        if (symbol.mark == MARKS_CODE || symbol.mark == MARKS_DATA)
            loader_add_mapping(load, symbol.value, symbol.mark == MARKS_DATA);
    }
}

static void add_entries(loader *load, const elf_file *file) {
    const uint64_t entries[] = {file->header.e_entry, elf_dynamic_value(file, DT_INIT),
                                elf_dynamic_value(file, DT_FINI)};
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        /* Old linkers give a library the start of .text as its entry, without the Thumb bit. */
        bool is_default = i == 0 && file->header.e_type == ET_DYN && !elf_program_header(file, PT_INTERP);
        image_start start = {.address = code_address(load, file, entries[i]),
                             .mode_unknown = is_default && !(entries[i] & 1)};
        if (entries[i]) loader_add_start(load, is_default ? SOURCE_UNWIND : SOURCE_ENTRY, start);
    }
}

static void read_section_tables(loader *load, const elf_file *file) {
    for (const elf_section *section = file->sections; section < file->sections + file->section_count; section++) {
        start_table_reader *read_starts = elf_section_is_loaded(section) ? elf_section_starts(file, section) : NULL;
        if (read_starts) read_starts(load, (image_range){section->header.sh_addr, section->header.sh_size});
    }
}

static void read_header_tables(loader *load, const elf_file *file, image_range frames) {
    static const int64_t arrays[][2] = {
        {DT_INIT_ARRAY, DT_INIT_ARRAYSZ}, {DT_FINI_ARRAY, DT_FINI_ARRAYSZ}, {DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ}};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        read_function_array(
            load, (image_range){elf_dynamic_value(file, arrays[i][0]), elf_dynamic_value(file, arrays[i][1])});
    read_eh_frame(load, frames);
    const GElf_Phdr *index = traits_of(file->cpu)->has_exception_index ? elf_program_header(file, PT_ARM_EXIDX) : NULL;
    if (index) read_exidx(load, (image_range){index->p_vaddr, index->p_filesz});
}

static reader find_build_id(reader notes) {
    while (reader_left(&notes)) {
        uint32_t name_size = read_u32(&notes), size = read_u32(&notes), type = read_u32(&notes);
        bool is_build_id = type == NT_GNU_BUILD_ID && has_magic(notes, "GNU", sizeof "GNU");
        read_bytes(&notes, align_up(name_size, 4));
        if (is_build_id) return reader_slice(&notes, notes.position, size);
        read_bytes(&notes, align_up(size, 4));
    }
    return (reader){0};
}

reader elf_build_id(loader *load, const elf_file *file) {
    const elf_section *section = elf_section_named(file, ".note.gnu.build-id");
    reader found = section ? find_build_id(section->contents) : (reader){0};
    for (size_t i = 0; !found.size && i < file->program_header_count; i++) {
        const GElf_Phdr *header = &file->program_headers[i];
        reader notes = reader_slice(&file->bytes, header->p_offset, header->p_filesz);
        if (header->p_type == PT_NOTE && loader_spend(load, notes.size)) found = find_build_id(notes);
    }
    return found;
}

static ebm_status fill_image(loader *load, elf_file *file) {
    image *out = load->out;
    if (elf_has_code_section(file) && !loader_takes(load, EXTRA_SECTIONS)) {
        file->section_count = 0;
        file->cpu.thumb_only = false;
    }
    TRY(loader_set_cpu(load, file->cpu));
    TRY(elf_read_dynamic(load, file));
    bool uses_sections = file->uses_sections;
    if (!uses_sections) out->extras &= ~(unsigned)EXTRA_SECTIONS;
    TRY(check_contents(load, file));
    image_range frames = {0};
    if (uses_sections)
        add_sections(load, file);
    else
        frames = elf_carve_segments(load, file);
    loader_settle_segments(load);
    out->base = lowest_address(load, file);
    bool relocates_code = traits_of(file->cpu)->relocates_code && elf_dynamic_value(file, DT_FLAGS) & DF_TEXTREL;
    out->position_independent = file->header.e_type == ET_DYN && !relocates_code;
    load->identity = elf_build_id(load, file);

    elf_relocate(load, file);
    elf_symbols symbols = elf_symbol_table(file, SHT_SYMTAB);
    if (symbols.count && loader_takes(load, EXTRA_SYMBOLS)) add_symbols(load, file, &symbols);
    add_symbols(load, file, &file->dynamic_symbols);
    const elf_section *packed = elf_section_named(file, ".gnu_debugdata");
    if (packed) load->tables.packed_symbols = packed->contents;
    if (file->target->finish_elf) file->target->finish_elf(load, file);
    dump_undo_shift(load, file->shift ? file->shift : file->header.e_type == ET_DYN ? dump_find_shift(load) : 0);
    add_entries(load, file);
    out->entry = code_address(load, file, file->header.e_entry);
    out->system = elf_system(file);
    if (uses_sections)
        read_section_tables(load, file);
    else
        read_header_tables(load, file, frames);
    return EBM_OK;
}

static ebm_status add_debug_symbols(loader *load, elf_file *file) {
    const elf_section *text = elf_section_named(file, ".text");
    image_range code = text ? (image_range){text->header.sh_addr, text->header.sh_size} : (image_range){0};
    TRY(loader_check_debug_file(load, file->cpu, elf_build_id(load, file), code));
    elf_symbols symbols = elf_symbol_table(file, SHT_SYMTAB);
    add_symbols(load, file, &symbols);
    return EBM_OK;
}

static ebm_status with_file(loader *load, reader bytes, ebm_status (*use)(loader *, elf_file *)) {
    elf_file file;
    ebm_status status = elf_file_open(load, &file, bytes);
    if (status == EBM_OK) status = use(load, &file);
    elf_file_close(&file);
    return status;
}

static ebm_status load_elf(loader *load, reader bytes) {
    return with_file(load, bytes, fill_image);
}

static ebm_status read_debug_file(loader *load, reader bytes) {
    return with_file(load, bytes, add_debug_symbols);
}

const container elf_container = {.name = "ELF",
                                 .recognizes = is_elf,
                                 .load = load_elf,
                                 .read_debug_file = read_debug_file,
                                 .find_dwarf = elf_find_dwarf};
