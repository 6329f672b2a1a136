/* Where packed sequences lie, and the kernels that need no more than that: RoPE and pooling. */
#pragma once

#include "backend/cuda/session.cuh"

constexpr int TILE = 64;

/* Up to TILE tokens of a sequence, from its position `first` on. */
struct tile {
    uint32_t start, length, first;
};

struct layout {
    const uint32_t *starts; /* of each sequence, and then the end of the last */
    const uint32_t *owners; /* each token's sequence */
    const tile *tiles;
    size_t tile_count;
};

static bool is_laid_out(sequences in) {
    const uint32_t *starts = (const uint32_t *)current.host[SLOT_STARTS].bytes;
    bool same = current.has_layout && current.sequence_count == in.count;
    for (size_t i = 0; same && i < in.count; i++) same = starts[i + 1] - starts[i] == in.lengths[i];
    return same;
}

static void lay_out(sequences in) {
    uint32_t *host_starts = host_room<uint32_t>(SLOT_STARTS, in.count + 1);
    tile *tiles = host_room<tile>(SLOT_TILES, in.count + in.total / TILE);
    if (!host_starts || !tiles) return;
    host_starts[0] = 0;
    current.tile_count = 0;
    for (size_t i = 0; i < in.count; i++) {
        host_starts[i + 1] = host_starts[i] + in.lengths[i];
        for (uint32_t first = 0; first < in.lengths[i]; first += TILE)
            tiles[current.tile_count++] = {host_starts[i], in.lengths[i], first};
    }
    send(SLOT_TILES, tiles, current.tile_count);
    const uint32_t *starts = send(SLOT_STARTS, host_starts, in.count + 1);
    uint32_t *owners = device_room<uint32_t>(SLOT_OWNERS, in.total);
    each_item(in.count, [=] KERNEL(size_t sequence) {
        for (uint32_t token = starts[sequence], end = starts[sequence + 1]; token < end; token++)
            owners[token] = (uint32_t)sequence;
    });
    current.sequence_count = in.count;
    current.has_layout = is_working();
}

/* Every layer of a pass asks for the same, which is sent once. */
static layout layout_of(sequences in) {
    if (!is_laid_out(in)) lay_out(in);
    const room *kept = current.device;
    return {(const uint32_t *)kept[SLOT_STARTS].bytes, (const uint32_t *)kept[SLOT_OWNERS].bytes,
            (const tile *)kept[SLOT_TILES].bytes, current.tile_count};
}

static void rotate(float *qkv, const float *angles, sequences in, attention_shape shape, float direction) {
    layout where = layout_of(in);
    size_t half = shape.head_width / 2, turned = (shape.heads + shape.key_heads) * half, stride = qkv_width(shape);
    each_item(in.total * turned, [=] KERNEL(size_t i) {
        size_t token = i / turned, head = i % turned / half, position = token - where.starts[where.owners[token]];
        float *pair = qkv + token * stride + head * 2 * half + i % half;
        const float *angle = angles + position * 2 * half + i % half;
        float cosine = angle[0], sine = angle[half] * direction, low = pair[0], high = pair[half];
        pair[0] = low * cosine - high * sine;
        pair[half] = high * cosine + low * sine;
    });
}

static void pool_forward(float *out, float *winners, const float *in, sequences over, size_t width) {
    const uint32_t *starts = layout_of(over).starts;
    each_item(over.count * width, [=] KERNEL(size_t i) {
        size_t sequence = i / width, length = starts[sequence + 1] - starts[sequence], winner = 0;
        float sum = 0, largest = 0;
        for (size_t position = 0; position < length; position++) {
            float value = in[(starts[sequence] + position) * width + i % width];
            sum += value;
            if (position && !(value > largest)) continue;
            largest = value;
            winner = position;
        }
        out[i + sequence * width] = length ? sum / (float)length : 0;
        out[i + (sequence + 1) * width] = largest;
        winners[i] = (float)winner;
    });
}

static void pool_backward(float *d_in, const float *d_out, const float *winners, sequences over, size_t width) {
    layout where = layout_of(over);
    each_item(over.total * width, [=] KERNEL(size_t i) {
        size_t token = i / width, sequence = where.owners[token], start = where.starts[sequence];
        const float *d_mean = d_out + 2 * sequence * width + i % width;
        bool wins = winners[sequence * width + i % width] == (float)(token - start);
        d_in[i] = *d_mean / (float)(where.starts[sequence + 1] - start) + (wins ? d_mean[width] : 0);
    });
}
