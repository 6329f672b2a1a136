/* Apple's universal files, which hold one Mach-O file or archive for each CPU. */
#include "format/container.h"
#include "format/macho_file.h"

#include <stdio.h>
#include <string.h>

/* A Java class has the same magic number, and then a version of 45 or more where the count of slices is. */
enum { MAX_SLICES = 32 };

static bool recognizes(reader file) {
    file.big_endian = true;
    return (read_u32(&file) & ~UINT32_C(1)) == 0xcafebabe && read_u32(&file) - 1 < MAX_SLICES;
}

typedef struct {
    reader contents;
    size_t count, matches;
    char names[MAX_SLICES * 12];
} selection;

/* Of slices for one CPU, such as arm64 and arm64e, the first is taken. */
static ebm_status survey(loader *load, reader file, const cpu_kind *wanted, selection *out) {
    reader from = {.bytes = file.bytes, .size = file.size, .big_endian = true};
    unsigned size = read_u32(&from) & 1 ? 8 : 4;
    cpu_kind seen[MAX_SLICES];
    for (uint32_t left = read_u32(&from); left; left--) {
        uint32_t number = read_u32(&from);
        read_u32(&from);
        uint64_t offset = read_integer(&from, size), length = read_integer(&from, size);
        if (!read_bytes(&from, size)) return refuse(load, "is cut short inside its list of slices");
        const machine *target;
        cpu_kind cpu;
        bool is_new = macho_cpu(load, number, &target, &cpu) == EBM_OK;
        for (size_t i = 0; is_new && i < out->count; i++) is_new = !cpu_equal(seen[i], cpu);
        if (!is_new) continue;
        size_t used = strlen(out->names);
        snprintf(out->names + used, sizeof out->names - used, "%s%s", used ? ", " : "", cpu_name(cpu));
        seen[out->count++] = cpu;
        if (wanted && !cpu_equal(*wanted, cpu)) continue;
        out->contents = reader_slice(&file, offset, length);
        out->matches++;
    }
    return out->count ? EBM_OK : refuse(load, "is a universal file with slices only for unsupported CPUs");
}

static ebm_status choose_slice(loader *load, reader file, const cpu_kind *wanted, reader *slice) {
    selection found = {0};
    TRY(survey(load, file, wanted, &found));
    if (wanted && !found.matches) return refuse(load, "has no %s slice; it has %s", cpu_name(*wanted), found.names);
    if (found.matches > 1) return refuse(load, "is a universal file; choose a slice with --arch: %s", found.names);
    if (found.contents.failed) return refuse(load, "is cut short inside a slice");
    const container *kind = container_find(found.contents);
    if (kind == &universal_container || (!kind && !is_bitcode(found.contents)))
        return refuse(load, "has a damaged slice");
    *slice = found.contents;
    return EBM_OK;
}

static ebm_status load_universal(loader *load, reader file) {
    cpu_kind wanted;
    reader slice;
    TRY(choose_slice(load, file, cpu_from_name(&wanted, load->source->arch) ? &wanted : NULL, &slice));
    return container_load(load, slice);
}

static ebm_status read_debug_file(loader *load, reader file) {
    reader slice;
    TRY(choose_slice(load, file, &load->out->cpu, &slice));
    if (!macho_container.recognizes(slice)) return refuse(load, "is not a debug file");
    return macho_container.read_debug_file(load, slice);
}

const container universal_container = {
    .name = "universal", .recognizes = recognizes, .load = load_universal, .read_debug_file = read_debug_file};
