/* The kinds of file that ebm reads. Errors give the cause alone; image_load adds the file's name. */
#pragma once

#include "binary/format/dwarf_sections.h"
#include "binary/format/object.h"

typedef struct {
    const char *name;
    bool (*recognizes)(reader file);
    /* A container has exactly one of these two. */
    ebm_status (*load)(loader *load, reader file);
    ebm_status (*read_object)(loader *load, object *out, reader file);
    /* Adds the function symbols of a separate debug file. May be NULL. */
    ebm_status (*read_debug_file)(loader *load, reader file);
    dwarf_finder *find_dwarf; /* or NULL */
} container;

extern const container elf_object_container, elf_container, archive_container, pe_container, coff_container,
    macho_object_container, macho_container, universal_container, intel_hex_container, s_record_container,
    uf2_container, esp_container;
/* Recognizes nothing: it gets the files that no other container does. */
extern const container raw_container;

/* NULL if no container recognizes the file. */
const container *container_find(reader file);
/* Loads a whole file, or a slice of a universal one. */
ebm_status container_load(loader *load, reader file);

/* In raw.c: takes the CPU of an image with no header from `--arch`, or else from a vector table at `first_bytes`.
 * Without either it sets a stand-in, which guess_layout replaces. A raw image lies at 0 until then, too. */
ebm_status raw_choose_cpu(loader *load, reader first_bytes);
/* These add the handlers of a vector table at the lowest address, or at a given one, if there is one. */
void raw_read_vectors(loader *load);
void raw_read_vectors_at(loader *load, uint64_t table);
/* Whether some bytes start like a Cortex-M vector table; if so, whether it could lie at an address; and its likeliest.
 */
bool has_vector_table(reader bytes);
bool vector_table_fits(reader bytes, uint64_t address);
bool vector_table_address(uint64_t *base, reader bytes);
#define RAW_FLAGS (SEGMENT_CODE | SEGMENT_MIXED | SEGMENT_CONSTANT)

/* In universal.c. A Java class has the same magic number, and then a version of 45 or more where the count is. */
enum { MAX_UNIVERSAL_SLICES = 32 };
typedef struct {
    unsigned count;
    struct {
        unsigned number; /* for `input.slice` */
        char name[24];   /* "x86_64", "arm64e", ... */
    } items[MAX_UNIVERSAL_SLICES];
} slice_list;
/* All slices, or those for the CPU `arch` unless it is NULL. It lists none for another kind of file. */
void universal_list(slice_list *out, reader first_bytes, const char *arch);

/* Why a file in a well-known format cannot be read, or NULL if it is in none. */
const char *refusal_for(reader file);
/* Whether a file that starts so is a binary, or a package that may hide one. */
bool may_hold_code(reader first_bytes);
/* Whether the cause of a refusal is that the file has no code. */
bool refusal_rules_out_code(const char *message);
#define UNSURE_REFUSAL "seems to be a raw image" /* and then what it needs */
bool is_bitcode(reader file);
/* Whether a program's first bytes carry the mark of UPX. */
bool is_packed(reader file);
#define PACKED_REFUSAL "is compressed with UPX; unpack it first with `upx -d`"
#define DEBUG_FILE_REFUSAL "is a separate debug file, with no code; give it along with the program that it describes"
#define NO_OBJECTS_REFUSAL "is an import library, or some other archive with no objects in it"
#define LTO_REFUSAL "holds only LTO bitcode, no machine code; build it with -ffat-lto-objects or without -flto"
