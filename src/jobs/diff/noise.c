/* Tells the changes that only follow from others, or from the tools: those whose essence is the same.
 *
 * One function cannot show that an offset changed because its structure did, or that a number is a line. Such a shift
 * counts as noise only if other functions bear it out. */
#include "jobs/diff/noise.h"

#include <string.h>

/* A field has moved if this many functions follow it, and a structure has if this many fields and functions do. */
enum { FUNCTIONS_OF_FIELD = 2, FIELDS_OF_STRUCTURE = 2, FUNCTIONS_OF_STRUCTURE = 3 };
/* An argument is a line if this many different numbers there have all shifted by one amount. */
enum { LINES_OF_ARGUMENT = 3 };
/* A larger function is never folded. Each block takes 400 bytes, and a switch takes the square of its arms in time. */
enum { MAX_BLOCKS = 1 << 16, MAX_ARMS = 1 << 10 };

static bool is_too_large(const flow_graph *graph) {
    array_each (each, &graph->blocks)
        if (each->arm_count > MAX_ARMS) return true;
    return graph->blocks.count > MAX_BLOCKS;
}

static bool only_line_differs(ebm_diff *diff, const loose_item *old, const loose_item *new) {
    reference targets[] = {target_at(&diff->sides[OLD].resolver, old->to.address),
                           target_at(&diff->sides[NEW].resolver, new->to.address)};
    if (targets[OLD].kind != REFERS_TO_STRING || targets[NEW].kind != REFERS_TO_STRING) return false;
    uint64_t hash = hash_without_line(targets[OLD].name);
    return hash && hash == hash_without_line(targets[NEW].name) && strcmp(targets[OLD].name, targets[NEW].name) != 0 &&
           strlen(targets[OLD].name) < MAX_STRING_BYTES;
}

/* Yields the kinds of noise, or 0 if there is more than noise. */
static unsigned compare_essences(noise_survey *survey, function_pair pair, uint32_t change) {
    const essence *old = &survey->essences[OLD], *new = &survey->essences[NEW];
    if (old->hash != new->hash || old->loose.count != new->loose.count) return 0;
    unsigned noise = (old->registers != new->registers ? EBM_NOISE_REGISTERS : 0) |
                     (old->frame != new->frame ? EBM_NOISE_FRAME : 0) |
                     (old->jumps != new->jumps ? EBM_NOISE_VENEERS : 0) |
                     (old->protections != new->protections ? EBM_NOISE_BRANCH_PROTECTION : 0);
    size_t first = survey->shifts.count;
    for (size_t i = 0; i < old->loose.count; i++) {
        const loose_item *a = &old->loose.items[i], *b = &new->loose.items[i];
        bool agrees = a->key == b->key;
        if (agrees && a->kind == LOOSE_REFERENCE && !references_agree(survey->diff, pair, a->to, b->to)) {
            agrees = only_line_differs(survey->diff, a, b);
            noise |= EBM_NOISE_LINES;
        }
        if (!agrees) {
            survey->shifts.count = first;
            return 0;
        }
        if (a->number == b->number) continue;
        noise |= a->kind == LOOSE_LINE ? EBM_NOISE_LINES : EBM_NOISE_OFFSETS;
        array_push(&survey->shifts, (number_shift){*a, (uint64_t)b->number - (uint64_t)a->number, change});
    }
    return noise;
}

/* A linker puts a jump over its veneers, which looks like a function that nothing names or calls. */
static bool is_lone_jump(const diff_side *side, uint32_t function) {
    const flow_graph *graph = &side->maker.graph;
    return !recovered_at(side->analysed, function)->is_sure && side->outlines[function].line_count == 1 &&
           graph->instructions.items->flow == FLOW_JUMP && !graph->effects.count;
}

bool noise_examine(noise_survey *survey, ebm_rating *rating, uint32_t change) {
    function_pair pair = {{(uint32_t)rating->change->old_function, (uint32_t)rating->change->new_function}};
    diff_side *sides = survey->diff->sides;
    if (rating->change->status != EBM_CHANGED) {
        unsigned side = rating->change->status == EBM_ADDED ? NEW : OLD;
        rating->noise = is_lone_jump(&sides[side], pair.functions[side]) ? EBM_NOISE_VENEERS : 0;
        return true;
    }
    if (is_too_large(&sides[OLD].maker.graph) || is_too_large(&sides[NEW].maker.graph)) return true;
    for (unsigned loosens_offsets = 0; loosens_offsets < 2 && !rating->noise; loosens_offsets++) {
        for (unsigned side = OLD; side < SIDES; side++)
            if (!essence_find(&survey->essences[side], &sides[side].maker, &sides[side].resolver, loosens_offsets))
                return false;
        rating->noise = compare_essences(survey, pair, change);
    }
    return !survey->shifts.failed;
}

/* Counts the different members of groups. */
typedef struct {
    map sizes, members;
} tally;

static void tally_add(tally *counts, uint64_t group, uint64_t member) {
    if (map_get(&counts->members, hash_pair(group, member)) != MAP_ABSENT) return;
    map_put(&counts->members, hash_pair(group, member), 0);
    map_put(&counts->sizes, group, map_get(&counts->sizes, group) + 1);
}

static uint32_t tally_size(const tally *counts, uint64_t group) {
    return map_get(&counts->sizes, group) + 1;
}

typedef struct {
    uint64_t numbers, functions, followers; /* that shift by this amount; and the functions where this number does */
} shift_groups;

static shift_groups groups_of(const number_shift *each) {
    uint64_t amount = hash_pair(each->amount, each->item.kind == LOOSE_LINE ? each->item.use : 0);
    return (shift_groups){amount, ~amount, hash_pair(amount, (uint64_t)each->item.number)};
}

static bool is_borne_out(const tally *counts, const number_shift *each) {
    shift_groups groups = groups_of(each);
    if (each->item.kind == LOOSE_LINE)
        return each->item.use == USE_IS_LINE || tally_size(counts, groups.numbers) >= LINES_OF_ARGUMENT;
    return tally_size(counts, groups.followers) >= FUNCTIONS_OF_FIELD &&
           tally_size(counts, groups.numbers) >= FIELDS_OF_STRUCTURE &&
           tally_size(counts, groups.functions) >= FUNCTIONS_OF_STRUCTURE;
}

bool noise_confirm(const noise_survey *survey, ebm_rating *ratings) {
    tally counts = {0};
    array_each (each, &survey->shifts) {
        shift_groups groups = groups_of(each);
        tally_add(&counts, groups.followers, each->change);
        /* A sum may be no field's address. */
        if (!each->item.use) continue;
        tally_add(&counts, groups.numbers, (uint64_t)each->item.number);
        tally_add(&counts, groups.functions, each->change);
    }
    array_each (each, &survey->shifts)
        if (!is_borne_out(&counts, each)) ratings[each->change].noise = 0;
    bool failed = counts.sizes.failed || counts.members.failed;
    map_free(&counts.sizes);
    map_free(&counts.members);
    return !failed;
}

void noise_free(noise_survey *survey) {
    for (unsigned side = OLD; side < SIDES; side++) array_free(&survey->essences[side].loose);
    array_free(&survey->shifts);
}
