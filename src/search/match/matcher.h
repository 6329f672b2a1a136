/* The state that the files behind match.h share.
 *
 * Each target function gets a short list of candidates, from its vector and from an inverted index of anchors. Each
 * stage then gives every listed pair a probability, through a small network over the pair's evidence. The first stage
 * sees the two functions alone. Later ones also see how well their neighbours matched in the stage before, and who
 * else wants either of them. The networks are fitted by tools/fit, with unrelated programs among the examples, so the
 * last stage's probability is the confidence. */
#pragma once

#include "base/map.h"
#include "search/match/features.h"
#include "search/match/match.h"
#include "search/match/nearest.h"

/* A list of functions for each function. Function i has items[starts[i]] up to items[starts[i + 1]]. */
typedef struct {
    ARRAY(size_t) starts;
    ARRAY(uint32_t) items;
} relation;

typedef enum {
    CALLEES, /* these two come first, and each is the other's negation */
    CALLERS,
    NEAR_CALLEES, /* one or two calls away, which is what survives inlining */
    NEAR_CALLERS,
    CALLED_BEFORE, /* just before it, by some caller */
    CALLED_AFTER,
    LIES_BEFORE,
    LIES_AFTER,
    LIES_NEAR,
    LIES_AROUND, /* about a source file's worth */
    SLOT_BEFORE, /* in a table of functions */
    SLOT_AFTER,
    TABLE_MATES,
    TABLE_USERS, /* which refer to a table that lists it, as a constructor does */
    TABLE_MEMBERS,
    SHARERS, /* of a variable that few functions use */
    RELATION_COUNT,
    FIRST_BY_DATA = SLOT_BEFORE,
} relation_kind;

/* A function's number above that of one of its neighbours. */
typedef ARRAY(uint64_t) edge_list;

typedef struct {
    uint32_t id;
    float strength; /* 1 for the function's own anchor, less for one of a callee */
} held_anchor;

/* Anchors of several kinds that are weighed together. */
enum { GROUP_STRING, GROUP_IMPORT, GROUP_CONSTANT, GROUP_OFFSET, GROUP_DATA, GROUP_FIELD, GROUP_LABEL, GROUP_COUNT };

typedef struct {
    const held_anchor *anchors;
    uint32_t anchor_count;
    float own_weights[GROUP_COUNT];
    float anchor_norm;
    float vector_scale, whole_scale; /* what makes each of its two vectors a unit vector */
    float whole_length;              /* words, with those of callees that may be inlined */
    uint32_t twin_count;             /* the others of its side with the same code */
    uint32_t namesake_count;
} summary;

/* The two best values that a function's pairs have. */
typedef struct {
    float best, second;
} top_two;

/* What the last stage concluded about a function. */
typedef struct {
    top_two cosine, whole_cosine, anchor_cosine, logit;
    float mass;                   /* the probability that it has a match */
    float vacancies[CALLERS + 1]; /* how many of its callees and of its callers have none */
    /* The rest is for a target function. */
    struct {
        uint32_t reference;
        float probability;
    } likely[2];
    float closeness; /* these two are of its likeliest pair */
    bool is_same;
} standing;

/* The reference or the target. */
typedef struct {
    const function_set *set;
    const uint32_t *first_copy;
    relation relations[RELATION_COUNT];
    summary *summaries;
    standing *standings;
    int8_t *whole_vectors; /* (count, dimensions): blended with those of callees */
    arena memory;
} side;

typedef struct {
    float weight; /* by rarity */
    uint8_t group;
} anchor_facts;

enum { HIDDEN_COUNT = 48, STAGE_COUNT = 6 };

typedef struct {
    float hidden[FEATURE_COUNT][HIDDEN_COUNT], hidden_bias[HIDDEN_COUNT], output[HIDDEN_COUNT], output_bias;
} network;

/* What the networks were fitted with. A test fails when the program no longer has the same. */
typedef struct {
    uint64_t model_hash;
    unsigned sentence_version, feature_count;
    float feature_means[FEATURE_COUNT]; /* on the made-up programs of tools/fit/probe.c */
} fit_record;

extern const fit_record fitted_with;
extern const network fitted_networks[STAGE_COUNT];

/* Evidence is kept in fixed point. */
#define EVIDENCE_UNIT 4096.0f

typedef struct {
    uint32_t reference;
    float logit;
    float vote;       /* with which context last proposed it */
    float chains[2];  /* what the best series of pairs before it is worth, and that after it */
    bool is_resting;  /* it was so unlikely that stages pass it over, until context proposes it again */
    bool is_measured; /* one that has always rested has no evidence but its cosine */
    int16_t evidence[EVIDENCE_COUNT];
} pair;

/* The logit of a pair that no stage has scored, and the least that later stages tell apart. */
#define NEW_PAIR_LOGIT (-10.0f)
#define LOGIT_SCALE 8.0f
#define LEAST_BOUNDED (NEW_PAIR_LOGIT / LOGIT_SCALE)
#define RESTING_LOGIT (-6.5f)
/* A function whose best pair reaches this with the help of context, and whose others are nearly as surely wrong, is
 * scored no more. */
#define SETTLED_LOGIT 5.0f

typedef ARRAY(pair) pair_list;

typedef struct {
    uint32_t reference;
    float logit, cosine;
} dropped_pair;

typedef ARRAY(dropped_pair) dropped_list;

typedef struct {
    uint32_t function;
    float score;
} scored;

typedef struct {
    pair *of;
    float features[FEATURE_COUNT];
} feature_row;

/* One worker's scratch space. The dense arrays are all zero between uses. */
typedef struct {
    float *strengths;            /* by anchor */
    float *scores, *sole_scores; /* by reference function */
    float *blends;               /* (2, dimensions) */
    ARRAY(uint32_t) touched;
    held_anchor *shared; /* room for all anchors */
    ARRAY(scored) best;
    ARRAY(feature_row) rows; /* one for each pair of a function that is not resting */
} scratch;

typedef struct {
    side reference, target;
    ARRAY(anchor_facts) anchors;
    relation postings;             /* for each anchor, the reference functions that hold it */
    nearest_search *nearest;       /* during the first stage: each target function's nearest by vector */
    uint32_t *queries;             /* the same: each one's number in that search, or MAP_ABSENT */
    pair_list *pairs;              /* by target function */
    bool *is_settled;              /* the same */
    dropped_list *dropped;         /* the same, or NULL unless more are asked for than outlast a stage */
    float typical[EVIDENCE_COUNT]; /* the mean evidence of likely pairs: how alike these two builds are */
    float typical_order;           /* the share of likely pairs that follow another on both sides */
    float matched_share;           /* of the smaller side: whether the two have anything to do with each other */
    float distractors;             /* grows with the number of functions that the reference was picked from */
    rank_options options;
    unsigned stage;
    pool *workers;
    scratch *scratches;
} matcher;

/* These three stand in for fminf, fmaxf and log1pf, which as calls take a fifth of matching. */
static inline float lesser(float a, float b) {
    return a < b ? a : b;
}

static inline float greater(float a, float b) {
    return a > b ? a : b;
}

/* For x from 0 up, to within 0.0001: the exponent, and a series for the rest. */
static inline float log_one_plus(float x) {
    union {
        float value;
        uint32_t bits;
    } number = {1 + x};
    float exponent = (float)((int32_t)(number.bits >> 23) - 127);
    number.bits = (number.bits & 0x7fffff) | 0x3f800000;
    float ratio = (number.value - 1) / (number.value + 1), square = ratio * ratio;
    return exponent * 0.6931472f + ratio * (2 + square * (0.6666667f + square * 0.4352f));
}

static inline void top_two_place(top_two *on, float value) {
    on->second = greater(on->second, lesser(on->best, value));
    on->best = greater(on->best, value);
}

/* How far a value is ahead of the best other one. */
static inline float top_two_lead(top_two on, float value) {
    return value - (value >= on.best ? on.second : on.best);
}

static inline const uint32_t *related(const side *of, relation_kind kind, size_t function, size_t *count) {
    const relation *lists = &of->relations[kind];
    *count = lists->starts.items[function + 1] - lists->starts.items[function];
    return lists->items.items + lists->starts.items[function];
}

static inline size_t count_related(const side *of, relation_kind kind, size_t function) {
    return of->relations[kind].starts.items[function + 1] - of->relations[kind].starts.items[function];
}

/* The reference function that stands for one and its namesakes. */
static inline uint32_t answer_of(const matcher *matching, uint32_t reference) {
    return matching->options.first_namesake ? matching->options.first_namesake[reference] : reference;
}

static inline float bounded_logit(const pair *each) {
    return greater(lesser(each->logit, -NEW_PAIR_LOGIT), NEW_PAIR_LOGIT) / LOGIT_SCALE;
}

static inline float evidence_of(const pair *each, feature_id which) {
    return (float)each->evidence[which] / EVIDENCE_UNIT;
}

static inline bool is_sought(const matcher *matching, size_t function) {
    return !matching->options.is_sought || matching->options.is_sought[function];
}

static inline bool is_copy(const side *of, size_t function) {
    return of->first_copy && of->first_copy[function] != function;
}

/* Each function that returns bool says whether there was memory enough. */

/* matcher.c. tools/fit steps through the stages itself: prepare, read the features, fit a network, score. */
ebm_status matcher_new(matcher **out, const function_set *reference, const function_set *target,
                       const rank_options *options, pool *workers, ebm_error *error);
void matcher_free(matcher *matching);
bool matcher_prepare_stage(matcher *matching);
/* Fills the `rows` of the worker's scratch space, and returns that. */
const scratch *matcher_features(matcher *matching, size_t function, unsigned worker);
bool matcher_score_stage(matcher *matching, const network *weights);

/* ranking.c. The caller frees `out` even after a failure. */
bool ranking_make(ranking *out, matcher *matching);

/* network.c. hidden: (HIDDEN_COUNT). */
float network_logit(const network *weights, const float *features, size_t feature_count, float *hidden);
static inline size_t features_of_stage(unsigned stage) {
    return stage ? FEATURE_COUNT : FIRST_STAGE_FEATURE_COUNT;
}
float probability_of(float logit);

/* relations.c */
bool relations_build(side *of);
bool relation_invert(relation *out, const relation *lists, size_t count);
bool relation_from_edges(relation *out, edge_list *edges, size_t count);
void relation_free(relation *lists);

/* tables.c */
bool tables_relate(side *of);

/* summaries.c: weighs the anchors, and summarises each function of both sides. */
bool summaries_build(matcher *matching);

/* candidates.c: the first yields NULL without memory. Each of the others adds pairs to one target function's list. */
enum { BY_VECTOR = KEPT_PAIRS };
nearest_search *candidates_search_vectors(matcher *matching, size_t top);
void candidates_find(matcher *matching, size_t function, scratch *space);
void candidates_propose(matcher *matching, size_t function, scratch *space);

/* evidence.c: measures the pairs that lack it. */
void evidence_measure(const matcher *matching, size_t function, scratch *space);
int32_t vector_dot(const int8_t *a, const int8_t *b, size_t dimensions);
float vector_unit_scale(const int8_t *vector, size_t dimensions);

/* standings.c */
void standings_update(matcher *matching);

/* chains.c */
void chains_update(matcher *matching);

/* Each of these, in a file of its name, fills its features in the `rows` of a function. The first clears the rest. */
void rivalry_measure(const matcher *matching, size_t function, scratch *space);
void neighbours_measure(const matcher *matching, size_t function, scratch *space);
void order_measure(const matcher *matching, size_t function, scratch *space);
void chains_measure(scratch *space);
void inlining_measure(const matcher *matching, size_t function, scratch *space);

/* Puts the likely matches of a function's neighbours into `scores`, by answer, and returns how many have one. */
float neighbours_spread(const matcher *matching, size_t function, relation_kind kind, scratch *space);
void neighbours_wipe(scratch *space);
