/* Tables of functions often name their entries: commands, ciphers, methods for an interpreter. The string that comes
 * before a function's address in such a table is an anchor of that function. */
#include "binary/describe/describer.h"

/* A string labels at most this many functions, no further than this many pointers away. */
enum { MAX_LABELLED = 16, LABEL_REACH = 24 };

typedef struct {
    describer *writer;
    label_array *labels, *slots;
    const image_segment *segment;
    uint64_t string_place, string_hash;
    unsigned labelled;
} labeller;

static void visit_pointer(void *context, const image_segment *segment, uint64_t place) {
    labeller *scan = context;
    if (segment != scan->segment) scan->labelled = MAX_LABELLED;
    scan->segment = segment;
    const image *loaded = &scan->writer->analysed->loaded;
    uint64_t pointer;
    if (!image_read(loaded, place, loaded->cpu.pointer_size, &pointer) || pointer < loaded->base) return;
    reference target = reference_resolve(scan->writer, pointer);
    uint32_t slot;
    if (target.kind == REFERS_TO_FUNCTION && place_of(&slot, loaded, place))
        array_push(scan->slots, (label){target.function, slot});
    string_slices slices;
    if (slices_read_pointed(&slices, scan->writer->analysed, place, pointer)) {
        /* Rust's constants lie in no lasting order, so a string says nothing of the table of methods after it. */
        scan->labelled = MAX_LABELLED;
        if (loaded->convention != CONVENTION_GO || !slices_write(&scan->writer->string, &slices, 0)) return;
        target = (reference){.kind = REFERS_TO_STRING, .name = scan->writer->string.items};
    }
    if (target.kind == REFERS_TO_STRING) {
        scan->string_place = place;
        scan->string_hash = hash_bytes(target.name, scan->writer->string.count, 0);
        scan->labelled = 0;
    } else if (target.kind == REFERS_TO_FUNCTION && scan->labelled < MAX_LABELLED &&
               place - scan->string_place <= (uint64_t)LABEL_REACH * loaded->cpu.pointer_size) {
        array_push(scan->labels,
                   (label){target.function, (scan->string_hash + scan->labelled++) << ANCHOR_KIND_BITS | ANCHOR_LABEL});
    }
}

static int compare_slots(const void *a, const void *b) {
    const label *left = a, *right = b;
    return left->function != right->function ? ORDER(left->function, right->function) : ORDER(left->key, right->key);
}

void labels_find(describer *writer, label_array *labels, label_array *slots) {
    each_pointer_place(&writer->analysed->loaded, visit_pointer,
                       &(labeller){.writer = writer, .labels = labels, .slots = slots});
    array_sort(labels, compare_keys);
    array_sort(slots, compare_slots);
}
