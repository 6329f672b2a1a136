/* What each effect does to the machine's values, and which event it makes. */
#include "binary/recover/state.h"

/* The high half of an address is within this of the whole. */
enum { HALF_REACH = 0x8000 };
enum { MAX_BOUND = 1 << 16 };

/* An effect as it runs. */
typedef struct {
    abstract_state *cpu;
    const effect *step;
    uint32_t source;
} running;

static int64_t wrapping_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t fit(const abstract_state *cpu, uint64_t number, unsigned size, bool is_signed) {
    return constant_fit(number, size, is_signed, cpu->word);
}

static value read_operand(const running *run, reg name) {
    if (name == REG_IMMEDIATE) return constant_value(run->step->immediate, run->step->flags & EFFECT_ADDRESS);
    value found = state_read(run->cpu, name);
    if (found.is_tentative && !(run->step->flags & EFFECT_CONDITIONAL)) return unknown_value(ORIGIN_COMPUTED);
    return found;
}

static void report(const running *run, event happened, bool is_provisional) {
    if (!(run->step->flags & EFFECT_QUIET)) state_record(run->cpu, happened, is_provisional ? run->source : 0);
}

static void set_left(const running *run, event *happened, value left) {
    happened->left = (uint8_t)state_origin(run->cpu, left);
    happened->left_field = left.field;
    if (left.kind == VALUE_UNKNOWN) state_use(run->cpu, left);
}

static void set_right(const running *run, event *happened, value right) {
    happened->right = (uint8_t)state_origin(run->cpu, right);
    happened->right_field = right.field;
    if (right.kind == VALUE_UNKNOWN) state_use(run->cpu, right);
    if (right.kind != VALUE_CONSTANT) return;
    state_absorb(run->cpu, right);
    happened->number = (uint64_t)right.number;
    happened->flags |= happened->right == ORIGIN_GLOBAL ? EVENT_HAS_ADDRESS : EVENT_HAS_NUMBER;
}

static value define_constant(const running *run, int64_t number, bool is_address) {
    value made = constant_value(number, is_address);
    if (run->cpu->recording) {
        event happened = {.kind = OP_MOVE};
        set_right(run, &happened, made);
        if (!is_address || run->step->out != run->cpu->abi.table_base)
            report(run, happened, run->step->out != REG_FLOAT);
    }
    made.source = run->source;
    return made;
}

/* A constant that goes into an address or a wider constant. */
static void absorb_piece(const running *run, value piece) {
    state_absorb(run->cpu, piece);
    if (run->cpu->recording && piece.kind == VALUE_CONSTANT && piece.source)
        map_put(&run->cpu->pieces, (uint64_t)piece.number, 0);
}

static value compute(const running *run, operation kind, value left, value right) {
    event happened = {.kind = (uint8_t)kind, .size = run->step->size};
    /* The constant is reported whichever side it is on. */
    bool swaps = left.kind == VALUE_CONSTANT && right.kind != VALUE_CONSTANT;
    set_left(run, &happened, swaps ? right : left);
    set_right(run, &happened, swaps ? left : right);
    report(run, happened, false);
    return unknown_value(ORIGIN_COMPUTED);
}

/* Whether a number may be an address, or the high half of one. */
static bool is_near_image(const abstract_state *cpu, value candidate) {
    if (!candidate.number) return false;
    if (state_is_address(cpu, candidate)) return true;
    value above = candidate, below = candidate;
    above.number = wrapping_add(above.number, HALF_REACH - 1);
    below.number = wrapping_add(below.number, -HALF_REACH);
    return !(candidate.number & 0xfff) && (state_is_address(cpu, above) || state_is_address(cpu, below));
}

/* What was added to an index stays out of the address of the array, or the array would seem to start elsewhere. */
static value as_index(const running *run, value index) {
    if (index.kind != VALUE_UNKNOWN || !index.number || is_near_image(run->cpu, index)) return index;
    state_use(run->cpu, index);
    return unknown_value(index.origin);
}

static value add_constant(const running *run, value base, value addend) {
    bool is_address = state_is_address(run->cpu, addend);
    int64_t amount = is_address ? addend.number : sign_extend((uint64_t)addend.number, 8 * MIN(run->step->size, 8));
    if (base.kind == VALUE_ENTRY && !is_address) base = unknown_value(ORIGIN_TABLE);
    if (is_address) base = as_index(run, base);
    absorb_piece(run, addend);
    base.number = wrapping_add(base.number, amount);
    base.is_address |= addend.is_address;
    if (base.kind != VALUE_UNKNOWN) return base;
    state_absorb(run->cpu, base);
    event happened = {.kind = OP_ADD, .size = run->step->size, .left = base.origin, .left_field = base.field};
    set_right(run, &happened, constant_value(base.number, base.is_address));
    if (base.number) report(run, happened, true);
    base.source = run->source;
    base.width = 0;
    return base;
}

/* A pointer plus an index is still that pointer's kind of thing. */
static value add_unknowns(const running *run, value left, value right) {
    value pointer = left.origin == ORIGIN_COMPUTED || is_near_image(run->cpu, right) ? right : left;
    if (pointer.kind == VALUE_UNKNOWN && is_near_image(run->cpu, pointer)) {
        event happened = {.kind = OP_ADD, .size = run->step->size, .left = ORIGIN_GLOBAL};
        report(run, happened, false);
        return pointer;
    }
    compute(run, OP_ADD, left, right);
    if (left.origin == ORIGIN_STACK || right.origin == ORIGIN_STACK) return unknown_value(ORIGIN_STACK);
    if (left.origin != ORIGIN_COMPUTED && right.origin != ORIGIN_COMPUTED) return unknown_value(ORIGIN_COMPUTED);
    value sum = unknown_value(pointer.origin == ORIGIN_TRUTH ? ORIGIN_COMPUTED : pointer.origin);
    sum.field = pointer.field;
    return sum;
}

static value extend(const running *run, value in, unsigned size, bool is_signed) {
    if (in.kind == VALUE_CONSTANT) {
        in.number = fit(run->cpu, (uint64_t)in.number, size, is_signed);
    } else if (in.kind == VALUE_ENTRY) {
        in.is_unsigned = !is_signed;
    } else if (size < 4 && !is_signed && !(in.width && in.width <= size)) {
        in = compute(run, OP_AND, in, constant_value((int64_t)bit_field(UINT64_MAX, 0, 8 * size), false));
        in.width = size & 15;
    }
    return in;
}

/* RISC code applies a wide mask in several pieces, which are one event. */
static value apply_bits(const running *run, operation kind, value left, value right) {
    abstract_state *cpu = run->cpu;
    value result = unknown_value(ORIGIN_COMPUTED);
    result.source = run->source;
    if (!cpu->recording || state_failed(cpu)) return result;
    size_t place = left.kind == VALUE_UNKNOWN && !left.number ? cpu->notes.items[left.source].mask_event : 0;
    event *before = place ? &cpu->events.items[place - 1] : NULL;
    if (before && before->kind == kind && !(before->number & (uint64_t)right.number) &&
        (before->number | (uint64_t)right.number) > UINT16_MAX) {
        before->number |= (uint64_t)right.number;
        state_absorb(cpu, right);
    } else {
        compute(run, kind, left, right);
        place = run->step->flags & EFFECT_QUIET ? 0 : cpu->events.count;
    }
    cpu->notes.items[run->source].mask_event = (uint32_t)place;
    return result;
}

static value with_constant(const running *run, operation kind, value left, value right) {
    uint64_t number = (uint64_t)fit(run->cpu, (uint64_t)right.number, run->step->size, false);
    if (kind == OP_SUBTRACT && !state_is_address(run->cpu, right)) {
        absorb_piece(run, right);
        return add_constant(run, left, constant_value((int64_t) - (uint64_t)right.number, false));
    }
    if (kind == OP_ADD) return add_constant(run, left, right);
    if ((kind == OP_XOR || kind == OP_AND) && number == 1 && left.origin == ORIGIN_TRUTH) return left;
    if (kind == OP_XOR || kind == OP_OR) return apply_bits(run, kind, left, right);
    if (kind == OP_AND && (number == 0xff || number == 0xffff || number == UINT32_MAX)) {
        state_absorb(run->cpu, right);
        return extend(run, left, (unsigned)__builtin_popcountll(number) / 8, false);
    }
    if (kind == OP_AND && number < MAX_BOUND) run->cpu->state.bound = (uint32_t)number + 1;
    if (kind == OP_MULTIPLY && __builtin_popcountll(number) == 1) {
        kind = OP_SHIFT_LEFT;
        right.number = __builtin_ctzll(number);
    }
    /* SuperH shifts right by a negative amount. */
    if (kind == OP_SHIFT_LEFT && (uint32_t)-number < 32 && number && run->cpu->word == 4) {
        kind = run->step->flags & EFFECT_SIGNED ? OP_SHIFT_SIGNED : OP_SHIFT_RIGHT;
        right.number = (uint32_t)-number;
    }
    if (kind == OP_SHIFT_LEFT) run->cpu->index_is_truth = left.origin == ORIGIN_TRUTH && run->step->out < REG_TARGET;
    value result = compute(run, kind, left, right);
    if (kind != OP_SHIFT_LEFT || left.kind != VALUE_ENTRY || left.number || left.width || number > 3) return result;
    left.width = (uint8_t)right.number & 15;
    return left;
}

/* Whether the operation just copies its left operand. */
static bool is_identity(const effect *step, reg left, reg right) {
    bool by_zero = right == REG_ZERO || (right == REG_IMMEDIATE && step->immediate == 0);
    switch (step->operation) {
    case OP_AND: return left == right && left > REG_FLOAT;
    case OP_OR: return by_zero || (left == right && left > REG_FLOAT);
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_XOR:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
    case OP_SHIFT_SIGNED:
    case OP_ROTATE: return by_zero && left != REG_ZERO;
    default: return false;
    }
}

static value run_arithmetic(const running *run, value left, value right) {
    const effect *step = run->step;
    operation kind = step->operation;
    bool commutes = kind == OP_ADD || kind == OP_MULTIPLY || kind == OP_AND || kind == OP_OR || kind == OP_XOR;
    bool is_unary = kind >= OP_NOT, same = step->left == step->right && step->left > REG_FLOAT;
    /* The low half of an address may happen to be zero. */
    bool completes = kind == OP_ADD && left.kind == VALUE_CONSTANT && step->right == REG_IMMEDIATE;
    if (step->left != REG_ZERO && !completes && is_identity(step, step->left, step->right)) return left;
    if (commutes && step->right > REG_FLOAT && is_identity(step, step->right, step->left)) return right;
    if (same && (kind == OP_XOR || kind == OP_SUBTRACT)) return define_constant(run, 0, false);
    /* A test of an address's alignment uses the address; it is no piece of it. */
    if (kind == OP_AND && left.kind == VALUE_CONSTANT && left.is_address) {
        state_use(run->cpu, left);
        return compute(run, kind, unknown_value(ORIGIN_GLOBAL), right);
    }
    uint64_t folded;
    if (left.kind == VALUE_CONSTANT && (is_unary || right.kind == VALUE_CONSTANT) &&
        constant_fold(&folded, kind, step->size, (uint64_t)left.number, (uint64_t)right.number)) {
        absorb_piece(run, left);
        absorb_piece(run, right);
        return define_constant(run, fit(run->cpu, folded, step->size, step->flags & EFFECT_SIGNED),
                               left.is_address != right.is_address);
    }
    if (left.kind == VALUE_STACK && ((kind == OP_AND && right.kind == VALUE_CONSTANT && right.number < 0) ||
                                     (step->out == run->cpu->abi.stack && right.kind != VALUE_CONSTANT))) {
        left.number = wrapping_add(left.number, -STACK_GAP);
        return left;
    }
    if (same && kind == OP_ADD) return with_constant(run, OP_SHIFT_LEFT, left, constant_value(1, false));
    if (kind == OP_SUBTRACT && left.kind == VALUE_CONSTANT && !left.number) {
        state_absorb(run->cpu, left);
        return compute(run, OP_NEGATE, right, unknown_value(ORIGIN_COMPUTED));
    }
    if (right.kind == VALUE_CONSTANT && !is_unary) return with_constant(run, kind, left, right);
    if (left.kind == VALUE_CONSTANT && commutes) return with_constant(run, kind, right, left);
    return kind == OP_ADD ? add_unknowns(run, left, right) : compute(run, kind, left, right);
}

static void report_literal(const running *run, uint64_t address) {
    for (unsigned done = 0; done < run->step->size; done += 8) {
        uint64_t number;
        if (!image_read(run->cpu->loaded, address + done, MIN(run->step->size - done, 8), &number)) return;
        bool is_pointer = image_has_pointer_at(run->cpu->loaded, address + done);
        uint8_t flags = is_pointer ? EVENT_HAS_ADDRESS : EVENT_HAS_NUMBER;
        report(run, (event){.kind = OP_MOVE, .number = number, .right = ORIGIN_FLOAT, .flags = flags}, false);
    }
}

static value load_constant(const running *run, const image_segment *segment, uint64_t address) {
    const effect *step = run->step;
    const image *loaded = run->cpu->loaded;
    uint64_t number;
    if (segment->flags & SEGMENT_CODE) state_mark_data(run->cpu, address, step->size);
    if (step->out == REG_FLOAT && run->cpu->recording) report_literal(run, address);
    if (step->out == REG_FLOAT || step->size > 8 || !image_read(loaded, address, step->size, &number))
        return unknown_value(ORIGIN_LOADED);
    bool is_address =
        step->size == run->cpu->word && (image_has_pointer_at(loaded, address) || image_import_at(loaded, number) ||
                                         (segment->flags & SEGMENT_POINTERS && image_segment_at(loaded, number)));
    /* A page is only the first piece of an address. */
    if (segment->flags & SEGMENT_POINTERS && !(number & 0xffff) && run->cpu->abi.has_page_entries)
        return constant_value((int64_t)number, true);
    if (segment->flags & SEGMENT_CODE && run->source < run->cpu->notes.count)
        run->cpu->notes.items[run->source].is_literal = true;
    return define_constant(run, fit(run->cpu, number, step->size, step->flags & EFFECT_SIGNED), is_address);
}

/* The event of a load or store through `pointer`, which has the effect's offset added already. */
static event access_event(const running *run, value pointer) {
    event happened = {.kind = run->step->operation, .size = run->step->size, .place = (uint64_t)pointer.number};
    if (pointer.kind == VALUE_CONSTANT || (pointer.kind == VALUE_UNKNOWN && state_is_address(run->cpu, pointer))) {
        happened.place = (uint64_t)fit(run->cpu, happened.place, 8, false);
        happened.left = ORIGIN_GLOBAL;
        happened.flags = EVENT_AT_ADDRESS | (pointer.kind == VALUE_CONSTANT ? 0 : EVENT_INDEXED);
    } else {
        happened.left = pointer.origin;
        happened.left_field = pointer.field;
        happened.flags = pointer.origin == ORIGIN_STACK ? 0 : EVENT_AT_OFFSET;
    }
    return happened;
}

static value pointer_of(const running *run) {
    value pointer = read_operand(run, run->step->left);
    if (pointer.kind == VALUE_ENTRY)
        pointer = (value){
            .number = pointer.number, .kind = VALUE_UNKNOWN, .is_address = pointer.is_address, .origin = ORIGIN_TABLE};
    if (state_is_address(run->cpu, constant_value(run->step->immediate, false))) pointer = as_index(run, pointer);
    absorb_piece(run, pointer);
    pointer.number = wrapping_add(pointer.number, run->step->immediate);
    pointer.is_address |= (run->step->flags & EFFECT_ADDRESS) != 0;
    return pointer;
}

static value load_entry(const running *run, const image_segment *segment, uint64_t table) {
    abstract_state *cpu = run->cpu;
    if (!run->source || run->source >= cpu->notes.count) return unknown_value(ORIGIN_TABLE);
    if (segment->flags & SEGMENT_CODE) state_mark_data(cpu, table, run->step->size);
    cpu->notes.items[run->source].table = table;
    cpu->notes.items[run->source].bound = cpu->index_is_truth ? 2 : cpu->state.bound;
    return (value){.kind = VALUE_ENTRY,
                   .source = run->source,
                   .origin = ORIGIN_TABLE,
                   .is_unsigned = !(run->step->flags & EFFECT_SIGNED)};
}

static value run_load(const running *run) {
    value pointer = pointer_of(run);
    if (pointer.kind == VALUE_STACK) return state_read_slot(run->cpu, pointer.number);
    event happened = access_event(run, pointer);
    const image_segment *segment =
        happened.flags & EVENT_AT_ADDRESS ? image_segment_at(run->cpu->loaded, happened.place) : NULL;
    bool is_constant = segment && segment->bytes && segment->flags & SEGMENT_CONSTANT;
    if (is_constant && pointer.kind == VALUE_CONSTANT) return load_constant(run, segment, happened.place);
    if (segment && segment->flags & SEGMENT_POINTERS) {
        /* Paths that load different offsets into the table have merged. */
        run->cpu->offset_table_size = segment->size;
        return unknown_value(ORIGIN_GLOBAL);
    }
    report(run, happened, false);
    if (is_constant) return load_entry(run, segment, happened.place);
    value result = unknown_value(happened.flags & EVENT_INDEXED   ? ORIGIN_TABLE
                                 : pointer.origin == ORIGIN_STACK ? ORIGIN_COMPUTED
                                                                  : ORIGIN_LOADED);
    if (happened.flags & EVENT_AT_OFFSET && happened.place < UINT16_MAX) result.field = (uint16_t)(happened.place + 1);
    result.width = run->step->size < 4 ? run->step->size & 15 : 0;
    return result;
}

static void run_store(const running *run) {
    value pointer = pointer_of(run), stored = read_operand(run, run->step->right);
    if (pointer.kind == VALUE_STACK) {
        value *slot = state_slot(run->cpu, pointer.number);
        stored.is_stale = false;
        if (slot) *slot = stored;
        return;
    }
    event happened = access_event(run, pointer);
    if (stored.kind == VALUE_CONSTANT && run->step->size < 4)
        stored.number = fit(run->cpu, (uint64_t)stored.number, run->step->size, false);
    set_right(run, &happened, stored);
    report(run, happened, false);
}

/* `x <= 4`, `x < 5` and `4 < x` are all reported as `x < 5`. */
static value run_test(const running *run, value left, value right) {
    static const condition mirrored[] = {IF_EQUAL, IF_GREATER, IF_LESS, IF_ABOVE, IF_BELOW, IF_OTHER};
    value outcome = unknown_value(ORIGIN_TRUTH);
    outcome.width = 1;
    condition kind = run->step->condition;
    if (right.is_unsigned && right.kind != VALUE_ENTRY && (kind == IF_LESS || kind == IF_GREATER))
        kind = kind == IF_LESS ? IF_BELOW : IF_ABOVE;
    if (right.kind != VALUE_CONSTANT && (left.kind == VALUE_CONSTANT || kind == IF_GREATER || kind == IF_ABOVE)) {
        value other = left;
        left = right;
        right = other;
        kind = mirrored[kind];
    }
    if (kind == IF_GREATER || kind == IF_ABOVE) {
        right.number = fit(run->cpu, (uint64_t)right.number + 1, 8, false);
        kind = mirrored[kind];
    }
    if (kind == IF_BELOW && right.kind == VALUE_CONSTANT) {
        run->cpu->state.bound = (uint64_t)right.number <= MAX_BOUND ? (uint32_t)right.number : 0;
        if (right.number == 1) {
            kind = IF_EQUAL;
            right.number = 0;
        }
    }
    event happened = {.kind = OP_TEST, .condition = (uint8_t)(left.origin == ORIGIN_FLOAT ? IF_OTHER : kind)};
    set_left(run, &happened, left);
    set_right(run, &happened, right);
    bool is_repeat = left.origin == ORIGIN_TRUTH && right.kind == VALUE_CONSTANT;
    if (run->step->left >= REG_FLAGS && run->step->left < REG_LINK) {
        is_repeat |= run->cpu->tested >> happened.condition & 1;
        run->cpu->tested |= 1u << happened.condition;
    }
    if (!is_repeat) report(run, happened, false);
    return outcome;
}

static value run_move(const running *run, value in) {
    const effect *step = run->step;
    /* x86 clears a register before it sets the low byte from a test. */
    if (step->size == 1 && in.origin == ORIGIN_TRUTH && state_read(run->cpu, step->out).kind == VALUE_CONSTANT)
        state_absorb(run->cpu, state_read(run->cpu, step->out));
    if (in.kind != VALUE_CONSTANT)
        return in; /* A floating-point constant is wider than the registers of a 32-bit CPU. */
    if (step->out != REG_FLOAT) in.number = fit(run->cpu, (uint64_t)in.number, step->size, false);
    return step->right <= REG_IMMEDIATE ? define_constant(run, in.number, in.is_address) : in;
}

static void write_register(const running *run, reg name, value written) {
    abstract_state *cpu = run->cpu;
    bool is_conditional = run->step->flags & EFFECT_CONDITIONAL;
    /* A conditional change to the stack pointer belongs to a conditional return. */
    if (name <= REG_FLOAT || (is_conditional && name == cpu->abi.stack)) return;
    if (name >= REG_FLAGS && name < REG_LINK) {
        cpu->tested = 0;
        if (written.kind != VALUE_ENTRY) written.is_unsigned = (run->step->flags & EFFECT_UNSIGNED) != 0;
    }
    written.is_stale = false;
    written.is_tentative =
        is_conditional && name >= REG_GENERAL && written.kind == VALUE_CONSTANT && !written.is_address;
    cpu->state.values[name] = written;
}

static void run_computation(const running *run) {
    const effect *step = run->step;
    value left = read_operand(run, step->left), right = read_operand(run, step->right), result;
    switch (step->operation) {
    case OP_MOVE: result = run_move(run, right); break;
    case OP_TEST: result = run_test(run, left, right); break;
    case OP_EXTEND: result = extend(run, left, step->size, step->flags & EFFECT_SIGNED); break;
    case OP_SELECT: result = unknown_value(ORIGIN_COMPUTED); break;
    default:
        if (step->operation < OP_EXTEND) {
            result = run_arithmetic(run, left, right);
        } else {
            report(run, (event){.kind = step->operation}, false);
            result = unknown_value(ORIGIN_COMPUTED);
        }
    }
    write_register(run, step->out, result);
    if (!(step->flags & EFFECT_SETS_FLAGS)) return;
    bool compares = step->operation == OP_SUBTRACT;
    write_register(run, REG_FLAGS, compares ? left : result);
    write_register(run, REG_FLAGS + 1, compares ? right : constant_value(0, false));
}

/* Half of all effects copy a value that is no constant, or move the stack pointer, and make no event. */
static bool run_copy(abstract_state *cpu, const effect *step) {
    value *values = cpu->state.values;
    const value *from = &values[step->right], *base = &values[step->left];
    if (step->flags & ~(EFFECT_QUIET | EFFECT_SIGNED)) return false;
    if (step->operation == OP_STORE) {
        if (base->kind != VALUE_STACK || step->right < REG_GENERAL || step->right == cpu->abi.global ||
            from->is_tentative)
            return false;
        /* Saving a register for the caller needs no slot. */
        bool is_blank = from->is_stale && from->kind == VALUE_UNKNOWN && from->origin == ORIGIN_COMPUTED;
        int64_t offset = wrapping_add(base->number, step->immediate);
        value *slot = is_blank ? machine_find_slot(cpu, offset) : state_slot(cpu, offset);
        if (slot) {
            *slot = *from;
            slot->is_stale = false;
        }
        return true;
    }
    if (step->out < REG_GENERAL) return false;
    value *out = &values[step->out];
    if (step->operation == OP_MOVE && step->right >= REG_TEMPORARY && step->right != cpu->abi.global &&
        from->kind != VALUE_CONSTANT && step->size > 1)
        *out = *from;
    else if (step->operation == OP_LOAD && base->kind == VALUE_STACK)
        *out = state_read_slot(cpu, wrapping_add(base->number, step->immediate));
    else if (step->operation == OP_ADD && base->kind == VALUE_STACK && step->right == REG_IMMEDIATE &&
             step->immediate == (int16_t)step->immediate)
        *out =
            (value){.number = wrapping_add(base->number, step->immediate), .kind = VALUE_STACK, .origin = ORIGIN_STACK};
    else
        return false;
    out->is_stale = out->is_tentative = false;
    return true;
}

void state_run(abstract_state *cpu, const effect *step, uint32_t source) {
    if (run_copy(cpu, step)) return;
    running run = {cpu, step, source};
    if (step->flags & EFFECT_PARTIAL) {
        value before = cpu->state.values[step->out];
        if (before.kind == VALUE_CONSTANT && !before.number) state_absorb(cpu, before);
    }
    if (step->operation == OP_STORE)
        run_store(&run);
    else if (step->operation == OP_LOAD)
        write_register(&run, step->out, run_load(&run));
    else if (step->operation == OP_MOVE && !(step->flags & EFFECT_SETS_FLAGS))
        write_register(&run, step->out, run_move(&run, read_operand(&run, step->right)));
    else
        run_computation(&run);
}
