/* Varies a pair of builds as users' files vary: parts of them, small ones, other orders and more twins. */
#include <math.h>
#include <string.h>

#include "fit.h"
#include "search/match/subset.h"

/* Kept and dropped functions come in runs of about a source file. */
enum { LONGEST_RUN = 120, FEWEST_KEPT = 12, MOST_KEPT = 300, MOST_LONE = 4, TWIN_SPACING = 6 };

/* Some libraries have a file for each function, and link-time optimisation keeps nothing of the source's order. This
 * cuts runs of functions into pieces and shuffles the pieces. In an archive, each piece is a member. */
static void rearrange(workshop *shop, uint32_t *order, uint32_t *units, size_t count) {
    struct piece {
        uint64_t key;
        uint32_t function;
    } *pieces = calloc(count + 1, sizeof *pieces);
    require_memory(pieces);
    float cut_runs = fminf(0.2f + random_share(&shop->random), 1), cut_share = 0;
    bool is_archive = random_share(&shop->random) < 0.3f;
    for (size_t i = 0, left = 0, piece = 0; i < count; i++, left--) {
        if (!left) {
            left = 1 + random_below(&shop->random, LONGEST_RUN);
            cut_share = random_share(&shop->random) < cut_runs ? 0.3f + random_share(&shop->random) : 0.02f;
        }
        if (random_share(&shop->random) < cut_share) piece = random_below(&shop->random, 1 << 24);
        pieces[i] = (struct piece){(uint64_t)piece << 32 | i, order[i]};
    }
    qsort(pieces, count, sizeof *pieces, compare_keys);
    for (size_t i = 0; i < count; i++) {
        order[i] = pieces[i].function;
        units[i] = is_archive ? (uint32_t)(pieces[i].key >> 32) : 0;
    }
    free(pieces);
}

static labelled_set take(workshop *shop, const labelled_set *from, const bool *kept, bool shuffles) {
    size_t total = from->set.count, count = 0;
    uint32_t *order = arena_new(&shop->memory, total, sizeof *order);
    uint32_t *units = arena_new(&shop->memory, total, sizeof *units);
    require_memory(order && units);
    for (uint32_t i = 0; i < total; i++)
        if (kept[i]) order[count++] = i;
    if (shuffles) rearrange(shop, order, units, count);
    function_set set;
    true_name *names = arena_new(&shop->memory, count, sizeof *names);
    require_memory(names &&
                   subset_take(&set, from->set, (function_choice){.numbers = order, .count = count}, &shop->memory));
    for (size_t i = 0; i < count; i++) {
        ((function_profile *)set.profiles)[i].unit = units[i];
        names[i] = from->names[order[i]];
    }
    return (labelled_set){set, names, NULL};
}

/* `each_share` drops single functions, as another version or a linker that collects garbage does. */
static bool *keep_runs(workshop *shop, const labelled_set *from, float run_share, float each_share) {
    bool *kept = arena_new(&shop->memory, from->set.count, sizeof *kept), keeps_run = true;
    require_memory(kept);
    for (size_t i = 0, left = 0; i < from->set.count; i++, left--) {
        if (!left) {
            left = 1 + random_below(&shop->random, LONGEST_RUN);
            keeps_run = random_share(&shop->random) < run_share;
        }
        kept[i] = keeps_run && random_share(&shop->random) < each_share;
    }
    return kept;
}

static bool *keep_window(workshop *shop, const labelled_set *from) {
    bool *kept = keep_runs(shop, from, 0, 0);
    size_t size = FEWEST_KEPT + random_below(&shop->random, 1 + random_below(&shop->random, MOST_KEPT));
    size_t first = random_below(&shop->random, from->set.count - MIN(size, from->set.count) + 1);
    for (size_t i = first; i < MIN(first + size, from->set.count); i++) kept[i] = true;
    return kept;
}

/* The functions of the same names, and those between two of them, which the other build may have inlined. */
static bool *keep_counterparts(workshop *shop, const labelled_set *from, const labelled_set *other) {
    bool *kept = keep_runs(shop, from, 0, 0);
    map names = {0};
    for (size_t i = 0; i < other->set.count; i++) require_memory(map_put(&names, other->names[i].key, 0));
    for (size_t i = 0, last = SIZE_MAX; i < from->set.count; i++) {
        if (map_get(&names, from->names[i].key) == MAP_ABSENT) continue;
        for (size_t j = last != SIZE_MAX && i - last < 6 ? last : i; j <= i; j++) kept[j] = true;
        last = i;
    }
    map_free(&names);
    return kept;
}

static example make_small(workshop *shop, const labelled_set *reference, const labelled_set *target, bool shuffles) {
    example made = {.kind = SMALL, .reference = *reference, .target = *target};
    switch (random_below(&shop->random, 6)) {
    case 0: made.reference = take(shop, reference, keep_window(shop, reference), shuffles); break;
    case 1: made.target = take(shop, target, keep_window(shop, target), shuffles); break;
    case 2:
        made.reference = take(shop, reference, keep_window(shop, reference), shuffles);
        made.target = take(shop, target, keep_window(shop, target), shuffles);
        break;
    default:
        made.reference = take(shop, reference, keep_window(shop, reference), shuffles);
        made.target = take(shop, target, keep_counterparts(shop, target, &made.reference), false);
    }
    return made;
}

static example make_lone(workshop *shop, example_kind kind, const labelled_set *reference, const labelled_set *target) {
    bool *kept = keep_runs(shop, target, 0, 0);
    for (size_t left = 1 + random_below(&shop->random, 1 + random_below(&shop->random, MOST_LONE)); left; left--)
        kept[random_below(&shop->random, target->set.count)] = true;
    return (example){.kind = kind, .reference = *reference, .target = take(shop, target, kept, false)};
}

static example make(workshop *shop, example_kind kind, const labelled_set *reference, const labelled_set *target) {
    if (kind == LONE || kind == LONE_UNRELATED) return make_lone(shop, kind, reference, target);
    bool shuffles = random_share(&shop->random) < 0.55f;
    if (kind == SMALL) return make_small(shop, reference, target, shuffles);
    float runs[2] = {1, 1}, singles[2] = {1, 1};
    for (size_t i = 0; i < 2 && kind != WHOLE; i++) {
        runs[i] = fminf(0.15f + 1.2f * random_share(&shop->random), 1);
        singles[i] = fminf(0.75f + 0.4f * random_share(&shop->random), 1);
    }
    example made = {.kind = kind};
    made.reference = take(shop, reference, keep_runs(shop, reference, runs[0], singles[0]), shuffles);
    bool is_small = kind == UNRELATED && random_share(&shop->random) < 0.3f;
    made.target =
        take(shop, target, is_small ? keep_window(shop, target) : keep_runs(shop, target, runs[1], singles[1]),
             shuffles && random_share(&shop->random) < 0.5f);
    return made;
}

static size_t find_name(const labelled_set *in, uint64_t name) {
    size_t index = 0;
    while (index < in->set.count && in->names[index].key != name) index++;
    return index;
}

static void copy_looks(labelled_set *in, size_t to, size_t from) {
    function_profile *profiles = (function_profile *)in->set.profiles, model = profiles[from];
    profiles[to].fingerprint = model.fingerprint;
    profiles[to].length = model.length;
    profiles[to].block_count = model.block_count;
    profiles[to].anchor_count = model.anchor_count;
    profiles[to].anchors = model.anchors;
    memmove((int8_t *)in->set.vectors + to * in->set.dimensions, in->set.vectors + from * in->set.dimensions,
            in->set.dimensions);
}

/* Macros and templates make functions that only context tells apart. This makes some more, in sets that `take` made. */
static void make_twins(workshop *shop, example *made) {
    size_t model = 0, counterpart = SIZE_MAX;
    for (size_t i = 0; i < made->target.set.count / TWIN_SPACING; i++) {
        size_t here = random_below(&shop->random, made->target.set.count),
               there = find_name(&made->reference, made->target.names[here].key);
        if (there == made->reference.set.count || made->target.set.profiles[here].callee_count > 2) continue;
        if (counterpart == SIZE_MAX || random_share(&shop->random) < 0.3f) {
            model = here;
            counterpart = there;
        }
        copy_looks(&made->target, here, model);
        copy_looks(&made->reference, there, counterpart);
    }
}

example variation_make(workshop *shop, example_kind kind, const labelled_set *reference, const labelled_set *target) {
    example made = make(shop, kind, reference, target);
    if ((kind == WHOLE || kind == PARTIAL) && random_share(&shop->random) < 0.33f) make_twins(shop, &made);
    return made;
}

labelled_set variation_window(workshop *shop, const labelled_set *from) {
    return take(shop, from, keep_window(shop, from), false);
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each function of a build that we chose */
static void keep_reached(bool *kept, const function_set *set, uint32_t function) {
    if (kept[function]) return;
    kept[function] = true;
    for (size_t i = 0; i < set->profiles[function].callee_count; i++)
        keep_reached(kept, set, set->profiles[function].callees[i]);
}

labelled_set variation_link(workshop *shop, const build *from, bool prunes) {
    labelled_set linked = from->functions;
    const uint32_t *first_copy = linked.known->first_copy;
    size_t count = linked.set.count;
    function_profile *profiles = arena_copy(&shop->memory, linked.set.profiles, count, sizeof *profiles);
    bool *kept = arena_new(&shop->memory, count, sizeof *kept);
    /* Copies within one unit are separate functions. */
    uint32_t *survivors = arena_new(&shop->memory, count, sizeof *survivors);
    require_memory(profiles && kept && survivors);
    for (uint32_t i = 0; i < count; i++)
        survivors[i] = profiles[first_copy[i]].unit == profiles[i].unit ? i : first_copy[i];
    for (size_t i = 0; i < count; i++) {
        uint32_t *callees = arena_copy(&shop->memory, profiles[i].callees, profiles[i].callee_count, sizeof *callees);
        require_memory(callees);
        for (size_t j = 0; j < profiles[i].callee_count; j++) callees[j] = survivors[callees[j]];
        profiles[i].callees = callees;
    }
    linked.set.profiles = profiles;
    const bool *runs = keep_runs(shop, &linked, prunes ? 0.1f + 0.5f * random_share(&shop->random) : 1, 1);
    for (uint32_t i = 0; i < count; i++)
        if (runs[i] && (!prunes || profiles[i].slot_count || random_share(&shop->random) < 0.5f))
            keep_reached(kept, &linked.set, survivors[i]);
    return take(shop, &linked, kept, false);
}
