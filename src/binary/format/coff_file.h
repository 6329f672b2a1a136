/* What PE images and COFF objects share: the file header, sections and symbols. */
#pragma once

#include "binary/format/dwarf_sections.h"
#include "binary/format/object.h"

enum { COFF_HEADER_SIZE = 20, COFF_SECTION_SIZE = 40 };
/* Machines whose files hold both ARM64 and x86 code. */
enum { COFF_CHPE_X86 = 0x3a64, COFF_ARM64EC = 0xa641, COFF_ARM64X = 0xa64e };

typedef struct {
    const char *name;
    uint32_t memory_size, address, file_size, file_offset, relocation_offset, relocation_count, characteristics;
} coff_section;

typedef struct {
    reader bytes, optional_header, symbols, strings;
    const machine_type *target;
    cpu_kind cpu;
    bool is_big; /* section numbers take 32 bits */
    coff_section *sections;
    size_t section_count, symbol_count;
} coff_file;

typedef struct {
    object_symbol symbol; /* its section counts from 0 */
    unsigned extra_records;
    uint32_t fallback; /* for a weak symbol, one more than the index of its default; else 0 */
} coff_symbol;

/* NULL for any other machine. */
const char *coff_hybrid_name(uint64_t number);
ebm_status coff_refuse_hybrid(loader *load, uint64_t number);
/* `offset` is that of the file header. */
ebm_status coff_file_open(loader *load, coff_file *out, reader bytes, uint64_t offset);
unsigned coff_section_flags(const coff_section *section);
/* NULL unless the section lists functions. */
start_table_reader *coff_section_starts(const coff_section *section);
coff_symbol coff_read_symbol(loader *load, const coff_file *file, size_t index);
/* An object's offsets within DWARF need no relocation. Its addresses do, so they are not used. */
void coff_take_dwarf(dwarf_sections *out, const coff_file *file);
bool coff_adds_underscore(const coff_file *file);
