/* Hides references in a large index of other code, and searches it as the product does. */
#include <string.h>
#include <unistd.h>

#include "fit.h"
#include "search/index/shortlist.h"

/* The index is searched at each of several sizes. */
enum { SIZE_COUNT = 2, EXAMPLES_PER_SIZE = 24, MOST_HIDDEN = 3 };

static void add_build(store *distractors, const build *added) {
    input_digest digest = {{0}};
    memcpy(digest.bytes, &added, sizeof(const build *));
    int64_t id;
    ebm_error error;
    require(distractors->kind->add_input(&id, distractors, &(input){0}, &digest, &error) == EBM_OK &&
                distractors->kind->add_blocks(distractors, id, &added->blocks, &error) == EBM_OK &&
                distractors->kind->add_entry(distractors, id, &(input_label){.library = added->family, .file = ""},
                                             &error) == EBM_OK,
            error.message);
}

/* A small target stands for a search for one function. */
static void add_example(workshop *shop, store *distractors, const build *target, example_kind kind) {
    ebm_error error;
    require(distractors->kind->begin(distractors, STORE_ALTER, &error) == EBM_OK, error.message);
    const build *hidden[MOST_HIDDEN] = {target};
    size_t count = 0;
    for (size_t i = 0; i < MOST_HIDDEN && (!i || random_share(&shop->random) < 0.3f); i++) {
        const build *next = examples_draw(shop, target, kind == DISTRACTED);
        for (size_t j = 0; j < count; j++) next = next == hidden[j] ? NULL : next;
        if (next) add_build(distractors, hidden[count++] = next);
    }
    example made = {.kind = kind, .target = variation_link(shop, target, random_share(&shop->random) < 0.7f)};
    if (random_share(&shop->random) < 0.3f) made.target = variation_window(shop, &made.target);
    catalog *known = catalog_new(shop);
    require(shortlist_load(known, distractors, &made.target.set, NO_FOCUS, shop->workers, &error) == EBM_OK,
            error.message);
    distractors->kind->rollback(distractors);
    made.reference = truth_label(known, hidden, count, &shop->memory);
    examples_add(shop, made, hidden[0], target);
}

void distractors_add_examples(workshop *shop, const char *corpus) {
    char *path;
    store *distractors;
    ebm_error error;
    require_memory(asprintf(&path, "%s/distractors-%d.db", corpus, (int)getpid()) > 0);
    unlink(path);
    require(store_open(&distractors, path, true, NULL, &error) == EBM_OK, error.message);
    for (size_t size = 0, added = 0; size < SIZE_COUNT; size++) {
        require(distractors->kind->begin(distractors, STORE_ALTER, &error) == EBM_OK, error.message);
        /* A sixth of them come first. */
        array_each (each, &shop->builds)
            if (each->is_distractor && (hash_string(each->family) % 6 > 0) == size) {
                add_build(distractors, each);
                added++;
            }
        require(store_end(distractors, EBM_OK, &error) == EBM_OK, error.message);
        for (size_t made = 0; added && made < EXAMPLES_PER_SIZE;) {
            const build *target = &shop->builds.items[random_below(&shop->random, shop->builds.count)];
            if (target->is_distractor || (target->kind == OWN_BUILD) != (made % 3 == 0)) continue;
            add_example(shop, distractors, target, made++ % 4 ? DISTRACTED : DISTRACTED_UNRELATED);
        }
    }
    distractors->kind->close(distractors);
    unlink(path);
    free(path);
}
