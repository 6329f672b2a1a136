/* Decides, from a match against whole libraries, which of them are there. A few likely functions prove little: many
 * libraries hold a checksum, a generated scanner or a row of wrappers. bench/name.py measures these thresholds. */
#include <string.h>

#include "jobs/name/presence.h"

/* With this many votes a library is there, however much has changed in it. */
#define SURE_VOTES 50.0f
/* With these it is, unless most of the strings and callees that its matches lead one to expect are lacking. */
#define ENOUGH_VOTES 12.0f
/* Fewer will do for this share of the library, or if this share of them are for identical code. */
#define ENOUGH_COVERAGE 0.2f
#define ENOUGH_IDENTICAL 0.5f
/* Assembly for another variant of the CPU is as good as identical. */
#define NEARLY_IDENTICAL 0.98f
/* Or if its matches share this many strings, as where firmware takes only zlib's decompressor. */
enum { ENOUGH_STRINGS = 12 };
#define LEAST_VOTES 1.0f
/* A C++ standard library needs only these. Its headers put code in a program that imports all the rest. */
#define HEADER_VOTES 5.0f

typedef struct {
    float votes, identical_votes;
    float generic_votes; /* for templates and the standard library, which much unrelated C++ has too */
    size_t matched_count, function_count, standard_count, expected_count, lacking_count, string_count;
} presence_tally;

typedef struct {
    const catalog *known;
    map anchors, taken;      /* of the target; the known functions that have been picked */
    presence_tally *tallies; /* by input; a library's is with its first */
    uint32_t *leaders;       /* by input: that first */
} inquest;

/* A function that several libraries have is the likeliest one's, which was loaded first. */
static presence_tally *tally_of(const inquest *held, uint32_t function) {
    return &held->tallies[held->leaders[catalog_input_of(held->known, held->known->earliest_copy[function])]];
}

static void expect(presence_tally *tally, const map *set, uint64_t key) {
    tally->expected_count++;
    tally->lacking_count += map_get(set, key) == MAP_ABSENT;
}

static bool is_standard(const catalog *known, uint32_t function) {
    return known->symbols.items[function].name && is_standard_cxx_name(known->symbols.items[function].name);
}

static void count_pick(const inquest *held, const candidate *pick, const function_profile *ours) {
    const function_profile *theirs = &held->known->profiles.items[pick->reference];
    presence_tally *tally = tally_of(held, pick->reference);
    float weight = presence_vote(ours, theirs, pick->confidence);
    if (held->known->is_instance[pick->reference] || is_standard(held->known, pick->reference)) {
        tally->generic_votes += weight;
        return;
    }
    tally->matched_count++;
    tally->votes += weight;
    tally->identical_votes +=
        ours->fingerprint == theirs->fingerprint || pick->similarity >= NEARLY_IDENTICAL ? weight : 0;
    for (size_t i = 0; i < theirs->anchor_count; i++) {
        if (anchor_kind_of(theirs->anchors[i]) != ANCHOR_STRING) continue;
        expect(tally, &held->anchors, theirs->anchors[i]);
        tally->string_count += profile_has_anchor(ours, theirs->anchors[i]);
    }
    for (size_t i = 0; i < theirs->callee_count; i++)
        expect(tally, &held->taken, held->known->first_copy[theirs->callees[i]]);
}

static bool is_present(const presence_tally *tally) {
    if (tally->votes >= SURE_VOTES) return true;
    if (2 * tally->standard_count > tally->function_count) return tally->votes + tally->generic_votes >= HEADER_VOTES;
    if (tally->votes < LEAST_VOTES) return false;
    return 2 * tally->lacking_count <= tally->expected_count &&
           (tally->votes >= ENOUGH_VOTES || tally->string_count >= ENOUGH_STRINGS ||
            (float)tally->matched_count >= ENOUGH_COVERAGE * (float)tally->function_count ||
            tally->identical_votes >= ENOUGH_IDENTICAL * tally->votes);
}

static bool gather(inquest *held, const candidate *const *chosen, const function_set *target) {
    const catalog *known = held->known;
    /* A library's inputs were loaded together. */
    for (uint32_t i = 0; i < known->inputs.count; i++)
        held->leaders[i] = i && strcmp(catalog_label(known, i)->library, catalog_label(known, i - 1)->library) == 0
                               ? held->leaders[i - 1]
                               : i;
    for (uint32_t i = 0; i < known->symbols.count; i++) {
        if (known->first_copy[i] != i) continue;
        tally_of(held, i)->function_count++;
        tally_of(held, i)->standard_count += is_standard(known, i);
    }
    for (size_t i = 0; i < target->count; i++) {
        const function_profile *profile = &target->profiles[i];
        for (size_t j = 0; j < profile->anchor_count; j++) map_put(&held->anchors, profile->anchors[j], 0);
        if (chosen[i] && chosen[i]->confidence >= PRESENCE_CONFIDENCE)
            map_put(&held->taken, known->first_copy[chosen[i]->reference], 0);
    }
    for (size_t i = 0; i < target->count; i++)
        if (chosen[i] && chosen[i]->confidence >= PRESENCE_CONFIDENCE)
            count_pick(held, chosen[i], &target->profiles[i]);
    return !held->anchors.failed && !held->taken.failed;
}

ebm_status presence_confirm(const candidate **chosen, const catalog *known, const function_set *target,
                            ebm_error *error) {
    inquest held = {.known = known,
                    .tallies = calloc(known->inputs.count + 1, sizeof *held.tallies),
                    .leaders = calloc(known->inputs.count + 1, sizeof *held.leaders)};
    bool has_room = held.tallies && held.leaders && gather(&held, chosen, target);
    for (size_t i = 0; has_room && i < target->count; i++)
        if (chosen[i] && !is_present(tally_of(&held, chosen[i]->reference))) chosen[i] = NULL;
    map_free(&held.anchors);
    map_free(&held.taken);
    free(held.tallies);
    free(held.leaders);
    return has_room ? EBM_OK : fail_memory(error);
}
