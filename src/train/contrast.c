#include "train/contrast.h"

#include <math.h>

/* Turns the two rows of cosines of one pair into their gradients, and yields the pair's loss. */
static double score_pair(float *query_row, size_t pair, const contrast *job) {
    size_t count = 2 * job->pair_count;
    float *key_row = query_row + count, positive = query_row[2 * pair + 1], top = positive;
    for (size_t other = 0; other < job->pair_count; other++) {
        bool left_out = other == pair || pairs_overlap(&job->pairs[pair], &job->pairs[other]);
        for (size_t column = 2 * other; column < 2 * other + 2; column++) {
            if (left_out) query_row[column] = key_row[column] = -INFINITY;
            top = MAX(top, MAX(query_row[column], key_row[column]));
        }
    }
    query_row[2 * pair + 1] = positive;
    double sum = 0;
    for (size_t i = 0; i < 2 * count; i++) sum += query_row[i] = expf((query_row[i] - top) / job->temperature);
    float scale = 1 / (job->temperature * (float)job->pair_count), share = (float)(scale / sum);
    for (size_t i = 0; i < 2 * count; i++) query_row[i] *= share;
    query_row[2 * pair + 1] -= scale;
    return log(sum) - (positive - top) / job->temperature;
}

double contrast_loss(lane *on, float *d_vectors, float *scores, const float *vectors, const contrast *job) {
    size_t count = 2 * job->pair_count, width = job->dimensions;
    linear against = {vectors, width, count};
    linear_forward(on, scores, vectors, against, count, false);
    double loss = 0;
    for (size_t pair = 0; pair < job->pair_count; pair++) loss += score_pair(scores + 2 * pair * count, pair, job);
    /* A vector is both a row and a column of the scores. */
    operand by_row = {scores, count, false}, by_column = {scores, count, true}, all = {vectors, width, false};
    on->kernels->multiply(on, &(product){d_vectors, width, by_row, all, count, width, count, false});
    on->kernels->multiply(on, &(product){d_vectors, width, by_column, all, count, width, count, true});
    return loss / (double)job->pair_count;
}
