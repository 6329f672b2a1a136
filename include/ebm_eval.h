/* Measuring how well functions are found across builds. This is part of ebm.h: include that. */
#ifndef EBM_H
#include "ebm.h"
#elif !defined(EBM_EVAL_H)
#define EBM_EVAL_H

typedef enum {
    EBM_EVIDENCE_MODEL,   /* the cosine of the vectors */
    EBM_EVIDENCE_ANCHORS, /* the TF-IDF cosine of the anchors */
    EBM_EVIDENCE_FULL,    /* what ebm_search ranks by: vectors, anchors and context */
    EBM_EVIDENCE_COUNT,
} ebm_evidence;

enum { EBM_MAX_POOLS = 8 };

typedef struct {
    /* Comma-separated. Each is a kind ("optimisation", "compiler", "architecture", "obfuscation") or two settings, as
     * QUERY:REFERENCE. By default, all four kinds. */
    const char *pairs;
    const char *projects;          /* comma-separated; by default, all */
    unsigned pools[EBM_MAX_POOLS]; /* up to the first 0; by default 100, 1,000 and 10,000 */
    unsigned queries;              /* the most for a pair; by default, all */
    unsigned evidence;             /* a bit, 1 << ebm_evidence, for each to compute; by default, all */
    unsigned seed;
    const char *vectors;    /* a folder that holds PROJECT-SETTING.npy for each build, to use in place of the model */
    const char *map;        /* an SVG file in which to draw the vectors */
    bool colour_by_setting; /* else the map is coloured by function */
    bool fill_pools;        /* a pool that would be too small takes the reference's other functions, largest first */
} ebm_eval_options;

typedef struct {
    double mrr, recall_at_1, recall_at_10;
} ebm_figures;

/* One pair of settings at one size of pool, or the mean of a kind's pairs. */
typedef struct {
    const char *kind;              /* one of the four, or "other" */
    const char *query, *reference; /* settings; NULL for a mean */
    size_t pool_wanted;
    size_t pool;         /* smaller than that if there are too few functions; for a mean, the smallest */
    size_t queries;      /* for a mean, in all */
    size_t undiscovered; /* queries that were not found in one of the stripped files, and so rank last */
    unsigned evidence;   /* the bits of the figures that were computed */
    ebm_figures figures[EBM_EVIDENCE_COUNT];
} ebm_eval_row;

/* `builds` is a manifest or a folder, as for ebm_corpus_write. Calls `visit` for each row: by kind, then by pool, then
 * by pair, with the mean last. A row lives only during its call. The map is drawn after that. */
EBM_API ebm_status ebm_evaluate(ebm_context *context, const char *builds, const ebm_eval_options *options,
                                void (*visit)(void *user, const ebm_eval_row *row), void *user, ebm_error *error);

/* What another model has to embed for one build. */
typedef struct {
    const char *project, *setting;
    const char *const *sentences; /* one for each row of its vectors; NULL where the row is never read */
    size_t count;
} ebm_eval_build;

/* Scores nothing. Calls `visit` for each build that ebm_evaluate would read with these options, whose `vectors` is
 * ignored. A build lives only during its call. */
EBM_API ebm_status ebm_eval_sentences(ebm_context *context, const char *builds, const ebm_eval_options *options,
                                      void (*visit)(void *user, const ebm_eval_build *build), void *user,
                                      ebm_error *error);

#endif
