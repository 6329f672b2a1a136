/* Relabelling, removing and checking. None needs a model, so they work on an index made with any. */
#include "jobs/learn/upkeep.h"

#include <string.h>

#include "base/map.h"
#include "jobs/learn/rivals.h"

static bool fits(const char *wanted, const char *found) {
    return !wanted || strcmp(wanted, found ? found : "") == 0;
}

bool is_selected(const ebm_selection *chosen, const input_label *label) {
    return !chosen || (fits(chosen->library, label->library) && fits(chosen->version, label->version) &&
                       fits(chosen->file, label->file));
}

ebm_status expect_selected(size_t count, const ebm_selection *chosen, const store *kept, ebm_error *error) {
    if (count || !chosen || !(chosen->library || chosen->version || chosen->file)) return EBM_OK;
    return fail(error, EBM_INDEX_ERROR, "%s: holds nothing with those labels; 'ebm db list' shows what it holds",
                kept->name);
}

typedef struct {
    store *kept;
    const ebm_observer *observer;
    const ebm_selection *chosen;
    const char *library, *version; /* the new ones */
    map entry_counts;              /* by input */
    size_t count;
} change;

/* Of an entry that has just got `label` and its rivals there, the latest stays, but one with names attached comes
 * before any without. A damaged input cannot be compared. */
static ebm_status settle_rivals(const change *job, const store_entry *entry, const input_label *label,
                                ebm_error *error) {
    store *kept = job->kept;
    input source = {0};
    input_digest digest;
    rivals found = {0};
    ebm_status status = store_read_verified(&source, &digest, kept, entry->input_id, error);
    bool is_damaged = is_local_damage(status, kept), has_names = has_names_attached(&source), dropped = false;
    if (status == EBM_OK) status = rivals_find(&found, kept, &source, &digest, label, error);
    bool yields = found.all.count && (found.best.has_names == has_names ? found.best.entry_id > entry->id : !has_names);
    if (status == EBM_OK && yields) status = entry_drop(&dropped, kept, &digest, label, error);
    if (status == EBM_OK && !yields) status = rivals_drop(&dropped, kept, &found, &digest, label, error);
    if (status == EBM_OK && dropped) (yields ? notice_kept : notice_replaced)(job->observer, label);
    rivals_free(&found);
    input_free(&source);
    return is_damaged ? EBM_OK : status;
}

static ebm_status relabel_entry(void *user, const entry_visit *at, ebm_error *error) {
    change *job = user;
    store *kept = job->kept;
    const input_label *old = &at->entry->label;
    if (!is_selected(job->chosen, old)) return EBM_OK;
    job->count++;
    if (is_selected(&(ebm_selection){job->library, job->version, NULL}, old)) return EBM_OK;
    input_label label = *old;
    if (job->library) label.library = job->library;
    if (job->version) label.version = job->version[0] ? job->version : NULL;
    bool is_taken;
    TRY(kept->kind->has_entry(&is_taken, kept, at->entry->input_id, &label, error));
    if (is_taken) return kept->kind->remove_entry(kept, at->entry->id, error);
    TRY(kept->kind->relabel_entry(kept, at->entry->id, &label, error));
    return settle_rivals(job, at->entry, &label, error);
}

static ebm_status begin_change(store *kept, ebm_error *error) {
    TRY(kept->kind->begin(kept, STORE_ALTER, error));
    index_stamp found;
    ebm_status status = kept->kind->read_stamp(&found, kept, error);
    if (status == EBM_OK) status = index_refuse_newer(&found, kept, error);
    if (status != EBM_OK) kept->kind->rollback(kept);
    return status;
}

static ebm_status end_change(size_t *count, const change *job, ebm_status status, ebm_error *error) {
    if (status == EBM_OK) status = expect_selected(job->count, job->chosen, job->kept, error);
    TRY(store_end(job->kept, status, error));
    *count = job->count;
    return EBM_OK;
}

ebm_status ebm_index_relabel(size_t *count, ebm_index *index, const ebm_selection *chosen, const char *library,
                             const char *version, ebm_error *error) {
    if (library && !library[0]) return fail(error, EBM_BAD_ARGUMENT, "a library's name cannot be empty");
    change job = {.kept = index->kept,
                  .observer = &index->context->observer,
                  .chosen = chosen,
                  .library = library,
                  .version = version};
    TRY(begin_change(job.kept, error));
    return end_change(count, &job, store_each_entry(job.kept, relabel_entry, &job, error), error);
}

/* An input's count of entries goes up in a first pass and down in a second. */
static ebm_status count_entry(void *user, const entry_visit *at, ebm_error *error) {
    change *job = user;
    uint64_t key = (uint64_t)at->entry->input_id;
    return map_put(&job->entry_counts, key, at->is_new_input ? 1 : map_get(&job->entry_counts, key) + 1)
               ? EBM_OK
               : fail_memory(error);
}

static ebm_status remove_entry(void *user, const entry_visit *at, ebm_error *error) {
    change *job = user;
    if (!is_selected(job->chosen, &at->entry->label)) return EBM_OK;
    job->count++;
    uint64_t key = (uint64_t)at->entry->input_id;
    uint32_t left = map_get(&job->entry_counts, key) - 1;
    if (!map_put(&job->entry_counts, key, left)) return fail_memory(error);
    TRY(job->kept->kind->remove_entry(job->kept, at->entry->id, error));
    return left ? EBM_OK : job->kept->kind->remove_input(job->kept, at->entry->input_id, error);
}

ebm_status ebm_index_remove(size_t *count, ebm_index *index, const ebm_selection *chosen, ebm_error *error) {
    if (!chosen || !(chosen->library || chosen->file))
        return fail(error, EBM_BAD_ARGUMENT, "a removal needs a library or a file");
    change job = {.kept = index->kept, .chosen = chosen};
    TRY(begin_change(job.kept, error));
    ebm_status status = store_each_entry(job.kept, count_entry, &job, error);
    if (status == EBM_OK) status = store_each_entry(job.kept, remove_entry, &job, error);
    map_free(&job.entry_counts);
    return end_change(count, &job, status, error);
}

bool is_local_damage(ebm_status status, store *kept) {
    index_stamp stamp;
    return status == EBM_INDEX_ERROR && kept->kind->read_stamp(&stamp, kept, NULL) == EBM_OK;
}

typedef struct {
    ebm_index *index;
    bool knows_layout; /* the blocks of another version cannot be read, and are redone before any use */
    ebm_fault_report *report;
    void *user;
    size_t fault_count;
} inspection;

/* Reports a failure as a fault, less the store's name, if the inspection can go on. */
static ebm_status judge(inspection *job, const store_entry *entry, ebm_status status, const ebm_error *cause,
                        ebm_error *error) {
    store *kept = job->index->kept;
    if (status == EBM_OK) return EBM_OK;
    if (!is_local_damage(status, kept)) return fail(error, status, "%s", cause->message);
    size_t length = strlen(kept->name);
    const char *fault = cause->message + (strncmp(cause->message, kept->name, length) == 0 ? length + strlen(": ") : 0);
    ebm_index_entry shown = {0};
    if (entry)
        shown = (ebm_index_entry){
            .library = entry->label.library, entry->label.version, entry->label.file, entry->function_count};
    if (job->report) job->report(job->user, entry ? &shown : NULL, fault);
    job->fault_count++;
    return EBM_OK;
}

static ebm_status check_entry(void *user, const entry_visit *at, ebm_error *error) {
    inspection *job = user;
    store *kept = job->index->kept;
    observer_progress(&job->index->context->observer, "checking files", at->position, at->entry_count);
    if (!at->is_new_input) return EBM_OK;
    input source = {0};
    input_digest digest;
    block_set set = {0};
    ebm_error cause;
    ebm_status status =
        store_is_fixed(kept) ? EBM_OK : store_read_verified(&source, &digest, kept, at->entry->input_id, &cause);
    input_free(&source);
    if (status == EBM_OK && job->knows_layout)
        status = kept->kind->read_blocks(&set, kept, at->entry->input_id, &cause);
    blocks_free(&set);
    return judge(job, at->entry, status, &cause, error);
}

static ebm_status inspect(inspection *job, ebm_error *error) {
    store *kept = job->index->kept;
    index_stamp stamp;
    TRY(kept->kind->read_stamp(&stamp, kept, error));
    job->knows_layout = stamp.layout == BLOCK_LAYOUT_VERSION;
    if (store_is_fixed(kept) && !job->knows_layout)
        observer_notice(&job->index->context->observer,
                        "%s: was packed by another version of ebm, so only its labels are checked", kept->name);
    TRY(store_each_entry(kept, check_entry, job, error));
    observer_progress(&job->index->context->observer, "checking the tables", 0, 0);
    ebm_error cause;
    if (!store_is_fixed(kept)) TRY(judge(job, NULL, kept->kind->check(kept, &cause), &cause, error));
    if (!job->fault_count) return EBM_OK;
    return fail(error, EBM_INDEX_ERROR, "%s: is damaged; 'ebm db copy' saves what is sound into a new index",
                kept->name);
}

ebm_status ebm_index_check(ebm_index *index, ebm_fault_report *report, void *user, ebm_error *error) {
    TRY(index->kept->kind->begin(index->kept, STORE_READ, error));
    return store_end(index->kept, inspect(&(inspection){.index = index, .report = report, .user = user}, error), error);
}
