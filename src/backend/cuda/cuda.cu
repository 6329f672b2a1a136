/* The CUDA back end. This file holds all that only nvcc can compile: how a block of threads starts and waits.
 * tests/cuda/emulator.cpp defines the same few names for the host, and so runs every other line of this folder.
 *
 * A kernel is a series of phases, each of which all threads run and then wait for. So no barrier can be missing or be
 * reached by only some threads. No kernel uses atomics, so results repeat exactly. */
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#define KERNEL __device__
#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

constexpr int THREADS = 256;

using bfloat = __nv_bfloat16;

DEVICE bfloat to_bfloat(float value) {
    return __float2bfloat16(value);
}

/* A variable of which each thread has its own, and which lasts from one phase to the next. */
template <class T> struct own {
    T value;
    DEVICE T &operator[](int) {
        return value;
    }
};

template <class Body> DEVICE void phase(Body body) {
    body((int)threadIdx.x);
    __syncthreads();
}

template <class Shared, class Body> __global__ void __launch_bounds__(THREADS) run_blocks(Body body) {
    __shared__ Shared memory;
    body((size_t)blockIdx.x, memory);
}

template <class Body> __global__ void __launch_bounds__(THREADS) run_items(size_t count, Body body) {
    size_t item = (size_t)blockIdx.x * THREADS + threadIdx.x;
    if (item < count) body(item);
}

template <class Shared, class Body> static void start_blocks(size_t count, Body body) {
    run_blocks<Shared><<<(unsigned)count, THREADS>>>(body);
}

template <class Body> static void start_items(size_t count, Body body) {
    run_items<<<(unsigned)((count + THREADS - 1) / THREADS), THREADS>>>(count, body);
}

#include "backend/cuda/table.cuh"
