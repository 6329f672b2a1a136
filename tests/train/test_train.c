#include <stdio.h>
#include <string.h>

#include "model/network.h"
#include "toy_corpus.h"
#include "unit.h"

typedef struct {
    uint64_t stop_at, first_step, last_step;
    double mrr; /* MIPS against x86-64, at the last checkpoint */
} witness;

static bool watch(void *user, const ebm_train_report *report) {
    witness *seen = user;
    if (!seen->first_step) seen->first_step = report->step;
    seen->last_step = report->step;
    for (size_t i = 0; i < report->validation_count; i++) {
        assert_int_equal(report->validations[i].pool, 45);
        if (strcmp(report->validations[i].name, "mips") == 0) seen->mrr = report->validations[i].mrr;
    }
    return report->step != seen->stop_at;
}

static witness train(ebm_train_options options, uint64_t stop_at) {
    witness seen = {.stop_at = stop_at};
    options.report = watch;
    ebm_error error = {""};
    ebm_status status = ebm_train(&options, &(ebm_observer){.user = &seen}, &error);
    assert_string_equal(error.message, "");
    assert_int_equal(status, EBM_OK);
    return seen;
}

static uint64_t hash_of(const char *folder) {
    model *opened;
    assert_int_equal(model_open(&opened, folder, NULL), EBM_OK);
    assert_int_equal(model_sentence_version(opened), 3);
    uint64_t hash = model_hash(opened);
    model_close(opened);
    return hash;
}

static void training_learns_to_match_unseen_functions(void **state) {
    toy *fixture = *state;
    ebm_train_options options = fixture->options;
    options.steps = 1;
    assert_true(train(options, 0).mrr < 0.3);
    options.steps = 150;
    options.learning_rate = 0.02F;
    for (int adamw_only = 0; adamw_only < 2; adamw_only++) {
        options.adamw_only = adamw_only;
        options.output = toy_path(fixture, adamw_only ? "adamw" : "muon");
        assert_true(train(options, 0).mrr > 0.8);
    }
    options.model = options.output;
    options.output = toy_path(fixture, "tuned");
    options.steps = 1;
    options.learning_rate = 0;
    assert_true(train(options, 0).mrr > 0.8);
    assert_int_not_equal(hash_of(options.output), hash_of(options.model));
}

static void a_run_repeats_exactly_even_if_stopped_or_short_of_memory(void **state) {
    toy *fixture = *state;
    ebm_train_options options = fixture->options;
    options.steps = 12;
    options.checkpoint_steps = 5;
    options.dtype = "f32";
    train(options, 0);
    uint64_t expected = hash_of(options.output);

    options.output = toy_path(fixture, "stopped");
    options.memory_mb = 0;
    options.resume = true;
    assert_int_equal(train(options, 8).last_step, 8);
    assert_int_not_equal(hash_of(options.output), expected);
    assert_int_equal(train(options, 0).first_step, 6);
    assert_int_equal(hash_of(options.output), expected);
    assert_int_equal(train(options, 0).last_step, 12);
    assert_int_equal(hash_of(options.output), expected);
}

static void assert_refused(ebm_train_options options, ebm_status expected, const char *message) {
    ebm_error error;
    assert_int_equal(ebm_train(&options, NULL, &error), expected);
    if (!strstr(error.message, message)) assert_string_equal(error.message, message);
}

static void earlier_work_is_never_overwritten(void **state) {
    toy *fixture = *state;
    ebm_train_options options = fixture->options;
    options.steps = 2;
    train(options, 0);
    uint64_t expected = hash_of(options.output);
    assert_refused(options, EBM_IO_ERROR, "holds a run");
    options.resume = true;
    options.seed++;
    assert_refused(options, EBM_BAD_INPUT, "training.safetensors: is from a run with another");
    assert_int_equal(remove(toy_path(fixture, "model/training.safetensors")), 0);
    assert_refused(options, EBM_IO_ERROR, "already holds config.json");
    assert_int_equal(hash_of(options.output), expected);
}

static void senseless_options_are_refused(void **state) {
    ebm_train_options options = ((toy *)*state)->options;
    assert_refused(options, EBM_BAD_ARGUMENT, "needs a budget");
    options.steps = 1;
    options.shape.dimensions = 257;
    assert_refused(options, EBM_BAD_ARGUMENT, "dimensions is 257");
    options.shape.heads = 3;
    assert_refused(options, EBM_BAD_ARGUMENT, "not a multiple");
    options.dtype = "f8";
    assert_refused(options, EBM_BAD_ARGUMENT, "dtype");
    options.pairs = 1;
    assert_refused(options, EBM_BAD_ARGUMENT, "pairs must be from 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TOY_TEST(training_learns_to_match_unseen_functions),
        TOY_TEST(a_run_repeats_exactly_even_if_stopped_or_short_of_memory),
        TOY_TEST(earlier_work_is_never_overwritten),
        TOY_TEST(senseless_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
