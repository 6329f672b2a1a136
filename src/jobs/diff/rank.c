/* Orders the changes by how much each looks like a patch: by the checks, calls and strings that it brings. */
#include <math.h>

#include "jobs/diff/noise.h"

typedef enum { TRAIT_CHECK, TRAIT_CALL, TRAIT_STRING, TRAIT_CONSTANT, TRAIT_KINDS } trait_kind;
enum { TRAIT_BITS = 2 };

typedef struct {
    ebm_diff *diff;
    noise_survey survey;
    ARRAY(uint64_t) traits[SIDES]; /* hashes, with their kind in the low bits */
} ranker;

static void add_trait(ranker *job, unsigned side, trait_kind kind, uint64_t hash) {
    array_push(&job->traits[side], hash << TRAIT_BITS | kind);
}

static void add_reference(ranker *job, unsigned side, code_reference to) {
    reference target = target_at(&job->diff->sides[side].resolver, to.address);
    if (target.kind == REFERS_TO_FUNCTION) {
        uint64_t identity = function_identity(job->diff, side, target.function);
        add_trait(job, side, TRAIT_CALL, identity ? identity : hash_pair(side, target.function));
    } else if (target.kind == REFERS_TO_IMPORT && to.use == USE_CALL) {
        if (!import_is(target.name, IMPORT_INSTRUMENTATION)) add_trait(job, side, TRAIT_CALL, hash_string(target.name));
    } else if (target.kind == REFERS_TO_STRING && to.use == USE_ADDRESS) {
        uint64_t hash = hash_without_line(target.name);
        add_trait(job, side, TRAIT_STRING, hash ? hash : hash_string(target.name));
    }
}

static bool gather_traits(ranker *job, unsigned side, size_t function) {
    line_maker *maker = &job->diff->sides[side].maker;
    job->traits[side].count = 0;
    if (function == EBM_NO_FUNCTION) return true;
    map line_uses = {0};
    bool has_room =
        lines_make(maker, function) && line_numbers_find(&line_uses, &maker->graph, &job->diff->sides[side].resolver);
    const flow_node *nodes = maker->graph.nodes.items;
    for (size_t i = 0; has_room && i < maker->graph.effects.count; i++) {
        uint32_t id = effect_node(i);
        const flow_node *node = &nodes[id], *right = &nodes[node->right];
        bool is_plain = right->known == KNOWN_NUMBER && !right->is_address &&
                        !(maker->found.notes.items[node->right].marks & MARK_MOVES);
        if (node->kind == OP_TEST)
            add_trait(job, side, TRAIT_CHECK,
                      node->condition == IF_EQUAL
                          ? hash_pair(0, is_plain ? (uint64_t)right->number : UINT64_MAX / 3)
                          : hash_pair(1 + (node->condition >= IF_BELOW),
                                      is_plain ? ((uint64_t)right->number +
                                                  (node->condition == IF_GREATER || node->condition == IF_ABOVE))
                                               : UINT64_MAX / 3));
        else if (is_plain && node->kind < OP_LOAD && node->known != KNOWN_STACK && node->kind != OP_ADD &&
                 map_get(&line_uses, id) == MAP_ABSENT && !(maker->found.notes.items[id].marks & MARK_MOVES))
            add_trait(job, side, TRAIT_CONSTANT, hash_pair(0, (uint64_t)right->number));
    }
    array_each (line, &maker->lines)
        if (has_room && line->reference.use > USE_BRANCH) add_reference(job, side, line->reference);
    array_sort(&job->traits[side], compare_keys);
    map_free(&line_uses);
    return has_room && !job->traits[side].failed;
}

#include <stdio.h>
static void weigh(const ranker *job, ebm_rating *rating) {
    /* How many more each side has of the traits, and how many traits it alone has. */
    uint32_t more[SIDES][TRAIT_KINDS] = {0}, alone[SIDES][TRAIT_KINDS] = {0};
    size_t at[SIDES] = {0};
    while (at[OLD] < job->traits[OLD].count || at[NEW] < job->traits[NEW].count) {
        uint64_t least = UINT64_MAX;
        uint32_t counts[SIDES] = {0};
        for (unsigned side = OLD; side < SIDES; side++)
            if (at[side] < job->traits[side].count) least = MIN(least, job->traits[side].items[at[side]]);
        for (unsigned side = OLD; side < SIDES; side++)
            for (; at[side] < job->traits[side].count && job->traits[side].items[at[side]] == least; at[side]++)
                counts[side]++;
        unsigned side = counts[NEW] > counts[OLD];
        more[side][least % TRAIT_KINDS] += counts[side] - counts[!side];
        alone[side][least % TRAIT_KINDS] += !counts[!side];
    }
    rating->new_checks = more[NEW][TRAIT_CHECK];
    rating->new_calls = more[NEW][TRAIT_CALL];
    rating->new_strings = alone[NEW][TRAIT_STRING];
    rating->score = 3 * log1pf(rating->new_checks) + 2 * log1pf(rating->new_calls) + 2 * log1pf(rating->new_strings) +
                    log1pf(alone[NEW][TRAIT_CONSTANT]);
    if (getenv("DUMP")) {
        const ebm_change *c = rating->change;
        bool n = c->new_function != EBM_NO_FUNCTION;
        fprintf(stderr, "%d %lu %u %u", c->status,
                n ? job->diff->sides[NEW].analysed->functions[c->new_function].address : 0,
                c->old_function != EBM_NO_FUNCTION ? job->diff->sides[OLD].outlines[c->old_function].line_count : 0,
                n ? job->diff->sides[NEW].outlines[c->new_function].line_count : 0);
        for (int s = 0; s < 2; s++)
            for (int k = 0; k < 4; k++) fprintf(stderr, " %u %u", more[s][k], alone[s][k]);
        fputs("\n", stderr);
    }
}

static bool rate(ranker *job, ebm_rating *rating, uint32_t index) {
    const ebm_change *change = rating->change;
    arena texts = {0};
    for (unsigned side = OLD; side < SIDES; side++) job->diff->sides[side].maker.texts = &texts;
    bool has_room = gather_traits(job, OLD, change->old_function) && gather_traits(job, NEW, change->new_function) &&
                    (change->status != EBM_CHANGED || noise_examine(&job->survey, rating, index));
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
    for (uint32_t i = 0; i < diff->changes.count; i++) {
        ratings[i].change = &diff->changes.items[i];
        if (ratings[i].change->status == EBM_SAME) continue;
        TRY(rate(job, &ratings[i], i) ? observer_check(&diff->context->observer, error) : fail_memory(error));
    }
    if (!noise_confirm(&job->survey, ratings)) return fail_memory(error);
    for (ebm_rating *each = ratings; each < ratings + diff->changes.count; each++)
        if (each->noise) *each = (ebm_rating){.change = each->change, .noise = each->noise};
    qsort(ratings, diff->changes.count, sizeof *ratings, compare_ratings);
    return diff_has_failed(diff) ? fail_memory(error) : EBM_OK;
}

ebm_status ebm_diff_rank(ebm_diff *diff, ebm_error *error) {
    if (diff->ratings) return EBM_OK;
    ranker job = {.diff = diff, .survey.diff = diff};
    ebm_rating *ratings = calloc(diff->changes.count + 1, sizeof *ratings);
    ebm_status status = ratings ? rate_all(&job, ratings, error) : fail_memory(error);
    noise_free(&job.survey);
    for (unsigned side = OLD; side < SIDES; side++) array_free(&job.traits[side]);
    return hand_over(&diff->ratings, ratings, free, status);
}

const ebm_rating *ebm_diff_rating(const ebm_diff *diff, size_t rank) {
    return diff->ratings && rank < diff->changes.count ? &diff->ratings[rank] : NULL;
}
