/* The page of a diff. A changed function's rows are the diff's own, and any other function is listed once. */
#include <pthread.h>
#include <string.h>

#include "export/html/page.h"
#include "jobs/diff/comparison.h"

/* Each status is the group of that number, and one more holds the changes that are only noise. */
enum { FOLDED = EBM_REMOVED + 1 };
static const char *const labels[] = {[EBM_SAME] = "same",
                                     [EBM_CHANGED] = "changed",
                                     [EBM_ADDED] = "added",
                                     [EBM_REMOVED] = "removed",
                                     [FOLDED] = "folded"};

typedef struct {
    ebm_diff *diff;
    pthread_mutex_t turn; /* a diff serves one thread at a time */
    const page_row *rows; /* in the order of its ratings */
} shared_diff;

typedef struct {
    const page_lines *plain; /* by side, with their callees named */
    map calls[2];            /* the plain lines that have a callee, by address */
    ARRAY(listing_line) lines[2];
    ARRAY(char) marks;
    arena *scratch;
} marked_listing;

static const char *keep(arena *scratch, const char *string) {
    return string ? arena_text(scratch, string, strlen(string)) : NULL;
}

static void add_line(marked_listing *laid, int side, const ebm_instruction *shown) {
    listing_line line = {.address = shown->address,
                         .starts_block = shown->starts_block,
                         .text = keep(laid->scratch, shown->text),
                         .note = keep(laid->scratch, shown->note)};
    uint32_t call = map_get(&laid->calls[side], shown->address);
    if (call != MAP_ABSENT) {
        line.callee = laid->plain[side].lines[call].callee;
        line.note = laid->plain[side].lines[call].note;
    }
    array_push(&laid->lines[side], line);
}

static void add_step(void *user, const ebm_instruction *before, const ebm_instruction *after, bool differs) {
    marked_listing *laid = user;
    if (before) add_line(laid, LEFT, before);
    if (after) add_line(laid, RIGHT, after);
    if (differs)
        array_push(&laid->marks, !before ? MARK_ADDED : !after ? MARK_REMOVED : MARK_CHANGED);
    else
        array_push(&laid->marks, !before ? MARK_RIGHT : !after ? MARK_LEFT : MARK_SAME);
}

static const char *mark_change(page_lines lines[2], const page_row *row, void *user, arena *scratch) {
    shared_diff *shared = user;
    marked_listing laid = {.plain = lines, .scratch = scratch};
    for (int side = LEFT; side <= RIGHT; side++)
        for (size_t i = 0; i < lines[side].count; i++)
            if (lines[side].lines[i].callee) map_put(&laid.calls[side], lines[side].lines[i].address, (uint32_t)i);
    const ebm_change *change = ebm_diff_rating(shared->diff, (size_t)(row - shared->rows))->change;
    pthread_mutex_lock(&shared->turn);
    bool failed = ebm_diff_instructions(shared->diff, change, add_step, &laid, NULL) != EBM_OK;
    pthread_mutex_unlock(&shared->turn);
    for (int side = LEFT; side <= RIGHT; side++) {
        lines[side].count = laid.lines[side].count;
        lines[side].lines = arena_copy(scratch, laid.lines[side].items, lines[side].count, sizeof *lines[side].lines);
        failed |= laid.lines[side].failed || laid.calls[side].failed;
        array_free(&laid.lines[side]);
        map_free(&laid.calls[side]);
    }
    const char *marks = array_push(&laid.marks, '\0') ? keep(scratch, laid.marks.items) : NULL;
    array_free(&laid.marks);
    return failed || laid.marks.failed || scratch->failed ? NULL : marks;
}

/* Gives each row its place on one side, LEFT first, and fills that side. Yields the side's file, or 0 if memory ran
 * out. */
static uint32_t place_side(page_side *sides, ebm_page *page, page_row *rows, int side, const ebm_program *build,
                           const ebm_diff *diff, arena *memory) {
    const program *analysed = build->analysed;
    uint32_t file = page_add_file(page, build->source.parts.items[0].name, analysed, NULL, NULL);
    uint32_t *row_of = arena_new(memory, analysed->function_count + 1, sizeof *row_of);
    if (!row_of) return 0;
    const ebm_rating *rating;
    for (uint32_t i = 0; (rating = ebm_diff_rating(diff, i)); i++) {
        const ebm_change *change = rating->change;
        size_t function = side == LEFT ? change->old_function : change->new_function;
        if (function == EBM_NO_FUNCTION) continue;
        rows[i].group = rating->noise ? FOLDED : change->status;
        rows[i].places[side] = page_place_of(file, analysed, function);
        if (analysed->functions[function].name) rows[i].name = analysed->functions[function].name;
        /* Several old functions may be pieces of one new one. */
        uint32_t partner = side == LEFT ? NO_FUNCTION : diff->sides[NEW].outlines[function].partner;
        if (partner == NO_FUNCTION || partner == change->old_function) row_of[function] = i;
    }
    array_each (piece, &diff->absorbed)
        if (side == RIGHT) row_of[piece->functions[NEW]] = sides[LEFT].row_of[piece->functions[OLD]];
    sides[side] = (page_side){analysed, rows, row_of};
    return file;
}

static ebm_status add_changes(ebm_page *page, const ebm_program *before, const ebm_program *after, ebm_diff *diff,
                              arena *memory, ebm_error *error) {
    TRY(output_spares_program(page_output(page), before, error));
    TRY(output_spares_program(page_output(page), after, error));
    TRY(ebm_diff_rank(diff, error));
    for (size_t i = 0; i < COUNT_OF(labels); i++) page_group(page, labels[i]);
    size_t count = 0, same_count = 0;
    for (const ebm_change *change; (change = ebm_diff_change(diff, count)); count++)
        same_count += change->status == EBM_SAME;
    page_row *rows = arena_new(memory, count + 1, sizeof *rows), **order = arena_new(memory, count + 1, sizeof *order);
    if (!rows || !order) return fail_memory(error);
    page_side sides[2];
    uint32_t left = place_side(sides, page, rows, LEFT, before, diff, memory);
    uint32_t right = left ? place_side(sides, page, rows, RIGHT, after, diff, memory) : 0;
    if (!right) return fail_memory(error);

    /* The differences go first, so they are the last to lack room. */
    page_row **same = order + count - same_count;
    for (size_t i = 0; i < count; i++) order[i] = &rows[i];
    shared_diff shared = {diff, PTHREAD_MUTEX_INITIALIZER, rows};
    TRY(chunks_add(page, order, count - same_count, sides, mark_change, &shared, error));
    TRY(chunks_add(page, same, same_count, (page_side[]){{0}, sides[RIGHT]}, NULL, NULL, error));
    page_add_view(page, json_pack("{sI sI}", "left", (json_int_t)left, "right", (json_int_t)right), rows, count);
    return EBM_OK;
}

ebm_status ebm_page_of_diff(const char *path, ebm_context *context, const ebm_program *before, const ebm_program *after,
                            ebm_diff *diff, ebm_error *error) {
    ebm_page *page;
    TRY(page_new(&page, context, path, "diff", error));
    arena memory = {0};
    ebm_status status = add_changes(page, before, after, diff, &memory, error);
    if (status == EBM_OK) status = ebm_page_save(page, error);
    arena_free(&memory);
    ebm_page_free(page);
    return status;
}
