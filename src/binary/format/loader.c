/* Builds an image from what a format's reader reports. */
#include "binary/format/loader.h"

#include "binary/format/machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A segment whose bytes are a private copy. The flag is cleared before anyone else sees it. */
enum { SEGMENT_COPIED = 1 << 16 };
enum { ALLOWANCE_PER_BYTE = 16, BASIC_ALLOWANCE = 16 << 10 };

bool has_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool is_among(const char *name, const char *const *names) {
    for (; *names; names++) {
        size_t length = strlen(*names);
        if (strncmp(name, *names, (*names)[length - 1] == '*' ? length - 1 : length + 1) == 0) return true;
    }
    return false;
}

void loader_allow(loader *load, uint64_t input_size) {
    load->allowance = input_size * ALLOWANCE_PER_BYTE + BASIC_ALLOWANCE;
    load->exhausted = false;
}

bool loader_spend(loader *load, uint64_t bytes) {
    if (bytes > load->allowance) load->exhausted = true;
    load->allowance = load->exhausted ? 0 : load->allowance - bytes;
    return !load->exhausted;
}

ebm_status loader_check(const loader *load) {
    const image *out = load->out;
    if (load->out_of_memory || load->scratch.failed || load->claims.failed || load->mappings.failed ||
        load->import_by_name.failed || out->memory.failed || out->segments.failed || out->starts.failed ||
        out->imports.failed || out->members.failed || out->pointers.failed || out->data_in_code.failed ||
        out->listed.failed || out->variables.failed)
        return fail_memory(load->error);
    if (load->claims.count >= MAX_CLAIMS)
        return fail(load->error, EBM_TOO_LARGE, "reaches the limit of %d function symbols and unwind entries",
                    MAX_CLAIMS);
    if (out->pointers.count >= MAX_POINTERS)
        return fail(load->error, EBM_TOO_LARGE, "reaches the limit of %d relocated pointers", MAX_POINTERS);
    if (load->import_area && out->imports.count >= MAX_IMPORTS)
        return fail(load->error, EBM_TOO_LARGE, "reaches the limit of %d imports", MAX_IMPORTS);
    if (load->exhausted) return refuse(load, "is damaged: its tables describe far more than the file can hold");
    return EBM_OK;
}

const char *loader_string(loader *load, reader table, uint64_t offset) {
    if (load->exhausted) return "";
    reader_seek(&table, offset);
    size_t left = reader_left(&table);
    const char *text = read_string(&table);
    return loader_spend(load, table.failed ? left : table.position - offset) ? text : "";
}

const char *loader_text(loader *load, const char *text, size_t length) {
    if (!text) return "";
    if (memchr(text, 0, length)) return text;
    const char *copy = arena_text(&load->out->memory, text, length);
    return copy ? copy : "";
}

ebm_status loader_set_cpu(loader *load, cpu_kind cpu) {
    cpu_kind wanted = cpu;
    if (load->source->arch[0] && (!cpu_from_name(&wanted, load->source->arch) || !cpu_equal(wanted, cpu)))
        return refuse(load, "holds %s code, but --arch says %s", cpu_name(cpu), load->source->arch);
    cpu.thumb_only |= wanted.thumb_only;
    if (wanted.variant) cpu.variant = wanted.variant;
    load->out->cpu = cpu;
    return EBM_OK;
}

void loader_add_segment(loader *load, uint64_t address, uint64_t size, const uint8_t *bytes, unsigned flags) {
    uint64_t limit = load->out->cpu.pointer_size == 4 ? UINT64_C(1) << 32 : UINT64_MAX - 0xff;
    if (!size || address >= limit) return;
    if (!bytes) flags &= ~(unsigned)(SEGMENT_CODE | SEGMENT_MIXED | SEGMENT_STUBS);
    size = MIN(size, limit - address);
    if (bytes && !loader_spend(load, size)) return;
    array_push(&load->out->segments, (image_segment){address, size, bytes, flags});
}

/* Of segments at one address, the one kept is code if any is, and does not depend on qsort. */
static int compare_segments(const void *left, const void *right) {
    const image_segment *a = left, *b = right;
    if (a->address != b->address) return ORDER(a->address, b->address);
    if ((a->flags ^ b->flags) & SEGMENT_CODE) return a->flags & SEGMENT_CODE ? -1 : 1;
    if (a->size != b->size) return ORDER(b->size, a->size);
    return a->flags != b->flags ? ORDER(a->flags, b->flags) : ORDER((uintptr_t)b->bytes, (uintptr_t)a->bytes);
}

void loader_settle_segments(loader *load) {
    image *out = load->out;
    array_sort(&out->segments, compare_segments);
    size_t kept = 0;
    uint64_t end = 0;
    array_each (segment, &out->segments) {
        uint64_t overlap = end > segment->address ? end - segment->address : 0;
        if (overlap >= segment->size) continue;
        end = segment->address + segment->size;
        out->segments.items[kept++] = (image_segment){segment->address + overlap, segment->size - overlap,
                                                      segment->bytes ? segment->bytes + overlap : NULL, segment->flags};
    }
    out->segments.count = kept;
}

reader loader_read_at(const loader *load, uint64_t address) {
    reader from = {.big_endian = load->out->cpu.big_endian};
    from.bytes = image_bytes_at(load->out, address, &from.size);
    from.failed = !from.bytes;
    return from;
}

reader loader_read_range(const loader *load, image_range range) {
    reader rest = loader_read_at(load, range.address);
    return reader_slice(&rest, 0, range.size);
}

uint64_t loader_integer_at(const loader *load, uint64_t address, unsigned size) {
    return peek_integer(loader_read_at(load, address), 0, size);
}

uint64_t loader_pointer_at(const loader *load, uint64_t address) {
    return loader_integer_at(load, address, load->out->cpu.pointer_size);
}

uint8_t *loader_writable(loader *load, uint64_t address, unsigned size) {
    image_segment *segment = (image_segment *)image_segment_at(load->out, address);
    if (!segment || segment->size - (address - segment->address) < size) return NULL;
    if (!(segment->flags & SEGMENT_COPIED)) {
        /* Only tables that the loader fills, such as PPC64's .plt, are worth turning from zeros into bytes. */
        if ((!segment->bytes && !(segment->flags & SEGMENT_POINTERS)) || !loader_spend(load, segment->size))
            return NULL;
        uint8_t *copy = arena_new(&load->out->memory, segment->size, 1);
        if (!copy) return NULL;
        if (segment->bytes) memcpy(copy, segment->bytes, segment->size);
        segment->bytes = copy;
        segment->flags |= SEGMENT_COPIED;
    }
    return (uint8_t *)segment->bytes + (address - segment->address);
}

void loader_note_pointer(loader *load, uint64_t place) {
    const image_segment *segment = image_segment_at(load->out, place);
    if (!segment || !segment->bytes || segment->flags & SEGMENT_METADATA) return;
    if (segment->size - (place - segment->address) < load->out->cpu.pointer_size) return;
    if (loader_spend(load, sizeof place) && load->out->pointers.count < MAX_POINTERS)
        array_push(&load->out->pointers, place);
}

void loader_put_pointer(loader *load, uint64_t place, uint64_t value) {
    cpu_kind cpu = load->out->cpu;
    uint8_t *bytes = loader_writable(load, place, cpu.pointer_size);
    if (!bytes) return;
    store_integer(bytes, cpu.pointer_size, cpu.big_endian, value);
    loader_note_pointer(load, place);
}

/* An odd-looking stretch below 4 GiB that no segment touches, or 0. */
static uint64_t find_import_area(const image *out) {
    const uint64_t size = (uint64_t)MAX_IMPORTS * IMPORT_SPACING, first = 0x6b5d0000;
    for (uint64_t step = 0; step < (UINT64_C(1) << 32) / size; step++) {
        uint64_t area = (uint32_t)(first + step * size);
        if (area < size || area + size > UINT32_MAX - size || image_segment_at(out, area)) continue;
        size_t next = array_lower_bound(&out->segments, area);
        if (next == out->segments.count || out->segments.items[next].address >= area + size) return area;
    }
    return 0;
}

uint64_t loader_import(loader *load, const char *name) {
    image *out = load->out;
    size_t length = strlen(name);
    if (!length || !loader_spend(load, length / 8)) return 0;
    uint64_t key = hash_bytes(name, length, 0);
    uint32_t known = map_get(&load->import_by_name, key);
    if (known != MAP_ABSENT) return out->imports.items[known].address;
    if (!load->import_area) load->import_area = find_import_area(out);
    if (!load->import_area || out->imports.count >= MAX_IMPORTS) return 0;
    image_import added = {load->import_area + out->imports.count * IMPORT_SPACING, name, 0};
    if (!array_push(&out->imports, added)) return 0;
    map_put(&load->import_by_name, key, (uint32_t)out->imports.count - 1);
    return added.address;
}

void loader_add_mapping(loader *load, uint64_t address, bool is_data) {
    array_push(&load->mappings, (code_mapping){address, is_data});
}

void loader_doubt(loader *load, const char *format, ...) {
    ebm_error doubt;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(doubt.message, sizeof doubt.message, format, arguments);
    va_end(arguments);
    array_each (known, &load->doubts)
        if (strcmp(*known, doubt.message) == 0) return;
    const char *text = arena_string(&load->scratch, doubt.message);
    load->out_of_memory |= !text || !array_push(&load->doubts, text);
}

void loader_add_gap(loader *load, const char *member, const char *reason) {
    ebm_error gap;
    error_set(&gap, "%s", reason);
    if (member) error_prefix(&gap, member);
    const char *text = arena_text(&load->out->memory, gap.message, strlen(gap.message));
    load->out_of_memory |= !text || !array_push(&load->out->gaps, text);
}

ebm_status loader_check_debug_file(const loader *load, cpu_kind cpu, reader identity, image_range code) {
    if (!cpu_equal(cpu, load->out->cpu))
        return refuse(load, "describes %s code, but the program is for %s", cpu_name(cpu), cpu_name(load->out->cpu));
    if (identity.size && load->identity.size) {
        if (identity.size == load->identity.size && memcmp(identity.bytes, load->identity.bytes, identity.size) == 0)
            return EBM_OK;
        return refuse(load, "belongs to another build: its build id is not the program's");
    }
    const image_segment *segment = image_segment_at(load->out, code.address);
    bool is_same = segment && segment->address == code.address && segment->size == code.size;
    bool is_within =
        segment && segment->flags & SEGMENT_MIXED && code.size <= segment->address + segment->size - code.address;
    return is_same || is_within ? EBM_OK
                                : refuse(load, "belongs to another build: its code is not where the program's is");
}

static int compare_mappings(const void *left, const void *right) {
    const code_mapping *a = left, *b = right;
    return a->address != b->address ? ORDER(a->address, b->address) : ORDER(b->is_data, a->is_data);
}

static void find_data_in_code(loader *load) {
    array_sort(&load->mappings, compare_mappings);
    for (size_t i = 0; i < load->mappings.count; i++) {
        code_mapping mapping = load->mappings.items[i];
        const image_segment *segment = image_segment_at(load->out, mapping.address);
        if (!mapping.is_data || !segment || !(segment->flags & SEGMENT_CODE)) continue;
        uint64_t end = segment->address + segment->size;
        if (i + 1 < load->mappings.count) end = MIN(end, load->mappings.items[i + 1].address);
        if (end > mapping.address)
            array_push(&load->out->data_in_code, (image_range){mapping.address, end - mapping.address});
    }
}

static void sort_pointers(image *out) {
    array_sort(&out->pointers, compare_keys);
    size_t kept = 0;
    array_each (place, &out->pointers)
        if (!kept || out->pointers.items[kept - 1] != *place) out->pointers.items[kept++] = *place;
    out->pointers.count = kept;
}

bool loader_takes(loader *load, unsigned extra) {
    if (load->source->ignored & extra) return false;
    load->out->extras |= extra;
    return true;
}

ebm_status loader_finish(loader *load) {
    TRY(loader_check(load));
    array_each (segment, &load->out->segments) segment->flags &= ~(unsigned)SEGMENT_COPIED;
    array_sort(&load->out->imports, compare_keys);
    sort_pointers(load->out);
    find_data_in_code(load);
    merge_starts(load);
    merge_variables(load->out);
    return loader_check(load);
}

void loader_free(loader *load) {
    array_free(&load->claims);
    array_free(&load->doubts);
    array_free(&load->mappings);
    map_free(&load->import_by_name);
    arena_free(&load->scratch);
}
