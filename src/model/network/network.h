/* The inside of a model, for its passes and for training. */
#pragma once

#include "model/network/config.h"
#include "model/network/folder.h"
#include "model/network/model.h"
#include "model/network/tokenizer.h"

/* Rows of the head's length embedding, half an octave apart. */
enum { LENGTH_ROWS = 28 };

/* What a tensor is for decides how it starts and how it is trained. */
typedef enum {
    ROLE_EMBEDDING,
    ROLE_MATRIX,
    ROLE_OUTPUT,
    ROLE_NORM,
    ROLE_BIAS,
    ROLE_BAG,
    ROLE_GAIN,
    ROLE_NARROW,
    ROLE_WIDEN
} tensor_role;

typedef struct {
    tensor stored;
    size_t offset;
    tensor_role role;
} parameter;

/* All parameters share one allocation: the backbone, then any adapters, then the head. What follows are offsets into
 * it. */
typedef struct {
    size_t weight, inputs, outputs;
    size_t narrow, widen;   /* a LoRA adapter adds widen (outputs, rank) x narrow (rank, inputs) to the weight */
    const float *quantised; /* or NULL */
} projection;

/* The query, key and value matrices lie together and act as one, and so do the gate and up matrices. */
typedef enum { PROJECT_QKV, PROJECT_OUTPUT, PROJECT_GATE_UP, PROJECT_DOWN, PROJECTION_COUNT } projection_kind;

typedef struct {
    size_t attention_norm, qkv_bias, mlp_norm;
    size_t head_norms[2]; /* of the queries and of the keys */
    projection projections[PROJECTION_COUNT];
} layer_offsets;

typedef struct {
    size_t gate_up, lengths, down, bag, bag_norm, bag_gains;
} head_offsets;

struct model {
    model_config config;
    const backend *kernels;
    tokenizer *tokens;
    buffer tokenizer_file;
    uint64_t hash; /* of its files; the built-in model's is left to model_hash */
    bool is_built_in;
    ARRAY(parameter) parameters;
    size_t backbone_end, head_start, weight_count;
    size_t trained_start, trained_end; /* a gradient holds just these weights; at first, all */
    workspace weights;
    size_t embedding, unembedding, final_norm; /* the first two are equal if tied */
    ARRAY(layer_offsets) layers;
    head_offsets head;
    workspace angles; /* (positions, head_width) */
    workspace quantised;
    /* The built-in model's bag is most of it, and a small job reads few rows. So on the CPU it stays where it lies in
     * the program, in f16, and the weights end where it would start. */
    const uint8_t *bag_halves;
};

/* Where the gradient of the weights at `offset` lies, or NULL if they are frozen. */
static inline float *gradient_at(float *gradient, const model *network, size_t offset) {
    return offset >= network->trained_start && offset < network->trained_end
               ? gradient + (offset - network->trained_start)
               : NULL;
}

static inline size_t trained_count(const model *network) {
    return network->trained_end - network->trained_start;
}

typedef enum { FILE_CONFIG, FILE_TOKENIZER, FILE_WEIGHTS, CHECKPOINT_FILE_COUNT } checkpoint_file;
extern const char *const checkpoint_names[CHECKPOINT_FILE_COUNT];

/* A model with its tensors laid out, but without weights. The config must have passed config_check. */
ebm_status model_new(model **out, const model_config *config, byte_span tokenizer_file, const backend *kernels,
                     ebm_error *error);
/* Gives it room for weights, or weights of zero. */
ebm_status model_reserve(model *fresh, ebm_error *error);
ebm_status model_allocate(model *fresh, ebm_error *error);
/* Makes the copies of its projections that a back end for int8 multiplies by. On any other it does nothing. */
ebm_status model_quantise(model *opened, ebm_error *error);
/* Lets it take sequences of this many tokens. At first it takes the config's token limit. */
ebm_status model_set_positions(model *opened, size_t positions, ebm_error *error);

/* model_open, on a chosen back end. The built-in model can only embed. */
ebm_status model_open_on(model **out, const char *folder, const backend *kernels, ebm_error *error);

/* The checkpoint that is compiled into the program. */
void builtin_checkpoint(byte_span files[CHECKPOINT_FILE_COUNT]);
/* Errors name the file, but not its folder. */
ebm_status model_parse(model **out, const byte_span files[CHECKPOINT_FILE_COUNT], const backend *kernels,
                       ebm_error *error);
ebm_status model_format_weights(buffer *out, const model *opened, number_type stored, ebm_error *error);
/* Replaces each file whole, the weights last, with any adapters merged in. The folder must exist. */
ebm_status model_save(const model *opened, const char *folder, number_type stored, ebm_error *error);
