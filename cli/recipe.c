/* A recipe file: one stage on each line, as its name and then options of `ebm train`. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "train.h"

enum { MAX_STAGES = 32, MAX_WORDS = 128, MAX_RECIPE_SIZE = 1 << 16 };

typedef struct {
    char text[MAX_RECIPE_SIZE + 1];
    ebm_train_options stages[MAX_STAGES];
    char *folders[MAX_STAGES];
    size_t count;
} recipe;

static int read_text(recipe *out, const char *path) {
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(out->text, 1, sizeof out->text, file) : 0;
    const char *fault = !file || ferror(file) ? strerror(errno) : NULL;
    if (file) fclose(file);
    if (!fault && (size > MAX_RECIPE_SIZE || strlen(out->text) != size))
        fault = "is not a recipe: text of at most 64 KiB";
    if (fault) report("%s: %s", path, fault);
    return fault ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The command line's own options come last, and so win. */
static int add_stage(recipe *out, char *line, const arguments *given) {
    char **words = need(calloc(MAX_WORDS + (size_t)given->word_count + 2, sizeof *words)), *rest;
    int count = 0;
    words[count++] = given->words[0];
    words[count++] = "--stage";
    line[strcspn(line, "#")] = 0;
    for (char *next = strtok_r(line, " \t\r", &rest); next && count <= MAX_WORDS; next = strtok_r(NULL, " \t\r", &rest))
        words[count++] = next;
    int exit_status = EXIT_SUCCESS;
    if (count > MAX_WORDS || (count > 2 && out->count == MAX_STAGES)) {
        report("%s: is past the limit of %d stages, or of %d words on a line", given->recipe, MAX_STAGES, MAX_WORDS);
        exit_status = EXIT_FAILURE;
    } else if (count > 2) {
        for (int i = 1; i < given->word_count; i++) words[count++] = given->words[i];
        arguments parsed;
        optind = 0;
        exit_status = arguments_parse(&parsed, &train_command, count, words);
        if (exit_status == EXIT_SUCCESS) out->stages[out->count++] = train_options(&parsed);
        free(parsed.operands);
    }
    free(words);
    return exit_status;
}

/* Each stage starts from the one before, which keeps its weights unrounded in a folder inside the output. */
static int chain_stages(recipe *steps, const char *path) {
    for (size_t i = 0; i < steps->count; i++) {
        ebm_train_options *stage = &steps->stages[i];
        if (i) stage->model = steps->folders[i - 1];
        ebm_error error;
        if (ebm_train_check(stage, &error) != EBM_OK)
            return report_usage("train", "%s: stage %zu: %s", path, i + 1, error.message);
        if (stage->pause_minutes > 0) return report_usage("train", "%s: --pause cannot go with a recipe", path);
        if (i + 1 == steps->count) return EXIT_SUCCESS;
        if (asprintf(&steps->folders[i], "%s/%zu-%s", stage->output, i + 1, stage->stage) < 0) need(NULL);
        stage->output = steps->folders[i];
        stage->dtype = "f32";
    }
    report("%s: has no stages", path);
    return EXIT_FAILURE;
}

/* The last stage would refuse a folder that holds a model, but only after the others had run. */
static int prepare_output(const arguments *given) {
    char *config;
    if (asprintf(&config, "%s/config.json", given->output) < 0) need(NULL);
    const char *fault = mkdir(given->output, 0777) != 0 && errno != EEXIST ? strerror(errno) : NULL;
    if (!fault && !given->train.resume && access(config, F_OK) == 0)
        fault = "already holds a model; resume its run or use another folder";
    free(config);
    if (fault) report("%s: %s", given->output, fault);
    return fault ? EXIT_FAILURE : EXIT_SUCCESS;
}

int recipe_run(const arguments *given, const ebm_team *team) {
    recipe steps = {0};
    int exit_status = read_text(&steps, given->recipe);
    for (char *rest = steps.text; rest && exit_status == EXIT_SUCCESS;)
        exit_status = add_stage(&steps, strsep(&rest, "\n"), given);
    if (exit_status == EXIT_SUCCESS) exit_status = chain_stages(&steps, given->recipe);
    if (exit_status == EXIT_SUCCESS) exit_status = prepare_output(given);
    for (size_t i = 0; i < steps.count; i++)
        if (exit_status == EXIT_SUCCESS) exit_status = train_stage(steps.stages[i], team, given->json);
    for (size_t i = 0; i < steps.count; i++) free(steps.folders[i]);
    return exit_status;
}
