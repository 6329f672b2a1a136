/* Saves and loads what a run needs to resume. */
#include "model/train/state.h"

#include <inttypes.h>

enum { STATE_TENSORS = 3 };

static void list_tensors(tensor out[STATE_TENSORS], const optimiser *state) {
    size_t count = trained_count(state->network);
    out[0] = (tensor){"weights", 0, count, state->network->weights.items + state->network->trained_start};
    out[1] = (tensor){"first_moments", 0, count, state->first.items};
    out[2] = (tensor){"second_moments", 0, count, state->second.items};
}

ebm_status state_save(const optimiser *state, run_position position, const char *folder, ebm_error *error) {
    tensor tensors[STATE_TENSORS];
    list_tensors(tensors, state);
    char note[96];
    snprintf(note, sizeof note, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, position.recipe, position.step,
             position.milliseconds, position.tokens);
    buffer file;
    TRY(folder_blame(
        safetensors_format(&file, tensors, STATE_TENSORS, NUMBER_F32, note, state->network->kernels, error), folder,
        STATE_FILE, error));
    ebm_status status = folder_write(folder, STATE_FILE, span_of(file), error);
    free(file.bytes);
    return status;
}

static ebm_status read_state(optimiser *state, run_position *position, const safetensors *file, ebm_error *error) {
    char *rest;
    if (strtoull(safetensors_note(file), &rest, 10) != position->recipe)
        return fail(error, EBM_BAD_INPUT, "is from a run with another corpus, model or options");
    position->step = strtoull(rest, &rest, 10);
    position->milliseconds = strtoull(rest, &rest, 10);
    /* Older states end before this, and count from 0. */
    position->tokens = strtoull(rest, &rest, 10);
    tensor tensors[STATE_TENSORS];
    list_tensors(tensors, state);
    for (size_t i = 0; i < STATE_TENSORS; i++) TRY(safetensors_read(file, &tensors[i], state->network->kernels, error));
    return EBM_OK;
}

ebm_status state_load(optimiser *state, run_position *position, const char *folder, ebm_error *error) {
    buffer contents;
    TRY(folder_read(&contents, folder, STATE_FILE, UINT64_C(64) << 30, error));
    safetensors file = {0};
    ebm_status status = safetensors_open(&file, contents.bytes, contents.size, error);
    if (status == EBM_OK) status = read_state(state, position, &file, error);
    safetensors_close(&file);
    free(contents.bytes);
    return folder_blame(status, folder, STATE_FILE, error);
}
