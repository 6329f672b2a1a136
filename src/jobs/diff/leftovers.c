/* Asks the matcher about the functions that nothing else could pair. Its answer can make a pair, never a "same". */
#include "core/embed.h"
#include "jobs/diff/comparison.h"

enum { CANDIDATES = 3 };
#define LEAST_CONFIDENCE 0.5f
/* Enough for two functions that each have a paired function beside them, and for two that lie between two pairs. */
static const float least_similarity[] = {0.8f, 0.6f};

typedef struct {
    const ebm_diff *diff;
    ARRAY(uint32_t) chosen[SIDES];
    function_set subsets[SIDES];
    arena memory;
} leftovers;

static unsigned count_paired_neighbours(const ebm_diff *diff, function_pair pair) {
    const outline *old = diff->sides[OLD].outlines + pair.functions[OLD];
    bool has_next = pair.functions[OLD] + 1 < diff->sides[OLD].analysed->function_count;
    return (unsigned)(pair.functions[OLD] && pair.functions[NEW] && old[-1].partner == pair.functions[NEW] - 1) +
           (has_next && old[1].partner == pair.functions[NEW] + 1);
}

static function_pair pair_of(const leftovers *rest, const candidate *old, size_t new) {
    return (function_pair){{rest->chosen[OLD].items[old->reference], rest->chosen[NEW].items[new]}};
}

static ebm_status suggest(build_pairs *out, const leftovers *rest, const ranking *ranked, ebm_error *error) {
    size_t count = rest->chosen[NEW].count;
    const candidate **picks = calloc(count, sizeof *picks);
    ebm_status status =
        picks ? match_assign(picks, ranked, count, ONE_TO_ONE(LEAST_CONFIDENCE), error) : fail_memory(error);
    for (size_t i = 0; status == EBM_OK && i < count; i++)
        if (picks[i]) array_push(out, pair_of(rest, picks[i], i));
    free(picks);
    for (size_t i = 0; i < count; i++) {
        for (const candidate *each = ranked->candidates + ranked->starts[i];
             each < ranked->candidates + ranked->starts[i + 1]; each++) {
            unsigned neighbours = count_paired_neighbours(rest->diff, pair_of(rest, each, i));
            if (neighbours && each->similarity >= least_similarity[neighbours - 1])
                array_push(out, pair_of(rest, each, i));
        }
    }
    return status == EBM_OK && out->failed ? fail_memory(error) : status;
}

static ebm_status rank_leftovers(build_pairs *out, leftovers *rest, ebm_error *error) {
    ebm_context *context = rest->diff->context;
    if (rest->chosen[OLD].failed || rest->chosen[NEW].failed) return fail_memory(error);
    if (!rest->chosen[OLD].count || !rest->chosen[NEW].count) return EBM_OK;
    for (unsigned side = OLD; side < SIDES; side++) {
        const function_choice chosen = {.numbers = rest->chosen[side].items, .count = rest->chosen[side].count};
        TRY(embed_set(&rest->subsets[side], context, rest->diff->sides[side].analysed, &chosen, &rest->memory, error));
    }
    ranking ranked;
    TRY(match_rank(&ranked, &rest->subsets[OLD], &rest->subsets[NEW], &(rank_options){.top = CANDIDATES},
                   context->workers, &context->observer, error));
    ebm_status status = suggest(out, rest, &ranked, error);
    ranking_free(&ranked);
    return status;
}

ebm_status leftovers_suggest(build_pairs *out, ebm_diff *diff, ebm_error *error) {
    leftovers rest = {.diff = diff};
    for (unsigned side = OLD; side < SIDES; side++)
        for (uint32_t i = 0; i < diff->sides[side].analysed->function_count; i++)
            if (diff->sides[side].outlines[i].partner == NO_FUNCTION) array_push(&rest.chosen[side], i);
    ebm_status status = rank_leftovers(out, &rest, error);
    for (unsigned side = OLD; side < SIDES; side++) array_free(&rest.chosen[side]);
    arena_free(&rest.memory);
    return status;
}
