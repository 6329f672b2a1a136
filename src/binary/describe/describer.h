/* The state that the files behind program.h share. */
#pragma once

#include "binary/describe/program.h"
#include "binary/describe/slices.h"
#include "binary/names/imports.h"
#include "binary/recover/constants.h"
#include "binary/recover/recover.h"

struct program_storage {
    recovery recovered;
    cpu_abi abi;
    slice_index slices;
    map system_callers; /* by function: see system_calls.h */
    arena *arenas;      /* one for each worker */
    unsigned arena_count;
};

static inline const recovered_function *recovered_at(const program *analysed, size_t function) {
    return &analysed->storage->recovered.functions.items[function];
}

static inline ebm_status program_tracer_new(tracer **out, const program *analysed, ebm_error *error) {
    return tracer_new(out, &analysed->loaded, &analysed->storage->recovered.known, error);
}

/* What an address refers to. */
typedef enum {
    REFERS_TO_NOTHING,
    REFERS_TO_DATA,
    REFERS_TO_STRING,
    REFERS_TO_FUNCTION,
    REFERS_TO_IMPORT
} reference_kind;

typedef struct {
    reference_kind kind;
    uint32_t function;
    const char *name;  /* the import's, or the string itself, which lasts until the next reference is resolved */
    const char *known; /* an import's name on the list of C library and OS functions, or NULL */
} reference;

/* One worker's scratch space. */
typedef struct {
    const program *analysed;
    arena *memory;
    text sentence, string;
    uint32_t word_count;
    uint8_t last_kind; /* of the last event written, or EVENT_BLOCK before the first */
    bool owes_block;   /* empty blocks get no word */
    ARRAY(anchor) anchors;
    uint32_t recent_anchors[1024]; /* by hash, where one may be in `anchors` */
    ARRAY(uint32_t) callees, variables, slots;
    ARRAY(uint64_t) constants;
    ARRAY(const char *) strings, imports;
    map seen; /* what is on those lists already */
} describer;

void describer_free(describer *writer);

static inline bool segment_is_only_code(const image_segment *segment) {
    return (segment->flags & (SEGMENT_CODE | SEGMENT_MIXED)) == SEGMENT_CODE;
}

/* Longer strings are cut here. */
enum { MAX_STRING_BYTES = 1024 };
enum { SHORTEST_DOUBTFUL_STRING = 4 };

/* references.c */
reference reference_resolve(describer *writer, uint64_t address);
/* The function whose bytes include an address, or MAP_ABSENT. */
uint32_t function_around(const program *analysed, uint64_t address);
/* Reads the text at an address into writer->string, as UTF-8. False if there is none. */
bool reference_read_string(describer *writer, uint64_t address);
/* How many of the bytes are text, from the first on. It counts no further than a string is kept. */
size_t text_span_length(const uint8_t *bytes, size_t available);
/* Visits each place in the data that may hold an address, in order. */
typedef void pointer_visitor(void *context, const image_segment *segment, uint64_t place);
void each_pointer_place(const image *loaded, pointer_visitor *visit, void *context);

/* An address as a profile holds it, or false if it is too far from the image's base. */
static inline bool place_of(uint32_t *out, const image *loaded, uint64_t address) {
    *out = (uint32_t)(address - loaded->base);
    return address - loaded->base < UINT32_MAX;
}

/* labels.c: the anchors that functions get from the tables that list them, and their slots there, whose `key` is the
 * place. Both are sorted by function. */
typedef struct {
    uint64_t function;
    anchor key;
} label;
typedef ARRAY(label) label_array;
void labels_find(describer *writer, label_array *labels, label_array *slots);

/* system_calls.c: adds the anchors of Linux system calls to those, and keeps them sorted. */
ebm_status system_calls_find(program *analysed, label_array *labels, ebm_error *error);

/* sentence.c and anchors.c. `target` is what the event's number refers to, if that is an address. */
void sentence_begin(describer *writer);
void sentence_add(describer *writer, const event *happened, const reference *target);
anchor anchor_of_import(const char *name);
void anchors_add(describer *writer, const trace *traced, const event *happened, const reference *target);
