/* A program is an image with its functions recovered and described.  */
#pragma once

#include "base/pool.h"
#include "binary/format/input.h"

/* Raise when the same input yields other functions, anchors or edges. An index records it. */
#define ANALYSER_VERSION 4
/* Raise when the same function yields another sentence. A checkpoint records it. */
#define SENTENCE_VERSION 2
/* Every version from this one on is still written, for the checkpoints that were trained on it. */
#define OLDEST_SENTENCE_VERSION 1
/* The same for the paper's sentence, whose versions start at 1001. */
#define PAPER_SENTENCE_VERSION 1001

/* A hashed fact about a function that tends to outlive recompiling. Its low ANCHOR_KIND_BITS are its kind. */
typedef uint64_t anchor;
typedef enum {
    ANCHOR_STRING,
    ANCHOR_IMPORT, /* or a system call */
    ANCHOR_CONSTANT,
    ANCHOR_OFFSET,
    ANCHOR_DATA,  /* the start of a table */
    ANCHOR_SHAPE, /* an operation with its constant */
    ANCHOR_FIELD, /* what is done with a field */
    ANCHOR_LABEL, /* the string beside its address in a table */
    ANCHOR_KIND_COUNT,
} anchor_kind;
enum { ANCHOR_KIND_BITS = 3 };

static inline anchor_kind anchor_kind_of(anchor key) {
    return (anchor_kind)(key % (1 << ANCHOR_KIND_BITS));
}

enum { MAX_PROFILE_VARIABLES = 48, MAX_PROFILE_SLOTS = 6 };

/* What matching needs to know of a function, besides its vector. It holds no name. */
typedef struct {
    uint64_t fingerprint; /* equal for functions with the same sentence and anchors */
    uint32_t length;      /* words in the sentence */
    uint32_t block_count;
    uint32_t unit;         /* the archive member, or 0: address order means something only within a unit */
    uint32_t input_number; /* among those of a catalog, or 0 */
    uint32_t anchor_count, callee_count, variable_count, slot_count;
    const anchor *anchors;   /* sorted, each once */
    const uint32_t *callees; /* functions that it calls or takes the address of, by index; each once, in order of use */
    /* These two are places in its input, as offsets from the image's base. */
    const uint32_t *variables; /* the data that it uses, other than strings; each once, in order of use */
    const uint32_t *slots;     /* where data holds its address, as a table of methods does; ascending */
} function_profile;

typedef struct {
    uint64_t address; /* as users see it: within its member, without the Thumb bit */
    uint64_t entry;   /* its code address in the image */
    uint64_t size;
    const char *name;   /* or NULL */
    const char *member; /* or NULL */
    const char *sentence;
    uint32_t string_count, import_count, constant_count;
    const char *const *strings; /* valid UTF-8 */
    const char *const *imports;
    const uint64_t *constants;
    function_profile profile;
} program_function;

typedef struct {
    image loaded;
    program_function *functions; /* by member, then by address */
    size_t function_count;
    uint64_t code_size, unclaimed_size; /* bytes of code, and how many belong to no function and are not padding */
    unsigned sentence_version;          /* what the describers write */
    struct program_storage *storage;
} program;

/* The program may borrow from `source`, which must outlive it. Errors name the file. */
ebm_status program_analyse(program **out, const input *source, pool *workers, const ebm_observer *observer,
                           ebm_error *error);
/* The one function that is wanted of a program. `find` yields the one of the file's starts that it is, or NULL. */
typedef struct {
    const char *wanted;
    const image_start *(*find)(const image *loaded, const char *wanted);
} program_focus;
typedef struct {
    unsigned sentence_version;  /* from OLDEST_SENTENCE_VERSION to SENTENCE_VERSION; it decides the anchors too */
    const program_focus *focus; /* unless it is NULL, only that function and those near it need be described */
} analysis_options;
ebm_status program_analyse_as(program **out, const input *source, analysis_options options, pool *workers,
                              const ebm_observer *observer, ebm_error *error);
void program_free(program *analysed);

uint64_t hash_string(const char *string);
anchor anchor_of_string(const char *string);
bool profile_has_anchor(const function_profile *profile, anchor key);
/* Whether a profile holds the anchor for one of a function's strings, imports or constants. */
bool profile_has_string(const function_profile *profile, const char *string);
bool profile_has_import(const function_profile *profile, const char *name);
bool profile_has_constant(const function_profile *profile, uint64_t constant);

/* Replaces each sentence with the paper's. `workers` are those that analysed it. Profiles stay as they are. */
ebm_status program_use_paper_sentence(program *analysed, pool *workers, ebm_error *error);

/* One line of disassembly. `note` is the string, import or function that it refers to, or NULL. */
typedef struct {
    uint64_t address;
    bool starts_block;
    const char *text, *note;
    const char *token; /* <addr>, <str> or <byte> to stand for its assembly's `address`, or NULL */
    uint32_t callee;   /* one more than the number of the function that it refers to, or 0 */
} listing_line;

/* The lines, and their text, live in `memory`. */
ebm_status program_list(listing_line **lines, size_t *count, const program *analysed, size_t function, arena *memory,
                        ebm_error *error);
