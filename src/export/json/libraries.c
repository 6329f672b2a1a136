/* JSON Lines about libraries: those found in a program, and those in an index. */
#include "export/json/writer.h"

static const char *const clue_keys[EBM_CLUE_COUNT] = {
    [EBM_SHARED_WORDS] = "shared_words",           [EBM_SHARED_STRINGS] = "shared_strings",
    [EBM_MISSING_STRINGS] = "missing_strings",     [EBM_FOREIGN_STRINGS] = "foreign_strings",
    [EBM_SHARED_CONSTANTS] = "shared_constants",   [EBM_MISSING_CONSTANTS] = "missing_constants",
    [EBM_SHARED_CALLS] = "shared_calls",           [EBM_MISSING_CALLS] = "missing_calls",
    [EBM_SHARED_NEIGHBOURS] = "shared_neighbours", [EBM_MISSING_NEIGHBOURS] = "missing_neighbours"};

static void put_component(FILE *stream, const char *path, const char *slice, const ebm_component *found,
                          const ebm_program *target, const char *unread) {
    json_writer out = {.stream = stream};
    json_put(&out, "{file:%s slice?%s library:%s version:%s", path, slice, found->library, found->version);
    json_put(&out, "coverage:%.3g confidence:%.3g version_fit:%s version_string:%s within:%s", found->coverage,
             found->confidence, ebm_fit_name(found->fit), found->version_string, found->within);
    json_put(&out, "version_after:%s version_before:%s cpe:%s purl:%s", found->version_after, found->version_before,
             found->cpe_count ? found->cpes[0] : NULL, found->purl);
    json_put_texts(&out, "lookalikes", found->lookalikes, found->lookalike_count);
    json_put(&out, "functions:%zu library_functions:%zu evidence:{", found->match_count, found->library_function_count);
    for (size_t clue = 0; clue < EBM_CLUE_COUNT; clue++)
        json_put(&out, "%s:%zu", clue_keys[clue], found->evidence[clue]);
    json_put(&out, "} versions:[");
    for (size_t i = 0; i < found->version_count; i++) {
        const ebm_version_score *score = &found->versions[i];
        json_put(&out, "{version:%s best:%d functions:%zu identical:%zu conflicts:%zu}", score->version, score->is_best,
                 score->function_count, score->identical_count, score->conflict_count);
    }
    json_put(&out, "]");
    json_put_texts(&out, "strings", found->strings, found->string_count);
    json_put(&out, "matches:[");
    for (size_t i = 0; i < found->match_count; i++) {
        json_open_function(&out, ebm_program_function(target, found->matches[i].function));
        json_put(&out, "name:%s confidence:%.3g}", found->matches[i].hit.name, found->matches[i].hit.confidence);
    }
    json_put(&out, "] unread?%s}\n", unread);
}

void ebm_json_inventory(void *stream, const char *path, const ebm_program *target, const ebm_inventory *inventory) {
    const ebm_component *found;
    for (size_t i = 0; (found = ebm_inventory_component(inventory, i)); i++)
        put_component(stream, path, ebm_inventory_slice(inventory), found, target, NULL);
}

/* Every line has every field, with its usual type. */
void ebm_json_unread(void *stream, const ebm_unread *unread) {
    const ebm_component none = {.library = "", .fit = EBM_FIT_POOR};
    put_component(stream, unread->file, unread->slice, &none, NULL, unread->reason);
}

void ebm_json_index_entry(void *stream, const ebm_index_entry *entry) {
    json_put(&(json_writer){.stream = stream}, "{library:%s version:%s file:%s functions:%zu cpe?%s purl?%s}\n",
             entry->library, entry->version, entry->file, entry->function_count, entry->cpe, entry->purl);
}

void ebm_json_index_library(void *stream, const ebm_index_library *library) {
    json_put(&(json_writer){.stream = stream}, "{library:%s version:%s files:%zu functions:%zu}\n", library->library,
             library->version, library->file_count, library->function_count);
}

void ebm_json_fault(void *stream, const ebm_index_entry *entry, const char *fault) {
    const ebm_index_entry shown = entry ? *entry : (ebm_index_entry){0};
    json_put(&(json_writer){.stream = stream}, "{library:%s version:%s file:%s fault:%s}\n", shown.library,
             shown.version, shown.file, fault);
}
