/* Gives out the reference functions, the surest claims first. */
#include "base/map.h"
#include "search/match/match.h"

typedef struct {
    const candidate *offered;
    size_t function;
} claim;

static int compare_claims(const void *a, const void *b) {
    const candidate *left = ((const claim *)a)->offered, *right = ((const claim *)b)->offered;
    return left->confidence != right->confidence ? ORDER(right->confidence, left->confidence) : ORDER(left, right);
}

ebm_status match_assign(const candidate **chosen, const ranking *ranked, size_t target_count, assign_limits limits,
                        ebm_error *error) {
    ARRAY(claim) claims = {0};
    for (size_t function = 0; function < target_count; function++) {
        chosen[function] = NULL;
        for (size_t i = ranked->starts[function]; i < ranked->starts[function + 1]; i++)
            if (ranked->candidates[i].confidence >= limits.first)
                array_push(&claims, (claim){&ranked->candidates[i], function});
    }
    array_sort(&claims, compare_claims);
    map taken = {0};
    array_each (each, &claims)
        if (!chosen[each->function] &&
            (map_get(&taken, each->offered->reference) == MAP_ABSENT || each->offered->confidence >= limits.again) &&
            map_put(&taken, each->offered->reference, 0))
            chosen[each->function] = each->offered;
    bool failed = claims.failed || taken.failed;
    array_free(&claims);
    map_free(&taken);
    return failed ? fail_memory(error) : EBM_OK;
}
