/* Gathers a program's details from each part of its input.
 *
 * An entity of DWARF is found by its address where that is known, and otherwise by its name. So a function in assembly
 * takes its prototype from a caller's declaration, and an object that only declares a library's functions can serve as
 * that library's debug file. */
#include "binary/types/details.h"

#include <string.h>

#include "binary/format/container.h"
#include "binary/types/dwarf.h"

#define AMBIGUOUS (MAP_ABSENT - 1)
enum { MAX_SOURCE_FILE = 1024, MAX_COMMENT = 4096 };

typedef struct {
    type_id *slot, type;
} pending_type;

typedef struct {
    program_details *out;
    const program *analysed;
    map by_address, by_name;     /* a function's number, or a variable's after those */
    map source_files;            /* by the address of libdw's string: a function that has a copy of it */
    bool *is_defined;            /* by function */
    dwarf_sections sections;     /* of the file that is being read */
    ARRAY(pending_type) pending; /* its types, until they are laid out */
} detail_gatherer;

/* A compiler puts a suffix on the clones and pieces that it makes, and only these leave the arguments alone. */
bool keeps_arguments(const char *name) {
    static const char *const harmless[] = {"lto_priv*", "localalias*", "llvm*", "__uniq*", NULL};
    while ((name = strpbrk(name, ".$")))
        if (name++, !is_among(name, harmless) && (*name < '0' || *name > '9')) return false;
    return true;
}

static uint64_t name_key(const char *name, const image_member *member) {
    return hash_bytes(name, strlen(name), member ? member->address : 0);
}

static void note_name(detail_gatherer *job, const char *name, const image_member *member, size_t number) {
    uint64_t key = name_key(name, member);
    map_put(&job->by_name, key, map_get(&job->by_name, key) == MAP_ABSENT ? (uint32_t)number : AMBIGUOUS);
}

static void note_symbol(detail_gatherer *job, const char *name, uint64_t address, size_t number) {
    const image_member *member = image_member_at(&job->analysed->loaded, address);
    map_put(&job->by_address, address, (uint32_t)number);
    note_name(job, name, NULL, number);
    if (member) note_name(job, name, member, number);
}

/* Most programs have no DWARF, so this waits until some is found. */
static bool prepare(detail_gatherer *job) {
    const program *analysed = job->analysed;
    if (job->is_defined) return true;
    for (size_t i = 0; i < analysed->function_count; i++)
        if (analysed->functions[i].name)
            note_symbol(job, analysed->functions[i].name,
                        analysed->functions[i].entry & ~cpu_mode_mask(analysed->loaded.cpu), i);
    for (size_t i = 0; i < job->out->variables.count; i++)
        note_symbol(job, job->out->variables.items[i].name, job->out->variables.items[i].place + analysed->loaded.base,
                    analysed->function_count + i);
    job->is_defined = calloc(analysed->function_count + 1, sizeof *job->is_defined);
    return job->is_defined && !job->by_address.failed && !job->by_name.failed;
}

static const char *source_file_of(detail_gatherer *job, dwarf_entity *entity, uint32_t number) {
    const char *path = dwarf_decl_file(&entity->die);
    if (!path || !*path || strnlen(path, MAX_SOURCE_FILE) == MAX_SOURCE_FILE) return NULL;
    uint32_t holder = map_get(&job->source_files, (uintptr_t)path);
    const char *copy = holder == MAP_ABSENT ? NULL : job->out->functions.items[holder].source_file;
    if (copy && strcmp(copy, path) == 0) return copy;
    map_put(&job->source_files, (uintptr_t)path, number);
    return arena_string(&job->out->memory, path);
}

static void take_function(detail_gatherer *job, dwarf_reading *from, dwarf_entity *entity, uint32_t number) {
    function_details *details = &job->out->functions.items[number];
    const char *name = job->analysed->functions[number].name;
    bool defines = entity->has_address && (job->sections.has_addresses || job->sections.member);
    /* A linker leaves the functions that it drops at address 0, and those that it folds at one address. */
    bool is_namesake = entity->name && strcmp(entity->name, name) == 0;
    if (defines ? !is_namesake && (job->is_defined[number] || !entity->address) : details->type != NO_TYPE) return;
    job->is_defined[number] |= defines;
    if (defines) details->source_file = source_file_of(job, entity, number);
    type_id type = keeps_arguments(name) ? dwarf_type_of(from, entity) : NO_TYPE;
    /* A declaration must not give a C or C++ definition the prototype that it was denied. */
    if (type || (defines && dwarf_language_of(&entity->die) != LANGUAGE_OTHER)) {
        array_push(&job->pending, (pending_type){&details->type, type});
        details->type = C_VOID;
    }
}

static void take_entity(dwarf_reading *from, dwarf_entity *entity) {
    detail_gatherer *job = from->user;
    size_t function_count = job->analysed->function_count;
    uint64_t mask = entity->is_function ? cpu_mode_mask(job->analysed->loaded.cpu) : 0;
    uint32_t number = MAP_ABSENT;
    if (entity->has_address && job->sections.has_addresses)
        number = map_get(&job->by_address, entity->address & ~mask);
    else if (entity->name)
        number = map_get(&job->by_name, name_key(entity->name, entity->has_address ? job->sections.member : NULL));
    if (number >= AMBIGUOUS || entity->is_function != (number < function_count)) return;
    if (entity->is_function)
        take_function(job, from, entity, number);
    else if (entity->address || !job->sections.has_addresses)
        array_push(&job->pending, (pending_type){&job->out->variables.items[number - function_count].type,
                                                 dwarf_type_of(from, entity)});
}

/* C_VOID stays as the mark of a function that has no prototype and needs none. */
static void import_pending(detail_gatherer *job, const type_table *from) {
    type_importer importer = {.to = &job->out->types, .from = from};
    array_each (each, &job->pending) *each->slot = MAX(type_import(&importer, each->type), C_VOID);
    job->pending.count = 0;
    type_importer_free(&importer);
}

static ebm_status read_sections(detail_gatherer *job, ebm_error *error) {
    if (!prepare(job)) return fail_memory(error);
    dwarf_reading reading = {.visit = take_entity, .user = job};
    c_abi abi = job->out->types.abi;
    if (!cpu_equal(abi.cpu, job->sections.cpu) || abi.convention != job->sections.convention)
        abi = (c_abi){job->sections.cpu, job->sections.convention, false};
    types_begin(&reading.types, abi);
    ebm_status status = dwarf_read(&reading, &job->sections, error);
    if (status == EBM_OK) import_pending(job, &reading.types);
    types_free(&reading.types);
    return status;
}

static ebm_status read_file(detail_gatherer *job, reader file, const image_member *member, ebm_error *error) {
    const container *kind = container_find(file);
    if (!kind || !kind->find_dwarf || !memmem(file.bytes, file.size, "debug_info", strlen("debug_info"))) return EBM_OK;
    image scratch = {.cpu = job->analysed->loaded.cpu};
    loader load = {.out = &scratch, .source = &(input){.slice = 0}};
    loader_allow(&load, file.size);
    job->sections = (dwarf_sections){.member = member};
    ebm_status status = kind->find_dwarf(&load, &job->sections, file);
    if (status == EBM_NO_MEMORY || loader_check(&load) == EBM_NO_MEMORY)
        status = fail_memory(error);
    else
        status = status == EBM_OK && job->sections.contents[DWARF_INFO].size ? read_sections(job, error) : EBM_OK;
    loader_free(&load);
    image_free(&scratch);
    return status;
}

static ebm_status read_dwarf(detail_gatherer *job, const input *source, const ebm_observer *observer,
                             ebm_error *error) {
    const image *loaded = &job->analysed->loaded;
    array_each (member, &loaded->members) {
        TRY(observer_check(observer, error));
        TRY(read_file(job, member->contents, member, error));
    }
    array_each (part, &source->parts)
        if (part->role == PART_DEBUG_FILE || (part->role == PART_FILE && !loaded->members.count))
            TRY(read_file(job, (reader){.bytes = part->contents.bytes, .size = part->contents.size}, NULL, error));
    return EBM_OK;
}

/* A row counts only if its function has its name. The analyst's prototype wins over the compiler's. */
static ebm_status read_list(detail_gatherer *job, ebm_error *error) {
    const image *loaded = &job->analysed->loaded;
    type_table parsed;
    types_begin(&parsed, job->out->types.abi);
    for (size_t i = 0; i < job->analysed->function_count; i++) {
        const program_function *function = &job->analysed->functions[i];
        function_details *details = &job->out->functions.items[i];
        uint64_t address = function->entry & ~cpu_mode_mask(loaded->cpu);
        for (size_t j = array_lower_bound(&loaded->listed, address); j < loaded->listed.count; j++) {
            const image_listed *row = &loaded->listed.items[j];
            if (row->address != address) break;
            if (!function->name || (row->name ? strcmp(row->name, function->name) != 0 : !row->is_confirmed)) continue;
            if (row->comment)
                details->comment = arena_text(&job->out->memory, row->comment, strnlen(row->comment, MAX_COMMENT));
            if (!row->prototype || strlen(row->prototype) >= MAX_DECLARATION) continue;
            details->prototype = row->prototype;
            array_push(&job->pending, (pending_type){&details->type, type_parse(&parsed, row->prototype)});
        }
    }
    bool failed = types_failed(&parsed);
    import_pending(job, &parsed);
    types_free(&parsed);
    return failed ? fail_memory(error) : EBM_OK;
}

static void list_variables(program_details *out, const image *loaded) {
    array_each (each, &loaded->variables) {
        variable_details variable = {.place = each->address - loaded->base, each->size, each->name};
        content_describe(&variable, loaded, each->address);
        if (variable.place < UINT32_MAX) array_push(&out->variables, variable);
    }
}

ebm_status details_read(program_details *out, const program *analysed, const input *source,
                        const ebm_observer *observer, ebm_error *error) {
    *out = (program_details){0};
    types_begin(&out->types, abi_of(&analysed->loaded));
    list_variables(out, &analysed->loaded);
    if (!array_resize(&out->functions, analysed->function_count) || types_failed(&out->types))
        return fail_memory(error);
    array_each (each, &out->functions) *each = (function_details){0};
    detail_gatherer job = {.out = out, .analysed = analysed};
    ebm_status status = read_dwarf(&job, source, observer, error);
    if (status == EBM_OK && analysed->loaded.listed.count) status = read_list(&job, error);
    array_each (each, &out->functions) each->type = each->type == C_VOID ? NO_TYPE : each->type;
    array_each (each, &out->variables) each->type = each->type == C_VOID ? NO_TYPE : each->type;
    if (types_failed(&out->types) || out->variables.failed || out->memory.failed || job.pending.failed ||
        job.source_files.failed)
        status = fail_memory(error);
    map_free(&job.by_address);
    map_free(&job.by_name);
    map_free(&job.source_files);
    free(job.is_defined);
    array_free(&job.pending);
    return status;
}

void details_free(program_details *details) {
    types_free(&details->types);
    array_free(&details->functions);
    array_free(&details->variables);
    arena_free(&details->memory);
}
