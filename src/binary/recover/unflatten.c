/* Rebuilds the graph of an obfuscated function, and records its events again.
 *
 * The new graph has a node for each block and each key that was last dispatched on when the block is reached. So every
 * key has its own straight path through the dispatcher, and values no longer all meet there. */
#include "binary/recover/unflatten.h"

#include <string.h>

#include "binary/recover/lanes.h"

/* A key passes about as many blocks as the dispatcher's tree is deep. The cap keeps the states within 100 MB. */
enum { NODES_PER_BLOCK = 12, MAX_NODES = 1 << 14, RUNS_PER_NODE = 32 };
/* In events: an opaque global is loaded this near to its multiplication, and the parity is taken this soon after it. */
enum { GLOBAL_REACH = 16, PARITY_REACH = 8 };
/* In events, from a test to the jump that it steers. */
enum { TABLE_REACH = 12 };
/* With fewer keys than this allows, a dispatcher would hardly show in the sentence. */
enum { EVENTS_PER_KEY = 256 };
/* Contexts that are no keys: before the first dispatch, and after one on a value that was not followed. */
enum { NO_KEY, LOST_KEY };

typedef struct {
    block copy; /* whose edges lead to nodes */
    uint32_t original, key;
    bool is_queued, forks;
} node;

typedef struct {
    tracer *tracing;
    lane_machine machine;
    ARRAY(node) nodes;
    ARRAY(lane_state) states; /* on entry, by node */
    ARRAY(uint32_t) queue;
    map by_place;         /* nodes, by key and block */
    map dispatched;       /* keys */
    map dispatchers;      /* the blocks that test them */
    size_t original_arms; /* the nodes' arms follow these */
    bool changes_key;     /* one key is seen to lead to another */
    bool has_label_jumps; /* a table of labels was followed */
    bool is_abandoned, failed;
} rebuilder;

static bool jumps_indirectly(const instruction *last) {
    return last->flow == FLOW_JUMP && last->flags & INSTRUCTION_INDIRECT;
}

static bool is_text(uint32_t number) {
    for (unsigned i = 0; i < 4; i++, number >>= 8)
        if ((uint8_t)number < ' ' || (uint8_t)number > '~') return false;
    return true;
}

/* Masks and limits have few bits set, or few clear. Only one random key in 2,000 has. */
static bool tests_key(const event *each) {
    return each->kind == OP_TEST && each->condition == IF_EQUAL && each->flags & EVENT_HAS_NUMBER &&
           may_be_key((int64_t)each->number) && abs(__builtin_popcount((uint32_t)each->number) - 16) < 10;
}

static bool loads_global(const event *each) {
    return each->kind == OP_LOAD && each->size == 4 && each->flags == EVENT_AT_ADDRESS;
}

static bool is_near_parity(const event *product, const event *end) {
    for (const event *each = product + 1; each < end && each - product <= PARITY_REACH; each++)
        if (each->kind == OP_AND || each->kind == OP_SHIFT_LEFT) return true;
    return false;
}

static bool may_be_opaque_product(const event *each, const event *end) {
    return each->kind == OP_MULTIPLY && !each->flags && !each->left_field && !each->right_field &&
           is_near_parity(each, end);
}

/* Whether an indirect jump's block has a test and then a load from a global array. A switch's test is of its bound. */
static bool may_jump_by_truth(const event *first, const event *jump) {
    if (jump->kind != EVENT_SWITCH && (jump->kind != EVENT_CALL || jump->flags || jump->place)) return false;
    bool loads_entry = false;
    for (const event *each = jump; each > first && jump - each < TABLE_REACH && each->kind != EVENT_BLOCK; each--) {
        loads_entry |= each->kind == OP_LOAD && each->flags & EVENT_INDEXED;
        if (each->kind == OP_TEST)
            return loads_entry && !(each->condition == IF_BELOW && each->flags & EVENT_HAS_NUMBER);
    }
    return false;
}

/* One quick pass, which is all that an ordinary function costs. */
static bool is_suspect(const trace *traced) {
    const event *first = traced->events, *end = first + traced->event_count;
    size_t key_tests = 0, global_loads = 0;
    bool has_product = false, has_limit = false;
    for (const event *each = first; each < end; each++) {
        key_tests += tests_key(each) && !is_text((uint32_t)each->number);
        global_loads += loads_global(each);
        has_product |= global_loads && may_be_opaque_product(each, end);
        has_limit |= each->kind == OP_TEST && each->condition == IF_LESS && each->number == OPAQUE_LIMIT;
        if (may_jump_by_truth(first, each)) return true;
    }
    return key_tests > MAX(1, traced->event_count / EVENTS_PER_KEY) || (global_loads > 1 && has_product && has_limit);
}

static void add_global(lane_machine *machine, uint64_t address) {
    uint64_t initial;
    if (image_read(machine->tracing->loaded, address, 4, &initial) && initial) return;
    for (unsigned i = 0; i < machine->global_count; i++)
        if (machine->globals[i] == address) return;
    if (machine->global_count < MAX_OPAQUE_GLOBALS) machine->globals[machine->global_count++] = address;
}

static void gather_candidates(lane_machine *machine, const trace *traced) {
    const event *events = traced->events;
    size_t count = traced->event_count;
    for (size_t i = 0; i < count; i++) {
        if (tests_key(&events[i])) map_put(&machine->keys, (uint32_t)events[i].number, 0);
        if (!may_be_opaque_product(&events[i], events + count)) continue;
        for (size_t near = i - MIN(i, GLOBAL_REACH); near < MIN(count, i + GLOBAL_REACH); near++)
            if (loads_global(&events[near])) add_global(machine, events[near].place);
    }
}

static uint32_t add_node(rebuilder *builder, uint32_t original, uint32_t key) {
    tracer *tracing = builder->tracing;
    node made = {tracing->blocks.items[original], original, key, false, false};
    made.copy.first_arm = (uint32_t)tracing->arms.count;
    size_t count = builder->nodes.count, arms = tracing->arms.count + made.copy.arm_count + 2 * (size_t)MAX_CHOICES;
    builder->is_abandoned |=
        count >= MIN(MAX_NODES, NODES_PER_BLOCK * tracing->blocks.count) || arms > MAX_FUNCTION_INSTRUCTIONS;
    if (builder->is_abandoned) return NO_BLOCK;
    if (array_resize(&tracing->arms, arms) && array_push(&builder->states, builder->machine.state) &&
        array_push(&builder->nodes, made) &&
        map_put(&builder->by_place, (uint64_t)key << 32 | original, (uint32_t)count))
        return (uint32_t)count;
    builder->is_abandoned = builder->failed = true;
    return NO_BLOCK;
}

/* Returns the node that the machine's state flows into. */
static uint32_t flow_into(rebuilder *builder, uint32_t original, uint32_t key) {
    if (original == NO_BLOCK || builder->is_abandoned) return NO_BLOCK;
    uint32_t index = map_get(&builder->by_place, (uint64_t)key << 32 | original);
    if (index == MAP_ABSENT)
        index = add_node(builder, original, key);
    else if (!lanes_merge(&builder->machine, &builder->states.items[index], &builder->machine.state))
        return index;
    if (index != NO_BLOCK && !builder->nodes.items[index].is_queued)
        builder->nodes.items[index].is_queued = array_push(&builder->queue, index);
    return index;
}

/* The first edge of a jump that stays in the function is the one taken, and the others are arms. */
static void add_edge(rebuilder *builder, node *from, uint32_t to, bool stays) {
    block *copy = &from->copy;
    table_arm *arms = builder->tracing->arms.items + copy->first_arm;
    if (to == NO_BLOCK || to == copy->taken) return;
    if (stays && copy->taken == NO_BLOCK)
        copy->taken = to;
    else
        arms[copy->arm_count++] = (table_arm){.from = UINT64_MAX, .block = to};
}

static void keep_edges(rebuilder *builder, node *from, const block *original, uint32_t key) {
    const instruction *last = block_last(builder->tracing, original);
    if (map_get(&builder->dispatchers, from->original) != MAP_ABSENT && !builder->machine.choice_count) key = LOST_KEY;
    /* What such a jump leads to would be left out. */
    builder->is_abandoned |= jumps_indirectly(last) && !original->arm_count && !original->is_frameless;
    from->forks = original->arm_count || last->flags & INSTRUCTION_CONDITIONAL;
    from->copy.next = original->falls ? flow_into(builder, original->next, key) : NO_BLOCK;
    add_edge(builder, from, flow_into(builder, original->taken, key), true);
    for (uint32_t i = 0; i < original->arm_count && !builder->machine.choice; i++)
        add_edge(builder, from, flow_into(builder, graph_successor(builder->tracing, original, 2 + i), key), false);
}

/* Adds the edges that a node has with the machine's choice of key. */
static void run_choice(rebuilder *builder, node *from) {
    lane_machine *machine = &builder->machine;
    const block *original = &builder->tracing->blocks.items[from->original];
    const instruction *last = block_last(builder->tracing, original);
    lanes_run_block(machine, original, false);
    uint32_t key = machine->choice_count ? machine->dispatched : from->key;
    if (machine->choice_count) {
        map_put(&builder->dispatched, key, 0);
        map_put(&builder->dispatchers, from->original, 0);
        builder->changes_key |= from->key > LOST_KEY && from->key != key;
    }
    bool is_conditional = last->flags & INSTRUCTION_CONDITIONAL;
    uint32_t targets[2] = {NO_BLOCK, NO_BLOCK};
    for (unsigned lane = 0; lane < 2 && jumps_indirectly(last) && !is_conditional; lane++)
        targets[lane] = lanes_jump_target(machine, original, lane);
    if (is_conditional && machine->outcome.is_fake && last->flow != FLOW_CALL && !jumps_indirectly(last)) {
        uint32_t to = machine->outcome.lanes[0] ? original->taken : original->next;
        add_edge(builder, from, flow_into(builder, to, key), original->taken != NO_BLOCK);
    } else if (targets[0] != NO_BLOCK && targets[1] != NO_BLOCK) {
        builder->has_label_jumps |= targets[0] != targets[1];
        for (unsigned lane = 0; lane < 2; lane++) add_edge(builder, from, flow_into(builder, targets[lane], key), true);
    } else {
        /* Only one edge can fall through. */
        if (from->copy.next != NO_BLOCK) add_edge(builder, from, from->copy.next, false);
        keep_edges(builder, from, original, key);
    }
}

static void run_node(rebuilder *builder, uint32_t index) {
    lane_machine *machine = &builder->machine;
    builder->nodes.items[index].is_queued = false;
    node from = builder->nodes.items[index];
    from.copy.next = from.copy.taken = NO_BLOCK;
    from.copy.arm_count = 0;
    from.forks = false;
    for (machine->choice = 0; !machine->choice || machine->choice < machine->choice_count; machine->choice++) {
        machine->state = builder->states.items[index];
        run_choice(builder, &from);
    }
    machine->choice = 0;
    from.forks |= from.copy.arm_count > 0;
    from.is_queued = builder->nodes.items[index].is_queued;
    builder->nodes.items[index] = from;
}

static bool walk(rebuilder *builder) {
    builder->nodes.count = builder->states.count = builder->queue.count = 0;
    builder->tracing->arms.count = builder->original_arms;
    map_clear(&builder->by_place);
    map_clear(&builder->dispatched);
    map_clear(&builder->dispatchers);
    builder->has_label_jumps = false;
    builder->machine.sets.count = 0;
    map_clear(&builder->machine.sets_by_hash);
    lanes_enter(&builder->machine);
    flow_into(builder, builder->tracing->entry_block, NO_KEY);
    for (size_t i = 0; i < builder->queue.count && !builder->is_abandoned; i++) {
        run_node(builder, builder->queue.items[i]);
        builder->is_abandoned |= i > RUNS_PER_NODE * builder->nodes.count;
    }
    return !builder->is_abandoned && !builder->queue.failed;
}

/* Keeps the candidates that were dispatched on, unless they are a programmer's states: letters, or numbers in a row. */
static void settle_keys(rebuilder *builder, const trace *traced) {
    map *keys = &builder->machine.keys;
    bool is_dispatcher = builder->changes_key && 2 * builder->dispatched.count > keys->count, are_text = true;
    uint32_t lowest = UINT32_MAX, highest = 0;
    map_clear(keys);
    for (const event *each = traced->events; each < traced->events + traced->event_count; each++) {
        uint32_t key = (uint32_t)each->number;
        if (!tests_key(each) || map_get(&builder->dispatched, key) == MAP_ABSENT) continue;
        map_put(keys, key, 0);
        map_put(keys, KEY_HALF | (uint16_t)key, 0);
        are_text &= is_text(key);
        lowest = MIN(lowest, key);
        highest = MAX(highest, key);
    }
    if (!is_dispatcher || are_text || !may_be_key(highest - lowest)) map_clear(keys);
}

/* Keeps the candidates that play a part in the predicate, if both parts are played. */
static void settle_globals(lane_machine *machine) {
    uint32_t opaque =
        machine->squared && machine->compared & ~machine->squared ? machine->squared | machine->compared : 0;
    unsigned kept = 0;
    for (unsigned i = 0; i < machine->global_count; i++)
        if (opaque >> i & 1) machine->globals[kept++] = machine->globals[i];
    machine->global_count = kept;
    machine->trusted = UINT32_MAX;
}

/* Makes the nodes the tracer's blocks. Each is a label, so that the events of each start with an EVENT_BLOCK. */
static bool adopt_nodes(rebuilder *builder) {
    tracer *tracing = builder->tracing;
    for (size_t i = 0; i < builder->nodes.count; i++) {
        builder->machine.state = builder->states.items[i];
        lanes_run_block(&builder->machine, &builder->nodes.items[i].copy, true);
    }
    if (!array_resize(&tracing->blocks, builder->nodes.count)) return false;
    block *blocks = tracing->blocks.items;
    for (size_t i = 0; i < builder->nodes.count; i++) {
        const block *copy = &builder->nodes.items[i].copy;
        blocks[i] = (block){.address = copy->address,
                            .first = copy->first,
                            .count = copy->count,
                            .next = copy->next,
                            .taken = copy->taken,
                            .first_arm = copy->first_arm,
                            .arm_count = copy->arm_count,
                            .predecessors = !i,
                            .rank = NO_BLOCK,
                            .is_label = true};
    }
    array_each (from, &tracing->blocks)
        for (uint32_t edge = 0; edge < 2 + from->arm_count; edge++) {
            uint32_t to = graph_successor(tracing, from, edge);
            if (to != NO_BLOCK) blocks[to].predecessors++;
        }
    tracing->block_of.items[blocks->first] = 0;
    return true;
}

/* Writes the nodes' events with each node before those that it leads to, and each original block once. */
static size_t copy_events(event *out, uint32_t *starts, rebuilder *builder) {
    const tracer *tracing = builder->tracing;
    const event *events = tracing->cpu.events.items, *end = events + tracing->cpu.events.count;
    const block *blocks = tracing->blocks.items;
    for (size_t i = 0, index = 0; i < tracing->cpu.events.count; i++) {
        if (events[i].kind != EVENT_BLOCK) continue;
        while (!blocks[index].reached) index++;
        starts[index++] = (uint32_t)i;
    }
    size_t count = 0;
    const node *before = NULL;
    map_clear(&builder->by_place);
    array_each (index, &tracing->order) {
        if (!blocks[*index].reached) continue;
        const node *current = &builder->nodes.items[*index];
        bool continues = before && !before->forks && blocks[*index].predecessors == 1 &&
                         (before->copy.next == *index || before->copy.taken == *index);
        if (!continues) out[count++] = events[starts[*index]];
        before = current;
        if (map_get(&builder->by_place, current->original) != MAP_ABSENT) continue;
        map_put(&builder->by_place, current->original, 0);
        for (const event *each = events + starts[*index] + 1; each < end && each->kind != EVENT_BLOCK; each++)
            out[count++] = *each;
    }
    return count;
}

static bool replace_events(trace *traced, rebuilder *builder) {
    size_t links_size = traced->link_count * sizeof(trace_link), data_size = traced->data_count * sizeof(image_range);
    event *events = malloc(builder->tracing->cpu.events.count * sizeof(event) + links_size + data_size + 1);
    uint32_t *starts = calloc(builder->nodes.count + 1, sizeof *starts);
    if (!events || !starts) {
        free(events);
        free(starts);
        return false;
    }
    traced->event_count = copy_events(events, starts, builder);
    traced->links = memcpy(events + traced->event_count, traced->links, links_size);
    traced->data = memcpy(traced->links + traced->link_count, traced->data, data_size);
    free(traced->events);
    free(starts);
    traced->events = events;
    return true;
}

/* Recovery does not trust writable tables, so their labels may lie within blocks. */
static void start_blocks_at_labels(tracer *tracing, const trace *traced) {
    unsigned word = tracing->cpu.word;
    for (const event *each = traced->events; each < traced->events + traced->event_count; each++) {
        if (each->kind != OP_LOAD || each->size != word || !(each->flags & EVENT_AT_ADDRESS)) continue;
        uint64_t label;
        for (unsigned i = 0; i < 2 && image_read(tracing->loaded, each->place + (uint64_t)i * word, word, &label);
             i++) {
            if (!territory_end(tracing, label) || label % tracing->cpu.abi.alignment > tracing->mode_mask) break;
            label = (label & ~tracing->mode_mask) | (tracing->request.entry & tracing->mode_mask);
            if (graph_block_at(tracing, label) == NO_BLOCK && array_push(&tracing->roots, label))
                array_push(&tracing->pending, label);
        }
    }
    if (!tracing->pending.count) return;
    graph_explore(tracing);
    graph_build_blocks(tracing);
    propagate(tracing);
    tracing->entry_block = tracing->blocks.count ? graph_block_at(tracing, tracing->request.entry) : NO_BLOCK;
}

/* The first walk finds which candidates are the obfuscator's, and the second relies on them. */
static bool rebuild(trace *traced, rebuilder *builder) {
    lane_machine *machine = &builder->machine;
    machine->tracing = builder->tracing;
    if (tracer_block_count(builder->tracing)) start_blocks_at_labels(builder->tracing, traced);
    if (tracer_has_failed(builder->tracing)) return false;
    builder->original_arms = builder->tracing->arms.count;
    gather_candidates(machine, traced);
    if (!tracer_block_count(builder->tracing) || !walk(builder)) return true;
    settle_keys(builder, traced);
    settle_globals(machine);
    if (!(machine->keys.count || machine->global_count || builder->has_label_jumps) || !walk(builder)) return true;
    if (!adopt_nodes(builder)) return false;
    propagate(builder->tracing);
    return !tracer_has_failed(builder->tracing) && replace_events(traced, builder);
}

bool unflatten(trace *traced, const trace_request *request, const image *loaded, const map *known) {
    if (!is_suspect(traced)) return true;
    rebuilder *builder = calloc(1, sizeof *builder);
    if (!builder) return false;
    trace again = {0};
    bool done = tracer_new(&builder->tracing, loaded, known, NULL) == EBM_OK &&
                tracer_run(builder->tracing, &again, request) && rebuild(traced, builder) && !builder->failed &&
                !builder->queue.failed && !builder->by_place.failed && !builder->dispatched.failed &&
                !builder->dispatchers.failed && !builder->machine.keys.failed && !builder->machine.sets.failed &&
                !builder->machine.sets_by_hash.failed;
    trace_free(&again);
    tracer_free(builder->tracing);
    array_free(&builder->nodes);
    array_free(&builder->states);
    array_free(&builder->queue);
    map_free(&builder->by_place);
    map_free(&builder->dispatched);
    map_free(&builder->dispatchers);
    map_free(&builder->machine.keys);
    array_free(&builder->machine.sets);
    map_free(&builder->machine.sets_by_hash);
    free(builder);
    return done;
}
