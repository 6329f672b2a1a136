/* Reads the rows of a function list: `nm` output, or a table exported from Ghidra or IDA. */
#ifndef EBM_FORMAT_LIST_ROWS_H
#define EBM_FORMAT_LIST_ROWS_H

#include "format/loader.h"

typedef struct {
    uint64_t address, size;
    const char *name; /* as written */
    bool is_data;     /* nm says so, which on PPC64 may mean a function's descriptor */
} list_row;

typedef ARRAY(list_row) list_rows;

/* Errors name the line. */
ebm_status list_rows_read(loader *load, list_rows *out, reader text);

#endif
