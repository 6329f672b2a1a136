/* Embeddings and bags. For the backward pass the host groups the uses of each row, so that one thread adds them up in
 * a fixed order. */
#pragma once

#include <string.h>

#include "backend/cuda/sequences.cuh"

static void gather_forward(float *out, const float *table, const uint32_t *host_rows, size_t count, size_t width) {
    const uint32_t *rows = send(SLOT_LIST, host_rows, count);
    each_item(count * width, [=] KERNEL(size_t i) { out[i] = table[rows[i / width] * width + i % width]; });
}

static void bag_forward(float *out, const bags *in) {
    const float *table = in->table, *gains = in->gains;
    const uint32_t *starts = layout_of(in->sizes).starts;
    const bag_entry *entries = send(SLOT_LIST, in->entries, in->sizes.total);
    size_t width = in->width;
    each_item(in->sizes.count * width, [=] KERNEL(size_t i) {
        float sum = 0;
        for (uint32_t at = starts[i / width]; at < starts[i / width + 1]; at++) {
            bag_entry entry = entries[at];
            sum += entry.weight * (gains ? expf(gains[entry.row]) : 1) * table[entry.row * width + i % width];
        }
        out[i] = sum;
    });
}

/* A row of the table went into a row of the output, with a weight. */
struct row_use {
    uint32_t row, output;
    float weight;
};

struct use_group {
    uint32_t row, first, end;
};

struct grouped_uses {
    const row_use *uses;
    const use_group *groups;
    size_t count;
};

/* A counting sort. */
static grouped_uses group_by_row(const row_use *uses, size_t count) {
    size_t rows = 0, group_count = 0;
    for (size_t i = 0; i < count; i++) rows = uses[i].row < rows ? rows : (size_t)uses[i].row + 1;
    uint32_t *places = host_room<uint32_t>(SLOT_SECOND, rows);
    row_use *sorted = host_room<row_use>(SLOT_LIST, count);
    use_group *groups = host_room<use_group>(SLOT_GROUPS, count);
    if (!places || !sorted || !groups) return {};
    memset(places, 0, rows * sizeof *places);
    for (size_t i = 0; i < count; i++) places[uses[i].row]++;
    for (uint32_t row = 0, first = 0; row < rows; row++) {
        uint32_t end = first + places[row];
        if (end > first) groups[group_count++] = {row, first, end};
        places[row] = first;
        first = end;
    }
    for (size_t i = 0; i < count; i++) sorted[places[uses[i].row]++] = uses[i];
    return {send(SLOT_LIST, sorted, count), send(SLOT_GROUPS, groups, group_count), group_count};
}

/* Yields what it added to each group's row: (groups, width). `gains` may be null. */
static const float *add_uses(float *d_table, const float *d_out, const float *gains, grouped_uses all, size_t width) {
    float *added = device_room<float>(SLOT_FIRST, all.count * width);
    each_item(all.count * width, [=] KERNEL(size_t i) {
        use_group group = all.groups[i / width];
        float sum = 0;
        for (uint32_t at = group.first; at < group.end; at++)
            sum += all.uses[at].weight * d_out[all.uses[at].output * width + i % width];
        added[i] = gains ? sum * expf(gains[group.row]) : sum;
        d_table[group.row * width + i % width] += added[i];
    });
    return added;
}

static void gather_backward(float *d_table, const float *d_out, const uint32_t *rows, size_t count, size_t width) {
    row_use *uses = host_room<row_use>(SLOT_FIRST, count);
    if (!uses) return;
    for (uint32_t i = 0; i < count; i++) uses[i] = {rows[i], i, 1};
    add_uses(d_table, d_out, nullptr, group_by_row(uses, count), width);
}

static void bag_backward(float *d_table, float *d_gains, const float *d_out, const bags *in) {
    row_use *uses = host_room<row_use>(SLOT_FIRST, in->sizes.total);
    if (!uses) return;
    size_t count = 0, width = in->width;
    for (uint32_t bag = 0; bag < in->sizes.count; bag++)
        for (size_t end = count + in->sizes.lengths[bag]; count < end; count++)
            uses[count] = {in->entries[count].row, bag, in->entries[count].weight};
    grouped_uses all = group_by_row(uses, count);
    const float *table = in->table, *added = add_uses(d_table, d_out, in->gains, all, width);
    each_item(in->gains ? all.count : 0, [=] KERNEL(size_t group) {
        size_t row = all.groups[group].row;
        float sum = 0;
        for (size_t i = 0; i < width; i++) sum += added[group * width + i] * table[row * width + i];
        d_gains[row] += sum;
    });
}
