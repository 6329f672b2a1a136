/* Makes one answer of the copies of a function, and picks the copy that matching sees. */
#include <string.h>

#include "search/index/catalog.h"
#include "search/match/nearest.h"

/* A function is compared with so many of its latest namesakes. */
enum { MAX_NAMESAKES = 32 };

uint32_t catalog_find_kin(const catalog *known, const function_symbol *symbol, uint64_t identity, size_t input_number) {
    /* A function that differs from a namesake in its own input is no copy of that one's copies either. */
    uint32_t barred[MAX_NAMESAKES], best = MAP_ABSENT, other = map_get(&known->latest_namesakes, identity);
    size_t barred_count = 0;
    unsigned best_kinship = 0;
    for (size_t seen = 0; other != MAP_ABSENT && seen < MAX_NAMESAKES; seen++) {
        bool in_one_input = catalog_input_of(known, other) == input_number;
        unsigned found = kinship(symbol, &known->symbols.items[other], in_one_input);
        uint32_t earliest = known->earliest_copy[other];
        for (size_t i = 0; i < barred_count && !in_one_input; i++)
            if (barred[i] == earliest) found = 0;
        if (in_one_input && !found) barred[barred_count++] = earliest;
        if (found > best_kinship) {
            best_kinship = found;
            best = earliest;
        }
        other = known->previous_namesake[other];
    }
    return best;
}

#define SEVERAL (MAP_ABSENT - 1)

/* `by_code` gets the one named function that has each fingerprint, or SEVERAL. */
static void link_named(catalog *known, map *by_code) {
    for (uint32_t i = 0; i < known->symbols.count; i++) {
        const function_symbol *symbol = &known->symbols.items[i];
        if (!symbol->name) continue;
        uint64_t identity = identity_of(symbol->name, 0);
        uint32_t kin = catalog_find_kin(known, symbol, identity, catalog_input_of(known, i));
        uint32_t earliest = known->earliest_copy[i] = kin == MAP_ABSENT ? i : kin;
        known->previous_namesake[i] = map_get(&known->latest_namesakes, identity);
        map_put(&known->latest_namesakes, identity, i);
        uint32_t holder = map_get(by_code, symbol->fingerprint);
        map_put(by_code, symbol->fingerprint, holder == MAP_ABSENT || holder == earliest ? earliest : SEVERAL);
    }
}

/* Unnamed functions with one fingerprint in one input are different functions, so the first of them is a copy of the
 * first in another input, the second of the second, and so on. */
static bool link_unnamed(catalog *known, const map *by_code) {
    map seen = {0}, earliest = {0};
    size_t last_input = 0;
    for (uint32_t i = 0; i < known->symbols.count; i++) {
        if (known->symbols.items[i].name) continue;
        size_t owner = catalog_input_of(known, i);
        if (owner != last_input) map_clear(&seen);
        last_input = owner;
        uint64_t fingerprint = known->symbols.items[i].fingerprint;
        uint32_t ordinal = map_get(&seen, fingerprint) + 1, kin = ordinal ? SEVERAL : map_get(by_code, fingerprint);
        map_put(&seen, fingerprint, ordinal);
        if (kin >= SEVERAL || catalog_input_of(known, kin) == owner) {
            uint64_t key = hash_bytes(&ordinal, sizeof ordinal, fingerprint);
            kin = MIN(map_get(&earliest, key), i);
            map_put(&earliest, key, kin);
        }
        known->earliest_copy[i] = kin;
    }
    bool failed = seen.failed || earliest.failed;
    map_free(&seen);
    map_free(&earliest);
    return !failed;
}

static bool link_namesakes(catalog *known) {
    map firsts = {0};
    for (uint32_t i = 0; i < known->symbols.count; i++) {
        const char *name = known->symbols.items[i].name;
        uint64_t key = name ? answer_key_of(name) : 0;
        uint32_t first = known->first_namesake[i] = name ? MIN(map_get(&firsts, key), i) : i;
        known->is_instance[i] = first < i ? known->is_instance[first] : name && is_instance_name(name);
        if (name) map_put(&firsts, key, first);
    }
    bool linked = !firsts.failed;
    map_free(&firsts);
    return linked;
}

ebm_status catalog_link_copies(catalog *known, ebm_error *error) {
    size_t count = known->symbols.count;
    known->first_copy = arena_new(&known->memory, count, sizeof(uint32_t));
    known->earliest_copy = arena_new(&known->memory, count, sizeof(uint32_t));
    known->next_copy = arena_new(&known->memory, count, sizeof(uint32_t));
    known->previous_namesake = arena_new(&known->memory, count, sizeof(uint32_t));
    known->first_namesake = arena_new(&known->memory, count, sizeof(uint32_t));
    known->is_instance = arena_new(&known->memory, count, sizeof(bool));
    if (known->memory.failed || !link_namesakes(known)) return fail_memory(error);
    map by_code = {0};
    link_named(known, &by_code);
    bool linked = link_unnamed(known, &by_code) && !by_code.failed && !known->latest_namesakes.failed;
    map_free(&by_code);
    if (!linked) return fail_memory(error);
    /* So far a named function leads its copies, though an unnamed one may come before it. Until the last loop,
     * `earliest_copy` of a leader is the start of the chain so far. */
    for (uint32_t i = 0; i < count; i++) known->first_copy[i] = known->earliest_copy[i];
    for (uint32_t i = 0; i < count; i++) known->earliest_copy[i] = 0;
    for (uint32_t i = (uint32_t)count; i-- > 0;) {
        uint32_t *start = &known->earliest_copy[known->first_copy[i]];
        known->next_copy[i] = *start;
        *start = i;
    }
    for (uint32_t i = 0; i < count; i++) known->earliest_copy[i] = known->earliest_copy[known->first_copy[i]];
    return EBM_OK;
}

typedef struct {
    uint32_t function;
    float advantage; /* how much nearer it comes to a target function than its copies do */
} rival_copy;
typedef ARRAY(rival_copy) contender_array;

/* Lists, chain by chain, the named copies of each function whose copies differ. */
static void list_contenders(contender_array *out, const catalog *known) {
    for (uint32_t start = 0; start < known->symbols.count; start++) {
        if (known->earliest_copy[start] != start || !known->next_copy[start]) continue;
        size_t before = out->count;
        bool differs = false;
        uint32_t copy = start;
        do {
            differs |= known->symbols.items[copy].fingerprint != known->symbols.items[start].fingerprint;
            if (known->symbols.items[copy].name) array_push(out, (rival_copy){copy, 0});
        } while ((copy = known->next_copy[copy]) != 0);
        if (!differs) out->count = before;
    }
}

static size_t end_of_chain(const contender_array *all, size_t first, const catalog *known) {
    size_t end = first;
    while (end < all->count &&
           known->earliest_copy[all->items[end].function] == known->earliest_copy[all->items[first].function])
        end++;
    return end;
}

static bool measure_advantages(contender_array *all, const catalog *known, const function_set *target, pool *workers) {
    size_t dimensions = known->dimensions;
    int8_t *vectors = malloc(all->count * dimensions);
    if (!vectors) return false;
    for (size_t i = 0; i < all->count; i++)
        memcpy(vectors + i * dimensions, known->vectors.items + all->items[i].function * dimensions, dimensions);
    nearest_search *search = nearest_new(&(function_set){all->count, dimensions, NULL, vectors},
                                         (nearest_options){.top = 1, .is_approximate = true}, workers);
    free(vectors);
    if (!search) return false;
    nearest_scan_set(search, target, NULL);
    for (size_t first = 0, end, found; first < all->count; first = end) {
        end = end_of_chain(all, first, known);
        float sum = 0;
        for (size_t i = first; i < end; i++) {
            const neighbour *nearest = nearest_list(search, i, &found);
            sum += all->items[i].advantage = found ? nearest->cosine : 0;
        }
        for (size_t i = first; i < end; i++) all->items[i].advantage -= sum / (float)(end - first);
    }
    nearest_free(search);
    return true;
}

typedef struct {
    float sum, count;
} input_advantage;

/* One function's nearest may be a stranger, so its build's mean counts for more. The very same code counts most. */
static float merit(const rival_copy *each, const catalog *known, const input_advantage *inputs, const map *in_target) {
    const float own_share = 0.3f, doubt = 4;
    const input_advantage *owner = &inputs[catalog_input_of(known, each->function)];
    bool is_exact = map_get(in_target, known->symbols.items[each->function].fingerprint) != MAP_ABSENT;
    return (float)is_exact + owner->sum / (owner->count + doubt) + own_share * each->advantage;
}

static bool elect(catalog *known, const contender_array *all, const function_set *target) {
    map in_target = {0};
    for (size_t i = 0; i < target->count; i++) map_put(&in_target, target->profiles[i].fingerprint, 0);
    input_advantage *inputs = calloc(known->inputs.count, sizeof *inputs);
    bool has_room = inputs && !in_target.failed;
    for (size_t i = 0; has_room && i < all->count; i++) {
        input_advantage *owner = &inputs[catalog_input_of(known, all->items[i].function)];
        owner->sum += all->items[i].advantage;
        owner->count++;
    }
    for (size_t first = 0, end; has_room && first < all->count; first = end) {
        end = end_of_chain(all, first, known);
        const rival_copy *best = &all->items[first];
        for (const rival_copy *each = best + 1; each < all->items + end; each++)
            if (merit(each, known, inputs, &in_target) > merit(best, known, inputs, &in_target)) best = each;
        uint32_t copy = known->earliest_copy[best->function];
        do {
            known->first_copy[copy] = best->function;
        } while ((copy = known->next_copy[copy]) != 0);
    }
    free(inputs);
    map_free(&in_target);
    return has_room;
}

ebm_status catalog_choose_copies(catalog *known, const function_set *target, pool *workers, ebm_error *error) {
    contender_array all = {0};
    list_contenders(&all, known);
    bool done = !all.failed && (!all.count || !target->count ||
                                (measure_advantages(&all, known, target, workers) && elect(known, &all, target)));
    array_free(&all);
    return done ? EBM_OK : fail_memory(error);
}
