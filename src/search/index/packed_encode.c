/* Packs an index: rounds its vectors, compresses its blocks and lists them. */
#include <zstd.h>

#include "search/index/packed.h"

enum { COMPRESSION_LEVEL = 9, SEARCH_LOG = 4, WINDOW_LOG = 25 };

/* The kinds that use the dictionary. Keys would gain a little too, but every search reads them all and would be slowed.
 * A thorough strategy finds many chance matches among vectors, which double the time to read them. With a level's own
 * size of hash table, zstd would index only the end of a large dictionary. */
static const struct {
    ZSTD_strategy strategy;
    int hash_log, shortest_match;
} primings[BLOCK_KIND_COUNT] = {[BLOCK_PROFILES] = {ZSTD_lazy, 23, 6}, [BLOCK_VECTORS] = {ZSTD_fast, 21, 7}};

typedef struct {
    store *from;
    const ebm_observer *observer;
    ZSTD_CCtx *compressors[BLOCK_KIND_COUNT];
    writer repeats; /* their dictionary */
    block_set set;  /* of the current input */
    uint32_t input_count, entry_count;
    writer inputs, entries, products, sizes[BLOCK_KIND_COUNT], blocks[BLOCK_KIND_COUNT];
} packer;

/* Leaves the buffer empty if memory runs out. */
static void compress_in_place(buffer *held, ZSTD_CCtx *compressor) {
    size_t room = ZSTD_compressBound(held->size);
    uint8_t *packed = compressor ? malloc(room) : NULL;
    size_t size = packed ? ZSTD_compress2(compressor, packed, room, held->bytes, held->size) : 0;
    free(held->bytes);
    *held = (buffer){packed, ZSTD_isError(size) ? 0 : size};
}

static void compress_with_checksum(buffer *held) {
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (compressor) ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, true);
    compress_in_place(held, compressor);
    ZSTD_freeCCtx(compressor);
}

static ebm_status pack_input(packer *job, int64_t id, ebm_error *error) {
    TRY(observer_check(job->observer, error));
    TRY(job->from->kind->read_blocks(&job->set, job->from, id, error));
    write_integer(&job->inputs, 4, job->set.function_count);
    job->input_count++;
    array_each (each, &job->set.slices) {
        block_round_vectors(&each->blocks[BLOCK_VECTORS], each->number, PACKED_VECTOR_STEP);
        for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) {
            compress_in_place(&each->blocks[kind], job->compressors[kind]);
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
    compress_with_checksum(&contents);
    write_bytes(&file, PACKED_MAGIC, PACKED_MAGIC_SIZE);
    write_integer(&file, 8, contents.size);
    write_bytes(&file, contents.bytes, contents.size);
    file.failed |= table.failed || !contents.size;
    free(contents.bytes);
    for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) move_to(&file, &job->blocks[kind]);
    buffer dictionary = {job->repeats.items, job->repeats.count};
    compress_with_checksum(&dictionary);
    write_bytes(&file, dictionary.bytes, dictionary.size);
    file.failed |= !dictionary.size;
    free(dictionary.bytes);
    return file;
}

static ebm_status make_compressor(packer *job, block_kind kind, ebm_error *error) {
    ZSTD_CCtx *made = job->compressors[kind] = ZSTD_createCCtx();
    if (!made) return fail_memory(error);
    if (!primings[kind].strategy) {
        ZSTD_CCtx_setParameter(made, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        return EBM_OK;
    }
    ZSTD_CCtx_setParameter(made, ZSTD_c_searchLog, SEARCH_LOG);
    ZSTD_CCtx_setParameter(made, ZSTD_c_strategy, (int)primings[kind].strategy);
    ZSTD_CCtx_setParameter(made, ZSTD_c_hashLog, primings[kind].hash_log);
    ZSTD_CCtx_setParameter(made, ZSTD_c_chainLog, primings[kind].hash_log);
    ZSTD_CCtx_setParameter(made, ZSTD_c_minMatch, primings[kind].shortest_match);
    ZSTD_CCtx_setParameter(made, ZSTD_c_windowLog, WINDOW_LOG);
    size_t result = ZSTD_CCtx_loadDictionary(made, job->repeats.items, job->repeats.count);
    return ZSTD_isError(result) ? fail_memory(error) : EBM_OK;
}

ebm_status packed_encode(buffer *out, store *from, const ebm_observer *observer, ebm_error *error) {
    packer job = {.from = from, .observer = observer};
    index_stamp stamp = {0};
    ebm_status status = from->kind->read_stamp(&stamp, from, error);
    if (status == EBM_OK) status = packed_find_repeats(&job.repeats, from, observer, error);
    for (block_kind kind = 0; status == EBM_OK && kind < BLOCK_KIND_COUNT; kind++)
        status = make_compressor(&job, kind, error);
    if (status == EBM_OK) status = store_each_entry(from, pack_entry, &job, error);
    for (block_kind kind = 0; kind < BLOCK_KIND_COUNT; kind++) ZSTD_freeCCtx(job.compressors[kind]);
    if (status == EBM_OK && !job.entry_count) status = fail(error, EBM_INDEX_ERROR, "%s: is empty", from->name);
    writer file = assemble(&job, &stamp);
    if (status == EBM_OK && file.failed) status = fail_memory(error);
    if (status == EBM_OK)
        *out = (buffer){file.items, file.count};
    else
        array_free(&file);
    return status;
}
