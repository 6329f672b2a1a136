/* Maps the functions of a matched file to their places in it. */
#include "export/named_file.h"

#include "binary/format/machine.h"
#include "core/program.h"

static bool is_code(const elf_file *file, const elf_section *section) {
    return elf_section_is_loaded(section) && section->contents.bytes && section->contents.size &&
           elf_section_flags(file, section) & SEGMENT_CODE;
}

/* The linker lays an object's code sections out in their own order, before all else. */
static ebm_status place_object(named_file *matched) {
    const elf_file *file = &matched->file;
    size_t next = 0;
    for (size_t i = 0; i < file->section_count; i++) {
        const elf_section *section = &file->sections[i];
        if (!is_code(file, section)) continue;
        const image_segment *segment =
            next < matched->loaded->segments.count ? &matched->loaded->segments.items[next++] : NULL;
        if (!segment || !(segment->flags & SEGMENT_CODE) || segment->size != section->header.sh_size)
            return refuse(&matched->load, "has code among its small data, in section %zu", i);
        array_push(&matched->places, (code_place){segment->address, segment->size, section->header.sh_offset, 0, i});
    }
    return EBM_OK;
}

static void place_linked_file(named_file *matched) {
    const elf_file *file = &matched->file;
    /* Only program headers yield mixed segments, so the loader has found the sections to be of no use. */
    array_each (segment, &matched->loaded->segments)
        if (segment->flags & SEGMENT_MIXED) return;
    bool has_code = false;
    for (size_t i = 0; i < file->section_count; i++) has_code |= is_code(file, &file->sections[i]);
    for (size_t i = 0; has_code && i < file->section_count; i++) {
        const GElf_Shdr *header = &file->sections[i].header;
        if (elf_section_is_loaded(&file->sections[i]) && header->sh_size)
            array_push(&matched->places,
                       (code_place){header->sh_addr, header->sh_size, header->sh_offset, header->sh_addr, i});
    }
    array_sort(&matched->places, compare_keys);
}

ebm_status named_file_open(named_file *out, const ebm_results *results, const ebm_program *target, ebm_error *error) {
    const image *loaded = &target->analysed->loaded;
    const buffer *contents = &target->source.parts.items[0].contents;
    const reader bytes = {.bytes = contents->bytes, .size = contents->size};
    *out = (named_file){.results = results,
                        .analysed = target->analysed,
                        .loaded = loaded,
                        .is_elf = is_elf(bytes),
                        .is_object = loaded->members.count > 0,
                        .load = {.out = &out->empty, .error = error}};
    if (out->is_object && loaded->members.items[0].name)
        return refuse(&out->load, "is an archive; extract a member with `ar x`, or use --format csv");
    if (out->is_object && !out->is_elf)
        return refuse(&out->load, "is an object, and not an ELF one; link it, or use --format csv");
    if (!out->is_elf) return EBM_OK;
    loader_allow(&out->load, bytes.size);
    TRY(elf_file_open(&out->load, &out->file, bytes));
    TRY(out->is_object ? place_object(out) : elf_read_dynamic(&out->load, &out->file));
    /* Other tools would misread a dump's headers, so its image gets new ones. */
    out->is_elf = !out->file.is_dump;
    if (!out->is_object) place_linked_file(out);
    return out->places.failed ? fail_memory(error) : EBM_OK;
}

void named_file_close(named_file *matched) {
    elf_file_close(&matched->file);
    array_free(&matched->places);
    loader_free(&matched->load);
    image_free(&matched->empty);
}

const char *named_file_name(const named_file *matched, size_t function) {
    const char *own = matched->analysed->functions[function].name;
    const ebm_hit *hit = ebm_results_hit(matched->results, function, 0);
    return own && *own ? own : hit && hit->name && *hit->name ? hit->name : NULL;
}

const ebm_hit *named_file_hit(const named_file *matched, size_t function) {
    const ebm_hit *hit = ebm_results_hit(matched->results, function, 0);
    const char *name = named_file_name(matched, function);
    return hit && hit->name && name && strcmp(hit->name, name) == 0 ? hit : NULL;
}

bool named_file_is_thumb(const named_file *matched, size_t function) {
    return traits_of(matched->loaded->cpu)->has_modes && matched->analysed->functions[function].entry & 1;
}

uint64_t named_file_address(const named_file *matched, size_t function) {
    return matched->analysed->functions[function].entry & ~cpu_mode_mask(matched->loaded->cpu);
}

const code_place *named_file_place(const named_file *matched, uint64_t address) {
    size_t after = array_lower_bound(&matched->places, address + 1);
    const code_place *place = after ? &matched->places.items[after - 1] : NULL;
    return place && address - place->address < place->size ? place : NULL;
}

uint64_t named_file_offset(const named_file *matched, size_t function) {
    uint64_t address = named_file_address(matched, function);
    const code_place *place = matched->is_object ? named_file_place(matched, address) : NULL;
    return place ? place->offset + (address - place->address) : address - matched->loaded->base;
}

bool named_file_is_matched(const named_file *matched, size_t function) {
    return ebm_results_hit(matched->results, function, 0) && named_file_name(matched, function);
}
