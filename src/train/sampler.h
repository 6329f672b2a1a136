/* Draws batches of pairs: two builds of one function each. A batch depends only on the seed and the step. */
#ifndef EBM_TRAIN_SAMPLER_H
#define EBM_TRAIN_SAMPLER_H

#include "train/corpus.h"

typedef struct sampler sampler;

typedef struct {
    const corpus_row *sides[2];
    uint64_t seed; /* for augmentation */
} training_pair;

/* Borrows the corpus and the options. */
ebm_status sampler_new(sampler **out, const corpus *source, const ebm_train_options *options, ebm_error *error);
void sampler_free(sampler *drawer);

/* Fills options->pairs pairs. The two sides of each have different sentences. */
void sampler_draw(training_pair *pairs, const sampler *drawer, uint64_t step);

/* Whether two pairs hold the same function or share a sentence, and so must not be each other's negatives. */
bool pairs_overlap(const training_pair *a, const training_pair *b);

#endif
