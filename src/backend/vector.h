/* Vectors of floats, as wide as the instruction set that the including file is compiled for. */
#ifndef EBM_BACKEND_VECTOR_H
#define EBM_BACKEND_VECTOR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
enum { WIDTH = 16 };
#elif defined(__AVX2__)
enum { WIDTH = 8 };
#else
enum { WIDTH = 4 };
#endif

typedef float floats __attribute__((vector_size(WIDTH * sizeof(float))));
typedef int32_t integers __attribute__((vector_size(WIDTH * sizeof(float))));

static inline floats splat(float value) {
    return value - (floats){0};
}

/* The floats from `at` on, with zeros for any at or past `end`. */
static inline floats load(const float *items, size_t at, size_t end) {
    floats value = {0};
    if (__builtin_expect(at + WIDTH <= end, 1)) {
        memcpy(&value, items + at, sizeof value);
        return value;
    }
#ifdef __AVX512F__
    return _mm512_maskz_loadu_ps((__mmask16)((1U << (end - at)) - 1), items + at);
#else
    for (size_t i = 0; at + i < end; i++) value[i] = items[at + i];
    return value;
#endif
}

static inline void store(float *items, size_t at, size_t end, floats value) {
    if (__builtin_expect(at + WIDTH <= end, 1)) {
        memcpy(items + at, &value, sizeof value);
        return;
    }
#ifdef __AVX512F__
    _mm512_mask_storeu_ps(items + at, (__mmask16)((1U << (end - at)) - 1), value);
#else
    for (size_t i = 0; at + i < end; i++) items[at + i] = value[i];
#endif
}

static inline floats choose(integers condition, floats yes, floats no) {
    return (floats)((condition & (integers)yes) | (~condition & (integers)no));
}

/* Yields `b` if either is not a number. */
static inline floats larger(floats a, floats b) {
#ifdef __AVX512F__
    return _mm512_max_ps(a, b);
#else
    return choose(a > b, a, b);
#endif
}

static inline float sum_of(floats value) {
#ifdef __AVX512F__
    return _mm512_reduce_add_ps(value);
#else
    float sum = 0;
    for (int i = 0; i < WIDTH; i++) sum += value[i];
    return sum;
#endif
}

static inline float largest_of(floats value) {
#ifdef __AVX512F__
    return _mm512_reduce_max_ps(value);
#else
    float largest = value[0];
    for (int i = 1; i < WIDTH; i++) largest = value[i] > largest ? value[i] : largest;
    return largest;
#endif
}

static inline floats square_root(floats value) {
#ifdef __AVX512F__
    return _mm512_sqrt_ps(value);
#else
    for (int i = 0; i < WIDTH; i++) value[i] = sqrtf(value[i]);
    return value;
#endif
}

/* e^x = 2^n e^r, with a Taylor series for |r| <= ln(2) / 2. The relative error is under 4e-7. x is held within +-50,
 * far enough for softmax and sigmoid, so that products of the results do not become slow subnormal numbers. */
static inline floats exponential(floats x) {
    const float rounder = 0x1.8p23F; /* adding it leaves the nearest integer in the low bits */
    x = -larger(splat(-50), -larger(splat(-50), x));
    floats shifted = x * 1.44269504F + (rounder + 127), n = shifted - (rounder + 127);
    floats r = x - n * 0.693359375F + n * 2.12194440e-4F;
    floats series = r * (1.0F / 720) + 1.0F / 120;
    series = series * r + 1.0F / 24;
    series = series * r + 1.0F / 6;
    series = series * r + 0.5F;
    series = series * r + 1;
    series = series * r + 1;
    return series * (floats)(((integers)shifted & 255) << 23);
}

#endif
