/* Takes back names whose template arguments nothing bears out. The reference may lack a program's instance of a
 * template and hold another with the same code, so an instance's own code says little, and neither do callees that
 * many functions share. It takes a chain of calls, or of neighbours in link order, from a function that is no instance
 * or whose class the program names. */
#include <string.h>

#include "jobs/name/picks.h"

/* With this confidence, a link from another instance will do. Such names are right 98 times in 100. */
#define SURE_CONFIDENCE 0.95f

/* The first function's name speaks for the second's. */
typedef struct {
    uint64_t from;
    uint32_t to;
} link_of_support;
typedef ARRAY(link_of_support) support_links;

/* Calls that both sides make. A callee speaks for its caller only if it has no other. */
static void link_calls(support_links *out, picks *job) {
    const uint32_t *first_copy = job->known->first_copy;
    const function_profile *profiles = job->target->profiles;
    uint32_t *caller_counts = arena_new(&job->memory, job->target->count, sizeof *caller_counts);
    /* By first copy: one more than the last function whose pick calls it. */
    uint32_t *last_callers = arena_new(&job->memory, job->known->symbols.count, sizeof *last_callers);
    if (job->memory.failed) return;
    for (size_t i = 0; i < job->target->count; i++)
        for (size_t j = 0; j < profiles[i].callee_count; j++) caller_counts[profiles[i].callees[j]]++;
    for (uint32_t i = 0; i < job->target->count; i++) {
        if (!job->chosen[i]) continue;
        const function_profile *theirs = &job->known->profiles.items[job->copies[i]];
        for (size_t j = 0; j < theirs->callee_count; j++) last_callers[first_copy[theirs->callees[j]]] = i + 1;
        for (size_t j = 0; j < profiles[i].callee_count; j++) {
            uint32_t callee = profiles[i].callees[j];
            if (!job->chosen[callee] || last_callers[first_copy[job->chosen[callee]->reference]] != i + 1) continue;
            if (job->is_doubted[callee]) array_push(out, (link_of_support){i, callee});
            if (job->is_doubted[i] && caller_counts[callee] == 1) array_push(out, (link_of_support){callee, i});
        }
    }
}

static void link_neighbours(support_links *out, const picks *job) {
    for (uint32_t i = 0; i < job->target->count; i++)
        for (int step = -1; job->chosen[i] && step <= 1; step += 2) {
            uint32_t next = runs_next(job, i, step);
            if (next != NOBODY && job->is_doubted[next]) array_push(out, (link_of_support){i, next});
        }
}

/* A method's label is the name of its class, which spells out the arguments. */
static bool share_a_label(const picks *job, uint32_t function) {
    const function_profile *theirs = &job->known->profiles.items[job->chosen[function]->reference];
    for (size_t i = 0; i < theirs->anchor_count; i++)
        if (anchor_kind_of(theirs->anchors[i]) == ANCHOR_LABEL &&
            profile_has_anchor(&job->target->profiles[function], theirs->anchors[i]))
            return true;
    return false;
}

/* The standard strings and streams exist for `char` and for wider characters, and the code shows which. That leaves
 * the arguments of a member template, such as a kind of iterator, in doubt. */
static bool is_of_characters(const char *name) {
    char room[1024];
    if (!strstr(name, "11char_traitsIcE") || ebm_demangle(room, sizeof room, name) != room) return false;
    const char *mark = strchr(room, '<');
    if (!mark || strncmp(mark, "<char, std::", strlen("<char, std::")) != 0) return false;
    for (int depth = 1; depth && *++mark;) depth += (*mark == '<') - (*mark == '>');
    return mark[strcspn(mark, "<(")] == '(';
}

static bool needs_support(const picks *job, uint32_t function) {
    uint32_t pick = job->chosen[function]->reference;
    bool is_pinned = job->options.pins && job->options.pins[function] != NO_PIN;
    return job->known->is_instance[pick] && !is_pinned && !share_a_label(job, function) &&
           !is_of_characters(job->known->symbols.items[pick].name);
}

void instances_doubt(picks *job) {
    ARRAY(uint32_t) supported = {0};
    for (uint32_t i = 0; i < job->target->count; i++) {
        if (!job->chosen[i]) continue;
        job->is_doubted[i] = needs_support(job, i);
        if (!job->is_doubted[i]) array_push(&supported, i);
    }
    support_links links = {0};
    link_calls(&links, job);
    link_neighbours(&links, job);
    array_sort(&links, compare_keys);
    for (size_t i = 0; i < supported.count; i++) {
        uint32_t from = supported.items[i];
        for (size_t j = array_lower_bound(&links, from); j < links.count && links.items[j].from == from; j++) {
            if (job->is_doubted[links.items[j].to]) array_push(&supported, links.items[j].to);
            job->is_doubted[links.items[j].to] = false;
        }
    }
    array_each (link, &links)
        if (job->chosen[link->to]->confidence >= SURE_CONFIDENCE) job->is_doubted[link->to] = false;
    job->memory.failed |= supported.failed || links.failed;
    array_free(&supported);
    array_free(&links);
}
