/* A model's shape, and its config.json. */
#pragma once

#include "base/array.h"
#include "base/file.h"
#include "model/kernels/backend.h"
#include "model/network/safetensors.h"

enum { MAX_TOKEN_LIMIT = 8192, MAX_HEAD_DIMENSIONS = 256 };

typedef struct {
    size_t dimensions; /* 0: no head, and the vector is the mean of the last hidden states */
    size_t hidden;
    bool uses_max, uses_length, uses_bag;
    size_t word_buckets; /* rows of the bag, after the vocabulary's, for words of several tokens */
    size_t pair_buckets; /* and after those, for pairs of neighbouring words */
} head_config;

typedef enum { FAMILY_QWEN2, FAMILY_QWEN3, FAMILY_LLAMA, FAMILY_COUNT } model_family;

typedef struct {
    const char *model_type, *architecture;
    bool has_qkv_bias;
    bool has_head_norms; /* each head's query and key go through an RMSNorm before RoPE */
    size_t head_width;   /* where config.json states none; or 0, if the heads then share the model's width */
} family_traits;

extern const family_traits model_families[FAMILY_COUNT];

/* Llama 3's. A frequency that makes fewer than `low_turns` turns over the original context is divided by `factor`. One
 * that makes more than `high_turns` is kept, and those between are blended. */
typedef struct {
    double factor; /* 0: there is no scaling */
    double low_turns, high_turns;
    size_t original_positions;
} rope_scaling;

typedef struct {
    model_family family;
    bool has_lm_head;    /* else the embeddings are tied */
    size_t adapter_rank; /* LoRA, while training; it is not stored */
    size_t vocabulary, width, layers, mlp_width;
    attention_shape attention;
    double norm_epsilon, rope_base;
    rope_scaling scaling;
    size_t token_limit, sentence_version;
    head_config head;
} model_config;

/* Errors give the cause alone, in the terms of config.json. */
ebm_status config_check(const model_config *config, ebm_error *error);
ebm_status config_parse(model_config *out, const uint8_t *bytes, size_t size, ebm_error *error);
ebm_status config_format(buffer *out, const model_config *config, number_type stored, ebm_error *error);

static inline const family_traits *family_of(const model_config *config) {
    return &model_families[config->family];
}

/* Of any projection. */
static inline size_t widest_input(const model_config *config) {
    return MAX(MAX(config->width, config->mlp_width), config->attention.heads * config->attention.head_width);
}

static inline size_t bag_rows(const model_config *config) {
    return config->vocabulary + config->head.word_buckets + config->head.pair_buckets;
}

/* The head's MLP reads the means, then the maxima and the bag if it uses them. */
static inline size_t pooled_inputs(const model_config *config) {
    return config->head.uses_max ? 2 * config->width : config->width;
}

static inline size_t head_inputs(const model_config *config) {
    return pooled_inputs(config) + (config->head.uses_bag ? config->head.dimensions : 0);
}
