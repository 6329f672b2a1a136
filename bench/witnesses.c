/* Writes what scan's judgement is fitted to, for bench/scan.py.
 *
 * With no arguments it prints the names of the clues, with a blank line between their groups. With VULNERABLE FIXED
 * TARGET..., it writes a row of floats for each witness, or one with a side of 0 for a judgement that has none. */
#include <stdio.h>

#include "jobs/scan/scanner.h"

#define AS_LINE(name) "CLUE_" #name "\n"

static void write_witnesses(const ebm_fix *fix, int target) {
    array_each (judged, &fix->judgements) {
        for (size_t i = 0; i < MAX(judged->witness_count, 1); i++) {
            scan_witness each =
                judged->witness_count ? fix->witnesses.items[judged->first_witness + i] : (scan_witness){0};
            const float head[] = {
                (float)target,
                (float)(judged - fix->judgements.items),
                (float)judged->changed,
                judged->presence != EBM_ABSENT,
                judgement_is_heard(judged),
                (float)((judged->exactly == EBM_FIXED) - (judged->exactly == EBM_VULNERABLE)),
                each.side,
            };
            fwrite(head, sizeof head, 1, stdout);
            fwrite(each.clues, sizeof each.clues, 1, stdout);
        }
    }
}

static ebm_status study(ebm_fix *fix, const char *path, int number, ebm_error *error) {
    ebm_program *opened;
    TRY(ebm_program_open(&opened, fix->context, path, NULL, error));
    scanned_program target = {0};
    ebm_status status = scanned_open(&target, opened->analysed, error);
    if (status == EBM_OK && !locate(&fix->found, &fix->programs[NEW]->traits, &target.traits))
        status = fail_memory(error);
    if (status == EBM_OK) status = search_target(fix, &target, error);
    if (status == EBM_OK) write_witnesses(fix, number);
    located_free(&fix->found);
    scanned_close(&target);
    ebm_program_close(opened);
    return status;
}

int main(int argc, char **argv) {
    if (argc < 3)
        return puts(EACH_CLUE_OF_BUILDS(AS_LINE) "\n" EACH_CLUE_OF_TARGET(AS_LINE) "\n" EACH_LEAN(AS_LINE)) < 0;
    ebm_context *context = NULL;
    ebm_program *builds[SIDES] = {0};
    ebm_fix *fix = NULL;
    ebm_error error;
    ebm_status status = ebm_context_new(&context, &(ebm_context_options){.threads = 1}, &error);
    for (unsigned side = OLD; status == EBM_OK && side < SIDES; side++)
        status = ebm_program_open(&builds[side], context, argv[1 + side], NULL, &error);
    if (status == EBM_OK) status = ebm_fix_learn(&fix, context, builds[OLD], builds[NEW], &error);
    for (int i = 3; status == EBM_OK && i < argc; i++) status = study(fix, argv[i], i - 3, &error);
    if (status != EBM_OK) fprintf(stderr, "%s\n", error.message);
    ebm_fix_free(fix);
    for (unsigned side = OLD; side < SIDES; side++) ebm_program_close(builds[side]);
    ebm_context_free(context);
    return status != EBM_OK;
}
