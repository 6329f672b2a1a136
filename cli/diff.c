#include "cli.h"

static int run_unbuilt(ebm_context *context, const arguments *given) {
    (void)context;
    (void)given;
    return report_usage("", "this command is not built yet");
}

const command diff_command = {
    .name = "diff", .operands = "OLD NEW", .summary = "", .description = "", .run = run_unbuilt};
