/* Brings up the reference functions that are worth comparing with a target function. */
#include "search/match/matcher.h"

enum { BY_ANCHORS = 8, BY_CONTEXT = 6 };
/* A neighbour that has more neighbours than this points to none of them in particular. */
enum { MAX_FAN_OUT = 48, MAX_POSTINGS_READ = 160 };

/* Unrelated functions seldom share a sentence of this length. */
enum { TELLING_WORDS = 24 };
/* A candidate by vector rests from the start if its distance is over the nearest one's by this factor and margin. */
#define DISTANCE_FACTOR 1.5f
#define DISTANCE_MARGIN 0.08f
/* One by anchors is left out if its score is under this share of the best, and one by context if under this. */
#define LEAST_ANCHOR_SHARE 0.3f
#define LEAST_VOTE 0.03f
/* A pair that went back to rest wakes only for a vote that is this much larger than the last. */
#define WAKING_FACTOR 1.5f

/* A function that is this sure of its match looks no further. */
#define SETTLED 0.995f

/* Keeps the `count` best in order. Of equals, the first offered stays. */
static void offer(scratch *space, size_t count, uint32_t function, float score) {
    if (space->best.count == count && score <= space->best.items[count - 1].score) return;
    if (space->best.count < count && !array_push(&space->best, (scored){0})) return;
    size_t place = space->best.count - 1;
    for (; place && space->best.items[place - 1].score < score; place--)
        space->best.items[place] = space->best.items[place - 1];
    space->best.items[place] = (scored){function, score};
}

static pair *find_pair(const pair_list *list, uint32_t reference) {
    array_each (each, list)
        if (each->reference == reference) return each;
    return NULL;
}

static void take_best(pair_list *list, scratch *space, float least, bool are_votes) {
    array_each (each, &space->best) {
        if (each->score < least) break;
        pair *listed = find_pair(list, each->function);
        if (!listed && array_push(list, (pair){.reference = each->function, .logit = NEW_PAIR_LOGIT}))
            listed = &list->items[list->count - 1];
        if (!listed) break;
        listed->is_resting = false;
        listed->vote = are_votes ? each->score : 0;
    }
    space->best.count = 0;
}

static void add_score(scratch *space, uint32_t reference, float score) {
    if (space->scores[reference] == 0 && !array_push(&space->touched, reference)) return;
    space->scores[reference] += score;
}

/* Callees help to tell functions apart, but a shortlist lacks many of them. */
static function_set searched_set(const matcher *matching, const side *of) {
    function_set set = *of->set;
    if (!matching->options.unseen_count) set.vectors = of->whole_vectors;
    return set;
}

nearest_search *candidates_search_vectors(matcher *matching, size_t top) {
    const function_set known = searched_set(matching, &matching->reference),
                       target = searched_set(matching, &matching->target);
    function_set asked = {.dimensions = target.dimensions};
    int8_t *vectors = malloc(target.count * target.dimensions + 1);
    for (size_t i = 0; vectors && i < target.count; i++) {
        matching->queries[i] = is_sought(matching, i) ? (uint32_t)asked.count : MAP_ABSENT;
        if (is_sought(matching, i))
            memcpy(vectors + asked.count++ * target.dimensions, target.vectors + i * target.dimensions,
                   target.dimensions);
    }
    asked.vectors = vectors;
    nearest_search *search =
        vectors ? nearest_new(&asked, (nearest_options){.top = MIN(top, known.count)}, matching->workers) : NULL;
    free(vectors);
    if (search) nearest_scan_set(search, &known, matching->reference.first_copy);
    return search;
}

static void find_by_anchors(const matcher *matching, size_t function, scratch *space) {
    const summary *own = &matching->target.summaries[function];
    const relation *postings = &matching->postings;
    for (const held_anchor *each = own->anchors; each < own->anchors + own->anchor_count; each++) {
        float weight = matching->anchors.items[each->id].weight;
        size_t first = postings->starts.items[each->id], end = postings->starts.items[each->id + 1];
        for (size_t i = first; i < end && end - first <= MAX_POSTINGS_READ; i++)
            add_score(space, postings->items.items[i], each->strength * weight * weight);
    }
    array_each (other, &space->touched) {
        offer(space, BY_ANCHORS, *other, space->scores[*other] / matching->reference.summaries[*other].anchor_norm);
        space->scores[*other] = 0;
    }
    space->touched.count = 0;
}

void candidates_find(matcher *matching, size_t function, scratch *space) {
    if (matching->queries[function] == MAP_ABSENT) return;
    size_t count;
    const neighbour *nearest = nearest_list(matching->nearest, matching->queries[function], &count);
    const function_profile *own = &matching->target.set->profiles[function], *known = matching->reference.set->profiles;
    pair_list *list = &matching->pairs[function];
    for (size_t i = 0; i < count; i++) {
        bool is_far = 1 - nearest[i].cosine > DISTANCE_FACTOR * (1 - nearest[0].cosine) + DISTANCE_MARGIN;
        array_push(
            list, (pair){.reference = (uint32_t)nearest[i].label.place, .logit = NEW_PAIR_LOGIT, .is_resting = is_far});
    }
    if (count && own->length >= TELLING_WORDS && known[nearest[0].label.place].fingerprint == own->fingerprint) return;
    find_by_anchors(matching, function, space);
    take_best(list, space, space->best.count ? LEAST_ANCHOR_SHARE * space->best.items[0].score : 0, false);
}

/* If a neighbour of the function matches some reference function, that one's neighbours are candidates. */
static void vote_through(const matcher *matching, size_t function, relation_kind out, relation_kind back,
                         scratch *space) {
    size_t count, fan_out;
    const uint32_t *neighbours = related(&matching->target, out, function, &count);
    for (size_t i = 0; i < MIN(count, MAX_FAN_OUT); i++) {
        const standing *known = &matching->target.standings[neighbours[i]];
        if (known->likely[0].probability == 0) continue;
        const uint32_t *others = related(&matching->reference, back, known->likely[0].reference, &fan_out);
        for (size_t j = 0; j < fan_out && fan_out <= MAX_FAN_OUT; j++)
            add_score(space, others[j], known->likely[0].probability / (float)(fan_out + 2));
    }
}

void candidates_propose(matcher *matching, size_t function, scratch *space) {
    static const relation_kind ways[][2] = {
        {CALLEES, CALLERS},
        {CALLERS, CALLEES},
        {NEAR_CALLEES, NEAR_CALLERS},
        {NEAR_CALLERS, NEAR_CALLEES},
        {LIES_BEFORE, LIES_AFTER},
        {LIES_AFTER, LIES_BEFORE},
        {LIES_NEAR, LIES_NEAR},
        {LIES_NEAR, LIES_AROUND},
        {SLOT_BEFORE, SLOT_AFTER},
        {SLOT_AFTER, SLOT_BEFORE},
        {TABLE_MATES, TABLE_MATES},
        {TABLE_USERS, TABLE_MEMBERS},
        {TABLE_MEMBERS, TABLE_USERS},
        {SHARERS, SHARERS},
        {CALLED_BEFORE, CALLED_AFTER},
        {CALLED_AFTER, CALLED_BEFORE},
    };
    pair_list *list = &matching->pairs[function];
    if (matching->target.standings[function].likely[0].probability >= SETTLED) return;
    for (size_t i = 0; i < COUNT_OF(ways); i++) vote_through(matching, function, ways[i][0], ways[i][1], space);
    array_each (other, &space->touched) {
        float vote = space->scores[*other] * (1.05f - matching->reference.standings[*other].mass);
        const pair *listed = vote >= LEAST_VOTE ? find_pair(list, *other) : NULL;
        if (vote >= LEAST_VOTE && (!listed || (listed->is_resting && vote > WAKING_FACTOR * listed->vote)))
            offer(space, BY_CONTEXT, *other, vote);
        space->scores[*other] = 0;
    }
    space->touched.count = 0;
    take_best(list, space, 0, true);
}
