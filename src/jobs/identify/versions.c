/* Which version fits, and whether there is the evidence to give it.
 *
 * A version that the program states decides first. Strings outlive a change of compiler, so they come next. Code
 * decides only where it is identical, or between two versions that were built alike: otherwise it tells of the compiler
 * more than the source. To beat the other indexed versions is no proof, unless they are the releases on either side. */
#include "jobs/identify/identify.h"

/* One side wins if it has this many times the other's points, and a margin besides. */
enum { ODDS = 3, MARGIN = 2 };
/* Two versions were built alike if this share of their common functions is identical. */
#define ALIKE_SHARE 0.7f
/* A function that only one version matches counts if it is this sure and this long. */
#define SURE 0.9f
enum { TELLING_WORDS = 20 };
/* A build option adds or removes strings. A version does both, so it fits poorly if both counts are this large. */
enum { POOR_CONFLICTS = 3, SHARED_A_CONFLICT = 10 };

/* The functions of the target that any version matched, and their strings. */
typedef struct {
    ARRAY(size_t) functions;
    ARRAY(anchor) strings;
} matched_region;

typedef struct {
    version_match *held;
    size_t identical, foreign;
    bool is_stated, is_exact, is_best;
} contender;

static bool region_find(matched_region *out, const version_match *version_matches, size_t count,
                        const program *target) {
    map seen = {0};
    for (size_t function = 0; function < target->function_count; function++) {
        bool is_matched = false;
        for (size_t i = 0; i < count && !is_matched; i++)
            is_matched = version_match_finding(&version_matches[i], function);
        if (!is_matched) continue;
        array_push(&out->functions, function);
        for (size_t i = 0; i < target->functions[function].string_count; i++) {
            anchor key = anchor_of_string(target->functions[function].strings[i]);
            if (set_add(&seen, key)) array_push(&out->strings, key);
        }
    }
    bool failed = seen.failed || out->functions.failed || out->strings.failed;
    map_free(&seen);
    return !failed;
}

static bool is_telling(const finding *found, const identify_target *sought) {
    return found->match.hit.confidence >= SURE &&
           sought->functions.profiles[found->match.function].length >= TELLING_WORDS;
}

/* `stated` may be NULL. */
static contender enter(version_match *held, const matched_region *where, const char *stated) {
    contender made = {.held = held, .is_stated = stated && version_is_stated(held->version, stated)};
    array_each (each, &held->findings) made.identical += each->is_identical;
    array_each (each, &where->strings) made.foreign += !set_has(&held->marks.set, *each);
    made.is_exact =
        held->is_own_build || (made.identical == held->findings.count && !made.foreign && !held->missing.count);
    return made;
}

/* What speaks for `a` and against `b`. */
static size_t string_points(const version_match *a, const version_match *b, const matched_region *where) {
    size_t points = 0;
    array_each (each, &where->strings) points += set_has(&a->marks.set, *each) && !set_has(&b->marks.set, *each);
    array_each (each, &b->missing) points += !set_has(&a->marks.set, *each);
    return points;
}

static bool wins_by_code(const version_match *a, const version_match *b, const matched_region *where,
                         const identify_target *sought) {
    size_t same = 0, different = 0, points = 0, lost = 0;
    array_each (function, &where->functions) {
        const finding *ours = version_match_finding(a, *function), *theirs = version_match_finding(b, *function);
        if (ours && theirs && ours->fingerprint == theirs->fingerprint) {
            same++;
        } else if (ours && theirs) {
            different++;
            float edge = ours->likeness - theirs->likeness + (float)(ours->is_identical - theirs->is_identical);
            points += edge > 0;
            lost += edge < 0;
        } else if ((ours || theirs) && is_telling(ours ? ours : theirs, sought)) {
            different++;
            points += ours != NULL;
            lost += theirs != NULL;
        }
    }
    return points && (float)same >= ALIKE_SHARE * (float)(same + different) &&
           points >= ODDS * lost + MIN(MARGIN, different);
}

static bool beats(const contender *a, const contender *b, const matched_region *where, const identify_target *sought) {
    if (a->is_stated != b->is_stated) return a->is_stated;
    if (a->is_exact != b->is_exact) return a->is_exact && a->identical >= b->identical;
    size_t points = string_points(a->held, b->held, where), lost = string_points(b->held, a->held, where);
    if (points >= ODDS * lost + MARGIN) return true;
    return points >= lost && wins_by_code(a->held, b->held, where, sought);
}

static int compare_contenders(const void *left, const void *right) {
    const contender *a = left, *b = right;
    int order = ORDER(b->is_best, a->is_best);
    if (!order) order = ORDER(a->foreign + a->held->missing.count, b->foreign + b->held->missing.count);
    if (!order) order = ORDER(version_match_score(b->held), version_match_score(a->held));
    return order ? order : compare_versions(a->held->version, b->held->version);
}

/* Marks those that no other beats, and sorts them first. */
static void rank(contender *all, size_t count, const matched_region *where, const identify_target *sought) {
    size_t best_count = 0;
    for (size_t i = 0; i < count; i++) {
        all[i].is_best = true;
        for (size_t j = 0; j < count && all[i].is_best; j++)
            all[i].is_best = j == i || !beats(&all[j], &all[i], where, sought);
        best_count += all[i].is_best;
    }
    /* Where they beat each other in a ring, none stands out. */
    for (size_t i = 0; !best_count && i < count; i++) all[i].is_best = true;
    qsort(all, count, sizeof *all, compare_contenders);
}

/* Finds the beaten versions that lie next below and above all of the best. `all` is ranked. */
static void find_bounds(const char **after, const char **before, const contender *all, size_t count) {
    const char *lowest = all->held->version, *highest = lowest;
    *after = *before = NULL;
    for (const contender *each = all; each < all + count; each++) {
        const char *version = each->held->version;
        if (compare_versions(version, lowest) < 0 && each->is_best) lowest = version;
        if (compare_versions(version, highest) > 0 && each->is_best) highest = version;
        if (compare_versions(version, lowest) < 0 && compare_versions(version, *after) > 0) *after = version;
        if (compare_versions(version, highest) > 0 && (!*before || compare_versions(version, *before) < 0))
            *before = version;
    }
}

/* Labels such as "patched", and those that share a number, have no releases between or around them. */
static bool is_singled_out(const contender *all, size_t count, const char *after, const char *before) {
    const char *version = all->held->version;
    if (all->is_stated) return count > 1 && all[1].is_stated;
    if (count > 1 && !strpbrk(version ? version : "", "0123456789")) return true;
    return after && before && !versions_leave_gap(after, version) && !versions_leave_gap(version, before);
}

/* `all` is ranked. `stating` may be NULL. */
static void judge_fit(ebm_component *out, const contender *all, size_t count, const matched_region *where,
                      const version_match *stating) {
    const char *after, *before;
    find_bounds(&after, &before, all, count);
    size_t changed = MIN(all->foreign, all->held->missing.count), shared = where->strings.count - all->foreign;
    bool has_changed = changed >= POOR_CONFLICTS && changed * SHARED_A_CONFLICT >= shared;
    bool is_tied = count > 1 && all[1].is_best,
         is_contradicted = stating && !all->is_stated && !all->held->is_own_build;
    bool is_labelled = all->held->version || !stating;
    if (all->is_exact && !is_tied && !is_contradicted && is_labelled)
        out->fit = EBM_FIT_EXACT;
    else if (!has_changed && !is_tied && !is_contradicted && is_singled_out(all, count, after, before))
        out->fit = EBM_FIT_CONSISTENT;
    else
        out->fit = stating       ? EBM_FIT_STATED
                   : has_changed ? EBM_FIT_POOR
                   : is_tied     ? EBM_FIT_AMBIGUOUS
                                 : EBM_FIT_UNPROVEN;
    bool is_indexed = out->fit == EBM_FIT_EXACT || out->fit == EBM_FIT_CONSISTENT;
    out->version = is_indexed ? all->held->version : stating ? stating->stated : NULL;
    out->version_string = stating ? stating->statement : NULL;
    out->version_after = out->version ? NULL : after;
    out->version_before = out->version ? NULL : before;
}

/* The first match that found a stated version, or NULL. */
static const version_match *find_stating(const version_match *version_matches, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (version_matches[i].stated) return &version_matches[i];
    return NULL;
}

static int compare_scores(const void *left, const void *right) {
    return compare_versions(((const ebm_version_score *)left)->version, ((const ebm_version_score *)right)->version);
}

version_match *versions_judge(ebm_component *out, version_match *version_matches, size_t count,
                              const identify_target *sought, arena *memory) {
    ebm_version_score *scores = arena_new(memory, count, sizeof *scores);
    contender *all = arena_new(memory, count, sizeof *all);
    const version_match *stating = find_stating(version_matches, count);
    matched_region where = {0};
    bool has_room = scores && all && region_find(&where, version_matches, count, sought->analysed);
    if (has_room) {
        for (size_t i = 0; i < count; i++)
            all[i] = enter(&version_matches[i], &where, stating ? stating->stated : NULL);
        rank(all, count, &where, sought);
        judge_fit(out, all, count, &where, stating);
        for (size_t i = 0; i < count; i++)
            scores[i] = (ebm_version_score){all[i].held->version, all[i].is_best, all[i].held->findings.count,
                                            all[i].identical, all[i].foreign + all[i].held->missing.count};
        size_t best_count = 0;
        while (best_count < count && scores[best_count].is_best) best_count++;
        qsort(scores, best_count, sizeof *scores, compare_scores);
        out->versions = scores;
        out->version_count = count;
    }
    array_free(&where.functions);
    array_free(&where.strings);
    return has_room ? all->held : NULL;
}
