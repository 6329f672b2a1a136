/* Scores one function of the target, by its instructions or else by its witnesses. */
#include <math.h>

#include "jobs/scan/scanner.h"

const fitted_judge fitted_judgement = {
#include "jobs/scan/fitted.inc"
};

/* So that one witness can decide a file. */
#define LOUDEST_VOTE 3

static void run_network(float *out, unsigned outputs, const judge_network *weights, const float *clues,
                        unsigned inputs) {
    float hidden[JUDGE_UNITS];
    memcpy(hidden, weights->hidden_bias, sizeof hidden);
    for (unsigned i = 0; i < inputs; i++)
        for (unsigned unit = 0; unit < JUDGE_UNITS; unit++) hidden[unit] += weights->hidden[i][unit] * clues[i];
    for (unsigned i = 0; i < outputs; i++) {
        float total = weights->output_bias[i];
        for (unsigned unit = 0; unit < JUDGE_UNITS; unit++) total += weights->output[i][unit] * MAX(hidden[unit], 0);
        out[i] = MAX(total, 0) + log1pf(expf(-fabsf(total)));
    }
}

static void score_function(judgement *out, const scan_witness *first) {
    for (const scan_witness *each = first; each < first + out->witness_count; each++) {
        float weight, gains[LEAN_COUNT], lean = 0;
        run_network(&weight, 1, &fitted_judgement.weight, each->clues, BUILD_CLUE_COUNT);
        run_network(gains, LEAN_COUNT, &fitted_judgement.gains, each->clues, FIRST_LEAN);
        for (unsigned i = 0; i < LEAN_COUNT; i++) lean += gains[i] * each->clues[FIRST_LEAN + i];
        float vote = each->side * LOUDEST_VOTE * tanhf(lean);
        out->weight += weight;
        out->evidence[vote > 0 ? NEW : OLD] += weight * fabsf(vote);
    }
    for (unsigned side = OLD; side < SIDES; side++) out->evidence[side] /= sqrtf(1 + out->weight);
    if (out->exactly != EBM_UNDETERMINED) {
        bool is_fixed = out->exactly == EBM_FIXED;
        out->evidence[is_fixed] = MAX(out->evidence[is_fixed], SUREST_SCORE);
        out->evidence[!is_fixed] = 0;
    }
    out->score = out->evidence[NEW] - out->evidence[OLD];
}

/* Between two compilers most witnesses are noise, so together they show which of the two the target's is more like. */
static void measure_tides(ebm_fix *fix) {
    float sums[SIDES] = {0}, counts[SIDES] = {1, 1};
    array_each (judged, &fix->judgements) {
        for (size_t i = 0; judged->presence == EBM_FOUND && i < judged->witness_count; i++) {
            const scan_witness *each = &fix->witnesses.items[judged->first_witness + i];
            sums[each->side > 0] += each->clues[CLUE_COUNT_LEAN];
            counts[each->side > 0]++;
        }
    }
    array_each (each, &fix->witnesses) {
        each->clues[CLUE_OWN_TIDE] = sums[each->side > 0] / counts[each->side > 0];
        each->clues[CLUE_OTHER_TIDE] = sums[each->side < 0] / counts[each->side < 0];
    }
}

/* Between two compilers, the instructions of one build show only which compiler made a function, unless all show it. */
static void mute_exact(ebm_fix *fix) {
    size_t counts[EBM_FIXED + 1] = {0}, distinct = 0;
    array_each (each, &fix->changed) {
        const outline *after = &fix->diff->sides[NEW].outlines[*each];
        distinct += after->content != fix->diff->sides[OLD].outlines[after->partner].content;
    }
    uint32_t last = NO_FUNCTION;
    array_each (each, &fix->judgements) {
        counts[each->exactly] += each->changed != last;
        if (each->exactly != EBM_UNDETERMINED) last = each->changed;
    }
    if (counts[EBM_FIXED] == distinct || counts[EBM_VULNERABLE] == distinct) return;
    array_each (each, &fix->judgements) {
        if (each->exactly != EBM_UNDETERMINED) each->witness_count = 0;
        each->exactly = EBM_UNDETERMINED;
    }
}

void judgements_score(ebm_fix *fix) {
    if (fix->is_recompiled) {
        measure_tides(fix);
        mute_exact(fix);
    }
    array_each (each, &fix->judgements)
        score_function(each, each->witness_count ? &fix->witnesses.items[each->first_witness] : &(scan_witness){0});
}

/* The same compiler gives the same instructions, which settles it. */
static bool compare_instructions(judgement *out, const ebm_fix *fix, const uint32_t *roots) {
    uint64_t prints[PROGRAM_COUNT];
    for (unsigned i = 0; i < PROGRAM_COUNT; i++)
        prints[i] = fix->programs[i]->cache.analysed->functions[roots[i]].profile.fingerprint;
    if (prints[TARGET] != prints[OLD] && prints[TARGET] != prints[NEW]) return true;
    graph_cache *target = &fix->programs[TARGET]->cache;
    line_maker maker = {0};
    bool has_room = line_maker_open(&maker, target->analysed, NULL) == EBM_OK && lines_make(&maker, roots[TARGET]);
    uint64_t content = has_room ? outline_content(&maker, &target->resolver) : 0;
    line_maker_close(&maker);
    bool is_old = content == fix->diff->sides[OLD].outlines[roots[OLD]].content,
         is_new = content == fix->diff->sides[NEW].outlines[roots[NEW]].content;
    if (is_old == is_new) return has_room;
    out->exactly = is_new ? EBM_FIXED : EBM_VULNERABLE;
    out->obstacle = NULL;
    out->fit = 1;
    return has_room;
}

bool judge(judgement *out, bool *has_noise, ebm_fix *fix, uint32_t changed, uint32_t root, uint32_t found) {
    const uint32_t roots[] = {fix->diff->sides[NEW].outlines[root].partner, root, found};
    unsigned count = found == NO_FUNCTION ? SIDES : PROGRAM_COUNT;
    region regions[PROGRAM_COUNT] = {0};
    *out = (judgement){.changed = changed, .root = found, .holder = found};
    bool has_room = regions_build(regions, fix, roots, count) && noise_remove(regions, count, fix);
    for (unsigned i = 0; i < count; i++) {
        if (!regions[i].frames.count) out->obstacle = "its code could not be followed";
        if (regions[i].sites.count == MAX_SITES) out->obstacle = "it is too large to be compared";
    }
    if (has_room && !out->obstacle) has_room = witnesses_find(out, fix, regions, count);
    if (has_noise) *has_noise = !out->obstacle && (regions[OLD].has_noise || regions[NEW].has_noise);
    for (unsigned i = 0; i < count; i++) region_free(&regions[i]);
    return has_room && (count == SIDES || root != changed || compare_instructions(out, fix, roots));
}
