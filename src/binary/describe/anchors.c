/* Anchors: the facts about a function that tend to outlive recompiling. Also the lists that users see. */
#include <string.h>

#include "base/reader.h"
#include "binary/describe/describer.h"

/* How much of a constant table is read. Its length is not known, and what follows it differs between builds. */
enum { TABLE_BYTES = 16, TABLE_POINTERS = 4 };
/* Smaller numbers say too little to be listed. */
enum { NOTABLE_NUMBER = 10 };

static void add_hash(describer *writer, anchor_kind kind, uint64_t hash) {
    anchor made = hash << ANCHOR_KIND_BITS | kind;
    /* Most anchors are repeats, which need not be sorted. */
    uint32_t *recent = &writer->recent_anchors[hash % COUNT_OF(writer->recent_anchors)];
    if (*recent < writer->anchors.count && writer->anchors.items[*recent] == made) return;
    *recent = (uint32_t)writer->anchors.count;
    array_push(&writer->anchors, made);
}

static void add_text(describer *writer, anchor_kind kind, const char *name) {
    add_hash(writer, kind, hash_bytes(name, strlen(name), 0));
}

/* `what` tells apart facts that are made of the same numbers. */
static uint64_t hash_fact(unsigned what, uint64_t first, uint64_t second) {
    uint8_t bytes[16];
    store_integer(bytes, 8, false, first);
    store_integer(bytes + 8, 8, false, second);
    return hash_bytes(bytes, sizeof bytes, what);
}

static void add_fact(describer *writer, anchor_kind kind, unsigned what, uint64_t first, uint64_t second) {
    add_hash(writer, kind, hash_fact(what, first, second));
}

static bool is_new(describer *writer, char list, const void *bytes, size_t size) {
    uint64_t key = hash_bytes(bytes, size, (uint64_t)list);
    return map_get(&writer->seen, key) == MAP_ABSENT && map_put(&writer->seen, key, 0);
}

static void add_constant(describer *writer, uint64_t raw) {
    int64_t number = canonical_number(raw);
    bool is_wide = number != (int32_t)number;
    uint64_t listed = is_wide ? raw : (uint32_t)raw;
    if ((number >= NOTABLE_NUMBER || number < -1) && is_new(writer, 'c', &listed, sizeof listed))
        array_push(&writer->constants, listed);
    add_fact(writer, ANCHOR_CONSTANT, 0, (uint32_t)raw, 0);
    if (is_wide) add_fact(writer, ANCHOR_CONSTANT, 0, raw >> 32, 0);
}

/* Compilers turn printf("text\n") into puts("text"). */
uint64_t hash_string(const char *string) {
    size_t length = strlen(string);
    return hash_bytes(string, length - (length > 1 && string[length - 1] == '\n'), 0);
}

static bool add_pointed_strings(describer *writer, uint64_t address) {
    const image *loaded = &writer->analysed->loaded;
    unsigned word = loaded->cpu.pointer_size;
    bool has_pointers = false;
    for (unsigned i = 0; i < TABLE_POINTERS && address % word == 0; i++, address += word) {
        uint64_t pointer;
        if (!image_read(loaded, address, word, &pointer)) break;
        if (!image_has_pointer_at(loaded, address) &&
            (loaded->position_independent || !image_segment_at(loaded, pointer))) {
            if (!has_pointers && i) break;
            continue;
        }
        has_pointers = true;
        string_slices slices;
        if (slices_read_pointed(&slices, writer->analysed, address, pointer)) {
            if (slices_write(&writer->string, &slices, 0)) add_text(writer, ANCHOR_DATA, writer->string.items);
            continue;
        }
        reference target = reference_resolve(writer, pointer);
        if (target.kind == REFERS_TO_STRING) add_text(writer, ANCHOR_DATA, target.name);
    }
    return has_pointers;
}

static void add_variable(describer *writer, const image_segment *segment, uint64_t address) {
    uint32_t place;
    if (!(segment->flags & (SEGMENT_POINTERS | SEGMENT_METADATA)) && !segment_is_only_code(segment) &&
        writer->variables.count < MAX_PROFILE_VARIABLES && place_of(&place, &writer->analysed->loaded, address) &&
        is_new(writer, 'v', &place, sizeof place))
        array_push(&writer->variables, place);
}

/* The start of a table, in a form that does not depend on byte order: its bytes as a set. */
static void add_data(describer *writer, uint64_t address) {
    const image *loaded = &writer->analysed->loaded;
    const image_segment *segment = image_segment_at(loaded, address);
    add_variable(writer, segment, address);
    size_t available;
    const uint8_t *bytes = image_bytes_at(loaded, address, &available);
    if (!bytes || add_pointed_strings(writer, address) || available < TABLE_BYTES) return;
    if (!(segment->flags & SEGMENT_CONSTANT) || segment_is_only_code(segment)) return;
    uint64_t sum = 0;
    for (unsigned i = 0; i < TABLE_BYTES; i++) sum += hash_bytes(bytes + i, 1, 0);
    add_hash(writer, ANCHOR_DATA, sum);
}

/* The one in writer->string. */
static void add_string(describer *writer) {
    const text *string = &writer->string;
    add_hash(writer, ANCHOR_STRING, hash_string(string->items));
    if (is_new(writer, 's', string->items, string->count))
        array_push(&writer->strings, arena_text(writer->memory, string->items, string->count));
}

static bool add_slices(describer *writer, const trace *traced, const event *happened) {
    const program *analysed = writer->analysed;
    string_slices slices;
    if (!analysed->storage->slices.are_used ||
        !slices_read(&slices, analysed, happened->number, slices_beside(analysed, traced, happened)))
        return false;
    for (size_t i = 0; i < slices.count && slices_write(&writer->string, &slices, i); i++) add_string(writer);
    return true;
}

static void add_reference(describer *writer, const trace *traced, const event *happened, const reference *target) {
    bool is_data = target->kind == REFERS_TO_STRING || target->kind == REFERS_TO_DATA;
    if (is_data && add_slices(writer, traced, happened)) return;
    switch (target->kind) {
    case REFERS_TO_STRING: add_string(writer); break;
    case REFERS_TO_IMPORT:
        if (target->known) add_text(writer, ANCHOR_IMPORT, target->known);
        if ((target->known || happened->kind == EVENT_CALL) && is_new(writer, 'i', target->name, strlen(target->name)))
            array_push(&writer->imports, target->name);
        break;
    case REFERS_TO_FUNCTION:
        if (is_new(writer, 'f', &target->function, sizeof target->function))
            array_push(&writer->callees, target->function);
        break;
    case REFERS_TO_DATA: add_data(writer, happened->number); break;
    default: break;
    }
}

/* An address outside the image is a device's register, and as telling as any constant. */
static void add_place(describer *writer, const event *happened) {
    const image *loaded = &writer->analysed->loaded;
    if (image_segment_at(loaded, happened->place))
        add_data(writer, happened->place);
    else if (!loaded->position_independent && !image_import_at(loaded, happened->place))
        add_constant(writer, happened->place);
}

/* These depend on the layout of structures, and so on the size of a pointer. */
static void add_fields(describer *writer, const event *happened) {
    uint64_t number =
        happened->flags & EVENT_HAS_NUMBER ? (uint64_t)canonical_number(happened->number) : UINT64_MAX / 3;
    unsigned what = happened->kind;
    if (happened->flags & EVENT_AT_OFFSET) {
        add_fact(writer, ANCHOR_OFFSET, 0, happened->place, 0);
        add_fact(writer, ANCHOR_FIELD, what, happened->place, happened->size);
        if (happened->left_field) add_fact(writer, ANCHOR_FIELD, what | 0x100, happened->place, happened->left_field);
        if (happened->kind == OP_STORE && (happened->right_field || happened->flags & EVENT_HAS_NUMBER))
            add_fact(writer, ANCHOR_FIELD, what | 0x200, happened->place, number + happened->right_field);
    } else if (happened->kind == EVENT_CALL) {
        if (happened->place) add_fact(writer, ANCHOR_FIELD, what | 0x100, happened->place, 0);
        if (happened->left_field) add_fact(writer, ANCHOR_FIELD, what, happened->left_field, 0);
    } else if (happened->left_field || happened->right_field) {
        uint64_t low = MIN(happened->left_field, happened->right_field),
                 high = MAX(happened->left_field, happened->right_field);
        add_fact(writer, ANCHOR_FIELD, what, high << 16 | low, number);
    }
}

void anchors_add(describer *writer, const trace *traced, const event *happened, const reference *target) {
    if (happened->flags & EVENT_HAS_ADDRESS) add_reference(writer, traced, happened, target);
    if (happened->flags & EVENT_AT_ADDRESS) add_place(writer, happened);
    add_fields(writer, happened);
    if (happened->kind == EVENT_SWITCH && happened->number)
        add_fact(writer, ANCHOR_SHAPE, EVENT_SWITCH, happened->number, 0);
    if (!(happened->flags & EVENT_HAS_NUMBER)) return;
    int64_t number = canonical_number(happened->number);
    add_fact(writer, ANCHOR_SHAPE, (unsigned)happened->condition << 8 | happened->kind, (uint64_t)number, 0);
    /* Adding a small number takes the address of a field as often as not. */
    if (happened->kind == OP_ADD && number > 0 && number <= UINT16_MAX)
        add_fact(writer, ANCHOR_OFFSET, 0, (uint64_t)number, 0);
    add_constant(writer, happened->number);
}

bool profile_has_anchor(const function_profile *profile, anchor key) {
    size_t index = lower_bound(profile->anchors, profile->anchor_count, sizeof key, key);
    return index < profile->anchor_count && profile->anchors[index] == key;
}

static bool has_hash(const function_profile *profile, anchor_kind kind, uint64_t hash) {
    return profile_has_anchor(profile, hash << ANCHOR_KIND_BITS | kind);
}

anchor anchor_of_string(const char *string) {
    return hash_string(string) << ANCHOR_KIND_BITS | ANCHOR_STRING;
}

anchor anchor_of_import(const char *name) {
    return hash_bytes(name, strlen(name), 0) << ANCHOR_KIND_BITS | ANCHOR_IMPORT;
}

bool profile_has_string(const function_profile *profile, const char *string) {
    return has_hash(profile, ANCHOR_STRING, hash_string(string));
}

bool profile_has_import(const function_profile *profile, const char *name) {
    const char *known = import_listed_name(name);
    return known && has_hash(profile, ANCHOR_IMPORT, hash_bytes(known, strlen(known), 0));
}

bool profile_has_constant(const function_profile *profile, uint64_t constant) {
    return has_hash(profile, ANCHOR_CONSTANT, hash_fact(0, (uint32_t)constant, 0)) &&
           (constant <= UINT32_MAX || has_hash(profile, ANCHOR_CONSTANT, hash_fact(0, constant >> 32, 0)));
}
