/* The sections of DWARF that tell of functions, variables and types, whichever container holds them. */
#pragma once

#include "binary/format/loader.h"

enum { DWARF_INFO, DWARF_SECTION_COUNT = 10 };
extern const char *const dwarf_section_names[DWARF_SECTION_COUNT];

typedef struct {
    const image_member *member; /* given: where an object has been linked, or NULL */
    cpu_kind cpu;
    calling_convention convention;
    bool has_addresses;                   /* those in it are the image's */
    reader contents[DWARF_SECTION_COUNT]; /* expanded and relocated; empty for one that the file lacks */
} dwarf_sections;

/* Where a section belongs, or NULL if it is of no use or has come before. */
reader *dwarf_section_for(dwarf_sections *sections, const char *name);

/* A container's hook. What it copies lives in the loader's scratch arena. */
typedef ebm_status dwarf_finder(loader *load, dwarf_sections *out, reader file);
dwarf_finder elf_find_dwarf, macho_find_dwarf;
