/* A region is a function together with the callees that another build has inlined into it, reduced to its sites: the
 * tests, calls, stores and the like that its source asks for. A site is described by where its values come from, in
 * terms that do not depend on the CPU or the optimiser, and by the sites that come before and after it. */
#pragma once

#include "jobs/diff/lines.h"

#define NO_FRAME UINT32_MAX

typedef enum {
    /* These have neighbours, and the first two are the neighbours of others. */
    SITE_TEST,
    SITE_CALL,
    SITE_STORE,
    /* Optimisers move these freely, so a region has each once. */
    SITE_LOAD,
    SITE_ARITHMETIC,
    SITE_RETURN,
    SITE_STRING,
    SITE_KIND_COUNT,
} site_kind;

typedef struct {
    uint32_t key;
    int32_t value; /* a field's offset or a number that may be a line's, which are left out of the key; else 0 */
    float weight;
    uint8_t fact;
} feature;

enum { MAX_FEATURES = 24, MAX_NEIGHBOURS = 6, BEFORE = 0, AFTER = 1 };
/* Lighter features lie far enough from their site for the compiler to change them. */
#define HEAVY_FEATURE 0.5f

typedef struct {
    uint8_t kind, feature_count;
    bool is_landmark;                               /* a test, or a call that is not inlined */
    uint8_t neighbour_counts[2], nearest_counts[2]; /* the nearest come first, then those one landmark further */
    uint16_t neighbours[2][MAX_NEIGHBOURS];
    uint32_t function;              /* that it is in */
    bool may_be_expanded;           /* a call that compilers may replace with plain code, or a string for one */
    bool names_source;              /* it uses the name of a source file */
    feature features[MAX_FEATURES]; /* by key */
} site;

typedef struct {
    uint32_t frame, node;
} value_id;

/* One copy of a function within a region. */
typedef struct {
    const flow_graph *graph;
    const uint32_t *same; /* by node: the node that a phi always equals, or else itself */
    const map *choices;   /* by choice_key: the pairs of values that something chooses between */
    uint32_t function, depth;
    uint32_t parent, call; /* the frame and block that call it */
    uint32_t first_block;  /* its blocks are numbered from here in the region */
} frame;

/* The graphs of a program's functions, made when first needed. */
typedef struct {
    const program *analysed;
    tracer *tracing;
    describer resolver;
    map numbers; /* by function */
    ARRAY(struct kept_graph *) graphs;
} graph_cache;

typedef struct {
    map hashes;
    bool has_listed; /* so it does not hold the C library itself */
} import_names;

/* How callees are told apart, in terms that the regions to be compared share. */
typedef struct {
    const uint32_t *identities;    /* by function; MAP_ABSENT if it has none */
    const map *kept;               /* the identities that stay calls; other functions are inlined */
    const import_names *others[2]; /* of the programs that this one is compared with */
    bool names_all;                /* those import what they need too, so any import has a name to go by */
    bool are_all_wide;             /* so that arithmetic has the width that the source asks for */
} callee_terms;

typedef struct {
    graph_cache *cache;
    callee_terms callees;
    ARRAY(frame) frames;
    ARRAY(uint32_t) children; /* by block: the frame that it calls, or NO_FRAME */
    ARRAY(site) sites;
    uint32_t current; /* the function whose sites are being added */
    map listed;       /* the sites that it has only once */
    bool has_noise;   /* a line number, a version or the like was left out of a site */
    bool failed;
} region;

enum { MAX_SITES = 20000 };

/* frames.c */
ebm_status cache_open(graph_cache *out, const program *analysed, ebm_error *error);
void cache_close(graph_cache *cache);
/* `out` has its cache and callees, and is otherwise zeroed. False if memory ran out. */
bool region_build(region *out, uint32_t function);
void region_free(region *built);

/* `other` is a node or a number. */
uint64_t choice_key(uint32_t node, bool other_is_number, int64_t other);

/* noise.c: the key of the one feature of a string's site. Versions, dates and the folders of sources are left out. */
typedef struct {
    uint32_t key;
    bool is_cut, names_source;
} steady_string;
steady_string string_steady(const char *string);

/* sites.c: adds the sites of one block. */
void sites_add_block(region *built, uint32_t frame_number, uint32_t block_number);
/* neighbours.c. starts: (blocks + 1), the first site of each. */
bool sites_find_neighbours(region *built, const uint32_t *starts);
