/* Turns the files that a manifest lists into the trainer's input: a row for each named function. Names only tell
 * which rows are builds of one function, and leave as a hash. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "api/objects.h"
#include "base/map.h"

#define MAX_MANIFEST_SIZE (UINT64_C(256) << 20)

enum { COLUMN_PATH, COLUMN_PROJECT, COLUMN_SETTING, COLUMN_SPLIT, COLUMN_COUNT };
static const char *const column_names[COLUMN_COUNT] = {"path", "project", "setting", "split"};

typedef struct {
    const char *cells[COLUMN_COUNT];
    char *rows;
    size_t size, function_count;
    ebm_status status;
} corpus_file;

typedef struct {
    const char *manifest;
    unsigned sentence_version;
    ARRAY(corpus_file) files;
    const ebm_observer *observer;
    pthread_mutex_t lock; /* guards the observer and `done` */
    size_t done;
} corpus_job;

static void find_columns(size_t *positions, char *header) {
    for (size_t column = 0; column < COLUMN_COUNT; column++) positions[column] = SIZE_MAX;
    const char *cell;
    for (size_t position = 0; (cell = strsep(&header, "\t")); position++)
        for (size_t column = 0; column < COLUMN_COUNT; column++)
            if (strcmp(cell, column_names[column]) == 0) positions[column] = position;
}

static corpus_file parse_row(char *line, const size_t *positions) {
    corpus_file file = {.cells[COLUMN_SPLIT] = "train"};
    const char *cell;
    for (size_t position = 0; (cell = strsep(&line, "\t")); position++)
        for (size_t column = 0; column < COLUMN_COUNT; column++)
            if (positions[column] == position && cell[0]) file.cells[column] = cell;
    return file;
}

static char *next_line(char **rest) {
    char *line = strsep(rest, "\n");
    if (line) line[strcspn(line, "\r")] = '\0';
    return line;
}

static ebm_status parse_manifest(corpus_job *job, char *text, ebm_error *error) {
    size_t positions[COLUMN_COUNT];
    find_columns(positions, next_line(&text));
    for (size_t column = 0; column < COLUMN_SPLIT; column++)
        if (positions[column] == SIZE_MAX)
            return fail(error, EBM_BAD_INPUT, "the header has no column called %s", column_names[column]);
    char *line;
    for (size_t number = 2; (line = next_line(&text)); number++) {
        if (!line[0]) continue;
        corpus_file file = parse_row(line, positions);
        for (size_t column = 0; column < COLUMN_COUNT; column++)
            if (!file.cells[column])
                return fail(error, EBM_BAD_INPUT, "line %zu has no %s", number, column_names[column]);
        if (!array_push(&job->files, file)) return fail_memory(error);
    }
    return EBM_OK;
}

/* The same in every build of a function, or 0 if it is unnamed or only a piece of one. */
static uint64_t function_key(const program_function *function) {
    static const char *const clone_suffixes[] = {".isra.", ".constprop.", ".lto_priv.", ".localalias", ".llvm."};
    const char *name = function->name;
    if (!name || strstr(name, ".part.") || strstr(name, ".cold")) return 0;
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(clone_suffixes); i++) {
        const char *suffix = strstr(name, clone_suffixes[i]);
        if (suffix) length = MIN(length, (size_t)(suffix - name));
    }
    /* A member's extension depends on the platform. */
    const char *member = function->member ? function->member : "", *extension = strrchr(member, '.');
    return hash_bytes(name, length, hash_bytes(member, extension ? (size_t)(extension - member) : strlen(member), 0));
}

static ebm_status write_rows(corpus_file *file, const program *analysed, ebm_error *error) {
    FILE *stream = open_memstream(&file->rows, &file->size);
    if (!stream) return fail_memory(error);
    map repeated = {0};
    for (size_t i = 0; i < analysed->function_count; i++) {
        uint64_t key = function_key(&analysed->functions[i]);
        map_put(&repeated, key, map_get(&repeated, key) != MAP_ABSENT);
    }
    bool failed = repeated.failed;
    for (size_t i = 0; i < analysed->function_count; i++) {
        const program_function *function = &analysed->functions[i];
        uint64_t key = function_key(function);
        if (!key || map_get(&repeated, key)) continue;
        failed |= fprintf(stream, "%s\t%s\t%s\t%016" PRIx64 "\t%" PRIu32 "\t%s\n", file->cells[COLUMN_SPLIT],
                          file->cells[COLUMN_PROJECT], file->cells[COLUMN_SETTING], key, function->profile.block_count,
                          function->sentence) < 0;
        file->function_count++;
    }
    map_free(&repeated);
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
    const char *listed = file->cells[COLUMN_PATH], *slash = strrchr(job->manifest, '/');
    int folder_length = slash && listed[0] != '/' ? (int)(slash + 1 - job->manifest) : 0;
    char *path;
    if (asprintf(&path, "%.*s%s", folder_length, job->manifest, listed) < 0) return fail_memory(error);
    const ebm_observer observer = {.notice = pass_notice, .user = job};
    input source = {0};
    pool *one_thread = NULL;
    program *analysed = NULL;
    ebm_status status = pool_new(&one_thread, 1, error);
    if (status == EBM_OK) status = input_read(&source, path, &observer, error);
    if (status == EBM_OK) status = program_analyse(&analysed, &source, one_thread, &observer, error);
    if (status == EBM_OK) {
        if (job->sentence_version == PAPER_SENTENCE_VERSION)
            status = program_use_paper_sentence(analysed, one_thread, error);
        if (status == EBM_OK) status = write_rows(file, analysed, error);
        program_free(analysed);
    }
    input_free(&source);
    pool_free(one_thread);
    free(path);
    return status;
}

static void describe_task(void *context, size_t index, unsigned worker) {
    (void)worker;
    corpus_job *job = context;
    corpus_file *file = &job->files.items[index];
    ebm_error error;
    file->status = describe_file(file, job, &error);
    pthread_mutex_lock(&job->lock);
    if (file->status != EBM_OK) observer_notice(job->observer, "skipped %s", error.message);
    observer_progress(job->observer, "describing files", ++job->done, job->files.count);
    pthread_mutex_unlock(&job->lock);
}

static ebm_status write_corpus(ebm_corpus_counts *counts, corpus_job *job, const char *output, ebm_error *error) {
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
    if (!counts->functions) return fail(error, EBM_BAD_INPUT, "%s: lists no file with named functions", job->manifest);
    char *text = malloc(size);
    if (!text) return fail_memory(error);
    memcpy(text, header, used);
    array_each (file, &job->files) {
        if (file->size) memcpy(text + used, file->rows, file->size);
        used += file->size;
        free(file->rows);
        file->rows = NULL;
    }
    ebm_status status = file_write(output, text, size, error);
    if (status != EBM_OK) error_prefix(error, output);
    free(text);
    return status;
}

ebm_status ebm_corpus_write(ebm_corpus_counts *counts, ebm_context *context, const char *manifest, const char *output,
                            ebm_error *error) {
    *counts = (ebm_corpus_counts){0};
    corpus_job job = {.manifest = manifest, .observer = &context->observer, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(context_sentence_version(&job.sentence_version, context, error));
    buffer text = {0};
    ebm_status status = file_read(&text, manifest, MAX_MANIFEST_SIZE, error);
    if (status == EBM_OK) status = parse_manifest(&job, (char *)text.bytes, error);
    if (status == EBM_OK) {
        pool_run(context->workers, job.files.count, describe_task, &job);
        status = write_corpus(counts, &job, output, error);
    } else {
        error_prefix(error, manifest);
    }
    array_each (file, &job.files) free(file->rows);
    array_free(&job.files);
    free(text.bytes);
    return status;
}
