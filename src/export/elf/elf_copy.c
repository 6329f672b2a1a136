/* Writes a copy of the target with the names as its symbols, and the types as DWARF. */
#include "core/output.h"
#include "export/elf/elf_draft.h"
#include "jobs/name/results.h"

/* With those that are added, their numbers stay below the reserved ones. */
enum { MAX_SECTIONS = 65000 };

/* Whoever could read or run the original can do the same with a new copy. It is never set-user-ID. */
static mode_t mode_of_copy(const input *original, bool can_run) {
    struct stat source;
    if (original->from_memory || stat(original->parts.items[0].name, &source) != 0) return DEFFILEMODE;
    return (source.st_mode | S_IRUSR | S_IWUSR) & (can_run ? ACCESSPERMS : DEFFILEMODE);
}

static ebm_status make_draft(elf_draft *draft, named_file *matched) {
    draft_begin(draft, matched);
    if (draft->sections.count > MAX_SECTIONS)
        return fail(matched->load.error, EBM_TOO_LARGE, "has more than the limit of %d sections for a copy",
                    MAX_SECTIONS);
    TRY(draft_add_symbols(draft, matched));
    draft_add_dwarf(draft, matched);
    return draft_finish(draft, matched->load.error);
}

ebm_status ebm_export_elf(const char *path, const ebm_results *results, const ebm_program *target, ebm_error *error) {
    const char *original = target->source.parts.items[0].name;
    const ebm_output output = {path, EBM_OUTPUT_ELF};
    TRY(output_spares_program(output, target, error));
    TRY(output_spares_reference(output, results->reference, error));
    named_file matched;
    elf_draft draft = {0};
    ebm_status status = named_file_open(&matched, results, target, error);
    if (status == EBM_OK) status = make_draft(&draft, &matched);
    if (status == EBM_OK)
        status = output_write(output, draft.bytes.items, draft.bytes.count,
                              mode_of_copy(&target->source, matched.is_elf), error);
    else
        error_prefix(error, original);
    draft_free(&draft);
    named_file_close(&matched);
    return status;
}
