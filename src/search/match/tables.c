/* The ways in which data makes functions neighbours: the tables that list them, and the variables that they share. */
#include "search/match/matcher.h"

/* Slots further apart than this many bytes are in different tables. A table's user points at most this far before it.
 */
enum { WIDEST_STRIDE = 160, LONGEST_HEADER = 64 };
enum { MATE_REACH = 6, MAX_USERS = 12, MAX_MEMBERS = 32, MAX_SHARERS = 10 };

typedef struct {
    uint64_t place; /* the input's number above the offset */
    uint32_t function;
} mention;
typedef ARRAY(mention) mention_list;

static int compare_mentions(const void *a, const void *b) {
    const mention *left = a, *right = b;
    return left->place != right->place ? ORDER(left->place, right->place) : ORDER(left->function, right->function);
}

static void list_mentions(mention_list *uses, mention_list *slots, const side *of) {
    for (uint32_t function = 0; function < of->set->count; function++) {
        const function_profile *profile = &of->set->profiles[function];
        uint64_t owner = (uint64_t)profile->input_number << 32;
        uint32_t first = of->first_copy ? of->first_copy[function] : function;
        for (size_t i = 0; i < profile->variable_count; i++)
            array_push(uses, (mention){owner | profile->variables[i], first});
        for (size_t i = 0; i < profile->slot_count; i++) array_push(slots, (mention){owner | profile->slots[i], first});
    }
    array_sort(uses, compare_mentions);
    array_sort(slots, compare_mentions);
}

static void join(edge_list *edges, uint32_t from, uint32_t to) {
    if (from != to) array_push(edges, (uint64_t)from << 32 | to);
}

static void join_sharers(edge_list *edges, const mention_list *uses) {
    for (size_t first = 0, end = 0; first < uses->count; first = end) {
        while (end < uses->count && uses->items[end].place == uses->items[first].place) end++;
        for (size_t i = first; i < end && end - first <= MAX_SHARERS; i++)
            for (size_t j = first; j < end; j++) join(edges, uses->items[i].function, uses->items[j].function);
    }
}

/* A table starts where code points. */
static bool continues_table(const mention_list *uses, const mention *slot) {
    size_t next_use = array_lower_bound(uses, slot[-1].place + 1);
    return slot->place - slot[-1].place <= WIDEST_STRIDE &&
           (next_use == uses->count || uses->items[next_use].place > slot->place);
}

/* `after` is the place of the slot before the table's first. */
static void join_table(edge_list edges[], const mention_list *uses, const mention *table, size_t count,
                       uint64_t after) {
    size_t first_use = array_lower_bound(uses, MAX(after + 1, table->place - MIN(table->place, LONGEST_HEADER)));
    size_t end_of_uses = MIN(array_lower_bound(uses, table->place + 1), first_use + MAX_USERS);
    for (size_t i = 0; i < count; i++) {
        if (i) join(&edges[SLOT_BEFORE], table[i].function, table[i - 1].function);
        if (i + 1 < count) join(&edges[SLOT_AFTER], table[i].function, table[i + 1].function);
        for (size_t j = i - MIN(i, MATE_REACH); j <= i + MATE_REACH && j < count; j++)
            join(&edges[TABLE_MATES], table[i].function, table[j].function);
        for (size_t use = first_use; use < end_of_uses && i < MAX_MEMBERS; use++) {
            join(&edges[TABLE_USERS], table[i].function, uses->items[use].function);
            join(&edges[TABLE_MEMBERS], uses->items[use].function, table[i].function);
        }
    }
}

bool tables_relate(side *of) {
    mention_list uses = {0}, slots = {0};
    edge_list edges[RELATION_COUNT] = {{0}};
    list_mentions(&uses, &slots, of);
    join_sharers(&edges[SHARERS], &uses);
    for (size_t first = 0, end; first < slots.count; first = end) {
        for (end = first + 1; end < slots.count && continues_table(&uses, &slots.items[end]);) end++;
        join_table(edges, &uses, &slots.items[first], end - first, first ? slots.items[first - 1].place : 0);
    }
    bool built = !uses.failed && !slots.failed;
    for (relation_kind kind = FIRST_BY_DATA; kind < RELATION_COUNT; kind++) {
        built = built && relation_from_edges(&of->relations[kind], &edges[kind], of->set->count);
        array_free(&edges[kind]);
    }
    array_free(&uses);
    array_free(&slots);
    return built;
}
