/* Embedding several sentences in one pass. */
#ifndef EBM_MODEL_EMBED_PACKS_H
#define EBM_MODEL_EMBED_PACKS_H

#include "model/passes.h"

#define fail_overflow(error) fail((error), EBM_BAD_INPUT, "the model's weights give a vector that is not finite")

/* vectors: (sentences, dimensions), in the host's memory. Yields false when out of memory. */
bool embed_slice(float *vectors, workspace *memory, const model *network, batch_slice in);

/* `chosen` lists the `count` sentences to embed. Each one's vector goes to the row of the same number. */
typedef struct {
    const model *network;
    const char *const *sentences;
    const uint32_t *chosen;
    size_t count;
    float *vectors;
} embed_request;

ebm_status embed_in_packs(const embed_request *request, pool *workers, const ebm_observer *observer, ebm_error *error);

#endif
