/* The SQLite store. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "search/index/sqlite.h"

#include "unit.h"

static char folder[32], path[64];

static int make_folder(void **state) {
    (void)state;
    snprintf(folder, sizeof folder, "/tmp/ebm-test-XXXXXX");
    return !mkdtemp(folder) || snprintf(path, sizeof path, "%s/a?b#%%41.db", folder) < 0;
}

/* This fails if anything is left beside the index. */
static int remove_folder(void **state) {
    (void)state;
    unlink(path);
    return rmdir(folder);
}

static void add_part(input *source, input_role role, const char *name, size_t size) {
    input_part part = {role, strdup(name), {malloc(size + 1), size}};
    uint64_t random = size;
    for (size_t i = 0; i < size; i++) {
        random = random * UINT64_C(6364136223846793005) + 1;
        part.contents.bytes[i] = (uint8_t)(random >> 56);
    }
    if (!array_push(&source->parts, part)) abort();
}

static input make_input(size_t size) {
    input source = {.arch = "mipsel", .has_base = true, .base = UINT64_C(0xffffffff80000000)};
    add_part(&source, PART_FILE, "lib\xff.a", size);
    add_part(&source, PART_THIN_MEMBER, "empty.o", 0);
    add_part(&source, PART_DEBUG_FILE, "lib.debug", 10);
    add_part(&source, PART_FUNCTION_LIST, "names.txt", 20);
    return source;
}

static store *open_store(void) {
    store *opened = NULL;
    assert_ok(store_open(&opened, path, true, NULL, NULL));
    return opened;
}

/* Leaves its transaction open. */
static int64_t begin_adding(store *opened, size_t size) {
    input source = make_input(size);
    input_digest digest = digest_input(&source);
    int64_t id;
    assert_ok(input_compress(&source, NULL));
    assert_ok(opened->kind->begin(opened, STORE_ADD, NULL));
    assert_ok(opened->kind->add_input(&id, opened, &source, &digest, NULL));
    assert_ok(opened->kind->add_entry(opened, id, &(input_label){"'; DROP TABLE entries; --", .file = "f"}, NULL));
    input_free(&source);
    return id;
}

static ebm_status count_entry(void *user, const entry_visit *at, ebm_error *error) {
    (void)error;
    assert_string_equal(at->entry->label.library, "'; DROP TABLE entries; --");
    assert_null(at->entry->label.version);
    ++*(size_t *)user;
    return EBM_OK;
}

static size_t count_entries(store *opened) {
    size_t count = 0;
    assert_ok(store_each_entry(opened, count_entry, &count, NULL));
    return count;
}

#define TEST_IN_FOLDER(test) TEST_WITH(test, make_folder, remove_folder)

TEST_IN_FOLDER(an_input_longer_than_a_row_comes_back_whole) {
    enum { SIZE = CHUNK_SIZE + 1000 };
    store *opened = open_store();
    int64_t id = begin_adding(opened, SIZE);
    input original = make_input(SIZE), copy = {0};
    input_digest digest;
    assert_ok(opened->kind->read_input(&copy, &digest, opened, id, NULL));
    assert_ok(input_expand(&copy, &digest, NULL));
    assert_string_equal(copy.arch, "mipsel");
    assert_true(copy.has_base);
    assert_int_equal(copy.base, original.base);
    assert_int_equal(copy.parts.count, original.parts.count);
    for (size_t i = 0; i < copy.parts.count && i < original.parts.count; i++) {
        const input_part *got = &copy.parts.items[i], *wanted = &original.parts.items[i];
        assert_int_equal(got->role, wanted->role);
        assert_string_equal(got->name, wanted->name);
        assert_int_equal(got->contents.size, wanted->contents.size);
        assert_int_equal(memcmp(got->contents.bytes, wanted->contents.bytes, wanted->contents.size), 0);
    }
    assert_ok(store_end(opened, EBM_OK, NULL));
    input_free(&original);
    input_free(&copy);
    opened->kind->close(opened);
    assert_int_equal(access(path, F_OK), 0);
}

TEST(an_input_with_another_flag_fails_its_digest) {
    input source = make_input(100);
    input_digest digest = digest_input(&source);
    assert_ok(input_compress(&source, NULL));
    source.base++;
    assert_int_equal(input_expand(&source, &digest, NULL), EBM_INDEX_ERROR);
    input_free(&source);
}

TEST_IN_FOLDER(a_reader_sees_one_moment) {
    store *writing = open_store(), *reading = open_store();
    begin_adding(writing, 1);
    assert_ok(store_end(writing, EBM_OK, NULL));
    begin_adding(writing, 2);
    assert_ok(reading->kind->begin(reading, STORE_READ, NULL));
    assert_int_equal(count_entries(reading), 1);
    assert_ok(store_end(writing, EBM_OK, NULL));
    assert_int_equal(count_entries(reading), 1);
    assert_ok(store_end(reading, EBM_OK, NULL));
    assert_int_equal(count_entries(reading), 2);
    reading->kind->close(reading);
    writing->kind->close(writing);
}

TEST_IN_FOLDER(a_new_index_that_stays_empty_is_removed) {
    store *opened = open_store();
    begin_adding(opened, 1);
    assert_int_equal(store_end(opened, EBM_BAD_INPUT, NULL), EBM_BAD_INPUT);
    opened->kind->close(opened);
    assert_int_not_equal(access(path, F_OK), 0);
}

TEST_IN_FOLDER(a_new_index_stays_for_another_writer) {
    store *first = open_store(), *second = open_store();
    first->kind->close(first);
    begin_adding(second, 1);
    assert_ok(store_end(second, EBM_OK, NULL));
    second->kind->close(second);
    store *later = open_store();
    assert_int_equal(count_entries(later), 1);
    later->kind->close(later);
}
