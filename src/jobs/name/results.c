/* Turns a ranking into hits, with their sources. */
#include "jobs/name/results.h"

#include "search/index/shortlist.h"

static const char *name_of(const ebm_results *results, const candidate *found) {
    return results->known->symbols.items[found->reference].name;
}

static found_hit hit_of(const ebm_results *results, const candidate *found) {
    return (found_hit){{.name = name_of(results, found), found->similarity, found->confidence}, found->reference};
}

ebm_status results_gather(ebm_results *results, const ranking *ranked, size_t first, ebm_error *error) {
    results->shown_count = SIZE_MAX;
    results->starts = arena_new(&results->memory, results->function_count + 1, sizeof *results->starts);
    for (size_t i = 0; results->starts && i < results->function_count; i++) {
        for (size_t j = ranked->starts[first + i]; j < ranked->starts[first + i + 1]; j++)
            array_push(&results->hits, hit_of(results, &ranked->candidates[j]));
        results->starts[i + 1] = results->hits.count;
    }
    return results->starts && !results->hits.failed ? EBM_OK : fail_memory(error);
}

static void add_pick(ebm_results *results, const picks *picked, uint32_t function, const ebm_hit *other) {
    const ranking *ranked = picked->ranked;
    const candidate *pick = picked->chosen[function], *list = ranked->candidates + ranked->starts[function],
                    *end = ranked->candidates + ranked->starts[function + 1];
    found_hit made = hit_of(results, pick);
    if (other) {
        made.shown = *other;
        made.shown.similarity = pick->similarity;
    } else {
        picks_list_alternatives(&made.shown, picked, function, &results->memory);
    }
    picks_list_inlined(&made.shown, picked, function, &results->memory);
    array_push(&results->hits, made);
    list += list < end && picks_agree(picked, function, list->reference);
    if (list < end) array_push(&results->hits, hit_of(results, list));
}

ebm_status results_gather_names(ebm_results *results, const picks *picked, const ebm_hit *others, ebm_error *error) {
    results->shown_count = 1;
    results->starts = arena_new(&results->memory, results->function_count + 1, sizeof *results->starts);
    for (uint32_t i = 0; results->starts && i < results->function_count; i++) {
        const ebm_hit *other = others && others[i].name ? &others[i] : NULL;
        if (picked->chosen[i] && name_of(results, picked->chosen[i]))
            add_pick(results, picked, i, other);
        else if (other)
            array_push(&results->hits, (found_hit){*other, NO_KNOWN});
        results->starts[i + 1] = results->hits.count;
    }
    return results->memory.failed || results->hits.failed ? fail_memory(error) : EBM_OK;
}

static ebm_status find_absent_copies(ebm_results *results, store *kept, ebm_error *error) {
    bool *wanted = arena_new(&results->memory, results->known->symbols.count, sizeof *wanted);
    if (!wanted) return fail_memory(error);
    array_each (hit, &results->hits) wanted[hit->known] = true;
    return shortlist_find_copies(&results->shortlisted, kept, wanted, error);
}

ebm_status results_add_sources(ebm_results *results, store *kept, ebm_error *error) {
    if (kept) TRY(find_absent_copies(results, kept, error));
    /* The hits of one known function share a list. */
    const ebm_hit **first_hits = arena_new(&results->memory, results->known->symbols.count, sizeof *first_hits);
    if (!first_hits) return fail_memory(error);
    array_each (hit, &results->hits) {
        if (hit->known == NO_KNOWN) continue;
        const ebm_hit *earlier = first_hits[hit->known];
        first_hits[hit->known] = &hit->shown;
        hit->shown.source_count = earlier ? earlier->source_count : 0;
        hit->shown.sources =
            earlier ? earlier->sources
                    : catalog_sources(&hit->shown.source_count, results->known, hit->known, &results->memory);
        if (!hit->shown.sources) return fail_memory(error);
    }
    return EBM_OK;
}

static const ebm_hit *any_hit(const ebm_results *results, size_t function, size_t rank) {
    function -= results->first_function;
    if (function >= results->function_count || rank >= results->starts[function + 1] - results->starts[function])
        return NULL;
    return &results->hits.items[results->starts[function] + rank].shown;
}

const ebm_hit *ebm_results_hit(const ebm_results *results, size_t function, size_t rank) {
    return rank < results->shown_count ? any_hit(results, function, rank) : NULL;
}

const ebm_hit *results_runner_up(const ebm_results *results, size_t function) {
    return any_hit(results, function, 1);
}

const function_profile *results_profile(const ebm_results *results, const ebm_hit *hit) {
    static const function_profile nothing;
    uint32_t known = ((const found_hit *)hit)->known;
    return known == NO_KNOWN ? &nothing : &results->known->profiles.items[known];
}

/* NOLINTNEXTLINE(misc-no-recursion): once, to swap the two */
bool results_are_linked(const ebm_results *results, const ebm_hit *hit, known_link link, const ebm_hit *other) {
    if (link == KNOWN_CALLER) return results_are_linked(results, other, KNOWN_CALLEE, hit);
    const function_profile *profile = results_profile(results, hit);
    uint32_t here = ((const found_hit *)hit)->known, there = ((const found_hit *)other)->known;
    const catalog *known = results->known;
    if (here == NO_KNOWN || there == NO_KNOWN) return false;
    there = known->first_copy[there];
    if (link == KNOWN_NEIGHBOUR) {
        for (size_t beside = here ? here - 1 : 1; beside <= here + (size_t)1 && beside < known->profiles.count;
             beside += 2)
            if (known->first_copy[beside] == there && known->profiles.items[beside].unit == profile->unit) return true;
        return false;
    }
    for (size_t i = 0; i < profile->callee_count; i++)
        if (known->first_copy[profile->callees[i]] == there) return true;
    return false;
}

void ebm_results_free(ebm_results *results) {
    if (!results) return;
    catalog_free(&results->shortlisted);
    array_free(&results->hits);
    types_free(&results->types);
    array_free(&results->variables);
    arena_free(&results->memory);
    free(results);
}
