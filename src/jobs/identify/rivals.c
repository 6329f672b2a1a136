/* Settles code that several libraries claim. From the weakest up, each must stand on the functions that no other
 * standing library matched. One that cannot is either bundled in a larger library, and so there with it, or only looks
 * like the library that explains the code. */
#include "jobs/identify/identify.h"

#define LIKELY 0.5f
/* A bundled library has this share of its marks in its host, or else, if it was renamed, of its functions matched by
 * both. */
#define BUNDLED_SHARE 0.6f
/* A host is this much larger. Libraries that are closer in size are forks or versions of each other. */
#define HOST_RATIO 1.6f
/* Scores within this ratio cannot say which of two libraries the code came from. */
#define TIE_RATIO 0.97f
/* Two functions whose likeness is this close fit equally well. */
#define LIKENESS_TIE 0.1f
/* A library is a fork or a rewrite of one that fits better, if that has this share of its matched functions. The rest
 * are then those that have changed in the other. */
#define FORK_SHARE 0.75f

/* Of equals, the earliest indexed is judged last, and so stays. */
static int compare_claimants(const void *left, const void *right) {
    const version_match *a = &((const claimant *)left)->best, *b = &((const claimant *)right)->best;
    float a_score = version_match_score(a), b_score = version_match_score(b);
    if (a_score != b_score) return ORDER(a_score, b_score);
    return a->function_count != b->function_count ? ORDER(b->function_count, a->function_count)
                                                  : ORDER(b->position, a->position);
}

static size_t count_shared(const version_match *a, const version_match *b) {
    size_t shared = 0;
    array_each (each, &a->findings) shared += version_match_finding(b, each->match.function) != NULL;
    return shared;
}

static bool is_mostly_in(const version_match *inner, const version_match *outer) {
    return (float)count_shared(inner, outer) >= BUNDLED_SHARE * (float)inner->function_count ||
           (float)marks_shared(&inner->marks, &outer->marks) > BUNDLED_SHARE * (float)inner->marks.list.count;
}

/* Another implementation of an interface has the same names, but its code fits worse where both match. */
static bool fits_as_well(const version_match *inner, const version_match *outer) {
    float edge = 0;
    array_each (ours, &inner->findings) {
        const finding *theirs = version_match_finding(outer, ours->match.function);
        if (theirs) edge += ours->likeness - theirs->likeness + LIKENESS_TIE;
    }
    return edge >= 0;
}

static bool is_bundled(const version_match *inner, const version_match *outer) {
    return (float)outer->function_count >= HOST_RATIO * (float)inner->function_count && is_mostly_in(inner, outer) &&
           fits_as_well(inner, outer);
}

/* The standing claimant that matched most of the same functions, if that is most of them. */
static claimant *find_rival(const claimant *one, claimant *claimants, size_t count) {
    claimant *rival = NULL;
    size_t most = one->best.findings.count / 2;
    for (claimant *other = claimants; other < claimants + count; other++) {
        size_t shared = other != one && other->is_standing ? count_shared(&one->best, &other->best) : 0;
        if (shared <= most) continue;
        rival = other;
        most = shared;
    }
    return rival;
}

/* A host does not explain the library that it bundles, but a third library does. */
static void mark_explained(bool *explained, const claimant *one, const claimant *claimants, size_t count) {
    array_each (each, &one->best.findings) explained[each->match.function] = false;
    for (const claimant *other = claimants; other < claimants + count; other++) {
        if (other == one || !other->is_standing) continue;
        if (2 * count_shared(&one->best, &other->best) > one->best.findings.count &&
            is_bundled(&one->best, &other->best))
            continue;
        array_each (each, &other->best.findings) explained[each->match.function] = true;
    }
}

/* The claimants are sorted with the weakest first. */
static bool is_fork(const claimant *one, const claimant *rival) {
    return rival && rival > one &&
           (float)count_shared(&one->best, &rival->best) >= FORK_SHARE * (float)one->best.findings.count &&
           !is_bundled(&one->best, &rival->best) && !is_bundled(&rival->best, &one->best);
}

static void judge(claimant *one, claimant *claimants, size_t count, bool *explained) {
    const claimant *rival = find_rival(one, claimants, count);
    bool is_forked = is_fork(one, rival);
    mark_explained(explained, one, claimants, count);
    array_each (each, &one->best.findings) explained[each->match.function] |= is_forked;
    one->component.confidence = evidence_weigh(one->component.evidence, &one->best, explained);
    if (!one->is_standing || one->component.confidence >= LIKELY) return;
    one->is_standing = false;
    one->lost_to = rival;
}

static bool is_borne_out(const finding *found) {
    const float *clues = found->evidence;
    return clues[EBM_SHARED_STRINGS] > 0 || (clues[EBM_SHARED_CALLS] > 0 && clues[EBM_FOREIGN_STRINGS] == 0);
}

/* Two different libraries that explain the code equally well both took it from a third. A further match that nothing
 * bears out may be chance, and breaks no tie. */
static bool has_common_source(const claimant *loser, const claimant *winner) {
    float score = 0;
    array_each (each, &winner->best.findings)
        if (is_borne_out(each) || version_match_finding(&loser->best, each->match.function))
            score += finding_score(each);
    return version_match_score(&loser->best) >= TIE_RATIO * score && !is_mostly_in(&winner->best, &loser->best);
}

/* A sliver of a library does not stand on functions that an unrelated library has too, even one that has fallen. */
static void discount_commonplace(claimant *one, const claimant *claimants, size_t count, bool *explained) {
    if (version_match_coverage(&one->best) >= SLIVER) return;
    mark_explained(explained, one, claimants, count);
    for (const claimant *other = claimants; other < claimants + count; other++) {
        if (other == one || other->best.is_program || is_mostly_in(&one->best, &other->best)) continue;
        array_each (each, &one->best.findings) {
            const finding *theirs = version_match_finding(&other->best, each->match.function);
            explained[each->match.function] |= theirs && theirs->likeness >= each->likeness - LIKENESS_TIE;
        }
    }
    one->component.confidence = evidence_weigh(one->component.evidence, &one->best, explained);
}

static void note_relations(claimant *one, claimant *claimants, size_t count, arena *memory) {
    const claimant *host = find_rival(one, claimants, count);
    if (host && is_bundled(&one->best, &host->best)) one->component.within = host->best.library;
    const char **lookalikes = arena_new(memory, count, sizeof *lookalikes);
    size_t sharers = 1;
    for (size_t i = count; lookalikes && i-- > 0;) {
        if (claimants[i].lost_to != one) continue;
        lookalikes[one->component.lookalike_count++] = claimants[i].best.library;
        sharers += has_common_source(&claimants[i], one);
    }
    one->component.lookalikes = lookalikes;
    one->component.confidence /= (float)sharers;
}

bool rivals_settle(claimant *claimants, size_t count, size_t function_count, arena *memory) {
    if (!count) return true;
    bool *explained = calloc(function_count + 1, sizeof *explained);
    if (!explained) return false;
    qsort(claimants, count, sizeof *claimants, compare_claimants);
    for (claimant *one = claimants; one < claimants + count; one++)
        one->is_standing = evidence_weigh(one->component.evidence, &one->best, NULL) >= LIKELY;
    for (claimant *one = claimants; one < claimants + count; one++) judge(one, claimants, count, explained);
    for (claimant *one = claimants; one < claimants + count; one++) {
        if (!one->is_standing) continue;
        discount_commonplace(one, claimants, count, explained);
        note_relations(one, claimants, count, memory);
    }
    free(explained);
    return !memory->failed;
}
