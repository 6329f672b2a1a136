/* JSON Lines about a model: its evaluation, its training and its kernels. */
#include "export/json/writer.h"

void ebm_json_eval_row(void *stream, const ebm_eval_row *row) {
    json_writer out = {.stream = stream};
    json_put(&out, "{kind:%s query:%s reference:%s pool_wanted:%zu pool:%zu queries:%zu undiscovered:%zu", row->kind,
             row->query, row->reference, row->pool_wanted, row->pool, row->queries, row->undiscovered);
    for (ebm_evidence i = 0; i < EBM_EVIDENCE_COUNT; i++)
        if (row->evidence & 1u << i)
            json_put(&out, "%s:{mrr:%.6g recall_at_1:%.6g recall_at_10:%.6g}", ebm_evidence_name(i),
                     row->figures[i].mrr, row->figures[i].recall_at_1, row->figures[i].recall_at_10);
    json_put(&out, "}\n");
}

void ebm_json_eval_build(void *stream, const ebm_eval_build *build) {
    json_writer out = {.stream = stream};
    json_put(&out, "{project:%s setting:%s sentences:[", build->project, build->setting);
    for (size_t i = 0; i < build->count; i++) json_put(&out, "%s", build->sentences[i]);
    json_put(&out, "]}\n");
}

void ebm_json_train_report(FILE *stream, const char *stage, const ebm_train_report *report) {
    json_writer out = {.stream = stream};
    json_put(&out, "{stage:%s step:%ju loss:%.6g tokens_per_second:%.6g seconds:%.6g seconds_left:%.6g", stage,
             report->step, report->loss, report->tokens_per_second, report->seconds, report->seconds_left);
    json_put(&out, "tokens:%ju paused:%d mrr:{", report->tokens, report->paused);
    for (size_t i = 0; i < report->validation_count; i++)
        json_put(&out, "%s:%.6g", report->validations[i].name, report->validations[i].mrr);
    json_put(&out, "}}\n");
}

void ebm_json_kernel_result(void *stream, const ebm_kernel_result *result) {
    json_put(&(json_writer){.stream = stream}, "{backend:%s kernel:%s difference:%.3g tolerance:%.3g passed:%d}\n",
             result->backend, result->kernel, result->difference, result->tolerance,
             result->difference <= result->tolerance);
}
