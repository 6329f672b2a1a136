#include "index/blocks.h"

#include <string.h>

#include "base/map.h"
#include "base/reader.h"

typedef ARRAY(uint8_t) writer;

static void write_bytes(writer *to, const void *bytes, size_t size) {
    size_t start = to->count, end = start + size;
    if (size && array_resize(to, end)) memcpy(to->items + start, bytes, size);
}

static void write_u64(writer *to, uint64_t value) {
    uint8_t bytes[sizeof value];
    store_integer(bytes, sizeof bytes, false, value);
    write_bytes(to, bytes, sizeof bytes);
}

static void write_uleb(writer *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7) array_push(to, (uint8_t)(value | 0x80));
    array_push(to, (uint8_t)value);
}

/* An absent text is stored as an empty one. */
static void write_text(writer *to, const char *text) {
    write_bytes(to, text ? text : "", text ? strlen(text) + 1 : 1);
}

static const char *read_text(reader *from, arena *memory) {
    const char *text = read_string(from);
    return text[0] ? arena_text(memory, text, strlen(text)) : NULL;
}

/* Fails the reader unless the number is below `limit`. */
static uint32_t read_below(reader *from, uint64_t limit) {
    uint64_t value = read_uleb(from);
    from->failed |= value >= limit || value > UINT32_MAX;
    return from->failed ? 0 : (uint32_t)value;
}

static bool has_more(const reader *from) {
    return !from->failed && from->position < from->size;
}

static bool is_finished(const reader *from) {
    return !from->failed && from->position == from->size;
}

static bool in_same_member(const program_function *a, const program_function *b) {
    return a->member == b->member || (a->member && b->member && strcmp(a->member, b->member) == 0);
}

static void encode_symbols(writer *to, const program_function *functions, size_t count) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && in_same_member(&functions[first], &functions[end])) end++;
        write_text(to, functions[first].member);
        write_uleb(to, end - first);
        for (size_t i = first; i < end; i++) {
            write_uleb(to, functions[i].address);
            write_text(to, functions[i].name);
        }
    }
}

static bool decode_symbols(function_symbol *symbols, size_t count, reader from, arena *memory) {
    size_t done = 0;
    while (done < count && has_more(&from)) {
        const char *member = read_text(&from, memory);
        for (size_t end = done + read_below(&from, count - done + 1); done < end; done++) {
            symbols[done] = (function_symbol){.address = read_uleb(&from), .member = member};
            symbols[done].name = read_text(&from, memory);
        }
    }
    return done == count && is_finished(&from);
}

static void encode_profiles(writer *to, const program_function *functions, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const function_profile *profile = &functions[i].profile;
        write_u64(to, profile->fingerprint);
        write_uleb(to, profile->length);
        write_uleb(to, profile->block_count);
        write_uleb(to, profile->unit);
        write_uleb(to, profile->callee_count);
        for (size_t j = 0; j < profile->callee_count; j++) write_uleb(to, profile->callees[j]);
    }
}

static bool decode_profiles(function_profile *profiles, size_t count, reader from, uint32_t first_function,
                            arena *memory) {
    for (size_t i = 0; i < count && !from.failed; i++) {
        function_profile *profile = &profiles[i];
        *profile = (function_profile){.fingerprint = read_u64(&from)};
        profile->length = read_below(&from, UINT64_MAX);
        profile->block_count = read_below(&from, UINT64_MAX);
        profile->unit = read_below(&from, UINT64_MAX);
        profile->callee_count = read_below(&from, MIN(count + 1, from.size - from.position));
        uint32_t *callees = arena_new(memory, profile->callee_count, sizeof *callees);
        if (!callees) return false;
        for (size_t j = 0; j < profile->callee_count; j++) callees[j] = first_function + read_below(&from, count);
        profile->callees = callees;
    }
    return is_finished(&from);
}

typedef struct {
    anchor key;
    uint32_t function;
} posting;

static int compare_postings(const void *left, const void *right) {
    const posting *a = left, *b = right;
    return a->key != b->key ? ORDER(a->key, b->key) : ORDER(a->function, b->function);
}

static void encode_postings(writer *to, const program_function *functions, size_t count) {
    ARRAY(posting) all = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < functions[i].profile.anchor_count; j++)
            array_push(&all, (posting){functions[i].profile.anchors[j], (uint32_t)i});
    array_sort(&all, compare_postings);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && all.items[end].key == all.items[first].key) end++;
        write_u64(to, all.items[first].key);
        write_uleb(to, end - first);
        for (size_t i = first, next = 0; i < end; next = all.items[i++].function + 1)
            write_uleb(to, all.items[i].function - next);
    }
    to->failed |= all.failed;
    array_free(&all);
}

/* Counts each function's anchors, and also stores them if `lists` is given. They arrive in order, each once. */
static bool walk_postings(function_profile *profiles, anchor **lists, size_t count, reader from) {
    for (anchor previous = 0; has_more(&from);) {
        bool is_first = from.position == 0;
        anchor key = read_u64(&from);
        if (!is_first && key <= previous) return false;
        previous = key;
        for (size_t left = read_below(&from, count + 1), next = 0; left > 0; left--) {
            size_t function = next + read_below(&from, count - next);
            if (from.failed) return false;
            if (lists)
                *lists[function]++ = key;
            else
                profiles[function].anchor_count++;
            next = function + 1;
        }
    }
    return is_finished(&from);
}

static bool decode_postings(function_profile *profiles, size_t count, reader from, arena *memory) {
    if (!walk_postings(profiles, NULL, count, from)) return false;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += profiles[i].anchor_count;
    anchor *next = arena_new(memory, total, sizeof *next), **lists = calloc(count + 1, sizeof *lists);
    memory->failed |= !lists;
    bool decoded = next && lists;
    for (size_t i = 0; decoded && i < count; next += profiles[i++].anchor_count) profiles[i].anchors = lists[i] = next;
    decoded = decoded && walk_postings(profiles, lists, count, from);
    free(lists);
    return decoded;
}

ebm_status blocks_encode(block_set *out, const program_function *functions, size_t count, const int8_t *vectors,
                         size_t dimensions, ebm_error *error) {
    writer written[BLOCK_KIND_COUNT] = {{0}};
    encode_symbols(&written[BLOCK_SYMBOLS], functions, count);
    encode_profiles(&written[BLOCK_PROFILES], functions, count);
    encode_postings(&written[BLOCK_POSTINGS], functions, count);
    write_bytes(&written[BLOCK_VECTORS], vectors, count * dimensions);
    bool failed = false;
    out->function_count = count;
    for (size_t kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
        out->blocks[kind] = (buffer){written[kind].items, written[kind].count};
        failed |= written[kind].failed;
    }
    return failed ? fail_memory(error) : EBM_OK;
}

static reader block_reader(const block_set *set, block_kind kind) {
    return (reader){.bytes = set->blocks[kind].bytes, .size = set->blocks[kind].size};
}

ebm_status blocks_decode(function_symbol *symbols, function_profile *profiles, const block_set *set,
                         uint32_t first_function, arena *memory, ebm_error *error) {
    size_t count = set->function_count;
    bool decoded = decode_symbols(symbols, count, block_reader(set, BLOCK_SYMBOLS), memory) &&
                   decode_profiles(profiles, count, block_reader(set, BLOCK_PROFILES), first_function, memory) &&
                   decode_postings(profiles, count, block_reader(set, BLOCK_POSTINGS), memory);
    if (memory->failed) return fail_memory(error);
    return decoded ? EBM_OK : fail(error, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
}

uint64_t blocks_checksum(const block_set *set) {
    uint64_t checksum = set->function_count;
    for (size_t kind = 0; kind < BLOCK_KIND_COUNT; kind++)
        checksum = hash_bytes(set->blocks[kind].bytes, set->blocks[kind].size, checksum);
    return checksum;
}

void blocks_free(block_set *set) {
    for (size_t kind = 0; kind < BLOCK_KIND_COUNT; kind++) free(set->blocks[kind].bytes);
    *set = (block_set){0};
}
