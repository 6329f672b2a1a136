/* Lays hits out as tables. */
#include "hits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const column hit_columns[] = {
    {"MEMBER", false},  {"ADDRESS", true},  {"CONFIDENCE", true}, {"SIMILARITY", true}, {"ORIGIN", false},
    {"LIBRARY", false}, {"VERSION", false}, {"COPIES", true},     {"REFERENCE", true},  {"NAME", false}};

/* `function` is NULL on all but the first row of its hits. */
static void add_hit_row(table *rows, const ebm_function *function, const ebm_hit *hit, bool has_labels) {
    const ebm_source *source = hit->source_count ? hit->sources : &(ebm_source){0};
    table_text(rows, function ? function->member : NULL);
    table_start(rows, function, NULL);
    table_format(rows, "%.3f", (double)hit->confidence);
    table_format(rows, hit->source_count ? "%.3f" : "", (double)hit->similarity);
    table_text(rows, hit->origin == EBM_ORIGIN_MATCH ? NULL : ebm_origin_name(hit->origin));
    table_text(rows, has_labels ? source->library : NULL);
    table_text(rows, source->version);
    table_format(rows, has_labels && hit->source_count > 1 ? "%zu" : "", hit->source_count);
    table_format(rows, hit->source_count ? "0x%" PRIx64 : "", source->address);
    name_buffer room;
    char names[sizeof room.text];
    size_t length = (size_t)snprintf(names, sizeof names, "%s", display_name(&room, hit->name));
    for (size_t i = 0; i < hit->alternative_count && length < sizeof names; i++)
        length +=
            (size_t)snprintf(names + length, sizeof names - length, "%s%s%s", i ? ", " : "  (or ",
                             display_name(&room, hit->alternatives[i]), i + 1 < hit->alternative_count ? "" : ")");
    table_text(rows, hit->alternative_count ? names : display_name(&room, hit->name));
}

void print_matches(const match_outcome *outcome) {
    table rows = TABLE_OF(hit_columns);
    for (size_t i = 0; i < ebm_program_function_count(outcome->target); i++) {
        const ebm_hit *hit = ebm_results_hit(outcome->results, i, 0);
        if (hit) add_hit_row(&rows, ebm_program_function(outcome->target, i), hit, outcome->has_labels);
    }
    table_print(&rows);
}

void print_variables(const match_outcome *outcome) {
    static const column columns[] = {{"MEMBER", false},  {"ADDRESS", true},  {"SIZE", true},     {"CONFIDENCE", true},
                                     {"LIBRARY", false}, {"VERSION", false}, {"VARIABLE", false}};
    table rows = TABLE_OF(columns);
    size_t count = 0;
    for (const ebm_variable *each; (each = ebm_results_variable(outcome->results, count)); count++) {
        name_buffer room;
        const char *name = display_name(&room, each->name);
        table_text(&rows, each->member);
        table_format(&rows, "0x%" PRIx64, each->address);
        table_format(&rows, each->size ? "%" PRIu64 : "", each->size);
        table_format(&rows, "%.3f", (double)each->confidence);
        table_text(&rows, outcome->has_labels ? each->library : NULL);
        table_text(&rows, each->version);
        table_text(&rows, each->declaration && strcmp(name, each->name) == 0 ? each->declaration : name);
    }
    table_print(&rows);
    printf("Named %zu variable%s\n", count, plural(count));
}

typedef struct {
    const char *source, *version;
    size_t count;
} name_count;

static int compare_counts(const void *a, const void *b) {
    const name_count *left = a, *right = b;
    return left->count != right->count ? (left->count < right->count ? 1 : -1) : strcmp(left->source, right->source);
}

/* A library's version is that of the first of its builds to be listed, which is the closest. */
static void print_sources(const ebm_results *results, size_t function_count) {
    static const column columns[] = {{"NAMES", true}, {"FROM", false}, {"CLOSEST VERSION", false}};
    name_count *counts = need(calloc(function_count + 1, sizeof *counts));
    size_t used = 0;
    for (size_t i = 0; i < function_count; i++) {
        const ebm_hit *hit = ebm_results_hit(results, i, 0);
        if (!hit) continue;
        bool is_match = hit->origin == EBM_ORIGIN_MATCH;
        name_count own = {is_match ? hit->sources->library : ebm_origin_phrase(hit->origin),
                          is_match ? hit->sources->version : NULL, 0};
        name_count *same = counts;
        while (same < counts + used && strcmp(same->source, own.source) != 0) same++;
        if (same == counts + used) counts[used++] = own;
        same->count++;
    }
    qsort(counts, used, sizeof *counts, compare_counts);
    table rows = TABLE_OF(columns);
    for (size_t i = 0; i < used; i++) {
        table_format(&rows, "%zu", counts[i].count);
        table_text(&rows, counts[i].source);
        table_text(&rows, counts[i].version);
    }
    if (used) putchar('\n');
    table_print(&rows);
    free(counts);
}

void print_name_summary(const match_outcome *outcome, bool by_library) {
    size_t count = ebm_program_function_count(outcome->target), named = 0;
    for (size_t i = 0; i < count; i++) named += ebm_results_hit(outcome->results, i, 0) != NULL;
    if (by_library) print_sources(outcome->results, count);
    printf("Named %zu of %zu function%s\n", named, count, plural(count));
}

void print_candidates(const ebm_results *results, const ebm_program *target) {
    table rows = TABLE_OF(hit_columns);
    const ebm_hit *hit;
    for (size_t i = 0; i < ebm_program_function_count(target); i++)
        for (size_t rank = 0; (hit = ebm_results_hit(results, i, rank)); rank++)
            add_hit_row(&rows, rank == 0 ? ebm_program_function(target, i) : NULL, hit, true);
    if (!rows.cells.count) puts("No candidates");
    table_print(&rows);
}
