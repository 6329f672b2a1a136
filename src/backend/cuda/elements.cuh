/* Kernels with a thread for each number. */
#pragma once

#include "backend/cuda/products.cuh"

static void copy(float *to, size_t to_stride, const float *from, size_t from_stride, size_t rows, size_t width) {
    each_item(rows * width, [=] KERNEL(size_t i) {
        to[i / width * to_stride + i % width] = from[i / width * from_stride + i % width];
    });
}

static void add_scaled(float *out, const float *in, float scale, size_t count) {
    each_item(count, [=] KERNEL(size_t i) { out[i] += in[i] * scale; });
}

static void scale_by(float *items, float by, size_t count) {
    each_item(count, [=] KERNEL(size_t i) { items[i] *= by; });
}

static void bias_forward(float *out, const float *bias, size_t rows, size_t width) {
    each_item(rows * width, [=] KERNEL(size_t i) { out[i] += bias[i % width]; });
}

static void bias_backward(float *d_bias, const float *d_out, size_t rows, size_t width) {
    add_columns(d_bias, d_out, nullptr, nullptr, rows, width);
}

static void swiglu_forward(float *out, const float *in, size_t rows, size_t width) {
    each_item(rows * width, [=] KERNEL(size_t i) {
        const float *gate = in + i + i / width * width;
        out[i] = *gate / (1 + expf(-*gate)) * gate[width];
    });
}

static void swiglu_backward(float *d_in, const float *d_out, const float *in, size_t rows, size_t width) {
    each_item(rows * width, [=] KERNEL(size_t i) {
        size_t at = i + i / width * width;
        float gate = in[at], value = in[at + width], slope = d_out[i], open = 1 / (1 + expf(-gate));
        d_in[at] = open * (1 + gate * (1 - open)) * value * slope;
        d_in[at + width] = gate * open * slope;
    });
}

static void adamw(float *weights, float *first, float *second, const float *gradient, size_t count,
                  const adamw_step *given) {
    adamw_step step = *given;
    each_item(count, [=] KERNEL(size_t i) {
        float slope = gradient[i] * step.gradient_scale, weight = weights[i];
        float mean = step.beta1 * first[i] + (1 - step.beta1) * slope;
        float square = step.beta2 * second[i] + (1 - step.beta2) * slope * slope;
        float spread = sqrtf(square * step.second_correction) + step.epsilon;
        first[i] = mean;
        second[i] = square;
        weights[i] = weight - step.rate * (mean * step.first_correction / spread + step.decay * weight);
    });
}
