/* Adds an analyst's starts and names to an image, at the base where they fit it. recover/list_check.c then tells
 * whether they describe this very build. */
#include "binary/format/container.h"
#include "binary/format/machine.h"
#include "binary/names/list_names.h"
#include "binary/names/list_rows.h"
#include "binary/names/sources.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* How a list's addresses fall in the image. */
typedef struct {
    size_t total, in_code, at_starts, inside_functions;
} fit;

static uint64_t without_mode(const image *out, uint64_t address) {
    return address & ~cpu_mode_mask(out->cpu);
}

static bool is_in_code(const image *out, uint64_t address) {
    const image_segment *segment = image_segment_at(out, address);
    return segment && segment->flags & SEGMENT_CODE;
}

static fit measure(const image *out, const list_rows *rows, uint64_t shift) {
    fit found = {0};
    for (const list_row *row = rows->items; row < rows->items + rows->count; row++) {
        uint64_t address = without_mode(out, row->address + shift);
        found.total++;
        if (!is_in_code(out, address)) continue;
        found.in_code++;
        size_t after = array_lower_bound(&out->starts, address + cpu_mode_mask(out->cpu) + 1);
        if (!after) continue;
        uint64_t offset = address - without_mode(out, out->starts.items[after - 1].address);
        found.at_starts += offset == 0;
        found.inside_functions += offset && offset < out->starts.items[after - 1].size;
    }
    return found;
}

/* Disassemblers list imports at made-up addresses, so many rows of a small program's list lie outside it. */
static bool has_enough_code(fit found) {
    return found.in_code * 4 >= found.total;
}

static int64_t score(fit found) {
    return (int64_t)found.in_code + 4 * ((int64_t)found.at_starts - (int64_t)found.inside_functions);
}

/* Ghidra loads a file that asks for address 0 at 0x10000, or at 0x100000 if it is 64-bit. Some tools list offsets. */
static ebm_status choose_shift(loader *load, const list_rows *rows, uint64_t *shift) {
    const image *out = load->out;
    uint64_t ghidra_base = out->cpu.pointer_size == 4 ? 0x10000 : 0x100000;
    uint64_t other_shift = out->base ? out->base : -ghidra_base;
    merge_starts(load);
    fit best = measure(out, rows, *shift = 0), other = measure(out, rows, other_shift);
    if (has_enough_code(other) && score(other) > score(best)) {
        best = other;
        *shift = other_shift;
    }
    if (!has_enough_code(best))
        return refuse(load, "describes another file or base: only %zu of its %zu addresses are in the code",
                      best.in_code, best.total);
    return EBM_OK;
}

/* The name that a row gives, with its namespace, or NULL if it gives none. */
static const char *name_of(loader *load, const list_row *row) {
    /* Programmers choose names such as `entry` and `start_1` too. */
    bool is_chosen = row->is_symbol && (has_prefix(row->name, "entry") || has_prefix(row->name, "start_"));
    if (!*row->name || (!is_chosen && is_placeholder(row->name, row->address))) return NULL;
    const char *name =
        load->adds_underscore && !row->lacks_underscore && row->name[0] == '_' ? row->name + 1 : row->name;
    if (!row->scope || strcasecmp(row->scope, "Global") == 0 || has_prefix(row->scope, "<EXTERNAL>") ||
        is_mangled(name))
        return name;
    if (has_prefix(row->scope, "switchD_")) return NULL;
    if (has_prefix(row->name, row->scope) && has_prefix(row->name + strlen(row->scope), "::")) return row->name;
    size_t size = strlen(row->scope) + strlen(row->name) + sizeof "::";
    char *joined = arena_new(&load->out->memory, size, 1);
    if (joined) snprintf(joined, size, "%s::%s", row->scope, row->name);
    return joined;
}

typedef enum { NAME_IS_NEW, NAME_IS_SHORTER, NAME_IS_OWN } name_kind;

/* Compares a name with the file's at that address. The file's own claims are the first `own_count`, and are sorted. */
static name_kind classify_name(loader *load, size_t own_count, uint64_t address, const char *name) {
    enum { MAX_ALIASES = 64, BYTES_PER_STEP = 16 };
    size_t first = lower_bound(load->claims.items, own_count, sizeof *load->claims.items, address);
    bool has_form = false;
    for (size_t i = first; i < MIN(own_count, first + MAX_ALIASES) && load->claims.items[i].key == address; i++) {
        const char *own = load->claims.items[i].start.name;
        if (!own || load->exhausted || !loader_spend(load, (strlen(own) + strlen(name)) / BYTES_PER_STEP)) continue;
        if (strcmp(own, name) == 0) return NAME_IS_OWN;
        has_form = has_form || is_form_of(name, own);
    }
    return has_form ? NAME_IS_SHORTER : NAME_IS_NEW;
}

static int compare_listed(const void *left, const void *right) {
    const image_listed *a = left, *b = right;
    if (a->address != b->address) return ORDER(a->address, b->address);
    return a->size != b->size ? ORDER(a->size, b->size) : strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

/* Keeps the rows that stand for functions, and turns PPC64's descriptors into code addresses. */
static void keep_functions(const loader *load, list_rows *rows) {
    static const char *const marks[] = {"$a",   "$d",   "$t",    "$x",  "$a.*",   "$d.*",
                                        "$t.*", "$x.*", "$xrv*", ".L*", ".text*", NULL};
    const image *out = load->out;
    size_t kept = 0;
    array_each (row, rows) {
        bool is_descriptor = traits_of(out->cpu)->has_descriptors && out->global_pointer &&
                             !is_in_code(out, row->address) &&
                             loader_pointer_at(load, row->address + 8) == out->global_pointer;
        if (is_descriptor) row->address = loader_pointer_at(load, row->address);
        if ((is_descriptor || !row->is_data) && !is_among(row->name, marks)) rows->items[kept++] = *row;
    }
    rows->count = kept;
}

static ebm_status add_rows(loader *load, list_rows *rows) {
    if (rows->failed) return fail_memory(load->error);
    keep_functions(load, rows);
    if (!rows->count) return refuse(load, "lists no functions");
    uint64_t shift;
    TRY(choose_shift(load, rows, &shift));
    size_t own_count = load->claims.count;
    array_each (row, rows) {
        /* Tools print Thumb functions at even addresses, so only an odd one says anything of the mode. */
        image_start start = {.address = row->address + shift, .size = row->size, .mode_unknown = !(row->address & 1)};
        uint64_t address = without_mode(load->out, start.address);
        const char *name = name_of(load, row);
        name_kind kind = name ? classify_name(load, own_count, address, name) : NAME_IS_NEW;
        if (kind != NAME_IS_SHORTER) start.name = name;
        size_t claim_count = load->claims.count;
        loader_add_start(load, start.name ? SOURCE_ANALYST : SOURCE_UNWIND, start);
        if (load->claims.count > claim_count && is_in_code(load->out, address) &&
            !(image_segment_at(load->out, address)->flags & SEGMENT_STUBS))
            array_push(&load->out->listed, (image_listed){address, row->size, start.name, kind != NAME_IS_NEW,
                                                          row->prototype, row->comment});
    }
    array_sort(&load->out->listed, compare_listed);
    return loader_check(load);
}

ebm_status read_function_list(loader *load, reader text) {
    list_rows rows = {0};
    ebm_status status = list_rows_read(load, &rows, text);
    if (status == EBM_OK) status = add_rows(load, &rows);
    array_free(&rows);
    return status;
}
