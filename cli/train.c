/* The command `train`. */
#include <math.h>
#include <stdlib.h>

#include "output.h"
#include "train.h"

enum { SECONDS_PER_LINE = 10 };

static bool parse_real(void *field, const char *text) {
    char *end;
    *(float *)field = strtof(text, &end);
    return end != text && !*end;
}

/* The library checks the ranges. */
static const flag_kind real = {"a number", .parse = parse_real};

/* clang-format off */
static const flag train_flags[] = {
    {"stage", "NAME", &text_value, FIELD(train.stage), "translation, mntp, cgte (the default) or infonce", 0},
    {"recipe", "FILE", &text_value, FIELD(recipe), "run several stages: a name and options on each line", 0},
    {"steps", "N", &whole_value, FIELD(train.steps), "stop after this many steps", 0},
    {"minutes", "M", &real, FIELD(train.minutes), "stop after this long", 0},
    {"pause", "M", &real, FIELD(train.pause_minutes), "save and exit after M minutes, for --resume to go on", 0},
    {"resume", NULL, NULL, FIELD(train.resume), "go on with the run in the output folder", 0},
    {"checkpoint-steps", "N", &whole_value, FIELD(train.checkpoint_steps), "save and validate this often; 0: at the end", 0},
    {"validation-pool", "N", &whole_value, FIELD(train.validation_pool), "functions to rank; 0: no validation", 0},
    {"dtype", "TYPE", &text_value, FIELD(train.dtype), "save weights as f16 (the default), bf16 or f32", 0},
    {"memory", "MB", &whole_value, FIELD(train.memory_mb), "keep activations up to this size", 0},
    {"f32", NULL, NULL, FIELD(train.f32_products), "never multiply in bfloat16", 0},
    {"seed", "N", &whole_value, FIELD(train.seed), "seeds the weights and the batches", 0},
    {"pairs", "N", &whole_value, FIELD(train.pairs), "pairs of builds in a batch", 0},
    {"projects", "N", &whole_value, FIELD(train.projects), "projects in a batch", 0},
    {"drop-words", "SHARE", &real, FIELD(train.drop_words), "distinct words left out of both sides", 0},
    {"drop-blocks", "SHARE", &real, FIELD(train.drop_blocks), "blocks left out of each side", 0},
    {"hide-imports", "SHARE", &real, FIELD(train.hide_imports), "pairs with no import names on one side", 0},
    {"temperature", "T", &real, FIELD(train.temperature), "of the contrastive loss", 0},
    {"learning-rate", "R", &real, FIELD(train.learning_rate), "at its peak (default: 0.003, or 0.0001 with --model)", 0},
    {"warmup", "SHARE", &real, FIELD(train.warmup), "of the budget, before the peak", 0},
    {"weight-decay", "D", &real, FIELD(train.weight_decay), "of the matrices", 0},
    {"bag-decay", "D", &real, FIELD(train.bag_decay), "the same, of the bag's rows", 0},
    {"clip", "NORM", &real, FIELD(train.clip), "the largest gradient; 0: no limit", 0},
    {"optimiser", "NAME", &text_value, FIELD(train.optimiser), "muon (the default) or adamw (default with --model)", 0},
    {"lora", "RANK", &whole_value, FIELD(train.lora_rank), "train adapters, and merge them when saving", 0},
    {"drop-layers", "N", &whole_value, FIELD(train.drop_layers), "leave out the last N layers of --model", 0},
    {"token-limit", "N", &whole_value, FIELD(train.token_limit), "sample longer sentences (default: 256, or --model's)", 0},
    {"causal", NULL, NULL, FIELD(train.causal), "let a token attend only to those before it", 0},
    {"layers", "N", &whole_value, FIELD(train.shape.layers), "shape: transformer layers", 0},
    {"width", "N", &whole_value, FIELD(train.shape.width), "shape: width of the hidden states", 0},
    {"mlp-width", "N", &whole_value, FIELD(train.shape.mlp_width), "shape: width of each layer's MLP", 0},
    {"heads", "N", &whole_value, FIELD(train.shape.heads), "shape: attention heads", 0},
    {"key-heads", "N", &whole_value, FIELD(train.shape.key_heads), "shape: key and value heads (default: --heads)", 0},
    {"vocabulary", "N", &whole_value, FIELD(train.shape.vocabulary), "shape: tokens to learn", 0},
    {"dimensions", "N", &whole_value, FIELD(train.shape.dimensions), "shape: of the vector; 0: no pooling head", 0},
    {"head-width", "N", &whole_value, FIELD(train.shape.head_width), "shape: width of the head's MLP", 0},
    {"word-buckets", "N", &whole_value, FIELD(train.shape.word_buckets), "shape: bag rows for rare words", 0},
    {"pair-buckets", "N", &whole_value, FIELD(train.shape.pair_buckets), "shape: bag rows for pairs of words", 0},
    {"no-max", NULL, NULL, FIELD(train.shape.no_max), "shape: no max pooling", 0},
    {"no-length", NULL, NULL, FIELD(train.shape.no_length), "shape: no length embedding", 0},
    {"no-bag", NULL, NULL, FIELD(train.shape.no_bag), "shape: no path over token counts", 0},
};
/* clang-format on */

static void print_default(const flag *shown) {
    const arguments defaults = {.train = ebm_train_defaults()};
    const void *field = (const char *)&defaults + shown->offset;
    double value = 0;
    if (shown->kind == &whole_value) value = *(const unsigned *)field;
    if (shown->kind == &real) value = *(const float *)field;
    if (value != 0) printf(" (default: %g)", value);
}

/* The steps since the last line. */
typedef struct {
    const char *stage;
    bool json;
    double loss, steps, printed_at;
} log_state;

static void print_line(const char *stage, const ebm_train_report *report) {
    unsigned long long step = report->step, left = (unsigned long long)report->seconds_left;
    const char *ending = report->paused ? "  saved and paused" : report->saved ? "  saved" : "";
    if (isnan(report->loss))
        printf("%s had finished, at step %llu\n", stage, step);
    else
        printf("%s step %6llu  loss %6.3f  %7.0f tokens/s  %llu:%02llu:%02llu left%s\n", stage, step, report->loss,
               report->tokens_per_second, left / 3600, left / 60 % 60, left % 60, ending);
    for (const ebm_validation *each = report->validations; each < report->validations + report->validation_count;
         each++)
        printf("  %-8s MRR %.3f in a pool of %zu\n", each->name, each->mrr, each->pool);
}

static bool print_report(void *user, const ebm_train_report *report) {
    log_state *log = user;
    log->loss += report->loss;
    log->steps++;
    if (!report->saved && report->seconds < log->printed_at + SECONDS_PER_LINE) return true;
    progress_clear();
    ebm_train_report mean = *report;
    mean.loss = log->loss / log->steps;
    if (log->json)
        ebm_json_train_report(stdout, log->stage, &mean);
    else
        print_line(log->stage, &mean);
    fflush(stdout);
    *log = (log_state){log->stage, log->json, .printed_at = report->seconds};
    return true;
}

ebm_train_options train_options(const arguments *given) {
    ebm_train_options options = given->train;
    options.corpus = given->operands[0];
    options.output = given->output;
    options.model = given->model;
    options.threads = given->threads;
    options.device = given->device;
    const char *local_rank = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
    if (local_rank) options.gpu = (unsigned)strtoul(local_rank, NULL, 10);
    options.report = print_report;
    return options;
}

int train_stage(ebm_train_options options, const ebm_team *team, bool json) {
    options.team = *team;
    log_state log = {.stage = options.stage, .json = json};
    ebm_observer observer = terminal_observer();
    observer.user = &log;
    ebm_error error;
    return report_failure(ebm_train(&options, &observer, &error), &error);
}

static int run(ebm_context *context, const arguments *given) {
    (void)context;
    if (!given->output) return report_usage("train", "train needs -o DIR");
    if (!given->recipe && !given->train.steps && given->train.minutes == 0)
        return report_usage("train", "train needs --steps, --minutes or --recipe");
    ebm_team team;
    int exit_status = team_join(&team);
    if (exit_status != EXIT_SUCCESS) return exit_status;
    exit_status = given->recipe ? recipe_run(given, &team) : train_stage(train_options(given), &team, given->json);
    if (exit_status == EXIT_SUCCESS) team_leave(&team);
    return exit_status;
}

const command train_command = {
    .name = "train",
    .operands = "CORPUS -o DIR",
    .summary = "train a model",
    .description = "Trains a model on a corpus that 'ebm corpus' wrote, for --steps or --minutes,\n"
                   "and leaves a checkpoint in DIR. It starts from scratch in the given shape, or from --model\n"
                   "in that checkpoint's shape. It prints the loss, and at each checkpoint the validation MRR.",
    .flags = TAKES(FLAG_OUTPUT) | TAKES(FLAG_JSON) | TAKES(FLAG_DEVICE),
    .opens_own_device = true,
    .run = run,
    .own_flags = train_flags,
    .own_flag_count = sizeof train_flags / sizeof train_flags[0],
    .print_default = print_default,
};
