/* Builds regions that can be compared: a callee is inlined in all if any of them may have inlined it. */
#include "jobs/scan/scanner.h"

enum { MAX_LEVELS = 3, MAX_CALLEES = 4096 };

typedef struct {
    ARRAY(uint32_t) functions; /* the root, then callees in the order found */
    size_t expanded;
    map listed, called; /* by function, and by identity */
} callee_search;

static bool is_called_by_all(const callee_search *searches, unsigned count, uint32_t identity) {
    for (unsigned i = 0; i < count; i++)
        if (map_get(&searches[i].called, identity) == MAP_ABSENT) return false;
    return true;
}

/* Compilers inline a long function only into its one caller, and then keep no copy of it. */
static bool is_too_long(const ebm_fix *fix, unsigned count, uint32_t identity) {
    if (identity == MAP_ABSENT || (count > TARGET && fix->found.partners[KNOWN][identity] == NO_FUNCTION)) return false;
    return fix->builds[NEW]->analysed->functions[identity].profile.length > MOST_INLINED_WORDS;
}

static bool stays_a_call(const callee_search *searches, unsigned count, const ebm_fix *fix, uint32_t identity) {
    if (map_get(&fix->unsteady, pair_key(searches[NEW].functions.items[0], identity)) != MAP_ABSENT) return false;
    return is_too_long(fix, count, identity) || is_called_by_all(searches, count, identity);
}

/* Adds the callees of the functions found last, but for those that stay calls. */
static void search_deeper(callee_search *searches, unsigned count, unsigned own, const ebm_fix *fix) {
    const scanned_program *within = fix->programs[own];
    callee_search *search = &searches[own];
    for (size_t end = search->functions.count; search->expanded < end; search->expanded++) {
        uint32_t function = search->functions.items[search->expanded];
        if (search->expanded && stays_a_call(searches, count, fix, within->identities[function])) continue;
        const function_profile *profile = &within->cache.analysed->functions[function].profile;
        for (uint32_t i = 0; i < profile->callee_count && search->functions.count < MAX_CALLEES; i++) {
            uint32_t callee = profile->callees[i];
            if (map_get(&search->listed, callee) != MAP_ABSENT) continue;
            map_put(&search->listed, callee, 0);
            array_push(&search->functions, callee);
            uint32_t identity = within->identities[callee];
            if (identity != MAP_ABSENT) map_put(&search->called, identity, 0);
        }
    }
}

static bool find_kept(map *kept, const ebm_fix *fix, const uint32_t *roots, unsigned count) {
    callee_search searches[PROGRAM_COUNT] = {0};
    bool failed = false;
    for (unsigned i = 0; i < count; i++) array_push(&searches[i].functions, roots[i]);
    for (unsigned i = 0; i < count; i++) failed |= searches[i].functions.failed;
    for (unsigned level = 0; !failed && level < MAX_LEVELS; level++)
        for (unsigned i = count; i--;) search_deeper(searches, count, i, fix);
    for (unsigned i = 0; !failed && i < count; i++) {
        array_each (function, &searches[i].functions) {
            uint32_t identity = fix->programs[i]->identities[*function];
            if (stays_a_call(searches, count, fix, identity)) map_put(kept, identity, 0);
        }
    }
    for (unsigned i = 0; i < count; i++) {
        failed |= searches[i].functions.failed || searches[i].listed.failed || searches[i].called.failed;
        array_free(&searches[i].functions);
        map_free(&searches[i].listed);
        map_free(&searches[i].called);
    }
    return !failed && !kept->failed;
}

bool regions_build(region *out, ebm_fix *fix, const uint32_t *roots, unsigned count) {
    map kept = {0};
    bool has_room = find_kept(&kept, fix, roots, count);
    for (unsigned i = 0; has_room && i < count; i++) {
        out[i].cache = &fix->programs[i]->cache;
        const scanned_program *last = fix->programs[count - 1];
        out[i].callees = (callee_terms){fix->programs[i]->identities,
                                        &kept,
                                        {&last->imports, &last->imports},
                                        count == SIDES || fix->shares_imports,
                                        true};
        for (unsigned other = 0; other < count; other++)
            out[i].callees.are_all_wide &= fix->programs[other]->cache.analysed->loaded.cpu.pointer_size == 8;
        for (unsigned side = OLD; i == TARGET && side < SIDES; side++)
            out[i].callees.others[side] = &fix->programs[side]->imports;
        has_room = region_build(&out[i], roots[i]);
        out[i].callees.kept = NULL;
    }
    map_free(&kept);
    return has_room;
}
