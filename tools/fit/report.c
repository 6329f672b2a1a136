/* How well the examples are matched so far. */
#include <string.h>

#include "fit.h"
#include "jobs/name/picks.h"

enum { MIN_WORDS = 8, BAND_COUNT = 7, FULL_SIZE = 200 };
static const float bands[BAND_COUNT + 1] = {0.1f, 0.3f, 0.5f, 0.7f, 0.8f, 0.9f, 0.99f, 1.01f};

typedef struct {
    double functions, findable, reciprocal_ranks, found, named, right;
} score_tally;

typedef struct {
    double count, confidence, right;
} band;

/* The names that `match` would give, or else the first candidates. */
typedef struct {
    ranking ranked;
    picks picked;
} verdicts;

static void verdicts_make(verdicts *out, const example *each, bool is_last) {
    *out = (verdicts){0};
    require_memory(ranking_make(&out->ranked, each->matching));
    const pick_options options = {.min_confidence = DEFAULT_MIN_CONFIDENCE};
    if (is_last && each->reference.known)
        require_memory(
            picks_make(&out->picked, &out->ranked, &each->target.set, each->reference.known, options, NULL) == EBM_OK);
}

static const candidate *verdict_on(const verdicts *given, size_t function) {
    const candidate *first = &given->ranked.candidates[given->ranked.starts[function]];
    if (given->picked.chosen) return given->picked.chosen[function];
    bool has_any = given->ranked.starts[function + 1] > given->ranked.starts[function];
    return has_any && first->confidence >= DEFAULT_MIN_CONFIDENCE ? first : NULL;
}

static void verdicts_free(verdicts *given) {
    picks_free(&given->picked);
    ranking_free(&given->ranked);
}

static size_t rank_of_truth(const example *each, size_t function) {
    const pair_list *list = &each->matching->pairs[function];
    for (size_t rank = 0; rank < list->count; rank++)
        if (is_right(each, function, list->items[rank].reference)) return rank + 1;
    return 0;
}

static bool is_findable(const example *each, size_t function) {
    return each->has_any[function] && each->target.set.profiles[function].length >= MIN_WORDS;
}

static score_tally tally_example(band *by_confidence, const example *each, bool is_last) {
    score_tally sums = {0};
    verdicts given;
    verdicts_make(&given, each, is_last);
    for (size_t function = 0; function < each->target.set.count; function++) {
        if (!each->matching->pairs[function].count) continue;
        const candidate *pick = verdict_on(&given, function);
        size_t rank = rank_of_truth(each, function);
        if (!rank && may_be_renamed(each, function, each->matching->pairs[function].items[0].reference)) continue;
        float confidence = given.ranked.candidates[given.ranked.starts[function]].confidence;
        bool right = pick && is_right(each, function, pick->reference);
        sums.functions++;
        sums.named += pick != NULL;
        sums.right += right;
        for (size_t i = 0; i < BAND_COUNT; i++) {
            if (confidence < bands[i] || confidence >= bands[i + 1]) continue;
            by_confidence[i].count++;
            by_confidence[i].confidence += confidence;
            by_confidence[i].right += rank == 1;
        }
        if (!is_findable(each, function)) continue;
        sums.findable++;
        sums.found += right;
        sums.reciprocal_ranks += rank ? 1.0 / (double)rank : 0;
    }
    verdicts_free(&given);
    return sums;
}

/* Each example of some size counts the same. */
static void print_row(const char *title, const example_array *examples, bool held_out, example_kind kind,
                      build_kind only, band *by_confidence, bool is_last) {
    score_tally sums = {0};
    array_each (each, examples) {
        if (each->kind != kind || each->is_held_out != held_out) continue;
        if (only != BUILD_KIND_COUNT && MAX(each->from->kind, each->sought->kind) != only) continue;
        score_tally own = tally_example(by_confidence, each, is_last);
        double weight = 1 / MAX(is_unrelated(kind) ? own.functions : own.findable, FULL_SIZE);
        sums = (score_tally){sums.functions + weight * own.functions,
                             sums.findable + weight * own.findable,
                             sums.reciprocal_ranks + weight * own.reciprocal_ranks,
                             sums.found + weight * own.found,
                             sums.named + weight * own.named,
                             sums.right + weight * own.right};
    }
    if (sums.functions > 0 && is_unrelated(kind))
        printf("    %-28s wrongly named %.4f\n", title, (sums.named - sums.right) / sums.functions);
    else if (sums.functions > 0)
        printf("    %-28s MRR %.3f precision %.3f recall %.3f\n", title, sums.reciprocal_ranks / sums.findable,
               sums.right / sums.named, sums.found / sums.findable);
}

static void print_bands(const char *title, const band *by_confidence) {
    printf("    %s, confidence/right:", title);
    for (const band *each = by_confidence; each < by_confidence + BAND_COUNT; each++)
        if (each->count > 0) printf(" %.3f/%.3f", each->confidence / each->count, each->right / each->count);
    printf("\n");
}

/* One figure that no threshold or miscalibration moves: the most that can be recalled at a given precision. */
static void print_frontier(const example_array *examples, bool held_out) {
    enum { STEPS = 1000 };
    static const double precisions[] = {0.97, 0.98, 0.99};
    score_tally steps[STEPS + 1] = {0}, sums = {0};
    array_each (each, examples) {
        if ((each->kind != INDEPENDENT && each->kind != LIBRARIES) || each->is_held_out != held_out) continue;
        double weight = 1.0 / (double)MAX(each->target.set.count, FULL_SIZE);
        for (size_t function = 0; function < each->target.set.count; function++) {
            const pair *first = each->matching->pairs[function].items;
            bool right = first && is_right(each, function, first->reference);
            if (!first || (!right && may_be_renamed(each, function, first->reference))) continue;
            score_tally *step = &steps[(size_t)(probability_of(first->logit) * STEPS)];
            step->named += weight;
            step->right += weight * right;
            step->found += weight * (right && is_findable(each, function));
            sums.findable += weight * is_findable(each, function);
        }
    }
    double recalls[COUNT_OF(precisions)] = {0};
    for (size_t i = STEPS + 1; i-- > 0;) {
        sums.named += steps[i].named;
        sums.right += steps[i].right;
        sums.found += steps[i].found;
        for (size_t j = 0; j < COUNT_OF(precisions); j++)
            if (sums.right >= precisions[j] * sums.named) recalls[j] = sums.found / sums.findable;
    }
    for (size_t j = 0; j < COUNT_OF(precisions); j++)
        printf("%s recall %.3f at precision %.2f", j ? "," : "   ", recalls[j], precisions[j]);
    printf("\n");
}

void report_print(const example_array *examples, bool held_out, bool is_last) {
    static const char *const kinds[EXAMPLE_KIND_COUNT] = {"whole",           "partial",
                                                          "small",           "lone",
                                                          "independent",     "libraries",
                                                          "distractors",     "unrelated",
                                                          "lone, unrelated", "distractors, unrelated"};
    static const char *const builds[BUILD_KIND_COUNT] = {
        "", "  C", "  link-time and Cortex-M", "  Windows and macOS", "  C++", "  Rust"};
    band programs[BAND_COUNT] = {0}, lone[BAND_COUNT] = {0}, indexed[BAND_COUNT] = {0}, repeated[BAND_COUNT] = {0};
    printf("  %s\n", held_out ? "held out" : "fitted");
    for (example_kind kind = 0; kind < EXAMPLE_KIND_COUNT; kind++) {
        if (!is_last && kind != INDEPENDENT) continue;
        band *counted = kind == LONE || kind == LONE_UNRELATED               ? lone
                        : kind == DISTRACTED || kind == DISTRACTED_UNRELATED ? indexed
                                                                             : programs;
        print_row(kinds[kind], examples, held_out, kind, BUILD_KIND_COUNT, counted, is_last);
        for (build_kind only = C_LIBRARY; is_last && kind == INDEPENDENT && only < BUILD_KIND_COUNT; only++)
            print_row(builds[only], examples, held_out, kind, only, repeated, is_last);
    }
    print_frontier(examples, held_out);
    if (!is_last) return;
    print_bands("against programs", programs);
    print_bands("lone", lone);
    print_bands("in an index", indexed);
}

void report_mistakes(const example_array *examples, const char *path) {
    FILE *to = fopen(path, "w");
    require(to, "the list of mistakes cannot be written");
    fputs("family\treference\ttarget\tverdict\trank\tconfidence\twords\ttheir_words\tfunction\tfirst\n", to);
    array_each (each, examples) {
        if (each->kind != INDEPENDENT) continue;
        verdicts given;
        verdicts_make(&given, each, true);
        for (size_t i = 0; i < each->target.set.count; i++) {
            const candidate *pick = verdict_on(&given, i),
                            *first = pick ? pick : &given.ranked.candidates[given.ranked.starts[i]];
            if (pick ? is_right(each, i, pick->reference) : !is_findable(each, i)) continue;
            if (may_be_renamed(each, i, first->reference)) continue;
            fprintf(to, "%s\t%s\t%s\t%s\t%zu\t%.3f\t%u\t%u\t%s\t%s\n", each->sought->family, each->from->setting,
                    each->sought->setting,
                    !pick              ? "missed"
                    : each->has_any[i] ? "wrong"
                                       : "absent",
                    rank_of_truth(each, i), first->confidence, each->target.set.profiles[i].length,
                    each->reference.set.profiles[first->reference].length, each->target.names[i].symbol,
                    each->reference.names[first->reference].symbol);
        }
        verdicts_free(&given);
    }
    require(fclose(to) == 0, "the list of mistakes cannot be written");
}
