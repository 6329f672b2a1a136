/* Runs a stage's network on one pair. */
#include <math.h>

#include "search/match/matcher.h"

#include "search/match/fitted.inc"

WIDEST_VECTORS static float run_network(const network *weights, const float *restrict features, size_t count,
                                        float *restrict hidden) {
    /* Several sums at once, so that each addition need not wait for the last. */
    enum { SUMS = 2, LANES = 8 };
    _Static_assert(HIDDEN_COUNT % LANES == 0, "whole vectors");
    typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float)), may_alias));
    lanes sums[SUMS][HIDDEN_COUNT / LANES] = {0};
    for (size_t first = 0; first < count; first += SUMS)
        for (size_t i = 0; i < SUMS && first + i < count; i++)
            for (size_t j = 0; j < HIDDEN_COUNT / LANES; j++)
                sums[i][j] += features[first + i] * ((const lanes *)weights->hidden[first + i])[j];
    for (size_t j = 0; j < HIDDEN_COUNT / LANES; j++)
        ((lanes *)hidden)[j] = ((const lanes *)weights->hidden_bias)[j] + sums[0][j] + sums[1][j];
    float logit = weights->output_bias;
    for (size_t unit = 0; unit < HIDDEN_COUNT; unit++) {
        hidden[unit] = MAX(hidden[unit], 0);
        logit += hidden[unit] * weights->output[unit];
    }
    return logit;
}

float network_logit(const network *weights, const float *features, size_t feature_count, float *hidden) {
    return run_network(weights, features, feature_count, hidden);
}

float probability_of(float logit) {
    return 1 / (1 + expf(-logit));
}
