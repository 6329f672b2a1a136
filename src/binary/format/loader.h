/* What every container uses to fill an image.
 *
 * A container sets the CPU, adds segments and settles them, then patches bytes and adds starts in any order. Running
 * out of memory or of allowance is sticky and is checked once, by loader_finish. */
#pragma once

#include "base/map.h"
#include "base/reader.h"
#include "binary/format/input.h"

enum { IMPORT_SPACING = 64, MAX_IMPORTS = 1 << 20, MAX_CLAIMS = 1 << 23, MAX_POINTERS = 1 << 25 };

/* Who says that a function starts somewhere. Where sources disagree, the later one here is believed. */
typedef enum {
    SOURCE_CHAIN, /* unwind data that continues another entry: more of the function just before, or else a fragment */
    SOURCE_UNWIND,
    SOURCE_ENTRY,   /* an entry point, a constructor, an interrupt handler */
    SOURCE_HINT,    /* a symbol that may be anything: it names a start but does not make one */
    SOURCE_LABEL,   /* a symbol with no type: a start unless it is inside a function */
    SOURCE_RUNTIME, /* a language's own table */
    SOURCE_LOCAL,
    SOURCE_WEAK,
    SOURCE_GLOBAL,
    SOURCE_ANALYST,
} start_source;

typedef struct {
    uint64_t key; /* the address, less the Thumb bit */
    image_start start;
    start_source source;
} start_claim;

/* Where code turns into data, or back. */
typedef struct {
    uint64_t address;
    bool is_data;
} code_mapping;

/* Where a container saw names besides its symbols, for the readers in binary/names. Each may be empty. */
typedef struct {
    reader packed_symbols; /* .gnu_debugdata */
    reader export_trie;
    bool lists_functions;                                    /* the linker has listed every start */
    image_range objc_classes, objc_categories, objc_modules; /* modules are the first runtime's */
} name_tables;

typedef struct {
    image *out;
    const input *source;
    const ebm_observer *observer;
    ebm_error *error;
    const char *part_name; /* of the file being read, for notices */

    /* Tables may overlap or share entries, so a small file can ask for any amount of work. All work that is not
     * plainly linear is paid for from this, in bytes. */
    uint64_t allowance;
    bool exhausted, out_of_memory;

    ARRAY(start_claim) claims;
    ARRAY(code_mapping) mappings;
    map import_by_name;
    uint64_t import_area;
    reader identity;      /* the build id or UUID, if the file has one */
    bool adds_underscore; /* the file's compilers put one before every C name */
    name_tables tables;
    ARRAY(const char *) doubts; /* what was not believed, until the file is known to load */
    arena scratch;              /* freed when loading ends */
} loader;

/* Reads a table of function starts from relocated bytes. */
typedef void start_table_reader(loader *load, image_range table);

#define refuse(load, ...) fail((load)->error, EBM_BAD_INPUT, __VA_ARGS__)

/* For an extra that the input has: whether to use it. If so, the image records it. */
bool loader_takes(loader *load, unsigned extra);
/* Sets the allowance to what an honest input of that size needs. */
void loader_allow(loader *load, uint64_t input_size);
bool loader_spend(loader *load, uint64_t bytes);
/* Fails if the allowance or memory has run out. */
ebm_status loader_check(const loader *load);
/* Borrows the terminated string at `offset`, or returns "". */
const char *loader_string(loader *load, reader table, uint64_t offset);
/* The first `length` bytes of `text`, up to any zero byte. It borrows where it can. */
const char *loader_text(loader *load, const char *text, size_t length);

/* Fails if `--arch` says otherwise. */
ebm_status loader_set_cpu(loader *load, cpu_kind cpu);

/* Borrows `bytes`, which may be NULL, until something patches them. */
void loader_add_segment(loader *load, uint64_t address, uint64_t size, const uint8_t *bytes, unsigned flags);
/* Sorts the segments and trims overlaps. Nothing can be looked up or patched before this. */
void loader_settle_segments(loader *load);

/* A reader from `address` to the end of its segment, or over exactly a range. */
reader loader_read_at(const loader *load, uint64_t address);
reader loader_read_range(const loader *load, image_range range);
/* These yield 0 where there are no bytes. */
uint64_t loader_integer_at(const loader *load, uint64_t address, unsigned size);
uint64_t loader_pointer_at(const loader *load, uint64_t address);

/* NULL unless one segment holds all `size` bytes. */
uint8_t *loader_writable(loader *load, uint64_t address, unsigned size);
void loader_note_pointer(loader *load, uint64_t place);
/* Stores a whole address and notes the place. */
void loader_put_pointer(loader *load, uint64_t place, uint64_t value);
/* The made-up address of a linked file's import: the same for the same name. */
uint64_t loader_import(loader *load, const char *name);

void loader_add_start(loader *load, start_source source, image_start start);
void loader_add_entry(loader *load, uint64_t code_address);
void loader_add_mapping(loader *load, uint64_t address, bool is_data);

/* Records what was not believed of the file. It becomes a notice unless the file is refused. */
void loader_doubt(loader *load, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Records that some of the file's code is left out. `member` may be NULL. */
void loader_add_gap(loader *load, const char *member, const char *reason);

/* Makes the image what image.h promises. */
ebm_status loader_finish(loader *load);
void loader_free(loader *load);

/* Fails unless a debug file with this CPU, build id and stretch of code belongs to the image. */
ebm_status loader_check_debug_file(const loader *load, cpu_kind cpu, reader identity, image_range code);

/* In starts.c: one start for each address that is claimed and holds code. It may be called again. */
void merge_starts(loader *load);

/* In variables.c. The first takes any symbol, and keeps it if it stands for data. `size` is 0 if it is not stated. */
void loader_add_variable(loader *load, uint64_t address, uint64_t size, const char *name);
void merge_variables(image *out);

bool has_prefix(const char *text, const char *prefix);
/* `names` ends with NULL. An entry that ends in `*` matches any ending. */
bool is_among(const char *name, const char *const *names);

static inline uint64_t align_up(uint64_t value, uint64_t alignment) {
    return (value + alignment - 1) & ~(alignment - 1);
}

static inline size_t reader_left(const reader *from) {
    return from->failed ? 0 : from->size - from->position;
}

static inline reader reader_from(reader whole, uint64_t offset) {
    return reader_slice(&whole, offset, whole.size - offset);
}

/* Yields 0 if the integer is out of bounds. */
static inline uint64_t peek_integer(reader from, uint64_t offset, unsigned size) {
    reader_seek(&from, offset);
    return read_integer(&from, size);
}
