/* Opens a binary, a folder, a package or an index as a reference. */
#include "core/reference.h"
#include "core/embed.h"
#include "core/inputs.h"
#include "core/known.h"

/* `label` is NULL for a lone binary. */
static ebm_status add_binary(ebm_reference *reference, const ebm_program *binary, const input_label *label,
                             ebm_context *titled, ebm_error *error) {
    const char *path = binary->source.parts.items[0].name;
    catalog *known = &reference->known;
    char *stem = library_of_path(path);
    arena memory = {0};
    function_set set;
    ebm_status status = stem ? embed_set(&set, titled, binary->analysed, NULL, &memory, error) : fail_memory(error);
    if (status == EBM_OK) status = catalog_add_program(known, binary->analysed, &set, error);
    if (status == EBM_OK)
        status = catalog_add_label(known, known->inputs.count - 1,
                                   label ? label : &(input_label){.library = stem, .file = path}, error);
    if (status == EBM_OK && !array_push(&reference->binaries, (ebm_program *)binary)) status = fail_memory(error);
    arena_free(&memory);
    free(stem);
    return status;
}

static ebm_status take_input(void *user, input *source, const input_label *label, ebm_error *error) {
    ebm_reference *reference = user;
    titled_context titled;
    ebm_program *binary;
    TRY(context_entitle(&titled, reference->context, "reference", error));
    TRY(program_of_input(&binary, &titled.context, source, error));
    ebm_status status = add_binary(reference, binary, label, &titled.context, error);
    if (status != EBM_OK) ebm_program_close(binary);
    return status;
}

static ebm_status load_binaries(ebm_reference *reference, const char *path, const ebm_open_options *options,
                                ebm_error *error) {
    struct stat file;
    bool is_collection = !has_bytes(options) && stat(path, &file) == 0 && S_ISDIR(file.st_mode);
    if (!is_collection) TRY(package_exists(&is_collection, path, options, error));
    if (is_collection) {
        input_walk walk = {reference->context, .visit = take_input, .user = reference};
        if (options) walk.options.open = *options;
        return (reference->collection = strdup(path)) ? inputs_walk(&walk, path, error) : fail_memory(error);
    }
    input source = {0};
    ebm_status status = input_gather(&source, path, options, &reference->context->observer, error);
    if (status == EBM_OK) status = take_input(reference, &source, NULL, error);
    input_free(&source);
    return status;
}

static ebm_status load_path(ebm_reference *reference, const char *path, const ebm_open_options *options,
                            ebm_error *error) {
    bool is_index = !path;
    if (path && !has_bytes(options)) TRY(store_exists(&is_index, path, error));
    if (!is_index) return load_binaries(reference, path, options, error);
    TRY(path ? ebm_index_open(&reference->index, reference->context, path, false, error)
             : known_open(&reference->index, reference->context, error));
    reference->name = "no known code";
    if (!reference->index) return EBM_OK;
    store *kept = reference->index->kept;
    reference->name = kept->name;
    if (options && (options->arch || options->has_base || options->functions || options->debug_file || options->member))
        return fail(error, EBM_BAD_ARGUMENT, "%s: is an index, so it takes no options that describe a binary",
                    kept->name);
    TRY(index_begin(reference->index, STORE_READ, error));
    return store_end(kept, EBM_OK, error);
}

/* From `lent`, or else from `path`. */
static ebm_status open_reference(ebm_reference **out, ebm_context *context, const ebm_program *lent, const char *path,
                                 const ebm_open_options *options, ebm_error *error) {
    ebm_reference *reference = calloc(1, sizeof *reference);
    if (!reference) return fail_memory(error);
    reference->context = context;
    reference->is_lent = lent != NULL;
    ebm_status status =
        lent ? add_binary(reference, lent, NULL, context, error) : load_path(reference, path, options, error);
    if (status == EBM_OK && reference->binaries.count) {
        reference->name =
            reference->collection ? reference->collection : reference->binaries.items[0]->source.parts.items[0].name;
        status = catalog_link_copies(&reference->known, error);
    }
    return hand_over(out, reference, ebm_reference_close, status);
}

ebm_status ebm_reference_open(ebm_reference **out, ebm_context *context, const char *path,
                              const ebm_open_options *options, ebm_error *error) {
    return open_reference(out, context, NULL, path, options, error);
}

ebm_status ebm_reference_open_program(ebm_reference **out, ebm_context *context, const ebm_program *known,
                                      ebm_error *error) {
    return open_reference(out, context, known, NULL, NULL, error);
}

bool ebm_reference_has_labels(const ebm_reference *reference) {
    return reference->index || reference->collection;
}

void ebm_reference_close(ebm_reference *reference) {
    if (!reference) return;
    catalog_free(&reference->known);
    for (size_t i = 0; !reference->is_lent && i < reference->binaries.count; i++)
        ebm_program_close(reference->binaries.items[i]);
    array_free(&reference->binaries);
    free(reference->collection);
    ebm_index_close(reference->index);
    free(reference);
}
