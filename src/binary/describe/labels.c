/* Tables of functions often name their entries: commands, ciphers, methods for an interpreter. The string that comes
 * before a function's address in such a table is an anchor of that function. A C++ class's table of virtual
 * functions starts with its type information, whose name labels all of them. */
#include "binary/describe/describer.h"

/* A string labels at most this many functions, no further than this many pointers away. */
enum { MAX_LABELLED = 16, LABEL_REACH = 24 };

typedef struct {
    describer *writer;
    label_array *labels, *slots;
    const image_segment *segment;
    uint64_t string_place, string_hash;
    unsigned labelled;
    uint64_t class_place, class_hash, last_place; /* `class_place` is 0 outside a class's table */
} labeller;

/* The Itanium ABI's std::type_info is the address of a table and then that of a mangled name. */
static bool read_class_name(describer *writer, uint64_t type_info) {
    const image *loaded = &writer->analysed->loaded;
    unsigned word = loaded->cpu.pointer_size;
    uint64_t name;
    if (type_info % word || !image_read(loaded, type_info + word, word, &name) ||
        !reference_read_string(writer, name & ~(UINT64_C(1) << 63)))
        return false;
    const char *start = writer->string.items + strspn(writer->string.items, "*NZSt");
    return *start >= '1' && *start <= '9' && writer->string.count > strtoul(start, NULL, 10);
}

static void label_by_class(labeller *scan, uint64_t place, uint64_t pointer, const reference *target) {
    unsigned word = scan->writer->analysed->loaded.cpu.pointer_size;
    /* An abstract class's destructors leave two empty slots. */
    if (place - scan->last_place > UINT64_C(3) * word) scan->class_place = 0;
    scan->last_place = place;
    if (target->kind == REFERS_TO_FUNCTION && scan->class_place) {
        uint64_t slot = (place - scan->class_place) / word;
        array_push(scan->labels, (label){target->function, scan->class_hash << ANCHOR_KIND_BITS | ANCHOR_LABEL});
        array_push(scan->labels,
                   (label){target->function, (scan->class_hash + slot) << ANCHOR_KIND_BITS | ANCHOR_LABEL});
    } else if (target->kind != REFERS_TO_IMPORT) {
        bool is_class = target->kind == REFERS_TO_DATA && read_class_name(scan->writer, pointer);
        scan->class_place = is_class ? place : 0;
        const char *name = scan->writer->string.items;
        if (is_class) scan->class_hash = hash_string(name + (name[0] == '*'));
    }
}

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
    label_by_class(scan, place, pointer, &target);
    if (scan->class_place) return;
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
