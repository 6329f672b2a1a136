/* Which known libraries a program holds. This is part of ebm.h: include that. */
#ifndef EBM_H
#include "ebm.h"
#elif !defined(EBM_IDENTIFY_H)
#define EBM_IDENTIFY_H

typedef struct ebm_identifier ebm_identifier;
typedef struct ebm_inventory ebm_inventory;

/* What the matched functions have in common, and what only the library's side or the program's side has. */
typedef enum {
    EBM_SHARED_WORDS, /* of their sentences, up to a limit for each function, and weighted by confidence */
    EBM_SHARED_STRINGS,
    EBM_MISSING_STRINGS, /* the library's functions use them, and nothing in the program does */
    EBM_FOREIGN_STRINGS, /* the program's functions use them, and nothing in the library does */
    EBM_SHARED_CONSTANTS,
    EBM_MISSING_CONSTANTS,
    EBM_SHARED_CALLS,
    EBM_MISSING_CALLS,
    EBM_SHARED_NEIGHBOURS, /* the next function of the same object is matched too, and lies close by */
    EBM_MISSING_NEIGHBOURS,
    EBM_CLUE_COUNT,
} ebm_clue;

typedef enum {
    EBM_FIT_EXACT,      /* the matched functions are identical */
    EBM_FIT_CONSISTENT, /* it beats the releases just before and after it, and little speaks against it */
    EBM_FIT_AMBIGUOUS,  /* several versions cannot be told apart */
    EBM_FIT_POOR,       /* even the best differs too much, so the program's is probably not indexed */
    EBM_FIT_STATED,     /* the program states it, and it need not be indexed */
    EBM_FIT_UNPROVEN,   /* one indexed version fits best, but a release that is not indexed may fit as well */
} ebm_version_fit;

typedef struct {
    const char *version; /* or NULL */
    bool is_best;        /* no other fits clearly better */
    size_t function_count, identical_count;
    size_t conflict_count; /* strings that speak against it */
} ebm_version_score;

typedef struct {
    size_t function; /* in the program */
    ebm_hit hit;     /* with one source */
} ebm_component_match;

typedef struct {
    const char *library;
    const char *version; /* NULL unless the fit is stated, or is exact or consistent and the index names one */
    ebm_version_fit fit;
    const char *version_string; /* the string, or the number in decimal, that states the version; or NULL */
    float coverage;             /* the share of the library's functions that were found */
    float confidence;           /* the probability that the library is there */
    const char *within;         /* another component that has this one's code among its own, or NULL */
    size_t library_function_count;
    size_t evidence[EBM_CLUE_COUNT]; /* less what other components explain */

    size_t match_count, version_count, string_count, lookalike_count;
    const ebm_component_match *matches; /* by function */
    const ebm_version_score *versions;  /* the best first */
    const char *const *strings;         /* those that are shared */
    const char *const *lookalikes;      /* indexed libraries that have the same code, and fit no better */

    /* Without a version, the indexed ones that it seems to lie between. Either may be NULL. */
    const char *version_after, *version_before;

    size_t cpe_count;
    const char *const *cpes;               /* CPE 2.3 names with the version, the usual one first */
    const char *purl;                      /* a distribution's only if the code is that package's own build */
    const char *package, *package_version; /* what a distribution's purl names, or NULL */
} ebm_component;

/* Opens an index once, for many programs. */
EBM_API ebm_status ebm_identifier_open(ebm_identifier **out, ebm_context *context, const char *index, ebm_error *error);
EBM_API void ebm_identifier_close(ebm_identifier *identifier);

/* A `min_confidence` below 0 means ebm_default_confidence(). */
EBM_API ebm_status ebm_identify(ebm_inventory **out, ebm_identifier *identifier, const ebm_program *target,
                                float min_confidence, ebm_error *error);
/* The components by library name, and then NULL. */
EBM_API const ebm_component *ebm_inventory_component(const ebm_inventory *inventory, size_t number);
/* The SHA-256 of the program's file, in hex. */
EBM_API const char *ebm_inventory_sha256(const ebm_inventory *inventory);
EBM_API void ebm_inventory_free(ebm_inventory *inventory);

/* For a program that ebm_identify_path took from a universal file, the name of its slice: "x86_64", "arm64e", ...
 * Otherwise NULL. */
EBM_API const char *ebm_inventory_slice(const ebm_inventory *inventory);

/* Something that may hold code and was left out: a file, a slice, a part of either, or a folder. */
typedef struct {
    const char *file;
    const char *slice;  /* or NULL */
    const char *reason; /* it starts with the member's name, if it is about one */
} ebm_unread;

/* The arguments of these live only during the call. */
typedef void ebm_unread_visitor(void *user, const ebm_unread *unread);
typedef void ebm_inventory_visitor(void *user, const char *path, const ebm_program *target,
                                   const ebm_inventory *inventory);

/* Has ebm_identify_path call `visit`, which may be NULL, for whatever it cannot read. */
EBM_API void ebm_identifier_on_unread(ebm_identifier *identifier, ebm_unread_visitor *visit, void *user);

/* Identifies a file, or each binary under a folder, which is walked as ebm_index_add walks one. Each slice of a
 * universal file gets a call of its own, unless `options` choose the CPU. */
EBM_API ebm_status ebm_identify_path(ebm_identifier *identifier, const char *path, const ebm_open_options *options,
                                     float min_confidence, ebm_inventory_visitor *visit, void *user, ebm_error *error);
/* The same for several paths, which is quicker than a call for each. The calls of the visitors come in order, on the
 * caller's thread. If paths fail, the rest are still read; the last failure is returned, and the others are notices. */
EBM_API ebm_status ebm_identify_paths(ebm_identifier *identifier, const char *const *paths, size_t count,
                                      const ebm_open_options *options, float min_confidence,
                                      ebm_inventory_visitor *visit, void *user, ebm_error *error);

#endif
