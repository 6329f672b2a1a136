/* Embedding. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "model/network/batch.h"
#include "tiny_model.h"
#include "unit.h"

static float *embed(const model *opened, const char *const *sentences, size_t count, unsigned threads,
                    const ebm_observer *observer) {
    pool *workers;
    float *vectors = calloc(count * model_dimensions(opened) + 1, sizeof *vectors);
    assert_int_equal(pool_new(&workers, threads, NULL), EBM_OK);
    assert_int_equal(model_embed(vectors, opened, sentences, count, workers, observer, NULL), EBM_OK);
    pool_free(workers);
    return vectors;
}

/* Of many lengths, some past any token limit. */
static char *long_sentence(size_t seed) {
    size_t words = seed * seed * 3 + 1;
    char *text = calloc(words, 16), *end = text;
    assert_non_null(text);
    for (size_t i = 0; i < words; i++) end += snprintf(end, 16, i % 3 ? "+%zu " : "add #%zu ", (i * seed) % 97);
    return text;
}

enum { SENTENCE_COUNT = 24 };

static void expect_independence(const model *opened, const char *const *sentences, const float *together) {
    size_t dimensions = model_dimensions(opened);
    for (size_t i = 0; i < SENTENCE_COUNT; i++) {
        float *alone = embed(opened, &sentences[i], 1, 1, NULL);
        assert_memory_equal(alone, together + i * dimensions, dimensions * sizeof *alone);
        free(alone);
    }
}

static void expect_every_back_end_to_agree(const byte_span files[CHECKPOINT_FILE_COUNT]) {
    const char *sentences[SENTENCE_COUNT];
    for (size_t i = 0; i < SENTENCE_COUNT; i++) sentences[i] = long_sentence(i * 7 % SENTENCE_COUNT);
    model *opened;
    assert_int_equal(model_parse(&opened, files, backend_best(false), NULL), EBM_OK);
    size_t dimensions = model_dimensions(opened);
    uint64_t hash = model_hash(opened);
    float *exact = embed(opened, sentences, SENTENCE_COUNT, 1, NULL);
    model_close(opened);
    for (size_t index = 0; backend_at(index); index++) {
        if (!backend_at(index)->is_usable()) continue;
        assert_int_equal(model_parse(&opened, files, backend_at(index), NULL), EBM_OK);
        assert_int_equal(model_hash(opened), hash);
        float *together = embed(opened, sentences, SENTENCE_COUNT, 3, NULL);
        for (size_t at = 0; at < SENTENCE_COUNT * dimensions; at += dimensions)
            assert_true(backend_reference.dot(together + at, exact + at, dimensions) >
                        (opened->kernels->exact ? 0.999 : 0.99999));
        expect_independence(opened, sentences, together);
        free(together);
        model_close(opened);
    }
    for (size_t i = 0; i < SENTENCE_COUNT; i++) free((void *)sentences[i]);
    free(exact);
}

TEST(on_every_back_end_a_vector_is_near_the_exact_one_and_depends_on_its_sentence_alone) {
    byte_span files[CHECKPOINT_FILE_COUNT];
    builtin_checkpoint(files);
    expect_every_back_end_to_agree(files);
}

/* The built-in model need have no layers. These have no bag either, which would hide a fault in the layers. */
TEST(on_every_back_end_the_same_holds_for_a_transformer_of_each_family) {
    for (model_family family = 0; family < FAMILY_COUNT; family++) {
        model_config config = tiny_config();
        config.family = family;
        config.width = 64;
        config.mlp_width = 96;
        config.attention = (attention_shape){4, 2, 32, false};
        config.token_limit = 128;
        config.head = (head_config){0};
        if (family == FAMILY_LLAMA) config.scaling = (rope_scaling){8, 1, 4, 64};
        model *tiny = tiny_model(config);
        buffer files[CHECKPOINT_FILE_COUNT];
        byte_span spans[CHECKPOINT_FILE_COUNT];
        tiny_files(files, tiny, NUMBER_F32);
        for (size_t i = 0; i < CHECKPOINT_FILE_COUNT; i++) spans[i] = span_of(files[i]);
        expect_every_back_end_to_agree(spans);
        for (size_t i = 0; i < CHECKPOINT_FILE_COUNT; i++) free(files[i].bytes);
        model_close(tiny);
    }
}

TEST(vectors_are_of_unit_length_and_match_the_reference) {
    for (int variant = 0; variant < 2 * FAMILY_COUNT; variant++) {
        model_config config = tiny_config();
        config.family = (model_family)(variant % FAMILY_COUNT);
        config.attention.causal = variant % 2;
        if (variant >= FAMILY_COUNT) config.head = (head_config){0};
        model *tiny = tiny_model(config);
        size_t dimensions = model_dimensions(tiny);
        float *tuned = embed(tiny, tiny_sentences, TINY_SENTENCE_COUNT, 2, NULL);
        tiny->kernels = &backend_reference;
        float *expected = embed(tiny, tiny_sentences, TINY_SENTENCE_COUNT, 1, NULL);
        for (size_t i = 0; i < TINY_SENTENCE_COUNT * dimensions; i++) assert_true(fabsf(tuned[i] - expected[i]) < 1e-5);
        for (float *vector = tuned; vector < tuned + TINY_SENTENCE_COUNT * dimensions; vector += dimensions)
            assert_true(fabsf(backend_reference.dot(vector, vector, dimensions) - 1) < 1e-6);
        free(tuned);
        free(expected);
        model_close(tiny);
    }
}

static void note_total(void *user, const char *stage, uint64_t done, uint64_t total) {
    (void)stage, (void)done;
    *(uint64_t *)user = total;
}

TEST(identical_sentences_are_embedded_once) {
    const char *sentences[] = {"mov ret", "ret", "mov ret", "mov ret"};
    model *tiny = tiny_model(tiny_config());
    uint64_t total = 0;
    size_t dimensions = model_dimensions(tiny);
    float *vectors =
        embed(tiny, sentences, COUNT_OF(sentences), 2, &(ebm_observer){.progress = note_total, .user = &total});
    assert_int_equal(total, 2);
    assert_memory_equal(vectors, vectors + 3 * dimensions, dimensions * sizeof *vectors);
    assert_memory_not_equal(vectors, vectors + dimensions, dimensions * sizeof *vectors);
    free(vectors);
    free(embed(tiny, sentences, 0, 1, NULL));
    model_close(tiny);
}

TEST(the_bag_counts_words_that_the_windows_skip) {
    model_config config = tiny_config();
    config.token_limit = 2;
    config.head.word_buckets = config.head.pair_buckets = 0;
    model *tiny = tiny_model(config);
    batch sentence = {0};
    assert_true(batch_add(&sentence, tiny, "Q Z Z Z W"));
    assert_int_equal(sentence.tokens.count, 2);
    assert_memory_equal(sentence.tokens.items, ((uint32_t[]){'Q', 'W'}), 2 * sizeof(uint32_t));
    assert_int_equal(sentence.bag.count, 3);
    assert_int_equal(sentence.bag.items[1].row, 'Z');
    assert_true(fabs(sentence.bag.items[1].weight - (1 + log(3))) < 1e-6);
    batch_free(&sentence);
    model_close(tiny);
}

TEST(weights_that_overflow_are_an_error) {
    model *tiny = tiny_model(tiny_config());
    for (size_t i = 0; i < bag_rows(&tiny->config); i++) tiny->weights.items[tiny->head.bag_gains + i] = 1000;
    pool *workers;
    float vector[MAX_HEAD_DIMENSIONS];
    assert_int_equal(pool_new(&workers, 1, NULL), EBM_OK);
    assert_int_equal(model_embed(vector, tiny, tiny_sentences, 1, workers, NULL, NULL), EBM_BAD_INPUT);
    pool_free(workers);
    model_close(tiny);
}
