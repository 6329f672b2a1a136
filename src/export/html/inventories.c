/* The page of `identify`: a view for each program that holds a known library. */
#include "export/html/page.h"

static ebm_status use_index(ebm_page *page, const char *index, ebm_error *error) {
    page->least_confidence = ebm_default_confidence();
    page_group(page, UNMATCHED_LABEL);
    TRY(ebm_index_open(&page->own_index, page->context, index, false, error));
    page->kept = page->own_index->kept;
    page->reference = page->kept->name;
    return output_spares(page_output(page), index, error);
}

ebm_status ebm_page_new(ebm_page **out, const char *path, ebm_context *context, const char *index, ebm_error *error) {
    if (!ebm_is_index(index)) return fail(error, EBM_BAD_ARGUMENT, "%s: is not an index", index);
    ebm_page *page;
    TRY(page_new(&page, context, path, "identify", error));
    ebm_status status = use_index(page, index, error);
    return hand_over(out, page, ebm_page_free, status);
}

static json_t *component_json(ebm_page *page, const ebm_component *component) {
    json_t *best = json_array(), *lookalikes = json_array();
    for (size_t i = 0; i < component->version_count && component->versions[i].is_best; i++)
        page->failed |= json_array_append_new(best, page_text(component->versions[i].version)) != 0;
    for (size_t i = 0; i < component->lookalike_count; i++)
        page->failed |= json_array_append_new(lookalikes, page_text(component->lookalikes[i])) != 0;
    return json_pack("{sI so ss so sf sf sI sI so so so so so}", "group",
                     (json_int_t)page_group(page, component->library), "version", page_text(component->version), "fit",
                     ebm_fit_name(component->fit), "bestVersions", best, "coverage", (double)component->coverage,
                     "confidence", (double)component->confidence, "functions", (json_int_t)component->match_count,
                     "strings", (json_int_t)component->string_count, "within", page_text(component->within),
                     "lookalikes", lookalikes, "versionString", page_text(component->version_string), "after",
                     page_text(component->version_after), "before", page_text(component->version_before));
}

static ebm_status add_inventory(ebm_page *page, const ebm_program *target, const ebm_inventory *inventory,
                                ebm_error *error) {
    TRY(output_spares_program(page_output(page), target, error));
    page->file_count += !target->is_later_slice;
    if (!ebm_inventory_component(inventory, 0)) return EBM_OK;
    const ebm_hit **hits = calloc(ebm_program_function_count(target) + 1, sizeof *hits);
    if (!hits) return fail_memory(error);
    json_t *components = json_array();
    const ebm_component *component;
    for (size_t i = 0; (component = ebm_inventory_component(inventory, i)); i++) {
        page->failed |= json_array_append_new(components, component_json(page, component)) != 0;
        /* Code that one library carries within another has the inner one's colour. */
        for (size_t j = 0; j < component->match_count; j++) {
            const ebm_component_match *match = &component->matches[j];
            if (!hits[match->function] || component->within) hits[match->function] = &match->hit;
        }
    }
    ebm_status status =
        page_add_hits(page, json_pack("{so so}", "components", components, "slice", page_text(target->slice)), target,
                      hits, false, error);
    free(hits);
    return status;
}

void ebm_page_add(ebm_page *page, const ebm_program *target, const ebm_inventory *inventory) {
    if (page->status == EBM_OK) page->status = add_inventory(page, target, inventory, &page->cause);
}

void ebm_page_add_unread(ebm_page *page, const ebm_unread *unread) {
    json_t *entry = json_pack("{so so so}", "path", page_text(unread->file), "slice", page_text(unread->slice),
                              "reason", page_text(unread->reason));
    page->failed |= json_array_append_new(page->unread, entry) != 0;
}
