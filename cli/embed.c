/* The command `embed`. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"

enum { SHOWN_DIMENSIONS = 4 };

/* Returns the cause of a failure, or NULL. */
static const char *read_lines(text_list *lines, FILE *stream) {
    char *line = NULL;
    size_t room = 0;
    ssize_t length;
    while ((length = getline(&line, &room, stream)) >= 0 && strlen(line) == (size_t)length) {
        if (length > 0 && line[length - 1] == '\n') length--;
        if (length > 0 && line[length - 1] == '\r') length--;
        text_list_add(lines, strndup(line, (size_t)length));
    }
    const char *cause = length >= 0 ? "is not text: it holds a zero byte" : feof(stream) ? NULL : strerror(errno);
    free(line);
    return cause;
}

static int embed_lines(ebm_vectors **vectors, ebm_context *context, const char *path) {
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *stream = is_stdin ? stdin : fopen(path, "re");
    text_list lines = {0};
    const char *cause = stream ? read_lines(&lines, stream) : strerror(errno);
    int exit_status = EXIT_FAILURE;
    ebm_error error;
    if (cause)
        report("%s: %s", is_stdin ? "standard input" : path, cause);
    else
        exit_status = report_failure(
            ebm_embed_text(vectors, context, (const char *const *)lines.items, lines.count, &error), &error);
    if (stream && !is_stdin) fclose(stream);
    text_list_free(&lines);
    return exit_status;
}

/* `program` is NULL for text, here and below. */
static void print_vectors_table(const ebm_vectors *vectors, const ebm_program *program) {
    static const column function_columns[] = {{"MEMBER", false}, {"ADDRESS", true}, {"VECTOR", false}, {"NAME", false}};
    static const column line_columns[] = {{"LINE", true}, {"VECTOR", false}};
    table rows = program ? TABLE_OF(function_columns) : TABLE_OF(line_columns);
    size_t dimensions = ebm_vectors_dimensions(vectors), count = 0;
    for (const float *vector; (vector = ebm_vectors_row(vectors, count)); count++) {
        const ebm_function *function = program ? ebm_program_function(program, count) : NULL;
        if (function) {
            table_text(&rows, function->member);
            table_address(&rows, function->address);
        } else {
            table_format(&rows, "%zu", count + 1);
        }
        char start[64] = "";
        for (size_t j = 0; j < SHOWN_DIMENSIONS && j < dimensions; j++)
            snprintf(start + strlen(start), sizeof start - strlen(start), "%+.4f ", (double)vector[j]);
        table_format(&rows, "%s...", start);
        if (function) table_name(&rows, function->name);
    }
    table_print(&rows);
    printf("%zu vector%s of %zu dimensions; --json and -o give them whole\n", count, plural(count), dimensions);
}

static int deliver(const ebm_vectors *vectors, const ebm_program *program, const arguments *given) {
    ebm_error error;
    ebm_status status = given->output ? ebm_vectors_save(vectors, given->output, &error) : EBM_OK;
    if (status != EBM_OK) return report_failure(status, &error);
    progress_clear();
    if (given->json)
        ebm_json_vectors(stdout, vectors, program);
    else if (!given->output)
        print_vectors_table(vectors, program);
    return EXIT_SUCCESS;
}

typedef struct {
    bool is_alone;
} embed_flags;

static const flag own_flags[] = {
    {"alone", NULL, NULL, offsetof(embed_flags, is_alone), "leave out the callees: embed only its own sentence", 0},
};

static int run(ebm_context *context, const arguments *given) {
    if (given->text && given->given & INPUT_FLAGS)
        return report_usage("embed", "--text cannot go with options that describe a binary");
    int exit_status = check_output(context, given, given->output, EBM_OUTPUT_VECTORS);
    if (exit_status != EXIT_SUCCESS) return exit_status;
    ebm_program *program = NULL;
    ebm_vectors *vectors = NULL;
    if (given->text) {
        exit_status = embed_lines(&vectors, context, given->operands[0]);
    } else {
        const embed_flags *own = given->own;
        ebm_error error;
        ebm_status status = ebm_program_open(&program, context, given->operands[0], &given->target, &error);
        if (status == EBM_OK)
            status = (own->is_alone ? ebm_embed_program_alone : ebm_embed_program)(&vectors, context, program, &error);
        exit_status = report_failure(status, &error);
    }
    if (exit_status == EXIT_SUCCESS) exit_status = deliver(vectors, program, given);
    ebm_vectors_free(vectors);
    ebm_program_close(program);
    return exit_status;
}

const command embed_command = {
    .name = "embed",
    .operands = "FILE",
    .summary = "print the model's vector for each function",
    .description =
        "Prints the model's unit vector for each function of FILE, from its sentence and those of its callees.\n"
        "-o writes them as a NumPy array of float32, a row for each function that 'ebm functions' lists.",
    .flags = INPUT_FLAGS | TAKES(FLAG_JSON) | TAKES(FLAG_TEXT) | TAKES(FLAG_OUTPUT) | TAKES(FLAG_SENTENCE) |
             TAKES(FLAG_DEVICE),
    .run = run,
    OWN_FLAGS(own_flags, embed_flags),
};
