/* Inputs as an index keeps them: each part is one zstd frame, and a digest covers the whole. */
#ifndef EBM_INDEX_PACK_H
#define EBM_INDEX_PACK_H

#include "format/input.h"

/* SHA-256, because inputs are untrusted and one with a known digest is taken to be in the index already. */
typedef struct {
    uint8_t bytes[32];
} input_digest;

/* Covers the flags, the contents and the names of thin members, but not where the files lay. */
input_digest digest_input(const input *source);

/* How the format spells a role. */
const char *role_name(input_role role);
bool role_from_name(input_role *out, const char *name);

/* These change the parts in place. After a failure, the input is fit only for input_free. */
ebm_status input_compress(input *source, ebm_error *error);
ebm_status input_expand(input *source, const input_digest *expected, ebm_error *error);

#endif
