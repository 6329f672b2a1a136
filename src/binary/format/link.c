/* Links objects, so that their functions look as they will in a program.
 *
 * Each object gets one stretch of addresses: code, imports, data, small data, an offset table, zero-filled memory.
 * Imports follow the code so that every branch reaches them. Objects never share an offset table, so 16-bit offsets
 * into it do not overflow however large the archive is. */
#include "binary/format/object.h"

#include <string.h>

/* High and odd-looking, so that few plain numbers are taken for addresses, and within reach of signed 32-bit fields. */
#define FIRST_ADDRESS (LINK_BASE + 0x10000)
#define ADDRESS_LIMIT UINT64_C(0x7ff00000)
/* A MIPS jump cannot leave its region. */
#define JUMP_REGION (UINT64_C(1) << 28)
/* Larger stretches of zeros share the addresses after the last object, where they cannot crowd anything out. */
#define LARGE_ZEROS (UINT64_C(1) << 20)

enum { PAGE = 4096, GLOBAL_POINTER_REACH = 0x7ff0 };

typedef enum { AREA_LITERALS, AREA_CODE, AREA_DATA, AREA_SMALL, AREA_ZEROS, AREA_SHARED_ZEROS, AREA_NONE } area;

/* An object's stretch. */
typedef struct {
    object *contents;
    uint64_t address, size, global_pointer, commons, commons_size, table;
    size_t slot_count, slot_capacity;
    uint8_t *slots;
} section_placement;

typedef struct {
    loader *load;
    ARRAY(section_placement) placements;
    ARRAY(const object_symbol *) definitions;
    map definition_by_name, slot_by_value;
} linker;

static area area_of(const object_section *section) {
    if (!section->is_loaded) return AREA_NONE;
    if (!section->bytes && section->size > LARGE_ZEROS) return AREA_SHARED_ZEROS;
    if (section->holds_literals) return AREA_LITERALS;
    if (section->is_small) return AREA_SMALL;
    if (!section->bytes) return AREA_ZEROS;
    return section->flags & SEGMENT_CODE ? AREA_CODE : AREA_DATA;
}

static uint64_t place_area(object *contents, area wanted, uint64_t next) {
    for (size_t i = 0; i < contents->section_count; i++) {
        object_section *section = &contents->sections[i];
        if (area_of(section) != wanted) continue;
        uint64_t alignment = section->alignment;
        bool is_usable = alignment && alignment <= PAGE && !(alignment & (alignment - 1));
        section->address = align_up(next, is_usable ? alignment : alignment ? PAGE : 1);
        next = section->address + section->size;
    }
    return next;
}

static bool uses_slot(const relocation_rule *rule) {
    return rule && rule->target >= TO_SLOT && rule->target <= TO_THREAD_SLOT;
}

static size_t count_slots(const object *contents) {
    size_t count = 0;
    for (size_t i = 0; i < contents->symbol_count; i++) count += contents->symbols[i].kind == SYMBOL_IMPORT_SLOT;
    for (size_t i = 0; i < contents->section_count; i++)
        for (size_t j = 0; j < contents->sections[i].relocation_count; j++)
            count += uses_slot(contents->sections[i].relocations[j].rule);
    return count;
}

static bool is_external(const object_symbol *symbol) {
    return symbol->kind == SYMBOL_UNDEFINED || symbol->kind == SYMBOL_IMPORT_SLOT;
}

static bool has_import(const object_symbol *symbol) {
    return is_external(symbol) || symbol->needs_veneer;
}

static void lay_out(section_placement *place, uint64_t address) {
    object *contents = place->contents;
    uint64_t next = place_area(contents, AREA_CODE, place_area(contents, AREA_LITERALS, address));
    next = align_up(next, IMPORT_SPACING) + IMPORT_SPACING;
    for (size_t i = 0; i < contents->symbol_count; i++) {
        if (!has_import(&contents->symbols[i])) continue;
        contents->symbols[i].import_address = next;
        next += IMPORT_SPACING;
    }
    uint64_t small = align_up(place_area(contents, AREA_DATA, next), 16);
    place->table = align_up(place_area(contents, AREA_SMALL, small), 16);
    next = align_up(place->table + place->slot_capacity * contents->cpu.pointer_size, 16);
    bool is_centred = traits_of(contents->cpu)->centres_global_pointer;
    place->global_pointer = is_centred ? MIN(next, small + GLOBAL_POINTER_REACH) : place->table;
    place->commons = next = align_up(place_area(contents, AREA_ZEROS, next + 16), 16);
    for (size_t i = 0; i < contents->symbol_count; i++) {
        if (contents->symbols[i].kind != SYMBOL_COMMON) continue;
        contents->symbols[i].address = next;
        next += align_up(MIN(contents->symbols[i].size, LARGE_ZEROS - 1) + 1, 16);
    }
    place->commons_size = next - place->commons;
    place->address = address;
    place->size = next - address;
}

/* Yields the address after the last object. */
static uint64_t place_objects(linker *link, object *objects, size_t count) {
    uint64_t next = FIRST_ADDRESS;
    for (object *contents = objects; contents < objects + count; contents++) {
        for (size_t i = 0; contents->target->prepare && i < contents->section_count; i++)
            contents->target->prepare(link->load, contents, &contents->sections[i]);
        section_placement place = {.contents = contents, .slot_capacity = count_slots(contents)};
        lay_out(&place, next);
        if (next / JUMP_REGION != (next + place.size) / JUMP_REGION && place.size < JUMP_REGION - PAGE)
            lay_out(&place, align_up(next, JUMP_REGION) + PAGE);
        if (place.address + place.size > ADDRESS_LIMIT) {
            loader_add_gap(link->load, contents->name, "is too large to link");
            if (contents->name)
                observer_notice(link->load->observer, "%s: skipped %s: too large to link", link->load->part_name,
                                contents->name);
            continue;
        }
        array_push(&link->placements, place);
        next = align_up(place.address + place.size + 1, PAGE);
    }
    return next;
}

static void add_segments(loader *load, section_placement *place, image_range *shared_zeros) {
    const object *contents = place->contents;
    uint64_t *addresses = arena_new(&load->out->memory, contents->section_count, sizeof *addresses);
    for (size_t i = 0; addresses && i < contents->section_count; i++) {
        object_section *section = &contents->sections[i];
        if (area_of(section) == AREA_SHARED_ZEROS) {
            section->address = shared_zeros->address;
            shared_zeros->size = MAX(shared_zeros->size, MIN(section->size, ADDRESS_LIMIT));
        } else if (section->is_loaded) {
            loader_add_segment(load, section->address, section->size, section->bytes, section->flags);
        }
        addresses[i] = section->is_loaded ? section->address : 0;
    }
    size_t table_size = place->slot_capacity * contents->cpu.pointer_size;
    place->slots = arena_new(&load->out->memory, table_size, 1);
    loader_add_segment(load, place->table, table_size, place->slots, SEGMENT_CONSTANT | SEGMENT_POINTERS);
    loader_add_segment(load, place->commons, place->commons_size, NULL, 0);
    array_push(&load->out->members, (image_member){place->address, place->size, contents->name, place->global_pointer,
                                                   contents->contents, addresses, contents->section_count});
}

static uint64_t name_key(const char *name) {
    return hash_bytes(name, strlen(name), 0);
}

static const object_symbol *find_definition(const linker *link, const char *name) {
    uint32_t index = map_get(&link->definition_by_name, name_key(name));
    return index == MAP_ABSENT ? NULL : link->definitions.items[index];
}

static int strength(const object_symbol *symbol) {
    return symbol->kind == SYMBOL_COMMON ? 1 : symbol->binding == SOURCE_GLOBAL ? 2 : 0;
}

static void define_symbols(linker *link, const section_placement *place) {
    const object *contents = place->contents;
    for (object_symbol *symbol = contents->symbols; symbol < contents->symbols + contents->symbol_count; symbol++) {
        if (is_external(symbol)) continue;
        if (symbol->kind == SYMBOL_DEFINED &&
            (symbol->section >= contents->section_count || !contents->sections[symbol->section].is_loaded))
            symbol->kind = SYMBOL_ABSOLUTE;
        if (symbol->kind == SYMBOL_DEFINED) {
            symbol->address = contents->sections[symbol->section].address + symbol->value;
            symbol->is_descriptor = contents->sections[symbol->section].holds_descriptors;
        }
        if (symbol->kind == SYMBOL_ABSOLUTE) symbol->address = symbol->value;
        if (symbol->kind == SYMBOL_GLOBAL_POINTER) symbol->address = place->global_pointer;
        if (symbol->binding == SOURCE_LOCAL || symbol->kind == SYMBOL_GLOBAL_POINTER) continue;
        const object_symbol *rival = find_definition(link, symbol->name);
        if ((!rival || strength(symbol) > strength(rival)) && array_push(&link->definitions, symbol))
            map_put(&link->definition_by_name, name_key(symbol->name), (uint32_t)link->definitions.count - 1);
    }
}

static uint64_t slot_holding(linker *link, section_placement *place, uint64_t value, bool is_pointer) {
    cpu_kind cpu = place->contents->cpu;
    uint64_t key = hash_bytes(&value, sizeof value, place->address);
    uint32_t index = map_get(&link->slot_by_value, key);
    if (index == MAP_ABSENT) {
        if (place->slot_count == place->slot_capacity) return place->table;
        index = (uint32_t)place->slot_count++;
        map_put(&link->slot_by_value, key, index);
        store_integer(place->slots + (size_t)index * cpu.pointer_size, cpu.pointer_size, cpu.big_endian, value);
    }
    uint64_t slot = place->table + (uint64_t)index * cpu.pointer_size;
    if (is_pointer) loader_note_pointer(link->load, slot);
    return slot;
}

static void resolve_symbols(linker *link, section_placement *place) {
    const object *contents = place->contents;
    for (object_symbol *symbol = contents->symbols; symbol < contents->symbols + contents->symbol_count; symbol++) {
        if (!is_external(symbol) && symbol->kind != SYMBOL_COMMON) continue;
        const object_symbol *definition = find_definition(link, symbol->name);
        if (definition)
            symbol->address = definition->address;
        else if (is_external(symbol))
            symbol->address = symbol->import_address;
        if (symbol->kind == SYMBOL_IMPORT_SLOT) symbol->address = slot_holding(link, place, symbol->address, true);
    }
}

static uint64_t code_address(const linker *link, const object_symbol *symbol, uint64_t addend) {
    uint64_t address = symbol->address + addend;
    return symbol->is_descriptor ? loader_pointer_at(link->load, address) : address;
}

static uint64_t target_of(linker *link, section_placement *place, const object_relocation *relocation) {
    const object_symbol *symbol = &place->contents->symbols[relocation->symbol];
    uint64_t addend = relocation->addend + (uint64_t)relocation->rule->bias, sum = symbol->address + addend;
    bool is_outside = symbol->kind == SYMBOL_UNDEFINED;
    switch (relocation->rule->target) {
    case TO_SYMBOL:
    case TO_BINDING: break;
    case TO_CALLEE:
        return is_outside ? symbol->import_address + addend : code_address(link, symbol, addend) + symbol->local_entry;
    case TO_VENEER: return symbol->import_address + addend;
    case TO_SLOT: return slot_holding(link, place, symbol->address, true) + addend;
    case TO_SLOT_OF_SUM: return slot_holding(link, place, sum, true);
    case TO_CALLEE_SLOT: return slot_holding(link, place, is_outside ? symbol->import_address : symbol->address, true);
    case TO_PAGE_SLOT: return slot_holding(link, place, (sum + 0x8000) & ~UINT64_C(0xffff), false);
    case TO_THREAD_SLOT: return slot_holding(link, place, 0, false) + addend;
    case TO_GLOBAL_POINTER: return place->global_pointer + addend;
    }
    return sum;
}

static uint64_t origin_of(relocation_origin origin, const section_placement *place, uint64_t address) {
    switch (origin) {
    case FROM_ZERO: break;
    case FROM_PLACE: return address;
    case FROM_PLACE_PAGE: return address / PAGE * PAGE;
    case FROM_GLOBAL_POINTER: return place->global_pointer;
    case FROM_GLOBAL_POINTER_PAGE: return place->global_pointer / PAGE * PAGE;
    case FROM_IMAGE_BASE: return LINK_BASE;
    }
    return 0;
}

static void relocate_section(linker *link, section_placement *place, const object_section *section) {
    for (size_t i = 0; i < section->relocation_count; i++) {
        const object_relocation *relocation = &section->relocations[i];
        if (!relocation->rule) continue;
        const object_symbol *symbol = &place->contents->symbols[relocation->symbol];
        uint64_t address = section->address + relocation->offset;
        uint64_t value = target_of(link, place, relocation) - origin_of(relocation->rule->origin, place, address);
        rule_apply(link->load, relocation->rule, address, value,
                   symbol->kind == SYMBOL_DEFINED && symbol->mark == MARKS_FUNCTION);
    }
}

static void relocate_all(linker *link, bool descriptors) {
    array_each (place, &link->placements) {
        for (size_t i = 0; i < place->contents->section_count; i++) {
            const object_section *section = &place->contents->sections[i];
            if (section->is_loaded && section->holds_descriptors == descriptors) relocate_section(link, place, section);
        }
    }
}

static void add_import(linker *link, const object_symbol *symbol) {
    const object_symbol *definition = is_external(symbol) ? find_definition(link, symbol->name) : symbol;
    uint64_t target = definition ? code_address(link, definition, 0) : 0;
    /* A DLL exports `Sleep`, which 32-bit Windows objects call `Sleep@4`. */
    const char *name = symbol->name, *suffix = name[0] && name[0] != '?' ? strchr(name + 1, '@') : NULL;
    if (suffix) name = loader_text(link->load, name, (size_t)(suffix - name));
    array_push(&link->load->out->imports, (image_import){symbol->import_address, name, target});
}

static void publish_symbols(linker *link, const object *contents) {
    for (object_symbol *symbol = contents->symbols; symbol < contents->symbols + contents->symbol_count; symbol++) {
        if (has_import(symbol)) add_import(link, symbol);
        if ((symbol->kind == SYMBOL_DEFINED || symbol->kind == SYMBOL_COMMON) && symbol->mark != MARKS_FUNCTION)
            loader_add_variable(link->load, symbol->address, symbol->size, symbol->name);
        if (symbol->kind != SYMBOL_DEFINED || symbol->mark == MARKS_NOTHING) continue;
        /* A symbol at the very end of its section would otherwise mark the next one. */
        if (symbol->value >= contents->sections[symbol->section].size) continue;
        if (symbol->binding == SOURCE_LOCAL && !loader_takes(link->load, EXTRA_SYMBOLS)) continue;
        bool is_label = symbol->mark == MARKS_LABEL;
        if (symbol->mark == MARKS_FUNCTION || is_label)
            loader_add_start(link->load, is_label ? SOURCE_LABEL : symbol->binding,
                             (image_start){.address = code_address(link, symbol, 0),
                                           .size = symbol->size,
                                           .name = symbol->name,
                                           .mode_unknown = is_label});
        else
            loader_add_mapping(link->load, symbol->address, symbol->mark == MARKS_DATA);
    }
    for (const object_section *section = contents->sections; section < contents->sections + contents->section_count;
         section++)
        if (section->is_loaded && section->read_starts)
            section->read_starts(link->load, (image_range){section->address, section->size});
}

static ebm_status link_all(linker *link, object *objects, size_t count) {
    loader *load = link->load;
    image_range shared_zeros = {place_objects(link, objects, count), 0};
    if (link->placements.failed) return fail_memory(load->error);
    if (!link->placements.count) return fail(load->error, EBM_TOO_LARGE, "is too large to link");
    array_each (place, &link->placements) add_segments(load, place, &shared_zeros);
    loader_add_segment(load, shared_zeros.address, shared_zeros.size, NULL, 0);
    TRY(loader_check(load));
    loader_settle_segments(load);
    array_each (place, &link->placements) define_symbols(link, place);
    array_each (place, &link->placements) resolve_symbols(link, place);
    /* A branch to a descriptor goes where the descriptor points, so those are filled in first. */
    relocate_all(link, true);
    relocate_all(link, false);
    array_each (place, &link->placements) publish_symbols(link, place->contents);
    if (link->definitions.failed || link->definition_by_name.failed || link->slot_by_value.failed)
        return fail_memory(load->error);
    return EBM_OK;
}

ebm_status link_objects(loader *load, object *objects, size_t count) {
    load->out->base = LINK_BASE;
    load->out->convention = objects->convention;
    linker link = {.load = load};
    ebm_status status = link_all(&link, objects, count);
    array_free(&link.placements);
    array_free(&link.definitions);
    map_free(&link.definition_by_name);
    map_free(&link.slot_by_value);
    return status;
}
