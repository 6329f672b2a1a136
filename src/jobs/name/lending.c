/* Gives hits their prototypes, source files and comments, with types that are laid out for the target. */
#include "jobs/name/lending.h"

#include <string.h>

#include "binary/format/clone_suffix.h"
#include "search/index/stored_details.h"

ebm_status lender_of(lender **out, lending *job, size_t input_number, ebm_error *error) {
    const ebm_reference *reference = job->results->reference;
    const catalog *known = job->results->known;
    lender *found = *out = &job->lenders[input_number];
    if (found->is_loaded) return EBM_OK;
    found->is_loaded = true;
    found->importer = (type_importer){.to = &job->results->types, .from = &found->details.types};
    bool is_target = input_number == known->inputs.count;
    if (job->kept && !is_target)
        return details_load(&found->details, job->kept, known->inputs.items[input_number].id,
                            known->inputs.items[input_number].function_count, error);
    const ebm_program *binary = is_target ? job->target : reference->binaries.items[input_number];
    return details_read(&found->details, binary->analysed, &binary->source, &reference->context->observer, error);
}

/* Fills in what the hit still lacks. */
static ebm_status borrow(lending *job, size_t function, size_t input_number, size_t number, ebm_error *error) {
    ebm_results *results = job->results;
    ebm_hit *hit = &results->hits.items[results->starts[function]].shown;
    lender *from;
    TRY(lender_of(&from, job, input_number, error));
    if (number >= from->details.functions.count) return EBM_OK;
    const function_details *details = &from->details.functions.items[number];
    if (!hit->source_file) hit->source_file = arena_string(&results->memory, details->source_file);
    if (!hit->comment) hit->comment = arena_string(&results->memory, details->comment);
    if (hit->prototype || results->prototypes[function]) return EBM_OK;
    hit->prototype = arena_string(&results->memory, details->prototype);
    results->prototypes[function] = type_import(&from->importer, details->type);
    return EBM_OK;
}

static bool are_one_release(const catalog *known, size_t first, size_t second) {
    const input_label *a = catalog_label(known, first), *b = catalog_label(known, second);
    return strcmp(a->library, b->library) == 0 &&
           strcmp(a->version ? a->version : "", b->version ? b->version : "") == 0;
}

/* The build that was matched comes first. Another of the same release may have the DWARF that it lacks. */
static ebm_status borrow_from_copies(lending *job, size_t function, uint32_t matched, ebm_error *error) {
    const catalog *known = job->results->known;
    const function_symbol *symbols = known->symbols.items;
    size_t owner = catalog_input_of(known, matched);
    TRY(borrow(job, function, owner, symbols[matched].number, error));
    uint32_t earliest = known->earliest_copy[matched], copy = earliest;
    do {
        size_t other = catalog_input_of(known, copy);
        if (other != owner && are_one_release(known, owner, other) && symbols[copy].name &&
            strcmp(symbols[copy].name, symbols[matched].name) == 0)
            TRY(borrow(job, function, other, symbols[copy].number, error));
    } while ((copy = known->next_copy[copy]) != 0);
    /* The name of a copy that was not read is not at hand, and a clone's would be another. */
    if (clone_suffix_find(symbols[matched].name).kind != SUFFIX_NONE) return EBM_OK;
    for (size_t i = array_lower_bound(&known->absent, earliest); i < known->absent.count; i++) {
        const absent_copy *absent = &known->absent.items[i];
        if (absent->earliest != earliest) break;
        if (are_one_release(known, owner, absent->input_number))
            TRY(borrow(job, function, absent->input_number, absent->number, error));
    }
    return EBM_OK;
}

static ebm_status borrow_for(lending *job, size_t function, ebm_error *error) {
    const found_hit *hit = (const found_hit *)ebm_results_hit(job->results, function, 0);
    const catalog *known = job->results->known;
    if (!hit) return EBM_OK;
    if (hit->shown.origin == EBM_ORIGIN_FILE) TRY(borrow(job, function, known->inputs.count, function, error));
    /* A name that the file states may be that of a clone of the known function. */
    const char *own = job->target->analysed->functions[function].name;
    if (hit->known == NO_KNOWN ||
        (own && !keeps_arguments(own) && keeps_arguments(known->symbols.items[hit->known].name)))
        return EBM_OK;
    return borrow_from_copies(job, function, hit->known, error);
}

const char *results_identifier(char room[MAX_IDENTIFIER + 1], const char *name) {
    char stem[MAX_IDENTIFIER + 1];
    size_t length = MIN(strcspn(name, ".$@"), MAX_IDENTIFIER);
    memcpy(stem, name, length);
    stem[length] = '\0';
    return identifier_of(room, length ? stem : name);
}

static const char *declaration_of(ebm_results *results, type_id *type, const char *name) {
    char room[MAX_DECLARATION], identifier[MAX_IDENTIFIER + 1];
    const char *text = *type ? type_spell(room, &results->types, *type, results_identifier(identifier, name)) : NULL;
    if (!text) *type = NO_TYPE;
    return arena_string(&results->memory, text);
}

static void spell_all(ebm_results *results) {
    for (size_t i = 0; i < results->function_count; i++) {
        ebm_hit *hit = (ebm_hit *)ebm_results_hit(results, i, 0);
        if (hit && !hit->prototype) hit->prototype = declaration_of(results, &results->prototypes[i], hit->name);
    }
    for (size_t i = 0; i < results->variables.count; i++) {
        found_variable *each = &results->variables.items[i];
        const type_node *type = type_at(&results->types, each->type);
        uint64_t room = i + 1 < results->variables.count ? each[1].address - each->address : UINT64_MAX;
        if (!type->alignment || !type->size || type->size > MIN(room, each->room)) each->type = NO_TYPE;
        if (each->type) each->shown.size = type->size;
        if (each->shown.size > MIN(room, each->room)) each->shown.size = 0;
        each->shown.declaration = declaration_of(results, &each->type, each->shown.name);
    }
}

static ebm_status lend_all(lending *job, ebm_error *error) {
    ebm_results *results = job->results;
    for (size_t i = 0; i < results->function_count; i++) TRY(borrow_for(job, i, error));
    TRY(variables_name(job, error));
    types_lay_out(&results->types);
    if (!types_failed(&results->types)) spell_all(results);
    return types_failed(&results->types) || results->memory.failed ? fail_memory(error) : EBM_OK;
}

ebm_status results_add_details(ebm_results *results, const ebm_program *target, float min_confidence, store *kept,
                               ebm_error *error) {
    size_t count = results->known->inputs.count + 1;
    lending job = {results, target, min_confidence, kept, arena_new(&results->memory, count, sizeof *job.lenders)};
    results->prototypes = arena_new(&results->memory, results->function_count, sizeof *results->prototypes);
    types_begin(&results->types, abi_of(&target->analysed->loaded));
    if (results->memory.failed || types_failed(&results->types)) return fail_memory(error);
    ebm_status status = lend_all(&job, error);
    for (size_t i = 0; i < count; i++) {
        type_importer_free(&job.lenders[i].importer);
        details_free(&job.lenders[i].details);
    }
    return status;
}

const ebm_variable *ebm_results_variable(const ebm_results *results, size_t number) {
    return number < results->variables.count ? &results->variables.items[number].shown : NULL;
}
