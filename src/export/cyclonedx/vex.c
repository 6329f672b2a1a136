/* The verdicts of a scan, as a CycloneDX 1.6 VEX document. Each file is a component, and each fix has an entry for each
 * of its verdicts, which lists the files. It has no date, so that the same input gives the same bytes. */
#include "base/map.h"
#include "export/json/writer.h"

static const struct {
    const char *state, *justification, *detail;
} analyses[] = {
    [EBM_UNDETERMINED] = {"in_triage", NULL, "ebm could not tell whether these files have the fix."},
    [EBM_VULNERABLE] = {"exploitable", NULL, "These files have the code without the fix. It may not be reachable."},
    [EBM_FIXED] = {"resolved", NULL, "These files have the fix."},
    [EBM_NOT_PRESENT] = {"not_affected", "code_not_present",
                         "These files show no sign of the code that the fix changed."},
};

typedef struct {
    char *name;
    size_t last_component;
    json_writer affected[COUNT_OF(analyses)];
} vex_fix;

struct ebm_vex {
    json_writer components;
    size_t component_count;
    uint64_t last_file; /* a hash */
    ARRAY(vex_fix) fixes;
};

ebm_status ebm_vex_new(ebm_vex **out, ebm_error *error) {
    *out = calloc(1, sizeof **out);
    return *out ? EBM_OK : fail_memory(error);
}

void ebm_vex_free(ebm_vex *document) {
    if (!document) return;
    array_each (fix, &document->fixes) {
        free(fix->name);
        for (size_t i = 0; i < COUNT_OF(analyses); i++) array_free(&fix->affected[i].held);
    }
    array_free(&document->fixes);
    array_free(&document->components.held);
    free(document);
}

static vex_fix *find_fix(ebm_vex *document, const char *name) {
    array_each (fix, &document->fixes)
        if (strcmp(fix->name, name) == 0) return fix;
    vex_fix added = {.name = strdup(name)};
    if (added.name && array_push(&document->fixes, added)) return &document->fixes.items[document->fixes.count - 1];
    free(added.name);
    document->fixes.failed = true;
    return NULL;
}

void ebm_vex_add(ebm_vex *document, const ebm_finding *finding) {
    vex_fix *fix = finding->is_first ? find_fix(document, finding->fix ? finding->fix : "unnamed-fix") : NULL;
    if (!fix) return;
    /* A file's verdicts come together, one for each fix. A second is for another slice, or for a part that is unread.
     */
    uint64_t file = hash_bytes(finding->file, strlen(finding->file), 0);
    if (file != document->last_file || fix->last_component == document->component_count) {
        json_writer *out = &document->components;
        json_put(out, "{type:'file' name:%s bom-ref:'file-%zu' properties:[", finding->file,
                 ++document->component_count);
        if (finding->slice) json_put(out, "{name:'ebm:slice' value:%s}", finding->slice);
        if (finding->presence == EBM_UNREAD) json_put(out, "{name:'ebm:unread' value:%s}", finding->reason);
        json_put(out, "]}");
    }
    document->last_file = file;
    fix->last_component = document->component_count;
    json_put(&fix->affected[finding->file_verdict], "{ref:'file-%zu'}", document->component_count);
}

ebm_status ebm_vex_write(FILE *stream, const ebm_vex *document, ebm_error *error) {
    bool failed = document->fixes.failed || document->components.held.failed;
    array_each (fix, &document->fixes)
        for (size_t i = 0; i < COUNT_OF(analyses); i++) failed |= fix->affected[i].held.failed;
    if (failed) return fail_memory(error);
    json_writer out = {.stream = stream};
    json_put(&out, "{bomFormat:'CycloneDX' specVersion:'1.6' version:1");
    json_put(&out, "metadata:{tools:{components:[{type:'application' name:'ebm' version:%s}]}} components:[",
             ebm_version());
    json_put_held(&out, &document->components);
    json_put(&out, "] vulnerabilities:[");
    array_each (fix, &document->fixes) {
        for (size_t i = 0; i < COUNT_OF(analyses); i++) {
            if (!fix->affected[i].held.count) continue;
            json_put(&out, "{id:%s analysis:{state:%s justification?%s detail:%s} affects:[", fix->name,
                     analyses[i].state, analyses[i].justification, analyses[i].detail);
            json_put_held(&out, &fix->affected[i]);
            json_put(&out, "]}");
        }
    }
    json_put(&out, "]}\n");
    return EBM_OK;
}
