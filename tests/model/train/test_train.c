/* Whole runs of training. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "model/network/network.h"
#include "model/train/options.h"
#include "toy_corpus.h"
#include "unit.h"

typedef struct {
    uint64_t stop_at, first_step, last_step;
    double loss;
    double mrr; /* MIPS against x86-64, at the last checkpoint */
} onlooker;

static bool watch(void *user, const ebm_train_report *report) {
    onlooker *seen = user;
    if (!seen->first_step) seen->first_step = report->step;
    seen->last_step = report->step;
    seen->loss = report->loss;
    for (size_t i = 0; i < report->validation_count; i++) {
        assert_int_equal(report->validations[i].pool, 45);
        if (strcmp(report->validations[i].name, "mips") == 0) seen->mrr = report->validations[i].mrr;
    }
    return report->step != seen->stop_at;
}

static onlooker train(ebm_train_options options, uint64_t stop_at) {
    onlooker seen = {.stop_at = stop_at};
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

TOY_TEST(training_learns_to_match_unseen_functions) {
    toy *fixture = *state;
    ebm_train_options options = fixture->options;
    options.steps = 1;
    assert_true(train(options, 0).mrr < 0.3);
    options.steps = 150;
    options.learning_rate = 0.02F;
    for (int adamw_only = 0; adamw_only < 2; adamw_only++) {
        options.optimiser = adamw_only ? "adamw" : "muon";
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

static const char *const stages[] = {"translation", "mntp", "cgte"};

static const char *stage_path(toy *fixture, const char *stage_name, const char *kind) {
    char name[64];
    snprintf(name, sizeof name, "%s-%s", stage_name, kind);
    return toy_path(fixture, name);
}

static void check_repeats(toy *fixture, ebm_train_options options) {
    options.output = stage_path(fixture, options.stage, options.lora_rank ? "lora" : "whole");
    options.steps = 12;
    options.checkpoint_steps = 5;
    options.dtype = "f32";
    train(options, 0);
    uint64_t expected = hash_of(options.output);

    options.output = stage_path(fixture, options.stage, options.lora_rank ? "lora-stopped" : "stopped");
    options.memory_mb = 0;
    options.resume = true;
    assert_int_equal(train(options, 8).last_step, 8);
    assert_int_not_equal(hash_of(options.output), expected);
    assert_int_equal(train(options, 0).first_step, 6);
    assert_int_equal(hash_of(options.output), expected);
    assert_int_equal(train(options, 0).last_step, 12);
    assert_int_equal(hash_of(options.output), expected);
}

TOY_TEST(a_run_repeats_exactly_even_if_stopped_or_short_of_memory) {
    toy *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        ebm_train_options options = fixture->options;
        options.stage = stages[i];
        check_repeats(fixture, options);
        options.model = stage_path(fixture, stages[i], "whole");
        options.lora_rank = 2;
        check_repeats(fixture, options);
    }
}

/* The largest difference between two checkpoints' weights, in the tensors whose names hold `part`. */
static float largest_change(const char *before, const char *after, const char *part) {
    model *a, *b;
    assert_int_equal(model_open(&a, before, NULL), EBM_OK);
    assert_int_equal(model_open(&b, after, NULL), EBM_OK);
    assert_int_equal(a->weight_count, b->weight_count);
    float largest = 0;
    array_each (each, &a->parameters)
        for (size_t i = 0; strstr(each->stored.name, part) && i < tensor_size(&each->stored); i++)
            largest = fmaxf(largest, fabsf(each->stored.items[i] - b->weights.items[each->offset + i]));
    model_close(a);
    model_close(b);
    return largest;
}

TOY_TEST(token_stages_learn_and_leave_frozen_weights_alone) {
    toy *fixture = *state;
    ebm_train_options options = fixture->options;
    options.steps = 1;
    train(options, 0);
    options.model = options.output;
    options.learning_rate = 0.02F;
    options.steps = 40;
    for (size_t i = 0; i < 4; i++) {
        options.stage = stages[i / 2];
        options.lora_rank = i % 2 * 4;
        options.output = stage_path(fixture, options.stage, options.lora_rank ? "lora" : "whole");
        double first = train(options, 1).loss;
        assert_true(train(options, 0).loss < first - 0.5);
        assert_true(largest_change(options.model, options.output, "ebm_head") == 0);
        assert_true(largest_change(options.model, options.output, "v_proj.weight") > 0.01);
        assert_int_equal(largest_change(options.model, options.output, "embed_tokens") == 0, options.lora_rank != 0);
    }
}

TOY_TEST(bag_decay_shrinks_the_bags_rows_and_nothing_else) {
    toy *fixture = *state;
    ebm_train_options options = fixture->options;
    options.steps = 1;
    options.dtype = "f32";
    train(options, 0);
    model *plain, *decayed;
    assert_int_equal(model_open(&plain, options.output, NULL), EBM_OK);
    options.bag_decay = 1;
    options.output = toy_path(fixture, "decayed");
    train(options, 0);
    assert_int_equal(model_open(&decayed, options.output, NULL), EBM_OK);
    array_each (each, &plain->parameters) {
        const float *before = each->stored.items, *after = decayed->weights.items + each->offset;
        size_t size = tensor_size(&each->stored);
        if (each->role == ROLE_BAG)
            assert_true(plain->kernels->dot(after, after, size) < 0.99F * plain->kernels->dot(before, before, size));
        else
            assert_memory_equal(before, after, size * sizeof *before);
    }
    model_close(plain);
    model_close(decayed);
}

/* Two threads stand in for two machines. */
typedef struct {
    pthread_barrier_t barrier;
    float *offered[2];
} meeting;

typedef struct {
    meeting *place;
    ebm_train_options options;
    ebm_status status;
} member;

static void sum_over_members(void *user, float *items, size_t count) {
    member *own = user;
    float **offered = own->place->offered;
    offered[own->options.team.rank] = items;
    pthread_barrier_wait(&own->place->barrier);
    for (size_t i = 0; own->options.team.rank == 0 && i < count; i++) offered[0][i] = offered[1][i] += offered[0][i];
    pthread_barrier_wait(&own->place->barrier);
}

static void *run_member(void *user) {
    member *own = user;
    own->status = ebm_train(&own->options, NULL, NULL);
    return NULL;
}

static ebm_status train_together(ebm_train_options options, unsigned second_seed) {
    meeting place;
    member members[2] = {{&place, options, EBM_OK}, {&place, options, EBM_OK}};
    members[1].options.seed = second_seed;
    for (unsigned i = 0; i < 2; i++) members[i].options.team = (ebm_team){i, 2, sum_over_members, &members[i]};
    pthread_t second;
    assert_int_equal(pthread_barrier_init(&place.barrier, NULL, 2), 0);
    assert_int_equal(pthread_create(&second, NULL, run_member, &members[1]), 0);
    run_member(&members[0]);
    pthread_join(second, NULL);
    pthread_barrier_destroy(&place.barrier);
    assert_int_equal(members[0].status, members[1].status);
    return members[0].status;
}

TOY_TEST(two_ranks_of_two_micro_batches_update_as_one_big_batch) {
    toy *fixture = *state;
    ebm_train_options options = fixture->options;
    options.steps = 3;
    options.pairs = 9;
    options.dtype = "f32";
    options.f32_products = true;
    options.learning_rate = 0.01F;
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        options.stage = stages[i];
        ebm_train_options whole = options, split = options;
        whole.threads = 1;
        whole.output = stage_path(fixture, stages[i], "whole");
        train(whole, 0);
        /* Each thread takes a micro-batch, and runs it forward twice. */
        split.threads = 2;
        split.memory_mb = 0;
        split.output = stage_path(fixture, stages[i], "split");
        assert_int_equal(train_together(split, split.seed), EBM_OK);
        assert_true(largest_change(whole.output, split.output, "weight") < options.learning_rate / 100);
    }
    assert_int_equal(train_together(options, options.seed + 1), EBM_BAD_INPUT);
}

static void assert_refused(ebm_train_options options, ebm_status expected, const char *message) {
    ebm_error error;
    assert_int_equal(ebm_train(&options, NULL, &error), expected);
    if (!strstr(error.message, message)) assert_string_equal(error.message, message);
}

TOY_TEST(earlier_work_is_never_overwritten) {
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

/* A stored run holds this hash, and resumes only while it stays the same. */
TEST(options_hash_as_they_did_in_earlier_releases) {
    ebm_train_options options = ebm_train_defaults();
    options.optimiser = "muon";
    const model network = {0};
    const corpus source = {0};
    const uint64_t released = UINT64_C(0x840063b5e192de33);
    assert_int_equal(options_hash(&options, &network, &source), released);
    options.bag_decay = 0.04F;
    assert_int_not_equal(options_hash(&options, &network, &source), released);
}

TOY_TEST(senseless_options_are_refused) {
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
