/* Reads and writes a model as a Hugging Face checkpoint folder. */
#include <limits.h>
#include <stdio.h>

#include "base/map.h"
#include "model/network.h"

const char *const checkpoint_names[] = {"config.json", "tokenizer.json", "model.safetensors"};
static const uint64_t size_limits[] = {1 << 20, 64 << 20, UINT64_C(16) << 30};

ebm_status folder_blame(ebm_status status, const char *folder, const char *name, ebm_error *error) {
    if (status == EBM_OK || !error) return status;
    if (name) error_prefix(error, name);
    ebm_error cause = *error;
    return fail(error, status, "%.700s/%s", folder, cause.message);
}

static ebm_status join_path(char path[PATH_MAX], const char *folder, const char *name, ebm_error *error) {
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX) return EBM_OK;
    return fail(error, EBM_BAD_ARGUMENT, "the path is too long");
}

ebm_status folder_read(buffer *out, const char *folder, const char *name, uint64_t limit, ebm_error *error) {
    char path[PATH_MAX];
    ebm_status status = join_path(path, folder, name, error);
    if (status == EBM_OK) status = file_read(out, path, limit, error);
    return folder_blame(status, folder, name, error);
}

ebm_status folder_write(const char *folder, const char *name, byte_span contents, ebm_error *error) {
    char path[PATH_MAX];
    ebm_status status = join_path(path, folder, name, error);
    if (status == EBM_OK) status = file_write(path, contents.bytes, contents.size, error);
    return folder_blame(status, folder, name, error);
}

static ebm_status read_tensors(model *fresh, const safetensors *file, ebm_error *error) {
    /* Check first, so that a small file cannot ask for a large allocation. */
    array_each (each, &fresh->parameters) TRY(safetensors_read(file, &each->stored, error));
    if (fresh->weight_count > file->data.size / 2) return fail(error, EBM_BAD_INPUT, "its tensors overlap");
    TRY(model_allocate(fresh, error));
    array_each (each, &fresh->parameters) TRY(safetensors_read(file, &each->stored, error));
    return EBM_OK;
}

static ebm_status read_weights(model *fresh, byte_span contents, ebm_error *error) {
    safetensors file = {0};
    ebm_status status = safetensors_open(&file, contents.bytes, contents.size, error);
    if (status == EBM_OK) status = read_tensors(fresh, &file, error);
    safetensors_close(&file);
    if (status != EBM_OK) error_prefix(error, checkpoint_names[FILE_WEIGHTS]);
    return status;
}

ebm_status model_parse(model **out, const byte_span files[CHECKPOINT_FILE_COUNT], ebm_error *error) {
    model_config config;
    ebm_status status = config_parse(&config, files[FILE_CONFIG].bytes, files[FILE_CONFIG].size, error);
    if (status != EBM_OK) error_prefix(error, checkpoint_names[FILE_CONFIG]);
    TRY(status);
    model *fresh;
    TRY(model_new(&fresh, &config, files[FILE_TOKENIZER], error));
    status = read_weights(fresh, files[FILE_WEIGHTS], error);
    if (status != EBM_OK) {
        model_close(fresh);
        return status;
    }
    for (size_t i = 0; i < CHECKPOINT_FILE_COUNT; i++)
        fresh->hash = hash_bytes(files[i].bytes, files[i].size, fresh->hash);
    *out = fresh;
    return EBM_OK;
}

ebm_status model_open(model **out, const char *folder, ebm_error *error) {
    byte_span files[CHECKPOINT_FILE_COUNT];
    if (!folder) {
        builtin_checkpoint(files);
        return folder_blame(model_parse(out, files, error), "(built-in model)", NULL, error);
    }
    buffer contents[CHECKPOINT_FILE_COUNT] = {0};
    ebm_status status = EBM_OK;
    for (size_t i = 0; i < CHECKPOINT_FILE_COUNT && status == EBM_OK; i++) {
        status = folder_read(&contents[i], folder, checkpoint_names[i], size_limits[i], error);
        files[i] = (byte_span){contents[i].bytes, contents[i].size};
    }
    if (status == EBM_OK) status = folder_blame(model_parse(out, files, error), folder, NULL, error);
    for (size_t i = 0; i < CHECKPOINT_FILE_COUNT; i++) free(contents[i].bytes);
    return status;
}

ebm_status model_format_weights(buffer *out, const model *opened, number_type stored, ebm_error *error) {
    tensor *tensors = calloc(opened->parameters.count, sizeof *tensors);
    if (!tensors) return fail_memory(error);
    for (size_t i = 0; i < opened->parameters.count; i++) tensors[i] = opened->parameters.items[i].stored;
    ebm_status status = safetensors_format(out, tensors, opened->parameters.count, stored, NULL, error);
    free(tensors);
    return status;
}

ebm_status model_save(const model *opened, const char *folder, number_type stored, ebm_error *error) {
    /* transformers needs this to load tokenizer.json as it stands. */
    static const uint8_t tokenizer_class[] = "{\"tokenizer_class\": \"PreTrainedTokenizerFast\"}\n";
    buffer config = {0}, weights = {0};
    ebm_status status = model_format_weights(&weights, opened, stored, error);
    if (status == EBM_OK) status = config_format(&config, &opened->config, stored, error);
    status = folder_blame(status, folder, checkpoint_names[FILE_WEIGHTS], error);
    const byte_span files[] = {[FILE_CONFIG] = {config.bytes, config.size},
                               [FILE_TOKENIZER] = {opened->tokenizer_file.bytes, opened->tokenizer_file.size},
                               [FILE_WEIGHTS] = {weights.bytes, weights.size}};
    if (status == EBM_OK)
        status = folder_write(folder, "tokenizer_config.json", (byte_span){tokenizer_class, sizeof tokenizer_class - 1},
                              error);
    for (size_t i = 0; i < CHECKPOINT_FILE_COUNT && status == EBM_OK; i++)
        status = folder_write(folder, checkpoint_names[i], files[i], error);
    free(config.bytes);
    free(weights.bytes);
    return status;
}
