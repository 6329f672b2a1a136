/* Outlines every function of a program, and finds where its pieces of data start. */
#include <stdatomic.h>
#include <string.h>

#include "jobs/diff/comparison.h"

/* Shorter text may be the first bytes of a table. */
enum { SHORTEST_TELLING_STRING = 3 };

typedef struct {
    line_maker maker;
    describer resolver;
    address_list starts;
} outliner;

typedef struct {
    diff_side *side;
    const bool *is_wanted;
    outliner *workers;
    atomic_bool failed;
} outline_job;

outline_reference outline_reference_of(describer *resolver, code_reference to, uint64_t key) {
    reference target = {.kind = REFERS_TO_NOTHING};
    if (to.use == USE_CALL || to.use == USE_ADDRESS) target = target_at(resolver, to.address);
    size_t length = target.name ? strlen(target.name) : 0;
    if (target.kind == REFERS_TO_IMPORT || length >= SHORTEST_TELLING_STRING)
        key = hash_bytes(target.name, length, key);
    if (to.is_guess && !may_be_place(resolver->analysed, to.address)) key = hash_pair(key, to.address);
    return (outline_reference){to, target.kind == REFERS_TO_FUNCTION ? target.function : NO_FUNCTION, (uint32_t)key};
}

uint64_t outline_content(const line_maker *maker, describer *resolver) {
    uint64_t content = lines_shape(maker);
    array_each (line, &maker->lines)
        if (line->reference.use > USE_BRANCH)
            content = hash_pair(content, outline_reference_of(resolver, line->reference, line->key).key);
    return content;
}

static void outline_function(void *context, size_t function, unsigned worker) {
    outline_job *job = context;
    outliner *own = &job->workers[worker];
    if (job->is_wanted && !job->is_wanted[function]) return;
    bool is_made = lines_make(&own->maker, function);
    size_t count = 0;
    array_each (line, &own->maker.lines) count += line->reference.use > USE_BRANCH;
    outline_reference *references = arena_new(&job->side->arenas[worker], count + 1, sizeof *references);
    if (!is_made || !references) {
        job->failed = true;
        return;
    }
    outline made = {.shape = lines_shape(&own->maker),
                    .references = references,
                    .line_count = own->maker.keyed_count,
                    .partner = NO_FUNCTION};
    array_each (step, &own->maker.graph.effects) made.skeleton = hash_pair(made.skeleton, step->operation);
    made.content = outline_content(&own->maker, &own->resolver);
    array_each (line, &own->maker.lines) {
        if (line->reference.use <= USE_BRANCH) continue;
        references[made.reference_count++] = outline_reference_of(&own->resolver, line->reference, line->key);
    }
    job->side->outlines[function] = made;
    array_each (start, &own->maker.found.starts) array_push(&own->starts, *start);
}

/* Data also starts wherever other data points, and ends where a function starts. */
static void add_other_starts(diff_side *side) {
    const image *loaded = &side->analysed->loaded;
    uint64_t word = loaded->cpu.pointer_size, target;
    array_each (place, &loaded->pointers)
        if (pointer_at(side->analysed, *place, &target)) array_push(&side->starts, target);
    array_each (segment, &loaded->segments) {
        bool is_code = (segment->flags & (SEGMENT_CODE | SEGMENT_MIXED)) == SEGMENT_CODE;
        if (loaded->position_independent || !segment->bytes || is_code || segment->flags & SEGMENT_METADATA) continue;
        for (uint64_t offset = -segment->address % word; offset < segment->size; offset += word)
            if (pointer_at(side->analysed, segment->address + offset, &target)) array_push(&side->starts, target);
    }
    array_each (each, &side->analysed->storage->recovered.functions) array_push(&side->starts, each->address);
    array_sort(&side->starts, compare_keys);
}

ebm_status side_outline(diff_side *side, const program *analysed, const bool *is_wanted, ebm_context *context,
                        ebm_error *error) {
    unsigned count = pool_size(context->workers);
    *side = (diff_side){.analysed = analysed, .resolver = {.analysed = analysed}};
    side->outlines = calloc(analysed->function_count + 1, sizeof *side->outlines);
    side->arenas = calloc(count, sizeof *side->arenas);
    outline_job job = {.side = side, .is_wanted = is_wanted, .workers = calloc(count, sizeof *job.workers)};
    ebm_status status = side->outlines && side->arenas && job.workers ? EBM_OK : fail_memory(error);
    for (unsigned i = 0; status == EBM_OK && i < count; i++) {
        job.workers[i].resolver.analysed = analysed;
        status = line_maker_open(&job.workers[i].maker, analysed, error);
    }
    if (status == EBM_OK) status = pool_try(context->workers, analysed->function_count, outline_function, &job, error);
    for (outliner *each = job.workers; each && each < job.workers + count; each++) {
        array_each (start, &each->starts) array_push(&side->starts, *start);
        if (each->starts.failed || each->resolver.string.failed) job.failed = true;
        line_maker_close(&each->maker);
        describer_free(&each->resolver);
        array_free(&each->starts);
    }
    free(job.workers);
    TRY(status);
    TRY(line_maker_open(&side->maker, analysed, error));
    add_other_starts(side);
    return job.failed || side->starts.failed ? fail_memory(error) : EBM_OK;
}

void side_free(diff_side *side, unsigned worker_count) {
    for (unsigned i = 0; side->arenas && i < worker_count; i++) arena_free(&side->arenas[i]);
    free(side->arenas);
    free(side->outlines);
    array_free(&side->starts);
    describer_free(&side->resolver);
    line_maker_close(&side->maker);
}
