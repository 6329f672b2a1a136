/* Start-up code, the compiler's helpers, a static C library, the standard templates and much-copied source are in many
 * files, and are evidence of none but the runtime itself. They are told by the names in the indexed file. */
#include <fnmatch.h>
#include <string.h>

#include "binary/format/loader.h"
#include "binary/names/imports.h"
#include "jobs/identify/identify.h"

/* These lead to the program's own code, so what they call is not marked with them. */
static const char *const glue[] = {"_start",
                                   "_init",
                                   "_fini",
                                   "frame_dummy",
                                   "*register_tm_clones",
                                   "call_weak_fn",
                                   "__do_global_*",
                                   "__x86.get_pc_thunk.*",
                                   "__wrap_main",
                                   "*CRTStartup"};
static const char *const helpers[] = {"__*[sdt][ifc][234]",
                                      "__fix*[sdt]i",
                                      "__float*[sdt]f",
                                      "__aeabi_*",
                                      "__aarch64_*",
                                      "__gnu_*",
                                      "__gcc_*",
                                      "__cxa_*",
                                      "__mingw_*",
                                      "_Unwind_*",
                                      "__libc_*",
                                      "_IO_*",
                                      "_dl_*",
                                      "_nl_*",
                                      "_obstack_*"};
/* An object that defines one of these is source that projects copy: a flex scanner, dtoa, or a module of gnulib. */
static const char *const copied[] = {"yy_fatal_error*", "yy_get_previous_state*", "*_D2A",           "c_isalnum",
                                     "last_component",  "hash_get_n_buckets",     "gl_linked*",      "gl_list_*",
                                     "vasnprintf",      "printf_parse",           "printf_fetchargs"};
static const char *const copied_objects[] = {"libgnu_*a-*", "libunistring_la-*"};

/* Compares the plain start of a pattern, which turns most names away far sooner than fnmatch does. */
static bool may_fit(const char *name, const char *pattern) {
    while (*pattern && *pattern == *name) pattern++, name++;
    return !*pattern || *pattern == '[' ||
           (*pattern == '*' && (strpbrk(pattern + 1, "[*") || strstr(name, pattern + 1)));
}

static bool fits(const char *name, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (may_fit(name, patterns[i]) && fnmatch(patterns[i], name, 0) == 0) return true;
    return false;
}

static bool defines(const catalog *file, const char *name) {
    array_each (each, &file->symbols)
        if (each->name && strcmp(each->name, name) == 0) return true;
    return false;
}

static size_t count_named(const catalog *file, const bool *chosen) {
    size_t count = 0;
    for (size_t i = 0; i < file->symbols.count; i++) count += file->symbols.items[i].name && (!chosen || chosen[i]);
    return count;
}

bool runtime_is_program(const catalog *file) {
    /* A stripped library keeps the names that it exports. */
    enum { FUNCTIONS_A_NAME = 30 };
    if (!file->symbols.count || file->symbols.items[0].member) return false;
    return defines(file, "main") || count_named(file, NULL) * FUNCTIONS_A_NAME < file->symbols.count;
}

/* Marks the C library's functions and the compiler's helpers, and all that they call. */
static bool mark_c_runtime(bool *is_runtime, const catalog *file) {
    ARRAY(uint32_t) queue = {0};
    for (uint32_t i = 0; i < file->symbols.count; i++) {
        const char *name = file->symbols.items[i].name;
        is_runtime[i] = name && (import_listed_name(name) || fits(name, helpers, COUNT_OF(helpers)));
        if (is_runtime[i]) array_push(&queue, i);
    }
    for (size_t done = 0; done < queue.count; done++) {
        const function_profile *profile = &file->profiles.items[queue.items[done]];
        for (size_t i = 0; i < profile->callee_count; i++) {
            uint32_t callee = profile->callees[i];
            const char *name = file->symbols.items[callee].name;
            if (is_runtime[callee] || (name && strcmp(name, "main") == 0)) continue;
            is_runtime[callee] = true;
            array_push(&queue, callee);
        }
    }
    array_free(&queue);
    return !queue.failed;
}

/* The crate that a Rust function's source is in, or an empty span. Each of the two manglings puts that first. */
static span crate_of(const char *name) {
    const char *at = has_prefix(name, "_R") ? strstr(name, "Cs") : NULL;
    at = at ? strchr(at, '_') : is_rust_name(name) && has_prefix(name, "_ZN") ? name + 2 : NULL;
    if (!at) return span_of("");
    char *start;
    size_t length = strtoul(at + 1, &start, 10);
    span first = {start, strnlen(start, length)}, path = span_before(first, "..");
    if (!has_prefix(start, "_$LT$")) return first;
    /* A method of a trait starts with its type, or with the trait for a plain type: `_$LT$$RF$T$u20$as$u20$core..`. */
    const char *sign = memrchr(path.start, '$', path.length);
    return sign ? span_from(path, (size_t)(sign + 1 - path.start)) : first;
}

/* Generic code is compiled into each crate that uses it. A member of a crate's archive is named after that crate. */
static bool is_borrowed_generic(const function_symbol *symbol) {
    static const char standard[] = "core alloc std hashbrown";
    span crate = crate_of(symbol->name);
    if (!crate.length) return false;
    if (!symbol->member || !strstr(symbol->member, ".rcgu.o")) return words_include(standard, crate);
    span own = {symbol->member, strcspn(symbol->member, "-.")};
    return !words_include(standard, own) &&
           (own.length != crate.length || memcmp(own.start, crate.start, own.length) != 0);
}

bool runtime_is_generic(const function_symbol *symbol) {
    return symbol->name && (is_standard_cxx_name(symbol->name) || is_borrowed_generic(symbol));
}

/* Sets `end` to where the object of function `first` ends. */
static bool is_copied_object(size_t *end, const catalog *file, size_t first) {
    const function_symbol *symbols = file->symbols.items;
    const char *member = symbols[first].member;
    bool is_copied = member && fits(member, copied_objects, COUNT_OF(copied_objects));
    const function_profile *profiles = file->profiles.items;
    for (*end = first; *end < file->symbols.count && profiles[*end].unit == profiles[first].unit; ++*end)
        is_copied |= member && symbols[*end].name && fits(symbols[*end].name, copied, COUNT_OF(copied));
    return is_copied;
}

/* If little else is left, the copied source is the library. */
static void mark_copied(bool *is_runtime, const catalog *file) {
    enum { FUNCTIONS_AN_OWN = 10 };
    size_t own_count = file->symbols.count;
    for (size_t first = 0, end; first < file->symbols.count; first = end)
        if (is_copied_object(&end, file, first)) own_count -= end - first;
    if (own_count == file->symbols.count || own_count * FUNCTIONS_AN_OWN < file->symbols.count) return;
    for (size_t first = 0, end; first < file->symbols.count; first = end)
        if (is_copied_object(&end, file, first)) memset(is_runtime + first, true, end - first);
}

bool runtime_mark(bool *is_runtime, const catalog *file) {
    if (!mark_c_runtime(is_runtime, file)) return false;
    /* Where a quarter of a library is runtime code, that is what the library is. */
    if (!runtime_is_program(file) && 4 * count_named(file, is_runtime) > count_named(file, NULL))
        memset(is_runtime, 0, file->symbols.count);
    mark_copied(is_runtime, file);
    bool owns_templates = defines(file, "__cxa_throw") && !runtime_is_program(file);
    for (size_t i = 0; i < file->symbols.count; i++) {
        const char *name = file->symbols.items[i].name;
        is_runtime[i] |= (name && fits(name, glue, COUNT_OF(glue))) ||
                         (!owns_templates && runtime_is_generic(&file->symbols.items[i]));
    }
    return true;
}
