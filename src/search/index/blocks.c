/* Encodes and decodes the blocks of a slice. */
#include "search/index/blocks.h"

#include <string.h>

#include "base/map.h"

static bool has_more(const reader *from) {
    return !from->failed && from->position < from->size;
}

static bool is_finished(const reader *from) {
    return !from->failed && from->position == from->size;
}

/* A block ends with its count of functions and its checksum, which also covers where it belongs. */
enum { CHECKSUM_SIZE = 8, TRAILER_SIZE = 1 + CHECKSUM_SIZE };

static uint64_t checksum(const uint8_t *bytes, size_t size, uint32_t slice_number, block_kind kind) {
    return hash_bytes(bytes, size, (uint64_t)slice_number * BLOCK_KIND_COUNT + kind);
}

/* The reader has failed already if the block is damaged. */
static reader open_block(size_t *count, const buffer *block, uint32_t slice_number, block_kind kind) {
    *count = 0;
    if (block->size < TRAILER_SIZE) return (reader){.failed = true};
    size_t covered = block->size - CHECKSUM_SIZE, stated = block->bytes[covered - 1];
    uint64_t expected = load_integer(block->bytes + covered, CHECKSUM_SIZE, false);
    if (stated < 1 || stated > SLICE_FUNCTIONS || checksum(block->bytes, covered, slice_number, kind) != expected)
        return (reader){.failed = true};
    *count = stated;
    return (reader){.bytes = block->bytes, .size = block->size - TRAILER_SIZE};
}

static bool in_same_member(const program_function *a, const program_function *b) {
    return a->member == b->member || (a->member && b->member && strcmp(a->member, b->member) == 0);
}

static void encode_symbols(writer *to, const program_function *functions, const context_hash *contexts, size_t count) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && in_same_member(&functions[first], &functions[end])) end++;
        write_text(to, functions[first].member);
        write_uleb(to, end - first);
        for (size_t i = first; i < end; i++) {
            write_uleb(to, functions[i].address);
            write_text(to, functions[i].name);
            write_integer(to, 8, functions[i].profile.fingerprint);
            write_uleb(to, contexts[i].count);
            for (size_t j = 0; j < contexts[i].count; j++) write_integer(to, 2, contexts[i].hashes[j]);
        }
    }
}

static void decode_symbol(function_symbol *symbol, reader *from) {
    symbol->address = read_uleb(from);
    symbol->name = read_text_or_null(from);
    symbol->fingerprint = read_u64(from);
    symbol->kept.count = (uint8_t)read_below(from, CONTEXT_HASH_SIZE + 1);
    const uint8_t *hashes = read_bytes(from, UINT64_C(2) * symbol->kept.count);
    for (size_t i = 0; hashes && i < symbol->kept.count; i++)
        symbol->kept.hashes[i] = (uint16_t)load_integer(hashes + 2 * i, 2, false);
}

bool block_symbols(function_symbol *symbols, size_t *count, const buffer *block, uint32_t slice_number) {
    reader from = open_block(count, block, slice_number, BLOCK_SYMBOLS);
    uint32_t done = 0;
    while (done < *count && has_more(&from)) {
        const char *member = read_text_or_null(&from);
        for (size_t end = done + read_below(&from, *count - done + 1); done < end; done++) {
            symbols[done] = (function_symbol){.member = member, .number = slice_number * SLICE_FUNCTIONS + done};
            decode_symbol(&symbols[done], &from);
        }
    }
    return done == *count && is_finished(&from);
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
        write_integer(to, 8, all.items[first].key);
        write_uleb(to, end - first);
        for (size_t i = first, next = 0; i < end; next = all.items[i++].function + 1)
            write_uleb(to, all.items[i].function - next);
    }
    to->failed |= all.failed;
    array_free(&all);
}

/* Counts the anchors of each wanted function, and stores them if `lists` is given. They arrive in order, each once. */
static bool walk_postings(function_profile *profiles, anchor **lists, size_t count, uint64_t wanted, reader from) {
    size_t start = from.position;
    for (anchor previous = 0; has_more(&from);) {
        bool is_first = from.position == start;
        anchor key = read_u64(&from);
        if (!is_first && key <= previous) return false;
        previous = key;
        size_t holders = read_below(&from, count + 1);
        /* In a slice, each of these numbers is one byte. */
        const uint8_t *gaps = read_bytes(&from, holders);
        for (size_t i = 0, function = 0; gaps && i < holders; i++, function++) {
            function += gaps[i];
            if (function >= count) return false;
            if (!(wanted >> function & 1)) continue;
            if (lists)
                *lists[function]++ = key;
            else
                profiles[function].anchor_count++;
        }
    }
    return is_finished(&from);
}

static bool decode_postings(function_profile *profiles, size_t count, uint64_t wanted, reader from, arena *memory) {
    if (!walk_postings(profiles, NULL, count, wanted, from)) return false;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += profiles[i].anchor_count;
    anchor *next = arena_new(memory, total, sizeof *next), *lists[SLICE_FUNCTIONS];
    if (!next) return false;
    for (size_t i = 0; i < count; next += profiles[i++].anchor_count) profiles[i].anchors = lists[i] = next;
    return walk_postings(profiles, lists, count, wanted, from);
}

static void write_list(writer *to, const uint32_t *numbers, uint32_t count) {
    write_uleb(to, count);
    for (size_t i = 0; i < count; i++) write_uleb(to, numbers[i]);
}

/* Without `memory`, it only passes over the numbers. */
static const uint32_t *read_list(uint32_t *count, reader *from, uint64_t most, arena *memory) {
    *count = read_below(from, MIN(from->size - from->position, most + 1));
    uint32_t *numbers = memory ? arena_new(memory, *count, sizeof *numbers) : NULL;
    for (size_t i = 0; i < *count; i++) {
        uint32_t number = read_below(from, UINT64_MAX);
        if (numbers) numbers[i] = number;
    }
    return numbers;
}

static void encode_profiles(writer *to, const program_function *functions, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const function_profile *profile = &functions[i].profile;
        write_uleb(to, profile->length);
        write_uleb(to, profile->block_count);
        write_uleb(to, profile->unit);
        write_list(to, profile->callees, profile->callee_count);
        write_list(to, profile->variables, profile->variable_count);
        write_list(to, profile->slots, profile->slot_count);
    }
    encode_postings(to, functions, count);
}

bool block_profiles(function_profile *profiles, size_t count, uint64_t wanted, const buffer *block,
                    uint32_t slice_number, arena *memory) {
    size_t stated;
    reader from = open_block(&stated, block, slice_number, BLOCK_PROFILES);
    if (stated != count) return false;
    for (size_t i = 0; i < count && !from.failed; i++) {
        function_profile *profile = &profiles[i];
        *profile = (function_profile){.length = read_below(&from, UINT64_MAX)};
        profile->block_count = read_below(&from, UINT64_MAX);
        profile->unit = read_below(&from, UINT64_MAX);
        arena *room = wanted >> i & 1 ? memory : NULL;
        profile->callees = read_list(&profile->callee_count, &from, UINT32_MAX, room);
        profile->variables = read_list(&profile->variable_count, &from, MAX_PROFILE_VARIABLES, room);
        profile->slots = read_list(&profile->slot_count, &from, MAX_PROFILE_SLOTS, room);
    }
    return !from.failed && !memory->failed && decode_postings(profiles, count, wanted, from, memory);
}

static uint64_t identity_of_function(const program_function *function) {
    return identity_of(function->name, function->profile.fingerprint);
}

static void encode_vectors(writer *to, const program_function *functions, size_t count, const int8_t *vectors,
                           size_t dimensions) {
    write_bytes(to, vectors, count * dimensions);
    for (size_t i = 0; i < count; i++) write_integer(to, 8, identity_of_function(&functions[i]));
}

bool block_vectors(vector_list *out, const buffer *block, uint32_t slice_number) {
    reader from = open_block(&out->count, block, slice_number, BLOCK_VECTORS);
    if (from.failed || from.size % out->count != 0 || from.size / out->count <= 8) return false;
    out->dimensions = from.size / out->count - 8;
    out->rows = (const int8_t *)from.bytes;
    out->identities = from.bytes + out->count * out->dimensions;
    return true;
}

void block_round_vectors(buffer *block, uint32_t slice_number, int step) {
    vector_list vectors;
    if (!block_vectors(&vectors, block, slice_number)) return;
    int8_t *parts = (int8_t *)block->bytes;
    for (size_t i = 0; i < vectors.count * vectors.dimensions; i++) {
        int size = MIN((abs(parts[i]) + step / 2) / step * step, INT8_MAX);
        parts[i] = (int8_t)(parts[i] < 0 ? -size : size);
    }
    size_t covered = block->size - CHECKSUM_SIZE;
    store_integer(block->bytes + covered, CHECKSUM_SIZE, false,
                  checksum(block->bytes, covered, slice_number, BLOCK_VECTORS));
}

/* Anchors are in the order of their hashes, so two builds of a function with too many still keep the same ones. */
size_t anchor_keys(uint64_t *keys, const function_profile *profile) {
    const unsigned kinds = 1 << ANCHOR_STRING | 1 << ANCHOR_CONSTANT | 1 << ANCHOR_DATA | 1 << ANCHOR_LABEL;
    size_t count = 0;
    for (size_t i = 0; i < profile->anchor_count && count < MAX_ANCHOR_KEYS; i++)
        if (kinds >> anchor_kind_of(profile->anchors[i]) & 1) keys[count++] = profile->anchors[i] & KEY_MASK;
    return count;
}

static void encode_keys(writer *to, const program_function *functions, size_t count) {
    for (size_t i = 0; i < count; i++) write_integer(to, 8, identity_of_function(&functions[i]) | i);
    for (size_t i = 0; i < count; i++) {
        uint64_t keys[MAX_ANCHOR_KEYS];
        size_t key_count = anchor_keys(keys, &functions[i].profile);
        for (size_t j = 0; j < key_count; j++) write_integer(to, 8, keys[j] | i);
    }
}

bool block_keys(key_list *out, const buffer *block, uint32_t slice_number) {
    reader from = open_block(&out->function_count, block, slice_number, BLOCK_KEYS);
    out->records = from.bytes;
    out->count = from.size / 8;
    bool is_sound = !from.failed && from.size % 8 == 0 && out->count >= out->function_count;
    for (size_t i = 0; i < out->count; i++) is_sound &= key_function(out, i) < out->function_count;
    return is_sound;
}

static buffer seal_block(writer *to, size_t count, uint32_t slice_number, block_kind kind) {
    write_integer(to, 1, count);
    write_integer(to, CHECKSUM_SIZE, checksum(to->items, to->count, slice_number, kind));
    return (buffer){to->items, to->count};
}

reader block_details(const buffer *block, uint32_t slice_number) {
    return open_block(&(size_t){0}, block, slice_number, BLOCK_DETAILS);
}

ebm_status blocks_add_details(block_set *set, buffer details, ebm_error *error) {
    if (details.size > set->slices.count * DETAILS_PER_BLOCK) return EBM_OK;
    for (size_t done = 0, number = 0; done < details.size; done += DETAILS_PER_BLOCK, number++) {
        buffer *block = &set->slices.items[number].blocks[BLOCK_DETAILS];
        size_t count = MIN(set->function_count - number * SLICE_FUNCTIONS, SLICE_FUNCTIONS);
        writer piece = {0};
        write_bytes(&piece, details.bytes + done, MIN(details.size - done, DETAILS_PER_BLOCK));
        free(block->bytes);
        *block = seal_block(&piece, count, (uint32_t)number, BLOCK_DETAILS);
        if (piece.failed) return fail_memory(error);
    }
    return EBM_OK;
}

static ebm_status encode_slice(slice *out, const program_function *functions, const context_hash *contexts,
                               size_t count, const int8_t *vectors, size_t dimensions, ebm_error *error) {
    writer written[BLOCK_KIND_COUNT] = {{0}};
    encode_symbols(&written[BLOCK_SYMBOLS], functions, contexts, count);
    encode_profiles(&written[BLOCK_PROFILES], functions, count);
    encode_vectors(&written[BLOCK_VECTORS], functions, count, vectors, dimensions);
    encode_keys(&written[BLOCK_KEYS], functions, count);
    ebm_status status = EBM_OK;
    for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
        writer *to = &written[kind];
        out->blocks[kind] = seal_block(to, count, out->number, kind);
        if (to->failed) status = fail_memory(error);
        if (to->count > MAX_BLOCK_SIZE)
            status = fail(error, EBM_TOO_LARGE, "has %d functions in a row whose names or anchors take over %d MiB",
                          SLICE_FUNCTIONS, MAX_BLOCK_SIZE >> 20);
    }
    return status;
}

ebm_status blocks_encode(block_set *out, const program_function *functions, size_t count, const int8_t *vectors,
                         size_t dimensions, ebm_error *error) {
    *out = (block_set){.function_count = count};
    context_hash *contexts = calloc(count + 1, sizeof *contexts);
    ebm_status status = contexts && array_reserve(&out->slices, slices_of(count)) ? EBM_OK : fail_memory(error);
    if (status == EBM_OK) context_hashes_find(contexts, functions, count);
    for (size_t first = 0; status == EBM_OK && first < count; first += SLICE_FUNCTIONS) {
        slice *next = &out->slices.items[out->slices.count++];
        *next = (slice){.number = (uint32_t)(first / SLICE_FUNCTIONS), .wanted = WHOLE_SLICE};
        status = encode_slice(next, functions + first, contexts + first, MIN(count - first, SLICE_FUNCTIONS),
                              vectors + first * dimensions, dimensions, error);
    }
    free(contexts);
    return status;
}

bool blocks_are_whole(const block_set *set) {
    if (set->slices.count != slices_of(set->function_count)) return false;
    for (uint32_t number = 0; number < set->slices.count; number++) {
        for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
            size_t count;
            open_block(&count, &set->slices.items[number].blocks[kind], number, kind);
            if (count != MIN(set->function_count - (size_t)number * SLICE_FUNCTIONS, SLICE_FUNCTIONS)) return false;
        }
    }
    return true;
}

void slice_free(slice *held) {
    for (size_t kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
        free(held->blocks[kind].bytes);
        held->blocks[kind] = (buffer){0};
    }
}

void blocks_free(block_set *set) {
    array_each (each, &set->slices) slice_free(each);
    array_free(&set->slices);
    *set = (block_set){0};
}
