/* Reads functions, variables and their types from DWARF, through libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/format/dwarf_sections.h"
#include "binary/types/types.h"

/* A function or a variable. It lives only while it is visited. */
typedef struct {
    Dwarf_Die die;
    bool is_function, is_declaration, has_address;
    uint64_t address;
    const char *name; /* its symbol's, or NULL */
} dwarf_entity;

typedef struct {
    const char *name;
    uint32_t outer; /* or MAP_ABSENT */
} dwarf_scope;

typedef struct dwarf_reading dwarf_reading;
struct dwarf_reading {
    type_table types;
    void (*visit)(dwarf_reading *from, dwarf_entity *entity);
    void *user;

    ARRAY(dwarf_entity) entities;
    ARRAY(dwarf_scope) scopes;
    map scope_by_entry, type_by_entry;
    ARRAY(struct dwarf_aggregate) unfilled;
};

/* dwarf_walk.c: visits each entity, and leaves the table laid out. It fails only for lack of memory. The caller begins
 * and frees the table. */
ebm_status dwarf_read(dwarf_reading *job, const dwarf_sections *sections, ebm_error *error);

/* dwarf_types.c */
struct dwarf_aggregate {
    Dwarf_Die die;
    type_id id;
};

/* NO_TYPE unless C can state it, and for a function unless C would also call it in the right way. */
type_id dwarf_type_of(dwarf_reading *job, dwarf_entity *entity);
typedef enum { LANGUAGE_C, LANGUAGE_CPP, LANGUAGE_OTHER } source_language;
source_language dwarf_language_of(Dwarf_Die *die);
