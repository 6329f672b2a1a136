/* The command `eval`. */
#include <stdlib.h>
#include <string.h>

#include "output.h"

static bool parse_pools(void *field, const char *text) {
    unsigned *pools = memset(field, 0, EBM_MAX_POOLS * sizeof *pools);
    char *list = need(strdup(text)), *rest = list;
    bool is_sound = true;
    for (size_t i = 0; is_sound && rest; i++)
        is_sound =
            i < EBM_MAX_POOLS && whole_value.parse(&pools[i], strsep(&rest, ",")) && pools[i] > (i ? pools[i - 1] : 1);
    free(list);
    return is_sound;
}

static bool parse_evidence(void *field, const char *text) {
    unsigned bits = 0;
    char *list = need(strdup(text));
    for (char *rest = list; rest;) {
        const char *name = strsep(&rest, ",");
        unsigned evidence = 0;
        while (evidence < EBM_EVIDENCE_COUNT && strcmp(name, ebm_evidence_name(evidence)) != 0) evidence++;
        bits |= 1u << evidence;
    }
    free(list);
    *(unsigned *)field = bits;
    return bits < 1u << EBM_EVIDENCE_COUNT;
}

static bool parse_colour(void *field, const char *text) {
    *(bool *)field = strcmp(text, "setting") == 0;
    return *(bool *)field || strcmp(text, "function") == 0;
}

static const flag_kind pools_value = {"up to 8 rising sizes above 1, such as 100,1000", .parse = parse_pools},
                       evidence_value = {"some of model,anchors,full", .parse = parse_evidence},
                       colour_value = {"function or setting", .parse = parse_colour};

/* clang-format off */
static const flag eval_flags[] = {
    {"pairs", "LIST", &text_value, FIELD(eval.pairs), "kinds of pair, or SETTING:SETTING (default: every kind)", 0},
    {"projects", "LIST", &text_value, FIELD(eval.projects), "the projects to use (default: all)", 0},
    {"pools", "LIST", &pools_value, FIELD(eval.pools), "sizes of pool (default: 100,1000,10000)", 0},
    {"fill-pools", NULL, NULL, FIELD(eval.fill_pools), "fill a short pool with the reference's other functions", 0},
    {"queries", "N", &whole_value, FIELD(eval.queries), "the most queries for a pair (default: all)", 0},
    {"evidence", "LIST", &evidence_value, FIELD(eval.evidence), "what to rank by (default: model,anchors,full)", 0},
    {"seed", "N", &whole_value, FIELD(eval.seed), "seeds the draws and the map", 0},
    {"vectors", "DIR", &text_value, FIELD(eval.vectors), "score DIR/PROJECT-SETTING.npy in place of a model", 0},
    {"list-sentences", NULL, NULL, FIELD(sentences), "with --json: list what --vectors needs embedded", 0},
    {"map", "FILE", &text_value, FIELD(eval.map), "draw the vectors as a t-SNE map in SVG", 0},
    {"colour", "BY", &colour_value, FIELD(eval.colour_by_setting), "colour it by function (the default) or setting", 0},
};
/* clang-format on */

static void print_row_json(void *user, const ebm_eval_row *row) {
    (void)user;
    progress_clear();
    ebm_json_eval_row(stdout, row);
}

/* A table for each kind and pool. The mean ends it. */
static void print_row_table(void *user, const ebm_eval_row *row) {
    table *rows = user;
    table_text(rows, row->query ? row->query : "mean");
    table_text(rows, row->reference);
    table_format(rows, "%zu", row->queries);
    table_format(rows, "%zu", row->undiscovered);
    if (row->query)
        table_format(rows, "%zu", row->pool);
    else
        table_text(rows, NULL);
    for (unsigned i = 0; i < EBM_EVIDENCE_COUNT; i++) {
        const ebm_figures *figures = &row->figures[i];
        if (row->evidence & 1u << i)
            table_format(rows, "%.3f %.3f %.3f", figures->mrr, figures->recall_at_1, figures->recall_at_10);
        else
            table_text(rows, NULL);
    }
    if (row->query) return;
    progress_clear();
    if (strcmp(row->kind, "other") == 0)
        fputs("Other pairs", stdout);
    else
        printf("Cross-%s", row->kind);
    if (row->pool < row->pool_wanted)
        printf(", too few functions for a pool of %zu: POOL is the size used\n", row->pool_wanted);
    else
        printf(", pool of %zu\n", row->pool_wanted);
    table_print(rows);
    putchar('\n');
    *rows = (table){.columns = rows->columns, .column_count = rows->column_count};
}

static void print_build_json(void *user, const ebm_eval_build *build) {
    (void)user;
    progress_clear();
    ebm_json_eval_build(stdout, build);
}

static int list_sentences(ebm_context *context, const arguments *given) {
    if (!given->json) return report_usage("eval", "--list-sentences needs --json");
    if (given->eval.vectors) return report_usage("eval", "--list-sentences cannot go with --vectors");
    ebm_error error;
    ebm_status status = ebm_eval_sentences(context, given->operands[0], &given->eval, print_build_json, NULL, &error);
    return report_failure(status, &error);
}

static int run(ebm_context *context, const arguments *given) {
    static const column columns[] = {
        {"QUERY", false},
        {"REFERENCE", false},
        {"QUERIES", true},
        {"UNDISCOVERED", true},
        {"POOL", true},
        {"MODEL MRR   R@1  R@10", true},
        {"ANCHORS MRR   R@1  R@10", true},
        {"FULL MRR   R@1  R@10", true},
    };
    if (given->sentences) return list_sentences(context, given);
    if (given->eval.vectors && (given->model || given->sentence))
        return report_usage("eval", "--vectors cannot go with --model or --sentence");
    if (given->eval.colour_by_setting && !given->eval.map) return report_usage("eval", "--colour needs --map");
    int refusal = check_output(context, given, given->eval.map, EBM_OUTPUT_MAP);
    if (refusal) return refusal;
    table rows = TABLE_OF(columns);
    ebm_error error;
    ebm_status status = ebm_evaluate(context, given->operands[0], &given->eval,
                                     given->json ? print_row_json : print_row_table, &rows, &error);
    return report_failure(status, &error);
}

const command eval_command = {
    .name = "eval",
    .operands = "MANIFEST",
    .summary = "measure how well functions are found across builds",
    .description = "Seeks each function of one build in a pool from another, and prints MRR, Recall@1 and Recall@10\n"
                   "for the model alone, anchors alone and the full system. MANIFEST is as for 'ebm corpus', with a\n"
                   "further column, stripped: the copy of each file that is analysed. The kinds of pair are\n"
                   "optimisation, compiler, architecture and obfuscation. A LIST is comma-separated.",
    .flags = TAKES(FLAG_JSON) | TAKES(FLAG_SENTENCE) | TAKES(FLAG_DEVICE),
    .run = run,
    .own_flags = eval_flags,
    .own_flag_count = sizeof eval_flags / sizeof eval_flags[0],
};
