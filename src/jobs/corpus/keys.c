/* Tells from their names which functions of different builds are the same. */
#include <string.h>

#include "base/map.h"
#include "binary/format/clone_suffix.h"
#include "jobs/corpus/manifest.h"
#include "search/index/identity.h"

static uint64_t name_key(const program_function *function) {
    return function->name && clone_suffix_find(function->name).kind < SUFFIX_PIECE ? identity_of(function->name, 0) : 0;
}

/* A member's extension depends on the platform. */
static uint64_t key_within_member(const program_function *function) {
    const char *member = function->member ? function->member : "", *extension = strrchr(member, '.');
    return hash_bytes(member, extension ? (size_t)(extension - member) : strlen(member), name_key(function));
}

/* Maps each key to whether several functions have it. */
static void find_repeats(map *repeated, const uint64_t *keys, size_t count) {
    map_clear(repeated);
    for (size_t i = 0; i < count; i++) map_put(repeated, keys[i], map_get(repeated, keys[i]) != MAP_ABSENT);
}

uint64_t *function_keys(const program *analysed) {
    uint64_t *keys = calloc(analysed->function_count + 1, sizeof *keys);
    if (!keys) return NULL;
    map repeated = {0};
    /* Other builders name their members otherwise, so a member counts only where the name does not suffice. */
    for (size_t i = 0; i < analysed->function_count; i++) keys[i] = name_key(&analysed->functions[i]);
    find_repeats(&repeated, keys, analysed->function_count);
    for (size_t i = 0; i < analysed->function_count; i++)
        if (keys[i] && map_get(&repeated, keys[i])) keys[i] = key_within_member(&analysed->functions[i]);
    find_repeats(&repeated, keys, analysed->function_count);
    for (size_t i = 0; i < analysed->function_count; i++)
        if (map_get(&repeated, keys[i])) keys[i] = 0;
    if (repeated.failed) {
        free(keys);
        keys = NULL;
    }
    map_free(&repeated);
    return keys;
}
