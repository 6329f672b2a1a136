/* Works out sizes and offsets by an ABI's rules. */
#include <stdio.h>

#include "binary/types/types.h"

/* No real type comes near either, and below this size no offset in bits overflows. */
#define MAX_TYPE_SIZE (UINT64_C(1) << 40)
enum { MAX_NESTING = 256 };

typedef struct {
    uint64_t end, size; /* in bits */
    unsigned alignment;
    uint64_t unit_end, unit_size; /* of the word that Microsoft's compiler is filling with bit-fields */
} field_cursor;

/* Yields the field's offset in bits. */
static uint64_t place_field(field_cursor *at, const type_table *types, const type_node *owner,
                            const type_member *field) {
    const type_node *type = type_at(types, field->type);
    bool is_windows = types->abi.convention == CONVENTION_WINDOWS;
    bool is_packed =
        owner->flags & TYPE_IS_PACKED ||
        (field->bits && traits_of(types->abi.cpu)->scalars[types->abi.cpu.pointer_size == 8].packs_bit_fields);
    uint64_t width = type->size * 8, step = is_packed ? 8 : type->alignment * 8;
    if (owner->kind == TYPE_UNION) at->end = at->unit_end = at->unit_size = 0;
    uint64_t start = at->end;
    if (!field->bits || (is_windows && (at->unit_size != width || start + field->bits > at->unit_end))) {
        start = align_up(MAX(start, at->unit_end), step);
        at->unit_size = field->bits ? width : 0;
        at->unit_end = start + at->unit_size;
    } else if (!is_windows && !is_packed && start % step + field->bits > width) {
        start = align_up(start, step);
    }
    at->end = start + (field->bits ? field->bits : width);
    at->size = MAX(at->size, MAX(at->end, at->unit_end));
    at->alignment = MAX(at->alignment, step / 8);
    return start;
}

/* Yields whether it has a layout, which for a stated type must be the one that it has already. */
static bool place_fields(type_table *types, type_id id) {
    type_node *node = type_at(types, id);
    field_cursor at = {.alignment = 1};
    for (size_t i = 0; i < node->member_count; i++) {
        type_member *field = type_member_at(types, id, i);
        const type_node *type = type_at(types, field->type);
        if (!type->alignment || field->bits > type->size * 8) return false;
        int64_t offset = (int64_t)place_field(&at, types, node, field);
        if (node->flags & TYPE_IS_STATED && offset != field->value) return false;
        field->value = offset;
    }
    uint64_t size = align_up(at.size, at.alignment * 8) / 8;
    if (size > MAX_TYPE_SIZE || (node->flags & TYPE_IS_STATED && size != node->size)) return false;
    node->size = size;
    node->alignment = (uint8_t)at.alignment;
    return true;
}

static void pad(type_table *types, uint64_t from, uint64_t to) {
    while (from < to && !types_failed(types)) {
        char name[32];
        snprintf(name, sizeof name, "padding_%zu", types->drafts.count);
        uint64_t bytes = from % 8 ? 0 : (to - from) / 8;
        type_member padding = {types_keep_name(types, name), C_UNSIGNED_CHAR, 0, (int64_t)from};
        const type_node array = {.kind = TYPE_ARRAY,
                                 .flags = TYPE_IS_LAID_OUT,
                                 .alignment = 1,
                                 .target = C_UNSIGNED_CHAR,
                                 .length = bytes,
                                 .size = bytes};
        if (bytes)
            padding.type = type_add(types, array, types->drafts.count);
        else
            padding.bits = (uint32_t)MIN(to - from, 8 - from % 8);
        array_push(&types->drafts, padding);
        from += bytes * 8 + padding.bits;
    }
}

/* It leaves out a field of no known size, and one that the next overlaps, as may happen to a C++ base class. */
static void pad_fields(type_table *types, type_id id) {
    const type_node node = *type_at(types, id);
    size_t mark = types->drafts.count;
    uint64_t end = 0, size = node.size * 8;
    for (size_t i = 0; i < node.member_count; i++) {
        type_member field = *type_member_at(types, id, i);
        uint64_t start = (uint64_t)field.value, width = field.bits ? field.bits : type_at(types, field.type)->size * 8;
        bool is_last = node.kind == TYPE_UNION || i + 1 == node.member_count;
        uint64_t limit = is_last ? size : MIN(size, (uint64_t)type_member_at(types, id, i + 1)->value);
        if (!type_at(types, field.type)->alignment || start < end || start > limit || width > limit - start) continue;
        pad(types, end, start);
        array_push(&types->drafts, field);
        if (node.kind == TYPE_STRUCT) end = start + width;
    }
    pad(types, end, size);
    type_fill(types, id, mark);
    type_at(types, id)->flags |= TYPE_IS_BOUND;
}

static void lay_out_aggregate(type_table *types, type_id id) {
    bool is_placed = type_at(types, id)->flags & TYPE_IS_COMPLETE && place_fields(types, id);
    if (!is_placed && type_at(types, id)->flags & TYPE_IS_STATED && type_at(types, id)->size <= MAX_TYPE_SIZE) {
        type_at(types, id)->flags |= TYPE_IS_PACKED;
        if (!(is_placed = place_fields(types, id))) pad_fields(types, id);
        is_placed = is_placed || place_fields(types, id);
    }
    type_node *node = type_at(types, id);
    node->flags &= ~TYPE_IS_STATED;
    if (!is_placed) *node = (type_node){.kind = node->kind, .flags = TYPE_IS_LAID_OUT, .name = node->name};
}

/* A type that is still being laid out has no size, so one that holds itself loses its members. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_NESTING deep */
static void lay_out(type_table *types, type_id id, unsigned nesting) {
    type_node *node = type_at(types, id);
    if (node->flags & TYPE_IS_LAID_OUT || nesting > MAX_NESTING) return;
    node->flags |= TYPE_IS_LAID_OUT;
    node->alignment = 0;
    if (node->kind == TYPE_POINTER) {
        node->size = types->abi.cpu.pointer_size;
        node->alignment = type_at(types, type_of_integer(types, node->size, false))->alignment;
    } else if (is_aggregate(node)) {
        for (size_t i = 0; i < type_at(types, id)->member_count; i++)
            lay_out(types, type_member_at(types, id, i)->type, nesting + 1);
        lay_out_aggregate(types, id);
    } else if (node->kind != TYPE_FUNCTION) {
        lay_out(types, node->target, nesting + 1);
        node = type_at(types, id);
        const type_node *target = type_at(types, node->target);
        bool is_array = node->kind == TYPE_ARRAY;
        if (is_array && (!target->alignment || node->length > MAX_TYPE_SIZE / MAX(target->size, 1))) {
            /* C has no such array, and a pointer to one is as good as a pointer to its first element. */
            *node = (type_node){.kind = TYPE_QUALIFIED, TYPE_IS_LAID_OUT, node->depth, .target = node->target};
            return;
        }
        node->size = is_array ? target->size * node->length : target->size;
        node->alignment = target->alignment;
    }
}

void types_lay_out(type_table *types) {
    for (type_id id = 0; id < types->nodes.count && !types_failed(types); id++) lay_out(types, id, 0);
}
