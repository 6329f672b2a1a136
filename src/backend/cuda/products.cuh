/* Matrix products, by cuBLAS, and sums. */
#pragma once

#include "backend/cuda/session.cuh"

struct factor {
    const void *items;
    size_t stride;
    bool transposed;
};

static bool succeeds(cublasStatus_t result) {
    if (result == CUBLAS_STATUS_SUCCESS) return true;
    record_failure(result == CUBLAS_STATUS_ALLOC_FAILED ? EBM_NO_MEMORY : EBM_DEVICE_ERROR, "cuBLAS failed on the GPU",
                   cublasGetStatusString(result));
    return false;
}

/* cuBLAS is column-major, and so sees each matrix transposed: it computes out' = right' x left'. */
static void multiply_factors(lane *on, const product *job, factor left, factor right, cudaDataType type) {
    const float one = 1, kept = job->add ? 1 : 0;
    if (is_working() && !current.products && !succeeds(cublasCreate(&current.products))) current.products = nullptr;
    if (is_working() && job->rows && job->columns)
        succeeds(cublasGemmEx(current.products, right.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                              left.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, (int)job->columns, (int)job->rows,
                              (int)job->depth, &one, right.items, type, (int)right.stride, left.items, type,
                              (int)left.stride, &kept, job->out, CUDA_R_32F, (int)job->stride, CUBLAS_COMPUTE_32F,
                              CUBLAS_GEMM_DEFAULT));
    on->failed |= !is_working();
}

static void multiply_exactly(lane *on, const product *job) {
    multiply_factors(on, job, {job->left.items, job->left.stride, job->left.transposed},
                     {job->right.items, job->right.stride, job->right.transposed}, CUDA_R_32F);
}

/* A copy in bfloat16. Tensor cores are fastest on lines that start at a multiple of 16 bytes. */
static factor rounded(slot which, operand from, size_t rows, size_t columns) {
    size_t lines = from.transposed ? columns : rows, length = from.transposed ? rows : columns;
    size_t stride = parts_of(length, 8) * 8;
    bfloat *out = device_room<bfloat>(which, lines * stride);
    each_item(lines * stride, [=] KERNEL(size_t i) {
        out[i] = to_bfloat(i % stride < length ? from.items[i / stride * from.stride + i % stride] : 0);
    });
    return {out, stride, from.transposed};
}

static void multiply_rounded(lane *on, const product *job) {
    factor left = rounded(SLOT_FIRST, job->left, job->rows, job->depth);
    factor right = rounded(SLOT_SECOND, job->right, job->depth, job->columns);
    multiply_factors(on, job, left, right, CUDA_R_16BF);
}

/* Waits for the GPU. Uses SLOT_SECOND. */
static double total_of(const float *items, size_t count) {
    float *parts = device_room<float>(SLOT_SECOND, THREADS), on_host[THREADS];
    each_item(THREADS, [=] KERNEL(size_t part) {
        float sum = 0;
        for (size_t i = part; i < count; i += THREADS) sum += items[i];
        parts[part] = sum;
    });
    download(on_host, parts, THREADS);
    double sum = 0;
    for (float part : on_host) sum += part;
    return sum;
}

static float dot(const float *left, const float *right, size_t count) {
    size_t part_count = count < (1 << 16) ? count : 1 << 16;
    float *parts = device_room<float>(SLOT_FIRST, part_count);
    each_item(part_count, [=] KERNEL(size_t part) {
        float sum = 0;
        for (size_t i = part; i < count; i += part_count) sum += left[i] * right[i];
        parts[part] = sum;
    });
    return (float)total_of(parts, part_count);
}

/* Adds to out[column] the sum over rows of `items`, each times its partner and its row's scale if `partners` is not
 * null. Uses SLOT_SECOND. */
static void add_columns(float *out, const float *items, const float *partners, const float *scales, size_t rows,
                        size_t width) {
    size_t band_count = parts_of(rows, 128);
    float *bands = device_room<float>(SLOT_SECOND, band_count * width);
    each_item(band_count * width, [=] KERNEL(size_t i) {
        float sum = 0;
        for (size_t row = i / width; row < rows; row += band_count) {
            size_t at = row * width + i % width;
            sum += partners ? items[at] * partners[at] * scales[row] : items[at];
        }
        bands[i] = sum;
    });
    each_item(width, [=] KERNEL(size_t column) {
        float sum = 0;
        for (size_t band = 0; band < band_count; band++) sum += bands[band * width + column];
        out[column] += sum;
    });
}
