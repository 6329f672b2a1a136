/* Writes a declaration in C. A declarator has a part before its name and a part after it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "binary/types/types.h"

typedef struct {
    const type_table *types;
    char *text;
    size_t length; /* MAX_DECLARATION once it is too long */
} spelling;

static void put(spelling *to, const char *text) {
    size_t length = strlen(text);
    if (to->length + length < MAX_DECLARATION) memcpy(to->text + to->length, text, length + 1);
    to->length = MIN(to->length + length, MAX_DECLARATION);
}

static void put_word(spelling *to, const char *word) {
    if (to->length && to->length < MAX_DECLARATION && !strchr("*( ", to->text[to->length - 1])) put(to, " ");
    put(to, word);
}

static const type_node *unqualified(const type_table *types, type_id id) {
    while (type_at(types, id)->kind == TYPE_QUALIFIED) id = type_at(types, id)->target;
    return type_at(types, id);
}

static bool needs_brackets(const type_table *types, const type_node *pointer) {
    type_kind kind = unqualified(types, pointer->target)->kind;
    return kind == TYPE_ARRAY || kind == TYPE_FUNCTION;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static void put_start(spelling *to, type_id id) {
    const type_node *node = type_at(to->types, id);
    /* C has no portable way to give an enumeration another width. */
    if (node->kind == TYPE_ENUM && (!node->member_count || type_at(to->types, node->target)->size != 4))
        node = type_at(to->types, node->target);
    if (node->kind >= TYPE_ENUM)
        put_word(to, node->kind == TYPE_ENUM ? "enum" : node->kind == TYPE_UNION ? "union" : "struct");
    if (node->name) {
        put_word(to, node->name);
        return;
    }
    bool is_outer = node->kind == TYPE_QUALIFIED && unqualified(to->types, id)->kind != TYPE_POINTER;
    if (!is_outer) put_start(to, node->target);
    if (node->flags & TYPE_IS_CONST) put_word(to, "const");
    if (node->flags & TYPE_IS_VOLATILE) put_word(to, "volatile");
    if (is_outer) put_start(to, node->target);
    if (node->kind == TYPE_POINTER) put_word(to, needs_brackets(to->types, node) ? "(*" : "*");
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static void put_declaration(spelling *to, type_id id, const char *name) {
    put_start(to, id);
    if (name) put_word(to, name);
    for (const type_node *node; !(node = type_at(to->types, id))->name; id = node->target) {
        char length[24];
        if (node->kind == TYPE_POINTER && needs_brackets(to->types, node)) put(to, ")");
        if (node->kind == TYPE_ARRAY && snprintf(length, sizeof length, "[%" PRIu64 "]", node->length)) put(to, length);
        if (node->kind != TYPE_FUNCTION) continue;
        put(to, "(");
        for (size_t i = 0; i < node->member_count && to->length < MAX_DECLARATION; i++) {
            if (i) put(to, ", ");
            put_declaration(to, type_member_at(to->types, id, i)->type, type_member_at(to->types, id, i)->name);
        }
        bool is_open = node->flags & TYPE_IS_VARIADIC;
        put(to, node->member_count ? (is_open ? ", ...)" : ")") : is_open ? ")" : "void)");
    }
}

const char *type_spell(char room[MAX_DECLARATION], const type_table *types, type_id id, const char *name) {
    spelling to = {types, room, 0};
    put_declaration(&to, id, name);
    return to.length < MAX_DECLARATION ? room : NULL;
}
