/* Runs the stages. */
#include "search/match/matcher.h"

#include <math.h>

/* The networks have seen no index much larger. */
enum { MOST_DISTRACTORS = 4000000 };

static void side_free(side *of) {
    for (size_t kind = 0; kind < RELATION_COUNT; kind++) relation_free(&of->relations[kind]);
    arena_free(&of->memory);
}

void matcher_free(matcher *matching) {
    if (!matching) return;
    for (size_t i = 0; matching->pairs && i < matching->target.set->count; i++) array_free(&matching->pairs[i]);
    for (size_t i = 0; matching->dropped && i < matching->target.set->count; i++) array_free(&matching->dropped[i]);
    for (size_t i = 0; matching->scratches && i < pool_size(matching->workers); i++) {
        array_free(&matching->scratches[i].touched);
        array_free(&matching->scratches[i].best);
        array_free(&matching->scratches[i].rows);
    }
    array_free(&matching->anchors);
    relation_free(&matching->postings);
    side_free(&matching->reference);
    side_free(&matching->target);
    free(matching);
}

static bool allocate(matcher *matching) {
    arena *memory = &matching->target.memory;
    size_t references = matching->reference.set->count, targets = matching->target.set->count;
    matching->pairs = arena_new(memory, targets, sizeof *matching->pairs);
    matching->queries = arena_new(memory, targets, sizeof *matching->queries);
    matching->is_settled = arena_new(memory, targets, sizeof *matching->is_settled);
    if (matching->options.top > KEPT_PAIRS) matching->dropped = arena_new(memory, targets, sizeof *matching->dropped);
    matching->reference.standings = arena_new(memory, references, sizeof(standing));
    matching->target.standings = arena_new(memory, targets, sizeof(standing));
    matching->scratches = arena_new(memory, pool_size(matching->workers), sizeof(scratch));
    for (size_t i = 0; matching->scratches && i < pool_size(matching->workers); i++) {
        matching->scratches[i].strengths = arena_new(memory, matching->anchors.count, sizeof(float));
        matching->scratches[i].shared = arena_new(memory, matching->anchors.count + 1, sizeof(held_anchor));
        matching->scratches[i].scores = arena_new(memory, references, sizeof(float));
        matching->scratches[i].sole_scores = arena_new(memory, references, sizeof(float));
        matching->scratches[i].blends = arena_new(memory, 2 * matching->target.set->dimensions, sizeof(float));
    }
    return !memory->failed;
}

static void relate_side(void *context, size_t which, unsigned worker) {
    (void)worker;
    matcher *matching = context;
    side *of = which ? &matching->target : &matching->reference;
    of->memory.failed |= !relations_build(of);
}

ebm_status matcher_new(matcher **out, const function_set *reference, const function_set *target,
                       const rank_options *options, pool *workers, ebm_error *error) {
    matcher *matching = calloc(1, sizeof *matching);
    if (!matching) return fail_memory(error);
    *matching = (matcher){.reference = {.set = reference, .first_copy = options->first_copy},
                          .target = {.set = target},
                          .distractors = log_one_plus((float)MIN(options->unseen_count, MOST_DISTRACTORS) / 4096) / 4,
                          .options = *options,
                          .workers = workers};
    pool_run(workers, 2, relate_side, matching);
    if (matching->reference.memory.failed || matching->target.memory.failed || !summaries_build(matching) ||
        !allocate(matching)) {
        matcher_free(matching);
        return fail_memory(error);
    }
    *out = matching;
    return EBM_OK;
}

static bool had_memory(const matcher *matching) {
    bool failed = false;
    for (size_t i = 0; i < matching->target.set->count; i++)
        failed |= matching->pairs[i].failed || (matching->dropped && matching->dropped[i].failed);
    for (const scratch *space = matching->scratches; space < matching->scratches + pool_size(matching->workers);
         space++)
        failed |= space->touched.failed || space->best.failed || space->rows.failed;
    return !failed;
}

static bool is_pinned(const matcher *matching, size_t function) {
    return matching->options.pins && matching->options.pins[function] != NO_PIN;
}

static void add_pairs(void *context, size_t function, unsigned worker) {
    matcher *matching = context;
    if (matching->is_settled[function]) return;
    if (!is_pinned(matching, function))
        (matching->stage ? candidates_propose : candidates_find)(matching, function, &matching->scratches[worker]);
    else
        array_push(&matching->pairs[function],
                   (pair){.reference = matching->options.pins[function], .logit = -NEW_PAIR_LOGIT});
    evidence_measure(matching, function, &matching->scratches[worker]);
    matching->is_settled[function] = is_pinned(matching, function);
}

bool matcher_prepare_stage(matcher *matching) {
    if (!matching->stage) matching->nearest = candidates_search_vectors(matching, BY_VECTOR);
    if (!matching->stage && !matching->nearest) return false;
    pool_try(matching->workers, matching->target.set->count, add_pairs, matching, NULL);
    nearest_free(matching->nearest);
    matching->nearest = NULL;
    if (matching->stage) chains_update(matching);
    standings_update(matching);
    return had_memory(matching);
}

const scratch *matcher_features(matcher *matching, size_t function, unsigned worker) {
    scratch *space = &matching->scratches[worker];
    space->rows.count = 0;
    if (matching->is_settled[function] || !array_reserve(&space->rows, matching->pairs[function].count)) return space;
    array_each (each, &matching->pairs[function]) {
        if (each->is_resting) continue;
        feature_row *row = &space->rows.items[space->rows.count++];
        row->of = each;
        for (size_t i = 0; i < EVIDENCE_COUNT; i++) row->features[i] = evidence_of(each, i);
    }
    if (!space->rows.count) return space;
    rivalry_measure(matching, function, space);
    if (!matching->stage) return space;
    neighbours_measure(matching, function, space);
    order_measure(matching, function, space);
    chains_measure(space);
    inlining_measure(matching, function, space);
    return space;
}

typedef struct {
    matcher *matching;
    const network *weights;
} score_job;

static int compare_pairs(const void *a, const void *b) {
    const pair *left = a, *right = b;
    return left->logit != right->logit ? ORDER(right->logit, left->logit) : ORDER(left->reference, right->reference);
}

/* A function that differs from its match may yet turn out to be that one's caller, so context gets longer to say so. */
static bool is_beyond_doubt(const pair_list *list, unsigned stage) {
    return stage >= (list->items[0].evidence[FEATURE_SAME_FINGERPRINT] ? 1 : 3) &&
           list->items[0].logit >= SETTLED_LOGIT && (list->count == 1 || list->items[1].logit < 1 - SETTLED_LOGIT);
}

static void score_function(void *context, size_t function, unsigned worker) {
    score_job *job = context;
    pair_list *list = &job->matching->pairs[function];
    const scratch *space = matcher_features(job->matching, function, worker);
    if (!space->rows.count) return;
    float hidden[HIDDEN_COUNT];
    array_each (row, &space->rows)
        row->of->logit = network_logit(job->weights, row->features, features_of_stage(job->matching->stage), hidden);
    array_sort(list, compare_pairs);
    for (size_t i = KEPT_PAIRS; job->matching->dropped && i < list->count; i++) {
        const pair *each = &list->items[i];
        array_push(&job->matching->dropped[function],
                   (dropped_pair){each->reference, each->logit, evidence_of(each, FEATURE_COSINE)});
    }
    list->count = MIN(list->count, KEPT_PAIRS);
    array_each (each, list) each->is_resting = each->logit < RESTING_LOGIT;
    job->matching->is_settled[function] = is_beyond_doubt(list, job->matching->stage);
}

bool matcher_score_stage(matcher *matching, const network *weights) {
    score_job job = {matching, weights};
    pool_try(matching->workers, matching->target.set->count, score_function, &job, NULL);
    matching->stage++;
    standings_update(matching);
    return had_memory(matching);
}

ebm_status match_rank(ranking *out, const function_set *reference, const function_set *target,
                      const rank_options *options, pool *workers, const ebm_observer *observer, ebm_error *error) {
    matcher *matching;
    *out = (ranking){0};
    observer_progress(observer, "matching", 0, STAGE_COUNT);
    TRY(matcher_new(&matching, reference, target, options, workers, error));
    bool done = true;
    for (size_t stage = 0; done && stage < STAGE_COUNT; stage++) {
        done = matcher_prepare_stage(matching) && matcher_score_stage(matching, &fitted_networks[stage]);
        observer_progress(observer, "matching", stage + 1, STAGE_COUNT);
    }
    done = done && ranking_make(out, matching);
    matcher_free(matching);
    ebm_status status = done ? pool_check(workers, error) : fail_memory(error);
    if (status != EBM_OK) ranking_free(out);
    return status;
}
