/* References and results. A binary and an index both become a catalog, so they give the same answers. */
#include <string.h>

#include "api/objects.h"
#include "base/map.h"

struct ebm_reference {
    ebm_context *context;
    char *path;
    catalog known;
};

typedef struct {
    ebm_hit shown;
    uint32_t known; /* its function in the catalog */
} found_hit;

struct ebm_results {
    const catalog *known;
    size_t function_count, shown_count; /* hits past `shown_count` are only runners-up */
    size_t *starts;                     /* function i has hits[starts[i]] up to hits[starts[i + 1]] */
    ARRAY(found_hit) hits;
    arena memory;
};

static ebm_status load_binary(catalog *out, ebm_context *context, const char *path, const ebm_open_options *options,
                              ebm_error *error) {
    input source = {0};
    block_set set = {0};
    char *library = library_of_path(path);
    ebm_status status = library ? input_gather(&source, path, options, &context->observer, error) : fail_memory(error);
    if (status == EBM_OK) status = blocks_from_input(&set, context, &source, "reference", error);
    input_free(&source);
    if (status == EBM_OK) {
        out->dimensions = compact_dimensions(context);
        status = catalog_add_input(out, &set, error);
    }
    if (status == EBM_OK) status = catalog_add_label(out, 0, &(input_label){library, NULL, path}, error);
    blocks_free(&set);
    free(library);
    return status == EBM_OK ? catalog_link_copies(out, error) : status;
}

static ebm_status load_reference(ebm_reference *reference, const char *path, const ebm_open_options *options,
                                 ebm_error *error) {
    reference->path = strdup(path);
    if (!reference->path) return fail_memory(error);
    if (!store_exists(path)) return load_binary(&reference->known, reference->context, path, options, error);
    if (options && (options->arch || options->has_base || options->functions || options->debug_file))
        return fail(error, EBM_BAD_ARGUMENT, "%s: is an index, so it takes no options that describe a binary", path);
    return index_load_path(&reference->known, reference->context, path, error);
}

ebm_status ebm_reference_open(ebm_reference **out, ebm_context *context, const char *path,
                              const ebm_open_options *options, ebm_error *error) {
    ebm_reference *reference = calloc(1, sizeof *reference);
    if (!reference) return fail_memory(error);
    reference->context = context;
    ebm_status status = load_reference(reference, path, options, error);
    if (status == EBM_OK)
        *out = reference;
    else
        ebm_reference_close(reference);
    return status;
}

void ebm_reference_close(ebm_reference *reference) {
    if (!reference) return;
    catalog_free(&reference->known);
    free(reference->path);
    free(reference);
}

static ebm_status rank_program(ranking *out, const ebm_reference *reference, const program *target, size_t top,
                               ebm_error *error) {
    ebm_context *context = reference->context;
    int8_t *vectors;
    TRY(embed_compact(&vectors, context, target, error));
    function_profile *profiles = calloc(target->function_count + 1, sizeof *profiles);
    for (size_t i = 0; profiles && i < target->function_count; i++) profiles[i] = target->functions[i].profile;
    const function_set known = catalog_functions(&reference->known);
    const function_set sought = {target->function_count, known.dimensions, profiles, vectors};
    const rank_options options = {.top = top, .first_copy = reference->known.first_copy};
    ebm_status status = profiles
                            ? match_rank(out, &known, &sought, &options, context->workers, &context->observer, error)
                            : fail_memory(error);
    free(profiles);
    free(vectors);
    return status;
}

/* `first_hits` says which hit first pointed at each known function, so that later ones share its sources. */
static void add_hit(ebm_results *results, const catalog *known, const candidate *found, map *first_hits) {
    ebm_hit hit = {known->symbols.items[found->reference].name, found->similarity, found->confidence, 0, NULL};
    uint32_t earlier = map_get(first_hits, found->reference);
    if (earlier < results->hits.count) {
        hit.sources = results->hits.items[earlier].shown.sources;
        hit.source_count = results->hits.items[earlier].shown.source_count;
    } else {
        hit.sources = catalog_sources(&hit.source_count, known, found->reference, &results->memory);
        map_put(first_hits, found->reference, (uint32_t)results->hits.count);
    }
    if (!hit.sources || !array_push(&results->hits, (found_hit){hit, found->reference})) results->hits.failed = true;
}

/* Keeps every candidate, or, if `chosen` is given, those of its picks that have a name, each with its runner-up. */
static ebm_status gather_results(ebm_results **out, const catalog *known, const ranking *ranked, size_t count,
                                 const candidate *const *chosen, ebm_error *error) {
    ebm_results *results = calloc(1, sizeof *results);
    if (!results) return fail_memory(error);
    *results = (ebm_results){.known = known, .function_count = count, .shown_count = chosen ? 1 : SIZE_MAX};
    results->starts = arena_new(&results->memory, count + 1, sizeof *results->starts);
    map first_hits = {0};
    for (size_t i = 0; results->starts && !results->hits.failed && i < count; i++) {
        const candidate *pick = chosen ? chosen[i] : NULL, *end = ranked->candidates + ranked->starts[i + 1];
        size_t room = !chosen ? SIZE_MAX : pick && known->symbols.items[pick->reference].name;
        if (pick && room) add_hit(results, known, pick, &first_hits);
        for (const candidate *found = ranked->candidates + ranked->starts[i]; found < end && room; found++) {
            if (found == pick) continue;
            add_hit(results, known, found, &first_hits);
            room--;
        }
        results->starts[i + 1] = results->hits.count;
    }
    map_free(&first_hits);
    if (!results->starts || results->hits.failed) {
        ebm_results_free(results);
        return fail_memory(error);
    }
    *out = results;
    return EBM_OK;
}

ebm_status ebm_search(ebm_results **out, const ebm_reference *reference, const ebm_program *target, size_t top,
                      ebm_error *error) {
    if (top == 0) return fail(error, EBM_BAD_ARGUMENT, "a search must ask for at least one hit");
    ranking ranked;
    TRY(rank_program(&ranked, reference, target->analysed, top, error));
    ebm_status status = gather_results(out, &reference->known, &ranked, target->analysed->function_count, NULL, error);
    ranking_free(&ranked);
    return status;
}

static bool has_names(const catalog *known) {
    for (size_t i = 0; i < known->symbols.count; i++)
        if (known->symbols.items[i].name) return true;
    return false;
}

float ebm_default_confidence(void) {
    return DEFAULT_MIN_CONFIDENCE;
}

ebm_status ebm_match(ebm_results **out, const ebm_reference *reference, const ebm_program *target, float min_confidence,
                     ebm_error *error) {
    /* A function whose best candidate goes to another may take a runner-up. */
    enum { CANDIDATES = 5 };
    if (!has_names(&reference->known))
        return fail(error, EBM_BAD_INPUT,
                    "%s: has no function names to give; a reference needs symbols, a debug file or a function list",
                    reference->path);
    size_t count = target->analysed->function_count;
    ranking ranked;
    TRY(rank_program(&ranked, reference, target->analysed, CANDIDATES, error));
    const candidate **chosen = calloc(count + 1, sizeof *chosen);
    float least = min_confidence < 0 ? DEFAULT_MIN_CONFIDENCE : min_confidence;
    ebm_status status = chosen ? match_assign(chosen, &ranked, count, least, error) : fail_memory(error);
    if (status == EBM_OK) status = gather_results(out, &reference->known, &ranked, count, chosen, error);
    free(chosen);
    ranking_free(&ranked);
    return status;
}

static const ebm_hit *any_hit(const ebm_results *results, size_t function, size_t rank) {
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
    return &results->known->profiles.items[((const found_hit *)hit)->known];
}

bool results_are_linked(const ebm_results *results, const ebm_hit *hit, known_link link, const ebm_hit *other) {
    if (link == KNOWN_CALLER) return results_are_linked(results, other, KNOWN_CALLEE, hit);
    const function_profile *profile = results_profile(results, hit);
    uint32_t here = ((const found_hit *)hit)->known, there = ((const found_hit *)other)->known;
    if (link == KNOWN_NEIGHBOUR)
        return MAX(here, there) - MIN(here, there) == 1 && profile->unit == results_profile(results, other)->unit;
    for (size_t i = 0; i < profile->callee_count; i++)
        if (results->known->first_copy[profile->callees[i]] == there) return true;
    return false;
}

void ebm_results_free(ebm_results *results) {
    if (!results) return;
    array_free(&results->hits);
    arena_free(&results->memory);
    free(results);
}
