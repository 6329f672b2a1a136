/* The matched file that names are exported for. Errors give the cause alone; the caller adds the file's name. */
#pragma once

#include "binary/describe/program.h"
#include "binary/format/elf_file.h"

/* Where a stretch of the image lies in an ELF file. Of an object, only the code has places. */
typedef struct {
    uint64_t address, size;
    uint64_t offset; /* in the file */
    uint64_t value;  /* of a symbol at its start */
    size_t section;
} code_place;

typedef struct {
    const ebm_results *results;
    const program *analysed;
    const image *loaded;
    bool is_elf, is_object;
    elf_file file;
    ARRAY(code_place) places; /* by address; empty unless the file has section headers that can be believed */
    loader load;              /* holds the error, and memory that lasts until the named file is closed */
    image empty;              /* the loader's, which uses only its memory */
} named_file;

/* Refuses archives, and objects that are not ELF. Call named_file_close whether or not this succeeds. */
ebm_status named_file_open(named_file *out, const ebm_results *results, const ebm_program *target, ebm_error *error);
void named_file_close(named_file *matched);

/* The name that the target itself gives a function, or else its hit's, or NULL. */
const char *named_file_name(const named_file *matched, size_t function);
/* A function's hit, unless the target gives it another name. */
const ebm_hit *named_file_hit(const named_file *matched, size_t function);
/* Whether it has both a hit and a name. */
bool named_file_is_matched(const named_file *matched, size_t function);
bool named_file_is_thumb(const named_file *matched, size_t function);
/* A function's address in the image, without the Thumb bit. */
uint64_t named_file_address(const named_file *matched, size_t function);
/* NULL if no section holds the address. */
const code_place *named_file_place(const named_file *matched, uint64_t address);
/* How far a function is from the image's base, or from the start of the file if that is an object. */
uint64_t named_file_offset(const named_file *matched, size_t function);
