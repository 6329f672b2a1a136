/* Writes an index as a packed one. */
#include "core/index.h"
#include "core/output.h"
#include "search/index/packed.h"

ebm_status ebm_index_pack(ebm_index *index, const char *path, ebm_error *error) {
    const ebm_output output = {path, EBM_OUTPUT_PACKED_INDEX};
    ebm_context *context = index->context;
    TRY(ebm_outputs_check(context, &output, 1, (const char *const[]){index->kept->name}, 1, error));
    buffer packed = {0};
    TRY(index_begin(index, STORE_READ, error));
    ebm_status status = packed_encode(&packed, index->kept, &context->observer, error);
    status = store_end(index->kept, status, error);
    /* A copy of a private index is private too. */
    mode_t mode = index->kept->file ? (index->kept->file->st_mode | S_IWUSR) & DEFFILEMODE : DEFFILEMODE;
    if (status == EBM_OK) status = output_write(output, packed.bytes, packed.size, mode, error);
    free(packed.bytes);
    return status;
}
