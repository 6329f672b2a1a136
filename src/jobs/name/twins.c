/* Names what is left after one of its twins, and lists a function's other names. Nothing tells such twins apart, so
 * they share a confidence that any one of them would have whole. */
#include "jobs/name/picks.h"

/* With more names than this, any one of them says too little. */
enum { MOST_TWINS = 3 };

static uint64_t identity_at(const catalog *known, uint32_t function) {
    return identity_of(known->symbols.items[function].name, known->symbols.items[function].fingerprint);
}

bool twins_are(const catalog *known, uint32_t a, uint32_t b) {
    const function_profile *first = &known->profiles.items[a], *second = &known->profiles.items[b];
    if (first->fingerprint != second->fingerprint || first->callee_count != second->callee_count) return false;
    for (size_t i = 0; i < first->callee_count; i++)
        if (identity_at(known, first->callees[i]) != identity_at(known, second->callees[i])) return false;
    return true;
}

/* To choose among instances would state template arguments for no reason. */
bool twins_may_stand_for(const catalog *known, uint32_t function, size_t count) {
    return count <= MOST_TWINS && !known->is_instance[function];
}

/* Adds to the confidence of the first candidate. */
static void pool_twins(candidate *leader, const candidate *end, const catalog *known) {
    float namesakes = 0, twins = 0;
    size_t name_count = 1;
    for (const candidate *each = leader; each < end; each++) {
        if (identity_at(known, each->reference) == identity_at(known, leader->reference)) {
            namesakes += each->confidence;
        } else if (twins_are(known, each->reference, leader->reference)) {
            twins += each->confidence;
            name_count++;
        }
    }
    bool is_fair = name_count > 1 && twins_may_stand_for(known, leader->reference, name_count);
    leader->confidence = MIN(namesakes + (is_fair ? twins : 0), 1);
}

ebm_status twins_assign(picks *job, ebm_error *error) {
    const ranking *all = job->ranked;
    size_t count = job->target->count, used = 0;
    ranking left = {arena_new(&job->memory, all->starts[count], sizeof *left.candidates),
                    arena_new(&job->memory, count + 1, sizeof *left.starts)};
    const candidate **chosen = arena_new(&job->memory, count, sizeof *chosen);
    if (job->memory.failed) return fail_memory(error);
    for (size_t i = 0; i < count; left.starts[++i] = used) {
        for (size_t j = all->starts[i]; !job->chosen[i] && j < all->starts[i + 1]; j++)
            if (picks_is_free(job, all->candidates[j].reference)) left.candidates[used++] = all->candidates[j];
        if (job->options.is_bold && used > left.starts[i])
            pool_twins(left.candidates + left.starts[i], left.candidates + used, job->known);
    }
    TRY(match_assign(chosen, &left, count, ONE_TO_ONE(job->options.min_confidence), error));
    for (uint32_t i = 0; i < count; i++) {
        if (!chosen[i]) continue;
        job->chosen[i] = chosen[i];
        job->holders[chosen[i]->reference] = i;
    }
    return EBM_OK;
}

typedef struct {
    ARRAY(const char *) names;
    map seen;
} name_list;

static void add_name(name_list *list, const catalog *known, uint32_t function) {
    const char *name = known->symbols.items[function].name;
    uint64_t key = name ? hash_bytes(name, strlen(name), 0) : 0;
    if (name && map_get(&list->seen, key) == MAP_ABSENT && map_put(&list->seen, key, 0)) array_push(&list->names, name);
}

/* Those that were folded into its body, and the twins of its pick that no other function has been given. */
void picks_list_alternatives(ebm_hit *out, const picks *job, uint32_t function, arena *memory) {
    name_list list = {0};
    uint32_t pick = job->chosen[function]->reference;
    for (uint32_t each = pick; each != NOBODY; each = job->next_folded[each]) add_name(&list, job->known, each);
    for (size_t i = job->ranked->starts[function]; i < job->ranked->starts[function + 1]; i++) {
        uint32_t each = job->ranked->candidates[i].reference;
        if (picks_is_free(job, each) && twins_are(job->known, pick, each)) add_name(&list, job->known, each);
    }
    if (list.names.count > 1) {
        out->alternative_count = list.names.count - 1;
        out->alternatives = arena_copy(memory, list.names.items + 1, out->alternative_count, sizeof *list.names.items);
    }
    memory->failed |= list.names.failed || list.seen.failed;
    array_free(&list.names);
    map_free(&list.seen);
}
