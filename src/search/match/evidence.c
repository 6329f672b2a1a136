/* What two functions have in common, taken by themselves. */
#include <math.h>
#include <string.h>

#include "search/match/matcher.h"

WIDEST_VECTORS static int32_t dot(const int8_t *a, const int8_t *b, size_t dimensions) {
    int32_t sum = 0;
    for (size_t i = 0; i < dimensions; i++) sum += a[i] * b[i];
    return sum;
}

int32_t vector_dot(const int8_t *a, const int8_t *b, size_t dimensions) {
    return dot(a, b, dimensions);
}

float vector_unit_scale(const int8_t *vector, size_t dimensions) {
    return 1 / sqrtf(greater((float)dot(vector, vector, dimensions), 1));
}

/* To the nearest, without a call, so that loops can be vectorised. */
static int32_t rounded(float value) {
    return (int32_t)(value + copysignf(0.5f, value));
}

void vector_quantise(int8_t *out, const float *vector, size_t dimensions) {
    /* Sizes compare as their bits do, and whatever is not finite comes out largest. */
    union {
        uint32_t bits;
        float value;
    } largest = {0}, part;
    for (size_t i = 0; i < dimensions; i++) {
        part.value = fabsf(vector[i]);
        largest.bits = MAX(largest.bits, part.bits);
    }
    if (!isnormal(largest.value))
        memset(out, 0, dimensions);
    else
        for (size_t i = 0; i < dimensions; i++) out[i] = (int8_t)rounded(vector[i] / largest.value * 127);
}

/* Weights of anchors that both hold: as their own, or as one's own and at least a callee's of the other. */
typedef struct {
    float both[GROUP_COUNT], of_target[GROUP_COUNT], of_reference[GROUP_COUNT];
    float dot;
} overlap;

/* Whether an anchor is shared cannot be predicted, so neither loop branches on it. */
static overlap measure_overlap(const matcher *matching, const summary *theirs, const scratch *space) {
    held_anchor *end = space->shared;
    for (const held_anchor *each = theirs->anchors; each < theirs->anchors + theirs->anchor_count; each++) {
        *end = *each;
        end += space->strengths[each->id] > 0;
    }
    overlap found = {0};
    for (const held_anchor *each = space->shared; each < end; each++) {
        float strength = space->strengths[each->id];
        anchor_facts facts = matching->anchors.items[each->id];
        /* A strength below 1 rounds down to 0. */
        float is_ours = (float)(int)strength, is_theirs = (float)(int)each->strength;
        found.dot += strength * each->strength * facts.weight * facts.weight;
        found.of_target[facts.group] += is_ours * facts.weight;
        found.of_reference[facts.group] += is_theirs * facts.weight;
        found.both[facts.group] += is_ours * is_theirs * facts.weight;
    }
    return found;
}

/* Brings a count or a weight to about the range of a share. */
static float squash(float amount) {
    return log_one_plus(greater(amount, 0)) / 4;
}

static void add_groups(float *measured, const overlap *shared, const summary *ours, const summary *theirs) {
    static const feature_id firsts[GROUP_COUNT] = {
        [GROUP_STRING] = FEATURE_STRING_OVERLAP,     [GROUP_IMPORT] = FEATURE_IMPORT_OVERLAP,
        [GROUP_CONSTANT] = FEATURE_CONSTANT_OVERLAP, [GROUP_OFFSET] = FEATURE_OFFSET_OVERLAP,
        [GROUP_DATA] = FEATURE_DATA_OVERLAP,         [GROUP_FIELD] = FEATURE_FIELD_OVERLAP,
        [GROUP_LABEL] = FEATURE_LABEL_OVERLAP};
    const float doubt = 3; /* a share of little weight means little */
    float our_unshared = 0, their_unshared = 0;
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        float own = ours->own_weights[group], other = theirs->own_weights[group], *out = measured + firsts[group];
        out[OF_GROUP(OVERLAP)] = 2 * shared->both[group] / (own + other + doubt);
        out[OF_GROUP(SHARED)] = squash(greater(shared->of_target[group], shared->of_reference[group]));
        out[OF_GROUP(ONLY_OURS)] = (own - shared->of_target[group]) / (own + doubt);
        out[OF_GROUP(ONLY_THEIRS)] = (other - shared->of_reference[group]) / (other + doubt);
        our_unshared += own - shared->of_target[group];
        their_unshared += other - shared->of_reference[group];
    }
    measured[FEATURE_OUR_UNSHARED] = squash(our_unshared);
    measured[FEATURE_THEIR_UNSHARED] = squash(their_unshared);
}

static float cosine_of(const matcher *matching, size_t function, size_t other) {
    const side *target = &matching->target, *reference = &matching->reference;
    size_t width = target->set->dimensions;
    return (float)dot(target->set->vectors + function * width, reference->set->vectors + other * width, width) *
           target->summaries[function].vector_scale * reference->summaries[other].vector_scale;
}

static void measure_pair(const matcher *matching, size_t function, pair *each, const scratch *space) {
    const side *target = &matching->target, *reference = &matching->reference;
    const summary *ours = &target->summaries[function], *theirs = &reference->summaries[each->reference];
    const function_profile *own = &target->set->profiles[function], *other = &reference->set->profiles[each->reference];
    size_t dimensions = target->set->dimensions, here = function * dimensions, there = each->reference * dimensions;
    const int8_t *vector = target->set->vectors + here, *other_vector = reference->set->vectors + there;
    const int8_t *whole = target->whole_vectors + here, *other_whole = reference->whole_vectors + there;
    overlap shared = measure_overlap(matching, theirs, space);
    float length_ratio = logf(((float)own->length + 4) / ((float)other->length + 4));
    float cosine = cosine_of(matching, function, each->reference);
    float measured[EVIDENCE_COUNT] = {
        [FEATURE_COSINE] = cosine,
        [FEATURE_CLOSENESS] = squash(1 / greater(1.01f - cosine, 0.01f) - 1), /* which spreads out the highest */
        [FEATURE_ANCHOR_COSINE] = shared.dot / (ours->anchor_norm * theirs->anchor_norm),
        [FEATURE_LENGTH_RATIO] = length_ratio,
        [FEATURE_LENGTH_GAP] = fabsf(length_ratio),
        [FEATURE_WHOLE_LENGTH_GAP] = fabsf(logf((ours->whole_length + 4) / (theirs->whole_length + 4))),
        [FEATURE_BLOCK_GAP] = fabsf(logf(((float)own->block_count + 2) / ((float)other->block_count + 2))),
        [FEATURE_COSINE_WITH_THEIR_WHOLE] =
            (float)dot(vector, other_whole, dimensions) * ours->vector_scale * theirs->whole_scale,
        [FEATURE_COSINE_WITH_OUR_WHOLE] =
            (float)dot(whole, other_vector, dimensions) * ours->whole_scale * theirs->vector_scale,
        [FEATURE_COSINE_OF_WHOLES] =
            (float)dot(whole, other_whole, dimensions) * ours->whole_scale * theirs->whole_scale,
        [FEATURE_SHORTER_LENGTH] = squash((float)MIN(own->length, other->length)),
        [FEATURE_LONGER_LENGTH] = squash((float)MAX(own->length, other->length)),
        [FEATURE_FEWER_CALLEES] = squash((float)MIN(own->callee_count, other->callee_count)),
        [FEATURE_CALLEE_GAP] = fabsf(squash((float)own->callee_count) - squash((float)other->callee_count)),
        [FEATURE_SHARED_ANCHORS] = squash(shared.dot) / 2,
        [FEATURE_SAME_FINGERPRINT] = own->fingerprint == other->fingerprint,
        [FEATURE_SAME_LENGTH] = own->length == other->length,
        [FEATURE_VARIABLE_GAP] = fabsf(squash((float)own->variable_count) - squash((float)other->variable_count)),
        [FEATURE_OURS_IN_TABLE] = own->slot_count > 0,
        [FEATURE_THEIRS_IN_TABLE] = other->slot_count > 0,
        [FEATURE_OUR_CALLER_COUNT] = squash((float)count_related(target, CALLERS, function)),
        [FEATURE_THEIR_CALLER_COUNT] = squash((float)count_related(reference, CALLERS, each->reference)),
        [FEATURE_OUR_TWINS] = squash((float)ours->twin_count),
        [FEATURE_THEIR_TWINS] = squash((float)theirs->twin_count),
        [FEATURE_THEIR_NAMESAKES] = 2 * squash((float)theirs->namesake_count),
        [FEATURE_THEIRS_IS_INSTANCE] = matching->options.is_instance && matching->options.is_instance[each->reference],
    };
    add_groups(measured, &shared, ours, theirs);
    for (size_t i = 0; i < EVIDENCE_COUNT; i++)
        each->evidence[i] = (int16_t)rounded(greater(lesser(measured[i] * EVIDENCE_UNIT, INT16_MAX), INT16_MIN));
}

void evidence_measure(const matcher *matching, size_t function, scratch *space) {
    const summary *own = &matching->target.summaries[function];
    bool has_spread = false;
    array_each (each, &matching->pairs[function]) {
        if (each->is_measured) continue;
        if (each->is_resting) {
            if (!matching->stage)
                each->evidence[FEATURE_COSINE] =
                    (int16_t)rounded(cosine_of(matching, function, each->reference) * EVIDENCE_UNIT);
            continue;
        }
        for (size_t i = 0; !has_spread && i < own->anchor_count; i++)
            space->strengths[own->anchors[i].id] = own->anchors[i].strength;
        has_spread = each->is_measured = true;
        measure_pair(matching, function, each, space);
    }
    for (size_t i = 0; has_spread && i < own->anchor_count; i++) space->strengths[own->anchors[i].id] = 0;
}
