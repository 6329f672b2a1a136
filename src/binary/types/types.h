/* C's types, as a table for one ABI.
 *
 * Every type can be written in plain C: each structure, union, enumeration and member has a name, which is an
 * identifier. Only a structure or union may refer to a later type, so all other chains end. Running out of memory is
 * sticky, and then types come out as NO_TYPE. */
#pragma once

#include "base/map.h"
#include "binary/format/machine.h"

typedef struct {
    cpu_kind cpu;
    calling_convention convention;
    bool is_darwin;
} c_abi;

c_abi abi_of(const image *loaded);
bool abis_are_equal(c_abi a, c_abi b);

/* A type's number in its table. Each table starts with these. An integer's unsigned twin comes right after it. */
typedef uint32_t type_id;
enum {
    NO_TYPE,
    C_VOID,
    C_BOOL,
    C_CHAR,
    C_SIGNED_CHAR,
    C_UNSIGNED_CHAR,
    C_SHORT,
    C_UNSIGNED_SHORT,
    C_INT,
    C_UNSIGNED_INT,
    C_LONG,
    C_UNSIGNED_LONG,
    C_LONG_LONG,
    C_UNSIGNED_LONG_LONG,
    C_INT128,
    C_UNSIGNED_INT128,
    C_FLOAT,
    C_DOUBLE,
    C_LONG_DOUBLE,
    BASIC_TYPE_COUNT
};

typedef enum {
    TYPE_BASIC,
    TYPE_POINTER,
    TYPE_QUALIFIED,
    TYPE_ARRAY,
    TYPE_TYPEDEF,
    TYPE_FUNCTION,
    TYPE_ENUM,
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_KIND_COUNT
} type_kind;

enum {
    TYPE_IS_CONST = 1,
    TYPE_IS_VOLATILE = 2,
    TYPE_IS_VARIADIC = 4,
    TYPE_IS_COMPLETE = 8,
    TYPE_IS_PACKED = 16,
    TYPE_IS_BOUND = 32,  /* a structure that is right only for this ABI, or an enumeration of a fixed width */
    TYPE_IS_STATED = 64, /* its size and offsets are still those that a compiler gave it */
    TYPE_IS_LAID_OUT = 128,
};

enum { MAX_TYPE_DEPTH = 32, MAX_TYPE_MEMBERS = 1 << 16, MAX_IDENTIFIER = 200, MAX_DECLARATION = 4096 };

/* A field, a parameter or an enumerator. Only a parameter may lack its name. */
typedef struct {
    const char *name;
    type_id type;
    uint32_t bits; /* of a bit-field, or 0 */
    int64_t value; /* an enumerator's, or a field's offset in bits */
} type_member;

typedef struct {
    type_kind kind;
    uint8_t flags, depth;
    uint8_t alignment; /* once it is laid out; 0 if it has no size */
    const char *name;
    type_id target; /* also what a function returns, and an enumeration's integer */
    uint32_t first_member, member_count;
    uint64_t length; /* of an array; 0 if it is not known */
    uint64_t size;
} type_node;

typedef struct {
    c_abi abi;
    ARRAY(type_node) nodes;
    ARRAY(type_member) members;
    ARRAY(type_member) drafts; /* a stack of the members of types that are being made */
    map shared;                /* by a hash of what a type is */
    map tags, names;           /* C's two name spaces */
    arena memory;
} type_table;

void types_begin(type_table *types, c_abi abi);
bool types_failed(const type_table *types);
void types_free(type_table *types);

static inline type_node *type_at(const type_table *types, type_id id) {
    return &types->nodes.items[id];
}

static inline type_member *type_member_at(const type_table *types, type_id id, size_t index) {
    return &types->members.items[type_at(types, id)->first_member + index];
}

static inline bool is_aggregate(const type_node *node) {
    return node->kind == TYPE_STRUCT || node->kind == TYPE_UNION;
}

static inline bool is_integer_type(type_id id) {
    return id >= C_SIGNED_CHAR && id <= C_UNSIGNED_INT128;
}

static inline bool is_unsigned_type(type_id id) {
    return is_integer_type(id) && (id - C_SIGNED_CHAR) % 2;
}

/* Adds a type, whose members are the drafts from `mark` on. It yields NO_TYPE if a type that it needs is that, or if it
 * is nested too deeply. A pointer to NO_TYPE points to void. */
type_id type_add(type_table *types, type_node node, size_t mark);
/* The same for one with no name or members. */
type_id type_derive(type_table *types, type_kind kind, type_id target, unsigned flags);
/* Completes a structure or union in the same way. */
void type_fill(type_table *types, type_id id, size_t mark);
/* Without typedefs and qualifiers. */
type_id type_peel(const type_table *types, type_id id);
/* NO_TYPE if there is none of that size. */
type_id type_of_integer(const type_table *types, uint64_t size, bool is_unsigned);
/* The narrowest integer that holds an enumeration's values. */
type_id type_for_values(const type_member *values, size_t count);
/* Any text as an identifier that is no keyword. */
const char *identifier_of(char room[MAX_IDENTIFIER + 1], const char *text);
/* The same in the table's memory. NULL stays NULL. */
const char *types_keep_name(type_table *types, const char *text);

/* layout.c: gives every type its size and offsets. A structure that holds something of no known size loses its members.
 * One that is stated keeps its layout, and gets padding if the ABI's rules alone would give it another. */
void types_lay_out(type_table *types);

/* import.c: copies types to a table that may be for another ABI. Equal types become one there, and others with the same
 * name are numbered. */
typedef struct {
    type_table *to;
    const type_table *from;
    type_id *copies;
    ARRAY(type_id) unfilled;
} type_importer;

type_id type_import(type_importer *job, type_id id);
void type_importer_free(type_importer *importer);

/* spell.c: the C declaration of `name`, which may be NULL, with no semicolon. It yields NULL if that is too long. */
const char *type_spell(char room[MAX_DECLARATION], const type_table *types, type_id id, const char *name);

/* parse.c: the type of a function, from its prototype as a disassembler shows it. A name that it does not know stands
 * for a structure with no members. It yields NO_TYPE if it needs more than that. */
type_id type_parse(type_table *types, const char *prototype);
