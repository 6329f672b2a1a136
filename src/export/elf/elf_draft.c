/* Assembles the bytes of an ELF copy. */
#include "export/elf/elf_draft.h"

#include <string.h>

void draft_put(const elf_draft *draft, writer *to, unsigned size, uint64_t value) {
    uint8_t bytes[sizeof value];
    size = MIN(size, (unsigned)sizeof bytes);
    store_integer(bytes, size, draft->cpu.big_endian, value);
    write_bytes(to, bytes, size);
}

uint64_t draft_align(elf_draft *draft) {
    draft_put(draft, &draft->bytes, (unsigned)(-draft->bytes.count % 8), 0);
    return draft->bytes.count;
}

size_t draft_add_section(elf_draft *draft, const char *name, GElf_Shdr header) {
    header.sh_name = (uint32_t)draft->section_names.count;
    write_bytes(&draft->section_names, name, strlen(name) + 1);
    array_push(&draft->sections, header);
    return draft->sections.count - 1;
}

void draft_fill_section(elf_draft *draft, size_t section, const writer *contents) {
    draft->bytes.failed |= contents->failed;
    if (section >= draft->sections.count) return;
    draft->sections.items[section].sh_offset = draft_align(draft);
    draft->sections.items[section].sh_size = contents->count;
    write_bytes(&draft->bytes, contents->items, contents->count);
}

typedef struct {
    unsigned size;
    uint64_t value;
} field;

static void put_fields(const elf_draft *draft, writer *to, const field *fields, size_t count) {
    for (size_t i = 0; i < count; i++) draft_put(draft, to, fields[i].size, fields[i].value);
}

static void put_section_header(elf_draft *draft, const GElf_Shdr *header) {
    unsigned word = draft->cpu.pointer_size;
    const field fields[] = {{4, header->sh_name},      {4, header->sh_type},      {word, header->sh_flags},
                            {word, header->sh_addr},   {word, header->sh_offset}, {word, header->sh_size},
                            {4, header->sh_link},      {4, header->sh_info},      {word, header->sh_addralign},
                            {word, header->sh_entsize}};
    put_fields(draft, &draft->bytes, fields, COUNT_OF(fields));
}

static void put_file_header(const elf_draft *draft, writer *to) {
    const GElf_Ehdr *header = &draft->header;
    unsigned word = draft->cpu.pointer_size;
    const field fields[] = {{2, header->e_type},     {2, header->e_machine},   {4, header->e_version},
                            {word, header->e_entry}, {word, header->e_phoff},  {word, header->e_shoff},
                            {4, header->e_flags},    {2, header->e_ehsize},    {2, header->e_phentsize},
                            {2, header->e_phnum},    {2, header->e_shentsize}, {2, header->e_shnum},
                            {2, header->e_shstrndx}};
    write_bytes(to, header->e_ident, EI_NIDENT);
    put_fields(draft, to, fields, COUNT_OF(fields));
}

ebm_status draft_finish(elf_draft *draft, ebm_error *error) {
    if (draft->section_names.count) draft_fill_section(draft, draft->header.e_shstrndx, &draft->section_names);
    draft->header.e_shoff = draft_align(draft);
    draft->header.e_shnum = (uint16_t)draft->sections.count;
    draft->header.e_shentsize = draft->cpu.pointer_size == 4 ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr);
    array_each (section, &draft->sections) put_section_header(draft, section);
    if (draft->bytes.failed || draft->sections.failed || draft->section_names.failed) return fail_memory(error);
    if (draft->bytes.count > UINT32_MAX) return fail(error, EBM_TOO_LARGE, "its copy would be larger than 4 GiB");
    writer start = {.items = draft->bytes.items, .capacity = draft->bytes.count};
    put_file_header(draft, &start);
    return EBM_OK;
}

void draft_free(elf_draft *draft) {
    array_free(&draft->bytes);
    array_free(&draft->sections);
    array_free(&draft->section_names);
}
