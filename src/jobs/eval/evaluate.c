/* Runs a trial for each pair of settings, and reports them by kind. */
#include <string.h>

#include "core/output.h"
#include "core/program.h"
#include "core/reference.h"
#include "jobs/eval/chart.h"
#include "jobs/eval/pairs.h"
#include "jobs/eval/trial.h"

enum { ALL_EVIDENCE = (1 << EBM_EVIDENCE_COUNT) - 1, MAX_SETTINGS = 256 };

typedef struct {
    const char *path;
    ebm_eval_options options;
    bool only_lists; /* the sentences that the trials would embed */
    size_t pool_count, trial_count;
    manifest listed;
    ARRAY(const char *) settings;
    ARRAY(build_set) sets; /* by setting */
    pair_array pairs;
    ARRAY(ebm_eval_row) rows; /* by pair, then by pool */
    build_source source;
} evaluation;

static ebm_status settle_options(evaluation *job, ebm_error *error) {
    static const unsigned usual_pools[] = {100, 1000, 10000};
    ebm_eval_options *options = &job->options;
    if (!options->pools[0]) memcpy(options->pools, usual_pools, sizeof usual_pools);
    for (; job->pool_count < EBM_MAX_POOLS && options->pools[job->pool_count]; job->pool_count++)
        if (options->pools[job->pool_count] <= (job->pool_count ? options->pools[job->pool_count - 1] : 1))
            return fail(error, EBM_BAD_ARGUMENT, "each pool must be larger than 1, and than the one before");
    options->evidence = options->evidence & ALL_EVIDENCE ? options->evidence & ALL_EVIDENCE : ALL_EVIDENCE;
    bool needs_vectors = !job->only_lists && (options->map || options->evidence != 1u << EBM_EVIDENCE_ANCHORS);
    job->source.vector_folder = needs_vectors ? options->vectors : NULL;
    job->source.seed = options->seed;
    return needs_vectors && !options->vectors ? context_load_model_for_files(job->source.context, error) : EBM_OK;
}

static ebm_status keep_projects(evaluation *job, ebm_error *error) {
    map wanted = {0};
    for (const char *name = job->options.projects, *end = name; *end; name = end + 1) {
        end = strchrnul(name, ',');
        size_t length = (size_t)(end - name);
        bool exists = false;
        array_each (row, &job->listed.rows)
            exists |= strlen(row->project) == length && !memcmp(row->project, name, length);
        if (!exists || !map_put(&wanted, hash_bytes(name, length, 0), 0)) {
            map_free(&wanted);
            return exists ? fail_memory(error)
                          : fail(error, EBM_BAD_ARGUMENT, "has no project '%.*s'", (int)length, name);
        }
    }
    size_t kept = 0;
    array_each (row, &job->listed.rows)
        if (map_get(&wanted, hash_bytes(row->project, strlen(row->project), 0)) != MAP_ABSENT)
            job->listed.rows.items[kept++] = *row;
    job->listed.rows.count = kept;
    map_free(&wanted);
    return EBM_OK;
}

/* `seen` holds the settings, and the builds, so far. */
static ebm_status note_build(evaluation *job, map *seen, const manifest_row *row, ebm_error *error) {
    uint64_t setting = hash_bytes(row->setting, strlen(row->setting), 0);
    uint64_t build = hash_bytes(row->project, strlen(row->project), setting);
    if (map_get(seen, build) != MAP_ABSENT)
        return fail(error, EBM_BAD_INPUT, "has two builds of %s in %s; give each program a project of its own",
                    row->project, row->setting);
    if (map_get(seen, setting) == MAP_ABSENT) {
        if (job->settings.count == MAX_SETTINGS)
            return fail(error, EBM_TOO_LARGE, "has more settings than the limit of %d", MAX_SETTINGS);
        if (!array_push(&job->settings, row->setting) || !array_push(&job->sets, (build_set){.setting = row->setting}))
            return fail_memory(error);
    }
    return map_put(seen, setting, 0) && map_put(seen, build, 0) ? EBM_OK : fail_memory(error);
}

static ebm_status make_plan(evaluation *job, ebm_error *error) {
    map seen = {0};
    ebm_status status = job->options.projects ? keep_projects(job, error) : EBM_OK;
    for (size_t i = 0; status == EBM_OK && i < job->listed.rows.count; i++)
        status = note_build(job, &seen, &job->listed.rows.items[i], error);
    map_free(&seen);
    if (status == EBM_OK)
        status = pairs_choose(&job->pairs, job->settings.items, job->settings.count, job->options.pairs, error);
    if (status != EBM_OK) error_prefix(error, job->path);
    return status;
}

static ebm_status load_set(evaluation *job, build_set *set, ebm_error *error) {
    if (set->is_loaded) return EBM_OK;
    array_each (row, &job->listed.rows)
        if (strcmp(row->setting, set->setting) == 0) TRY(builds_add(set, &job->source, row, error));
    array_sort(&set->truth, compare_keys);
    set->is_loaded = true;
    return EBM_OK;
}

/* The full system and the map may read any function. */
static void take_sentences(const evaluation *job, const trial *run) {
    bool takes_all = job->options.map || job->options.evidence & 1u << EBM_EVIDENCE_FULL;
    builds_take(run->query, takes_all ? NULL : run->queries.items, run->query_count);
    builds_take(run->reference, takes_all ? NULL : run->answers.items, trial_reach(run));
}

static ebm_status run_trial(evaluation *job, const trial *run, pair_kind kind, ebm_error *error) {
    static measure *const measures[EBM_EVIDENCE_COUNT] = {measure_model, measure_anchors, measure_full};
    if (run->queries.count < 2) {
        observer_notice(&job->source.context->observer, "skipped %s:%s, which share too few functions",
                        run->query->setting, run->reference->setting);
        return EBM_OK;
    }
    job->trial_count++;
    if (job->only_lists) {
        take_sentences(job, run);
        return EBM_OK;
    }
    ebm_figures figures[EBM_EVIDENCE_COUNT][EBM_MAX_POOLS] = {0};
    for (unsigned evidence = 0; evidence < EBM_EVIDENCE_COUNT; evidence++)
        if (job->options.evidence & 1u << evidence)
            TRY(measures[evidence](figures[evidence], run, &job->source, error));
    ebm_eval_row row = {.kind = pair_kind_name(kind),
                        .query = run->query->setting,
                        .reference = run->reference->setting,
                        .queries = run->query_count,
                        .evidence = job->options.evidence};
    for (size_t item = 0; item < run->query_count; item++)
        row.undiscovered += run->queries.items[item] == UNDISCOVERED || run->answers.items[item] == UNDISCOVERED;
    for (size_t which = 0; which < run->pool_count; which++) {
        row.pool_wanted = run->pools[which];
        row.pool = trial_pool_size(run, which);
        for (unsigned evidence = 0; evidence < EBM_EVIDENCE_COUNT; evidence++)
            row.figures[evidence] = figures[evidence][which];
        if (!array_push(&job->rows, row)) return fail_memory(error);
    }
    return EBM_OK;
}

static ebm_status run_pair(evaluation *job, const setting_pair *chosen, ebm_error *error) {
    trial run = {.query = &job->sets.items[chosen->query],
                 .reference = &job->sets.items[chosen->reference],
                 .pools = job->options.pools,
                 .pool_count = job->pool_count};
    TRY(load_set(job, run.query, error));
    TRY(load_set(job, run.reference, error));
    bool is_drawn = trial_draw(&run, job->options.queries) && (!job->options.fill_pools || trial_fill(&run));
    ebm_status status = is_drawn ? run_trial(job, &run, chosen->kind, error) : fail_memory(error);
    trial_free(&run);
    return status;
}

/* Each pair weighs the same in the mean, however many queries it has. */
static void report_group(const evaluation *job, pair_kind kind, size_t pool_wanted,
                         void (*visit)(void *user, const ebm_eval_row *row), void *user) {
    ebm_eval_row mean = {.kind = pair_kind_name(kind),
                         .pool_wanted = pool_wanted,
                         .pool = pool_wanted,
                         .evidence = job->options.evidence};
    double count = 0;
    array_each (row, &job->rows) {
        if (row->kind != mean.kind || row->pool_wanted != pool_wanted) continue;
        visit(user, row);
        count++;
        mean.pool = MIN(mean.pool, row->pool);
        mean.queries += row->queries;
        mean.undiscovered += row->undiscovered;
        for (unsigned i = 0; i < EBM_EVIDENCE_COUNT; i++) {
            mean.figures[i].mrr += (row->figures[i].mrr - mean.figures[i].mrr) / count;
            mean.figures[i].recall_at_1 += (row->figures[i].recall_at_1 - mean.figures[i].recall_at_1) / count;
            mean.figures[i].recall_at_10 += (row->figures[i].recall_at_10 - mean.figures[i].recall_at_10) / count;
        }
    }
    if (count > 0) visit(user, &mean);
}

static ebm_status run_pairs(evaluation *job, ebm_error *error) {
    const ebm_observer *observer = &job->source.context->observer;
    TRY(settle_options(job, error));
    TRY(manifest_read(&job->listed, job->path, observer, error));
    const ebm_output drawn = {job->options.map, EBM_OUTPUT_MAP};
    if (drawn.path) TRY(output_spares(drawn, job->options.vectors, error));
    if (drawn.path) TRY(manifest_check_output(&job->listed, job->path, job->source.context, drawn, error));
    TRY(make_plan(job, error));
    array_each (chosen, &job->pairs) TRY(run_pair(job, chosen, error));
    return job->trial_count ? EBM_OK
                            : fail(error, EBM_BAD_INPUT, "%s: has no pair with functions to compare", job->path);
}

static ebm_status evaluate(evaluation *job, void (*visit)(void *user, const ebm_eval_row *row), void *user,
                           ebm_error *error) {
    TRY(run_pairs(job, error));
    if (job->source.unstripped)
        observer_notice(&job->source.context->observer,
                        "%s: builds with no stripped twin: %zu. Symbols show where their functions start, so none is "
                        "undiscovered; names serve only as the truth",
                        job->path, job->source.unstripped);
    for (pair_kind kind = 0; kind < PAIR_KIND_COUNT; kind++)
        for (size_t which = 0; which < job->pool_count; which++)
            report_group(job, kind, job->options.pools[which], visit, user);
    if (!job->options.map) return EBM_OK;
    return chart_write(job->options.map, job->sets.items, job->sets.count, &job->source, job->options.colour_by_setting,
                       error);
}

static ebm_status list_sentences(evaluation *job, void (*visit)(void *user, const ebm_eval_build *build), void *user,
                                 ebm_error *error) {
    TRY(run_pairs(job, error));
    array_each (set, &job->sets)
        array_each (each, &set->extents) {
            const char *const *sentences = each->count ? set->taken.items + each->first : NULL;
            visit(user, &(ebm_eval_build){each->project, set->setting, sentences, each->count});
        }
    return EBM_OK;
}

static evaluation evaluation_of(ebm_context *context, const char *builds, const ebm_eval_options *options) {
    return (evaluation){
        .path = builds, .options = options ? *options : (ebm_eval_options){0}, .source.context = context};
}

static void evaluation_free(evaluation *job) {
    array_each (set, &job->sets) builds_free(set);
    array_free(&job->sets);
    array_free(&job->settings);
    array_free(&job->pairs);
    array_free(&job->rows);
    manifest_free(&job->listed);
}

ebm_status ebm_eval_sentences(ebm_context *context, const char *builds, const ebm_eval_options *options,
                              void (*visit)(void *user, const ebm_eval_build *build), void *user, ebm_error *error) {
    evaluation job = evaluation_of(context, builds, options);
    job.only_lists = true;
    ebm_status status = list_sentences(&job, visit, user, error);
    evaluation_free(&job);
    return status;
}

ebm_status ebm_evaluate(ebm_context *context, const char *builds, const ebm_eval_options *options,
                        void (*visit)(void *user, const ebm_eval_row *row), void *user, ebm_error *error) {
    evaluation job = evaluation_of(context, builds, options);
    ebm_status status = evaluate(&job, visit, user, error);
    evaluation_free(&job);
    return status;
}
