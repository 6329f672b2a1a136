/* Makes a table of types, and adds to it. */
#include "binary/types/types.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

c_abi abi_of(const image *loaded) {
    bool is_windows = loaded->convention == CONVENTION_WINDOWS;
    return (c_abi){loaded->cpu, is_windows ? CONVENTION_WINDOWS : CONVENTION_UNIX, loaded->system == SYSTEM_DARWIN};
}

bool abis_are_equal(c_abi a, c_abi b) {
    return cpu_equal(a.cpu, b.cpu) && a.convention == b.convention && a.is_darwin == b.is_darwin;
}

/* Microsoft and Apple make it a double, though Apple keeps x86's. */
static unsigned long_double_size(c_abi abi) {
    const cpu_traits *traits = traits_of(abi.cpu);
    if (abi.convention == CONVENTION_WINDOWS) return 8;
    if (abi.is_darwin) return traits->is_first_on_windows ? 16 : 8;
    return traits->scalars[abi.cpu.pointer_size == 8].long_double_size;
}

void types_begin(type_table *types, c_abi abi) {
    bool is_windows = abi.convention == CONVENTION_WINDOWS;
    unsigned word = abi.cpu.pointer_size, long_size = is_windows ? 4 : word, widest = word == 8 ? 16 : 0;
    unsigned limit = is_windows ? 16 : traits_of(abi.cpu)->scalars[word == 8].widest_alignment;
    const struct {
        const char *name;
        unsigned size;
    } basics[BASIC_TYPE_COUNT] = {
        {"void", 0},
        {"void", 0},
        {"_Bool", 1},
        {"char", 1},
        {"signed char", 1},
        {"unsigned char", 1},
        {"short", 2},
        {"unsigned short", 2},
        {"int", 4},
        {"unsigned int", 4},
        {"long", long_size},
        {"unsigned long", long_size},
        {"long long", 8},
        {"unsigned long long", 8},
        {"__int128", widest},
        {"unsigned __int128", widest},
        {"float", 4},
        {"double", 8},
        {"long double", long_double_size(abi)},
    };
    *types = (type_table){.abi = abi};
    for (size_t i = 0; i < BASIC_TYPE_COUNT; i++)
        array_push(&types->nodes, (type_node){.kind = TYPE_BASIC,
                                              .flags = TYPE_IS_LAID_OUT,
                                              .alignment = (uint8_t)MIN(basics[i].size, limit),
                                              .name = basics[i].name,
                                              .size = basics[i].size});
}

bool types_failed(const type_table *types) {
    return types->nodes.failed || types->members.failed || types->drafts.failed || types->shared.failed ||
           types->tags.failed || types->names.failed || types->memory.failed;
}

void types_free(type_table *types) {
    array_free(&types->nodes);
    array_free(&types->members);
    array_free(&types->drafts);
    map_free(&types->shared);
    map_free(&types->tags);
    map_free(&types->names);
    arena_free(&types->memory);
}

/* Yields false, and takes none, if one lacks its type or they are too many. */
static bool take_drafts(type_table *types, type_node *node, size_t mark) {
    size_t count = types->drafts.count - mark, first = types->members.count;
    types->drafts.count = mark;
    if (count > MAX_TYPE_MEMBERS || types_failed(types)) return false;
    for (size_t i = 0; node->kind != TYPE_ENUM && i < count; i++) {
        type_id type = types->drafts.items[mark + i].type;
        if (!type) return false;
        if (node->kind == TYPE_FUNCTION) node->depth = MAX(node->depth, type_at(types, type)->depth + 1);
    }
    if (!array_resize(&types->members, first + count)) return false;
    if (count) memcpy(types->members.items + first, types->drafts.items + mark, count * sizeof(type_member));
    node->first_member = (uint32_t)first;
    node->member_count = (uint32_t)count;
    return true;
}

type_id type_add(type_table *types, type_node node, size_t mark) {
    node.depth = 0;
    if (!take_drafts(types, &node, mark)) return NO_TYPE;
    if (node.kind == TYPE_POINTER && !node.target) node.target = C_VOID;
    if (!is_aggregate(&node)) node.depth = MAX(node.depth, type_at(types, node.target)->depth + 1);
    if ((!is_aggregate(&node) && !node.target) || node.depth > MAX_TYPE_DEPTH) return NO_TYPE;
    return array_push(&types->nodes, node) ? (type_id)types->nodes.count - 1 : NO_TYPE;
}

type_id type_derive(type_table *types, type_kind kind, type_id target, unsigned flags) {
    /* C qualifies an array's elements, and never a function. */
    type_kind inner = target && !types_failed(types) ? type_at(types, target)->kind : TYPE_BASIC;
    if (kind == TYPE_QUALIFIED && (!flags || inner == TYPE_ARRAY || inner == TYPE_FUNCTION)) return target;
    return type_add(types, (type_node){.kind = kind, .flags = (uint8_t)flags, .target = target}, types->drafts.count);
}

void type_fill(type_table *types, type_id id, size_t mark) {
    if (take_drafts(types, type_at(types, id), mark)) type_at(types, id)->flags |= TYPE_IS_COMPLETE;
}

type_id type_peel(const type_table *types, type_id id) {
    while (type_at(types, id)->kind == TYPE_TYPEDEF || type_at(types, id)->kind == TYPE_QUALIFIED)
        id = type_at(types, id)->target;
    return id;
}

type_id type_of_integer(const type_table *types, uint64_t size, bool is_unsigned) {
    for (type_id id = C_SIGNED_CHAR; size && id <= C_INT128; id += 2)
        if (type_at(types, id)->size == size) return id + is_unsigned;
    return NO_TYPE;
}

type_id type_for_values(const type_member *values, size_t count) {
    int64_t least = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, values[i].value);
        most = MAX(most, values[i].value);
    }
    uint64_t reach = least < 0 ? 2 * (uint64_t)MAX(most, -(least + 1)) : (uint64_t)most;
    type_id id = reach <= UINT8_MAX    ? C_SIGNED_CHAR
                 : reach <= UINT16_MAX ? C_SHORT
                 : reach <= UINT32_MAX ? C_INT
                                       : C_LONG_LONG;
    return id + (least == 0);
}

/* Disassemblers read C with a parser that knows some of C++. */
static bool is_keyword(const char *word, size_t length) {
    static const char keywords[] =
        " _Alignas _Alignof _Atomic _Bool _Complex _Generic _Noreturn _Static_assert _Thread_local __int128 asm auto"
        " bool break case char class const continue default delete do double else enum extern false float for friend"
        " goto if inline int long namespace new operator private protected public register restrict return short signed"
        " sizeof static struct switch template true typedef typeof union unsigned virtual void volatile while ";
    for (const char *at = keywords; (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ') return true;
    return false;
}

const char *identifier_of(char room[MAX_IDENTIFIER + 1], const char *text) {
    size_t length = 0;
    if (!*text || isdigit((unsigned char)*text)) room[length++] = '_';
    for (bool is_in_gap = false; *text && length < MAX_IDENTIFIER; text++) {
        bool is_plain = isascii(*text) && (isalnum(*text) || *text == '_');
        if (is_plain || !is_in_gap) room[length++] = is_plain ? *text : '_';
        is_in_gap = !is_plain;
    }
    room[length] = '\0';
    if (is_keyword(room, length)) memcpy(room + length, "_", 2);
    return room;
}

const char *types_keep_name(type_table *types, const char *text) {
    char room[MAX_IDENTIFIER + 1];
    const char *kept = text ? arena_string(&types->memory, identifier_of(room, text)) : NULL;
    return text && !kept ? "" : kept;
}
