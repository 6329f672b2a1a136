/* Training a model on a corpus that ebm_corpus_write made. This is part of ebm.h: include that. */
#ifndef EBM_H
#include "ebm.h"
#elif !defined(EBM_TRAIN_H)
#define EBM_TRAIN_H

/* How well one build's vectors find another's among the validation split. Ties count against. */
typedef struct {
    const char *name; /* such as "O0-O3" or "mips" */
    size_t pool;
    double mrr;
} ebm_validation;

typedef struct {
    uint64_t step;
    double loss; /* of this step; NaN if a resumed run had no step left to take */
    double tokens_per_second, seconds, seconds_left;
    bool saved; /* a checkpoint of this step is on disk, and `validations` are its figures */
    const ebm_validation *validations;
    size_t validation_count;
    uint64_t tokens; /* that the run has trained on, before it was resumed too */
    bool paused;     /* the call ends here, at `pause_minutes`, with budget left */
} ebm_train_report;

/* The shape of a model that is trained from scratch. */
typedef struct {
    unsigned layers, width, mlp_width, heads;
    unsigned key_heads;  /* 0: as many as `heads` */
    unsigned vocabulary; /* at most */
    unsigned dimensions; /* of the vector; 0: no pooling head */
    unsigned head_width, word_buckets, pair_buckets;
    bool no_max, no_length, no_bag;
} ebm_model_shape;

/* Processes that train one model together. Each calls ebm_train with the same options. Rank 0 writes and reports. If
 * one fails, the caller must end the others, which may be waiting for it. */
typedef struct {
    unsigned rank, size;
    /* Replaces `items` with their sum over all members, the same on each. NULL: there is no team. */
    void (*sum)(void *user, float *items, size_t count);
    void *user;
} ebm_team;

typedef struct {
    const char *corpus, *output;
    const char *stage; /* "translation", "mntp", "cgte" or "infonce" */
    const char *model; /* a checkpoint to start from, in place of `shape`; or NULL */
    bool resume;       /* go on from the state in `output`, if there is one */
    ebm_model_shape shape;
    unsigned token_limit; /* 0: the checkpoint's, or 256 from scratch */
    bool causal;          /* in every stage, as it is in translation anyway */
    unsigned lora_rank;   /* 0: every weight is trained */
    unsigned drop_layers; /* how many of the checkpoint's last layers to leave out */

    /* The run ends at whichever budget is spent first; 0 is no budget. Only a run without `minutes` repeats exactly. */
    unsigned steps;
    float minutes;
    unsigned checkpoint_steps; /* between checkpoints, each with a validation */
    float pause_minutes; /* the call saves and returns after the first step to end this long after it began; 0: never */

    unsigned validation_pool; /* 0: no validation */

    unsigned seed, pairs, projects; /* a batch has `pairs` functions, drawn from `projects` projects */
    float drop_words;               /* the mean share of distinct words that both sides of a pair lose */
    float drop_blocks;              /* the mean share of blocks that each side loses */
    float hide_imports;             /* the share of pairs with no import names on one side */
    float temperature;
    float learning_rate; /* 0: one that suits starting from scratch, or from a checkpoint */
    float warmup;        /* as a share of the budget */
    float weight_decay, clip;
    float bag_decay;       /* the weight decay of the pooling head's bag */
    const char *optimiser; /* for matrices: "adamw" or "muon"; NULL is Muon from scratch, and else AdamW */

    ebm_team team;
    ebm_device device;
    unsigned gpu;       /* which one, modulo those that are visible: a member's rank on its own machine */
    unsigned threads;   /* 0: all processors */
    unsigned memory_mb; /* for activations; what does not fit is computed twice */
    bool f32_products;  /* else they are in bfloat16 where the device has it */
    const char *dtype;  /* of the saved weights: "f16", "bf16" or "f32" */

    /* Called after each step with the observer's `user`; may be NULL. Returning false stops the run, as a kill would.
     */
    bool (*report)(void *user, const ebm_train_report *report);
} ebm_train_options;

/* In options that leave `stage` or `dtype` NULL, as zeroed ones do, every zero field takes its value from here. To ask
 * for a zero, such as no validation, start from these. The corpus, the output and the budget have no default. */
EBM_API ebm_train_options ebm_train_defaults(void);

/* Whether the options make sense, without reading any file. */
EBM_API ebm_status ebm_train_check(const ebm_train_options *options, ebm_error *error);

/* Runs one stage, and leaves a checkpoint in the folder `options->output`. */
EBM_API ebm_status ebm_train(const ebm_train_options *options, const ebm_observer *observer, ebm_error *error);

#endif
