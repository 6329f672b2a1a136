#include "format/container.h"

#include <string.h>

/* The first that recognizes a file gets it. */
static const container *const registry[] = {
    &elf_object_container,
    &elf_container,
    &archive_container,
};

const container *container_find(reader file) {
    for (size_t i = 0; i < COUNT_OF(registry); i++)
        if (registry[i]->recognizes(file)) return registry[i];
    return NULL;
}

ebm_status container_load(loader *load, reader file) {
    if (!file.size) return refuse(load, "is empty");
    const container *kind = container_find(file);
    if (!kind) {
        const char *refusal = refusal_for(file);
        return refuse(load, "%s",
                      refusal ? refusal : "is in no format that ebm recognises; a raw image needs --arch and --base");
    }
    load->out->format = kind->name;
    if (kind->load) return kind->load(load, file);
    object contents = {0};
    TRY(kind->read_object(load, &contents, file));
    TRY(loader_set_cpu(load, contents.cpu));
    return link_objects(load, &contents, 1);
}

static reader part_reader(const input_part *part) {
    return (reader){.bytes = part->contents.bytes, .size = part->contents.size};
}

ebm_status image_load(image *out, const input *source, const ebm_observer *observer, ebm_error *error) {
    *out = (image){0};
    loader load = {.out = out, .source = source, .observer = observer, .error = error};
    loader_allow(&load, input_size(source));
    ebm_status status = container_load(&load, part_reader(source->parts.items));
    if (status == EBM_OK) status = loader_finish(&load);
    loader_free(&load);
    if (status == EBM_OK) return status;
    error_prefix(error, source->parts.items[0].name);
    image_free(out);
    return status;
}
