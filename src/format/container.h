/* The kinds of file that ebm reads. Errors give the cause alone; image_load adds the file's name. */
#ifndef EBM_FORMAT_CONTAINER_H
#define EBM_FORMAT_CONTAINER_H

#include "format/object.h"

typedef struct {
    const char *name;
    bool (*recognizes)(reader file);
    /* A container has exactly one of these two. */
    ebm_status (*load)(loader *load, reader file);
    ebm_status (*read_object)(loader *load, object *out, reader file);
    /* Adds the function symbols of a separate debug file. May be NULL. */
    ebm_status (*read_debug_file)(loader *load, reader file);
} container;

extern const container elf_object_container, elf_container, archive_container;

/* NULL if no container recognizes the file. */
const container *container_find(reader file);
/* Loads a whole file, or a slice of a universal one. */
ebm_status container_load(loader *load, reader file);

/* Why a file in a well-known format cannot be read, or NULL if it is in none. */
const char *refusal_for(reader file);
bool is_bitcode(reader file);
#define LTO_REFUSAL "holds only LTO bitcode, no machine code; build it with -ffat-lto-objects or without -flto"

#endif
