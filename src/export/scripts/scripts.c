/* Scripts for Ghidra, IDA and Binary Ninja: a fixed program from scripts/, and a table in string literals.
 *
 * A row is `OFFSET MODE CODE NAME DEMANGLED DECLARATION NOTE`. MODE is t for Thumb, a for ARM, - for other CPUs, v for
 * a variable, and h for a line of the header of types, which is its DECLARATION. CODE is the function's first bytes in
 * hex, or - if loading may change them. The texts are percent-encoded, and + is an empty one, so the table holds no
 * quote, backslash or space of a binary's choosing, and the number of names does not change the program. */
#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "export/formats.h"
#include "export/header/header.h"
#include "export/scripts/items.h"
#include "jobs/name/results.h"

enum {
    CODE_BYTES = 8,
    MAX_NAME = 2000,      /* Ghidra's limit */
    JAVA_BLOCK = 24 << 10 /* with one more row, still within the 65,535 bytes of a Java constant */
};
_Static_assert(JAVA_BLOCK + 3 * (2 * MAX_NAME + MAX_DECLARATION + MAX_NOTE + 512) < 65535, "a row fits");

#define INCLUDE_TEXT(symbol, name)                                                                                     \
    __asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol ":\n"                            \
            ".incbin \"" SCRIPTS "/" name "\"\n.byte 0\n.popsection");                                                 \
    extern const char symbol[] /* NOLINT(bugprone-macro-parentheses) */

INCLUDE_TEXT(ebm_script_ghidra, "EbmNames.java");
INCLUDE_TEXT(ebm_script_python, "common.py");
INCLUDE_TEXT(ebm_script_ida, "ida.py");
INCLUDE_TEXT(ebm_script_binja, "binja.py");

/* Yields how many bytes there are: none if a relocation touches them. */
static size_t stable_code(const uint8_t **out, const named_file *matched, size_t function) {
    const image *loaded = matched->loaded;
    uint64_t address = named_file_address(matched, function);
    size_t size;
    *out = image_bytes_at(loaded, address, &size);
    size = MIN(size, MIN(matched->analysed->functions[function].size, CODE_BYTES));
    size_t pointer = array_lower_bound(&loaded->pointers, address);
    if (!size || (pointer < loaded->pointers.count && loaded->pointers.items[pointer] - address < size)) return 0;
    if (!matched->is_object) return size;
    reader original = reader_slice(&matched->file.bytes, named_file_offset(matched, function), size);
    return !original.failed && memcmp(original.bytes, *out, size) == 0 ? size : 0;
}

static bool is_plain(char letter) {
    return (letter >= '0' && letter <= '9') || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') ||
           strchr("_.$@?:-", letter);
}

typedef struct {
    FILE *stream;
    const char *block_end; /* or NULL, for a language whose literals may be of any length */
    size_t block_size;
} row_writer;

static void put_text(row_writer *to, span text) {
    to->block_size += (size_t)fprintf(to->stream, text.length ? " " : " +");
    for (size_t i = 0; i < text.length; i++)
        to->block_size +=
            (size_t)fprintf(to->stream, is_plain(text.start[i]) ? "%c" : "%%%02X", (unsigned char)text.start[i]);
}

static void put_name(row_writer *to, const char *name) {
    char shown[MAX_NAME + 1];
    text_defuse(shown, sizeof shown, name);
    put_text(to, span_of(shown));
}

static void begin_row(row_writer *to, uint64_t offset, char mode, const uint8_t *code, size_t size) {
    if (to->block_end && to->block_size >= JAVA_BLOCK) {
        fputs(to->block_end, to->stream);
        to->block_size = 0;
    }
    to->block_size += 1 + 2 * size + (size_t)fprintf(to->stream, "%" PRIx64 " %c %s", offset, mode, size ? "" : "-");
    for (size_t i = 0; i < size; i++) fprintf(to->stream, "%02x", code[i]);
}

/* Its name is its own, so that it clashes with no type. What an analyst wrote goes to the tool's parser as it is, if
 * ebm cannot read it and it is one declaration. */
static const char *declaration_for(char room[MAX_DECLARATION], const named_file *matched, const script_item *item) {
    char name[32];
    snprintf(name, sizeof name, "ebm_%" PRIx64, item->offset);
    if (item->type) return type_spell(room, &matched->results->types, item->type, name) ? room : "";
    text_defuse(room, MAX_DECLARATION, item->declaration ? item->declaration : "");
    return strpbrk(room, "#;{\\") ? "" : room;
}

static void put_item(row_writer *to, const named_file *matched, size_t number) {
    script_item item;
    if (!script_item_at(&item, matched, number)) return;
    bool is_function = number < matched->analysed->function_count,
         has_modes = traits_of(matched->loaded->cpu)->has_modes;
    const uint8_t *code = NULL;
    size_t size = is_function ? stable_code(&code, matched, number) : 0;
    begin_row(to, item.offset,
              !is_function                           ? 'v'
              : !has_modes                           ? '-'
              : named_file_is_thumb(matched, number) ? 't'
                                                     : 'a',
              code, size);
    char room[MAX_DECLARATION];
    put_name(to, item.name);
    /* Ghidra has a demangler that a script can call. */
    put_name(to, to->block_end || ebm_demangle(room, MAX_NAME, item.name) != room ? "" : room);
    put_text(to, span_of(declaration_for(room, matched, &item)));
    put_text(to, span_of(item.note));
    fputc('\n', to->stream);
}

static void put_table(row_writer *to, const named_file *matched, const header_text *header) {
    line_reader lines = {.rest = {header->items, header->count}};
    for (span line; next_line(&lines, &line);) {
        begin_row(to, 0, 'h', NULL, 0);
        const span texts[] = {{0}, {0}, line, {0}};
        for (size_t i = 0; i < COUNT_OF(texts); i++) put_text(to, texts[i]);
        fputc('\n', to->stream);
    }
    for (size_t i = 0; i < script_item_count(matched); i++) put_item(to, matched, i);
}

ebm_status write_ghidra(FILE *stream, const named_file *matched) {
    header_text header = {0};
    ebm_status status = header_of_types(&header, matched->results, matched->load.error);
    if (status == EBM_OK) {
        /* The table goes before the brace that closes the class. */
        fwrite(ebm_script_ghidra, 1, (size_t)(strrchr(ebm_script_ghidra, '}') - ebm_script_ghidra), stream);
        fprintf(stream, "\n    private static final boolean IS_OBJECT = %s;\n", matched->is_object ? "true" : "false");
        fprintf(stream, "    private static final long BASE = 0x%" PRIx64 "L;\n",
                matched->is_object ? 0 : matched->loaded->base);
        fputs("    private static final String[] TABLE = {\"\"\"\n", stream);
        put_table(&(row_writer){stream, "\"\"\", \"\"\"\n", 0}, matched, &header);
        fputs("\"\"\"};\n}\n", stream);
    }
    array_free(&header);
    return status;
}

static ebm_status write_python(FILE *stream, const named_file *matched, const char *tool) {
    header_text header = {0};
    ebm_status status = header_of_types(&header, matched->results, matched->load.error);
    if (status == EBM_OK) {
        fprintf(stream, "%s\n\n%s\n\nTABLE = \"\"\"\\\n", ebm_script_python, strchr(tool, '\n') + 1);
        put_table(&(row_writer){.stream = stream}, matched, &header);
        fprintf(stream,
                matched->is_object ? "\"\"\"\n\ngive_names(Database(), None, TABLE)\n"
                                   : "\"\"\"\n\ngive_names(Database(), 0x%" PRIX64 ", TABLE)\n",
                matched->loaded->base);
    }
    array_free(&header);
    return status;
}

ebm_status write_ida(FILE *stream, const named_file *matched) {
    return write_python(stream, matched, ebm_script_ida);
}

ebm_status write_binja(FILE *stream, const named_file *matched) {
    return write_python(stream, matched, ebm_script_binja);
}
