#include "train/feeder.h"

#include <pthread.h>

#include "train/augment.h"
#include "train/team.h"

typedef struct {
    const feed_source *from;
    uint64_t step;
    pthread_t thread;
    bool running;
    fed_batch fed;
    ARRAY(char) text;
    ebm_status status;
    ebm_error error;
} slot;

/* A step's slot is its number, modulo their count. */
struct feeder {
    feed_source from;
    size_t slot_count;
    slot slots[];
};

ebm_status feeder_new(feeder **out, feed_source from, unsigned ahead, ebm_error *error) {
    feeder *supply = *out = calloc(1, sizeof *supply + (ahead + (size_t)1) * sizeof(slot));
    if (!supply) return fail_memory(error);
    supply->from = from;
    supply->slot_count = ahead + (size_t)1;
    for (slot *each = supply->slots; each < supply->slots + supply->slot_count; each++) {
        each->from = &supply->from;
        each->fed.pairs = calloc(from.options->pairs, sizeof *each->fed.pairs);
        if (!each->fed.pairs) return fail_memory(error);
    }
    return EBM_OK;
}

/* Yields whether a thread had been filling it. */
static bool wait_for(slot *wanted) {
    if (!wanted->running) return false;
    pthread_join(wanted->thread, NULL);
    wanted->running = false;
    return true;
}

void feeder_free(feeder *supply) {
    for (size_t i = 0; supply && i < supply->slot_count; i++) {
        slot *each = &supply->slots[i];
        wait_for(each);
        free(each->fed.pairs);
        examples_free(&each->fed.made);
        array_free(&each->text);
    }
    free(supply);
}

static ebm_status add_pair(slot *to, const training_pair *pair, ebm_error *error) {
    const feed_source *from = to->from;
    size_t size = (size_t)MAX(pair->sides[0]->size, pair->sides[1]->size) + 1;
    if (!array_reserve(&to->text, size + 2 * augmented_size(size))) return fail_memory(error);
    pair_text text = {.seed = pair->seed};
    for (unsigned side = 0; side < 2; side++) {
        char *varied = to->text.items + size + side * augmented_size(size);
        TRY(corpus_read(to->text.items, from->source, pair->sides[side], error));
        augment(varied, to->text.items, from->options, pair->seed, side);
        text.sentences[side] = varied;
        text.settings[side] = from->source->settings.items[pair->sides[side]->setting];
    }
    return from->current->add_pair(&to->fed.made, from->network, &text) ? EBM_OK : fail_memory(error);
}

static void *fill(void *context) {
    slot *mine = context;
    const ebm_train_options *options = mine->from->options;
    const ebm_team *team = &options->team;
    sampler_draw(mine->fed.pairs, mine->from->drawer, mine->step);
    examples_clear(&mine->fed.made);
    mine->status = EBM_OK;
    size_t end = team_share(team, team->rank + 1, options->pairs);
    for (size_t i = team_share(team, team->rank, options->pairs); i < end && mine->status == EBM_OK; i++)
        mine->status = add_pair(mine, &mine->fed.pairs[i], &mine->error);
    return NULL;
}

ebm_status feeder_take(const fed_batch **out, feeder *supply, uint64_t step, ebm_error *error) {
    for (uint64_t later = step + 1; later < step + supply->slot_count; later++) {
        slot *next = &supply->slots[later % supply->slot_count];
        if (next->running) continue;
        next->step = later;
        next->running = pthread_create(&next->thread, NULL, fill, next) == 0;
    }
    slot *mine = &supply->slots[step % supply->slot_count];
    if (!wait_for(mine) || mine->step != step) {
        mine->step = step;
        fill(mine);
    }
    *out = &mine->fed;
    return mine->status == EBM_OK ? EBM_OK : fail(error, mine->status, "%s", mine->error.message);
}
