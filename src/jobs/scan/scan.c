/* Finds each changed function in a file, or else a caller that it was inlined into, and has it judged. */
#include "core/walk.h"
#include "jobs/scan/scanner.h"

enum { CANDIDATES = 3, MAX_TRIED = 4, MAX_CALLERS = 16 };
/* A function is taken for another at the first confidence. At the second it is worth a look, and its sites decide. */
#define SURE 0.5f
#define PLAUSIBLE 0.02f
/* The least fit at which code is the changed function's, if the matcher is sure and if it is not. */
#define LEAST_FIT 0.5f
#define LEAST_UNAIDED_FIT 0.65f
#define GOOD_FIT 0.85f
/* Copies of a function share the confidence, and fit about as well. */
#define LIKELY_COPY 0.2f
#define MAX_COPY_GAP 0.1f

typedef struct {
    uint64_t identity;
    uint32_t function;
    float confidence;
} sighting;

typedef struct {
    ebm_fix *fix;
    void (*visit)(void *user, const ebm_finding *finding);
    void *user;
    const char *path;
    const ebm_program *target;
    bool holds_library;
    ARRAY(ebm_finding) findings;
    ARRAY(sighting) sightings; /* by identity, likeliest first */
} scanner;

static int compare_sightings(const void *a, const void *b) {
    const sighting *first = a, *second = b;
    if (first->identity != second->identity) return ORDER(first->identity, second->identity);
    return first->confidence != second->confidence ? ORDER(second->confidence, first->confidence)
                                                   : ORDER(first->function, second->function);
}

/* A function is seen as what it most resembles in either build, and as nothing else: its sibling is no stand-in. */
static void note_sighting(scanner *scan, const ranking *rankings, uint32_t function) {
    sighting best = {MAP_ABSENT, function, 0};
    for (unsigned side = OLD; side < SIDES; side++) {
        const candidate *first = rankings[side].candidates + rankings[side].starts[function];
        if (rankings[side].starts[function] == rankings[side].starts[function + 1] ||
            first->confidence <= best.confidence)
            continue;
        best.identity = scan->fix->programs[side].identities[first->reference];
        best.confidence = first->confidence;
    }
    if (best.identity == MAP_ABSENT || best.confidence < PLAUSIBLE) return;
    array_push(&scan->sightings, best);
    if (best.confidence >= SURE) scan->fix->programs[TARGET].identities[function] = (uint32_t)best.identity;
}

static ebm_status find_sightings(scanner *scan, ebm_error *error) {
    ebm_fix *fix = scan->fix;
    ranking rankings[SIDES] = {0};
    ebm_status status = EBM_OK;
    for (unsigned side = OLD; status == EBM_OK && side < SIDES; side++)
        status = match_rank(&rankings[side], &fix->programs[side].known, &fix->programs[TARGET].known,
                            &(rank_options){.top = CANDIDATES}, fix->context->workers, &fix->context->observer, error);
    scan->sightings.count = 0;
    for (uint32_t i = 0; status == EBM_OK && i < scan->target->analysed->function_count; i++)
        note_sighting(scan, rankings, i);
    array_sort(&scan->sightings, compare_sightings);
    for (unsigned side = OLD; side < SIDES; side++) ranking_free(&rankings[side]);
    return status == EBM_OK && scan->sightings.failed ? fail_memory(error) : status;
}

static const sighting *sighting_of(const scanner *scan, uint32_t identity, size_t rank) {
    size_t index = array_lower_bound(&scan->sightings, identity) + rank;
    return index < scan->sightings.count && scan->sightings.items[index].identity == identity
               ? &scan->sightings.items[index]
               : NULL;
}

static ebm_finding finding_of(const ebm_fix *fix, uint32_t changed, const char *file, const char *slice_name) {
    ebm_finding finding = {
        .file = file, .changed = ebm_program_function(fix->builds[NEW], changed), .slice = slice_name};
    const ebm_function *before =
        ebm_program_function(fix->builds[OLD], fix->diff->sides[NEW].outlines[changed].partner);
    finding.name = finding.changed->name ? finding.changed->name : before->name;
    return finding;
}

static void add_finding(scanner *scan, uint32_t changed, const judgement *found) {
    ebm_finding finding = finding_of(scan->fix, changed, scan->path, scan->target->slice);
    uint32_t identity = scan->fix->programs[TARGET].identities[found->holder];
    finding.function = ebm_program_function(scan->target, found->holder);
    finding.is_inlined = identity != MAP_ABSENT && identity != changed;
    finding.verdict = found->verdict;
    finding.reason = found->reason;
    finding.vulnerable_evidence = found->evidence[OLD];
    finding.fixed_evidence = found->evidence[NEW];
    array_push(&scan->findings, finding);
}

static void add_unfound(scanner *scan, uint32_t changed, bool is_expected) {
    ebm_finding finding = finding_of(scan->fix, changed, scan->path, scan->target->slice);
    finding.presence = is_expected ? EBM_MISSED : EBM_ABSENT;
    finding.reason =
        is_expected ? "it was not found, though the file has other code of its library" : "it was not found";
    array_push(&scan->findings, finding);
}

typedef struct {
    const scanner *scan;
    uint32_t changed;
    judgement items[2 * MAX_TRIED + MAX_CALLERS];
    judgement misfits[MAX_TRIED]; /* the matcher is sure of these, but their sites are too unlike the function's */
    size_t count, misfit_count;
    bool has_caller, failed;
} search;

static void withhold_verdict(judgement *judged, const char *reason) {
    judged->verdict = EBM_UNDETERMINED;
    judged->reason = reason;
}

/* Whether code may be the changed function's. It keeps its verdict only if the likeness can hardly be chance. */
static bool admit(search *found, judgement *judged, sighting seen) {
    const ebm_fix *fix = found->scan->fix;
    bool is_sure = seen.confidence >= SURE, tells = is_telling(fix, (uint32_t)seen.identity, seen.function);
    found->has_caller |= is_sure && tells && seen.identity != found->changed;
    if (judged->fit < (is_sure ? LEAST_FIT : LEAST_UNAIDED_FIT)) {
        withhold_verdict(judged, "it was found, but its code is too unlike either build's");
        if (is_sure && seen.identity == found->changed) found->misfits[found->misfit_count++] = *judged;
        return false;
    }
    if (found->scan->holds_library || (is_sure && tells) || has_telling_kin(fix, seen.function)) return true;
    withhold_verdict(judged, "the likeness may be chance, as the file shows little else of its library");
    return is_sure || tells;
}

/* Whether a function is part of a copy that has been judged. */
static bool is_covered(const search *found, uint32_t function) {
    const program *target = found->scan->target->analysed;
    for (const judgement *each = found->items; each < found->items + found->count; each++)
        if (each->holder == function || calls(target, each->root, function) || calls(target, function, each->root))
            return true;
    return false;
}

/* Two functions of which one calls the other are parts of one copy, and the one that fits better stands for it. */
static void try_function(search *found, sighting seen) {
    const program *target = found->scan->target->analysed;
    judgement *next = &found->items[found->count];
    found->failed |= !judge(next, found->scan->fix, found->changed, (uint32_t)seen.identity, seen.function);
    bool is_direct = seen.identity == found->changed;
    if (found->failed || !admit(found, next, seen)) return;
    for (judgement *earlier = found->items; earlier < next; earlier++) {
        bool is_copy = !is_direct || (seen.confidence >= LIKELY_COPY && next->fit >= earlier->fit - MAX_COPY_GAP);
        if (is_copy && earlier->holder != next->holder &&
            !(is_direct && (calls(target, earlier->root, next->root) || calls(target, next->root, earlier->root))))
            continue;
        if (next->fit > earlier->fit) *earlier = *next;
        return;
    }
    found->count++;
}

/* Where the target inlines less, it is a callee of the function that looks most like it. */
static void try_wrappers(search *found, uint32_t part) {
    const program *target = found->scan->target->analysed;
    for (uint32_t caller = 0, tried = 0; caller < target->function_count && tried < MAX_TRIED; caller++) {
        if (found->scan->fix->programs[TARGET].identities[caller] != MAP_ABSENT || !calls(target, caller, part))
            continue;
        try_function(found, (sighting){found->changed, caller, 0});
        tried++;
    }
}

/* Where it inlines more, the code is in the function's callers, or in theirs. */
static void try_callers(search *found) {
    const ebm_fix *fix = found->scan->fix;
    const program *fixed = fix->builds[NEW]->analysed;
    uint32_t queue[MAX_CALLERS + 1] = {found->changed}, count = 1;
    for (uint32_t done = 0; done < count; done++) {
        const sighting *seen = done ? sighting_of(found->scan, queue[done], 0) : NULL;
        if (seen) try_function(found, *seen);
        if (seen && seen->confidence >= SURE) continue;
        for (uint32_t caller = 0; caller < fixed->function_count && count <= MAX_CALLERS; caller++) {
            uint32_t place = 0;
            if (!calls(fixed, caller, queue[done]) || fix->programs[NEW].identities[caller] == MAP_ABSENT) continue;
            while (place < count && queue[place] != caller) place++;
            if (place == count) queue[count++] = caller;
        }
    }
}

static bool scan_for(scanner *scan, uint32_t changed) {
    search found = {.scan = scan, .changed = changed};
    const sighting *seen;
    for (size_t rank = 0; rank < MAX_TRIED && (seen = sighting_of(scan, changed, rank)); rank++)
        try_function(&found, *seen);
    if ((seen = sighting_of(scan, changed, 0)) && (!found.count || found.items->fit < GOOD_FIT))
        try_wrappers(&found, seen->function);
    if (!found.count) try_callers(&found);
    if (found.failed) return false;
    for (size_t i = 0; i < found.count; i++) add_finding(scan, changed, &found.items[i]);
    for (size_t i = 0; i < found.misfit_count; i++)
        if (!is_covered(&found, found.misfits[i].root)) add_finding(scan, changed, &found.misfits[i]);
    if (!found.count && !found.misfit_count) add_unfound(scan, changed, scan->holds_library || found.has_caller);
    return true;
}

/* A file seldom has half of a fix, so a "fixed" must be as well founded as any "vulnerable" beside it, or very well. */
static void report_findings(const scanner *scan) {
    float against = 0;
    array_each (each, &scan->findings)
        if (each->verdict == EBM_VULNERABLE) against = MAX(against, each->vulnerable_evidence);
    array_each (each, &scan->findings) {
        if (each->verdict == EBM_FIXED && each->fixed_evidence < MIN(against, STRONG_EVIDENCE)) {
            each->verdict = EBM_UNDETERMINED;
            each->reason = "it seems fixed, but another function is more clearly vulnerable";
        }
        scan->visit(scan->user, each);
    }
}

static ebm_status scan_program(void *user, const char *path, const ebm_program *target, ebm_error *error) {
    scanner *scan = user;
    ebm_fix *fix = scan->fix;
    scan->path = path;
    scan->findings.count = 0;
    scan->target = target;
    ebm_status status = scanned_open(&fix->programs[TARGET], fix->context, scan->target->analysed, error);
    if (status == EBM_OK) status = find_sightings(scan, error);
    if (status == EBM_OK && !holds_library(&scan->holds_library, fix)) status = fail_memory(error);
    array_each (changed, &fix->changed)
        if (status == EBM_OK)
            status = scan_for(scan, *changed) ? observer_check(&fix->context->observer, error) : fail_memory(error);
    if (status == EBM_OK && scan->findings.failed) status = fail_memory(error);
    if (status == EBM_OK) report_findings(scan);
    scanned_close(&fix->programs[TARGET]);
    return status;
}

static void report_unread(void *user, const ebm_unread *unread) {
    const scanner *scan = user;
    array_each (changed, &scan->fix->changed) {
        ebm_finding finding = finding_of(scan->fix, *changed, unread->file, unread->slice);
        finding.presence = EBM_UNREAD;
        finding.reason = unread->reason;
        scan->visit(scan->user, &finding);
    }
}

ebm_status ebm_scan(ebm_fix *fix, const char *path, const ebm_open_options *options,
                    void (*visit)(void *user, const ebm_finding *finding), void *user, ebm_error *error) {
    scanner scan = {.fix = fix, .visit = visit, .user = user};
    ebm_status status = programs_walk(fix->context, NULL, path, options,
                                      &(program_visitor){scan_program, report_unread, .user = &scan}, error);
    array_free(&scan.sightings);
    array_free(&scan.findings);
    return status;
}
