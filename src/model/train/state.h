/* What a run needs to go on after it is killed. It is one file, replaced whole, with the weights unrounded. */
#pragma once

#include "model/train/optimiser.h"

#define STATE_FILE "training.safetensors"

typedef struct {
    uint64_t recipe; /* a hash of everything that must not change when a run resumes */
    uint64_t step, milliseconds, tokens;
} run_position;

ebm_status state_save(const optimiser *state, run_position position, const char *folder, ebm_error *error);
/* Refuses a state whose recipe is not position->recipe. */
ebm_status state_load(optimiser *state, run_position *position, const char *folder, ebm_error *error);
