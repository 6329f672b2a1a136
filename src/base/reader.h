/* The one way to read untrusted bytes. Failure is sticky and reads then yield zero: read a record, then check once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *bytes;
    size_t size, position;
    bool big_endian, failed;
} reader;

/* `size` is 1 to 8. */
static inline uint64_t load_integer(const uint8_t *bytes, unsigned size, bool big_endian) {
    uint64_t value = 0;
    for (unsigned i = 0; i < size; i++) value |= (uint64_t)bytes[i] << 8 * (big_endian ? size - 1 - i : i);
    return value;
}

static inline void store_integer(uint8_t *bytes, unsigned size, bool big_endian, uint64_t value) {
    for (unsigned i = 0; i < size; i++) bytes[i] = (uint8_t)(value >> 8 * (big_endian ? size - 1 - i : i));
}

/* `bits` is 1 to 64. */
static inline int64_t sign_extend(uint64_t value, unsigned bits) {
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* `count` bits of `word`, from bit `low` up. `count` is below 64. */
static inline uint64_t bit_field(uint64_t word, unsigned low, unsigned count) {
    return word >> low & ((UINT64_C(1) << count) - 1);
}

/* Borrows the next `size` bytes, or returns NULL. */
const uint8_t *read_bytes(reader *from, uint64_t size);
uint64_t read_integer(reader *from, unsigned size);
uint8_t read_u8(reader *from);
uint16_t read_u16(reader *from);
uint32_t read_u32(reader *from);
uint64_t read_u64(reader *from);
uint64_t read_uleb(reader *from);
int64_t read_sleb(reader *from);
/* Borrows a terminated string, or returns "". */
const char *read_string(reader *from);

/* The same, but an empty string is NULL. */
static inline const char *read_text_or_null(reader *from) {
    const char *text = read_string(from);
    return text[0] ? text : NULL;
}

/* Reads unsigned LEB128, and fails the reader unless the number is below `limit`. */
static inline uint32_t read_below(reader *from, uint64_t limit) {
    uint64_t value = read_uleb(from);
    from->failed |= value >= limit || value > UINT32_MAX;
    return from->failed ? 0 : (uint32_t)value;
}

void reader_seek(reader *from, uint64_t position);
/* A reader over part of another. It has failed already if that part is out of bounds. */
reader reader_slice(const reader *from, uint64_t offset, uint64_t size);
/* Whether these bytes come next. */
bool has_magic(reader file, const char *magic, size_t size);
