/* Finds the sites of a block, and puts each in a form that other builds share. */
#include <string.h>

#include "jobs/scan/terms.h"

enum { ROLE_VALUE, ROLE_PLACE, ROLE_CALLEE, ROLE_FIRST_ARGUMENT, ROLE_LATER_ARGUMENT, ROLE_LESSER, ROLE_GREATER };
enum { MAX_CHOICES = 16, MAX_TRUTH_DEPTH = 3, SHORTEST_STRING = 4 };

static int compare_features(const void *a, const void *b) {
    const feature *first = a, *second = b;
    return first->key != second->key ? ORDER(first->key, second->key) : ORDER(first->value, second->value);
}

static void finish(site_writer *writer) {
    region *built = writer->built;
    site *made = &writer->made;
    if (writer->is_instrumentation || !made->feature_count) return;
    qsort(made->features, made->feature_count, sizeof *made->features, compare_features);
    if (made->kind > SITE_STORE) {
        uint64_t key = made->kind;
        for (const feature *each = made->features; each < made->features + made->feature_count; each++)
            key = hash_pair(key, (uint64_t)each->key << 32 | (uint32_t)each->value);
        if (map_get(&built->listed, key) != MAP_ABSENT) return;
        map_put(&built->listed, key, 0);
    }
    if (built->sites.count < MAX_SITES) array_push(&built->sites, *made);
}

static site_writer begin(region *built, site_kind kind) {
    return (site_writer){.built = built,
                         .made = {.kind = (uint8_t)kind, .function = built->current, .is_landmark = kind <= SITE_CALL}};
}

/* Whether a value only passes on the outcome of other tests. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TRUTH_DEPTH deep */
static bool is_truth(const region *built, value_id of, unsigned depth) {
    const flow_node *node = value_node(built, of);
    if (node->kind == OP_TEST) return true;
    if (depth == MAX_TRUTH_DEPTH) return false;
    if (node->kind >= OP_AND && node->kind <= OP_XOR)
        return is_truth(built, value_operand(built, of, false), depth + 1) ||
               is_truth(built, value_operand(built, of, true), depth + 1);
    value_id choices[MAX_CHOICES];
    unsigned count = value_choices(built, of, choices, MAX_CHOICES), truths = 0;
    while (truths < count &&
           (value_node(built, choices[truths])->known == KNOWN_NUMBER || is_truth(built, choices[truths], depth + 1)))
        truths++;
    return count && truths == count;
}

typedef enum { TEST_EQUAL, TEST_SIGNED, TEST_UNSIGNED } test_kind;

/* Whether `sum` is zero, or is below zero. */
typedef struct {
    test_kind kind;
    linear_sum sum;
    bool picks_extreme; /* of two values, so that the test is as good with a constant that is one lower */
    uint64_t form;      /* how the terms stand on the two sides, which is all that a fix for an overflow changes */
} comparison;

static void write_equality(site_writer *writer, bool is_equality, unsigned term_count) {
    write_fact(writer, ROLE_VALUE, FACT_CONDITION, hash_pair(is_equality, MIN(term_count, 2)), 0.5f);
}

/* A test and its opposite are one site: `a - b < 0` is `b - a - 1 < 0` negated. The bound is the same for both. */
static void write_bound(site_writer *writer, const comparison *test, int64_t constant, float share) {
    const linear_sum *sum = &test->sum;
    int64_t ahead = canonical_number((uint32_t)constant), behind = test->kind == TEST_EQUAL ? -ahead : -ahead - 1;
    int64_t bound = sum->count > 1 ? MAX(ahead, behind) : sum->terms[0].factor > 0 ? ahead : behind;
    write_fact(writer, ROLE_VALUE, FACT_BOUND, hash_pair(test->kind == TEST_EQUAL, (uint64_t)bound),
               share * (bound ? 2 : 0.6f));
    for (unsigned i = 0; test->kind != TEST_EQUAL && !test->picks_extreme && sum->count > 1 && i < sum->count; i++)
        write_value(writer, (sum->terms[i].factor > 0) == (ahead > behind) ? ROLE_LESSER : ROLE_GREATER,
                    sum->terms[i].value, 0.45f);
}

static void add_comparison(region *built, comparison test) {
    site_writer writer = begin(built, SITE_TEST);
    if (!test.sum.count) return;
    write_equality(&writer, test.kind == TEST_EQUAL, test.sum.count);
    if (test.kind != TEST_EQUAL) write_fact(&writer, ROLE_VALUE, FACT_CONDITION, test.kind, 0.4f);
    if (test.form) write_fact(&writer, ROLE_VALUE, FACT_FORM, test.form, 1);
    if (!test.sum.has_address && !test.sum.is_on_stack) {
        write_bound(&writer, &test, test.sum.constant, test.picks_extreme ? 0.5f : 1);
        if (test.picks_extreme) write_bound(&writer, &test, (int64_t)((uint64_t)test.sum.constant - 1), 0.5f);
        test.sum.constant = 0;
    }
    write_sum(&writer, ROLE_VALUE, &test.sum, 1);
    finish(&writer);
}

/* Some CPUs test a bit by shifting it into the sign. */
static bool add_shifted_bit(region *built, value_id tested) {
    int64_t shift, bits = 8 * MIN(value_node(built, tested)->size, 8);
    if (value_node(built, tested)->kind != OP_SHIFT_LEFT ||
        !value_number(built, value_operand(built, tested, true), &shift) || shift < 1 || shift >= bits)
        return false;
    site_writer writer = begin(built, SITE_TEST);
    write_equality(&writer, true, 1);
    write_bound(&writer, &(comparison){.kind = TEST_EQUAL, .sum = {.count = 1}}, 0, 1);
    write_fact(&writer, ROLE_VALUE, FACT_OPERATION, hash_pair(OP_AND, UINT64_C(1) << (bits - 1 - shift)), 1);
    write_value(&writer, ROLE_VALUE, value_operand(built, tested, false), 0.8f);
    finish(&writer);
    return true;
}

static bool is_chosen_between(const region *built, value_id of, bool other_is_number, int64_t other) {
    return map_get(built->frames.items[of.frame].choices, choice_key(of.node, other_is_number, other)) != MAP_ABSENT;
}

static void add_pair_test(region *built, test_kind kind, value_id left, value_id right) {
    comparison test = {.kind = kind};
    linear_sum sides[2] = {0};
    sum_add(&sides[0], built, left, 1);
    sum_add(&sides[1], built, right, 1);
    for (unsigned i = 0; kind != TEST_EQUAL && i < 2; i++)
        test.form += hash_pair(sides[i].count, sides[i].constant != 0);
    test.picks_extreme =
        kind != TEST_EQUAL && left.frame == right.frame && is_chosen_between(built, left, false, right.node);
    test.sum = sides[0];
    sum_add(&test.sum, built, right, -1);
    add_comparison(built, test);
}

/* `tested == limit`, or `tested < limit`. */
static void add_limit_test(region *built, test_kind kind, value_id tested, int64_t limit) {
    if (kind == TEST_UNSIGNED && limit == 1) kind = TEST_EQUAL, limit = 0;
    if (kind == TEST_SIGNED && !limit && add_shifted_bit(built, tested)) return;
    if (kind == TEST_EQUAL && !limit && value_node(built, tested)->kind == OP_XOR) {
        add_pair_test(built, kind, value_operand(built, tested, false), value_operand(built, tested, true));
        return;
    }
    comparison test = {.kind = kind};
    sum_add(&test.sum, built, tested, 1);
    /* With something taken off first, that is how a compiler tests for a range. */
    if (kind == TEST_UNSIGNED && test.sum.count == 1 && test.sum.constant < 0 && !test.sum.has_address)
        add_comparison(built, test);
    int64_t below = (int64_t)((uint64_t)limit - 1);
    if (kind != TEST_EQUAL && is_chosen_between(built, tested, true, below)) limit = below;
    test.picks_extreme = kind != TEST_EQUAL && is_chosen_between(built, tested, true, limit);
    test.sum.constant = (int64_t)((uint64_t)test.sum.constant - (uint64_t)limit);
    add_comparison(built, test);
}

static void add_test(region *built, value_id test) {
    const flow_node *node = value_node(built, test);
    bool is_reversed = node->condition == IF_GREATER || node->condition == IF_ABOVE;
    value_id left = value_operand(built, test, is_reversed), right = value_operand(built, test, !is_reversed);
    bool is_unsigned =
        node->condition >= IF_BELOW || value_node(built, (value_id){test.frame, node->right})->flags & EFFECT_UNSIGNED;
    test_kind kind = node->condition == IF_EQUAL ? TEST_EQUAL : is_unsigned ? TEST_UNSIGNED : TEST_SIGNED;
    if (left.node == FLOAT_NODE) {
        site_writer writer = begin(built, SITE_TEST);
        write_fact(&writer, ROLE_VALUE, FACT_FORM, FLOAT_NODE, 1);
        finish(&writer);
        return;
    }
    if (node->condition == IF_OTHER || is_truth(built, left, 0) || is_truth(built, right, 0)) return;
    int64_t number;
    if (value_number(built, right, &number))
        add_limit_test(built, kind, left, number);
    else if (value_number(built, left, &number))
        add_limit_test(built, kind, right, (int64_t)((uint64_t)number + (kind != TEST_EQUAL)));
    else
        add_pair_test(built, kind, left, right);
}

static void add_access(region *built, value_id access) {
    const flow_node *node = value_node(built, access);
    if (node->known || value_node(built, value_operand(built, access, false))->known == KNOWN_STACK) return;
    site_writer writer = begin(built, node->kind == OP_LOAD ? SITE_LOAD : SITE_STORE);
    write_place(&writer, ROLE_PLACE, access, 1.5f);
    if (node->kind == OP_STORE) write_value(&writer, ROLE_VALUE, (value_id){access.frame, node->right}, 1);
    finish(&writer);
}

static void add_arithmetic(region *built, value_id result) {
    value_id resolved = value_resolve(built, result);
    linear_sum sum = {0};
    sum_add(&sum, built, resolved, 1);
    if (sum.count != 1 || sum.terms[0].value.node != result.node || sum.terms[0].value.frame != result.frame ||
        is_truth(built, result, 0))
        return;
    site_writer writer = begin(built, SITE_ARITHMETIC);
    const flow_node *node = value_node(built, result);
    if (node->kind == OP_MULTIPLY && built->callees.are_all_wide)
        write_fact(&writer, ROLE_VALUE, FACT_WIDTH, node->size, 1.5f);
    write_sum(&writer, ROLE_VALUE, &sum, 1);
    finish(&writer);
}

/* A string counts wherever it is used, since paths that each choose one often merge before a call. */
/* NOLINTNEXTLINE(misc-no-recursion): at most 2 deep */
static void add_strings(region *built, value_id of, unsigned depth) {
    const flow_node *node = value_node(built, of);
    value_id choices[MAX_CHOICES];
    unsigned count = depth < 2 ? value_choices(built, of, choices, MAX_CHOICES) : 0;
    for (unsigned i = 0; i < count; i++) add_strings(built, choices[i], depth + 1);
    int64_t number;
    if (node->known != KNOWN_NUMBER || value_number(built, of, &number)) return;
    site_writer writer = begin(built, SITE_STRING);
    uint32_t key = string_at(&writer, (uint64_t)node->number);
    if (!key || built->cache->resolver.string.count < SHORTEST_STRING) return;
    writer.made.features[writer.made.feature_count++] = (feature){key, 0, 1, FACT_STRING};
    finish(&writer);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most 3 deep */
static void add_returned(region *built, value_id of, unsigned depth) {
    value_id choices[MAX_CHOICES];
    unsigned count = depth < 3 ? value_choices(built, of, choices, MAX_CHOICES >> depth) : 0;
    for (unsigned i = 0; i < count; i++) add_returned(built, choices[i], depth + 1);
    linear_sum sum = {0};
    sum_add(&sum, built, of, 1);
    /* A function without a result leaves anything in that register, but seldom a constant or a sum with one. */
    if (sum.has_address || sum.is_on_stack || (sum.count && !sum.constant)) return;
    site_writer writer = begin(built, SITE_RETURN);
    write_sum(&writer, ROLE_VALUE, &sum, 1);
    finish(&writer);
}

static void add_call(region *built, uint32_t frame_number, uint32_t block_number) {
    const frame *holder = &built->frames.items[frame_number];
    const flow_block *caller = &holder->graph->blocks.items[block_number];
    const char *known = caller->callee ? reference_resolve(&built->cache->resolver, caller->callee).known : NULL;
    /* An assertion passes its line number, which changes with every line that is added above it. */
    if (import_is(known, IMPORT_ASSERTION)) {
        built->has_noise = true;
        return;
    }
    site_writer writer = begin(built, SITE_CALL);
    uint32_t child = built->children.items[holder->first_block + block_number];
    writer.made.is_landmark = child == NO_FRAME;
    writer.made.may_be_expanded = import_is(known, IMPORT_EXPANDED);
    write_callee(&writer, ROLE_CALLEE, frame_number, caller, 2.5f);
    size_t first_string = built->sites.count;
    for (uint32_t i = 0; i < caller->argument_count; i++) {
        value_id argument = value_resolve(built, (value_id){frame_number, caller->arguments[i]});
        writer.visits = 0;
        write_value(&writer, i ? ROLE_LATER_ARGUMENT : ROLE_FIRST_ARGUMENT, argument, 0.8f);
        add_strings(built, argument, 0);
    }
    for (size_t i = first_string; i < built->sites.count; i++)
        built->sites.items[i].may_be_expanded = writer.made.may_be_expanded;
    finish(&writer);
}

void sites_add_block(region *built, uint32_t frame_number, uint32_t block_number) {
    if (built->sites.count == MAX_SITES) return;
    const flow_graph *graph = built->frames.items[frame_number].graph;
    const flow_block *current = &graph->blocks.items[block_number];
    built->current = built->frames.items[frame_number].function;
    for (const instruction *each = &graph->instructions.items[current->first]; each <= flow_last(graph, current);
         each++) {

        for (uint32_t i = each->first_effect; i < each->first_effect + each->effect_count; i++) {
            value_id of = {frame_number, effect_node(i)};
            unsigned kind = value_node(built, of)->kind;
            if (kind == OP_TEST) add_test(built, of);
            if (kind == OP_LOAD || kind == OP_STORE) add_access(built, of);
            if (kind == OP_STORE) add_strings(built, value_operand(built, of, true), 0);
            if (kind >= OP_MULTIPLY && kind <= OP_SHIFT_SIGNED) add_arithmetic(built, of);
        }
    }

    if (current->calls) add_call(built, frame_number, block_number);
    if (!current->returns || frame_number) return;
    add_returned(built, value_resolve(built, (value_id){0, current->result}), 0);
    add_strings(built, value_resolve(built, (value_id){0, current->result}), 0);
}
