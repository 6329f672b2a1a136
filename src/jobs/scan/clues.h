/* What the judgement is made from, and the weights that bench/scan.py fits to it.
 *
 * A site has marks of several kinds, from coarse to fine. A witness is a site of one build with a mark that the other
 * build has less often. One network says from the two builds alone how much a witness matters. A second gives a gain to
 * each way in which the target may bear it out, and the witness votes by the sum. A gain is never negative, so a
 * witness that the target shows cannot count against its build. Both networks treat the two builds alike. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EACH_MARK(X, prefix)                                                                                           \
    X(prefix##_FEATURE) /* one feature, with any field for a field */                                                  \
    X(prefix##_PAIR)    /* two of the heaviest */                                                                      \
    X(prefix##_SITE)    /* all but the lightest */                                                                     \
    X(prefix##_FIELD)   /* a field with its offset, alone and within its site */                                       \
    X(prefix##_NEXT)    /* the site, and a landmark next to it */                                                      \
    X(prefix##_NEAR)    /* its heaviest feature, and that of a landmark near it */

/* Each is from -1 to 1, or a logarithm of about that size. */
/* clang-format off */
#define EACH_CLUE_OF_BUILDS(X)                                                                                         \
    X(IS_TEST) X(IS_CALL) X(IS_STORE) /* in the order of site_kind */                                                  \
    X(IS_LOAD) X(IS_ARITHMETIC)                                                                                        \
    X(IS_RETURN) X(IS_STRING)                                                                                          \
    X(IS_INLINED)                     /* a call whose callee's sites stand for it */                                   \
    X(IS_EXPANDABLE)                  /* a call of memcpy or its kin, or a string for one */                           \
    X(EXPANDS_MORE)                   /* its build has fewer such calls than the other */                              \
    X(IS_ELSEWHERE)                   /* in a function that did not change */                                          \
    EACH_MARK(X, NEW)                 /* the share of its marks of that kind that the other build lacks */             \
    X(NEW_NUMBER) X(NEW_CALLEE)       /* such a feature is among them */                                               \
    X(NEW_STRING)                                                                                                      \
    X(NEW_TO_PROGRAM)                 /* a string that no function of the other build uses */                          \
    X(SURPLUS)                        /* the share of the sites like it that the other build lacks */                  \
    X(GROWTH)                         /* the share of its features that the other build has less often */              \
    X(KIND_GROWTH)                    /* how many more sites of its kind its build has, for each new one */            \
    X(ALIKE)                          /* sites of its build that differ from it in offsets at most */                  \
    X(REPEATS)                        /* witnesses that are just like it, for which it stands */                       \
    X(OWN_CHURN) X(OTHER_CHURN)       /* the share of each build's sites that are new as a whole */                    \
    X(WITNESSES)                      /* of the function, in both builds */                                            \
    X(REWRITTEN) X(RECOMPILED)        /* as in ebm_fix */
#define EACH_CLUE_OF_TARGET(X)                                                                                         \
    X(KEEPS_OWN)                   /* of the marks that both builds have, the share that the target has: its own, */   \
    X(KEEPS_AROUND)                /* those of its neighbours, */                                                      \
    X(KEEPS_KIND)                  /* those of the sites of its kind, */                                               \
    X(KEEPS_SITES) X(KEEPS_FIELDS) /* and all those of three kinds */                                                  \
    X(KEEPS_ORDER)                                                                                                     \
    X(STRAYS)                      /* the share of the target's sites of its kind that neither build has */            \
    X(TARGET_EXPANDS_MORE)         /* the target has fewer calls of memcpy and its kin than its build */               \
    X(OWN_TIDE) X(OTHER_TIDE)      /* if RECOMPILED: the mean COUNT_LEAN of each build's witnesses */                  \
    X(OTHER_LAYOUT)                /* the target's pointers have another size */
/* Each is above 0 if the target is like the witness's build. */
#define EACH_LEAN(X)                                                                                                   \
    EACH_MARK(X, SHOWS)            /* the share of its new marks of that kind that the target has */                   \
    EACH_MARK(X, LACKS)            /* minus the share that it lacks; both are 0 if there are none */                   \
    X(COUNT_LEAN)                  /* whether the target has as many sites like it as its build has */                 \
    X(STRING_LEAN)                 /* whether the target uses a NEW_TO_PROGRAM string anywhere */
/* clang-format on */

#define AS_MARK(name) name,
#define AS_CLUE(name) CLUE_##name,
typedef enum { EACH_MARK(AS_MARK, MARK) MARK_KIND_COUNT } mark_kind;
typedef enum { EACH_CLUE_OF_BUILDS(AS_CLUE) EACH_CLUE_OF_TARGET(AS_CLUE) EACH_LEAN(AS_CLUE) CLUE_COUNT } clue_id;
enum { BUILD_CLUE_COUNT = CLUE_KEEPS_OWN, FIRST_LEAN = CLUE_SHOWS_FEATURE, LEAN_COUNT = CLUE_COUNT - FIRST_LEAN };
enum { JUDGE_UNITS = 16 };

typedef struct {
    float clues[CLUE_COUNT];
    float side; /* 1 for the fixed build, and -1 for the vulnerable one */
} scan_witness;

/* One hidden layer of rectified units, and outputs through softplus. */
typedef struct {
    float hidden[FIRST_LEAN][JUDGE_UNITS], hidden_bias[JUDGE_UNITS];
    float output[LEAN_COUNT][JUDGE_UNITS], output_bias[LEAN_COUNT];
} judge_network;

/* A function's score is the sum of its weighted votes, over the root of 1 plus the sum of the weights. It is fitted as
 * the logarithm of the odds that the function is fixed. A file's score is the sum of its functions', each within this.
 */
#define SUREST_SCORE 6.0f

typedef struct {
    float fixed, vulnerable; /* the least that a file's score must be above 0, or below it */
    float doubt, veto;       /* one function so far below 0 keeps its file from being fixed, or makes it vulnerable */
    float hope;              /* one function so far above 0 keeps its file from being vulnerable */
} judge_thresholds;

typedef struct {
    unsigned clue_count;
    judge_network weight, gains;
    judge_thresholds usual, recompiled;
} fitted_judge;

/* judge.c */
extern const fitted_judge fitted_judgement;
