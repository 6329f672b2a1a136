/* An image is a file as a loader would leave it: one address space, relocated, with what the file says of its code.
 *
 * Every container ends up in this one shape, so nothing after it knows formats. Objects and archives are linked:
 * each member gets a stretch of addresses and its relocations are applied. An import gets an address of its own,
 * outside every segment, and each slot or instruction that refers to the import is patched to hold that address.
 *
 * A "code address" has bit 0 set for Thumb, MIPS16 and microMIPS code. On PPC64 it is the code's address,
 * never a descriptor's. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"
#include "base/reader.h"
#include "binary/format/cpus.h"

/* Where a function finds its arguments, on CPUs that have more than one custom. */
typedef enum { CONVENTION_UNIX, CONVENTION_WINDOWS, CONVENTION_GO } calling_convention;

/* What a linked file is to run on. Many Linux files do not say, and so are SYSTEM_UNSTATED. */
typedef enum { SYSTEM_UNSTATED, SYSTEM_GLIBC, SYSTEM_DARWIN, SYSTEM_OTHER } operating_system;

enum {
    SEGMENT_CODE = 1,      /* may hold functions */
    SEGMENT_MIXED = 2,     /* with SEGMENT_CODE: may hold data too, as in a raw image or a file with no sections */
    SEGMENT_STUBS = 4,     /* with SEGMENT_CODE: the linker's import stubs, which are not functions */
    SEGMENT_CONSTANT = 8,  /* never changes once loaded: code, read-only data, offset tables, import slots */
    SEGMENT_POINTERS = 16, /* with SEGMENT_CONSTANT: a table of addresses made by the linker (.got, .got2, .toc) */
    SEGMENT_METADATA = 32, /* for the loader or unwinder alone: headers, symbol, relocation and unwind tables */
};

/* A section where the file has sections, else a part of a loadable segment. */
typedef struct {
    uint64_t address, size;
    const uint8_t *bytes; /* all `size` of them, relocated; NULL for zero-filled memory */
    unsigned flags;
} image_segment;

/* Something that the file says starts a function. */
typedef struct {
    uint64_t address;  /* a code address */
    uint64_t size;     /* 0 if the file does not say */
    const char *name;  /* as the command line reports it, or NULL */
    bool is_fragment;  /* a split-off part of another function: a `.cold` symbol, chained unwind data */
    bool mode_unknown; /* ARM only: the source does not tell ARM from Thumb, so bit 0 means nothing */
} image_start;

/* A row of a function list that falls in the code. */
typedef struct {
    uint64_t address;                /* without the Thumb bit */
    uint64_t size;                   /* or 0 */
    const char *name;                /* or NULL */
    bool is_confirmed;               /* a symbol of the file, if only a label, has that name and address */
    const char *prototype, *comment; /* or NULL */
} image_listed;

/* A symbol for data. */
typedef struct {
    uint64_t address, size;
    const char *name;
} image_variable;

/* An address outside every segment that stands for a symbol defined elsewhere. */
typedef struct {
    uint64_t address;
    const char *name; /* with no version, `__imp_` or added underscore */
    uint64_t target;  /* the code address where another member of the archive defines it, or 0 for a true import */
} image_import;

/* An object's stretch of addresses. Users see its functions at their address less `address`. */
typedef struct {
    uint64_t address, size;
    const char *name;                  /* NULL for an object that is not in an archive */
    uint64_t global_pointer;           /* overrides the image's */
    reader contents;                   /* the object, as its file has it */
    const uint64_t *section_addresses; /* 0 for a section that is not loaded */
    size_t section_count;
} image_member;

typedef struct {
    uint64_t address, size;
} image_range;

/* What a file may have that its code runs without. */
enum {
    EXTRA_SYMBOLS = 1,  /* symbols besides the exports, packed or not, MIPS's .pdr, a debug file or a function list */
    EXTRA_SECTIONS = 2, /* a linked ELF file's section headers */
};

typedef struct {
    const char *format; /* "ELF", "archive", ... */
    cpu_kind cpu;
    calling_convention convention;
    operating_system system;
    uint64_t entry;            /* the code address where a program starts, or 0. On Darwin it is that of `main` */
    uint64_t base;             /* the lowest address that the file asks to be loaded at */
    uint64_t global_pointer;   /* MIPS gp, PPC64 r2 or RISC-V gp, if known, else 0 */
    bool position_independent; /* a plain number in the code is never an address; false for objects */
    bool is_headless;          /* a raw image, or records of one: nothing in it names its CPU */
    unsigned extras;           /* those that it was made with */

    /* Each is sorted by address. Segments and members do not overlap; starts are merged, one for each address. */
    ARRAY(image_segment) segments;
    ARRAY(image_start) starts;
    ARRAY(image_import) imports;
    ARRAY(image_variable) variables; /* they do not overlap */
    ARRAY(image_member) members;     /* empty for a linked file */
    ARRAY(uint64_t) pointers;        /* places where a relocation put a whole address */
    ARRAY(image_range) data_in_code; /* from mapping symbols and the like */
    ARRAY(const char *) gaps;        /* for each part of the file whose code is left out, why; in no order */
    ARRAY(image_listed) listed;      /* kept so that they can be checked; they are among the starts too */
    arena memory;
} image;

void image_free(image *loaded);

/* These return NULL where there is none. */
const image_segment *image_segment_at(const image *loaded, uint64_t address);
const image_import *image_import_at(const image *loaded, uint64_t address);
const image_variable *image_variable_at(const image *loaded, uint64_t address);
const image_member *image_member_at(const image *loaded, uint64_t address);
/* The bytes from `address` to the end of its segment. */
const uint8_t *image_bytes_at(const image *loaded, uint64_t address, size_t *available);

/* Reads an integer of 1 to 8 bytes in the image's byte order. */
bool image_read(const image *loaded, uint64_t address, unsigned size, uint64_t *out);
bool image_has_pointer_at(const image *loaded, uint64_t address);
