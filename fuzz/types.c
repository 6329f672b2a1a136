/* Types. The input is read as a binary with DWARF, as an index's details, and as an analyst's prototype. What comes of
 * it is copied to two ABIs, laid out and written as a header. */
#include <string.h>

#include "binary/names/load.h"
#include "export/header/header.h"
#include "jobs/name/results.h"
#include "search/index/stored_details.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void use_types(const type_table *from) {
    const c_abi abis[] = {from->abi, {.cpu = CORTEX_M, .convention = CONVENTION_WINDOWS}};
    for (size_t i = 0; i < COUNT_OF(abis); i++) {
        ebm_results results = {0};
        header_text text = {0};
        types_begin(&results.types, abis[i]);
        type_importer importer = {.to = &results.types, .from = from};
        for (type_id id = 0; id < from->nodes.count; id++) type_import(&importer, id);
        types_lay_out(&results.types);
        if (header_of_types(&text, &results, NULL) != EBM_OK) abort();
        array_free(&text);
        type_importer_free(&importer);
        types_free(&results.types);
    }
}

static bool decodes(reader from, size_t function_count) {
    program_details details = {0};
    bool is_sound = details_decode(&details, from, function_count, NULL) == EBM_OK;
    if (is_sound) use_types(&details.types);
    details_free(&details);
    return is_sound;
}

/* Whatever is stored must read back. */
static void read_binary(const input *source) {
    program_function functions[SLICE_FUNCTIONS];
    program analysed = {.functions = functions};
    if (image_load(&analysed.loaded, source, NULL, NULL) != EBM_OK) return;
    array_each (start, &analysed.loaded.starts)
        if (analysed.function_count < SLICE_FUNCTIONS)
            functions[analysed.function_count++] = (program_function){.entry = start->address, .name = start->name};
    program_details details;
    block_set set = {.function_count = analysed.function_count};
    if (details_read(&details, &analysed, source, NULL, NULL) != EBM_OK) abort();
    if (set.function_count && array_push(&set.slices, (slice){0}) && details_store(&set, &details, NULL) == EBM_OK &&
        !decodes(block_details(&set.slices.items->blocks[BLOCK_DETAILS], 0), set.function_count))
        abort();
    blocks_free(&set);
    details_free(&details);
    image_free(&analysed.loaded);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char name[] = "file", text[256] = "";
    input_part part = {PART_FILE, name, {(uint8_t *)bytes, size}};
    read_binary(&(input){.parts = {.items = &part, .count = 1}, .arch = "x86_64", .has_base = true});
    decodes((reader){.bytes = bytes, .size = size}, size % 8);
    type_table parsed;
    types_begin(&parsed, (c_abi){.cpu = CORTEX_M});
    if (type_parse(&parsed, memcpy(text, bytes, MIN(size, sizeof text - 1)))) use_types(&parsed);
    types_free(&parsed);
    return 0;
}
