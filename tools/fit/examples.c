/* Chooses the matching problems: builds of one source tree, builds by different people, and strangers. */
#include <string.h>

#include "fit.h"

static const size_t examples_per_group[EXAMPLE_KIND_COUNT] = {
    [WHOLE] = 14, [PARTIAL] = 10, [SMALL] = 60, [UNRELATED] = 8, [LONE] = 100, [LONE_UNRELATED] = 100};
/* A larger target is pruned, as it would take the time of many and count for no more. */
enum { LARGEST_WHOLE_TARGET = 3500, MOST_STRANGERS = 3 };

static bool are_kin(const build *a, const build *b) {
    return strcmp(a->family, b->family) == 0;
}

/* Strangers that are most alike teach most, and any two programs in Rust share its standard library. */
const build *examples_draw(workshop *shop, const build *kin, bool is_inside) {
    enum { TRIES = 20000 };
    bool wants_alike = !is_inside && random_share(&shop->random) < 0.7f;
    /* Unoptimised code against optimised is the hardest case, so it comes up more often. */
    bool wants_unoptimised = is_inside && kin->kind == OWN_BUILD && random_share(&shop->random) < 0.15f;
    for (unsigned tries = 0; tries < TRIES; tries++) {
        const build *drawn = &shop->builds.items[random_below(&shop->random, shop->builds.count)];
        if (drawn->is_distractor || are_kin(drawn, kin) != is_inside || drawn->is_held_out > kin->is_held_out) continue;
        /* Our own builds are of projects that are families too. */
        if ((drawn->kind == OWN_BUILD) != (kin->kind == OWN_BUILD) || (drawn == kin && kin->kind != OWN_BUILD))
            continue;
        if (wants_alike && MAX(drawn->kind, OTHER_SYSTEM) != MAX(kin->kind, OTHER_SYSTEM)) continue;
        if (!wants_unoptimised || strstr(drawn->setting, "O0") || tries > TRIES / 2) return drawn;
    }
    return NULL;
}

void examples_add(workshop *shop, example made, const build *from, const build *sought) {
    made.from = from;
    made.sought = sought;
    made.is_held_out = from->is_held_out || sought->is_held_out;
    truth_compare(&made, &shop->memory);
    require_memory(array_push(&shop->examples, made));
}

static void add_varied(workshop *shop, example_kind kind, const build *target) {
    const build *reference = examples_draw(shop, target, !is_unrelated(kind));
    if (reference)
        examples_add(shop, variation_make(shop, kind, &reference->functions, &target->functions), reference, target);
}

/* Several builds of the target's family, unless it is to be `is_absent`, among other families. */
static void add_libraries(workshop *shop, const build *target, const labelled_set *linked, bool is_absent) {
    const build *chosen[2 + MOST_STRANGERS];
    size_t count = 0;
    for (size_t i = is_absent ? 2 : 0; i < 3 + random_below(&shop->random, MOST_STRANGERS); i++)
        if ((chosen[count] = examples_draw(shop, target, i < 2)) && (!count || chosen[count] != chosen[count - 1]))
            count++;
    if (!count) return;
    catalog *known = catalog_new(shop);
    ebm_error error;
    for (size_t i = 0; i < count; i++)
        require(catalog_add_input(known, &chosen[i]->blocks, &error) == EBM_OK, error.message);
    require(catalog_link_copies(known, &error) == EBM_OK &&
                catalog_choose_copies(known, &linked->set, shop->workers, &error) == EBM_OK,
            error.message);
    example made = {.kind = is_absent && target->kind != RUST ? UNRELATED : LIBRARIES,
                    .reference = truth_label(known, chosen, count, &shop->memory),
                    .target = *linked};
    examples_add(shop, made, chosen[0], target);
}

#define each_anchor(key, set)                                                                                          \
    for (const function_profile *holder = (set)->profiles; holder < (set)->profiles + (set)->count; holder++)          \
        for (const anchor *(key) = holder->anchors; (key) < holder->anchors + holder->anchor_count; (key)++)

/* Two libraries that implement one standard share its constants and tables, and still no function. This takes the
 * stranger that has most of the target's rare ones. */
static void add_competitor(workshop *shop, const build *target, const labelled_set *linked) {
    enum { DRAWS = 80, MOST_HOLDERS = 100 };
    map own = {0};
    each_anchor (key, &linked->set)
        if ((anchor_kind_of(*key) == ANCHOR_DATA || anchor_kind_of(*key) == ANCHOR_CONSTANT) &&
            map_get(&shop->holders, *key) < MOST_HOLDERS)
            require_memory(map_put(&own, *key, 0));
    const build *best = NULL;
    float most = 0;
    for (size_t draw = 0; draw < DRAWS; draw++) {
        const build *drawn = examples_draw(shop, target, false);
        float shared = 0;
        if (!drawn || drawn->functions.set.count > LARGEST_WHOLE_TARGET) continue;
        each_anchor (key, &drawn->functions.set) shared += (float)(map_get(&own, *key) != MAP_ABSENT);
        if (shared <= most) continue;
        most = shared;
        best = drawn;
    }
    map_free(&own);
    if (best)
        examples_add(shop, (example){.kind = UNRELATED, .reference = best->functions, .target = *linked}, best, target);
}

static void add_independent(workshop *shop, const build *target) {
    bool is_large = target->functions.set.count > LARGEST_WHOLE_TARGET;
    labelled_set linked = variation_link(shop, target, is_large), pruned = variation_link(shop, target, true);
    const build *last = NULL;
    for (unsigned i = 0; i < (target->kind == C_LIBRARY ? 1 : 2); i++) {
        const build *reference = examples_draw(shop, target, true);
        if (!reference || reference == last) continue;
        examples_add(shop, (example){.kind = INDEPENDENT, .reference = reference->functions, .target = linked},
                     last = reference, target);
    }
    if (target->kind != RUST && !is_large) add_competitor(shop, target, &linked);
    float choice = random_share(&shop->random);
    if (choice < 0.7f || target->kind == RUST) add_libraries(shop, target, &pruned, choice > 0.4f);
    if (last && choice > 0.6f)
        examples_add(shop, variation_make(shop, choice < 0.8f ? PARTIAL : SMALL, &last->functions, &pruned), last,
                     target);
}

void examples_make(workshop *shop) {
    array_each (each, &shop->builds)
        if (each->kind != OWN_BUILD)
            each_anchor (key, &each->functions.set)
                require_memory(map_put(&shop->holders, *key, map_get(&shop->holders, *key) + 1));
    array_each (each, &shop->builds) {
        if (each->is_distractor) continue;
        if (each->kind != OWN_BUILD) add_independent(shop, each);
        if (each->kind != OWN_BUILD || (each > shop->builds.items && are_kin(each, each - 1))) continue;
        for (example_kind kind = 0; kind < EXAMPLE_KIND_COUNT; kind++)
            for (size_t i = 0; i < examples_per_group[kind]; i++)
                add_varied(shop, kind, examples_draw(shop, each, true));
    }
}
