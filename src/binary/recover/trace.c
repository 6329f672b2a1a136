/* Traces one function, from its entry to its events. */
#include <string.h>

#include "binary/recover/tracer.h"

/* Each round may find tables or holes that the one before could not see. */
enum { MAX_ROUNDS = 32 };

ebm_status tracer_new(tracer **out, const image *loaded, const map *known, ebm_error *error) {
    tracer *tracing = calloc(1, sizeof *tracing);
    if (!tracing) return fail_memory(error);
    tracing->loaded = loaded;
    tracing->known = known;
    state_init(&tracing->cpu, loaded);
    tracing->mode_mask = tracing->cpu.abi.mode_mask;
    ebm_status status = decoder_new(&tracing->lifter, loaded, error);
    if (status == EBM_OK)
        *out = tracing;
    else
        tracer_free(tracing);
    return status;
}

/* Applies an action to every array and map of a tracer. */
#define EACH_ARRAY(action)                                                                                             \
    action(instructions) action(sorted) action(runs) action(effects) action(pending) action(roots) action(arms)        \
        action(blocks) action(block_of) action(states) action(links) action(far_arms) action(splices) action(stubs)    \
            action(stub_effects) action(order) action(visits) action(queued)
#define EACH_MAP(action)                                                                                               \
    action(decoded) action(resolved) action(rooted) action(tables) action(stub_index) action(shared)

void tracer_free(tracer *tracing) {
    if (!tracing) return;
#define FREE_ARRAY(name) array_free(&tracing->name);
#define FREE_MAP(name) map_free(&tracing->name);
    EACH_ARRAY(FREE_ARRAY)
    EACH_MAP(FREE_MAP)
    state_free(&tracing->cpu);
    decoder_free(tracing->lifter);
    free(tracing);
}

bool tracer_has_failed(const tracer *tracing) {
#define OR_FAILED(name) || tracing->name.failed
    return state_failed(&tracing->cpu) EACH_ARRAY(OR_FAILED) EACH_MAP(OR_FAILED);
}

decoder *tracer_decoder(tracer *tracing) {
    return tracing->lifter;
}

bool tracer_knows(const tracer *tracing, uint64_t address, unsigned fact) {
    uint32_t known = map_get(tracing->known, address & ~tracing->mode_mask);
    return known != MAP_ABSENT && known & fact;
}

static void begin(tracer *tracing) {
    tracing->instructions.count = tracing->effects.count = tracing->pending.count = tracing->roots.count = 0;
    tracing->arms.count = tracing->far_arms.count = tracing->splices.count = tracing->cpu.data_ranges.count = 0;
    map_clear(&tracing->decoded);
    map_clear(&tracing->resolved);
    map_clear(&tracing->rooted);
    map_clear(&tracing->tables);
    map_clear(&tracing->cpu.data);
    const image *loaded = tracing->loaded;
    for (size_t i = array_lower_bound(&loaded->data_in_code, tracing->start);
         i < loaded->data_in_code.count && loaded->data_in_code.items[i].address < tracing->request.own_end; i++)
        state_mark_data(&tracing->cpu, loaded->data_in_code.items[i].address,
                        MIN(loaded->data_in_code.items[i].size, MAX_FUNCTION_INSTRUCTIONS));
    array_push(&tracing->pending, tracing->request.entry);
}

static bool has_arm_before(const tracer *tracing, size_t first, uint64_t limit) {
    for (size_t i = first; i < tracing->arms.count; i++)
        if (MIN(tracing->arms.items[i].from, tracing->arms.items[i].to) < limit) return true;
    return false;
}

static void follow(tracer *tracing) {
    trace_request *request = &tracing->request;
    bool is_measured = request->own_end >= request->limit;
    begin(tracing);
    for (unsigned round = 1;; round++) {
        graph_explore(tracing);
        graph_build_blocks(tracing);
        size_t known_arms = tracing->arms.count;
        propagate(tracing);
        tracing->effort += tracing->instructions.count;
        if (round == MAX_ROUNDS || tracer_has_failed(tracing)) return;
        uint64_t cut = is_measured ? 0 : extent_find_cut(tracing);
        /* The tables of the code beyond a cut are not worth following. */
        if (cut && !has_arm_before(tracing, known_arms, cut)) {
            request->limit = cut;
            begin(tracing);
            continue;
        }
        if (tracing->pending.count) continue;
        if (!is_measured) request->own_end = extent_end(tracing);
        is_measured = true;
        extent_queue_holes(tracing);
        if (!tracing->pending.count) return;
    }
}

static void *append(char **cursor, const void *items, size_t size) {
    void *copy = *cursor;
    if (size) memcpy(copy, items, size);
    *cursor += size;
    return copy;
}

bool tracer_run(tracer *tracing, trace *out, const trace_request *request) {
    trace_free(out);
    tracing->request = *request;
    tracing->start = request->entry & ~tracing->mode_mask;
    tracing->effort = 0;
    tracing->entry_block = NO_BLOCK;
    follow(tracing);
    array_each (arm, &tracing->far_arms) array_push(&tracing->links, *arm);
    splice_add_links(tracing);

    trace found = tracing->found;
    found.effort = tracing->effort;
    found.end = extent_end(tracing);
    found.stub_end = stubs_at(tracing, request->entry).end;
    found.event_count = tracing->cpu.events.count;
    found.link_count = tracing->links.count;
    found.data_count = tracing->cpu.data_ranges.count;
    size_t events_size = found.event_count * sizeof(event), links_size = found.link_count * sizeof(trace_link),
           data_size = found.data_count * sizeof(image_range);
    char *cursor = tracer_has_failed(tracing) ? NULL : malloc(events_size + links_size + data_size + 1);
    if (!cursor) return false;
    found.events = append(&cursor, tracing->cpu.events.items, events_size);
    found.links = append(&cursor, tracing->links.items, links_size);
    found.data = append(&cursor, tracing->cpu.data_ranges.items, data_size);
    *out = found;
    if (tracing->blocks.count) tracing->entry_block = graph_block_at(tracing, request->entry);
    return true;
}

void trace_free(trace *finished) {
    free(finished->events);
    *finished = (trace){0};
}

uint32_t tracer_block_count(const tracer *tracing) {
    return tracing->entry_block == NO_BLOCK ? 0 : (uint32_t)tracing->blocks.count;
}

traced_block tracer_block(const tracer *tracing, uint32_t number) {
    const block *each = block_in_order(tracing, tracing->entry_block, number);
    return (traced_block){tracing->instructions.items + each->first, tracing->effects.items,
                          each->reached ? each->count : 0, each->arm_count, each->is_label};
}

uint32_t tracer_successor(const tracer *tracing, uint32_t number, uint32_t edge) {
    const block *from = block_in_order(tracing, tracing->entry_block, number);
    uint32_t to = from->falls ? from->next : NO_BLOCK, entry = tracing->entry_block;
    if (edge == from->arm_count) to = from->taken;
    if (edge < from->arm_count) to = tracing->arms.items[from->first_arm + edge].block;
    return to == NO_BLOCK ? NO_BLOCK : to - entry + (to < entry ? (uint32_t)tracing->blocks.count : 0);
}

unsigned tracer_peek(tracer *tracing, uint64_t address, uint64_t limit, unsigned *length) {
    effect effects[MAX_EFFECTS];
    instruction found;
    *length = decode_at(tracing, &found, effects, address, limit) ? found.length : 0;
    return *length ? found.flags : 0;
}
