/* Commands that Rizin and radare2 both understand.
 *
 * Their shells quote differently, so a name is cut down to characters that neither treats specially, and any other text
 * is in base 64. Nor do they share a conditional, so a loop serves as one: it runs over the function's present name, if
 * that starts as a default does. */
#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "binary/format/container.h"
#include "export/formats.h"
#include "export/scripts/items.h"

enum { MAX_NAME = 400, PAGE = 4096, PLACE_SIZE = 64, MAX_FLAG_COMMENT = 1500 };

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
#define NOWHERE "0xfffffffffffffff0"

typedef struct {
    char text[MAX_NAME + sizeof ".0123456789abcdef"];
} flag_name;

/* Yields the hash of the result. Rizin would drop underscores at the end. */
static uint64_t make_flag_name(flag_name *out, const char *name) {
    size_t length = strnlen(name, MAX_NAME);
    for (size_t i = 0; i < length; i++) out->text[i] = strchr(NAME_CHARACTERS, name[i]) ? name[i] : '_';
    while (length && out->text[length - 1] == '_') length--;
    out->text[length] = '\0';
    return hash_bytes(out->text, length, 0);
}

/* Both tools take 0 for the base of an image with no header, and may round a base to a page. Neither moves such files.
 * They map an object's whole file at its base. radare2 takes an expression for 0 if it starts with a variable that is
 * 0. */
static const char *place_text(char room[PLACE_SIZE], const named_file *matched, uint64_t address, uint64_t offset) {
    bool is_movable = !matched->loaded->is_headless && matched->loaded->base % PAGE == 0;
    snprintf(room, PLACE_SIZE, "0x%" PRIx64 "%s", is_movable ? offset : address, is_movable ? "+${bin.baddr}" : "");
    return room;
}

static const char *place_of_function(char room[PLACE_SIZE], const named_file *matched, size_t function) {
    return place_text(room, matched, named_file_address(matched, function), named_file_offset(matched, function));
}

/* It is padded with spaces, as `=` may end an argument. */
static void put_base64(FILE *stream, const char *text) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    while (*text) {
        uint32_t group = 0;
        for (int i = 0; i < 3; i++) group = group << 8 | (uint8_t)(*text ? *text++ : ' ');
        for (int shift = 18; shift >= 0; shift -= 6) fputc(digits[group >> shift & 63], stream);
    }
}

/* The comment is that of ebm's own flag, so it never replaces the analyst's. */
static void write_note(FILE *stream, const script_item *item, const char *name) {
    char declaration[MAX_FLAG_COMMENT / 2], text[MAX_FLAG_COMMENT];
    if (!item->note[0]) return;
    text_defuse(declaration, sizeof declaration, item->declaration ? item->declaration : "");
    snprintf(text, sizeof text, "%.*s%s%s", MAX_FLAG_COMMENT / 2 - 1, item->note, *declaration ? "\n" : "",
             declaration);
    fprintf(stream, "fC ebm.%s base64:", name);
    put_base64(stream, text);
    fputc('\n', stream);
}

static void write_item(FILE *stream, const named_file *matched, size_t number, const map *uses) {
    script_item item;
    flag_name name;
    char place[PLACE_SIZE];
    if (!script_item_at(&item, matched, number)) return;
    place_text(place, matched, item.address, item.offset);
    /* Two flags cannot have one name. */
    if (map_get(uses, make_flag_name(&name, item.name)) > 1 || !name.text[0])
        sprintf(strchr(name.text, '\0'), ".%" PRIx64, matched->is_object ? item.offset : item.address);
    bool is_function = number < matched->analysed->function_count;
    if (is_function) fprintf(stream, "afn ebm.%s @ %s @@=`afd @ %s~^fcn.,data.,loc.`\n", name.text, place, place);
    /* Mach-O's list of starts gives default names of another form. Moving the file leaves the last three digits of
     * their addresses as they are. */
    if (is_function && matched->loaded->format == macho_container.name)
        fprintf(stream, "afn ebm.%s @ %s @@=`afd @ %s~&sym.func.,%03" PRIx64 "`\n", name.text, place, place,
                item.address % PAGE);
    /* radare2's `f+` and Rizin's `f` refuse a place that has a flag, as a symbol or a relocation gives it. */
    if (!is_function || matched->analysed->functions[number].name)
        fprintf(stream, "f+ ebm.%s %" PRIu64 " @ " NOWHERE "\nfm %s @ " NOWHERE "\n", name.text, MAX(item.size, 1),
                place);
    /* The tool may have taken the function for a part of another, and then a flag is all that it gets. */
    fprintf(stream, "f+ ebm.%s %" PRIu64 " @ %s\n", name.text, MAX(item.size, 1), place);
    write_note(stream, &item, name.text);
}

/* `af` follows a tail call into a function that is not there yet, and takes it for a part of the caller. So a function
 * comes after its callees and, where calls leave the order open, after the one that it may run on into.
 * next_callees, stack: (functions). */
static void write_starts(FILE *stream, const named_file *matched, uint32_t *next_callees, uint32_t *stack) {
    const program_function *functions = matched->analysed->functions;
    for (size_t root = matched->analysed->function_count, depth = 0; depth || root;) {
        uint32_t caller = depth ? stack[depth - 1] : 0;
        char place[PLACE_SIZE];
        if (!depth || next_callees[caller] <= functions[caller].profile.callee_count) {
            uint32_t next = depth ? functions[caller].profile.callees[next_callees[caller]++ - 1] : (uint32_t)--root;
            if (!next_callees[next]) next_callees[stack[depth++] = next] = 1;
        } else if (named_file_is_matched(matched, stack[--depth])) {
            place_of_function(place, matched, caller);
            /* An earlier run's name becomes a default again, so that it is free for another function. */
            fprintf(stream, "af @ %s\nafn fcn.ebm.%" PRIx64 " @ %s @@=`afd @ %s~^ebm.`\n", place,
                    named_file_offset(matched, caller), place, place);
        }
    }
}

ebm_status write_rizin(FILE *stream, const named_file *matched) {
    size_t count = matched->analysed->function_count;
    map uses = {0};
    script_item item;
    for (size_t i = 0; i < script_item_count(matched); i++) {
        if (!script_item_at(&item, matched, i)) continue;
        uint64_t hash = make_flag_name(&(flag_name){{0}}, item.name);
        map_put(&uses, hash, map_get(&uses, hash) == MAP_ABSENT ? 1 : 2);
    }
    uint32_t *work = uses.failed ? NULL : calloc(2 * count + 1, sizeof *work);
    char place[PLACE_SIZE];
    if (work) {
        fprintf(stream, "# Names from ebm. Run it with `rizin -i SCRIPT %sFILE`, or with `. SCRIPT`.\n",
                matched->loaded->format == intel_hex_container.name ? "ihex://" : "");
        /* A hint holds until the next one, and `af` follows jumps, so all hints come first. */
        for (size_t i = 0; traits_of(matched->loaded->cpu)->has_modes && i < count; i++)
            if (!i || named_file_is_thumb(matched, i) != named_file_is_thumb(matched, i - 1))
                fprintf(stream, "ahb %d @ %s\n", named_file_is_thumb(matched, i) ? 16 : 32,
                        place_of_function(place, matched, i));
        write_starts(stream, matched, work, work + count);
        for (size_t i = 0; i < script_item_count(matched); i++) write_item(stream, matched, i, &uses);
    }
    bool has_room = work != NULL;
    free(work);
    map_free(&uses);
    return has_room ? EBM_OK : fail_memory(matched->load.error);
}
