/* Aligns the candidates of neighbouring functions in link order, as Smith and Waterman align sequences.
 *
 * A macro or a template makes a row of functions of which none is sure by itself, but only one choice for each keeps
 * them all in order. A pair's chain is the best series of pairs that leads up to it on both sides. */
#include <math.h>

#include "search/match/matcher.h"

/* How many functions a chain may step over: of the target, and of the reference. */
enum { OUR_REACH = 4, THEIR_REACH = 24 };
/* A chain counts for this much less with each step, so that a long one does not outbid the start of the next. */
#define FADING 0.85f
#define OUR_GAP_COST 0.3f
#define THEIR_GAP_COST 0.3f
/* A pair at this logit adds nothing to a chain. One of a dozen twins lies well above it. */
#define WORTHLESS_LOGIT (-6.0f)

static float worth_of(const pair *each) {
    return lesser(greater(1 - each->logit / WORTHLESS_LOGIT, 0), 1.5f);
}

static void extend(const matcher *matching, size_t function, size_t earlier, unsigned way, const float *gap_costs) {
    const function_profile *profiles = matching->reference.set->profiles;
    float our_cost = OUR_GAP_COST * (float)((way ? earlier - function : function - earlier) - 1);
    array_each (last, &matching->pairs[earlier]) {
        if (last->logit <= WORTHLESS_LOGIT) break;
        float value = FADING * last->chains[way] + worth_of(last) - our_cost;
        array_each (each, &matching->pairs[function]) {
            if (each->is_resting) continue;
            uint32_t gap = (way ? last->reference - each->reference : each->reference - last->reference) - 1;
            if (gap < THEIR_REACH && profiles[each->reference].unit == profiles[last->reference].unit)
                each->chains[way] = greater(each->chains[way], value - gap_costs[gap]);
        }
    }
}

static void sweep(void *context, size_t way, unsigned worker) {
    (void)worker;
    const matcher *matching = context;
    const function_profile *profiles = matching->target.set->profiles;
    float gap_costs[THEIR_REACH];
    for (size_t gap = 0; gap < THEIR_REACH; gap++) gap_costs[gap] = THEIR_GAP_COST * log2f((float)gap + 1);
    for (size_t i = 0, count = matching->target.set->count; i < count; i++) {
        size_t function = way ? count - 1 - i : i;
        array_each (each, &matching->pairs[function]) each->chains[way] = 0;
        for (size_t distance = 1; distance <= MIN(i, OUR_REACH); distance++) {
            size_t earlier = way ? function + distance : function - distance;
            if (profiles[earlier].unit == profiles[function].unit)
                extend(matching, function, earlier, (unsigned)way, gap_costs);
        }
    }
}

void chains_update(matcher *matching) {
    pool_try(matching->workers, 2, sweep, matching, NULL);
}

void chains_measure(scratch *space) {
    top_two totals = {0};
    array_each (row, &space->rows) top_two_place(&totals, row->of->chains[0] + row->of->chains[1] + worth_of(row->of));
    array_each (row, &space->rows) {
        const float *chains = row->of->chains;
        row->features[FEATURE_LONGER_CHAIN] = greater(chains[0], chains[1]) / 5;
        row->features[FEATURE_SHORTER_CHAIN] = lesser(chains[0], chains[1]) / 5;
        float lead = top_two_lead(totals, chains[0] + chains[1] + worth_of(row->of));
        row->features[FEATURE_CHAIN_LEAD] = copysignf(log_one_plus(2 * fabsf(lead)), lead) / 2;
    }
}
