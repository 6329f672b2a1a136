/* The commands `name` and `match`, which differ only in where the known functions come from. */
#include <stdlib.h>

#include "hits.h"

typedef struct {
    unsigned format; /* one more than an ebm_export_format, or 0 */
    const char *output_elf, *html;
    bool explain, variables;
} match_options;

static const flag_kind format_value = {"ghidra, ida, binja, rizin, csv or header",
                                       .choices = {[1 + EBM_EXPORT_GHIDRA] = "ghidra",
                                                   [1 + EBM_EXPORT_IDA] = "ida",
                                                   [1 + EBM_EXPORT_BINJA] = "binja",
                                                   [1 + EBM_EXPORT_RIZIN] = "rizin",
                                                   [1 + EBM_EXPORT_CSV] = "csv",
                                                   [1 + EBM_EXPORT_HEADER] = "header"}};

static const flag match_flags[] = {
    {"format", "NAME", &format_value, offsetof(match_options, format),
     "print a script for ghidra, ida, binja or rizin, or csv, or a C header", 0},
    {"output-elf", "FILE", &text_value, offsetof(match_options, output_elf),
     "also write a copy of the file with the names and types in it", 0},
    {"explain", NULL, NULL, offsetof(match_options, explain), "show the evidence for each name, and the runner-up", 0},
    {"variables", NULL, NULL, offsetof(match_options, variables),
     "list the variables that get names, not the functions", 0},
    HTML_FLAG(offsetof(match_options, html)),
};

/* NULL for `name`. */
static const char *reference_of(const arguments *given) {
    return given->operand_count > 1 ? given->operands[0] : NULL;
}

static ebm_status deliver(const ebm_results *results, const ebm_reference *reference, const ebm_program *target,
                          const arguments *given, ebm_error *error) {
    const match_options *own = given->own;
    match_outcome outcome = {results, target, ebm_reference_has_labels(reference)};
    progress_clear();
    ebm_status status = own->output_elf ? ebm_export_elf(own->output_elf, results, target, error) : EBM_OK;
    if (status != EBM_OK) return status;
    if (own->format) return ebm_export(stdout, own->format - 1, results, target, error);
    if (own->variables && given->json) ebm_json_variables(stdout, results);
    if (own->variables && !given->json) print_variables(&outcome);
    if (own->variables) return EBM_OK;
    if (given->json) return ebm_json_matches(stdout, results, target, own->explain, error);
    if (own->explain)
        status = ebm_explain(results, target, print_explanation, &outcome, error);
    else
        print_matches(&outcome);
    if (status == EBM_OK) print_name_summary(&outcome, !reference_of(given));
    return status;
}

static int run_match(ebm_context *context, const arguments *given) {
    const match_options *own = given->own;
    const char *known = reference_of(given);
    if (own->format && (given->json || own->explain))
        return report_usage(known ? "match" : "name", "--format does not go with %s",
                            given->json ? "--json" : "--explain");
    if (own->variables && (own->format || own->explain))
        return report_usage(known ? "match" : "name", "--variables does not go with %s",
                            own->format ? "--format" : "--explain");
    int refusal = check_outputs(context, given, (ebm_output){own->html, EBM_OUTPUT_PAGE},
                                (ebm_output){own->output_elf, EBM_OUTPUT_ELF});
    if (refusal) return refusal;
    ebm_program *target = NULL;
    ebm_reference *reference = NULL;
    ebm_results *results = NULL;
    ebm_error error;
    /* The target goes first: it is not embedded yet, so a mistake in either file shows before the slow work. */
    ebm_status status = ebm_program_open(&target, context, given->operands[known != NULL], &given->target, &error);
    if (status == EBM_OK) status = ebm_reference_open(&reference, context, known, &given->reference, &error);
    if (status == EBM_OK)
        status = (known ? ebm_match : ebm_name)(&results, reference, target, given->min_confidence, &error);
    if (status == EBM_OK && own->html)
        status = ebm_page_of_matches(own->html, context, NULL, NULL, target, results, &error);
    if (status == EBM_OK) status = deliver(results, reference, target, given, &error);
    ebm_results_free(results);
    ebm_reference_close(reference);
    ebm_program_close(target);
    return report_failure(status, &error);
}

const command match_command = {
    .name = "match",
    .operands = "REFERENCE TARGET",
    .summary = "name TARGET's functions after those of REFERENCE",
    .description =
        "Names the functions of TARGET after those of REFERENCE: a binary with symbols, a folder or a\n"
        "package of them, or an index. The two may differ in CPU, compiler and optimisation. Only confident\n"
        "names are printed, and each reference function is used once. --arch, --base, --functions and\n"
        "--debug-file describe TARGET.",
    .flags = INPUT_FLAGS | REFERENCE_FLAGS | TAKES(FLAG_JSON) | TAKES(FLAG_MIN_CONFIDENCE),
    .run = run_match,
    OWN_FLAGS(match_flags, match_options),
};

const command name_command = {
    .name = "name",
    .operands = "FILE",
    .summary = "name FILE's functions, with no reference",
    .description =
        "Names every function of FILE that it can: by what the file states, by matches in the starter and in\n"
        "your own index, and by what the code shows, such as a system call. Only libraries that are present\n"
        "lend names. 'ebm learn' adds to your own index.",
    .flags = INPUT_FLAGS | TAKES(FLAG_JSON) | TAKES(FLAG_MIN_CONFIDENCE),
    .run = run_match,
    OWN_FLAGS(match_flags, match_options),
};
