/* CPUs as containers number them, and their relocations.
 *
 * A relocation type is a rule, not code: it stores a target, less an origin, in a field. The few types that need their
 * neighbours, such as the halves of a split address, are rewritten into plain ones by the machine's `prepare`. */
#pragma once

#include "binary/format/loader.h"

/* `count` bits of a value, from `value_bit` up, lie in the word from `word_bit` up. */
typedef struct {
    uint8_t value_bit, word_bit, count;
} field_piece;

typedef struct relocation_field {
    uint8_t size;   /* of the word, in bytes; 0 for a pointer */
    bool in_halves; /* the word is two of 16 bits, of which the first is the low one in either byte order */
    field_piece pieces[9];
    uint64_t rounding;                     /* added first, where a lower part will be sign-extended */
    const struct relocation_field *addend; /* where an addend in the word lies, if not where the value goes */
    uint64_t (*scramble)(uint64_t word);   /* for what pieces cannot say; also undoes it, before an addend is read */
    void (*interwork)(uint64_t *word, uint64_t *distance); /* makes a call suit the mode of the function called */
} relocation_field;

/* S is the symbol, A the addend, and slot(x) the address of an offset table entry that holds x. */
typedef enum {
    TO_SYMBOL,         /* S + A */
    TO_BINDING,        /* S + A, where what the place holds is never an addend */
    TO_CALLEE,         /* S + A, through an import if S is outside the object */
    TO_VENEER,         /* S + A, always through an import */
    TO_SLOT,           /* slot(S) + A */
    TO_SLOT_OF_SUM,    /* slot(S + A) */
    TO_CALLEE_SLOT,    /* slot(S), through an import if S is outside the object */
    TO_PAGE_SLOT,      /* slot(the nearest multiple of 64 KiB to S + A) */
    TO_THREAD_SLOT,    /* slot(0) + A: what it holds is not known before the program runs */
    TO_GLOBAL_POINTER, /* the global pointer + A */
} relocation_target;

typedef enum {
    FROM_ZERO,
    FROM_PLACE,
    FROM_PLACE_PAGE, /* counts whole 4 KiB pages */
    FROM_GLOBAL_POINTER,
    FROM_GLOBAL_POINTER_PAGE,
    FROM_IMAGE_BASE,
} relocation_origin;

typedef enum { STORE, STORE_NEGATED, ADD_TO_FIELD, SUBTRACT_FROM_FIELD } relocation_action;

typedef struct {
    uint32_t type;
    relocation_target target;
    relocation_origin origin;
    const relocation_field *field; /* NULL ends a table */
    relocation_action action;
    int8_t bias; /* added to the addend */
} relocation_rule;

#define RULE(number, to, from, ...)                                                                                    \
    { .type = (number), .target = (to), .origin = (from), .field = __VA_ARGS__ }
/* Rules that only `prepare` selects are numbered from here. */
enum { PRIVATE_TYPE = 1 << 24 };

typedef enum { FAMILY_ELF = 1, FAMILY_COFF, FAMILY_MACHO } format_family;

/* A Mach-O rule's number is the record's type with the logarithm of its size. */
#define MACHO_TYPE(type, log_size) ((type) | (log_size) << 8)
/* A difference of two symbols takes two records. These types stand for them on every CPU. */
enum { MACHO_MINUEND = 0xf0, MACHO_SUBTRAHEND };
#define MACHO_DATA_RULES                                                                                               \
    RULE(MACHO_TYPE(0, 3), TO_SYMBOL, FROM_ZERO, &field_64), RULE(MACHO_TYPE(0, 2), TO_SYMBOL, FROM_ZERO, &field_32),  \
        RULE(MACHO_TYPE(MACHO_MINUEND, 3), TO_SYMBOL, FROM_ZERO, &field_64, .action = ADD_TO_FIELD),                   \
        RULE(MACHO_TYPE(MACHO_MINUEND, 2), TO_SYMBOL, FROM_ZERO, &field_32, .action = ADD_TO_FIELD),                   \
        RULE(MACHO_TYPE(MACHO_SUBTRAHEND, 3), TO_SYMBOL, FROM_ZERO, &field_64, .action = SUBTRACT_FROM_FIELD),         \
        RULE(MACHO_TYPE(MACHO_SUBTRAHEND, 2), TO_SYMBOL, FROM_ZERO, &field_32, .action = SUBTRACT_FROM_FIELD)

struct object;
struct object_section;
struct elf_file;

typedef struct {
    format_family format; /* 0 ends a table */
    uint32_t number;
    cpu_family family;
    uint8_t pointer_size; /* 0 if the container says */
    bool either_byte_order;
    const relocation_rule *rules; /* NULL if only linked files are read */
    /* Each of these may be NULL. */
    void (*prepare)(loader *load, const struct object *owner, struct object_section *section);
    /* Does for a linked ELF file what its ABI does without relocations, and finds the global pointer. */
    void (*finish_elf)(loader *load, const struct elf_file *file);
} machine_type;

struct object_symbol;

/* The jump that an incremental link puts before each function. */
typedef struct {
    uint8_t size, mark, mark_offset; /* every thunk has the byte `mark` at that offset */
    uint8_t shortest_table;          /* a shorter row may be a few wrappers that were compiled for size */
    uint64_t (*read)(const uint8_t *bytes, uint64_t address);
} thunk_form;

enum { PATTERN_SIZE = 16 };

/* What a CPU's ELF ABI says of C's types. */
typedef struct {
    uint8_t long_double_size;
    uint8_t widest_alignment; /* a scalar is aligned to its size, or to this if that is less */
    bool packs_bit_fields;    /* they take no alignment from their type */
} scalar_rules;

/* All that the code outside a family's own files knows of it, but for its instructions. A function may be NULL. */
typedef struct {
    const machine_type *machines;
    uint8_t alignment;         /* of instructions */
    bool has_modes;            /* bit 0 of a code address tells ARM from Thumb */
    bool has_compact_variants; /* the same bit selects the instructions of a variant */
    scalar_rules scalars[2];   /* for 32 and 64 bits */
    bool has_global_pointer;
    bool centres_global_pointer; /* tables are reached by signed 16-bit offsets, and not from their start */
    bool has_descriptors;        /* a function's address may be that of a record which points to its code */
    uint8_t local_entry;         /* with 64 bits, callers that share its global pointer may skip so many bytes */

    /* Yields the start of a function that the bytes at `address` suggest, or 0. It is far quicker than decoding, and
     * some are chance. bytes: (PATTERN_SIZE). */
    uint64_t (*find_start)(const image *loaded, const uint8_t *bytes, uint64_t address);

    bool has_exception_index;      /* .ARM.exidx */
    bool has_compound_relocations; /* with 64 bits, a record has the symbol first and then three types */
    bool relocates_code;           /* a library may hold addresses inside its instructions */
    uint16_t small_undefined;      /* a second section number for an undefined symbol, or 0 */
    /* For 32 and 64 bits, in a file that ebm writes. The flags ask for the widest instruction set that it reads. */
    struct {
        uint16_t machine;
        uint32_t flags;
    } elf_header[2];
    /* Sets the variant and the like, once the sections are read. */
    void (*read_elf_flags)(struct elf_file *file);
    /* `other` is the entry's st_other. */
    void (*read_elf_symbol)(struct object_symbol *symbol, const struct elf_file *file, unsigned other);
    uint64_t (*read_elf_global_pointer)(const struct elf_file *file);
    /* Of the entries of the offset table that have no relocations. */
    uint64_t (*count_elf_slots)(const struct elf_file *file);

    bool is_big_endian_in_macho;
    uint8_t macho_subtractor, macho_addend; /* the types of these two records; the second may be 0 for none */
    bool is_first_on_windows; /* its 32-bit names get an underscore, its unwind table has ends, and others mimic it */
    thunk_form thunk;

    const char *linux_entry;   /* if not "_start" */
    uint8_t linux_stat64_size; /* if not 104 */
    bool has_start_table;      /* start-up code passes `main` in a table */
} cpu_traits;

/* What marks a variant in an ELF file: its header's flags, and the st_other of a function in the odd mode. */
typedef struct {
    uint32_t flags;
    uint8_t other;
} variant_marks;
extern const variant_marks elf_variant_marks[];

#define AS_TRAITS(NAME, name) extern const cpu_traits name##_traits;
EACH_FAMILY(AS_TRAITS)
const cpu_traits *traits_of(cpu_kind cpu);

extern const relocation_field field_8, field_16, field_32, field_64, field_pointer;

static inline uint32_t word_of(const uint8_t *bytes, bool big_endian) {
    return (uint32_t)load_integer(bytes, 4, big_endian);
}

/* These two return NULL where there is none. */
const machine_type *machine_find(format_family format, uint32_t number);
const relocation_rule *machine_rule(const machine_type *target, uint32_t type);

unsigned field_size(const relocation_field *field, cpu_kind cpu);
/* The addend that the bytes at a place hold. */
int64_t rule_addend(const relocation_rule *rule, cpu_kind cpu, const uint8_t *bytes);
/* Patches the image. `is_function` says that the target is a code address whose mode is known. */
void rule_apply(loader *load, const relocation_rule *rule, uint64_t place, uint64_t value, bool is_function);

/* CPUs as `--arch` spells them. */
bool cpu_from_name(cpu_kind *out, const char *name);
/* Each in turn, until it yields false. */
bool cpu_at(cpu_kind *out, size_t index);
const char *cpu_name(cpu_kind cpu);
/* ARM and Thumb are one CPU. */
bool cpu_equal(cpu_kind a, cpu_kind b);
