/* ELF relocatable objects, which include kernel modules. */
#include "binary/format/container.h"
#include "binary/format/elf_file.h"

#include <string.h>

static ebm_status read_section(loader *load, const elf_file *file, size_t index, object_section *out) {
    static const char *const small[] = {".toc", ".toc1", ".tocbss", ".sdata*", ".sbss*", ".lit4", ".lit8", NULL};
    const elf_section *section = &file->sections[index];
    if (!elf_section_is_loaded(section)) return EBM_OK;
    if (section->contents.failed && section->header.sh_type != SHT_NOBITS)
        return refuse(load, "is cut short inside section %zu", index);
    *out = (object_section){
        .bytes = section->contents.bytes,
        .size = section->header.sh_size,
        .alignment = section->header.sh_addralign,
        .flags = elf_section_flags(file, section),
        .is_loaded = true,
        .is_small = is_among(section->name, small),
        .holds_literals = elf_section_holds_literals(section),
        .holds_descriptors = file->has_descriptors && strcmp(section->name, ".opd") == 0,
        .read_starts = elf_section_starts(file, section),
    };
    loader_spend(load, section->contents.size);
    return EBM_OK;
}

static ebm_status read_relocations(loader *load, const elf_file *file, const elf_section *table, object *out) {
    if (table->header.sh_info >= out->section_count) return EBM_OK;
    object_section *section = &out->sections[table->header.sh_info];
    if (!section->is_loaded) return EBM_OK;
    reader from = table->contents;
    if (from.failed) return refuse(load, "is cut short inside its relocations");
    section->has_explicit_addends = table->header.sh_type == SHT_RELA;
    size_t count = from.size / elf_relocation_size(file, section->has_explicit_addends);
    TRY(object_reserve_relocations(load, section, count));
    for (size_t i = 0; i < count; i++) {
        elf_relocation entry = elf_read_relocation(file, &from, section->has_explicit_addends);
        object_add_relocation(out, section,
                              (object_relocation){entry.offset, entry.addend, NULL, entry.type, entry.symbol});
    }
    return EBM_OK;
}

static ebm_status convert(loader *load, const elf_file *file, object *out) {
    if (!file->section_count) return refuse(load, "is cut short before the end of its section headers");
    elf_symbols table = elf_symbol_table(file, SHT_SYMTAB);
    out->target = file->target;
    out->cpu = file->cpu;
    const cpu_traits *traits = traits_of(file->cpu);
    if (traits->read_elf_global_pointer) out->assumed_global_pointer = traits->read_elf_global_pointer(file);
    TRY(object_reserve(load, out, file->section_count, table.count));
    for (size_t i = 0; i < table.count; i++) {
        out->symbols[i] = elf_symbol(load, file, &table, i);
        if (strcmp(out->symbols[i].name, "__gnu_lto_slim") == 0) return refuse(load, LTO_REFUSAL);
    }
    for (size_t i = 0; i < file->section_count; i++) TRY(read_section(load, file, i, &out->sections[i]));
    for (const elf_section *section = file->sections; section < file->sections + file->section_count; section++)
        if (section->header.sh_type == SHT_REL || section->header.sh_type == SHT_RELA)
            TRY(read_relocations(load, file, section, out));
    return EBM_OK;
}

static bool recognizes(reader file) {
    file.big_endian = peek_integer(file, EI_DATA, 1) == ELFDATA2MSB;
    return is_elf(file) && peek_integer(file, EI_NIDENT, 2) == ET_REL;
}

static ebm_status read_object(loader *load, object *out, reader bytes) {
    elf_file file;
    ebm_status status = elf_file_open(load, &file, bytes);
    if (status == EBM_OK) status = convert(load, &file, out);
    elf_file_close(&file);
    return status;
}

const container elf_object_container = {
    .name = "ELF object", .recognizes = recognizes, .read_object = read_object, .find_dwarf = elf_find_dwarf};
