/* Gives a function the parts of it that the compiler moved away. */
#include "binary/recover/discovery.h"

/* A linker works round a CPU's erratum by moving one instruction to a veneer, which then jumps back. */
static bool is_veneer(const unit *from, const unit *part) {
    enum { VENEER_SIZE = 8 };
    const trace_link *back = part->traced.links;
    return !part->is_from_file && part->traced.end - part->address == VENEER_SIZE && part->traced.link_count == 1 &&
           !(back->flags & (LINK_CALL | LINK_CONDITIONAL)) && back->target > from->request.entry &&
           back->target < from->traced.end;
}

/* Whether a jump from one unit to `target`, in another, stays within one function. */
static bool is_cold_part(const discovery *finder, const unit *from, const unit *part, const trace_link *link) {
    if (part->is_called || part->name || part->request.cold_count) return false;
    if (part->is_fragment || is_veneer(from, part)) return true;
    if (part->traced.is_balanced || part->traced.stub_end) return false;
    bool to_start = link->target == part->request.entry;
    /* Start-up code never takes its frame down, even for a tail call. */
    if (to_start && (link->flags & (LINK_FRAMED | LINK_DOUBTFUL)) == LINK_FRAMED)
        return from->request.entry != finder->loaded->entry || !finder->loaded->entry;
    /* Linkers put cold code before the rest. */
    return finder->abi.splits_cold_code && part->address < from->address &&
           (!to_start || link->flags & (LINK_CONDITIONAL | LINK_FRAMED));
}

static void claim_parts(discovery *finder, const unit *from) {
    for (size_t i = 0; i < from->traced.link_count; i++) {
        const trace_link *link = &from->traced.links[i];
        uint64_t address = link->target & ~(uint64_t)finder->abi.mode_mask;
        unit *part = link->flags & LINK_CALL ? NULL : discovery_unit_before(finder, address);
        if (!part || part == from || address >= part->traced.end || part->is_adopted ||
            !is_cold_part(finder, from, part, link))
            continue;
        part->is_shared |= part->claimant && part->claimant != from && !part->is_fragment;
        if (!part->claimant) part->claimant = from;
    }
}

typedef struct {
    uint64_t parent; /* an index */
    image_range range;
} adoption;

static int compare_adoptions(const void *a, const void *b) {
    const adoption *left = a, *right = b;
    return left->parent != right->parent ? ORDER(left->parent, right->parent)
                                         : ORDER(left->range.address, right->range.address);
}

static void add_parts(discovery *finder, const adoption *adoptions, size_t count) {
    unit *parent = &finder->units.items[adoptions->parent];
    trace_request *request = &parent->request;
    image_range *parts = arena_new(&finder->result->memory, request->cold_count + count, sizeof *parts);
    if (!parts) return;
    for (size_t i = 0; i < request->cold_count; i++) parts[i] = request->cold_parts[i];
    for (size_t i = 0; i < count; i++) parts[request->cold_count++] = adoptions[i].range;
    qsort(parts, request->cold_count, sizeof *parts, compare_keys);
    request->cold_parts = parts;
    parent->needs_trace = true;
}

bool cold_adopt(discovery *finder) {
    array_each (each, &finder->units)
        if (!each->is_adopted && (!each->is_fragment || each->is_called)) claim_parts(finder, each);
    ARRAY(adoption) adoptions = {0};
    /* A part of a part waits until its claimant has been adopted and traced as a whole. */
    array_each (part, &finder->units) {
        if (!part->claimant || part->is_shared || part->claimant->claimant) continue;
        adoption next = {(uint64_t)(part->claimant - finder->units.items),
                         {part->address, part->traced.end - part->address}};
        part->is_adopted = array_push(&adoptions, next) > 0;
    }
    array_each (each, &finder->units) each->claimant = NULL;
    array_sort(&adoptions, compare_adoptions);
    for (size_t first = 0, end = 0; first < adoptions.count; first = end) {
        while (end < adoptions.count && adoptions.items[end].parent == adoptions.items[first].parent) end++;
        add_parts(finder, adoptions.items + first, end - first);
    }
    bool changed = adoptions.count > 0;
    finder->failed |= adoptions.failed || finder->result->memory.failed;
    array_free(&adoptions);
    return changed;
}
