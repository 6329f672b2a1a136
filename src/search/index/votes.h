/* Where in a store each function of a target may be, going by its vector and its rare anchors alone. */
#pragma once

#include "search/index/store.h"

typedef struct {
    uint64_t identity;
    uint32_t voter;                  /* a function of the target */
    uint32_t input_number, function; /* what it votes for */
    float weight;                    /* about the chance that this is it, less if it is too small to say much */
    float cosine;                    /* or 0, if it is by anchors alone */
    float by_anchors;                /* the part of the weight that they give */
} vote;

typedef ARRAY(vote) vote_array;

/* Every function votes by its anchors. These say which vote by vector too. */
typedef struct {
    const bool *asks; /* by function. With NULL, those do that their anchors do not place */
    size_t focus;     /* and then this one too */
} vote_options;

/* `input_numbers` has the number of each input's id. The votes are in order of voter, identity, input and function,
 * and no two are for the same. */
ebm_status votes_gather(vote_array *out, store *opened, const map *input_numbers, const function_set *target,
                        vote_options options, pool *workers, ebm_error *error);
