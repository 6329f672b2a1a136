/* Tells the kinds of function list apart, and reads those that are tables with a header. */
#include "binary/names/list_rows.h"

#include <string.h>

#include "binary/names/list_map.h"

enum { MAX_TITLE_LINES = 20, MAX_COMMENT_LINES = 100, QUOTED_LENGTH = 40 };
#define NO_COLUMN SIZE_MAX

typedef struct {
    char separator;
    size_t name, address, type, scope, prototype, comment;
} columns;

/* IDA's Functions window, copied without its header. */
static const columns ida_columns = {'\t', 0, 2, NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN};

/* Takes the next field off a row. It keeps any doubled or escaped quotes. Yields false if a quote is left open. */
static bool take_field(span *row, char separator, span *field) {
    size_t end = 0;
    while (end < row->length && row->start[end] == ' ') end++;
    bool is_quoted = end < row->length && row->start[end] == '"', is_open = false;
    for (; end < row->length && (is_open || row->start[end] != separator); end++) {
        if (is_open && row->start[end] == '\\' && end + 1 < row->length)
            end++;
        else if (is_quoted && row->start[end] == '"')
            is_open = !is_open;
    }
    *field = span_trim((span){row->start, end});
    if (is_quoted && field->length >= 2 && !is_open) *field = span_trim((span){field->start + 1, field->length - 2});
    *row = span_from(*row, end + 1);
    return !is_open;
}

static bool is_one_of(span text, const char *const *words) {
    while (*words && !span_is(text, *words)) words++;
    return *words;
}

static bool read_header(span line, columns *out) {
    static const char *const names[] = {"name", "function name", "function_name", "function", "label", "symbol", NULL};
    static const char *const addresses[] = {"location", "start",       "address", "start address",
                                            "addr",     "entry point", "ea",      NULL};
    static const char *const prototypes[] = {"prototype", "signature", "function signature", "declaration", NULL};
    static const char *const comments[] = {"comment", "comments", "plate comment", "repeatable comment", "note",
                                           "notes",   NULL};
    for (const char *separator = "\t,;|"; *separator; separator++) {
        *out = (columns){*separator, NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN};
        span row = line, field;
        for (size_t i = 0; row.length && take_field(&row, *separator, &field); i++) {
            if (out->name == NO_COLUMN && is_one_of(field, names)) out->name = i;
            if (out->address == NO_COLUMN && is_one_of(field, addresses)) out->address = i;
            if (span_is(field, "type")) out->type = i;
            if (span_is(field, "namespace")) out->scope = i;
            if (out->prototype == NO_COLUMN && is_one_of(field, prototypes)) out->prototype = i;
            if (out->comment == NO_COLUMN && is_one_of(field, comments)) out->comment = i;
        }
        if (out->name != NO_COLUMN && out->address != NO_COLUMN) return true;
    }
    return false;
}

bool list_read_address(span text, uint64_t *out) {
    const char *colon = memrchr(text.start, ':', text.length);
    if (colon) text = span_from(text, (size_t)(colon - text.start) + 1);
    if (text.length > 2 && span_is((span){text.start, 2}, "0x"))
        text = span_from(text, 2);
    else if (text.length > 1 && span_is(span_from(text, text.length - 1), "h"))
        text.length--;
    return span_hex(text, out);
}

static const char *unescape(loader *load, span name) {
    char *copy = arena_new(&load->out->memory, name.length + 1, 1), *end = copy;
    for (size_t i = 0; copy && i < name.length; i++) {
        bool escapes = name.start[i] == '"' || name.start[i] == '\\';
        if (escapes && i + 1 < name.length && strchr("\"\\,", name.start[i + 1])) i++;
        *end++ = name.start[i];
    }
    return copy ? copy : "";
}

typedef struct {
    span name, address, type, scope, prototype, comment;
    bool is_whole;
} table_row;

static table_row split_row(span line, const columns *layout) {
    table_row row = {{"", 0}, {"", 0}, {"", 0}, {"", 0}, {"", 0}, {"", 0}, true};
    span field;
    for (size_t i = 0; line.length && row.is_whole; i++) {
        row.is_whole = take_field(&line, layout->separator, &field);
        if (i == layout->name) row.name = field;
        if (i == layout->address) row.address = field;
        if (i == layout->type) row.type = field;
        if (i == layout->scope) row.scope = field;
        if (i == layout->prototype) row.prototype = field;
        if (i == layout->comment) row.comment = field;
    }
    return row;
}

/* A quoted comment may run over several lines. */
static table_row take_row(span line, line_reader *lines, const columns *layout) {
    table_row row = split_row(line, layout);
    line_reader ahead = *lines;
    for (span more; !row.is_whole && layout->comment != NO_COLUMN && ahead.number - lines->number < MAX_COMMENT_LINES &&
                    next_line(&ahead, &more);)
        row = split_row((span){line.start, (size_t)(more.start - line.start) + more.length}, layout);
    if (row.is_whole) *lines = ahead;
    return row;
}

/* ebm's own CSV spells a line break out. */
static const char *comment_of(loader *load, span text) {
    char *comment = (char *)unescape(load, text), *end = comment;
    if (!*comment) return NULL;
    for (const char *at = comment; *at; at++) {
        bool is_break = has_prefix(at, "\\x0a");
        *end++ = is_break ? '\n' : *at;
        at += is_break ? strlen("x0a") : 0;
    }
    *end = '\0';
    return comment;
}

/* Ghidra shows `undefined` as the result of a function that nobody has given a prototype. */
static const char *prototype_of(loader *load, span text) {
    if (text.length && text.start[text.length - 1] == ';') text.length--;
    const char *prototype = memchr(text.start, '(', text.length) ? unescape(load, text) : NULL;
    return prototype && (!has_prefix(prototype, "undefined ") || prototype[strlen("undefined ")] == '*') ? prototype
                                                                                                         : NULL;
}

static ebm_status read_table(loader *load, list_rows *out, line_reader lines, const columns *layout) {
    static const char *const other_types[] = {"data",          "data label", "label", "instruction label",
                                              "external data", NULL};
    for (span line; next_line(&lines, &line);) {
        table_row row = take_row(line, &lines, layout);
        columns repeated;
        if (!row.is_whole) return refuse(load, "line %zu has a quote that is not closed", lines.number);
        /* Ghidra lists imports too, at `EXTERNAL:00000001` or `External[ ? ]`. */
        bool is_import = row.address.length >= 8 && span_is((span){row.address.start, 8}, "external");
        if ((!row.name.length && !row.address.length) || is_import || is_one_of(row.type, other_types)) continue;
        list_row entry = {0};
        if (!list_read_address(row.address, &entry.address)) {
            if (line.start[0] == '#' || read_header(line, &repeated)) continue;
            if (!row.address.length) return refuse(load, "line %zu has no address", lines.number);
            return refuse(load, "line %zu: \"%.*s\" is not a hexadecimal address", lines.number,
                          (int)MIN(row.address.length, QUOTED_LENGTH), row.address.start);
        }
        entry.name = unescape(load, row.name);
        if (row.scope.length) entry.scope = unescape(load, row.scope);
        entry.prototype = prototype_of(load, row.prototype);
        if (row.comment.length) entry.comment = comment_of(load, row.comment);
        array_push(out, entry);
    }
    return EBM_OK;
}

static bool is_ida_row(span line) {
    static const columns length_column = {'\t', 0, 3, NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN};
    uint64_t number;
    return span_hex(split_row(line, &ida_columns).address, &number) &&
           span_hex(split_row(line, &length_column).address, &number);
}

ebm_status list_rows_read(loader *load, list_rows *out, reader text) {
    if (!text.size) return refuse(load, "is empty");
    if (memchr(text.bytes, 0, text.size)) return refuse(load, "is not UTF-8 text; if it is UTF-16, save it as UTF-8");
    line_reader lines = lines_of(text);
    for (span line; next_line(&lines, &line);) {
        if (is_gnu_map_heading(line)) return list_read_gnu_map(load, out, lines);
        if (is_lld_map_heading(line)) return list_read_lld_map(load, out, lines, line);
        if (is_msvc_map_heading(line)) return list_read_msvc_map(load, out, lines);
    }
    lines = lines_of(text);
    for (span line; lines.number < MAX_TITLE_LINES && next_line(&lines, &line);) {
        columns layout;
        if (read_header(line, &layout)) return read_table(load, out, lines, &layout);
        if (is_ida_row(line)) return read_table(load, out, lines_of(text), &ida_columns);
    }
    return list_read_symbols(load, out, lines_of(text));
}
