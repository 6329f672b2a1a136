/* The machine's state: entry, calls, merging and the record of events. evaluate.c runs the effects. */
#include "recover/machine.h"

#include <string.h>

/* How far past an address that a call is given the callee is assumed to write. */
enum { ESCAPE_REACH = 256 };

void machine_init(machine *cpu, const image *loaded) {
    *cpu = (machine){.loaded = loaded, .customs = arch_customs(loaded), .word = loaded->cpu.pointer_size};
}

void machine_free(machine *cpu) {
    array_free(&cpu->notes);
    array_free(&cpu->data_ranges);
    array_free(&cpu->events);
    array_free(&cpu->event_sources);
    map_free(&cpu->data);
    map_free(&cpu->pieces);
}

bool machine_failed(const machine *cpu) {
    return cpu->notes.failed || cpu->data_ranges.failed || cpu->events.failed || cpu->event_sources.failed ||
           cpu->data.failed || cpu->pieces.failed;
}

static value argument_value(uint64_t index) {
    return unknown_value((origin)MIN(ORIGIN_ARGUMENT + index, ORIGIN_COUNT - 1));
}

void machine_enter(machine *cpu, uint64_t address, size_t effect_count, unsigned slot_limit) {
    const cpu_customs *customs = &cpu->customs;
    const image_member *member = image_member_at(cpu->loaded, address);
    cpu->global_pointer = member && member->global_pointer ? member->global_pointer : cpu->loaded->global_pointer;
    cpu->slot_count = 0;
    cpu->offset_table_size = 0;
    cpu->slot_limit = slot_limit;
    cpu->recording = false;
    if (array_resize(&cpu->notes, effect_count + 1))
        memset(cpu->notes.items, 0, cpu->notes.count * sizeof(effect_note));

    value *values = cpu->state.values;
    cpu->state.bound = 0;
    cpu->state.count = customs->limit;
    for (reg name = 0; name < customs->limit; name++) {
        values[name] = unknown_value(ORIGIN_COMPUTED);
        values[name].is_stale = true;
    }
    for (unsigned i = 0; i < customs->argument_count; i++) values[customs->arguments[i]] = argument_value(i);
    values[customs->stack] = (value){.kind = VALUE_STACK, .origin = ORIGIN_STACK};
    values[customs->link] = unknown_value(ORIGIN_CALLER);
    values[customs->entry] = constant_value((int64_t)address, true);
    values[REG_UNKNOWN] = unknown_value(ORIGIN_COMPUTED);
    values[REG_ZERO] = constant_value(0, false);
    values[REG_FLOAT] = unknown_value(ORIGIN_FLOAT);
}

value *machine_find_slot(machine *cpu, int64_t offset) {
    for (unsigned i = 0; i < cpu->slot_count; i++) {
        if (cpu->slot_offsets[i] != offset) continue;
        while (cpu->state.count <= cpu->customs.limit + i) cpu->state.values[cpu->state.count++] = (value){0};
        return &cpu->state.values[cpu->customs.limit + i];
    }
    return NULL;
}

value *machine_slot(machine *cpu, int64_t offset) {
    value *slot = machine_find_slot(cpu, offset);
    if (slot || cpu->slot_count == cpu->slot_limit) return slot;
    cpu->slot_offsets[cpu->slot_count++] = offset;
    return machine_find_slot(cpu, offset);
}

value machine_read_slot(machine *cpu, int64_t offset) {
    const value *slot = machine_find_slot(cpu, offset);
    if (slot && slot->kind != VALUE_UNSET) return *slot;
    if (offset >= cpu->customs.stack_arguments)
        return argument_value(cpu->customs.argument_count +
                              (uint64_t)(offset - cpu->customs.stack_arguments) / cpu->word);
    return unknown_value(offset == 0 && cpu->customs.link == REG_UNKNOWN ? ORIGIN_CALLER : ORIGIN_COMPUTED);
}

void machine_mark_data(machine *cpu, uint64_t address, uint64_t size) {
    uint32_t known = map_get(&cpu->data, address);
    if (known != MAP_ABSENT && known >= size) return;
    map_put(&cpu->data, address, (uint32_t)size);
    array_push(&cpu->data_ranges, (image_range){address, size});
}

/* A callee may write through a pointer to the stack. */
static void escape(machine *cpu, int64_t offset) {
    for (unsigned i = 0; cpu->customs.limit + i < cpu->state.count; i++) {
        value *slot = &cpu->state.values[cpu->customs.limit + i];
        uint64_t distance = (uint64_t)cpu->slot_offsets[i] - (uint64_t)offset;
        bool is_number = slot->kind == VALUE_CONSTANT && !slot->is_address;
        if (distance == 0 || (distance < ESCAPE_REACH && is_number)) *slot = unknown_value(ORIGIN_COMPUTED);
    }
}

static value pass_argument(machine *cpu, unsigned index, bool is_tail) {
    const cpu_customs *customs = &cpu->customs;
    value stack = cpu->state.values[customs->stack], passed = unknown_value(ORIGIN_COMPUTED);
    if (index < customs->argument_count) {
        passed = cpu->state.values[customs->arguments[index]];
    } else if (stack.kind == VALUE_STACK) {
        int64_t offset = (int64_t)((uint64_t)stack.number + (uint64_t)cpu->word * (index + is_tail));
        value *slot = machine_find_slot(cpu, offset);
        if (slot || is_tail) passed = machine_read_slot(cpu, offset);
        if (slot) slot->is_stale = true;
    }
    if (passed.is_stale) return unknown_value(ORIGIN_COMPUTED);
    /* A number in a scratch register may be a piece that is already accounted for. */
    if (passed.kind != VALUE_CONSTANT || passed.is_address) machine_use(cpu, passed);
    if (passed.kind == VALUE_STACK) escape(cpu, passed.number);
    return passed;
}

void machine_call(machine *cpu, value target, bool is_tail) {
    const cpu_customs *customs = &cpu->customs;
    value first = pass_argument(cpu, 0, is_tail), second = pass_argument(cpu, 1, is_tail);
    for (unsigned i = 2; i < MAX(customs->argument_count, 4); i++) pass_argument(cpu, i, is_tail);
    machine_absorb(cpu, target);
    /* These are set for the callee's sake: its own address, or on x86-64 the count of floating-point arguments. */
    if (cpu->state.values[customs->entry].number == target.number)
        machine_absorb(cpu, cpu->state.values[customs->entry]);
    if (customs->link == REG_UNKNOWN && customs->argument_count && customs->arguments[0] != customs->result &&
        cpu->state.values[customs->result].kind == VALUE_CONSTANT && !cpu->state.values[customs->result].is_address)
        machine_absorb(cpu, cpu->state.values[customs->result]);
    machine_record(cpu,
                   (event){.kind = EVENT_CALL,
                           .number = (uint64_t)target.number,
                           .flags = target.kind == VALUE_CONSTANT ? EVENT_HAS_ADDRESS : 0,
                           .place = target.field,
                           .left = (uint8_t)machine_origin(cpu, first),
                           .right = (uint8_t)machine_origin(cpu, second),
                           .left_field = first.field,
                           .right_field = second.field},
                   0);
    for (reg name = REG_TEMPORARY; name < customs->limit; name++) {
        value *each = &cpu->state.values[name];
        if (customs->preserved & REG_BIT(name)) continue;
        if (each->kind == VALUE_CONSTANT && !each->is_address) *each = unknown_value(ORIGIN_COMPUTED);
        each->is_stale = true;
    }
    cpu->state.values[customs->result] = unknown_value(ORIGIN_RESULT);
    cpu->state.bound = 0;
}

static bool merge_value(value *into, value other) {
    if (other.kind == VALUE_UNSET || (other.is_stale && into->kind != VALUE_UNSET && !into->is_stale)) return false;
    if (into->kind == VALUE_UNSET || (into->is_stale && !other.is_stale)) {
        *into = other;
        return true;
    }
    value before = *into;
    if (into->kind != other.kind || into->number != other.number || into->is_address != other.is_address ||
        (into->kind == VALUE_ENTRY && (into->source != other.source || into->width != other.width))) {
        bool keeps_origin = into->origin == other.origin && into->origin != ORIGIN_CONSTANT;
        *into = unknown_value(keeps_origin ? other.origin : ORIGIN_COMPUTED);
        into->is_stale = before.is_stale;
    }
    if (into->origin != other.origin) into->origin = ORIGIN_COMPUTED;
    if (into->field != other.field) into->field = 0;
    if (into->width != other.width) into->width = 0;
    return into->kind != before.kind || into->number != before.number || into->origin != before.origin ||
           into->field != before.field || into->width != before.width || into->is_address != before.is_address;
}

bool machine_merge(const machine *cpu, value *values, uint32_t *count, uint32_t *bound) {
    const machine_state *state = &cpu->state;
    while (*count < state->count) values[(*count)++] = (value){0};
    uint32_t merged_bound = *bound && state->bound ? MAX(*bound, state->bound) : 0;
    bool changed = merged_bound != *bound;
    *bound = merged_bound;
    for (uint32_t i = REG_FLAGS; i < state->count; i++) {
        if (memcmp(&values[i], &state->values[i], sizeof(value)) == 0) continue; /* NOLINT: it has no padding */
        /* Where paths disagree on the stack pointer, a callee has popped its arguments: the first path will do. */
        if (i == cpu->customs.stack && values[i].kind == VALUE_STACK) continue;
        changed |= merge_value(&values[i], state->values[i]);
    }
    return changed;
}

void machine_start_recording(machine *cpu) {
    cpu->recording = true;
    cpu->events.count = cpu->event_sources.count = 0;
    map_clear(&cpu->pieces);
}

/* Several paths may each make the same piece, of which the merged value remembers one. */
static bool is_spare_piece(const machine *cpu, const event *made, const effect_note *note) {
    if (note->is_literal && made->number < cpu->offset_table_size) return true;
    return made->kind == OP_MOVE && made->number + SMALL_NUMBER >= 2 * (uint64_t)SMALL_NUMBER &&
           map_get(&cpu->pieces, made->number) != MAP_ABSENT;
}

void machine_finish_recording(machine *cpu) {
    size_t kept = 0;
    for (size_t i = 0; i < cpu->events.count; i++) {
        uint32_t source = cpu->event_sources.items[i];
        const effect_note *note = source && source < cpu->notes.count ? &cpu->notes.items[source] : NULL;
        if (!note || note->is_used || !(note->is_absorbed || is_spare_piece(cpu, &cpu->events.items[i], note)))
            cpu->events.items[kept++] = cpu->events.items[i];
    }
    cpu->events.count = kept;
    cpu->recording = false;
}
