/* Finds, orders, packs and unpacks the numbers of versions. */
#include <ctype.h>
#include <stdio.h>

#include "binary/unpack/upstream.h"
#include "jobs/identify/identify.h"

enum { MAX_PARTS = 6, MAX_PART = 100000000 };
/* A packed version is at least this, has smaller parts, and has a first part this near to the indexed one's. */
enum { PACKED_PART_LIMIT = 256, MAJOR_REACH = 5 };

/* What each part is multiplied by, and what is added. The last two are xz's and PostgreSQL's. */
static const struct {
    uint32_t factors[3], mark;
} packings[PACKING_COUNT] = {
    {{10000, 100, 1}, 0},       {{1000000, 1000, 1}, 0},         {{1 << 16, 1 << 8, 1}, 0},
    {{1 << 24, 1 << 12, 1}, 0}, {{1 << 24, 1 << 16, 1 << 8}, 0}, {{10000000, 10000, 10}, 2},
    {{10000, 1, 0}, 0},
};

int compare_versions(const char *a, const char *b) {
    return strverscmp(a ? a : "", b ? b : "");
}

span version_number_in(const char *text, const char *from) {
    for (; from && *from; from++) {
        if (!isdigit((unsigned char)*from)) continue;
        /* After a percent sign it is a width and a precision. */
        if (from > text && (isdigit((unsigned char)from[-1]) || from[-1] == '.' || from[-1] == '%')) continue;
        size_t length = version_length((span){from, strnlen(from, VERSION_ROOM)});
        if (length && length < VERSION_ROOM) return (span){from, length};
    }
    return span_of("");
}

/* Returns how many there are. A lone letter at the end, as in 1.1.1w, is one more. */
static size_t read_parts(uint32_t parts[MAX_PARTS], span number) {
    size_t count = 0;
    memset(parts, 0, MAX_PARTS * sizeof *parts);
    for (size_t i = 0; i < number.length && count < MAX_PARTS - 1; i++) {
        char letter = number.start[i];
        if (isdigit((unsigned char)letter))
            parts[count] = MIN(parts[count] * 10 + (uint32_t)(letter - '0'), MAX_PART);
        else if (letter == '.')
            count++;
        else if (letter >= 'a' && letter <= 'z' && i + 1 == number.length)
            parts[++count] = (uint32_t)(letter - 'a' + 1);
        else
            break;
    }
    return number.length ? count + 1 : 0;
}

static span number_of(const char *label) {
    bool is_whole = label && !label[strspn(label, "0123456789")];
    return is_whole ? span_of(label) : version_number_in(label, label);
}

bool version_is_stated(const char *label, const char *stated) {
    span number = number_of(label), other = span_of(stated);
    size_t shorter = MIN(number.length, other.length);
    span rest = span_from(number.length > shorter ? number : other, shorter);
    return shorter && memcmp(number.start, other.start, shorter) == 0 && (!rest.length || span_is(rest, ".0"));
}

bool versions_leave_gap(const char *earlier, const char *later) {
    uint32_t low[MAX_PARTS], high[MAX_PARTS];
    if (!read_parts(low, number_of(earlier)) || !read_parts(high, number_of(later))) return false;
    size_t first = 0;
    while (first < MAX_PARTS && low[first] == high[first]) first++;
    bool has_gap = first < MAX_PARTS && high[first] != low[first] + 1;
    while (++first < MAX_PARTS) has_gap |= high[first] != 0;
    return has_gap;
}

uint64_t version_pack(span number, unsigned packing) {
    uint32_t parts[MAX_PARTS];
    size_t count = read_parts(parts, number);
    uint64_t value = packings[packing].mark;
    for (size_t i = 0; i < COUNT_OF(packings->factors); i++) value += (uint64_t)parts[i] * packings[packing].factors[i];
    bool fits = count && count <= (packings[packing].factors[2] ? 3 : 2);
    return fits && value >= PACKED_PART_LIMIT ? value : 0;
}

bool version_unpack(char out[VERSION_ROOM], uint64_t value, unsigned packing, span like) {
    const uint32_t *factors = packings[packing].factors;
    uint32_t known[MAX_PARTS], parts[3] = {0};
    size_t count = read_parts(known, like);
    if (value < PACKED_PART_LIMIT || value > UINT32_MAX) return false;
    for (size_t i = 0; i < COUNT_OF(parts) && factors[i]; value %= factors[i++])
        if ((parts[i] = (uint32_t)(value / factors[i])) >= PACKED_PART_LIMIT) return false;
    snprintf(out, VERSION_ROOM, count > 2 || parts[2] ? "%u.%u.%u" : "%u.%u", parts[0], parts[1], parts[2]);
    return value == packings[packing].mark && MAX(parts[0], known[0]) - MIN(parts[0], known[0]) <= MAJOR_REACH;
}
