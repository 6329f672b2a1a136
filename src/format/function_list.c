/* Adds an analyst's starts and names to an image, once it is sure that they describe this very file. */
#include "format/container.h"
#include "format/list_rows.h"
#include "format/text.h"

#include <string.h>

/* How a list's addresses fall in the image. */
typedef struct {
    size_t total, in_code, at_starts, inside_functions;
} fit;

static uint64_t without_mode(const image *out, uint64_t address) {
    return out->cpu.family == CPU_ARM ? address & ~UINT64_C(1) : address;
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
        size_t after = array_lower_bound(&out->starts, address + (out->cpu.family == CPU_ARM ? 2 : 1));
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
    if (best.inside_functions > best.at_starts)
        return refuse(load, "describes another build: %zu of its %zu addresses are in the middle of functions",
                      best.inside_functions, best.total);
    return EBM_OK;
}

/* What Ghidra, IDA and radare2 call a function that nobody has named: a prefix and its address, or a serial number. */
static bool is_default_name(const char *name, uint64_t address) {
    static const char *const by_address[] = {"FUN_", "SUB_", "LAB_", "sub_", "loc_", "locret_", "fcn.", "fcn_"};
    static const char *const others[] = {"thunk_FUN_*", "j_sub_*",   "nullsub_*", "j_nullsub_*", "unknown_libname_*",
                                         "caseD_*",     "switchD_*", "_INIT_*",   "_FINI_*",     "_DT_INIT",
                                         "_DT_FINI",    "entry",     NULL};
    for (size_t i = 0; i < COUNT_OF(by_address); i++) {
        if (!has_prefix(name, by_address[i])) continue;
        span digits = span_from((span){name, strlen(name)}, strlen(by_address[i]));
        uint64_t number;
        /* A list may have been rebased since, but by whole pages. `sub_add` is a name. */
        if (span_hex(digits, &number) && ((number ^ address) & 0xffe) == 0) return true;
    }
    return is_among(name, others);
}

/* Keeps the rows that stand for functions, and turns PPC64's descriptors into code addresses. */
static void keep_functions(const loader *load, list_rows *rows) {
    static const char *const marks[] = {"$a",   "$d",   "$t",    "$x",  "$a.*",   "$d.*",
                                        "$t.*", "$x.*", "$xrv*", ".L*", ".text*", NULL};
    const image *out = load->out;
    size_t kept = 0;
    array_each (row, rows) {
        bool is_descriptor = out->cpu.family == CPU_PPC && out->global_pointer && !is_in_code(out, row->address) &&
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
    array_each (row, rows) {
        /* Tools print Thumb functions at even addresses, so only an odd one says anything of the mode. */
        image_start start = {.address = row->address + shift, .size = row->size, .mode_unknown = !(row->address & 1)};
        if (*row->name && !is_default_name(row->name, row->address))
            start.name = load->adds_underscore && row->name[0] == '_' ? row->name + 1 : row->name;
        loader_add_start(load, start.name ? SOURCE_ANALYST : SOURCE_UNWIND, start);
    }
    return loader_check(load);
}

ebm_status read_function_list(loader *load, reader text) {
    list_rows rows = {0};
    ebm_status status = list_rows_read(load, &rows, text);
    if (status == EBM_OK) status = add_rows(load, &rows);
    array_free(&rows);
    return status;
}
