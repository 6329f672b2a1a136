/* MRR on the validation split, between fixed kinds of build. */
#pragma once

#include "model/network/model.h"
#include "model/train/corpus.h"

enum { COMPARISON_COUNT = 15 };

/* Fills one result for each comparison that the split has at least two functions for. */
ebm_status validate(ebm_validation results[COMPARISON_COUNT], size_t *count, const model *network, const corpus *source,
                    size_t pool_limit, pool *workers, ebm_error *error);

/* queries and references: (count, dimensions), row for row the same functions. Ties count against. */
double mean_reciprocal_rank(const float *queries, const float *references, size_t count, size_t dimensions);
