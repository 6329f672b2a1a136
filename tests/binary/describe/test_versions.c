/* Indexes and checkpoints trust the versions in program.h, so what a version yields must never change. */
#include <inttypes.h>
#include <stdio.h>

#include "base/map.h"
#include "base/reader.h"
#include "exercise.h"

#include "unit.h"

#define THIS_FILE "tests/binary/describe/test_versions.c"

typedef struct {
    unsigned version;
    uint64_t hash;
} pin;

/* The bytes of the fixtures, as Debian 12's Clang and LLD build them. The other hashes hold only for these. */
static const uint64_t fixtures_hash = 0x1c9981fe500b4c78;
static const pin analyser_pins[] = {{4, 0x32c563a846723d36}};
static const pin sentence_pins[] = {{1, 0x72d989c258391829}, {2, 0x72d989c258391829}};
static const pin paper_sentence_pins[] = {{1001, 0xf7936570f8b813b9}};

typedef struct {
    uint64_t fixtures, analysis, sentences, oldest_sentences, paper_sentences;
    unsigned anchor_kinds; /* a bit for each that was seen */
} digest;

static void add_number(uint64_t *hash, uint64_t number) {
    uint8_t bytes[8];
    store_integer(bytes, sizeof bytes, false, number);
    *hash = hash_bytes(bytes, sizeof bytes, *hash);
}

static void add_sentences(uint64_t *hash, const program *analysed) {
    for (size_t i = 0; i < analysed->function_count; i++)
        *hash = hash_bytes(analysed->functions[i].sentence, strlen(analysed->functions[i].sentence), *hash);
}

static void add_analysis(digest *sum, const program *analysed) {
    add_sentences(&sum->analysis, analysed);
    for (size_t i = 0; i < analysed->function_count; i++) {
        const program_function *function = &analysed->functions[i];
        const function_profile *profile = &function->profile;
        const uint64_t facts[] = {function->address,    function->size,        profile->fingerprint, profile->length,
                                  profile->block_count, profile->anchor_count, profile->callee_count};
        for (size_t j = 0; j < COUNT_OF(facts); j++) add_number(&sum->analysis, facts[j]);
        for (size_t j = 0; j < profile->callee_count; j++) add_number(&sum->analysis, profile->callees[j]);
        for (size_t j = 0; j < profile->anchor_count; j++) {
            add_number(&sum->analysis, profile->anchors[j]);
            sum->anchor_kinds |= 1U << profile->anchors[j] % (1U << ANCHOR_KIND_BITS);
        }
    }
}

/* Where symbols give the functions, finding them better changes no sentence. So only such files pin the sentences. */
static void add_file(digest *sum, const char *cpu, const char *ending, bool has_symbols, pool *workers) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%s", PINNED_FIXTURES, cpu, ending);
    buffer file;
    assert_int_equal(file_read(&file, path, MAX_FILE_SIZE, NULL), EBM_OK);
    sum->fixtures = hash_bytes(file.bytes, file.size, sum->fixtures);
    free(file.bytes);

    input source = {0};
    program *analysed;
    assert_int_equal(input_read(&source, path, NULL, NULL), EBM_OK);
    assert_int_equal(program_analyse(&analysed, &source, workers, NULL, NULL), EBM_OK);
    add_analysis(sum, analysed);
    if (has_symbols) {
        add_sentences(&sum->sentences, analysed);
        assert_int_equal(program_use_paper_sentence(analysed, workers, NULL), EBM_OK);
        add_sentences(&sum->paper_sentences, analysed);
        program_free(analysed);
        assert_int_equal(program_analyse_as(&analysed, &source,
                                            (analysis_options){.sentence_version = OLDEST_SENTENCE_VERSION}, workers,
                                            NULL, NULL),
                         EBM_OK);
        add_sentences(&sum->oldest_sentences, analysed);
    }
    program_free(analysed);
    input_free(&source);
}

static digest digest_fixtures(void) {
    digest sum = {0};
    pool *workers;
    assert_int_equal(pool_new(&workers, 1, NULL), EBM_OK);
    for (size_t i = 0; i < CLANG_CPU_COUNT; i++) {
        add_file(&sum, raw_cpus[i], "O0.o", true, workers);
        add_file(&sum, raw_cpus[i], "O2.o", true, workers);
        add_file(&sum, raw_cpus[i], "O0.so", false, workers);
        add_file(&sum, raw_cpus[i], "O2.so", false, workers);
        add_file(&sum, raw_cpus[i], "libc.o", false, workers);
    }
    pool_free(workers);
    return sum;
}

/* `advice` says what a new version entails. */
static bool is_pinned(const char *name, unsigned version, uint64_t hash, const pin *pins, size_t count,
                      const char *advice) {
    for (size_t i = 0; i < count; i++) {
        if (pins[i].version != version) continue;
        if (pins[i].hash == hash) return true;
        print_error("The same fixtures now yield something else, but %s is still %u.\n"
                    "Undo the change, or raise the version in src/binary/describe/program.h. %s\n",
                    name, version, advice);
        return false;
    }
    print_error("%s is new: add {%u, 0x%016" PRIx64 "} to its pins in %s.\n", name, version, hash, THIS_FILE);
    return false;
}

#define IS_PINNED(version, hash, pins, advice) is_pinned(#version, version, hash, pins, COUNT_OF(pins), advice)

TEST(what_a_version_yields_never_changes) {
    digest sum = digest_fixtures();
    if (sum.fixtures != fixtures_hash)
        print_error(
            "The fixtures' bytes changed, through tests/binary/describe/fixtures or another Clang or LLD than Debian "
            "12's.\nThis says nothing of the analyser. To pin these bytes, first undo any change to src/, then "
            "put this in %s:\nfixtures 0x%016" PRIx64 ", analyser 0x%016" PRIx64 ", sentence 0x%016" PRIx64
            ", paper's sentence 0x%016" PRIx64 "\n",
            THIS_FILE, sum.fixtures, sum.analysis, sum.sentences, sum.paper_sentences);
    assert_true(sum.fixtures == fixtures_hash);

    bool pinned = IS_PINNED(ANALYSER_VERSION, sum.analysis, analyser_pins, "Indexes then redo themselves.");
    pinned &= IS_PINNED(SENTENCE_VERSION, sum.sentences, sentence_pins, "The default model must then be trained anew.");
    pinned &=
        IS_PINNED(OLDEST_SENTENCE_VERSION, sum.oldest_sentences, sentence_pins, "Its checkpoints are then refused.");
    pinned &= IS_PINNED(PAPER_SENTENCE_VERSION, sum.paper_sentences, paper_sentence_pins,
                        "Checkpoints of the old version are then refused.");
    assert_true(pinned);
}

TEST(the_fixtures_have_every_kind_of_anchor) {
    assert_int_equal(digest_fixtures().anchor_kinds, (1U << ANCHOR_KIND_COUNT) - 1);
}
