/* Recovery's constant propagation: runs effects on abstract values, and can record the events that they make.
 *
 * A constant, or a constant added to a pointer, is often only a piece: of an address, a wider constant or a field's
 * offset. So its event is provisional. It is dropped if something absorbs the piece, and is reported there instead. */
#pragma once

#include "base/map.h"
#include "binary/arch/arch.h"
#include "binary/recover/constants.h"
#include "binary/recover/event.h"

typedef enum {
    VALUE_UNSET, /* a stack slot that has not been written */
    VALUE_CONSTANT,
    VALUE_UNKNOWN, /* something unknown, plus `number` */
    VALUE_STACK,   /* the stack pointer on entry, plus `number` */
    VALUE_ENTRY,   /* an entry of the table that effect `source` loads, shifted left by `width`, plus `number` */
} value_kind;

typedef struct {
    int64_t number;
    uint32_t source; /* one more than the index of the effect whose provisional event made `number`, or 0 */
    uint16_t field;  /* as in an event */
    uint8_t kind : 3;
    uint8_t is_address : 1;
    uint8_t is_stale : 1;     /* a call may have changed it, so correct code reads it only if that call did not */
    uint8_t is_tentative : 1; /* a conditional effect wrote it */
    uint8_t is_unsigned : 1;  /* of a table entry, or of the comparison that this is the right side of */
    uint8_t unused : 1;
    uint8_t origin : 4;
    uint8_t width : 4; /* the bytes that it is known to fit in, or 0 */
} value;

_Static_assert(sizeof(value) == 16, "values are copied and compared in bulk");

enum { MAX_SLOTS = 112 };

typedef struct {
    uint32_t bound; /* the limit last put on an index, or 0 */
    uint32_t count; /* of values in use: the registers, then stack slots */
    value values[REG_LIMIT + MAX_SLOTS];
} state_state;

/* What is learned about one effect. */
typedef struct {
    uint64_t table;
    uint32_t bound;
    uint32_t mask_event; /* one more than the index of the event that holds its mask, or 0 */
    uint16_t beside;     /* as in an event */
    bool is_absorbed, is_used, is_literal;
} effect_note;

typedef struct {
    const image *loaded;
    cpu_abi abi;
    unsigned word;
    uint64_t global_pointer;
    state_state state;

    int64_t slot_offsets[MAX_SLOTS];
    unsigned slot_count, slot_limit;
    ARRAY(effect_note) notes; /* by `source` */
    map data;                 /* addresses within code that are read as data, to the size read */
    ARRAY(image_range) data_ranges;

    uint64_t offset_table_size; /* if the function indexes the offset table by something unknown, else 0 */
    bool index_is_truth;        /* the address being made has the outcome of a test for its index */

    bool recording;
    int32_t position;
    unsigned tested; /* the conditions that the current flags have been tested for, as bits */
    ARRAY(event) events;
    ARRAY(uint32_t) event_sources; /* 0, but for provisional events */
    map pieces;                    /* large constants that something absorbed */
} abstract_state;

void state_init(abstract_state *cpu, const image *loaded);
void state_free(abstract_state *cpu);
bool state_failed(const abstract_state *cpu);

/* Forgets slots and notes, and sets the state to that on entry to the function at `address`. */
void state_enter(abstract_state *cpu, uint64_t address, size_t effect_count, unsigned slot_limit);
/* `source` is one more than the effect's index, or 0 for an effect outside the function. */
void state_run(abstract_state *cpu, const effect *step, uint32_t source);
/* `target` is what is called. A tail call has the return address on the stack already, where the CPU keeps it there. */
void state_call(abstract_state *cpu, value target, bool is_tail, unsigned window);
void state_mark_data(abstract_state *cpu, uint64_t address, uint64_t size);

/* Merges the state into one stored as `values`, and says whether that changed. */
bool state_merge(const abstract_state *cpu, value *values, uint32_t *count, uint32_t *bound);

void state_start_recording(abstract_state *cpu);
/* Drops the provisional events that were absorbed. */
void state_finish_recording(abstract_state *cpu);

/* For state.c and evaluate.c. */
/* The second adds the slot, if there is room. Both may return NULL. */
value *machine_find_slot(abstract_state *cpu, int64_t offset);
value *state_slot(abstract_state *cpu, int64_t offset);
value state_read_slot(abstract_state *cpu, int64_t offset);

static inline value unknown_value(origin from) {
    return (value){.kind = VALUE_UNKNOWN, .origin = from & 15};
}

static inline value constant_value(int64_t number, bool is_address) {
    return (value){.number = number, .kind = VALUE_CONSTANT, .is_address = is_address, .origin = ORIGIN_CONSTANT};
}

static inline value state_read(abstract_state *cpu, reg name) {
    value found = cpu->state.values[name];
    /* Code restores the global pointer from places that are not followed. */
    if (name == cpu->abi.global && name != REG_UNKNOWN && found.kind != VALUE_CONSTANT && cpu->global_pointer)
        return constant_value((int64_t)cpu->global_pointer, true);
    return found;
}

static inline bool state_is_address(const abstract_state *cpu, value candidate) {
    uint64_t number = cpu->word == 4 ? (uint32_t)candidate.number : (uint64_t)candidate.number;
    if (candidate.is_address) return true;
    if (cpu->loaded->position_independent || number < SMALL_NUMBER || candidate.kind == VALUE_STACK) return false;
    return image_segment_at(cpu->loaded, number) || image_import_at(cpu->loaded, number);
}

static inline origin state_origin(const abstract_state *cpu, value of) {
    return state_is_address(cpu, of) && of.kind != VALUE_ENTRY ? ORIGIN_GLOBAL : of.origin;
}

static inline void state_use(abstract_state *cpu, value used) {
    if (cpu->recording && used.source < cpu->notes.count) cpu->notes.items[used.source].is_used = true;
}

static inline void state_absorb(abstract_state *cpu, value piece) {
    if (cpu->recording && piece.source < cpu->notes.count) cpu->notes.items[piece.source].is_absorbed = true;
}

/* Adds an event at the current position, if recording. A `source` makes it provisional. */
static inline void state_record(abstract_state *cpu, event happened, uint32_t source) {
    if (!cpu->recording) return;
    happened.position = cpu->position;
    if (array_push(&cpu->event_sources, source) && !array_push(&cpu->events, happened)) cpu->event_sources.count--;
}
