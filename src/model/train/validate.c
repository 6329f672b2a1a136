/* Measures a model on the validation split. */
#include "model/train/validate.h"

#include <fnmatch.h>

#include "model/kernels/backend.h"

enum { LEAST_BLOCKS = 4 };

/* The name, and patterns for the settings of the query and of the reference. */
static const char *const comparisons[COMPARISON_COUNT][3] = {
    {"O0-O3", "x86_64-gcc-O0", "x86_64-gcc-O3"}, {"O0-O1", "x86_64-gcc-O0", "x86_64-gcc-O1"},
    {"O0-O2", "x86_64-gcc-O0", "x86_64-gcc-O2"}, {"O1-O3", "x86_64-gcc-O1", "x86_64-gcc-O3"},
    {"O2-O3", "x86_64-gcc-O2", "x86_64-gcc-O3"}, {"thumb", "thumb-*-O2", "x86_64-gcc-O2"},
    {"mips", "mips-*-O2", "x86_64-gcc-O2"},      {"ppc", "ppc-*-O2", "x86_64-gcc-O2"},
    {"arm64", "arm64-*-O2", "x86_64-gcc-O2"},    {"clang", "x86_64-clang-O2", "x86_64-gcc-O2"},
    {"mips-O0", "mips-*-O2", "x86_64-gcc-O0"},   {"builders", "*-conda.linux.*", "*-debian.linux.*"},
    {"macOS", "*.osx.*", "*.linux.*"},           {"wheels", "arm64-pypi.linux.*", "x86_64-pypi.linux.*"},
    {"LTO", "*-lto", "x86_64-gcc-O2"},
};

typedef struct {
    uint64_t function;
    const corpus_row *sides[2];
} pool_member;

typedef ARRAY(const char *) sentence_list;

static const corpus_row *find_build(const corpus *source, const corpus_function *function, const char *pattern) {
    for (const corpus_row *row = function->builds; row < function->builds + function->build_count; row++)
        if (fnmatch(pattern, source->settings.items[row->setting], 0) == 0)
            return row->blocks >= LEAST_BLOCKS ? row : NULL;
    return NULL;
}

/* Appends the queries and then the references. Taking the lowest hashes makes the pools overlap, which saves work. */
static ebm_status add_pool(sentence_list *sentences, size_t *size, const corpus *source, size_t pool_limit,
                           const char *const *patterns, arena *memory, ebm_error *error) {
    ARRAY(pool_member) members = {0};
    for (size_t i = 0; i < source->validation.count; i++) {
        const corpus_function *function = &source->validation.items[i];
        const corpus_row *query = find_build(source, function, patterns[0]);
        const corpus_row *reference = find_build(source, function, patterns[1]);
        if (query && reference) array_push(&members, (pool_member){query->function, {query, reference}});
    }
    array_sort(&members, compare_keys);
    *size = MIN(members.count, pool_limit);
    ebm_status status = EBM_OK;
    for (size_t i = 0; i < 2 * *size && status == EBM_OK; i++) {
        const char *text;
        status = corpus_copy(&text, source, i < *size ? members.items[i].sides[0] : members.items[i - *size].sides[1],
                             memory, error);
        array_push(sentences, text);
    }
    array_free(&members);
    return members.failed || sentences->failed ? fail_memory(error) : status;
}

double mean_reciprocal_rank(const float *queries, const float *references, size_t count, size_t dimensions) {
    const backend *kernels = backend_best(false);
    double sum = 0;
    for (size_t i = 0; i < count; i++, queries += dimensions) {
        float own = kernels->dot(queries, references + i * dimensions, dimensions);
        size_t rank = 1;
        for (size_t j = 0; j < count; j++)
            rank += j != i && kernels->dot(queries, references + j * dimensions, dimensions) >= own;
        sum += 1 / (double)rank;
    }
    return sum / (double)count;
}

ebm_status validate(ebm_validation results[COMPARISON_COUNT], size_t *count, const model *network, const corpus *source,
                    size_t pool_limit, pool *workers, ebm_error *error) {
    arena memory = {0};
    sentence_list sentences = {0};
    size_t sizes[COMPARISON_COUNT], dimensions = model_dimensions(network);
    ebm_status status = EBM_OK;
    for (size_t i = 0; i < COMPARISON_COUNT && status == EBM_OK; i++)
        status = add_pool(&sentences, &sizes[i], source, pool_limit, comparisons[i] + 1, &memory, error);
    float *vectors = arena_new(&memory, sentences.count * dimensions, sizeof *vectors);
    if (status == EBM_OK)
        status = vectors ? model_embed(vectors, network, sentences.items, sentences.count, workers, NULL, error)
                         : fail_memory(error);
    *count = 0;
    for (size_t i = 0; i < COMPARISON_COUNT && status == EBM_OK; vectors += 2 * sizes[i++] * dimensions)
        if (sizes[i] >= 2)
            results[(*count)++] =
                (ebm_validation){comparisons[i][0], sizes[i],
                                 mean_reciprocal_rank(vectors, vectors + sizes[i] * dimensions, sizes[i], dimensions)};
    array_free(&sentences);
    arena_free(&memory);
    return status;
}
