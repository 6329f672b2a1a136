/* Fits the stages one after another, and writes them out. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "fit.h"

static const char usage[] = "usage: ebm-fit [-m MODEL] [-x MISTAKES] [-t THREADS] CORPUS OUTPUT\n"
                            "  -x MISTAKES  leave some families out, report on them, and list their mistakes there";

typedef ARRAY(fit_sample) sample_array;

void stop(const char *message) {
    fprintf(stderr, "ebm-fit: %s\n", message);
    exit(1);
}

float random_share(uint64_t *state) {
    ++*state;
    return (float)(hash_bytes(state, sizeof *state, 0) >> 40) / (1 << 24);
}

size_t random_below(uint64_t *state, size_t limit) {
    return (size_t)((double)random_share(state) * (double)limit);
}

/* Most pairs are plainly wrong or plainly right. A few of those stand for the rest, with a weight to match. */
static float share_to_keep(const example *each, const feature_row *row, bool right) {
    if (!each->matching->stage) {
        float lead = fmaxf(row->features[FEATURE_OUR_COSINE_LEAD], row->features[FEATURE_OUR_ANCHOR_LEAD]);
        return right || lead > -0.1f ? 0.5f : 0.02f;
    }
    return fminf(0.04f + 4 * sqrtf(probability_of(right ? -row->of->logit : row->of->logit)), 1);
}

/* A large program counts for little more than one of this many functions. Strangers give few pairs that matter. */
static float share_of_example(const example *each) {
    enum { FULL_SIZE = 700 };
    return is_unrelated(each->kind) ? 1 : fminf(sqrtf(FULL_SIZE / (float)(each->target.set.count + 1)), 1);
}

typedef struct {
    const example *of;
    sample_array *by_function;
} collector;

static void collect_function(void *context, size_t function, unsigned worker) {
    const collector *job = context;
    uint64_t random =
        hash_bytes(&function, sizeof function, job->of->target.names[function].key + job->of->matching->stage);
    if (random_share(&random) >= share_of_example(job->of)) return;
    const scratch *space = matcher_features(job->of->matching, function, worker);
    array_each (row, &space->rows) {
        bool right = is_right(job->of, function, row->of->reference);
        float share = share_to_keep(job->of, row, right);
        if (random_share(&random) >= share || (!right && may_be_renamed(job->of, function, row->of->reference)))
            continue;
        fit_sample taken = {.label = right, .weight = 1 / share};
        memcpy(taken.features, row->features, sizeof taken.features);
        require_memory(array_push(&job->by_function[function], taken));
    }
}

static void collect(sample_array *samples, const example *each, pool *workers) {
    collector job = {each, calloc(each->target.set.count + 1, sizeof(sample_array))};
    require_memory(job.by_function &&
                   pool_try(workers, each->target.set.count, collect_function, &job, NULL) == EBM_OK);
    for (size_t i = 0; i < each->target.set.count; i++) {
        array_each (taken, &job.by_function[i]) require_memory(array_push(samples, *taken));
        array_free(&job.by_function[i]);
    }
    free(job.by_function);
}

static void fit_stage(network *weights, workshop *shop, unsigned stage) {
    sample_array samples = {0};
    array_each (each, &shop->examples) {
        require_memory(matcher_prepare_stage(each->matching));
        if (!each->is_held_out) collect(&samples, each, shop->workers);
    }
    require(samples.count, "there is nothing to fit on");
    printf("stage %u, on %zu pairs\n", stage, samples.count);
    network_learn(weights, samples.items, samples.count, features_of_stage(stage));
    array_free(&samples);
    array_each (each, &shop->examples) require_memory(matcher_score_stage(each->matching, weights));
}

static void fit(workshop *shop, bool holds_out, const char *path) {
    static network weights[STAGE_COUNT];
    for (unsigned stage = 0; stage < STAGE_COUNT; stage++) {
        fit_stage(&weights[stage], shop, stage);
        report_print(&shop->examples, false, stage + 1 == STAGE_COUNT);
        if (holds_out) report_print(&shop->examples, true, stage + 1 == STAGE_COUNT);
        fflush(stdout);
    }
    FILE *output = fopen(path, "w");
    require(output, "the output cannot be written");
    fitted_print(output, weights, shop->model_hash);
    require(fclose(output) == 0, "the output cannot be written");
}

static void start_matching(example *each, pool *workers) {
    const catalog *known = each->reference.known;
    const rank_options options = known ? catalog_rank_options(known, KEPT_PAIRS) : (rank_options){.top = KEPT_PAIRS};
    ebm_error error;
    require(matcher_new(&each->matching, &each->reference.set, &each->target.set, &options, workers, &error) == EBM_OK,
            error.message);
}

/* All memory lasts until the program ends. */
int main(int argument_count, char **arguments) {
    const char *model_folder = NULL, *mistakes = NULL;
    unsigned threads = 0;
    for (int flag; (flag = getopt(argument_count, arguments, "m:x:t:")) != -1;) {
        require(flag != '?', usage);
        if (flag == 'm') model_folder = optarg;
        if (flag == 'x') mistakes = optarg;
        if (flag == 't') threads = (unsigned)strtoul(optarg, NULL, 10);
    }
    require(argument_count - optind == 2, usage);
    static workshop shop;
    ebm_error error;
    require(pool_new(&shop.workers, threads, &error) == EBM_OK, error.message);
    builds_load(&shop, arguments[optind], model_folder, mistakes != NULL);
    examples_make(&shop);
    distractors_add_examples(&shop, arguments[optind]);
    array_each (each, &shop.examples) start_matching(each, shop.workers);
    fit(&shop, mistakes != NULL, arguments[optind + 1]);
    if (mistakes) report_mistakes(&shop.examples, mistakes);
    pool_free(shop.workers);
    return 0;
}
