/* Pairs the functions of two builds. The surest evidence goes first: names, then code that occurs once on each side,
 * then being referred to from the same place, then lying side by side, and last the model. */
#include <string.h>

#include "binary/format/clone_suffix.h"
#include "jobs/diff/align.h"
#include "jobs/diff/comparison.h"

enum { MAX_ROUNDS = 12 };
/* Shorter functions with the same code and other names are other functions. */
enum { SHORTEST_RENAMED = 12 };
/* A function may grow so many times, as by inlining, and by the lines of a few checks besides. */
enum { MAX_GROWTH = 4, ADDED_LINES = 32 };

typedef struct {
    uint64_t key;
    uint32_t side, function;
} keyed_function;

typedef struct {
    ebm_diff *diff;
    build_pairs made, suggested, doubtful; /* the last are suggestions whose code differs */
    size_t followed;                       /* of `made` */
    ARRAY(keyed_function) keyed;
    ARRAY(uint64_t) keys;
    ARRAY(uint32_t) aligned;
    map surplus; /* by content: EVEN, plus how many more functions have it in the old program than in the new */
    bool failed;
} pairer;
#define EVEN (UINT32_C(1) << 30)

/* 0 leaves a function out. */
typedef uint64_t key_maker(const ebm_diff *diff, unsigned side, uint32_t function);

static outline *outline_of(const ebm_diff *diff, unsigned side, uint32_t function) {
    return &diff->sides[side].outlines[function];
}

static bool has_same_content(const ebm_diff *diff, function_pair pair) {
    return outline_of(diff, OLD, pair.functions[OLD])->content == outline_of(diff, NEW, pair.functions[NEW])->content;
}

bool names_agree(const char *first, const char *second) {
    size_t length = clone_suffix_find(first).start;
    return length == clone_suffix_find(second).start && memcmp(first, second, length) == 0;
}

static bool names_allow(const ebm_diff *diff, function_pair pair) {
    const char *old = diff->sides[OLD].analysed->functions[pair.functions[OLD]].name;
    const char *new = diff->sides[NEW].analysed->functions[pair.functions[NEW]].name;
    if (!old || !new || names_agree(old, new)) return true;
    return has_same_content(diff, pair) && outline_of(diff, OLD, pair.functions[OLD])->line_count >= SHORTEST_RENAMED;
}

/* Without names, a getter and a parser that take one place in a caller are two functions. */
static bool sizes_allow(const ebm_diff *diff, function_pair pair) {
    uint32_t old = outline_of(diff, OLD, pair.functions[OLD])->line_count;
    uint32_t new = outline_of(diff, NEW, pair.functions[NEW])->line_count;
    return MAX(old, new) <= MAX_GROWTH * MIN(old, new) + ADDED_LINES ||
           (diff->sides[OLD].analysed->functions[pair.functions[OLD]].name &&
            diff->sides[NEW].analysed->functions[pair.functions[NEW]].name);
}

static bool join(pairer *pairing, function_pair pair) {
    outline *old = outline_of(pairing->diff, OLD, pair.functions[OLD]);
    outline *new = outline_of(pairing->diff, NEW, pair.functions[NEW]);
    if (old->partner != NO_FUNCTION || new->partner != NO_FUNCTION || !names_allow(pairing->diff, pair) ||
        !sizes_allow(pairing->diff, pair))
        return false;
    old->partner = pair.functions[NEW];
    new->partner = pair.functions[OLD];
    array_push(&pairing->made, pair);
    return true;
}

uint64_t function_identity(const ebm_diff *diff, unsigned side, uint32_t function) {
    if (function == NO_FUNCTION || outline_of(diff, side, function)->partner == NO_FUNCTION) return 0;
    return 1 + (uint64_t)(side == OLD ? function : outline_of(diff, NEW, function)->partner);
}

static void compare_references(pairer *pairing, function_pair pair) {
    ebm_diff *diff = pairing->diff;
    const outline *both[] = {outline_of(diff, OLD, pair.functions[OLD]), outline_of(diff, NEW, pair.functions[NEW])};
    size_t count = both[OLD]->reference_count;
    bool is_alike = both[OLD]->shape == both[NEW]->shape && count == both[NEW]->reference_count;
    pairing->keys.count = 0;
    for (unsigned side = OLD; side < SIDES && !is_alike; side++)
        for (const outline_reference *each = both[side]->references;
             each < both[side]->references + both[side]->reference_count; each++)
            array_push(&pairing->keys, hash_pair(each->key, function_identity(diff, side, each->function)));
    if (!count || pairing->keys.failed || !array_resize(&pairing->aligned, count)) return;
    if (!is_alike)
        pairing->failed |= !align_keys(pairing->aligned.items, pairing->keys.items, count, pairing->keys.items + count,
                                       both[NEW]->reference_count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = is_alike ? i : pairing->aligned.items[i];
        if (other != UNALIGNED)
            references_agree(diff, pair, both[OLD]->references[i].to, both[NEW]->references[other].to);
    }
}

/* Pairs what the newest pairs refer to, if its code is the same. */
static void follow_references(pairer *pairing) {
    while (pairing->followed < pairing->made.count && !observer_cancels(&pairing->diff->context->observer)) {
        pairing->suggested.count = 0;
        compare_references(pairing, pairing->made.items[pairing->followed++]);
        array_each (each, &pairing->suggested) {
            if (has_same_content(pairing->diff, *each))
                join(pairing, *each);
            else
                array_push(&pairing->doubtful, *each);
        }
    }
}

static uint64_t name_key(const ebm_diff *diff, unsigned side, uint32_t function) {
    const char *name = diff->sides[side].analysed->functions[function].name;
    return name ? hash_bytes(name, strlen(name), 0) : 0;
}

static uint64_t member_and_name_key(const ebm_diff *diff, unsigned side, uint32_t function) {
    const char *member = diff->sides[side].analysed->functions[function].member;
    uint64_t key = name_key(diff, side, function);
    return key && member ? hash_bytes(member, strlen(member), key) : 0;
}

static uint64_t content_key(const ebm_diff *diff, unsigned side, uint32_t function) {
    return outline_of(diff, side, function)->content;
}

static uint64_t name_and_content_key(const ebm_diff *diff, unsigned side, uint32_t function) {
    uint64_t key = name_key(diff, side, function);
    return key ? hash_pair(key, content_key(diff, side, function)) : 0;
}

/* The content, with the callees, the literals and the first bytes of constant tables that hold no pointer. */
static uint64_t full_key(const ebm_diff *diff, unsigned side, uint32_t function) {
    const outline *own = outline_of(diff, side, function);
    const image *loaded = &diff->sides[side].analysed->loaded;
    uint64_t key = own->content, value;
    for (const outline_reference *each = own->references; each < own->references + own->reference_count; each++) {
        const image_segment *segment = image_segment_at(loaded, each->to.address);
        if (each->function != NO_FUNCTION)
            key =
                hash_pair(hash_pair(key, function_identity(diff, side, each->function)),
                          function_identity(diff, side, each->function) ? 0 : content_key(diff, side, each->function));
        else if (segment && segment->flags & SEGMENT_CONSTANT && !(segment->flags & SEGMENT_STUBS) &&
                 each->to.use != USE_LIMIT && !pointer_at(diff->sides[side].analysed, each->to.address, &value) &&
                 image_read(loaded, each->to.address, MIN(MAX(each->to.size, 1), 8), &value))
            key = hash_pair(key, value);
    }
    return key;
}

static int compare_keyed(const void *a, const void *b) {
    const keyed_function *first = a, *second = b;
    if (first->key != second->key) return ORDER(first->key, second->key);
    return first->side != second->side ? ORDER(first->side, second->side) : ORDER(first->function, second->function);
}

static void join_twins(pairer *pairing, const keyed_function *old, const keyed_function *new,
                       const keyed_function *end) {
    for (const keyed_function *old_end = new; old < old_end &&new < end;) {
        outline *first = outline_of(pairing->diff, OLD, old->function),
                *second = outline_of(pairing->diff, NEW, new->function);
        if (join(pairing, (function_pair){{old->function, new->function}})) {
            first->is_twin = second->is_twin = true;
            follow_references(pairing);
        }
        bool is_taken = second->partner != NO_FUNCTION;
        old += !is_taken || first->partner != NO_FUNCTION;
        new += is_taken;
    }
}

/* Pairs the functions whose key occurs once on each side, or with `takes_twins`, all with equal keys in order. */
static bool pair_by(pairer *pairing, key_maker *key_of, bool takes_twins) {
    size_t before = pairing->made.count;
    pairing->keyed.count = 0;
    for (uint32_t side = OLD; side < SIDES; side++) {
        for (uint32_t i = 0; i < pairing->diff->sides[side].analysed->function_count; i++) {
            uint64_t key =
                outline_of(pairing->diff, side, i)->partner == NO_FUNCTION ? key_of(pairing->diff, side, i) : 0;
            if (key) array_push(&pairing->keyed, (keyed_function){key, side, i});
        }
    }
    array_sort(&pairing->keyed, compare_keyed);
    const keyed_function *all = pairing->keyed.items;
    for (size_t first = 0, end; first < pairing->keyed.count; first = end) {
        size_t middle = first;
        for (end = first; end < pairing->keyed.count && all[end].key == all[first].key; end++)
            middle += all[end].side == OLD;
        if (middle == first + 1 && end == middle + 1)
            join(pairing, (function_pair){{all[first].function, all[middle].function}});
        else if (takes_twins)
            join_twins(pairing, all + first, all + middle, all + end);
    }
    return pairing->made.count > before;
}

static void count_contents(pairer *pairing) {
    for (unsigned side = OLD; side < SIDES; side++) {
        for (uint32_t i = 0; i < pairing->diff->sides[side].analysed->function_count; i++) {
            uint64_t content = content_key(pairing->diff, side, i);
            uint32_t count = map_get(&pairing->surplus, content);
            map_put(&pairing->surplus, content, (count == MAP_ABSENT ? EVEN : count) + (side == OLD ? 1 : -1u));
        }
    }
}

static uint64_t skeleton_key(const ebm_diff *diff, unsigned side, uint32_t function) {
    const outline *own = outline_of(diff, side, function);
    return own->is_suggested ? hash_pair(own->skeleton, own->reference_count) : 0;
}

/* A function whose code is in the other program just as often has not changed, whatever its caller now calls. */
static bool may_have_changed(const pairer *pairing, function_pair pair, unsigned side) {
    return map_get(&pairing->surplus, content_key(pairing->diff, side, pair.functions[side])) != EVEN;
}

/* A caller may have swapped two callees, so those that do the same kind of work are paired first. */
static bool join_doubtful(pairer *pairing) {
    size_t before = pairing->made.count;
    array_each (each, &pairing->doubtful)
        for (unsigned side = OLD; side < SIDES; side++)
            outline_of(pairing->diff, side, each->functions[side])->is_suggested =
                may_have_changed(pairing, *each, side);
    pair_by(pairing, skeleton_key, false);
    array_each (each, &pairing->doubtful)
        if (may_have_changed(pairing, *each, OLD) || may_have_changed(pairing, *each, NEW)) join(pairing, *each);
    pairing->doubtful.count = 0;
    follow_references(pairing);
    return pairing->made.count > before;
}

static bool join_neighbours(pairer *pairing) {
    const ebm_diff *diff = pairing->diff;
    size_t before = pairing->made.count;
    for (size_t i = 0; i < pairing->made.count; i++) {
        for (int step = -1; step <= 1; step += 2) {
            const uint32_t *from = pairing->made.items[i].functions;
            function_pair pair = {{from[OLD] + (uint32_t)step, from[NEW] + (uint32_t)step}};
            if (pair.functions[OLD] >= diff->sides[OLD].analysed->function_count ||
                pair.functions[NEW] >= diff->sides[NEW].analysed->function_count ||
                outline_of(diff, OLD, pair.functions[OLD])->partner != NO_FUNCTION ||
                full_key(diff, OLD, pair.functions[OLD]) != full_key(diff, NEW, pair.functions[NEW]) ||
                !join(pairing, pair))
                continue;
            outline_of(diff, OLD, pair.functions[OLD])->is_twin = outline_of(diff, NEW, pair.functions[NEW])->is_twin =
                true;
            follow_references(pairing);
        }
    }
    return pairing->made.count > before;
}

static void settle(pairer *pairing) {
    for (unsigned round = 0; round < MAX_ROUNDS && !observer_cancels(&pairing->diff->context->observer); round++) {
        bool found = pair_by(pairing, content_key, false);
        found |= pair_by(pairing, full_key, false);
        follow_references(pairing);
        if (!join_doubtful(pairing) && !found) return;
    }
}

static ebm_status pair_all(pairer *pairing, ebm_error *error) {
    count_contents(pairing);
    pair_by(pairing, name_key, false);
    pair_by(pairing, member_and_name_key, false);
    pair_by(pairing, name_and_content_key, false);
    settle(pairing);
    if (join_neighbours(pairing)) settle(pairing);
    pair_by(pairing, name_and_content_key, true);
    pair_by(pairing, full_key, true);
    settle(pairing);
    pair_by(pairing, content_key, true);
    build_pairs alike = {0};
    ebm_status status = leftovers_suggest(&alike, pairing->diff, error);
    array_each (each, &alike) join(pairing, *each);
    array_free(&alike);
    settle(pairing);
    pair_by(pairing, name_key, true);
    return status;
}

ebm_status pair_functions(ebm_diff *diff, ebm_error *error) {
    pairer pairing = {.diff = diff};
    diff->suggestions = &pairing.suggested;
    ebm_status status = pair_all(&pairing, error);
    diff->suggestions = NULL;
    map_clear(&diff->compared);
    bool failed = pairing.failed || pairing.made.failed || pairing.suggested.failed || pairing.doubtful.failed ||
                  pairing.keyed.failed || pairing.keys.failed || pairing.aligned.failed || pairing.surplus.failed;
    array_free(&pairing.made);
    array_free(&pairing.suggested);
    array_free(&pairing.doubtful);
    array_free(&pairing.keyed);
    array_free(&pairing.keys);
    array_free(&pairing.aligned);
    map_free(&pairing.surplus);
    return status == EBM_OK && failed ? fail_memory(error) : status;
}
