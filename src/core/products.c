/* Reads the CPEs and purls that users and packages give, and writes them with the version that was found. */
#include "core/products.h"

#include <stdio.h>

#include "binary/format/loader.h"

#define CPE_START "cpe:2.3:"
#define PURL_START "pkg:"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define LETTERS_AND_DIGITS LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
/* A CPE takes these only after a backslash. */
#define CPE_QUOTED "\\*?!\"#$%&'()+,/:;<=>@[]^`{|}~"
enum { MAX_NAME_BYTES = 512 };

typedef ARRAY(char) name_text;

static bool is_in(const char *set, char letter) {
    return letter && strchr(set, letter);
}

static void append(name_text *to, span text) {
    for (size_t i = 0; i < text.length; i++) array_push(to, text.start[i]);
}

static const char *finish(name_text *made, arena *memory) {
    const char *kept = made->failed ? NULL : arena_text(memory, made->count ? made->items : "", made->count);
    memory->failed |= made->failed;
    array_free(made);
    return kept;
}

/* The length of the field that starts a text, or 0 if that is no vendor or product. */
static size_t cpe_field_length(span text) {
    size_t length = 0;
    for (; length < text.length && text.start[length] != ':'; length++) {
        bool is_quoted = text.start[length] == '\\' && ++length < text.length;
        if (length == text.length || !is_in(is_quoted ? CPE_QUOTED : LETTERS_AND_DIGITS "-._", text.start[length]))
            return 0;
    }
    return length;
}

/* Reads VENDOR:PRODUCT, or a whole name, whose later fields it drops. */
static bool cpe_read(char *part, span *product, span text) {
    size_t start = strlen(CPE_START "a:");
    bool is_whole = has_prefix(text.start, "cpe:");
    if (is_whole && !(text.length > start && has_prefix(text.start, CPE_START) && text.start[start - 1] == ':'))
        return false;
    *part = (is_whole ? text.start + strlen(CPE_START) : "a")[0];
    text = span_from(text, is_whole ? start : 0);
    size_t vendor = cpe_field_length(text);
    size_t name = vendor && vendor < text.length ? cpe_field_length(span_from(text, vendor + 1)) : 0;
    *product = (span){text.start, vendor + 1 + name};
    return name && is_in("aoh", *part) && (is_whole || product->length == text.length);
}

typedef struct {
    span type, name, version;
    span head; /* all that comes before the version */
} purl_parts;

static bool purl_read(purl_parts *out, const char *purl) {
    if (!purl || !has_prefix(purl, PURL_START) || purl[strspn(purl, LETTERS_AND_DIGITS "%.-_~:/@?=&#+")]) return false;
    for (const char *mark = purl; (mark = strchr(mark, '%')); mark++)
        if (strspn(mark + 1, "0123456789abcdefABCDEF") < 2 || has_prefix(mark, "%00")) return false;
    const char *type = purl + strlen(PURL_START), *end = purl + strcspn(purl, "?#");
    out->type = (span){type, strspn(type, LOWER "0123456789.-")};
    if (!is_in(LOWER, *type) || type[out->type.length] != '/') return false;
    const char *name = (const char *)memrchr(type, '/', (size_t)(end - type)) + 1;
    out->name = (span){name, strcspn(name, "@?#")};
    const char *after = name + out->name.length;
    out->head = (span){purl, (size_t)(after - purl)};
    after += *after == '@';
    out->version = (span){after, (size_t)(end - after)};
    return out->name.length > 0;
}

ebm_status product_check(const char *cpe, const char *purl, ebm_error *error) {
    bool is_cpe = !cpe || (*cpe && strlen(cpe) <= MAX_NAME_BYTES);
    for (span rest = span_of(cpe && strcmp(cpe, "none") != 0 ? cpe : ""), product; is_cpe && rest.length;)
        is_cpe = cpe_read(&(char){0}, &product, span_take_word(&rest));
    if (!is_cpe)
        return fail(error, EBM_BAD_ARGUMENT, "%.100s: is no CPE; write VENDOR:PRODUCT or " CPE_START "a:VENDOR:PRODUCT",
                    cpe);
    if (purl && (strlen(purl) > MAX_NAME_BYTES || !purl_read(&(purl_parts){0}, purl)))
        return fail(error, EBM_BAD_ARGUMENT, "%.100s: is no package URL; write pkg:TYPE/NAME or pkg:TYPE/NAME@VERSION",
                    purl);
    return EBM_OK;
}

static void append_cpe_version(name_text *to, const char *version) {
    if (!version || version[strspn(version, LETTERS_AND_DIGITS "-._" CPE_QUOTED)]) version = "";
    if (!*version) array_push(to, '*');
    for (; *version; version++) {
        if (is_in(CPE_QUOTED, *version)) array_push(to, '\\');
        array_push(to, *version);
    }
}

const char *const *product_cpes(size_t *count, const input_label *label, const char *version, arena *memory) {
    const char *given = label->cpe ? label->cpe : known_product_of(label)->cpes;
    span rest = span_of(given ? given : "");
    const char **cpes = arena_new(memory, rest.length / strlen("a:b") + 1, sizeof *cpes);
    for (*count = 0; cpes && rest.length;) {
        char part;
        span product;
        if (!cpe_read(&part, &product, span_take_word(&rest))) continue;
        name_text made = {0};
        append(&made, span_of(CPE_START));
        append(&made, (span){(char[]){part, ':'}, 2});
        append(&made, product);
        array_push(&made, ':');
        append_cpe_version(&made, version);
        append(&made, span_of(":*:*:*:*:*:*:*"));
        cpes[(*count)++] = finish(&made, memory);
    }
    return cpes;
}

static void append_encoded(name_text *to, const char *text) {
    for (char code[4]; *text; text++) {
        snprintf(code, sizeof code, is_in(LETTERS_AND_DIGITS ".-_~:", *text) ? "%c" : "%%%02X", (unsigned char)*text);
        append(to, span_of(code));
    }
}

static const char *decoded(span text, arena *memory) {
    name_text made = {0};
    for (size_t i = 0; i < text.length; i++) {
        uint64_t letter = (unsigned char)text.start[i];
        if (letter == '%' && span_hex((span){text.start + i + 1, 2}, &letter)) i += 2;
        array_push(&made, (char)letter);
    }
    return finish(&made, memory);
}

/* Packagers patch what they build, and their advisories go by their own versions. */
static bool is_distribution(span type) {
    return words_include("alpm apk bitnami conda deb nix opkg qpkg rpm yocto", type);
}

const char *product_purl(const input_label *label, const char *version, arena *memory) {
    purl_parts parts;
    name_text made = {0};
    const known_product *known = known_product_of(label);
    if (purl_read(&parts, label->purl) && !is_distribution(parts.type)) {
        /* It may spell the version otherwise, as a tag does. */
        if (parts.version.length && version && label->version && strcmp(version, label->version) == 0)
            return arena_string(memory, label->purl);
        append(&made, parts.head);
    } else if (known->purl) {
        append(&made, span_of(known->purl));
    } else {
        append(&made, span_of(PURL_START "generic/"));
        if (known->names) append(&made, span_before(span_of(known->names), " "));
        if (!known->names) append_encoded(&made, label->library);
    }
    if (version) array_push(&made, '@');
    if (version) append_encoded(&made, version);
    return finish(&made, memory);
}

bool product_package(const char **name, const char **version, const char *purl, arena *memory) {
    purl_parts parts;
    if (!purl_read(&parts, purl) || !is_distribution(parts.type) || !parts.version.length) return false;
    *name = decoded(parts.name, memory);
    *version = decoded(parts.version, memory);
    return true;
}
