/* Finds the changed functions that do what they did before. */
#pragma once

#include "jobs/diff/comparison.h"
#include "jobs/diff/essence.h"

typedef struct {
    loose_item item; /* in the old build */
    uint64_t amount;
    uint32_t change;
} number_shift;

/* Set `diff` in a zeroed one. */
typedef struct {
    ebm_diff *diff;
    essence essences[SIDES];
    ARRAY(number_shift) shifts;
} noise_survey;

/* Sets the noise of a change whose lines were made last, with their texts. These two yield false if memory ran
 * out. */
bool noise_examine(noise_survey *survey, ebm_rating *rating, uint32_t change);
/* Once all have been examined, takes back what the others do not bear out. ratings: by `change`. */
bool noise_confirm(const noise_survey *survey, ebm_rating *ratings);
void noise_free(noise_survey *survey);
