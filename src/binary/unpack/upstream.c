/* Reads each kind of package's metadata, and takes the packager's additions off the name and version. */
#include "binary/unpack/upstream.h"

#include <errno.h>
#include <fnmatch.h>
#include <jansson.h>
#include <stdio.h>

#include "base/array.h"

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static bool is_made_of(span text, const char *punctuation) {
    for (size_t i = 0; i < text.length; i++) {
        char letter = text.start[i];
        if (!is_digit(letter) && !((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') &&
            !(letter && strchr(punctuation, letter)))
            return false;
    }
    return text.length > 0;
}

/* These three leave the text alone if it lacks the letter or the ending. */
static span before_last(span text, char letter) {
    const char *found = memrchr(text.start, letter, text.length);
    return found ? (span){text.start, (size_t)(found - text.start)} : text;
}

static span after_last(span text, char letter) {
    const char *found = memrchr(text.start, letter, text.length);
    return found ? span_from(text, (size_t)(found + 1 - text.start)) : text;
}

static span without_endings(span text, const char *const *endings) {
    for (; *endings; endings++) {
        size_t length = strlen(*endings);
        if (length < text.length && span_is(span_from(text, text.length - length), *endings)) text.length -= length;
    }
    return text;
}

/* `1:1.3.dfsg+really1.3.1` is 1.3.1. */
static span plain_version(span version) {
    static const char *const additions[] = {"+",   ".dfsg",   "~dfsg", "-dfsg", "~ds",
                                            ".ds", "~repack", "~deb",  "_git",  "^"};
    version = after_last(version, ':');
    span disguise = span_before(version, "really");
    if (disguise.length < version.length) version = span_from(version, disguise.length + strlen("really"));
    while (version.length && strchr(".+~-", version.start[0])) version = span_from(version, 1);
    for (size_t i = 0; i < COUNT_OF(additions); i++) version = span_before(version, additions[i]);
    return version;
}

/* Packagers put the series in the name, as in `gcc-12` and `lua5.4`. A bare digit belongs to it, as in `libxml2`. */
static span without_series(span name, span version) {
    size_t start = name.length;
    while (start && (is_digit(name.start[start - 1]) || name.start[start - 1] == '.')) start--;
    span series = span_from(name, start);
    bool has_dash = start && name.start[start - 1] == '-';
    bool is_series = start > has_dash && series.length && (has_dash || memchr(series.start, '.', series.length)) &&
                     series.length <= version.length && memcmp(series.start, version.start, series.length) == 0 &&
                     (series.length == version.length || !is_digit(version.start[series.length]));
    return is_series ? (span){name.start, start - has_dash} : name;
}

static void set_upstream(upstream *out, span name, span version) {
    version = plain_version(version);
    name = without_series(name, version);
    if (!is_made_of(name, "+-._") || name.length >= sizeof out->name) return;
    *out = (upstream){0};
    memcpy(out->name, name.start, name.length);
    if (!is_made_of(version, "-._~!") || version.length >= sizeof out->version) return;
    /* A tilde only makes `1.0~rc1` sort before `1.0`. */
    for (size_t i = 0; i < version.length; i++) out->version[i] = version.start[i] == '~' ? '-' : version.start[i];
}

static bool holds(span text, const char *part) {
    return span_before(text, part).length < text.length;
}

/* `place` is the type and any namespace. Every type here has its names in lower case. */
static void set_purl(upstream *out, const char *place, span name, span version, const char *qualifiers) {
    size_t longest = strlen("pkg:/@") + strlen(place) + 3 * (name.length + version.length) + strlen(qualifiers);
    if (!is_made_of(name, "+-._") || !is_made_of(version, "+-._~:!") || longest >= sizeof out->purl) return;
    char *end = out->purl + sprintf(out->purl, "pkg:%s/", place);
    for (size_t i = 0; i <= name.length + version.length; i++) {
        int letter = i < name.length ? name.start[i] : i == name.length ? '@' : version.start[i - name.length - 1];
        if (i < name.length && letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
        if (letter == '_' && i < name.length && strcmp(place, "pypi") == 0) letter = '-';
        end += sprintf(end, letter == '+' || letter == '!' ? "%%%02X" : "%c", letter);
    }
    memcpy(end, qualifiers, strlen(qualifiers) + 1);
}

/* The value on the first line that is `KEY: VALUE`, or has another separator there; or "". */
static span field(reader text, const char *key, const char *separator) {
    line_reader lines = lines_of(text);
    for (span line; next_line(&lines, &line);) {
        span head = span_before(line, separator);
        if (head.length < line.length && span_is(head, key))
            return span_trim(span_from(line, head.length + strlen(separator)));
    }
    return span_of("");
}

/* Advisories go by the source package. A package does not state its distribution, but its maintainer or version often
 * does. Advisories of another source, which a cross compiler or a static program was built with, would be missed. */
static void set_debian_purl(upstream *out, reader text) {
    span source = field(text, "Source", ":"), name = span_before(source, " ("), version = field(text, "Version", ":");
    if (name.length < source.length) version = span_before(span_from(source, name.length + strlen(" (")), ")");
    if (!name.length) name = field(text, "Package", ":");
    span maintainer = field(text, "Maintainer", ":");
    size_t mark = MIN(span_before(version, "+deb").length, span_before(version, "~deb").length) + strlen("+deb");
    span release = span_before(span_from(version, MIN(mark, version.length)), "u");
    char qualifiers[48] = "?arch=source";
    bool is_update = release.length && release.length <= 2 && is_digit(release.start[0]) && is_made_of(release, "");
    if (field(text, "Built-Using", ":").length) return;
    if (holds(maintainer, "ubuntu.com") || holds(version, "ubuntu")) {
        set_purl(out, "deb/ubuntu", name, version, qualifiers);
    } else if (is_update || holds(maintainer, "debian.org") || holds(maintainer, "debian.net")) {
        if (is_update)
            snprintf(qualifiers, sizeof qualifiers, "?arch=source&distro=debian-%.*s", (int)release.length,
                     release.start);
        set_purl(out, "deb/debian", name, version, qualifiers);
    }
}

/* Debian writes `Source: NAME`, then `(VERSION)` if the package has another. OpenWrt writes its recipe's folder there,
 * and OpenEmbedded has a field of its own. */
static ebm_status read_control(upstream *out, reader text) {
    span source = field(text, "Source", ":"), version = field(text, "Version", ":");
    span name = span_before(source, " ("), uncrossed = span_before(name, "-cross");
    if (span_is(span_before(name, "-base"), "cross-toolchain"))
        name = span_of("glibc");
    else if (span_is(span_before(name, "-"), "gcc") && uncrossed.length < name.length)
        name = uncrossed;
    else if (name.length < source.length)
        version = span_before(span_from(source, name.length + strlen(" (")), ")");
    if (field(text, "OE", ":").length) name = field(text, "OE", ":");
    if (is_made_of(name, "+-._/")) name = after_last(name, '/');
    if (!is_made_of(name, "+-._") || span_is(name, "toolchain")) name = field(text, "Package", ":");
    set_upstream(out, name, before_last(version, '-'));
    set_debian_purl(out, text);
    return EBM_OK;
}

/* Alpine's, and Arch's. */
static ebm_status read_pkginfo(upstream *out, reader text) {
    static const char *const keys[] = {"pkgname", "pkgbase", "origin"};
    span version = before_last(field(text, "pkgver", " = "), '-');
    for (size_t i = 0; i < COUNT_OF(keys); i++) set_upstream(out, field(text, keys[i], " = "), version);
    if (holds(field(text, "packager", " = "), "alpinelinux.org"))
        set_purl(out, "apk/alpine", field(text, "origin", " = "), field(text, "pkgver", " = "), "");
    return EBM_OK;
}

static ebm_status read_wheel(upstream *out, reader text) {
    set_upstream(out, field(text, "Name", ":"), field(text, "Version", ":"));
    set_purl(out, "pypi", field(text, "Name", ":"), field(text, "Version", ":"), "");
    return EBM_OK;
}

static ebm_status read_conda(upstream *out, reader text) {
    static const char *const flavours[] = {"-static", "-devel", "-dev", NULL};
    errno = 0;
    json_t *index = json_loadb((const char *)text.bytes, text.size, 0, NULL);
    if (!index && errno == ENOMEM) return EBM_NO_MEMORY;
    const char *name = json_string_value(json_object_get(index, "name"));
    const char *version = json_string_value(json_object_get(index, "version"));
    if (name) set_upstream(out, without_endings(span_of(name), flavours), span_of(version ? version : ""));
    if (name && version) set_purl(out, "conda", span_of(name), span_of(version), "");
    json_decref(index);
    return EBM_OK;
}

typedef ebm_status metadata_reader(upstream *out, reader text);

static metadata_reader *reader_for(const char *wrapper, const char *member) {
    static const struct {
        const char *wrapper, *member;
        metadata_reader *read;
    } kinds[] = {
        {"control.tar*", "control", read_control},         {"", ".PKGINFO", read_pkginfo},
        {"", "*.dist-info/METADATA", read_wheel},          {"", "info/index.json", read_conda},
        {"info-*.tar.zst", "info/index.json", read_conda},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (fnmatch(kinds[i].wrapper, wrapper, 0) == 0 && fnmatch(kinds[i].member, member, FNM_PATHNAME) == 0)
            return kinds[i].read;
    return NULL;
}

bool upstream_is_stated_in(const char *wrapper, const char *member) {
    return reader_for(wrapper, member) != NULL;
}

ebm_status upstream_read(upstream *out, const char *wrapper, const char *member, reader contents, ebm_error *error) {
    metadata_reader *read = reader_for(wrapper, member);
    return !read || read(out, contents) == EBM_OK ? EBM_OK : fail_memory(error);
}

typedef struct {
    reader entries, values;
} rpm_header;

enum { RPM_LEAD_SIZE = 96, RPM_ENTRY_SIZE = 16, RPM_NAME = 1000, RPM_VERSION = 1001, RPM_SOURCE = 1044 };

static rpm_header read_rpm_header(reader *file) {
    read_u64(file);
    uint64_t entries_size = (uint64_t)read_u32(file) * RPM_ENTRY_SIZE, values_size = read_u32(file);
    rpm_header header = {reader_slice(file, file->position, entries_size),
                         reader_slice(file, file->position + entries_size, values_size)};
    read_bytes(file, entries_size + values_size);
    return header;
}

static span rpm_text(rpm_header header, uint32_t wanted) {
    while (!header.entries.failed) {
        uint32_t tag = read_u32(&header.entries), offset = (uint32_t)read_u64(&header.entries);
        read_u32(&header.entries);
        if (tag != wanted) continue;
        reader_seek(&header.values, offset);
        return span_of(read_string(&header.values));
    }
    return span_of("");
}

/* A lead, a signature that is padded to 8 bytes, then the header. The source is `NAME-VERSION-RELEASE.src.rpm`. */
void upstream_read_rpm(upstream *out, reader file) {
    if (!has_magic(file, "\xed\xab\xee\xdb", 4)) return;
    file.big_endian = true;
    reader_seek(&file, RPM_LEAD_SIZE);
    read_rpm_header(&file);
    read_bytes(&file, -file.position % 8);
    rpm_header header = read_rpm_header(&file);
    set_upstream(out, rpm_text(header, RPM_NAME), rpm_text(header, RPM_VERSION));
    span source = before_last(rpm_text(header, RPM_SOURCE), '-'), name = before_last(source, '-');
    if (name.length < source.length) set_upstream(out, name, after_last(source, '-'));
}

size_t version_length(span text) {
    static const char *const stages[] = {"-rc", "-beta", "-alpha", "-pre"};
    if (!text.length || !is_digit(text.start[0])) return 0;
    size_t length = 0, dots = 0;
    for (; length < text.length; length++) {
        span rest = span_from(text, length);
        bool goes_on = is_made_of((span){rest.start, 1}, "");
        if (rest.length > 1 && rest.start[0] == '.' && is_digit(rest.start[1])) goes_on = ++dots;
        for (size_t i = 0; i < COUNT_OF(stages); i++) {
            size_t end = strlen(stages[i]);
            goes_on |= rest.length > end && span_is((span){rest.start, end}, stages[i]) &&
                       (is_digit(rest.start[end]) || rest.start[end] == '.');
        }
        if (!goes_on) break;
    }
    return dots ? length : 0;
}

upstream upstream_of_file_name(const char *path) {
    static const char *const endings[] = {".gz",  ".bz2",      ".xz",  ".lzma", ".lz",   ".zst", ".lz4", ".tar",
                                          ".tgz", ".tbz2",     ".txz", ".zip",  ".cpio", ".deb", ".ipk", ".conda",
                                          ".apk", ".rpm",      ".whl", ".jar",  ".aar",  ".7z",  ".rar", ".cab",
                                          ".iso", ".squashfs", ".bin", ".img",  NULL};
    span name = without_endings(after_last(span_of(path), '/'), endings), version = span_of("");
    upstream out = {0};
    name.length = MIN(name.length, sizeof out.name - 1);
    for (size_t i = 1; i + 1 < name.length && !version.length; i++) {
        if (!strchr("-_ ", name.start[i])) continue;
        version = span_from(name, i + 1 + (name.start[i + 1] == 'v'));
        version.length = MIN(version_length(version), sizeof out.version - 1);
        if (version.length) name.length = i;
    }
    memcpy(out.name, name.start, name.length);
    memcpy(out.version, version.start, version.length);
    return out;
}
