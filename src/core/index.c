/* Opening and reading an index, and keeping its blocks in step with the analyser and the model. */
#include <stdio.h>

#include "core/embed.h"
#include "core/index.h"
#include "core/known.h"
#include "core/products.h"

/* Takes the store, whatever happens. */
static ebm_status wrap(ebm_index **out, ebm_context *context, store *kept, ebm_error *error) {
    ebm_index *index = malloc(sizeof *index);
    if (!index) {
        kept->kind->close(kept);
        return fail_memory(error);
    }
    *index = (ebm_index){context, kept};
    *out = index;
    return EBM_OK;
}

ebm_status ebm_index_open(ebm_index **out, ebm_context *context, const char *path, bool create, ebm_error *error) {
    if (!path && create) return own_index_open(out, context, error);
    if (!path) {
        TRY(known_open(out, context, error));
        return *out ? EBM_OK : fail(error, EBM_INDEX_ERROR, NO_KNOWN_CODE);
    }
    store *kept;
    TRY(store_open(&kept, path, create, &context->observer, error));
    return wrap(out, context, kept, error);
}

ebm_status ebm_index_open_like(ebm_index **out, ebm_context *context, const char *path, const ebm_index *like,
                               ebm_error *error) {
    store *kept;
    TRY(store_open_like(&kept, path, like->kept, &context->observer, error));
    return wrap(out, context, kept, error);
}

void ebm_index_close(ebm_index *index) {
    if (!index) return;
    index->kept->kind->close(index->kept);
    free(index);
}

bool ebm_is_index(const char *path) {
    bool exists;
    return !path || (store_exists(&exists, path, NULL) == EBM_OK && exists);
}

ebm_status index_wanted_stamp(index_stamp *out, ebm_context *context, ebm_error *error) {
    TRY(context_load_model_for_files(context, error));
    unsigned sentence;
    TRY(context_sentence_version(&sentence, context, error));
    *out = (index_stamp){ANALYSER_VERSION,
                         sentence,
                         BLOCK_LAYOUT_VERSION,
                         (int64_t)MIN(model_dimensions(context->loaded), MAX_STORED_DIMENSIONS),
                         model_hash(context->loaded),
                         context->model_folder ? 0 : BUILT_IN_MODEL_NUMBER};
    return EBM_OK;
}

static bool have_same_model(const index_stamp *a, const index_stamp *b) {
    return a->model_hash == b->model_hash && a->dimensions == b->dimensions;
}

bool stamps_agree(const index_stamp *a, const index_stamp *b) {
    return have_same_model(a, b) && a->analyser == b->analyser && a->sentence == b->sentence && a->layout == b->layout;
}

/* The paper's sentence has a series of versions of its own. */
static bool is_newer(const index_stamp *found) {
    int64_t sentence = found->sentence >= PAPER_SENTENCE_VERSION ? PAPER_SENTENCE_VERSION : SENTENCE_VERSION;
    return found->analyser > ANALYSER_VERSION || found->sentence > sentence || found->layout > BLOCK_LAYOUT_VERSION ||
           found->default_model > BUILT_IN_MODEL_NUMBER;
}

ebm_status index_refuse_newer(const index_stamp *found, const store *kept, ebm_error *error) {
    if (!is_newer(found)) return EBM_OK;
    return fail(error, EBM_INDEX_ERROR,
                "%s: was made by a newer ebm; upgrade ebm, or make a copy for this one with 'ebm db copy'", kept->name);
}

ebm_status index_make_blocks(block_set *out, ebm_index *index, const input *source, const char *title,
                             ebm_error *error) {
    ebm_error cause;
    ebm_status status = blocks_from_input(out, index->context, source, title, &cause);
    if (status == EBM_OK) return EBM_OK;
    if (!ebm_blames_input(status)) return fail(error, status, "%s", cause.message);
    observer_notice(&index->context->observer, "%s: kept without functions: %s", index->kept->name, cause.message);
    blocks_free(out);
    return EBM_OK;
}

static ebm_status redo_entry(void *user, const entry_visit *at, ebm_error *error) {
    ebm_index *index = user;
    if (!at->is_new_input) return EBM_OK;
    input source = {0};
    block_set set = {0};
    char title[64];
    snprintf(title, sizeof title, "redoing file %zu of %zu", at->position + 1, at->entry_count);
    ebm_status status = store_read_verified(&source, &(input_digest){{0}}, index->kept, at->entry->input_id, error);
    if (status == EBM_OK) status = index_make_blocks(&set, index, &source, title, error);
    input_free(&source);
    if (status == EBM_OK) status = index->kept->kind->add_blocks(index->kept, at->entry->input_id, &set, error);
    blocks_free(&set);
    return status;
}

/* Runs within a write transaction. */
static ebm_status redo(ebm_index *index, const index_stamp *stamp, ebm_error *error) {
    TRY(index->kept->kind->replace_stamp(index->kept, stamp, error));
    return store_each_entry(index->kept, redo_entry, index, error);
}

ebm_status ebm_index_redo(ebm_index *index, ebm_error *error) {
    index_stamp wanted;
    TRY(index_wanted_stamp(&wanted, index->context, error));
    TRY(index->kept->kind->begin(index->kept, STORE_ALTER, error));
    return store_end(index->kept, redo(index, &wanted, error), error);
}

typedef enum { STAMP_FITS, STAMP_MISSING, STAMP_STALE } stamp_state;

/* Runs within a transaction. Fails if the index does not fit and must not be redone unasked. */
static ebm_status judge_stamp(stamp_state *out, store *kept, const index_stamp *wanted, ebm_error *error) {
    index_stamp found;
    TRY(kept->kind->read_stamp(&found, kept, error));
    *out = STAMP_FITS;
    if (stamps_agree(&found, wanted)) return EBM_OK;
    if (store_is_fixed(kept))
        return fail(error, EBM_INDEX_ERROR,
                    "%s: was packed by another version of ebm or with another model; make it again", kept->name);
    TRY(index_refuse_newer(&found, kept, error));
    bool is_empty;
    TRY(store_is_empty(&is_empty, kept, error));
    *out = is_empty ? STAMP_MISSING : STAMP_STALE;
    if (is_empty) return EBM_OK;
    if (!have_same_model(&found, wanted) && !(found.default_model && wanted->default_model))
        return fail(error, EBM_INDEX_ERROR, "%s: was made with %s; use that one, or change over with 'ebm db redo'",
                    kept->name, found.default_model ? "the built-in model" : "another --model");
    if (!kept->writable)
        return fail(error, EBM_INDEX_ERROR,
                    "%s: was made by another version of ebm and is read-only; run 'ebm db redo' on a writable copy",
                    kept->name);
    return EBM_OK;
}

static ebm_status begin_and_judge(stamp_state *out, store *kept, store_mode mode, const index_stamp *wanted,
                                  ebm_error *error) {
    TRY(kept->kind->begin(kept, mode, error));
    ebm_status status = judge_stamp(out, kept, wanted, error);
    if (status != EBM_OK) kept->kind->rollback(kept);
    return status;
}

ebm_status index_begin(ebm_index *index, store_mode mode, ebm_error *error) {
    store *kept = index->kept;
    index_stamp wanted;
    TRY(index_wanted_stamp(&wanted, index->context, error));
    for (;;) {
        TRY(observer_check(&index->context->observer, error));
        stamp_state state;
        TRY(begin_and_judge(&state, kept, mode, &wanted, error));
        if (state == STAMP_FITS || (state == STAMP_MISSING && mode == STORE_READ)) return EBM_OK;
        kept->kind->rollback(kept);
        /* Another process may have redone it while we waited for the lock. */
        TRY(begin_and_judge(&state, kept, STORE_ALTER, &wanted, error));
        if (state == STAMP_STALE)
            observer_notice(&index->context->observer, "%s: was made by another version of ebm; redoing it",
                            kept->name);
        ebm_status status = state != STAMP_FITS ? redo(index, &wanted, error) : EBM_OK;
        /* Tables that do not give back what they were given must not keep us here for ever. */
        if (status == EBM_OK) status = judge_stamp(&state, kept, &wanted, error);
        if (status == EBM_OK && state != STAMP_FITS)
            status = fail(error, EBM_INDEX_ERROR, "%s: is damaged (its stamp cannot be replaced)", kept->name);
        TRY(store_end(kept, status, error));
    }
}

typedef struct {
    void (*visit)(void *user, const ebm_index_entry *entry);
    void *user;
} entry_lister;

static ebm_status list_entry(void *user, const entry_visit *at, ebm_error *error) {
    const entry_lister *job = user;
    const input_label *label = &at->entry->label;
    arena memory = {0};
    size_t cpe_count;
    const char *const *cpes = product_cpes(&cpe_count, label, label->version, &memory);
    ebm_status status = memory.failed ? fail_memory(error) : EBM_OK;
    if (status == EBM_OK)
        job->visit(job->user, &(ebm_index_entry){label->library, label->version, label->file, at->entry->function_count,
                                                 cpe_count ? cpes[0] : NULL, label->purl});
    arena_free(&memory);
    return status;
}

ebm_status ebm_index_list(ebm_index *index, void (*visit)(void *user, const ebm_index_entry *entry), void *user,
                          ebm_error *error) {
    TRY(index->kept->kind->begin(index->kept, STORE_READ, error));
    return store_end(index->kept, store_each_entry(index->kept, list_entry, &(entry_lister){visit, user}, error),
                     error);
}
