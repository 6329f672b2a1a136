/* Gathers what a script says of a function or a variable. */
#include "export/scripts/items.h"

#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "jobs/name/results.h"

size_t script_item_count(const named_file *matched) {
    return matched->analysed->function_count + (matched->is_object ? 0 : matched->results->variables.count);
}

static void add_line(script_item *to, span line) {
    char raw[MAX_NOTE];
    size_t used = strlen(to->note);
    if (used + 2 >= MAX_NOTE) return;
    if (used) to->note[used++] = '\n';
    snprintf(raw, sizeof raw, "%.*s", (int)MIN(line.length, MAX_NOTE), line.start);
    text_defuse(to->note + used, MAX_NOTE - used, raw);
}

/* It is rounded down, so that a guess never looks certain. The locale's decimal mark plays no part. */
static void write_note(script_item *to, const char *library, const char *version, float confidence,
                       const char *comment) {
    char tag[512];
    unsigned hundredths = (unsigned)(confidence * 100 + 0.001F);
    snprintf(tag, sizeof tag, "ebm: %.200s%s%.100s, confidence %u.%02u", library, version ? " " : "",
             version ? version : "", hundredths / 100, hundredths % 100);
    add_line(to, span_of(tag));
    line_reader lines = {.rest = span_of(comment ? comment : "")};
    for (span line; next_line(&lines, &line);) add_line(to, line);
}

static void describe_function(script_item *out, const named_file *matched, size_t function) {
    *out = (script_item){named_file_address(matched, function), named_file_offset(matched, function),
                         matched->analysed->functions[function].size, .name = named_file_name(matched, function)};
    const ebm_hit *hit = named_file_hit(matched, function);
    if (!hit) return;
    out->type = matched->results->prototypes ? matched->results->prototypes[function] : NO_TYPE;
    out->declaration = hit->prototype;
    const ebm_source source =
        hit->source_count ? *hit->sources : (ebm_source){.library = ebm_origin_phrase(hit->origin)};
    write_note(out, source.library, source.version, hit->confidence, hit->comment);
}

bool script_item_at(script_item *out, const named_file *matched, size_t number) {
    if (number < matched->analysed->function_count) {
        if (named_file_is_matched(matched, number)) describe_function(out, matched, number);
        return named_file_is_matched(matched, number);
    }
    const found_variable *each = &matched->results->variables.items[number - matched->analysed->function_count];
    *out = (script_item){each->address, each->address - matched->loaded->base, each->shown.size, each->shown.name,
                         each->type,    .declaration = each->shown.declaration};
    write_note(out, each->shown.library, each->shown.version, each->shown.confidence, NULL);
    return true;
}
