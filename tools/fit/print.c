/* Writes the fitted networks as C, with a record of what they were fitted with. */
#include <inttypes.h>

#include "fit.h"
#include "probe.h"

static void print_row(FILE *to, const float *row) {
    for (size_t unit = 0; unit < HIDDEN_COUNT; unit++) fprintf(to, "%s%g", unit ? "," : "{", row[unit] + 0.0);
    fputs("},\n", to);
}

static void print_network(FILE *to, const network *weights, size_t feature_count) {
    fputs("{{\n", to);
    for (size_t i = 0; i < feature_count; i++) {
        fprintf(to, "[FEATURE_%s] = ", feature_names[i]);
        print_row(to, weights->hidden[i]);
    }
    fputs("},\n", to);
    print_row(to, weights->hidden_bias);
    print_row(to, weights->output);
    fprintf(to, "%g},\n", weights->output_bias);
}

void fitted_print(FILE *to, const network weights[STAGE_COUNT], uint64_t model_hash) {
    float means[FEATURE_COUNT];
    require(probe_features(means, weights), "out of memory");
    fprintf(to, "/* Written by tools/fit. */\nconst fit_record fitted_with = {0x%016" PRIx64 ", %d, %d, {", model_hash,
            SENTENCE_VERSION, FEATURE_COUNT);
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        fprintf(to, "%s[FEATURE_%s] = %.4f,", i % 3 ? " " : "\n", feature_names[i], means[i]);
    fputs("\n}};\nconst network fitted_networks[STAGE_COUNT] = {\n", to);
    for (unsigned stage = 0; stage < STAGE_COUNT; stage++) print_network(to, &weights[stage], features_of_stage(stage));
    fputs("};\n", to);
}
