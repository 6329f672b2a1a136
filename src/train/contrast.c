#include "train/contrast.h"

#include <math.h>

enum { CHUNK_PAIRS = 64 };

size_t contrast_scratch(size_t pair_count) {
    return CHUNK_PAIRS * 4 * pair_count;
}

/* A pair has one row of scores: its query's against every vector, and then its key's. */
static void mask_row(float *row, size_t pair, const contrast *job) {
    size_t count = 2 * job->pair_count;
    for (size_t other = 0; other < job->pair_count; other++) {
        float mask = other == pair || pairs_overlap(&job->pairs[pair], &job->pairs[other]) ? -INFINITY : 0;
        row[2 * other + 1] = mask;
        row[2 * other] = row[count + 2 * other] = row[count + 2 * other + 1] = job->keys_only ? -INFINITY : mask;
    }
    row[2 * pair + 1] = 0;
}

double contrast_loss(lane *on, float *d_vectors, float *scores, const float *vectors, const contrast *job,
                     size_t start_pair, size_t end_pair) {
    const backend *kernels = on->kernels;
    size_t count = 2 * job->pair_count, width = job->dimensions;
    float *masks = malloc(contrast_scratch(job->pair_count) * sizeof *masks);
    on->failed |= !masks;
    kernels->zero(d_vectors, count * width);
    double loss = 0;
    for (size_t first = start_pair; masks && first < end_pair; first += CHUNK_PAIRS) {
        size_t pairs = MIN(CHUNK_PAIRS, end_pair - first), start = 2 * first * width;
        uint32_t targets[CHUNK_PAIRS];
        for (size_t i = 0; i < pairs; i++) {
            mask_row(masks + i * 2 * count, first + i, job);
            targets[i] = (uint32_t)(2 * (first + i) + 1);
        }
        kernels->upload(scores, masks, pairs * 2 * count);
        /* A vector is both an input and a weight, and gets the gradient of each. */
        linear against = {vectors, width, count, NULL};
        linear_forward(on, scores, vectors + start, against, 2 * pairs, true);
        loss +=
            kernels->cross_entropy(scores, targets, pairs, 2 * count, 1 / job->temperature, 1 / (float)job->pair_count);
        linear_backward(on, d_vectors + start, d_vectors, scores, vectors + start, against, 2 * pairs, true);
    }
    free(masks);
    return loss / (double)job->pair_count;
}
