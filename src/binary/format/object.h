/* A relocatable object of any container, as the linker wants it. Its arrays live in the loader's scratch arena. */
#pragma once

#include "binary/format/machine.h"

/* What linked objects count image-relative addresses from. The first object lies a little above it. */
#define LINK_BASE UINT64_C(0x4d300000)

typedef struct {
    uint64_t offset;
    uint64_t addend;             /* explicit, whatever the container does; it wraps */
    const relocation_rule *rule; /* NULL for one that is not applied */
    uint32_t type, symbol;
} object_relocation;

typedef struct object_section {
    const uint8_t *bytes; /* NULL for zero-filled memory */
    uint64_t size, alignment;
    unsigned flags;         /* SEGMENT_... */
    bool is_loaded;         /* the rest is meaningless without this */
    bool is_small;          /* is reached from the global pointer */
    bool holds_literals;    /* which Xtensa code reaches only backwards */
    bool holds_descriptors; /* PPC64's .opd */
    bool has_explicit_addends;
    start_table_reader *read_starts; /* or NULL */
    object_relocation *relocations;
    size_t relocation_count;
    uint64_t address; /* set by the linker */
} object_section;

typedef enum {
    SYMBOL_ABSOLUTE,
    SYMBOL_DEFINED,
    SYMBOL_UNDEFINED,
    SYMBOL_COMMON,
    SYMBOL_IMPORT_SLOT, /* `__imp_NAME`: a slot that holds NAME */
    SYMBOL_GLOBAL_POINTER,
} symbol_kind;

typedef enum { MARKS_NOTHING, MARKS_FUNCTION, MARKS_LABEL, MARKS_CODE, MARKS_DATA } symbol_mark;

typedef struct object_symbol {
    const char *name; /* as the command line reports it */
    uint64_t value;   /* from the start of its section, with the Thumb bit */
    uint64_t size;
    uint32_t section;
    symbol_kind kind;
    symbol_mark mark;
    start_source binding; /* SOURCE_LOCAL, SOURCE_WEAK or SOURCE_GLOBAL */
    uint8_t local_entry;  /* how far into a PPC64 function its neighbours enter it */

    bool needs_veneer; /* a jump to it must change mode, so it gets an import although it is defined here */

    /* Set by the linker. */
    bool is_descriptor;
    uint64_t address, import_address;
} object_symbol;

typedef struct object {
    const char *name; /* NULL outside an archive */
    reader contents;
    const machine_type *target;
    cpu_kind cpu;
    calling_convention convention;
    bool is_import_stub;             /* it only says that a DLL defines a symbol */
    uint64_t assumed_global_pointer; /* MIPS: what the assembler took gp to be */
    object_section *sections;
    object_symbol *symbols;
    size_t section_count, symbol_count;
} object;

/* Allocates zeroed sections and symbols. */
ebm_status object_reserve(loader *load, object *out, size_t section_count, size_t symbol_count);
/* Makes room for a section's relocations, which object_add_relocation then adds. */
ebm_status object_reserve_relocations(loader *load, object_section *section, size_t count);
/* Finds the rule and any implicit addend. Drops a relocation that is out of bounds, and then returns NULL. */
object_relocation *object_add_relocation(const object *owner, object_section *section, object_relocation relocation);
/* A `prepare` for the CPUs whose words hold an addend besides the one in the record. */
void object_add_stored_addends(loader *load, const object *owner, object_section *section);
void object_retype(const object *owner, object_relocation *relocation, uint32_t type);

/* Gives the objects addresses, resolves their symbols and adds them to the image. All have the image's CPU. */
ebm_status link_objects(loader *load, object *objects, size_t count);
