/* The sections of a copy: the file's own, or new ones after the image's segments. Symbols need sections to lie in. */
#include <string.h>

#include "binary/format/unwind.h"
#include "export/elf/elf_draft.h"

static void begin_section_names(elf_draft *draft) {
    array_each (section, &draft->sections) section->sh_name = 0;
    if (draft->sections.count)
        array_push(&draft->section_names, 0);
    else
        draft_add_section(draft, "", (GElf_Shdr){0});
    draft->header.e_shstrndx =
        (uint16_t)draft_add_section(draft, ".shstrtab", (GElf_Shdr){.sh_type = SHT_STRTAB, .sh_addralign = 1});
}

static void keep_sections(elf_draft *draft, const elf_file *file) {
    for (size_t i = 0; i < file->section_count; i++) array_push(&draft->sections, file->sections[i].header);
    size_t index = file->header.e_shstrndx;
    const elf_section *names = index < file->section_count ? &file->sections[index] : NULL;
    const elf_section *symbols = elf_section_of_type(file, SHT_SYMTAB);
    if (!names || names->header.sh_type != SHT_STRTAB || names->contents.failed) {
        begin_section_names(draft);
    } else if (!symbols || symbols->header.sh_link != index) {
        /* Otherwise the symbols keep their names in it too, and no section is added. */
        write_bytes(&draft->section_names, names->contents.bytes, names->contents.size);
        array_push(&draft->section_names, 0);
    }
}

static void add_segment(elf_draft *draft, named_file *matched, const image_segment *segment, uint64_t offset) {
    bool is_code = segment->flags & SEGMENT_CODE, is_constant = segment->flags & (SEGMENT_CONSTANT | SEGMENT_METADATA);
    const char *name = is_code ? ".text" : !segment->bytes ? ".bss" : is_constant ? ".rodata" : ".data";
    const GElf_Shdr header = {.sh_type = segment->bytes ? SHT_PROGBITS : SHT_NOBITS,
                              .sh_flags = SHF_ALLOC | (is_code       ? SHF_EXECINSTR
                                                       : is_constant ? 0
                                                                     : SHF_WRITE),
                              .sh_addr = segment->address,
                              .sh_offset = offset,
                              .sh_size = segment->size,
                              .sh_addralign = 1};
    size_t section = draft_add_section(draft, name, header);
    array_push(&matched->places, (code_place){segment->address, segment->size, offset, segment->address, section});
}

static uint64_t file_offset(const elf_file *file, uint64_t address) {
    const uint8_t *bytes = elf_bytes_at(file, address).bytes;
    return bytes ? (uint64_t)(bytes - file->bytes.bytes) : 0;
}

/* Yields its index, or 0 if the file does not hold it. */
static uint32_t add_table(elf_draft *draft, const elf_file *file, const char *name, image_range range,
                          GElf_Shdr header) {
    if (!range.size || elf_bytes_at(file, range.address).size < range.size) return 0;
    header.sh_flags = SHF_ALLOC;
    header.sh_addr = range.address;
    header.sh_offset = file_offset(file, range.address);
    header.sh_size = range.size;
    header.sh_addralign = 1;
    return (uint32_t)draft_add_section(draft, name, header);
}

static image_range range_of(const elf_file *file, uint32_t type) {
    const GElf_Phdr *header = elf_program_header(file, type);
    return header ? (image_range){header->p_vaddr, header->p_filesz} : (image_range){0};
}

/* Once a file has sections, gdb and readelf look for these among them, by name. */
static void add_tables(elf_draft *draft, const elf_file *file) {
    const GElf_Shdr plain = {.sh_type = SHT_PROGBITS};
    add_table(draft, file, ".interp", range_of(file, PT_INTERP), plain);
    image_range strings = {elf_dynamic_value(file, DT_STRTAB), elf_dynamic_value(file, DT_STRSZ)};
    const GElf_Shdr dynamic = {.sh_type = SHT_DYNAMIC,
                               .sh_link =
                                   add_table(draft, file, ".dynstr", strings, (GElf_Shdr){.sh_type = SHT_STRTAB}),
                               .sh_entsize = 2 * (uint64_t)file->cpu.pointer_size};
    if (dynamic.sh_link) add_table(draft, file, ".dynamic", range_of(file, PT_DYNAMIC), dynamic);
    if (traits_of(file->cpu)->has_exception_index)
        add_table(draft, file, ".ARM.exidx", range_of(file, PT_ARM_EXIDX), plain);
    uint64_t index = range_of(file, PT_GNU_EH_FRAME).address;
    uint64_t frames = index ? eh_frame_address(file->cpu, elf_bytes_at(file, index), index) : 0;
    if (frames)
        add_table(draft, file, ".eh_frame", (image_range){frames, eh_frame_size(elf_bytes_at(file, frames))}, plain);
}

static void make_sections(elf_draft *draft, named_file *matched) {
    begin_section_names(draft);
    array_each (segment, &matched->loaded->segments)
        if (!(segment->flags & SEGMENT_METADATA))
            add_segment(draft, matched, segment, file_offset(&matched->file, segment->address));
    add_tables(draft, &matched->file);
}

static GElf_Ehdr wrapper_header(cpu_kind cpu) {
    bool is_wide = cpu.pointer_size == 8;
    return (GElf_Ehdr){.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, is_wide ? ELFCLASS64 : ELFCLASS32,
                                   cpu.big_endian ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT},
                       .e_type = ET_EXEC,
                       .e_machine = traits_of(cpu)->elf_header[is_wide].machine,
                       .e_version = EV_CURRENT,
                       .e_flags = traits_of(cpu)->elf_header[is_wide].flags | elf_variant_marks[cpu.variant].flags,
                       .e_ehsize = is_wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr),
                       .e_phentsize = is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)};
}

static void put_program_header(elf_draft *draft, const GElf_Shdr *section) {
    unsigned word = draft->cpu.pointer_size;
    uint32_t flags = PF_R | (section->sh_flags & SHF_WRITE ? PF_W : 0) | (section->sh_flags & SHF_EXECINSTR ? PF_X : 0);
    const uint64_t words[] = {section->sh_offset, section->sh_addr, section->sh_addr,
                              section->sh_type == SHT_NOBITS ? 0 : section->sh_size, section->sh_size};
    draft_put(draft, &draft->bytes, 4, PT_LOAD);
    if (word == 8) draft_put(draft, &draft->bytes, 4, flags);
    for (size_t i = 0; i < COUNT_OF(words); i++) draft_put(draft, &draft->bytes, word, words[i]);
    if (word == 4) draft_put(draft, &draft->bytes, 4, flags);
    draft_put(draft, &draft->bytes, word, 1);
    draft->header.e_phnum++;
}

static void wrap_image(elf_draft *draft, named_file *matched) {
    static const uint8_t room[sizeof(Elf64_Ehdr)];
    draft->header = wrapper_header(draft->cpu);
    write_bytes(&draft->bytes, room, sizeof room);
    begin_section_names(draft);
    array_each (segment, &matched->loaded->segments) {
        add_segment(draft, matched, segment, draft_align(draft));
        if (segment->bytes) write_bytes(&draft->bytes, segment->bytes, segment->size);
    }
    draft->header.e_phoff = draft_align(draft);
    array_each (section, &draft->sections)
        if (section->sh_flags & SHF_ALLOC) put_program_header(draft, section);
}

void draft_begin(elf_draft *draft, named_file *matched) {
    draft->cpu = matched->loaded->cpu;
    if (matched->is_elf) {
        draft->header = matched->file.header;
        write_bytes(&draft->bytes, matched->file.bytes.bytes, matched->file.bytes.size);
        draft->keeps_sections = matched->is_object || matched->places.count;
    }
    if (draft->keeps_sections)
        keep_sections(draft, &matched->file);
    else if (matched->is_elf)
        make_sections(draft, matched);
    else
        wrap_image(draft, matched);
    draft->sections.failed |= matched->places.failed;
}
