/* An assertion passes its line number, so a fix also changes each function below it in the file that has one. */
#include <ctype.h>
#include <string.h>

#include "scan/likeness.h"
#include "scan/scanner.h"

/* Whether two instructions give one place two numbers. */
static bool set_numbers(const char *a, const char *b) {
    const char *places[] = {strchr(a, ' '), strchr(b, ' ')}, *numbers[] = {strrchr(a, ' '), strrchr(b, ' ')};
    if (!places[0] || !places[1] || strcmp(numbers[0], numbers[1]) == 0) return false;
    for (unsigned i = 0; i < 2; i++)
        if (!isdigit((unsigned char)numbers[i][numbers[i][1] == '#' ? 2 : 1])) return false;
    return numbers[0] - places[0] == numbers[1] - places[1] &&
           strncmp(places[0], places[1], (size_t)(numbers[0] - places[0])) == 0;
}

static void count_real_change(void *user, const ebm_instruction *before, const ebm_instruction *after, bool differs) {
    if (differs && (!before || !after || !set_numbers(before->text, after->text))) ++*(size_t *)user;
}

static bool all_are_equal(const float *likenesses, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (likenesses[i] < 0.999f) return false;
    return true;
}

bool only_lines_moved(bool *out, ebm_fix *fix, const ebm_change *change) {
    size_t real_changes = 0;
    *out = false;
    if (ebm_diff_instructions(fix->diff, change, count_real_change, &real_changes, NULL) != EBM_OK) return false;
    if (real_changes) return true;
    const uint32_t roots[] = {(uint32_t)change->old_function, (uint32_t)change->new_function};
    region regions[SIDES] = {0};
    likeness builds = {0};
    bool has_room = regions_build(regions, fix, roots, SIDES) &&
                    likeness_measure(&builds, &regions[OLD], &regions[NEW], &(field_layouts){.pointer_sizes = {1, 1}});
    *out = has_room && regions[NEW].has_assertion &&
           all_are_equal(builds.row_best[VIEW_WHOLE], regions[OLD].sites.count) &&
           all_are_equal(builds.column_best[VIEW_WHOLE], regions[NEW].sites.count);
    for (unsigned side = OLD; side < SIDES; side++) region_free(&regions[side]);
    likeness_free(&builds);
    return has_room;
}
