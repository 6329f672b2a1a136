/* Reading and writing checkpoints. */
#include <math.h>
#include <string.h>

#include "tiny_model.h"
#include "unit.h"

/* Parses the tiny checkpoint, with one file swapped for `replacement`, which it frees. */
static ebm_status parse_with(model **out, const buffer *files, checkpoint_file which, buffer replacement,
                             ebm_error *error) {
    byte_span spans[CHECKPOINT_FILE_COUNT];
    for (size_t i = 0; i < CHECKPOINT_FILE_COUNT; i++) spans[i] = (byte_span){files[i].bytes, files[i].size};
    if (replacement.bytes) spans[which] = (byte_span){replacement.bytes, replacement.size};
    ebm_status status = model_parse(out, spans, backend_best(false), error);
    free(replacement.bytes);
    return status;
}

static void files_free(buffer *files) {
    for (size_t i = 0; i < CHECKPOINT_FILE_COUNT; i++) free(files[i].bytes);
}

static void make_files(buffer *files) {
    model *tiny = tiny_model(tiny_config());
    tiny_files(files, tiny, NUMBER_F16);
    model_close(tiny);
}

TEST(a_model_comes_back_from_every_stored_type) {
    model *tiny = tiny_model(tiny_config());
    uint64_t previous_hash = 0;
    for (number_type stored = NUMBER_F16; stored <= NUMBER_F32; stored++) {
        buffer files[CHECKPOINT_FILE_COUNT], again;
        model *read;
        tiny_files(files, tiny, stored);
        assert_int_equal(parse_with(&read, files, FILE_CONFIG, (buffer){0}, NULL), EBM_OK);
        assert_int_equal(read->weight_count, tiny->weight_count);
        assert_memory_equal(read->weights.items, tiny->weights.items, tiny->weight_count * sizeof(float));
        assert_int_equal(config_format(&again, &read->config, stored, NULL), EBM_OK);
        assert_string_equal((char *)again.bytes, (char *)files[FILE_CONFIG].bytes);
        assert_int_equal(model_sentence_version(read), 7);
        assert_int_equal(model_dimensions(read), 9);
        assert_int_not_equal(model_hash(read), previous_hash);
        previous_hash = model_hash(read);
        free(again.bytes);
        model_close(read);
        files_free(files);
    }
    model_close(tiny);
}

TEST(narrow_types_round_to_nearest_even) {
    static const struct {
        float value;
        uint16_t half, brain;
    } cases[] = {{1, 0x3c00, 0x3f80},          {-2, 0xc000, 0xc000},           {0x1.002p0F, 0x3c00, 0x3f80},
                 {0x1.006p0F, 0x3c02, 0x3f80}, {0x1.03p0F, 0x3c0c, 0x3f82},    {0x1p-24F, 0x0001, 0x3380},
                 {0x1.8p-24F, 0x0002, 0x33c0}, {0x1.fffp-15F, 0x0400, 0x3880}, {65504, 0x7bff, 0x4780}};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        tensor one = {"one", 0, 1, &(float){cases[i / 2].value}};
        buffer file;
        assert_int_equal(
            safetensors_format(&file, &one, 1, i % 2 ? NUMBER_BF16 : NUMBER_F16, NULL, &backend_reference, NULL),
            EBM_OK);
        assert_int_equal(load_integer(file.bytes + file.size - 2, 2, false),
                         i % 2 ? cases[i / 2].brain : cases[i / 2].half);
        free(file.bytes);
    }
    buffer file;
    assert_int_equal(safetensors_format(&file, &(tensor){"big", 0, 1, &(float){65520}}, 1, NUMBER_F16, NULL,
                                        &backend_reference, NULL),
                     EBM_BAD_INPUT);
}

TEST(faults_are_named) {
    static const struct {
        checkpoint_file file;
        const char *old, *replacement, *message;
    } edits[] = {
        {FILE_CONFIG, "\"qwen2\"", "\"bert\"", "config.json: model_type \"bert\" is not supported"},
        {FILE_CONFIG, "\"silu\"", "\"gelu\"", "config.json: hidden_act \"gelu\" is not supported"},
        {FILE_CONFIG, "{", "{\"rope_scaling\": {\"type\": \"yarn\"},", "rope_scaling"},
        {FILE_CONFIG, "{", "{\"rope_parameters\": {\"rope_type\": \"yarn\"},", "rope_parameters"},
        {FILE_CONFIG, "{", "{\"rope_scaling\": {\"type\": \"llama3\", \"factor\": 8},",
         "original_max_position_embeddings is missing"},
        {FILE_CONFIG, "{", "{\"rope_scaling\": {\"type\": \"llama3\", \"original_max_position_embeddings\": 8},",
         "needs factor >= 1"},
        {FILE_CONFIG, "\"qwen2\"", "\"qwen3\"", "layers.0.self_attn.q_norm.weight: is missing"},
        {FILE_CONFIG, "{", "{\"use_sliding_window\": true,", "use_sliding_window"},
        {FILE_CONFIG, "{", "{\"layer_types\": [\"sliding_attention\"],", "layer_types"},
        {FILE_CONFIG, "\"vocab_size\"", "\"size\"", "vocab_size is missing"},
        {FILE_CONFIG, "\"hidden_size\": 12", "\"hidden_size\": -12", "hidden_size is not a size"},
        {FILE_CONFIG, "\"hidden_size\": 12", "\"hidden_size\": 4000000000", "hidden_size is 4000000000, outside"},
        {FILE_CONFIG, "\"num_key_value_heads\": 2", "\"num_key_value_heads\": 3", "not a multiple"},
        {FILE_CONFIG, "\"hidden_size\": 12", "\"hidden_size\": 16",
         "model.safetensors: model.embed_tokens.weight: its shape"},
        {FILE_CONFIG, "\"num_hidden_layers\": 2", "\"num_hidden_layers\": 3",
         "layers.2.input_layernorm.weight: is missing"},
        {FILE_TOKENIZER, "{", "[", "tokenizer.json: is not valid JSON"},
        {FILE_WEIGHTS, "\"F16\"", "\"I16\"", "dtype \"I16\" is not supported"},
        {FILE_WEIGHTS, "\"data_offsets\":[0,", "\"data_offsets\":[2,", "data_offsets"},
    };
    buffer files[CHECKPOINT_FILE_COUNT];
    make_files(files);
    model *read;
    ebm_error error;
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        buffer edited = replace_text(files[edits[i].file], edits[i].old, edits[i].replacement);
        assert_int_equal(parse_with(&read, files, edits[i].file, edited, &error), EBM_BAD_INPUT);
        if (!strstr(error.message, edits[i].message)) assert_string_equal(error.message, edits[i].message);
    }
    store_integer(files[FILE_WEIGHTS].bytes + files[FILE_WEIGHTS].size - 2, 2, false, 0x7c00);
    assert_int_equal(parse_with(&read, files, FILE_CONFIG, (buffer){0}, &error), EBM_BAD_INPUT);
    assert_string_equal(error.message, "model.safetensors: ebm_head.bag.weight: holds a number that is not finite");
    files_free(files);
    assert_int_equal(model_open(&read, "no-such-folder", &error), EBM_IO_ERROR);
    assert_string_equal(error.message, "no-such-folder/config.json: No such file or directory");
}

TEST(a_damaged_checkpoint_is_refused_or_still_embeds) {
    buffer files[CHECKPOINT_FILE_COUNT];
    make_files(files);
    pool *workers;
    assert_int_equal(pool_new(&workers, 1, NULL), EBM_OK);
    size_t accepted = 0, rounds = 900, header = 8 + load_integer(files[FILE_WEIGHTS].bytes, 8, false);
    for (unsigned seed = 0; seed < rounds; seed++) {
        checkpoint_file which = seed % 3 ? FILE_WEIGHTS : FILE_CONFIG;
        model *read = NULL;
        ebm_error error;
        float vector[MAX_HEAD_DIMENSIONS];
        if (parse_with(&read, files, which, damage(files[which], seed % 3 == 1 ? header : SIZE_MAX, seed), &error)) {
            assert_true(strstr(error.message, ".json: ") || strstr(error.message, ".safetensors: "));
            assert_null(strchr(error.message, '\n'));
        } else if (model_embed(vector, read, tiny_sentences, 1, workers, NULL, NULL) == EBM_OK) {
            assert_true(fabsf(backend_reference.dot(vector, vector, model_dimensions(read)) - 1) < 1e-5);
            accepted++;
        }
        model_close(read);
    }
    assert_in_range(accepted, 1, rounds - 1);
    pool_free(workers);
    files_free(files);
}

TEST(the_built_in_model_opens_and_is_small) {
    byte_span files[CHECKPOINT_FILE_COUNT];
    builtin_checkpoint(files);
    assert_true(files[FILE_CONFIG].size + files[FILE_TOKENIZER].size + files[FILE_WEIGHTS].size <= 8000000);
    model *opened;
    assert_int_equal(model_open(&opened, NULL, NULL), EBM_OK);
    assert_in_range(model_dimensions(opened), 1, MAX_HEAD_DIMENSIONS);
    assert_int_not_equal(model_sentence_version(opened), 0);
    model_close(opened);
}
