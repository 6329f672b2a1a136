/* Joins the three sources of names: what a file states, matches in the libraries that it holds, and what its code
 * shows. */
#include <string.h>

#include "core/known.h"
#include "jobs/name/infer.h"
#include "jobs/name/presence.h"

typedef struct {
    ebm_results *results;
    const program *analysed;
    float min_confidence;
    function_set target;
    ranking ranked;
    picks picked;
    arena memory;
} naming;

/* is_sought: (functions). */
static ebm_status load_present(naming *job, bool *is_sought, ebm_error *error) {
    catalog *known = &job->results->shortlisted;
    ebm_index *index = job->results->reference->index;
    known->dimensions = job->target.dimensions;
    TRY(index_begin(index, STORE_READ, error));
    pool *workers = job->results->reference->context->workers;
    ebm_status status = presence_load(known, is_sought, index->kept, job->analysed, &job->target, workers, error);
    TRY(store_end(index->kept, status, error));
    TRY(catalog_link_copies(known, error));
    return catalog_choose_copies(known, &job->target, workers, error);
}

/* The one known function that has a stated name, or NO_PIN. */
static uint32_t namesake_of(const catalog *known, const char *name) {
    uint32_t found = NO_PIN;
    for (uint32_t each = name ? map_get(&known->latest_namesakes, identity_of(name, 0)) : MAP_ABSENT;
         each != MAP_ABSENT; each = known->previous_namesake[each]) {
        if (found != NO_PIN && found != known->first_copy[each]) return NO_PIN;
        found = known->first_copy[each];
    }
    return found;
}

static ebm_status match_known(naming *job, ebm_error *error) {
    const ebm_reference *reference = job->results->reference;
    ebm_context *context = reference->context;
    TRY(embed_set(&job->target, context, job->analysed, NULL, &job->memory, error));
    bool *is_sought = arena_new(&job->memory, job->target.count, sizeof *is_sought);
    if (!is_sought) return fail_memory(error);
    if (reference->index) TRY(load_present(job, is_sought, error));
    const catalog *known = job->results->known;
    uint32_t *pins = arena_new(&job->memory, job->target.count, sizeof *pins);
    if (!pins) return fail_memory(error);
    for (size_t i = 0; i < job->target.count; i++) pins[i] = namesake_of(known, job->analysed->functions[i].name);
    const function_set functions = catalog_functions(known);
    rank_options options = catalog_rank_options(known, KEPT_PAIRS);
    options.pins = pins;
    options.is_sought = reference->index ? is_sought : NULL;
    TRY(match_rank(&job->ranked, &functions, &job->target, &options, context->workers, &context->observer, error));
    const pick_options wanted = {
        .min_confidence = MIN(job->min_confidence, PRESENCE_CONFIDENCE), .is_bold = true, .pins = pins};
    TRY(picks_make(&job->picked, &job->ranked, &job->target, known, wanted, error));
    if (reference->index) TRY(presence_confirm(job->picked.chosen, known, &job->target, error));
    for (const candidate **pick = job->picked.chosen; pick < job->picked.chosen + job->target.count; pick++)
        if (*pick && (*pick)->confidence < job->min_confidence) *pick = NULL;
    return EBM_OK;
}

static bool is_same_name(const char *a, const char *b) {
    return identity_of(a + strspn(a, "_"), 0) == identity_of(b + strspn(b, "_"), 0);
}

static bool share_a_call(const function_profile *ours, const function_profile *theirs) {
    for (size_t i = 0; i < ours->anchor_count; i++)
        if (anchor_kind_of(ours->anchors[i]) == ANCHOR_IMPORT && profile_has_anchor(theirs, ours->anchors[i]))
            return true;
    return false;
}

/* An inference knows only the commonest name for a system call, so it yields to a match that makes the same one. */
static bool match_stands(const naming *job, size_t function, const inference *inferred) {
    const candidate *pick = job->picked.chosen[function];
    const catalog *known = job->results->known;
    return is_same_name(inferred->name, known->symbols.items[pick->reference].name) ||
           pick->confidence >= inferred->confidence ||
           share_a_call(&job->target.profiles[function], &known->profiles.items[pick->reference]);
}

/* A stated name always stands, and keeps a match that agrees with it. */
static ebm_hit settle(naming *job, size_t function, const inference *inferred) {
    const candidate **pick = &job->picked.chosen[function];
    const char *stated = job->analysed->functions[function].name;
    const char *matched = *pick ? job->results->known->symbols.items[(*pick)->reference].name : NULL;
    if (stated) {
        if (!matched || !is_same_name(stated, matched)) *pick = NULL;
        stated = arena_text(&job->results->memory, stated, strlen(stated));
        return (ebm_hit){.name = stated, .confidence = 1, .origin = EBM_ORIGIN_FILE};
    }
    if (!inferred->name || inferred->confidence < job->min_confidence) return (ebm_hit){0};
    if (matched && match_stands(job, function, inferred)) return (ebm_hit){0};
    *pick = NULL;
    return (ebm_hit){.name = inferred->name,
                     .confidence = inferred->confidence,
                     .origin = EBM_ORIGIN_INFERRED,
                     .alternative_count = inferred->alternative_count,
                     .alternatives = inferred->alternatives};
}

static ebm_status run(naming *job, ebm_error *error) {
    ebm_results *results = job->results;
    size_t count = results->function_count = job->analysed->function_count;
    job->picked.chosen = arena_new(&job->memory, count, sizeof *job->picked.chosen); /* until there is a match */
    inference *inferred = arena_new(&job->memory, count, sizeof *inferred);
    ebm_hit *others = arena_new(&job->memory, count, sizeof *others);
    if (job->memory.failed) return fail_memory(error);
    const ebm_reference *reference = results->reference;
    if (reference->index || results->known->symbols.count) TRY(match_known(job, error));
    if (!reference->index && !reference->binaries.count) observer_notice(&reference->context->observer, NO_STARTER);
    TRY(infer_names(inferred, job->analysed, &results->memory, error));
    for (size_t i = 0; i < count; i++) others[i] = settle(job, i, &inferred[i]);
    TRY(results_gather_names(results, &job->picked, others, error));
    return results_add_sources(results, NULL, error);
}

static ebm_status add_details(const naming *job, const ebm_program *target, ebm_error *error) {
    ebm_index *index = job->results->reference->index;
    if (index) TRY(index_begin(index, STORE_READ, error));
    ebm_status status =
        results_add_details(job->results, target, job->min_confidence, index ? index->kept : NULL, error);
    return index ? store_end(index->kept, status, error) : status;
}

ebm_status ebm_name(ebm_results **out, const ebm_reference *reference, const ebm_program *target, float min_confidence,
                    ebm_error *error) {
    ebm_results *results = calloc(1, sizeof *results);
    if (!results) return fail_memory(error);
    results->reference = reference;
    results->known = reference->index ? &results->shortlisted : &reference->known;
    results->has_origins = true;
    naming job = {.results = results,
                  .analysed = target->analysed,
                  .min_confidence = min_confidence < 0 ? DEFAULT_MIN_CONFIDENCE : min_confidence};
    ebm_status status = run(&job, error);
    if (status == EBM_OK) status = add_details(&job, target, error);
    picks_free(&job.picked);
    ranking_free(&job.ranked);
    arena_free(&job.memory);
    if (status == EBM_OK)
        *out = results;
    else
        ebm_results_free(results);
    return status;
}

static const struct {
    const char *name, *phrase;
} origins[] = {[EBM_ORIGIN_MATCH] = {"match", "matched in known code"},
               [EBM_ORIGIN_FILE] = {"file", "stated by the file"},
               [EBM_ORIGIN_INFERRED] = {"inferred", "inferred from the code"}};

const char *ebm_origin_name(ebm_origin origin) {
    return (unsigned)origin < COUNT_OF(origins) ? origins[origin].name : NULL;
}

const char *ebm_origin_phrase(ebm_origin origin) {
    return (unsigned)origin < COUNT_OF(origins) ? origins[origin].phrase : NULL;
}
