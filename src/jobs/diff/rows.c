/* Lays the instructions of a pair of functions side by side. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "jobs/diff/align.h"
#include "jobs/diff/comparison.h"

typedef struct {
    line_maker *maker;
    ARRAY(uint64_t) keys;    /* of the lines that have one */
    ARRAY(uint32_t) indices; /* of those lines */
    size_t shown;            /* lines so far */
    uint64_t member_address;
} diff_column;

typedef struct {
    ebm_diff *diff;
    function_pair pair;
    bool is_same;   /* even if the two are cut up differently */
    bool is_subtle; /* it was patched in place, in nothing but what usually moves */
    diff_column columns[SIDES];
    uint32_t *partners; /* by old key */
    arena memory;
    ebm_row_visitor *visit;
    void *user;
} side_by_side;

static bool fill_column(side_by_side *page, unsigned side) {
    diff_column *own = &page->columns[side];
    diff_side *from = &page->diff->sides[side];
    uint32_t function = page->pair.functions[side];
    own->member_address = recovered_at(from->analysed, function)->address - from->analysed->functions[function].address;
    own->maker->texts = &page->memory;
    if (!lines_make(own->maker, function)) return false;
    array_each (line, &own->maker->lines) {
        if (!line->key) continue;
        outline_reference target = outline_reference_of(&from->resolver, line->reference, line->key);
        array_push(&own->keys, line->key ^ hash_pair(target.key, function_identity(page->diff, side, target.function)));
        array_push(&own->indices, (uint32_t)(line - own->maker->lines.items));
    }
    return !own->keys.failed && !own->indices.failed;
}

static const char *note_of(side_by_side *page, unsigned side, const code_line *line) {
    diff_side *from = &page->diff->sides[side];
    const diff_column *own = &page->columns[side];
    code_reference to = line->reference;
    char *note = NULL;
    int length = 0;
    uint64_t value;
    reference target = to.use > USE_BRANCH ? target_at(&from->resolver, to.address) : (reference){0};
    const image_segment *segment = image_segment_at(&from->analysed->loaded, to.address);
    const program_function *callee = &from->analysed->functions[target.function];
    if (to.use == USE_BRANCH && line->is_extra && to.address < own->indices.count)
        length = asprintf(&note, "case 0x%" PRIx64,
                          own->maker->lines.items[own->indices.items[to.address]].address - own->member_address);
    else if (target.kind == REFERS_TO_IMPORT || (target.kind == REFERS_TO_FUNCTION && callee->name))
        return target.name ? target.name : callee->name;
    else if (target.kind == REFERS_TO_FUNCTION)
        length = asprintf(&note, "function 0x%" PRIx64, callee->address);
    else if (target.kind && to.use == USE_ACCESS && segment->flags & SEGMENT_CONSTANT && to.size && to.size <= 8 &&
             image_read(&from->analysed->loaded, to.address, to.size, &value))
        length = asprintf(&note, "=0x%" PRIx64, value);
    else if (target.kind == REFERS_TO_STRING)
        length = asprintf(&note, "\"%s\"", target.name);
    else if (target.kind == REFERS_TO_DATA)
        length = asprintf(&note, "data 0x%" PRIx64, to.address - MIN(to.address, own->member_address));
    page->memory.failed |= length < 0;
    if (length <= 0) return NULL;
    const char *kept = arena_text(&page->memory, note, (size_t)length);
    free(note);
    return kept;
}

static bool are_equal(const ebm_instruction *old, const ebm_instruction *new) {
    return strcmp(old->text, new->text) == 0 && strcmp(old->note ? old->note : "", new->note ? new->note : "") == 0;
}

/* Shows the next line of either column, or of both. */
static void show_row(side_by_side *page, bool has_old, bool has_new, bool differs) {
    ebm_instruction shown[SIDES];
    const bool has[] = {has_old, has_new};
    bool is_extra = true;
    for (unsigned side = OLD; side < SIDES; side++) {
        diff_column *own = &page->columns[side];
        if (!has[side]) continue;
        const code_line *line = &own->maker->lines.items[own->shown++];
        shown[side] = (ebm_instruction){line->address - own->member_address, line->starts_block, line->text,
                                        note_of(page, side, line)};
        is_extra &= line->is_extra;
    }
    differs |= page->is_subtle && has_old && has_new && !are_equal(&shown[OLD], &shown[NEW]);
    differs &= !page->is_same;
    if (differs || !is_extra)
        page->visit(page->user, has_old ? &shown[OLD] : NULL, has_new ? &shown[NEW] : NULL, differs);
}

/* Shows the lines before `ends`, which have no counterparts. Those that only build addresses never differ. */
static void show_gap(side_by_side *page, const size_t *ends) {
    for (;;) {
        bool has[SIDES], builds[SIDES];
        for (unsigned side = OLD; side < SIDES; side++) {
            const diff_column *own = &page->columns[side];
            has[side] = own->shown < ends[side];
            builds[side] = has[side] && !own->maker->lines.items[own->shown].key;
        }
        if (!has[OLD] && !has[NEW]) return;
        if (builds[OLD] || builds[NEW])
            show_row(page, builds[OLD], builds[NEW], false);
        else
            show_row(page, has[OLD], has[NEW], true);
    }
}

/* Two branches agree if they land in the same gap between aligned lines, or on the line that ends it. */
static bool branches_agree(const side_by_side *page, uint64_t old_target, uint64_t new_target) {
    enum { MAX_GAP = 256 };
    size_t count = page->columns[OLD].keys.count, before = old_target, after = old_target;
    while (before && page->partners[before - 1] == UNALIGNED && old_target - before < MAX_GAP) before--;
    while (after < count && page->partners[after] == UNALIGNED && after - old_target < MAX_GAP) after++;
    return (!before || page->partners[before - 1] == UNALIGNED || new_target > page->partners[before - 1]) &&
           (after == count || new_target <= page->partners[after]);
}

static void show_all(side_by_side *page) {
    const diff_column *old = &page->columns[OLD], *new = &page->columns[NEW];
    for (size_t i = 0; i < old->keys.count; i++) {
        if (page->partners[i] == UNALIGNED) continue;
        const size_t next[] = {old->indices.items[i], new->indices.items[page->partners[i]]};
        code_reference from = old->maker->lines.items[next[OLD]].reference,
                       to = new->maker->lines.items[next[NEW]].reference;
        show_gap(page, next);
        show_row(page, true, true,
                 from.use == USE_BRANCH ? !branches_agree(page, from.address, to.address)
                                        : from.use && !references_agree(page->diff, page->pair, from, to));
    }
    show_gap(page, (size_t[]){old->maker->lines.count, new->maker->lines.count});
}

static bool lay_out(side_by_side *page) {
    const diff_column *old = &page->columns[OLD], *new = &page->columns[NEW];
    if (!fill_column(page, OLD) || !fill_column(page, NEW)) return false;
    page->partners = arena_new(&page->memory, old->keys.count + 1, sizeof *page->partners);
    if (!page->partners ||
        !align_keys(page->partners, old->keys.items, old->keys.count, new->keys.items, new->keys.count))
        return false;
    show_all(page);
    return !page->memory.failed;
}

ebm_status ebm_diff_instructions(ebm_diff *diff, const ebm_change *change, ebm_row_visitor *visit, void *user,
                                 ebm_error *error) {
    if (change->status == EBM_ADDED || change->status == EBM_REMOVED)
        return fail(error, EBM_BAD_ARGUMENT, "a function that was added or removed has nothing to be compared with");
    side_by_side page = {.diff = diff, .is_same = change->status == EBM_SAME, .visit = visit, .user = user};
    page.pair = (function_pair){{(uint32_t)change->old_function, (uint32_t)change->new_function}};
    page.is_subtle = diff->is_patched && outlines_agree(diff, page.pair);
    for (unsigned side = OLD; side < SIDES; side++) page.columns[side].maker = &diff->sides[side].maker;
    bool is_shown = lay_out(&page);
    for (unsigned side = OLD; side < SIDES; side++) {
        array_free(&page.columns[side].keys);
        array_free(&page.columns[side].indices);
        diff->sides[side].maker.texts = NULL;
    }
    arena_free(&page.memory);
    return is_shown ? EBM_OK : fail_memory(error);
}
