/* An ELF file that is being written. It only grows at its end, so whatever a loader reads stays where it was.
 * Running out of memory is sticky, and draft_finish checks it. */
#pragma once

#include "base/writer.h"
#include "export/named_file.h"

typedef struct {
    cpu_kind cpu;
    GElf_Ehdr header;
    bool keeps_sections; /* they are the file's own, under their old numbers */
    writer bytes;
    ARRAY(GElf_Shdr) sections;
    writer section_names; /* replaces the contents of section e_shstrndx, unless it is empty */
} elf_draft;

/* Appends an integer in the file's byte order. */
void draft_put(const elf_draft *draft, writer *to, unsigned size, uint64_t value);
/* Pads the file to a multiple of 8 bytes, and yields its size. */
uint64_t draft_align(elf_draft *draft);
/* Yields its index. */
size_t draft_add_section(elf_draft *draft, const char *name, GElf_Shdr header);
/* Appends a section's new contents, and points its header at them. */
void draft_fill_section(elf_draft *draft, size_t section, const writer *contents);
/* Appends the section headers, and rewrites the file's header. */
ebm_status draft_finish(elf_draft *draft, ebm_error *error);
void draft_free(elf_draft *draft);

/* In elf_sections.c: fills a zeroed draft with the named file's bytes and sections. It adds the places that are
 * missing.
 */
void draft_begin(elf_draft *draft, named_file *matched);
/* In elf_symbols.c. */
ebm_status draft_add_symbols(elf_draft *draft, named_file *matched);
/* In elf_dwarf.c. */
void draft_add_dwarf(elf_draft *draft, const named_file *matched);
