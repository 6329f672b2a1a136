/* Opens a program, and lends its functions. */
#include <stdio.h>

#include "core/containers.h"
#include "core/debug_file.h"
#include "core/index.h"
#include "core/program.h"

ebm_status input_take_options(input *source, const char *name, const ebm_open_options *options, ebm_error *error) {
    const ebm_open_options chosen = options ? *options : (ebm_open_options){0};
    if (chosen.arch && snprintf(source->arch, sizeof source->arch, "%s", chosen.arch) >= (int)sizeof source->arch)
        return fail(error, EBM_BAD_ARGUMENT, "%s: no CPU is called %s", name, chosen.arch);
    source->has_base = chosen.has_base;
    source->base = chosen.has_base ? chosen.base : 0;
    return EBM_OK;
}

static ebm_status attach_names(input *source, const ebm_open_options *options, ebm_error *error) {
    if (options && options->debug_file) TRY(input_attach(source, PART_DEBUG_FILE, options->debug_file, error));
    if (options && options->functions) TRY(input_attach(source, PART_FUNCTION_LIST, options->functions, error));
    return EBM_OK;
}

ebm_status input_gather(input *source, const char *path, const ebm_open_options *options, const ebm_observer *observer,
                        ebm_error *error) {
    TRY(input_take_options(source, path, options, error));
    bool is_index = false, is_lent = has_bytes(options);
    if (!is_lent) TRY(store_exists(&is_index, path, error));
    if (is_index) return fail(error, EBM_BAD_INPUT, "%s: is a database, not a binary", path);
    TRY(is_lent ? input_copy_bytes(source, options->bytes, options->size, path, error)
                : input_read(source, path, observer, error));
    TRY(input_unpack(source, options ? options->member : NULL, observer, error));
    /* Places beside a member do not exist. */
    if (!is_lent && !source->container_length && (!options || !options->debug_file))
        TRY(debug_file_attach(source, SYSTEM_DEBUG_FOLDER, observer, error));
    return attach_names(source, options, error);
}

static ebm_function publish(const program_function *function) {
    return (ebm_function){
        .address = function->address,
        .size = function->size,
        .name = function->name,
        .member = function->member,
        .sentence = function->sentence,
        .block_count = function->profile.block_count,
        .string_count = function->string_count,
        .import_count = function->import_count,
        .constant_count = function->constant_count,
        .callee_count = function->profile.callee_count,
        .strings = function->strings,
        .imports = function->imports,
        .constants = function->constants,
        .callees = function->profile.callees,
    };
}

/* `wanted` may be NULL. */
static ebm_status load(ebm_program *opened, ebm_context *context, const char *wanted, ebm_error *error) {
    program *analysed = NULL;
    TRY(context_analyse_around(&analysed, context, &opened->source,
                               wanted ? &(program_focus){wanted, start_find} : NULL, error));
    opened->analysed = analysed;
    opened->functions = calloc(analysed->function_count + 1, sizeof *opened->functions);
    if (!opened->functions) return fail_memory(error);
    for (size_t i = 0; i < analysed->function_count; i++) opened->functions[i] = publish(&analysed->functions[i]);
    return EBM_OK;
}

static ebm_status take_input(ebm_program **out, ebm_context *context, input *source, const char *wanted,
                             ebm_error *error) {
    ebm_program *opened = calloc(1, sizeof *opened);
    if (!opened) return fail_memory(error);
    opened->source = *source;
    *source = (input){0};
    ebm_status status = load(opened, context, wanted, error);
    return hand_over(out, opened, ebm_program_close, status);
}

ebm_status program_of_input(ebm_program **out, ebm_context *context, input *source, ebm_error *error) {
    return take_input(out, context, source, NULL, error);
}

ebm_status ebm_program_open_around(ebm_program **out, ebm_context *context, const char *path, const char *wanted,
                                   const ebm_open_options *options, ebm_error *error) {
    input source = {0};
    ebm_status status = input_gather(&source, path, options, &context->observer, error);
    if (status == EBM_OK) status = take_input(out, context, &source, wanted, error);
    input_free(&source);
    return status;
}

ebm_status ebm_program_open(ebm_program **out, ebm_context *context, const char *path, const ebm_open_options *options,
                            ebm_error *error) {
    return ebm_program_open_around(out, context, path, NULL, options, error);
}

ebm_status ebm_program_open_memory(ebm_program **out, ebm_context *context, const void *bytes, size_t size,
                                   const char *name, const ebm_open_options *options, ebm_error *error) {
    ebm_open_options lent = options ? *options : (ebm_open_options){0};
    lent.bytes = bytes ? bytes : "";
    lent.size = size;
    return ebm_program_open(out, context, name, &lent, error);
}

void ebm_program_close(ebm_program *opened) {
    if (!opened) return;
    if (opened->analysed) program_free(opened->analysed);
    input_free(&opened->source);
    free(opened->functions);
    free(opened);
}

size_t ebm_program_function_count(const ebm_program *opened) {
    return opened->analysed->function_count;
}

const ebm_function *ebm_program_function(const ebm_program *opened, size_t function) {
    return function < opened->analysed->function_count ? &opened->functions[function] : NULL;
}

uint64_t ebm_program_code_size(const ebm_program *opened) {
    return opened->analysed->code_size;
}

uint64_t ebm_program_unclaimed_size(const ebm_program *opened) {
    return opened->analysed->unclaimed_size;
}

ebm_status ebm_program_disassemble(const ebm_program *opened, size_t function,
                                   void (*visit)(void *user, const ebm_instruction *instruction), void *user,
                                   ebm_error *error) {
    if (function >= opened->analysed->function_count)
        return fail(error, EBM_BAD_ARGUMENT, "%s: has no function number %zu", opened->source.parts.items[0].name,
                    function);
    arena memory = {0};
    listing_line *lines = NULL;
    size_t count = 0;
    ebm_status status = program_list(&lines, &count, opened->analysed, function, &memory, error);
    for (size_t i = 0; status == EBM_OK && i < count; i++)
        visit(user, &(ebm_instruction){lines[i].address, lines[i].starts_block, lines[i].text, lines[i].note});
    arena_free(&memory);
    return status;
}
