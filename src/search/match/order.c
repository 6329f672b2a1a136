/* Builds mostly keep the order of functions, though they drop some. So a function's match should lie between those of
 * the nearest sure functions on either side. */
#include <math.h>

#include "search/match/matcher.h"

#define SURE 0.7f
/* How far a sure function may be from ours, and its match from theirs. */
enum { OUR_REACH = 12, THEIR_REACH = 48 };

typedef struct {
    int64_t distance; /* from our function, or 0 if there is none */
    uint32_t reference;
} landmark;

static landmark find_landmark(const side *target, size_t function, int64_t step) {
    const function_profile *profiles = target->set->profiles;
    for (int64_t distance = 1; distance <= OUR_REACH; distance++) {
        size_t other = function + (size_t)(step * distance);
        if (other >= target->set->count || profiles[other].unit != profiles[function].unit) break;
        if (target->standings[other].likely[0].probability >= SURE)
            return (landmark){distance, target->standings[other].likely[0].reference};
    }
    return (landmark){0};
}

/* How far a reference function lies from a landmark's match, on the side where it should. Otherwise 0. */
static int64_t their_distance(const side *reference, landmark mark, uint32_t function, int64_t step) {
    const function_profile *profiles = reference->set->profiles;
    int64_t distance = step * ((int64_t)mark.reference - function);
    bool is_in_order = mark.distance && distance > 0 && distance <= THEIR_REACH;
    return is_in_order && profiles[mark.reference].unit == profiles[function].unit ? distance : 0;
}

static float nearness(int64_t distance) {
    return distance ? 1 / sqrtf((float)distance) : 0;
}

void order_measure(const matcher *matching, size_t function, scratch *space) {
    const side *reference = &matching->reference;
    landmark before = find_landmark(&matching->target, function, -1),
             after = find_landmark(&matching->target, function, 1);
    int64_t room = before.distance ? their_distance(reference, after, before.reference, 1) : 0;
    array_each (row, &space->rows) {
        int64_t since = their_distance(reference, before, row->of->reference, -1),
                until = their_distance(reference, after, row->of->reference, 1);
        float *out = row->features;
        out[FEATURE_FOLLOWS] = nearness(since);
        out[FEATURE_PRECEDES] = nearness(until);
        out[FEATURE_FOLLOWS_IN_STEP] = since && since == before.distance;
        out[FEATURE_PRECEDES_IN_STEP] = until && until == after.distance;
        bool is_enclosed = since && until;
        out[FEATURE_ENCLOSED] =
            is_enclosed ? nearness((since + until - 1) * (before.distance + after.distance - 1)) : 0;
        out[FEATURE_ENCLOSED_ALIKE] = is_enclosed && since + until == before.distance + after.distance;
        out[FEATURE_OUT_OF_ORDER] = is_enclosed ? 0 : nearness(room);
    }
}
