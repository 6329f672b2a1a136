#include "base/array.h"

#include <stdint.h>
#include <string.h>

void *array_grow(void *items, size_t *capacity, bool *failed, size_t wanted, size_t item_size) {
    size_t grown = MAX(MAX(wanted, *capacity + *capacity / 2), 16);
    void *moved = reallocarray(items, grown, item_size);
    if (!moved) {
        *failed = true;
        return items;
    }
    *capacity = grown;
    return moved;
}

static uint64_t key_of(const void *item) {
    uint64_t key;
    memcpy(&key, item, sizeof key);
    return key;
}

size_t lower_bound(const void *items, size_t count, size_t item_size, unsigned long long key) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (key_of((const char *)items + middle * item_size) < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

int compare_keys(const void *a, const void *b) {
    return ORDER(key_of(a), key_of(b));
}
