/* The gradient of the contrastive loss over one batch.
 *
 * The batch is cut into a shard for each thread, and a shard into packs that suit the cache. Shards add into their own
 * gradients, which are summed in order, so the result does not depend on scheduling. The loss needs every vector
 * before any backward pass can start. A pack's activations are kept until then while the memory budget lasts; the other
 * packs run forward a second time, which is gradient caching. */
#ifndef EBM_TRAIN_GRADIENT_H
#define EBM_TRAIN_GRADIENT_H

#include "model/batch.h"
#include "train/contrast.h"

typedef struct differentiator differentiator;

/* Borrows the model and the pool. */
ebm_status differentiator_new(differentiator **out, const model *network, pool *workers, size_t memory_budget,
                              ebm_error *error);
void differentiator_free(differentiator *engine);

typedef struct {
    double loss, norm;
    float *items; /* laid out as the weights are; borrowed until the next call */
    size_t packs, recomputed_packs;
} batch_gradient;

/* `sentences` holds each pair's two sides in turn. */
ebm_status differentiate(batch_gradient *out, differentiator *engine, const batch *sentences, const contrast *objective,
                         ebm_error *error);

#endif
