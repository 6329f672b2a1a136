/* Runs the machine over a function's blocks until their states settle, then once more to record what happens. */
#include "binary/names/imports.h"
#include "binary/recover/sequence.h"
#include "binary/recover/tracer.h"

#include <string.h>

/* A function with very many blocks gets fewer stack slots, so that its states fit in this many values. */
enum { STATE_BUDGET = 1 << 22 };
/* A block settles within a few runs. Only code made to be slow needs more. */
enum { MAX_RUNS = 64 };
/* Instructions. */
enum { MAX_PADDING = 16 };

static value *state_of(const tracer *tracing, const block *of) {
    return tracing->states.items + (size_t)(of - tracing->blocks.items) * tracing->stride;
}

static void store_state(tracer *tracing, block *into) {
    const state_state *state = &tracing->cpu.state;
    memcpy(state_of(tracing, into), state->values, state->count * sizeof(value));
    into->value_count = state->count;
    into->bound = state->bound;
    tracing->held = into;
}

static value target_of(tracer *tracing, const instruction *transfer) {
    return transfer->flags & INSTRUCTION_INDIRECT ? state_read(&tracing->cpu, REG_TARGET)
                                                  : constant_value((int64_t)transfer->target, true);
}

static bool never_returns(const tracer *tracing, uint64_t target) {
    const image_import *import = image_import_at(tracing->loaded, target & ~tracing->mode_mask);
    return import ? import_is(import->name, IMPORT_NO_RETURN) : tracer_knows(tracing, target, KNOWN_NO_RETURN);
}

static void add_link(tracer *tracing, const block *from, uint64_t target, unsigned flags) {
    if (block_last(tracing, from)->flags & INSTRUCTION_CONDITIONAL) flags |= LINK_CONDITIONAL;
    if (!from->is_frameless) flags |= LINK_FRAMED;
    if (from->reached != REACHED) flags |= LINK_DOUBTFUL;
    if (tracing->cpu.recording) array_push(&tracing->links, (trace_link){target, flags});
}

/* Returns whether the callee may return. */
static bool run_call(tracer *tracing, const block *current, value target, bool is_tail) {
    if (target.kind == VALUE_CONSTANT) {
        target.number = (int64_t)stubs_resolve(tracing, (uint64_t)target.number);
        add_link(tracing, current, (uint64_t)target.number, is_tail ? 0 : LINK_CALL);
    }
    state_call(&tracing->cpu, target, is_tail, window_of(block_last(tracing, current)));
    return target.kind != VALUE_CONSTANT || !never_returns(tracing, (uint64_t)target.number);
}

static void run_effects(tracer *tracing, const block *current) {
    abstract_state *cpu = &tracing->cpu;
    if (tracing->held != current)
        memcpy(cpu->state.values, state_of(tracing, current), current->value_count * sizeof(value));
    tracing->held = NULL;
    cpu->state.count = current->value_count;
    cpu->state.bound = current->bound;
    cpu->tested = 0;
    for (uint32_t i = current->first; i < current->first + current->count; i++) {
        const instruction *each = &tracing->instructions.items[i];
        cpu->position = (int32_t)(each->address - tracing->request.entry);
        cpu->index_is_truth = false;
        for (uint32_t index = each->first_effect; index < each->first_effect + each->effect_count; index++) {
            const effect *step = &tracing->effects.items[index];
            /* A conditional return restores registers only on the path that leaves. */
            bool is_undone =
                each->flow == FLOW_RETURN && step->flags & EFFECT_CONDITIONAL && step->operation == OP_LOAD;
            if (step->flags & EFFECT_CALL)
                run_call(tracing, current, state_read(cpu, REG_TARGET), false);
            else if (!is_undone)
                state_run(cpu, step, index + 1);
        }
    }
}

/* Zeros up to the next function would decode as an instruction that hides its prologue. */
static bool is_zero_padding(tracer *tracing, uint64_t address) {
    uint64_t length = tracing->cpu.abi.pads_with_zeros ? -address % tracing->cpu.abi.start_alignment : 0, bytes;
    return length && image_read(tracing->loaded, address, (unsigned)length, &bytes) && !bytes &&
           tracer_peek(tracing, address + length, UINT64_MAX, &(unsigned){0}) & INSTRUCTION_PROLOGUE;
}

/* Whether a block that another leads to cannot be part of this function: it is a literal pool, or a second prologue.
 * Compilers put those after a call that does not return, and send the cases that cannot happen there. */
static bool is_dead_end(tracer *tracing, const block *from, uint32_t to) {
    if (to == NO_BLOCK) return true;
    for (size_t i = tracing->blocks.items[to].first;
         i < tracing->instructions.count && i < tracing->blocks.items[to].first + (size_t)MAX_PADDING; i++) {
        const instruction *each = &tracing->instructions.items[i];
        uint64_t address = each->address & ~tracing->mode_mask;
        if (map_get(&tracing->cpu.data, address) != MAP_ABSENT || is_zero_padding(tracing, address)) return true;
        if (each->flags & INSTRUCTION_PADDING && each->flow == FLOW_NEXT) continue;
        return each->flags & INSTRUCTION_PROLOGUE && tracing->cpu.abi.link != REG_UNKNOWN &&
               address >= tracing->request.own_end && address > tracing->start && !from->is_frameless;
    }
    return false;
}

/* Code built for size calls a shared routine to save registers, with its own return address held in another. */
static bool calls_shared_prologue(tracer *tracing, const block *current) {
    const abstract_state *cpu = &tracing->cpu;
    if (block_last(tracing, current)->flags & INSTRUCTION_PROLOGUE) return true;
    for (reg name = REG_GENERAL;
         cpu->abi.link == REG_LINK && current->address == tracing->request.entry && name < cpu->abi.limit; name++)
        if (current->is_frameless && cpu->state.values[name].origin == ORIGIN_CALLER) return true;
    return false;
}

/* Leaves the machine in the state that the block's successors get. */
static void run_block(tracer *tracing, block *current) {
    run_effects(tracing, current);
    const instruction *last = block_last(tracing, current);
    value stack = state_read(&tracing->cpu, tracing->cpu.abi.stack);
    current->is_frameless = stack.kind == VALUE_STACK && stack.number == 0;
    current->stack = stack.kind == VALUE_STACK ? (int32_t)stack.number : 0;
    current->falls = last->flow == FLOW_NEXT || last->flags & INSTRUCTION_CONDITIONAL;
    if (last->flow != FLOW_CALL) return;
    if (calls_shared_prologue(tracing, current))
        current->falls = true;
    else if (run_call(tracing, current, target_of(tracing, last), false))
        current->falls |= !is_dead_end(tracing, current, current->next);
}

static void flow_into(tracer *tracing, uint32_t index, reach how) {
    if (index == NO_BLOCK) return;
    block *into = &tracing->blocks.items[index];
    if (into->reached > how) return;
    /* With one way in, the newest state is the whole truth. A seeded block has one more, which may close a loop. */
    if (!into->reached || into->predecessors == 1)
        store_state(tracing, into);
    else if (!state_merge(&tracing->cpu, state_of(tracing, into), &into->value_count, &into->bound))
        return;
    into->reached = (uint8_t)how;
    tracing->queued.items[into->rank / 64] |= UINT64_C(1) << into->rank % 64;
    tracing->first_queued = MIN(tracing->first_queued, into->rank / 64);
    tracing->queued.count = MAX(tracing->queued.count, into->rank / 64 + 1);
}

static void jump_into(tracer *tracing, const block *from, uint32_t index, reach how) {
    if (!is_dead_end(tracing, from, index)) flow_into(tracing, index, how);
}

/* Always runs the earliest block that waits, so that a loop tends to settle before what follows it is run. */
static void settle(tracer *tracing, reach how) {
    while (tracing->first_queued < tracing->queued.count) {
        uint64_t *word = &tracing->queued.items[tracing->first_queued];
        if (!*word) {
            tracing->first_queued++;
            continue;
        }
        block *current =
            &tracing->blocks.items[tracing->order.items[64 * tracing->first_queued + (size_t)__builtin_ctzll(*word)]];
        *word &= *word - 1;
        if (current->runs == MAX_RUNS) continue;
        current->runs++;
        run_block(tracing, current);
        for (uint32_t edge = 1 + current->arm_count; edge; edge--)
            jump_into(tracing, current, graph_successor(tracing, current, edge), how);
        if (current->falls) flow_into(tracing, current->next, how);
    }
    tracing->first_queued = SIZE_MAX;
    tracing->queued.count = 0;
}

static bool is_own_code(const tracer *tracing, const block *candidate) {
    uint64_t address = candidate->address & ~tracing->mode_mask;
    bool is_cold = address < tracing->start || address >= tracing->request.limit;
    return (is_cold || address < tracing->request.own_end) && map_get(&tracing->cpu.data, address) == MAP_ABSENT &&
           !(tracing->instructions.items[candidate->first].flags & INSTRUCTION_PADDING);
}

/* Doubtful code starts from the state of the code before it, which has the same frame and global pointers. */
static void reach_doubtful_code(tracer *tracing, uint32_t entry) {
    block *before = &tracing->blocks.items[entry];
    for (size_t position = 1; position < tracing->blocks.count; position++) {
        block *current = block_in_order(tracing, entry, position);
        bool follows_call = before->next != NO_BLOCK && &tracing->blocks.items[before->next] == current;
        if (!current->reached && (current->is_root || follows_call) && is_own_code(tracing, current)) {
            run_block(tracing, before);
            current->predecessors++;
            flow_into(tracing, (uint32_t)(current - tracing->blocks.items), DOUBTFUL);
            settle(tracing, DOUBTFUL);
        }
        /* An epilogue has taken the frame down. */
        if (current->reached && (!current->is_frameless || before->is_frameless || current->falls)) before = current;
    }
}

static void record_exit(tracer *tracing, const block *current, bool comes_back, bool is_return) {
    abstract_state *cpu = &tracing->cpu;
    if (comes_back) state_record(cpu, (event){.kind = EVENT_RETURN}, 0);
    if (current->reached != REACHED) return;
    value stack = state_read(cpu, cpu->abi.stack);
    tracing->found.returns |= comes_back;
    tracing->found.is_balanced |= is_return && current->is_frameless;
    tracing->found.needs_a_frame |= stack.kind != VALUE_STACK || stack.number > 0;
}

static void record_jump(tracer *tracing, const block *current, const instruction *last) {
    value target = target_of(tracing, last);
    if (current->taken != NO_BLOCK) return;
    if (!(last->flags & INSTRUCTION_INDIRECT) && territory_end(tracing, last->target)) {
        tracing->found.is_broken |= current->reached == REACHED;
    } else if (target.origin == ORIGIN_CALLER) {
        record_exit(tracing, current, true, true);
    } else if (last->flags & INSTRUCTION_INDIRECT && tables_resolve(tracing, last, target, current->is_frameless)) {
        state_absorb(&tracing->cpu, target);
        state_record(&tracing->cpu, (event){.kind = EVENT_SWITCH, .number = current->arm_count}, 0);
    } else if (target.kind != VALUE_CONSTANT && !current->is_frameless) {
        state_record(&tracing->cpu, (event){.kind = EVENT_SWITCH}, 0);
        tracing->found.returns |= current->reached == REACHED;
    } else {
        record_exit(tracing, current, run_call(tracing, current, target, true), false);
    }
}

/* Control runs off the end of the code. That is normal only after a call, which then does not return. */
static void record_overrun(tracer *tracing, const block *current) {
    const block *before = current > tracing->blocks.items ? current - 1 : NULL;
    bool follows_call = before && !current->is_label && block_last(tracing, before)->flow == FLOW_CALL;
    bool only_pads = true;
    for (uint32_t i = current->first; i < current->first + current->count; i++)
        only_pads &= (tracing->instructions.items[i].flags & INSTRUCTION_PADDING) != 0;
    if (follows_call && (only_pads || current->count <= 2)) return;
    uint64_t end = block_end(tracing, current);
    if (!territory_end(tracing, end))
        add_link(tracing, current, end | (current->address & tracing->mode_mask), LINK_DOUBTFUL);
    if (current->reached != REACHED) return;
    tracing->found.returns = true;
    tracing->found.is_broken |= !follows_call;
}

static void record_block(tracer *tracing, block *current) {
    abstract_state *cpu = &tracing->cpu;
    const instruction *last = block_last(tracing, current);
    if (current->is_label) {
        state_record(cpu, (event){.kind = EVENT_BLOCK}, 0);
        tracing->found.block_count++;
    }
    for (const instruction *each = last + 1 - current->count; current->reached == REACHED && each <= last; each++)
        tracing->found.unknown_count += (each->flags & INSTRUCTION_UNKNOWN) != 0;
    run_block(tracing, current);
    if (last->flow == FLOW_RETURN) record_exit(tracing, current, true, true);
    if (last->flow == FLOW_JUMP) record_jump(tracing, current, last);
    if (last->flow == FLOW_STOP && !(last->flags & INSTRUCTION_PADDING))
        state_record(cpu, (event){.kind = EVENT_STOP}, 0);
    if (last->flow == FLOW_CALL && current->is_frameless && current->reached == REACHED &&
        !calls_shared_prologue(tracing, current))
        tracing->found.needs_a_frame |= cpu->abi.link != REG_UNKNOWN;
    if (current->falls && current->next == NO_BLOCK) record_overrun(tracing, current);
}

void propagate(tracer *tracing) {
    abstract_state *cpu = &tracing->cpu;
    size_t count = tracing->blocks.count;
    tracing->found = (trace){.is_broken = true, .returns = true};
    tracing->links.count = cpu->events.count = 0;
    uint32_t entry = count ? graph_block_at(tracing, tracing->request.entry) : NO_BLOCK;
    if (entry == NO_BLOCK) return;
    size_t room = STATE_BUDGET / count, slots = MIN(MAX_SLOTS, room - MIN(room, cpu->abi.limit));
    tracing->stride = cpu->abi.limit + slots;
    state_enter(cpu, tracing->request.entry, tracing->effects.count, (unsigned)slots);
    if (!array_resize(&tracing->states, count * tracing->stride) || !array_reserve(&tracing->queued, count / 64 + 1) ||
        !graph_order_blocks(tracing, entry) || state_failed(cpu))
        return;

    memset(tracing->queued.items, 0, (count / 64 + 1) * sizeof(uint64_t));
    flow_into(tracing, entry, REACHED);
    settle(tracing, REACHED);
    reach_doubtful_code(tracing, entry);

    array_each (note, &cpu->notes)
        if (note->table) map_put(&tracing->tables, note->table, 0);
    tracing->found = (trace){0};
    state_start_recording(cpu);
    for (size_t position = 0; position < count; position++) {
        block *current = block_in_order(tracing, entry, position);
        if (current->reached) record_block(tracing, current);
    }
    state_finish_recording(cpu);
}
