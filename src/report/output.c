#include "report/output.h"

#include <sys/stat.h>

#include "api/objects.h"

ebm_status output_check(const char *path, const ebm_program *opened, ebm_error *error) {
    struct stat output, part;
    if (stat(path, &output) != 0) return EBM_OK;
    array_each (each, &opened->source.parts)
        if (stat(each->name, &part) == 0 && part.st_dev == output.st_dev && part.st_ino == output.st_ino)
            return fail(error, EBM_BAD_ARGUMENT, "%s: is an input, so the output needs another name", path);
    return EBM_OK;
}
