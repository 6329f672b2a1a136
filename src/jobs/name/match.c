/* The searches in a reference. A binary is one catalog, and an index gives a catalog for each target. */
#include <string.h>

#include "core/known.h"
#include "jobs/name/results.h"
#include "search/index/shortlist.h"
#include "search/match/vicinity.h"

typedef struct {
    const ebm_reference *reference;
    function_set target;
    size_t top;
    size_t focus; /* the one function of `target` that gets hits, or NO_FOCUS */
    bool assigns; /* whether names are given one to one */
    float min_confidence;
    const ebm_program *named; /* if it assigns */
} question;

static bool may_have_names(const catalog *known) {
    array_each (symbol, &known->symbols)
        if (symbol->name) return true;
    return known->unseen_count > 0;
}

static ebm_status assign_names(ebm_results *results, const ranking *ranked, const question *asked, ebm_error *error) {
    picks picked;
    ebm_status status = picks_make(&picked, ranked, &asked->target, results->known,
                                   (pick_options){.min_confidence = asked->min_confidence}, error);
    if (status == EBM_OK) status = results_gather_names(results, &picked, NULL, error);
    picks_free(&picked);
    return status;
}

/* In an index, this runs within a transaction. */
static ebm_status find_hits(ebm_results *results, const question *asked, store *kept, ebm_error *error) {
    ebm_context *context = asked->reference->context;
    results->reference = asked->reference;
    results->known = kept ? &results->shortlisted : &asked->reference->known;
    if (kept) {
        observer_progress(&context->observer, "reading the index", 0, 0);
        results->shortlisted.dimensions = asked->target.dimensions;
        TRY(shortlist_load(&results->shortlisted, kept, &asked->target, asked->focus, context->workers, error));
    }
    if (asked->assigns && !may_have_names(results->known))
        return fail(error, EBM_BAD_INPUT,
                    "%s: has no function names to give; a reference needs symbols, a debug file or a function list",
                    asked->reference->name);
    const function_set known = catalog_functions(results->known);
    const rank_options options = catalog_rank_options(results->known, asked->top);
    ranking ranked;
    TRY(match_rank(&ranked, &known, &asked->target, &options, context->workers, &context->observer, error));
    bool has_focus = asked->focus != NO_FOCUS;
    results->function_count = has_focus ? 1 : asked->target.count;
    ebm_status status = asked->assigns ? assign_names(results, &ranked, asked, error)
                                       : results_gather(results, &ranked, has_focus ? asked->focus : 0, error);
    ranking_free(&ranked);
    TRY(status);
    TRY(results_add_sources(results, kept, error));
    return asked->assigns ? results_add_details(results, asked->named, asked->min_confidence, kept, error) : EBM_OK;
}

static ebm_status answer(ebm_results *results, const question *asked, ebm_error *error) {
    ebm_index *index = asked->reference->index;
    if (!index) return find_hits(results, asked, NULL, error);
    TRY(index_begin(index, STORE_READ, error));
    return store_end(index->kept, find_hits(results, asked, index->kept, error), error);
}

static ebm_status ask(ebm_results **out, question asked, ebm_error *error) {
    if (asked.top == 0) return fail(error, EBM_BAD_ARGUMENT, "a search must ask for at least one hit");
    if (!asked.reference->index && !asked.reference->binaries.count) return fail(error, EBM_INDEX_ERROR, NO_KNOWN_CODE);
    ebm_results *results = calloc(1, sizeof *results);
    ebm_status status = results ? answer(results, &asked, error) : fail_memory(error);
    return hand_over(out, results, ebm_results_free, status);
}

static ebm_status embed_and_ask(ebm_results **out, question asked, const ebm_program *target,
                                const function_choice *chosen, ebm_error *error) {
    arena memory = {0};
    ebm_status status = embed_set(&asked.target, asked.reference->context, target->analysed, chosen, &memory, error);
    if (status == EBM_OK) status = ask(out, asked, error);
    arena_free(&memory);
    return status;
}

ebm_status ebm_search(ebm_results **out, const ebm_reference *reference, const ebm_program *target, size_t top,
                      ebm_error *error) {
    return embed_and_ask(out, (question){.reference = reference, .top = top, .focus = NO_FOCUS}, target, NULL, error);
}

ebm_status ebm_search_function(ebm_results **out, const ebm_reference *reference, const ebm_program *target,
                               size_t function, size_t top, ebm_error *error) {
    if (function >= target->analysed->function_count)
        return fail(error, EBM_BAD_ARGUMENT, "the program has no function number %zu", function);
    arena memory = {0};
    function_choice near;
    question asked = {.reference = reference, .top = top};
    ebm_status status = vicinity_choose(&near, &asked.focus, target->analysed, function, &memory)
                            ? embed_and_ask(out, asked, target, &near, error)
                            : fail_memory(error);
    if (status == EBM_OK) (*out)->first_function = function;
    arena_free(&memory);
    return status;
}

float ebm_default_confidence(void) {
    return DEFAULT_MIN_CONFIDENCE;
}

ebm_status ebm_match(ebm_results **out, const ebm_reference *reference, const ebm_program *target, float min_confidence,
                     ebm_error *error) {
    question asked = {.reference = reference,
                      .top = KEPT_PAIRS,
                      .focus = NO_FOCUS,
                      .assigns = true,
                      .named = target,
                      .min_confidence = min_confidence < 0 ? DEFAULT_MIN_CONFIDENCE : min_confidence};
    return embed_and_ask(out, asked, target, NULL, error);
}
