/* Stands in for section headers: cuts the loadable segments at every table that the other headers locate. */
#include "format/elf_file.h"
#include "format/unwind.h"

/* A gap this small between two tables is alignment. */
enum { MAX_PADDING = 15, MAX_MARKS = 64 };

typedef struct {
    uint64_t address, end;
    unsigned flags;
} mark;

typedef struct {
    const elf_file *file;
    mark marks[MAX_MARKS]; /* where marks overlap, the earlier one holds */
    size_t count;
    mark bindings[2]; /* the spans of the lazily and the eagerly bound slots */
} carving;

static void add_mark(carving *carve, uint64_t address, uint64_t size, unsigned flags) {
    if (size && address + size > address && carve->count < MAX_MARKS)
        carve->marks[carve->count++] = (mark){address, address + size, flags};
}

static void mark_dynamic_tables(carving *carve) {
    static const int64_t sized[][2] = {{DT_STRTAB, DT_STRSZ},
                                       {DT_REL, DT_RELSZ},
                                       {DT_RELA, DT_RELASZ},
                                       {DT_RELR, DT_RELRSZ},
                                       {DT_JMPREL, DT_PLTRELSZ}};
    static const int64_t unsized[] = {DT_HASH, DT_GNU_HASH, DT_SYMTAB, DT_VERSYM, DT_VERNEED, DT_VERDEF};
    static const int64_t arrays[][2] = {{DT_INIT_ARRAY, DT_INIT_ARRAYSZ}, {DT_FINI_ARRAY, DT_FINI_ARRAYSZ}};
    const elf_file *file = carve->file;
    for (size_t i = 0; i < COUNT_OF(sized); i++)
        add_mark(carve, elf_dynamic_value(file, sized[i][0]), elf_dynamic_value(file, sized[i][1]), SEGMENT_METADATA);
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        add_mark(carve, elf_dynamic_value(file, arrays[i][0]), elf_dynamic_value(file, arrays[i][1]), SEGMENT_CONSTANT);
    /* No such table is much larger than the symbols, so a larger extent has something else in it. */
    uint64_t plausible = 1024 + file->dynamic_symbols.count * sizeof(Elf64_Sym);
    for (size_t i = 0; i < COUNT_OF(unsized); i++) {
        uint64_t address = elf_dynamic_value(file, unsized[i]), extent = elf_table_extent(file, address);
        if (address && extent <= plausible) add_mark(carve, address, extent, SEGMENT_METADATA);
    }
}

static void widen_bindings(void *context, const elf_relocation *relocation, bool has_addend) {
    (void)has_addend;
    carving *carve = context;
    const relocation_rule *rule = machine_rule(carve->file->target, relocation->type);
    if (!rule || rule->target != TO_BINDING) return;
    /* Every CPU numbers GLOB_DAT and JUMP_SLOT next to each other. */
    mark *span = &carve->bindings[relocation->type % 2];
    if (!span->end || relocation->offset < span->address) span->address = relocation->offset;
    span->end = MAX(span->end, relocation->offset + carve->file->cpu.pointer_size);
}

static void mark_offset_tables(loader *load, carving *carve) {
    const elf_file *file = carve->file;
    const unsigned flags = SEGMENT_CONSTANT | SEGMENT_POINTERS;
    elf_each_dynamic_relocation(load, file, widen_bindings, carve);
    for (const mark *span = carve->bindings; span < carve->bindings + COUNT_OF(carve->bindings); span++)
        add_mark(carve, span->address, span->end - span->address, flags);
    if (file->cpu.family != CPU_MIPS) return;
    uint64_t count = elf_dynamic_value(file, DT_MIPS_LOCAL_GOTNO) + elf_dynamic_value(file, DT_MIPS_SYMTABNO) -
                     elf_dynamic_value(file, DT_MIPS_GOTSYM);
    add_mark(carve, elf_dynamic_value(file, DT_PLTGOT), count * file->cpu.pointer_size, flags);
}

static void mark_headers(carving *carve) {
    const elf_file *file = carve->file;
    uint64_t headers_end = file->header.e_phoff + (uint64_t)file->header.e_phnum * file->header.e_phentsize;
    if (file->header.e_phoff != file->header.e_ehsize) headers_end = file->header.e_ehsize;
    for (size_t i = 0; i < file->program_header_count; i++) {
        const GElf_Phdr *header = &file->program_headers[i];
        uint32_t type = header->p_type;
        if (type == PT_LOAD && header->p_offset == 0) add_mark(carve, header->p_vaddr, headers_end, SEGMENT_METADATA);
        if (type == PT_INTERP || type == PT_NOTE || type == PT_DYNAMIC || type == PT_GNU_EH_FRAME ||
            (type >= PT_LOPROC && type <= PT_HIPROC))
            add_mark(carve, header->p_vaddr, MIN(header->p_filesz, header->p_memsz), SEGMENT_METADATA);
    }
}

/* The mark that holds at `address`, or NULL. Lowers `end` to where that may change. */
static const mark *mark_at(const carving *carve, uint64_t address, uint64_t *end) {
    for (const mark *candidate = carve->marks; candidate < carve->marks + carve->count; candidate++) {
        if (candidate->address > address) *end = MIN(*end, candidate->address);
        if (candidate->address > address || candidate->end <= address) continue;
        *end = MIN(*end, candidate->end);
        return candidate;
    }
    return NULL;
}

static void cut_segment(loader *load, const carving *carve, const GElf_Phdr *header) {
    unsigned plain = header->p_flags & PF_W ? 0 : SEGMENT_CONSTANT;
    if (header->p_flags & PF_X) plain |= SEGMENT_CODE | SEGMENT_MIXED;
    uint64_t start = header->p_vaddr, file_end = start + MIN(header->p_filesz, header->p_memsz);
    uint64_t memory_end = start + header->p_memsz;
    if (memory_end < start) return;
    for (uint64_t address = start, end; address < memory_end; address = end) {
        end = address < file_end ? file_end : memory_end;
        const mark *holder = mark_at(carve, address, &end);
        unsigned flags = holder ? holder->flags : plain;
        if (!holder && flags & SEGMENT_CODE && end - address <= MAX_PADDING && end < file_end) flags = SEGMENT_METADATA;
        /* Zero-filled slots in an executable segment are PowerPC's old .plt, whose slots become imports. */
        if (address >= file_end && flags & SEGMENT_POINTERS && plain & SEGMENT_CODE) continue;
        const uint8_t *bytes =
            address < file_end ? carve->file->bytes.bytes + header->p_offset + (address - start) : NULL;
        loader_add_segment(load, address, end - address, bytes, bytes || flags & SEGMENT_POINTERS ? flags : 0);
    }
}

image_range elf_carve_segments(loader *load, const elf_file *file) {
    carving carve = {.file = file};
    image_range frames = {0};
    const GElf_Phdr *header = elf_program_header(file, PT_GNU_EH_FRAME);
    if (header) frames.address = eh_frame_address(file->cpu, elf_bytes_at(file, header->p_vaddr), header->p_vaddr);
    if (frames.address) frames.size = eh_frame_size(elf_bytes_at(file, frames.address));
    add_mark(&carve, frames.address, frames.size, SEGMENT_METADATA);
    mark_dynamic_tables(&carve);
    mark_offset_tables(load, &carve);
    mark_headers(&carve);
    header = elf_program_header(file, PT_GNU_RELRO);
    if (header) add_mark(&carve, header->p_vaddr, header->p_memsz, SEGMENT_CONSTANT);
    for (size_t i = 0; i < file->program_header_count; i++)
        if (file->program_headers[i].p_type == PT_LOAD) cut_segment(load, &carve, &file->program_headers[i]);
    return frames;
}
