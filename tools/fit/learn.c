/* Fits one network by Adam on the logistic loss, which makes its output a probability. It is the mean of several that
 * each have a share of the units, as those differ most on code that is unlike the examples. */
#include <math.h>
#include <string.h>

#include "fit.h"

enum { MEMBERS = 2, MEMBER_UNITS = HIDDEN_COUNT / MEMBERS };
enum { BATCH = 512, STEPS = 8000, PARAMETER_COUNT = sizeof(network) / sizeof(float) };
#define PEAK_RATE 6e-3f
#define DECAY 0.06f

typedef union {
    network shaped;
    float flat[PARAMETER_COUNT];
} parameters;

WIDEST_VECTORS static void add_gradient(network *restrict gradient, const network *restrict weights,
                                        const fit_sample *restrict seen, size_t feature_count) {
    float hidden[HIDDEN_COUNT], back[HIDDEN_COUNT];
    float logit = network_logit(weights, seen->features, feature_count, hidden);
    float slope = seen->weight * (probability_of(logit) - seen->label) / BATCH;
    /* Most samples are soon plain, and would change nothing. */
    if (fabsf(slope) < 1e-4f / BATCH) return;
    gradient->output_bias += slope;
    for (size_t unit = 0; unit < HIDDEN_COUNT; unit++) {
        gradient->output[unit] += slope * hidden[unit];
        back[unit] = hidden[unit] > 0 ? slope * weights->output[unit] : 0;
        gradient->hidden_bias[unit] += back[unit];
    }
    for (size_t i = 0; i < feature_count; i++)
        for (size_t unit = 0; unit < HIDDEN_COUNT; unit++) gradient->hidden[i][unit] += seen->features[i] * back[unit];
}

/* The units of the other members stay at zero. Adds its share to `sum`. */
static void learn_member(network *sum, size_t member, const fit_sample *samples, size_t count, size_t feature_count) {
    uint64_t random = member << 32;
    size_t first = member * MEMBER_UNITS;
    static parameters weights, gradient, mean, square;
    weights = mean = square = (parameters){0};
    for (size_t unit = first; unit < first + MEMBER_UNITS; unit++) {
        for (size_t i = 0; i < feature_count; i++)
            weights.shaped.hidden[i][unit] = 0.3f * (random_share(&random) - 0.5f);
        weights.shaped.output[unit] = 0.3f * (random_share(&random) - 0.5f);
    }
    weights.shaped.output_bias = -3;
    const fit_sample *next = samples;
    for (unsigned step = 1; step <= STEPS; step++) {
        memset(&gradient, 0, sizeof gradient);
        for (unsigned i = 0; i < BATCH; i++) {
            const fit_sample *seen = next;
            next = &samples[random_below(&random, count)];
            for (size_t line = 0; line < sizeof *next; line += 64) __builtin_prefetch((const char *)next + line);
            add_gradient(&gradient.shaped, &weights.shaped, seen, feature_count);
        }
        float rate = PEAK_RATE * fminf((float)step / 100, 1 - (float)step / STEPS),
              unbias = 1 - powf(0.999f, (float)step);
        for (size_t i = 0; i < PARAMETER_COUNT; i++) {
            mean.flat[i] += 0.1f * (gradient.flat[i] - mean.flat[i]);
            square.flat[i] += 0.001f * (gradient.flat[i] * gradient.flat[i] - square.flat[i]);
            weights.flat[i] -=
                rate * (mean.flat[i] / (sqrtf(square.flat[i] / unbias) + 1e-8f) + DECAY * weights.flat[i]);
        }
    }
    for (size_t unit = first; unit < first + MEMBER_UNITS; unit++) {
        for (size_t i = 0; i < feature_count; i++) sum->hidden[i][unit] = weights.shaped.hidden[i][unit];
        sum->hidden_bias[unit] = weights.shaped.hidden_bias[unit];
        sum->output[unit] = weights.shaped.output[unit] / MEMBERS;
    }
    sum->output_bias += weights.shaped.output_bias / MEMBERS;
}

void network_learn(network *out, const fit_sample *samples, size_t count, size_t feature_count) {
    parameters sum = {0};
    for (size_t member = 0; member < MEMBERS; member++)
        learn_member(&sum.shaped, member, samples, count, feature_count);
    /* Later stages are fitted on what the printed weights give. */
    for (size_t i = 0; i < PARAMETER_COUNT; i++) sum.flat[i] = roundf(sum.flat[i] * 100) / 100;
    *out = sum.shaped;
}
