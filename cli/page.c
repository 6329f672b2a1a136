#include "page.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paths.h"

static bool lies_under(const char *real_path, const char *folder) {
    char *real_folder = folder ? realpath(folder, NULL) : NULL;
    size_t length = real_folder ? strlen(real_folder) : 0;
    bool is_under = length && strncmp(real_path, real_folder, length) == 0 && (real_path[length] == '/' || length == 1);
    free(real_folder);
    return is_under;
}

static bool is_our_page(const char *path) {
    char start[256] = "";
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    size_t size = fread(start, 1, sizeof start - 1, file);
    fclose(file);
    return size && strstr(start, "<meta name=\"generator\" content=\"ebm\">");
}

/* All that a folder holds is input, even what is not a binary: unpacked firmware has web pages of its own. */
static bool is_in_input_folder(const arguments *given, const char *path) {
    char *real_path = realpath(path, NULL);
    bool is_inside = real_path && lies_under(real_path, given->model);
    for (size_t i = 0; real_path && i < given->operand_count; i++)
        is_inside |= lies_under(real_path, given->operands[i]);
    free(real_path);
    return is_inside && !is_our_page(path);
}

/* NULL if there is none. */
static const char *obstacle(const char *path) {
    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode)) return "exists and is not a regular file";
    if (!exists && (errno != ENOENT || !*path)) return strerror(errno);
    char *copy = need(strdup(path));
    const char *cause = access(dirname(copy), W_OK | X_OK) == 0 ? NULL : strerror(errno);
    free(copy);
    return cause;
}

int check_page_path(const arguments *given, const char *path) {
    if (!path) return EXIT_SUCCESS;
    if (check_output_path(given, path) != EXIT_SUCCESS) return EXIT_USAGE;
    const char *cause = obstacle(path);
    if (cause) {
        report("%s: %s", path, cause);
        return EXIT_FAILURE;
    }
    if (!is_in_input_folder(given, path)) return EXIT_SUCCESS;
    report("%s: is in an input folder, so the page needs another name", path);
    return EXIT_USAGE;
}
