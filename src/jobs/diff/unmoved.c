/* Two files that differ at most within some functions, as a build and a patched copy of it do. Nothing has moved, so a
 * function with equal bytes is the same, and is not decoded again. */
#include <string.h>

#include "jobs/diff/comparison.h"

static bool texts_are_equal(const char *first, const char *second) {
    return first && second ? strcmp(first, second) == 0 : first == second;
}

static bool arrays_are_equal(const void *first, size_t first_size, const void *second, size_t second_size) {
    return first_size == second_size && (!first_size || memcmp(first, second, first_size) == 0);
}

static bool have_one_layout(const image *old, const image *new) {
    bool agrees = old->segments.count == new->segments.count && old->imports.count == new->imports.count &&
                  old->global_pointer == new->global_pointer &&arrays_are_equal(
                                             old->pointers.items, old->pointers.count * sizeof(uint64_t),
                                             new->pointers.items, new->pointers.count * sizeof(uint64_t));
    for (size_t i = 0; agrees && i < old->segments.count; i++) {
        const image_segment *a = &old->segments.items[i], *b = &new->segments.items[i];
        agrees = a->address == b->address && a->size == b->size && a->flags == b->flags && !a->bytes == !b->bytes;
    }
    for (size_t i = 0; agrees && i < old->imports.count; i++) {
        const image_import *a = &old->imports.items[i], *b = &new->imports.items[i];
        agrees = a->address == b->address && a->target == b->target && texts_are_equal(a->name, b->name);
    }
    return agrees;
}

static bool have_one_list(const program *old, const program *new) {
    bool agrees = old->function_count == new->function_count;
    for (size_t i = 0; agrees && i < old->function_count; i++) {
        const recovered_function *a = recovered_at(old, i), *b = recovered_at(new, i);
        agrees = a->request.entry == b->request.entry && a->size == b->size && texts_are_equal(a->name, b->name) &&
                 arrays_are_equal(a->request.cold_parts, a->request.cold_count * sizeof(image_range),
                                  b->request.cold_parts, b->request.cold_count * sizeof(image_range));
    }
    return agrees;
}

bool unmoved_find(bool *is_patched, const program *old, const program *new) {
    if (!have_one_layout(&old->loaded, &new->loaded) || !have_one_list(old, new)) return false;
    for (size_t i = 0; i < old->loaded.segments.count; i++) {
        const image_segment *segment = &old->loaded.segments.items[i];
        const uint8_t *other = new->loaded.segments.items[i].bytes;
        if (!other || segment->flags & SEGMENT_METADATA || memcmp(segment->bytes, other, segment->size) == 0) continue;
        for (uint64_t offset = 0; offset < segment->size; offset++) {
            if (segment->bytes[offset] == other[offset]) continue;
            uint32_t function = function_around(old, segment->address + offset);
            if (function == MAP_ABSENT) return false;
            is_patched[function] = true;
        }
    }
    return true;
}

bool unmoved_pair(bool *is_paired, ebm_diff *diff) {
    outline *old = diff->sides[OLD].outlines, *new = diff->sides[NEW].outlines;
    size_t count = diff->sides[OLD].analysed->function_count;
    map gone = {0};
    *is_paired = true;
    for (uint32_t i = 0; i < count; i++)
        if (old[i].content != new[i].content) map_put(&gone, old[i].content, i);
    for (uint32_t i = 0; i < count; i++) {
        *is_paired &= old[i].content == new[i].content || map_get(&gone, new[i].content) == MAP_ABSENT;
        old[i].partner = new[i].partner = i;
    }
    bool failed = gone.failed;
    map_free(&gone);
    return !failed;
}
