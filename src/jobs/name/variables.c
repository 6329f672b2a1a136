/* Names the target's variables after those that the known twins of its functions use.
 *
 * Each named function proposes every pairing of its data with the known function's variables, and of the tables that
 * hold the two. A pairing whose contents differ is dropped. One that is left is taken if it clearly beats the others
 * for its address and for its variable, and what is taken makes room for more. */
#include <string.h>

#include "jobs/name/lending.h"

enum { MOST_ROUNDS = 4, MOST_PROPOSALS = 1 << 22 };
/* Two tables of this many bytes are seldom alike by chance. */
enum { TELLING_SIZE = 16 };
#define LEAST_LEAD 0.2f
#define SMALL_LEAD 0.25f
#define LEAST_OVERLAP 0.6f
/* About how often each kind is right, in bench/variables.py, where the functions have their right names. */
#define SHOWN_CONFIDENCE 0.99f
#define IMPLIED_CONFIDENCE 0.97f
#define GUESSED_CONFIDENCE 0.6f

typedef struct {
    uint64_t address;
    const variable_details *known;
    uint32_t input_number;
    uint32_t last_function;              /* one more than the last that proposed it */
    uint32_t shared, aligned, same_code; /* functions that use both; at one place in their lists; with one code */
    uint32_t slots;                      /* functions that both hold at one offset */
    uint32_t users;                      /* of the target's data */
    float doubt;                         /* that all those functions are wrongly named */
    float score, confidence;
    bool fits, is_taken;
} variable_proposal;

typedef struct {
    lending *from;
    const image *loaded;
    ARRAY(variable_proposal) proposals;
    map numbers; /* of proposals */
    map users;   /* by the target's place, or by a known variable's key */
    map taken, best, second;
} variable_namer;

static uint64_t key_of(const variable_details *known) {
    return (uintptr_t)known | UINT64_C(1) << 63;
}

static uint32_t count_of(const map *counts, uint64_t key) {
    uint32_t count = map_get(counts, key);
    return count == MAP_ABSENT ? 0 : count;
}

static const variable_details *variable_at(const program_details *details, uint32_t place) {
    size_t after = array_lower_bound(&details->variables, place + UINT64_C(1));
    const variable_details *found = after ? &details->variables.items[after - 1] : NULL;
    return found && place - found->place < found->size ? found : NULL;
}

/* NULL if the variable cannot start there. */
static variable_proposal *propose(variable_namer *job, uint32_t input_number, const variable_details *known,
                                  uint32_t place, uint64_t offset) {
    uint64_t address = job->loaded->base + place - offset, key = hash_bytes(&address, sizeof address, key_of(known));
    uint32_t number = map_get(&job->numbers, key);
    if (number == MAP_ABSENT) {
        unsigned word = job->from->lenders[input_number].details.types.abi.cpu.pointer_size;
        bool fits = image_segment_at(job->loaded, address) == image_segment_at(job->loaded, address + offset) &&
                    content_fits(known, word, job->loaded, address);
        variable_proposal made = {address, known, input_number, .doubt = 1, .fits = fits};
        if (job->proposals.count == MOST_PROPOSALS || !array_push(&job->proposals, made)) return NULL;
        map_put(&job->numbers, key, number = (uint32_t)job->proposals.count - 1);
    }
    return job->proposals.items[number].fits ? &job->proposals.items[number] : NULL;
}

static void count_users(variable_namer *job, const function_profile *ours, const function_profile *theirs,
                        const program_details *details) {
    for (size_t i = 0; i < ours->variable_count; i++)
        map_put(&job->users, ours->variables[i], count_of(&job->users, ours->variables[i]) + 1);
    for (size_t i = 0; i < theirs->variable_count; i++) {
        const variable_details *known = variable_at(details, theirs->variables[i]);
        size_t first = 0;
        while (variable_at(details, theirs->variables[first]) != known) first++;
        if (known && first == i) map_put(&job->users, key_of(known), count_of(&job->users, key_of(known)) + 1);
    }
}

static void propose_uses(variable_namer *job, uint32_t function, const found_hit *hit, uint32_t input_number) {
    const function_profile *ours = &job->from->target->analysed->functions[function].profile;
    const function_profile *theirs = results_profile(job->from->results, &hit->shown);
    const program_details *details = &job->from->lenders[input_number].details;
    bool has_same_words = details->types.abi.cpu.pointer_size == job->loaded->cpu.pointer_size;
    for (size_t j = 0; j < theirs->variable_count; j++) {
        const variable_details *known = variable_at(details, theirs->variables[j]);
        uint64_t offset = known ? theirs->variables[j] - known->place : 0;
        if (!known || (offset && !has_same_words && known->content != CONTENT_BYTES)) continue;
        for (size_t i = 0; i < ours->variable_count; i++) {
            variable_proposal *made = propose(job, input_number, known, ours->variables[i], offset);
            if (!made) continue;
            bool is_aligned = i == j && ours->variable_count == theirs->variable_count;
            made->aligned += is_aligned;
            made->same_code += is_aligned && ours->fingerprint == theirs->fingerprint;
            made->users = MAX(made->users, count_of(&job->users, ours->variables[i]));
            if (made->last_function == function + 1) continue;
            made->last_function = function + 1;
            made->shared++;
            made->doubt *= 1 - hit->shown.confidence;
        }
    }
}

static void propose_tables(variable_namer *job, uint32_t function, const found_hit *hit, uint32_t input_number) {
    const function_profile *ours = &job->from->target->analysed->functions[function].profile;
    const function_profile *theirs = results_profile(job->from->results, &hit->shown);
    const program_details *details = &job->from->lenders[input_number].details;
    for (size_t j = 0; j < theirs->slot_count; j++) {
        const variable_details *known = variable_at(details, theirs->slots[j]);
        for (size_t i = 0; known && i < ours->slot_count; i++) {
            uint64_t words = (theirs->slots[j] - known->place) / details->types.abi.cpu.pointer_size;
            variable_proposal *made =
                propose(job, input_number, known, ours->slots[i], words * job->loaded->cpu.pointer_size);
            if (!made) continue;
            made->slots++;
            made->doubt *= 1 - hit->shown.confidence;
        }
    }
}

/* The first pass counts who uses what, and the second proposes. */
static ebm_status gather(variable_namer *job, bool proposes, ebm_error *error) {
    const ebm_results *results = job->from->results;
    for (uint32_t i = 0; i < results->function_count; i++) {
        const found_hit *hit = (const found_hit *)ebm_results_hit(results, i, 0);
        if (!hit || hit->known == NO_KNOWN || hit->shown.alternative_count) continue;
        uint32_t input_number = (uint32_t)catalog_input_of(results->known, hit->known);
        lender *from;
        TRY(lender_of(&from, job->from, input_number, error));
        if (!proposes)
            count_users(job, &job->from->target->analysed->functions[i].profile, results_profile(results, &hit->shown),
                        &from->details);
        if (proposes) propose_uses(job, i, hit, input_number);
        if (proposes) propose_tables(job, i, hit, input_number);
    }
    return EBM_OK;
}

static bool has_telling_content(const variable_details *known) {
    return known->content == CONTENT_STRINGS || (known->content == CONTENT_BYTES && known->size >= TELLING_SIZE);
}

/* The share of the functions that use either which use both. */
static float overlap_of(const variable_namer *job, const variable_proposal *each) {
    uint32_t either = MAX(each->users, each->shared) + count_of(&job->users, key_of(each->known)) - each->shared;
    return (float)each->shared / (float)MAX(either, 1);
}

/* Another compiler orders one function's uses in another way, so order counts only where several agree on it. */
static float score_of(const variable_namer *job, const variable_proposal *each) {
    bool keeps_order = each->shared > 1 && each->aligned >= each->shared;
    return overlap_of(job, each) + (float)((each->same_code > 0) + has_telling_content(each->known)) +
           SMALL_LEAD * (float)(keeps_order + each->slots);
}

/* `is_late` says that it leads only since its rivals were taken. */
static float confidence_of(const variable_namer *job, const variable_proposal *each, bool is_late) {
    bool is_shown = each->same_code || has_telling_content(each->known);
    bool is_implied = !is_late && (each->slots || overlap_of(job, each) >= LEAST_OVERLAP);
    return (is_shown ? SHOWN_CONFIDENCE : is_implied ? IMPLIED_CONFIDENCE : GUESSED_CONFIDENCE) * (1 - each->doubt);
}

static size_t stem_length(const char *name) {
    size_t length = strcspn(name, ".");
    return length ? length : strlen(name);
}

/* Two builds of one library may propose the same. */
static bool agree(const variable_proposal *a, const variable_proposal *b) {
    size_t length = stem_length(a->known->name);
    return a->address == b->address && length == stem_length(b->known->name) &&
           memcmp(a->known->name, b->known->name, length) == 0;
}

static bool is_open(const variable_namer *job, const variable_proposal *each) {
    return each->fits && map_get(&job->taken, each->address) == MAP_ABSENT &&
           map_get(&job->taken, key_of(each->known)) == MAP_ABSENT;
}

/* Proposals come best first, so the first for a key is its best, and the first that differs from that is its second. */
static void enter(variable_namer *job, uint64_t key, uint32_t number) {
    uint32_t best = map_get(&job->best, key);
    if (best == MAP_ABSENT)
        map_put(&job->best, key, number);
    else if (map_get(&job->second, key) == MAP_ABSENT &&
             !agree(&job->proposals.items[best], &job->proposals.items[number]))
        map_put(&job->second, key, number);
}

static bool leads(const variable_namer *job, uint64_t key, uint32_t number) {
    uint32_t second = map_get(&job->second, key);
    return map_get(&job->best, key) == number &&
           (second == MAP_ABSENT ||
            job->proposals.items[number].score >= job->proposals.items[second].score + LEAST_LEAD);
}

static bool take_leaders(variable_namer *job, float min_confidence) {
    size_t before = job->taken.count;
    map_clear(&job->best);
    map_clear(&job->second);
    for (uint32_t i = 0; i < job->proposals.count; i++) {
        if (!is_open(job, &job->proposals.items[i])) continue;
        enter(job, job->proposals.items[i].address, i);
        enter(job, key_of(job->proposals.items[i].known), i);
    }
    for (uint32_t i = 0; i < job->proposals.count; i++) {
        variable_proposal *each = &job->proposals.items[i];
        if (!leads(job, each->address, i) || !leads(job, key_of(each->known), i)) continue;
        each->confidence = confidence_of(job, each, before > 0);
        if (each->confidence < min_confidence) continue;
        each->is_taken = true;
        map_put(&job->taken, each->address, i);
        map_put(&job->taken, key_of(each->known), i);
    }
    return job->taken.count > before;
}

static int compare_proposals(const void *left, const void *right) {
    const variable_proposal *a = left, *b = right;
    if (a->score != b->score) return ORDER(b->score, a->score);
    if (a->address != b->address) return ORDER(a->address, b->address);
    return a->input_number != b->input_number ? ORDER(a->input_number, b->input_number)
                                              : ORDER(a->known->place, b->known->place);
}

/* A name that the target gives the place stands. The number that a compiler puts on a static variable is dropped. */
static void publish(variable_namer *job, const variable_proposal *each) {
    ebm_results *results = job->from->results;
    lender *from = &job->from->lenders[each->input_number];
    const image_variable *own = image_variable_at(job->loaded, each->address);
    const image_member *member = image_member_at(job->loaded, each->address);
    const image_segment *segment = image_segment_at(job->loaded, each->address);
    const input_label *label = catalog_label(results->known, each->input_number);
    size_t length = stem_length(each->known->name);
    if (!segment || (own && (own->address != each->address || strncmp(own->name, each->known->name, length) != 0)))
        return;
    bool keeps_size = from->details.types.abi.cpu.pointer_size == job->loaded->cpu.pointer_size ||
                      each->known->content == CONTENT_BYTES;
    found_variable made = {.address = each->address,
                           .room = segment->address + segment->size - each->address,
                           .is_stated = own != NULL,
                           .type = type_import(&from->importer, each->known->type)};
    made.shown = (ebm_variable){.address = each->address - (member ? member->address : 0),
                                .size = keeps_size ? each->known->size : 0,
                                .member = arena_string(&results->memory, member ? member->name : NULL),
                                .name = arena_text(&results->memory, each->known->name, length),
                                .library = label->library,
                                .version = label->version,
                                .confidence = each->confidence};
    array_push(&results->variables, made);
}

ebm_status variables_name(lending *from, ebm_error *error) {
    variable_namer job = {.from = from, .loaded = &from->target->analysed->loaded};
    ebm_status status = gather(&job, false, error);
    if (status == EBM_OK) status = gather(&job, true, error);
    array_each (each, &job.proposals) each->score = score_of(&job, each);
    array_sort(&job.proposals, compare_proposals);
    for (unsigned round = 0; status == EBM_OK && round < MOST_ROUNDS && take_leaders(&job, from->min_confidence);)
        round++;
    array_each (each, &job.proposals)
        if (each->is_taken) publish(&job, each);
    array_sort(&from->results->variables, compare_keys);
    bool failed = job.proposals.failed || from->results->variables.failed;
    map *maps[] = {&job.numbers, &job.users, &job.taken, &job.best, &job.second};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        failed |= maps[i]->failed;
        map_free(maps[i]);
    }
    array_free(&job.proposals);
    return status == EBM_OK && failed ? fail_memory(error) : status;
}
