/* An input's details as an index keeps them. docs/index-format.md gives the layout. */
#pragma once

#include "binary/types/details.h"
#include "search/index/store.h"

/* Adds them to a set that has its other blocks. */
ebm_status details_store(block_set *set, const program_details *details, ebm_error *error);
/* An input that is no longer there has none. `out` needs details_free even after a failure. */
ebm_status details_load(program_details *out, store *kept, int64_t id, size_t function_count, ebm_error *error);
/* The bytes may be hostile, and the result borrows from them. */
ebm_status details_decode(program_details *out, reader from, size_t function_count, ebm_error *error);
