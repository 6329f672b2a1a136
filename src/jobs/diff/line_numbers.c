/* Finds the constants that may be `__LINE__`: those that are only passed to calls, and there come after a string. */
#include <ctype.h>
#include <string.h>

#include "jobs/diff/comparison.h"
#include "jobs/diff/essence.h"

enum { MAX_LINE = 1 << 18 };
#define OTHER_USE (MAP_ABSENT - 1)

/* Where the name of a source file ends in a string, or NULL. */
static const char *past_source_name(const char *string) {
    static const char *const endings[] = {"c", "h", "cc", "hh", "cpp", "hpp", "cxx", "inc", "inl", "tcc", "y", "l"};
    for (const char *dot = string; (dot = strchr(dot, '.')); dot++) {
        size_t length = strcspn(dot + 1, ":");
        for (size_t i = 0; dot > string && i < COUNT_OF(endings); i++)
            if (length == strlen(endings[i]) && memcmp(dot + 1, endings[i], length) == 0) return dot + 1 + length;
    }
    return NULL;
}

uint64_t hash_without_line(const char *string) {
    const char *colon = past_source_name(string);
    if (!colon || !*colon || !isdigit((unsigned char)colon[1])) return 0;
    const char *rest = colon + 1 + strspn(colon + 1, "0123456789");
    return hash_bytes(rest, strlen(rest), hash_bytes(string, (size_t)(colon - string), 0)) | 1;
}

typedef struct {
    const flow_graph *graph;
    describer *resolver;
    map *uses;
    ARRAY(uint32_t) pending;
} use_finder;

static void push_choices(use_finder *find, const flow_node *node) {
    for (uint32_t i = 0; node->kind == NODE_PHI && i < node->right; i++)
        array_push(&find->pending, find->graph->inputs.items[node->left + i]);
    if (node->kind == NODE_MAYBE) array_push(&find->pending, node->left);
    if (node->kind == NODE_MAYBE) array_push(&find->pending, node->right);
}

/* Gives a use to a node and to all that may stand for it. A second use of another kind makes it OTHER_USE. */
static void add_use(use_finder *find, uint32_t id, uint32_t use) {
    for (array_push(&find->pending, id); find->pending.count;) {
        id = find->pending.items[--find->pending.count];
        uint32_t had = map_get(find->uses, id);
        bool agrees = had == MAP_ABSENT || (use != OTHER_USE && (had == USE_IS_FRAME) == (use == USE_IS_FRAME));
        if (had == OTHER_USE || (had != MAP_ABSENT && agrees)) continue;
        if (map_put(find->uses, id, agrees ? use : OTHER_USE)) push_choices(find, &find->graph->nodes.items[id]);
    }
}

/* The string that a node stands for, or else one of those that it chooses among, or NULL. */
static const char *string_of(const use_finder *find, uint32_t id) {
    const flow_node *node = &find->graph->nodes.items[id];
    if (node->kind == NODE_PHI && !node->known && node->right)
        node = &find->graph->nodes.items[find->graph->inputs.items[node->left]];
    if (node->known != KNOWN_NUMBER) return NULL;
    reference target = target_at(find->resolver, flow_word(find->graph, node->number));
    return target.kind == REFERS_TO_STRING ? target.name : NULL;
}

static void add_arguments(use_finder *find, const flow_block *caller) {
    reference callee = caller->callee ? reference_resolve(find->resolver, caller->callee) : (reference){0};
    bool asserts = import_is(callee.known, IMPORT_ASSERTION), has_string = false, follows_file = false;
    uint64_t identity = callee.kind == REFERS_TO_IMPORT ? hash_string(callee.name) : callee.function;
    for (uint32_t i = 0; i < caller->argument_count; i++) {
        const char *string = string_of(find, caller->arguments[i]);
        uint32_t use = asserts || follows_file ? USE_IS_LINE
                       : has_string            ? (uint32_t)hash_pair(identity, i) >> 1 | 4
                                               : OTHER_USE;
        add_use(find, caller->arguments[i], use);
        const char *end = string ? past_source_name(string) : NULL;
        follows_file = end && !*end;
        has_string |= string != NULL;
    }
}

bool line_numbers_find(map *line_uses, const flow_graph *graph, describer *resolver) {
    map uses = {0};
    use_finder find = {graph, resolver, &uses, {0}};
    const flow_node *nodes = graph->nodes.items;
    array_each (each, &graph->blocks) {
        if (each->calls) add_arguments(&find, each);
        if (each->returns) add_use(&find, each->result, OTHER_USE);
    }
    for (size_t i = 0; i < graph->effects.count; i++) {
        const flow_node *node = &nodes[effect_node(i)];
        if (node->kind >= OP_EFFECT_COUNT) continue;
        add_use(&find, node->left, OTHER_USE);
        if (node->kind != OP_STORE || nodes[node->left].known != KNOWN_STACK)
            add_use(&find, node->right, node->known == KNOWN_STACK ? USE_IS_FRAME : OTHER_USE);
    }
    for (size_t i = 0; i < graph->effects.count; i++) {
        const flow_node *node = &nodes[effect_node(i)];
        uint32_t use = map_get(&uses, effect_node(i));
        if (use < OTHER_USE && node->known == KNOWN_NUMBER && !node->is_address && node->number > 0 &&
            node->number < MAX_LINE)
            map_put(line_uses, effect_node(i), use);
    }
    bool failed = uses.failed || find.pending.failed || line_uses->failed;
    map_free(&uses);
    array_free(&find.pending);
    return !failed;
}
