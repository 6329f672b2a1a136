/* Compares two programs, and lists their changes. */
#include "jobs/diff/comparison.h"

/* Real programs compare each byte of their data a few times at most. */
enum { COMPARISONS_PER_BYTE = 64, LEAST_ALLOWANCE = 1 << 24 };

bool outlines_agree(ebm_diff *diff, function_pair pair) {
    const outline *old = &diff->sides[OLD].outlines[pair.functions[OLD]];
    const outline *new = &diff->sides[NEW].outlines[pair.functions[NEW]];
    bool agrees = old->shape == new->shape && old->reference_count == new->reference_count;
    for (uint32_t i = 0; agrees && i < old->reference_count; i++)
        agrees = references_agree(diff, pair, old->references[i].to, new->references[i].to);
    return agrees;
}

static bool is_same(ebm_diff *diff, function_pair pair) {
    return diff->is_patched ? !diff->is_patched[pair.functions[OLD]] : outlines_agree(diff, pair);
}

static void list_changes(ebm_diff *diff) {
    for (uint32_t i = 0; i < diff->sides[OLD].analysed->function_count; i++) {
        if (observer_cancels(&diff->context->observer)) return;
        uint32_t partner = diff->sides[OLD].outlines[i].partner;
        if (partner == NO_FUNCTION)
            array_push(&diff->changes, (ebm_change){EBM_REMOVED, i, EBM_NO_FUNCTION});
        else
            array_push(&diff->changes,
                       (ebm_change){is_same(diff, (function_pair){{i, partner}}) ? EBM_SAME : EBM_CHANGED, i, partner});
    }
    for (size_t i = 0; i < diff->sides[NEW].analysed->function_count; i++)
        if (diff->sides[NEW].outlines[i].partner == NO_FUNCTION)
            array_push(&diff->changes, (ebm_change){EBM_ADDED, EBM_NO_FUNCTION, i});
}

float diff_rewritten(const ebm_diff *diff) {
    /* In a small program, a fix may well change most functions. */
    enum { FEWEST_REWRITTEN = 8 };
    size_t paired = FEWEST_REWRITTEN, reshaped = 0;
    array_each (change, &diff->changes) {
        paired += change->status <= EBM_CHANGED;
        reshaped += change->status == EBM_CHANGED && diff->sides[OLD].outlines[change->old_function].skeleton !=
                                                         diff->sides[NEW].outlines[change->new_function].skeleton;
    }
    return MIN((float)reshaped / (float)paired, reshaped < FEWEST_REWRITTEN ? MOST_REWRITTEN : 1);
}

bool diff_has_failed(const ebm_diff *diff) {
    return diff->compared.failed || diff->sides[OLD].resolver.string.failed || diff->sides[NEW].resolver.string.failed;
}

static ebm_status outline_sides(ebm_diff *diff, const program *const *analysed, ebm_error *error) {
    for (unsigned side = OLD; side < SIDES; side++) {
        observer_progress(&diff->context->observer, "comparing", side, SIDES);
        side_free(&diff->sides[side], pool_size(diff->context->workers));
        TRY(side_outline(&diff->sides[side], analysed[side], diff->is_patched, diff->context, error));
    }
    observer_progress(&diff->context->observer, "comparing", SIDES, SIDES);
    return EBM_OK;
}

static ebm_status outline_and_pair(ebm_diff *diff, const program *const *analysed, ebm_error *error) {
    diff->is_patched = calloc(analysed[OLD]->function_count + 1, sizeof *diff->is_patched);
    if (!diff->is_patched) return fail_memory(error);
    if (unmoved_find(diff->is_patched, analysed[OLD], analysed[NEW])) {
        bool is_paired;
        TRY(outline_sides(diff, analysed, error));
        if (!unmoved_pair(&is_paired, diff)) return fail_memory(error);
        if (is_paired) return EBM_OK;
    }
    free(diff->is_patched);
    diff->is_patched = NULL;
    TRY(outline_sides(diff, analysed, error));
    return pair_functions(diff, error);
}

static ebm_status compare(ebm_diff *diff, const program *const *analysed, const char *name, ebm_error *error) {
    for (unsigned side = OLD; side < SIDES; side++)
        array_each (segment, &analysed[side]->loaded.segments)
            if (segment->bytes) diff->allowance += COMPARISONS_PER_BYTE * segment->size;
    TRY(outline_and_pair(diff, analysed, error));
    if (!variables_place(diff)) return fail_memory(error);
    list_changes(diff);
    TRY(observer_check(&diff->context->observer, error));
    if (diff->changes.failed || diff_has_failed(diff)) return fail_memory(error);
    return diff->allowance ? EBM_OK
                           : fail(error, EBM_TOO_LARGE, "%s: has data that overlaps too much to be compared", name);
}

ebm_status diff_analysed(ebm_diff **out, ebm_context *context, const program *const *analysed, const char *name,
                         ebm_error *error) {
    ebm_diff *diff = calloc(1, sizeof *diff);
    if (!diff) return fail_memory(error);
    *diff = (ebm_diff){.context = context, .allowance = LEAST_ALLOWANCE};
    ebm_status status = compare(diff, analysed, name, error);
    if (status == EBM_OK)
        *out = diff;
    else
        ebm_diff_free(diff);
    return status;
}

ebm_status ebm_diff_programs(ebm_diff **out, ebm_context *context, const ebm_program *before, const ebm_program *after,
                             ebm_error *error) {
    const char *name = after->source.parts.items[0].name;
    cpu_kind old = before->analysed->loaded.cpu, new = after->analysed->loaded.cpu;
    if (old.family != new.family || old.pointer_size != new.pointer_size || old.big_endian != new.big_endian)
        return fail(error, EBM_BAD_INPUT, "%s: is for another CPU than %s, so every instruction differs", name,
                    before->source.parts.items[0].name);
    ebm_diff *diff = NULL;
    TRY(diff_analysed(&diff, context, (const program *[]){before->analysed, after->analysed}, name, error));
    ebm_status status = stripped_review(diff, (const ebm_program *[]){before, after}, error);
    if (status == EBM_OK)
        *out = diff;
    else
        ebm_diff_free(diff);
    return status;
}

void ebm_diff_free(ebm_diff *diff) {
    if (!diff) return;
    for (unsigned side = OLD; side < SIDES; side++) side_free(&diff->sides[side], pool_size(diff->context->workers));
    map_free(&diff->compared);
    map_free(&diff->misplaced);
    array_free(&diff->changes);
    array_free(&diff->absorbed);
    free(diff->is_patched);
    free(diff->ratings);
    free(diff);
}

const ebm_change *ebm_diff_change(const ebm_diff *diff, size_t index) {
    return index < diff->changes.count ? &diff->changes.items[index] : NULL;
}
