/* Looks things up in an image by address. */
#include "binary/format/image.h"

#include "base/reader.h"

void image_free(image *loaded) {
    array_free(&loaded->segments);
    array_free(&loaded->starts);
    array_free(&loaded->listed);
    array_free(&loaded->imports);
    array_free(&loaded->variables);
    array_free(&loaded->members);
    array_free(&loaded->pointers);
    array_free(&loaded->data_in_code);
    array_free(&loaded->gaps);
    arena_free(&loaded->memory);
    *loaded = (image){0};
}

const image_segment *image_segment_at(const image *loaded, uint64_t address) {
    size_t after = array_lower_bound(&loaded->segments, address + 1);
    const image_segment *segment = after ? &loaded->segments.items[after - 1] : NULL;
    return segment && address - segment->address < segment->size ? segment : NULL;
}

const image_import *image_import_at(const image *loaded, uint64_t address) {
    /* A branch from Thumb code yields a Thumb address, and an import serves both modes. */
    address &= ~cpu_mode_mask(loaded->cpu);
    size_t index = array_lower_bound(&loaded->imports, address);
    if (index == loaded->imports.count || loaded->imports.items[index].address != address) return NULL;
    return &loaded->imports.items[index];
}

const image_variable *image_variable_at(const image *loaded, uint64_t address) {
    size_t after = array_lower_bound(&loaded->variables, address + 1);
    const image_variable *variable = after ? &loaded->variables.items[after - 1] : NULL;
    return variable && address - variable->address < variable->size ? variable : NULL;
}

const image_member *image_member_at(const image *loaded, uint64_t address) {
    size_t after = array_lower_bound(&loaded->members, address + 1);
    const image_member *member = after ? &loaded->members.items[after - 1] : NULL;
    return member && address - member->address < member->size ? member : NULL;
}

const uint8_t *image_bytes_at(const image *loaded, uint64_t address, size_t *available) {
    const image_segment *segment = image_segment_at(loaded, address);
    *available = 0;
    if (!segment || !segment->bytes) return NULL;
    *available = segment->size - (address - segment->address);
    return segment->bytes + (address - segment->address);
}

bool image_read(const image *loaded, uint64_t address, unsigned size, uint64_t *out) {
    size_t available;
    const uint8_t *bytes = image_bytes_at(loaded, address, &available);
    if (!bytes || available < size) return false;
    *out = load_integer(bytes, size, loaded->cpu.big_endian);
    return true;
}

bool image_has_pointer_at(const image *loaded, uint64_t address) {
    size_t index = array_lower_bound(&loaded->pointers, address);
    return index < loaded->pointers.count && loaded->pointers.items[index] == address;
}
