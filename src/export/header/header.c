/* Writes a header that needs no other. Each type comes after those that it needs, and all tags come first. */
#include "export/header/header.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "export/formats.h"
#include "jobs/name/results.h"

/* Laying types out stops sooner, so only arrays behind pointers can nest as deeply. */
enum { MAX_NEEDS = 1024 };
enum { IS_DECLARED = 1, IS_DEFINED = 2 };

typedef struct {
    header_text *out;
    const type_table *types;
    uint8_t *done; /* by type */
} header_writer;

__attribute__((format(printf, 2, 3))) static void put(header_text *to, const char *format, ...) {
    char line[MAX_DECLARATION + 2 * MAX_IDENTIFIER];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t start = to->count, end = start + strlen(line);
    if (array_resize(to, end)) memcpy(to->items + start, line, end - start);
}

static const char *keyword_of(const type_node *node) {
    return node->kind == TYPE_UNION ? "union" : "struct";
}

/* One that is too long to spell keeps its size. */
static void put_declaration(header_writer *to, const char *start, type_id id, const char *name) {
    char room[MAX_DECLARATION];
    const type_node *node = type_at(to->types, id);
    if (type_spell(room, to->types, id, name))
        put(to->out, "%s%s", start, room);
    else if (node->size > to->types->abi.cpu.pointer_size)
        put(to->out, "%svoid *%s[%" PRIu64 "]", start, name, node->size / to->types->abi.cpu.pointer_size);
    else
        put(to->out, node->size ? "%svoid *%s" : "%svoid %s()", start, name);
}

static void put_enumeration(header_writer *to, type_id id) {
    put(to->out, "enum %s {\n", type_at(to->types, id)->name);
    for (size_t i = 0; i < type_at(to->types, id)->member_count; i++)
        put(to->out, "    %s = %" PRId64 ",\n", type_member_at(to->types, id, i)->name,
            type_member_at(to->types, id, i)->value);
    put(to->out, "};\n");
}

static void put_aggregate(header_writer *to, type_id id) {
    const type_node *node = type_at(to->types, id);
    if (node->flags & TYPE_IS_PACKED) put(to->out, "#pragma pack(push, 1)\n");
    put(to->out, "%s %s {\n", keyword_of(node), node->name);
    for (size_t i = 0; i < node->member_count; i++) {
        const type_member *field = type_member_at(to->types, id, i);
        put_declaration(to, "    ", field->type, field->name);
        put(to->out, field->bits ? " : %" PRIu32 ";\n" : ";\n", field->bits);
    }
    put(to->out, node->flags & TYPE_IS_PACKED ? "};\n#pragma pack(pop)\n" : "};\n");
}

/* Writes what it takes to name a type, or with IS_DEFINED to hold one. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_NEEDS deep */
static void provide(header_writer *to, type_id id, unsigned need, unsigned depth) {
    const type_node *node = type_at(to->types, id);
    if (id < BASIC_TYPE_COUNT || to->done[id] & need || depth > MAX_NEEDS) return;
    if (is_aggregate(node) && (need == IS_DECLARED || !(node->flags & TYPE_IS_COMPLETE))) return;
    /* A typedef may come before its structure, which may need it. */
    if (!is_aggregate(node) && need == IS_DEFINED) provide(to, id, IS_DECLARED, depth + 1);
    to->done[id] |= need;
    bool is_alias = node->kind == TYPE_TYPEDEF || node->kind == TYPE_QUALIFIED;
    provide(to, node->target, node->kind == TYPE_ARRAY ? IS_DEFINED : is_alias ? need : IS_DECLARED, depth + 1);
    for (size_t i = 0; i < node->member_count; i++)
        provide(to, type_member_at(to->types, id, i)->type, is_aggregate(node) ? IS_DEFINED : IS_DECLARED, depth + 1);
    if (is_aggregate(node)) put_aggregate(to, id);
    if (need == IS_DEFINED) return;
    if (node->kind == TYPE_ENUM && node->member_count) put_enumeration(to, id);
    if (node->kind != TYPE_TYPEDEF) return;
    put_declaration(to, "typedef ", node->target, node->name);
    put(to->out, ";\n");
}

ebm_status header_of_types(header_text *out, const ebm_results *results, ebm_error *error) {
    const type_table *types = &results->types;
    header_writer to = {out, types, calloc(types->nodes.count + 1, 1)};
    array_each (node, &types->nodes)
        if (is_aggregate(node)) put(out, "%s %s;\n", keyword_of(node), node->name);
    for (type_id id = 0; to.done && id < types->nodes.count; id++) provide(&to, id, IS_DEFINED, 0);
    free(to.done);
    return to.done && !out->failed ? EBM_OK : fail_memory(error);
}

/* Of static functions or variables with one name, only the first can be declared. */
static void put_symbol(header_text *to, map *names, const type_table *types, type_id type, const char *name) {
    char identifier[MAX_IDENTIFIER + 1], room[MAX_DECLARATION];
    if (!type || !type_spell(room, types, type, results_identifier(identifier, name))) return;
    uint64_t key = hash_bytes(identifier, strlen(identifier), 0);
    bool is_taken = map_get(names, key) != MAP_ABSENT || map_get(&types->names, key) != MAP_ABSENT;
    put(to, "%s%s%s;\n", is_taken ? "// " : "", type_at(types, type)->kind == TYPE_FUNCTION ? "" : "extern ", room);
    map_put(names, key, 0);
}

ebm_status write_header(FILE *stream, const ebm_results *results, const ebm_program *target, ebm_error *error) {
    header_text text = {0};
    map names = {0};
    put(&text, "/* The types, variables and functions that ebm found, for %s. */\n\n",
        cpu_name(target->analysed->loaded.cpu));
    ebm_status status = header_of_types(&text, results, error);
    put(&text, "\n");
    array_each (each, &results->variables) put_symbol(&text, &names, &results->types, each->type, each->shown.name);
    for (size_t i = 0; results->prototypes && i < results->function_count; i++)
        if (results->prototypes[i])
            put_symbol(&text, &names, &results->types, results->prototypes[i], ebm_results_hit(results, i, 0)->name);
    if (text.failed || names.failed) status = fail_memory(error);
    if (status == EBM_OK) fwrite(text.items, 1, text.count, stream);
    array_free(&text);
    map_free(&names);
    return status;
}
