/* A packed index: the labels and blocks of an index in one small, read-only file, with no stored inputs. It cannot be
 * redone, so only a program with the same stamp reads it. The starter is one.
 *
 * The file may end with one more frame, which holds a raw zstd dictionary for the frames of the blocks.
 *
 * Numbers are little-endian. After PACKED_MAGIC come the size of the table of contents, as a u64, and that table as a
 * zstd frame with a checksum. The table holds the stamp as six u64; the counts of inputs and of entries as u32; each
 * input's count of functions as a u32; each entry's input as a u32, then its library, version and file as texts that
 * end with a zero byte; for each kind of block, the size of each slice's as a u32; and, unless it ends there, each
 * entry's CPE and purl as texts. The blocks follow in the order of their sizes, each as a zstd frame. */
#pragma once

#include "search/index/store.h"

#define PACKED_MAGIC                                                                                                   \
    "\x89"                                                                                                             \
    "ebmpack"
enum { PACKED_MAGIC_SIZE = 8, PACKED_HEADER_SIZE = 16 };
/* Parts of a vector become multiples of this, which halves their size and costs about 0.002 in cosine. */
enum { PACKED_VECTOR_STEP = 8 };
/* Every reader expands the dictionary, so this bounds the time and memory that opening takes. */
enum { PACKED_DICTIONARY_LIMIT = 32 << 20 };

extern const store_kind packed_store;

/* In packed_repeats.c: makes the dictionary. The caller frees it even after a failure. */
ebm_status packed_find_repeats(writer *out, store *from, const ebm_observer *observer, ebm_error *error);
/* Makes the file's bytes, within a transaction of `from`. Release them with free(). */
ebm_status packed_encode(buffer *out, store *from, const ebm_observer *observer, ebm_error *error);
