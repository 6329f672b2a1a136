/* Turns the files that a manifest lists into the trainer's input: a row for each named function. Names only tell
 * which rows are builds of one function, and leave as a hash. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/output.h"
#include "jobs/corpus/manifest.h"

typedef struct {
    const manifest_row *row;
    char *rows;
    size_t size, function_count;
    ebm_status status;
} corpus_file;

typedef struct {
    const char *path;
    unsigned sentence_version;
    ARRAY(corpus_file) files;
    const ebm_observer *observer;
    pthread_mutex_t lock; /* guards the observer and `done` */
    size_t done;
} corpus_job;

static ebm_status write_rows(corpus_file *file, const program *analysed, ebm_error *error) {
    FILE *stream = open_memstream(&file->rows, &file->size);
    if (!stream) return fail_memory(error);
    uint64_t *keys = function_keys(analysed);
    bool failed = !keys;
    for (size_t i = 0; !failed && i < analysed->function_count; i++) {
        const program_function *function = &analysed->functions[i];
        if (!keys[i]) continue;
        failed = fprintf(stream, "%s\t%s\t%s\t%016" PRIx64 "\t%" PRIu32 "\t%s\n", file->row->split, file->row->project,
                         file->row->setting, keys[i], function->profile.block_count, function->sentence) < 0;
        file->function_count++;
    }
    free(keys);
    return fclose(stream) != 0 || failed ? fail_memory(error) : EBM_OK;
}

static void pass_notice(void *user, const char *message) {
    corpus_job *job = user;
    pthread_mutex_lock(&job->lock);
    observer_notice(job->observer, "%s", message);
    pthread_mutex_unlock(&job->lock);
}

/* Files are many and small, so each is analysed on one thread. */
static ebm_status describe_file(corpus_file *file, corpus_job *job, ebm_error *error) {
    ebm_context own = {.observer = {.notice = pass_notice, .user = job, .cancel = job->observer->cancel}};
    TRY(pool_new(&own.workers, 1, error));
    pool_watch(own.workers, &own.observer);
    input source = {0};
    program *analysed = NULL;
    ebm_status status = input_read(&source, file->row->path, &own.observer, error);
    if (status == EBM_OK)
        status = context_analyse_as(&analysed, &own, &source,
                                    (analysis_options){.sentence_version = job->sentence_version}, error);
    if (status == EBM_OK) status = write_rows(file, analysed, error);
    program_free(analysed);
    input_free(&source);
    pool_free(own.workers);
    return status;
}

static void describe_task(void *context, size_t index, unsigned worker) {
    (void)worker;
    corpus_job *job = context;
    corpus_file *file = &job->files.items[index];
    ebm_error error;
    file->status = describe_file(file, job, &error);
    pthread_mutex_lock(&job->lock);
    if (ebm_blames_input(file->status)) observer_notice(job->observer, "skipped %s", error.message);
    observer_progress(job->observer, "describing files", ++job->done, job->files.count);
    pthread_mutex_unlock(&job->lock);
}

static ebm_status write_corpus(ebm_corpus_counts *counts, corpus_job *job, ebm_output output, ebm_error *error) {
    char header[64];
    size_t used = (size_t)snprintf(header, sizeof header, "#ebm-corpus 1 sentence %u\n", job->sentence_version),
           size = used;
    array_each (file, &job->files) {
        if (file->status == EBM_NO_MEMORY) return fail_memory(error);
        counts->files += file->status == EBM_OK;
        counts->skipped += file->status != EBM_OK;
        counts->functions += file->function_count;
        size += file->size;
    }
    if (!counts->functions) return fail(error, EBM_BAD_INPUT, "%s: lists no file with named functions", job->path);
    char *text = malloc(size);
    if (!text) return fail_memory(error);
    memcpy(text, header, used);
    array_each (file, &job->files) {
        if (file->size) memcpy(text + used, file->rows, file->size);
        used += file->size;
        free(file->rows);
        file->rows = NULL;
    }
    ebm_status status = output_write(output, text, size, DEFFILEMODE, error);
    free(text);
    return status;
}

static ebm_status list_files(corpus_job *job, const manifest *listed, ebm_error *error) {
    array_each (row, &listed->rows) {
        if (strcmp(row->split, "train") != 0 && strcmp(row->split, "validation") != 0)
            return fail(error, EBM_BAD_INPUT, "%s: the split of %s is '%s', not train or validation", job->path,
                        row->path, row->split);
        if (!array_push(&job->files, (corpus_file){.row = row})) return fail_memory(error);
    }
    return EBM_OK;
}

ebm_status ebm_corpus_write(ebm_corpus_counts *counts, ebm_context *context, const char *builds, const char *output,
                            ebm_error *error) {
    *counts = (ebm_corpus_counts){0};
    corpus_job job = {.path = builds, .observer = &context->observer, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(context_sentence_version(&job.sentence_version, context, error));
    manifest listed = {0};
    ebm_status status = manifest_read(&listed, builds, &context->observer, error);
    const ebm_output written = {output, EBM_OUTPUT_CORPUS};
    if (status == EBM_OK) status = manifest_check_output(&listed, builds, context, written, error);
    if (status == EBM_OK) status = list_files(&job, &listed, error);
    if (status == EBM_OK) status = pool_try(context->workers, job.files.count, describe_task, &job, error);
    if (status == EBM_OK) status = write_corpus(counts, &job, written, error);
    array_each (file, &job.files) free(file->rows);
    array_free(&job.files);
    manifest_free(&listed);
    return status;
}
