/* Orders the changes by how much each looks like a patch: by the checks, calls and strings that it brings. */
#include <math.h>

#include "jobs/diff/noise.h"

/* A string that no function of OLD has is also a TRAIT_FRESH_STRING. Inlining does not explain that. */
typedef enum {
    TRAIT_CHECK,
    TRAIT_CALL,
    TRAIT_STRING,
    TRAIT_FRESH_STRING,
    TRAIT_CONSTANT,
    TRAIT_WORK,
    TRAIT_KINDS
} trait_kind;
enum { TRAIT_BITS = 3 };

/* Each weighs the logarithm of a count, so that several kinds of evidence beat much of one. Most patches add a check.
 * Compilers vary the other work most, so that does little but break ties. `bench/diff.py --fitted` tries them. */
#define CHECK_WEIGHT 3.0f
#define CALL_WEIGHT 2.0f
#define STRING_WEIGHT 1.0f
#define FRESH_STRING_WEIGHT 2.0f
#define CONSTANT_WEIGHT 1.0f
#define OTHER_WEIGHT 0.3f
/* A patch mostly adds, where another compiler takes away about as much. That leaves at least a share of the score. */
#define LOSS_WEIGHT 1.5f
#define LEAST_SHARE 0.1f
/* All of an added function is new, but it is the function that calls it that shows what it is for. */
#define ADDED_SHARE 0.5f
/* Another compiler moves checks and calls all over the program, but writes no message. */
#define RECOMPILED_FRESH_STRING_WEIGHT 12.0f

typedef struct {
    ebm_diff *diff;
    noise_survey survey;
    map old_strings;
    float fresh_string_weight;
    ARRAY(uint64_t) traits[SIDES]; /* hashes, with their kind in the low bits */
} ranker;

static void add_trait(ranker *job, unsigned side, trait_kind kind, uint64_t hash) {
    array_push(&job->traits[side], hash << TRAIT_BITS | kind);
}

static uint64_t hash_message(const char *string) {
    uint64_t hash = hash_without_line(string);
    return hash ? hash : hash_string(string);
}

static void add_reference(ranker *job, unsigned side, code_reference to) {
    reference target = target_at(&job->diff->sides[side].resolver, to.address);
    if (target.kind == REFERS_TO_FUNCTION) {
        uint64_t identity = function_identity(job->diff, side, target.function);
        add_trait(job, side, TRAIT_CALL, identity ? identity : hash_pair(side, target.function));
    } else if (target.kind == REFERS_TO_IMPORT && to.use == USE_CALL) {
        if (!import_is(target.name, IMPORT_INSTRUMENTATION)) add_trait(job, side, TRAIT_CALL, hash_string(target.name));
    } else if (target.kind == REFERS_TO_STRING && to.use == USE_ADDRESS) {
        uint64_t hash = hash_message(target.name);
        add_trait(job, side, TRAIT_STRING, hash);
        if (map_get(&job->old_strings, hash) == MAP_ABSENT) add_trait(job, side, TRAIT_FRESH_STRING, hash);
    }
}

static bool is_plain_number(const line_maker *maker, uint32_t id) {
    const flow_node *node = &maker->graph.nodes.items[id];
    return node->known == KNOWN_NUMBER && !node->is_address && !(maker->found.notes.items[id].marks & MARK_MOVES);
}

/* A test and its opposite are one, and `x <= 99` is `x < 100`. What is tested is left out, as compilers vary it. */
static uint64_t hash_check(const line_maker *maker, const flow_node *test) {
    uint64_t form = test->condition == IF_EQUAL ? IF_EQUAL : test->condition < IF_BELOW ? IF_LESS : IF_BELOW;
    if (!is_plain_number(maker, test->right)) return form;
    uint32_t bound = (uint32_t)maker->graph.nodes.items[test->right].number +
                     (test->condition == IF_GREATER || test->condition == IF_ABOVE);
    return form == IF_BELOW && bound == 1 ? hash_pair(IF_EQUAL, 0) : hash_pair(form, bound);
}

static void add_effect(ranker *job, unsigned side, uint32_t id) {
    const line_maker *maker = &job->diff->sides[side].maker;
    const flow_node *nodes = maker->graph.nodes.items, *node = &nodes[id];
    if (node->kind >= OP_EFFECT_COUNT || nodes[node->left].known == KNOWN_STACK ||
        maker->found.notes.items[id].marks & MARK_MOVES)
        return;
    /* Some CPUs put a test's outcome in a register, and then test that. */
    if (node->kind == OP_TEST && nodes[node->left].kind != OP_TEST)
        add_trait(job, side, TRAIT_CHECK, hash_check(maker, node));
    else if (node->kind < OP_LOAD && node->kind != OP_ADD && is_plain_number(maker, node->right))
        add_trait(job, side, TRAIT_CONSTANT, (uint32_t)nodes[node->right].number);
    else if (!node->known)
        add_trait(job, side, TRAIT_WORK, hash_pair(node->kind, node->size));
}

static bool gather_traits(ranker *job, unsigned side, size_t function) {
    diff_side *own = &job->diff->sides[side];
    const line_maker *maker = &own->maker;
    job->traits[side].count = 0;
    if (function == EBM_NO_FUNCTION) return true;
    map line_uses = {0};
    bool has_room = lines_make(&own->maker, function) && line_numbers_find(&line_uses, &maker->graph, &own->resolver);
    for (size_t i = 0; has_room && i < maker->graph.effects.count; i++)
        if (map_get(&line_uses, effect_node(i)) == MAP_ABSENT) add_effect(job, side, effect_node(i));
    array_each (line, &maker->lines)
        if (has_room && line->reference.use > USE_BRANCH) add_reference(job, side, line->reference);
    array_sort(&job->traits[side], compare_keys);
    map_free(&line_uses);
    return has_room && !job->traits[side].failed;
}

/* How often NEW has a trait more than OLD has, or OLD more than NEW, and how many traits NEW alone has. By kind. */
typedef struct {
    uint32_t more[SIDES][TRAIT_KINDS], novel[TRAIT_KINDS];
} trait_balance;

static trait_balance compare_traits(const ranker *job) {
    trait_balance found = {0};
    for (size_t at[SIDES] = {0}; at[OLD] < job->traits[OLD].count || at[NEW] < job->traits[NEW].count;) {
        uint64_t least = UINT64_MAX;
        uint32_t counts[SIDES] = {0};
        for (unsigned side = OLD; side < SIDES; side++)
            if (at[side] < job->traits[side].count) least = MIN(least, job->traits[side].items[at[side]]);
        for (unsigned side = OLD; side < SIDES; side++)
            for (; at[side] < job->traits[side].count && job->traits[side].items[at[side]] == least; at[side]++)
                counts[side]++;
        unsigned richer = counts[NEW] > counts[OLD] ? NEW : OLD, kind = least % (1 << TRAIT_BITS);
        found.more[richer][kind] += counts[richer] - counts[!richer];
        found.novel[kind] += !counts[OLD];
    }
    return found;
}

static float damped(uint32_t count) {
    return log1pf((float)count);
}

static void weigh(const ranker *job, ebm_rating *rating) {
    trait_balance found = compare_traits(job);
    rating->new_checks = found.more[NEW][TRAIT_CHECK];
    rating->new_calls = found.more[NEW][TRAIT_CALL];
    rating->new_strings = found.novel[TRAIT_STRING];
    const uint32_t *lost = found.more[OLD];
    float gain = CHECK_WEIGHT * damped(rating->new_checks) + CALL_WEIGHT * damped(rating->new_calls) +
                 STRING_WEIGHT * damped(rating->new_strings) +
                 job->fresh_string_weight * damped(found.novel[TRAIT_FRESH_STRING]) +
                 CONSTANT_WEIGHT * damped(found.novel[TRAIT_CONSTANT]);
    float loss = LOSS_WEIGHT * damped(lost[TRAIT_CHECK] + lost[TRAIT_CALL] + lost[TRAIT_CONSTANT]);
    uint32_t others = found.more[NEW][TRAIT_WORK] + lost[TRAIT_WORK] + lost[TRAIT_CHECK] + lost[TRAIT_CALL];
    rating->score = MAX(gain - loss, LEAST_SHARE * gain) + OTHER_WEIGHT * damped(others);
    if (rating->change->status == EBM_ADDED) rating->score *= ADDED_SHARE;
}

static bool rate(ranker *job, ebm_rating *rating, uint32_t index) {
    const ebm_change *change = rating->change;
    arena texts = {0};
    for (unsigned side = OLD; side < SIDES; side++) job->diff->sides[side].maker.texts = &texts;
    bool has_room = gather_traits(job, OLD, change->old_function) && gather_traits(job, NEW, change->new_function) &&
                    noise_examine(&job->survey, rating, index);
    if (has_room) weigh(job, rating);
    for (unsigned side = OLD; side < SIDES; side++) job->diff->sides[side].maker.texts = NULL;
    arena_free(&texts);
    return has_room;
}

static unsigned tier_of(const ebm_rating *rating) {
    return rating->change->status == EBM_SAME ? 2 : rating->noise != 0;
}

static int compare_ratings(const void *a, const void *b) {
    const ebm_rating *first = a, *second = b;
    if (tier_of(first) != tier_of(second)) return ORDER(tier_of(first), tier_of(second));
    return first->score != second->score ? ORDER(second->score, first->score) : ORDER(first->change, second->change);
}

static ebm_status rate_all(ranker *job, ebm_rating *ratings, ebm_error *error) {
    ebm_diff *diff = job->diff;
    const program *old = diff->sides[OLD].analysed;
    for (const program_function *each = old->functions; each < old->functions + old->function_count; each++)
        for (uint32_t i = 0; i < each->string_count; i++) map_put(&job->old_strings, hash_message(each->strings[i]), 0);
    for (uint32_t i = 0; i < diff->changes.count; i++) {
        ratings[i].change = &diff->changes.items[i];
        if (ratings[i].change->status == EBM_SAME) continue;
        TRY(rate(job, &ratings[i], i) ? observer_check(&diff->context->observer, error) : fail_memory(error));
    }
    if (!noise_confirm(&job->survey, ratings)) return fail_memory(error);
    for (ebm_rating *each = ratings; each < ratings + diff->changes.count; each++)
        if (each->noise) *each = (ebm_rating){.change = each->change, .noise = each->noise};
    qsort(ratings, diff->changes.count, sizeof *ratings, compare_ratings);
    return job->old_strings.failed || diff_has_failed(diff) ? fail_memory(error) : EBM_OK;
}

ebm_status ebm_diff_rank(ebm_diff *diff, ebm_error *error) {
    if (diff->ratings) return EBM_OK;
    ranker job = {.diff = diff, .survey.diff = diff};
    job.fresh_string_weight =
        diff_rewritten(diff) > MOST_REWRITTEN ? RECOMPILED_FRESH_STRING_WEIGHT : FRESH_STRING_WEIGHT;
    ebm_rating *ratings = calloc(diff->changes.count + 1, sizeof *ratings);
    ebm_status status = ratings ? rate_all(&job, ratings, error) : fail_memory(error);
    noise_free(&job.survey);
    map_free(&job.old_strings);
    for (unsigned side = OLD; side < SIDES; side++) array_free(&job.traits[side]);
    return hand_over(&diff->ratings, ratings, free, status);
}

const ebm_rating *ebm_diff_rating(const ebm_diff *diff, size_t rank) {
    return diff->ratings && rank < diff->changes.count ? &diff->ratings[rank] : NULL;
}
