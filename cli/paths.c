#include "paths.h"

#include <stdlib.h>
#include <sys/stat.h>

static bool is_file(const char *path, const struct stat *file) {
    struct stat found;
    return path && stat(path, &found) == 0 && found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

int check_output_path(const arguments *given, const char *path) {
    struct stat output;
    if (!path || stat(path, &output) != 0) return EXIT_SUCCESS;
    bool is_input = is_file(given->target.functions, &output) || is_file(given->target.debug_file, &output) ||
                    is_file(given->reference.functions, &output) || is_file(given->reference.debug_file, &output);
    for (size_t i = 0; i < given->operand_count; i++) is_input |= is_file(given->operands[i], &output);
    if (!is_input) return EXIT_SUCCESS;
    report("%s: is an input, so the output needs another name", path);
    return EXIT_USAGE;
}
