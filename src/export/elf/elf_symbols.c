/* The symbol table of a copy: the new symbols, then those that the file had.
 *
 * The new ones are local, so that an object links as it did before and two may share a name. Local symbols must come
 * first, so the old ones move up, and whatever refers to one by its number is renumbered. */
#include <string.h>

#include "base/escape.h"
#include "export/elf/elf_draft.h"
#include "jobs/name/results.h"

enum { SHT_LLVM_ADDRSIG = 0x6fff4c03, MAX_RELOCATION_SYMBOL_32 = 0xffffff, MAX_NAME = 16 << 10 };

typedef struct {
    elf_draft *draft;
    named_file *matched;
    const elf_section *old; /* the table to start from, or NULL */
    writer entries, names;
    map present; /* hashes of the names of the old table's functions */
    bool has_mappings;
    uint32_t added;
} symbol_table;

static unsigned entry_size(const elf_draft *draft) {
    return draft->cpu.pointer_size == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);
}

static void put_symbol(symbol_table *table, GElf_Sym symbol) {
    const elf_draft *draft = table->draft;
    unsigned word = draft->cpu.pointer_size;
    draft_put(draft, &table->entries, 4, symbol.st_name);
    if (word == 4) draft_put(draft, &table->entries, word, symbol.st_value);
    if (word == 4) draft_put(draft, &table->entries, word, symbol.st_size);
    draft_put(draft, &table->entries, 1, symbol.st_info);
    draft_put(draft, &table->entries, 1, symbol.st_other);
    draft_put(draft, &table->entries, 2, symbol.st_shndx);
    if (word == 8) draft_put(draft, &table->entries, word, symbol.st_value);
    if (word == 8) draft_put(draft, &table->entries, word, symbol.st_size);
}

/* `symbol` has the image's address for its value. */
static void add_symbol(symbol_table *table, const char *name, GElf_Sym symbol) {
    const code_place *place = named_file_place(table->matched, symbol.st_value);
    if (!place) return;
    symbol.st_value += place->value - place->address;
    symbol.st_shndx = (uint16_t)place->section;
    symbol.st_name = (uint32_t)table->names.count;
    char shown[MAX_NAME + 1];
    text_defuse(shown, sizeof shown, name);
    write_bytes(&table->names, shown, strlen(shown) + 1);
    put_symbol(table, symbol);
    table->added++;
}

/* On PPC64 ELFv2, callers in the same file skip the two instructions that compute r2. A debugger must know that to stop
 * them. */
static uint8_t local_entry(const named_file *matched, uint64_t address) {
    enum { ADDIS_R2_R12 = 0x3c4c, LIS_R2 = 0x3c40, ADDI_R2_R2 = 0x3842, EIGHT_BYTES_IN = 3 << STO_PPC64_LOCAL_BIT };
    uint64_t first, second;
    if (!matched->is_elf || matched->file.cpu.pointer_size != 8 || !traits_of(matched->file.cpu)->local_entry ||
        matched->file.has_descriptors || !image_read(matched->loaded, address, 4, &first) ||
        !image_read(matched->loaded, address + 4, 4, &second))
        return 0;
    return (first >> 16 == ADDIS_R2_R12 || first >> 16 == LIS_R2) && second >> 16 == ADDI_R2_R2 ? EIGHT_BYTES_IN : 0;
}

static uint64_t name_key(const char *name) {
    return hash_bytes(name, strlen(name), 0);
}

static void add_functions(symbol_table *table) {
    const named_file *matched = table->matched;
    const code_place *last_place = NULL;
    for (size_t i = 0; i < matched->analysed->function_count; i++) {
        const program_function *function = &matched->analysed->functions[i];
        uint64_t address = named_file_address(matched, i);
        const code_place *place = named_file_place(matched, address);
        bool is_thumb = named_file_is_thumb(matched, i);
        /* Without these, tools decode an unnamed function in the mode of the named one before it. */
        if (traits_of(matched->loaded->cpu)->has_modes && !table->has_mappings &&
            (!i || place != last_place || is_thumb != named_file_is_thumb(matched, i - 1)))
            add_symbol(table, is_thumb ? "$t" : "$a", (GElf_Sym){.st_value = address});
        last_place = place;
        const char *name = named_file_name(matched, i);
        if (!name || (name == function->name && map_get(&table->present, name_key(name)) != MAP_ABSENT)) continue;
        uint8_t odd_mode = elf_variant_marks[matched->loaded->cpu.variant].other;
        add_symbol(table, name,
                   (GElf_Sym){.st_info = GELF_ST_INFO(STB_LOCAL, STT_FUNC),
                              .st_other = local_entry(matched, address) | (function->entry != address ? odd_mode : 0),
                              .st_value = address + is_thumb,
                              .st_size = function->size});
    }
}

static void add_variables(symbol_table *table) {
    array_each (each, &table->matched->results->variables)
        if (!each->is_stated || !table->old)
            add_symbol(table, each->shown.name,
                       (GElf_Sym){.st_info = GELF_ST_INFO(STB_LOCAL, STT_OBJECT),
                                  .st_value = each->address,
                                  .st_size = each->shown.size});
}

/* Tools read the dynamic symbols only where there are no others, so a new table starts from those. */
static ebm_status read_old_table(symbol_table *table) {
    const elf_file *file = &table->matched->file;
    loader *load = &table->matched->load;
    if (!table->draft->keeps_sections) return EBM_OK;
    uint32_t type = elf_section_of_type(file, SHT_SYMTAB) ? SHT_SYMTAB : SHT_DYNSYM;
    elf_symbols symbols = elf_symbol_table(file, type);
    const elf_section *old = elf_section_of_type(file, type);
    if (!symbols.count || !symbols.names.size || old->header.sh_info > symbols.count ||
        file->sections[old->header.sh_link].header.sh_type != SHT_STRTAB)
        return type == SHT_SYMTAB ? refuse(load, "has a damaged symbol table; strip it first") : EBM_OK;
    table->old = old;
    write_bytes(&table->names, symbols.names.bytes, symbols.names.size);
    for (size_t i = 0; i < symbols.count; i++) {
        object_symbol symbol = elf_symbol(load, file, &symbols, i);
        table->has_mappings |= symbol.mark == MARKS_CODE;
        if (symbol.kind == SYMBOL_DEFINED && symbol.mark != MARKS_NOTHING)
            map_put(&table->present, name_key(symbol.name), 0);
    }
    return table->present.failed ? fail_memory(load->error) : loader_check(load);
}

static ebm_status renumber_relocations(const symbol_table *table, const elf_section *section) {
    elf_draft *draft = table->draft;
    loader *load = &table->matched->load;
    bool is_narrow = draft->cpu.pointer_size == 4, big_endian = draft->cpu.big_endian;
    size_t size = elf_relocation_size(&table->matched->file, section->header.sh_type == SHT_RELA);
    /* The number is the upper 24 or 32 bits of the second word. MIPS64 has it first in either byte order. */
    unsigned width = is_narrow ? 3 : 4, within = draft->cpu.pointer_size;
    if (!big_endian) within += is_narrow ? 1 : traits_of(draft->cpu)->has_compound_relocations ? 0 : 4;
    if (section->contents.failed || !loader_spend(load, section->contents.size))
        return refuse(load, "has damaged relocations");
    for (size_t i = 0; i < section->contents.size / size; i++) {
        uint64_t offset = section->header.sh_offset + i * size + within;
        uint64_t symbol = peek_integer(table->matched->file.bytes, offset, width);
        if (is_narrow && symbol + table->added > MAX_RELOCATION_SYMBOL_32)
            return fail(load->error, EBM_TOO_LARGE, "its copy would have more symbols than a relocation can name");
        if (symbol) store_integer(draft->bytes.items + offset, width, big_endian, symbol + table->added);
    }
    return EBM_OK;
}

static ebm_status renumber(const symbol_table *table, size_t table_index) {
    const elf_file *file = &table->matched->file;
    for (size_t i = 1; table->added && i < file->section_count; i++) {
        GElf_Shdr *header = &table->draft->sections.items[i];
        if (header->sh_link != table_index || header->sh_flags & SHF_ALLOC) continue;
        if (header->sh_type == SHT_REL || header->sh_type == SHT_RELA)
            TRY(renumber_relocations(table, &file->sections[i]));
        else if (header->sh_type == SHT_GROUP)
            header->sh_info += table->added;
        else if (header->sh_type == SHT_LLVM_ADDRSIG)
            header->sh_link = 0; /* which tells a linker that it is out of date */
        else
            return refuse(&table->matched->load, "has a section of the unknown type %#x that refers to its symbols",
                          header->sh_type);
    }
    return EBM_OK;
}

static ebm_status write_table(symbol_table *table) {
    elf_draft *draft = table->draft;
    const elf_section *old = table->old;
    unsigned size = entry_size(draft);
    array_push(&table->names, 0);
    put_symbol(table, (GElf_Sym){0});
    add_functions(table);
    add_variables(table);
    if (old) write_bytes(&table->entries, old->contents.bytes + size, (old->contents.size / size - 1) * size);

    bool replaces = old && old->header.sh_type == SHT_SYMTAB;
    size_t names = replaces
                       ? old->header.sh_link
                       : draft_add_section(draft, ".strtab", (GElf_Shdr){.sh_type = SHT_STRTAB, .sh_addralign = 1});
    size_t index = replaces ? (size_t)(old - table->matched->file.sections)
                            : draft_add_section(draft, ".symtab", (GElf_Shdr){.sh_type = SHT_SYMTAB});
    draft_fill_section(draft, names, &table->names);
    draft_fill_section(draft, index, &table->entries);
    if (draft->sections.failed || draft->bytes.failed) return fail_memory(table->matched->load.error);
    GElf_Shdr *header = &draft->sections.items[index];
    header->sh_link = (uint32_t)names;
    header->sh_info = table->added + MAX(old ? old->header.sh_info : 0, 1);
    header->sh_addralign = draft->cpu.pointer_size;
    header->sh_entsize = size;
    return replaces ? renumber(table, index) : EBM_OK;
}

ebm_status draft_add_symbols(elf_draft *draft, named_file *matched) {
    symbol_table table = {.draft = draft, .matched = matched};
    ebm_status status = read_old_table(&table);
    if (status == EBM_OK) status = write_table(&table);
    array_free(&table.entries);
    array_free(&table.names);
    map_free(&table.present);
    return status;
}
