/* Learns a fix from the builds before and after it. */
#include "jobs/scan/scanner.h"

/* A fix is small. More than this are two versions, or builds with other options. */
enum { MAX_CHANGED_FUNCTIONS = 2000 };
/* In a program with fewer functions, a fix may well change most of them. */
enum { FEWEST_COMPARED = 32 };
/* Another release of a compiler leaves functions more alike than this on average, which other options and other
 * programs are not. A large fix may be below it too, but then most functions are more alike than the second. */
#define LEAST_LIKENESS 0.85f
#define UNTOUCHED_LIKENESS 0.95f

ebm_status scanned_open(scanned_program *out, const program *analysed, ebm_error *error) {
    TRY(cache_open(&out->cache, analysed, error));
    out->identities = calloc(analysed->function_count + 1, sizeof *out->identities);
    if (!out->identities) return fail_memory(error);
    for (size_t i = 0; i < analysed->function_count; i++) {
        const program_function *each = &analysed->functions[i];
        out->identities[i] = MAP_ABSENT;
        for (uint32_t string = 0; string < each->string_count; string++)
            map_put(&out->strings, string_steady(each->strings[string]).key, 0);
    }
    array_each (import, &analysed->loaded.imports) {
        const char *known = import_listed_name(import->name);
        const char *name = known ? known : import->name;
        if (!import->target) map_put(&out->imports.hashes, hash_bytes(name, strlen(name), 0), 0);
        out->imports.has_listed |= known && !import->target;
    }
    bool has_room = !out->imports.hashes.failed && !out->strings.failed && traits_index(&out->traits, analysed);
    return has_room ? EBM_OK : fail_memory(error);
}

void scanned_close(scanned_program *opened) {
    cache_close(&opened->cache);
    free(opened->identities);
    traits_free(&opened->traits);
    map_free(&opened->imports.hashes);
    map_free(&opened->strings);
    *opened = (scanned_program){0};
}

static const char *name_of(const ebm_fix *fix, unsigned side) {
    return fix->builds[side]->source.parts.items[0].name;
}

/* This takes a fraction of the time that comparing two unlike builds would. */
static ebm_status refuse_unlike(ebm_fix *fix, ebm_error *error) {
    const program *fixed = fix->builds[NEW]->analysed, *vulnerable = fix->builds[OLD]->analysed;
    if (fixed->function_count < FEWEST_COMPARED || fixed->loaded.cpu.family != vulnerable->loaded.cpu.family)
        return EBM_OK;
    bool has_room = locate(&fix->found, &fix->own[NEW].traits, &fix->own[OLD].traits);
    float words = 1, paired = 0, alike = 0;
    size_t untouched = 0;
    for (size_t i = 0; has_room && i < fixed->function_count; i++) {
        float length = (float)fixed->functions[i].profile.length;
        words += length;
        paired += fix->found.partners[KNOWN][i] == NO_FUNCTION ? 0 : length;
        float likeness = MAX(fix->found.similarities[i], fix->found.lookalikes[i]->weight);
        alike += length * likeness;
        untouched += likeness >= UNTOUCHED_LIKENESS;
    }
    located_free(&fix->found);
    if (!has_room) return fail_memory(error);
    if (alike >= LEAST_LIKENESS * words || 2 * untouched > fixed->function_count) return EBM_OK;
    return fail(error, EBM_BAD_INPUT,
                "%.300s: is only %.0f%% like %.300s, so it is %s; pick the fix's functions with --function",
                name_of(fix, NEW), 100 * alike / words, name_of(fix, OLD),
                2 * paired < words ? "another program or a far version"
                                   : "built with other options or from another version");
}

/* `side` calls it less often. If that is for having inlined a long function, it has grown by much of its length. */
static bool may_be_inlined(const ebm_fix *fix, const size_t *callers, uint32_t identity, unsigned side) {
    if (identity == MAP_ABSENT) return false;
    uint32_t length = fix->builds[NEW]->analysed->functions[identity].profile.length;
    return length <= MOST_INLINED_WORDS ||
           fix->builds[side]->analysed->functions[callers[side]].profile.length >
               fix->builds[!side]->analysed->functions[callers[!side]].profile.length + length / 2;
}

static void find_unsteady(ebm_fix *fix, const ebm_change *change) {
    const size_t functions[] = {change->old_function, change->new_function};
    map balances = {0};
    for (unsigned pass = 0; pass < 2 * SIDES; pass++) {
        unsigned side = pass % SIDES;
        const outline *caller = &fix->diff->sides[side].outlines[functions[side]];
        for (const outline_reference *each = caller->references; each < caller->references + caller->reference_count;
             each++) {
            if (each->function == NO_FUNCTION) continue;
            uint32_t identity = fix->programs[side]->identities[each->function], balance = map_get(&balances, identity);
            /* An absent balance is the one that is even. */
            if (pass < SIDES)
                map_put(&balances, identity, balance + (side == OLD ? 1 : -1u));
            else if (balance != MAP_ABSENT &&
                     may_be_inlined(fix, functions, identity, (int32_t)balance < 0 ? OLD : NEW))
                map_put(&fix->unsteady, pair_key((uint32_t)change->new_function, identity), 0);
        }
    }
    fix->unsteady.failed |= balances.failed;
    map_free(&balances);
}

static bool is_reshaped(const ebm_fix *fix, uint32_t identity) {
    const outline *after = &fix->diff->sides[NEW].outlines[identity];
    return after->skeleton != fix->diff->sides[OLD].outlines[after->partner].skeleton;
}

static bool list_changed(ebm_fix *fix) {
    array_each (change, &fix->diff->changes)
        if (change->status <= EBM_CHANGED)
            fix->own[OLD].identities[change->old_function] = fix->own[NEW].identities[change->new_function] =
                (uint32_t)change->new_function;
    array_each (change, &fix->diff->changes) {
        if (change->status == EBM_SAME) continue;
        map_put(&fix->edited[OLD], change->old_function, 0);
        map_put(&fix->edited[NEW], change->new_function, 0);
        if (change->status != EBM_CHANGED ||
            (is_start_up_code(fix->builds[OLD]->analysed, (uint32_t)change->old_function) &&
             is_start_up_code(fix->builds[NEW]->analysed, (uint32_t)change->new_function)))
            continue;
        array_push(&fix->changed, (uint32_t)change->new_function);
        find_unsteady(fix, change);
    }
    fix->rewritten = diff_rewritten(fix->diff);
    fix->is_recompiled = fix->rewritten > MOST_REWRITTEN;
    return !fix->changed.failed && !fix->unsteady.failed && !fix->edited[OLD].failed && !fix->edited[NEW].failed;
}

/* Keeps the functions that the user names. They are a fix, whatever else changed. */
static ebm_status choose_functions(ebm_fix *fix, uint64_t *unmet, const char *list, ebm_error *error) {
    size_t kept = 0;
    for (unsigned number = 0; *list && number < MAX_CHOSEN_FUNCTIONS; number++) {
        char *wanted = strndup(list, strcspn(list, ","));
        size_t function = EBM_NO_FUNCTION, place = 0;
        ebm_status status = wanted ? ebm_program_find(&function, fix->builds[NEW], wanted, NULL, NULL) : EBM_NO_MEMORY;
        free(wanted);
        if (status == EBM_NO_MEMORY) return fail_memory(error);
        while (place < fix->changed.count && fix->changed.items[place] != function) place++;
        *unmet |= (uint64_t)(place == fix->changed.count) << number;
        if (place >= kept && place < fix->changed.count) {
            uint32_t chosen = fix->changed.items[place];
            fix->changed.items[place] = fix->changed.items[kept];
            fix->changed.items[kept++] = chosen;
        }
        list += strcspn(list, ",");
        list += *list == ',';
    }
    fix->changed.count = kept;
    fix->is_recompiled = false;
    fix->rewritten = 0;
    return EBM_OK;
}

/* Long functions with real changes cost the most, and tell no more than the others. */
static ebm_status learn_noise(ebm_fix *fix, ebm_error *error) {
    enum { MOST_WORDS = 400 };
    array_each (each, &fix->changed) {
        if (is_reshaped(fix, *each) && fix->builds[NEW]->analysed->functions[*each].profile.length > MOST_WORDS)
            continue;
        const uint32_t roots[] = {fix->diff->sides[NEW].outlines[*each].partner, *each};
        region regions[SIDES] = {0};
        bool has_room = regions_build(regions, fix, roots, SIDES) && noise_learn(fix, regions);
        for (unsigned side = OLD; side < SIDES; side++) region_free(&regions[side]);
        TRY(has_room ? observer_check(&fix->context->observer, error) : fail_memory(error));
    }
    return EBM_OK;
}

/* A function without a witness may still have the fix, in a width or a table, unless something else explains it. */
static ebm_status drop_noise(ebm_fix *fix, ebm_error *error) {
    size_t kept = 0;
    array_each (each, &fix->changed) {
        judgement weighed = {0};
        bool is_explained = fix->is_recompiled || !is_reshaped(fix, *each), has_noise = false;
        fix->witnesses.count = 0;
        if (is_explained && !judge(&weighed, &has_noise, fix, *each, *each, NO_FUNCTION)) return fail_memory(error);
        TRY(observer_check(&fix->context->observer, error));
        if (weighed.witness_count || !(fix->is_recompiled || has_noise)) fix->changed.items[kept++] = *each;
    }
    fix->changed.count = kept;
    return EBM_OK;
}

static ebm_status study_builds(ebm_fix *fix, uint64_t *unmet, const char *functions, ebm_error *error) {
    for (unsigned side = OLD; side < SIDES; side++) {
        fix->programs[side] = &fix->own[side];
        TRY(scanned_open(&fix->own[side], fix->builds[side]->analysed, error));
    }
    if (!functions) TRY(refuse_unlike(fix, error));
    TRY(ebm_diff_programs(&fix->diff, fix->context, fix->builds[OLD], fix->builds[NEW], error));
    if (!list_changed(fix)) return fail_memory(error);
    if (fix->changed.count <= MAX_CHANGED_FUNCTIONS)
        TRY(learn_noise(fix, error));
    else if (!functions)
        return fail(error, EBM_TOO_LARGE,
                    "%s: differs from %s in %zu functions, which is more than the %d that a fix may change",
                    name_of(fix, NEW), name_of(fix, OLD), fix->changed.count, MAX_CHANGED_FUNCTIONS);
    return functions ? choose_functions(fix, unmet, functions, error) : drop_noise(fix, error);
}

ebm_status fix_learn(ebm_fix **out, uint64_t *unmet, ebm_context *context, const ebm_program *const *builds,
                     const char *functions, ebm_error *error) {
    ebm_fix *fix = calloc(1, sizeof *fix);
    if (!fix) return fail_memory(error);
    *fix = (ebm_fix){.context = context, .builds = {builds[OLD], builds[NEW]}};
    ebm_status status = study_builds(fix, unmet, functions, error);
    return hand_over(out, fix, ebm_fix_free, status);
}

ebm_status ebm_fix_learn(ebm_fix **out, ebm_context *context, const ebm_program *vulnerable, const ebm_program *fixed,
                         ebm_error *error) {
    ebm_fix *fix;
    TRY(fix_learn(&fix, NULL, context, (const ebm_program *[]){vulnerable, fixed}, NULL, error));
    ebm_status status =
        fix->changed.count ? EBM_OK : fail(error, EBM_BAD_INPUT, NO_FIX, name_of(fix, NEW), name_of(fix, OLD));
    return hand_over(out, fix, ebm_fix_free, status);
}

void ebm_fix_free(ebm_fix *fix) {
    if (!fix) return;
    for (unsigned side = OLD; side < SIDES; side++) {
        scanned_close(&fix->own[side]);
        map_free(&fix->edited[side]);
    }
    ebm_diff_free(fix->diff);
    array_free(&fix->changed);
    map_free(&fix->unsteady);
    map_free(&fix->shifts);
    located_free(&fix->found);
    array_free(&fix->judgements);
    array_free(&fix->witnesses);
    free(fix);
}
