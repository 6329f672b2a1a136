/* An index of made-up libraries that is several times larger than a shortlist. */
#include <stdio.h>
#include <unistd.h>

#include "search/index/shortlist.h"
#include "search/index/sqlite.h"

#include "unit.h"

enum { DIMENSIONS = 64, COUNT = 500, STRANGERS = 16, BUILDS = 20, CLOSEST_BUILD = 13, SOUGHT = 99 };

typedef struct {
    program_function functions[COUNT];
    function_profile profiles[COUNT];
    int8_t vectors[COUNT][DIMENSIONS];
    anchor strings[COUNT];
    uint32_t callees[COUNT];
    char names[COUNT][16];
} library;

static library made, target;
static char folder[] = "/tmp/ebm-test-XXXXXX", path[64];
static store *opened;
static pool *workers;

static uint64_t mix(uint64_t a, uint64_t b) {
    return hash_bytes(&a, sizeof a, b);
}

/* Builds differ in fingerprints and a little in vectors. Function i calls the next. */
static void define(library *to, uint32_t i, unsigned project, unsigned number, unsigned build) {
    uint64_t seed = mix(project, number);
    for (size_t j = 0; j < DIMENSIONS; j++)
        to->vectors[i][j] = (int8_t)(mix(seed, j) % 160 + mix(seed + build, j + 99) % 40 - 100);
    snprintf(to->names[i], sizeof to->names[i], "p%u_f%u", project, number);
    to->strings[i] = seed << ANCHOR_KIND_BITS | ANCHOR_STRING;
    to->callees[i] = (i + 1) % COUNT;
    to->profiles[i] =
        (function_profile){mix(seed, build), 80, 8, .anchor_count = 1, 1, .anchors = &to->strings[i], &to->callees[i]};
    to->functions[i] =
        (program_function){.address = 1000 * build + number, .name = to->names[i], .profile = to->profiles[i]};
}

static void define_all(library *to, unsigned project, unsigned build) {
    for (uint32_t i = 0; i < COUNT; i++) define(to, i, project, i, build);
}

static void add(unsigned project, unsigned build, bool has_names) {
    define_all(&made, project, build);
    for (size_t i = 0; i < COUNT && !has_names; i++) made.functions[i].name = NULL;
    block_set set;
    int64_t id;
    assert_ok(blocks_encode(&set, made.functions, COUNT, made.vectors[0], DIMENSIONS, NULL));
    assert_ok(opened->kind->add_input(&id, opened, &(input){0},
                                      &(input_digest){{(uint8_t)project, (uint8_t)build, has_names}}, NULL));
    assert_ok(opened->kind->add_blocks(opened, id, &set, NULL));
    assert_ok(opened->kind->add_entry(opened, id, &(input_label){"library", .file = "file"}, NULL));
    blocks_free(&set);
}

static int make_index(void **state) {
    (void)state;
    if (!mkdtemp(folder)) return 1;
    snprintf(path, sizeof path, "%s/index.db", folder);
    assert_ok(pool_new(&workers, 2, NULL));
    assert_ok(store_open(&opened, path, true, NULL, NULL));
    assert_ok(opened->kind->begin(opened, STORE_ADD, NULL));
    for (unsigned i = 0; i < STRANGERS; i++) add(i, 0, true);
    for (unsigned i = 0; i < BUILDS; i++) add(SOUGHT, i, true);
    return store_end(opened, EBM_OK, NULL) != EBM_OK;
}

static int remove_index(void **state) {
    (void)state;
    opened->kind->close(opened);
    pool_free(workers);
    return unlink(path) || rmdir(folder);
}

/* Each test may change the index, and the change is undone. */
static int begin(void **state) {
    (void)state;
    define_all(&target, SOUGHT, CLOSEST_BUILD);
    return opened->kind->begin(opened, STORE_ALTER, NULL) != EBM_OK;
}

static int roll_back(void **state) {
    (void)state;
    opened->kind->rollback(opened);
    return 0;
}

static ebm_status load(catalog *out) {
    static bool wanted[COUNT * (STRANGERS + BUILDS)];
    for (size_t i = 0; i < COUNT_OF(wanted); i++) wanted[i] = true;
    *out = (catalog){.dimensions = DIMENSIONS};
    TRY(shortlist_load(out, opened, &(function_set){COUNT, DIMENSIONS, target.profiles, target.vectors[0]}, NO_FOCUS,
                       workers, NULL));
    return shortlist_find_copies(out, opened, wanted, NULL);
}

/* The function that matching sees for the target's i-th, and how many of them there are. */
static size_t count_answers(uint32_t *answer, const catalog *known, size_t i) {
    size_t count = 0;
    for (uint32_t other = 0; other < known->profiles.count; other++) {
        if (known->first_copy[other] != other || known->profiles.items[other].anchors[0] != target.strings[i]) continue;
        *answer = other;
        count++;
    }
    return count;
}

#define TEST_UNDONE(test) TEST_WITH(test, begin, roll_back)

TEST_UNDONE(many_builds_are_one_answer_with_all_sources_and_the_closest_stands_for_them) {
    catalog known;
    assert_ok(load(&known));
    assert_true(known.unseen_count > 2 * known.profiles.count);
    for (size_t i = 0, count; i < COUNT; i++) {
        uint32_t answer = 0;
        assert_int_equal(count_answers(&answer, &known, i), 1);
        assert_int_equal(known.profiles.items[answer].fingerprint, target.profiles[i].fingerprint);
        assert_int_equal(known.profiles.items[answer].callee_count, 1);
        const ebm_source *sources = catalog_sources(&count, &known, answer, &known.memory);
        assert_int_equal(count, BUILDS);
        for (size_t build = 0; build < BUILDS; build++) assert_int_equal(sources[build].address, 1000 * build + i);
    }
    catalog_free(&known);
}

TEST_UNDONE(lone_functions_are_found_by_vector_or_by_anchor_alone) {
    enum { LONE = 200 };
    for (uint32_t i = 0; i < LONE; i++) {
        define(&target, i, i % STRANGERS, i * 37 % COUNT, 1);
        if (i % 2) target.profiles[i].anchor_count = 0;
        for (size_t j = 0; j < DIMENSIONS && i % 2 == 0; j++) target.vectors[i][j] = (int8_t)(mix(i, j) % 200 - 100);
    }
    catalog known;
    assert_ok(load(&known));
    for (size_t i = 0; i < COUNT; i++) assert_int_equal(count_answers(&(uint32_t){0}, &known, i), 1);
    catalog_free(&known);
}

TEST_UNDONE(a_stripped_copy_is_no_rival) {
    add(SOUGHT, CLOSEST_BUILD, false);
    catalog known;
    assert_ok(load(&known));
    for (size_t i = 0; i < COUNT; i++) {
        uint32_t answer = 0;
        assert_int_equal(count_answers(&answer, &known, i), 1);
        assert_string_equal(known.symbols.items[answer].name, target.names[i]);
    }
    catalog_free(&known);
}

TEST_UNDONE(damage_to_any_table_of_blocks_is_refused) {
    static const char *const changes[] = {
        "DELETE FROM vector_blocks WHERE id = 65536",
        "DELETE FROM key_blocks WHERE id = 65537",
        "UPDATE vector_blocks SET id = id + 100 WHERE id = 65536",
        "UPDATE key_blocks SET bytes = 'x' WHERE id = 65536",
        "DELETE FROM profile_blocks",
        "UPDATE symbol_blocks SET bytes = zeroblob(40) WHERE id >> 16 = 36",
        "UPDATE block_sets SET functions = functions + iif(input = 30, -400, 400) WHERE input IN (1, 30)",
    };
    connection *link = (connection *)opened;
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        catalog known;
        sql_run(link, "SAVEPOINT whole", NULL);
        sql_run(link, changes[i], NULL);
        assert_ok(sql_finish(link, NULL));
        assert_int_equal(load(&known), EBM_INDEX_ERROR);
        catalog_free(&known);
        sql_run(link, "ROLLBACK TO whole", NULL);
    }
}

TEST(a_claim_keeps_others_off_until_it_is_released) {
    store *other;
    bool granted;
    const input_digest one = {{1}}, two = {{2}};
    assert_ok(store_open(&other, path, false, NULL, NULL));
    assert_true(opened->kind->claim(&granted, opened, &one, NULL) == EBM_OK && granted);
    assert_true(other->kind->claim(&granted, other, &one, NULL) == EBM_OK && !granted);
    assert_true(other->kind->claim(&granted, other, &two, NULL) == EBM_OK && granted);
    assert_true(opened->kind->claim(&granted, opened, &one, NULL) == EBM_OK && granted);
    opened->kind->release_claims(opened);
    assert_true(other->kind->claim(&granted, other, &one, NULL) == EBM_OK && granted);
    other->kind->close(other);
    assert_true(opened->kind->claim(&granted, opened, &two, NULL) == EBM_OK && granted);
}

TEST_GROUP(make_index, remove_index)
