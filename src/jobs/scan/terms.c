/* Turns values into features. What lies further from the site weighs less, until it is left out. */
#include "jobs/scan/terms.h"

#include <string.h>

#include "jobs/diff/comparison.h"

enum { MAX_VISITS = 96, MAX_CHOICES = 8 };
/* The role of whatever a pointer is made of. */
enum { ROLE_POINTER = 0x100 };
/* Smaller addends are not the offsets of fields, and smaller numbers are not lines. */
enum { SMALLEST_FIELD = 4, FIRST_LINE = 8 };
#define LEAST_WEIGHT 0.15f

static void add_feature(site *made, feature added) {
    feature *lightest = made->features;
    for (feature *each = made->features; each < made->features + made->feature_count; each++) {
        if (each->key == added.key && each->value == added.value) {
            each->weight = MAX(each->weight, added.weight);
            return;
        }
        if (each->weight < lightest->weight) lightest = each;
    }
    if (made->feature_count < MAX_FEATURES)
        made->features[made->feature_count++] = added;
    else if (lightest->weight < added.weight)
        *lightest = added;
}

void write_fact(site_writer *writer, unsigned role, fact kind, uint64_t detail, float weight) {
    bool is_offset = kind == FACT_FIELD || (kind == FACT_ADDEND && (int64_t)detail >= SMALLEST_FIELD);
    bool has_value = (is_offset || (kind == FACT_NUMBER && detail >= FIRST_LINE)) && detail - 1 < INT32_MAX;
    uint64_t key = hash_pair(role << 8 | kind, has_value ? UINT64_MAX / 3 : detail);
    if (weight >= LEAST_WEIGHT)
        add_feature(&writer->made, (feature){(uint32_t)key, has_value ? (int32_t)detail : 0, weight, (uint8_t)kind});
}

uint32_t string_at(site_writer *writer, uint64_t address) {
    reference target = target_at(&writer->built->cache->resolver, address);
    if (target.kind != REFERS_TO_STRING) return 0;
    steady_string steady = string_steady(target.name);
    writer->made.names_source |= steady.names_source;
    writer->built->has_noise |= steady.is_cut;
    return steady.key;
}

/* 0 if the other programs have no way to name it. */
static uint64_t callee_identity(site_writer *writer, reference target) {
    const callee_terms *callees = &writer->built->callees;
    if (target.kind == REFERS_TO_FUNCTION)
        return callees->identities[target.function] == MAP_ABSENT ? 0
                                                                  : callees->identities[target.function] + UINT64_C(1);
    if (target.kind != REFERS_TO_IMPORT) return 0;
    writer->is_instrumentation |= import_is(target.name, IMPORT_INSTRUMENTATION);
    const char *name = target.known ? target.known : target.name;
    uint64_t hash = hash_bytes(name, strlen(name), 0);
    for (size_t i = 0; i < COUNT_OF(callees->others); i++)
        if (callees->names_all || (target.known && callees->others[i]->has_listed) ||
            map_get(&callees->others[i]->hashes, hash) != MAP_ABSENT)
            return hash;
    return 0;
}

/* NOLINTBEGIN(misc-no-recursion): every cycle goes through write_sum, which counts to MAX_VISITS */
void write_callee(site_writer *writer, unsigned role, uint32_t frame_number, const flow_block *caller, float weight) {
    if (!caller->callee) {
        write_fact(writer, role, FACT_CALLEE, UINT64_MAX, weight / 2);
        write_value(writer, role ^ ROLE_POINTER, (value_id){frame_number, caller->target}, weight / 2);
        return;
    }
    uint64_t identity = callee_identity(writer, reference_resolve(&writer->built->cache->resolver, caller->callee));
    if (identity) write_fact(writer, role, FACT_CALLEE, identity, weight);
}

static void write_address(site_writer *writer, unsigned role, int64_t number, float weight) {
    uint64_t address = flow_word(writer->built->frames.items->graph, number), hash = string_at(writer, address);
    if (hash) write_fact(writer, role, FACT_STRING, hash, 3 * weight);
    if (!hash) callee_identity(writer, reference_resolve(&writer->built->cache->resolver, address));
    if (!hash) write_fact(writer, role, FACT_GLOBAL, 0, weight / 2);
}

void write_place(site_writer *writer, unsigned role, value_id access, float weight) {
    const flow_node *node = value_node(writer->built, access);
    linear_sum sum = {.constant = node->offset, .has_address = node->flags & EFFECT_ADDRESS};
    sum_add(&sum, writer->built, (value_id){access.frame, node->left}, 1);
    writer->is_instrumentation |= node->flags & EFFECT_QUIET;
    if (node->size < 4) write_fact(writer, role, FACT_WIDTH, node->size, weight / 2);
    const image *loaded = &writer->built->cache->analysed->loaded;
    uint64_t address = flow_word(writer->built->frames.items->graph, sum.constant);
    if (sum.is_on_stack) {
        write_fact(writer, role, FACT_LOCAL, 0, weight);
    } else if (sum.has_address || (!loaded->position_independent && image_segment_at(loaded, address))) {
        callee_identity(writer, reference_resolve(&writer->built->cache->resolver, address));
        write_fact(writer, role, FACT_GLOBAL, 1, weight);
    } else {
        write_fact(writer, role, FACT_FIELD, (uint64_t)sum.constant, weight);
    }
    for (unsigned i = 0; i < sum.count; i++)
        write_value(writer, role | ROLE_POINTER, sum.terms[i].value, 0.35f * weight);
}

static void write_result(site_writer *writer, unsigned role, value_id of, float weight) {
    const flow_block *caller =
        &writer->built->frames.items[of.frame].graph->blocks.items[value_node(writer->built, of)->place];
    write_callee(writer, role, of.frame, caller, 1.2f * weight);
    if (caller->argument_count)
        write_value(writer, role | ROLE_POINTER, (value_id){of.frame, caller->arguments[0]}, 0.3f * weight);
}

static void write_operation(site_writer *writer, unsigned role, value_id of, float weight) {
    const region *built = writer->built;
    unsigned kind = value_node(built, of)->kind;
    value_id left = value_operand(built, of, false), right = value_operand(built, of, true);
    int64_t number = 0, shift;
    if (value_node(built, left)->known == KNOWN_NUMBER && kind != OP_DIVIDE &&
        (kind < OP_SHIFT_LEFT || kind == OP_TEST)) {
        value_id other = left;
        left = right;
        right = other;
    }
    bool has_number = kind < OP_NOT && value_number(built, right, &number);
    if (kind == OP_SHIFT_SIGNED) kind = OP_SHIFT_RIGHT;
    /* Bits are tested in place, or after a shift. */
    unsigned inner = value_node(built, left)->kind;
    if (kind == OP_AND && has_number && (inner == OP_SHIFT_RIGHT || inner == OP_SHIFT_SIGNED) &&
        value_number(built, value_operand(built, left, true), &shift)) {
        number = canonical_number((uint64_t)number << (shift & 63));
        left = value_operand(built, left, false);
    }
    if (kind != OP_CARRY && kind != OP_TEST)
        write_fact(writer, role, FACT_OPERATION, hash_pair(kind, has_number ? (uint64_t)number : 0),
                   has_number ? weight : weight / 2);
    write_value(writer, role, left, 0.8f * weight);
    if (!has_number) write_value(writer, role, right, 0.8f * weight);
}

static void write_term(site_writer *writer, unsigned role, value_id of, float weight) {
    const flow_node *node = value_node(writer->built, of);
    value_id choices[MAX_CHOICES];
    unsigned count = value_choices(writer->built, of, choices, MAX_CHOICES);
    for (unsigned i = 0; i < count; i++) {
        linear_sum sum = {0};
        sum_add(&sum, writer->built, choices[i], 1);
        /* How a loop steps is the compiler's choice. */
        if (sum.count) sum.constant = 0;
        write_sum(writer, role, &sum, (sum.count ? 0.7f : 0.35f) * weight);
    }
    if (count) return;
    if (node->kind == NODE_ARGUMENT) write_fact(writer, role, FACT_ARGUMENT, (uint64_t)node->number, weight);
    if (node->kind == NODE_LOCAL) write_fact(writer, role, FACT_LOCAL, 0, weight);
    if (node->kind == NODE_RESULT) write_result(writer, role, of, weight);
    if (node->kind == OP_LOAD) write_place(writer, role, of, weight);
    if (node->kind > OP_MOVE && node->kind < OP_EXTEND) write_operation(writer, role, of, weight);
}

void write_sum(site_writer *writer, unsigned role, const linear_sum *sum, float weight) {
    if (weight < LEAST_WEIGHT || writer->visits++ > MAX_VISITS) return;
    if (sum->is_on_stack)
        write_fact(writer, role, FACT_LOCAL, 1, weight / 2);
    else if (sum->has_address)
        write_address(writer, role, sum->constant, weight);
    else if (!sum->count)
        write_fact(writer, role, FACT_NUMBER, (uint64_t)sum->constant, sum->constant ? 1.5f * weight : weight);
    else if (sum->constant)
        write_fact(writer, role, FACT_ADDEND, (uint64_t)sum->constant, weight);
    for (unsigned i = 0; i < sum->count; i++) {
        uint64_t factor = (uint64_t)sum->terms[i].factor, size = MIN(factor, -factor);
        /* The size of an array's item may be that of a pointer. */
        if (size > 1) write_fact(writer, role, FACT_FACTOR, size == 8 ? 4 : size, weight / 2);
        write_term(writer, role, sum->terms[i].value, weight);
    }
}

void write_value(site_writer *writer, unsigned role, value_id of, float weight) {
    linear_sum sum = {0};
    if (weight < LEAST_WEIGHT) return;
    sum_add(&sum, writer->built, of, 1);
    write_sum(writer, role, &sum, weight);
}
/* NOLINTEND(misc-no-recursion) */
