/* Turns files into labelled inputs. */
#include "core/inputs.h"

#include <string.h>

#include "binary/names/load.h"

const char *base_name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *library_of_path(const char *path) {
    const char *name = base_name_of(path), *end = strstr(name, ".so.");
    if (!end) end = strrchr(name, '.');
    return end && end != name ? strndup(name, (size_t)(end - name)) : strdup(name);
}

ebm_status input_lend(const input_walk *walk, input *source, input_label label, ebm_error *error) {
    char *stem = library_of_path(label.file);
    if (!stem) return fail_memory(error);
    if (walk->options.library) label.library = walk->options.library;
    if (walk->options.version) label.version = walk->options.version;
    if (walk->options.cpe) label.cpe = walk->options.cpe;
    if (walk->options.purl) label.purl = walk->options.purl;
    if (!label.library) label.library = stem;
    ebm_status status = walk->visit(walk->user, source, &label, error);
    free(stem);
    return status;
}

static ebm_status visit_file(void *user, const char *path, ebm_error *error) {
    input_walk *walk = user;
    bool is_package;
    TRY(package_exists(&is_package, path, &walk->options.open, error));
    if (is_package) return package_walk(walk, path, error);
    input source = {0};
    image loaded = {0};
    ebm_status status = input_gather(&source, path, &walk->options.open, &walk->context->observer, error);
    if (status == EBM_OK) status = image_load(&loaded, &source, NULL, error);
    if (status == EBM_OK) {
        image_free(&loaded);
        status = input_lend(walk, &source, (input_label){.file = path}, error);
    }
    input_free(&source);
    return status;
}

ebm_status inputs_walk(input_walk *walk, const char *path, ebm_error *error) {
    return files_walk(walk->context, NULL, path, &walk->options.open, visit_file, walk, &walk->skipped, error);
}
