/* Changes that fine-tuning makes to a model's shape. Each replaces `*opened`, or on failure leaves it as it was. */
#pragma once

#include "model/network/network.h"

/* Adds those of <addr>, <byte>, <str> and <BLK> that the tokenizer lacks, growing the embeddings if they have no spare
 * rows. A new token starts as the mean of the tokens that spelt it before. */
ebm_status model_add_special_tokens(model **opened, ebm_error *error);

/* Gives each of the layers' matrices a LoRA adapter, all zeros. */
ebm_status model_add_adapters(model **opened, size_t rank, ebm_error *error);

/* A copy without adapters that computes the same. Close `*out` even after a failure. */
ebm_status model_merged(model **out, const model *adapted, ebm_error *error);

/* Leaves out the last layers. */
ebm_status model_drop_layers(model **opened, size_t count, ebm_error *error);
