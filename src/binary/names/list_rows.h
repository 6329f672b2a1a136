/* Reads the rows of a function list: what nm or objdump prints, a linker's map, or a table from Ghidra or IDA. */
#pragma once

#include "base/text.h"
#include "binary/format/loader.h"

typedef struct {
    uint64_t address, size;
    const char *name;                /* as written */
    const char *scope;               /* from a Namespace column, or NULL */
    bool is_symbol;                  /* it comes from a symbol table, not from a disassembler */
    bool is_data;                    /* nm says so; on PPC64 it may be a function's descriptor */
    bool lacks_underscore;           /* it is written without the one that the file's compilers add */
    const char *prototype, *comment; /* or NULL */
} list_row;

typedef ARRAY(list_row) list_rows;

/* Errors name the line. */
ebm_status list_rows_read(loader *load, list_rows *out, reader text);
/* In list_symbols.c: the same for a list with no header. */
ebm_status list_read_symbols(loader *load, list_rows *out, line_reader lines);
/* Hexadecimal, perhaps as `0x401000`, `401000h` or `ram:00401000`. */
bool list_read_address(span text, uint64_t *out);
