/* Two made-up builds of one program, with every kind of anchor and of neighbour, and the features that they give. */
#include "probe.h"

#define FEATURE_NAME(name) #name,
const char *const feature_names[FEATURE_COUNT] = {ALL_FEATURES(FEATURE_NAME)};

enum { COUNT = 400, DIMENSIONS = 64, MOST_ANCHORS = 24, MOST_CALLEES = 4, DISTRACTORS = 50000 };
enum { DATA_SIZE = 4000, TABLE_START = 8000, NAMESAKE_SPACING = 9, INSTANCE_SPACING = 7 };

typedef struct {
    function_profile profiles[COUNT];
    int8_t vectors[COUNT][DIMENSIONS];
    anchor anchors[COUNT][MOST_ANCHORS];
    uint32_t callees[COUNT][MOST_CALLEES];
    uint32_t variables[COUNT][2], slots[COUNT];
} probe_build;

/* A draw below `limit` that depends on the arguments alone. */
static uint32_t draw(const char *what, uint64_t function, uint64_t item, uint32_t limit) {
    return (uint32_t)(hash_bytes(what, strlen(what), function << 16 | item) % limit);
}

static uint32_t make_anchors(anchor *out, uint32_t source, uint32_t build) {
    enum { DISTINCT = 300 };
    uint32_t count = 0;
    for (uint32_t i = 0; i < draw("anchors", source, 0, MOST_ANCHORS + 1); i++) {
        /* The place in the list leads, so they are sorted and distinct. */
        uint64_t fact = (uint64_t)i * DISTINCT + draw("fact", source, i, DISTINCT);
        if (draw("lost", source, 2 * i + build, 8))
            out[count++] = fact << ANCHOR_KIND_BITS | draw("kind", fact, 0, ANCHOR_KIND_COUNT);
    }
    return count;
}

static uint32_t make_callees(uint32_t *out, uint32_t source, uint32_t build) {
    uint32_t count = 0, stretch = COUNT / MOST_CALLEES;
    for (uint32_t i = 0; i < MOST_CALLEES; i++)
        if (draw("calls", source, i, 3) == 0 && draw("inlined", source, 2 * i + build, 8))
            out[count++] = i * stretch + draw("callee", source, i, stretch);
    return count;
}

/* Functions share variables, and some lie in tables of eight, to whose start another function points. */
static void add_data(probe_build *out, uint32_t function, uint32_t source) {
    function_profile *profile = &out->profiles[function];
    out->variables[function][0] = 40 * draw("variable", source, 0, DATA_SIZE / 40);
    out->variables[function][1] = TABLE_START + 64 * draw("table", source, 0, COUNT / 8);
    out->slots[function] = TABLE_START + 8 * function;
    profile->variables = out->variables[function];
    profile->variable_count = draw("variables", source, 0, 3);
    profile->slots = &out->slots[function];
    profile->slot_count = draw("listed", source, 0, 3) > 0;
}

/* A fifth of the second build is other code, and a few functions are alone in their unit. */
static function_set make_build(probe_build *out, uint32_t build) {
    for (uint32_t i = 0, unit = 0; i < COUNT; i++) {
        uint32_t source = build && !draw("stranger", i, 0, 5) ? COUNT + i : i;
        for (uint32_t j = 0; j < DIMENSIONS; j++)
            out->vectors[i][j] = (int8_t)(draw("vector", source, j, 140) + draw("noise", i, 2 * j + build, 100) - 120);
        uint32_t length = 10 + draw("length", source, 0, 200) + draw("growth", i, build, 30);
        unit += draw("unit", i, 0, 6) == 0;
        out->profiles[i] = (function_profile){.fingerprint = 2 * source + draw("rebuilt", i, build, 2),
                                              .length = length,
                                              .block_count = 1 + length / 12,
                                              .unit = unit,
                                              .anchor_count = make_anchors(out->anchors[i], source, build),
                                              .callee_count = make_callees(out->callees[i], source, build),
                                              .anchors = out->anchors[i],
                                              .callees = out->callees[i]};
        add_data(out, i, source);
        if (i && !draw("twin", source, 0, 8)) out->profiles[i].fingerprint = out->profiles[i - 1].fingerprint;
    }
    return (function_set){COUNT, DIMENSIONS, out->profiles, &out->vectors[0][0]};
}

static bool measure(float means[FEATURE_COUNT], matcher *matching, const network weights[STAGE_COUNT]) {
    double sums[FEATURE_COUNT] = {0}, pairs = 0;
    for (size_t stage = 0; stage < STAGE_COUNT; stage++) {
        if (!matcher_prepare_stage(matching)) return false;
        for (size_t function = 0; function < COUNT; function++) {
            const scratch *space = matcher_features(matching, function, 0);
            /* The rest of a list is mostly noise, which would drown the pairs that matter. */
            size_t listed = MIN(space->rows.count, 3);
            pairs += (double)listed;
            for (size_t i = 0; i < listed; i++)
                for (size_t j = 0; j < FEATURE_COUNT; j++) sums[j] += space->rows.items[i].features[j];
        }
        if (!matcher_score_stage(matching, &weights[stage])) return false;
    }
    for (size_t i = 0; i < FEATURE_COUNT; i++) means[i] = (float)(sums[i] / pairs);
    return true;
}

bool probe_features(float means[FEATURE_COUNT], const network weights[STAGE_COUNT]) {
    probe_build *builds = calloc(2, sizeof *builds);
    if (!builds) return false;
    const function_set reference = make_build(&builds[0], 0), target = make_build(&builds[1], 1);
    uint32_t first_namesake[COUNT];
    bool is_instance[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) {
        first_namesake[i] = i - (i % NAMESAKE_SPACING == 1);
        is_instance[i] = i % INSTANCE_SPACING == 0;
        if (first_namesake[i] != i) memcpy(builds[0].vectors[i], builds[0].vectors[i - 1], DIMENSIONS);
    }
    const rank_options options = {
        .first_namesake = first_namesake, .is_instance = is_instance, .unseen_count = DISTRACTORS};
    pool *workers = NULL;
    matcher *matching = NULL;
    bool done = pool_new(&workers, 1, NULL) == EBM_OK &&
                matcher_new(&matching, &reference, &target, &options, workers, NULL) == EBM_OK &&
                measure(means, matching, weights);
    matcher_free(matching);
    pool_free(workers);
    free(builds);
    return done;
}
