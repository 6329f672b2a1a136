/* A packed index: the labels and blocks of an index in one small, read-only file, with no stored inputs. It cannot be
 * redone, so only a program with the same stamp reads it. The starter is one.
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

extern const store_kind packed_store;

/* Makes the file's bytes, within a transaction of `from`. Release them with free(). */
ebm_status packed_encode(buffer *out, store *from, const ebm_observer *observer, pool *workers, ebm_error *error);
