/* The steps of identify.h, in order, for one program. */
#include "jobs/identify/identify.h"

typedef struct {
    const index_lookup *index;
    identify_target sought;
    nomination made;
    ARRAY(claimant) claimants;
    arena *memory;
} library_hunt;

/* How many of the files, from the first on, have its version. */
static size_t run_length(const nominee *files, size_t count) {
    size_t length = 1;
    while (length < count && !compare_versions(files[length].entry->label.version, files->entry->label.version))
        length++;
    return length;
}

/* The first file of the version that has the most votes. */
static size_t find_favourite(const nominee *files, size_t count) {
    size_t favourite = 0;
    for (size_t i = 0; i < count; i++)
        if (files[i].votes > files[favourite].votes) favourite = i;
    return favourite;
}

/* `files` are those of one library. If the favourite finds a stated version, only that one is worth another match. */
static ebm_status try_library(library_hunt *work, const nominee *files, size_t count, excerpt *part, ebm_error *error) {
    size_t favourite = find_favourite(files, count), tried = 1;
    version_match *version_matches = calloc(count + 1, sizeof *version_matches);
    if (!version_matches) return fail_memory(error);
    ebm_status status =
        version_match_run(version_matches, files + favourite, run_length(files + favourite, count - favourite), part,
                          work->index, work->memory, error);
    bool has_hope = status == EBM_OK && version_match_has_hope(version_matches);
    for (size_t first = 0, length; has_hope && status == EBM_OK && first < count; first += length) {
        length = run_length(files + first, count - first);
        const char *stated = version_matches->stated;
        if (first != favourite && (!stated || version_is_stated(files[first].entry->label.version, stated)))
            status = version_match_run(&version_matches[tried++], files + first, length, part, work->index,
                                       work->memory, error);
    }
    if (status == EBM_OK) {
        ebm_component component = {.library = version_matches->library};
        version_match *best = versions_judge(&component, version_matches, tried, &work->sought, work->memory);
        if (best && array_push(&work->claimants, (claimant){.component = component, .best = *best}))
            *best = (version_match){0};
        else
            status = fail_memory(error);
    }
    for (size_t i = 0; i < tried; i++) version_match_free(&version_matches[i]);
    free(version_matches);
    return status;
}

static bool cut_excerpt(excerpt *part, const nominated_library *library) {
    for (const lead *each = library->leads; each < library->leads + library->lead_count; each++)
        if (each->is_supported && !excerpt_add_lead(part, each->function)) return false;
    return excerpt_cut(part, library->is_doubtful);
}

static ebm_status try_nominees(library_hunt *work, ebm_error *error) {
    bool *explained = arena_new(&work->sought.memory, work->sought.functions.count + 1, sizeof *explained);
    if (!explained) return fail_memory(error);
    array_each (library, &work->made.libraries) {
        observer_progress(&work->sought.context->observer, "trying libraries",
                          (size_t)(library - work->made.libraries.items), work->made.libraries.count);
        if (!nomination_stands(library, explained)) continue;
        excerpt part = {.whole = &work->sought};
        ebm_status status = cut_excerpt(&part, library)
                                ? try_library(work, library->files, library->file_count, &part, error)
                                : fail_memory(error);
        excerpt_free(&part);
        TRY(status);
        const version_match *best = &work->claimants.items[work->claimants.count - 1].best;
        if (evidence_weigh((size_t[EBM_CLUE_COUNT]){0}, best, NULL) < ebm_default_confidence()) continue;
        array_each (each, &best->findings) explained[each->match.function] = true;
    }
    return EBM_OK;
}

static bool list_strings(ebm_component *component, const version_match *best, const program *target, arena *memory) {
    ARRAY(const char *) strings = {0};
    map seen = {0};
    array_each (each, &best->findings) {
        const program_function *function = &target->functions[each->match.function];
        for (size_t i = 0; i < function->string_count; i++) {
            const char *text = function->strings[i];
            if (set_has(&best->marks.set, anchor_of_string(text)) && set_add(&seen, anchor_of_string(text)))
                array_push(&strings, arena_string(memory, text));
        }
    }
    component->strings = arena_copy(memory, strings.items, strings.count, sizeof *strings.items);
    component->string_count = strings.count;
    bool failed = strings.failed || seen.failed || memory->failed;
    array_free(&strings);
    map_free(&seen);
    return !failed;
}

static void name_product(ebm_component *out, const version_match *best, arena *memory) {
    const input_label *label = best->label;
    out->cpes = product_cpes(&out->cpe_count, label, out->version, memory);
    bool is_package = best->is_own_build && out->fit == EBM_FIT_EXACT &&
                      product_package(&out->package, &out->package_version, label->purl, memory);
    out->purl = is_package ? arena_string(memory, label->purl) : product_purl(label, out->version, memory);
}

static bool publish(ebm_inventory *inventory, const claimant *one, const program *target) {
    const version_match *best = &one->best;
    ebm_component component = one->component;
    ebm_component_match *matches = arena_new(&inventory->memory, best->findings.count, sizeof *matches);
    name_product(&component, best, &inventory->memory);
    if (!matches || !list_strings(&component, best, target, &inventory->memory)) return false;
    array_each (each, &best->findings) matches[component.match_count++] = each->match;
    component.matches = matches;
    component.coverage = version_match_coverage(best);
    component.library_function_count = best->function_count;
    return array_push(&inventory->components, component);
}

static int compare_libraries(const void *a, const void *b) {
    return strcmp(((const ebm_component *)a)->library, ((const ebm_component *)b)->library);
}

static ebm_status conclude(ebm_inventory *inventory, library_hunt *work, float least, ebm_error *error) {
    if (!rivals_settle(work->claimants.items, work->claimants.count, work->sought.functions.count, work->memory))
        return fail_memory(error);
    array_each (each, &work->claimants)
        if (each->best.findings.count && each->component.confidence >= least &&
            !publish(inventory, each, work->sought.analysed))
            return fail_memory(error);
    array_sort(&inventory->components, compare_libraries);
    return EBM_OK;
}

ebm_status inventory_make(ebm_inventory **out, ebm_context *context, const index_lookup *index,
                          const ebm_program *target, float min_confidence, ebm_error *error) {
    ebm_inventory *inventory = calloc(1, sizeof *inventory);
    if (!inventory) return fail_memory(error);
    const buffer *contents = &target->source.parts.items[0].contents;
    SHA256Data(contents->bytes, contents->size, inventory->sha256);

    library_hunt work = {.index = index, .memory = &inventory->memory};
    ebm_status status = nominate(&work.made, index, target->analysed, error);
    if (status == EBM_OK && work.made.libraries.count)
        status = target_prepare(&work.sought, context, target, index->dimensions, error);
    if (status == EBM_OK) status = try_nominees(&work, error);
    if (status == EBM_OK)
        status = conclude(inventory, &work, min_confidence < 0 ? ebm_default_confidence() : min_confidence, error);
    nomination_free(&work.made);
    array_each (each, &work.claimants) version_match_free(&each->best);
    array_free(&work.claimants);
    target_free(&work.sought);
    return hand_over(out, inventory, ebm_inventory_free, status);
}

const ebm_component *ebm_inventory_component(const ebm_inventory *inventory, size_t number) {
    return number < inventory->components.count ? &inventory->components.items[number] : NULL;
}

const char *ebm_inventory_sha256(const ebm_inventory *inventory) {
    return inventory->sha256;
}

const char *ebm_inventory_slice(const ebm_inventory *inventory) {
    return inventory->slice;
}

void ebm_inventory_free(ebm_inventory *inventory) {
    if (!inventory) return;
    array_free(&inventory->components);
    arena_free(&inventory->memory);
    free(inventory);
}
