/* The word that every output uses for a value. */
#include "base/array.h"
#include "ebm.h"

static const char *const changes[] = {
    [EBM_SAME] = "same", [EBM_CHANGED] = "changed", [EBM_ADDED] = "added", [EBM_REMOVED] = "removed"};
/* By bit. */
static const char *const noises[] = {"line numbers", "registers", "frame", "offsets", "veneers", "branch protection"};
static const char *const verdicts[] = {[EBM_UNDETERMINED] = "undetermined",
                                       [EBM_VULNERABLE] = "vulnerable",
                                       [EBM_FIXED] = "fixed",
                                       [EBM_NOT_PRESENT] = "absent"};
static const char *const presences[] = {
    [EBM_FOUND] = "found", [EBM_ABSENT] = "absent", [EBM_MISSED] = "missed", [EBM_UNREAD] = "unread"};
static const char *const fits[] = {
    [EBM_FIT_EXACT] = "exact", [EBM_FIT_CONSISTENT] = "consistent", [EBM_FIT_AMBIGUOUS] = "ambiguous",
    [EBM_FIT_POOR] = "poor",   [EBM_FIT_STATED] = "stated",         [EBM_FIT_UNPROVEN] = "unproven"};
static const char *const evidences[] = {
    [EBM_EVIDENCE_MODEL] = "model", [EBM_EVIDENCE_ANCHORS] = "anchors", [EBM_EVIDENCE_FULL] = "full"};

#define WORD(words, value) ((size_t)(value) < COUNT_OF(words) ? (words)[value] : NULL)

const char *ebm_noise_name(ebm_noise kind) {
    return __builtin_popcount(kind) == 1 ? WORD(noises, __builtin_ctz(kind)) : NULL;
}

const char *ebm_change_name(ebm_change_status status) {
    return WORD(changes, status);
}

const char *ebm_verdict_name(ebm_verdict verdict) {
    return WORD(verdicts, verdict);
}

const char *ebm_presence_name(ebm_presence presence) {
    return WORD(presences, presence);
}

const char *ebm_fit_name(ebm_version_fit fit) {
    return WORD(fits, fit);
}

const char *ebm_evidence_name(ebm_evidence evidence) {
    return WORD(evidences, evidence);
}
