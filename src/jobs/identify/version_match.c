/* Matches one library build against the target. */
#include "jobs/identify/identify.h"

/* A function whose best candidate goes to another may take a runner-up. */
enum { CANDIDATES = 3 };
#define LEAST_CONFIDENCE 0.5f
/* A library that is less likely than this gets no wider excerpt. One that is less likely than the second is a sliver at
 * best, which another round or another version does not change. */
#define HOPELESS 0.05f
#define UNLIKELY 0.3f
/* An excerpt is matched again if the findings widen it by this share. */
#define LEAST_GROWTH 0.1f
/* A file counts as imported if the program imports one of its functions for every so many that are matched. */
enum { FOUND_AN_IMPORT = 4 };
enum { MAX_ROUNDS = 4, PINNED_WORDS = 12 };

static void add_finding(version_match *held, const catalog *known, const identify_target *sought, size_t function,
                        const candidate *found, arena *memory) {
    size_t source_count;
    ebm_source *source = (ebm_source *)catalog_sources(&source_count, known, found->reference, memory);
    held->findings.failed |= !source;
    if (!source) return;
    *source = (ebm_source){
        held->library,   held->version, arena_string(memory, source->file), arena_string(memory, source->member),
        source->address, source->input};
    const char *name = arena_string(memory, known->symbols.items[found->reference].name);
    const function_profile *theirs = &known->profiles.items[found->reference],
                           *ours = &sought->functions.profiles[function];
    array_push(&held->findings,
               (finding){.match = {function, {.name = name, found->similarity, found->confidence, 1, source}},
                         .fingerprint = theirs->fingerprint,
                         .likeness = profiles_likeness(theirs, ours),
                         .is_identical = theirs->fingerprint == ours->fingerprint});
}

/* A program that imports from a library's file does not link that file too. If it has a sliver of it, that is a copy of
 * some source, such as the C library's regular expressions. */
static void drop_imported(const candidate **chosen, size_t count, const catalog *known, const identify_target *sought) {
    for (size_t number = 0; sought->imports.count && number < known->inputs.count; number++) {
        size_t first = known->inputs.items[number].first_function, imported = 0, found = 0;
        size_t end = first + known->inputs.items[number].function_count;
        for (size_t i = 0; i < count; i++) found += chosen[i] && chosen[i]->reference - first < end - first;
        if (!found || (float)found >= SLIVER * (float)(end - first)) continue;
        for (const function_symbol *each = known->symbols.items + first; each < known->symbols.items + end; each++)
            imported += each->name && set_has(&sought->imports, identity_of(each->name, 0));
        for (size_t i = 0; imported * FOUND_AN_IMPORT >= found && i < count; i++)
            if (chosen[i] && chosen[i]->reference - first < end - first) chosen[i] = NULL;
    }
}

static ebm_status pair_functions(matched_build *pairs, version_match *held, const excerpt *part, const ranking *ranked,
                                 arena *memory, ebm_error *error) {
    const library_build *loaded = pairs->loaded;
    size_t count = part->numbers.count;
    const candidate **chosen = calloc(count + 1, sizeof *chosen);
    ebm_status status =
        chosen ? match_assign(chosen, ranked, count, ONE_TO_ONE(LEAST_CONFIDENCE), error) : fail_memory(error);
    if (status == EBM_OK) drop_imported(chosen, count, &loaded->known, pairs->sought);
    for (size_t i = 0; i < pairs->sought->functions.count; i++) pairs->counterparts[i] = MAP_ABSENT;
    for (size_t i = 0; i < loaded->known.profiles.count; i++) pairs->places[i] = MAP_ABSENT;
    held->findings.count = held->missing.count = 0;
    for (size_t i = 0; status == EBM_OK && i < count; i++) {
        if (!chosen[i]) continue;
        uint32_t function = part->numbers.items[i];
        pairs->counterparts[function] = chosen[i]->reference;
        pairs->places[chosen[i]->reference] = function;
        if (!loaded->is_runtime.items[chosen[i]->reference])
            add_finding(held, &loaded->known, pairs->sought, function, chosen[i], memory);
    }
    free(chosen);
    TRY(status);
    return memory->failed || held->findings.failed || !evidence_gather(held, pairs) ? fail_memory(error) : EBM_OK;
}

/* A function of some length that is identical to just one known function needs no candidates. */
static const uint32_t *find_pins(const function_set *ours, const catalog *known, arena *memory) {
    uint32_t *pins = arena_new(memory, ours->count, sizeof *pins);
    map askers = {0}, holders = {0}; /* by fingerprint: the one function that has it, or SEVERAL */
    const uint32_t SEVERAL = NO_PIN - 1;
    for (uint32_t i = 0; i < ours->count; i++) {
        uint64_t key = ours->profiles[i].fingerprint;
        if (ours->profiles[i].length >= PINNED_WORDS) map_put(&askers, key, set_has(&askers, key) ? SEVERAL : i);
    }
    for (uint32_t i = 0; i < known->profiles.count; i++) {
        uint64_t key = known->profiles.items[i].fingerprint;
        if (map_get(&askers, key) < SEVERAL)
            map_put(&holders, key, set_has(&holders, key) ? SEVERAL : known->first_copy[i]);
    }
    for (size_t i = 0; pins && i < ours->count; i++) {
        uint32_t holder = map_get(&holders, ours->profiles[i].fingerprint);
        pins[i] = holder < SEVERAL ? holder : NO_PIN;
    }
    map_free(&askers);
    map_free(&holders);
    return askers.failed || holders.failed ? NULL : pins;
}

static ebm_status match_excerpt(matched_build *pairs, version_match *held, const excerpt *part, arena *memory,
                                ebm_error *error) {
    const catalog *known = &pairs->loaded->known;
    const function_set theirs = catalog_functions(known);
    rank_options options = catalog_rank_options(known, CANDIDATES);
    function_set ours;
    ranking ranked = {0};
    arena spare = {0};
    ebm_status status = excerpt_embed(&ours, part, known, &spare, error);
    if (status == EBM_OK && !(options.pins = find_pins(&ours, known, &spare))) status = fail_memory(error);
    if (status == EBM_OK)
        status = match_rank(&ranked, &theirs, &ours, &options, part->whole->context->workers, NULL, error);
    if (status == EBM_OK) status = pair_functions(pairs, held, part, &ranked, memory, error);
    ranking_free(&ranked);
    arena_free(&spare);
    return status;
}

static float chance_of(const version_match *held) {
    return evidence_weigh((size_t[EBM_CLUE_COUNT]){0}, held, NULL);
}

/* Each finding is a lead for the next round. */
static ebm_status match_widening(matched_build *pairs, version_match *held, excerpt *part, arena *memory,
                                 ebm_error *error) {
    for (unsigned round = 1;; round++) {
        TRY(match_excerpt(pairs, held, part, memory, error));
        if (round == MAX_ROUNDS || chance_of(held) < (round == 1 ? HOPELESS : UNLIKELY)) return EBM_OK;
        size_t before = part->numbers.count;
        array_each (each, &held->findings) excerpt_add_lead(part, each->match.function);
        if (!excerpt_cut(part, false)) return fail_memory(error);
        if ((float)(part->numbers.count - before) < LEAST_GROWTH * (float)before) return EBM_OK;
    }
}

/* A fix may change one function, which may then go unmatched. So all must be there, of each object that is used. */
static bool judge_build(version_match *held, const matched_build *pairs) {
    const catalog *known = &pairs->loaded->known;
    bool *is_used = calloc(known->unit_count + 1, sizeof *is_used);
    size_t *counts = calloc(known->inputs.count + 1, sizeof *counts), most = 0;
    for (size_t i = 0; is_used && counts && i < held->findings.count; i++) {
        uint32_t function = pairs->counterparts[held->findings.items[i].match.function];
        size_t owner = catalog_input_of(known, function);
        is_used[known->profiles.items[function].unit] = true;
        if (++counts[owner] > counts[most]) most = owner;
    }
    if (pairs->loaded->labels.count) held->label = pairs->loaded->labels.items[most];
    held->is_own_build = is_used && counts && held->findings.count;
    array_each (profile, &known->profiles)
        held->is_own_build = held->is_own_build &&
                             (!is_used[profile->unit] || set_has(&pairs->sought->fingerprints, profile->fingerprint));
    bool had_room = is_used && counts;
    free(is_used);
    free(counts);
    return had_room;
}

ebm_status version_match_run(version_match *out, const nominee *files, size_t count, excerpt *part,
                             const index_lookup *index, arena *memory, ebm_error *error) {
    out->label = &files->entry->label;
    out->library = arena_string(memory, out->label->library);
    out->version = arena_string(memory, out->label->version);
    out->position = files->position;
    library_build loaded = {0};
    ebm_status status = library_build_load(&loaded, &out->marks, files, count, part->whole, index, error);
    out->function_count = loaded.function_count;
    out->is_program = loaded.is_program;
    matched_build pairs = {&loaded, part->whole,
                           arena_new(&loaded.known.memory, part->whole->functions.count, sizeof(uint32_t)),
                           arena_new(&loaded.known.memory, loaded.known.profiles.count, sizeof(uint32_t))};
    if (status == EBM_OK)
        status = loaded.known.memory.failed ? fail_memory(error) : match_widening(&pairs, out, part, memory, error);
    if (status == EBM_OK && !(judge_build(out, &pairs) && statement_find(out, &pairs, memory)))
        status = fail_memory(error);
    library_build_free(&loaded);
    return status;
}

bool version_match_has_hope(const version_match *held) {
    return chance_of(held) >= UNLIKELY;
}

void version_match_free(version_match *held) {
    marks_free(&held->marks);
    array_free(&held->findings);
    array_free(&held->missing);
}

float version_match_coverage(const version_match *held) {
    return (float)held->findings.count / (float)MAX(held->function_count, 1);
}

float version_match_score(const version_match *held) {
    float score = 0;
    array_each (each, &held->findings) score += finding_score(each);
    return score;
}

static int compare_function(const void *function, const void *item) {
    return ORDER(*(const size_t *)function, ((const finding *)item)->match.function);
}

const finding *version_match_finding(const version_match *held, size_t function) {
    if (!held->findings.count) return NULL;
    return bsearch(&function, held->findings.items, held->findings.count, sizeof(finding), compare_function);
}
