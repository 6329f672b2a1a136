/* Searches a real index, as the product does. The builds that it adds for that are never committed. */
#include "fit.h"
#include "search/index/shortlist.h"

store *distractors_open(const char *path, uint64_t model_hash) {
    store *distractors;
    index_stamp stamp;
    ebm_error error;
    require(store_open(&distractors, path, false, NULL, &error) == EBM_OK &&
                distractors->kind->begin(distractors, STORE_READ, &error) == EBM_OK &&
                store_end(distractors, distractors->kind->read_stamp(&stamp, distractors, &error), &error) == EBM_OK,
            error.message);
    require(stamp.model_hash == model_hash && stamp.analyser == ANALYSER_VERSION &&
                stamp.layout == BLOCK_LAYOUT_VERSION,
            "the index was made with another model or ebm; run 'ebm db redo' on it");
    return distractors;
}

static void hide(store *distractors, const labelled_set *reference, uint8_t number) {
    const function_set *set = &reference->set;
    program_function *functions = calloc(set->count + 1, sizeof *functions);
    require(functions, "out of memory");
    for (size_t i = 0; i < set->count; i++)
        functions[i] = (program_function){.name = reference->spellings[i], .profile = set->profiles[i]};
    block_set blocks;
    int64_t id;
    ebm_error error;
    require(
        blocks_encode(&blocks, functions, set->count, set->vectors, set->dimensions, &error) == EBM_OK &&
            distractors->kind->add_input(&id, distractors, &(input){0}, &(input_digest){{number}}, &error) == EBM_OK &&
            distractors->kind->add_blocks(distractors, id, &blocks, &error) == EBM_OK &&
            distractors->kind->add_entry(distractors, id, &(input_label){"hidden", .file = "hidden"}, &error) == EBM_OK,
        error.message);
    blocks_free(&blocks);
    free(functions);
}

void distractors_search(example *made, store *distractors, const labelled_set *hidden, size_t count, pool *workers,
                        arena *memory) {
    ebm_error error;
    require(distractors->kind->begin(distractors, STORE_ALTER, &error) == EBM_OK, error.message);
    for (size_t i = 0; i < count; i++) hide(distractors, &hidden[i], (uint8_t)i);
    catalog *known = made->shortlisted = arena_new(memory, 1, sizeof *known);
    require(known, "out of memory");
    known->dimensions = made->target.set.dimensions;
    require(shortlist_load(known, distractors, &made->target.set, NO_FOCUS, workers, &error) == EBM_OK, error.message);
    distractors->kind->rollback(distractors);
    uint64_t *names = arena_new(memory, known->symbols.count, sizeof *names);
    require(names, "out of memory");
    for (size_t i = 0; i < known->symbols.count; i++) names[i] = name_hash(known->symbols.items[i].name);
    made->reference = (labelled_set){catalog_functions(known), names, NULL};
}
