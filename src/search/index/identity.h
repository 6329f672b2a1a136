/* Tells when two known functions are one answer: copies of one source function, though of other versions or builds.
 *
 * They must have one name, and then either the same code or some of the same context: the names of callers, callees
 * and neighbours, the archive member, and strings. The shorter the name, the more context it takes, as many unrelated
 * functions are called `init`. No model plays a part. */
#pragma once

#include "binary/describe/program.h"

/* Keys leave their low byte free for a function's number in its slice. */
#define KEY_MASK (~UINT64_C(0xff))

enum { CONTEXT_HASH_SIZE = 12 };

/* A MinHash of a function's context: its least hashes, ascending. */
typedef struct {
    uint8_t count;
    uint16_t hashes[CONTEXT_HASH_SIZE];
} context_hash;

typedef struct {
    uint64_t address, fingerprint;
    const char *name, *member; /* or NULL */
    uint32_t number;           /* within its input */
    context_hash kept;
} function_symbol;

/* The key that copies share: of the name, less the marks of a compiler's clone and Rust's hash, or else of the
 * fingerprint. */
uint64_t identity_of(const char *name, uint64_t fingerprint);

/* Whether it ends with that hash. Each instance of a generic function then has the same identity. */
bool is_rust_name(const char *name);
/* Whether it lies in C++'s `std` or `__gnu_cxx`. */
bool is_standard_cxx_name(const char *name);

/* The key of the source function: as the identity, but a piece of a function has the function's, and the variants of a
 * C++ constructor, destructor or thunk have one. */
uint64_t answer_key_of(const char *name);

/* Whether it has template or generic arguments. */
bool is_instance_name(const char *name);

/* out: (count), zeroed. */
void context_hashes_find(context_hash *out, const program_function *functions, size_t count);

/* For two named functions of one identity: 0 if they are different functions, and otherwise more the surer it is. */
unsigned kinship(const function_symbol *a, const function_symbol *b, bool in_one_input);
