/* JSON Lines about what changed between builds, and about the files that have such a change. */
#include "export/json/writer.h"

static void put_address(json_writer *out, const char *key, const ebm_function *function) {
    if (function)
        json_put(out, "%s:%jx", key, function->address);
    else
        json_put(out, "%s:null", key);
}

static void put_instruction(json_writer *out, const char *key, const ebm_instruction *shown) {
    if (shown)
        json_put(out, "%s:{address:%jx text:%s note:%s}", key, shown->address, shown->text, shown->note);
    else
        json_put(out, "%s:null", key);
}

static void put_difference(void *out, const ebm_instruction *before, const ebm_instruction *after, bool differs) {
    if (!differs) return;
    json_put(out, "{");
    put_instruction(out, "old", before);
    put_instruction(out, "new", after);
    json_put(out, "}");
}

static void put_rating(json_writer *out, const ebm_rating *rating) {
    json_put(out, "score:%.3g new_checks:%zu new_calls:%zu new_strings:%zu folded:[", rating->score,
             (size_t)rating->new_checks, (size_t)rating->new_calls, (size_t)rating->new_strings);
    for (unsigned kind = 1; ebm_noise_name(kind); kind <<= 1)
        if (rating->noise & kind) json_put(out, "%s", ebm_noise_name(kind));
    json_put(out, "]");
}

/* `rating` may be NULL. */
static ebm_status write_change(FILE *stream, const ebm_program *before, const ebm_program *after, ebm_diff *diff,
                               const ebm_change *change, const ebm_rating *rating, bool with_instructions,
                               ebm_error *error) {
    const ebm_function *was = ebm_program_function(before, change->old_function),
                       *is = ebm_program_function(after, change->new_function);
    const char *old_name = was ? was->name : NULL;
    /* The line is held, so that a failure leaves none of it. */
    json_writer line = {0};
    json_put(&line, "{status:%s", ebm_change_name(change->status));
    put_address(&line, "old_address", was);
    put_address(&line, "new_address", is);
    json_put(&line, "name:%s old_member?%s new_member?%s", is && is->name ? is->name : old_name,
             was ? was->member : NULL, is ? is->member : NULL);
    if (rating && change->status != EBM_SAME) put_rating(&line, rating);
    ebm_status status = EBM_OK;
    if (change->status == EBM_CHANGED && with_instructions) {
        json_put(&line, "differences:[");
        status = ebm_diff_instructions(diff, change, put_difference, &line, error);
        json_put(&line, "]");
    }
    json_put(&line, "}\n");
    if (status == EBM_OK && line.held.failed) status = fail_memory(error);
    if (status == EBM_OK) json_put_held(&(json_writer){.stream = stream}, &line);
    array_free(&line.held);
    return status;
}

ebm_status ebm_json_change(FILE *stream, const ebm_program *before, const ebm_program *after, ebm_diff *diff,
                           const ebm_change *change, bool with_instructions, ebm_error *error) {
    return write_change(stream, before, after, diff, change, NULL, with_instructions, error);
}

ebm_status ebm_json_rating(FILE *stream, const ebm_program *before, const ebm_program *after, ebm_diff *diff,
                           const ebm_rating *rating, bool with_instructions, ebm_error *error) {
    return write_change(stream, before, after, diff, rating->change, rating, with_instructions, error);
}

void ebm_json_finding(void *stream, const ebm_finding *finding) {
    json_writer out = {.stream = stream};
    json_put(&out, "{file:%s slice?%s fix:%s file_verdict:%s file_reason:%s", finding->file, finding->slice,
             finding->fix, ebm_verdict_name(finding->file_verdict), finding->file_reason);
    put_address(&out, "address", finding->function);
    json_put(&out, "member?%s name:%s verdict:%s reason:%s presence:%s inlined:%d",
             finding->function ? finding->function->member : NULL, finding->name, ebm_verdict_name(finding->verdict),
             finding->reason, ebm_presence_name(finding->presence), finding->is_inlined);
    json_put(&out, "reference_address:%jx vulnerable_evidence:%.3g fixed_evidence:%.3g}\n", finding->changed->address,
             finding->vulnerable_evidence, finding->fixed_evidence);
}
