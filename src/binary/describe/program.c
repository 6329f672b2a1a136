/* Loads an input, recovers its functions and describes each. */
#include <string.h>

#include "base/reader.h"
#include "binary/describe/describer.h"
#include "binary/format/machine.h"
#include "binary/names/load.h"
#include "binary/recover/list_check.h"
#include "binary/recover/unflatten.h"

void describer_free(describer *writer) {
    array_free(&writer->sentence);
    array_free(&writer->string);
    array_free(&writer->anchors);
    array_free(&writer->callees);
    array_free(&writer->variables);
    array_free(&writer->slots);
    array_free(&writer->constants);
    array_free(&writer->strings);
    array_free(&writer->imports);
    map_free(&writer->seen);
}

static bool has_failed(const describer *writer) {
    return writer->sentence.failed || writer->string.failed || writer->anchors.failed || writer->callees.failed ||
           writer->constants.failed || writer->strings.failed || writer->imports.failed || writer->seen.failed ||
           writer->variables.failed || writer->slots.failed || writer->memory->failed;
}

static void describe_events(describer *writer, const trace *traced) {
    writer->anchors.count = writer->callees.count = writer->constants.count = 0;
    writer->strings.count = writer->imports.count = writer->variables.count = 0;
    map_clear(&writer->seen);
    sentence_begin(writer);
    for (const event *happened = traced->events; happened < traced->events + traced->event_count; happened++) {
        reference target = {.kind = REFERS_TO_NOTHING};
        if (happened->flags & EVENT_HAS_ADDRESS) target = reference_resolve(writer, happened->number);
        /* What is compared with is often the end of an array, where something unrelated begins. */
        if (happened->kind == OP_TEST && (target.kind == REFERS_TO_STRING || target.kind == REFERS_TO_DATA))
            target.kind = REFERS_TO_NOTHING;
        if (target.kind == REFERS_TO_IMPORT && import_is(target.name, IMPORT_INSTRUMENTATION)) continue;
        /* A pointer to the linker's own tables. */
        if (happened->kind == OP_MOVE && happened->flags & EVENT_HAS_ADDRESS && target.kind == REFERS_TO_NOTHING)
            continue;
        sentence_add(writer, happened, &target);
        anchors_add(writer, traced, happened, &target);
    }
}

/* A method that many classes inherit would be all labels, and which classes a program has says little of it. */
enum { MOST_LABELS = 48 };

static void finish_anchors(describer *writer, const label_array *labels, size_t function) {
    size_t first = array_lower_bound(labels, function), end = array_lower_bound(labels, function + 1);
    for (size_t i = first; i < end; i++)
        if (end - first <= MOST_LABELS || anchor_kind_of(labels->items[i].key) != ANCHOR_LABEL)
            array_push(&writer->anchors, labels->items[i].key);
    size_t count = writer->anchors.count;
    if (count > 1 && array_reserve(&writer->anchors, 2 * count))
        sort_numbers(writer->anchors.items, writer->anchors.items + count, count);
    size_t kept = 0;
    array_each (each, &writer->anchors)
        if (!kept || writer->anchors.items[kept - 1] != *each) writer->anchors.items[kept++] = *each;
    writer->anchors.count = kept;
}

static void list_slots(describer *writer, const label_array *slots, size_t function) {
    writer->slots.count = 0;
    for (size_t i = array_lower_bound(slots, function);
         i < slots->count && slots->items[i].function == function && writer->slots.count < MAX_PROFILE_SLOTS; i++)
        array_push(&writer->slots, (uint32_t)slots->items[i].key);
}

static uint64_t fingerprint(const describer *writer) {
    uint64_t hash = hash_bytes(writer->sentence.items, writer->sentence.count, 0);
    array_each (each, &writer->anchors) {
        /* Which tables list a function is no part of its code. */
        if (anchor_kind_of(*each) == ANCHOR_LABEL) continue;
        uint8_t bytes[sizeof *each];
        store_integer(bytes, sizeof bytes, false, *each);
        hash = hash_bytes(bytes, sizeof bytes, hash);
    }
    return hash;
}

#define KEEP(writer, list)                                                                                             \
    arena_copy((writer)->memory, (writer)->list.items, (writer)->list.count, sizeof *(writer)->list.items)

typedef struct {
    program *analysed;
    describer *writers;
    label_array labels, slots;
} describe_job;

static void describe_function(void *context, size_t index, unsigned worker) {
    describe_job *job = context;
    describer *writer = &job->writers[worker];
    const image *loaded = &job->analysed->loaded;
    recovered_function *found = &job->analysed->storage->recovered.functions.items[index];
    const image_member *member = image_member_at(loaded, found->address);
    if (job->analysed->sentence_version >= 2 &&
        !unflatten(&found->traced, &found->request, loaded, &job->analysed->storage->recovered.known))
        writer->sentence.failed = true;
    describe_events(writer, &found->traced);
    finish_anchors(writer, &job->labels, index);
    list_slots(writer, &job->slots, index);
    job->analysed->functions[index] =
        (program_function){.address = found->address - (member ? member->address : 0),
                           .entry = found->request.entry,
                           .size = found->size,
                           .name = found->name,
                           .member = member ? member->name : NULL,
                           .sentence = arena_text(writer->memory, writer->sentence.items, writer->sentence.count),
                           .string_count = (uint32_t)writer->strings.count,
                           .import_count = (uint32_t)writer->imports.count,
                           .constant_count = (uint32_t)writer->constants.count,
                           .strings = KEEP(writer, strings),
                           .imports = KEEP(writer, imports),
                           .constants = KEEP(writer, constants),
                           .profile = {.fingerprint = fingerprint(writer),
                                       .length = writer->word_count,
                                       .block_count = found->traced.block_count,
                                       .unit = member ? (uint32_t)(member - loaded->members.items) : 0,
                                       .anchor_count = (uint32_t)writer->anchors.count,
                                       .callee_count = (uint32_t)writer->callees.count,
                                       .variable_count = (uint32_t)writer->variables.count,
                                       .slot_count = (uint32_t)writer->slots.count,
                                       .anchors = KEEP(writer, anchors),
                                       .callees = KEEP(writer, callees),
                                       .variables = KEEP(writer, variables),
                                       .slots = KEEP(writer, slots)}};
    trace_free(&found->traced);
}

static ebm_status describe_all(program *analysed, pool *workers, ebm_error *error) {
    struct program_storage *storage = analysed->storage;
    unsigned thread_count = pool_size(workers);
    analysed->function_count = storage->recovered.functions.count;
    analysed->code_size = storage->recovered.code_size;
    analysed->unclaimed_size = storage->recovered.unclaimed_size;
    analysed->functions = calloc(analysed->function_count + 1, sizeof *analysed->functions);
    storage->abi = arch_abi(&analysed->loaded);
    storage->arenas = calloc(thread_count, sizeof *storage->arenas);
    describe_job job = {.analysed = analysed, .writers = calloc(thread_count, sizeof *job.writers)};
    bool failed = !analysed->functions || !storage->arenas || !job.writers;
    ebm_status status = EBM_OK;
    if (!failed) {
        storage->arena_count = thread_count;
        for (unsigned i = 0; i < thread_count; i++)
            job.writers[i] = (describer){.analysed = analysed, .memory = &storage->arenas[i]};
        slices_index(&storage->slices, analysed);
        labels_find(&job.writers[0], &job.labels, &job.slots);
        status = system_calls_find(analysed, &job.labels, error);
        failed = job.labels.failed || job.slots.failed || storage->slices.starts.failed;
        if (status == EBM_OK) status = pool_try(workers, analysed->function_count, describe_function, &job, error);
        for (unsigned i = 0; i < thread_count; i++) {
            failed |= has_failed(&job.writers[i]);
            describer_free(&job.writers[i]);
        }
    }
    free(job.writers);
    array_free(&job.labels);
    array_free(&job.slots);
    return failed ? fail_memory(error) : status;
}

/* Loads an image, and checks its function list against the file alone. A stored input outlives a list that fails. */
static ebm_status load_checked(image *out, const input *source, pool *workers, const ebm_observer *observer,
                               ebm_error *error) {
    const input_part *list = input_list(source);
    if (!list) return image_load(out, source, observer, error);
    input unlisted = *source;
    unlisted.parts.count--;
    unlisted.is_listed = true;
    image plain;
    TRY(image_load(&plain, &unlisted, observer, error));
    ebm_error cause;
    ebm_status status = image_load(out, source, NULL, &cause);
    if (status == EBM_OK && (status = list_check(out, &plain, list->name, workers, observer, &cause)) != EBM_OK) {
        error_prefix(&cause, list->name);
        image_free(out);
    }
    if (status == EBM_BAD_INPUT && source->is_stored) {
        observer_notice(observer, "%s: ignored its function list %s", source->parts.items[0].name, cause.message);
        *out = plain;
        return EBM_OK;
    }
    image_free(&plain);
    return status == EBM_OK ? EBM_OK : fail(error, status, "%s", cause.message);
}

/* Rust's and Go's strings end where those of other functions start, so all of those must be traced. */
static uint64_t focused_entry(const image *loaded, const program_focus *focus) {
    const image_start *start = focus ? focus->find(loaded, focus->wanted) : NULL;
    return start && focus_is_possible(loaded, start) && !slices_are_used(loaded) ? start->address : 0;
}

ebm_status program_analyse_as(program **out, const input *source, analysis_options options, pool *workers,
                              const ebm_observer *observer, ebm_error *error) {
    program *analysed = calloc(1, sizeof *analysed);
    if (analysed) analysed->storage = calloc(1, sizeof *analysed->storage);
    if (!analysed || !analysed->storage) {
        free(analysed);
        return fail_memory(error);
    }
    analysed->sentence_version = options.sentence_version;
    ebm_status status = load_checked(&analysed->loaded, source, workers, observer, error);
    if (status == EBM_OK) {
        arch_find_global_pointer(&analysed->loaded);
        status = recover_around(&analysed->storage->recovered, &analysed->loaded,
                                focused_entry(&analysed->loaded, options.focus), workers, observer, error);
        bool is_empty = !analysed->storage->recovered.functions.count && !source->is_stored;
        if (status == EBM_OK && is_empty && analysed->loaded.is_headless)
            status = fail(error, EBM_BAD_INPUT, "has no %s code that ebm can find", cpu_name(analysed->loaded.cpu));
        if (status == EBM_OK) status = describe_all(analysed, workers, error);
        if (status != EBM_OK) error_prefix(error, source->parts.items[0].name);
    }
    if (status == EBM_OK)
        *out = analysed;
    else
        program_free(analysed);
    return status;
}

ebm_status program_analyse(program **out, const input *source, pool *workers, const ebm_observer *observer,
                           ebm_error *error) {
    return program_analyse_as(out, source, (analysis_options){.sentence_version = SENTENCE_VERSION}, workers, observer,
                              error);
}

void program_free(program *analysed) {
    if (!analysed) return;
    struct program_storage *storage = analysed->storage;
    for (unsigned i = 0; i < storage->arena_count; i++) arena_free(&storage->arenas[i]);
    free(storage->arenas);
    map_free(&storage->system_callers);
    map_free(&storage->slices.starts);
    recovery_free(&storage->recovered);
    image_free(&analysed->loaded);
    free(analysed->functions);
    free(storage);
    free(analysed);
}
