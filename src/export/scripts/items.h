/* The functions and variables that a script names, in one shape. */
#pragma once

#include "binary/types/types.h"
#include "export/named_file.h"

enum { MAX_NOTE = 4400 };

typedef struct {
    uint64_t address, offset; /* as named_file has them */
    uint64_t size;
    const char *name;
    type_id type;
    const char *declaration; /* or NULL */
    char note[MAX_NOTE];     /* a line with its library and confidence, and then any comment; spelled out */
} script_item;

/* Functions come first, under their own numbers. An object's variables are left out. */
size_t script_item_count(const named_file *matched);
/* False for a function that gets no name. */
bool script_item_at(script_item *out, const named_file *matched, size_t number);
