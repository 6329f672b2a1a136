/* A model from scratch: a tokenizer learned from the corpus, and random weights. */
#ifndef EBM_TRAIN_INITIALISE_H
#define EBM_TRAIN_INITIALISE_H

#include "model/network.h"
#include "train/corpus.h"

/* The config that the options describe, checked. */
ebm_status config_from_options(model_config *out, const ebm_train_options *options, ebm_error *error);

/* Reads the training split only. Close `*out` even after a failure. */
ebm_status model_from_scratch(model **out, model_config config, const corpus *source, uint64_t seed, ebm_error *error);

#endif
