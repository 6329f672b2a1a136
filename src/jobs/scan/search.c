/* Finds each changed function in a file, or else a caller that it was inlined into, and has it judged. */
#include "jobs/scan/scanner.h"

enum { MAX_WRAPPERS = 4, MAX_CALLERS = 16 };
/* The least fit at which code is the changed function's, if it was paired with it and if it was not. Above the third,
 * no other place is tried. */
#define LEAST_FIT 0.3f
#define LEAST_UNAIDED_FIT 0.5f
#define GOOD_FIT 0.6f
/* A copy of a function is nearly as similar to it as its partner, and fits about as well. */
#define LIKE_A_COPY 0.9f

typedef struct {
    ebm_fix *fix;
    const program *target;
    bool holds_library;
    uint32_t changed;
    size_t first; /* of its judgements */
    bool has_caller, failed;
} search;

static uint32_t partner_of(const search *sought, uint32_t identity) {
    return sought->fix->found.partners[KNOWN][identity];
}

/* Whether code may be the changed function's. It keeps its verdict only if the likeness can hardly be chance. */
static bool admit(search *sought, judgement *judged, uint32_t identity) {
    bool is_paired = partner_of(sought, identity) == judged->root,
         tells = is_telling(sought->fix, identity, judged->root);
    bool is_direct = identity == sought->changed;
    sought->has_caller |= is_paired && tells && !is_direct;
    if (judged->fit < (is_paired && is_direct ? LEAST_FIT : LEAST_UNAIDED_FIT)) {
        if (!judged->obstacle) judged->obstacle = "it was found, but its code is too unlike either build's";
        return is_paired && is_direct && (tells || sought->holds_library);
    }
    if (sought->holds_library || tells || has_telling_kin(sought->fix, identity, judged->root)) return true;
    judged->obstacle = "the likeness may be chance, as the file shows little else of its library";
    return is_paired && judged->fit >= GOOD_FIT;
}

/* Two functions of which one calls the other are parts of one copy, and the one that fits better stands for it. */
static void try_function(search *sought, uint32_t identity, uint32_t function) {
    judgement next;
    sought->failed |= !judge(&next, NULL, sought->fix, sought->changed, identity, function);
    if (sought->failed || !admit(sought, &next, identity)) return;
    for (size_t i = sought->first; i < sought->fix->judgements.count; i++) {
        judgement *earlier = &sought->fix->judgements.items[i];
        bool is_apart =
            !calls(sought->target, earlier->root, next.root) && !calls(sought->target, next.root, earlier->root);
        bool is_copy = identity != sought->changed
                           ? earlier->fit >= LEAST_UNAIDED_FIT
                           : is_apart && MIN(next.fit, earlier->fit) >= LIKE_A_COPY * MAX(next.fit, earlier->fit);
        if (is_copy && earlier->holder != next.holder) continue;
        if (next.fit > earlier->fit) *earlier = next;
        return;
    }
    array_push(&sought->fix->judgements, next);
}

static float best_fit(const search *sought) {
    float best = 0;
    for (size_t i = sought->first; i < sought->fix->judgements.count; i++)
        best = MAX(best, sought->fix->judgements.items[i].fit);
    return best;
}

/* A function that is paired with another of the build is no stand-in for its sibling. */
static bool is_free(const search *sought, uint32_t function) {
    return sought->fix->programs[TARGET]->identities[function] == MAP_ABSENT;
}

static void try_lookalikes(search *sought) {
    const located *found = &sought->fix->found;
    uint32_t partner = partner_of(sought, sought->changed);
    const weighted *first = found->lookalikes[sought->changed];
    float least = LIKE_A_COPY * (partner == NO_FUNCTION ? first->weight : found->similarities[sought->changed]);
    for (const weighted *each = first; each < first + LOOKALIKES && each->weight > 0; each++)
        if (each->weight >= least && is_free(sought, each->owner) &&
            (sought->holds_library || partner != NO_FUNCTION || is_telling(sought->fix, sought->changed, each->owner)))
            try_function(sought, sought->changed, each->owner);
}

/* Where the target inlines less, it is a callee of the function that looks most like it. */
static void try_wrappers(search *sought, uint32_t part) {
    const trait_index *target = &sought->fix->programs[TARGET]->traits;
    for (size_t i = target->caller_starts[part], tried = 0; i < target->caller_starts[part + 1] && tried < MAX_WRAPPERS;
         i++)
        if (is_free(sought, target->callers[i])) tried++, try_function(sought, sought->changed, target->callers[i]);
}

/* Where it inlines more, the code is in the function's callers, or in theirs. */
static void try_callers(search *sought) {
    const scanned_program *fixed = sought->fix->programs[NEW];
    uint32_t queue[MAX_CALLERS + 1] = {sought->changed}, count = 1;
    for (uint32_t done = 0; done < count; done++) {
        uint32_t function = queue[done], partner = done ? partner_of(sought, function) : NO_FUNCTION;
        if (partner != NO_FUNCTION) {
            if (fixed->identities[function] != MAP_ABSENT) try_function(sought, function, partner);
            continue;
        }
        for (size_t i = fixed->traits.caller_starts[function];
             i < fixed->traits.caller_starts[function + 1] && count <= MAX_CALLERS; i++) {
            uint32_t caller = fixed->traits.callers[i], place = 0;
            while (place < count && queue[place] != caller) place++;
            if (place == count) queue[count++] = caller;
        }
    }
}

static bool search_function(search *sought) {
    uint32_t partner = partner_of(sought, sought->changed);
    const weighted *likest = sought->fix->found.lookalikes[sought->changed];
    if (partner != NO_FUNCTION) try_function(sought, sought->changed, partner);
    try_lookalikes(sought);
    if (best_fit(sought) < GOOD_FIT && (partner != NO_FUNCTION || (sought->holds_library && likest->weight > 0)))
        try_wrappers(sought, partner == NO_FUNCTION ? likest->owner : partner);
    if (best_fit(sought) < LEAST_FIT) try_callers(sought);
    if (sought->fix->judgements.count == sought->first)
        array_push(&sought->fix->judgements,
                   (judgement){.changed = sought->changed,
                               .presence = sought->holds_library || sought->has_caller ? EBM_MISSED : EBM_ABSENT});
    return !sought->failed && !sought->fix->judgements.failed;
}

/* If some of a fix is found, it matters how much is not. */
static bool weigh_unfound(ebm_fix *fix) {
    bool has_found = false;
    array_each (each, &fix->judgements) has_found |= each->presence == EBM_FOUND;
    array_each (each, &fix->judgements) {
        ebm_presence presence = each->presence;
        if (!has_found || presence == EBM_FOUND) continue;
        if (!judge(each, NULL, fix, each->changed, each->changed, NO_FUNCTION)) return false;
        each->presence = presence;
    }
    return true;
}

/* A vulnerable function may be more like something else in the fixed build, such as a helper that took its code. */
static bool pair_as_vulnerable(ebm_fix *fix) {
    located old = {0}, *found = &fix->found;
    bool has_room = locate(&old, &fix->programs[OLD]->traits, &fix->programs[TARGET]->traits);
    for (size_t i = 0; has_room && i < fix->changed.count; i++) {
        uint32_t identity = fix->changed.items[i], before = fix->diff->sides[NEW].outlines[identity].partner;
        uint32_t function = old.partners[KNOWN][before], former = found->partners[KNOWN][identity];
        if (function == NO_FUNCTION || function == former) continue;
        uint32_t rival = found->partners[SOUGHT][function];
        if (old.similarities[before] <=
            MAX(found->similarities[identity], rival == NO_FUNCTION ? 0 : found->similarities[rival]))
            continue;
        if (rival != NO_FUNCTION) found->partners[KNOWN][rival] = NO_FUNCTION, found->similarities[rival] = 0;
        if (former != NO_FUNCTION) found->partners[SOUGHT][former] = NO_FUNCTION;
        found->partners[KNOWN][identity] = function;
        found->partners[SOUGHT][function] = identity;
        found->similarities[identity] = old.similarities[before];
    }
    located_free(&old);
    return has_room;
}

static bool shares_imports(const ebm_fix *fix) {
    size_t shared = 0, count = 0;
    array_each (import, &fix->builds[NEW]->analysed->loaded.imports) {
        if (import->target || import_listed_name(import->name)) continue;
        shared += map_get(&fix->programs[TARGET]->imports.hashes, hash_bytes(import->name, strlen(import->name), 0)) !=
                  MAP_ABSENT;
        count++;
    }
    return 4 * shared > 3 * count;
}

ebm_status search_target(ebm_fix *fix, scanned_program *target, ebm_error *error) {
    const program *analysed = target->cache.analysed;
    fix->programs[TARGET] = target;
    fix->judgements.count = fix->witnesses.count = 0;
    fix->shares_imports = shares_imports(fix);
    bool has_library = holds_library(fix);
    if (has_library && !pair_as_vulnerable(fix)) return fail_memory(error);
    for (size_t i = 0; i < analysed->function_count; i++) {
        uint32_t partner = fix->found.partners[SOUGHT][i];
        target->identities[i] = partner == NO_FUNCTION ? MAP_ABSENT : fix->programs[NEW]->identities[partner];
    }
    array_each (each, &fix->changed) {
        search sought = {fix, analysed, has_library, *each, fix->judgements.count, false, false};
        TRY(search_function(&sought) ? observer_check(&fix->context->observer, error) : fail_memory(error));
    }
    if (!weigh_unfound(fix)) return fail_memory(error);
    judgements_score(fix);
    return EBM_OK;
}
