/* The verdicts of a scan that need attention, as SARIF 2.1.0. GitHub makes an alert of every result, whatever its kind,
 * so a file that is fixed or lacks the code gets none. Each fix is a rule, and each result has all that GitHub
 * requires. */
#include "base/map.h"
#include "export/json/writer.h"

#define UNNAMED_RULE "missing-fix"
#define SCHEMA "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

/* GitHub shows no more locations of a result. */
enum { NAME_ROOM = 1024, MAX_RELATED = 100 };

struct ebm_sarif {
    json_writer rules, results; /* the last result is left open, for more of its functions */
    map rule_numbers;           /* by a hash of the id */
    size_t related_count;       /* of the last result */
    bool has_unread;
};

ebm_status ebm_sarif_new(ebm_sarif **out, ebm_error *error) {
    *out = calloc(1, sizeof **out);
    return *out ? EBM_OK : fail_memory(error);
}

void ebm_sarif_free(ebm_sarif *log) {
    if (!log) return;
    array_free(&log->rules.held);
    array_free(&log->results.held);
    map_free(&log->rule_numbers);
    free(log);
}

/* In a message, square brackets make links and braces make placeholders. A name must stay text. */
static void put_plainly(json_writer *out, const char *text) {
    ARRAY(char) plain = {0};
    for (; *text; text++) {
        if (strchr("[]\\{}", *text)) array_push(&plain, strchr("{}", *text) ? *text : '\\');
        array_push(&plain, *text);
    }
    if (array_push(&plain, '\0')) json_put(out, "%s", plain.items);
    out->held.failed |= plain.failed;
    array_free(&plain);
}

static uint64_t hash_text(const char *text, uint64_t seed) {
    return text ? hash_bytes(text, strlen(text), seed) : seed;
}

static size_t find_rule(ebm_sarif *log, const char *id, const char *fix) {
    uint32_t number = map_get(&log->rule_numbers, hash_text(id, 0));
    if (number != MAP_ABSENT) return number;
    map_put(&log->rule_numbers, hash_text(id, 0), number = (uint32_t)log->rule_numbers.count);
    json_put(&log->rules, "{id:%s name:'MissingFix' shortDescription:{text:'A binary lacks %s%s.'}", id,
             fix ? "the fix for " : "a known fix", fix ? fix : "");
    json_put(
        &log->rules, "fullDescription:{text:%s} help:{text:%s}",
        "The binary has code that a fix changed, and that code lacks the fix or could not be judged.",
        "Update the component that the code comes from. A warning means that ebm could not tell, so check by hand.");
    json_put(&log->rules, "defaultConfiguration:{level:'error'} properties:{tags:['security']}}");
    return number;
}

/* Leaves it open. A binary has no lines, but GitHub wants one. */
static void open_location(json_writer *out, const char *file) {
    static const char unreserved[] = "/-._~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    json_put(out, "physicalLocation:{artifactLocation:{uri:'%s", file[0] == '/' ? "file://" : "");
    for (const char *next = file; *next; next++) {
        char piece[sizeof "%FF"];
        sprintf(piece, strchr(unreserved, *next) ? "%c" : "%%%02X", (unsigned char)*next);
        json_put(out, "%s", piece);
    }
    json_put(out, "'} region:{startLine:1 startColumn:1 endLine:1 endColumn:2}");
}

static void open_result(ebm_sarif *log, const ebm_finding *finding) {
    json_writer *out = &log->results;
    const char *id = finding->fix ? finding->fix : UNNAMED_RULE, *verdict = ebm_verdict_name(finding->file_verdict);
    bool is_unread = finding->presence == EBM_UNREAD;
    if (out->held.count) json_put(out, "]}");
    json_put(out, "{ruleId:%s ruleIndex:%zu level:%s", id, find_rule(log, id, finding->fix),
             finding->file_verdict == EBM_VULNERABLE ? "error" : "warning");
    json_put(out, "message:{text:'This file is %s", verdict);
    if (finding->slice) json_put(out, " in the %s slice", finding->slice);
    json_put(out, ": %s", is_unread ? "it could not be read: " : "");
    put_plainly(out, finding->file_reason);
    json_put(out, ".'} locations:[{");
    open_location(out, finding->file);
    uint64_t print = hash_text(id, hash_text(finding->file, hash_text(finding->slice, 0)));
    json_put(out, "}}] partialFingerprints:{primaryLocationLineHash:%jx}",
             hash_text(is_unread ? finding->reason : NULL, print));
    json_put(out, "properties:{verdict:%s presence:%s slice?%s} relatedLocations:[", verdict,
             ebm_presence_name(finding->presence), finding->slice);
    log->related_count = 0;
}

static void put_function(ebm_sarif *log, const ebm_finding *finding) {
    json_writer *out = &log->results;
    char room[NAME_ROOM];
    const char *name = finding->name ? ebm_demangle(room, sizeof room, finding->name) : NULL;
    const ebm_function *found = finding->function;
    json_put(out, "{id:%zu message:{text:'", ++log->related_count);
    if (name)
        put_plainly(out, name);
    else
        json_put(out, "The function at %jx in the fixed build", finding->changed->address);
    json_put(out, " is %s: %s.'}", ebm_verdict_name(finding->verdict), finding->reason);
    open_location(out, finding->file);
    /* SARIF's addresses are numbers that are not negative, and JSON libraries stop at 63 bits. */
    if (found && found->address <= INT64_MAX)
        json_put(out, "address:{absoluteAddress:%ju length:%ju kind:'function'}", found->address, found->size);
    json_put(out, "}");
    if (name) json_put(out, "logicalLocations:[{name:%s decoratedName:%s kind:'function'}]", name, finding->name);
    json_put(out, "properties:{inlined:%d member?%s}}", finding->is_inlined, found ? found->member : NULL);
}

void ebm_sarif_add(ebm_sarif *log, const ebm_finding *finding) {
    log->has_unread |= finding->presence == EBM_UNREAD;
    if (finding->file_verdict == EBM_FIXED || finding->file_verdict == EBM_NOT_PRESENT) return;
    if (finding->is_first) open_result(log, finding);
    if (log->results.held.count && finding->verdict == finding->file_verdict && finding->presence != EBM_UNREAD &&
        log->related_count < MAX_RELATED)
        put_function(log, finding);
}

ebm_status ebm_sarif_write(FILE *stream, const ebm_sarif *log, bool is_complete, ebm_error *error) {
    if (log->results.held.failed || log->rules.held.failed || log->rule_numbers.failed) return fail_memory(error);
    json_writer out = {.stream = stream};
    json_put(&out, "{$schema:%s version:'2.1.0' runs:[{tool:{driver:{name:'ebm' version:%s rules:[", SCHEMA,
             ebm_version());
    json_put_held(&out, &log->rules);
    json_put(&out, "]}} invocations:[{executionSuccessful:%d}] results:[", is_complete && !log->has_unread);
    json_put_held(&out, &log->results);
    if (log->results.held.count) json_put(&out, "]}");
    json_put(&out, "]}]}\n");
    return EBM_OK;
}
