/* Finds the functions that nothing is seen to call, by reading the gaps between units from their start. */
#include <ctype.h>
#include <stdatomic.h>

#include "recover/discovery.h"

enum { PROLOGUE_REACH = 3, SHORTEST_TEXT = 6, USUAL_ALIGNMENT = 16 };
/* Candidates that fail may cost this many instructions for each byte of their gap. */
enum { EFFORT_PER_BYTE = 8, EFFORT_ALLOWANCE = 4096 };

typedef struct {
    uint64_t start, end;
    unit *before; /* the unit that ends where it starts, or NULL */
    bool is_mixed;
    unit_array found;
    uint64_t unclaimed;
} gap;

typedef struct {
    discovery *finder;
    ARRAY(gap) gaps;
    ARRAY(image_range) data; /* sorted and disjoint */
    atomic_bool failed;
} gap_job;

static void collect_data(gap_job *job) {
    array_each (range, &job->finder->loaded->data_in_code) array_push(&job->data, *range);
    array_each (each, &job->finder->units)
        for (size_t i = 0; i < each->traced.data_count; i++) {
            image_range range = each->traced.data[i];
            if (range.address < each->address || range.address >= each->traced.end) array_push(&job->data, range);
        }
    array_sort(&job->data, compare_keys);
    size_t kept = 0;
    array_each (range, &job->data) {
        image_range *last = kept ? &job->data.items[kept - 1] : NULL;
        if (last && range->address <= last->address + last->size)
            last->size = MAX(last->size, range->address + range->size - last->address);
        else
            job->data.items[kept++] = *range;
    }
    job->data.count = kept;
}

/* With `only_new`, leaves out the gaps that were read before. */
static void collect_gaps(gap_job *job, bool only_new) {
    discovery *finder = job->finder;
    array_each (segment, &finder->loaded->segments) {
        if (!discovery_holds_code(segment)) continue;
        gap next = {.start = segment->address, .is_mixed = segment->flags & SEGMENT_MIXED};
        uint64_t segment_end = segment->address + segment->size;
        for (size_t index = array_lower_bound(&finder->units, segment->address);; index++) {
            unit *after = index < finder->units.count ? &finder->units.items[index] : NULL;
            bool is_last = !after || after->address >= segment_end;
            next.end = is_last ? segment_end : after->address;
            bool is_new = map_get(&finder->tried_gaps, next.start) == MAP_ABSENT;
            if (next.start < next.end && (is_new || !only_new) && array_push(&job->gaps, next))
                map_put(&finder->tried_gaps, next.start, 0);
            if (is_last) break;
            next.start = MAX(after->traced.end, after->address);
            next.before = after;
        }
    }
}

/* The length of the zeros, padding or known data at a code address, or 0. */
static uint64_t filler_length(const gap_job *job, tracer *tracing, uint64_t entry, uint64_t end) {
    const discovery *finder = job->finder;
    uint64_t address = entry & ~(uint64_t)finder->customs.mode_mask, word;
    unsigned alignment = finder->customs.alignment, length;
    if (address % alignment) return alignment - address % alignment;
    size_t after = array_lower_bound(&job->data, address + 1);
    const image_range *data = after ? &job->data.items[after - 1] : NULL;
    if (data && address - data->address < data->size) return data->address + data->size - address;
    /* Half of an ARM instruction may be zero. */
    unsigned step = finder->customs.mode_mask && address % 4 == 0 ? 4 : alignment;
    if (image_read(finder->loaded, address, step, &word) && !word) return step;
    return tracer_peek(tracing, entry, end, &length) & INSTRUCTION_PADDING ? length : 0;
}

static uint64_t text_length(const image *loaded, uint64_t address, uint64_t end) {
    size_t available, length = 0;
    const uint8_t *bytes = image_bytes_at(loaded, address, &available);
    if (!bytes) return 0;
    available = MIN(MIN(available, end - address), 256);
    while (length < available && bytes[length] < 0x80 && (isprint(bytes[length]) || isspace(bytes[length]))) length++;
    return length == 256 || (length >= SHORTEST_TEXT && length < available && !bytes[length]) ? length : 0;
}

static bool has_prologue(tracer *tracing, uint64_t entry, uint64_t end, unsigned reach) {
    unsigned length = 1;
    for (unsigned i = 0; i < reach && length; i++, entry += length)
        if (tracer_peek(tracing, entry, end, &length) & INSTRUCTION_PROLOGUE) return true;
    return false;
}

static bool jumps_into(const trace *traced, uint64_t start, uint64_t end) {
    for (size_t i = 0; i < traced->link_count; i++)
        if (!(traced->links[i].flags & LINK_CALL) && traced->links[i].target > start + 1 &&
            traced->links[i].target < end)
            return true;
    return false;
}

/* Code that nothing reaches may be the tail of the unit before: a landing pad, or what follows a call that the
 * compiler did not know would never return. */
static bool belongs_to(const unit *before, const unit *candidate) {
    const trace *traced = &candidate->traced;
    if (!before || before->size || before->traced.stub_end) return false;
    if (jumps_into(traced, before->address, MAX(before->traced.end, before->request.own_end))) return true;
    bool only_traps = !traced->returns && !traced->link_count && traced->block_count == 1;
    if (only_traps && candidate->address == MAX(before->traced.end, before->request.own_end)) return true;
    /* Cold parts of different functions lie side by side, and so may functions that need no frame as they never return.
     */
    return traced->needs_a_frame && !before->traced.needs_a_frame;
}

/* Real code calls only what is there. */
static bool is_plausible(const discovery *finder, const trace *traced, const gap *within) {
    if (traced->is_broken || !traced->block_count) return false;
    for (size_t i = 0; within->is_mixed && i < traced->link_count; i++) {
        const trace_link *link = &traced->links[i];
        if (!(link->flags & (LINK_CALL | LINK_DOUBTFUL)) && !image_segment_at(finder->loaded, link->target) &&
            !image_import_at(finder->loaded, link->target))
            return false;
    }
    return !within->is_mixed || traced->returns || traced->link_count;
}

/* Traces the likelier mode first. */
static bool trace_candidate(gap_job *job, tracer *tracing, unit *candidate, const gap *within) {
    uint64_t mode_mask = job->finder->loaded->cpu.thumb_only ? 0 : job->finder->customs.mode_mask;
    for (uint64_t flip = 0; flip <= (within->is_mixed ? 0 : mode_mask); flip++) {
        candidate->request.entry ^= flip;
        if (!tracer_run(tracing, &candidate->traced, &candidate->request)) job->failed = true;
        candidate->effort += candidate->traced.effort;
        if (is_plausible(job->finder, &candidate->traced, within) && candidate->traced.end > candidate->address)
            return true;
    }
    return false;
}

/* After bytes that are not code, the reading is out of step, and only a clear start brings it back. */
static void read_gap(void *context, size_t index, unsigned worker) {
    gap_job *job = context;
    gap *each = &job->gaps.items[index];
    const discovery *finder = job->finder;
    tracer *tracing = finder->tracers[worker];
    uint64_t address = each->start, mode_mask = finder->customs.mode_mask;
    uint64_t mode = (each->before ? each->before->request.entry : mode_mask) & mode_mask, wasted = 0;
    unit *before = each->before;
    map literals = {0}; /* what the functions found here read from the code */
    bool is_in_step = true;
    while (address < each->end && wasted < EFFORT_ALLOWANCE + EFFORT_PER_BYTE * (each->end - each->start)) {
        uint32_t literal = map_get(&literals, address);
        uint64_t skip = literal != MAP_ABSENT ? literal : filler_length(job, tracing, address | mode, each->end);
        if (!skip && each->is_mixed && (skip = text_length(finder->loaded, address, each->end))) is_in_step = false;
        if (skip) {
            address += skip;
            continue;
        }
        uint64_t entry = decoder_guess_mode(tracer_decoder(tracing), address, mode);
        bool is_clear = has_prologue(tracing, entry, each->end, is_in_step ? PROLOGUE_REACH : 1);
        bool is_aligned = !each->is_mixed && address % USUAL_ALIGNMENT == 0;
        unit candidate = {.address = address, .request = {.entry = entry, .limit = each->end}, .needs_trace = true};
        if (!(is_in_step || is_clear || is_aligned) || !trace_candidate(job, tracing, &candidate, each) ||
            (!is_in_step && !candidate.traced.is_balanced &&
             (each->is_mixed || !is_clear || candidate.traced.needs_a_frame))) {
            wasted += candidate.effort;
            trace_free(&candidate.traced);
            address += finder->customs.alignment;
            is_in_step = false;
            before = NULL;
            continue;
        }
        for (size_t i = 0; i < candidate.traced.data_count; i++)
            map_put(&literals, candidate.traced.data[i].address, (uint32_t)candidate.traced.data[i].size);

        address = candidate.traced.end;
        is_in_step = true;
        if (belongs_to(before, &candidate)) {
            before->request.own_end = address;
            before->needs_trace = true;
            trace_free(&candidate.traced);
        } else if (array_push(&each->found, candidate)) {
            before = &each->found.items[each->found.count - 1];
            mode = candidate.request.entry & mode_mask;
        } else {
            trace_free(&candidate.traced);
            job->failed = true;
        }
    }
    if (literals.failed) job->failed = true;
    map_free(&literals);
}

static void measure_gap(void *context, size_t index, unsigned worker) {
    gap_job *job = context;
    gap *each = &job->gaps.items[index];
    const discovery *finder = job->finder;
    uint64_t mode = each->before ? each->before->request.entry & finder->customs.mode_mask : 0, address = each->start;
    for (uint64_t skip = 1; address < each->end && skip; address += skip)
        skip = filler_length(job, finder->tracers[worker], address | mode, each->end);
    each->unclaimed = each->end - MIN(address, each->end);
}

static void run_job(gap_job *job, bool only_new, pool_task *task) {
    collect_gaps(job, only_new);
    collect_data(job);
    pool_run(job->finder->workers, job->gaps.count, task, job);
    job->finder->failed |= job->failed || job->gaps.failed || job->data.failed || job->finder->tried_gaps.failed;
    array_free(&job->data);
}

bool gaps_fill(discovery *finder) {
    gap_job job = {.finder = finder};
    run_job(&job, true, read_gap);
    array_each (each, &job.gaps) {
        array_each (found, &each->found)
            if (!array_push(&finder->units, *found)) trace_free(&found->traced);
        array_free(&each->found);
    }
    array_free(&job.gaps);
    bool changed = false;
    array_each (each, &finder->units) changed |= each->needs_trace;
    if (changed) array_sort(&finder->units, compare_keys);
    return changed;
}

void gaps_measure(discovery *finder) {
    gap_job job = {.finder = finder};
    run_job(&job, false, measure_gap);
    array_each (segment, &finder->loaded->segments)
        if (discovery_holds_code(segment)) finder->result->code_size += segment->size;
    array_each (each, &job.gaps) finder->result->unclaimed_size += each->unclaimed;
    array_free(&job.gaps);
}
