/* Weighs anchors by rarity, and gives each function those of the callees that another build may have inlined. */
#include <math.h>

#include "search/match/blend.h"
#include "search/match/matcher.h"

/* Past this, an anchor is as good as unique, however large the index. */
#define MAX_WEIGHT 7.0f
/* A callee this short, or with this few callers, is often inlined. */
enum { SHORT_CALLEE = 60, FEW_CALLERS = 2 };
#define INLINED_STRENGTH 0.6f
#define CALLED_STRENGTH 0.2f
#define WEAKEST_STRENGTH 0.15f
/* What one function may inherit, and how deep. */
enum { MAX_INHERITED = 384, MAX_VISITS = 48, MAX_DEPTH = 3 };
/* An anchor that more reference functions hold brings up no candidates. */
enum { MAX_POSTINGS = 200 };

static const uint8_t groups[1 << ANCHOR_KIND_BITS] = {
    [ANCHOR_STRING] = GROUP_STRING,  [ANCHOR_IMPORT] = GROUP_IMPORT, [ANCHOR_CONSTANT] = GROUP_CONSTANT,
    [ANCHOR_SHAPE] = GROUP_CONSTANT, [ANCHOR_OFFSET] = GROUP_OFFSET, [ANCHOR_DATA] = GROUP_DATA,
    [ANCHOR_FIELD] = GROUP_FIELD,    [ANCHOR_LABEL] = GROUP_LABEL,
};

typedef struct {
    matcher *matching;
    side *of;
    relation own; /* each function's anchors, by id */
    ARRAY(held_anchor) held;
    uint32_t *positions; /* by anchor: one more than its place in `held`, or 0 */
    size_t limit;
    blender callees;
    float *blend;
    float length;
} summariser;

/* Until weigh_anchors, an anchor's weight is the number of functions that hold it. */
static bool number_anchors(summariser *work, map *ids) {
    matcher *matching = work->matching;
    const function_set *set = work->of->set;
    for (size_t function = 0; function < set->count; function++) {
        array_push(&work->own.starts, work->own.items.count);
        for (size_t i = 0; !is_copy(work->of, function) && i < set->profiles[function].anchor_count; i++) {
            anchor key = set->profiles[function].anchors[i];
            uint32_t id = map_get(ids, key);
            if (id == MAP_ABSENT) {
                id = (uint32_t)matching->anchors.count;
                if (!array_push(&matching->anchors, (anchor_facts){0, groups[key % COUNT_OF(groups)]}) ||
                    !map_put(ids, key, id))
                    return false;
            }
            matching->anchors.items[id].weight++;
            array_push(&work->own.items, id);
        }
    }
    return array_push(&work->own.starts, work->own.items.count) && !work->own.starts.failed && !work->own.items.failed;
}

/* A pair that matches holds each of its anchors twice. */
static void weigh_anchors(matcher *matching) {
    float total = (float)(matching->reference.set->count + matching->target.set->count);
    array_each (each, &matching->anchors) each->weight = lesser(logf(1 + total / greater(each->weight, 2)), MAX_WEIGHT);
}

static void hold_anchors(summariser *work, size_t function, float strength) {
    for (size_t i = work->own.starts.items[function]; i < work->own.starts.items[function + 1]; i++) {
        uint32_t id = work->own.items.items[i], position = work->positions[id];
        if (strength < 1 && work->matching->anchors.items[id].group == GROUP_LABEL) continue;
        if (position)
            work->held.items[position - 1].strength = greater(work->held.items[position - 1].strength, strength);
        else if (work->held.count < work->limit && array_push(&work->held, (held_anchor){id, strength}))
            work->positions[id] = (uint32_t)work->held.count;
    }
}

static bool may_be_inlined(const side *of, size_t function) {
    size_t callers;
    related(of, CALLERS, function, &callers);
    return callers <= FEW_CALLERS || of->set->profiles[function].length <= SHORT_CALLEE;
}

/* Breadth first, so that the nearest callees get the room. */
static void inherit(summariser *work, size_t function) {
    struct {
        uint32_t function, depth;
        float strength;
    } queue[MAX_VISITS] = {{(uint32_t)function, 0, 1}};
    for (size_t done = 0, queued = 1; done < queued; done++) {
        size_t count;
        const uint32_t *callees = related(work->of, CALLEES, queue[done].function, &count);
        for (size_t i = 0; i < count && queued < MAX_VISITS && queue[done].depth < MAX_DEPTH; i++) {
            bool is_inlined = may_be_inlined(work->of, callees[i]), is_new = true;
            float strength = queue[done].strength * (is_inlined ? INLINED_STRENGTH : CALLED_STRENGTH);
            for (size_t j = 0; j < queued; j++) is_new &= queue[j].function != callees[i];
            if (!is_new || strength < WEAKEST_STRENGTH) continue;
            hold_anchors(work, callees[i], strength);
            if (!is_inlined) continue;
            work->length += queue[done].strength * (float)work->of->set->profiles[callees[i]].length;
            queue[queued].function = callees[i];
            queue[queued].depth = queue[done].depth + 1;
            queue[queued++].strength = strength;
        }
    }
}

static void summarise(summariser *work, size_t function) {
    side *of = work->of;
    size_t dimensions = of->set->dimensions;
    summary *made = &of->summaries[function];
    work->held.count = 0;
    work->length = (float)of->set->profiles[function].length;
    work->limit = of->set->profiles[function].anchor_count + (size_t)MAX_INHERITED;
    hold_anchors(work, function, 1);
    if (of == &work->matching->reference || is_sought(work->matching, function)) inherit(work, function);

    float squares = 0;
    array_each (each, &work->held) {
        anchor_facts facts = work->matching->anchors.items[each->id];
        if (each->strength == 1) made->own_weights[facts.group] += facts.weight;
        squares += each->strength * facts.weight * each->strength * facts.weight;
        work->positions[each->id] = 0;
    }
    made->anchors = arena_copy(&of->memory, work->held.items, work->held.count, sizeof(held_anchor));
    made->anchor_count = made->anchors ? (uint32_t)work->held.count : 0;
    made->anchor_norm = sqrtf(squares + 1);
    made->whole_length = work->length;
    const int8_t *own = of->set->vectors + function * dimensions;
    made->vector_scale = vector_unit_scale(own, dimensions);
    vector_add(memset(work->blend, 0, dimensions * sizeof *work->blend), own, 1, dimensions);
    blender_apply(work->blend, &work->callees, function);
    vector_quantise(of->whole_vectors + function * dimensions, work->blend, dimensions);
    made->whole_scale = vector_unit_scale(of->whole_vectors + function * dimensions, dimensions);
}

/* A namesake with the same code is no twin: it gives the same answer. */
static bool count_twins(const matcher *matching, side *of) {
    bool has_names = of == &matching->reference;
    map answers = {0}, codes = {0};
    for (uint32_t i = 0; i < of->set->count; i++) {
        uint64_t code = of->set->profiles[i].fingerprint, answer = has_names ? answer_of(matching, i) : i;
        if (is_copy(of, i)) continue;
        of->summaries[answer].namesake_count++;
        if (map_get(&answers, code + answer) == MAP_ABSENT) map_put(&codes, code, map_get(&codes, code) + 1);
        map_put(&answers, code + answer, 0);
    }
    /* The first of the namesakes has their count, and comes last here. */
    for (uint32_t i = (uint32_t)of->set->count; i-- > 0;) {
        uint32_t twins = map_get(&codes, of->set->profiles[i].fingerprint);
        uint32_t namesakes = of->summaries[has_names ? answer_of(matching, i) : i].namesake_count;
        of->summaries[i].twin_count = twins == MAP_ABSENT ? 0 : twins;
        of->summaries[i].namesake_count = MAX(namesakes, 1) - 1;
    }
    bool counted = !answers.failed && !codes.failed;
    map_free(&answers);
    map_free(&codes);
    return counted;
}

static void summarise_side(void *sides, size_t which, unsigned worker) {
    (void)worker;
    summariser *work = (summariser *)sides + which;
    side *of = work->of;
    const function_set *set = of->set;
    of->summaries = arena_new(&of->memory, set->count, sizeof *of->summaries);
    of->whole_vectors = arena_new(&of->memory, set->count, set->dimensions);
    work->blend = arena_new(&of->memory, set->dimensions, sizeof(float));
    work->positions = calloc(work->matching->anchors.count + 1, sizeof(uint32_t));
    arena passing = {0};
    bool has_room = !of->memory.failed && work->positions && blender_make(&work->callees, set, &passing);
    for (size_t function = 0; has_room && function < set->count; function++)
        if (!is_copy(of, function)) summarise(work, function);
    free(work->positions);
    arena_free(&passing);
    of->memory.failed = !has_room || of->memory.failed || work->held.failed || !count_twins(work->matching, of);
}

/* Posts the rare anchors that a function holds or is likely to have inlined. */
static bool build_postings(matcher *matching) {
    const side *of = &matching->reference;
    float lightest = lesser(logf(1 + (float)(of->set->count + matching->target.set->count) / MAX_POSTINGS), MAX_WEIGHT);
    relation held = {0};
    for (size_t function = 0; function < of->set->count; function++) {
        array_push(&held.starts, held.items.count);
        for (size_t i = 0; i < of->summaries[function].anchor_count; i++) {
            held_anchor each = of->summaries[function].anchors[i];
            if (each.strength >= INLINED_STRENGTH && matching->anchors.items[each.id].weight >= lightest)
                array_push(&held.items, each.id);
        }
    }
    array_push(&held.starts, held.items.count);
    bool built = !held.starts.failed && !held.items.failed &&
                 relation_invert(&matching->postings, &held, matching->anchors.count);
    relation_free(&held);
    return built;
}

bool summaries_build(matcher *matching) {
    summariser sides[] = {{.matching = matching, .of = &matching->reference},
                          {.matching = matching, .of = &matching->target}};
    map ids = {0};
    bool built = number_anchors(&sides[0], &ids) && number_anchors(&sides[1], &ids);
    map_free(&ids);
    weigh_anchors(matching);
    if (built) pool_run(matching->workers, COUNT_OF(sides), summarise_side, sides);
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        built = built && !sides[i].of->memory.failed;
        relation_free(&sides[i].own);
        array_free(&sides[i].held);
    }
    return built && build_postings(matching);
}
