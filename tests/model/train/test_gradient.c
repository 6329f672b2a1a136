/* Losses, gradients and optimisers. */
#include <string.h>

#include "model/network/adapt.h"
#include "model/train/initialise.h"
#include "model/train/optimiser.h"
#include "model/train/random.h"
#include "toy_corpus.h"
#include "unit.h"

enum { MOST_PAIRS = 100 };

typedef struct {
    corpus source;
    model *network;
    training_pair pairs[MOST_PAIRS];
    const stage *current;
    examples made;
    contrast objective;
} problem;

static void problem_init(problem *out, const ebm_train_options *options, model_family family) {
    *out = (problem){.current = stage_named(options->stage)};
    model_config config;
    sampler *drawer;
    assert_int_equal(corpus_open(&out->source, options->corpus, NULL), EBM_OK);
    assert_int_equal(config_from_options(&config, options, NULL), EBM_OK);
    config.family = family;
    assert_int_equal(model_from_scratch(&out->network, config, &out->source, 1, backend_best(false), NULL), EBM_OK);
    if (options->lora_rank) assert_int_equal(start_adapters(&out->network, options->lora_rank, 1, NULL), EBM_OK);
    model *network = out->network;
    array_each (each, &network->parameters)
        for (size_t i = 0; each->role == ROLE_WIDEN && i < tensor_size(&each->stored); i++)
            each->stored.items[i] = (float)(i % 7) / 30 - 0.1F;
    if (out->current->predicts_tokens) network->trained_end = network->head_start;
    if (options->lora_rank) network->trained_start = network->backbone_end;
    assert_int_equal(sampler_new(&drawer, &out->source, options, NULL), EBM_OK);
    sampler_draw(out->pairs, drawer, 0);
    sampler_free(drawer);
    for (size_t i = 0; i < options->pairs; i++) {
        pair_text text = {.settings = {"from", "to"}, .seed = i};
        for (size_t side = 0; side < 2; side++)
            assert_int_equal(
                corpus_copy(&text.sentences[side], &out->source, out->pairs[i].sides[side], &out->source.memory, NULL),
                EBM_OK);
        assert_true(out->current->add_pair(&out->made, network, &text));
    }
    out->objective = (contrast){out->pairs, options->pairs, model_dimensions(out->network), 0.5F, false};
}

static void problem_free(problem *made) {
    examples_free(&made->made);
    model_close(made->network);
    corpus_close(&made->source);
}

/* Free the result's items. */
static batch_gradient solve(const problem *made, unsigned threads, size_t memory) {
    pool *workers;
    differentiator *engine;
    batch_gradient gradient;
    assert_int_equal(pool_new(&workers, threads, NULL), EBM_OK);
    const ebm_team alone = {0};
    assert_int_equal(differentiator_new(&engine, made->network, workers, &alone, memory, NULL), EBM_OK);
    ebm_status status = made->current->predicts_tokens
                            ? differentiate_language(&gradient, engine, &made->made, NULL)
                            : differentiate_contrast(&gradient, engine, &made->made.sentences, &made->objective, NULL);
    assert_int_equal(status, EBM_OK);
    size_t size = trained_count(made->network) * sizeof(float);
    float *copy = malloc(size);
    assert_non_null(copy);
    gradient.items = memcpy(copy, gradient.items, size);
    differentiator_free(engine);
    pool_free(workers);
    return gradient;
}

static double measure_slope(const problem *made, const tensor *moving, const float *direction, float step) {
    double losses[2];
    for (int side = 0; side < 2; side++) {
        backend_reference.add_scaled(moving->items, direction, side ? -2 * step : step, tensor_size(moving));
        batch_gradient moved = solve(made, 1, 0);
        losses[side] = moved.loss;
        free(moved.items);
    }
    backend_reference.add_scaled(moving->items, direction, step, tensor_size(moving));
    return (losses[0] - losses[1]) / (2 * step);
}

static bool slopes_agree(double measured, double expected) {
    return expected > 0 && fabs(measured - expected) < 0.02 * expected + 2e-4;
}

/* Steps along each tensor's gradient, with a random weight on each number so that errors cannot cancel. */
static void check_slopes(const ebm_train_options *options, model_family family) {
    problem made;
    problem_init(&made, options, family);
    generator random = random_seeded(0, 0);
    batch_gradient gradient = solve(&made, 1, 0);
    array_each (each, &made.network->parameters) {
        size_t count = tensor_size(&each->stored);
        const float *slopes = gradient_at(gradient.items, made.network, each->offset);
        if (!slopes) continue;
        float *direction = calloc(count, sizeof *direction);
        assert_non_null(direction);
        for (size_t i = 0; i < count; i++) direction[i] = (float)random_share(&random) * (slopes[i] < 0 ? -1.0F : 1.0F);
        float expected = backend_reference.dot(direction, slopes, count);
        double measured = measure_slope(&made, &each->stored, direction, 1e-3F);
        /* The loss has a corner wherever a maximum changes its winner, and a step may cross one. */
        if (!slopes_agree(measured, expected)) measured = measure_slope(&made, &each->stored, direction, 2.5e-4F);
        bool agrees = slopes_agree(measured, expected);
        if (!agrees) print_error("%s: slope %g, measured %g\n", each->stored.name, expected, measured);
        assert_true(agrees);
        free(direction);
    }
    free(gradient.items);
    problem_free(&made);
}

TOY_TEST(every_tensor_has_the_gradient_that_finite_differences_give) {
    ebm_train_options options = ((toy *)*state)->options;
    options.pairs = 3;
    check_slopes(&options, FAMILY_QWEN2);
    check_slopes(&options, FAMILY_QWEN3);
    ebm_train_options other = options;
    other.lora_rank = 3;
    check_slopes(&other, FAMILY_QWEN3);
    check_slopes(&other, FAMILY_QWEN2);
    other.stage = "mntp";
    check_slopes(&other, FAMILY_QWEN2);
    other.stage = "translation";
    other.lora_rank = 0;
    check_slopes(&other, FAMILY_QWEN2);
    options.shape.no_max = options.shape.no_bag = options.shape.no_length = true;
    check_slopes(&options, FAMILY_QWEN2);
    options.shape.dimensions = 0;
    options.causal = true;
    check_slopes(&options, FAMILY_QWEN2);
}

TOY_TEST(merging_adapters_keeps_the_loss) {
    ebm_train_options options = ((toy *)*state)->options;
    options.lora_rank = 3;
    problem made;
    problem_init(&made, &options, FAMILY_QWEN2);
    batch_gradient adapted = solve(&made, 1, 0);
    model *merged;
    assert_int_equal(model_merged(&merged, made.network, NULL), EBM_OK);
    model_close(made.network);
    made.network = merged;
    batch_gradient plain = solve(&made, 1, 0);
    assert_true(fabs(adapted.loss - plain.loss) < 1e-5);
    free(adapted.items);
    free(plain.items);
    problem_free(&made);
}

static double distance(const float *a, const float *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += (double)(a[i] - b[i]) * (a[i] - b[i]);
    return sqrt(sum);
}

TOY_TEST(gradient_caching_gives_the_same_gradient) {
    ebm_train_options options = ((toy *)*state)->options;
    options.pairs = MOST_PAIRS;
    problem made;
    problem_init(&made, &options, FAMILY_QWEN2);
    size_t count = made.network->weight_count;
    batch_gradient kept = solve(&made, 2, 1 << 30), some = solve(&made, 2, 1 << 21), none = solve(&made, 2, 0);
    assert_int_equal(kept.recomputed_packs, 0);
    assert_in_range(some.recomputed_packs, 1, some.packs - 1);
    assert_int_equal(none.recomputed_packs, none.packs);
    assert_memory_equal(kept.items, some.items, count * sizeof(float));
    assert_memory_equal(kept.items, none.items, count * sizeof(float));

    batch_gradient split = solve(&made, 5, 0);
    assert_true(distance(kept.items, split.items, count) < 1e-4 * kept.norm);
    made.network->kernels = backend_best(true);
    batch_gradient rounded = solve(&made, 2, 0);
    assert_true(distance(kept.items, rounded.items, count) < 0.1 * kept.norm);
    float *all[] = {kept.items, some.items, none.items, split.items, rounded.items};
    for (size_t i = 0; i < COUNT_OF(all); i++) free(all[i]);
    problem_free(&made);
}

TEST(the_loss_is_cgte_without_overlapping_pairs) {
    /* Pairs 0 and 2 share a sentence, and pairs 1 and 3 are of one function. */
    static const corpus_row rows[] = {{.function = 1, .sentence_hash = 1}, {.function = 1, .sentence_hash = 2},
                                      {.function = 2, .sentence_hash = 3}, {.function = 2, .sentence_hash = 4},
                                      {.function = 3, .sentence_hash = 2}, {.function = 3, .sentence_hash = 5},
                                      {.function = 2, .sentence_hash = 6}, {.function = 2, .sentence_hash = 7}};
    const double angles[] = {0.1, 0.3, 1.0, 1.7, 0.3, 0.5, 1.2, 2.9}, temperature = 0.25;
    training_pair pairs[4];
    float vectors[16], d_vectors[16], scores[64];
    double expected = 0;
    for (size_t i = 0; i < 8; i++) {
        vectors[2 * i] = (float)cos(angles[i]);
        vectors[2 * i + 1] = (float)sin(angles[i]);
    }
    for (size_t i = 0; i < 4; i++) {
        pairs[i] = (training_pair){.sides = {&rows[2 * i], &rows[2 * i + 1]}};
        double positive = exp(cos(angles[2 * i] - angles[2 * i + 1]) / temperature), sum = positive;
        for (size_t j = 0; j < 8; j++)
            if (j / 2 % 2 != i % 2)
                sum += exp(cos(angles[2 * i] - angles[j]) / temperature) +
                       exp(cos(angles[2 * i + 1] - angles[j]) / temperature);
        expected -= log(positive / sum) / 4;
    }
    double loss = contrast_loss(&(lane){.kernels = &backend_reference}, d_vectors, scores, vectors,
                                &(contrast){pairs, 4, 2, (float)temperature, false}, 0, 4);
    assert_true(fabs(loss - expected) < 1e-5);
}

/* Whatever the gradient's scale, Muon's step is downhill and has about 0.2 times the rate as its root mean square. */
TOY_TEST(muon_steps_downhill_at_a_fixed_size) {
    ebm_train_options options = ((toy *)*state)->options;
    problem made;
    problem_init(&made, &options, FAMILY_QWEN2);
    batch_gradient gradient = solve(&made, 1, 0);
    pool *workers;
    optimiser updater;
    options.optimiser = "muon";
    assert_int_equal(pool_new(&workers, 2, NULL), EBM_OK);
    assert_int_equal(optimiser_init(&updater, made.network, workers, &options, NULL), EBM_OK);
    memset(made.network->weights.items, 0, made.network->weight_count * sizeof(float));
    assert_int_equal(optimiser_update(&updater, &gradient, 1, 1, NULL), EBM_OK);
    array_each (each, &made.network->parameters) {
        size_t count = tensor_size(&each->stored);
        assert_true(backend_reference.dot(each->stored.items, gradient.items + each->offset, count) < 0);
        float size = sqrtf(backend_reference.dot(each->stored.items, each->stored.items, count) / (float)count);
        if (each->role == ROLE_MATRIX || each->role == ROLE_OUTPUT) assert_true(size > 0.12 && size < 0.25);
    }
    optimiser_free(&updater);
    pool_free(workers);
    free(gradient.items);
    problem_free(&made);
}

TEST(the_rate_warms_up_and_decays) {
    static const double points[][2] = {{0, 0}, {0.1, 0.5}, {0.2, 1}, {0.6, 0.5}, {1, 0}, {1.5, 0}};
    for (size_t i = 0; i < COUNT_OF(points); i++)
        assert_true(fabs(rate_share(points[i][0], 0.2) - points[i][1]) < 1e-9);
}
