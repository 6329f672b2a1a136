/* Made-up programs, in which it is plain what each piece of evidence must decide. */
#include "base/map.h"
#include "search/match/match.h"

#include "unit.h"

enum { COUNT = 60, DIMENSIONS = 64, ANCHORS = 8 };

typedef struct {
    function_profile profiles[2 * COUNT];
    int8_t vectors[2 * COUNT][DIMENSIONS];
    anchor anchors[2 * COUNT][ANCHORS];
    uint32_t callees[2 * COUNT];
    function_set set;
} made_up;

static uint64_t mix(uint64_t a, uint64_t b) {
    return hash_bytes(&a, sizeof a, b);
}

/* Functions of one `identity` look the same. Each is in a unit of its own, so addresses say nothing. */
static void define(made_up *program_made, uint32_t index, uint64_t identity) {
    static const anchor_kind kinds[ANCHORS] = {ANCHOR_STRING, ANCHOR_CONSTANT, ANCHOR_CONSTANT, ANCHOR_SHAPE,
                                               ANCHOR_OFFSET, ANCHOR_OFFSET,   ANCHOR_FIELD,    ANCHOR_FIELD};
    for (size_t i = 0; i < DIMENSIONS; i++) program_made->vectors[index][i] = (int8_t)(mix(identity, i) % 200 - 100);
    for (size_t i = 0; i < ANCHORS; i++)
        program_made->anchors[index][i] = mix(identity, i) << ANCHOR_KIND_BITS | kinds[i];
    program_made->profiles[index] = (function_profile){.fingerprint = identity,
                                                       .length = 80,
                                                       .block_count = 8,
                                                       .unit = index,
                                                       .anchor_count = ANCHORS,
                                                       .anchors = program_made->anchors[index],
                                                       .callees = &program_made->callees[index]};
}

static void make(made_up *out, size_t count, uint64_t first_identity) {
    for (uint32_t i = 0; i < count; i++) define(out, i, first_identity + i % COUNT);
    out->set = (function_set){count, DIMENSIONS, out->profiles, &out->vectors[0][0]};
}

static void call(made_up *program_made, uint32_t caller, uint32_t callee) {
    program_made->callees[caller] = callee;
    program_made->profiles[caller].callee_count = 1;
}

/* names: (target count), the reference function given to each, or -1. */
static void name_all(int *names, const made_up *reference, const made_up *target, const uint32_t *first_copy,
                     float least) {
    pool *workers;
    ranking ranked;
    const candidate *chosen[2 * COUNT];
    assert_int_equal(pool_new(&workers, 2, NULL), EBM_OK);
    assert_int_equal(match_rank(&ranked, &reference->set, &target->set,
                                &(rank_options){.top = 3, .first_copy = first_copy}, workers, NULL, NULL),
                     EBM_OK);
    assert_int_equal(match_assign(chosen, &ranked, target->set.count, ONE_TO_ONE(least), NULL), EBM_OK);
    for (size_t i = 0; i < target->set.count; i++) names[i] = chosen[i] ? (int)chosen[i]->reference : -1;
    ranking_free(&ranked);
    pool_free(workers);
}

static made_up reference, target;
static int names[2 * COUNT];

TEST(shared_functions_are_named_and_strangers_are_not) {
    make(&reference, COUNT, 0);
    make(&target, COUNT, COUNT / 2);
    name_all(names, &reference, &target, NULL, DEFAULT_MIN_CONFIDENCE);
    for (int i = 0; i < COUNT; i++) assert_int_equal(names[i], i < COUNT / 2 ? i + COUNT / 2 : -1);
}

TEST(twins_get_no_name_by_themselves_and_context_tells_them_apart) {
    make(&reference, COUNT, 0);
    make(&target, COUNT, 0);
    for (uint32_t twin = 1; twin < 4; twin++) {
        define(&reference, twin, 0);
        define(&target, twin, 0);
    }
    name_all(names, &reference, &target, NULL, DEFAULT_MIN_CONFIDENCE);
    for (size_t twin = 0; twin < 4; twin++) assert_int_equal(names[twin], -1);
    for (uint32_t twin = 0; twin < 4; twin++) {
        call(&reference, 10 + twin, twin);
        call(&target, 10 + twin, 3 - twin);
    }
    name_all(names, &reference, &target, NULL, 0);
    for (int twin = 0; twin < 4; twin++) assert_int_equal(names[twin], 3 - twin);
}

TEST(copies_are_one_answer_and_not_rivals) {
    uint32_t first_copy[2 * COUNT];
    for (uint32_t i = 0; i < COUNT_OF(first_copy); i++) first_copy[i] = i % COUNT;
    make(&reference, COUNT_OF(first_copy), 0);
    make(&target, COUNT, 0);
    name_all(names, &reference, &target, first_copy, DEFAULT_MIN_CONFIDENCE);
    for (int i = 0; i < COUNT; i++) assert_int_equal(names[i], i);
}

/* With more twins than outlast a stage, the rivals that a list holds decide the confidence. */
TEST(asking_for_more_candidates_changes_none_of_them) {
    make(&reference, COUNT, 0);
    make(&target, COUNT, 0);
    for (uint32_t twin = 1; twin < COUNT / 2; twin++) define(&reference, twin, 0);
    pool *workers;
    ranking all, fewer;
    assert_int_equal(pool_new(&workers, 2, NULL), EBM_OK);
    assert_int_equal(match_rank(&all, &reference.set, &target.set, &(rank_options){.top = 1000}, workers, NULL, NULL),
                     EBM_OK);
    assert_int_equal(all.starts[COUNT], COUNT * COUNT);
    for (size_t top = 1; top < COUNT; top += 7) {
        assert_int_equal(
            match_rank(&fewer, &reference.set, &target.set, &(rank_options){.top = top}, workers, NULL, NULL), EBM_OK);
        assert_int_equal(fewer.starts[COUNT], COUNT * top);
        for (size_t i = 0; i < COUNT; i++)
            assert_memory_equal(fewer.candidates + i * top, all.candidates + i * COUNT, top * sizeof(candidate));
        ranking_free(&fewer);
    }
    ranking_free(&all);
    pool_free(workers);
}

TEST(either_side_may_be_empty) {
    make(&reference, 0, 0);
    make(&target, COUNT, 0);
    name_all(names, &target, &reference, NULL, DEFAULT_MIN_CONFIDENCE);
    name_all(names, &reference, &target, NULL, DEFAULT_MIN_CONFIDENCE);
    for (int i = 0; i < COUNT; i++) assert_int_equal(names[i], -1);
}

TEST(the_surest_claim_to_a_name_wins) {
    candidate offered[] = {{7, 0, 0.85f}, {7, 0, 0.95f}, {8, 0, 0.5f}};
    size_t starts[] = {0, 1, 2, 3};
    const candidate *chosen[3];
    assert_int_equal(match_assign(chosen, &(ranking){offered, starts}, 3, ONE_TO_ONE(0.8f), NULL), EBM_OK);
    assert_null(chosen[0]);
    assert_ptr_equal(chosen[1], &offered[1]);
    assert_null(chosen[2]);
}

TEST(a_name_goes_to_another_copy_only_if_that_is_sure_too) {
    candidate offered[] = {{7, 0, 0.85f}, {7, 0, 0.95f}, {7, 0, 0.6f}, {8, 0, 0.6f}};
    size_t starts[] = {0, 1, 2, 3, 4};
    const candidate *chosen[4];
    assert_int_equal(match_assign(chosen, &(ranking){offered, starts}, 4, (assign_limits){0.5f, 0.8f}, NULL), EBM_OK);
    assert_memory_equal(chosen, ((const candidate *[]){&offered[0], &offered[1], NULL, &offered[3]}), sizeof chosen);
}
