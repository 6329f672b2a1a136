/* Catalogs, from sound blocks and from damaged ones. */
#include <string.h>

#include "search/index/catalog.h"

#include "unit.h"

enum { DIMENSIONS = 2, COUNT = 3 };

static const anchor both[] = {7, UINT64_C(0x0102030405060708)}, one[] = {7};
static const uint32_t calls[] = {2, 1};
static const int8_t vectors[COUNT * DIMENSIONS] = {1, -1, 127, -127, 0, 5};
static const program_function functions[COUNT] = {
    {.address = 0x80,
     .name = "f",
     .member = "a.o",
     .profile = {0x11, 200, 3, .anchor_count = 2, 2, .anchors = both, calls}},
    {.address = 4, .member = "b.o", .profile = {0x22, 1, 1, 5, .anchor_count = 0}},
    {.address = 8, .member = "b.o", .profile = {0x22, 1, 1, 5, .anchor_count = 1, .anchors = one}},
};

static block_set encode(const program_function *chosen, size_t count) {
    block_set set = {0};
    assert_int_equal(blocks_encode(&set, chosen, count, vectors, DIMENSIONS, NULL), EBM_OK);
    return set;
}

static void add(catalog *known, const program_function *chosen, size_t count, const char *library) {
    block_set set = encode(chosen, count);
    assert_int_equal(catalog_add_input(known, &set, NULL), EBM_OK);
    assert_int_equal(catalog_add_label(known, known->inputs.count - 1, &(input_label){library, .file = "x"}, NULL),
                     EBM_OK);
    blocks_free(&set);
}

enum { CHECKSUM_SIZE = 8 };

static uint64_t checksum_of(const buffer *block, block_kind kind) {
    return hash_bytes(block->bytes, block->size - CHECKSUM_SIZE, kind);
}

/* Gives a changed block the checksum that a forger would. */
static void seal(buffer *block, block_kind kind) {
    store_integer(block->bytes + block->size - CHECKSUM_SIZE, CHECKSUM_SIZE, false, checksum_of(block, kind));
}

#define assert_block(set, kind, text)                                                                                  \
    do {                                                                                                               \
        const buffer *block = &(set).slices.items[0].blocks[kind];                                                     \
        assert_int_equal(block->size, sizeof(text) - 1 + CHECKSUM_SIZE);                                               \
        assert_memory_equal(block->bytes, text, sizeof(text) - 1);                                                     \
        assert_int_equal(load_integer(block->bytes + sizeof(text) - 1, 8, false), checksum_of(block, kind));           \
    } while (0)

/* Written out from docs/index-format.md. If these change, BLOCK_LAYOUT_VERSION must rise. */
TEST(blocks_have_the_documented_layout) {
    static const anchor anchors[] = {7, UINT64_C(0x0102030405060708)};
    const program_function pair[] = {
        {.address = 0x80, .profile = {0x1100, 200, 3, .anchor_count = 2, 1, 2, 1, anchors, calls + 1, calls, calls}},
        {.address = 4, .member = "b.o", .profile = {0x2200, 1, 1, 5, .anchor_count = 1, .anchors = one}}};
    block_set set = encode(pair, 2);
    assert_int_equal(BLOCK_LAYOUT_VERSION, 3);
    assert_block(set, BLOCK_SYMBOLS,
                 "\0\1\200\1\0\0\x11\0\0\0\0\0\0\0"
                 "b.o\0\1\4\0\0\x22\0\0\0\0\0\0\0\2");
    assert_block(set, BLOCK_PROFILES,
                 "\310\1\3\0\1\1\2\2\1\1\2\1\1\5\0\0\0"
                 "\7\0\0\0\0\0\0\0\2\0\0\10\7\6\5\4\3\2\1\1\0\2");
    assert_block(set, BLOCK_VECTORS, "\1\xff\x7f\x81\0\x11\0\0\0\0\0\0\0\x22\0\0\0\0\0\0\2");
    assert_block(set, BLOCK_KEYS,
                 "\0\x11\0\0\0\0\0\0\1\x22\0\0\0\0\0\0"
                 "\0\0\0\0\0\0\0\0\0\7\6\5\4\3\2\1\1\0\0\0\0\0\0\0\2");
    assert_block(set, BLOCK_DETAILS, "\2");
    assert_int_equal(blocks_add_details(&set, (buffer){(uint8_t *)"abc", 3}, NULL), EBM_OK);
    assert_block(set, BLOCK_DETAILS, "abc\2");
    blocks_free(&set);
}

TEST(inputs_are_laid_end_to_end) {
    catalog known = {.dimensions = DIMENSIONS};
    add(&known, functions, COUNT, "first");
    add(&known, functions, 0, "empty");
    add(&known, functions, COUNT, "second");
    function_set set = catalog_functions(&known);
    assert_int_equal(set.count, 2 * COUNT);
    assert_memory_equal(set.vectors + sizeof vectors, vectors, sizeof vectors);
    const function_profile *profile = &set.profiles[COUNT];
    assert_int_equal(profile->fingerprint, 0x11);
    assert_int_equal(profile->length, 200);
    assert_int_equal(profile->block_count, 3);
    assert_int_equal(profile->anchor_count, 2);
    assert_memory_equal(profile->anchors, both, sizeof both);
    assert_int_equal(profile->callee_count, 2);
    assert_memory_equal(profile->callees, ((uint32_t[]){COUNT + 2, COUNT + 1}), sizeof calls);
    static const uint32_t units[] = {0, 1, 1, 2, 3, 3};
    for (size_t i = 0; i < set.count; i++) assert_int_equal(set.profiles[i].unit, units[i]);
    assert_string_equal(known.symbols.items[COUNT].name, "f");
    assert_null(known.symbols.items[COUNT + 1].name);
    catalog_free(&known);
}

TEST(copies_share_their_sources_earliest_first) {
    program_function renamed[COUNT];
    memcpy(renamed, functions, sizeof renamed);
    renamed[0].name = "g";
    catalog known = {.dimensions = DIMENSIONS};
    add(&known, functions, COUNT, "first");
    add(&known, functions, 0, "empty");
    add(&known, functions, COUNT, "second");
    assert_int_equal(catalog_add_label(&known, 0, &(input_label){"third", "1.0", .file = "y"}, NULL), EBM_OK);
    add(&known, renamed, COUNT, "renamed");
    assert_int_equal(catalog_link_copies(&known, NULL), EBM_OK);
    static const uint32_t first_copy[] = {0, 1, 2, 0, 1, 2, 6, 1, 2};
    assert_memory_equal(known.first_copy, first_copy, sizeof first_copy);

    size_t count;
    const ebm_source *sources = catalog_sources(&count, &known, 0, &known.memory);
    assert_int_equal(count, 3);
    assert_string_equal(sources[0].library, "first");
    assert_string_equal(sources[1].library, "second");
    assert_string_equal(sources[2].library, "third");
    assert_string_equal(sources[2].version, "1.0");
    assert_string_equal(sources[2].member, "a.o");
    assert_int_equal(sources[2].address, 0x80);
    catalog_free(&known);
}

/* Returns whether the blocks were accepted, and then checks what matching relies on. */
static bool loads_soundly(const block_set *set) {
    catalog known = {.dimensions = DIMENSIONS};
    ebm_status status = catalog_add_input(&known, set, NULL);
    assert_true(status == EBM_OK || status == EBM_INDEX_ERROR);
    array_each (profile, &known.profiles) {
        for (size_t i = 0; i < profile->callee_count; i++) assert_true(profile->callees[i] < known.profiles.count);
        for (size_t i = 1; i < profile->anchor_count; i++) assert_true(profile->anchors[i - 1] < profile->anchors[i]);
        assert_true(profile->unit < known.profiles.count);
    }
    catalog_free(&known);
    key_list keys;
    if (!block_keys(&keys, &set->slices.items[0].blocks[BLOCK_KEYS], 0)) return false;
    for (size_t i = 0; i < keys.count; i++) assert_true(key_function(&keys, i) < keys.function_count);
    return status == EBM_OK;
}

TEST(every_change_of_a_byte_is_refused_and_harmless_if_sealed) {
    block_set set = encode(functions, COUNT);
    size_t refused = 0;
    for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
        buffer *block = &set.slices.items[0].blocks[kind];
        for (uint8_t *byte = block->bytes; byte < block->bytes + block->size - CHECKSUM_SIZE; byte++) {
            for (uint8_t original = (*byte)++; *byte != original; ++*byte) {
                assert_false(blocks_are_whole(&set));
                seal(block, kind);
                refused += !loads_soundly(&set);
            }
            seal(block, kind);
        }
    }
    assert_true(refused > 0);
    assert_true(blocks_are_whole(&set) && loads_soundly(&set));
    blocks_free(&set);
}

TEST(short_blocks_and_wrong_counts_are_refused) {
    block_set set = encode(functions, COUNT);
    for (block_kind kind = 0; kind < BLOCK_DETAILS; kind++) {
        buffer *block = &set.slices.items[0].blocks[kind], whole = *block;
        while (block->size-- > 0) assert_false(loads_soundly(&set));
        *block = whole;
    }
    static const size_t counts[] = {0, COUNT - 1, COUNT + 1, SIZE_MAX / 2 + 1 + COUNT, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        set.function_count = counts[i];
        assert_false(loads_soundly(&set) || blocks_are_whole(&set));
    }
    blocks_free(&set);
}
