/* Finds which known function each of a program's probably is, from votes alone. That is far quicker than matching, and
 * enough to tell which libraries are worth a match. bench/name.py measures these thresholds. */
#include "jobs/name/presence.h"

#include "search/index/shortlist.h"

/* A shorter function has look-alikes everywhere, so it does not vote by vector. */
enum { LEAST_WORDS = 24 };
/* Of the others, so many do, and one in eight of the rest. They come in runs, which can bear each other out. */
enum { ALL_ASKING = 800, ONE_IN = 8, RUN_LENGTH = 8 };
/* Votes bear each other out if they are this near in the program, and in the known build. */
enum { OUR_REACH = 4, THEIR_REACH = 8 };
/* What a vote needs if another bears it out, and if none does. */
#define LEAST_COSINE 0.6f
#define LEAST_LONE_COSINE 0.9f
#define LEAST_BY_ANCHORS 0.2f
#define LEAST_LONE_BY_ANCHORS 0.6f
#define LONE_CONFIDENCE 0.6f
/* Cosines this close are a tie, as a packed index rounds its vectors. */
#define TIE 0.004f
/* Anchors are much the same in every build. */
#define CLOSENESS_BY_ANCHORS 0.1f

static void choose_askers(bool *asks, const function_set *target) {
    size_t count = 0;
    for (size_t i = 0; i < target->count; i++) count += asks[i] = target->profiles[i].length >= LEAST_WORDS;
    size_t wanted = MIN(count, ALL_ASKING) + (count - MIN(count, ALL_ASKING)) / ONE_IN;
    for (size_t i = 0, seen = 0; i < target->count; i++)
        if (asks[i]) asks[i] = seen++ / RUN_LENGTH * wanted % count < wanted;
}

static const vote *strongest(const ballot_paper *paper) {
    const vote *best = paper->votes;
    for (const vote *each = best; each < paper->votes + paper->vote_count; each++)
        if (each->cosine != best->cosine ? each->cosine > best->cosine : each->weight > best->weight) best = each;
    return best;
}

float ballot_closeness(const ballot_paper *paper, const vote *cast) {
    const vote *best = strongest(paper);
    if (best->cosine > 0) return cast->cosine >= best->cosine - TIE;
    return cast->weight >= best->weight ? CLOSENESS_BY_ANCHORS : 0;
}

/* A voter's paper is for the function that has its weightiest vote. */
static void fill_papers(ballot *out) {
    const vote *end = out->votes.items + out->votes.count;
    for (const vote *first = out->votes.items, *next; first < end; first = next) {
        const vote *best = first, *last;
        for (next = first; next < end && next->voter == first->voter; next++)
            if (next->weight > best->weight) best = next;
        for (last = best; last < next && last->identity == best->identity;) last++;
        while (best > first && best[-1].identity == best->identity) best--;
        ballot_paper made = {best, (size_t)(last - best), .weight = 0};
        if (strongest(&made)->cosine >= LEAST_COSINE || strongest(&made)->by_anchors >= LEAST_BY_ANCHORS)
            array_push(&out->papers, made);
    }
}

static bool lie_together(const ballot_paper *a, const ballot_paper *b) {
    if (b->votes->voter - a->votes->voter > OUR_REACH || a->votes->identity == b->votes->identity) return false;
    for (const vote *first = a->votes; first < a->votes + a->vote_count; first++)
        for (const vote *second = b->votes; second < b->votes + b->vote_count; second++)
            if (first->input_number == second->input_number &&
                MAX(first->function, second->function) - MIN(first->function, second->function) <= THEIR_REACH)
                return true;
    return false;
}

static void weigh_papers(ballot *out, const function_set *target) {
    ballot_paper *papers = out->papers.items;
    size_t kept = 0;
    for (size_t i = 0; i < out->papers.count; i++) {
        for (size_t j = i + 1; j <= i + OUR_REACH && j < out->papers.count; j++)
            if (lie_together(&papers[i], &papers[j])) papers[i].weight = papers[j].weight = 1;
        const vote *best = strongest(&papers[i]);
        if (papers[i].weight == 0 && (best->cosine >= LEAST_LONE_COSINE || best->by_anchors >= LEAST_LONE_BY_ANCHORS))
            papers[i].weight = LONE_CONFIDENCE;
        const function_profile *own = &target->profiles[best->voter];
        papers[i].weight = presence_vote(own, own, papers[i].weight);
        if (papers[i].weight > 0) papers[kept++] = papers[i];
    }
    out->papers.count = kept;
}

ebm_status ballot_hold(ballot *out, store *kept, const map *first_entries, const function_set *target, pool *workers,
                       ebm_error *error) {
    bool *asks = calloc(target->count + 1, sizeof *asks);
    if (!asks) return fail_memory(error);
    choose_askers(asks, target);
    ebm_status status =
        votes_gather(&out->votes, kept, first_entries, target, (vote_options){asks, NO_FOCUS}, workers, error);
    free(asks);
    TRY(status);
    fill_papers(out);
    weigh_papers(out, target);
    return out->papers.failed ? fail_memory(error) : EBM_OK;
}
