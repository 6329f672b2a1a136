/* Adding files, folders and packages to an index, a batch at a time. The slow work happens between a read, which finds
 * out whether it is needed, and a write, which looks again. So writers analyse side by side and queue only to store. A
 * file that another process has claimed is put off until the rest are done. */
#include <string.h>
#include <time.h>

#include "core/debug_file.h"
#include "core/inputs.h"
#include "core/products.h"
#include "jobs/learn/rivals.h"
#include "model/kernels/backend.h"

/* The size of a batch, for each thread. */
enum { BATCH_FILES = 4, BATCH_BYTES = 8 << 20 };
enum { WAIT_NANOSECONDS = 100000000 };

typedef struct {
    const char *path;
    size_t operand; /* the path that it is, or lies under */
    uint64_t size;
    bool is_package;   /* its members take its place when its turn comes */
    input *member;     /* for one of those, its contents until it is done; else NULL */
    input_label label; /* of a member */
} queued_file;

typedef struct {
    queued_file file;
    ebm_status status;
    ebm_error cause;
    ARRAY(char) notices; /* one after another, for the calling thread to pass on */
    input source;
    input_digest digest, file_digest;
    rivals replaced;
    char *stem;
    input_label label;
    int64_t id; /* 0 if the index lacks the input */
    bool is_listed, keeps_names, has_replaced, is_put_off, needs_analysis, is_analysed;
    block_set blocks;
} addition;

typedef struct {
    ebm_index *index;
    const char *const *paths;
    ebm_add_options options;
    ebm_add_counts *counts;
    ARRAY(queued_file) queue, unpacked;
    size_t operand, total, done;
    struct operand_tally {
        size_t waiting, taken;
    } * tallies;
    addition *batch;
    size_t batch_count;
    pool *lone_thread; /* it has no thread of its own, so all tasks can share it */
    ebm_status status; /* the latest failure of an operand, which `cause` explains */
    ebm_error cause;
    arena memory;
} adder;

static void note_failure(adder *job, ebm_status status, const ebm_error *cause) {
    if (job->status != EBM_OK) observer_notice(&job->index->context->observer, "%s", job->cause.message);
    job->status = status;
    job->cause = *cause;
}

static ebm_status enqueue(void *user, const char *path, ebm_error *error) {
    adder *job = user;
    struct stat file;
    bool is_package;
    TRY(package_exists(&is_package, path, &job->options.open, error));
    queued_file next = {arena_string(&job->memory, path), job->operand, job->options.open.size,
                        .is_package = is_package};
    if (!job->options.open.bytes && stat(path, &file) == 0) next.size = (uint64_t)file.st_size;
    job->tallies[job->operand].waiting++;
    job->total++;
    return next.path && array_push(&job->queue, next) ? EBM_OK : fail_memory(error);
}

static const char *keep_text(adder *job, const char *text) {
    return text ? arena_text(&job->memory, text, strlen(text)) : NULL;
}

static ebm_status keep_member(void *user, input *source, const input_label *label, ebm_error *error) {
    adder *job = user;
    queued_file next = {keep_text(job, label->file), .size = input_size(source),
                        .member = arena_copy(&job->memory, source, 1, sizeof *source)};
    next.label = (input_label){keep_text(job, label->library), keep_text(job, label->version), next.path,
                               keep_text(job, label->cpe), keep_text(job, label->purl)};
    if (job->memory.failed || !array_push(&job->unpacked, next)) return fail_memory(error);
    *source = (input){0};
    return EBM_OK;
}

/* The queue keeps the original, since the file may be put off. */
static ebm_status copy_member(addition *file) {
    const input *member = file->file.member;
    file->label = file->file.label;
    file->source = (input){.has_base = member->has_base, .base = member->base};
    memcpy(file->source.arch, member->arch, sizeof member->arch);
    array_each (part, &member->parts) TRY(input_copy_part(&file->source, part, &file->cause));
    return EBM_OK;
}

static void keep_notice(void *user, const char *message) {
    addition *file = user;
    size_t start = file->notices.count, end = start + strlen(message) + 1;
    if (array_resize(&file->notices, end)) memcpy(file->notices.items + start, message, end - start);
}

static ebm_status gather_file(const adder *job, addition *file) {
    const ebm_observer keeper = {.notice = keep_notice, .user = file};
    file->stem = library_of_path(file->file.path);
    file->label = (input_label){job->options.library ? job->options.library : file->stem, job->options.version,
                                file->file.path, job->options.cpe, job->options.purl};
    return file->stem ? input_gather(&file->source, file->file.path, &job->options.open, &keeper, &file->cause)
                      : fail_memory(&file->cause);
}

static void read_file(void *context, size_t index, unsigned worker) {
    (void)worker;
    const adder *job = context;
    addition *file = &job->batch[index];
    file->status = file->file.member ? copy_member(file) : gather_file(job, file);
    if (file->status != EBM_OK) return;
    const input *source = &file->source;
    file->digest = digest_input(source);
    bool is_bare = !source->arch[0] && !source->has_base && !has_names_attached(source);
    file->file_digest = is_bare ? file->digest : digest_file(source);
}

static ebm_status look_up(addition *file, store *kept, ebm_error *error) {
    TRY(kept->kind->find_input(&file->id, kept, &file->digest, error));
    return kept->kind->has_entry(&file->is_listed, kept, file->id, &file->label, error);
}

/* A file that brings nothing new replaces nothing, even in an index that holds rivals already. */
static ebm_status meet_rivals(addition *file, store *kept, ebm_error *error) {
    rivals *found = &file->replaced;
    TRY(rivals_find(found, kept, &file->source, &file->digest, &file->label, error));
    if (!found->all.count) return EBM_OK;
    /* Names that were only found do not displace those that the index has. */
    if (found->best.has_names) debug_file_detach(&file->source);
    bool brings_names = has_names_attached(&file->source);
    TRY(rivals_bequeath(found, &file->source, error));
    input_free(&found->best_input);
    file->keeps_names = !brings_names && found->best.has_names;
    file->digest = digest_input(&file->source);
    if (!brings_names && digests_equal(&file->digest, &found->best.digest)) rivals_free(found);
    return EBM_OK;
}

/* The claim comes first: its last holder committed before letting go, so the look then sees that work. It covers the
 * file with any options, so that two writers do not each add a rival of the other. */
static ebm_status claim(addition *file, ebm_index *index, ebm_error *error) {
    store *kept = index->kept;
    bool granted = true;
    if (kept->writable) TRY(kept->kind->claim(&granted, kept, &file->file_digest, error));
    TRY(index_begin(index, STORE_READ, error));
    ebm_status status = meet_rivals(file, kept, error);
    TRY(store_end(kept, status == EBM_OK ? look_up(file, kept, error) : status, error));
    file->is_put_off = !granted && (!file->id || file->replaced.all.count);
    file->needs_analysis = !file->id && granted && kept->writable;
    return EBM_OK;
}

static void analyse(addition *file, const ebm_context *context, pool *workers, const ebm_observer *observer) {
    ebm_context own = *context;
    own.workers = workers;
    own.observer = *observer;
    own.observer.cancel = context->observer.cancel;
    file->status = blocks_from_input(&file->blocks, &own, &file->source, base_name_of(file->file.path), &file->cause);
    file->needs_analysis = false;
    file->is_analysed = true;
}

static void finish_file(void *context, size_t index, unsigned worker) {
    (void)worker;
    const adder *job = context;
    addition *file = &job->batch[index];
    if (file->needs_analysis)
        analyse(file, job->index->context, job->lone_thread, &(ebm_observer){.notice = keep_notice, .user = file});
    if (file->is_analysed && file->status == EBM_OK) file->status = input_compress(&file->source, &file->cause);
}

/* A file gets all the threads if it would keep one busy after the others had finished. */
static void analyse_batch(adder *job) {
    const ebm_context *context = job->index->context;
    uint64_t bytes = 0, share = UINT64_C(2) * pool_size(context->workers);
    for (size_t i = 0; i < job->batch_count; i++) bytes += job->batch[i].needs_analysis ? job->batch[i].file.size : 0;
    for (addition *file = job->batch; file < job->batch + job->batch_count; file++)
        if (file->needs_analysis && (is_gpu(context->kernels) || file->file.size * share >= bytes))
            analyse(file, context, context->workers, &context->observer);
    pool_run(context->workers, job->batch_count, finish_file, job);
}

static ebm_status write_addition(addition *file, store *kept, ebm_error *error) {
    TRY(rivals_drop(&file->has_replaced, kept, &file->replaced, &file->digest, &file->label, error));
    TRY(look_up(file, kept, error));
    if (file->is_listed) return kept->kind->update_entry(kept, file->id, &file->label, error);
    if (!file->id) {
        if (!file->is_analysed) return fail(error, EBM_INDEX_ERROR, "%s: lost a file meanwhile; try again", kept->name);
        TRY(kept->kind->add_input(&file->id, kept, &file->source, &file->digest, error));
        TRY(kept->kind->add_blocks(kept, file->id, &file->blocks, error));
    }
    return kept->kind->add_entry(kept, file->id, &file->label, error);
}

static void count_file(adder *job, const addition *file) {
    const char *given = job->paths[file->file.operand];
    struct operand_tally *tally = &job->tallies[file->file.operand];
    bool is_operand = strcmp(given, file->file.path) == 0;
    if (file->status != EBM_OK && is_operand)
        note_failure(job, file->status, &file->cause);
    else if (file->status != EBM_OK)
        observer_notice(&job->index->context->observer, "skipped %s", file->cause.message);
    job->counts->skipped += file->status != EBM_OK;
    job->counts->present += file->status == EBM_OK && file->is_listed;
    if (file->status == EBM_OK && !file->is_listed) {
        job->counts->added++;
        job->counts->functions += file->blocks.function_count;
    }
    tally->taken += file->status == EBM_OK;
    if (--tally->waiting == 0 && !tally->taken && !is_operand) {
        ebm_error cause;
        note_failure(job, fail(&cause, EBM_BAD_INPUT, NO_BINARY, given), &cause);
    }
    job->done++;
    if (file->file.member) input_free(file->file.member);
}

static ebm_status store_file(adder *job, addition *file, ebm_error *error) {
    if (file->is_put_off) return array_push(&job->queue, file->file) ? EBM_OK : fail_memory(error);
    for (size_t i = 0; i < file->notices.count; i += strlen(file->notices.items + i) + 1)
        observer_notice(&job->index->context->observer, "%s", file->notices.items + i);
    if (file->status != EBM_OK && !ebm_blames_input(file->status))
        return fail(error, file->status, "%s", file->cause.message);
    bool has_rivals = file->replaced.all.count > 0;
    store *kept = job->index->kept;
    bool may_update = kept->writable && (file->label.cpe || file->label.purl);
    if (file->status == EBM_OK && (!file->is_listed || has_rivals || may_update)) {
        TRY(index_begin(job->index, has_rivals ? STORE_ALTER : STORE_ADD, error));
        TRY(store_end(kept, write_addition(file, kept, error), error));
    }
    if (file->has_replaced) notice_replaced(&job->index->context->observer, &file->label);
    if (file->status == EBM_OK && file->keeps_names) notice_kept(&job->index->context->observer, &file->label);
    count_file(job, file);
    return EBM_OK;
}

static ebm_status add_batch(adder *job, ebm_error *error) {
    TRY(pool_try(job->index->context->workers, job->batch_count, read_file, job, error));
    for (size_t i = 0; i < job->batch_count; i++)
        if (job->batch[i].status == EBM_OK) TRY(claim(&job->batch[i], job->index, error));
    analyse_batch(job);
    for (size_t i = 0; i < job->batch_count; i++) TRY(store_file(job, &job->batch[i], error));
    return EBM_OK;
}

static void end_batch(adder *job) {
    job->index->kept->kind->release_claims(job->index->kept);
    for (addition *file = job->batch; file < job->batch + job->batch_count; file++) {
        array_free(&file->notices);
        rivals_free(&file->replaced);
        blocks_free(&file->blocks);
        input_free(&file->source);
        free(file->stem);
    }
    job->batch_count = 0;
}

/* Puts the members of the package at `*next` in its place, or counts it as a failure and steps past it. */
static ebm_status open_package(adder *job, size_t *next, ebm_error *error) {
    addition whole = {.file = job->queue.items[*next]};
    input_walk walk = {job->index->context, job->options, keep_member, job, 0};
    whole.status = package_walk(&walk, whole.file.path, &whole.cause);
    job->counts->skipped += walk.skipped;
    size_t count = job->unpacked.count, later = job->queue.count - *next - 1;
    if (whole.status != EBM_OK) {
        if (count || !ebm_blames_input(whole.status)) return fail(error, whole.status, "%s", whole.cause.message);
        count_file(job, &whole);
        ++*next;
        return EBM_OK;
    }
    if (!array_resize(&job->queue, *next + count + later)) return fail_memory(error);
    queued_file *place = job->queue.items + *next;
    memmove(place + count, place + 1, later * sizeof *place);
    array_each (member, &job->unpacked) {
        member->operand = whole.file.operand;
        *place++ = *member;
    }
    job->unpacked.count = 0;
    job->tallies[whole.file.operand].waiting += count - 1;
    job->total += count - 1;
    return EBM_OK;
}

static ebm_status add_queue(adder *job, ebm_error *error) {
    const ebm_context *context = job->index->context;
    size_t threads = pool_size(context->workers);
    job->batch = arena_new(&job->memory, threads * BATCH_FILES, sizeof *job->batch);
    if (!job->batch) return fail_memory(error);
    for (size_t next = 0; next < job->queue.count;) {
        if (job->queue.items[next].is_package) {
            TRY(open_package(job, &next, error));
            continue;
        }
        size_t done_before = job->done;
        bool is_retry = next >= job->total;
        for (uint64_t bytes = 0; next < job->queue.count && !job->queue.items[next].is_package &&
                                 job->batch_count < threads * BATCH_FILES && bytes < threads * BATCH_BYTES;
             next++) {
            job->batch[job->batch_count++] = (addition){.file = job->queue.items[next]};
            bytes += job->queue.items[next].size;
        }
        if (job->total > 1) observer_progress(&context->observer, "indexing", job->done, job->total);
        ebm_status status = add_batch(job, error);
        end_batch(job);
        TRY(status);
        if (is_retry && job->done == done_before) nanosleep(&(struct timespec){0, WAIT_NANOSECONDS}, NULL);
    }
    return EBM_OK;
}

static ebm_status add_operands(adder *job, size_t count, ebm_error *error) {
    if (store_is_fixed(job->index->kept)) return job->index->kept->kind->begin(job->index->kept, STORE_ADD, error);
    TRY(product_check(job->options.cpe, job->options.purl, error));
    job->tallies = arena_new(&job->memory, count, sizeof *job->tallies);
    if (!job->tallies) return fail_memory(error);
    TRY(pool_new(&job->lone_thread, 1, error));
    pool_watch(job->lone_thread, &job->index->context->observer);
    for (; job->operand < count; job->operand++) {
        ebm_error cause;
        ebm_status status = files_walk(job->index->context, job->index->kept, job->paths[job->operand],
                                       &job->options.open, enqueue, job, &job->counts->skipped, &cause);
        if (status == EBM_OK) continue;
        if (!ebm_blames_input(status)) return fail(error, status, "%s", cause.message);
        note_failure(job, status, &cause);
    }
    return add_queue(job, error);
}

ebm_status ebm_index_add_all(ebm_index *index, const char *const *paths, size_t count, const ebm_add_options *options,
                             ebm_add_counts *counts, ebm_error *error) {
    adder job = {
        .index = index, .paths = paths, .options = options ? *options : (ebm_add_options){0}, .counts = counts};
    ebm_error cause;
    ebm_status status = add_operands(&job, count, &cause);
    if (status != EBM_OK) note_failure(&job, status, &cause);
    pool_free(job.lone_thread);
    array_each (file, &job.queue)
        if (file->member) input_free(file->member);
    array_each (file, &job.unpacked) input_free(file->member);
    array_free(&job.queue);
    array_free(&job.unpacked);
    arena_free(&job.memory);
    return job.status == EBM_OK ? EBM_OK : fail(error, job.status, "%s", job.cause.message);
}

ebm_status ebm_index_add(ebm_index *index, const char *path, const ebm_add_options *options, ebm_add_counts *counts,
                         ebm_error *error) {
    return ebm_index_add_all(index, &path, 1, options, counts, error);
}
