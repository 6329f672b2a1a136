/* Grows the set of units from the file's starts and from calls, until tracing them teaches nothing new. */
#include <stdatomic.h>
#include <string.h>

#include "binary/recover/discovery.h"

/* A round is a step deeper into the call graph, or into a chain of functions that do not return. */
enum { MAX_ROUNDS = 200 };
/* A chain of calls longer than this is left to the reading of gaps, which takes it in one round. */
enum { PATIENT_ROUNDS = 64 };
/* Within these first rounds, a reading takes only the start of a long gap. */
enum { EARLY_ROUNDS = 16 };
/* Tracing stops for good after following this many instructions for each byte of code, far more than real code needs.
 */
enum { EFFORT_PER_BYTE = 16, EFFORT_ALLOWANCE = 1 << 20 };
enum { UNITS_PER_REPORT = 2048 };
/* A function that never returns is short as a rule, and finding one means tracing its callers again. So a unit that is
 * known to have more bytes than this waits for the short ones, but for no more than so many rounds. */
enum { SHORT_UNIT = 256, MAX_ROUNDS_WAITED = 12 };

bool discovery_holds_code(const image_segment *segment) {
    return segment && segment->bytes && (segment->flags & (SEGMENT_CODE | SEGMENT_STUBS)) == SEGMENT_CODE;
}

unit *discovery_unit_before(const discovery *finder, uint64_t address) {
    size_t after = array_lower_bound(&finder->units, address + 1);
    return after ? &finder->units.items[after - 1] : NULL;
}

static void add_file_starts(discovery *finder) {
    uint64_t mode_mask = finder->abi.mode_mask, neighbour = mode_mask;
    array_each (start, &finder->loaded->starts) {
        uint64_t address = start->address & ~mode_mask;
        if (!discovery_holds_code(image_segment_at(finder->loaded, address))) continue;
        if (finder->units.count && finder->units.items[finder->units.count - 1].address == address) continue;
        neighbour = start->mode_unknown ? decoder_guess_mode(tracer_decoder(finder->tracers[0]), address, neighbour)
                                        : start->address;
        array_push(&finder->units, (unit){.address = address,
                                          .size = start->size,
                                          .name = start->is_fragment ? NULL : start->name,
                                          .request.entry = neighbour,
                                          .is_from_file = true,
                                          .is_fragment = start->is_fragment,
                                          .is_mode_certain = !start->mode_unknown,
                                          .needs_trace = true});
        map_put(&finder->result->known, address, KNOWN_FROM_FILE);
    }
}

static void set_limits(discovery *finder) {
    array_each (each, &finder->units) {
        const image_segment *segment = image_segment_at(finder->loaded, each->address);
        uint64_t room = segment->address + segment->size - each->address;
        if (each + 1 < finder->units.items + finder->units.count) room = MIN(room, each[1].address - each->address);
        trace_request *request = &each->request;
        request->limit = each->address + (each->size ? MIN(room, each->size) : room);
        request->own_end = each->size ? request->limit : MIN(request->own_end, request->limit);
        each->needs_trace |= each->traced.end > request->limit;
    }
}

typedef struct {
    discovery *finder;
    unit **batch;
    atomic_bool failed;
} trace_job;

static void trace_one(void *context, size_t index, unsigned worker) {
    trace_job *job = context;
    unit *each = job->batch[index];
    if (!tracer_run(job->finder->tracers[worker], &each->traced, &each->request)) job->failed = true;
    each->effort += each->traced.effort;
    each->needs_trace = false;
    each->is_news = true;
}

static bool is_short(const unit *each) {
    uint64_t end = MIN(each->size ? each->request.limit : each->traced.end, each->request.limit);
    return end <= each->address + SHORT_UNIT;
}

static int compare_room(const void *a, const void *b) {
    const unit *left = *(unit *const *)a, *right = *(unit *const *)b;
    return ORDER(right->request.limit - right->address, left->request.limit - left->address);
}

static void trace_units(discovery *finder, bool may_wait, const ebm_observer *observer) {
    bool only_short = false;
    array_each (each, &finder->units) only_short |= may_wait && each->needs_trace && is_short(each);
    ARRAY(unit *) waiting = {0};
    array_each (each, &finder->units)
        if (each->needs_trace && (!only_short || is_short(each)))
            array_push(&waiting, each); /* NOLINT(bugprone-sizeof-expression) */
    trace_job job = {.finder = finder};
    for (size_t done = 0; done < waiting.count; done += UNITS_PER_REPORT) {
        observer_progress(observer, "finding functions", finder->units.count - waiting.count + done,
                          finder->units.count);
        job.batch = waiting.items + done;
        size_t count = MIN(waiting.count - done, UNITS_PER_REPORT);
        /* The longest go first, so that the threads finish together. */
        if (!only_short) qsort(job.batch, count, sizeof *job.batch, compare_room);
        if (pool_try(finder->workers, count, trace_one, &job, NULL) != EBM_OK) break;
    }
    finder->failed |= waiting.failed || job.failed;
    array_free(&waiting);
}

/* Whether a link shows that a function starts at its target. A part of a function jumps back into it with what
 * looks like no frame, so only the jumps of sure functions count. */
static bool shows_a_start(const unit *from, const trace_link *link) {
    if (link->flags & LINK_DOUBTFUL) return false;
    return link->flags & LINK_CALL || (!link->flags && (from->is_called || from->name) && !from->traced.needs_a_frame);
}

static void follow_link(discovery *finder, const trace_link *link, unit_array *added, map *seen) {
    uint64_t address = link->target & ~(uint64_t)finder->abi.mode_mask;
    unit *holder = discovery_unit_before(finder, address);
    bool is_spliced = link->flags & LINK_SPLICED;
    if (holder && holder->address == address) {
        holder->is_called |= link->flags & LINK_CALL;
        holder->is_outlined |= is_spliced;
        if (!holder->is_mode_certain && holder->request.entry != link->target) {
            holder->request.entry = link->target;
            holder->needs_trace = true;
        }
        holder->is_mode_certain = true;
        return;
    }
    if (holder && address < holder->handlers_end) return;
    if ((holder && address - holder->address < holder->size) || address % finder->abi.alignment ||
        !discovery_holds_code(image_segment_at(finder->loaded, address)))
        return;
    /* Assembly may share the end of a routine, which is still that routine's. */
    if (is_spliced && holder && address < holder->traced.end) return;
    uint32_t index = map_get(seen, address);
    if (index < added->count)
        added->items[index].is_called |= link->flags & LINK_CALL;
    else if (array_push(added, (unit){.address = address,
                                      .request.entry = link->target,
                                      .is_mode_certain = true,
                                      .is_called = link->flags & LINK_CALL,
                                      .is_outlined = is_spliced,
                                      .needs_trace = true}))
        map_put(seen, address, (uint32_t)added->count - 1);
}

/* Notes the units that were just found not to return, in `news` too. */
static void learn_no_returns(discovery *finder, map *news) {
    map *known = &finder->result->known;
    array_each (each, &finder->units) {
        uint32_t flags = map_get(known, each->address);
        if (flags == MAP_ABSENT) flags = 0;
        bool never_returns = !each->traced.returns && !each->traced.is_broken;
        if (!each->is_news || never_returns == ((flags & KNOWN_NO_RETURN) != 0)) continue;
        map_put(known, each->address, flags ^ KNOWN_NO_RETURN);
        map_put(news, each->address, 0);
    }
}

/* Takes in what the units just traced have shown. Says whether any unit needs tracing now. */
static bool learn(discovery *finder, bool adds_units) {
    unit_array added = {0};
    map seen = {0}, news = {0};
    learn_no_returns(finder, &news);
    array_each (each, &finder->units) {
        if (finder->focus && each->is_news) focus_follow(finder, each);
        for (size_t i = 0; (each->is_news || news.count) && i < each->traced.link_count; i++) {
            const trace_link *link = &each->traced.links[i];
            if (each->is_news && shows_a_start(each, link)) follow_link(finder, link, &added, &seen);
            each->needs_trace |= map_get(&news, link->target & ~(uint64_t)finder->abi.mode_mask) != MAP_ABSENT;
        }
    }
    if (!adds_units) added.count = 0;
    bool changed = added.count > 0;
    array_each (each, &finder->units) {
        changed |= each->needs_trace;
        each->is_news = false;
    }
    array_each (each, &added) array_push(&finder->units, *each);
    if (added.count) array_sort(&finder->units, compare_keys);
    finder->failed |= added.failed || seen.failed || news.failed;
    array_free(&added);
    map_free(&seen);
    map_free(&news);
    return changed;
}

static bool is_exhausted(const discovery *finder) {
    uint64_t effort = 0, allowed = EFFORT_ALLOWANCE;
    array_each (each, &finder->units) effort += each->effort;
    array_each (segment, &finder->loaded->segments)
        if (discovery_holds_code(segment)) allowed += EFFORT_PER_BYTE * segment->size;
    return effort > allowed;
}

static ebm_status discover(discovery *finder, uint64_t entry, const ebm_observer *observer, ebm_error *error) {
    add_file_starts(finder);
    thunk_units_replace(finder);
    if (entry) focus_begin(finder, entry);
    for (unsigned round = 0;; round++) {
        if (finder->units.count > MAX_FUNCTIONS)
            return fail(error, EBM_TOO_LARGE, "has more than the limit of %d functions", MAX_FUNCTIONS);
        bool is_last = round == MAX_ROUNDS || is_exhausted(finder), is_patient = (round + 1) % PATIENT_ROUNDS != 0;
        scopes_cover_handlers(finder);
        set_limits(finder);
        trace_units(finder, !is_last && is_patient && (round + 1) % MAX_ROUNDS_WAITED != 0, observer);
        TRY(pool_check(finder->workers, error));
        if (finder->failed || finder->units.failed || finder->result->known.failed) return fail_memory(error);
        if (is_last) return EBM_OK;
        bool has_learned = learn(finder, is_patient);
        if (entries_join_sleds(finder) || (has_learned && is_patient)) continue;
        bool has_filled = !entry && gaps_fill(finder, round < EARLY_ROUNDS);
        if (!has_filled && !has_learned && (entry || !entries_take_sleds(finder)) && !cold_adopt(finder) &&
            !outlined_find(finder))
            return finder->failed ? fail_memory(error) : EBM_OK;
    }
}

/* An unwind entry that covers more than its first stub is the linker's, for a row of them. */
static bool is_function(const unit *each) {
    if (each->name ? outlined_has_name(each) : each->is_outlined) return false;
    /* LLD names its stubs, as in `__plt_puts` and `00008000.got2.plt_pic32.puts`. */
    if (each->name)
        return !each->traced.stub_end || !(strncmp(each->name, "__plt_", 6) == 0 || strstr(each->name, ".plt_"));
    if (each->is_dormant) return !each->is_fragment;
    if (each->is_adopted || each->traced.end <= each->address || !each->traced.block_count) return false;
    if (each->traced.stub_end) return each->size && each->address + each->size <= each->traced.stub_end;
    return each->is_called || !each->is_fragment;
}

static uint64_t size_with_adjoining_parts(const unit *each) {
    uint64_t end = each->is_dormant ? each->request.own_end : each->traced.end;
    for (size_t i = 0; i < each->request.cold_count; i++)
        if (each->request.cold_parts[i].address == end) end += each->request.cold_parts[i].size;
    return MAX(end, each->address) - each->address;
}

static void list_functions(discovery *finder) {
    array_each (each, &finder->units) {
        recovered_function found = {each->address, size_with_adjoining_parts(each),      each->name, each->request,
                                    each->traced,  each->is_from_file || each->is_called};
        if (is_function(each) && array_push(&finder->result->functions, found)) each->traced = (trace){0};
    }
}

ebm_status recover_around(recovery *out, const image *loaded, uint64_t entry, pool *workers,
                          const ebm_observer *observer, ebm_error *error) {
    *out = (recovery){0};
    unsigned thread_count = pool_size(workers);
    discovery finder = {.loaded = loaded, .abi = arch_abi(loaded), .workers = workers, .result = out};
    finder.tracers = calloc(thread_count, sizeof(tracer *));
    ebm_status status = finder.tracers ? EBM_OK : fail_memory(error);
    for (unsigned i = 0; i < thread_count && status == EBM_OK; i++)
        status = tracer_new(&finder.tracers[i], loaded, &out->known, error);
    if (status == EBM_OK) status = discover(&finder, entry, observer, error);
    if (status == EBM_OK) {
        if (!entry) gaps_measure(&finder);
        list_functions(&finder);
        status = out->functions.failed || finder.failed ? fail_memory(error) : pool_check(workers, error);
    }
    array_each (each, &finder.units) trace_free(&each->traced);
    for (unsigned i = 0; finder.tracers && i < thread_count; i++) tracer_free(finder.tracers[i]);
    free(finder.tracers);
    array_free(&finder.units);
    map_free(&finder.tried_gaps);
    if (status != EBM_OK) recovery_free(out);
    return status;
}

ebm_status recover_functions(recovery *out, const image *loaded, pool *workers, const ebm_observer *observer,
                             ebm_error *error) {
    return recover_around(out, loaded, 0, workers, observer, error);
}

uint64_t recovery_past_thunk(const recovery *recovered, uint64_t address) {
    size_t index = array_lower_bound(&recovered->thunks, address);
    bool is_thunk = index < recovered->thunks.count && recovered->thunks.items[index].address == address;
    return is_thunk ? recovered->thunks.items[index].target : address;
}

void recovery_free(recovery *recovered) {
    array_each (each, &recovered->functions) trace_free(&each->traced);
    array_free(&recovered->functions);
    array_free(&recovered->thunks);
    map_free(&recovered->known);
    arena_free(&recovered->memory);
}
