/* Kernels that need a sum over each row. A warp shares a row, or for the loss a whole block does. */
#pragma once

#include "backend/cuda/products.cuh"

constexpr int WARP = 32, ROWS_PER_BLOCK = THREADS / WARP;

struct row_sums {
    float first[THREADS], second[THREADS];
};

DEVICE size_t row_of(size_t block, int thread) {
    return block * ROWS_PER_BLOCK + thread / WARP;
}

/* A thread's share of the sum over its row of left * right, and times `weight` if that is not null. */
DEVICE float share_of_dot(const float *left, const float *right, const float *weight, size_t row, size_t rows,
                          size_t width, int thread) {
    float sum = 0;
    for (size_t i = thread % WARP; row < rows && i < width; i += WARP)
        sum += left[row * width + i] * right[row * width + i] * (weight ? weight[i] : 1);
    return sum;
}

DEVICE float sum_of_warp(const float *shares, int thread) {
    float sum = 0;
    for (int i = 0; i < WARP; i++) sum += shares[thread / WARP * WARP + i];
    return sum;
}

static void norm_forward(float *out, const float *in, const float *weight, size_t rows, size_t width, float epsilon) {
    each_block<row_sums>(parts_of(rows, ROWS_PER_BLOCK), [=] KERNEL(size_t block, row_sums & sums) {
        phase([&](int thread) {
            sums.first[thread] = share_of_dot(in, in, nullptr, row_of(block, thread), rows, width, thread);
        });
        phase([&](int thread) {
            size_t row = row_of(block, thread);
            float scale = 1 / sqrtf(sum_of_warp(sums.first, thread) / (float)width + epsilon);
            for (size_t i = thread % WARP; row < rows && i < width; i += WARP)
                out[row * width + i] = in[row * width + i] * scale * weight[i];
        });
    });
}

static void norm_backward(float *d_in, float *d_weight, const float *d_out, const float *in, const float *weight,
                          size_t rows, size_t width, float epsilon) {
    float *scales = device_room<float>(SLOT_FIRST, rows);
    each_block<row_sums>(parts_of(rows, ROWS_PER_BLOCK), [=] KERNEL(size_t block, row_sums & sums) {
        phase([&](int thread) {
            sums.first[thread] = share_of_dot(in, in, nullptr, row_of(block, thread), rows, width, thread);
            sums.second[thread] = share_of_dot(d_out, in, weight, row_of(block, thread), rows, width, thread);
        });
        phase([&](int thread) {
            size_t row = row_of(block, thread);
            if (row >= rows) return;
            float scale = 1 / sqrtf(sum_of_warp(sums.first, thread) / (float)width + epsilon);
            float radial = sum_of_warp(sums.second, thread) * scale * scale / (float)width;
            if (thread % WARP == 0) scales[row] = scale;
            for (size_t i = thread % WARP; i < width; i += WARP)
                d_in[row * width + i] += (d_out[row * width + i] * weight[i] - in[row * width + i] * radial) * scale;
        });
    });
    add_columns(d_weight, d_out, in, scales, rows, width);
}

static void unit_forward(float *out, float *norms, const float *in, size_t rows, size_t width) {
    each_block<row_sums>(parts_of(rows, ROWS_PER_BLOCK), [=] KERNEL(size_t block, row_sums & sums) {
        phase([&](int thread) {
            sums.first[thread] = share_of_dot(in, in, nullptr, row_of(block, thread), rows, width, thread);
        });
        phase([&](int thread) {
            size_t row = row_of(block, thread);
            if (row >= rows) return;
            /* Dividing by a norm that has overflowed would give zeros, which nothing would notice. */
            float norm = sqrtf(sum_of_warp(sums.first, thread)), divisor = norm < INFINITY ? norm : NAN;
            if (thread % WARP == 0) norms[row] = norm;
            for (size_t i = thread % WARP; i < width; i += WARP)
                out[row * width + i] = norm == 0 ? (float)(i == 0) : in[row * width + i] / divisor;
        });
    });
}

static void unit_backward(float *d_in, const float *d_out, const float *out, const float *norms, size_t rows,
                          size_t width) {
    each_block<row_sums>(parts_of(rows, ROWS_PER_BLOCK), [=] KERNEL(size_t block, row_sums & sums) {
        phase([&](int thread) {
            sums.first[thread] = share_of_dot(d_out, out, nullptr, row_of(block, thread), rows, width, thread);
        });
        phase([&](int thread) {
            size_t row = row_of(block, thread);
            float radial = sum_of_warp(sums.first, thread);
            for (size_t i = row * width + thread % WARP; row < rows && i < (row + 1) * width; i += WARP)
                d_in[i] = norms[row] == 0 ? 0 : (d_out[i] - radial * out[i]) / norms[row];
        });
    });
}

static double cross_entropy(float *logits, const uint32_t *host_targets, size_t rows, size_t width, float sharpness,
                            float weight) {
    const uint32_t *targets = send(SLOT_LIST, host_targets, rows);
    float *losses = device_room<float>(SLOT_FIRST, rows);
    each_block<row_sums>(rows, [=] KERNEL(size_t row, row_sums & sums) {
        float *items = logits + row * width;
        own<float> top;
        phase([&](int thread) {
            float largest = -INFINITY;
            for (size_t i = thread; i < width; i += THREADS) largest = fmaxf(largest, items[i]);
            sums.first[thread] = largest;
        });
        phase([&](int thread) {
            float largest = -INFINITY, sum = 0;
            for (float share : sums.first) largest = fmaxf(largest, share);
            for (size_t i = thread; i < width; i += THREADS) sum += expf((items[i] - largest) * sharpness);
            top[thread] = largest;
            sums.second[thread] = sum;
        });
        phase([&](int thread) {
            float sum = 0;
            for (float share : sums.second) sum += share;
            for (size_t i = thread; i < width; i += THREADS) {
                float score = (items[i] - top[thread]) * sharpness;
                bool is_target = i == targets[row];
                if (is_target) losses[row] = logf(sum) - score;
                items[i] = (expf(score) / sum - (float)is_target) * sharpness * weight;
            }
        });
    });
    return total_of(losses, rows);
}
