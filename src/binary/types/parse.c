/* Reads one prototype as Ghidra, IDA or Binary Ninja shows it, with no other declarations at hand. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "binary/types/types.h"

/* Each pair of brackets is read twice. */
enum { MAX_BRACKETS = 6 };

typedef struct {
    type_table *types;
    const char *next;
    bool failed;
} prototype_parser;

static bool take(prototype_parser *in, const char *sign) {
    while (is_blank(*in->next)) in->next++;
    if (!has_prefix(in->next, sign)) return false;
    in->next += strlen(sign);
    return true;
}

/* Empty if no word comes next. */
static const char *peek_word(prototype_parser *in, char room[MAX_IDENTIFIER + 1]) {
    size_t length = 0;
    take(in, "");
    for (char letter; (letter = in->next[length]) && length < MAX_IDENTIFIER; room[length++] = letter)
        if (!isalnum((unsigned char)letter) && !strchr("_:.$~", letter)) break;
    room[has_prefix(in->next, "...") ? 0 : length] = '\0';
    return room;
}

/* It passes over calling conventions and the like too. */
static unsigned take_qualifiers(prototype_parser *in) {
    static const char *const ignored[] = {"__cdecl",  "__stdcall", "__fastcall", "__thiscall", "__noreturn",
                                          "noreturn", "__pure",    "__hidden",   "restrict",   "__restrict",
                                          "extern",   "static",    NULL};
    char word[MAX_IDENTIFIER + 1];
    for (unsigned flags = 0;; take(in, word)) {
        if (strcmp(peek_word(in, word), "const") == 0)
            flags |= TYPE_IS_CONST;
        else if (strcmp(word, "volatile") == 0)
            flags |= TYPE_IS_VOLATILE;
        else if (!is_among(word, ignored))
            return flags;
    }
}

/* A name for a basic type, in the standard library or in one of those tools. */
static type_id known_type(const type_table *types, const char *word) {
    static const struct {
        type_id type;
        const char *names[9];
    } known[] = {
        {C_VOID, {"void"}},
        {C_BOOL, {"_Bool", "bool"}},
        {C_FLOAT, {"float"}},
        {C_SIGNED_CHAR, {"int8_t", "sbyte"}},
        {C_UNSIGNED_CHAR, {"uint8_t", "uchar", "byte", "undefined", "undefined1", "_BYTE", "BYTE", "u8"}},
        {C_SHORT, {"int16_t"}},
        {C_UNSIGNED_SHORT, {"uint16_t", "ushort", "word", "undefined2", "_WORD", "WORD", "u16"}},
        {C_INT, {"int32_t", "BOOL"}},
        {C_UNSIGNED_INT, {"uint32_t", "uint", "dword", "undefined4", "_DWORD", "DWORD", "u32"}},
        {C_UNSIGNED_LONG, {"ulong"}},
        {C_LONG_LONG, {"int64_t", "longlong"}},
        {C_UNSIGNED_LONG_LONG, {"uint64_t", "ulonglong", "qword", "undefined8", "_QWORD", "u64"}},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (is_among(word, known[i].names)) return known[i].type;
    bool is_unsigned = is_among(word, (const char *const[]){"size_t", "uintptr_t", NULL});
    bool is_word = is_unsigned || is_among(word, (const char *const[]){"ssize_t", "intptr_t", "ptrdiff_t", NULL});
    return is_word ? type_of_integer(types, types->abi.cpu.pointer_size, is_unsigned) : NO_TYPE;
}

/* Such as `unsigned long int` or `long double`. NO_TYPE if none of these words comes next. */
static type_id take_arithmetic(prototype_parser *in) {
    static const struct {
        const char *word;
        type_id type;
    } words[] = {{"signed", NO_TYPE},  {"unsigned", NO_TYPE}, {"int", NO_TYPE},        {"char", C_CHAR},
                 {"short", C_SHORT},   {"long", C_LONG},      {"double", C_DOUBLE},    {"__int8", C_CHAR},
                 {"__int16", C_SHORT}, {"__int32", C_INT},    {"__int64", C_LONG_LONG}};
    enum { SIGNED = 1, UNSIGNED = 2 };
    char word[MAX_IDENTIFIER + 1];
    type_id type = C_INT;
    unsigned seen = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcmp(peek_word(in, word), words[i].word) != 0) continue;
        take(in, word);
        seen |= 1U << i;
        if (words[i].type)
            type = type != C_LONG ? words[i].type : words[i].type == C_LONG ? C_LONG_LONG : C_LONG_DOUBLE;
        i = SIZE_MAX;
    }
    if (type == C_CHAR && seen & (SIGNED | UNSIGNED)) type = C_SIGNED_CHAR;
    return seen ? type + (is_integer_type(type) && seen & UNSIGNED) : NO_TYPE;
}

static type_id take_named(prototype_parser *in) {
    char word[MAX_IDENTIFIER + 1];
    type_table *types = in->types;
    bool is_union = take(in, "union "), is_tag = is_union || take(in, "struct ") || take(in, "class ");
    bool is_enum = !is_tag && take(in, "enum ");
    in->failed |= !*peek_word(in, word);
    take(in, word);
    type_id type = is_enum ? C_INT : is_tag ? NO_TYPE : known_type(types, word);
    if (type && (is_enum || !strstr(word, "_t"))) return type;
    type_node node = {.kind = is_union ? TYPE_UNION : TYPE_STRUCT, .name = types_keep_name(types, word)};
    if (!type) type = type_add(types, node, types->drafts.count);
    node.kind = TYPE_TYPEDEF;
    node.target = type;
    return is_tag ? type : type_add(types, node, types->drafts.count);
}

static type_id take_specifiers(prototype_parser *in) {
    unsigned flags = take_qualifiers(in);
    type_id type = take_arithmetic(in);
    if (!type) type = take_named(in);
    return type_derive(in->types, TYPE_QUALIFIED, type, flags | take_qualifiers(in));
}

static type_id take_declarator(prototype_parser *in, type_id type, char *name, unsigned depth);

/* Nothing tells how a structure with no members is passed. */
static type_id passed(prototype_parser *in, type_id type) {
    in->failed |= !type || types_failed(in->types) || is_aggregate(type_at(in->types, type_peel(in->types, type)));
    return type;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_BRACKETS deep */
static type_id take_parameters(prototype_parser *in, type_id result, unsigned depth) {
    type_node node = {.kind = TYPE_FUNCTION, .target = passed(in, result)};
    size_t mark = in->types->drafts.count;
    for (bool has_more = !take(in, ")"); has_more && !in->failed; has_more = !take(in, ")")) {
        if (take(in, "...")) {
            node.flags = TYPE_IS_VARIADIC;
            continue;
        }
        char name[MAX_IDENTIFIER + 1];
        type_id type = passed(in, take_declarator(in, take_specifiers(in), name, depth + 1));
        if (type != C_VOID)
            array_push(&in->types->drafts,
                       (type_member){.name = types_keep_name(in->types, *name ? name : NULL), type});
        in->failed |= !take(in, ",") && *in->next != ')';
    }
    return type_add(in->types, node, mark);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_BRACKETS deep */
static type_id take_declarator(prototype_parser *in, type_id type, char *name, unsigned depth) {
    *name = '\0';
    if ((in->failed |= depth > MAX_BRACKETS)) return NO_TYPE;
    for (take_qualifiers(in); take(in, "*") || take(in, "&");)
        type =
            type_derive(in->types, TYPE_QUALIFIED, type_derive(in->types, TYPE_POINTER, type, 0), take_qualifiers(in));
    prototype_parser inner = *in;
    bool is_nested = take(&inner, "(") && (take_qualifiers(&inner), *inner.next == '*');
    if (is_nested) {
        /* What follows the brackets applies first. */
        *in = inner;
        take_declarator(in, C_INT, name, depth + 1);
        in->failed |= !take(in, ")");
    } else {
        take(in, peek_word(in, name));
    }
    if (take(in, "(")) {
        type = take_parameters(in, type, depth);
    } else if (!is_nested && take(in, "[")) {
        in->next += strcspn(in->next, "]");
        in->failed |= !take(in, "]");
        type = type_derive(in->types, TYPE_POINTER, type, 0);
    }
    return is_nested ? take_declarator(&inner, type, name, depth + 1) : type;
}

type_id type_parse(type_table *types, const char *prototype) {
    char name[MAX_IDENTIFIER + 1];
    prototype_parser in = {types, prototype, strlen(prototype) >= MAX_DECLARATION || types_failed(types)};
    type_id type = in.failed ? NO_TYPE : take_declarator(&in, take_specifiers(&in), name, 0);
    take_qualifiers(&in);
    return !in.failed && !*in.next && type && type_at(types, type)->kind == TYPE_FUNCTION ? type : NO_TYPE;
}
