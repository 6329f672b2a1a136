/* Embeds functions and sentences, and saves their vectors. */
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "base/reader.h"
#include "core/embed.h"
#include "core/output.h"
#include "core/program.h"
#include "search/index/stored_details.h"
#include "search/match/blend.h"

struct ebm_vectors {
    size_t count, dimensions;
    float values[]; /* (count, dimensions) */
};

ebm_status ebm_embed_text(ebm_vectors **out, ebm_context *context, const char *const *sentences, size_t count,
                          ebm_error *error) {
    TRY(context_load_model(context, error));
    size_t dimensions = model_dimensions(context->loaded);
    ebm_vectors *vectors = malloc(sizeof *vectors + count * dimensions * sizeof(float));
    if (!vectors) return fail_memory(error);
    vectors->count = count;
    vectors->dimensions = dimensions;
    ebm_status status =
        model_embed(vectors->values, context->loaded, sentences, count, context->workers, &context->observer, error);
    if (status == EBM_OK)
        *out = vectors;
    else
        free(vectors);
    if (status != EBM_BAD_INPUT) return status;
    error_prefix(error, context_model_name(context));
    return EBM_MODEL_ERROR;
}

static ebm_status embed_functions(ebm_vectors **out, ebm_context *context, const program *analysed,
                                  const function_choice *chosen, ebm_error *error) {
    TRY(context_load_model_for_files(context, error));
    size_t count = chosen ? chosen->count : analysed->function_count;
    const char **sentences = calloc(count + 1, sizeof *sentences);
    if (!sentences) return fail_memory(error);
    for (size_t i = 0; i < count; i++) sentences[i] = analysed->functions[chosen ? chosen->numbers[i] : i].sentence;
    ebm_status status = ebm_embed_text(out, context, sentences, count, error);
    free(sentences);
    return status;
}

static function_set profiles_of(const program *analysed, arena *memory) {
    function_profile *profiles = arena_new(memory, analysed->function_count, sizeof *profiles);
    for (size_t i = 0; profiles && i < analysed->function_count; i++) profiles[i] = analysed->functions[i].profile;
    return (function_set){.count = analysed->function_count, .profiles = profiles};
}

static bool blend_rows(ebm_vectors *vectors, const program *analysed, arena *memory) {
    function_set set = profiles_of(analysed, memory);
    size_t dimensions = set.dimensions = vectors->dimensions;
    int8_t *rounded = arena_new(memory, set.count, dimensions);
    if (memory->failed) return false;
    for (size_t i = 0; i < set.count; i++)
        vector_quantise(rounded + i * dimensions, vectors->values + i * dimensions, dimensions);
    set.vectors = rounded;
    blender callees;
    if (!blender_make(&callees, &set, memory)) return false;
    for (size_t i = 0; i < set.count; i++)
        if (set.profiles[i].callee_count) blender_apply(vectors->values + i * dimensions, &callees, i);
    return true;
}

ebm_status ebm_embed_program_alone(ebm_vectors **out, ebm_context *context, const ebm_program *opened,
                                   ebm_error *error) {
    return embed_functions(out, context, opened->analysed, NULL, error);
}

ebm_status ebm_embed_program(ebm_vectors **out, ebm_context *context, const ebm_program *opened, ebm_error *error) {
    ebm_vectors *vectors;
    TRY(ebm_embed_program_alone(&vectors, context, opened, error));
    arena memory = {0};
    ebm_status status = blend_rows(vectors, opened->analysed, &memory) ? EBM_OK : fail_memory(error);
    arena_free(&memory);
    return hand_over(out, vectors, ebm_vectors_free, status);
}

void ebm_vectors_free(ebm_vectors *vectors) {
    free(vectors);
}

size_t ebm_vectors_dimensions(const ebm_vectors *vectors) {
    return vectors->dimensions;
}

const float *ebm_vectors_row(const ebm_vectors *vectors, size_t row) {
    return row < vectors->count ? vectors->values + row * vectors->dimensions : NULL;
}

/* NumPy's format 1.0: magic, version, a 16-bit length, then a dictionary padded so that the data is aligned. */
ebm_status ebm_vectors_save(const ebm_vectors *vectors, const char *path, ebm_error *error) {
    enum { PREFIX_SIZE = 10, HEADER_SIZE = 128 };
    static const uint8_t prefix[PREFIX_SIZE] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_SIZE - PREFIX_SIZE, 0};
    size_t value_count = vectors->count * vectors->dimensions, size = HEADER_SIZE + value_count * sizeof(float);
    uint8_t *bytes = malloc(size);
    if (!bytes) return fail_memory(error);
    memcpy(bytes, prefix, PREFIX_SIZE);
    int length = snprintf((char *)bytes + PREFIX_SIZE, HEADER_SIZE - PREFIX_SIZE,
                          "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu), }", vectors->count,
                          vectors->dimensions);
    memset(bytes + PREFIX_SIZE + length, ' ', (size_t)(HEADER_SIZE - PREFIX_SIZE - length));
    bytes[HEADER_SIZE - 1] = '\n';
    for (size_t i = 0; i < value_count; i++) {
        uint32_t bits;
        memcpy(&bits, &vectors->values[i], sizeof bits);
        store_integer(bytes + HEADER_SIZE + i * sizeof bits, sizeof bits, false, bits);
    }
    ebm_status status = output_write((ebm_output){path, EBM_OUTPUT_VECTORS}, bytes, size, DEFFILEMODE, error);
    free(bytes);
    return status;
}

/* A wider vector is folded onto itself with fixed pseudo-random signs, which keeps inner products in expectation. */
static void vector_compact(int8_t *out, size_t width, const float *vector, size_t dimensions) {
    float folded[MAX_STORED_DIMENSIONS];
    memcpy(folded, vector, width * sizeof *folded);
    for (size_t i = width; i < dimensions; i++)
        folded[i % MAX_STORED_DIMENSIONS] += hash_bytes("sign", 4, i) & 1 ? vector[i] : -vector[i];
    vector_quantise(out, folded, width);
}

bool vectors_compact(function_set *set, const float *rows, size_t dimensions, arena *memory) {
    size_t width = set->dimensions = MIN(dimensions, MAX_STORED_DIMENSIONS);
    int8_t *vectors = arena_new(memory, set->count, width);
    for (size_t i = 0; vectors && i < set->count; i++)
        vector_compact(vectors + i * width, width, rows + i * dimensions, dimensions);
    set->vectors = vectors;
    return vectors != NULL;
}

ebm_status embed_set(function_set *out, ebm_context *context, const program *analysed, const function_choice *chosen,
                     arena *memory, ebm_error *error) {
    ebm_vectors *vectors;
    TRY(embed_functions(&vectors, context, analysed, chosen, error));
    *out = profiles_of(analysed, memory);
    bool has_room = out->profiles && (!chosen || subset_take(out, *out, *chosen, memory)) &&
                    vectors_compact(out, vectors->values, vectors->dimensions, memory);
    ebm_vectors_free(vectors);
    return has_room ? EBM_OK : fail_memory(error);
}

static ebm_status add_details(block_set *set, const program *analysed, const input *source,
                              const ebm_observer *observer, ebm_error *error) {
    program_details details;
    ebm_status status = details_read(&details, analysed, source, observer, error);
    if (status == EBM_OK) status = details_store(set, &details, error);
    details_free(&details);
    return status;
}

ebm_status blocks_from_input(block_set *out, ebm_context *context, const input *source, const char *title,
                             ebm_error *error) {
    titled_context titled;
    TRY(context_entitle(&titled, context, title, error));
    program *analysed;
    TRY(context_analyse(&analysed, &titled.context, source, error));
    arena memory = {0};
    function_set set;
    ebm_status status = embed_set(&set, &titled.context, analysed, NULL, &memory, error);
    if (status == EBM_OK)
        status = blocks_encode(out, analysed->functions, set.count, set.vectors, set.dimensions, error);
    if (status == EBM_OK) status = add_details(out, analysed, source, &context->observer, error);
    arena_free(&memory);
    program_free(analysed);
    return status;
}
