/* Copies types from one table to another, and adapts them to its ABI.
 *
 * Debug information tells what a type came to on one system, and not how the source would have it on another. So the
 * names of typedefs tell which integers keep their width, and what each system defines for itself is left opaque. */
#include <stdio.h>
#include <string.h>

#include "binary/types/types.h"

#define NOT_COPIED UINT32_MAX

static uint64_t mix(uint64_t hash, uint64_t value) {
    return hash_bytes(&value, sizeof value, hash);
}

static uint64_t mix_text(uint64_t hash, const char *text) {
    return text ? hash_bytes(text, strlen(text), hash) : hash + 1;
}

/* Claims a name in one of C's name spaces, with a number if it is taken. */
static const char *claim(type_table *to, map *space, const char *name) {
    char numbered[MAX_IDENTIFIER + 1];
    uint64_t key = mix_text(0, name);
    uint32_t uses = map_get(space, key);
    if (uses == MAP_ABSENT) {
        map_put(space, key, 1);
        return types_keep_name(to, name);
    }
    do snprintf(numbered, sizeof numbered, "%.*s_%u", MAX_IDENTIFIER - 12, name, ++uses);
    while (map_get(space, mix_text(0, numbered)) != MAP_ABSENT);
    map_put(space, key, uses);
    map_put(space, mix_text(0, numbered), 1);
    return types_keep_name(to, numbered);
}

static bool is_foreign(const type_importer *job) {
    return !abis_are_equal(job->to->abi, job->from->abi);
}

static bool belongs_to_system(const char *name) {
    static const char *const names[] = {"stat",
                                        "stat64",
                                        "statfs*",
                                        "statvfs*",
                                        "dirent",
                                        "flock",
                                        "termios",
                                        "sigaction",
                                        "sigcontext",
                                        "siginfo*",
                                        "sigevent*",
                                        "sigset_t",
                                        "__sigset_t",
                                        "stack_t",
                                        "ucontext*",
                                        "mcontext_t",
                                        "__jmp_buf*",
                                        "jmp_buf",
                                        "sigjmp_buf",
                                        "pthread_*",
                                        "__pthread_*",
                                        "sem_t",
                                        "mtx_t",
                                        "cnd_t",
                                        "fd_set",
                                        "cpu_set_t",
                                        "fenv_t",
                                        "epoll_event",
                                        "ipc_perm",
                                        "msqid_ds",
                                        "semid_ds",
                                        "shmid_ds",
                                        "_IO_FILE",
                                        "_iobuf",
                                        "__sFILE",
                                        "user_regs*",
                                        "utmp*",
                                        "sockaddr_storage",
                                        "_RTL_CRITICAL_SECTION",
                                        NULL};
    return is_among(name, names);
}

/* The width in bytes that a typedef of an integer has on the new ABI, or 0 if its name does not tell. */
static uint64_t width_by_name(const type_importer *job, const char *name, uint64_t size) {
    static const char *const always_wide[] = {"intmax_t", "uintmax_t", "__intmax_t", "__uintmax_t", "dev_t", "__dev_t",
                                              "loff_t",   "__loff_t",  "quad_t",     "u_quad_t",    NULL};
    static const char *const word_parts[] = {"size_t", "ptrdiff", "intptr", "gsize", "gssize", "SIZE_T", "_PTR"};
    if (size == 8 && (strstr(name, "64") || is_among(name, always_wide))) return 8;
    if (size == 4 && strstr(name, "32")) return 4;
    for (size_t i = 0; size == job->from->abi.cpu.pointer_size && i < COUNT_OF(word_parts); i++)
        if (strstr(name, word_parts[i])) return job->to->abi.cpu.pointer_size;
    if (strcmp(name, "wchar_t") == 0 && is_foreign(job)) return job->to->abi.convention == CONVENTION_WINDOWS ? 2 : 4;
    return 0;
}

/* It looks through a member's type only as far as a name, so it ends for a structure that points to itself. */
static uint64_t signature_of(const type_table *types, type_id id) {
    const type_node *node = type_at(types, id);
    uint64_t hash = mix(mix_text(node->kind, node->name), node->flags & (TYPE_IS_PACKED | TYPE_IS_BOUND));
    for (size_t i = 0; i < node->member_count; i++) {
        const type_member *member = type_member_at(types, id, i);
        hash = mix(mix_text(hash, member->name), node->kind == TYPE_ENUM ? (uint64_t)member->value : member->bits);
        const type_node *inner = type_at(types, member->type);
        for (; !inner->name; inner = type_at(types, inner->target)) hash = mix(hash + inner->kind, inner->length);
        hash = mix_text(hash, inner->name);
    }
    return hash;
}

/* As in C, a declaration stands for the first structure that is defined with its tag. */
static type_id copy_tag(type_importer *job, type_kind kind, const char *name) {
    uint64_t key = mix_text(TYPE_KIND_COUNT + kind, name);
    type_id id = map_get(&job->to->shared, key);
    if (id != MAP_ABSENT) return id;
    id = type_add(job->to, (type_node){.kind = kind, .name = claim(job->to, &job->to->tags, name)},
                  job->to->drafts.count);
    map_put(&job->to->shared, key, id);
    return id;
}

/* Its members are copied later, so that the recursion stays within MAX_TYPE_DEPTH. */
static type_id copy_aggregate(type_importer *job, type_id original) {
    const type_node *node = type_at(job->from, original);
    type_table *to = job->to;
    bool is_opaque = is_foreign(job) && (node->flags & TYPE_IS_BOUND || belongs_to_system(node->name));
    if (!(node->flags & TYPE_IS_COMPLETE) || is_opaque) return copy_tag(job, node->kind, node->name);
    uint64_t key = signature_of(job->from, original);
    type_id id = map_get(&to->shared, key);
    if (id != MAP_ABSENT) return id;
    id = copy_tag(job, node->kind, node->name);
    if (id && type_at(to, id)->flags & TYPE_IS_COMPLETE)
        id = type_add(to, (type_node){.kind = node->kind, .name = claim(to, &to->tags, node->name)}, to->drafts.count);
    if (!id) return NO_TYPE;
    type_at(to, id)->flags = node->flags & (TYPE_IS_COMPLETE | TYPE_IS_PACKED | TYPE_IS_BOUND);
    map_put(&to->shared, key, id);
    to->nodes.failed |= !array_push(&job->unfilled, original);
    return id;
}

/* GCC makes enumerations as narrow as it can for a Cortex-M. */
static type_id copy_enumeration(type_importer *job, type_id original) {
    type_node node = *type_at(job->from, original);
    type_table *to = job->to;
    uint64_t key = signature_of(job->from, original);
    if (map_get(&to->shared, key) != MAP_ABSENT) return map_get(&to->shared, key);
    size_t mark = to->drafts.count;
    for (size_t i = 0; i < node.member_count; i++) {
        type_member value = *type_member_at(job->from, original, i);
        value.name = claim(to, &to->names, value.name);
        array_push(&to->drafts, value);
    }
    bool is_unsigned = is_unsigned_type(node.target);
    if (node.flags & TYPE_IS_BOUND || !node.member_count)
        node.target = type_of_integer(to, type_at(job->from, node.target)->size, is_unsigned);
    else if (!to->abi.cpu.thumb_only)
        node.target = C_INT + is_unsigned;
    else if (!job->from->abi.cpu.thumb_only)
        node.target = type_for_values(type_member_at(job->from, original, 0), node.member_count);
    node.flags &= TYPE_IS_BOUND;
    node.name = claim(to, &to->tags, node.name);
    type_id id = type_add(to, node, mark);
    map_put(&to->shared, key, id);
    return id;
}

/* NO_TYPE if the typedef is to keep its own. */
static type_id adapt_typedef(type_importer *job, const type_node *node) {
    type_id inner = type_peel(job->from, node->target);
    if (type_at(job->from, inner)->kind == TYPE_ARRAY && is_foreign(job) && belongs_to_system(node->name))
        return copy_tag(job, TYPE_STRUCT, node->name);
    uint64_t width = is_integer_type(inner) ? width_by_name(job, node->name, type_at(job->from, inner)->size) : 0;
    return type_of_integer(job->to, width, is_unsigned_type(inner));
}

static type_id copy(type_importer *job, type_id original);

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static uint64_t copy_members(type_importer *job, type_id original, uint64_t key) {
    for (size_t i = 0; i < type_at(job->from, original)->member_count; i++) {
        type_member member = *type_member_at(job->from, original, i);
        member.type = copy(job, member.type);
        member.name = types_keep_name(job->to, member.name);
        key = mix(mix_text(key, member.name), member.type);
        array_push(&job->to->drafts, member);
    }
    return key;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static type_id copy_derived(type_importer *job, type_id original) {
    type_node node = *type_at(job->from, original);
    type_table *to = job->to;
    type_id adapted = node.kind == TYPE_TYPEDEF ? adapt_typedef(job, &node) : NO_TYPE;
    /* Each C library reaches a standard type by private names of its own. */
    while (node.kind == TYPE_TYPEDEF && !adapted && type_at(job->from, node.target)->kind == TYPE_TYPEDEF &&
           type_at(job->from, node.target)->name[0] == '_') {
        adapted = adapt_typedef(job, type_at(job->from, node.target));
        node.target = type_at(job->from, node.target)->target;
    }
    node.target = adapted ? adapted : copy(job, node.target);
    node.flags &= TYPE_IS_CONST | TYPE_IS_VOLATILE | TYPE_IS_VARIADIC;
    size_t mark = to->drafts.count;
    uint64_t key = mix(mix(mix_text(node.kind | node.flags << 8, node.name), node.target), node.length);
    type_id id = map_get(&to->shared, key = copy_members(job, original, key));
    if (id != MAP_ABSENT) {
        to->drafts.count = mark;
        return id;
    }
    if (node.name) node.name = claim(to, &to->names, node.name);
    map_put(&to->shared, key, id = type_add(to, node, mark));
    return id;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_TYPE_DEPTH deep */
static type_id copy(type_importer *job, type_id original) {
    if (types_failed(job->to)) return NO_TYPE;
    if (original < BASIC_TYPE_COUNT) return original == C_VOID || type_at(job->to, original)->size ? original : NO_TYPE;
    if (job->copies[original] != NOT_COPIED) return job->copies[original];
    const type_node *node = type_at(job->from, original);
    return job->copies[original] = is_aggregate(node)        ? copy_aggregate(job, original)
                                   : node->kind == TYPE_ENUM ? copy_enumeration(job, original)
                                                             : copy_derived(job, original);
}

type_id type_import(type_importer *job, type_id id) {
    if (!id || types_failed(job->from)) return NO_TYPE;
    size_t size = job->from->nodes.count * sizeof *job->copies;
    if (!job->copies && (job->copies = malloc(size))) memset(job->copies, 0xff, size);
    job->to->nodes.failed |= !job->copies;
    if (!job->copies) return NO_TYPE;
    type_id copied = copy(job, id);
    while (job->unfilled.count && !types_failed(job->to)) {
        type_id original = job->unfilled.items[--job->unfilled.count], filled = job->copies[original];
        size_t mark = job->to->drafts.count;
        copy_members(job, original, 0);
        type_at(job->to, filled)->flags &= ~TYPE_IS_COMPLETE;
        type_fill(job->to, filled, mark);
    }
    return types_failed(job->to) ? NO_TYPE : copied;
}

void type_importer_free(type_importer *importer) {
    free(importer->copies);
    importer->copies = NULL;
    array_free(&importer->unfilled);
}
