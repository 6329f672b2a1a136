/* Apple's universal files, which hold one Mach-O file or archive for each CPU. */
#include "binary/format/container.h"
#include "binary/format/macho_file.h"

#include <stdio.h>
#include <string.h>

static bool recognizes(reader file) {
    file.big_endian = true;
    return (read_u32(&file) & ~UINT32_C(1)) == 0xcafebabe && read_u32(&file) - 1 < MAX_UNIVERSAL_SLICES;
}

typedef struct {
    uint32_t type, subtype;
    reader contents;
} slice_entry;

/* out: (MAX_UNIVERSAL_SLICES). Yields how many there are, or 0 if the list is cut short. */
static unsigned read_entries(slice_entry *out, reader file) {
    enum { SUBTYPE_MASK = 0xffffff };
    reader from = {.bytes = file.bytes, .size = file.size, .big_endian = true};
    unsigned size = read_u32(&from) & 1 ? 8 : 4, count = read_u32(&from);
    for (unsigned i = 0; i < count; i++) {
        out[i].type = read_u32(&from);
        out[i].subtype = read_u32(&from) & SUBTYPE_MASK;
        uint64_t offset = read_integer(&from, size), length = read_integer(&from, size);
        out[i].contents = reader_slice(&file, offset, length);
        read_bytes(&from, size);
    }
    return from.failed ? 0 : count;
}

static bool find_cpu(cpu_kind *out, const slice_entry *entry) {
    const machine_type *target;
    return macho_cpu(&(loader){0}, entry->type, &target, out) == EBM_OK;
}

/* Apple's name for a variant that commonly lies beside its CPU's plain slice, or for a CPU that ebm does not read. */
static const char *variant_name(const slice_entry *entry) {
    enum { ANY = -1 };
    static const struct {
        uint32_t type;
        int subtype;
        const char *name;
    } variants[] = {{0x1000007, 8, "x86_64h"}, {0x100000c, 2, "arm64e"},     {12, 11, "armv7s"},
                    {12, 12, "armv7k"},        {0x200000c, ANY, "arm64_32"}, {0x1000012, ANY, "ppc64"}};
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        if (variants[i].type == entry->type &&
            (variants[i].subtype == ANY || variants[i].subtype == (int)entry->subtype))
            return variants[i].name;
    return NULL;
}

void universal_list(slice_list *out, reader first_bytes, const char *arch) {
    slice_entry entries[MAX_UNIVERSAL_SLICES];
    const char *names[MAX_UNIVERSAL_SLICES];
    cpu_kind wanted, cpu;
    out->count = 0;
    if (!recognizes(first_bytes) || (arch && !cpu_from_name(&wanted, arch))) return;
    for (unsigned i = 0, count = read_entries(entries, first_bytes); i < count; i++) {
        bool is_known = find_cpu(&cpu, &entries[i]), is_repeated = false;
        names[i] = variant_name(&entries[i]);
        if (!names[i]) names[i] = is_known ? cpu_name(cpu) : "unknown";
        if (arch && !(is_known && cpu_equal(wanted, cpu))) continue;
        for (unsigned earlier = 0; earlier < i; earlier++) is_repeated |= strcmp(names[earlier], names[i]) == 0;
        out->items[out->count].number = i + 1;
        snprintf(out->items[out->count++].name, sizeof out->items->name, is_repeated ? "%s#%u" : "%s", names[i], i + 1);
    }
}

/* Of slices for one CPU, such as arm64 and arm64e, the first is taken. */
static ebm_status find_slice(loader *load, const slice_entry *entries, unsigned count, const cpu_kind *wanted,
                             unsigned *number) {
    cpu_kind seen[MAX_UNIVERSAL_SLICES], cpu;
    size_t cpu_count = 0;
    char names[MAX_UNIVERSAL_SLICES * 12] = "";
    for (unsigned i = 0; i < count; i++) {
        bool is_new = find_cpu(&cpu, &entries[i]);
        for (size_t earlier = 0; is_new && earlier < cpu_count; earlier++) is_new = !cpu_equal(seen[earlier], cpu);
        if (!is_new) continue;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", cpu_name(cpu));
        seen[cpu_count++] = cpu;
        if (!wanted || cpu_equal(*wanted, cpu)) *number = i + 1;
    }
    if (!cpu_count) return refuse(load, "is a universal file with slices only for unsupported CPUs");
    if (wanted && !*number) return refuse(load, "has no %s slice; it has %s", cpu_name(*wanted), names);
    if (!wanted && cpu_count > 1) return refuse(load, "is a universal file; choose a slice with --arch: %s", names);
    return EBM_OK;
}

static ebm_status choose_slice(loader *load, reader file, const cpu_kind *wanted, unsigned number, reader *slice) {
    slice_entry entries[MAX_UNIVERSAL_SLICES];
    unsigned count = read_entries(entries, file);
    if (!count) return refuse(load, "is cut short inside its list of slices");
    if (!number) TRY(find_slice(load, entries, count, wanted, &number));
    if (!number || number > count) return refuse(load, "has no slice %u", number);
    *slice = entries[number - 1].contents;
    if (slice->failed) return refuse(load, "is cut short inside a slice");
    const container *kind = container_find(*slice);
    if (kind == &universal_container || (!kind && !is_bitcode(*slice))) return refuse(load, "has a damaged slice");
    return EBM_OK;
}

static ebm_status load_universal(loader *load, reader file) {
    const input *source = load->source;
    cpu_kind wanted;
    reader slice;
    TRY(choose_slice(load, file, cpu_from_name(&wanted, source->arch) ? &wanted : NULL, source->slice, &slice));
    return container_load(load, slice);
}

static ebm_status read_debug_file(loader *load, reader file) {
    reader slice;
    TRY(choose_slice(load, file, &load->out->cpu, 0, &slice));
    if (!macho_container.recognizes(slice)) return refuse(load, "is not a debug file");
    return macho_container.read_debug_file(load, slice);
}

static ebm_status find_dwarf(loader *load, dwarf_sections *out, reader file) {
    reader slice;
    TRY(choose_slice(load, file, &load->out->cpu, 0, &slice));
    return container_find(slice) == &macho_container ? macho_container.find_dwarf(load, out, slice) : EBM_OK;
}

const container universal_container = {.name = "universal",
                                       .recognizes = recognizes,
                                       .load = load_universal,
                                       .read_debug_file = read_debug_file,
                                       .find_dwarf = find_dwarf};
