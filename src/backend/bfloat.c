/* Matrix products with operands rounded to bfloat16 and sums in f32, on AVX-512: twice the arithmetic rate of f32.
 *
 * oneDNN's C API has this only as a primitive that is built for each shape and takes operands that are already rounded.
 * Training has new shapes in every call, so here rounding is part of packing. A 32-bit "pair" holds two neighbours
 * along the depth, which is what the dot-product instruction takes. */
#include "backend/cpu.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <stdalign.h>

#include "base/array.h"

enum { SIDE = 16, TILE_ROWS = 8, TILE_COLUMNS = 2 * SIDE, BLOCK_PAIRS = 128, BLOCK_COLUMNS = 256 };

/* A block of an operand: `extent` rows of the left one or columns of the right one, by `depth`. */
typedef struct {
    const float *items;
    size_t stride, extent, depth;
} block;

/* Selects the floats from `start` that lie below `end`. */
static inline __mmask16 mask_below(size_t start, size_t end) {
    return start + SIDE <= end ? 0xffff : start < end ? (__mmask16)((1U << (end - start)) - 1) : 0;
}

static inline __m512 load_below(const float *line, size_t start, size_t end) {
    return start < end ? _mm512_maskz_loadu_ps(mask_below(start, end), line + start) : _mm512_setzero_ps();
}

/* Sixteen pairs of one line, in a block whose depth is contiguous. */
static inline __m512i pairs_along(const block *from, size_t line, size_t pair) {
    if (line >= from->extent) return _mm512_setzero_si512();
    const float *items = from->items + line * from->stride;
    return (__m512i)_mm512_cvtne2ps_pbh(load_below(items, 2 * pair + SIDE, from->depth),
                                        load_below(items, 2 * pair, from->depth));
}

/* One pair of each of sixteen lines, in a block whose depth is strided. */
static inline __m512i pairs_across(const block *from, size_t line, size_t pair) {
    const __m512i weave = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8, 23, 7, 22, 6,
                                           21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    const float *even = from->items + 2 * pair * from->stride;
    __m512 odd = 2 * pair + 1 < from->depth ? load_below(even + from->stride, line, from->extent) : _mm512_setzero_ps();
    return _mm512_permutexvar_epi16(weave, (__m512i)_mm512_cvtne2ps_pbh(odd, load_below(even, line, from->extent)));
}

/* Four perfect shuffles transpose a square of sixteen. */
static inline void transpose(__m512i square[SIDE]) {
    const __m512i low = _mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(SIDE / 2));
#pragma GCC unroll 4
    for (size_t round = 0; round < 4; round++) {
        __m512i shuffled[SIDE];
#pragma GCC unroll 8
        for (size_t i = 0; i < SIDE / 2; i++) {
            shuffled[2 * i] = _mm512_permutex2var_epi32(square[i], low, square[i + SIDE / 2]);
            shuffled[2 * i + 1] = _mm512_permutex2var_epi32(square[i], high, square[i + SIDE / 2]);
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < SIDE; i++) square[i] = shuffled[i];
    }
}

/* Asks for a part of a block ahead of its use: the hardware does not foresee a walk across so many rows. */
static inline void prefetch(const float *items, size_t stride, size_t rows, size_t width) {
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < width; i += SIDE) __builtin_prefetch(items + row * stride + i, 0, 2);
}

/* Sixteen columns of the right operand, as (pairs, 16). The spare vector keeps strips off each other's cache sets. */
typedef __m512i strip[BLOCK_PAIRS + 1];

static void pack_right(strip *strips, const block *from, bool transposed) {
    size_t pairs = (from->depth + 1) / 2, count = (from->extent + TILE_COLUMNS - 1) / TILE_COLUMNS * 2;
    if (!transposed) {
        for (size_t pair = 0; pair < pairs; pair++) {
            if (2 * pair + 10 <= from->depth)
                prefetch(from->items + (2 * pair + 8) * from->stride, from->stride, 2, from->extent);
            for (size_t i = 0; i < count; i++) strips[i][pair] = pairs_across(from, i * SIDE, pair);
        }
        return;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t pair = 0; pair < pairs; pair += SIDE) {
            if ((i + 2) * SIDE <= from->extent)
                prefetch(from->items + (i + 1) * SIDE * from->stride + 2 * pair, from->stride, SIDE,
                         MIN(2 * SIDE, from->depth - 2 * pair));
            for (size_t line = 0; line < SIDE; line++)
                strips[i][pair + line] = pairs_along(from, i * SIDE + line, pair);
            transpose(&strips[i][pair]);
        }
}

/* Sixteen rows of the left operand: (pairs, 16) if it is transposed, and else (16, BLOCK_PAIRS). */
static void pack_left(uint32_t *packed, const block *from, bool transposed) {
    size_t pairs = (from->depth + 1) / 2;
    if (transposed) {
        for (size_t pair = 0; pair < pairs; pair++)
            _mm512_store_si512(packed + pair * SIDE, pairs_across(from, 0, pair));
        return;
    }
    for (size_t line = 0; line < SIDE; line++)
        for (size_t pair = 0; pair < pairs; pair += SIDE)
            _mm512_store_si512(packed + line * BLOCK_PAIRS + pair, pairs_along(from, line, pair));
}

typedef struct {
    float *out;
    size_t stride, rows, columns, pairs;
    bool add;
} tile;

/* Inlined so that the steps are constants and the sums stay in registers. */
static inline __attribute__((always_inline)) void multiply_tile(tile to, const uint32_t *left, size_t row_step,
                                                                size_t pair_step, strip *right) {
    __m512 sums[TILE_ROWS][2];
#pragma GCC unroll 8
    for (size_t row = 0; row < TILE_ROWS; row++) sums[row][0] = sums[row][1] = _mm512_setzero_ps();
    for (size_t pair = 0; pair < to.pairs; pair++) {
        __m512bh first = (__m512bh)right[0][pair], second = (__m512bh)right[1][pair];
#pragma GCC unroll 8
        for (size_t row = 0; row < TILE_ROWS; row++) {
            __m512bh factor = (__m512bh)_mm512_set1_epi32((int)left[row * row_step + pair * pair_step]);
            sums[row][0] = _mm512_dpbf16_ps(sums[row][0], factor, first);
            sums[row][1] = _mm512_dpbf16_ps(sums[row][1], factor, second);
        }
    }
    __mmask16 masks[2] = {mask_below(0, to.columns), mask_below(SIDE, to.columns)};
#pragma GCC unroll 16
    for (size_t i = 0; i < (size_t)2 * TILE_ROWS; i++) {
        size_t row = i / 2, half = i % 2;
        if (row >= to.rows || !masks[half]) continue;
        float *out = to.out + row * to.stride + half * SIDE;
        __m512 sum = sums[row][half];
        if (to.add) sum = _mm512_add_ps(sum, _mm512_maskz_loadu_ps(masks[half], out));
        _mm512_mask_storeu_ps(out, masks[half], sum);
    }
}

static void multiply_block(const product *job, strip *right, size_t first_column, size_t columns, size_t start,
                           size_t depth) {
    alignas(64) uint32_t left[SIDE * BLOCK_PAIRS];
    operand source = job->left;
    for (size_t top = 0; top < job->rows; top += SIDE) {
        size_t rows = MIN(SIDE, job->rows - top);
        size_t corner = source.transposed ? start * source.stride + top : top * source.stride + start;
        pack_left(left, &(block){source.items + corner, source.stride, rows, depth}, source.transposed);
        for (size_t column = 0; column < columns; column += TILE_COLUMNS)
            for (size_t row = 0; row < rows; row += TILE_ROWS) {
                float *out = job->out + (top + row) * job->stride + first_column + column;
                tile to = {out, job->stride, rows - row, columns - column, (depth + 1) / 2, job->add || start};
                if (to.pairs > SIDE) prefetch(out, to.stride, MIN(TILE_ROWS, to.rows), MIN(TILE_COLUMNS, to.columns));
                /* Each tile fetches its share of the next rows of the left operand. */
                size_t part = column / SIDE + row / TILE_ROWS;
                if (top + 2 * SIDE <= job->rows && !source.transposed)
                    prefetch(source.items + corner + (SIDE + part) * source.stride, 0, 1, depth);
                if (top + 2 * SIDE <= job->rows && source.transposed && part * SIDE < depth)
                    prefetch(source.items + corner + SIDE + part * SIDE * source.stride, source.stride,
                             MIN(SIDE, depth - part * SIDE), 1);
                if (source.transposed)
                    multiply_tile(to, left + row, 1, SIDE, right + column / SIDE);
                else
                    multiply_tile(to, left + row * BLOCK_PAIRS, BLOCK_PAIRS, 1, right + column / SIDE);
            }
    }
}

void bfloat_multiply(lane *on, const product *job) {
    (void)on;
    const size_t block_depth = (size_t)2 * BLOCK_PAIRS;
    strip right[BLOCK_COLUMNS / SIDE];
    operand source = job->right;
    for (size_t column = 0; column < job->columns; column += BLOCK_COLUMNS)
        for (size_t start = 0; start < job->depth; start += block_depth) {
            size_t columns = MIN(BLOCK_COLUMNS, job->columns - column), depth = MIN(block_depth, job->depth - start);
            size_t corner = source.transposed ? column * source.stride + start : start * source.stride + column;
            pack_right(right, &(block){source.items + corner, source.stride, columns, depth}, source.transposed);
            multiply_block(job, right, column, columns, start, depth);
        }
}
#endif
