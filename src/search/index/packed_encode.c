/* Packs an index: rounds its vectors, compresses its blocks and lists them. */
#include <zstd.h>

#include "search/index/packed.h"

/* Parts of a vector become multiples of this, which halves their size and costs about 0.002 in cosine. */
enum { VECTOR_STEP = 8, COMPRESSION_LEVEL = 9 };

typedef struct {
    store *from;
    const ebm_observer *observer;
    pool *workers;
    block_set set; /* of the current input */
    uint32_t input_count, entry_count;
    writer inputs, entries, products, sizes[BLOCK_KIND_COUNT], blocks[BLOCK_KIND_COUNT];
} packer;

/* Leaves the buffer empty if memory runs out. */
static void compress_in_place(buffer *held, bool has_checksum) {
    size_t room = ZSTD_compressBound(held->size), size = 0;
    uint8_t *packed = malloc(room);
    ZSTD_CCtx *compressor = packed ? ZSTD_createCCtx() : NULL;
    if (compressor) {
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, has_checksum);
        size = ZSTD_compress2(compressor, packed, room, held->bytes, held->size);
    }
    ZSTD_freeCCtx(compressor);
    free(held->bytes);
    *held = (buffer){packed, ZSTD_isError(size) ? 0 : size};
}

static void pack_slice(void *context, size_t index, unsigned worker) {
    (void)worker;
    slice *each = &((packer *)context)->set.slices.items[index];
    block_round_vectors(&each->blocks[BLOCK_VECTORS], each->number, VECTOR_STEP);
    for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) compress_in_place(&each->blocks[kind], false);
}

static ebm_status pack_input(packer *job, int64_t id, ebm_error *error) {
    TRY(job->from->kind->read_blocks(&job->set, job->from, id, error));
    TRY(pool_try(job->workers, job->set.slices.count, pack_slice, job, error));
    write_integer(&job->inputs, 4, job->set.function_count);
    job->input_count++;
    array_each (each, &job->set.slices) {
        for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
            if (!each->blocks[kind].size) return fail_memory(error);
            write_integer(&job->sizes[kind], 4, each->blocks[kind].size);
            write_bytes(&job->blocks[kind], each->blocks[kind].bytes, each->blocks[kind].size);
        }
    }
    return EBM_OK;
}

static ebm_status pack_entry(void *user, const entry_visit *at, ebm_error *error) {
    packer *job = user;
    observer_progress(job->observer, "packing files", at->position, at->entry_count);
    write_integer(&job->entries, 4, at->input_number);
    write_text(&job->entries, at->entry->label.library);
    write_text(&job->entries, at->entry->label.version);
    write_text(&job->entries, at->entry->label.file);
    write_text(&job->products, at->entry->label.cpe);
    write_text(&job->products, at->entry->label.purl);
    job->entry_count++;
    ebm_status status = at->is_new_input ? pack_input(job, at->entry->input_id, error) : EBM_OK;
    blocks_free(&job->set);
    return status;
}

static void move_to(writer *to, writer *from) {
    write_bytes(to, from->items, from->count);
    to->failed |= from->failed;
    array_free(from);
}

/* Empties the packer's writers, whatever happens. */
static writer assemble(packer *job, const index_stamp *stamp) {
    writer table = {0}, file = {0};
    const uint64_t fields[] = {(uint64_t)stamp->analyser,   (uint64_t)stamp->sentence, (uint64_t)stamp->layout,
                               (uint64_t)stamp->dimensions, stamp->model_hash,         (uint64_t)stamp->default_model};
    for (size_t i = 0; i < COUNT_OF(fields); i++) write_integer(&table, 8, fields[i]);
    write_integer(&table, 4, job->input_count);
    write_integer(&table, 4, job->entry_count);
    move_to(&table, &job->inputs);
    move_to(&table, &job->entries);
    for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) move_to(&table, &job->sizes[kind]);
    move_to(&table, &job->products);
    buffer contents = {table.items, table.count};
    compress_in_place(&contents, true);
    write_bytes(&file, PACKED_MAGIC, PACKED_MAGIC_SIZE);
    write_integer(&file, 8, contents.size);
    write_bytes(&file, contents.bytes, contents.size);
    file.failed |= table.failed || !contents.size;
    free(contents.bytes);
    for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) move_to(&file, &job->blocks[kind]);
    return file;
}

ebm_status packed_encode(buffer *out, store *from, const ebm_observer *observer, pool *workers, ebm_error *error) {
    packer job = {.from = from, .observer = observer, .workers = workers};
    index_stamp stamp = {0};
    ebm_status status = from->kind->read_stamp(&stamp, from, error);
    if (status == EBM_OK) status = store_each_entry(from, pack_entry, &job, error);
    if (status == EBM_OK && !job.entry_count) status = fail(error, EBM_INDEX_ERROR, "%s: is empty", from->name);
    writer file = assemble(&job, &stamp);
    if (status == EBM_OK && file.failed) status = fail_memory(error);
    if (status == EBM_OK)
        *out = (buffer){file.items, file.count};
    else
        array_free(&file);
    return status;
}
