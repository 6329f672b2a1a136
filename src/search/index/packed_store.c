/* Reads a packed index. The file may come from a stranger, so every size in it is checked. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "search/index/packed.h"
#include "search/index/passes.h"

enum { MAX_TABLE_SIZE = 256 << 20 };

typedef struct {
    size_t function_count, first_slice;
} packed_input;

typedef struct {
    store base;
    int descriptor;
    struct stat file;
    ZSTD_DCtx *expander;
    ARRAY(uint8_t) frame; /* the one that was read last */
    buffer table;         /* the entries' labels point into it */
    buffer dictionary;    /* or empty */
    index_stamp stamp;
    ARRAY(store_entry) entries;
    /* Input n has the id n + 1. */
    ARRAY(packed_input) inputs;
    size_t slice_count, function_count;
    ARRAY(uint64_t) offsets; /* (kinds, slices), and then the end */
} packed_file;

static ebm_status fail_damaged(const store *opened, ebm_error *error) {
    return fail(error, EBM_INDEX_ERROR, "%s: is a damaged packed index; make it again", opened->name);
}

/* Fills an empty buffer. */
static ebm_status read_frame(buffer *out, packed_file *packed, uint64_t offset, uint64_t size, uint64_t limit,
                             ebm_error *error) {
    if (size > ZSTD_compressBound(limit) || offset + size > (uint64_t)packed->file.st_size)
        return fail_damaged(&packed->base, error);
    if (!array_reserve(&packed->frame, size)) return fail_memory(error);
    ssize_t count = pread(packed->descriptor, packed->frame.items, size, (off_t)offset);
    if (count < 0) return fail(error, EBM_INDEX_ERROR, "%s: %s", packed->base.name, strerror(errno));
    unsigned long long stated = ZSTD_getFrameContentSize(packed->frame.items, (size_t)count);
    if (!stated || stated > limit) return fail_damaged(&packed->base, error);
    *out = (buffer){malloc(stated), stated};
    if (!out->bytes) return fail_memory(error);
    size_t made = ZSTD_decompress_usingDict(packed->expander, out->bytes, stated, packed->frame.items, (size_t)count,
                                            packed->dictionary.bytes, packed->dictionary.size);
    return made == stated ? EBM_OK : fail_damaged(&packed->base, error);
}

static ebm_status read_block(buffer *out, packed_file *packed, block_kind kind, size_t slice_number, ebm_error *error) {
    if (!packed->offsets.count) return fail_damaged(&packed->base, error);
    const uint64_t *bounds = packed->offsets.items + kind * packed->slice_count + slice_number;
    return read_frame(out, packed, bounds[0], bounds[1] - bounds[0], MAX_BLOCK_SIZE, error);
}

/* It is whatever follows the last block, which ends at `offset`. */
static ebm_status read_dictionary(packed_file *packed, uint64_t offset, ebm_error *error) {
    uint64_t end = (uint64_t)packed->file.st_size;
    if (offset >= end) return offset == end ? EBM_OK : fail_damaged(&packed->base, error);
    buffer whole = {0};
    ebm_status status = read_frame(&whole, packed, offset, end - offset, PACKED_DICTIONARY_LIMIT, error);
    packed->dictionary = whole;
    return status;
}

static void read_labels(packed_file *packed, reader *from, uint32_t count) {
    for (uint32_t i = 0; i < count && !from->failed; i++) {
        store_entry entry = {.id = i + 1, .input_id = (int64_t)read_u32(from) + 1};
        entry.label.library = read_string(from);
        entry.label.version = read_string(from);
        entry.label.file = read_string(from);
        if (!entry.label.version[0]) entry.label.version = NULL;
        from->failed |= (uint64_t)entry.input_id > packed->inputs.count;
        if (from->failed) return;
        entry.function_count = packed->inputs.items[entry.input_id - 1].function_count;
        array_push(&packed->entries, entry);
    }
}

static void read_products(packed_file *packed, reader *from) {
    array_each (entry, &packed->entries) {
        const char *cpe = read_string(from), *purl = read_string(from);
        entry->label.cpe = *cpe ? cpe : NULL;
        entry->label.purl = *purl ? purl : NULL;
    }
}

/* The blocks start at `offset`. */
static ebm_status read_table(packed_file *packed, uint64_t offset, ebm_error *error) {
    reader from = {.bytes = packed->table.bytes, .size = packed->table.size};
    uint64_t fields[6];
    for (size_t i = 0; i < COUNT_OF(fields); i++) fields[i] = read_u64(&from);
    packed->stamp = (index_stamp){(int64_t)fields[0], (int64_t)fields[1], (int64_t)fields[2],
                                  (int64_t)fields[3], fields[4],          (int64_t)fields[5]};
    uint32_t input_count = read_u32(&from), entry_count = read_u32(&from);
    for (uint32_t i = 0; i < input_count && !from.failed; i++) {
        size_t count = read_u32(&from);
        from.failed |= slices_of(count) > MAX_SLICES;
        array_push(&packed->inputs, (packed_input){count, packed->slice_count});
        packed->slice_count += slices_of(count);
        packed->function_count += count;
    }
    if (packed->inputs.failed) return fail_memory(error);
    read_labels(packed, &from, entry_count);
    /* Another layout may have other kinds of block, and none of them is read. */
    if (packed->stamp.layout != BLOCK_LAYOUT_VERSION && !from.failed && !packed->entries.failed) return EBM_OK;
    array_push(&packed->offsets, offset);
    for (size_t i = 0; i < BLOCK_KIND_COUNT * packed->slice_count && !from.failed; i++) {
        offset += read_u32(&from);
        array_push(&packed->offsets, offset);
    }
    if (from.position < from.size) read_products(packed, &from);
    if (packed->entries.failed || packed->offsets.failed) return fail_memory(error);
    return from.failed ? fail_damaged(&packed->base, error) : read_dictionary(packed, offset, error);
}

static void close_packed(store *opened) {
    packed_file *packed = (packed_file *)opened;
    if (packed->descriptor >= 0) close(packed->descriptor);
    ZSTD_freeDCtx(packed->expander);
    array_free(&packed->frame);
    array_free(&packed->entries);
    array_free(&packed->inputs);
    array_free(&packed->offsets);
    free(packed->table.bytes);
    free(packed->dictionary.bytes);
    free(opened->name);
    free(packed);
}

static ebm_status load(packed_file *packed, const char *path, ebm_error *error) {
    uint8_t header[PACKED_HEADER_SIZE];
    packed->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (packed->descriptor < 0 || fstat(packed->descriptor, &packed->file) != 0)
        return fail(error, EBM_INDEX_ERROR, "%s: %s", path, strerror(errno));
    if (!packed->base.name || !packed->expander) return fail_memory(error);
    if (pread(packed->descriptor, header, sizeof header, 0) != sizeof header) return fail_damaged(&packed->base, error);
    uint64_t size = load_integer(header + PACKED_MAGIC_SIZE, 8, false);
    TRY(read_frame(&packed->table, packed, sizeof header, size, MAX_TABLE_SIZE, error));
    return read_table(packed, sizeof header + size, error);
}

static ebm_status open_packed(store **out, const char *path, bool create, const struct stat *like,
                              const ebm_observer *observer, ebm_error *error) {
    (void)create, (void)like, (void)observer;
    packed_file *packed = calloc(1, sizeof *packed);
    if (!packed) return fail_memory(error);
    packed->base = (store){.kind = &packed_store, .name = strdup(path), .file = &packed->file};
    packed->expander = ZSTD_createDCtx();
    ebm_status status = load(packed, path, error);
    if (status == EBM_OK)
        *out = &packed->base;
    else
        close_packed(&packed->base);
    return status;
}

static ebm_status recognises(bool *out, const char *path, ebm_error *error) {
    (void)error;
    uint8_t room[PACKED_MAGIC_SIZE];
    struct stat file;
    *out = stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
           has_magic(file_read_start(room, sizeof room, path), PACKED_MAGIC, PACKED_MAGIC_SIZE);
    return EBM_OK;
}

static bool owns_file(store *opened, const struct stat *file) {
    return file->st_dev == opened->file->st_dev && file->st_ino == opened->file->st_ino;
}

static ebm_status begin(store *opened, store_mode mode, ebm_error *error) {
    if (mode == STORE_READ) return EBM_OK;
    return fail(error, EBM_INDEX_ERROR, "%s: is a packed index, which cannot be changed", opened->name);
}

/* The file never changes, so a transaction has nothing to end. */
static ebm_status succeed(store *opened, ebm_error *error) {
    (void)opened, (void)error;
    return EBM_OK;
}

static void do_nothing(store *opened) {
    (void)opened;
}

static ebm_status read_stamp(index_stamp *out, store *opened, ebm_error *error) {
    *out = ((packed_file *)opened)->stamp;
    return succeed(opened, error);
}

static ebm_status list_entries(entry_list *out, store *opened, ebm_error *error) {
    array_each (entry, &((packed_file *)opened)->entries)
        if (!array_push(&out->entries, *entry)) return fail_memory(error);
    return EBM_OK;
}

static ebm_status read_input(input *stored, input_digest *digest, store *opened, int64_t id, ebm_error *error) {
    (void)stored, (void)digest, (void)id;
    return fail(error, EBM_BAD_ARGUMENT, "%s: is a packed index, which holds no files", opened->name);
}

static const packed_input *input_of(const packed_file *packed, int64_t id) {
    return id > 0 && (uint64_t)id <= packed->inputs.count ? &packed->inputs.items[id - 1] : NULL;
}

static ebm_status read_slices(slice *slices, size_t count, unsigned kinds, store *opened, ebm_error *error) {
    packed_file *packed = (packed_file *)opened;
    for (slice *each = slices; each < slices + count; each++) {
        const packed_input *owner = input_of(packed, each->input_id);
        if (!owner || each->number >= slices_of(owner->function_count)) continue;
        for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++)
            if (kinds >> kind & 1)
                TRY(read_block(&each->blocks[kind], packed, kind, owner->first_slice + each->number, error));
    }
    return EBM_OK;
}

static ebm_status read_blocks(block_set *out, store *opened, int64_t id, ebm_error *error) {
    const packed_input *owner = input_of((packed_file *)opened, id);
    return owner ? store_read_whole(out, opened, id, owner->function_count, error) : fail_damaged(opened, error);
}

typedef struct {
    block_pass base;
    packed_file *packed;
    block_kind kind;
    size_t done; /* slices */
    ebm_status status;
    ebm_error cause;
} packed_pass;

static bool next_block(block_pass *base) {
    packed_pass *pass = (packed_pass *)base;
    const packed_file *packed = pass->packed;
    free(base->block.bytes);
    base->block = (buffer){0};
    if (pass->done == packed->slice_count) return false;
    while ((size_t)base->input_id < packed->inputs.count &&
           packed->inputs.items[base->input_id].first_slice <= pass->done)
        base->input_id++;
    base->slice_number = (uint32_t)(pass->done - input_of(packed, base->input_id)->first_slice);
    pass->status = read_block(&base->block, pass->packed, pass->kind, pass->done++, &pass->cause);
    return pass->status == EBM_OK;
}

static packed_pass begin_pass(store *opened, block_kind kind) {
    packed_file *packed = (packed_file *)opened;
    return (packed_pass){.base = {.next = next_block, .left = packed->function_count}, .packed = packed, .kind = kind};
}

static ebm_status end_pass(packed_pass *pass, ebm_status status, ebm_error *error) {
    free(pass->base.block.bytes);
    if (pass->status != EBM_OK) return fail(error, pass->status, "%s", pass->cause.message);
    return status == EBM_INDEX_ERROR ? fail_damaged(&pass->packed->base, error) : status;
}

static ebm_status find_nearest(store_hits *out, store *opened, const function_set *queries, size_t top, pool *workers,
                               ebm_error *error) {
    packed_pass pass = begin_pass(opened, BLOCK_VECTORS);
    return end_pass(&pass, pass_find_nearest(out, &pass.base, queries, top, workers, error), error);
}

static ebm_status find_keys(store_hits *out, store *opened, const uint64_t *keys, size_t count, size_t limit,
                            ebm_error *error) {
    packed_pass pass = begin_pass(opened, BLOCK_KEYS);
    return end_pass(&pass, pass_find_keys(out, &pass.base, keys, count, limit, error), error);
}

/* What is left out needs a transaction that writes. */
const store_kind packed_store = {
    .recognises = recognises,
    .open = open_packed,
    .close = close_packed,
    .owns_file = owns_file,
    .begin = begin,
    .commit = succeed,
    .rollback = do_nothing,
    .read_stamp = read_stamp,
    .read_input = read_input,
    .read_blocks = read_blocks,
    .read_slices = read_slices,
    .find_nearest = find_nearest,
    .find_keys = find_keys,
    .list_entries = list_entries,
};
