/* Reads, checks and writes config.json. */
#include "model/network/config.h"

#include <string.h>

#include "model/network/json.h"

enum { DEFAULT_TOKEN_LIMIT = 1024 };

const family_traits model_families[FAMILY_COUNT] = {
    [FAMILY_QWEN2] = {"qwen2", "Qwen2ForCausalLM", .has_qkv_bias = true},
    [FAMILY_QWEN3] = {"qwen3", "Qwen3ForCausalLM", .has_head_norms = true, .head_width = 128},
    [FAMILY_LLAMA] = {"llama", "LlamaForCausalLM", .has_qkv_bias = false},
};

ebm_status config_check(const model_config *config, ebm_error *error) {
    const attention_shape *attention = &config->attention;
    const head_config *head = &config->head;
    /* These bounds also keep every product of sizes far from overflow. */
    const struct {
        const char *name;
        size_t value, least, most;
    } ranges[] = {
        {"vocab_size", config->vocabulary, 256, 1 << 20},
        {"hidden_size", config->width, 1, 1 << 14},
        {"num_hidden_layers", config->layers, 0, 256},
        {"intermediate_size", config->mlp_width, 1, 1 << 16},
        {"num_attention_heads", attention->heads, 1, 256},
        {"num_key_value_heads", attention->key_heads, 1, attention->heads},
        {"head_dim", attention->head_width, 2, 512},
        {"token_limit", config->token_limit, 1, MAX_TOKEN_LIMIT},
        {"sentence_version", config->sentence_version, 0, 1 << 20},
        {"the head's dimensions", head->dimensions, 0, MAX_HEAD_DIMENSIONS},
        {"the head's hidden_size", head->hidden, head->dimensions ? 1 : 0, 1 << 14},
        {"the LoRA rank", config->adapter_rank, 0, 1024},
        {"word_buckets", head->word_buckets, 0, 1 << 20},
        {"pair_buckets", head->pair_buckets, 0, 1 << 20},
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (ranges[i].value < ranges[i].least || ranges[i].value > ranges[i].most)
            return fail(error, EBM_BAD_INPUT, "%s is %zu, outside %zu to %zu", ranges[i].name, ranges[i].value,
                        ranges[i].least, ranges[i].most);
    if (attention->heads % attention->key_heads)
        return fail(error, EBM_BAD_INPUT, "num_attention_heads is not a multiple of num_key_value_heads");
    if (attention->head_width % 2) return fail(error, EBM_BAD_INPUT, "head_dim is odd");
    if (!(config->norm_epsilon >= 1e-20 && config->norm_epsilon <= 1))
        return fail(error, EBM_BAD_INPUT, "rms_norm_eps is outside 1e-20 to 1");
    if (!(config->rope_base >= 1)) return fail(error, EBM_BAD_INPUT, "rope_theta is below 1");
    return EBM_OK;
}

/* Reads the fields of one object. An absent or null field keeps its default. The first failure sticks. */
typedef struct {
    const json_t *object;
    ebm_status status;
    ebm_error *error;
} config_reader;

static const json_t *find_field(config_reader *from, const char *key, bool (*is_valid)(const json_t *),
                                const char *kind) {
    const json_t *value = json_object_get(from->object, key);
    if (from->status != EBM_OK || !value || json_is_null(value)) return NULL;
    if (is_valid(value)) return value;
    from->status = fail(from->error, EBM_BAD_INPUT, "%s is not %s", key, kind);
    return NULL;
}

static bool is_size(const json_t *value) {
    return json_is_integer(value) && json_integer_value(value) >= 0 && json_integer_value(value) <= UINT32_MAX;
}

static bool is_number(const json_t *value) {
    return json_is_number(value);
}

static bool is_flag(const json_t *value) {
    return json_is_boolean(value);
}

static size_t size_field(config_reader *from, const char *key, size_t otherwise) {
    const json_t *value = find_field(from, key, is_size, "a size");
    return value ? (size_t)json_integer_value(value) : otherwise;
}

static size_t needed_size(config_reader *from, const char *key) {
    if (from->status == EBM_OK && !field_is_set(from->object, key))
        from->status = fail(from->error, EBM_BAD_INPUT, "%s is missing", key);
    return size_field(from, key, 0);
}

static double number_field(config_reader *from, const char *key, double otherwise) {
    const json_t *value = find_field(from, key, is_number, "a number");
    return value ? json_number_value(value) : otherwise;
}

static bool flag_field(config_reader *from, const char *key, bool otherwise) {
    const json_t *value = find_field(from, key, is_flag, "true or false");
    return value ? json_is_true(value) : otherwise;
}

/* Older files have the first, and as in transformers it wins. */
static const char *rope_key(const json_t *root) {
    return field_is_set(root, "rope_scaling") ? "rope_scaling" : "rope_parameters";
}

static bool has_rope_type(const json_t *rope, const char *type) {
    return field_equals(rope, json_object_get(rope, "rope_type") ? "rope_type" : "type", type);
}

static ebm_status refuse_unsupported(const json_t *root, ebm_error *error) {
    static const char *const absent[] = {"use_sliding_window",  "attention_bias",   "mlp_bias",
                                         "quantization_config", "rope_interleaved", NULL};
    TRY(fields_refuse_if_set(root, absent, error));
    if (field_is_set(root, "hidden_act") && !field_equals(root, "hidden_act", "silu"))
        return field_refuse(root, "hidden_act", error);
    const json_t *rope = json_object_get(root, rope_key(root));
    if (field_is_set(root, rope_key(root)) && !has_rope_type(rope, "default") && !has_rope_type(rope, "llama3"))
        return field_refuse(root, rope_key(root), error);
    const json_t *places[] = {root, rope};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (field_is_set(places[i], "partial_rotary_factor") &&
            json_number_value(json_object_get(places[i], "partial_rotary_factor")) != 1)
            return field_refuse(places[i], "partial_rotary_factor", error);
    const json_t *kinds = json_object_get(root, "layer_types");
    for (size_t i = 0; i < json_array_size(kinds); i++) {
        const char *kind = json_string_value(json_array_get(kinds, i));
        if (!kind || strcmp(kind, "full_attention") != 0) return field_refuse(root, "layer_types", error);
    }
    return EBM_OK;
}

static void read_head(head_config *out, config_reader *from) {
    out->dimensions = needed_size(from, "dimensions");
    out->hidden = needed_size(from, "hidden_size");
    out->uses_max = flag_field(from, "max", false);
    out->uses_length = flag_field(from, "length", false);
    out->uses_bag = flag_field(from, "bag", false);
    out->word_buckets = size_field(from, "word_buckets", 0);
    out->pair_buckets = size_field(from, "pair_buckets", 0);
    if (!out->dimensions) *out = (head_config){0};
}

static void read_scaling(rope_scaling *out, config_reader *from) {
    out->factor = number_field(from, "factor", 0);
    out->low_turns = number_field(from, "low_freq_factor", 0);
    out->high_turns = number_field(from, "high_freq_factor", 0);
    out->original_positions = needed_size(from, "original_max_position_embeddings");
    if (from->status == EBM_OK && !(out->factor >= 1 && out->low_turns > 0 && out->high_turns > out->low_turns))
        from->status = fail(from->error, EBM_BAD_INPUT,
                            "llama3's RoPE needs factor >= 1 and high_freq_factor > low_freq_factor > 0");
}

static ebm_status read_config(model_config *out, const json_t *root, ebm_error *error) {
    *out = (model_config){0};
    while (!field_equals(root, "model_type", family_of(out)->model_type))
        if (++out->family == FAMILY_COUNT) return field_refuse(root, "model_type", error);
    TRY(refuse_unsupported(root, error));
    config_reader from = {root, EBM_OK, error};
    out->vocabulary = needed_size(&from, "vocab_size");
    out->width = needed_size(&from, "hidden_size");
    out->layers = needed_size(&from, "num_hidden_layers");
    out->mlp_width = needed_size(&from, "intermediate_size");
    out->attention.heads = needed_size(&from, "num_attention_heads");
    out->attention.key_heads = size_field(&from, "num_key_value_heads", out->attention.heads);
    size_t usual = family_of(out)->head_width;
    out->attention.head_width =
        size_field(&from, "head_dim", usual ? usual : out->width / MAX(out->attention.heads, 1));
    out->attention.causal = flag_field(&from, "is_causal", true);
    out->has_lm_head = !flag_field(&from, "tie_word_embeddings", false);
    out->norm_epsilon = number_field(&from, "rms_norm_eps", 1e-6);
    out->rope_base = number_field(&from, "rope_theta", 10000);
    size_t positions = size_field(&from, "max_position_embeddings", DEFAULT_TOKEN_LIMIT);
    from.object = json_object_get(root, rope_key(root));
    if (has_rope_type(from.object, "llama3")) read_scaling(&out->scaling, &from);
    out->rope_base = number_field(&from, "rope_theta", out->rope_base);
    from.object = json_object_get(root, "ebm");
    out->token_limit = size_field(&from, "token_limit", MIN(positions, DEFAULT_TOKEN_LIMIT));
    out->sentence_version = size_field(&from, "sentence_version", 0);
    if (field_is_set(from.object, "head")) {
        from.object = json_object_get(from.object, "head");
        read_head(&out->head, &from);
    }
    TRY(from.status);
    return config_check(out, error);
}

ebm_status config_parse(model_config *out, const uint8_t *bytes, size_t size, ebm_error *error) {
    json_t *root;
    TRY(document_parse(&root, bytes, size, error));
    ebm_status status = read_config(out, root, error);
    json_decref(root);
    return status;
}

static json_t *format_head(const head_config *head) {
    if (!head->dimensions) return json_null();
    return json_pack("{si si sb sb sb si si}", "dimensions", (int)head->dimensions, "hidden_size", (int)head->hidden,
                     "max", head->uses_max, "length", head->uses_length, "bag", head->uses_bag, "word_buckets",
                     (int)head->word_buckets, "pair_buckets", (int)head->pair_buckets);
}

static json_t *format_scaling(const rope_scaling *scaling) {
    return json_pack("{ss sf sf sf sI}", "rope_type", "llama3", "factor", scaling->factor, "low_freq_factor",
                     scaling->low_turns, "high_freq_factor", scaling->high_turns, "original_max_position_embeddings",
                     (json_int_t)scaling->original_positions);
}

ebm_status config_format(buffer *out, const model_config *config, number_type stored, ebm_error *error) {
    static const char *const types[] = {[NUMBER_F16] = "float16", [NUMBER_BF16] = "bfloat16", [NUMBER_F32] = "float32"};
    const attention_shape *attention = &config->attention;
    json_t *ours = json_pack("{si si so}", "sentence_version", (int)config->sentence_version, "token_limit",
                             (int)config->token_limit, "head", format_head(&config->head));
    json_t *root =
        json_pack("{s[s] ss ss si si si si si si si si ss sf sf sb sb so}", "architectures",
                  family_of(config)->architecture, "model_type", family_of(config)->model_type, "torch_dtype",
                  types[stored], "vocab_size", (int)config->vocabulary, "hidden_size", (int)config->width,
                  "num_hidden_layers", (int)config->layers, "intermediate_size", (int)config->mlp_width,
                  "num_attention_heads", (int)attention->heads, "num_key_value_heads", (int)attention->key_heads,
                  "head_dim", (int)attention->head_width, "max_position_embeddings", (int)config->token_limit,
                  "hidden_act", "silu", "rms_norm_eps", config->norm_epsilon, "rope_theta", config->rope_base,
                  "tie_word_embeddings", !config->has_lm_head, "is_causal", attention->causal, "ebm", ours);
    if (config->scaling.factor && json_object_set_new(root, "rope_scaling", format_scaling(&config->scaling)) != 0) {
        json_decref(root);
        return fail_memory(error);
    }
    return document_format(out, root, JSON_INDENT(2) | JSON_REAL_PRECISION(15), error);
}
