/* Tells what in a file shows that it has the library's code. Start-up code is in every program, and a short function
 * has its doubles in many, so neither shows anything. */
#include <string.h>

#include "jobs/scan/scanner.h"

/* From this many words, or with a string of this many bytes, a function seldom has a double in other programs. */
enum { TELLING_WORDS = 40, TELLING_STRING = 8 };
/* Long functions of unrelated programs are seldom more alike than this. */
#define TELLING_SIMILARITY 0.5f
/* So many telling functions are no chance, however large the library. */
enum { FEWEST_TELLING = 2, ENOUGH_TELLING = 8 };

static bool is_short(const program_function *function) {
    return function->profile.length < TELLING_WORDS;
}

static bool has_start_up_import(const program_function *function) {
    for (uint32_t i = 0; is_short(function) && i < function->import_count; i++)
        if (import_is(function->imports[i], IMPORT_START_UP)) return true;
    return false;
}

bool is_start_up_code(const program *within, uint32_t number) {
    const program_function *function = &within->functions[number];
    const function_profile *profile = &function->profile;
    /* frame_dummy and _init may do nothing but call such code. */
    return has_start_up_import(function) || (is_short(function) && profile->callee_count == 1 &&
                                             has_start_up_import(&within->functions[profile->callees[0]]));
}

bool calls(const program *within, uint32_t caller, uint32_t callee) {
    const function_profile *profile = &within->functions[caller].profile;
    for (uint32_t i = 0; i < profile->callee_count; i++)
        if (profile->callees[i] == callee) return true;
    return false;
}

bool is_telling(const ebm_fix *fix, uint32_t identity, uint32_t function) {
    const trait_index *fixed = &fix->programs[NEW]->traits, *target = &fix->programs[TARGET]->traits;
    const program_function *known = &fixed->analysed->functions[identity];
    const function_profile *seen = &target->analysed->functions[function].profile;
    for (uint32_t i = 0; i < known->string_count; i++)
        if (strlen(known->strings[i]) >= TELLING_STRING && profile_has_string(seen, known->strings[i])) return true;
    return !is_short(known) && traits_similarity(fixed, identity, target, function) >= TELLING_SIMILARITY;
}

bool has_telling_kin(const ebm_fix *fix, uint32_t identity, uint32_t function) {
    const program *fixed = fix->builds[NEW]->analysed, *target = fix->programs[TARGET]->cache.analysed;
    for (uint32_t kin = 0; kin < fixed->function_count; kin++) {
        uint32_t other = fix->found.partners[KNOWN][kin];
        if (kin == identity || other == NO_FUNCTION) continue;
        if (((calls(fixed, kin, identity) && calls(target, other, function)) ||
             (calls(fixed, identity, kin) && calls(target, function, other))) &&
            is_telling(fix, kin, other))
            return true;
    }
    return false;
}

bool holds_library(const ebm_fix *fix) {
    const program *fixed = fix->builds[NEW]->analysed;
    size_t words = 0, seen_words = 0, long_count = 0, telling_count = 0;
    for (uint32_t i = 0; i < fixed->function_count; i++) {
        if (is_start_up_code(fixed, i)) continue;
        size_t length = MIN(fixed->functions[i].profile.length, TELLING_WORDS);
        uint32_t partner = fix->found.partners[KNOWN][i];
        words += length;
        seen_words += partner == NO_FUNCTION ? 0 : length;
        long_count += length == TELLING_WORDS;
        telling_count += partner != NO_FUNCTION && is_telling(fix, i, partner);
    }
    return 2 * seen_words > words || telling_count >= MAX(FEWEST_TELLING, MIN(long_count / 4, ENOUGH_TELLING));
}
