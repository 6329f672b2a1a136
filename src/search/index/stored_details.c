/* Encodes and decodes an input's details. Decoding adds each type in turn, so it keeps the promises of types.h. */
#include "search/index/stored_details.h"

#include <string.h>

enum {
    STORED_FLAGS =
        TYPE_IS_CONST | TYPE_IS_VOLATILE | TYPE_IS_VARIADIC | TYPE_IS_COMPLETE | TYPE_IS_PACKED | TYPE_IS_BOUND
};

static bool has_name(type_kind kind) {
    return kind == TYPE_TYPEDEF || kind >= TYPE_ENUM;
}

static void encode_types(writer *to, const type_table *types) {
    const c_abi *abi = &types->abi;
    const uint8_t fields[] = {abi->cpu.family,     abi->cpu.pointer_size == 8,
                              abi->cpu.big_endian, abi->cpu.thumb_only,
                              abi->convention,     abi->is_darwin};
    write_bytes(to, fields, sizeof fields);
    write_uleb(to, types->nodes.count - BASIC_TYPE_COUNT);
    for (type_id id = BASIC_TYPE_COUNT; id < types->nodes.count; id++) {
        const type_node *node = type_at(types, id);
        write_uleb(to, node->kind);
        write_uleb(to, node->flags & STORED_FLAGS);
        if (has_name(node->kind)) write_text(to, node->name);
        write_uleb(to, node->target);
        if (node->kind == TYPE_ARRAY) write_uleb(to, node->length);
        if (node->kind >= TYPE_FUNCTION) write_uleb(to, node->member_count);
        for (size_t i = 0; i < node->member_count; i++) {
            const type_member *member = type_member_at(types, id, i);
            write_text(to, member->name);
            if (node->kind == TYPE_ENUM)
                write_sleb(to, member->value);
            else
                write_uleb(to, member->type);
            if (is_aggregate(node)) write_uleb(to, member->bits);
        }
    }
}

/* A source file that is the same as the last one is written as a number. */
static void encode_functions(writer *to, const program_details *details) {
    const char *last = "";
    write_uleb(to, details->functions.count);
    array_each (each, &details->functions) {
        bool is_same = each->source_file && strcmp(each->source_file, last) == 0;
        write_uleb(to, (uint64_t)each->type * 2 + is_same);
        if (!is_same) write_text(to, each->source_file);
        if (each->source_file) last = each->source_file;
        write_text(to, each->prototype);
        write_text(to, each->comment);
    }
}

ebm_status details_store(block_set *set, const program_details *details, ebm_error *error) {
    writer to = {0};
    encode_types(&to, &details->types);
    encode_functions(&to, details);
    uint64_t end = 0;
    array_each (each, &details->variables) {
        write_uleb(&to, each->place - end);
        write_uleb(&to, each->size);
        write_text(&to, each->name);
        write_uleb(&to, each->type);
        write_uleb(&to, each->content);
        if (each->content_hash) write_integer(&to, 4, each->content_hash);
        end = each->place + each->size;
    }
    ebm_status status = to.failed ? fail_memory(error) : blocks_add_details(set, (buffer){to.items, to.count}, error);
    array_free(&to);
    return status;
}

static const char *read_identifier(reader *from, bool is_needed) {
    char room[MAX_IDENTIFIER + 1];
    const char *name = read_text_or_null(from);
    from->failed |= name ? strcmp(identifier_of(room, name), name) != 0 : is_needed;
    return name;
}

static void decode_type(type_table *types, reader *from, size_t total) {
    type_node node = {.kind = read_below(from, TYPE_KIND_COUNT)};
    node.flags = (uint8_t)read_below(from, STORED_FLAGS + 1);
    if (has_name(node.kind)) node.name = read_identifier(from, true);
    node.target = read_below(from, types->nodes.count);
    if (node.kind == TYPE_ARRAY) node.length = read_uleb(from);
    for (size_t left = node.kind >= TYPE_FUNCTION ? read_below(from, MAX_TYPE_MEMBERS + 1) : 0; left && !from->failed;
         left--) {
        type_member member = {.name = read_identifier(from, node.kind != TYPE_FUNCTION)};
        if (node.kind == TYPE_ENUM)
            member.value = read_sleb(from);
        else
            member.type = read_below(from, is_aggregate(&node) ? total : types->nodes.count);
        if (is_aggregate(&node)) member.bits = read_below(from, UINT32_MAX);
        array_push(&types->drafts, member);
    }
    from->failed |= node.kind == TYPE_BASIC || (node.kind == TYPE_ENUM && !is_integer_type(node.target));
    from->failed = from->failed || !type_add(types, node, 0);
}

static void decode_types(type_table *types, reader *from) {
    c_abi abi = {.cpu.family = read_below(from, CPU_COUNT)};
    abi.cpu.pointer_size = read_below(from, 2) ? 8 : 4;
    abi.cpu.big_endian = read_below(from, 2);
    abi.cpu.thumb_only = read_below(from, 2);
    abi.convention = read_below(from, CONVENTION_WINDOWS + 1);
    abi.is_darwin = read_below(from, 2);
    types_begin(types, abi);
    size_t total = BASIC_TYPE_COUNT + (size_t)read_below(from, from->size);
    from->failed |= types_failed(types);
    while (!from->failed && types->nodes.count < total) decode_type(types, from, total);
}

static void decode_functions(program_details *out, reader *from, size_t count) {
    const char *last = NULL;
    while (out->functions.count < count && !from->failed) {
        uint32_t number = read_below(from, 2 * out->types.nodes.count);
        function_details each = {.type = number / 2, .source_file = number % 2 ? last : read_text_or_null(from)};
        if (each.source_file) last = each.source_file;
        each.prototype = read_text_or_null(from);
        each.comment = read_text_or_null(from);
        from->failed = from->failed || (each.type && type_at(&out->types, each.type)->kind != TYPE_FUNCTION) ||
                       !array_push(&out->functions, each);
    }
}

static void decode_variables(program_details *out, reader *from) {
    for (uint64_t end = 0; reader_left(from);) {
        variable_details each = {.place = end + read_below(from, UINT32_MAX)};
        each.size = read_uleb(from);
        each.name = read_string(from);
        each.type = read_below(from, out->types.nodes.count);
        each.content = read_below(from, CONTENT_KIND_COUNT);
        if (each.content == CONTENT_BYTES || each.content == CONTENT_STRINGS) each.content_hash = read_u32(from);
        end = each.place + each.size;
        from->failed |=
            each.place >= UINT32_MAX || end <= each.place || !*each.name || !array_push(&out->variables, each);
    }
}

ebm_status details_decode(program_details *out, reader from, size_t function_count, ebm_error *error) {
    decode_types(&out->types, &from);
    if (read_uleb(&from) == function_count) {
        decode_functions(out, &from, function_count);
        decode_variables(out, &from);
    }
    if (types_failed(&out->types) || out->functions.failed || out->variables.failed) return fail_memory(error);
    return from.failed ? fail(error, EBM_INDEX_ERROR, DAMAGED_BLOCKS) : EBM_OK;
}

static ebm_status join_pieces(writer *to, store *kept, int64_t id, size_t slice_count, ebm_error *error) {
    for (uint32_t number = 0; number < slice_count && to->count == (size_t)number * DETAILS_PER_BLOCK; number++) {
        slice next = {.input_id = id, .number = number};
        ebm_status status = kept->kind->read_slices(&next, 1, 1 << BLOCK_DETAILS, kept, error);
        reader piece = block_details(&next.blocks[BLOCK_DETAILS], number);
        if (status == EBM_OK && piece.failed && next.blocks[BLOCK_DETAILS].size)
            status = fail(error, EBM_INDEX_ERROR, "%s: " DAMAGED_BLOCKS, kept->name);
        write_bytes(to, piece.bytes, piece.size);
        slice_free(&next);
        TRY(status);
    }
    return to->failed ? fail_memory(error) : EBM_OK;
}

ebm_status details_load(program_details *out, store *kept, int64_t id, size_t function_count, ebm_error *error) {
    *out = (program_details){0};
    writer joined = {0};
    ebm_status status = join_pieces(&joined, kept, id, slices_of(function_count), error);
    if (status == EBM_OK && joined.count) {
        reader from = {.bytes = arena_copy(&out->memory, joined.items, joined.count, 1), .size = joined.count};
        status = from.bytes ? details_decode(out, from, function_count, error) : fail_memory(error);
        if (status == EBM_INDEX_ERROR) error_prefix(error, kept->name);
    }
    array_free(&joined);
    return status;
}
