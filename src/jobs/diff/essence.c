/* Runs a function on hashes in place of values. A copy passes a hash on, so the names of registers leave no trace. The
 * stores, calls and branches so far are one more value, the history, so neither do the places of blocks.
 *
 * Effects are rough, so each hash also takes in its instruction's text. Whatever is in doubt goes into the hash: the
 * worst that can come of that is a change that is listed when it need not be. */
#include "jobs/diff/essence.h"

#include <string.h>

#include "jobs/diff/comparison.h"

/* Each sweep goes once more round every loop. One that comes before them only finds where registers are saved. */
enum { SWEEPS = 3, MAX_SAVES = 64, MAX_PENDING = 32 };
/* A register's value on entry is its name. These tell other hashes apart. */
enum { IS_NUMBER = REG_LIMIT, IS_ADDRESS, IS_LOCAL, IS_SAVED, IS_STALE, IS_RESULT };

typedef struct {
    uint64_t history; /* 0 until its block has run */
    uint64_t idle;    /* the registers that were written since the last call, and not read */
    uint64_t values[REG_LIMIT];
} hashed_state;

typedef struct {
    uint64_t base; /* its hash, or 0 for the stack */
    int64_t start, end;
    uint64_t value;
} hashed_access;

typedef struct {
    essence *out;
    const line_maker *maker;
    const flow_graph *graph;
    describer *resolver;
    bool loosens_offsets;
    map line_uses, key_counts;
    hashed_state now, *ends; /* (blocks) */
    uint32_t *first_lines;   /* (blocks + 1) */
    uint64_t written, kept;  /* registers: written in this block; to be left as they were found */
    struct {
        int64_t offset;
        uint64_t value;
    } saves[MAX_SAVES];
    hashed_access pending[MAX_PENDING]; /* the stores that are not yet in the history, as their order may not matter */
    unsigned save_count, pending_count;
    uint64_t last_test, tests; /* of this block */
} hasher;

/* Yields the hash that stands for the item. Those with one key are told apart by their order. */
static uint64_t loosen(hasher *run, loose_item item) {
    uint64_t key = hash_pair(item.key, item.kind);
    uint32_t count = map_get(&run->key_counts, key) + 1;
    map_put(&run->key_counts, key, count);
    item.key = hash_pair(key, count);
    array_push(&run->out->loose, item);
    return item.key;
}

static uint64_t loosen_reference(hasher *run, code_reference to) {
    reference target = to.use == USE_ADDRESS ? target_at(run->resolver, to.address) : (reference){0};
    uint64_t key = target.kind == REFERS_TO_STRING ? hash_without_line(target.name) : 0;
    if (!key) key = outline_reference_of(run->resolver, to, to.use).key;
    return loosen(run, (loose_item){.key = key, .to = to, .kind = LOOSE_REFERENCE});
}

/* Locals are measured as if no register were saved. So saving more, or elsewhere, moves none, but a longer buffer does.
 */
static uint64_t hash_local(const hasher *run, int64_t offset) {
    int64_t word = run->graph->loaded->cpu.pointer_size;
    /* A call that pushes its return address saves that, and leaves the stack one word short of alignment. */
    int64_t pushed = run->graph->abi.link ? 0 : word, low = -pushed, high = pushed ? 0 : INT32_MIN;
    for (unsigned i = 0; i < run->save_count; i++) {
        if (run->saves[i].offset >= 0) continue;
        low = MIN(low, run->saves[i].offset - pushed);
        high = MAX(high, run->saves[i].offset - pushed + word);
    }
    offset -= pushed;
    low &= -2 * word;
    high = MAX(low, (high + word) & -2 * word);
    if (offset >= low && offset < high) return hash_pair(IS_SAVED, (uint64_t)(high - offset));
    return hash_pair(IS_LOCAL, (uint64_t)(offset < low ? offset + (high - low) : offset));
}

/* Whether an access of the stack saves a register for the caller or restores it, in which case `value` is its value. */
static bool passes_saved(hasher *run, const effect *step, int64_t offset, uint64_t *value) {
    if (step->size != run->graph->loaded->cpu.pointer_size) return false;
    for (unsigned i = 0; i < run->save_count; i++) {
        if (run->saves[i].offset != offset || (step->operation == OP_STORE && run->saves[i].value != *value)) continue;
        *value = run->saves[i].value;
        return true;
    }
    if (step->operation != OP_STORE || *value >= REG_LIMIT || !(run->kept & REG_BIT(*value)) ||
        run->save_count == MAX_SAVES)
        return false;
    run->saves[run->save_count].offset = offset;
    run->saves[run->save_count++].value = *value;
    return true;
}

static uint64_t take(hasher *run, reg name) {
    run->now.idle &= ~REG_BIT(name);
    return run->now.values[name];
}

static void record(hasher *run, uint64_t happening) {
    run->now.history = hash_pair(run->now.history, happening) | 1;
}

static void record_stores(hasher *run) {
    uint64_t sum = 0;
    while (run->pending_count) sum += run->pending[--run->pending_count].value;
    if (sum) record(run, sum);
}

/* The stores that an access may meet. One through a pointer is taken not to meet one that names a local. */
static uint64_t hash_memory(const hasher *run, hashed_access place) {
    uint64_t sum = run->now.history;
    for (const hashed_access *each = run->pending; each < run->pending + run->pending_count; each++)
        if (each->base == place.base ? each->start < place.end && place.start < each->end : each->base && place.base)
            sum += each->value;
    return sum;
}

static void record_registers(hasher *run, uint64_t names) {
    for (unsigned name = REG_LINK; name < REG_LIMIT; name++)
        if (names & REG_BIT(name)) record(run, hash_pair(name, run->now.values[name]));
}

/* All floating-point and vector registers are one value, so their names and the order of their uses count. */
static bool touches_floats(const effect *step) {
    return step->out == REG_FLOAT || step->left == REG_FLOAT || step->right == REG_FLOAT;
}

static bool is_stack(const hasher *run, const flow_node *node) {
    return flow_is_access(node) && run->graph->nodes.items[node->left].known == KNOWN_STACK;
}

static bool has_loose_offset(const hasher *run, uint32_t index) {
    const effect *step = &run->graph->effects.items[index];
    const flow_node *node = &run->graph->nodes.items[effect_node(index)];
    bool has_offset = step->operation == OP_LOAD || step->operation == OP_STORE ||
                      (step->operation == OP_ADD && step->right == REG_IMMEDIATE);
    return run->loosens_offsets && has_offset && !node->known && !is_stack(run, node);
}

/* The text of a line, less what its effects say better. */
static uint64_t hash_text(const hasher *run, const code_line *line) {
    unsigned omitted = line->omitted | OMIT_REGISTERS, numbers = 0;
    for (uint32_t i = line->first_effect; i < line->first_effect + line->effect_count; i++) {
        const effect *step = &run->graph->effects.items[i];
        const flow_node *node = &run->graph->nodes.items[effect_node(i)];
        if (step->operation >= OP_BLOCK) return line->key;
        if (touches_floats(step)) omitted |= HAS_FLOATS;
        if (is_stack(run, node) || node->known == KNOWN_STACK || has_loose_offset(run, i) ||
            map_get(&run->line_uses, effect_node(i)) != MAP_ABSENT)
            numbers = OMIT_OFFSET | OMIT_NUMBER;
    }
    return text_hash(line->text, omitted | (omitted & HAS_FLOATS ? numbers & OMIT_OFFSET : numbers));
}

static uint64_t hash_constant(hasher *run, uint32_t id) {
    const flow_node *node = &run->graph->nodes.items[id];
    const node_note *note = &run->maker->found.notes.items[id];
    uint32_t use = map_get(&run->line_uses, id);
    if (use == USE_IS_FRAME) return IS_LOCAL;
    uint64_t value = use != MAP_ABSENT
                         ? loosen(run, (loose_item){.number = node->number, .use = use, .kind = LOOSE_LINE})
                     : !(note->marks & MARK_MOVES) ? hash_pair(IS_NUMBER, flow_word(run->graph, node->number))
                     : note->reference.use         ? loosen_reference(run, note->reference)
                                                   : IS_ADDRESS;
    if (value != IS_ADDRESS) run->out->hash += value;
    return value;
}

static uint64_t hash_operation(hasher *run, uint32_t index, uint64_t form, uint64_t left, uint64_t right) {
    const effect *step = &run->graph->effects.items[index];
    const flow_node *node = &run->graph->nodes.items[effect_node(index)];
    const node_note *note = &run->maker->found.notes.items[effect_node(index)];
    uint64_t number = (uint64_t)step->immediate;
    hashed_access place = {.base = is_stack(run, node) ? 0 : left | 1, .start = (int32_t)node->offset};
    if (!place.base) place.start += run->graph->nodes.items[node->left].number;
    place.end = place.start + step->size;
    if (!place.base)
        left = hash_local(run, place.start), number = 0;
    else if (note->marks & (MARK_MOVES | MARK_PLACE_MOVES))
        number = 0;
    else if (has_loose_offset(run, index))
        number =
            loosen(run, (loose_item){.number = step->immediate, .use = flow_is_access(node), .kind = LOOSE_OFFSET});
    if (note->reference.use) number = loosen_reference(run, note->reference);
    bool is_rough = step->operation >= OP_BLOCK, is_float = touches_floats(step);
    if (is_rough || run->pending_count == MAX_PENDING) record_stores(run);
    uint64_t context = flow_is_access(node)           ? hash_memory(run, place)
                       : step->operation == OP_SELECT ? run->last_test
                       : step->operation == OP_CARRY  ? run->now.values[REG_FLAGS]
                                                      : 0;
    uint64_t parts[] = {form, step->operation, step->size, number,
                        left, right,           context,    is_float ? run->now.values[REG_FLOAT] : 0};
    place.value = hash_bytes(parts, sizeof parts, 0);
    run->out->hash += place.value;
    if (is_float) run->now.values[REG_FLOAT] = place.value;
    if (step->operation == OP_STORE) run->pending[run->pending_count++] = place;
    if (step->operation == OP_TEST && step->out <= REG_FLOAT) run->tests += run->last_test = place.value;
    /* Such an instruction may read any register, and do anything. */
    if (is_rough) record(run, place.value);
    if (is_rough) record_registers(run, run->now.idle & run->written);
    return place.value;
}

static void run_effect(hasher *run, uint32_t index, uint64_t form) {
    const effect *step = &run->graph->effects.items[index];
    const flow_node *nodes = run->graph->nodes.items, *node = &nodes[effect_node(index)];
    uint64_t left = take(run, step->left), right = take(run, step->right), value = right;
    int64_t offset = nodes[node->left].number + (int32_t)node->offset;
    bool is_copy = step->operation == OP_MOVE && step->right > REG_FLOAT && step->out > REG_FLOAT &&
                   step->size >= run->graph->loaded->cpu.pointer_size &&
                   (step->out < REG_FLAGS || step->out >= REG_LINK);
    if (step->operation == OP_XOR && step->left == step->right) left = right = 0;
    bool is_frame = node->known == KNOWN_STACK || is_stack(run, node);
    if (is_frame) run->out->frame += hash_pair(step->operation, (uint64_t)(node->known ? node->number : offset));
    if (node->known == KNOWN_STACK && nodes[node->right].known == KNOWN_NUMBER)
        value = hash_local(run, node->number);
    else if (node->known == KNOWN_NUMBER && step->out > REG_FLOAT)
        value = hash_constant(run, effect_node(index));
    else if (!is_copy &&
             !(is_stack(run, node) && step->operation != OP_OTHER && passes_saved(run, step, offset, &value)))
        value = hash_operation(run, index, form, left, right);
    if (!is_frame && !node->known && step->right != run->graph->abi.stack)
        run->out->registers += hash_pair(step->out, step->left << 8 | step->right);
    uint64_t *values = run->now.values;
    if (step->flags & EFFECT_CONDITIONAL) {
        value =
            hash_pair(hash_pair(value, values[step->out]), hash_pair(form ^ values[REG_FLAGS + 1], values[REG_FLAGS]));
        run->out->hash += value;
    }
    if (step->flags & EFFECT_SETS_FLAGS) values[REG_FLAGS] = values[REG_FLAGS + 1] = value;
    if (step->out <= REG_FLOAT) return;
    values[step->out] = value;
    run->written |= REG_BIT(step->out);
    run->now.idle |= REG_BIT(step->out);
}

/* A callee or the caller may read any register that was set for no other use. */
static void leave_block(hasher *run, const flow_block *current) {
    const cpu_abi *abi = &run->graph->abi;
    uint64_t *values = run->now.values, seen = run->now.idle & run->written & ~run->kept;
    record_stores(run);
    if (run->tests) record(run, run->tests);
    if (current->calls) {
        unsigned window = window_of(flow_last(run->graph, current));
        uint64_t arguments = 0;
        for (unsigned i = 0; i < abi->argument_count; i++) {
            uint64_t bit = REG_BIT(MIN(abi->arguments[i] + window, REG_LIMIT - 1));
            arguments |= bit;
            if (!i || run->now.idle & bit) seen |= arguments;
        }
    } else if (current->returns) {
        seen |= REG_BIT(abi->result);
    }
    for (reg name = REG_LINK; current->returns && name < REG_LIMIT; name++)
        if (run->kept & REG_BIT(name) && values[name] != (name == abi->stack ? hash_local(run, 0) : name))
            seen |= REG_BIT(name);
    if (current->calls || current->returns) record_registers(run, seen);
    if (current->calls || current->returns) record(run, values[REG_FLOAT]);
    if (flow_last(run->graph, current)->flow != FLOW_CALL) return;
    /* A compiler that has seen the callee may keep values in registers that it is free to change. */
    for (reg name = REG_FLAGS; name < abi->limit; name++)
        if (!(abi->preserved & REG_BIT(name))) values[name] = hash_pair(IS_STALE, values[name]);
    run->now.idle = 0;
    values[abi->result] = hash_pair(IS_RESULT, run->now.history);
}

static void run_line(hasher *run, const code_line *line) {
    const flow_block *current = &run->graph->blocks.items[line->block];
    const instruction *last = flow_last(run->graph, current);
    if (!line->effect_count && assembly_protects_branch(line->text)) {
        run->out->protections += line->key;
        return;
    }
    uint64_t form = hash_text(run, line);
    for (uint32_t i = line->first_effect; i < line->first_effect + line->effect_count; i++) run_effect(run, i, form);
    if (line->reference.use == USE_CALL) record(run, loosen_reference(run, line->reference));
    if (line->is_transfer && last->flags & INSTRUCTION_INDIRECT) record(run, take(run, REG_TARGET));
    if (line->reference.use == USE_BRANCH && !(last->flags & (INSTRUCTION_CONDITIONAL | INSTRUCTION_INDIRECT)))
        run->out->jumps++;
    else if (line->is_transfer || !line->effect_count)
        record(run, form);
}

/* Where paths differ in a value, it becomes the sum over the paths of what each brings. */
static bool enter_block(hasher *run, uint32_t index, const hashed_state *initial) {
    const flow_graph *graph = run->graph;
    const flow_block *current = &graph->blocks.items[index];
    hashed_state sums = {0};
    uint64_t differing = 0;
    uint32_t count = 0;
    for (uint32_t i = 0; i <= current->previous_count; i++) {
        bool is_edge = i < current->previous_count;
        uint32_t previous = is_edge ? graph->edges.items[current->first_previous + i] : index - 1;
        if (!is_edge && index && !current->is_stray) break;
        const hashed_state *from = is_edge || (index && run->ends[previous].history) ? &run->ends[previous] : initial;
        uint64_t path = from->history;
        if (!path || (is_edge && i && graph->edges.items[current->first_previous + i - 1] == previous)) continue;
        const flow_block *source = is_edge ? &graph->blocks.items[previous] : &(flow_block){0};
        for (uint32_t edge = 0; source->next_count > 1 && edge < source->next_count; edge++)
            if (graph->edges.items[source->first_next + edge] == index) path = hash_pair(path, edge) | 1;
        if (!count++) run->now = *from;
        run->now.idle &= from->idle;
        sums.history += path;
        for (reg name = REG_FLOAT; name < graph->abi.limit; name++) {
            sums.values[name] += (from->values[name] ^ path) * (path | 1);
            if (from->values[name] != run->now.values[name]) differing |= REG_BIT(name);
        }
    }
    /* The graph takes the first path's word for the stack pointer. */
    run->now.history = (sums.history + (differing & REG_BIT(graph->abi.stack) ? sums.values[graph->abi.stack] : 0)) | 1;
    for (reg name = REG_FLOAT; name < graph->abi.limit; name++)
        if (differing & REG_BIT(name)) run->now.values[name] = sums.values[name];
    run->written = run->last_test = run->tests = 0;
    return count;
}

/* Whether a block and the next in order are one, but for a jump. */
static bool runs_into_next(const flow_graph *graph, const uint32_t *index) {
    const flow_block *current = &graph->blocks.items[*index];
    return current->next_count == 1 && !current->calls && !current->returns &&
           index + 1 < graph->order.items + graph->order.count && graph->edges.items[current->first_next] == index[1] &&
           graph->blocks.items[index[1]].previous_count == 1;
}

static void sweep(hasher *run) {
    hashed_state initial = {.history = 1};
    for (unsigned name = REG_TEMPORARY; name < REG_LIMIT; name++) initial.values[name] = name;
    initial.values[run->graph->abi.stack] = hash_local(run, 0);
    run->out->loose.count = 0;
    *run->out = (essence){.loose = run->out->loose};
    map_clear(&run->key_counts);
    bool runs_on = false;
    array_each (index, &run->graph->order) {
        if (!runs_on && !enter_block(run, *index, &initial)) continue;
        const flow_block *current = &run->graph->blocks.items[*index];
        for (uint32_t i = run->first_lines[*index]; i < run->first_lines[*index + 1]; i++)
            if (!run->maker->lines.items[i].is_extra) run_line(run, &run->maker->lines.items[i]);
        runs_on = runs_into_next(run->graph, index);
        if (runs_on) continue;
        leave_block(run, current);
        if (current->next_count != 1 || current->calls || current->returns) run->out->hash += run->now.history;
        run->ends[*index] = run->now;
    }
}

bool essence_find(essence *out, const line_maker *maker, describer *resolver, bool loosens_offsets) {
    const flow_graph *graph = &maker->graph;
    size_t count = graph->blocks.count;
    hasher run = {.out = out, .maker = maker, .graph = graph, .resolver = resolver, .loosens_offsets = loosens_offsets};
    run.kept = graph->abi.preserved | (graph->abi.link ? REG_BIT(graph->abi.link) : 0);
    run.ends = calloc(count + 1, sizeof *run.ends);
    run.first_lines = calloc(count + 1, sizeof *run.first_lines);
    bool has_room = run.ends && run.first_lines && line_numbers_find(&run.line_uses, graph, resolver);
    if (has_room) {
        array_each (line, &maker->lines) run.first_lines[line->block + 1]++;
        for (size_t i = 0; i < count; i++) run.first_lines[i + 1] += run.first_lines[i];
        sweep(&run);
        memset(run.ends, 0, count * sizeof *run.ends);
        for (unsigned i = 0; i < SWEEPS; i++) sweep(&run);
        array_sort(&out->loose, compare_keys);
    }
    has_room &= !out->loose.failed && !run.key_counts.failed;
    free(run.ends);
    free(run.first_lines);
    map_free(&run.line_uses);
    map_free(&run.key_counts);
    return has_room;
}
