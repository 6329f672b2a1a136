/* The matched file that names are exported for. Errors give the cause alone; the caller adds the file's name. */
#ifndef EBM_REPORT_SUBJECT_H
#define EBM_REPORT_SUBJECT_H

#include "describe/program.h"
#include "format/elf_file.h"

/* Where a stretch of the image's code lies in an ELF file. */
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
    loader load;              /* holds the error, and memory that lasts until the subject is closed */
    image empty;              /* the loader's, which uses only its memory */
} subject;

/* Refuses archives, and objects that are not ELF. Call subject_close whether or not this succeeds. */
ebm_status subject_open(subject *out, const ebm_results *results, const ebm_program *target, ebm_error *error);
void subject_close(subject *matched);

/* The name that the target itself gives a function, or else its hit's, or NULL. */
const char *subject_name(const subject *matched, size_t function);
/* Whether it has both a hit and a name. */
bool subject_is_matched(const subject *matched, size_t function);
bool subject_is_thumb(const subject *matched, size_t function);
/* A function's address in the image, without the Thumb bit. */
uint64_t subject_address(const subject *matched, size_t function);
/* NULL if no section holds the address. */
const code_place *subject_place(const subject *matched, uint64_t address);
/* How far a function is from the image's base, or from the start of the file if that is an object. */
uint64_t subject_offset(const subject *matched, size_t function);

#endif
