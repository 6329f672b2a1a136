/* Bytes that grow at their end: the reader's counterpart. Running out of memory is sticky. */
#pragma once

#include "base/array.h"
#include "base/reader.h"

typedef ARRAY(uint8_t) writer;

static inline void write_bytes(writer *to, const void *bytes, size_t size) {
    size_t start = to->count, end = start + size;
    if (size && array_resize(to, end)) memcpy(to->items + start, bytes, size);
}

/* Little-endian. */
static inline void write_integer(writer *to, unsigned size, uint64_t value) {
    uint8_t bytes[sizeof value];
    store_integer(bytes, size, false, value);
    write_bytes(to, bytes, size);
}

static inline void write_uleb(writer *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7) array_push(to, (uint8_t)(value | 0x80));
    array_push(to, (uint8_t)value);
}

static inline void write_sleb(writer *to, int64_t value) {
    for (; value < -0x40 || value >= 0x40; value >>= 7) array_push(to, (uint8_t)(value | 0x80));
    array_push(to, (uint8_t)(value & 0x7f));
}

/* An absent text is written as an empty one. */
static inline void write_text(writer *to, const char *string) {
    write_bytes(to, string ? string : "", string ? strlen(string) + 1 : 1);
}
