/* Chooses the libraries that deserve a match of their own. That costs far more than all else, so a library with few
 * votes is screened first. */
#include "jobs/identify/identify.h"

/* A library with this many votes needs no screening, and is matched even if others explain its code. */
#define SURE_VOTES 8.0f
/* What a screening must score for a library with no votes. */
#define LEAST_SCORE 2.0f

int compare_nominees(const void *left, const void *right) {
    const nominee *a = left, *b = right;
    int order = compare_versions(a->entry->label.version, b->entry->label.version);
    if (!order) order = ORDER(b->votes, a->votes);
    return order ? order : ORDER(a->position, b->position);
}

static int compare_libraries(const void *left, const void *right) {
    const nominated_library *a = left, *b = right;
    return a->votes != b->votes ? ORDER(b->votes, a->votes) : ORDER(a->files->position, b->files->position);
}

/* Each function votes once, however many builds it points to. `excluded` may be NULL. */
static float count_votes(const lead *leads, size_t count, const bool *excluded) {
    float votes = 0;
    uint32_t last = MAP_ABSENT;
    for (const lead *each = leads; each < leads + count; each++) {
        if (!each->is_supported || each->function == last || (excluded && excluded[each->function])) continue;
        votes += each->weight;
        last = each->function;
    }
    return votes;
}

static bool list_files(nominated_library *out, const index_lookup *index, arena *memory) {
    const store_entry *entries = index->listed.entries.items;
    ARRAY(nominee) files = {0};
    map numbers = {0};
    for (size_t i = 0; i < index->listed.entries.count; i++)
        if (index->libraries[i] == out->leads->library && array_push(&files, (nominee){&entries[i], i, 0}))
            map_put(&numbers, i, (uint32_t)files.count - 1);
    bool has_room = !files.failed && !numbers.failed && files.count;
    for (const lead *each = out->leads; has_room && each < out->leads + out->lead_count; each++)
        if (each->is_supported) files.items[map_get(&numbers, (uint64_t)(each->entry - entries))].votes += each->weight;
    array_sort(&files, compare_nominees);
    out->files = has_room ? arena_copy(memory, files.items, files.count, sizeof *files.items) : NULL;
    out->file_count = files.count;
    array_free(&files);
    map_free(&numbers);
    return out->files;
}

ebm_status nominate(nomination *out, const index_lookup *index, const program *analysed, ebm_error *error) {
    if (!leads_find(&out->leads, index, analysed)) return fail_memory(error);
    for (size_t first = 0, end = 0; first < out->leads.count; first = end) {
        lead *leads = out->leads.items + first;
        while (end < out->leads.count && out->leads.items[end].library == leads->library) end++;
        nominated_library made = {leads, end - first, .votes = count_votes(leads, end - first, NULL)};
        float score = 0;
        made.is_doubtful = made.votes < SURE_VOTES;
        if (made.is_doubtful) TRY(leads_screen(&score, leads, made.lead_count, index, analysed, error));
        if (score / LEAST_SCORE + made.votes / SURE_VOTES < 1) continue;
        if (!list_files(&made, index, &out->memory) || !array_push(&out->libraries, made)) return fail_memory(error);
    }
    array_sort(&out->libraries, compare_libraries);
    return EBM_OK;
}

void nomination_free(nomination *made) {
    array_free(&made->libraries);
    array_free(&made->leads);
    arena_free(&made->memory);
}

bool nomination_stands(const nominated_library *library, const bool *explained) {
    return !library->is_doubtful || 2 * count_votes(library->leads, library->lead_count, explained) >=
                                        count_votes(library->leads, library->lead_count, NULL);
}
