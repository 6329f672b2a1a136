/* Says which pairs are right. */
#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "fit.h"

/* Some formats add an underscore. */
static uint64_t symbol_hash(const char *symbol) {
    return hash_string(symbol + strspn(symbol, "_"));
}

enum { ANY_STEM = 1, MOST_OF_A_RARE_LEAF = 2 };

/* A C function may be renamed to anything. One in C++ or Rust moves to another namespace, so its stem is its name less
 * all scopes that do not start with a capital. An instance of a template with other arguments is another function. */
static uint64_t stem_of(const char *source) {
    if (!strpbrk(source, ":<")) return ANY_STEM;
    uint64_t stem = 0;
    while (*source) {
        size_t length = MAX(strcspn(source, ":<>,&*()[]{}"), 1);
        if (source[length] != ':' || isupper((unsigned char)*source)) stem = hash_bytes(source, length, stem);
        source += length + strspn(source + length, ":");
    }
    return stem;
}

/* Its class may be renamed too. The last part of a name tells that only if few have it. */
static uint64_t leaf_of(const char *source) {
    const char *last = strrchr(source, ':');
    return last && !strchr(last, '>') ? hash_string(last) : 0;
}

void truth_read(build *of, const char *path, arena *memory) {
    buffer file = {0};
    char *list_path, *lines;
    require_memory(asprintf(&list_path, "%.*s.names", (int)(strrchr(path, '.') - path), path) > 0);
    bool exists = file_read(&file, list_path, MAX_FILE_SIZE, NULL) == EBM_OK;
    for (char *line = exists ? strtok_r((char *)file.bytes, "\n", &lines) : NULL; line;
         line = strtok_r(NULL, "\n", &lines)) {
        size_t count = 0;
        for (const char *tab = line; (tab = strchr(tab, '\t')); tab++) count++;
        uint64_t *sources = arena_new(memory, count + 1, sizeof *sources);
        require_memory(sources &&
                       map_put(&of->name_numbers, symbol_hash(strsep(&line, "\t")), (uint32_t)of->names.count) &&
                       array_push(&of->names, (true_name){.sources = sources}));
        for (const char *source; (source = strsep(&line, "\t")); sources++) {
            require_memory(map_put(&of->sources, *sources = hash_string(source), 0));
            of->names.items[of->names.count - 1].stem = stem_of(source);
            of->names.items[of->names.count - 1].leaf = leaf_of(source);
        }
        uint64_t leaf = of->names.items[of->names.count - 1].leaf;
        require_memory(map_put(&of->leaves, leaf, map_get(&of->leaves, leaf) + 1));
    }
    free(file.bytes);
    free(list_path);
}

bool truth_allows(const build *of, const char *symbol) {
    return symbol && (!of->names.count || map_get(&of->name_numbers, symbol_hash(symbol)) != MAP_ABSENT);
}

labelled_set truth_label(const catalog *known, const build *const *builds, size_t count, arena *memory) {
    true_name *names = arena_new(memory, known->symbols.count, sizeof *names);
    require_memory(names);
    for (size_t i = 0; i < known->symbols.count; i++) {
        const char *symbol = known->symbols.items[i].name;
        uint64_t hash = symbol_hash(symbol);
        for (size_t j = 0; j < count && !names[i].sources; j++) {
            uint32_t number = map_get(&builds[j]->name_numbers, hash);
            if (number != MAP_ABSENT) names[i] = builds[j]->names.items[number];
        }
        names[i].symbol = symbol;
        const char *bare = symbol + strspn(symbol, "_");
        names[i].key = answer_key_of(bare - (bare > symbol && *bare == 'Z'));
    }
    return (labelled_set){catalog_functions(known), names, known};
}

void truth_compare(example *made, arena *memory) {
    map known = {0};
    for (const true_name *each = made->reference.names; each < made->reference.names + made->reference.set.count;
         each++) {
        for (const uint64_t *source = each->sources; source && *source; source++) map_put(&known, ~*source, 0);
        map_put(&known, each->key, 0);
    }
    made->has_exact = arena_new(memory, made->target.set.count, sizeof(bool));
    made->has_any = arena_new(memory, made->target.set.count, sizeof(bool));
    require_memory(!memory->failed && !known.failed);
    for (size_t i = 0; i < made->target.set.count; i++) {
        const true_name *name = &made->target.names[i];
        made->has_any[i] = made->has_exact[i] = map_get(&known, name->key) != MAP_ABSENT;
        for (const uint64_t *source = name->sources; source && *source; source++)
            made->has_any[i] |= map_get(&known, ~*source) != MAP_ABSENT;
    }
    map_free(&known);
}

static bool share_a_source_name(const true_name *ours, const true_name *theirs) {
    for (const uint64_t *a = ours->sources; a && *a; a++)
        for (const uint64_t *b = theirs->sources; b && *b; b++)
            if (*a == *b) return true;
    return false;
}

/* An overload is right only where the reference lacks the very function, as when its parameters have changed. */
bool is_right(const example *of, size_t function, uint32_t reference) {
    const true_name *ours = &of->target.names[function], *theirs = &of->reference.names[reference];
    if (ours->key == theirs->key) return true;
    if (of->has_exact[function] && ours->symbol[strspn(ours->symbol, "_")] == 'Z') return false;
    return share_a_source_name(ours, theirs);
}

static bool is_unknown_to(const build *other, const true_name *name) {
    for (const uint64_t *source = name->sources; source && *source; source++)
        if (map_get(&other->sources, *source) != MAP_ABSENT) return false;
    return true;
}

/* Where a build was pruned, that it lacks a name shows nothing. */
static bool is_whole(const build *of) {
    return strchr(of->setting, '.') && !strstr(of->setting, "-linked");
}

bool may_be_renamed(const example *of, size_t function, uint32_t reference) {
    const true_name *ours = &of->target.names[function], *theirs = &of->reference.names[reference];
    if (share_a_source_name(ours, theirs)) return true;
    if (of->has_any[function] || !ours->sources || !theirs->sources) return false;
    if (ours->stem != ANY_STEM || theirs->stem != ANY_STEM)
        return ours->stem == theirs->stem || (ours->leaf && ours->leaf == theirs->leaf &&
                                              map_get(&of->sought->leaves, ours->leaf) < MOST_OF_A_RARE_LEAF &&
                                              map_get(&of->from->leaves, ours->leaf) < MOST_OF_A_RARE_LEAF);
    return strcmp(of->from->family, of->sought->family) == 0 && (is_whole(of->from) || is_whole(of->sought)) &&
           !is_unknown_to(of->from, theirs) && is_unknown_to(of->from, ours) && is_unknown_to(of->sought, theirs);
}
