/* The alignment of runs, on made-up programs whose functions are letters. A capital is one that the matcher named. */
#include <ctype.h>
#include <string.h>

#include "jobs/name/picks.h"
#include "unit.h"

static function_set functions_of(const char *letters, arena *memory) {
    size_t count = strlen(letters);
    function_profile *profiles = arena_new(memory, count, sizeof *profiles);
    for (size_t i = 0; i < count; i++) profiles[i].fingerprint = (uint64_t)letters[i];
    return (function_set){count, 1, profiles, arena_new(memory, count, 1)};
}

/* out: (target's letters), the place in `reference` of each pick, or -1. */
static void align(int *out, const char *reference, const char *target) {
    arena memory = {0};
    function_set theirs = functions_of(reference, &memory), ours = functions_of(target, &memory);
    catalog known = {.dimensions = 1,
                     .symbols = {arena_new(&memory, theirs.count, sizeof(function_symbol)), theirs.count},
                     .profiles = {(function_profile *)theirs.profiles, theirs.count},
                     .vectors = {(int8_t *)theirs.vectors, theirs.count},
                     .first_copy = arena_new(&memory, theirs.count, sizeof(uint32_t)),
                     .is_instance = arena_new(&memory, theirs.count, sizeof(bool))};
    for (uint32_t i = 0; i < theirs.count; i++) known.first_copy[i] = i;
    ranking ranked = {arena_new(&memory, ours.count, sizeof(candidate)),
                      arena_new(&memory, ours.count + 1, sizeof(size_t))};
    for (size_t i = 0, used = 0; i < ours.count; ranked.starts[++i] = used)
        if (isupper(target[i]))
            ranked.candidates[used++] = (candidate){(uint32_t)(strchr(reference, target[i]) - reference), 1, 1};
    picks picked;
    assert_int_equal(picks_make(&picked, &ranked, &ours, &known, (pick_options){.min_confidence = 0.8f}, NULL), EBM_OK);
    for (size_t i = 0; i < ours.count; i++) out[i] = picked.chosen[i] ? (int)picked.chosen[i]->reference : -1;
    picks_free(&picked);
    arena_free(&memory);
}

static void expect(const char *reference, const char *target, const int *places) {
    int found[16];
    align(found, reference, target);
    assert_memory_equal(found, places, strlen(target) * sizeof *found);
}

TEST(runs_align_though_they_are_moved_and_others_are_dropped_or_added) {
    expect("AxxBCxyxD", "CxxDAxzxB", (int[]){4, 5, 7, 8, 0, 1, -1, 2, 3});
}

TEST(a_dropped_twin_leaves_the_others_open) {
    expect("AxxxB", "AxxB", (int[]){0, -1, -1, 4});
    expect("AxxyxB", "AxyxB", (int[]){0, -1, 3, 4, 5});
}

TEST(an_added_twin_leaves_the_others_open) {
    expect("AxxB", "AxxxB", (int[]){0, -1, -1, -1, 3});
}

TEST(sixty_thousand_twins_get_their_own_names) {
    enum { COUNT = 60000 };
    static char letters[COUNT + 1];
    static int found[COUNT];
    memset(letters, 'x', COUNT);
    align(found, letters, letters);
    for (int i = 0; i < COUNT; i++) assert_int_equal(found[i], i);
}
