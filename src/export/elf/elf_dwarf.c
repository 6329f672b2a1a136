/* The DWARF of a copy, in version 4, which every tool reads.
 *
 * The first unit holds the types and variables. Then each run of functions from one source file is a unit with that
 * file's name, so that no table of lines or ranges is needed. An entry's abbreviation is made from its attributes. */
#include <dwarf.h>
#include <string.h>

#include "base/escape.h"
#include "base/writer.h"
#include "binary/names/list_names.h"
#include "export/elf/elf_draft.h"
#include "jobs/name/results.h"

enum { WRITTEN_VERSION = 4, MAX_TEXT = 16 << 10, MAX_ATTRIBUTES = 8 };

/* One whose name is 0 is left out, as is a text that is NULL and a type that is void. */
typedef struct {
    uint8_t name, form;
    uint64_t number;
    const char *text;
} dwarf_attribute;

#define NUMBER(attribute, value) ((dwarf_attribute){DW_AT_##attribute, DW_FORM_udata, (value), NULL})
#define TEXT(attribute, value) ((dwarf_attribute){DW_AT_##attribute, DW_FORM_string, 0, (value)})
#define FLAG(attribute) ((dwarf_attribute){DW_AT_##attribute, DW_FORM_flag_present, 0, NULL})
#define ADDRESS(attribute, value) ((dwarf_attribute){DW_AT_##attribute, DW_FORM_addr, (value), NULL})
#define TYPE(id) ((dwarf_attribute){DW_AT_type, DW_FORM_ref_addr, (id), NULL})
#define ONLY_IF(condition, attribute) ((condition) ? (attribute) : (dwarf_attribute){0})
#define ENTRY(to, tag, has_children, ...)                                                                              \
    put_entry(to, tag, has_children, (const dwarf_attribute[MAX_ATTRIBUTES]){__VA_ARGS__})

typedef struct {
    const elf_draft *draft;
    const named_file *matched;
    const type_table *types;
    writer info;
    writer abbreviations;
    map codes;
    uint32_t *offsets; /* by type */
    size_t unit;       /* where the open one starts */
} dwarf_writer;

/* A qualifier of nothing is no entry. */
static type_id entry_type(const type_table *types, type_id id) {
    while (type_at(types, id)->kind == TYPE_QUALIFIED &&
           !(type_at(types, id)->flags & (TYPE_IS_CONST | TYPE_IS_VOLATILE)))
        id = type_at(types, id)->target;
    return id;
}

static bool is_present(const dwarf_writer *to, const dwarf_attribute *each) {
    if (each->form == DW_FORM_ref_addr) return entry_type(to->types, (type_id)each->number) > C_VOID;
    return each->name && (each->form != DW_FORM_string || each->text);
}

static void put_value(dwarf_writer *to, const dwarf_attribute *each) {
    unsigned word = to->draft->cpu.pointer_size;
    if (each->form == DW_FORM_udata) write_uleb(&to->info, each->number);
    if (each->form == DW_FORM_sdata) write_sleb(&to->info, (int64_t)each->number);
    if (each->form == DW_FORM_ref_addr)
        draft_put(to->draft, &to->info, 4, to->offsets[entry_type(to->types, (type_id)each->number)]);
    if (each->form == DW_FORM_exprloc) write_bytes(&to->info, (const uint8_t[]){(uint8_t)(1 + word), DW_OP_addr}, 2);
    if (each->form == DW_FORM_addr || each->form == DW_FORM_exprloc)
        draft_put(to->draft, &to->info, word, each->number);
    if (each->form != DW_FORM_string) return;
    char shown[MAX_TEXT + 1];
    text_defuse(shown, sizeof shown, each->text);
    write_text(&to->info, shown);
}

static void put_entry(dwarf_writer *to, uint8_t tag, bool has_children, const dwarf_attribute *attributes) {
    uint8_t shape[2 * MAX_ATTRIBUTES + 4] = {tag, has_children};
    size_t length = 2;
    for (size_t i = 0; i < MAX_ATTRIBUTES; i++) {
        if (!is_present(to, &attributes[i])) continue;
        shape[length++] = attributes[i].name;
        shape[length++] = attributes[i].form;
    }
    uint64_t key = hash_bytes(shape, length, 0);
    uint32_t code = map_get(&to->codes, key);
    if (code == MAP_ABSENT) {
        map_put(&to->codes, key, code = (uint32_t)to->codes.count + 1);
        write_uleb(&to->abbreviations, code);
        write_bytes(&to->abbreviations, shape, length + 2);
    }
    write_uleb(&to->info, code);
    for (size_t i = 0; i < MAX_ATTRIBUTES; i++)
        if (is_present(to, &attributes[i])) put_value(to, &attributes[i]);
}

static void end_children(dwarf_writer *to, bool has_children) {
    if (has_children) array_push(&to->info, 0);
}

static void begin_unit(dwarf_writer *to, const char *name, unsigned language, image_range code) {
    to->unit = to->info.count;
    draft_put(to->draft, &to->info, 4, 0);
    draft_put(to->draft, &to->info, 2, WRITTEN_VERSION);
    draft_put(to->draft, &to->info, 4, 0);
    draft_put(to->draft, &to->info, 1, to->draft->cpu.pointer_size);
    ENTRY(to, DW_TAG_compile_unit, true, TEXT(producer, "ebm"), NUMBER(language, language), TEXT(name, name),
          ONLY_IF(code.size, ADDRESS(low_pc, code.address)), ONLY_IF(code.size, NUMBER(high_pc, code.size)));
}

static void end_unit(dwarf_writer *to) {
    end_children(to, true);
    if (!to->info.failed)
        store_integer(to->info.items + to->unit, 4, to->draft->cpu.big_endian, to->info.count - to->unit - 4);
}

static unsigned encoding_of(type_id id) {
    if (id == C_BOOL) return DW_ATE_boolean;
    if (id <= C_UNSIGNED_CHAR) return id == C_UNSIGNED_CHAR ? DW_ATE_unsigned_char : DW_ATE_signed_char;
    return !is_integer_type(id) ? DW_ATE_float : is_unsigned_type(id) ? DW_ATE_unsigned : DW_ATE_signed;
}

static bool has_children(const type_node *node) {
    return node->member_count || node->flags & TYPE_IS_VARIADIC;
}

static void put_members(dwarf_writer *to, type_id id) {
    const type_node *node = type_at(to->types, id);
    for (size_t i = 0; i < node->member_count; i++) {
        const type_member *each = type_member_at(to->types, id, i);
        uint64_t value = (uint64_t)each->value;
        if (node->kind == TYPE_ENUM)
            ENTRY(to, DW_TAG_enumerator, false, TEXT(name, each->name),
                  {DW_AT_const_value, DW_FORM_sdata, value, NULL});
        else if (node->kind == TYPE_FUNCTION)
            ENTRY(to, DW_TAG_formal_parameter, false, TEXT(name, each->name), TYPE(each->type));
        else
            ENTRY(to, DW_TAG_member, false, TEXT(name, each->name), TYPE(each->type),
                  ONLY_IF(each->bits, NUMBER(bit_size, each->bits)),
                  each->bits ? NUMBER(data_bit_offset, value) : NUMBER(data_member_location, value / 8));
    }
    if (node->flags & TYPE_IS_VARIADIC) ENTRY(to, DW_TAG_unspecified_parameters, false, {0});
    end_children(to, has_children(node));
}

static void put_type(dwarf_writer *to, type_id id) {
    const type_node *node = type_at(to->types, id);
    const dwarf_attribute name = TEXT(name, node->name), size = NUMBER(byte_size, node->size),
                          target = TYPE(node->target);
    switch (node->kind) {
    case TYPE_BASIC:
        if (node->size) ENTRY(to, DW_TAG_base_type, false, name, size, NUMBER(encoding, encoding_of(id)));
        return;
    case TYPE_POINTER: ENTRY(to, DW_TAG_pointer_type, false, size, target); return;
    case TYPE_TYPEDEF: ENTRY(to, DW_TAG_typedef, false, name, target); return;
    case TYPE_QUALIFIED:
        if (entry_type(to->types, id) == id)
            ENTRY(to, node->flags & TYPE_IS_CONST ? DW_TAG_const_type : DW_TAG_volatile_type, false, target);
        return;
    case TYPE_ARRAY:
        ENTRY(to, DW_TAG_array_type, true, target);
        ENTRY(to, DW_TAG_subrange_type, false, ONLY_IF(node->length, NUMBER(upper_bound, node->length - 1)));
        end_children(to, true);
        return;
    case TYPE_FUNCTION:
        ENTRY(to, DW_TAG_subroutine_type, has_children(node), target,
              ONLY_IF(node->member_count || !has_children(node), FLAG(prototyped)));
        break;
    case TYPE_ENUM: ENTRY(to, DW_TAG_enumeration_type, has_children(node), name, size, target); break;
    default:
        ENTRY(to, node->kind == TYPE_UNION ? DW_TAG_union_type : DW_TAG_structure_type, has_children(node), name,
              node->flags & TYPE_IS_COMPLETE ? size : FLAG(declaration));
    }
    put_members(to, id);
}

/* The first pass finds where each type lies. */
static void put_types_and_variables(dwarf_writer *to) {
    for (int pass = 0; pass < 2; pass++) {
        to->info.count = 0;
        begin_unit(to, "ebm types", DW_LANG_C99, (image_range){0});
        for (type_id id = 0; id < to->types->nodes.count; id++) {
            to->offsets[id] = (uint32_t)to->info.count;
            put_type(to, id);
        }
    }
    array_each (each, &to->matched->results->variables)
        if (each->type)
            ENTRY(to, DW_TAG_variable, false, TEXT(name, each->shown.name), TYPE(each->type), FLAG(external),
                  {DW_AT_location, DW_FORM_exprloc, each->address, NULL});
    end_unit(to);
}

static image_range code_of(const named_file *matched, size_t function) {
    uint64_t address = named_file_address(matched, function), size = matched->analysed->functions[function].size;
    bool is_last = function + 1 == matched->analysed->function_count;
    return (image_range){address, is_last ? size : MIN(size, named_file_address(matched, function + 1) - address)};
}

/* NULL for a function with no type, which would pass for one with no arguments. */
static const ebm_hit *typed_hit(const named_file *matched, size_t function) {
    bool has_type = function < matched->analysed->function_count && matched->results->prototypes[function];
    return has_type && code_of(matched, function).size ? named_file_hit(matched, function) : NULL;
}

static const char *source_of(const ebm_hit *hit) {
    return hit->source_file ? hit->source_file : hit->source_count ? hit->sources->library : "unknown";
}

/* Yields the function after the run. gdb demangles a name only in a unit of C++. */
static size_t put_run(dwarf_writer *to, size_t first) {
    const named_file *matched = to->matched;
    const ebm_hit *leader = typed_hit(matched, first), *hit;
    bool is_cpp = is_mangled(leader->name);
    size_t end = first + 1;
    while ((hit = typed_hit(matched, end)) && is_mangled(hit->name) == is_cpp &&
           strcmp(source_of(hit), source_of(leader)) == 0)
        end++;
    uint64_t start = code_of(matched, first).address;
    begin_unit(to, source_of(leader), is_cpp ? DW_LANG_C_plus_plus : DW_LANG_C99,
               (image_range){start, code_of(matched, end - 1).address + code_of(matched, end - 1).size - start});
    for (size_t i = first; i < end; i++) {
        type_id id = matched->results->prototypes[i];
        const char *name = named_file_name(matched, i);
        ENTRY(to, DW_TAG_subprogram, has_children(type_at(to->types, id)), TEXT(name, name),
              TEXT(linkage_name, is_cpp ? name : NULL), TYPE(type_at(to->types, id)->target), FLAG(external),
              FLAG(prototyped), ADDRESS(low_pc, code_of(matched, i).address), NUMBER(high_pc, code_of(matched, i).size),
              TEXT(description, typed_hit(matched, i)->comment));
        put_members(to, id);
    }
    end_unit(to);
    return end;
}

static void add_section(elf_draft *draft, const char *name, const writer *contents) {
    draft_fill_section(draft, draft_add_section(draft, name, (GElf_Shdr){.sh_type = SHT_PROGBITS, .sh_addralign = 1}),
                       contents);
}

void draft_add_dwarf(elf_draft *draft, const named_file *matched) {
    const type_table *types = &matched->results->types;
    bool has_types = types->nodes.count > BASIC_TYPE_COUNT;
    array_each (each, &matched->results->variables) has_types |= each->type != NO_TYPE;
    /* An object's would need relocations, and the file's own is better. */
    if (!has_types || matched->is_object || !draft->section_names.count) return;
    for (size_t i = 0; draft->keeps_sections && i < matched->file.section_count; i++)
        if (strstr(matched->file.sections[i].name, "debug_info") ||
            strstr(matched->file.sections[i].name, "debug_abbrev"))
            return;
    dwarf_writer to = {draft, matched, types, .offsets = calloc(types->nodes.count, sizeof *to.offsets)};
    if (to.offsets) put_types_and_variables(&to);
    for (size_t i = 0; to.offsets && i < matched->analysed->function_count;)
        i = typed_hit(matched, i) ? put_run(&to, i) : i + 1;
    array_push(&to.abbreviations, 0);
    add_section(draft, ".debug_info", &to.info);
    add_section(draft, ".debug_abbrev", &to.abbreviations);
    draft->bytes.failed |= !to.offsets || to.codes.failed;
    array_free(&to.info);
    array_free(&to.abbreviations);
    map_free(&to.codes);
    free(to.offsets);
}
