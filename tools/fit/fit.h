/* ebm-fit fits the matcher's networks on the builds of the corpus, and writes src/search/match/fitted.inc. */
#pragma once

#include <stdio.h>

#include "search/index/store.h"
#include "search/match/matcher.h"

/* What a function truly is. Names decide which pairs are right, and nothing else. */
typedef struct {
    const char *symbol;
    uint64_t key;            /* answer_key_of the symbol */
    const uint64_t *sources; /* hashes of the source names of the symbol and its aliases, up to a 0; or NULL */
    uint64_t stem, leaf;     /* what a renaming would keep of it: see truth.c */
} true_name;

typedef struct {
    function_set set;
    const true_name *names;
    const catalog *known; /* whose functions these are, unless they were picked or changed */
} labelled_set;

typedef enum { OWN_BUILD, C_LIBRARY, LINK_TIME, OTHER_SYSTEM, CXX, RUST, BUILD_KIND_COUNT } build_kind;

typedef struct {
    const char *family, *setting; /* builds of one family share their source */
    build_kind kind;
    bool is_held_out, is_distractor;
    block_set blocks;
    map name_numbers; /* into `names`, by the hash of a symbol */
    ARRAY(true_name) names;
    map sources; /* those of all its functions */
    map leaves;  /* for each, one less than the count of functions that have it */
    labelled_set functions;
} build;

typedef enum {
    WHOLE,
    PARTIAL,
    SMALL,
    LONE, /* the target is one function, or a few strangers to each other */
    INDEPENDENT,
    LIBRARIES, /* the reference is several builds of several families, as `name` loads them */
    DISTRACTED,
    UNRELATED,
    LONE_UNRELATED,
    DISTRACTED_UNRELATED,
    EXAMPLE_KIND_COUNT
} example_kind;

static inline bool is_unrelated(example_kind kind) {
    return kind >= UNRELATED;
}

typedef struct {
    example_kind kind;
    const build *from, *sought; /* the reference's first build, and the target's */
    bool is_held_out;
    labelled_set reference, target;
    bool *has_exact, *has_any; /* by target function: whether the reference has its symbol, or a source name of it */
    matcher *matching;
} example;

typedef ARRAY(build) build_array;
typedef ARRAY(example) example_array;

typedef struct {
    float features[FEATURE_COUNT];
    float label, weight;
} fit_sample;

typedef struct {
    build_array builds;
    example_array examples;
    map holders; /* by anchor: one less than the count of functions that have it */
    size_t dimensions;
    uint64_t model_hash, random;
    pool *workers;
    arena memory;
} workshop;

/* A tool may simply stop. */
_Noreturn void stop(const char *message);
#define require(holds, message) ((holds) ? (void)0 : stop(message))
#define require_memory(holds) require(holds, "out of memory")
/* Uniform in [0, 1). */
float random_share(uint64_t *state);
size_t random_below(uint64_t *state, size_t limit);

/* builds.c */
void builds_load(workshop *shop, const char *corpus, const char *model_folder, bool holds_out);
block_set blocks_of(const labelled_set *functions);
catalog *catalog_new(workshop *shop);

/* truth.c. A build's `.names` file lists the functions that may be used. Without one, all may. */
void truth_read(build *of, const char *path, arena *memory);
bool truth_allows(const build *of, const char *symbol);
/* Labels a catalog's functions by the first of the builds that has each symbol. */
labelled_set truth_label(const catalog *known, const build *const *builds, size_t count, arena *memory);
/* Fills `has_exact` and `has_any`. */
void truth_compare(example *made, arena *memory);
bool is_right(const example *of, size_t function, uint32_t reference);
/* Whether a pair that is not right may be one function under two names, or an overload. It then counts neither way. */
bool may_be_renamed(const example *of, size_t function, uint32_t reference);

/* variations.c */
example variation_make(workshop *shop, example_kind kind, const labelled_set *reference, const labelled_set *target);
/* As a linker leaves it: one unit, with one copy of each function. With `prunes`, only what some roots need. */
labelled_set variation_link(workshop *shop, const build *from, bool prunes);
labelled_set variation_window(workshop *shop, const labelled_set *from);

/* examples.c */
void examples_make(workshop *shop);
void examples_add(workshop *shop, example made, const build *from, const build *sought);
/* A random build that is, or is not, of a family. NULL if there is none. */
const build *examples_draw(workshop *shop, const build *kin, bool is_inside);

/* distractors.c */
void distractors_add_examples(workshop *shop, const char *corpus);

/* learn.c */
void network_learn(network *out, const fit_sample *samples, size_t count, size_t feature_count);

/* print.c */
void fitted_print(FILE *to, const network weights[STAGE_COUNT], uint64_t model_hash);

/* report.c */
void report_print(const example_array *examples, bool held_out, bool is_last);
void report_mistakes(const example_array *examples, const char *path);
