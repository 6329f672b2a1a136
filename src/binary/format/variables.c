/* Turns the symbols that stand for data into one variable for each address. */
#include "binary/format/loader.h"

#include <string.h>

void loader_add_variable(loader *load, uint64_t address, uint64_t size, const char *name) {
    /* These are sections, an assembler's labels, and what compilers make of literals and switches. */
    static const char *const made_up[] = {".*",
                                          "$*",
                                          "l_*",
                                          "ltmp*",
                                          "??_C@*",
                                          "__real@*",
                                          "__xmm@*",
                                          "__imp_*",
                                          "CSWTCH.*",
                                          "C.*",
                                          "__func__*",
                                          "__FUNCTION__*",
                                          "__const.*",
                                          "DW.ref.*",
                                          "GCC_except_*",
                                          "__PRETTY_FUNCTION__*",
                                          "anon.*",
                                          "str.*",
                                          "reltable.*",
                                          "switch.table.*",
                                          "__compound_literal*",
                                          NULL};
    const image_segment *segment = image_segment_at(load->out, address);
    if (!segment || segment->flags & (SEGMENT_METADATA | SEGMENT_POINTERS) || !*name) return;
    if ((segment->flags & (SEGMENT_CODE | SEGMENT_MIXED)) == SEGMENT_CODE || is_among(name, made_up)) return;
    if (load->out->variables.count < MAX_CLAIMS)
        array_push(&load->out->variables, (image_variable){address, size, name});
}

/* Among aliases, the name that a programmer would use comes first. */
static int compare_variables(const void *left, const void *right) {
    enum { COMPARED_BYTES = 256 };
    const image_variable *a = left, *b = right;
    if (a->address != b->address) return ORDER(a->address, b->address);
    if (a->size != b->size) return ORDER(b->size, a->size);
    if ((*a->name == '_') != (*b->name == '_')) return *a->name == '_' ? 1 : -1;
    size_t first = strnlen(a->name, COMPARED_BYTES), second = strnlen(b->name, COMPARED_BYTES);
    return first != second ? ORDER(first, second) : strncmp(a->name, b->name, COMPARED_BYTES);
}

/* Where a file states sizes, a symbol without one is only a mark. Otherwise a variable reaches to the next. */
void merge_variables(image *out) {
    bool has_sizes = false;
    array_each (variable, &out->variables) has_sizes |= variable->size > 0;
    array_sort(&out->variables, compare_variables);
    size_t kept = 0;
    array_each (variable, &out->variables) {
        image_variable *last = kept ? &out->variables.items[kept - 1] : NULL;
        if ((has_sizes && !variable->size) || (last && last->address == variable->address)) continue;
        const image_segment *segment = image_segment_at(out, variable->address);
        uint64_t room = segment->address + segment->size - variable->address;
        variable->size = has_sizes ? MIN(variable->size, room) : room;
        if (last) last->size = MIN(last->size, variable->address - last->address);
        out->variables.items[kept++] = *variable;
    }
    out->variables.count = kept;
}
