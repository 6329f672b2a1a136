/* The command `identify`. */
#include <stdlib.h>
#include <string.h>

#include "output.h"

typedef struct {
    unsigned cyclonedx;
    const char *html;
} identify_options;

typedef struct {
    bool json;
    ebm_cyclonedx *bill; /* or NULL */
    ebm_page *page;      /* or NULL */
    table rows;
    size_t file_count, component_count, unread_count;
    char *last_sliced; /* the universal file that was counted last, or NULL */
} identify_output;

static void add_note(table *rows, const ebm_component *component) {
    char *text = NULL;
    size_t size;
    FILE *stream = need(open_memstream(&text, &size));
    bool is_tied = component->fit == EBM_FIT_AMBIGUOUS;
    bool lists_best = is_tied || (!component->version && component->versions->version);
    if (lists_best) fputs(is_tied ? "; could be " : "; closest to ", stream);
    for (size_t i = 0; lists_best && i < component->version_count && component->versions[i].is_best; i++) {
        const char *version = component->versions[i].version;
        fprintf(stream, "%s%s", i ? " or " : "", version ? version : "-");
    }
    if (component->version_after) fprintf(stream, "; after %s", component->version_after);
    if (component->version_before) fprintf(stream, "; before %s", component->version_before);
    if (component->version_string) fprintf(stream, "; says \"%.60s\"", component->version_string);
    if (component->within) fprintf(stream, "; within %s", component->within);
    for (size_t i = 0; i < component->lookalike_count; i++)
        fprintf(stream, "%s%s", i ? ", " : "; also in ", component->lookalikes[i]);
    need(fclose(stream) == 0 ? text : NULL);
    table_text(rows, size ? text + strlen("; ") : NULL);
    free(text);
}

static void add_row(table *rows, const char *path, const char *slice, const ebm_component *component) {
    table_text(rows, path);
    table_text(rows, slice);
    table_text(rows, component->library);
    table_text(rows, component->version ? component->version : "-");
    table_text(rows, ebm_fit_name(component->fit));
    table_format(rows, "%.2f", (double)component->confidence);
    table_format(rows, "%.2f", (double)component->coverage);
    table_format(rows, "%zu", component->match_count);
    table_format(rows, "%zu", component->string_count);
    add_note(rows, component);
}

static void list_inventory(void *user, const char *path, const ebm_program *target, const ebm_inventory *inventory) {
    identify_output *list = user;
    const char *slice = ebm_inventory_slice(inventory);
    list->file_count += !slice || !list->last_sliced || strcmp(list->last_sliced, path) != 0;
    free(list->last_sliced);
    list->last_sliced = slice ? need(strdup(path)) : NULL;
    if (list->page) ebm_page_add(list->page, target, inventory);
    progress_clear();
    if (list->bill) ebm_cyclonedx_add(list->bill, path, inventory);
    if (list->json) ebm_json_inventory(stdout, path, target, inventory);
    if (list->bill || list->json) return;
    const ebm_component *component;
    for (size_t i = 0; (component = ebm_inventory_component(inventory, i)); i++, list->component_count++)
        add_row(&list->rows, path, slice, component);
}

static void list_unread(void *user, const ebm_unread *unread) {
    enum { FIGURE_COLUMNS = 7 };
    identify_output *list = user;
    list->unread_count++;
    if (list->page) ebm_page_add_unread(list->page, unread);
    progress_clear();
    if (list->bill) {
        ebm_cyclonedx_add_unread(list->bill, unread);
    } else if (list->json) {
        ebm_json_unread(stdout, unread);
    } else {
        table_text(&list->rows, unread->file);
        table_text(&list->rows, unread->slice);
        for (unsigned i = 0; i < FIGURE_COLUMNS; i++) table_text(&list->rows, "-");
        table_format(&list->rows, "not read: %s", unread->reason);
    }
}

static void print_summary(const identify_output *list) {
    printf("Found %zu component%s in %zu file%s", list->component_count, plural(list->component_count),
           list->file_count, plural(list->file_count));
    if (list->unread_count) printf("; %zu input%s could not be read", list->unread_count, plural(list->unread_count));
    putchar('\n');
}

/* The first of several operands is DB if it is an index, or is named like one: a missing one must not pass for a FILE.
 */
static const char *database_of(const arguments *given) {
    const char *first = given->operands[0], *ending = strrchr(first, '.');
    return ebm_is_index(first) || (given->operand_count > 1 && ending && strcmp(ending, ".db") == 0) ? first : NULL;
}

/* One bad file does not stop the others, but a bad index or model does. */
static int identify_files(identify_output *list, ebm_identifier *identifier, const arguments *given) {
    size_t first = database_of(given) != NULL;
    ebm_error error;
    ebm_identifier_on_unread(identifier, list_unread, list);
    ebm_status status = ebm_identify_paths(identifier, given->operands + first, given->operand_count - first,
                                           &given->target, given->min_confidence, list_inventory, list, &error);
    int exit_status = report_failure(status, &error);
    if (status != EBM_OK && !ebm_blames_input(status)) return exit_status;
    status = list->page && list->file_count + list->unread_count ? ebm_page_save(list->page, &error) : EBM_OK;
    return status == EBM_OK ? exit_status : report_failure(status, &error);
}

static int run_identify(ebm_context *context, const arguments *given) {
    static const column columns[] = {{"FILE", false},   {"SLICE", false},     {"LIBRARY", false}, {"VERSION", false},
                                     {"FIT", false},    {"CONFIDENCE", true}, {"COVERAGE", true}, {"FUNCTIONS", true},
                                     {"STRINGS", true}, {"NOTE", false}};
    const identify_options *own = given->own;
    if (own->cyclonedx && given->json) return report_usage("identify", "give --json or --format cyclonedx, not both");
    const char *database = database_of(given);
    size_t file_count = given->operand_count - (database != NULL);
    if (!file_count) return report_usage("identify", "identify needs FILE...");
    if (file_count > 1 && (given->target.functions || given->target.debug_file))
        return report_usage("identify", "--functions and --debug-file describe a single FILE");
    int refusal = check_output(context, given, own->html, EBM_OUTPUT_PAGE);
    if (refusal) return refusal;
    ebm_identifier *identifier = NULL;
    identify_output list = {.json = given->json, .rows = TABLE_OF(columns)};
    ebm_error error;
    ebm_status status = ebm_identifier_open(&identifier, context, database, &error);
    if (status == EBM_OK && own->html) status = ebm_page_new(&list.page, own->html, context, database, &error);
    if (status == EBM_OK && own->cyclonedx) status = ebm_cyclonedx_new(&list.bill, &error);
    int exit_status = status == EBM_OK ? identify_files(&list, identifier, given) : report_failure(status, &error);
    ebm_page_free(list.page);
    ebm_identifier_close(identifier);
    progress_clear();
    table_print(&list.rows);
    free(list.last_sliced);
    bool has_any = list.file_count || list.unread_count;
    status = has_any && list.bill ? ebm_cyclonedx_write(stdout, list.bill, &error) : EBM_OK;
    if (has_any && !list.bill && !list.json) print_summary(&list);
    ebm_cyclonedx_free(list.bill);
    return status == EBM_OK ? exit_status : report_failure(status, &error);
}

static const flag_kind format_value = {"cyclonedx", .choices = {[true] = "cyclonedx"}};
static const flag own_flags[] = {
    {"format", "NAME", &format_value, offsetof(identify_options, cyclonedx),
     "cyclonedx: print a CycloneDX 1.6 bill of materials", 0},
    HTML_FLAG(offsetof(identify_options, html)),
};

const command identify_command = {
    .name = "identify",
    .operands = "[DB] FILE...",
    .summary = "list the indexed libraries inside binaries",
    .description = "Lists the libraries of the index DB whose code is inside each FILE. A FILE may be a folder or a\n"
                   "firmware image. A version is given only if the file states it, or the code shows it. --json\n"
                   "adds the evidence. Without DB, it looks for those of the starter and your own index.",
    .flags = INPUT_FLAGS | TAKES(FLAG_MIN_CONFIDENCE) | TAKES(FLAG_JSON),
    .run = run_identify,
    OWN_FLAGS(own_flags, identify_options),
};
