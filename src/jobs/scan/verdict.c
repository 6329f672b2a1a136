/* Turns the scores of a fix's functions into one verdict for the file. */
#include <math.h>

#include "jobs/scan/scanner.h"

typedef struct {
    float score, worst, best;
    float shown, wanted; /* the weight of the functions that lean to fixed, and of all */
    unsigned heard;      /* functions */
    bool is_present, has_vulnerable_code;
} file_tally;

static const judge_thresholds *thresholds_of(const ebm_fix *fix) {
    return fix->is_recompiled ? &fitted_judgement.recompiled : &fitted_judgement.usual;
}

/* The judgements are in the order of the functions, and the worst copy of each stands for it. */
static file_tally tally_file(const ebm_fix *fix) {
    file_tally sums = {0};
    const judgement *next = fix->judgements.items, *end = next + fix->judgements.count;
    array_each (function, &fix->changed) {
        const judgement *worst = NULL;
        float weight = 0;
        for (; next < end && next->changed == *function; next++) {
            weight = MAX(weight, next->weight);
            sums.is_present |= next->presence != EBM_ABSENT;
            if (judgement_is_heard(next) && (!worst || next->score < worst->score)) worst = next;
        }
        sums.wanted += weight;
        if (!worst) continue;
        sums.heard++;
        sums.has_vulnerable_code |= worst->exactly == EBM_VULNERABLE;
        sums.score += MAX(-SUREST_SCORE, MIN(worst->score, SUREST_SCORE));
        sums.worst = MIN(sums.worst, worst->score);
        sums.best = MAX(sums.best, worst->score);
        sums.shown += worst->score > 0 ? weight : 0;
    }
    /* The extremes of many functions lie further out by chance alone: by half again for twenty. */
    float chance = 1 + logf((float)MAX(sums.heard, 1)) / 6;
    sums.worst /= chance;
    sums.best /= chance;
    return sums;
}

ruling rule_on_file(const ebm_fix *fix) {
    const judge_thresholds *least = thresholds_of(fix);
    file_tally sums = tally_file(fix);
    if (!sums.is_present) return (ruling){EBM_NOT_PRESENT, "it shows no sign of the code that the fix changed"};
    if (!sums.heard) return (ruling){EBM_UNDETERMINED, "no function of the fix could be judged"};
    if (sums.best < least->hope) {
        if (sums.score <= -least->vulnerable) return (ruling){EBM_VULNERABLE, "it lacks the fix"};
        if (sums.worst <= -least->veto || sums.has_vulnerable_code)
            return (ruling){EBM_VULNERABLE, "it lacks a part of the fix"};
    }
    if (fix->is_recompiled && (sums.score < least->fixed || sums.worst <= -least->doubt))
        return (ruling){EBM_UNDETERMINED, "the two builds differ in their compiler too; pick the fix with --function"};
    if (sums.score < least->fixed) return (ruling){EBM_UNDETERMINED, "too little shows of either build"};
    if (sums.worst <= -least->doubt) return (ruling){EBM_UNDETERMINED, "it may lack a part of the fix"};
    if (2 * sums.shown < sums.wanted) return (ruling){EBM_UNDETERMINED, "less than half of the fix could be seen"};
    return (ruling){EBM_FIXED, "it has the fix"};
}

ruling rule_on_function(const ebm_fix *fix, const judgement *judged, ebm_verdict of_file) {
    const judge_thresholds *least = thresholds_of(fix);
    if (judged->presence == EBM_ABSENT) return (ruling){EBM_UNDETERMINED, "it was not found"};
    if (judged->presence == EBM_MISSED)
        return (ruling){EBM_UNDETERMINED, "it was not found, though the file has other code of its library"};
    if (judged->obstacle) return (ruling){EBM_UNDETERMINED, judged->obstacle};
    if (judged->exactly == EBM_FIXED) return (ruling){EBM_FIXED, "its instructions are those of the fixed build"};
    if (judged->exactly == EBM_VULNERABLE)
        return (ruling){EBM_VULNERABLE, "its instructions are those of the vulnerable build"};
    if (!judged->witness_count)
        return (ruling){EBM_UNDETERMINED, "the change leaves no trace that carries over to this build"};
    if (judged->score >= least->fixed) return (ruling){EBM_FIXED, "its code is like the fixed build's"};
    if (judged->score <= -least->vulnerable && of_file == EBM_VULNERABLE)
        return (ruling){EBM_VULNERABLE, "its code is like the vulnerable build's"};
    if (judged->score <= -least->doubt) return (ruling){EBM_UNDETERMINED, "it leans to the vulnerable build"};
    return (ruling){EBM_UNDETERMINED, "too little shows of either build"};
}
