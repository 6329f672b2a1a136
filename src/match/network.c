#include <math.h>

#include "match/matcher.h"

const network fitted_networks[STAGE_COUNT] = {
#include "match/fitted.inc"
};

float network_logit(const network *weights, const float *restrict features, float *restrict hidden) {
    for (size_t unit = 0; unit < HIDDEN_COUNT; unit++) hidden[unit] = weights->hidden_bias[unit];
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        for (size_t unit = 0; unit < HIDDEN_COUNT; unit++) hidden[unit] += features[i] * weights->hidden[i][unit];
    float logit = weights->output_bias;
    for (size_t unit = 0; unit < HIDDEN_COUNT; unit++) {
        hidden[unit] = MAX(hidden[unit], 0);
        logit += hidden[unit] * weights->output[unit];
    }
    return logit;
}

float probability_of(float logit) {
    return 1 / (1 + expf(-logit));
}
