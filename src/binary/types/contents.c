/* Sums up what a variable holds at first, so that another build's can be compared with it. */
#include <string.h>

#include "binary/types/details.h"

enum { SUMMED_BYTES = 64, SUMMED_WORDS = 8, LONGEST_STRING = 64 };

/* Each eight bytes count as a set, so that byte order does not matter. Zeros sum to 0. */
static uint32_t sum_bytes(const image *loaded, uint64_t address, uint64_t size) {
    size_t available;
    const uint8_t *bytes = image_bytes_at(loaded, address, &available);
    uint32_t sum = 0;
    for (size_t i = 0; bytes && i < MIN(MIN(size, available), SUMMED_BYTES); i++)
        if (bytes[i]) sum += (uint32_t)hash_bytes(bytes + i, 1, i / 8);
    return sum;
}

static bool read_pointer(uint64_t *out, const image *loaded, uint64_t address) {
    return image_read(loaded, address, loaded->cpu.pointer_size, out) &&
           (image_has_pointer_at(loaded, address) ||
            (!loaded->position_independent && !loaded->members.count && *out && image_segment_at(loaded, *out)));
}

/* 0 if no string lies there. */
static uint32_t hash_of_string(const image *loaded, uint64_t address) {
    size_t available, length = 0;
    const uint8_t *bytes = image_bytes_at(loaded, address, &available);
    if (!bytes || (image_segment_at(loaded, address)->flags & (SEGMENT_CODE | SEGMENT_MIXED)) == SEGMENT_CODE) return 0;
    while (length < MIN(available, LONGEST_STRING) && bytes[length] >= ' ' && bytes[length] <= '~') length++;
    bool is_whole = length == LONGEST_STRING || (length && length < available && !bytes[length]);
    return is_whole ? (uint32_t)hash_bytes(bytes, length, 0) | 1 : 0;
}

/* The hash is that of the first string that one of its words points to. */
static content_kind scan_words(uint32_t *hash, const image *loaded, uint64_t address, uint64_t count) {
    content_kind kind = CONTENT_BYTES;
    unsigned word = loaded->cpu.pointer_size;
    *hash = 0;
    for (uint64_t i = 0, pointer; i < MIN(count, SUMMED_WORDS); i++) {
        if (!read_pointer(&pointer, loaded, address + i * word)) continue;
        if ((*hash = hash_of_string(loaded, pointer))) return CONTENT_STRINGS;
        kind = CONTENT_POINTERS;
    }
    return kind;
}

void content_describe(variable_details *variable, const image *loaded, uint64_t address) {
    variable->content = scan_words(&variable->content_hash, loaded, address, variable->size / loaded->cpu.pointer_size);
    if (variable->content != CONTENT_BYTES) return;
    variable->content_hash = sum_bytes(loaded, address, variable->size);
    if (!variable->content_hash) variable->content = CONTENT_ZEROS;
}

bool content_fits(const variable_details *variable, unsigned word, const image *loaded, uint64_t address) {
    uint32_t hash;
    if (variable->content == CONTENT_ZEROS)
        return !sum_bytes(loaded, address, MAX(variable->size * MIN(word, loaded->cpu.pointer_size) / word, 1));
    if (variable->content == CONTENT_BYTES) return sum_bytes(loaded, address, variable->size) == variable->content_hash;
    content_kind found = scan_words(&hash, loaded, address, variable->size / word);
    return variable->content == CONTENT_STRINGS ? hash == variable->content_hash : found != CONTENT_BYTES;
}
