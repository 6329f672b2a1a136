#include "cli.h"

static int run_unbuilt(ebm_context *context, const arguments *given) {
    (void)context;
    (void)given;
    return report_usage("", "this command is not built yet");
}

const command db_relabel_command = {
    .name = "db relabel", .operands = "DB", .summary = "", .description = "", .run = run_unbuilt};
const command db_remove_command = {
    .name = "db remove", .operands = "DB", .summary = "", .description = "", .run = run_unbuilt};
const command db_check_command = {
    .name = "db check", .operands = "DB", .summary = "", .description = "", .run = run_unbuilt};
const command db_copy_command = {
    .name = "db copy", .operands = "DB", .summary = "", .description = "", .run = run_unbuilt};
