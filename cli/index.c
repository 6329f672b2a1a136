/* The commands that fill and look after an index. */
#include <stdlib.h>

#include "output.h"

/* One bad file does not stop the others, but a bad index or model does. */
static int add_files(ebm_index *index, const arguments *given) {
    const ebm_add_options options = {given->library, given->version, given->target};
    ebm_add_counts counts = {0};
    ebm_error error;
    ebm_status status = ebm_index_add_all(index, (const char *const *)given->operands + 1, given->operand_count - 1,
                                          &options, &counts, &error);
    int exit_status = report_failure(status, &error);
    progress_clear();
    if (counts.added || counts.present)
        printf("Added %zu file%s with %zu function%s; %zu already indexed, %zu skipped\n", counts.added,
               plural(counts.added), counts.functions, plural(counts.functions), counts.present, counts.skipped);
    return exit_status;
}

static int run_index(ebm_context *context, const arguments *given) {
    if (given->operand_count > 2 && (given->target.functions || given->target.debug_file))
        return report_usage("index", "--functions and --debug-file describe a single FILE");
    ebm_index *index = NULL;
    ebm_error error;
    ebm_status status = ebm_index_open(&index, context, given->operands[0], true, &error);
    int exit_status = status == EBM_OK ? add_files(index, given) : report_failure(status, &error);
    ebm_index_close(index);
    return exit_status;
}

static void print_entry_json(void *user, const ebm_index_entry *entry) {
    (void)user;
    json_t *row = json_object();
    set_field(row, "library", text_json(entry->library));
    set_field(row, "version", text_json(entry->version));
    set_field(row, "file", text_json(entry->file));
    set_field(row, "functions", json_integer((json_int_t)entry->function_count));
    print_json(row, 0);
}

static void add_entry_row(void *user, const ebm_index_entry *entry) {
    table_text(user, entry->library);
    table_text(user, entry->version);
    table_format(user, "%zu", entry->function_count);
    table_text(user, entry->file);
}

static int run_list(ebm_context *context, const arguments *given) {
    static const column columns[] = {{"LIBRARY", false}, {"VERSION", false}, {"FUNCTIONS", true}, {"FILE", false}};
    table rows = TABLE_OF(columns);
    ebm_index *index = NULL;
    ebm_error error;
    ebm_status status = ebm_index_open(&index, context, given->operands[0], false, &error);
    if (status == EBM_OK) status = ebm_index_list(index, given->json ? print_entry_json : add_entry_row, &rows, &error);
    table_print(&rows);
    ebm_index_close(index);
    return report_failure(status, &error);
}

static int run_redo(ebm_context *context, const arguments *given) {
    ebm_index *index = NULL;
    ebm_error error;
    ebm_status status = ebm_index_open(&index, context, given->operands[0], false, &error);
    if (status == EBM_OK) status = ebm_index_redo(index, &error);
    ebm_index_close(index);
    return report_failure(status, &error);
}

const command index_command = {
    .name = "index",
    .operands = "DB FILE...",
    .summary = "add files or folders to an index",
    .description = "Adds each FILE to the index DB, and creates that if need be. A file goes in whole or not at all,\n"
                   "and adding it again changes nothing. In a folder, symbolic links and files that are not\n"
                   "binaries are skipped, each with a line that says why.",
    .least_operands = 2,
    .most_operands = SIZE_MAX,
    .flags = INPUT_FLAGS | TAKES(FLAG_LIBRARY) | TAKES(FLAG_VERSION) | TAKES(FLAG_DEVICE),
    .run = run_index,
};

const command db_list_command = {
    .name = "db list",
    .operands = "DB",
    .summary = "list the files in an index",
    .description = "Lists the files in the index DB, earliest first.",
    .least_operands = 1,
    .most_operands = 1,
    .flags = TAKES(FLAG_JSON),
    .run = run_list,
};

const command db_redo_command = {
    .name = "db redo",
    .operands = "DB",
    .summary = "make an index again, for another model",
    .description = "Analyses and embeds every file in the index DB again, with this version of ebm and the chosen\n"
                   "model. It needs no original file, and changes nothing unless it finishes.",
    .least_operands = 1,
    .most_operands = 1,
    .run = run_redo,
};
