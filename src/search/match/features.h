/* The inputs of the matcher's networks, by name. A gap is the size of a difference, and ours is the target's side. */
#pragma once

/* clang-format off */

/* Of one group of anchors: the share and the weight that both hold, and the share that each holds alone. */
#define GROUP_FEATURES(X, group) X(group##_OVERLAP) X(group##_SHARED) X(group##_ONLY_OURS) X(group##_ONLY_THEIRS)

/* What the two functions have in common. A function's whole includes its callees. */
#define EVIDENCE_FEATURES(X)                                                                                           \
    X(COSINE) X(CLOSENESS) X(ANCHOR_COSINE) X(LENGTH_RATIO) X(LENGTH_GAP) X(WHOLE_LENGTH_GAP) X(BLOCK_GAP)             \
    X(COSINE_WITH_THEIR_WHOLE) X(COSINE_WITH_OUR_WHOLE) X(COSINE_OF_WHOLES)                                            \
    X(SHORTER_LENGTH) X(LONGER_LENGTH) X(FEWER_CALLEES) X(CALLEE_GAP) X(SHARED_ANCHORS) X(SAME_FINGERPRINT)            \
    X(SAME_LENGTH) X(OUR_UNSHARED) X(THEIR_UNSHARED) X(VARIABLE_GAP) X(OURS_IN_TABLE) X(THEIRS_IN_TABLE)               \
    X(OUR_CALLER_COUNT) X(THEIR_CALLER_COUNT) X(OUR_TWINS) X(THEIR_TWINS) X(THEIR_NAMESAKES) X(THEIRS_IS_INSTANCE)     \
    GROUP_FEATURES(X, STRING) GROUP_FEATURES(X, IMPORT) GROUP_FEATURES(X, CONSTANT) GROUP_FEATURES(X, OFFSET)          \
    GROUP_FEATURES(X, DATA) GROUP_FEATURES(X, FIELD) GROUP_FEATURES(X, LABEL)

/* How the pair stands among its rivals. From LAST_LOGIT on, all features need a stage before. An outer rival pairs one
 * of the two with a caller of the other, and an inner one with a callee. */
#define RIVALRY_FEATURES(X)                                                                                            \
    X(OUR_COSINE_LEAD) X(THEIR_COSINE_LEAD) X(OUR_ANCHOR_LEAD) X(THEIR_ANCHOR_LEAD) X(OUR_WHOLE_LEAD)                  \
    X(THEIR_WHOLE_LEAD) X(DISTRACTORS) X(DISTRACTORS_IF_ISOLATED)                                                      \
    X(LAST_LOGIT) X(OUR_LOGIT_LEAD) X(THEIR_LOGIT_LEAD) X(NAMESAKE_LOGIT) X(OURS_TAKEN) X(THEIRS_TAKEN)                \
    X(OUR_OUTER_RIVAL) X(OUR_INNER_RIVAL) X(THEIR_OUTER_RIVAL) X(THEIR_INNER_RIVAL)

/* How alike the two builds are, in all and near the pair. A difference says more where there are few. */
#define LIKENESS_FEATURES(X)                                                                                           \
    X(GAP_FROM_TYPICAL_RATIO) X(TYPICAL_FIELD_OVERLAP) X(TYPICAL_CLOSENESS) X(TYPICAL_SAMENESS) X(TYPICAL_NAMESAKES)   \
    X(TYPICAL_ORDER) X(MATCHED_SHARE) X(NEARBY_CLOSENESS) X(NEARBY_SAMENESS)                                           \
    X(OUR_UNMATCHED_NEIGHBOURS) X(THEIR_UNMATCHED_NEIGHBOURS) X(OUR_UNMATCHED_CALLERS) X(THEIR_UNMATCHED_CALLERS)

/* Where the reference function lies, from the matches of the nearest sure functions on either side of ours, and
 * from the chains that chains.c finds. */
#define ORDER_FEATURES(X)                                                                                              \
    X(FOLLOWS) X(FOLLOWS_IN_STEP) X(PRECEDES) X(PRECEDES_IN_STEP) X(ENCLOSED) X(ENCLOSED_ALIKE) X(OUT_OF_ORDER)     \
    X(LONGER_CHAIN) X(SHORTER_CHAIN) X(CHAIN_LEAD)

/* The two functions, each with the callees that the other does not call and so may hold inlined. */
#define INLINING_FEATURES(X)                                                                                           \
    X(INLINED_COSINE) X(INLINED_LENGTH_GAP) X(OUR_INLINED_SHARE) X(THEIR_INLINED_SHARE)                                \
    X(CALLS_KEPT) X(OUR_CALLS_LOST) X(THEIR_CALLS_LOST)

/* Of one kind of neighbour: how many match each other, and the share of each side's that match something else. Sole
 * support comes from neighbours that have few others left to match. */
#define NEIGHBOUR_FEATURES(X, kind) X(kind##_SUPPORT) X(kind##_OURS_ELSEWHERE) X(kind##_THEIRS_ELSEWHERE)
#define COUNTED_NEIGHBOUR_FEATURES(X, kind)                                                                            \
    NEIGHBOUR_FEATURES(X, kind) X(kind##_SUPPORT_SHARE) X(kind##_COUNT_GAP) X(kind##_OURS_NONE) X(kind##_THEIRS_NONE)  \
    X(kind##_SOLE_SUPPORT)

#define CONTEXT_FEATURES(X)                                                                                            \
    COUNTED_NEIGHBOUR_FEATURES(X, CALLEES) COUNTED_NEIGHBOUR_FEATURES(X, CALLERS)                                      \
    NEIGHBOUR_FEATURES(X, THEIR_NEAR_CALLEES) NEIGHBOUR_FEATURES(X, OUR_NEAR_CALLEES)                                  \
    NEIGHBOUR_FEATURES(X, THEIR_NEAR_CALLERS) NEIGHBOUR_FEATURES(X, OUR_NEAR_CALLERS)                                  \
    NEIGHBOUR_FEATURES(X, CALLED_BEFORE) NEIGHBOUR_FEATURES(X, CALLED_AFTER)                                           \
    NEIGHBOUR_FEATURES(X, LIES_BEFORE) NEIGHBOUR_FEATURES(X, LIES_AFTER)                                               \
    NEIGHBOUR_FEATURES(X, LIES_NEAR) NEIGHBOUR_FEATURES(X, LIES_AROUND)                                                \
    NEIGHBOUR_FEATURES(X, SLOT_BEFORE) NEIGHBOUR_FEATURES(X, SLOT_AFTER) NEIGHBOUR_FEATURES(X, TABLE_MATES)            \
    NEIGHBOUR_FEATURES(X, TABLE_USERS) NEIGHBOUR_FEATURES(X, TABLE_MEMBERS) NEIGHBOUR_FEATURES(X, SHARERS)

#define ALL_FEATURES(X)                                                                                                \
    EVIDENCE_FEATURES(X) RIVALRY_FEATURES(X) LIKENESS_FEATURES(X) ORDER_FEATURES(X) INLINING_FEATURES(X)               \
    CONTEXT_FEATURES(X)

#define FEATURE_CONSTANT(name) FEATURE_##name,
typedef enum { ALL_FEATURES(FEATURE_CONSTANT) FEATURE_COUNT } feature_id;
/* clang-format on */

/* The evidence comes first, and a pair keeps it from stage to stage. */
enum { EVIDENCE_COUNT = FEATURE_OUR_COSINE_LEAD, FIRST_STAGE_FEATURE_COUNT = FEATURE_LAST_LOGIT };

/* Where a measure lies among the features of any one group, or kind of neighbour. */
#define OF_GROUP(measure) (FEATURE_STRING_##measure - FEATURE_STRING_OVERLAP)
#define OF_NEIGHBOURS(measure) (FEATURE_CALLEES_##measure - FEATURE_CALLEES_SUPPORT)
