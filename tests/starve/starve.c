/* ebm-starve [--cancel] JOB FIRST SECOND [STEP] runs a job again and again, failing each of its allocations in turn, or
 * every STEP-th. Each run must say that memory ran out, or give the answer of a run that lacked nothing. With --cancel,
 * the job is cancelled at each allocation instead. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "allocator.h"
#include "ebm.h"

static const char index_path[] = "starved.db";
static const char *first, *second;
static ebm_context *warm; /* its model is loaded */
static bool cancels;
static volatile sig_atomic_t cancel;
static char answer[1 << 18];
static size_t answer_size;

/* Waiting for the disk would take most of the time. */
__attribute__((visibility("default"))) int fdatasync(int descriptor) { /* NOLINT(readability-inconsistent-*) */
    return descriptor < 0 ? -1 : 0;
}

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    va_list values;
    va_start(values, format);
    answer_size += (size_t)vsnprintf(answer + answer_size, sizeof answer - answer_size, format, values);
    va_end(values);
    if (answer_size >= sizeof answer) abort();
}

static void say_notice(void *user, const char *message) {
    (void)user;
    say("notice %s\n", message);
}

static const ebm_context_options options = {.threads = 1, .observer = {.notice = say_notice, .cancel = &cancel}};

static ebm_status load_model(ebm_error *error) {
    ebm_context *context = NULL;
    ebm_vectors *vectors = NULL;
    ebm_status status = ebm_context_new(&context, &options, error);
    if (status == EBM_OK) status = ebm_embed_text(&vectors, context, &first, 1, error);
    for (size_t i = 0; status == EBM_OK && i < ebm_vectors_dimensions(vectors); i++)
        say("%a\n", (double)ebm_vectors_row(vectors, 0)[i]);
    ebm_vectors_free(vectors);
    ebm_context_free(context);
    return status;
}

static ebm_status match_with(const char *known, ebm_error *error) {
    ebm_reference *reference = NULL;
    ebm_program *target = NULL;
    ebm_results *results = NULL;
    ebm_status status = ebm_reference_open(&reference, warm, known, NULL, error);
    if (status == EBM_OK) status = ebm_program_open(&target, warm, second, NULL, error);
    if (status == EBM_OK) status = (known ? ebm_match : ebm_name)(&results, reference, target, -1, error);
    for (size_t i = 0; status == EBM_OK && i < ebm_program_function_count(target); i++) {
        const ebm_hit *hit = ebm_results_hit(results, i, 0);
        if (hit)
            say("%" PRIx64 " %s %a %a %zu\n", ebm_program_function(target, i)->address, hit->name,
                (double)hit->similarity, (double)hit->confidence, hit->source_count);
        if (hit && hit->prototype) say("%s\n%s\n", hit->prototype, hit->source_file ? hit->source_file : "");
    }
    const ebm_variable *variable;
    for (size_t i = 0; status == EBM_OK && (variable = ebm_results_variable(results, i)); i++)
        say("%s\n", variable->declaration ? variable->declaration : variable->name);
    ebm_results_free(results);
    ebm_program_close(target);
    ebm_reference_close(reference);
    return status;
}

static ebm_status match(ebm_error *error) {
    return match_with(first, error);
}

/* FIRST is the starter. */
static ebm_status name(ebm_error *error) {
    return match_with(NULL, error);
}

static ebm_status add(ebm_error *error) {
    ebm_index *index = NULL;
    ebm_status status = ebm_index_open(&index, warm, index_path, true, error);
    if (status == EBM_OK) status = ebm_index_add(index, first, NULL, &(ebm_add_counts){0}, error);
    ebm_index_close(index);
    return status;
}

/* Whatever a failure left behind, adding the file again must make a whole index of it. */
static ebm_status use_index(ebm_status added, ebm_error *error) {
    ebm_status status = added == EBM_OK ? EBM_OK : add(error);
    if (status == EBM_OK) status = match_with(index_path, error);
    unlink(index_path);
    return status;
}

static void say_row(void *user, const ebm_instruction *before, const ebm_instruction *after, bool differs) {
    (void)user;
    say("%s|%s|%s|%d\n", before ? before->text : "", after ? after->text : "", after && after->note ? after->note : "",
        differs);
}

static ebm_status diff(ebm_error *error) {
    ebm_program *before = NULL, *after = NULL;
    ebm_diff *compared = NULL;
    ebm_status status = ebm_program_open(&before, warm, first, NULL, error);
    if (status == EBM_OK) status = ebm_program_open(&after, warm, second, NULL, error);
    if (status == EBM_OK) status = ebm_diff_programs(&compared, warm, before, after, error);
    const ebm_change *change;
    for (size_t i = 0; status == EBM_OK && (change = ebm_diff_change(compared, i)); i++) {
        say("%d %zu %zu\n", change->status, change->old_function, change->new_function);
        if (change->status == EBM_CHANGED) status = ebm_diff_instructions(compared, change, say_row, NULL, error);
    }
    ebm_diff_free(compared);
    ebm_program_close(after);
    ebm_program_close(before);
    return status;
}

static void say_finding(void *user, const ebm_finding *finding) {
    (void)user;
    say("%s %g %s\n", finding->name ? finding->name : "-", (double)finding->fixed_evidence,
        ebm_verdict_name(finding->file_verdict));
}

static ebm_status scan(ebm_error *error) {
    ebm_fixes *learned = NULL, *kept = NULL;
    ebm_status status = ebm_fixes_learn(&learned, warm, &(ebm_fix_options){"fix", first, second, NULL, {0}}, error);
    if (status == EBM_OK) status = ebm_fixes_keep(learned, error);
    if (status == EBM_OK) status = ebm_fixes_open(&kept, warm, NULL, error);
    if (status == EBM_OK) status = ebm_fixes_scan(kept, "target", NULL, say_finding, NULL, error);
    ebm_fixes_free(kept);
    ebm_fixes_free(learned);
    return status;
}

typedef struct {
    const char *name;
    ebm_status (*run)(ebm_error *error);
    /* Runs with all the memory that it wants, and gives the answer even after a failure. May be NULL. */
    ebm_status (*follow)(ebm_status status, ebm_error *error);
} job;

static const job jobs[] = {{"model", load_model, NULL}, {"match", match, NULL}, {"name", name, NULL},
                           {"index", add, use_index},   {"diff", diff, NULL},   {"scan", scan, NULL}};

/* A failure that leaves none leaves nothing to mend. */
static bool has_left_files(void) {
    return access(index_path, F_OK) == 0 || access("starved.db-wal", F_OK) == 0 ||
           access("starved.db-shm", F_OK) == 0 || access("starved.db-journal", F_OK) == 0;
}

/* Returns what is wrong, or NULL. With no `expected`, any answer is right. */
static const char *try(bool *was_starved, const job *chosen, long successes, const char *expected, ebm_error *error) {
    answer[answer_size = 0] = 0;
    allocator_fail_after(successes, cancels ? &cancel : NULL);
    ebm_status status = chosen->run(error);
    *was_starved = allocator_recover();
    cancel = 0;
    const char *fault =
        status == EBM_OK || (expected && status == (cancels ? EBM_CANCELLED : EBM_NO_MEMORY)) ? NULL : error->message;
    bool follows = chosen->follow && (status == EBM_OK || has_left_files());
    if (follows) status = chosen->follow(status, fault ? NULL : error);
    if (fault || (follows && status != EBM_OK)) return error->message;
    return status == EBM_OK && expected && strcmp(answer, expected) != 0 ? "another answer" : NULL;
}

int main(int count, char **words) {
    cancels = count > 1 && strcmp(words[1], "--cancel") == 0;
    count -= cancels;
    words += cancels;
    const job *chosen = NULL;
    for (size_t i = 0; count >= 4 && i < sizeof jobs / sizeof jobs[0]; i++)
        if (strcmp(jobs[i].name, words[1]) == 0) chosen = &jobs[i];
    ebm_vectors *vectors = NULL;
    if (!chosen || ebm_context_new(&warm, &options, NULL) || ebm_embed_text(&vectors, warm, &chosen->name, 1, NULL))
        return 2;
    ebm_vectors_free(vectors);
    first = words[2];
    second = words[3];
    if (chosen->run == name && setenv("EBM_STARTER", first, 1) != 0) return 2;
    static char expected[sizeof answer];
    ebm_error error;
    bool was_starved;
    const char *fault = try(&was_starved, chosen, -1, NULL, &error);
    fputs(fault ? fault : answer, stdout);
    memcpy(expected, answer, sizeof answer);
    long step = count > 4 ? strtol(words[4], NULL, 10) : 1, runs = 0, faults = fault != NULL;
    for (long successes = 0; was_starved; successes += step, runs++) {
        fault = try(&was_starved, chosen, successes, expected, &error);
        if (fault) fprintf(stderr, "allocation %ld: %s\n", successes, fault);
        faults += fault != NULL;
    }
    printf("%ld runs\n", runs);
    ebm_context_free(warm);
    return faults != 0;
}
