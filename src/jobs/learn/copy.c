/* Copying between any two stores: one moment of the source, in one transaction of the destination. */
#include <stdio.h>

#include "jobs/learn/rivals.h"
#include "jobs/learn/upkeep.h"

typedef struct {
    ebm_context *context;
    store *to, *from;
    const ebm_selection *chosen;
    bool reuses_blocks, met_damage;
    ebm_add_counts counts;
} transfer;

static ebm_status obtain_blocks(block_set *out, transfer *job, const store_entry *entry, const input *source,
                                ebm_error *error) {
    ebm_error cause;
    if (job->reuses_blocks) {
        ebm_status status = job->from->kind->read_blocks(out, job->from, entry->input_id, &cause);
        if (status == EBM_OK) return EBM_OK;
        if (!is_local_damage(status, job->from)) return fail(error, status, "%s", cause.message);
        job->met_damage = true;
        blocks_free(out);
    }
    return index_make_blocks(out, &(ebm_index){job->context, job->to}, source, entry->label.library, error);
}

/* Reading it again costs less than compressing it again. */
static ebm_status copy_packed(int64_t *id, const transfer *job, const store_entry *entry, ebm_error *error) {
    input packed = {0};
    input_digest digest;
    ebm_status status = job->from->kind->read_input(&packed, &digest, job->from, entry->input_id, error);
    if (status == EBM_OK) status = job->to->kind->add_input(id, job->to, &packed, &digest, error);
    input_free(&packed);
    return status;
}

static ebm_status copy_input(int64_t *id, transfer *job, const store_entry *entry, const input *source,
                             ebm_error *error) {
    block_set set = {0};
    ebm_status status = obtain_blocks(&set, job, entry, source, error);
    if (status == EBM_OK) status = copy_packed(id, job, entry, error);
    if (status == EBM_OK) status = job->to->kind->add_blocks(job->to, *id, &set, error);
    job->counts.functions += set.function_count;
    blocks_free(&set);
    return status;
}

/* The entry that comes in replaces its rivals, unless only they have names attached. */
static ebm_status displace_rivals(bool *yields, transfer *job, const input_label *label, const input *source,
                                  const input_digest *digest, ebm_error *error) {
    rivals found = {0};
    bool has_replaced = false;
    ebm_status status = rivals_find(&found, job->to, source, digest, label, error);
    *yields = found.best.has_names && !has_names_attached(source);
    if (status == EBM_OK && !*yields) status = rivals_drop(&has_replaced, job->to, &found, digest, label, error);
    rivals_free(&found);
    TRY(status);
    if (*yields) notice_kept(&job->context->observer, label);
    if (has_replaced) notice_replaced(&job->context->observer, label);
    return EBM_OK;
}

static ebm_status copy_verified(transfer *job, const store_entry *entry, const input *source,
                                const input_digest *digest, ebm_error *error) {
    store *to = job->to;
    int64_t id;
    bool is_present;
    TRY(to->kind->find_input(&id, to, digest, error));
    TRY(to->kind->has_entry(&is_present, to, id, &entry->label, error));
    if (is_present) TRY(to->kind->update_entry(to, id, &entry->label, error));
    if (!is_present) TRY(displace_rivals(&is_present, job, &entry->label, source, digest, error));
    ++*(is_present ? &job->counts.present : &job->counts.added);
    if (is_present) return EBM_OK;
    if (!id) TRY(copy_input(&id, job, entry, source, error));
    return to->kind->add_entry(to, id, &entry->label, error);
}

static ebm_status copy_entry(void *user, const entry_visit *at, ebm_error *error) {
    transfer *job = user;
    if (!is_selected(job->chosen, &at->entry->label)) return EBM_OK;
    observer_progress(&job->context->observer, "copying files", at->position, at->entry_count);
    input source = {0};
    input_digest digest;
    ebm_error cause;
    ebm_status status = store_read_verified(&source, &digest, job->from, at->entry->input_id, &cause);
    if (status == EBM_OK) {
        status = copy_verified(job, at->entry, &source, &digest, error);
    } else if (is_local_damage(status, job->from)) {
        observer_notice(&job->context->observer, "skipped %s: %s", at->entry->label.file, cause.message);
        job->met_damage = true;
        job->counts.skipped++;
        status = EBM_OK;
    } else {
        error_set(error, "%s", cause.message);
    }
    input_free(&source);
    return status;
}

/* Runs within a transaction of each store. */
static ebm_status copy_entries(transfer *job, ebm_error *error) {
    index_stamp wanted, found;
    TRY(index_wanted_stamp(&wanted, job->context, error));
    TRY(job->from->kind->read_stamp(&found, job->from, error));
    job->reuses_blocks = stamps_agree(&found, &wanted);
    if (!job->reuses_blocks && found.layout)
        observer_notice(&job->context->observer,
                        "%s: was made with another model or version of ebm, so its files are analysed again",
                        job->from->name);
    /* A store that is given a new stamp may put off its look-up structures, and build them at once. */
    bool is_empty;
    TRY(store_is_empty(&is_empty, job->to, error));
    if (is_empty) TRY(job->to->kind->replace_stamp(job->to, &wanted, error));
    TRY(store_each_entry(job->from, copy_entry, job, error));
    return expect_selected(job->counts.added + job->counts.present + job->counts.skipped, job->chosen, job->from,
                           error);
}

ebm_status ebm_index_copy(ebm_add_counts *counts, ebm_index *to, ebm_index *from, const ebm_selection *chosen,
                          ebm_error *error) {
    if (to == from) return fail(error, EBM_BAD_ARGUMENT, "%s: cannot be copied to itself", to->kept->name);
    transfer job = {.context = to->context, .to = to->kept, .from = from->kept, .chosen = chosen};
    TRY(index_begin(to, STORE_ALTER, error));
    ebm_status status = job.from->kind->begin(job.from, STORE_READ, error);
    if (status == EBM_OK) {
        status = copy_entries(&job, error);
        /* Having met damage, even a read may fail to commit. */
        if (job.met_damage)
            job.from->kind->rollback(job.from);
        else
            status = store_end(job.from, status, error);
    }
    TRY(store_end(job.to, status, error));
    *counts = job.counts;
    return EBM_OK;
}
