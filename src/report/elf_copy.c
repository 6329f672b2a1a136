#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "api/objects.h"
#include "report/elf_draft.h"
#include "report/output.h"

/* With those that are added, their numbers stay below the reserved ones. */
enum { MAX_SECTIONS = 65000 };

/* Whoever could read or run the original can do the same with the copy, within the umask. It is never set-user-ID. */
static ebm_status copy_permissions(const char *path, const char *original, bool can_run, ebm_error *error) {
    struct stat made, source;
    if (stat(original, &source) != 0 || stat(path, &made) != 0) return EBM_OK;
    mode_t allowed = made.st_mode | (can_run ? (made.st_mode & (S_IRUSR | S_IRGRP | S_IROTH)) >> 2 : 0);
    mode_t mode = allowed & (source.st_mode | S_IRUSR | S_IWUSR) & ACCESSPERMS;
    /* A file system with no permissions, such as FAT, refuses. */
    if (mode == (made.st_mode & ACCESSPERMS) || chmod(path, mode) == 0 || errno == EPERM) return EBM_OK;
    return fail(error, EBM_IO_ERROR, "%s", strerror(errno));
}

static ebm_status make_draft(elf_draft *draft, subject *matched) {
    draft_begin(draft, matched);
    if (draft->sections.count > MAX_SECTIONS)
        return fail(matched->load.error, EBM_TOO_LARGE, "has more than the limit of %d sections for a copy",
                    MAX_SECTIONS);
    TRY(draft_add_symbols(draft, matched));
    return draft_finish(draft, matched->load.error);
}

ebm_status ebm_export_elf(const char *path, const ebm_results *results, const ebm_program *target, ebm_error *error) {
    const char *original = target->source.parts.items[0].name, *blamed = original;
    TRY(output_check(path, target, error));
    subject matched;
    elf_draft draft = {0};
    ebm_status status = subject_open(&matched, results, target, error);
    if (status == EBM_OK) status = make_draft(&draft, &matched);
    if (status == EBM_OK) {
        blamed = path;
        status = file_write(path, draft.bytes.items, draft.bytes.count, error);
    }
    if (status == EBM_OK) status = copy_permissions(path, original, matched.is_elf, error);
    if (status != EBM_OK) error_prefix(error, blamed);
    draft_free(&draft);
    subject_close(&matched);
    return status;
}
