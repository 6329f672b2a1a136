/* Hashes a function's name and context, and compares two. */
#include "search/index/identity.h"

#include <string.h>

#include "base/map.h"
#include "binary/format/clone_suffix.h"

enum { NEIGHBOUR_REACH = 2, SHORT_NAME = 8, LONG_NAME = 24 };

/* Rust ends a name with a hash of the compiler, the crate and the generic arguments: `17h`, 16 digits and `E`. */
static size_t less_rust_hash(const char *name, size_t length) {
    enum { DIGITS = 16, HASH_SIZE = DIGITS + sizeof "17hE" - 1 };
    const char *hash = length > HASH_SIZE ? name + length - HASH_SIZE : NULL;
    bool is_hash = hash && strncmp(hash, "17h", 3) == 0 && strspn(hash + 3, "0123456789abcdef") == DIGITS &&
                   name[length - 1] == 'E';
    return is_hash ? length - HASH_SIZE : length;
}

static size_t stem_length(const char *name) {
    clone_suffix suffix = clone_suffix_find(name);
    return suffix.kind == SUFFIX_CLONE ? suffix.start : strlen(name);
}

bool is_rust_name(const char *name) {
    size_t length = stem_length(name);
    return less_rust_hash(name, length) != length;
}

uint64_t identity_of(const char *name, uint64_t fingerprint) {
    return (name ? hash_bytes(name, less_rust_hash(name, stem_length(name)), 0) : fingerprint) & KEY_MASK;
}

/* The Itanium ABI makes several functions of one in the source: `C1` to `C3` of a constructor, `D0` to `D2` of a
 * destructor, and a thunk for each offset, which stands between `_ZT` and `N`. */
static uint64_t cxx_answer_key(const char *name, size_t length) {
    size_t start = strncmp(name, "_ZTh", 4) == 0 || strncmp(name, "_ZTv", 4) == 0 ? strcspn(name, "N") : 0;
    start = MIN(start, length);
    for (size_t i = start; i + 2 < length; i++)
        if ((name[i] == 'C' || name[i] == 'D') && name[i + 1] >= '0' && name[i + 1] <= '3' && name[i + 2] == 'E')
            return hash_bytes(name + i + 2, length - i - 2, hash_bytes(name + start, i + 1 - start, 0));
    return hash_bytes(name + start, length - start, 0);
}

uint64_t answer_key_of(const char *name) {
    size_t whole = clone_suffix_find(name).start, length = less_rust_hash(name, whole);
    return length == whole && strncmp(name, "_Z", 2) == 0 ? cxx_answer_key(name, length) : hash_bytes(name, length, 0);
}

bool is_instance_name(const char *name) {
    static const char anonymous[] = "(anonymous namespace)", operator_word[] = "operator";
    char room[256];
    /* Rust's older names have their arguments only in the hash, but for this one. */
    if (is_rust_name(name)) return strstr(name, "drop_in_place$LT$") != NULL;
    /* Most names need no demangling: `I`, `?$` or one of the standard library's abbreviations opens the arguments. */
    if (!strpbrk(name, "IS$") || ebm_demangle(room, sizeof room, name) != room) return false;
    const char *mark = strpbrk(room, "<("), *word = strstr(room, operator_word);
    while (mark && strncmp(mark, anonymous, strlen(anonymous)) == 0) mark = strpbrk(mark + 1, "<(");
    return mark && *mark == '<' && !(word && word + strlen(operator_word) == mark);
}

bool is_standard_cxx_name(const char *name) {
    if (strncmp(name, "_Z", 2) != 0) return false;
    name += 2;
    if (*name == 'N') name += 1 + strspn(name + 1, "KOR");
    return (name[0] == 'S' && name[1] && strchr("tabsiod", name[1])) || strncmp(name, "9__gnu_cxx", 10) == 0;
}

static void admit(context_hash *to, uint64_t key) {
    uint16_t hash = (uint16_t)(key >> 16);
    size_t place = 0;
    while (place < to->count && to->hashes[place] < hash) place++;
    if (place == CONTEXT_HASH_SIZE || (place < to->count && to->hashes[place] == hash)) return;
    to->count += to->count < CONTEXT_HASH_SIZE;
    memmove(to->hashes + place + 1, to->hashes + place, (to->count - place - 1) * sizeof hash);
    to->hashes[place] = hash;
}

static void introduce(context_hash *contexts, const program_function *functions, size_t a, size_t b) {
    if (a == b || !functions[a].name || !functions[b].name) return;
    admit(&contexts[a], identity_of(functions[b].name, 0));
    admit(&contexts[b], identity_of(functions[a].name, 0));
}

void context_hashes_find(context_hash *out, const program_function *functions, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const program_function *function = &functions[i];
        const function_profile *profile = &function->profile;
        if (!function->name) continue;
        if (function->member) admit(&out[i], hash_bytes(function->member, strcspn(function->member, "."), 0));
        for (size_t j = 0; j < profile->anchor_count; j++)
            if (anchor_kind_of(profile->anchors[j]) == ANCHOR_STRING) admit(&out[i], profile->anchors[j]);
        for (size_t j = 0; j < profile->callee_count; j++) introduce(out, functions, i, profile->callees[j]);
        for (size_t j = i + 1; j <= i + NEIGHBOUR_REACH && j < count; j++)
            if (functions[j].profile.unit == profile->unit) introduce(out, functions, i, j);
    }
}

static unsigned count_shared(const context_hash *a, const context_hash *b) {
    unsigned shared = 0;
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        uint16_t left = a->hashes[i], right = b->hashes[j];
        shared += left == right;
        i += left <= right;
        j += right <= left;
    }
    return shared;
}

/* C++ allows one definition of a name, unless it has internal linkage. */
static bool has_one_definition(const char *name) {
    return strncmp(name, "_Z", 2) == 0 && name[2] != 'L' && !strstr(name, "_GLOBAL__N") && !is_rust_name(name) &&
           clone_suffix_find(name).kind == SUFFIX_NONE;
}

unsigned kinship(const function_symbol *a, const function_symbol *b, bool in_one_input) {
    unsigned shared = count_shared(&a->kept, &b->kept);
    if (a->fingerprint == b->fingerprint) return CONTEXT_HASH_SIZE + 2 + shared;
    if (has_one_definition(a->name) && has_one_definition(b->name)) return 1 + shared;
    size_t length = MIN(strlen(a->name), strlen(b->name));
    unsigned needed = length >= LONG_NAME ? 0 : length >= SHORT_NAME ? 1 : 2;
    /* Every program has a `main`, among the same start-up code. */
    if (strcmp(a->name, "main") == 0) needed = CONTEXT_HASH_SIZE / 2;
    return !in_one_input && shared >= needed ? 1 + shared : 0;
}
