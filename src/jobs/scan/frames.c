/* Inlines callees into a region, nearest first. */
#include "jobs/scan/region.h"

enum { MAX_DEPTH = 6, MAX_INLINED_INSTRUCTIONS = 4000, MAX_CACHED = 512 };

struct kept_graph {
    flow_graph graph;
    uint32_t *same;
    map choices;
};

ebm_status cache_open(graph_cache *out, const program *analysed, ebm_error *error) {
    *out = (graph_cache){.analysed = analysed, .resolver = {.analysed = analysed}};
    return program_tracer_new(&out->tracing, analysed, error);
}

static void cache_clear(graph_cache *cache) {
    array_each (each, &cache->graphs) {
        flow_free(&(*each)->graph);
        free((*each)->same);
        map_free(&(*each)->choices);
        free(*each);
    }
    cache->graphs.count = 0;
    map_clear(&cache->numbers);
}

void cache_close(graph_cache *cache) {
    cache_clear(cache);
    array_free(&cache->graphs);
    map_free(&cache->numbers);
    describer_free(&cache->resolver);
    tracer_free(cache->tracing);
}

static uint32_t find_same(uint32_t *same, uint32_t id) {
    while (same[id] != id) id = same[id] = same[same[id]];
    return id;
}

/* A value that passes through a loop untouched still gets a phi. */
static void drop_idle_phis(uint32_t *same, const flow_graph *graph) {
    enum { MAX_PASSES = 8 };
    uint32_t count = (uint32_t)graph->nodes.count;
    for (uint32_t id = 0; id < count; id++) same[id] = id;
    bool changed = true;
    for (unsigned pass = 0; changed && pass < MAX_PASSES; pass++) {
        changed = false;
        for (uint32_t id = 0; id < count; id++) {
            const flow_node *node = &graph->nodes.items[id];
            if (node->kind != NODE_PHI || same[id] != id) continue;
            uint32_t only = id, others = 0;
            for (uint32_t i = 0; i < node->right; i++) {
                uint32_t incoming = find_same(same, graph->inputs.items[node->left + i]);
                others += incoming != id && incoming != only;
                if (incoming != id) only = incoming;
            }
            if (others == 1) same[id] = only;
            changed |= others == 1;
        }
    }
    for (uint32_t id = 0; id < count; id++) same[id] = find_same(same, id);
}

uint64_t choice_key(uint32_t node, bool other_is_number, int64_t other) {
    return hash_pair((uint64_t)node << 1 | other_is_number, (uint64_t)other);
}

static uint32_t before_widening(const struct kept_graph *kept, uint32_t id) {
    const flow_node *node = &kept->graph.nodes.items[kept->same[id]];
    return kept->same[node->kind == OP_EXTEND && !node->known ? node->left : id];
}

static void list_choices(struct kept_graph *kept) {
    const flow_graph *graph = &kept->graph;
    array_each (node, &graph->nodes) {
        bool is_phi = node->kind == NODE_PHI && node->right == 2;
        if (!is_phi && node->kind != NODE_MAYBE && node->kind != OP_SELECT) continue;
        const uint32_t both[] = {before_widening(kept, is_phi ? graph->inputs.items[node->left] : node->left),
                                 before_widening(kept, is_phi ? graph->inputs.items[node->left + 1] : node->right)};
        for (unsigned i = 0; i < 2; i++) {
            const flow_node *other = &graph->nodes.items[both[!i]];
            bool is_number = other->known == KNOWN_NUMBER;
            map_put(&kept->choices,
                    choice_key(both[i], is_number, is_number ? canonical_number((uint64_t)other->number) : both[!i]),
                    0);
        }
    }
}

/* A tracer keeps the room that its longest function took, and a scan has three. */
static bool renew_tracer(graph_cache *cache) {
    tracer *fresh = NULL;
    if (program_tracer_new(&fresh, cache->analysed, NULL) != EBM_OK) return false;
    tracer_free(cache->tracing);
    cache->tracing = fresh;
    return true;
}

static const struct kept_graph *graph_of(graph_cache *cache, uint32_t function) {
    uint32_t number = map_get(&cache->numbers, function);
    if (number != MAP_ABSENT) return cache->graphs.items[number];
    struct kept_graph *made = calloc(1, sizeof *made);
    if (!made || !array_push(&cache->graphs, made)) {
        free(made);
        return NULL;
    }
    if (!flow_build(&made->graph, cache->tracing, &cache->analysed->loaded, recovered_at(cache->analysed, function)))
        return NULL;
    if (made->graph.instructions.count > MAX_INLINED_INSTRUCTIONS && !renew_tracer(cache)) return NULL;
    made->same = calloc(made->graph.nodes.count + 1, sizeof *made->same);
    if (!made->same) return NULL;
    drop_idle_phis(made->same, &made->graph);
    list_choices(made);
    return !made->choices.failed && map_put(&cache->numbers, function, (uint32_t)cache->graphs.count - 1) ? made : NULL;
}

/* Returns how many instructions it added, which is none if there is no room for them. */
static size_t add_frame(region *built, frame added, size_t room) {
    const struct kept_graph *kept = graph_of(built->cache, added.function);
    built->failed |= !kept;
    if (!kept || !kept->graph.blocks.count || kept->graph.instructions.count > room) return 0;
    added.graph = &kept->graph;
    added.same = kept->same;
    added.choices = &kept->choices;
    added.first_block = (uint32_t)built->children.count;
    for (size_t i = 0; i < kept->graph.blocks.count; i++) array_push(&built->children, NO_FRAME);
    if (built->children.failed || !array_push(&built->frames, added)) return 0;
    if (added.parent != NO_FRAME)
        built->children.items[built->frames.items[added.parent].first_block + added.call] =
            (uint32_t)built->frames.count - 1;
    return kept->graph.instructions.count;
}

static bool is_inlined(const region *built, uint32_t caller, uint32_t function) {
    uint32_t identity = built->callees.identities[function];
    if (identity != MAP_ABSENT && map_get(built->callees.kept, identity) != MAP_ABSENT) return false;
    for (; caller != NO_FRAME; caller = built->frames.items[caller].parent)
        if (built->frames.items[caller].function == function) return false;
    return true;
}

static void add_frames(region *built, uint32_t function) {
    size_t room = MAX_INLINED_INSTRUCTIONS;
    add_frame(built, (frame){.function = function, .parent = NO_FRAME}, SIZE_MAX);
    for (uint32_t number = 0; number < built->frames.count && built->frames.items[number].depth < MAX_DEPTH; number++) {
        const flow_graph *graph = built->frames.items[number].graph;
        for (uint32_t i = 0; i < graph->blocks.count; i++) {
            if (!graph->blocks.items[i].callee) continue;
            reference target = reference_resolve(&built->cache->resolver, graph->blocks.items[i].callee);
            if (target.kind != REFERS_TO_FUNCTION || !is_inlined(built, number, target.function)) continue;
            uint32_t depth = built->frames.items[number].depth + 1;
            size_t used = add_frame(
                built, (frame){.function = target.function, .depth = depth, .parent = number, .call = i}, room);
            room -= used;
        }
    }
}

bool region_build(region *out, uint32_t function) {
    if (out->cache->graphs.count > MAX_CACHED) cache_clear(out->cache);
    add_frames(out, function);
    uint32_t *starts = calloc(out->children.count + 1, sizeof *starts);
    bool has_room = starts && !out->failed && !out->frames.failed && !out->children.failed;
    for (uint32_t number = 0; has_room && number < out->frames.count; number++) {
        const frame *each = &out->frames.items[number];
        for (uint32_t i = 0; i < each->graph->blocks.count; i++) {
            sites_add_block(out, number, i);
            starts[each->first_block + i + 1] = (uint32_t)out->sites.count;
        }
    }
    has_room = has_room && !out->sites.failed && !out->listed.failed && sites_find_neighbours(out, starts);
    free(starts);
    return has_room;
}

void region_free(region *built) {
    array_free(&built->frames);
    array_free(&built->children);
    array_free(&built->sites);
    map_free(&built->listed);
}
