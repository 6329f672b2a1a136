/* What the commands that take --html share. */
#ifndef EBM_CLI_PAGE_H
#define EBM_CLI_PAGE_H

#include "cli.h"

/* For a command's own flags, given the offset of a `const char *`. */
#define HTML_FLAG(offset)                                                                                              \
    { "html", "FILE", &text_value, (offset), "also write the results as a self-contained web page", 0 }

/* Refuses, before any slow work, a page that could not be written or that would replace an input. `path` may be NULL.
 * Returns an exit status. */
int check_page_path(const arguments *given, const char *path);

#endif
