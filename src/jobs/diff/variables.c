/* Variables mostly hold zeros, so their contents do not tell them apart. They are told by how they move: all the uses
 * of one variable must go to one place, and it must keep its distance from two neighbours that keep theirs. */
#include "jobs/diff/comparison.h"

typedef struct {
    uint64_t addresses[SIDES];
    uint32_t support;
    uint8_t use;
    bool is_outvoted;
} move;
typedef ARRAY(move) move_list;

static uint64_t shift_of(const move *each) {
    return each->addresses[NEW] - each->addresses[OLD];
}

static int compare_by(const move *a, const move *b, unsigned side) {
    if (a->addresses[side] != b->addresses[side]) return ORDER(a->addresses[side], b->addresses[side]);
    return a->use != b->use ? ORDER(a->use, b->use) : ORDER(a->addresses[!side], b->addresses[!side]);
}

static int compare_old(const void *a, const void *b) {
    return compare_by(a, b, OLD);
}

static int compare_new(const void *a, const void *b) {
    return compare_by(a, b, NEW);
}

static bool is_variable(const diff_side *side, code_reference to) {
    const image_segment *segment = image_segment_at(&side->analysed->loaded, to.address);
    return segment && !(segment->flags & (SEGMENT_CONSTANT | SEGMENT_METADATA)) && to.use != USE_LIMIT;
}

static void gather_moves(move_list *moves, const ebm_diff *diff) {
    for (size_t function = 0; function < diff->sides[OLD].analysed->function_count; function++) {
        const outline *old = &diff->sides[OLD].outlines[function];
        if (old->partner == NO_FUNCTION || old->is_twin) continue;
        const outline *new = &diff->sides[NEW].outlines[old->partner];
        for (uint32_t i = 0; old->shape == new->shape &&i < MIN(old->reference_count, new->reference_count); i++) {
            code_reference from = old->references[i].to, to = new->references[i].to;
            bool may_be_number = from.is_guess && from.use != USE_ACCESS && from.address == to.address;
            if (is_variable(&diff->sides[OLD], from) && is_variable(&diff->sides[NEW], to))
                array_push(moves, (move){{from.address, to.address}, may_be_number ? 1 : 2, from.use, false});
        }
    }
    array_sort(moves, compare_old);
    size_t kept = 0;
    array_each (each, moves) {
        if (kept && compare_old(each, &moves->items[kept - 1]) == 0)
            moves->items[kept - 1].support += each->support;
        else
            moves->items[kept++] = *each;
    }
    moves->count = kept;
}

/* Moving as a near neighbour does counts for more than any number of uses. */
static void credit_company(move_list *moves) {
    enum { NEAR = 3, CREDIT = 1 << 20 };
    for (size_t i = 0; i < moves->count; i++) {
        bool has_company = false;
        for (size_t other = i - MIN(i, NEAR); other < MIN(i + NEAR + 1, moves->count); other++)
            has_company |= other != i && shift_of(&moves->items[other]) == shift_of(&moves->items[i]);
        moves->items[i].support += has_company ? CREDIT : 0;
    }
}

/* The end of one array is the start of the next, so only uses of one kind are rivals. */
static void outvote(move_list *moves, unsigned side) {
    array_sort(moves, side == OLD ? compare_old : compare_new);
    for (size_t first = 0, end; first < moves->count; first = end) {
        const move *leader = &moves->items[first];
        uint32_t best = 0, winners = 0;
        for (end = first; end < moves->count && moves->items[end].addresses[side] == leader->addresses[side] &&
                          moves->items[end].use == leader->use;
             end++) {
            winners = moves->items[end].support > best ? 1 : winners + (moves->items[end].support == best);
            best = MAX(best, moves->items[end].support);
        }
        for (move *each = moves->items + first; each < moves->items + end; each++)
            each->is_outvoted |= each->support < best || (winners > 1 && shift_of(each));
    }
}

/* Without a neighbour in its segment, a variable is measured from that segment's edge. */
static move neighbour_of(const ebm_diff *diff, const move *each, const move *beside, bool is_after) {
    const image_segment *segments[SIDES];
    move edge = {0};
    for (unsigned side = OLD; side < SIDES; side++) {
        segments[side] = image_segment_at(&diff->sides[side].analysed->loaded, each->addresses[side]);
        edge.addresses[side] = segments[side]->address + (is_after ? segments[side]->size : 0);
    }
    return beside && beside->addresses[OLD] - segments[OLD]->address < segments[OLD]->size ? *beside : edge;
}

/* A variable may leave its neighbours if another takes its place. `taken` holds the new addresses. */
static bool has_strayed(const ebm_diff *diff, const move_list *moves, const map *taken, size_t index) {
    const move *each = &moves->items[index];
    move before = neighbour_of(diff, each, index ? each - 1 : NULL, false);
    move after = neighbour_of(diff, each, index + 1 < moves->count ? each + 1 : NULL, true);
    bool stays = each->addresses[NEW] >= before.addresses[NEW] && each->addresses[NEW] <= after.addresses[NEW];
    return each->use != USE_INDEXED && shift_of(&before) == shift_of(&after) && shift_of(each) != shift_of(&before) &&
           (stays || map_get(taken, each->addresses[OLD] + shift_of(&before)) == MAP_ABSENT);
}

bool variables_place(ebm_diff *diff) {
    move_list moves = {0};
    gather_moves(&moves, diff);
    credit_company(&moves);
    outvote(&moves, NEW);
    outvote(&moves, OLD);
    map taken = {0};
    array_each (each, &moves) map_put(&taken, each->addresses[NEW], 0);
    for (size_t i = 0; i < moves.count; i++)
        if (moves.items[i].is_outvoted || has_strayed(diff, &moves, &taken, i))
            map_put(&diff->misplaced, hash_pair(moves.items[i].addresses[OLD], moves.items[i].addresses[NEW]), 0);
    bool failed = moves.failed || taken.failed;
    array_free(&moves);
    map_free(&taken);
    return !failed && !diff->misplaced.failed;
}
