/* CPEs, purls and the numbers of versions. The input is a library, a version, a CPE, a purl and a string of a program,
 * with zero bytes between them. */
#include "binary/format/loader.h"
#include "jobs/identify/identify.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void name_product(const input_label *label, const char *version) {
    arena memory = {0};
    size_t count;
    const char *name, *package_version;
    product_check(label->cpe, label->purl, NULL);
    const char *const *cpes = product_cpes(&count, label, version, &memory);
    for (size_t i = 0; !memory.failed && i < count; i++)
        if (!has_prefix(cpes[i], "cpe:2.3:") || strchr(cpes[i], ' ')) abort();
    const char *purl = product_purl(label, version, &memory);
    if (!memory.failed && (!has_prefix(purl, "pkg:") || strpbrk(purl, " \"\\"))) abort();
    product_package(&name, &package_version, label->purl, &memory);
    arena_free(&memory);
}

static void read_numbers(const char *version, const char *text) {
    version_is_stated(version, text);
    versions_leave_gap(version, text);
    span indexed = version_number_in(version, version);
    for (span number = {text, 0}; (number = version_number_in(text, number.start + number.length)).length;)
        for (unsigned packing = 0; packing < PACKING_COUNT; packing++)
            version_unpack((char[VERSION_ROOM]){0}, version_pack(number, packing), packing, indexed);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *fields[5];
    bool has_room = true;
    for (size_t i = 0, at = 0; i < COUNT_OF(fields); i++) {
        fields[i] = strndup(at < size ? (const char *)bytes + at : "", size - MIN(at, size));
        has_room = has_room && fields[i];
        if (fields[i]) at += strlen(fields[i]) + 1;
    }
    if (has_room) {
        name_product(&(input_label){fields[0], fields[1], "file", fields[2], fields[3]}, fields[4]);
        read_numbers(fields[1], fields[4]);
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++) free(fields[i]);
    return 0;
}
