/* Parses a command's options, and prints its help. */
#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum { MAX_COUNT = 1000, FIRST_LONG_CODE = 256, OPERAND_CODE = 1, PAGE_ALIGNMENT = 4096, LEAST_ALIGNMENT = 256 };

static bool parse_text(void *field, const char *text) {
    *(const char **)field = text;
    return text[0] != '\0';
}

static bool parse_arch(void *field, const char *text) {
    for (const char *name = ebm_cpu_names(); *name; name += *name == ' ') {
        size_t length = strcspn(name, " ");
        if (strlen(text) == length && strncmp(name, text, length) == 0) return parse_text(field, text);
        name += length;
    }
    return false;
}

/* Takes the reading that is aligned as a load address is, and fails if that does not settle it. A hexadecimal number
 * with many zeros, such as 80000000, is somewhat aligned in decimal too. */
static bool parse_base(void *field, const char *text) {
    ebm_typed_address typed;
    if (!ebm_parse_address(&typed, text)) return false;
    bool is_hex_aligned = typed.hex % LEAST_ALIGNMENT == 0, is_decimal_aligned = typed.decimal % LEAST_ALIGNMENT == 0;
    *(uint64_t *)field = is_hex_aligned ? typed.hex : typed.decimal;
    return typed.hex == typed.decimal || is_hex_aligned != is_decimal_aligned ||
           (typed.hex % PAGE_ALIGNMENT == 0 && typed.decimal % PAGE_ALIGNMENT != 0);
}

static bool parse_whole(void *field, const char *text) {
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    *(unsigned *)field = (unsigned)number;
    return isdigit((unsigned char)text[0]) && !*end && number <= UINT_MAX;
}

static bool parse_count(void *field, const char *text) {
    return parse_whole(field, text) && *(unsigned *)field >= 1 && *(unsigned *)field <= MAX_COUNT;
}

static bool parse_probability(void *field, const char *text) {
    char *end;
    float value = strtof(text, &end);
    *(float *)field = value;
    return end != text && !*end && value >= 0 && value <= 1;
}

static bool parse_value(const flag_kind *kind, void *field, const char *text) {
    for (unsigned i = 0; i < sizeof kind->choices / sizeof kind->choices[0]; i++)
        if (kind->choices[i] && strcmp(kind->choices[i], text) == 0) return memcpy(field, &i, sizeof i), true;
    return kind->parse && kind->parse(field, text);
}

const flag_kind text_value = {"a value that is not empty", .parse = parse_text},
                whole_value = {"a whole number", .parse = parse_whole};
static const flag_kind arch_value = {"one of ", .parse = parse_arch},
                       address_value = {"an address such as 0x8000000", .parse = parse_base},
                       count_value = {"a whole number from 1 to 1000", .parse = parse_count};
static const flag_kind
    sentence_value = {"default or paper",
                      .choices = {[EBM_SENTENCE_DEFAULT] = "default", [EBM_SENTENCE_PAPER] = "paper"}},
    device_value = {"cpu or cuda", .choices = {[EBM_DEVICE_CPU] = "cpu", [EBM_DEVICE_CUDA] = "cuda"}},
    precision_value = {"f32 or int8", .choices = {[EBM_PRECISION_F32] = "f32", [EBM_PRECISION_INT8] = "int8"}},
    probability_value = {"a number from 0 to 1", .parse = parse_probability};

/* clang-format off */
static const flag flags[FLAG_COUNT] = {
    [FLAG_MIN_CONFIDENCE] = {"min-confidence", "P", &probability_value, FIELD(min_confidence),
                             "give only names at least this likely to be right", 0},
    [FLAG_FUNCTION] = {"function", "F", &text_value, FIELD(function), "only this function, by name or address", 0},
    [FLAG_TOP] = {"top", "K", &count_value, FIELD(top), "candidates for each function (default: 5)", 0},
    [FLAG_LIBRARY] = {"library", "NAME", &text_value, FIELD(library), "their library (default: each file's stem)", 0},
    [FLAG_VERSION] = {"version", "V", &text_value, FIELD(version), "their version", 0},
    [FLAG_TEXT] = {"text", NULL, NULL, FIELD(text), "FILE holds a sentence on each line; - is standard input", 0},
    [FLAG_OUTPUT] = {"output", "FILE", &text_value, FIELD(output), "the file to write", 'o'},
    [FLAG_JSON] = {"json", NULL, NULL, FIELD(json), "print JSON Lines, not a table", 0},
    [FLAG_SENTENCES] = {"sentences", NULL, NULL, FIELD(sentences), "with --json: add what the model reads", 0},
    [FLAG_SENTENCE] = {"sentence", "KIND", &sentence_value, FIELD(sentence),
                       "default or paper (default: the one that --model was trained on)", 0},
    [FLAG_ARCH] = {"arch", "CPU", &arch_value, FIELD(target.arch),
                   "the CPU of a raw image, or the slice of a universal file", 0},
    [FLAG_BASE] = {"base", "ADDRESS", &address_value, FIELD(target.base), "the load address of a raw image", 0},
    [FLAG_MEMBER] = {"member", "PATH", &text_value, FIELD(target.member),
                     "the program in a container, or the archive member that holds a function", 0},
    [FLAG_FUNCTIONS] = {"functions", "FILE", &text_value, FIELD(target.functions),
                        "starts and names from nm, Ghidra or IDA; - is standard input", 0},
    [FLAG_DEBUG_FILE] = {"debug-file", "FILE", &text_value, FIELD(target.debug_file),
                         "names from a separate debug file", 0},
    [FLAG_REFERENCE_ARCH] = {"reference-arch", "CPU", &arch_value, FIELD(reference.arch), "--arch for REFERENCE", 0},
    [FLAG_REFERENCE_BASE] = {"reference-base", "ADDRESS", &address_value, FIELD(reference.base),
                             "--base for REFERENCE", 0},
    [FLAG_REFERENCE_MEMBER] = {"reference-member", "PATH", &text_value, FIELD(reference.member),
                               "--member for REFERENCE", 0},
    [FLAG_REFERENCE_FUNCTIONS] = {"reference-functions", "FILE", &text_value, FIELD(reference.functions),
                                  "--functions for REFERENCE", 0},
    [FLAG_REFERENCE_DEBUG_FILE] = {"reference-debug-file", "FILE", &text_value, FIELD(reference.debug_file),
                                   "--debug-file for REFERENCE", 0},
    [FLAG_DEVICE] = {"device", "NAME", &device_value, FIELD(device), "cpu (the default) or cuda", 0},
    [FLAG_MODEL] = {"model", "DIR", &text_value, FIELD(model), "a checkpoint to use in place of the built-in model", 0},
    [FLAG_PRECISION] = {"precision", "KIND", &precision_value, FIELD(precision),
                        "f32 or int8 (default: int8, or f32 with --model)", 0},
    [FLAG_THREADS] = {"threads", "N", &count_value, FIELD(threads), "threads to use (default: all processors)", 0},
    [FLAG_HELP] = {"help", NULL, NULL, FIELD(help), "print this help", 'h'},
};
/* clang-format on */

/* A command's own flags are numbered after the shared ones. */
static const flag *flag_at(const command *chosen, int id) {
    return id < FLAG_COUNT ? &flags[id] : &chosen->own_flags[id - FLAG_COUNT];
}

static int flag_count(const command *chosen) {
    return FLAG_COUNT + chosen->own_flag_count;
}

static bool takes(const command *chosen, int id) {
    if (id >= FLAG_COUNT) return true;
    if (id == FLAG_PRECISION) return !chosen->opens_own_device;
    return (chosen->flags | TAKES(FLAG_MODEL) | TAKES(FLAG_THREADS) | TAKES(FLAG_HELP)) & TAKES(id);
}

/* The shells' completion reads this line. */
static void print_formats(const flag_kind *kind) {
    fputs("Formats:", stdout);
    for (size_t i = 0; i < sizeof kind->choices / sizeof kind->choices[0]; i++)
        if (kind->choices[i]) printf(" %s", kind->choices[i]);
    putchar('\n');
}

void print_command_help(const command *chosen) {
    printf("Usage: ebm %s %s%s[options]\n\n%s\n\nOptions:\n", chosen->name, chosen->operands,
           chosen->operands[0] ? " " : "", chosen->description);
    for (int id = 0; id < flag_count(chosen); id++) {
        const flag *shown = flag_at(chosen, id);
        if (!takes(chosen, id)) continue;
        char letter[] = {'-', shown->letter, ',', ' ', '\0'}, spelling[64];
        snprintf(spelling, sizeof spelling, "%s--%s %s", shown->letter ? letter : "", shown->name,
                 shown->value ? shown->value : "");
        printf("  %-29s%s", spelling, shown->help);
        if (id == FLAG_MIN_CONFIDENCE) printf(" (default: %g)", (double)ebm_default_confidence());
        if (id >= FLAG_COUNT && chosen->print_default) chosen->print_default(shown);
        putchar('\n');
    }
    if (takes(chosen, FLAG_ARCH)) printf("\nCPUs: %s\n", ebm_cpu_names());
    for (int i = 0; i < chosen->own_flag_count; i++)
        if (strcmp(chosen->own_flags[i].name, "format") == 0) print_formats(chosen->own_flags[i].kind);
}

static int flag_of_code(const command *chosen, int code) {
    for (int id = 0; id < flag_count(chosen); id++)
        if (code == FIRST_LONG_CODE + id || code == flag_at(chosen, id)->letter) return id;
    return -1;
}

static int report_value(const command *chosen, const flag *found, const char *text) {
    ebm_typed_address typed;
    if (found->kind == &address_value && ebm_parse_address(&typed, text))
        return report_usage(chosen->name,
                            "--%s %s is ambiguous: write 0x%" PRIx64 " if it is hexadecimal, or 0x%" PRIx64
                            " if it is decimal",
                            found->name, text, typed.hex, typed.decimal);
    return report_usage(chosen->name, "--%s needs %s%s, not '%s'", found->name, found->kind->expected,
                        found->kind == &arch_value ? ebm_cpu_names() : "", text);
}

static bool is_standard_input(const char *path) {
    return path && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0);
}

static int apply_flag(arguments *out, const command *chosen, int code, const char *word) {
    if (code == ':') return report_usage(chosen->name, "%s needs a value", word);
    int id = flag_of_code(chosen, code);
    if (id < 0 && optopt > 0 && optopt < FIRST_LONG_CODE)
        return report_usage(chosen->name, "unknown option -%c", optopt);
    if (id < 0) return report_usage(chosen->name, "unknown option %s", word);
    const flag *found = flag_at(chosen, id);
    if (!takes(chosen, id)) return report_usage(chosen->name, "%s does not take --%s", chosen->name, found->name);
    void *field = (id >= FLAG_COUNT && out->own ? (char *)out->own : (char *)out) + found->offset;
    if (id < FLAG_COUNT) out->given |= TAKES(id);
    if (!found->kind)
        *(bool *)field = true;
    else if (!parse_value(found->kind, field, optarg))
        return report_value(chosen, found, optarg);
    return EXIT_SUCCESS;
}

static int check_operand_count(const arguments *given, const command *chosen) {
    size_t least = 0, most = 0;
    for (const char *word = chosen->operands; *word && *word != '-'; word += *word == ' ', most++) {
        least += *word != '[';
        word += strcspn(word, " ");
    }
    if (given->operand_count < least) return report_usage(chosen->name, "%s needs %s", chosen->name, chosen->operands);
    if (given->operand_count <= most || strstr(chosen->operands, "...")) return EXIT_SUCCESS;
    return report_usage(chosen->name, "unexpected argument '%s'", given->operands[most]);
}

int arguments_parse(arguments *out, const command *chosen, int argc, char **argv) {
    struct option options[FLAG_COUNT + MAX_OWN_FLAGS + 1] = {{0}};
    for (int id = 0; id < flag_count(chosen); id++) {
        const flag *each = flag_at(chosen, id);
        options[id] =
            (struct option){each->name, each->kind ? required_argument : no_argument, NULL, FIRST_LONG_CODE + id};
    }
    *out = (arguments){.operands = need(calloc((size_t)argc, sizeof *out->operands)), .top = 5, .min_confidence = -1};
    if (chosen->own_size) out->own = need(calloc(1, chosen->own_size));
    out->train = ebm_train_defaults();
    out->words = argv;
    out->word_count = argc;
    /* The leading '-' yields operands in place, so flags may follow them whatever the environment says. */
    for (int code; (code = getopt_long(argc, argv, "-:ho:", options, NULL)) != -1;) {
        if (code == OPERAND_CODE)
            out->operands[out->operand_count++] = optarg;
        else if (apply_flag(out, chosen, code, argv[optind - 1]) != EXIT_SUCCESS)
            return EXIT_USAGE;
    }
    while (optind < argc) out->operands[out->operand_count++] = argv[optind++];
    out->target.has_base = out->given & TAKES(FLAG_BASE);
    out->reference.has_base = out->given & TAKES(FLAG_REFERENCE_BASE);
    /* A list of functions depends on the model only through their sentences. */
    if (takes(chosen, FLAG_SENTENCES) && !out->sentences) out->model = NULL;
    if (out->help) return EXIT_SUCCESS;
    if (is_standard_input(out->target.functions) && is_standard_input(out->reference.functions))
        return report_usage(chosen->name, "--functions and --reference-functions cannot both read standard input");
    return check_operand_count(out, chosen);
}
