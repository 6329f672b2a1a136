/* The inside of a model, for its passes and for training. */
#ifndef EBM_MODEL_NETWORK_H
#define EBM_MODEL_NETWORK_H

#include "model/config.h"
#include "model/model.h"
#include "model/tokenizer.h"

/* Rows of the head's length embedding, half an octave apart. */
enum { LENGTH_ROWS = 28 };

/* What a tensor is for decides how it starts and how it is trained. */
typedef enum { ROLE_EMBEDDING, ROLE_MATRIX, ROLE_OUTPUT, ROLE_NORM, ROLE_BIAS, ROLE_BAG, ROLE_GAIN } tensor_role;

typedef struct {
    tensor stored;
    size_t offset;
    tensor_role role;
} parameter;

/* All parameters share one allocation. These are offsets into it, and equally into a gradient. The query, key and value
 * matrices lie together and act as one, and so do the gate and up matrices. */
typedef struct {
    size_t attention_norm, qkv, qkv_bias, output, mlp_norm, gate_up, down;
} layer_offsets;

typedef struct {
    size_t gate_up, lengths, down, bag, bag_norm, bag_gains;
} head_offsets;

struct model {
    model_config config;
    const backend *kernels;
    tokenizer *tokens;
    buffer tokenizer_file;
    uint64_t hash;
    ARRAY(parameter) parameters;
    size_t weight_count;
    workspace weights;
    size_t embedding, final_norm;
    ARRAY(layer_offsets) layers;
    head_offsets head;
    workspace angles; /* (token_limit, head_width) */
};

typedef struct {
    const uint8_t *bytes;
    size_t size;
} byte_span;

typedef enum { FILE_CONFIG, FILE_TOKENIZER, FILE_WEIGHTS, CHECKPOINT_FILE_COUNT } checkpoint_file;
extern const char *const checkpoint_names[CHECKPOINT_FILE_COUNT];

/* A model with its tensors laid out, but without weights. The config must have passed config_check. */
ebm_status model_new(model **out, const model_config *config, byte_span tokenizer_file, ebm_error *error);
/* Gives it weights of zero. */
ebm_status model_allocate(model *fresh, ebm_error *error);
ebm_status model_set_token_limit(model *opened, size_t limit, ebm_error *error);

/* The checkpoint that is compiled into the program. */
void builtin_checkpoint(byte_span files[CHECKPOINT_FILE_COUNT]);
/* Errors name the file, but not its folder. */
ebm_status model_parse(model **out, const byte_span files[CHECKPOINT_FILE_COUNT], ebm_error *error);
ebm_status model_format_weights(buffer *out, const model *opened, number_type stored, ebm_error *error);
/* Replaces each file whole, the weights last. The folder must exist. */
ebm_status model_save(const model *opened, const char *folder, number_type stored, ebm_error *error);

/* file_read and file_write for a file in a folder. Errors name it. */
ebm_status folder_read(buffer *out, const char *folder, const char *name, uint64_t limit, ebm_error *error);
ebm_status folder_write(const char *folder, const char *name, byte_span contents, ebm_error *error);
/* Puts "folder/name: " before the message, or if `name` is NULL joins the folder to the name that starts it. */
ebm_status folder_blame(ebm_status status, const char *folder, const char *name, ebm_error *error);

#endif
