#ifndef EBM_REPORT_OUTPUT_H
#define EBM_REPORT_OUTPUT_H

#include "ebm.h"

/* Fails if `path` is, under any name, a file that the program was read from. The error names it. */
ebm_status output_check(const char *path, const ebm_program *opened, ebm_error *error);

#endif
