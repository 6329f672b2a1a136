/* Finds the sites that tell the two builds apart, and measures their clues. */
#include <math.h>

#include "jobs/scan/marks.h"
#include "jobs/scan/terms.h"

typedef struct {
    float part, whole;
} fraction;

typedef struct {
    ebm_fix *fix;
    const region *regions;
    uint32_t changed;
    mark_table table;
    /* Of the marks that both builds have, those that the target has too. */
    fraction kept_by_mark[MARK_KIND_COUNT], kept_by_site[SITE_KIND_COUNT];
    fraction strays[SITE_KIND_COUNT], churn[SIDES];
    fraction growth[SITE_KIND_COUNT]; /* the fixed build's more sites, and the new ones of both */
    float expandable[PROGRAM_COUNT];  /* calls */
    map seen;                         /* by a hash of a witness's marks: its place in the fix's list */
} hearing;

static void add_share(fraction *to, bool counts, float weight) {
    to->part += counts ? weight : 0;
    to->whole += weight;
}

static float share_of(fraction of) {
    return of.whole > 0 ? of.part / of.whole : 0;
}

/* A share of few marks is drawn towards what is expected, as by one more. */
static float expect(fraction of, float expected) {
    return (of.part + expected) / (of.whole + 1);
}

/* Brings counts of up to a few hundred into the range of the other clues. */
static float scale_count(float count) {
    return log2f(count) / 8;
}

static bool is_of_changed(const hearing *trial, unsigned side, const site *of) {
    return trial->fix->programs[side]->identities[of->function] == trial->changed;
}

/* Another changed function that is inlined here has its own judgement. */
static bool is_heard(const hearing *trial, unsigned side, const site *of) {
    return is_of_changed(trial, side, of) || trial->fix->programs[side]->identities[of->function] == MAP_ABSENT ||
           map_get(&trial->fix->edited[side], of->function) == MAP_ABSENT;
}

static void add_kept(fraction *to, const hearing *trial, unsigned side, size_t index) {
    marks_each (each, &trial->table, side, index)
        if (counts_of(&trial->table, each)[!side] && each->kind != MARK_NEAR)
            add_share(to, counts_of(&trial->table, each)[TARGET], each->weight);
}

static void survey(hearing *trial, unsigned count) {
    const mark_table *table = &trial->table;
    for (unsigned which = 0; which < count; which++) {
        for (size_t i = 0; i < trial->regions[which].sites.count; i++) {
            const site *at = &trial->regions[which].sites.items[i];
            if (which != TARGET && !is_heard(trial, which, at)) continue;
            trial->expandable[which] += at->kind == SITE_CALL && at->may_be_expanded;
            marks_each (each, table, which, i) {
                const uint16_t *in = counts_of(table, each);
                if (which == NEW && in[OLD]) add_share(&trial->kept_by_mark[each->kind], in[TARGET], each->weight);
                if (each->kind != MARK_SITE) continue;
                if (which == NEW && in[OLD]) add_share(&trial->kept_by_site[at->kind], in[TARGET], 1);
                if (which == TARGET) {
                    add_share(&trial->strays[at->kind], !in[OLD] && !in[NEW], 1);
                    continue;
                }
                add_share(&trial->churn[which], !in[!which], 1);
                trial->growth[at->kind].part += which == NEW ? 1 : -1;
                trial->growth[at->kind].whole += (float)MAX(in[which] - in[!which], 0) / in[which];
            }
        }
    }
}

/* Of the sites just like it, or failing that of those like it but for their offsets. */
static void measure_counts(float *clues, const hearing *trial, unsigned side, size_t index) {
    const site_mark *whole = trial->table.marks[side].items + trial->table.starts[side].items[index];
    bool has_fields = whole + 1 < trial->table.marks[side].items + trial->table.starts[side].items[index + 1] &&
                      whole[1].kind == MARK_FIELD;
    clues[CLUE_ALIKE] = scale_count(counts_of(&trial->table, whole)[side]);
    for (const site_mark *each = whole; each <= whole + has_fields; each++) {
        const uint16_t *in = counts_of(&trial->table, each);
        if (in[side] <= in[!side]) continue;
        float gap = (float)(in[side] - in[!side]);
        clues[CLUE_SURPLUS] = gap / in[side];
        clues[CLUE_COUNT_LEAN] = (float)(abs(in[TARGET] - in[!side]) - abs(in[TARGET] - in[side])) /
                                 (float)(abs(in[TARGET] - in[!side]) + abs(in[TARGET] - in[side]));
        return;
    }
}

/* Returns a hash of its site and its new marks, or 0 if it is no witness. */
static uint64_t measure_marks(float *clues, const hearing *trial, unsigned side, size_t index) {
    fraction fresh[MARK_KIND_COUNT] = {0}, shown[MARK_KIND_COUNT] = {0}, grown = {0};
    uint64_t hash = 0;
    marks_each (each, &trial->table, side, index) {
        const uint16_t *in = counts_of(&trial->table, each);
        add_share(&fresh[each->kind], !in[!side], each->weight);
        if (each->kind == MARK_FEATURE) add_share(&grown, in[side] > in[!side], each->weight);
        if (in[!side]) continue;
        add_share(&shown[each->kind], in[TARGET], each->weight);
        hash += hash_pair(side, each->number);
        if (each->kind != MARK_FEATURE || each->weight < HEAVY_FEATURE) continue;
        if (each->fact == FACT_NUMBER || each->fact == FACT_BOUND) clues[CLUE_NEW_NUMBER] = 1;
        if (each->fact == FACT_CALLEE) clues[CLUE_NEW_CALLEE] = 1;
        if (each->fact == FACT_STRING) clues[CLUE_NEW_STRING] = 1;
    }
    measure_counts(clues, trial, side, index);
    clues[CLUE_GROWTH] = share_of(grown);
    for (unsigned kind = 0; kind < MARK_KIND_COUNT; kind++) {
        clues[CLUE_NEW_FEATURE + kind] = share_of(fresh[kind]);
        clues[CLUE_SHOWS_FEATURE + kind] = share_of(shown[kind]);
        clues[CLUE_LACKS_FEATURE + kind] = shown[kind].whole > 0 ? share_of(shown[kind]) - 1 : 0;
    }
    if (!hash && clues[CLUE_SURPLUS] <= 0) return 0;
    return hash_pair(hash + side, trial->table.marks[side].items[trial->table.starts[side].items[index]].number) | 1;
}

static float expands_more(const hearing *trial, unsigned one, unsigned other) {
    const float *calls = trial->expandable;
    return (calls[other] - calls[one]) / (fabsf(calls[other] - calls[one]) + 1);
}

static void measure_place(float *clues, const hearing *trial, unsigned side, size_t index) {
    const site *at = &trial->regions[side].sites.items[index];
    const ebm_fix *fix = trial->fix;
    clues[CLUE_IS_TEST + at->kind] = 1;
    clues[CLUE_IS_INLINED] = at->kind == SITE_CALL && !at->is_landmark;
    clues[CLUE_IS_EXPANDABLE] = at->may_be_expanded;
    clues[CLUE_EXPANDS_MORE] = expands_more(trial, side, !side);
    clues[CLUE_IS_ELSEWHERE] = map_get(&fix->edited[side], at->function) == MAP_ABSENT;
    clues[CLUE_OWN_CHURN] = share_of(trial->churn[side]);
    clues[CLUE_OTHER_CHURN] = share_of(trial->churn[!side]);
    clues[CLUE_KIND_GROWTH] = (side == NEW ? 1.0f : -1.0f) * expect(trial->growth[at->kind], 0);
    clues[CLUE_REWRITTEN] = fix->rewritten;
    clues[CLUE_RECOMPILED] = fix->is_recompiled;
    bool is_new = at->kind == SITE_STRING && map_get(&fix->programs[!side]->strings, at->features->key) == MAP_ABSENT;
    clues[CLUE_NEW_TO_PROGRAM] = is_new;
    if (!trial->regions[TARGET].frames.count) return;
    if (is_new)
        clues[CLUE_STRING_LEAN] = map_get(&fix->programs[TARGET]->strings, at->features->key) == MAP_ABSENT ? -1 : 1;
    fraction own = {0}, around = {0};
    add_kept(&own, trial, side, index);
    for (unsigned direction = BEFORE; direction <= AFTER; direction++)
        for (unsigned i = 0; i < at->neighbour_counts[direction]; i++)
            add_kept(&around, trial, side, at->neighbours[direction][i]);
    float sites = clues[CLUE_KEEPS_SITES] = expect(trial->kept_by_mark[MARK_SITE], 0.5f);
    clues[CLUE_KEEPS_OWN] = expect(own, sites);
    clues[CLUE_KEEPS_AROUND] = expect(around, sites);
    clues[CLUE_KEEPS_KIND] = expect(trial->kept_by_site[at->kind], sites);
    clues[CLUE_KEEPS_FIELDS] = expect(trial->kept_by_mark[MARK_FIELD], sites);
    clues[CLUE_KEEPS_ORDER] = expect(trial->kept_by_mark[MARK_NEXT], sites);
    clues[CLUE_STRAYS] = expect(trial->strays[at->kind], 1 - sites);
    clues[CLUE_TARGET_EXPANDS_MORE] = expands_more(trial, TARGET, side);
    clues[CLUE_OTHER_LAYOUT] = fix->programs[TARGET]->cache.analysed->loaded.cpu.pointer_size !=
                               fix->programs[side]->cache.analysed->loaded.cpu.pointer_size;
}

/* Another compiler reshapes and reorders sites everywhere, but it seldom adds to what is tested, called or stored. */
static bool outlasts_compiler(const site *of, const float *clues) {
    return of->kind != SITE_LOAD && of->kind != SITE_ARITHMETIC && clues[CLUE_SURPLUS] > 0 && clues[CLUE_GROWTH] > 0.5f;
}

/* A macro, an unrolled loop or an inlined function repeats one change many times. */
static void hear_site(hearing *trial, unsigned side, size_t index) {
    scan_witness heard = {.side = side == NEW ? 1 : -1};
    uint64_t hash = measure_marks(heard.clues, trial, side, index);
    if (!hash ||
        (trial->fix->is_recompiled && !outlasts_compiler(&trial->regions[side].sites.items[index], heard.clues)))
        return;
    uint32_t place = map_get(&trial->seen, hash);
    if (place == MAP_ABSENT) {
        measure_place(heard.clues, trial, side, index);
        if (!array_push(&trial->fix->witnesses, heard)) return;
        map_put(&trial->seen, hash, place = (uint32_t)trial->fix->witnesses.count - 1);
    }
    trial->fix->witnesses.items[place].clues[CLUE_REPEATS]++;
}

/* Lone features are in any code, and the finest marks in little that another compiler made. */
static bool shows_fit(const site_mark *of) {
    return of->kind == MARK_PAIR || of->kind == MARK_SITE || of->kind == MARK_NEAR;
}

static float measure_fit(const hearing *trial, unsigned side) {
    fraction kept = {0};
    for (size_t i = 0; i < trial->regions[side].sites.count; i++)
        marks_each (each, &trial->table, side, i)
            if (shows_fit(each) && is_of_changed(trial, side, &trial->regions[side].sites.items[i]))
                add_share(&kept, counts_of(&trial->table, each)[TARGET], each->weight);
    return share_of(kept);
}

/* The target's function with most of the marks that only the changed function has, of all in its region. */
static uint32_t find_holder(hearing *trial) {
    const region *fixed = &trial->regions[NEW], *target = &trial->regions[TARGET];
    for (size_t i = 0; i < fixed->sites.count; i++)
        marks_each (each, &trial->table, NEW, i)
            if (!is_of_changed(trial, NEW, &fixed->sites.items[i])) trial->table.counts.items[each->number].in[NEW] = 0;
    uint32_t holder = target->frames.items->function, most = 0, count = 0;
    for (size_t i = 0; i < target->sites.count; i++) {
        if (i && target->sites.items[i].function != target->sites.items[i - 1].function) count = 0;
        marks_each (each, &trial->table, TARGET, i) count += counts_of(&trial->table, each)[NEW] > 0;
        if (count > most) most = count, holder = target->sites.items[i].function;
    }
    return holder;
}

static void hear(judgement *out, hearing *trial, unsigned count) {
    survey(trial, count);
    out->first_witness = trial->fix->witnesses.count;
    for (unsigned side = OLD; side < SIDES; side++)
        for (size_t i = 0; i < trial->regions[side].sites.count; i++)
            if (is_heard(trial, side, &trial->regions[side].sites.items[i])) hear_site(trial, side, i);
    out->witness_count = trial->fix->witnesses.count - out->first_witness;
    for (size_t i = 0; i < out->witness_count; i++) {
        float *clues = trial->fix->witnesses.items[out->first_witness + i].clues;
        clues[CLUE_REPEATS] = scale_count(clues[CLUE_REPEATS]);
        clues[CLUE_WITNESSES] = scale_count((float)out->witness_count);
    }
    if (count == SIDES) return;
    out->fit = MAX(measure_fit(trial, OLD), measure_fit(trial, NEW));
    if (trial->regions[NEW].frames.items->function != trial->changed) out->holder = find_holder(trial);
}

bool witnesses_find(judgement *out, ebm_fix *fix, const region *regions, unsigned count) {
    hearing trial = {.fix = fix, .regions = regions, .changed = out->changed};
    bool has_room = true;
    for (unsigned i = 0; has_room && i < PROGRAM_COUNT; i++) has_room = mark_table_add(&trial.table, i, &regions[i]);
    if (has_room) hear(out, &trial, count);
    has_room &= !trial.seen.failed && !fix->witnesses.failed;
    mark_table_free(&trial.table);
    map_free(&trial.seen);
    return has_room;
}
