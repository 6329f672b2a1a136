/* CycloneDX 1.6. Each file is a component that depends on the libraries found in it. The list is flat, which every
 * reader takes, and has no date or serial number, so that the same input gives the same bytes. */
#include "export/json/writer.h"

#define REFERENCE "'component-%zu'"

/* The schema allows a version 1,024 characters, and escaping makes at most four of a byte. */
enum { MAX_VERSION_BYTES = 256 };

struct ebm_cyclonedx {
    json_writer components, dependencies, unread;
    size_t component_count;
};

ebm_status ebm_cyclonedx_new(ebm_cyclonedx **out, ebm_error *error) {
    *out = calloc(1, sizeof **out);
    return *out ? EBM_OK : fail_memory(error);
}

void ebm_cyclonedx_free(ebm_cyclonedx *bill) {
    if (!bill) return;
    array_free(&bill->components.held);
    array_free(&bill->dependencies.held);
    array_free(&bill->unread.held);
    free(bill);
}

static void put_property(json_writer *out, const char *name, const char *value) {
    if (value) json_put(out, "{name:'ebm:%s' value:%s}", name, value);
}

static void put_version_properties(json_writer *out, const ebm_component *found) {
    put_property(out, "version_fit", ebm_fit_name(found->fit));
    put_property(out, "version_string", found->version_string);
    put_property(out, "version_after", found->version_after);
    put_property(out, "version_before", found->version_before);
    for (size_t i = 0; !found->version && i < found->version_count; i++)
        if (found->versions[i].is_best) put_property(out, "closest_version", found->versions[i].version);
}

static void add_library(ebm_cyclonedx *bill, const char *path, const ebm_component *found) {
    json_writer *out = &bill->components;
    /* Scanners compare these two with a distribution's advisories, whatever the purl says. */
    const char *name = found->package ? found->package : found->library;
    const char *version = found->package ? found->package_version : found->version;
    json_put(out, "{type:'library' name:%s version?%s cpe?%s purl:%s", name,
             version && strlen(version) <= MAX_VERSION_BYTES ? version : NULL, found->cpe_count ? found->cpes[0] : NULL,
             found->purl);
    json_put(out, "evidence:{identity:[{field:'name' confidence:%.3g concludedValue:%s", found->confidence,
             found->library);
    json_put(out, "methods:[{technique:'binary-analysis' confidence:%.3g", found->confidence);
    json_put(out, "value:'%zu of %zu functions and %zu strings match'}]}]", found->match_count,
             found->library_function_count, found->string_count);
    json_put(out, "occurrences:[{location:%s}]} properties:[", path);
    char coverage[16];
    snprintf(coverage, sizeof coverage, "%.3f", found->coverage);
    json_fix_point(coverage);
    put_property(out, "coverage", coverage);
    put_version_properties(out, found);
    put_property(out, "within", found->within);
    /* A component has room for one CPE. Syft and Grype read more from here, and take a file's path from the last. */
    for (size_t i = 1; i < found->cpe_count; i++) json_put(out, "{name:'syft:cpe23' value:%s}", found->cpes[i]);
    json_put(out, "{name:'syft:location:0:path' value:%s}", path);
    for (size_t i = 0; i < found->lookalike_count; i++) put_property(out, "lookalike", found->lookalikes[i]);
    json_put(out, "] bom-ref:" REFERENCE "}", ++bill->component_count);
}

void ebm_cyclonedx_add_unread(ebm_cyclonedx *bill, const ebm_unread *unread) {
    json_put(&bill->components, "{type:'file' name:%s properties:[", unread->file);
    put_property(&bill->components, "slice", unread->slice);
    put_property(&bill->components, "unread", unread->reason);
    json_put(&bill->components, "] bom-ref:" REFERENCE "}", ++bill->component_count);
    json_put(&bill->unread, REFERENCE, bill->component_count);
}

void ebm_cyclonedx_add(ebm_cyclonedx *bill, const char *path, const ebm_inventory *inventory) {
    const char *slice = ebm_inventory_slice(inventory);
    json_put(&bill->components, "{type:'file' name:%s hashes:[{alg:'SHA-256' content:%s}]", path,
             ebm_inventory_sha256(inventory));
    if (slice) json_put(&bill->components, "properties:[{name:'ebm:slice' value:%s}]", slice);
    json_put(&bill->components, "bom-ref:" REFERENCE "}", ++bill->component_count);
    /* An empty list would claim that the file depends on nothing. */
    if (!ebm_inventory_component(inventory, 0)) return;
    json_put(&bill->dependencies, "{ref:" REFERENCE " dependsOn:[", bill->component_count);
    const ebm_component *found;
    for (size_t i = 0; (found = ebm_inventory_component(inventory, i)); i++) {
        add_library(bill, path, found);
        json_put(&bill->dependencies, REFERENCE, bill->component_count);
    }
    json_put(&bill->dependencies, "]}");
}

ebm_status ebm_cyclonedx_write(FILE *stream, const ebm_cyclonedx *bill, ebm_error *error) {
    if (bill->components.held.failed || bill->dependencies.held.failed || bill->unread.held.failed)
        return fail_memory(error);
    json_writer out = {.stream = stream};
    json_put(&out, "{bomFormat:'CycloneDX' specVersion:'1.6' version:1 metadata:{lifecycles:[{phase:'post-build'}]");
    json_put(&out, "tools:{components:[{type:'application' name:'ebm' version:%s}]}} components:[", ebm_version());
    json_put_held(&out, &bill->components);
    json_put(&out, "] dependencies:[");
    json_put_held(&out, &bill->dependencies);
    if (bill->unread.held.count) json_put(&out, "] compositions:[{aggregate:'unknown' dependencies:[");
    json_put_held(&out, &bill->unread);
    json_put(&out, bill->unread.held.count ? "]}]}\n" : "]}\n");
    return EBM_OK;
}
