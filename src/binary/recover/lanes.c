/* What each effect does to values of two lanes. */
#include "binary/recover/lanes.h"

#include <string.h>

#include "binary/recover/sequence.h"

/* The stack pointer is a number like any other, from a place where hardly any image lies. */
#define STACK_TOP INT64_C(0xfe800000)
/* Sets are named by the numbers from this one on. */
#define FIRST_SET (INT64_MIN + (INT64_C(1) << 40))
enum { STACK_REACH = 1 << 22, MAX_SETS = 1 << 16 };

static const laned unknown = {.lanes = {UNKNOWN_LANE, UNKNOWN_LANE}}, either_truth = {.lanes = {0, 1}};

static laned single(int64_t number) {
    return (laned){.lanes = {number, number}};
}

static bool is_split(laned of) {
    return of.lanes[0] != of.lanes[1];
}

static bool is_single(laned of) {
    return !is_split(of) && lanes_are_known(of);
}

static bool have_same_lanes(laned a, laned b) {
    return a.lanes[0] == b.lanes[0] && a.lanes[1] == b.lanes[1];
}

static bool names_set(const lane_machine *machine, int64_t lane) {
    return (uint64_t)lane - (uint64_t)FIRST_SET < machine->sets.count;
}

static bool is_number(const lane_machine *machine, int64_t lane) {
    return lane != UNKNOWN_LANE && !names_set(machine, lane);
}

static bool is_key(const lane_machine *machine, laned of) {
    for (const int64_t *lane = of.lanes; lane < of.lanes + 2; lane++)
        if (!names_set(machine, *lane) &&
            (!may_be_key(*lane) || map_get(&machine->keys, (uint32_t)*lane) == MAP_ABSENT))
            return false;
    return true;
}

static bool add_key(key_set *set, uint32_t key) {
    uint32_t place = 0;
    while (place < set->count && set->keys[place] < key) place++;
    if (place < set->count && set->keys[place] == key) return true;
    if (set->count == MAX_CHOICES) return false;
    memmove(set->keys + place + 1, set->keys + place, (set->count++ - place) * sizeof key);
    set->keys[place] = key;
    return true;
}

/* False if the value is no key, or the set is full. */
static bool add_keys(key_set *set, const lane_machine *machine, laned of) {
    bool fits = is_key(machine, of);
    for (const int64_t *lane = of.lanes; fits && lane < of.lanes + 2; lane++) {
        const key_set *named = names_set(machine, *lane) ? &machine->sets.items[*lane - FIRST_SET] : NULL;
        for (uint32_t i = 0; fits && i < (named ? named->count : 1); i++)
            fits = add_key(set, named ? named->keys[i] : (uint32_t)*lane);
    }
    return fits;
}

/* All the keys of two values, in both lanes. */
static laned unite(lane_machine *machine, laned first, laned second) {
    key_set set = {0};
    if (!add_keys(&set, machine, first) || !add_keys(&set, machine, second)) return unknown;
    if (set.count == 1) return single(set.keys[0]);
    uint64_t hash = hash_bytes(&set, sizeof set, 0);
    uint32_t index = map_get(&machine->sets_by_hash, hash);
    if (index == MAP_ABSENT) {
        index = (uint32_t)machine->sets.count;
        if (index == MAX_SETS || !array_push(&machine->sets, set) || !map_put(&machine->sets_by_hash, hash, index))
            return unknown;
    }
    return single(FIRST_SET + index);
}

void lanes_enter(lane_machine *machine) {
    const cpu_abi *abi = &machine->tracing->cpu.abi;
    laned *values = machine->state.values;
    for (unsigned i = 0; i < LANED_VALUES; i++) values[i] = unknown;
    values[abi->stack] = single(STACK_TOP);
    if (abi->entry != REG_UNKNOWN) values[abi->entry] = single((int64_t)machine->tracing->request.entry);
    values[REG_ZERO] = single(0);
    machine->slot_count = 0;
}

static laned read_operand(const lane_machine *machine, const effect *step, reg name) {
    const abstract_state *cpu = &machine->tracing->cpu;
    if (name == REG_IMMEDIATE) return single(step->immediate);
    laned found = machine->state.values[name];
    bool is_lost = name == cpu->abi.global && name != REG_UNKNOWN && !lanes_are_known(found) && cpu->global_pointer;
    return is_lost ? single((int64_t)cpu->global_pointer) : found;
}

static int64_t fit(const lane_machine *machine, const effect *step, uint64_t number) {
    return constant_fit(number, step->size, step->flags & EFFECT_SIGNED, machine->tracing->cpu.word);
}

static uint64_t address_in(const lane_machine *machine, const effect *step, int64_t base) {
    return (uint64_t)constant_fit((uint64_t)base + (uint64_t)step->immediate, 8, false, machine->tracing->cpu.word);
}

static bool is_on_stack(laned base) {
    return is_single(base) && (uint64_t)base.lanes[0] - (STACK_TOP - STACK_REACH) < 2 * (uint64_t)STACK_REACH;
}

static laned *find_slot(lane_machine *machine, uint64_t address, bool adds) {
    unsigned index = 0;
    while (index < machine->slot_count && machine->slots[index] != (int64_t)address) index++;
    if (index == machine->slot_count) {
        if (!adds || index == MAX_LANED_SLOTS) return NULL;
        machine->slots[machine->slot_count++] = (int64_t)address;
    }
    return &machine->state.values[REG_LIMIT + index];
}

/* A writable table counts too, where it holds a label of this function. */
static int64_t read_image(const lane_machine *machine, const effect *step, uint64_t address) {
    const tracer *tracing = machine->tracing;
    const image_segment *segment = image_segment_at(tracing->loaded, address);
    uint64_t number;
    if (!segment || step->size > 8 || !image_read(tracing->loaded, address, step->size, &number)) return UNKNOWN_LANE;
    bool is_label =
        step->size == tracing->cpu.word && number > tracing->request.entry && territory_end(tracing, number);
    return is_label || segment->flags & SEGMENT_CONSTANT ? fit(machine, step, number) : UNKNOWN_LANE;
}

static laned run_load(lane_machine *machine, const effect *step, laned base) {
    if (!lanes_are_known(base)) return unknown;
    uint64_t address = address_in(machine, step, base.lanes[0]);
    if (is_on_stack(base)) {
        const laned *slot = find_slot(machine, address, false);
        return slot ? *slot : unknown;
    }
    for (unsigned i = 0; i < machine->global_count; i++)
        if (machine->globals[i] == address && !is_split(base)) return (laned){.globals = 1U << i, .is_fake = true};
    return (laned){.lanes = {read_image(machine, step, address),
                             read_image(machine, step, address_in(machine, step, base.lanes[1]))}};
}

static bool is_truth(laned of) {
    return is_split(of) && (uint64_t)(of.lanes[0] | of.lanes[1]) == 1;
}

static bool yields_one_bit(const effect *step, laned left, laned right) {
    operation kind = step->operation;
    if (kind == OP_SHIFT_RIGHT) return have_same_lanes(right, single(8 * step->size - 1));
    if (kind == OP_AND) return is_truth(left) || is_truth(right);
    return (kind == OP_OR || kind == OP_XOR) && is_truth(left) && is_truth(right);
}

static laned run_arithmetic(lane_machine *machine, const effect *step, laned left, laned right) {
    operation kind = step->operation;
    bool is_same = step->left == step->right && step->left > REG_FLOAT;
    if (kind >= OP_NOT) right = single(0);
    /* Different tests may have chosen the lanes of two values. */
    bool may_differ = is_split(left) && is_split(right) && !is_same;
    laned result = {.globals = left.globals | right.globals, .is_fake = left.is_fake || right.is_fake};
    for (unsigned lane = 0; lane < 2; lane++) {
        uint64_t folded;
        bool is_folded =
            !may_differ && is_number(machine, left.lanes[lane]) && is_number(machine, right.lanes[lane]) &&
            constant_fold(&folded, kind, step->size, (uint64_t)left.lanes[lane], (uint64_t)right.lanes[lane]);
        result.lanes[lane] = is_folded ? fit(machine, step, folded) : UNKNOWN_LANE;
    }
    if (!lanes_are_known(result) && kind == OP_AND && is_single(right) &&
        __builtin_popcountll((uint64_t)right.lanes[0]) == 1)
        return (laned){.lanes = {0, right.lanes[0]}};
    if (!lanes_are_known(result) && yields_one_bit(step, left, right)) return either_truth;
    if (!lanes_are_known(result) || is_split(left) || is_split(right))
        return (laned){.lanes = {result.lanes[0], result.lanes[1]}};
    if (kind == OP_MULTIPLY && left.globals == right.globals && (int32_t)(left.lanes[0] ^ right.lanes[0]) == -1)
        machine->squared |= left.globals;
    return result;
}

/* Keys and opaque globals have 32 bits. */
static bool holds(condition kind, int64_t left, int64_t right) {
    switch (kind) {
    case IF_LESS: return (int32_t)left < (int32_t)right;
    case IF_GREATER: return (int32_t)left > (int32_t)right;
    case IF_BELOW: return (uint32_t)left < (uint32_t)right;
    case IF_ABOVE: return (uint32_t)left > (uint32_t)right;
    default: return (uint32_t)left == (uint32_t)right;
    }
}

/* Takes one of the keys that a value may be, in every copy of the value. Returns that key. */
static laned dispatch(lane_machine *machine, laned tested) {
    key_set set = {0};
    if (!add_keys(&set, machine, tested) || (machine->choice_count && set.count > 1)) return unknown;
    machine->choice_count = MAX(machine->choice_count, set.count);
    machine->dispatched = set.keys[MIN(machine->choice, set.count - 1)];
    laned *values = machine->state.values, chosen = single(machine->dispatched);
    for (unsigned i = REG_TEMPORARY; set.count > 1 && i < REG_LIMIT + machine->slot_count; i++)
        if (have_same_lanes(values[i], tested)) values[i] = chosen;
    return chosen;
}

/* Only the obfuscator's own tests are decided. The program's may go either way, whatever is known. */
static laned run_test(lane_machine *machine, const effect *step, laned left, laned right) {
    laned open = step->sense < 0 ? (laned){.lanes = {1, 0}} : either_truth;
    if (!step->sense || step->condition == IF_OTHER) return open;
    if (is_single(right) && right.lanes[0] == OPAQUE_LIMIT - (step->condition == IF_GREATER))
        machine->compared |= left.globals;
    if (is_key(machine, left) && is_single(right) && may_be_key(right.lanes[0]))
        left = dispatch(machine, left);
    else if (is_key(machine, right) && is_single(left) && may_be_key(left.lanes[0]))
        right = dispatch(machine, right);
    else if (!(left.is_fake || right.is_fake) || (left.globals | right.globals) & ~machine->trusted)
        return open;
    if (!is_single(left) || !is_single(right)) return open;
    laned outcome = single(holds(step->condition, left.lanes[0], right.lanes[0]) == (step->sense > 0));
    outcome.globals = left.globals | right.globals;
    outcome.is_fake = true;
    return outcome;
}

/* By the latest test. */
static laned choose(lane_machine *machine, laned otherwise, laned if_acts) {
    const int64_t *acts = machine->outcome.lanes;
    if (!is_split(machine->outcome)) {
        laned chosen = acts[0] ? if_acts : otherwise;
        /* ARM makes the truth of a predicate by a conditional move. */
        if (machine->outcome.globals && is_single(chosen) && (uint64_t)chosen.lanes[0] <= 1) {
            chosen.globals = machine->outcome.globals;
            chosen.is_fake = true;
        }
        return chosen;
    }
    if (is_key(machine, otherwise) && is_key(machine, if_acts)) return unite(machine, otherwise, if_acts);
    if (is_split(if_acts) && is_key(machine, if_acts)) if_acts = unite(machine, if_acts, if_acts);
    return (laned){.lanes = {(acts[0] ? if_acts : otherwise).lanes[0], (acts[1] ? if_acts : otherwise).lanes[1]}};
}

static void write_value(lane_machine *machine, const effect *step, laned *into, laned written) {
    *into = step->flags & EFFECT_CONDITIONAL ? choose(machine, *into, written) : written;
}

static void run_store(lane_machine *machine, const effect *step, laned base, laned stored) {
    if (!is_on_stack(base)) return;
    /* The program's small numbers would soon take every slot. */
    bool matters =
        lanes_are_known(stored) && (stored.is_fake || is_split(stored) || (uint64_t)stored.lanes[0] >= SMALL_NUMBER);
    laned *slot = find_slot(machine, address_in(machine, step, base.lanes[0]), matters);
    if (slot) write_value(machine, step, slot, matters ? stored : unknown);
}

static laned run_operation(lane_machine *machine, const effect *step, laned left, laned right) {
    operation kind = step->operation;
    if (step->left == step->right && step->left > REG_FLOAT && (kind == OP_XOR || kind == OP_SUBTRACT))
        return single(0);
    /* RISC code copies by adding zero. */
    bool adds = kind == OP_ADD || kind == OP_OR;
    if (adds && have_same_lanes(left, single(0)) && is_key(machine, right)) return right;
    if (((adds && have_same_lanes(right, single(0))) || (kind == OP_EXTEND && step->size == 4)) &&
        is_key(machine, left))
        return left;
    /* ARM compares with zero by counting the leading zeros, and keeps the count's top bit. */
    if (kind == OP_COUNT_BITS && left.is_fake) {
        left.lanes[0] = left.lanes[1] = left.lanes[0] ? 0 : 32;
        return left;
    }
    return kind <= OP_EXTEND ? run_arithmetic(machine, step, left, right) : unknown;
}

static laned evaluate(lane_machine *machine, const effect *step, laned left, laned right) {
    switch (step->operation) {
    case OP_MOVE:
        for (unsigned lane = 0; lane < 2; lane++)
            if (is_number(machine, right.lanes[lane]))
                right.lanes[lane] = fit(machine, step, (uint64_t)right.lanes[lane]);
        return right;
    case OP_LOAD: return run_load(machine, step, left);
    case OP_STORE: run_store(machine, step, left, right); return unknown;
    case OP_TEST: return machine->outcome = run_test(machine, step, left, right);
    case OP_SELECT:
        if (is_split(machine->outcome) && (is_split(left) || is_split(right))) return unite(machine, left, right);
        return choose(machine, left, right);
    default: return run_operation(machine, step, left, right);
    }
}

static laned run_effect(lane_machine *machine, const effect *step) {
    laned left = read_operand(machine, step, step->left), right = read_operand(machine, step, step->right);
    laned result = evaluate(machine, step, left, right), *values = machine->state.values;
    if (step->out > REG_FLOAT) write_value(machine, step, &values[step->out], result);
    if (step->flags & EFFECT_SETS_FLAGS) {
        write_value(machine, step, &values[REG_FLAGS], step->operation == OP_SUBTRACT ? left : result);
        write_value(machine, step, &values[REG_FLAGS + 1], step->operation == OP_SUBTRACT ? right : single(0));
    }
    return result;
}

static void run_call(lane_machine *machine) {
    const cpu_abi *abi = &machine->tracing->cpu.abi;
    for (reg name = REG_TEMPORARY; name < abi->limit; name++)
        if (!(abi->preserved & REG_BIT(name)) && name != abi->stack) machine->state.values[name] = unknown;
}

static uint32_t block_at(const lane_machine *machine, const block *from, int64_t target) {
    uint64_t mode = machine->tracing->mode_mask;
    return graph_block_at(machine->tracing, ((uint64_t)target & ~mode) | (from->address & mode));
}

uint32_t lanes_jump_target(const lane_machine *machine, const block *current, unsigned lane) {
    return block_at(machine, current, machine->state.values[REG_TARGET].lanes[lane]);
}

static bool is_noise(const lane_machine *machine, const block *current, const effect *step, laned result) {
    if (result.is_fake || is_key(machine, result) || is_key(machine, machine->state.values[step->out])) return true;
    /* Unoptimised code compares by subtracting. */
    if (step->operation == OP_SUBTRACT && step->flags & EFFECT_SETS_FLAGS &&
        is_key(machine, machine->state.values[REG_FLAGS]))
        return true;
    bool is_half =
        step->operation == OP_MOVE && is_single(result) && result.lanes[0] > UINT8_MAX && result.lanes[0] <= UINT16_MAX;
    if (is_half && map_get(&machine->keys, KEY_HALF | (uint64_t)result.lanes[0]) != MAP_ABSENT) return true;
    const instruction *last = block_last(machine->tracing, current);
    if (last->flow != FLOW_JUMP || !(last->flags & INSTRUCTION_INDIRECT) || !lanes_are_known(result)) return false;
    /* The index into a table of labels, and its entry. */
    return step->operation != OP_TEST && (is_split(result) || block_at(machine, current, result.lanes[0]) != NO_BLOCK);
}

void lanes_run_block(lane_machine *machine, const block *current, bool silences) {
    tracer *tracing = machine->tracing;
    const instruction *last = block_last(tracing, current);
    machine->choice_count = 0;
    for (const instruction *each = last + 1 - current->count; each <= last; each++) {
        machine->outcome = either_truth;
        for (uint32_t i = 0; i < each->effect_count; i++) {
            effect *step = &tracing->effects.items[each->first_effect + i];
            /* A conditional return restores registers only on the path that leaves. */
            if (each->flow == FLOW_RETURN && step->flags & EFFECT_CONDITIONAL &&
                (step->operation == OP_LOAD || step->out == tracing->cpu.abi.stack))
                continue;
            if (step->flags & EFFECT_CALL) run_call(machine);
            laned result = run_effect(machine, step);
            if (silences && is_noise(machine, current, step, result)) step->flags |= EFFECT_QUIET;
        }
    }
    if (last->flow == FLOW_CALL) run_call(machine);
}

static laned merge_values(lane_machine *machine, laned into, laned other) {
    if (!have_same_lanes(into, other) || into.is_fake != other.is_fake) return unite(machine, into, other);
    into.globals |= other.globals;
    return into;
}

bool lanes_merge(lane_machine *machine, lane_state *into, const lane_state *other) {
    bool changed = false;
    for (unsigned i = REG_FLAGS; i < REG_LIMIT + machine->slot_count; i++) {
        laned before = into->values[i], after = merge_values(machine, before, other->values[i]);
        changed |= !have_same_lanes(before, after) || before.globals != after.globals;
        into->values[i] = after;
    }
    return changed;
}
