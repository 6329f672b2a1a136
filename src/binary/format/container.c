/* The registry of formats. */
#include "binary/format/container.h"

#include <string.h>

/* The first that recognizes a file gets it. */
static const container *const registry[] = {
    &elf_object_container,   &elf_container,      &archive_container,   &pe_container,
    &macho_object_container, &macho_container,    &universal_container, &coff_container,
    &intel_hex_container,    &s_record_container, &uf2_container,       &esp_container,
};

const container *container_find(reader file) {
    for (size_t i = 0; i < COUNT_OF(registry); i++)
        if (registry[i]->recognizes(file)) return registry[i];
    return NULL;
}

ebm_status container_load(loader *load, reader file) {
    if (!file.size) return refuse(load, "is empty");
    const container *kind = container_find(file);
    const char *refusal = kind ? NULL : refusal_for(file);
    if (refusal) return refuse(load, "%s", refusal);
    if (!kind) kind = &raw_container;
    load->out->format = kind->name;
    if (kind->load) return kind->load(load, file);
    object contents = {.contents = file};
    TRY(kind->read_object(load, &contents, file));
    TRY(loader_set_cpu(load, contents.cpu));
    return link_objects(load, &contents, 1);
}
