/* The command `scan`, and `learn --fix`. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"

enum { FORMAT_SARIF = 1, FORMAT_VEX };

typedef struct {
    fix_flags fix;
    unsigned fail_on; /* a bit for each verdict */
    unsigned format;
} scan_flags;

typedef struct {
    bool json;
    ebm_sarif *log;    /* or NULL */
    ebm_vex *document; /* or NULL */
    table rows;
    size_t counts[EBM_NOT_PRESENT + 1], unread_count; /* of the verdicts for a file and a fix */
    size_t folded_count; /* the undetermined functions of the last file, if it is decided */
} scan_output;

static const column columns[] = {{"VERDICT", false}, {"FIX", false},    {"FILE OR FUNCTION", false},
                                 {"SLICE", false},   {"MEMBER", false}, {"ADDRESS", true},
                                 {"REASON", false}};

static void add_blanks(table *rows, unsigned count) {
    while (count--) table_text(rows, NULL);
}

static void add_folded_row(scan_output *out) {
    if (!out->folded_count) return;
    table_format(&out->rows, "  %s", ebm_verdict_name(EBM_UNDETERMINED));
    add_blanks(&out->rows, 1);
    table_format(&out->rows, "  %zu more function%s", out->folded_count, plural(out->folded_count));
    add_blanks(&out->rows, 3);
    table_text(&out->rows, "--json says why");
    out->folded_count = 0;
}

static void add_file_row(table *rows, const ebm_finding *finding) {
    table_text(rows, ebm_verdict_name(finding->file_verdict));
    table_text(rows, finding->fix);
    table_text(rows, finding->file);
    table_text(rows, finding->slice);
    add_blanks(rows, 2);
    table_format(rows, "%s%s", finding->presence == EBM_UNREAD ? "not read: " : "", finding->file_reason);
}

static void add_function_row(table *rows, const ebm_finding *finding) {
    table_format(rows, "  %s", ebm_verdict_name(finding->verdict));
    add_blanks(rows, 1);
    if (finding->name)
        table_format(rows, "  %s", display_name(&(name_buffer){{0}}, finding->name));
    else
        table_format(rows, "  (0x%" PRIx64 " in the fixed build)", finding->changed->address);
    add_blanks(rows, 1);
    table_text(rows, finding->function ? finding->function->member : NULL);
    table_start(rows, finding->function, "-");
    table_format(rows, "%s%s", finding->is_inlined ? "inlined; " : "", finding->reason);
}

static void take_finding(void *user, const ebm_finding *finding) {
    scan_output *out = user;
    progress_clear();
    out->counts[finding->file_verdict] += finding->is_first;
    out->unread_count += finding->is_first && finding->presence == EBM_UNREAD;
    if (out->json) ebm_json_finding(stdout, finding);
    if (out->log) ebm_sarif_add(out->log, finding);
    if (out->document) ebm_vex_add(out->document, finding);
    if (!out->rows.columns || finding->file_verdict == EBM_NOT_PRESENT) return;
    if (finding->is_first) {
        add_folded_row(out);
        add_file_row(&out->rows, finding);
    }
    if (finding->verdict == EBM_UNDETERMINED && finding->file_verdict != EBM_UNDETERMINED)
        out->folded_count++;
    else if (finding->presence != EBM_UNREAD)
        add_function_row(&out->rows, finding);
}

static void print_table(scan_output *out) {
    const size_t *counts = out->counts;
    add_folded_row(out);
    table_print(&out->rows);
    if (!(counts[EBM_VULNERABLE] + counts[EBM_FIXED] + counts[EBM_UNDETERMINED] + counts[EBM_NOT_PRESENT])) return;
    printf("%zu vulnerable, %zu fixed, %zu undetermined, %zu not found", counts[EBM_VULNERABLE], counts[EBM_FIXED],
           counts[EBM_UNDETERMINED], counts[EBM_NOT_PRESENT]);
    if (out->unread_count) printf("; %zu of the undetermined could not be read", out->unread_count);
    putchar('\n');
}

/* Returns whether the verdicts pass. */
static bool apply_gate(const scan_output *out, unsigned fail_on) {
    bool passes = true;
    for (ebm_verdict verdict = EBM_UNDETERMINED; verdict < EBM_FIXED; verdict++) {
        size_t count = out->counts[verdict];
        if (!(fail_on >> verdict & 1) || !count) continue;
        report("%zu verdict%s %s %s", count, plural(count), count == 1 ? "is" : "are", ebm_verdict_name(verdict));
        passes = false;
    }
    return passes;
}

/* One bad file does not stop the others. */
static int scan_files(ebm_fixes *fixes, const arguments *given) {
    const scan_flags *chosen = given->own;
    scan_output out = {.json = given->json};
    ebm_error error;
    if (!chosen->format && !given->json) out.rows = TABLE_OF(columns);
    if (chosen->format == FORMAT_SARIF && ebm_sarif_new(&out.log, &error) != EBM_OK) need(NULL);
    if (chosen->format == FORMAT_VEX && ebm_vex_new(&out.document, &error) != EBM_OK) need(NULL);
    int exit_status = EXIT_SUCCESS;
    for (size_t i = 0; i < given->operand_count; i++) {
        ebm_status status = ebm_fixes_scan(fixes, given->operands[i], &given->target, take_finding, &out, &error);
        if (status == EBM_OK) continue;
        exit_status = report_failure(status, &error);
        if (!ebm_blames_input(status)) break;
    }
    progress_clear();
    if (out.rows.columns) print_table(&out);
    if (out.log && ebm_sarif_write(stdout, out.log, exit_status == EXIT_SUCCESS, &error) != EBM_OK) need(NULL);
    if (out.document && ebm_vex_write(stdout, out.document, &error) != EBM_OK) need(NULL);
    ebm_sarif_free(out.log);
    ebm_vex_free(out.document);
    return apply_gate(&out, chosen->fail_on) ? exit_status : EXIT_FAILURE;
}

static ebm_status learn_fix(ebm_fixes **out, ebm_context *context, const arguments *given, ebm_open_options open,
                            ebm_error *error) {
    const fix_flags *fix = given->own;
    return ebm_fixes_learn(out, context,
                           &(ebm_fix_options){fix->name, fix->vulnerable, fix->fixed, given->function, open}, error);
}

int keep_fix(ebm_context *context, const arguments *given) {
    const fix_flags *fix = given->own;
    if (!fix->name || !fix->vulnerable || !fix->fixed)
        return report_usage("learn", "a fix needs --fix, --vulnerable and --fixed");
    if (given->operand_count || given->library || given->version)
        return report_usage("learn", "--fix takes no FILE, --library or --version");
    ebm_fixes *fixes = NULL;
    ebm_error error;
    ebm_status status = learn_fix(&fixes, context, given, given->target, &error);
    if (status == EBM_OK) status = ebm_fixes_keep(fixes, &error);
    progress_clear();
    size_t count = fixes ? ebm_fixes_function_count(fixes) : 0;
    if (status == EBM_OK) printf("Kept %s, which changes %zu function%s\n", fix->name, count, plural(count));
    ebm_fixes_free(fixes);
    return report_failure(status, &error);
}

static int run_scan(ebm_context *context, const arguments *given) {
    const scan_flags *chosen = given->own;
    const fix_flags *fix = &chosen->fix;
    bool describes_builds = fix->vulnerable || fix->fixed || given->function || given->given & REFERENCE_FLAGS;
    if (describes_builds && !(fix->vulnerable && fix->fixed))
        return report_usage("scan", "a fix that is not kept needs --vulnerable and --fixed");
    if (chosen->format && given->json) return report_usage("scan", "--json and --format do not go together");
    if (given->operand_count > 1 && (given->target.functions || given->target.debug_file))
        return report_usage("scan", "--functions and --debug-file describe a single FILE");
    ebm_fixes *fixes = NULL;
    ebm_error error;
    ebm_status status = describes_builds ? learn_fix(&fixes, context, given, given->reference, &error)
                                         : ebm_fixes_open(&fixes, context, fix->name, &error);
    int exit_status = status == EBM_OK ? scan_files(fixes, given) : report_failure(status, &error);
    ebm_fixes_free(fixes);
    return exit_status;
}

static bool parse_fail_on(void *field, const char *text) {
    bool is_strict = strcmp(text, ebm_verdict_name(EBM_UNDETERMINED)) == 0;
    *(unsigned *)field = 1u << EBM_VULNERABLE | (unsigned)is_strict << EBM_UNDETERMINED;
    return is_strict || strcmp(text, ebm_verdict_name(EBM_VULNERABLE)) == 0;
}

static const flag_kind fail_on_value = {"vulnerable or undetermined", .parse = parse_fail_on},
                       format_value = {"sarif or vex", .choices = {[FORMAT_SARIF] = "sarif", [FORMAT_VEX] = "vex"}};

static const flag own_flags[] = {
    FIX_FLAGS,
    {"format", "NAME", &format_value, offsetof(scan_flags, format), "print sarif or CycloneDX vex, not a table", 0},
    {"fail-on", "VERDICT", &fail_on_value, offsetof(scan_flags, fail_on),
     "exit with 1 on vulnerable, or also on undetermined", 0},
};

const command scan_command = {
    .name = "scan",
    .operands = "FILE...",
    .summary = "tell whether files have known fixes",
    .description =
        "Says of each binary in each FILE, folder or image whether it is vulnerable, fixed or undetermined.\n"
        "It looks for all the fixes that 'learn --fix' has kept, for the one that --fix names, or for the one\n"
        "between --vulnerable and --fixed. FILE may be for any CPU. --function narrows that last fix to some\n"
        "functions, parted by commas. --reference-arch, --reference-base and --reference-member describe both\n"
        "of its builds. Otherwise REFERENCE is the fixed one.",
    .flags = INPUT_FLAGS | REFERENCE_FLAGS | TAKES(FLAG_FUNCTION) | TAKES(FLAG_JSON),
    .run = run_scan,
    OWN_FLAGS(own_flags, scan_flags),
};
