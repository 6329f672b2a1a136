/* The ways in which the functions of one side are neighbours: by calls, by the order of calls, and by address. */
#include <string.h>

#include "search/match/matcher.h"

/* A longer list says little more, and costs time in every stage. */
enum { MAX_RELATED = 64 };
/* Two calls away by way of a function with more neighbours than this is no relation to speak of. */
enum { MAX_GO_BETWEEN = 24 };
enum { NEAR_REACH = 3, AROUND_REACH = 16 };

typedef struct {
    const side *of;
    relation *lists;
    size_t function;
} builder;

static void add(builder *list, size_t other) {
    const side *of = list->of;
    uint32_t first = of->first_copy ? of->first_copy[other] : (uint32_t)other;
    size_t start = list->lists->starts.items[list->function];
    if (first == list->function || list->lists->items.count - start >= MAX_RELATED) return;
    for (size_t i = start; i < list->lists->items.count; i++)
        if (list->lists->items.items[i] == first) return;
    array_push(&list->lists->items, first);
}

static void add_two_steps(builder *list, relation_kind step) {
    size_t count, further_count;
    const uint32_t *near = related(list->of, step, list->function, &count);
    for (size_t i = 0; i < MIN(count, MAX_RELATED); i++) add(list, near[i]);
    for (size_t i = 0; i < MIN(count, MAX_RELATED); i++) {
        const uint32_t *further = related(list->of, step, near[i], &further_count);
        for (size_t j = 0; j < further_count && further_count <= MAX_GO_BETWEEN; j++) add(list, further[j]);
    }
}

static void add_call_neighbours(builder *list, bool after) {
    size_t count, sibling_count;
    const uint32_t *callers = related(list->of, CALLERS, list->function, &count);
    for (size_t i = 0; i < MIN(count, MAX_GO_BETWEEN); i++) {
        const uint32_t *siblings = related(list->of, CALLEES, callers[i], &sibling_count);
        for (size_t j = 0; j + 1 < sibling_count; j++)
            if (siblings[j + !after] == list->function) add(list, siblings[j + after]);
    }
}

static void add_by_address(builder *list, size_t before, size_t after) {
    const function_set *set = list->of->set;
    size_t here = list->function;
    for (size_t other = here - MIN(here, before); other <= here + after && other < set->count; other++)
        if (set->profiles[other].unit == set->profiles[here].unit) add(list, other);
}

static void add_related(builder *list, relation_kind kind) {
    const function_profile *profile = &list->of->set->profiles[list->function];
    switch (kind) {
    case CALLEES:
        for (size_t i = 0; i < profile->callee_count; i++) add(list, profile->callees[i]);
        break;
    case NEAR_CALLEES: add_two_steps(list, CALLEES); break;
    case NEAR_CALLERS: add_two_steps(list, CALLERS); break;
    case CALLED_BEFORE: add_call_neighbours(list, false); break;
    case CALLED_AFTER: add_call_neighbours(list, true); break;
    case LIES_BEFORE: add_by_address(list, 1, 0); break;
    case LIES_AFTER: add_by_address(list, 0, 1); break;
    case LIES_NEAR: add_by_address(list, NEAR_REACH, NEAR_REACH); break;
    default: add_by_address(list, AROUND_REACH, AROUND_REACH);
    }
}

static bool build(side *of, relation_kind kind) {
    relation *lists = &of->relations[kind];
    size_t count = of->set->count;
    if (kind == CALLERS) return relation_invert(lists, &of->relations[CALLEES], count);
    if (!array_resize(&lists->starts, count + 1) || !array_reserve(&lists->items, 1)) return false;
    for (builder list = {of, lists, 0}; list.function < count; list.function++) {
        lists->starts.items[list.function] = lists->items.count;
        if (!is_copy(of, list.function)) add_related(&list, kind);
    }
    lists->starts.items[count] = lists->items.count;
    return !lists->items.failed;
}

bool relations_build(side *of) {
    for (relation_kind kind = 0; kind < FIRST_BY_DATA; kind++)
        if (!build(of, kind)) return false;
    return tables_relate(of);
}

bool relation_from_edges(relation *out, edge_list *edges, size_t count) {
    size_t total = edges->count, next = 0;
    if (edges->failed || !array_reserve(edges, 2 * total + 1) || !array_resize(&out->starts, count + 1) ||
        !array_reserve(&out->items, total + 1))
        return false;
    sort_numbers(edges->items, edges->items + total, total);
    for (size_t function = 0; function <= count; function++) {
        size_t start = out->starts.items[function] = out->items.count;
        for (; next < total && edges->items[next] >> 32 == function; next++)
            if ((!next || edges->items[next - 1] != edges->items[next]) && out->items.count - start < MAX_RELATED)
                out->items.items[out->items.count++] = (uint32_t)edges->items[next];
    }
    return true;
}

bool relation_invert(relation *out, const relation *lists, size_t count) {
    if (!array_resize(&out->starts, count + 2) || !array_resize(&out->items, lists->items.count + 1)) return false;
    size_t *starts = out->starts.items;
    memset(starts, 0, (count + 2) * sizeof *starts);
    array_each (item, &lists->items) starts[*item + 2]++;
    for (size_t i = 2; i < count + 2; i++) starts[i] += starts[i - 1];
    for (size_t owner = 0; owner + 1 < lists->starts.count; owner++)
        for (size_t i = lists->starts.items[owner]; i < lists->starts.items[owner + 1]; i++)
            out->items.items[starts[lists->items.items[i] + 1]++] = (uint32_t)owner;
    return true;
}

void relation_free(relation *lists) {
    array_free(&lists->starts);
    array_free(&lists->items);
}
