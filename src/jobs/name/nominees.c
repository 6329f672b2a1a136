/* Nominates libraries from a ballot, and loads their closest builds. */
#include "jobs/name/presence.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* What a library needs, of the votes that no likelier library explains, to be matched whole. */
#define LEAST_VOTES 1.0f
/* A large one gets more by chance, and costs more to match, so it needs that for each so many functions. */
#define FUNCTIONS_A_VOTE 2000.0f
/* With fewer than these, its size counts against it: it may only hold a copy of the small library that they are for. */
#define MANY_VOTES 20.0f
/* A build is loaded if it is the closest for this share of its library's votes, or holds what those lack. */
#define LEAST_BUILD_SHARE 0.15f
/* A version is loaded if it has this share of the votes of the library's closest one. */
#define LEAST_VERSION_SHARE 0.5f
enum { MOST_LOADED_FUNCTIONS = 150000 };
/* Functions are sought this far to either side of a vote. From there, matches spread through their neighbours. */
enum { SOUGHT_REACH = 200 };

typedef struct {
    store *kept;
    entry_list listed;
    ballot cast;
    map first_entries; /* by input */
    map identities;    /* of the functions that are loaded */
    /* The rest is by entry. A library's votes are with its first entry, and so are a version's. */
    float *votes, *closeness, *lacking;
    float *sizes; /* the functions of a library's largest file */
    uint32_t *libraries, *versions;
    const ballot_paper **last_papers; /* so that a paper counts once in `votes` */
    bool *is_passed;                  /* it is loaded, or of another version */
    arena memory;
} election;

static uint32_t first_with(map *firsts, uint64_t key, uint32_t entry) {
    uint32_t first = MIN(map_get(firsts, key), entry);
    map_put(firsts, key, first);
    return first;
}

static bool prepare(election *held) {
    size_t count = held->listed.entries.count;
    held->votes = arena_new(&held->memory, count, sizeof *held->votes);
    held->closeness = arena_new(&held->memory, count, sizeof *held->closeness);
    held->lacking = arena_new(&held->memory, count, sizeof *held->lacking);
    held->sizes = arena_new(&held->memory, count, sizeof *held->sizes);
    held->libraries = arena_new(&held->memory, count, sizeof *held->libraries);
    held->versions = arena_new(&held->memory, count, sizeof *held->versions);
    held->last_papers = arena_new(&held->memory, count, sizeof *held->last_papers);
    held->is_passed = arena_new(&held->memory, count, sizeof *held->is_passed);
    map firsts = {0};
    for (uint32_t i = 0; !held->memory.failed && i < count; i++) {
        const store_entry *entry = &held->listed.entries.items[i];
        const char *version = entry->label.version ? entry->label.version : "";
        uint64_t library = hash_string(entry->label.library);
        held->libraries[i] = first_with(&firsts, library, i);
        held->sizes[held->libraries[i]] = MAX(held->sizes[held->libraries[i]], (float)entry->function_count);
        held->versions[i] = first_with(&firsts, hash_bytes(version, strlen(version), library), i);
        first_with(&held->first_entries, (uint64_t)entry->input_id, i);
    }
    bool failed = held->memory.failed || firsts.failed || held->first_entries.failed;
    map_free(&firsts);
    return !failed;
}

#define each_vote(cast, paper)                                                                                         \
    for (const vote *(cast) = (paper)->votes; (cast) < (paper)->votes + (paper)->vote_count; (cast)++)

static void clear_votes(election *held) {
    memset(held->votes, 0, held->listed.entries.count * sizeof *held->votes);
    memset(held->last_papers, 0, held->listed.entries.count * sizeof *held->last_papers);
}

static void count_once(election *held, uint32_t entry, const ballot_paper *paper, float weight) {
    if (held->last_papers[entry] != paper) held->votes[entry] += weight;
    held->last_papers[entry] = paper;
}

static uint32_t index_of_most(const float *values, size_t count) {
    uint32_t best = 0;
    for (uint32_t i = 0; i < count; i++)
        if (values[i] > values[best]) best = i;
    return best;
}

/* The first entry of the library that explains most of what is left, or MAP_ABSENT. A function that several libraries
 * have counts for each, and half for those whose copy is not the closest. */
static uint32_t next_library(election *held) {
    clear_votes(held);
    array_each (paper, &held->cast.papers) {
        if (paper->is_explained) continue;
        each_vote (cast, paper)
            if (ballot_closeness(paper, cast) > 0)
                count_once(held, held->libraries[cast->input_number], paper, paper->weight);
        each_vote (cast, paper) count_once(held, held->libraries[cast->input_number], paper, paper->weight / 2);
    }
    size_t count = held->listed.entries.count;
    for (size_t i = 0; i < count; i++)
        if (held->votes[i] < LEAST_VOTES * MAX(held->sizes[i] / FUNCTIONS_A_VOTE, 1)) held->votes[i] = 0;
    uint32_t best = index_of_most(held->votes, count);
    if (!count || held->votes[best] == 0) return MAP_ABSENT;
    if (held->votes[best] >= MANY_VOTES) return best;
    for (size_t i = 0; i < count; i++) held->votes[i] /= sqrtf(held->sizes[i] + 1);
    return index_of_most(held->votes, count);
}

static ebm_status load_entry(catalog *out, election *held, uint32_t number, ebm_error *error) {
    const store_entry *entry = &held->listed.entries.items[number];
    held->is_passed[number] = true;
    size_t first = out->symbols.count;
    if (first >= MOST_LOADED_FUNCTIONS) return EBM_OK;
    block_set set = {0};
    ebm_status status = held->kept->kind->read_blocks(&set, held->kept, entry->input_id, error);
    if (status == EBM_OK && (status = catalog_add_input(out, &set, error)) != EBM_OK)
        error_prefix(error, held->kept->name);
    blocks_free(&set);
    TRY(status);
    for (const function_symbol *each = out->symbols.items + first; each < out->symbols.items + out->symbols.count;
         each++)
        map_put(&held->identities, identity_of(each->name, each->fingerprint), 0);
    array_each (paper, &held->cast.papers) {
        paper->is_loaded = map_get(&held->identities, paper->votes->identity) != MAP_ABSENT;
        each_vote (cast, paper) paper->is_served |= cast->input_number == number && ballot_closeness(paper, cast) > 0;
    }
    out->inputs.items[out->inputs.count - 1].id = entry->input_id;
    return held->identities.failed ? fail_memory(error)
                                   : catalog_add_label(out, out->inputs.count - 1, &entry->label, error);
}

/* A program holds one version of a library. Those that are far from it only bring the names of other times. Returns the
 * votes of the closest. */
static float keep_closest_versions(election *held, uint32_t library) {
    clear_votes(held);
    array_each (paper, &held->cast.papers)
        each_vote (cast, paper)
            if (held->libraries[cast->input_number] == library && ballot_closeness(paper, cast) > 0)
                count_once(held, held->versions[cast->input_number], paper,
                           paper->weight * ballot_closeness(paper, cast));
    float most = held->votes[index_of_most(held->votes, held->listed.entries.count)];
    for (size_t i = library; i < held->listed.entries.count; i++)
        held->is_passed[i] |=
            held->libraries[i] == library && held->votes[held->versions[i]] < LEAST_VERSION_SHARE * most;
    return most;
}

/* The closest build of those that would add enough, or MAP_ABSENT. */
static uint32_t next_build(election *held, uint32_t library, float least_closeness) {
    size_t count = held->listed.entries.count;
    memset(held->closeness, 0, count * sizeof *held->closeness);
    memset(held->lacking, 0, count * sizeof *held->lacking);
    array_each (paper, &held->cast.papers)
        each_vote (cast, paper) {
            if (held->libraries[cast->input_number] != library || held->is_passed[cast->input_number]) continue;
            if (!paper->is_served) held->closeness[cast->input_number] += paper->weight * ballot_closeness(paper, cast);
            if (!paper->is_loaded) held->lacking[cast->input_number] += paper->weight;
        }
    for (size_t i = 0; i < count; i++)
        if (held->closeness[i] < least_closeness && held->lacking[i] < LEAST_VOTES / 2) held->closeness[i] = 0;
    uint32_t best = index_of_most(held->closeness, count);
    return held->closeness[best] > 0 ? best : MAP_ABSENT;
}

static ebm_status load_library(catalog *out, election *held, uint32_t library, const char *commit, ebm_error *error) {
    for (uint32_t i = library; commit && i < held->listed.entries.count; i++)
        if (held->libraries[i] == library && strstr(held->listed.entries.items[i].label.file, commit))
            TRY(load_entry(out, held, i, error));
    float least_closeness = LEAST_BUILD_SHARE * keep_closest_versions(held, library);
    for (uint32_t build; (build = next_build(held, library, least_closeness)) != MAP_ABSENT;)
        TRY(load_entry(out, held, build, error));
    array_each (paper, &held->cast.papers) {
        paper->is_explained |= paper->is_loaded;
        each_vote (cast, paper) paper->is_explained |= held->libraries[cast->input_number] == library;
    }
    return EBM_OK;
}

static void mark_sought(bool *is_sought, size_t count, const election *held) {
    size_t next = 0;
    array_each (paper, &held->cast.papers) {
        size_t voter = paper->votes->voter;
        if (!paper->is_explained) continue;
        for (next = MAX(next, voter - MIN(voter, SOUGHT_REACH)); next <= voter + SOUGHT_REACH && next < count; next++)
            is_sought[next] = true;
    }
}

/* A Rust program states its compiler's commit in the paths of its panics. The starter has that version of the standard
 * library, if at all, under the same path. */
static const char *find_rust_commit(char room[48], const image *loaded) {
    static const char start[] = "/rustc/";
    enum { START = sizeof start - 1, DIGITS = 40 };
    array_each (segment, &loaded->segments) {
        const uint8_t *found = segment->bytes ? memmem(segment->bytes, segment->size, start, START) : NULL;
        if (!found || segment->bytes + segment->size - found < START + DIGITS) continue;
        snprintf(room, START + DIGITS, "%.*s", START + DIGITS - 1, found + 1);
        if (strspn(room + START - 1, "0123456789abcdef") == DIGITS) return room;
    }
    return NULL;
}

ebm_status presence_load(catalog *out, bool *is_sought, store *kept, const program *analysed,
                         const function_set *target, pool *workers, ebm_error *error) {
    election held = {.kept = kept};
    char room[48];
    const char *commit = find_rust_commit(room, &analysed->loaded);
    ebm_status status = kept->kind->list_entries(&held.listed, kept, error);
    if (status == EBM_OK && !prepare(&held)) status = fail_memory(error);
    if (status == EBM_OK) status = ballot_hold(&held.cast, kept, &held.first_entries, target, workers, error);
    for (uint32_t library; status == EBM_OK && (library = next_library(&held)) != MAP_ABSENT;)
        status = load_library(out, &held, library, commit, error);
    mark_sought(is_sought, target->count, &held);
    array_free(&held.listed.entries);
    arena_free(&held.listed.memory);
    array_free(&held.cast.votes);
    array_free(&held.cast.papers);
    map_free(&held.first_entries);
    map_free(&held.identities);
    arena_free(&held.memory);
    return status;
}
