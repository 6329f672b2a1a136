/* The state that the files behind ebm_diff_programs share.
 *
 * Each function is reduced to an outline: the shape of its code, and what it refers to. Functions are then paired, and
 * a pair is the same if the shapes are equal and each reference agrees. */
#pragma once

#include "core/program.h"
#include "jobs/diff/lines.h"

#define NO_FUNCTION UINT32_MAX
enum { OLD, NEW, SIDES };

typedef struct {
    code_reference to;
    uint32_t function; /* that it refers to, or NO_FUNCTION */
    uint32_t key;      /* of its line, and of the string or import that it refers to */
} outline_reference;

typedef struct {
    uint64_t shape;
    uint64_t content;  /* the shape, and the keys of the references */
    uint64_t skeleton; /* the kinds of work that it does, in order */
    const outline_reference *references;
    uint32_t reference_count, line_count;
    uint32_t partner;  /* in the other program, or NO_FUNCTION */
    bool is_suggested; /* a paired function refers to it where its partner refers to another without a partner */
    bool is_twin;      /* its partner was picked from among functions that nothing tells apart */
} outline;

typedef struct {
    const program *analysed;
    outline *outlines;   /* by function */
    address_list starts; /* of data, sorted */
    describer resolver;
    line_maker maker;
    arena *arenas; /* one for each worker */
} diff_side;

typedef struct {
    uint32_t functions[SIDES];
} function_pair;
typedef ARRAY(function_pair) build_pairs;

struct ebm_diff {
    ebm_context *context;
    diff_side sides[SIDES];
    /* While functions are being paired, two that have no partners agree, and go on this list. Else it is NULL. */
    build_pairs *suggestions;
    map compared;  /* whether two pieces of data agree, by a hash of their addresses */
    map misplaced; /* pairs of addresses that are not the same variable, likewise */
    /* Pieces of data may overlap, so a small file can ask for any amount of comparing. This many bytes are left. */
    uint64_t allowance;
    /* If nothing has moved, which functions have other bytes, and else NULL. The rest then have empty outlines. */
    bool *is_patched;
    ARRAY(ebm_change) changes;
    ebm_rating *ratings;  /* as many, once they are ranked */
    build_pairs absorbed; /* new functions that are no change and are not listed, each with the old one that holds it */
};

/* diff.c: compares two programs for one CPU, each cut into functions as it is. Errors give `name`. */
ebm_status diff_analysed(ebm_diff **out, ebm_context *context, const program *const *analysed, const char *name,
                         ebm_error *error);
bool outlines_agree(ebm_diff *diff, function_pair pair);
/* The share of the functions that changed in the kinds of work that they do. Another release of a compiler makes it
 * more than MOST_REWRITTEN, and a fix seldom does. */
float diff_rewritten(const ebm_diff *diff);
#define MOST_REWRITTEN 0.25f
/* Whether memory ran out while references were compared. */
bool diff_has_failed(const ebm_diff *diff);

/* unmoved.c: whether two programs differ only within functions, which it marks. is_patched: (functions), all false. */
bool unmoved_find(bool *is_patched, const program *old, const program *new);
/* Then pairs the functions by place, unless some have changed places. False if memory ran out. */
bool unmoved_pair(bool *is_paired, ebm_diff *diff);

/* stripped.c: amends `changes` if one build has symbols that the other lacks. */
ebm_status stripped_review(ebm_diff *diff, const ebm_program *const *builds, ebm_error *error);

/* outline.c. `is_wanted` is by function, or NULL for all. */
ebm_status side_outline(diff_side *side, const program *analysed, const bool *is_wanted, ebm_context *context,
                        ebm_error *error);
void side_free(diff_side *side, unsigned worker_count);
/* An outline's `content`, for the function whose lines were made last. */
uint64_t outline_content(const line_maker *maker, describer *resolver);
/* `key` is that of the reference's line. */
outline_reference outline_reference_of(describer *resolver, code_reference to, uint64_t key);

/* pairing.c and leftovers.c: set the partners. */
ebm_status pair_functions(ebm_diff *diff, ebm_error *error);
/* Whether two names are equal, but for what compilers add to them. */
bool names_agree(const char *first, const char *second);
/* A number that is the same for both of a pair. It is 0 for NO_FUNCTION, and for a function without a partner. */
uint64_t function_identity(const ebm_diff *diff, unsigned side, uint32_t function);
/* Adds the pairs among functions without partners that look alike, likeliest first. */
ebm_status leftovers_suggest(build_pairs *out, ebm_diff *diff, ebm_error *error);

/* variables.c: fills `misplaced`, once functions are paired. False if memory ran out. */
bool variables_place(ebm_diff *diff);

/* agreement.c. `pair` are the functions that hold the references. */
bool references_agree(ebm_diff *diff, function_pair pair, code_reference in_old, code_reference in_new);
/* As reference_resolve, but a pointer that happens to spell some letters is no string. */
reference target_at(describer *resolver, uint64_t address);
/* Whether a plain number lies where an address could point. */
bool may_be_place(const program *analysed, uint64_t number);
/* Whether a word of data is an address, and which. */
bool pointer_at(const program *analysed, uint64_t place, uint64_t *out);
