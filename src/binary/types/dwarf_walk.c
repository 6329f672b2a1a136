/* Hands the sections to libdw, and finds the functions and variables in them. */
#include <dwarf.h>
#include <errno.h>
#include <setjmp.h>
#include <string.h>

#include "base/writer.h"
#include "binary/types/dwarf.h"

enum { MAX_SCOPE_DEPTH = 24 };

static void put_fields(writer *to, bool big_endian, const uint64_t (*fields)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint8_t bytes[sizeof(uint64_t)];
        store_integer(bytes, (unsigned)fields[i][0], big_endian, fields[i][1]);
        write_bytes(to, bytes, fields[i][0]);
    }
}

static void put_section(writer *to, bool big_endian, uint64_t name, uint64_t type, uint64_t offset, uint64_t size) {
    const uint64_t fields[][2] = {{4, name}, {4, type}, {8, 0}, {8, 0}, {8, offset}, {8, size}, {8, 0}, {8, 1}, {8, 0}};
    put_fields(to, big_endian, fields, COUNT_OF(fields));
}

/* libdw reads only ELF. A file of just these sections also gives it no link to follow to another file. */
static writer wrap_sections(const dwarf_sections *sections) {
    enum { COUNT = DWARF_SECTION_COUNT + 2, NAME_SIZE = 24, NAMES = sizeof(Elf64_Ehdr) + COUNT * sizeof(Elf64_Shdr) };
    bool big_endian = sections->cpu.big_endian;
    const uint8_t identity[EI_NIDENT] = {
        ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, big_endian ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT};
    const uint64_t header[][2] = {{2, ET_EXEC},    {2, EM_NONE},
                                  {4, EV_CURRENT}, {8, 0},
                                  {8, 0},          {8, sizeof(Elf64_Ehdr)},
                                  {4, 0},          {2, sizeof(Elf64_Ehdr)},
                                  {4, 0},          {2, sizeof(Elf64_Shdr)},
                                  {2, COUNT},      {2, 1}};
    char names[DWARF_SECTION_COUNT + 1][NAME_SIZE] = {{0}};
    writer file = {0};
    write_bytes(&file, identity, sizeof identity);
    put_fields(&file, big_endian, header, COUNT_OF(header));
    put_section(&file, big_endian, 0, SHT_NULL, 0, 0);
    put_section(&file, big_endian, 0, SHT_STRTAB, NAMES, sizeof names);
    for (size_t i = 0, offset = NAMES + sizeof names; i < DWARF_SECTION_COUNT; offset += sections->contents[i++].size) {
        memcpy(names[i + 1], dwarf_section_names[i], strlen(dwarf_section_names[i]));
        put_section(&file, big_endian, (i + 1) * NAME_SIZE, SHT_PROGBITS, offset, sections->contents[i].size);
    }
    write_bytes(&file, names, sizeof names);
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
        write_bytes(&file, sections->contents[i].bytes, sections->contents[i].size);
    /* libdw trusts a section of strings to end with one. */
    write_integer(&file, 8, 0);
    return file;
}

static bool function_address(uint64_t *out, Dwarf_Die *die) {
    Dwarf_Addr base, end;
    /* A function with a cold part lists its entry first. */
    return dwarf_lowpc(die, out) == 0 ||
           (dwarf_hasattr(die, DW_AT_ranges) && dwarf_ranges(die, 0, &base, out, &end) > 0);
}

static bool variable_address(uint64_t *out, Dwarf_Die *die) {
    Dwarf_Attribute location, entry;
    Dwarf_Block block;
    Dwarf_Op *steps;
    size_t count;
    if (!dwarf_attr(die, DW_AT_location, &location) || dwarf_formblock(&location, &block) != 0 || !block.length ||
        (block.data[0] != DW_OP_addr && block.data[0] != DW_OP_addrx) ||
        dwarf_getlocation(&location, &steps, &count) != 0 || count != 1)
        return false;
    *out = steps->number;
    return steps->atom == DW_OP_addr ||
           (dwarf_getlocation_attr(&location, steps, &entry) == 0 && dwarf_formaddr(&entry, out) == 0);
}

static void note_entity(dwarf_reading *job, Dwarf_Die *die, bool is_function) {
    dwarf_entity entity = {.die = *die, is_function, dwarf_hasattr(die, DW_AT_declaration)};
    entity.has_address = is_function ? function_address(&entity.address, die) : variable_address(&entity.address, die);
    if (!entity.has_address && !(is_function && dwarf_hasattr(die, DW_AT_external))) return;
    Dwarf_Attribute name;
    entity.name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &name));
    if (!entity.name) entity.name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &name));
    if (!entity.name) entity.name = dwarf_diename(die);
    array_push(&job->entities, entity);
}

static bool is_named_type(int tag) {
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_SCOPE_DEPTH deep */
static void walk(dwarf_reading *job, Dwarf_Die *parent, source_language language, uint32_t scope, unsigned depth) {
    Dwarf_Die die;
    if (depth > MAX_SCOPE_DEPTH || dwarf_child(parent, &die) != 0) return;
    bool is_in_class = is_named_type(dwarf_tag(parent));
    for (void *last = NULL; (char *)die.addr > (char *)last;) {
        int tag = dwarf_tag(&die);
        bool is_function = tag == DW_TAG_subprogram;
        if (is_function ? !is_in_class || !dwarf_hasattr(&die, DW_AT_declaration)
                        : tag == DW_TAG_variable && language != LANGUAGE_OTHER)
            note_entity(job, &die, is_function);
        if (language == LANGUAGE_CPP && is_named_type(tag) && scope != MAP_ABSENT)
            map_put(&job->scope_by_entry, (uintptr_t)die.addr, scope);
        if (language != LANGUAGE_C && (tag == DW_TAG_namespace || is_named_type(tag)) && dwarf_haschildren(&die) > 0) {
            const char *name = language == LANGUAGE_CPP ? dwarf_diename(&die) : NULL;
            bool is_new = name && array_push(&job->scopes, (dwarf_scope){name, scope});
            walk(job, &die, language, is_new ? (uint32_t)job->scopes.count - 1 : scope, depth + 1);
        } else if (language != LANGUAGE_OTHER && (tag == DW_TAG_lexical_block || (is_function && !is_in_class))) {
            walk(job, &die, language, scope, depth + 1);
        }
        last = die.addr;
        if (dwarf_siblingof(&die, &die) != 0) return;
    }
}

static void read_units(dwarf_reading *job, Dwarf *debug) {
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(debug, unit, &unit, NULL, NULL, &root, NULL) == 0;) {
        /* libdw hands out a unit whose table of abbreviations it could not allocate. */
        if (errno == ENOMEM) return;
        if (root.addr) walk(job, &root, dwarf_language_of(&root), MAP_ABSENT, 0);
    }
    array_each (entity, &job->entities) job->visit(job, entity);
}

/* libdw ends the process when it lacks memory, unless a handler leaves in some other way. The handler gets no
 * argument. */
static _Thread_local jmp_buf *way_out;

__attribute__((noreturn)) static void leave(void) {
    longjmp(*way_out, 1);
}

static void read_guarded(dwarf_reading *job, Dwarf *debug) {
    jmp_buf here;
    way_out = &here;
    dwarf_new_oom_handler(debug, leave);
    if (setjmp(here) == 0)
        read_units(job, debug);
    else
        errno = ENOMEM;
    way_out = NULL;
}

ebm_status dwarf_read(dwarf_reading *job, const dwarf_sections *sections, ebm_error *error) {
    writer file = wrap_sections(sections);
    elf_version(EV_CURRENT);
    /* Only errno tells a lack of memory from damage. */
    errno = 0;
    Elf *wrapper = file.failed || types_failed(&job->types) ? NULL : elf_memory((char *)file.items, file.count - 8);
    Dwarf *debug = wrapper ? dwarf_begin_elf(wrapper, DWARF_C_READ, NULL) : NULL;
    if (debug) read_guarded(job, debug);
    bool failed = errno == ENOMEM || file.failed || job->entities.failed || job->scopes.failed ||
                  job->scope_by_entry.failed || job->type_by_entry.failed || job->unfilled.failed;
    dwarf_end(debug);
    elf_end(wrapper);
    array_free(&file);
    array_free(&job->entities);
    array_free(&job->scopes);
    array_free(&job->unfilled);
    map_free(&job->scope_by_entry);
    map_free(&job->type_by_entry);
    if (!failed) types_lay_out(&job->types);
    return failed || types_failed(&job->types) ? fail_memory(error) : EBM_OK;
}
