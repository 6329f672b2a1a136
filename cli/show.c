/* The command `show`. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"

static void print_heading(const ebm_function *function) {
    name_buffer room;
    ebm_print_escaped(stdout, function->name ? display_name(&room, function->name) : "unnamed function");
    printf(" at 0x%" PRIx64, function->address);
    if (function->member) {
        fputs(" in ", stdout);
        ebm_print_escaped(stdout, function->member);
    }
    printf(": %" PRIu64 " byte%s, %" PRIu32 " block%s\n", function->size, plural(function->size), function->block_count,
           plural(function->block_count));
}

static void print_instruction(void *user, const ebm_instruction *instruction) {
    (void)user;
    printf("%s  0x%" PRIx64 "  ", instruction->starts_block ? "\n" : "", instruction->address);
    print_instruction_text(stdout, instruction);
}

static void print_item(const char *before, const char *text, const char *after) {
    printf("  %s", before);
    ebm_print_escaped(stdout, text);
    puts(after);
}

static void print_description(const ebm_program *program, const ebm_function *function) {
    name_buffer room;
    puts("\nSentence:");
    print_item("", function->sentence, "");
    if (function->string_count) puts("\nStrings:");
    for (size_t i = 0; i < function->string_count; i++) print_item("\"", function->strings[i], "\"");
    if (function->import_count) puts("\nImports:");
    for (size_t i = 0; i < function->import_count; i++) print_item("", display_name(&room, function->imports[i]), "");
    if (function->constant_count) puts("\nConstants:");
    for (size_t i = 0; i < function->constant_count; i++) printf("  0x%" PRIx64 "\n", function->constants[i]);
    if (function->callee_count) puts("\nCallees:");
    for (size_t i = 0; i < function->callee_count; i++) {
        const ebm_function *callee = ebm_program_function(program, function->callees[i]);
        printf("  0x%" PRIx64, callee->address);
        print_item("", display_name(&room, callee->name), "");
    }
}

static ebm_status show(const ebm_program *program, size_t number, ebm_error *error) {
    const ebm_function *function = ebm_program_function(program, number);
    progress_clear();
    print_heading(function);
    ebm_status status = ebm_program_disassemble(program, number, print_instruction, NULL, error);
    if (status == EBM_OK) print_description(program, function);
    return status;
}

/* `focus` is `wanted`, or NULL if the other functions are needed too. */
static ebm_status open_around(ebm_program **out, size_t *function, ebm_context *context, const char *path,
                              const char *wanted, const char *focus, const arguments *given, ebm_error *error) {
    ebm_open_options options = given->target;
    ebm_status status = ebm_program_open_around(out, context, path, focus, &options, error);
    if (status != EBM_NOT_FOUND || !options.member)
        return status == EBM_OK ? ebm_program_find(function, *out, wanted, NULL, error) : status;
    char *text = need(strdup(options.member)), *inner = text, *bracket = strchr(text, '(');
    options.member = NULL;
    if (bracket && text[strlen(text) - 1] == ')') {
        text[strlen(text) - 1] = '\0';
        *bracket = '\0';
        options.member = text;
        inner = bracket + 1;
    }
    status = ebm_program_open(out, context, path, &options, error);
    if (status == EBM_OK) status = ebm_program_find(function, *out, wanted, inner, error);
    free(text);
    return status;
}

ebm_status open_function(ebm_program **out, size_t *function, ebm_context *context, const char *path,
                         const char *wanted, const arguments *given, ebm_error *error) {
    return open_around(out, function, context, path, wanted, NULL, given, error);
}

static int run(ebm_context *context, const arguments *given) {
    ebm_program *program = NULL;
    const char *wanted = given->operands[1];
    size_t number;
    ebm_error error;
    ebm_status status = open_around(&program, &number, context, given->operands[0], wanted, wanted, given, &error);
    if (status == EBM_OK) status = show(program, number, &error);
    ebm_program_close(program);
    return report_failure(status, &error);
}

const command show_command = {
    .name = "show",
    .operands = "FILE FUNCTION",
    .summary = "print one function's disassembly, sentence and anchors",
    .description = "Prints one function's disassembly, the sentence that the model reads, and the strings, imports,\n"
                   "constants and callees that anchor it. FUNCTION is a name, mangled or not, or a hex address.",
    .flags = INPUT_FLAGS | TAKES(FLAG_SENTENCE),
    .run = run,
};
