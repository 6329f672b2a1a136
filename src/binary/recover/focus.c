/* Keeps the tracing to one function of a large image, and to the code that bears on it: its cold parts, and callees
 * that may never return. Other units stand as the file gives them. */
#include "binary/recover/discovery.h"

/* Bytes of code to trace around the function, nearest first. That takes some hundredths of a second. */
enum { NEARBY_BYTES = 128 << 10 };

bool focus_is_possible(const image *loaded, const image_start *wanted) {
    uint64_t code = 0, covered = 0;
    array_each (segment, &loaded->segments)
        if (discovery_holds_code(segment)) code += segment->size;
    array_each (start, &loaded->starts) covered += start->size;
    /* Gaps are not read, so there must be little in them but padding. */
    return wanted->name && wanted->size && !wanted->is_fragment && !loaded->members.count && code > 2 * NEARBY_BYTES &&
           covered >= code - code / 8;
}

static void wake(discovery *finder, unit *sleeper) {
    sleeper->is_dormant = false;
    sleeper->needs_trace = true;
    finder->woken_bytes += sleeper->size;
}

void focus_begin(discovery *finder, uint64_t entry) {
    array_each (each, &finder->units) {
        each->is_dormant = true;
        each->needs_trace = false;
    }
    unit *wanted = discovery_unit_before(finder, entry & ~(uint64_t)finder->abi.mode_mask);
    if (!wanted) return;
    wake(finder, wanted);
    finder->focus = wanted->address;
    finder->woken_bytes = 0;
}

void focus_follow(discovery *finder, const unit *from) {
    for (size_t i = 0; i < from->traced.link_count; i++) {
        uint64_t address = from->traced.links[i].target & ~(uint64_t)finder->abi.mode_mask;
        unit *holder = discovery_unit_before(finder, address);
        if (holder && holder->is_dormant && address - holder->address < MAX(holder->size, 1) &&
            (from->address == finder->focus || finder->woken_bytes < NEARBY_BYTES))
            wake(finder, holder);
    }
}
