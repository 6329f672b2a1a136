/* Identifies programs a batch at a time. A batch takes one pass over the index's keys, and its programs are then
 * matched side by side. No answer depends on what else is in the batch. */
#include "core/known.h"
#include "core/walk.h"
#include "jobs/identify/identify.h"
#include "model/kernels/backend.h"

/* A batch is full at any of these. */
enum { BATCH_ITEMS = 256, BATCH_FUNCTIONS = 30000, BATCH_BYTES = 64 << 20 };

struct ebm_identifier {
    ebm_reference *reference;
    ebm_index *index;                 /* the reference's */
    ebm_unread_visitor *visit_unread; /* or NULL */
    void *unread_user;
    pthread_mutex_t lock;
    pool *lone_thread; /* it has no thread of its own, so all tasks can share it */
};

/* A program, or else something that was not read. */
typedef struct {
    const ebm_program *target;
    ebm_unread about;
    ebm_inventory *inventory;
    ebm_status status;
    ebm_error cause;
} batch_item;

typedef struct {
    ebm_identifier *identifier;
    float min_confidence;
    ebm_inventory_visitor *visit;
    void *user;
    ARRAY(batch_item) items;
    size_t function_count, byte_count;
    index_lookup lookup;
    arena memory;
} program_batch;

ebm_status ebm_identifier_open(ebm_identifier **out, ebm_context *context, const char *index, ebm_error *error) {
    ebm_identifier *identifier = calloc(1, sizeof *identifier);
    if (!identifier) return fail_memory(error);
    pthread_mutex_init(&identifier->lock, NULL);
    ebm_status status = ebm_reference_open(&identifier->reference, context, index, NULL, error);
    if (status == EBM_OK && !(identifier->index = identifier->reference->index))
        status = index ? fail(error, EBM_BAD_INPUT, "%s: is a binary, not an index; 'ebm index' makes one", index)
                       : fail(error, EBM_INDEX_ERROR, NO_KNOWN_CODE);
    if (status == EBM_OK) status = pool_new(&identifier->lone_thread, 1, error);
    if (status == EBM_OK) pool_watch(identifier->lone_thread, &context->observer);
    return hand_over(out, identifier, ebm_identifier_close, status);
}

void ebm_identifier_close(ebm_identifier *identifier) {
    if (!identifier) return;
    pool_free(identifier->lone_thread);
    pthread_mutex_destroy(&identifier->lock);
    ebm_reference_close(identifier->reference);
    free(identifier);
}

void ebm_identifier_on_unread(ebm_identifier *identifier, ebm_unread_visitor *visit, void *user) {
    identifier->visit_unread = visit;
    identifier->unread_user = user;
}

static void identify_alone(void *user, size_t number, unsigned worker) {
    (void)worker;
    const program_batch *batch = user;
    batch_item *item = &batch->items.items[number];
    if (!item->target || item->inventory) return;
    ebm_context own = *batch->identifier->index->context;
    own.workers = batch->identifier->lone_thread;
    own.observer = (ebm_observer){.cancel = own.observer.cancel};
    item->status =
        inventory_make(&item->inventory, &own, &batch->lookup, item->target, batch->min_confidence, &item->cause);
}

/* A program gets all the threads if it would keep one busy after the others had finished. */
static ebm_status identify_items(program_batch *batch, ebm_error *error) {
    ebm_context *context = batch->identifier->index->context;
    size_t share = (size_t)2 * pool_size(context->workers);
    array_each (item, &batch->items)
        if (item->target &&
            (is_gpu(context->kernels) || item->target->analysed->function_count * share >= batch->function_count))
            TRY(inventory_make(&item->inventory, context, &batch->lookup, item->target, batch->min_confidence, error));
    TRY(pool_try(context->workers, batch->items.count, identify_alone, batch, error));
    array_each (item, &batch->items)
        if (item->status != EBM_OK) return fail(error, item->status, "%s", item->cause.message);
    return EBM_OK;
}

/* Gives each program its inventory. */
static ebm_status identify_batch(program_batch *batch, ebm_error *error) {
    ebm_index *index = batch->identifier->index;
    const program **programs = arena_new(&batch->memory, batch->items.count + 1, sizeof *programs);
    if (batch->memory.failed || batch->items.failed) return fail_memory(error);
    size_t count = 0;
    array_each (item, &batch->items)
        if (item->target) programs[count++] = item->target->analysed;
    if (!count) return EBM_OK;
    index_stamp stamp;
    TRY(index_wanted_stamp(&stamp, index->context, error));
    TRY(index_begin(index, STORE_READ, error));
    observer_progress(&index->context->observer, "reading the index", 0, 0);
    batch->lookup = (index_lookup){index->kept, &batch->identifier->lock, .dimensions = (size_t)stamp.dimensions};
    ebm_status status = lookup_make(&batch->lookup, programs, count, error);
    if (status == EBM_OK) status = identify_items(batch, error);
    lookup_free(&batch->lookup);
    return store_end(index->kept, status, error);
}

ebm_status ebm_identify(ebm_inventory **out, ebm_identifier *identifier, const ebm_program *target,
                        float min_confidence, ebm_error *error) {
    batch_item item = {.target = target};
    program_batch batch = {identifier, min_confidence, .items = {.items = &item, .count = 1}};
    ebm_status status = identify_batch(&batch, error);
    arena_free(&batch.memory);
    return hand_over(out, item.inventory, ebm_inventory_free, status);
}

static void empty_batch(program_batch *batch) {
    array_each (item, &batch->items) {
        ebm_inventory_free(item->inventory);
        ebm_program_close((ebm_program *)item->target);
    }
    arena_free(&batch->memory);
    batch->items.count = batch->function_count = batch->byte_count = 0;
}

static ebm_status finish_batch(program_batch *batch, ebm_error *error) {
    const ebm_identifier *identifier = batch->identifier;
    ebm_status status = identify_batch(batch, error);
    for (size_t i = 0; status == EBM_OK && i < batch->items.count; i++) {
        const batch_item *item = &batch->items.items[i];
        if (!item->target) {
            identifier->visit_unread(identifier->unread_user, &item->about);
            continue;
        }
        /* The walk only lent the name of the slice. */
        item->inventory->slice = ((ebm_program *)item->target)->slice = item->about.slice;
        batch->visit(batch->user, item->about.file, item->target, item->inventory);
    }
    empty_batch(batch);
    return status;
}

static ebm_status take_program(void *user, const char *path, const ebm_program *target, ebm_error *error) {
    program_batch *batch = user;
    if (batch->items.count >= BATCH_ITEMS || batch->function_count >= BATCH_FUNCTIONS ||
        batch->byte_count >= BATCH_BYTES)
        TRY(finish_batch(batch, error));
    batch->function_count += target->analysed->function_count;
    batch->byte_count += input_size(&target->source);
    batch_item item = {target, .about = {.file = path, .slice = arena_string(&batch->memory, target->slice)}};
    return array_push(&batch->items, item) ? EBM_OK : fail_memory(error);
}

static void take_unread(void *user, const ebm_unread *unread) {
    program_batch *batch = user;
    arena *memory = &batch->memory;
    if (!batch->identifier->visit_unread) return;
    ebm_unread kept = {arena_string(memory, unread->file), arena_string(memory, unread->slice),
                       arena_string(memory, unread->reason)};
    array_push(&batch->items, (batch_item){.about = kept});
}

ebm_status ebm_identify_paths(ebm_identifier *identifier, const char *const *paths, size_t count,
                              const ebm_open_options *options, float min_confidence, ebm_inventory_visitor *visit,
                              void *user, ebm_error *error) {
    ebm_index *index = identifier->index;
    program_batch batch = {.identifier = identifier, .min_confidence = min_confidence, .visit = visit, .user = user};
    const program_visitor visitor = {take_program, take_unread, &batch, .keeps = true};
    ebm_status status = EBM_OK;
    ebm_error cause, last;
    for (size_t i = 0; i <= count && (status == EBM_OK || ebm_blames_input(status)); i++) {
        ebm_status next = i < count ? programs_walk(index->context, index->kept, paths[i], options, &visitor, &cause)
                                    : finish_batch(&batch, &cause);
        if (next == EBM_OK) continue;
        if (status != EBM_OK) observer_notice(&index->context->observer, "%s", last.message);
        status = next;
        last = cause;
    }
    empty_batch(&batch);
    array_free(&batch.items);
    return status == EBM_OK ? EBM_OK : fail(error, status, "%s", last.message);
}

ebm_status ebm_identify_path(ebm_identifier *identifier, const char *path, const ebm_open_options *options,
                             float min_confidence, ebm_inventory_visitor *visit, void *user, ebm_error *error) {
    return ebm_identify_paths(identifier, &path, 1, options, min_confidence, visit, user, error);
}
