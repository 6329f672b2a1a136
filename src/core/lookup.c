/* Finds the function that a user means. Each way of asking is tried in turn, from the most exact. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "binary/arch/arch.h"
#include "core/program.h"

enum { MAX_DIGITS = 40, NAME_ROOM = 1024 };

static bool parse_digits(uint64_t *out, const char *digits, int base) {
    char *end;
    errno = 0;
    *out = strtoull(digits, &end, base);
    return *digits && !*end && errno == 0;
}

bool ebm_parse_address(ebm_typed_address *out, const char *text) {
    /* Ghidra and IDA put a space's or segment's name first, as in `ram:00401000`. 8086's `F000:FFF0` is a sum. */
    const char *colon = strchr(text, ':');
    if (colon && strspn(text, "0123456789abcdefABCDEF") == (size_t)(colon - text)) return false;
    if (colon) text = colon + 1;
    size_t length = strlen(text), count = 0;
    bool has_prefix = strncasecmp(text, "0x", 2) == 0;
    /* `each` is a name. */
    bool has_suffix = !has_prefix && strpbrk(text, "0123456789") && tolower((unsigned char)text[length - 1]) == 'h';
    char digits[MAX_DIGITS + 1];
    for (size_t i = has_prefix ? 2 : 0; i < length - has_suffix; i++) {
        /* WinDbg splits a 64-bit address in two. */
        if (text[i] == '`' && count) continue;
        if (!isxdigit((unsigned char)text[i]) || count == MAX_DIGITS) return false;
        digits[count++] = text[i];
    }
    digits[count] = '\0';
    *out = (ebm_typed_address){.is_marked = has_prefix || has_suffix || colon || count < length};
    uint64_t decimal;
    bool may_be_decimal = !out->is_marked && digits[0] != '0' && parse_digits(&decimal, digits, 10);
    if (!parse_digits(&out->hex, digits, 16)) {
        if (!may_be_decimal) return false;
        out->hex = decimal;
    }
    out->decimal = may_be_decimal ? decimal : out->hex;
    return true;
}

static bool has_name(const ebm_function *function, const char *wanted) {
    return function->name && strcmp(function->name, wanted) == 0;
}

/* The parameter list may be left off. */
static bool has_demangled_name(const ebm_function *function, const char *wanted) {
    if (!function->name) return false;
    char room[NAME_ROOM];
    const char *name = ebm_demangle(room, sizeof room, function->name);
    size_t length = strlen(wanted);
    return strncmp(name, wanted, length) == 0 && (name[length] == '\0' || name[length] == '(');
}

static bool starts_at(const ebm_function *function, const char *wanted) {
    ebm_typed_address typed;
    return ebm_parse_address(&typed, wanted) && typed.hex == function->address;
}

/* Without `0x` or `h`, a missing name such as `add` would pass for an address in some function. */
static bool contains(const ebm_function *function, const char *wanted) {
    ebm_typed_address typed;
    return ebm_parse_address(&typed, wanted) && typed.is_marked && typed.hex - function->address < function->size;
}

static bool (*const ways[])(const ebm_function *, const char *) = {has_name, has_demangled_name, starts_at, contains};

static ebm_status refuse_ambiguity(const char *path, const char *wanted, const ebm_function *one,
                                   const ebm_function *other, ebm_error *error) {
    if (one->member && other->member && strcmp(one->member, other->member) != 0)
        return fail(error, EBM_NOT_FOUND, "%s: %s is in several members, such as %s and %s; pick one with --member",
                    path, wanted, one->member, other->member);
    return fail(error, EBM_NOT_FOUND,
                "%s: %s fits several functions, such as 0x%" PRIx64 " and 0x%" PRIx64 "; give an address", path, wanted,
                one->address, other->address);
}

const image_start *start_find(const image *loaded, const char *wanted) {
    uint64_t mode_mask = arch_abi(loaded).mode_mask;
    for (size_t way = 0; way < COUNT_OF(ways); way++)
        array_each (start, &loaded->starts) {
            ebm_function function = {.address = start->address & ~mode_mask, .size = start->size, .name = start->name};
            if (ways[way](&function, wanted)) return start;
        }
    return NULL;
}

ebm_status ebm_program_find(size_t *out, const ebm_program *opened, const char *wanted, const char *member,
                            ebm_error *error) {
    const char *path = opened->source.parts.items[0].name;
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        const ebm_function *found = NULL;
        for (size_t i = 0; i < ebm_program_function_count(opened); i++) {
            const ebm_function *function = ebm_program_function(opened, i);
            if (member && !(function->member && strcmp(function->member, member) == 0)) continue;
            if (!ways[way](function, wanted)) continue;
            if (found) return refuse_ambiguity(path, wanted, found, function, error);
            found = function;
            *out = i;
        }
        if (found) return EBM_OK;
    }
    return fail(error, EBM_NOT_FOUND, "%s: has no function with the name or address %s%s%s", path, wanted,
                member ? " in a member called " : "", member ? member : "");
}
