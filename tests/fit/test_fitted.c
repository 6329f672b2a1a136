/* Fitted weights belong to the model and the features that they were fitted with. docs/training/README.md says how to
 * fit them again. */
#include <math.h>

#include "jobs/identify/fitted.h"
#include "jobs/scan/clues.h"
#include "model/network/model.h"
#include "probe.h"

#include "unit.h"

TEST(the_weights_were_fitted_to_the_built_in_model) {
    model *built_in;
    assert_int_equal(model_open(&built_in, NULL, NULL), EBM_OK);
    assert_int_equal(fitted_with.model_hash, model_hash(built_in));
    assert_int_equal(fitted_presence.model_hash, model_hash(built_in));
    assert_int_equal(fitted_with.sentence_version, SENTENCE_VERSION);
    model_close(built_in);
}

/* Each weight names its feature, so one that is gone does not compile. */
TEST(every_feature_has_a_weight) {
    assert_int_equal(fitted_with.feature_count, FEATURE_COUNT);
    assert_int_equal(fitted_presence.clue_count, EBM_CLUE_COUNT);
    assert_int_equal(fitted_judgement.clue_count, CLUE_COUNT);
}

TEST(the_features_mean_what_they_did_in_the_fit) {
    /* Another CPU rounds otherwise, which may reorder a few pairs. */
    const float tolerance = 0.002f;
    float means[FEATURE_COUNT];
    assert_true(probe_features(means, fitted_networks));
    for (size_t i = 0; i < FEATURE_COUNT; i++) {
        bool is_exercised = fabsf(means[i]) > 2 * tolerance;
        bool is_as_fitted = fabsf(means[i] - fitted_with.feature_means[i]) <= tolerance;
        if (!is_exercised || !is_as_fitted)
            print_error("%s averages %.4f, and was fitted at %.4f\n", feature_names[i], means[i],
                        fitted_with.feature_means[i]);
        assert_true(is_exercised && is_as_fitted);
    }
}
