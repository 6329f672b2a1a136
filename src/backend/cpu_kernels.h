/* The tuned kernels. Each cpu_*.c includes this once, and is compiled for its own instruction set. */
#ifndef EBM_BACKEND_CPU_KERNELS_H
#define EBM_BACKEND_CPU_KERNELS_H

#include "backend/cpu.h"
#include "backend/vector.h"
#include "base/array.h"

static inline void add_scaled(float *out, const float *in, float scale, size_t count) {
    for (size_t i = 0; i < count; i += WIDTH) store(out, i, count, load(out, i, count) + load(in, i, count) * scale);
}

static void scale_by(float *items, float factor, size_t count) {
    for (size_t i = 0; i < count; i += WIDTH) store(items, i, count, load(items, i, count) * factor);
}

static inline float dot(const float *left, const float *right, size_t count) {
    floats sum = {0};
    for (size_t i = 0; i < count; i += WIDTH) sum += load(left, i, count) * load(right, i, count);
    return sum_of(sum);
}

static void gather_forward(float *out, const float *table, const uint32_t *rows, size_t count, size_t width) {
    for (size_t i = 0; i < count; i++) memcpy(out + i * width, table + rows[i] * width, width * sizeof *out);
}

static void gather_backward(float *d_table, const float *d_out, const uint32_t *rows, size_t count, size_t width) {
    for (size_t i = 0; i < count; i++) add_scaled(d_table + rows[i] * width, d_out + i * width, 1, width);
}

static inline float entry_weight(const bags *in, const bag_entry *entry) {
    return in->gains ? entry->weight * expf(in->gains[entry->row]) : entry->weight;
}

static void bag_forward(float *out, const bags *in) {
    const bag_entry *entry = in->entries;
    memset(out, 0, in->sizes.count * in->width * sizeof *out);
    for (size_t bag = 0; bag < in->sizes.count; bag++, out += in->width)
        for (size_t i = 0; i < in->sizes.lengths[bag]; i++, entry++)
            add_scaled(out, in->table + entry->row * in->width, entry_weight(in, entry), in->width);
}

static void bag_backward(float *d_table, float *d_gains, const float *d_out, const bags *in) {
    const bag_entry *entry = in->entries;
    for (size_t bag = 0; bag < in->sizes.count; bag++, d_out += in->width)
        for (size_t i = 0; i < in->sizes.lengths[bag]; i++, entry++) {
            float weight = entry_weight(in, entry);
            add_scaled(d_table + entry->row * in->width, d_out, weight, in->width);
            if (in->gains) d_gains[entry->row] += weight * dot(d_out, in->table + entry->row * in->width, in->width);
        }
}

static void bias_forward(float *out, const float *bias, size_t rows, size_t width) {
    for (size_t row = 0; row < rows; row++) add_scaled(out + row * width, bias, 1, width);
}

static void bias_backward(float *d_bias, const float *d_out, size_t rows, size_t width) {
    for (size_t row = 0; row < rows; row++) add_scaled(d_bias, d_out + row * width, 1, width);
}

static inline float inverse_rms(const float *in, size_t width, float epsilon) {
    return 1 / sqrtf(dot(in, in, width) / (float)width + epsilon);
}

static void norm_forward(float *out, const float *in, const float *weight, size_t rows, size_t width, float epsilon) {
    for (size_t row = 0; row < rows; row++, in += width, out += width) {
        float scale = inverse_rms(in, width, epsilon);
        for (size_t i = 0; i < width; i += WIDTH)
            store(out, i, width, load(in, i, width) * scale * load(weight, i, width));
    }
}

static void norm_backward(float *d_in, float *d_weight, const float *d_out, const float *in, const float *weight,
                          size_t rows, size_t width, float epsilon) {
    for (size_t row = 0; row < rows; row++, in += width, d_in += width, d_out += width) {
        float scale = inverse_rms(in, width, epsilon);
        floats along = {0};
        for (size_t i = 0; i < width; i += WIDTH)
            along += load(d_out, i, width) * load(weight, i, width) * load(in, i, width);
        float radial = sum_of(along) * scale / (float)width;
        for (size_t i = 0; i < width; i += WIDTH) {
            floats unit = load(in, i, width) * scale, gradient = load(d_out, i, width);
            store(d_weight, i, width, load(d_weight, i, width) + gradient * unit);
            store(d_in, i, width, load(d_in, i, width) + (gradient * load(weight, i, width) - unit * radial) * scale);
        }
    }
}

static void rotate(float *qkv, const float *angles, sequences in, attention_shape shape, float direction) {
    size_t half = shape.head_width / 2;
    for (size_t sequence = 0; sequence < in.count; sequence++)
        for (size_t position = 0; position < in.lengths[sequence]; position++, qkv += qkv_width(shape))
            for (size_t i = 0; i < half; i += WIDTH) {
                const float *turn = angles + position * shape.head_width;
                floats cosine = load(turn, i, half), sine = load(turn + half, i, half) * direction;
                for (size_t head = 0; head < shape.heads + shape.key_heads; head++) {
                    float *low = qkv + head * shape.head_width, *high = low + half;
                    floats x = load(low, i, half), y = load(high, i, half);
                    store(low, i, half, x * cosine - y * sine);
                    store(high, i, half, y * cosine + x * sine);
                }
            }
}

/* Some queries of one head of one sequence. The first four fields are offsets into qkv and into the output. */
typedef struct {
    size_t query, key, value, output;
    size_t first, rows, keys;
    size_t stride; /* of the scores */
} attention_block;

/* Steps through the blocks of all sequences. A zeroed cursor is at the start. */
typedef struct {
    size_t sequence, token, head, first;
} attention_cursor;

static inline bool next_block(attention_block *out, attention_cursor *at, sequences in, attention_shape shape) {
    while (at->sequence < in.count && at->first >= in.lengths[at->sequence]) {
        at->first = 0;
        if (++at->head < shape.heads) continue;
        at->head = 0;
        at->token += in.lengths[at->sequence++];
    }
    if (at->sequence == in.count) return false;
    size_t length = in.lengths[at->sequence], rows = MIN(ATTENTION_BLOCK, length - at->first);
    size_t key_head = shape.heads + at->head / (shape.heads / shape.key_heads);
    size_t key = at->token * qkv_width(shape) + key_head * shape.head_width;
    size_t keys = shape.causal ? at->first + rows : length;
    *out = (attention_block){.query = (at->token + at->first) * qkv_width(shape) + at->head * shape.head_width,
                             .key = key,
                             .value = key + shape.key_heads * shape.head_width,
                             .output = ((at->token + at->first) * shape.heads + at->head) * shape.head_width,
                             .first = at->first,
                             .rows = rows,
                             .keys = keys,
                             .stride = whole_lines(keys)};
    at->first += rows;
    return true;
}

/* The softmax of the first `count` scores, scaled; zeros follow, up to `stride`. */
static inline void softmax(float *scores, size_t count, size_t stride, float scale) {
    const floats zero = {0};
    floats positions, top = splat(-INFINITY), sum = zero;
    for (int i = 0; i < WIDTH; i++) positions[i] = (float)i;
    size_t last = (count - 1) / WIDTH * WIDTH;
    integers inside = positions < (float)(count - last);
    for (size_t i = 0; i < last; i += WIDTH) top = larger(top, load(scores, i, SIZE_MAX));
    floats tail = choose(inside, load(scores, last, SIZE_MAX), splat(-INFINITY));
    float shift = largest_of(larger(top, tail)) * scale;
    for (size_t i = 0; i < last; i += WIDTH) {
        floats power = exponential(load(scores, i, SIZE_MAX) * scale - shift);
        store(scores, i, SIZE_MAX, power);
        sum += power;
    }
    tail = choose(inside, exponential(tail * scale - shift), zero);
    float share = 1 / sum_of(sum + tail);
    for (size_t i = 0; i < last; i += WIDTH) store(scores, i, SIZE_MAX, load(scores, i, SIZE_MAX) * share);
    store(scores, last, SIZE_MAX, tail * share);
    for (size_t i = last + WIDTH; i < stride; i += WIDTH) store(scores, i, SIZE_MAX, zero);
}

/* Leaves (rows, keys) attention weights at the start of the lane's scratch space. */
static inline void attention_weights(lane *on, const float *qkv, const attention_block *part, attention_shape shape) {
    operand queries = {qkv + part->query, qkv_width(shape), false}, keys = {qkv + part->key, qkv_width(shape), true};
    on->kernels->multiply(
        on, &(product){on->scratch, part->stride, queries, keys, part->rows, part->keys, shape.head_width, false});
    float scale = 1 / sqrtf((float)shape.head_width);
    for (size_t row = 0; row < part->rows; row++)
        softmax(on->scratch + row * part->stride, shape.causal ? part->first + row + 1 : part->keys, part->stride,
                scale);
}

static void attention_forward(lane *on, float *out, const float *qkv, sequences in, attention_shape shape) {
    attention_cursor at = {0};
    for (attention_block part; next_block(&part, &at, in, shape);) {
        attention_weights(on, qkv, &part, shape);
        operand weights = {on->scratch, part.stride, false}, values = {qkv + part.value, qkv_width(shape), false};
        on->kernels->multiply(on, &(product){out + part.output, shape.heads * shape.head_width, weights, values,
                                             part.rows, shape.head_width, part.keys, false});
    }
}

/* Turns the gradient of a row of weights into that of its scores, in place. */
static inline void softmax_backward(float *gradient, const float *weights, size_t count, float scale) {
    float mean = dot(gradient, weights, count);
    for (size_t i = 0; i < count; i += WIDTH)
        store(gradient, i, count, load(weights, i, count) * (load(gradient, i, count) - mean) * scale);
}

static void attention_backward(lane *on, float *d_qkv, const float *d_out, const float *qkv, sequences in,
                               attention_shape shape) {
    void (*multiply)(lane *, const product *) = on->kernels->multiply;
    size_t stride = qkv_width(shape), width = shape.head_width;
    memset(d_qkv, 0, in.total * stride * sizeof *d_qkv);
    attention_cursor at = {0};
    for (attention_block part; next_block(&part, &at, in, shape);) {
        attention_weights(on, qkv, &part, shape);
        float *d_scores = on->scratch + part.rows * part.stride;
        operand d_output = {d_out + part.output, shape.heads * width, false}, values = {qkv + part.value, stride, true};
        operand queries = {qkv + part.query, stride, false}, keys = {qkv + part.key, stride, false};
        operand weights = {on->scratch, part.stride, true};
        operand by_query = {d_scores, part.stride, false}, by_key = {d_scores, part.stride, true};
        multiply(on, &(product){d_qkv + part.value, stride, weights, d_output, part.keys, width, part.rows, true});
        multiply(on, &(product){d_scores, part.stride, d_output, values, part.rows, part.keys, width, false});
        for (size_t row = 0; row < part.rows; row++)
            softmax_backward(d_scores + row * part.stride, on->scratch + row * part.stride, part.keys,
                             1 / sqrtf((float)width));
        multiply(on, &(product){d_qkv + part.query, stride, by_query, keys, part.rows, width, part.keys, false});
        multiply(on, &(product){d_qkv + part.key, stride, by_key, queries, part.keys, width, part.rows, true});
    }
}

static inline floats sigmoid(floats x) {
    return 1 / (1 + exponential(-x));
}

static void swiglu_forward(float *out, const float *in, size_t rows, size_t width) {
    for (size_t row = 0; row < rows; row++, in += 2 * width, out += width)
        for (size_t i = 0; i < width; i += WIDTH) {
            floats gate = load(in, i, width);
            store(out, i, width, gate * sigmoid(gate) * load(in + width, i, width));
        }
}

static void swiglu_backward(float *d_in, const float *d_out, const float *in, size_t rows, size_t width) {
    for (size_t row = 0; row < rows; row++, in += 2 * width, d_in += 2 * width, d_out += width)
        for (size_t i = 0; i < width; i += WIDTH) {
            floats gate = load(in, i, width), open = sigmoid(gate), gradient = load(d_out, i, width) * open;
            store(d_in, i, width, gradient * load(in + width, i, width) * (1 + gate * (1 - open)));
            store(d_in + width, i, width, gradient * gate);
        }
}

static void pool_forward(float *out, float *winners, const float *in, sequences over, size_t width) {
    for (size_t sequence = 0; sequence < over.count; sequence++, out += 2 * width, winners += width) {
        size_t length = over.lengths[sequence];
        for (size_t i = 0; i < width; i += WIDTH) {
            floats sum = {0}, winner = {0}, top = length ? load(in, i, width) : sum;
            for (size_t position = 0; position < length; position++) {
                floats value = load(in + position * width, i, width);
                sum += value;
                winner = choose(value > top, splat((float)position), winner);
                top = larger(value, top);
            }
            store(out, i, width, sum / (float)MAX(length, 1));
            store(out + width, i, width, top);
            store(winners, i, width, winner);
        }
        in += length * width;
    }
}

static void pool_backward(float *d_in, const float *d_out, const float *winners, sequences over, size_t width) {
    for (size_t sequence = 0; sequence < over.count; sequence++, d_out += 2 * width, winners += width)
        for (size_t position = 0; position < over.lengths[sequence]; position++, d_in += width) {
            float share = 1 / (float)over.lengths[sequence];
            for (size_t i = 0; i < width; i += WIDTH) {
                floats won =
                    choose(load(winners, i, width) == (float)position, load(d_out + width, i, width), splat(0));
                store(d_in, i, width, load(d_out, i, width) * share + won);
            }
        }
}

static double cross_entropy(float *logits, const uint32_t *targets, size_t rows, size_t width, float sharpness,
                            float weight) {
    double loss = 0;
    size_t whole = width / WIDTH * WIDTH;
    for (size_t row = 0; row < rows; row++, logits += width) {
        float wanted = logits[targets[row]];
        floats tops = splat(wanted), sums = {0};
        for (size_t i = 0; i < whole; i += WIDTH) tops = larger(load(logits, i, width), tops);
        float top = largest_of(tops);
        for (size_t i = whole; i < width; i++) top = MAX(top, logits[i]);
        for (size_t i = 0; i < width; i += WIDTH) {
            store(logits, i, width, exponential((load(logits, i, width) - top) * sharpness));
            sums += load(logits, i, width);
        }
        float sum = sum_of(sums);
        loss += log((double)sum) - (double)(wanted - top) * sharpness;
        scale_by(logits, weight * sharpness / sum, width);
        logits[targets[row]] -= weight * sharpness;
    }
    return loss;
}

/* The moments of a row that is seldom used decay towards subnormal numbers, which are slow. */
static inline floats flush_tiny(floats value) {
    return choose(larger(value, -value) < 1e-30F, splat(0), value);
}

static void adamw(float *weights, float *first, float *second, const float *gradient, size_t count,
                  const adamw_step *step) {
    adamw_step by = *step;
    for (size_t i = 0; i < count; i += WIDTH) {
        floats slope = load(gradient, i, count) * by.gradient_scale;
        floats mean = flush_tiny(load(first, i, count) * by.beta1 + slope * (1 - by.beta1));
        floats square = flush_tiny(load(second, i, count) * by.beta2 + slope * slope * (1 - by.beta2));
        floats change = mean * by.first_correction / (square_root(square * by.second_correction) + by.epsilon);
        store(first, i, count, mean);
        store(second, i, count, square);
        store(weights, i, count, load(weights, i, count) * (1 - by.rate * by.decay) - change * by.rate);
    }
}

#endif
