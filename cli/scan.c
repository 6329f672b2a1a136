#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"
#include "sarif.h"

enum { EVIDENCE_DIGITS = 3 };

typedef struct {
    const char *vulnerable, *fixed;
    unsigned fail_on; /* a bit for each verdict */
    bool sarif;
} scan_flags;

typedef struct {
    const scan_flags *chosen;
    bool json;
    table rows;
    json_t *results; /* for SARIF */
    size_t counts[EBM_FIXED + 1], missing_count;
} scan_output;

static void print_finding_json(const ebm_finding *finding) {
    json_t *row = json_object();
    set_field(row, "file", text_json(finding->file));
    set_field(row, "address", finding->function ? hex_json(finding->function->address) : json_null());
    if (finding->function && finding->function->member) set_field(row, "member", text_json(finding->function->member));
    set_field(row, "name", text_json(finding->name));
    set_field(row, "verdict", json_string(verdict_name(finding->verdict)));
    set_field(row, "reason", json_string(finding->reason));
    set_field(row, "inlined", json_boolean(finding->is_inlined));
    set_field(row, "reference_address", hex_json(finding->changed->address));
    set_field(row, "vulnerable_evidence", json_real(finding->vulnerable_evidence));
    set_field(row, "fixed_evidence", json_real(finding->fixed_evidence));
    print_json(row, EVIDENCE_DIGITS);
}

static void add_finding_row(table *rows, const ebm_finding *finding) {
    table_text(rows, verdict_name(finding->verdict));
    table_text(rows, finding->file);
    table_text(rows, finding->function->member);
    table_address(rows, finding->function->address);
    if (finding->name)
        table_name(rows, finding->name);
    else
        table_format(rows, "(0x%" PRIx64 " in the fixed build)", finding->changed->address);
    table_format(rows, "%s%s", finding->is_inlined ? "inlined; " : "", finding->reason);
}

static void take_finding(void *user, const ebm_finding *finding) {
    scan_output *out = user;
    out->counts[finding->verdict]++;
    out->missing_count += !finding->function;
    progress_clear();
    if (out->results)
        append_item(out->results, sarif_result(finding));
    else if (out->json)
        print_finding_json(finding);
    else if (finding->function)
        add_finding_row(&out->rows, finding);
}

static void finish_output(scan_output *out, bool is_complete) {
    progress_clear();
    table_print(&out->rows);
    if (out->results)
        sarif_print(out->results, is_complete);
    else if (!out->json && out->counts[EBM_VULNERABLE] + out->counts[EBM_FIXED] + out->counts[EBM_UNDETERMINED])
        printf("%zu vulnerable, %zu fixed, %zu undetermined, %zu not found\n", out->counts[EBM_VULNERABLE],
               out->counts[EBM_FIXED], out->counts[EBM_UNDETERMINED] - out->missing_count, out->missing_count);
}

/* One bad file does not stop the others. */
static int scan_files(ebm_fix *fix, const arguments *given) {
    static const column columns[] = {{"VERDICT", false}, {"FILE", false},     {"MEMBER", false},
                                     {"ADDRESS", true},  {"FUNCTION", false}, {"REASON", false}};
    const scan_flags *chosen = given->own;
    scan_output out = {chosen, given->json, TABLE_OF(columns), chosen->sarif ? need(json_array()) : NULL, {0}, 0};
    int exit_status = EXIT_SUCCESS;
    for (size_t i = 0; i < given->operand_count; i++) {
        ebm_error error;
        ebm_status status = ebm_scan(fix, given->operands[i], &given->target, take_finding, &out, &error);
        if (status == EBM_OK) continue;
        exit_status = report_failure(status, &error);
        if (!ebm_blames_input(status)) break;
    }
    finish_output(&out, exit_status == EXIT_SUCCESS);
    out.counts[EBM_UNDETERMINED] -= out.missing_count;
    for (ebm_verdict verdict = EBM_UNDETERMINED; verdict < EBM_FIXED; verdict++) {
        size_t count = out.counts[verdict];
        if (!(chosen->fail_on >> verdict & 1) || !count) continue;
        report("%zu function%s %s %s", count, plural(count), count == 1 ? "is" : "are", verdict_name(verdict));
        exit_status = EXIT_FAILURE;
    }
    return exit_status;
}

static int run_scan(ebm_context *context, const arguments *given) {
    const scan_flags *chosen = given->own;
    if (!chosen->vulnerable || !chosen->fixed) return report_usage("scan", "scan needs --vulnerable and --fixed");
    if (chosen->sarif && given->json) return report_usage("scan", "--json and --format sarif do not go together");
    if (given->operand_count > 1 && (given->target.functions || given->target.debug_file))
        return report_usage("scan", "--functions and --debug-file describe a single FILE");
    ebm_open_options shared = {
        .arch = given->reference.arch, .has_base = given->reference.has_base, .base = given->reference.base};
    ebm_program *vulnerable = NULL, *fixed = NULL;
    ebm_fix *fix = NULL;
    ebm_error error;
    ebm_status status = ebm_program_open(&vulnerable, context, chosen->vulnerable, &shared, &error);
    if (status == EBM_OK) status = ebm_program_open(&fixed, context, chosen->fixed, &given->reference, &error);
    if (status == EBM_OK) status = ebm_fix_learn(&fix, context, vulnerable, fixed, &error);
    int exit_status = status == EBM_OK ? scan_files(fix, given) : report_failure(status, &error);
    ebm_fix_free(fix);
    ebm_program_close(fixed);
    ebm_program_close(vulnerable);
    return exit_status;
}

static bool parse_fail_on(void *field, const char *text) {
    bool is_strict = strcmp(text, verdict_name(EBM_UNDETERMINED)) == 0;
    *(unsigned *)field = 1u << EBM_VULNERABLE | (unsigned)is_strict << EBM_UNDETERMINED;
    return is_strict || strcmp(text, verdict_name(EBM_VULNERABLE)) == 0;
}

static bool parse_format(void *field, const char *text) {
    return (*(bool *)field = strcmp(text, "sarif") == 0);
}

static const value_kind fail_on_value = {"vulnerable or undetermined", parse_fail_on},
                        format_value = {"sarif", parse_format};

static const flag own_flags[] = {
    {"vulnerable", "A", &text_value, offsetof(scan_flags, vulnerable), "a build from before the fix", 0},
    {"fixed", "B", &text_value, offsetof(scan_flags, fixed), "a build with the fix, made in the same way", 0},
    {"format", "NAME", &format_value, offsetof(scan_flags, sarif), "sarif: print SARIF 2.1.0, not a table", 0},
    {"fail-on", "VERDICT", &fail_on_value, offsetof(scan_flags, fail_on),
     "exit with 1 on vulnerable, or also on undetermined", 0},
};

const command scan_command = {
    .name = "scan",
    .operands = "FILE...",
    .summary = "tell whether files have a known fix",
    .description =
        "Learns which functions changed from the build --vulnerable to the build --fixed, finds them in each\n"
        "FILE or folder, and says for each: vulnerable, fixed or undetermined. FILE may be for any CPU.\n"
        "--reference-arch and --reference-base describe both builds. Otherwise REFERENCE is the fixed one.",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .flags = INPUT_FLAGS | REFERENCE_FLAGS | TAKES(FLAG_JSON),
    .run = run_scan,
    .own_flags = own_flags,
    .own_flag_count = sizeof own_flags / sizeof own_flags[0],
    .own_size = sizeof(scan_flags),
};
