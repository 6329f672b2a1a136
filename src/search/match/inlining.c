/* Asks whether one function of a pair is the other together with some of its callees.
 *
 * A call that both make is kept. Any other callee may be inlined on the other side, so it is folded into its caller,
 * with its own callees in turn. If the pair is right, the two then have the same length and direction. */
#include <math.h>

#include "search/match/blend.h"
#include "search/match/matcher.h"

enum { MAX_REACHED = 40, MAX_DEPTH = 3 };
/* A longer function is inlined only if it has very few callers. */
enum { LONGEST_INLINED = 120, FEW_CALLERS = 2 };
#define KEPT 0.3f
/* The vectors are not blended if that would change little, or if the lengths then differ by this logarithm. */
#define LEAST_SHARE 0.1f
#define WIDEST_GAP 1.0f

typedef struct {
    uint32_t functions[MAX_REACHED]; /* the function itself, and then all that it or a folded one calls */
    uint8_t depths[MAX_REACHED];
    bool is_folded[MAX_REACHED];
    size_t count;
    float length, kept, lost;
} expansion;

static void reach_callees(expansion *grown, const side *of, size_t place) {
    size_t count;
    const uint32_t *callees = related(of, CALLEES, grown->functions[place], &count);
    grown->is_folded[place] = true;
    grown->length += (float)of->set->profiles[grown->functions[place]].length;
    for (size_t i = 0; i < count && grown->count < MAX_REACHED; i++) {
        size_t seen = 0;
        while (seen < grown->count && grown->functions[seen] != callees[i]) seen++;
        if (seen < grown->count) continue;
        grown->functions[seen] = callees[i];
        grown->depths[seen] = grown->depths[place] + 1;
        grown->is_folded[grown->count++] = false;
    }
}

static void begin(expansion *grown, const side *of, uint32_t function) {
    grown->functions[0] = function;
    grown->depths[0] = 0;
    grown->count = 1;
    grown->length = grown->kept = grown->lost = 0;
    reach_callees(grown, of, 0);
}

static void settle(expansion *grown, const side *of, size_t place, float kept) {
    uint32_t function = grown->functions[place];
    bool may_be_inlined =
        of->set->profiles[function].length <= LONGEST_INLINED || count_related(of, CALLERS, function) <= FEW_CALLERS;
    if (kept >= KEPT)
        grown->kept += kept;
    else if (may_be_inlined && grown->depths[place] <= MAX_DEPTH)
        reach_callees(grown, of, place);
    else
        grown->lost += of->standings[function].mass;
}

/* How surely a callee of ours is one that their function reaches and keeps. */
static float kept_by(const matcher *matching, uint32_t callee, const expansion *theirs) {
    const standing *known = &matching->target.standings[callee];
    for (size_t rank = 0; rank < COUNT_OF(known->likely) && known->likely[rank].probability >= KEPT; rank++)
        for (size_t i = 1; i < theirs->count; i++)
            if (answer_of(matching, theirs->functions[i]) == answer_of(matching, known->likely[rank].reference))
                return known->likely[rank].probability;
    return 0;
}

/* A vector grows with about the root of its function's length, as its words partly cancel. */
static void blend(float *out, const side *of, const expansion *grown) {
    size_t dimensions = of->set->dimensions;
    memset(out, 0, dimensions * sizeof *out);
    for (size_t i = 0; i < grown->count; i++) {
        size_t function = grown->functions[i];
        if (!grown->is_folded[i]) continue;
        float scale = sqrtf((float)of->set->profiles[function].length) * of->summaries[function].vector_scale;
        vector_add(out, of->set->vectors + function * dimensions, scale, dimensions);
    }
}

static void measure_row(const matcher *matching, size_t function, feature_row *row, scratch *space) {
    const side *target = &matching->target, *reference = &matching->reference;
    expansion ours, theirs;
    begin(&theirs, reference, row->of->reference);
    for (size_t i = 1; i < theirs.count; i++)
        settle(&theirs, reference, i, space->scores[answer_of(matching, theirs.functions[i])]);
    begin(&ours, target, (uint32_t)function);
    for (size_t i = 1; i < ours.count; i++) settle(&ours, target, i, kept_by(matching, ours.functions[i], &theirs));
    float *out = row->features;
    out[FEATURE_OUR_INLINED_SHARE] = 1 - ((float)target->set->profiles[function].length + 1) / (ours.length + 1);
    out[FEATURE_THEIR_INLINED_SHARE] =
        1 - ((float)reference->set->profiles[row->of->reference].length + 1) / (theirs.length + 1);
    out[FEATURE_INLINED_LENGTH_GAP] = fabsf(log_one_plus(ours.length + 3) - log_one_plus(theirs.length + 3));
    out[FEATURE_CALLS_KEPT] = log_one_plus(lesser(ours.kept, theirs.kept)) / 2;
    out[FEATURE_OUR_CALLS_LOST] = ours.lost / (ours.lost + ours.kept + 1);
    out[FEATURE_THEIR_CALLS_LOST] = theirs.lost / (theirs.lost + theirs.kept + 1);
    out[FEATURE_INLINED_COSINE] = out[FEATURE_COSINE];
    if (out[FEATURE_OUR_INLINED_SHARE] + out[FEATURE_THEIR_INLINED_SHARE] < LEAST_SHARE ||
        out[FEATURE_INLINED_LENGTH_GAP] > WIDEST_GAP)
        return;
    size_t width = target->set->dimensions;
    float *our_sum = space->blends, *their_sum = our_sum + width;
    blend(our_sum, target, &ours);
    blend(their_sum, reference, &theirs);
    float squares = vector_product(our_sum, our_sum, width) * vector_product(their_sum, their_sum, width);
    out[FEATURE_INLINED_COSINE] = vector_product(our_sum, their_sum, width) / sqrtf(squares + 1e-6f);
}

void inlining_measure(const matcher *matching, size_t function, scratch *space) {
    neighbours_spread(matching, function, NEAR_CALLEES, space);
    array_each (row, &space->rows) measure_row(matching, function, row, space);
    neighbours_wipe(space);
}
