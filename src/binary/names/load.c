/* Loads the file of an input, and then each source of names. */
#include "binary/names/load.h"

#include "binary/format/container.h"
#include "binary/guess/guess.h"
#include "binary/names/sources.h"

typedef struct {
    const char *title;
    ebm_status (*read)(loader *load);
} name_source;

static const name_source name_sources[] = {
    {"its MiniDebugInfo", read_mini_debug_info},
    {"its export trie", read_export_trie},
    {"its table of Objective-C classes", read_objc_methods},
    {"its table of Go functions", read_go_functions},
    {"its kallsyms table", read_kallsyms},
};

/* The code can be read without these names. So each source gets an allowance of its own, and one that fails is taken
 * back whole. */
static ebm_status read_names(loader *load, const name_source *source, size_t file_size) {
    const loader before = *load;
    const uint64_t global_pointer = load->out->global_pointer;
    ebm_error cause;
    load->error = &cause;
    loader_allow(load, file_size);
    ebm_status status = source->read(load), limits = loader_check(load);
    if (limits != EBM_OK) status = limits;
    load->error = before.error;
    /* What a source has left pays for merging its names. */
    bool has_added = status == EBM_OK && load->claims.count > before.claims.count;
    load->allowance = before.allowance + (has_added ? load->allowance : 0);
    load->exhausted = false;
    if (status == EBM_OK) return EBM_OK;
    if (status == EBM_NO_MEMORY) return fail_memory(load->error);
    load->claims.count = before.claims.count;
    load->mappings.count = before.mappings.count;
    load->out->global_pointer = global_pointer;
    observer_notice(load->observer, "%s: ignored %s, which %s", load->part_name, source->title, cause.message);
    return EBM_OK;
}

static ebm_status load_file(loader *load, reader file) {
    const input *source = load->source;
    cpu_kind cpu;
    if (source->arch[0] && !cpu_from_name(&cpu, source->arch))
        return fail(load->error, EBM_BAD_ARGUMENT, "--arch %s is not one of: %s", source->arch, ebm_cpu_names());
    TRY(container_load(load, file));
    if (source->has_base && load->out->format != raw_container.name && source->base != load->out->base)
        observer_notice(load->observer, "%s: ignored --base, as the file gives its own addresses", load->part_name);
    TRY(loader_check(load));
    if (load->out->is_headless) TRY(guess_layout(load, read_kernel_base));
    for (size_t i = 0; !load->out->members.count && i < COUNT_OF(name_sources); i++)
        TRY(read_names(load, &name_sources[i], file.size));
    return EBM_OK;
}

static ebm_status read_debug_file(loader *load, reader file) {
    const container *kind = container_find(file);
    if (!is_pdb(file) && (!kind || !kind->read_debug_file)) {
        const char *refusal = refusal_for(file);
        return refuse(load, "%s", refusal ? refusal : "is not an ELF, PE, PDB or Mach-O debug file");
    }
    size_t known = load->claims.count;
    TRY(is_pdb(file) ? read_pdb(load, file) : kind->read_debug_file(load, file));
    TRY(loader_check(load));
    return load->claims.count > known ? EBM_OK : refuse(load, "has no function symbols");
}

/* An object adds no names. Its DWARF declares the file's functions, and binary/types reads that. */
static ebm_status check_declarations(loader *load, reader file) {
    dwarf_sections sections = {0};
    TRY(elf_find_dwarf(load, &sections, file));
    return sections.contents[DWARF_INFO].size ? EBM_OK : refuse(load, "is an object with no DWARF; compile it with -g");
}

static ebm_status load_part(loader *load, const input_part *part) {
    reader contents = {.bytes = part->contents.bytes, .size = part->contents.size};
    if (part->role == PART_FILE) return load_file(load, contents);
    if (part->role == PART_THIN_MEMBER || !loader_takes(load, EXTRA_SYMBOLS)) return EBM_OK;
    if (part->role == PART_DEBUG_FILE && elf_object_container.recognizes(contents))
        return check_declarations(load, contents);
    if (load->out->members.count) return refuse(load, "can describe only a linked file, not an object or an archive");
    return part->role == PART_DEBUG_FILE ? read_debug_file(load, contents) : read_function_list(load, contents);
}

ebm_status image_load(image *out, const input *source, const ebm_observer *observer, ebm_error *error) {
    *out = (image){0};
    loader load = {.out = out, .source = source, .observer = observer, .error = error};
    loader_allow(&load, input_size(source));
    ebm_status status = EBM_OK;
    for (size_t i = 0; status == EBM_OK && i < source->parts.count; i++) {
        load.part_name = source->parts.items[i].name;
        status = load_part(&load, &source->parts.items[i]);
    }
    if (status == EBM_OK) {
        load.part_name = source->parts.items[0].name;
        status = loader_finish(&load);
    }
    /* What could not be read for lack of memory looks damaged. */
    if (load.out_of_memory) status = fail_memory(error);
    for (size_t i = 0; status == EBM_OK && i < load.doubts.count; i++)
        observer_notice(observer, "%s: %s", load.part_name, load.doubts.items[i]);
    loader_free(&load);
    if (status == EBM_OK) return status;
    error_prefix(error, load.part_name);
    image_free(out);
    return status;
}
