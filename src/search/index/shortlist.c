/* Matching leans on a function's neighbours, so whole slices are taken: those with the most votes, in the inputs with
 * the most. They are taken in rounds, and a vote is spent once a function of its identity has been taken. So the many
 * builds of one library do not crowd out the others. Last, each voter's best unspent vote brings in that one function.
 */
#include "search/index/shortlist.h"

#include <math.h>

#include "search/index/votes.h"

/* The functions to take in slices: so many for each of the target's, and no fewer than the least. */
enum { LEAST_TAKEN = 4096, TAKEN_FOR_EACH = 3, ROUNDS = 6 };
enum { BATCH_SLICES = 256 };
/* What a slice gains from the mean of its input and from the slices beside it. */
#define INPUT_SHARE 0.5f
#define BESIDE_SHARE 0.2f
/* What a vote counts for if the voter also has one for a copy in an input with more votes. */
#define SPARE_SHARE 0.1f
/* An unspent vote of this weight brings in its function, though the voter has a better one. */
#define STRONG_VOTE 0.3f
#define FOCUS_FACTOR 30.0f

typedef struct {
    int64_t id;
    size_t function_count;
    size_t first_slice; /* in `slices`, if any vote is for it */
    float votes;
} listed_input;

typedef struct {
    uint32_t input_number, number;
    uint64_t wanted;
    float votes; /* unspent ones, or those that it had when it was taken */
    float score;
} listed_slice;

typedef struct {
    store *opened;
    catalog *known;
    ARRAY(listed_input) inputs;
    ARRAY(listed_slice) slices;
    map input_numbers, taken_identities;
    vote_array votes;
    size_t function_count;
} shortlist;

ebm_status store_each_slice(store *opened, slice *slices, size_t count, unsigned kinds, slice_visitor *visit,
                            void *user, ebm_error *error) {
    for (size_t first = 0; first < count; first += BATCH_SLICES) {
        TRY(observer_check(opened->observer, error));
        size_t end = MIN(first + BATCH_SLICES, count);
        ebm_status status = opened->kind->read_slices(slices + first, end - first, kinds, opened, error);
        for (size_t i = first; i < end; i++) {
            if (status == EBM_OK && (status = visit(user, &slices[i], error)) != EBM_OK)
                error_prefix(error, opened->name);
            slice_free(&slices[i]);
        }
        TRY(status);
    }
    return EBM_OK;
}

static ebm_status list_input(void *user, const entry_visit *at, ebm_error *error) {
    shortlist *list = user;
    const store_entry *entry = at->entry;
    if (!at->is_new_input) return EBM_OK;
    if (entry->lacks_blocks || slices_of(entry->function_count) > MAX_SLICES)
        return fail(error, EBM_INDEX_ERROR, "%s: " DAMAGED_BLOCKS, list->opened->name);
    list->function_count += entry->function_count;
    bool listed = array_push(&list->inputs, (listed_input){.id = entry->input_id, entry->function_count}) &&
                  map_put(&list->input_numbers, (uint64_t)entry->input_id, (uint32_t)at->input_number);
    return listed ? EBM_OK : fail_memory(error);
}

/* Lists the slices of the inputs that have votes, or of all if each is `wanted` anyway. */
static ebm_status list_slices(shortlist *list, uint64_t wanted, ebm_error *error) {
    for (uint32_t number = 0; number < list->inputs.count; number++) {
        listed_input *each = &list->inputs.items[number];
        each->first_slice = list->slices.count;
        for (uint32_t i = 0; (wanted || each->votes > 0) && i < slices_of(each->function_count); i++)
            array_push(&list->slices, (listed_slice){.input_number = number, .number = i, .wanted = wanted});
    }
    return list->slices.failed ? fail_memory(error) : EBM_OK;
}

static listed_slice *slice_of(const shortlist *list, const vote *cast) {
    return &list->slices.items[list->inputs.items[cast->input_number].first_slice + cast->function / SLICE_FUNCTIONS];
}

static bool are_for_copies(const vote *a, const vote *b) {
    return a->voter == b->voter && a->identity == b->identity;
}

static void discount_spares(shortlist *list) {
    vote *votes = list->votes.items;
    const listed_input *inputs = list->inputs.items;
    for (size_t first = 0, end = 0; first < list->votes.count; first = end) {
        size_t best = first;
        for (; end < list->votes.count && are_for_copies(&votes[first], &votes[end]); end++)
            if (inputs[votes[end].input_number].votes > inputs[votes[best].input_number].votes) best = end;
        for (size_t i = first; i < end; i++) votes[i].weight *= i == best ? 1 : SPARE_SHARE;
    }
}

static ebm_status hold_vote(shortlist *list, const function_set *target, size_t focus, pool *workers,
                            ebm_error *error) {
    TRY(votes_gather(&list->votes, list->opened, &list->input_numbers, target, (vote_options){.focus = focus}, workers,
                     error));
    array_each (cast, &list->votes) {
        listed_input *owner = &list->inputs.items[cast->input_number];
        if (cast->function >= owner->function_count)
            return fail(error, EBM_INDEX_ERROR, "%s: " DAMAGED_BLOCKS, list->opened->name);
        cast->weight = fmaxf(cast->weight, 1e-9f) * (cast->voter == focus ? FOCUS_FACTOR : 1);
        owner->votes += cast->weight;
    }
    discount_spares(list);
    return list_slices(list, 0, error);
}

static void score_slices(shortlist *list) {
    array_each (each, &list->slices)
        if (!each->wanted) each->votes = 0;
    array_each (cast, &list->votes)
        if (!slice_of(list, cast)->wanted) slice_of(list, cast)->votes += cast->weight;
    array_each (owner, &list->inputs) {
        if (owner->votes == 0) continue;
        listed_slice *slices = list->slices.items + owner->first_slice;
        size_t count = slices_of(owner->function_count);
        float sum = 0;
        for (size_t i = 0; i < count; i++) sum += slices[i].votes;
        for (size_t i = 0; i < count; i++) {
            float beside = (i ? slices[i - 1].votes : 0) + (i + 1 < count ? slices[i + 1].votes : 0);
            slices[i].score = slices[i].votes + INPUT_SHARE * sum / (float)(count + 1) + BESIDE_SHARE * beside;
        }
    }
}

static int compare_scores(const void *left, const void *right) {
    const listed_slice *a = *(listed_slice *const *)left, *b = *(listed_slice *const *)right;
    return a->score != b->score ? ORDER(b->score, a->score) : ORDER(a, b);
}

static slice request_for(const shortlist *list, const listed_slice *listed) {
    return (slice){.input_id = list->inputs.items[listed->input_number].id, listed->number, listed->wanted};
}

static ebm_status note_identities(void *user, const slice *loaded, ebm_error *error) {
    map *taken = user;
    key_list keys;
    if (!block_keys(&keys, &loaded->blocks[BLOCK_KEYS], loaded->number))
        return fail(error, EBM_INDEX_ERROR, DAMAGED_BLOCKS);
    for (size_t i = 0; i < keys.function_count; i++) map_put(taken, key_at(&keys, i), 0);
    return taken->failed ? fail_memory(error) : EBM_OK;
}

static ebm_status take_round(shortlist *list, size_t quota, ebm_error *error) {
    score_slices(list);
    ARRAY(listed_slice *) open = {0};
    ARRAY(slice) requests = {0};
    array_each (each, &list->slices)
        if (!each->wanted) array_push(&open, each);
    array_sort(&open, compare_scores);
    for (size_t i = 0, taken = 0; i < open.count && taken < quota; i++) {
        listed_slice *best = open.items[i];
        best->wanted = WHOLE_SLICE;
        taken += MIN(list->inputs.items[best->input_number].function_count - (size_t)best->number * SLICE_FUNCTIONS,
                     SLICE_FUNCTIONS);
        array_push(&requests, request_for(list, best));
    }
    ebm_status status = open.failed || requests.failed
                            ? fail_memory(error)
                            : store_each_slice(list->opened, requests.items, requests.count, 1 << BLOCK_KEYS,
                                               note_identities, &list->taken_identities, error);
    array_free(&open);
    array_free(&requests);
    array_each (cast, &list->votes)
        if (map_get(&list->taken_identities, cast->identity) != MAP_ABSENT) cast->weight = 0;
    return status;
}

static void take_single_function(shortlist *list, const vote *cast) {
    slice_of(list, cast)->wanted |= UINT64_C(1) << cast->function % SLICE_FUNCTIONS;
}

static void take_single_functions(shortlist *list, size_t focus) {
    const vote *best = NULL, *end = list->votes.items + list->votes.count;
    array_each (cast, &list->votes) {
        if (cast->weight > (cast->voter == focus ? 0 : STRONG_VOTE)) take_single_function(list, cast);
        if (cast->weight > (best ? best->weight : 0)) best = cast;
        if (!best || (cast + 1 < end && cast[1].voter == cast->voter)) continue;
        take_single_function(list, best);
        best = NULL;
    }
}

static ebm_status choose(shortlist *list, const function_set *target, size_t focus, pool *workers, ebm_error *error) {
    size_t budget = MAX(LEAST_TAKEN, TAKEN_FOR_EACH * target->count);
    if (list->function_count <= budget) return list_slices(list, WHOLE_SLICE, error);
    TRY(hold_vote(list, target, focus, workers, error));
    for (size_t round = 0; round < ROUNDS; round++) TRY(take_round(list, budget / ROUNDS, error));
    take_single_functions(list, focus);
    return EBM_OK;
}

/* Begins the catalog's inputs until it has `count`. */
static ebm_status begin_inputs(shortlist *list, size_t count, ebm_error *error) {
    for (catalog *known = list->known; known->inputs.count < count;) {
        const listed_input *next = &list->inputs.items[known->inputs.count];
        if (known->inputs.count) catalog_end_input(known);
        TRY(catalog_begin_input(known, next->id, next->function_count, error));
    }
    return EBM_OK;
}

static ebm_status load_slice(void *user, const slice *loaded, ebm_error *error) {
    shortlist *list = user;
    TRY(begin_inputs(list, map_get(&list->input_numbers, (uint64_t)loaded->input_id) + (size_t)1, error));
    return catalog_add_slice(list->known, loaded, error);
}

static ebm_status load_label(void *user, const entry_visit *at, ebm_error *error) {
    return catalog_add_label(user, at->input_number, &at->entry->label, error);
}

static ebm_status load(shortlist *list, ebm_error *error) {
    ARRAY(slice) requests = {0};
    array_each (each, &list->slices)
        if (each->wanted) array_push(&requests, request_for(list, each));
    const unsigned kinds = 1 << BLOCK_SYMBOLS | 1 << BLOCK_PROFILES | 1 << BLOCK_VECTORS;
    ebm_status status = requests.failed ? fail_memory(error)
                                        : store_each_slice(list->opened, requests.items, requests.count, kinds,
                                                           load_slice, list, error);
    array_free(&requests);
    TRY(status);
    TRY(begin_inputs(list, list->inputs.count, error));
    if (list->inputs.count) catalog_end_input(list->known);
    return store_each_entry(list->opened, load_label, list->known, error);
}

ebm_status shortlist_load(catalog *out, store *opened, const function_set *target, size_t focus, pool *workers,
                          ebm_error *error) {
    shortlist list = {.opened = opened, .known = out};
    ebm_status status = store_each_entry(opened, list_input, &list, error);
    if (status == EBM_OK) status = choose(&list, target, focus, workers, error);
    if (status == EBM_OK) status = load(&list, error);
    array_free(&list.inputs);
    array_free(&list.slices);
    array_free(&list.votes);
    map_free(&list.input_numbers);
    map_free(&list.taken_identities);
    TRY(status);
    TRY(catalog_link_copies(out, error));
    return catalog_choose_copies(out, target, workers, error);
}
