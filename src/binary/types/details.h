/* What a known program says of its functions and variables, besides the functions' names. It comes from DWARF, the
 * symbols for data, and a function list. */
#pragma once

#include "binary/describe/program.h"
#include "binary/types/types.h"

typedef struct {
    type_id type;
    const char *source_file;         /* or NULL */
    const char *prototype, *comment; /* as an analyst wrote them, or NULL */
} function_details;

/* How a variable starts out, in a form that does not depend on byte order or on the size of a pointer. */
typedef enum { CONTENT_ZEROS, CONTENT_BYTES, CONTENT_POINTERS, CONTENT_STRINGS, CONTENT_KIND_COUNT } content_kind;

typedef struct {
    uint64_t place; /* as a profile has it */
    uint64_t size;
    const char *name;
    type_id type;
    content_kind content;
    uint32_t content_hash;
} variable_details;

typedef struct {
    type_table types;
    ARRAY(function_details) functions; /* for each function, or empty */
    ARRAY(variable_details) variables; /* by place */
    arena memory;
} program_details;

/* The result borrows from the program, and needs details_free even after a failure. DWARF that is damaged, or lies
 * partly in another file, only makes for fewer details. */
ebm_status details_read(program_details *out, const program *analysed, const input *source,
                        const ebm_observer *observer, ebm_error *error);
void details_free(program_details *details);

/* False for a name such as `f.isra.0` or `f.part.1`. */
bool keeps_arguments(const char *name);

/* contents.c */

/* Fills in the content of a variable that has its size. */
void content_describe(variable_details *variable, const image *loaded, uint64_t address);
/* Whether another build, whose pointers may not be of the size `word`, has that content at an address. */
bool content_fits(const variable_details *variable, unsigned word, const image *loaded, uint64_t address);
