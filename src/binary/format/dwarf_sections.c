/* Picks out the sections of DWARF, and expands and relocates those of an ELF file. */
#include "binary/format/dwarf_sections.h"

#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "binary/format/elf_file.h"

const char *const dwarf_section_names[DWARF_SECTION_COUNT] = {
    ".debug_info",     ".debug_abbrev", ".debug_str",    ".debug_str_offsets", ".debug_line",
    ".debug_line_str", ".debug_addr",   ".debug_ranges", ".debug_rnglists",    ".debug_types"};

/* Mach-O starts a name with two underscores, and cuts it short. GCC marks what it writes for the link-time optimiser.
 */
reader *dwarf_section_for(dwarf_sections *sections, const char *name) {
    enum { MACHO_NAME_SIZE = 16 };
    bool is_macho = has_prefix(name, "__");
    if (has_prefix(name, ".gnu.debuglto_")) name += strlen(".gnu.debuglto_");
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
        if (is_macho ? strncmp(name + 2, dwarf_section_names[i] + 1, MACHO_NAME_SIZE - 2) == 0
                     : strcmp(name, dwarf_section_names[i]) == 0)
            return sections->contents[i].size ? NULL : &sections->contents[i];
    return NULL;
}

/* A copy that may be changed. It is empty if the section is damaged. */
static reader expand(loader *load, const elf_file *file, const elf_section *section) {
    enum { ZSTD_COMPRESSION = 2, BYTES_PER_STEP = 8 };
    reader from = section->contents;
    if (!(section->header.sh_flags & SHF_COMPRESSED)) {
        if (!loader_spend(load, from.size)) return (reader){0};
        from.bytes = arena_copy(&load->scratch, from.bytes, from.size, 1);
        return from.bytes ? from : (reader){0};
    }
    unsigned word = file->cpu.pointer_size;
    uint32_t method = read_u32(&from);
    reader_seek(&from, word);
    uint64_t size = read_integer(&from, word);
    read_integer(&from, word);
    size_t packed_size = reader_left(&from);
    const uint8_t *packed = read_bytes(&from, packed_size);
    bool is_sound = packed && size <= MAX_FILE_SIZE && loader_spend(load, size / BYTES_PER_STEP);
    uint8_t *bytes = is_sound ? arena_new(&load->scratch, size, 1) : NULL;
    uLongf made = size;
    errno = 0;
    if (bytes && method == ZSTD_COMPRESSION)
        made = ZSTD_decompress(bytes, size, packed, packed_size);
    else if (!bytes || method != ELFCOMPRESS_ZLIB || uncompress(bytes, &made, packed, packed_size) != Z_OK)
        made = 0;
    load->out_of_memory |= made != size && errno == ENOMEM;
    return (reader){.bytes = bytes, .size = made == size ? size : 0, .big_endian = from.big_endian};
}

/* DWARF holds only plain words. Each is zero or its own addend until it is relocated, so adding serves every CPU. */
static void relocate(loader *load, const elf_file *file, const elf_section *table, reader to,
                     const image_member *member) {
    const elf_symbols symbols = elf_symbol_table(file, SHT_SYMTAB);
    reader from = table->contents;
    for (loader_spend(load, from.size); reader_left(&from) && !load->exhausted;) {
        elf_relocation entry = elf_read_relocation(file, &from, table->header.sh_type == SHT_RELA);
        const relocation_rule *rule = machine_rule(file->target, entry.type);
        if (from.failed || !rule || rule->target != TO_SYMBOL || rule->origin != FROM_ZERO) continue;
        if (rule->field != &field_32 && rule->field != &field_64) continue;
        uint8_t *word = (uint8_t *)reader_slice(&to, entry.offset, rule->field->size).bytes;
        if (!word) continue;
        object_symbol symbol = elf_symbol(load, file, &symbols, entry.symbol);
        uint64_t value = symbol.value + entry.addend;
        if (member && symbol.kind == SYMBOL_DEFINED && symbol.section < member->section_count)
            value += member->section_addresses[symbol.section];
        if (rule->action == SUBTRACT_FROM_FIELD) value = -value;
        value += load_integer(word, rule->field->size, to.big_endian);
        store_integer(word, rule->field->size, to.big_endian, value);
    }
}

static ebm_status take_sections(loader *load, dwarf_sections *out, const elf_file *file) {
    bool is_object = file->header.e_type == ET_REL;
    out->cpu = file->cpu;
    out->has_addresses = !is_object || out->member;
    const elf_section *taken[DWARF_SECTION_COUNT] = {0}, *end = file->sections + file->section_count;
    for (const elf_section *section = file->sections; section < end; section++) {
        reader *place = dwarf_section_for(out, section->name);
        if (!place || section->contents.failed || section->header.sh_flags & SHF_GROUP) continue;
        bool is_ready = !is_object && !(section->header.sh_flags & SHF_COMPRESSED);
        *place = is_ready ? section->contents : expand(load, file, section);
        taken[place - out->contents] = section;
    }
    for (const elf_section *table = file->sections; is_object && table < end; table++)
        for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
            if ((table->header.sh_type == SHT_REL || table->header.sh_type == SHT_RELA) && taken[i] &&
                table->header.sh_info == (size_t)(taken[i] - file->sections))
                relocate(load, file, table, out->contents[i], out->member);
    return loader_check(load);
}

ebm_status elf_find_dwarf(loader *load, dwarf_sections *out, reader bytes) {
    elf_file file;
    ebm_status status = elf_file_open(load, &file, bytes);
    if (status == EBM_OK) status = take_sections(load, out, &file);
    elf_file_close(&file);
    return status;
}
