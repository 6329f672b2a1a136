/* Looks for fixes in each program under a path, and reports the findings. */
#include "core/walk.h"
#include "jobs/scan/scanner.h"

/* One pair of builds of a fix that has several, in the target at hand. */
typedef struct {
    ebm_fix *fix;
    float likeness; /* the mean similarity of its functions */
    ruling ruled;
    bool is_rival; /* a part that is more like the target has the same functions of it */
} fix_part;

typedef struct {
    scan_request request;
    const char *path;
    const ebm_program *opened;
    scanned_program target;
    ARRAY(fix_part) parts;
    map claimed; /* the target's functions that a part has */
} scanner;

static size_t count_parts(const scan_request *request, size_t first) {
    const char *name = request->fixes[first]->name;
    size_t end = first + 1;
    while (end < request->count && request->fixes[end]->name == name) end++;
    return end - first;
}

static ebm_finding finding_of(const ebm_fix *fix, uint32_t changed, const char *file, const char *slice_name) {
    ebm_finding finding = {.file = file,
                           .changed = ebm_program_function(fix->builds[NEW], changed),
                           .slice = slice_name,
                           .fix = fix->name};
    const ebm_function *before =
        ebm_program_function(fix->builds[OLD], fix->diff->sides[NEW].outlines[changed].partner);
    finding.name = finding.changed->name ? finding.changed->name : before->name;
    return finding;
}

static void report_part(const scanner *scan, const fix_part *part, ruling of_file, bool *is_first) {
    array_each (judged, &part->fix->judgements) {
        if (of_file.verdict == EBM_NOT_PRESENT && scan->request.is_brief && !*is_first) return;
        ebm_finding finding = finding_of(part->fix, judged->changed, scan->path, scan->opened->slice);
        ruling ruled = rule_on_function(part->fix, judged, part->ruled.verdict);
        if (judged->presence == EBM_FOUND) {
            uint32_t holder = part->fix->found.partners[SOUGHT][judged->holder];
            finding.function = ebm_program_function(scan->opened, judged->holder);
            finding.is_inlined = holder != NO_FUNCTION && holder != judged->changed;
        }
        finding.presence = judged->presence;
        finding.verdict = ruled.verdict;
        finding.reason = ruled.reason;
        finding.vulnerable_evidence = judged->evidence[OLD];
        finding.fixed_evidence = judged->evidence[NEW];
        finding.file_verdict = of_file.verdict;
        finding.file_reason = of_file.reason;
        finding.is_first = *is_first;
        *is_first = false;
        scan->request.visit(scan->request.user, &finding);
    }
}

static int compare_parts(const void *a, const void *b) {
    const fix_part *first = a, *second = b;
    return first->likeness != second->likeness ? ORDER(second->likeness, first->likeness)
                                               : strcmp(first->fix->builds[NEW]->source.parts.items->name,
                                                        second->fix->builds[NEW]->source.parts.items->name);
}

static bool locate_parts(scanner *scan, ebm_fix *const *fixes, size_t count) {
    scan->parts.count = 0;
    for (size_t i = 0; i < count; i++) {
        fix_part part = {.fix = fixes[i]};
        size_t functions = part.fix->builds[NEW]->analysed->function_count;
        if (!locate(&part.fix->found, &part.fix->programs[NEW]->traits, &scan->target.traits)) return false;
        for (size_t j = 0; j < functions; j++) part.likeness += part.fix->found.similarities[j] / (float)functions;
        array_push(&scan->parts, part);
    }
    array_sort(&scan->parts, compare_parts);
    return !scan->parts.failed;
}

/* A package may hold the same code in several files, built with other options. Only the likest is a fair measure. */
static bool is_rival(scanner *scan, const ebm_fix *fix) {
    bool are_all_claimed = scan->claimed.count;
    array_each (each, &fix->changed) {
        uint32_t partner = fix->found.partners[KNOWN][*each];
        if (partner == NO_FUNCTION) continue;
        are_all_claimed &= map_get(&scan->claimed, partner) != MAP_ABSENT;
        map_put(&scan->claimed, partner, 0);
    }
    return are_all_claimed;
}

/* A file gets the worst verdict of the fix's parts. */
static ebm_status scan_for_fix(scanner *scan, ebm_fix *const *fixes, size_t count, ebm_error *error) {
    static const int gravity[] = {[EBM_NOT_PRESENT] = 0, [EBM_FIXED] = 1, [EBM_UNDETERMINED] = 2, [EBM_VULNERABLE] = 3};
    if (!locate_parts(scan, fixes, count)) return fail_memory(error);
    map_clear(&scan->claimed);
    const fix_part *worst = scan->parts.items;
    array_each (part, &scan->parts) {
        if ((part->is_rival = is_rival(scan, part->fix))) continue;
        TRY(search_target(part->fix, &scan->target, error));
        part->ruled = rule_on_file(part->fix);
        if (gravity[part->ruled.verdict] > gravity[worst->ruled.verdict]) worst = part;
    }
    if (scan->claimed.failed) return fail_memory(error);
    bool is_first = true;
    array_each (part, &scan->parts)
        if (part == worst || (!part->is_rival && part->ruled.verdict != EBM_NOT_PRESENT))
            report_part(scan, part, worst->ruled, &is_first);
    return EBM_OK;
}

static ebm_status scan_program(void *user, const char *path, const ebm_program *opened, ebm_error *error) {
    scanner *scan = user;
    scan->path = path;
    scan->opened = opened;
    ebm_status status = scanned_open(&scan->target, opened->analysed, error);
    for (size_t first = 0, count; status == EBM_OK && first < scan->request.count; first += count) {
        count = count_parts(&scan->request, first);
        status = scan_for_fix(scan, scan->request.fixes + first, count, error);
        for (size_t i = first; i < first + count; i++) located_free(&scan->request.fixes[i]->found);
    }
    scanned_close(&scan->target);
    return status;
}

static void report_unread(void *user, const ebm_unread *unread) {
    const scan_request *request = &((const scanner *)user)->request;
    for (size_t first = 0; first < request->count; first += count_parts(request, first)) {
        const ebm_fix *fix = request->fixes[first];
        for (size_t i = 0; i < (request->is_brief ? 1 : fix->changed.count); i++) {
            ebm_finding finding = finding_of(fix, fix->changed.items[i], unread->file, unread->slice);
            finding.presence = EBM_UNREAD;
            finding.reason = finding.file_reason = unread->reason;
            finding.is_first = !i;
            request->visit(request->user, &finding);
        }
    }
}

ebm_status scan_path(scan_request request, const char *path, const ebm_open_options *options, ebm_error *error) {
    scanner scan = {.request = request};
    const program_visitor visitor = {scan_program, report_unread, .user = &scan};
    ebm_status status = programs_walk(request.fixes[0]->context, NULL, path, options, &visitor, error);
    array_free(&scan.parts);
    map_free(&scan.claimed);
    return status;
}

ebm_status ebm_scan(ebm_fix *fix, const char *path, const ebm_open_options *options, ebm_finding_visitor *visit,
                    void *user, ebm_error *error) {
    return scan_path((scan_request){&fix, 1, false, visit, user}, path, options, error);
}
