#ifndef EBM_CLI_PATHS_H
#define EBM_CLI_PATHS_H

#include "cli.h"

/* Refuses an output that is, under any name, an operand or a file that a flag names. `path` may be NULL. Returns an
 * exit status. */
int check_output_path(const arguments *given, const char *path);

#endif
