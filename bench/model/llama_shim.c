/* The few calls of llama.cpp that with_llama.py needs. It compiles this against the installed headers. */
#include <llama.h>
#include <string.h>

static void log_errors(enum ggml_log_level level, const char *text, void *user) {
    (void)user;
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

struct llama_model *shim_load(const char *path) {
    llama_log_set(log_errors, NULL);
    llama_backend_init();
    struct llama_model_params options = llama_model_default_params();
    options.n_gpu_layers = 0;
    return llama_model_load_from_file(path, options);
}

struct llama_context *shim_open(struct llama_model *model, int threads, int tokens, int sentences, int causal,
                                int flash) {
    struct llama_context_params options = llama_context_default_params();
    options.n_ctx = options.n_batch = options.n_ubatch = (uint32_t)tokens;
    options.n_seq_max = (uint32_t)sentences;
    options.n_threads = options.n_threads_batch = threads;
    options.embeddings = options.kv_unified = true;
    options.pooling_type = LLAMA_POOLING_TYPE_MEAN;
    options.attention_type = causal ? LLAMA_ATTENTION_TYPE_CAUSAL : LLAMA_ATTENTION_TYPE_NON_CAUSAL;
    options.flash_attn_type = flash ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    return llama_init_from_model(model, options);
}

/* inputs: (tokens, width), the sentences' embeddings end to end. means: (count, width). Yields 0 on success. */
int shim_run(struct llama_context *context, float *means, const float *inputs, const int *lengths, int count) {
    int width = llama_model_n_embd(llama_get_model(context)), total = 0;
    for (int i = 0; i < count; i++) total += lengths[i];
    llama_batch batch = llama_batch_init(total, width, 1);
    memcpy(batch.embd, inputs, sizeof *inputs * total * width);
    for (int sentence = 0; sentence < count; sentence++)
        for (int position = 0; position < lengths[sentence]; position++, batch.n_tokens++) {
            batch.pos[batch.n_tokens] = position;
            batch.n_seq_id[batch.n_tokens] = batch.logits[batch.n_tokens] = 1;
            batch.seq_id[batch.n_tokens][0] = sentence;
        }
    llama_memory_clear(llama_get_memory(context), false);
    int status = llama_decode(context, batch);
    for (int i = 0; i < count && status == 0; i++)
        memcpy(means + i * width, llama_get_embeddings_seq(context, i), sizeof *means * width);
    llama_batch_free(batch);
    return status;
}
