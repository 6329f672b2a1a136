/* The command `diff`. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"

enum { CONTEXT_ROWS = 2 };

typedef struct {
    bool all, brief;
    const char *html;
} diff_flags;

typedef struct {
    const diff_flags *chosen;
    ebm_program *before, *after;
    ebm_diff *diff;
} compared_builds;

/* A change's two functions, of which one may be NULL. */
typedef struct {
    const ebm_function *before, *after;
    const char *name, *member;
} both_sides;

static both_sides sides_of(const compared_builds *builds, const ebm_change *change) {
    both_sides both = {ebm_program_function(builds->before, change->old_function),
                       ebm_program_function(builds->after, change->new_function), NULL, NULL};
    if (both.before) both.name = both.before->name, both.member = both.before->member;
    if (both.after && both.after->name) both.name = both.after->name;
    if (both.after && both.after->member) both.member = both.after->member;
    return both;
}

/* Text that waits until it is known where it goes. */
typedef struct {
    FILE *stream;
    char *text;
    size_t size;
} held_text;

static FILE *hold(held_text *held) {
    if (!held->stream) held->stream = need(open_memstream(&held->text, &held->size));
    return held->stream;
}

static void release(held_text *held, bool is_printed) {
    if (!held->stream) return;
    if (fclose(held->stream) != 0) need(NULL);
    if (is_printed) fputs(held->text, stdout);
    free(held->text);
    held->stream = NULL;
}

/* Differences are printed as diff -u does: the old lines, the new ones, and a few equal rows around them. */
typedef struct {
    held_text added, recent[CONTEXT_ROWS];
    size_t equal_count; /* since the last difference */
    bool has_differed;
} hunk_printer;

static void print_instruction(FILE *stream, char sign, const ebm_instruction *instruction) {
    char address[sizeof "0x" + 16];
    snprintf(address, sizeof address, "0x%" PRIx64, instruction->address);
    fprintf(stream, "%c %10s  ", sign, address);
    print_instruction_text(stream, instruction);
}

static void print_row(void *user, const ebm_instruction *before, const ebm_instruction *after, bool differs) {
    hunk_printer *printer = user;
    if (!differs) {
        held_text *oldest = &printer->recent[printer->equal_count % CONTEXT_ROWS];
        bool trails = printer->has_differed && printer->equal_count < CONTEXT_ROWS;
        release(&printer->added, true);
        release(oldest, false);
        print_instruction(trails ? stdout : hold(oldest), ' ', after ? after : before);
        printer->equal_count++;
        return;
    }
    if (printer->has_differed && printer->equal_count > 2 * CONTEXT_ROWS) puts("         ...");
    for (size_t i = 0; i < CONTEXT_ROWS; i++)
        release(&printer->recent[(printer->equal_count + i) % CONTEXT_ROWS], true);
    if (before) print_instruction(stdout, '-', before);
    if (after) print_instruction(hold(&printer->added), '+', after);
    printer->equal_count = 0;
    printer->has_differed = true;
}

static ebm_status print_hunks(const compared_builds *builds, const ebm_change *change, ebm_error *error) {
    both_sides both = sides_of(builds, change);
    name_buffer room;
    printf("@@ 0x%" PRIx64 " 0x%" PRIx64 " @@%s", both.before->address, both.after->address, both.name ? " " : "");
    if (both.name) ebm_print_escaped(stdout, display_name(&room, both.name));
    putchar('\n');
    hunk_printer printer = {0};
    ebm_status status = ebm_diff_instructions(builds->diff, change, print_row, &printer, error);
    release(&printer.added, true);
    for (size_t i = 0; i < CONTEXT_ROWS; i++) release(&printer.recent[i], false);
    putchar('\n');
    return status;
}

static bool is_shown(const compared_builds *builds, const ebm_rating *rating) {
    return builds->chosen->all || (rating->change->status != EBM_SAME && !rating->noise);
}

static void table_gain(table *rows, uint32_t count) {
    if (count)
        table_format(rows, "+%" PRIu32, count);
    else
        table_text(rows, NULL);
}

static void table_noise(table *rows, unsigned noise) {
    char kinds[128] = "", *end = kinds;
    for (unsigned kind = 1; ebm_noise_name(kind); kind <<= 1)
        if (noise & kind) end = stpcpy(stpcpy(end, end > kinds ? ", " : ""), ebm_noise_name(kind));
    table_text(rows, kinds);
}

static void print_folded(const compared_builds *builds) {
    size_t total = 0;
    const ebm_rating *rating;
    for (size_t i = 0; (rating = ebm_diff_rating(builds->diff, i)); i++) total += rating->noise != 0;
    if (!total) return;
    printf("%zu folded, with changes only to", total);
    const char *gap = " ";
    for (unsigned kind = 1; ebm_noise_name(kind); kind <<= 1) {
        size_t count = 0;
        for (size_t i = 0; (rating = ebm_diff_rating(builds->diff, i)); i++) count += (rating->noise & kind) != 0;
        if (!count) continue;
        printf("%s%s (%zu)", gap, ebm_noise_name(kind), count);
        gap = ", ";
    }
    puts(builds->chosen->all ? "" : "; --all lists them");
}

static void print_table(const compared_builds *builds) {
    static const column columns[] = {{"STATUS", false}, {"MEMBER", false}, {"OLD", true},
                                     {"NEW", true},     {"CHECKS", true},  {"CALLS", true},
                                     {"STRINGS", true}, {"FOLDED", false}, {"NAME", false}};
    table rows = TABLE_OF(columns);
    size_t counts[EBM_REMOVED + 1] = {0};
    const ebm_rating *rating;
    for (size_t i = 0; (rating = ebm_diff_rating(builds->diff, i)); i++) {
        const ebm_change *change = rating->change;
        counts[change->status]++;
        if (!is_shown(builds, rating)) continue;
        both_sides both = sides_of(builds, change);
        table_text(&rows, ebm_change_name(change->status));
        table_text(&rows, both.member);
        table_start(&rows, both.before, "-");
        table_start(&rows, both.after, "-");
        table_gain(&rows, rating->new_checks);
        table_gain(&rows, rating->new_calls);
        table_gain(&rows, rating->new_strings);
        table_noise(&rows, rating->noise);
        table_name(&rows, both.name);
    }
    table_print(&rows);
    print_folded(builds);
    printf("%zu changed, %zu added, %zu removed, %zu same\n", counts[EBM_CHANGED], counts[EBM_ADDED],
           counts[EBM_REMOVED], counts[EBM_SAME]);
}

static ebm_status print_changes(const compared_builds *builds, bool json, ebm_error *error) {
    ebm_status status = EBM_OK;
    const ebm_rating *rating;
    progress_clear();
    for (size_t i = 0; status == EBM_OK && (rating = ebm_diff_rating(builds->diff, i)); i++) {
        const ebm_change *change = rating->change;
        if (json && (change->status != EBM_SAME || builds->chosen->all))
            status = ebm_json_rating(stdout, builds->before, builds->after, builds->diff, rating,
                                     !builds->chosen->brief, error);
        else if (change->status == EBM_CHANGED && !builds->chosen->brief && is_shown(builds, rating))
            status = print_hunks(builds, change, error);
    }
    if (status == EBM_OK && !json) print_table(builds);
    return status;
}

static int run_diff(ebm_context *context, const arguments *given) {
    compared_builds builds = {.chosen = given->own};
    const char *html = builds.chosen->html;
    int refusal = check_output(context, given, html, EBM_OUTPUT_PAGE);
    if (refusal) return refusal;
    ebm_error error;
    ebm_open_options old = given->reference;
    if (!old.member) old.member = given->target.member;
    ebm_status status = ebm_program_open(&builds.before, context, given->operands[0], &old, &error);
    /* --member serves for both, unless OLD is a program by itself. */
    if (status == EBM_NOT_FOUND && !given->reference.member)
        status = ebm_program_open(&builds.before, context, given->operands[0], &given->reference, &error);
    if (status == EBM_OK) status = ebm_program_open(&builds.after, context, given->operands[1], &given->target, &error);
    if (status == EBM_OK) status = ebm_diff_programs(&builds.diff, context, builds.before, builds.after, &error);
    if (status == EBM_OK) status = ebm_diff_rank(builds.diff, &error);
    if (status == EBM_OK && html)
        status = ebm_page_of_diff(html, context, builds.before, builds.after, builds.diff, &error);
    if (status == EBM_OK) status = print_changes(&builds, given->json, &error);
    ebm_diff_free(builds.diff);
    ebm_program_close(builds.after);
    ebm_program_close(builds.before);
    return report_failure(status, &error);
}

static const flag own_flags[] = {
    {"all", NULL, NULL, offsetof(diff_flags, all), "also list the folded changes, and the functions that are the same",
     0},
    {"brief", NULL, NULL, offsetof(diff_flags, brief), "list the functions, without their instructions", 0},
    HTML_FLAG(offsetof(diff_flags, html)),
};

const command diff_command = {
    .name = "diff",
    .operands = "OLD NEW",
    .summary = "show what changed between two builds",
    .description = "Lists the functions that changed, were added or were removed between two builds for one CPU, with\n"
                   "the instructions that differ. Neither needs symbols. Code or data that only moved is no change.\n"
                   "Those with new checks, calls and strings come first. Changes that touch only line numbers,\n"
                   "registers, frames, offsets, veneers or branch protection are folded into a count.\n"
                   "OLD is the REFERENCE below; --arch, --base, --functions and --debug-file describe NEW.",
    .flags = INPUT_FLAGS | REFERENCE_FLAGS | TAKES(FLAG_JSON),
    .run = run_diff,
    OWN_FLAGS(own_flags, diff_flags),
};
