/* Turns DWARF's entries for the types of C and C++ into C's types.
 *
 * A reference becomes a pointer, and a base class a first member. A type with no name takes one from the typedef or the
 * member by which it is first reached. */
#include <dwarf.h>
#include <stdio.h>
#include <string.h>

#include "binary/types/dwarf.h"

enum { MAX_LINKS = 8, MAX_DIMENSIONS = 8, LANGUAGE_CPP17 = 0x2a, LANGUAGE_CPP20 = 0x2b, LANGUAGE_C17 = 0x2c };

#define each_child(child, parent)                                                                                      \
    for (int is_done = dwarf_child((parent), &(child)); !is_done; is_done = dwarf_siblingof(&(child), &(child)))

source_language dwarf_language_of(Dwarf_Die *die) {
    Dwarf_Die unit;
    switch (dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case LANGUAGE_C17:
    case DW_LANG_ObjC: return LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANGUAGE_CPP17:
    case LANGUAGE_CPP20: return LANGUAGE_CPP;
    default: return LANGUAGE_OTHER;
    }
}

static uint64_t number_of(Dwarf_Die *die, unsigned name, uint64_t otherwise) {
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_attr(die, name, &attribute) && dwarf_formudata(&attribute, &value) == 0 ? value : otherwise;
}

static bool follow(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Die next;
    bool is_found = dwarf_attr(die, name, &attribute) && dwarf_formref_die(&attribute, &next);
    if (is_found) *die = next;
    return is_found;
}

/* With the namespaces and classes that it lies in. */
static const char *name_of(dwarf_reading *job, Dwarf_Die *die, const char *otherwise) {
    const char *own = dwarf_diename(die);
    if (!own) return types_keep_name(&job->types, otherwise);
    char name[MAX_IDENTIFIER + 1], inner[MAX_IDENTIFIER + 1];
    identifier_of(name, own);
    Dwarf_Die declared = *die;
    follow(&declared, DW_AT_specification);
    for (uint32_t scope = map_get(&job->scope_by_entry, (uintptr_t)declared.addr); scope != MAP_ABSENT;
         scope = job->scopes.items[scope].outer) {
        memcpy(inner, name, sizeof inner);
        if (snprintf(name, sizeof name, "%.60s__%s", job->scopes.items[scope].name, inner) < 0) break;
    }
    return types_keep_name(&job->types, name);
}

static type_id read_basic(const type_table *types, Dwarf_Die *die) {
    uint64_t size = number_of(die, DW_AT_byte_size, 0), encoding = number_of(die, DW_AT_encoding, 0);
    const char *name = dwarf_diename(die) ? dwarf_diename(die) : "";
    if (encoding == DW_ATE_boolean && size == 1) return C_BOOL;
    if (encoding == DW_ATE_float) {
        type_id id = strcmp(name, "long double") == 0 ? C_LONG_DOUBLE : size == 4 ? C_FLOAT : C_DOUBLE;
        return type_at(types, id)->size == size ? id : NO_TYPE;
    }
    bool is_unsigned = encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char || encoding == DW_ATE_UTF;
    if (!is_unsigned && encoding != DW_ATE_signed && encoding != DW_ATE_signed_char) return NO_TYPE;
    if (size == 1 && strcmp(name, "char") == 0) return C_CHAR;
    type_id named = strstr(name, "long long") ? C_LONG_LONG : strstr(name, "long") ? C_LONG : C_INT;
    return type_at(types, named)->size == size ? named + is_unsigned : type_of_integer(types, size, is_unsigned);
}

static type_id read_type(dwarf_reading *job, Dwarf_Die die, const char *hint, unsigned depth);

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static type_id read_target(dwarf_reading *job, Dwarf_Die *die, const char *hint, unsigned depth) {
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!dwarf_attr_integrate(die, DW_AT_type, &attribute)) return C_VOID;
    return dwarf_formref_die(&attribute, &target) ? read_type(job, target, hint, depth + 1) : NO_TYPE;
}

/* Each ABI has its own `va_list`, and all that matters here is that it is passed as a pointer is. */
static type_id argument_list(type_table *types) {
    type_node node = {.kind = TYPE_TYPEDEF, .name = "va_list", .target = type_derive(types, TYPE_POINTER, C_VOID, 0)};
    return type_add(types, node, types->drafts.count);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static type_id read_array(dwarf_reading *job, Dwarf_Die *die, const char *hint, unsigned depth) {
    if (dwarf_hasattr(die, DW_AT_GNU_vector)) return NO_TYPE;
    uint64_t lengths[MAX_DIMENSIONS];
    size_t count = 0;
    Dwarf_Die range;
    each_child (range, die) {
        if (count == MAX_DIMENSIONS) return NO_TYPE;
        lengths[count++] = number_of(&range, DW_AT_count, number_of(&range, DW_AT_upper_bound, UINT64_MAX) + 1);
    }
    type_id id = count ? read_target(job, die, hint, depth) : NO_TYPE;
    while (count--)
        id = type_add(&job->types, (type_node){.kind = TYPE_ARRAY, .target = id, .length = lengths[count] & UINT32_MAX},
                      job->types.drafts.count);
    return id;
}

static type_id read_enumeration(dwarf_reading *job, Dwarf_Die *die, const char *hint) {
    type_table *types = &job->types;
    uint64_t size = number_of(die, DW_AT_byte_size, 0);
    size_t mark = types->drafts.count;
    Dwarf_Die child;
    each_child (child, die) {
        Dwarf_Attribute value;
        Dwarf_Sword number = (Dwarf_Sword)number_of(&child, DW_AT_const_value, 0);
        if (dwarf_attr(&child, DW_AT_const_value, &value) && dwarf_whatform(&value) == DW_FORM_sdata)
            dwarf_formsdata(&value, &number);
        if (dwarf_tag(&child) == DW_TAG_enumerator && dwarf_diename(&child))
            array_push(&types->drafts, (type_member){types_keep_name(types, dwarf_diename(&child)), .value = number});
    }
    size_t count = types->drafts.count - mark;
    type_id least = count ? type_for_values(types->drafts.items + mark, count) : C_INT;
    type_node node = {.kind = TYPE_ENUM, .name = name_of(job, die, hint)};
    node.target = type_of_integer(types, size, is_unsigned_type(least));
    if (size != 4 && (size > 4 || !types->abi.cpu.thumb_only || size != type_at(types, least)->size))
        node.flags = TYPE_IS_BOUND;
    if (type_at(types, least)->size > size) types->drafts.count = mark;
    return type_add(types, node, mark);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static type_id read_function(dwarf_reading *job, Dwarf_Die *die, unsigned depth) {
    type_table *types = &job->types;
    type_node node = {.kind = TYPE_FUNCTION, .target = read_target(job, die, "unnamed", depth)};
    size_t mark = types->drafts.count;
    Dwarf_Die child;
    each_child (child, die) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_unspecified_parameters) node.flags = TYPE_IS_VARIADIC;
        if (tag == DW_TAG_GNU_formal_parameter_pack && dwarf_haschildren(&child)) node.target = NO_TYPE;
        if (tag != DW_TAG_formal_parameter) continue;
        type_member parameter = {.type = read_target(job, &child, "unnamed", depth)};
        if (parameter.type == C_VOID) parameter.type = NO_TYPE;
        /* A C library reserves the names in its headers. */
        const char *name = dwarf_diename(&child);
        parameter.name = types_keep_name(types, name && has_prefix(name, "__") && name[2] >= 'a' ? name + 2 : name);
        array_push(&types->drafts, parameter);
    }
    return type_add(types, node, mark);
}

/* Its members are read later, so that the recursion ends. */
static type_id read_aggregate(dwarf_reading *job, Dwarf_Die *die, const char *hint) {
    type_node node = {.kind = dwarf_tag(die) == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT,
                      .name = name_of(job, die, hint),
                      .size = number_of(die, DW_AT_byte_size, UINT64_MAX)};
    type_id id = type_add(&job->types, node, job->types.drafts.count);
    if (id && node.size != UINT64_MAX && !dwarf_hasattr(die, DW_AT_declaration))
        array_push(&job->unfilled, (struct dwarf_aggregate){*die, id});
    return id;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static type_id read_typedef(dwarf_reading *job, Dwarf_Die *die, const char *hint, unsigned depth) {
    static const char *const lists[] = {"va_list", "__va_list", "__gnuc_va_list", "__builtin_va_list", NULL};
    type_node node = {.kind = TYPE_TYPEDEF, .name = name_of(job, die, NULL)};
    if (node.name && is_among(node.name, lists)) return argument_list(&job->types);
    node.target = read_target(job, die, node.name ? node.name : hint, depth);
    return node.name ? type_add(&job->types, node, job->types.drafts.count) : node.target;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static type_id read_new_type(dwarf_reading *job, Dwarf_Die *die, const char *hint, unsigned depth) {
    type_table *types = &job->types;
    type_id target;
    switch (dwarf_tag(die)) {
    case DW_TAG_base_type: return read_basic(types, die);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        target = read_target(job, die, hint, depth);
        if (target && type_at(types, target)->name && strstr(type_at(types, target)->name, "__va_list_tag"))
            return argument_list(types);
        return type_derive(types, TYPE_POINTER, target, 0);
    case DW_TAG_const_type:
        return type_derive(types, TYPE_QUALIFIED, read_target(job, die, hint, depth), TYPE_IS_CONST);
    case DW_TAG_volatile_type:
        return type_derive(types, TYPE_QUALIFIED, read_target(job, die, hint, depth), TYPE_IS_VOLATILE);
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type: return read_target(job, die, hint, depth);
    case DW_TAG_typedef: return read_typedef(job, die, hint, depth);
    case DW_TAG_array_type: return read_array(job, die, hint, depth);
    case DW_TAG_enumeration_type: return read_enumeration(job, die, hint);
    case DW_TAG_subroutine_type: return read_function(job, die, depth);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type: return read_aggregate(job, die, hint);
    default: return NO_TYPE;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static type_id read_type(dwarf_reading *job, Dwarf_Die die, const char *hint, unsigned depth) {
    follow(&die, DW_AT_signature);
    type_id id = map_get(&job->type_by_entry, (uintptr_t)die.addr);
    if (id != MAP_ABSENT) return id;
    if (depth > MAX_TYPE_DEPTH || !map_put(&job->type_by_entry, (uintptr_t)die.addr, NO_TYPE)) return NO_TYPE;
    id = read_new_type(job, &die, hint, depth);
    map_put(&job->type_by_entry, (uintptr_t)die.addr, id);
    return id;
}

/* In bits, or UINT64_MAX if it takes a computation, as that of a virtual base class does. */
static uint64_t field_offset(Dwarf_Die *die, uint64_t bits, bool big_endian) {
    if (dwarf_hasattr(die, DW_AT_data_bit_offset)) return number_of(die, DW_AT_data_bit_offset, UINT64_MAX);
    Dwarf_Attribute location;
    Dwarf_Block block;
    uint64_t offset = 0;
    if (dwarf_attr(die, DW_AT_data_member_location, &location) && dwarf_formblock(&location, &block) == 0) {
        reader from = {.bytes = block.data, .size = block.length};
        offset = read_u8(&from) == DW_OP_plus_uconst ? read_uleb(&from) : UINT64_MAX;
    } else if (dwarf_hasattr(die, DW_AT_data_member_location)) {
        offset = number_of(die, DW_AT_data_member_location, UINT64_MAX);
    }
    if (offset > UINT32_MAX) return UINT64_MAX;
    if (!dwarf_hasattr(die, DW_AT_bit_offset)) return offset * 8;
    /* Before DWARF 4, bits count from the high end of a word. */
    uint64_t from_top = number_of(die, DW_AT_bit_offset, 0);
    return offset * 8 + (big_endian ? from_top : number_of(die, DW_AT_byte_size, 4) * 8 - from_top - bits);
}

static bool is_empty_class(Dwarf_Die die) {
    Dwarf_Die peeled, child;
    if (!follow(&die, DW_AT_type) || dwarf_peel_type(&die, &peeled) != 0 || dwarf_bytesize(&peeled) != 1) return false;
    each_child (child, &peeled)
        if (dwarf_tag(&child) == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration)) return false;
    return true;
}

/* A member that cannot be read is left out, and laying the type out puts padding in its place. */
static void fill_aggregate(dwarf_reading *job, struct dwarf_aggregate owner) {
    type_table *types = &job->types;
    size_t mark = types->drafts.count;
    Dwarf_Die child;
    each_child (child, &owner.die) {
        bool is_base = dwarf_tag(&child) == DW_TAG_inheritance;
        if (is_base ? is_empty_class(child)
                    : dwarf_tag(&child) != DW_TAG_member || dwarf_hasattr(&child, DW_AT_declaration))
            continue;
        char name[32], hint[2 * MAX_IDENTIFIER + 2];
        snprintf(name, sizeof name, "%s_%zu", is_base ? "base" : "unnamed", types->drafts.count - mark);
        type_member field = {types_keep_name(types, dwarf_diename(&child) ? dwarf_diename(&child) : name),
                             .bits = (uint32_t)number_of(&child, DW_AT_bit_size, 0)};
        snprintf(hint, sizeof hint, "%s_%s", type_at(types, owner.id)->name, field.name);
        field.type = read_target(job, &child, hint, 0);
        field.value = (int64_t)field_offset(&child, field.bits, types->abi.cpu.big_endian);
        if (field.type && field.value >= 0) array_push(&types->drafts, field);
    }
    type_fill(types, owner.id, mark);
    if (type_at(types, owner.id)->flags & TYPE_IS_COMPLETE) type_at(types, owner.id)->flags |= TYPE_IS_STATED;
}

/* The entry that has all the parameters in their order. Only a C++ constructor's copies differ from their origin, which
 * has hidden parameters that each of them may lack. */
static Dwarf_Die origin_of(Dwarf_Die function) {
    Dwarf_Die origin = function, child;
    for (unsigned i = 0; i < MAX_LINKS && follow(&origin, DW_AT_abstract_origin); i++) continue;
    size_t hidden = 0;
    each_child (child, &origin)
        hidden += dwarf_tag(&child) == DW_TAG_formal_parameter && dwarf_hasattr_integrate(&child, DW_AT_artificial);
    return hidden > 1 ? function : origin;
}

/* C++ may pass a class by a hidden pointer, and its DWARF need not say so. */
static bool passes_aggregate(const type_table *types, type_id function) {
    bool found = is_aggregate(type_at(types, type_peel(types, type_at(types, function)->target)));
    for (size_t i = 0; i < type_at(types, function)->member_count; i++)
        found |= is_aggregate(type_at(types, type_peel(types, type_member_at(types, function, i)->type)));
    return found;
}

static type_id read_prototype(dwarf_reading *job, dwarf_entity *entity) {
    Dwarf_Die origin = origin_of(entity->die);
    source_language language = dwarf_language_of(&origin);
    /* This is how LLVM marks a function whose arguments it has changed. */
    if (language == LANGUAGE_OTHER || number_of(&entity->die, DW_AT_calling_convention, 0) == DW_CC_nocall ||
        number_of(&origin, DW_AT_calling_convention, 0) == DW_CC_nocall)
        return NO_TYPE;
    bool is_prototyped = dwarf_hasattr_integrate(&origin, DW_AT_prototyped);
    if (!entity->has_address && !is_prototyped) return NO_TYPE;
    type_id id = read_function(job, &origin, 0);
    if (!id || (language == LANGUAGE_CPP && passes_aggregate(&job->types, id))) return NO_TYPE;
    /* Under -g1, every function looks like `void f()`. */
    const type_node *node = type_at(&job->types, id);
    return is_prototyped || node->member_count || node->target != C_VOID ? id : NO_TYPE;
}

type_id dwarf_type_of(dwarf_reading *job, dwarf_entity *entity) {
    if (types_failed(&job->types)) return NO_TYPE;
    type_id id = entity->is_function ? read_prototype(job, entity)
                                     : read_target(job, &entity->die, entity->name ? entity->name : "unnamed", 0);
    while (job->unfilled.count) fill_aggregate(job, job->unfilled.items[--job->unfilled.count]);
    return id == C_VOID ? NO_TYPE : id;
}
