/* PE32 and PE32+ images. */
#include "binary/format/carve.h"
#include "binary/format/coff_file.h"
#include "binary/format/container.h"
#include "binary/format/dump.h"
#include "binary/format/unwind.h"

#include <stdio.h>
#include <string.h>

typedef enum {
    EXPORTS = 0,
    IMPORTS = 1,
    RESOURCES = 2,
    EXCEPTIONS = 3,
    BASE_RELOCATIONS = 5,
    DEBUG_RECORDS = 6,
    THREAD_STORAGE = 9,
    LOAD_CONFIGURATION = 10,
    IMPORT_SLOTS = 12,
    DELAYED_IMPORTS = 13,
    MANAGED_CODE = 14,
} directory_index;

enum { SIGNATURE_POINTER = 0x3c, SIGNATURE_SIZE = 4, MAX_SECTIONS = 1024 };

typedef struct {
    loader *load;
    coff_file coff;
    uint64_t base;
    uint64_t shift; /* how far a loader has moved the addresses in its tables */
    uint32_t entry; /* relative to the base */
    reader directories;
    bool is_dump; /* it was saved from memory, so each section's offset is its address */
} pe_file;

/* One DLL's imports. Addresses are relative to the base. */
typedef struct {
    uint32_t name, names, slots;
    uint64_t bias; /* what to take from an entry of `names` to make it relative too */
} import_list;

typedef void import_visitor(const pe_file *file, import_list list, void *context);

/* Relative to the base. */
static image_range directory(const pe_file *file, directory_index index) {
    uint64_t address = peek_integer(file->directories, (uint64_t)index * 8, 4);
    return (image_range){address, address ? peek_integer(file->directories, (uint64_t)index * 8 + 4, 4) : 0};
}

static uint64_t memory_size(const coff_section *section) {
    return section->memory_size ? section->memory_size : section->file_size;
}

static reader section_contents(const pe_file *file, const coff_section *section) {
    const reader *bytes = &file->coff.bytes;
    /* A dump may stop early, and it holds whatever was unpacked into a section. */
    if (file->is_dump) {
        uint64_t offset = MIN(section->address, bytes->size);
        return reader_slice(bytes, offset, MIN(memory_size(section), bytes->size - offset));
    }
    uint64_t size = MIN(section->file_size, memory_size(section));
    return reader_slice(bytes, size ? section->file_offset : 0, size);
}

/* The file's own bytes, from a relative address to the end of its section. Unlike the image's, these are not cut. */
static reader bytes_at(const pe_file *file, uint64_t address) {
    const coff_section *sections = file->coff.sections;
    bool is_affordable = loader_spend(file->load, file->coff.section_count / 8);
    for (size_t i = 0; address && is_affordable && i < file->coff.section_count; i++) {
        reader contents = section_contents(file, &sections[i]);
        uint64_t offset = address - sections[i].address;
        if (offset < contents.size) return reader_slice(&contents, offset, contents.size - offset);
    }
    return (reader){.failed = true};
}

static void each_import_list(const pe_file *file, import_visitor *visit, void *context) {
    for (reader from = bytes_at(file, directory(file, IMPORTS).address);;) {
        import_list list = {.names = read_u32(&from)};
        read_u64(&from);
        list.name = read_u32(&from);
        list.slots = read_u32(&from);
        if (!list.name || !list.slots) break;
        if (!list.names) list.names = list.slots;
        visit(file, list, context);
    }
    for (reader from = bytes_at(file, directory(file, DELAYED_IMPORTS).address);;) {
        /* Before Visual C++ 7, these were whole addresses. */
        import_list list = {.bias = read_u32(&from) & 1 ? 0 : file->base};
        list.name = (uint32_t)(read_u32(&from) - list.bias);
        read_u32(&from);
        list.slots = (uint32_t)(read_u32(&from) - list.bias);
        uint32_t names = read_u32(&from);
        list.names = (uint32_t)(names - list.bias);
        if (!read_bytes(&from, 12) || !names) break;
        visit(file, list, context);
    }
}

static void mark_slots(const pe_file *file, import_list list, void *context) {
    unsigned size = file->coff.cpu.pointer_size;
    image_range usual = directory(file, IMPORT_SLOTS);
    if (list.slots - usual.address < usual.size) return;
    reader names = bytes_at(file, list.names);
    while (read_integer(&names, size) && loader_spend(file->load, size)) continue;
    carving_add(context, file->base + list.slots, names.position, SEGMENT_CONSTANT | SEGMENT_POINTERS);
}

/* An import by number is named `LIBRARY.dll#NUMBER`. */
static const char *ordinal_name(const pe_file *file, import_list list, uint16_t ordinal) {
    char name[96];
    snprintf(name, sizeof name, "%.80s#%u", loader_string(file->load, bytes_at(file, list.name), 0), ordinal);
    return loader_text(file->load, name, strlen(name));
}

static void bind_slots(const pe_file *file, import_list list, void *context) {
    (void)context;
    enum { HINT_SIZE = 2 };
    unsigned size = file->coff.cpu.pointer_size;
    reader names = bytes_at(file, list.names);
    for (uint64_t slot = file->base + list.slots, entry; (entry = read_integer(&names, size)); slot += size) {
        if (!loader_spend(file->load, size)) return;
        /* Where the names share the slots, a dump has addresses in their place. */
        const char *name = entry >> 16 == UINT64_C(1) << (size * 8 - 17)
                               ? ordinal_name(file, list, (uint16_t)entry)
                               : loader_string(file->load, bytes_at(file, entry - list.bias), HINT_SIZE);
        if (*name || !file->is_dump) loader_put_pointer(file->load, slot, loader_import(file->load, name));
    }
}

static bool holds_entry(const pe_file *file, image_range range) {
    return file->entry && file->entry - range.address < range.size;
}

/* A loader takes no notice of a section's name, and without DEP it runs any section. */
static ebm_status add_section(const pe_file *file, const carving *carve, const coff_section *section, unsigned mixed) {
    image_range memory = {section->address, memory_size(section)};
    unsigned flags = coff_section_flags(section);
    bool is_entered = holds_entry(file, memory);
    if (is_entered && !(flags & SEGMENT_CODE)) {
        loader_doubt(file->load, "ignored the flags of the section that holds its entry point, and took it for code");
        flags = SEGMENT_CODE | SEGMENT_CONSTANT;
    }
    if (!(flags & SEGMENT_CODE) && (has_prefix(section->name, ".debug") || has_prefix(section->name, ".zdebug")))
        return EBM_OK;
    if (!is_entered && strcmp(section->name, ".idata") == 0) flags = SEGMENT_METADATA;
    reader contents = section_contents(file, section);
    if (contents.failed ||
        (file->is_dump && flags & SEGMENT_CODE && contents.size < MIN(memory.size, section->file_size)))
        return refuse(file->load, "is cut short inside section %td", section - file->coff.sections + 1);
    memory.address += file->base;
    carving_cut(file->load, carve, memory, contents, flags & SEGMENT_CODE ? flags | mixed : flags);
    return EBM_OK;
}

static ebm_status add_sections(const pe_file *file) {
    static const directory_index tables[] = {IMPORT_SLOTS, EXPORTS, RESOURCES, EXCEPTIONS, BASE_RELOCATIONS};
    const coff_section *sections = file->coff.sections, *end = sections + file->coff.section_count;
    carving carve = {0};
    each_import_list(file, mark_slots, &carve);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        image_range table = directory(file, tables[i]);
        unsigned flags = tables[i] == IMPORT_SLOTS ? SEGMENT_CONSTANT | SEGMENT_POINTERS : SEGMENT_METADATA;
        if (holds_entry(file, table))
            loader_doubt(file->load, "ignored a data directory that covers its entry point");
        else
            carving_add(&carve, file->base + table.address, table.size, flags);
    }
    /* With no section for constants, the linker has merged them into the code. */
    unsigned mixed = SEGMENT_MIXED;
    for (const coff_section *section = sections; section < end; section++)
        if (strcmp(section->name, ".rdata") == 0) mixed = 0;
    for (const coff_section *section = sections; section < end; section++)
        TRY(add_section(file, &carve, section, mixed));
    loader_settle_segments(file->load);
    return EBM_OK;
}

static void note_pointers(const pe_file *file) {
    enum { BLOCK_HEADER_SIZE = 8, WHOLE_32 = 3, WHOLE_64 = 10 };
    image_range table = directory(file, BASE_RELOCATIONS);
    reader from = loader_read_range(file->load, (image_range){file->base + table.address, table.size});
    while (reader_left(&from)) {
        uint32_t page = read_u32(&from), size = read_u32(&from);
        for (uint32_t done = BLOCK_HEADER_SIZE; done < size && !from.failed; done += 2) {
            uint16_t entry = read_u16(&from);
            if (entry >> 12 == (file->coff.cpu.pointer_size == 4 ? WHOLE_32 : WHOLE_64))
                loader_note_pointer(file->load, file->base + page + (entry & 0xfff));
        }
    }
}

/* Forwarders and data lie outside the code, so they make no starts. */
static void add_exports(const pe_file *file) {
    enum { COUNTS_OFFSET = 20 };
    reader header = bytes_at(file, directory(file, EXPORTS).address);
    reader_seek(&header, COUNTS_OFFSET);
    uint32_t count = read_u32(&header), name_count = read_u32(&header);
    reader addresses = bytes_at(file, read_u32(&header)), names = bytes_at(file, read_u32(&header));
    reader ordinals = bytes_at(file, read_u32(&header));
    for (uint64_t i = 0; i < MIN(count, addresses.size / 4); i++)
        loader_add_entry(file->load, file->base + peek_integer(addresses, i * 4, 4));
    for (uint64_t i = 0; i < MIN(name_count, MIN(names.size / 4, ordinals.size / 2)); i++) {
        image_start start = {.address = file->base + peek_integer(addresses, (uint64_t)read_u16(&ordinals) * 4, 4)};
        start.name = loader_string(file->load, bytes_at(file, read_u32(&names)), 0);
        loader_add_start(file->load, SOURCE_GLOBAL, start);
    }
}

/* It starts with its own size. */
static reader load_configuration(const pe_file *file) {
    reader rest = bytes_at(file, directory(file, LOAD_CONFIGURATION).address);
    return reader_slice(&rest, 0, peek_integer(rest, 0, 4));
}

/* An ARM64EC image says that it is for x86-64, and only its CHPEMetadataPointer tells otherwise. An ARM64X image has
 * one too, but says ARM64, and its headers describe its plain ARM64 half. */
static ebm_status check_not_hybrid(const pe_file *file) {
    enum { CHPE_METADATA_32 = 124, CHPE_METADATA_64 = 200 };
    unsigned size = file->coff.cpu.pointer_size;
    if (!traits_of(file->coff.cpu)->is_first_on_windows ||
        !peek_integer(load_configuration(file), size == 4 ? CHPE_METADATA_32 : CHPE_METADATA_64, size))
        return EBM_OK;
    return coff_refuse_hybrid(file->load, size == 4 ? COFF_CHPE_X86 : COFF_ARM64EC);
}

/* The load configuration holds each table's address, then its length. */
static void add_listed_functions(const pe_file *file, reader configuration, uint64_t offset, uint64_t entry_size) {
    unsigned size = file->coff.cpu.pointer_size;
    reader table = bytes_at(file, peek_integer(configuration, offset, size) - file->shift - file->base);
    uint64_t count = MIN(peek_integer(configuration, offset + size, size), table.size / entry_size);
    for (uint64_t i = 0; i < count; i++) {
        image_start start = {.address = file->base + peek_integer(table, i * entry_size, 4)};
        loader_add_start(file->load, SOURCE_UNWIND, start);
    }
}

static void add_callbacks(const pe_file *file) {
    uint64_t size = file->coff.cpu.pointer_size;
    uint64_t list = peek_integer(bytes_at(file, directory(file, THREAD_STORAGE).address), 3 * size, (unsigned)size);
    reader callbacks = loader_read_at(file->load, list - file->shift);
    for (uint64_t address; (address = read_integer(&callbacks, (unsigned)size));) loader_add_entry(file->load, address);

    reader configuration = load_configuration(file);
    uint64_t safe_handlers = size == 4 ? 64 : 96, guarded_targets = safe_handlers + 4 * size;
    uint64_t guard_flags = peek_integer(configuration, guarded_targets + 2 * size, 4);
    add_listed_functions(file, configuration, safe_handlers, 4);
    add_listed_functions(file, configuration, guarded_targets, 4 + (guard_flags >> 28));
}

static void add_symbols(const pe_file *file) {
    for (size_t i = 0; i < file->coff.symbol_count; i++) {
        coff_symbol entry = coff_read_symbol(file->load, &file->coff, i);
        i += entry.extra_records;
        if (entry.symbol.kind != SYMBOL_DEFINED) continue;
        uint64_t address = file->base + file->coff.sections[entry.symbol.section].address + entry.symbol.value;
        loader_add_variable(file->load, address, 0, entry.symbol.name);
        if (entry.symbol.mark == MARKS_NOTHING) continue;
        loader_add_start(file->load, entry.symbol.mark == MARKS_FUNCTION ? entry.symbol.binding : SOURCE_HINT,
                         (image_start){.address = address, .name = entry.symbol.name});
    }
}

static void read_unwind_tables(const pe_file *file) {
    enum { SEARCHED_BYTES = 128 };
    image_range table = directory(file, EXCEPTIONS);
    read_pdata(file->load, (image_range){file->base + table.address, table.size});
    for (size_t i = 0; i < file->coff.section_count; i++) {
        const coff_section *section = &file->coff.sections[i];
        /* A long name is among the symbols' strings, which are not loaded. */
        reader opening = section_contents(file, section);
        opening.size = MIN(opening.size, SEARCHED_BYTES);
        if (coff_section_starts(section) == read_eh_frame || (!*section->name && eh_frame_seek(&opening)))
            read_eh_frame(file->load,
                          (image_range){file->base + section->address, section_contents(file, section).size});
    }
}

/* The GUID and age in the CodeView record, which name the program's PDB. */
static reader pdb_identity(const pe_file *file) {
    enum {
        ENTRY_SIZE = 28,
        TYPE_OFFSET = 12,
        ADDRESS_OFFSET = 20,
        PLACE_OFFSET = 24,
        CODEVIEW = 2,
        IDENTITY_SIZE = 20
    };
    image_range table = directory(file, DEBUG_RECORDS);
    reader entries = bytes_at(file, table.address);
    for (uint64_t at = 0; at + ENTRY_SIZE <= MIN(table.size, entries.size); at += ENTRY_SIZE) {
        if (peek_integer(entries, at + TYPE_OFFSET, 4) != CODEVIEW) continue;
        reader record = bytes_at(file, peek_integer(entries, at + ADDRESS_OFFSET, 4));
        if (record.failed) record = reader_from(file->coff.bytes, peek_integer(entries, at + PLACE_OFFSET, 4));
        return has_magic(record, "RSDS", 4) ? reader_slice(&record, 4, IDENTITY_SIZE) : (reader){0};
    }
    return (reader){0};
}

static bool is_library_name(reader from) {
    enum { MIN_LENGTH = 3, MAX_LENGTH = 255 };
    size_t length = 0;
    uint8_t letter;
    while ((letter = read_u8(&from)) >= ' ' && letter <= '~' && length <= MAX_LENGTH) length++;
    return !letter && length >= MIN_LENGTH;
}

/* How many of the tables that a loader reads look right. */
static unsigned count_sound_tables(const pe_file *file) {
    enum { NAME_OFFSET = 12 };
    unsigned count = 0;
    for (directory_index index = EXPORTS; index <= IMPORTS; index++)
        count += is_library_name(
            bytes_at(file, peek_integer(bytes_at(file, directory(file, index).address), NAME_OFFSET, 4)));
    image_range table = directory(file, BASE_RELOCATIONS);
    reader block = bytes_at(file, table.address);
    uint32_t page = read_u32(&block), size = read_u32(&block);
    return count + (page % DUMP_PAGE_SIZE == 0 && size > block.position && size <= table.size && size % 2 == 0);
}

/* With no tables to go by, a dump shows by the zeros between the headers and the first section. */
static bool has_blank_opening(const pe_file *file) {
    const coff_section *first = file->coff.sections;
    if (!file->coff.section_count || !first->file_size || first->file_offset >= first->address) return false;
    reader gap = reader_slice(&file->coff.bytes, first->file_offset, first->address - first->file_offset);
    while (reader_left(&gap))
        if (read_u8(&gap)) return false;
    return !gap.failed;
}

static void find_layout(pe_file *file) {
    pe_file dump = *file;
    dump.is_dump = true;
    unsigned on_disk = count_sound_tables(file), in_memory = count_sound_tables(&dump);
    if (in_memory <= on_disk && (on_disk || !has_blank_opening(file))) return;
    file->is_dump = true;
    file->coff.symbol_count = 0;
    loader_doubt(file->load, DUMP_NOTICE);
}

/* Windows reads whole sectors and maps whole pages, which lets a header misplace a section or hide its end. */
static void round_section(const pe_file *file, coff_section *section) {
    enum { FILE_ALIGNMENT_OFFSET = 36, SECTOR_SIZE = 512 };
    if (!section->file_offset) section->file_size = 0;
    if (peek_integer(file->coff.optional_header, FILE_ALIGNMENT_OFFSET, 4) < SECTOR_SIZE) return;
    if (section->file_size && section->file_offset % SECTOR_SIZE) {
        loader_doubt(file->load, "ignored the low bits of a section's offset, as Windows does");
        section->file_offset -= section->file_offset % SECTOR_SIZE;
    }
    uint64_t size = memory_size(section), mapped = align_up(size, DUMP_PAGE_SIZE);
    if (size < section->file_size &&
        holds_entry(file, (image_range){section->address + size, MIN(mapped, section->file_size) - size})) {
        loader_doubt(file->load, "ignored the size of a section that ends before its entry point");
        section->memory_size = (uint32_t)MIN(mapped, section->file_size);
    }
}

static ebm_status open_file(loader *load, pe_file *file, reader bytes) {
    enum { MAGIC_32 = 0x10b, MAGIC_64 = 0x20b, ENTRY_OFFSET = 16 };
    *file = (pe_file){.load = load};
    TRY(coff_file_open(load, &file->coff, bytes, peek_integer(bytes, SIGNATURE_POINTER, 4) + SIGNATURE_SIZE));
    if (file->coff.section_count > MAX_SECTIONS)
        return fail(load->error, EBM_TOO_LARGE, "has more than the limit of %d sections", MAX_SECTIONS);
    reader header = file->coff.optional_header;
    bool is_wide = file->coff.cpu.pointer_size == 8;
    if (read_u16(&header) != (is_wide ? MAGIC_64 : MAGIC_32)) return refuse(load, "has a damaged PE header");
    file->base = is_wide ? peek_integer(header, 24, 8) : peek_integer(header, 28, 4);
    file->entry = (uint32_t)peek_integer(header, ENTRY_OFFSET, 4);
    reader_seek(&header, is_wide ? 108 : 92);
    uint64_t count = read_u32(&header);
    file->directories = reader_slice(&header, header.position, MIN(count * 8, reader_left(&header)));
    return EBM_OK;
}

static ebm_status load_pe(loader *load, reader bytes) {
    enum { MANAGED_FLAGS_OFFSET = 16, ONLY_BYTECODE = 1 };
    pe_file file;
    TRY(open_file(load, &file, bytes));
    for (size_t i = 0; i < file.coff.section_count; i++) round_section(&file, &file.coff.sections[i]);
    find_layout(&file);
    /* A packed program has unpacked itself by the time that it is saved. */
    if (is_packed(bytes) && !file.is_dump) return refuse(load, PACKED_REFUSAL);
    if (peek_integer(bytes_at(&file, directory(&file, MANAGED_CODE).address), MANAGED_FLAGS_OFFSET, 4) & ONLY_BYTECODE)
        return refuse(load, "holds only .NET bytecode, an unsupported CPU");
    TRY(check_not_hybrid(&file));
    TRY(loader_set_cpu(load, file.coff.cpu));
    load->out->base = file.base;
    load->out->convention = CONVENTION_WINDOWS;
    load->adds_underscore = coff_adds_underscore(&file.coff);
    load->identity = pdb_identity(&file);
    TRY(add_sections(&file));
    note_pointers(&file);
    file.shift = dump_find_shift(load);
    dump_undo_shift(load, file.shift);
    each_import_list(&file, bind_slots, NULL);
    load->out->entry = file.base + file.entry;
    loader_add_entry(load, load->out->entry);
    add_exports(&file);
    add_callbacks(&file);
    if (file.coff.symbol_count && loader_takes(load, EXTRA_SYMBOLS)) add_symbols(&file);
    read_unwind_tables(&file);
    return EBM_OK;
}

static ebm_status read_debug_file(loader *load, reader bytes) {
    pe_file file;
    TRY(open_file(load, &file, bytes));
    image_range code = {0};
    if (file.coff.section_count)
        code = (image_range){file.base + file.coff.sections->address, memory_size(file.coff.sections)};
    TRY(loader_check_debug_file(load, file.coff.cpu, (reader){0}, code));
    add_symbols(&file);
    return EBM_OK;
}

static ebm_status find_dwarf(loader *load, dwarf_sections *out, reader bytes) {
    pe_file file;
    TRY(open_file(load, &file, bytes));
    coff_take_dwarf(out, &file.coff);
    out->has_addresses = true;
    return EBM_OK;
}

/* A file that ends before its signature is taken for a PE file that is cut short. */
static bool recognizes(reader file) {
    enum { USUAL_HEADERS_SIZE = 1024 };
    reader signature = reader_slice(&file, peek_integer(file, SIGNATURE_POINTER, 4), SIGNATURE_SIZE);
    bool is_cut = file.size < SIGNATURE_POINTER + 4 || (signature.failed && file.size < USUAL_HEADERS_SIZE);
    return has_magic(file, "MZ", 2) && (is_cut || has_magic(signature, "PE\0\0", SIGNATURE_SIZE));
}

const container pe_container = {.name = "PE",
                                .recognizes = recognizes,
                                .load = load_pe,
                                .read_debug_file = read_debug_file,
                                .find_dwarf = find_dwarf};
