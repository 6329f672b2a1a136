/* Learns a named fix from two binaries, or from the files that differ between two packages. */
#include "jobs/scan/fixes.h"

#include <ctype.h>

#include "binary/format/container.h"
#include "core/containers.h"
#include "core/walk.h"

enum { MAX_NAME_LENGTH = 100 };

ebm_status fix_name_check(const char *name, ebm_error *error) {
    size_t length = strspn(name, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+-._:@");
    if (length && length <= MAX_NAME_LENGTH && !name[length] && name[0] != '.') return EBM_OK;
    return fail(error, EBM_BAD_ARGUMENT,
                "%.200s: is no name for a fix, which has up to %d letters, digits and +-._:@, and no dot first", name,
                MAX_NAME_LENGTH);
}

ebm_status fixes_new(ebm_fixes **out, ebm_context *context, ebm_error *error) {
    if (!(*out = calloc(1, sizeof **out))) return fail_memory(error);
    (*out)->context = context;
    return EBM_OK;
}

void ebm_fixes_free(ebm_fixes *fixes) {
    if (!fixes) return;
    array_each (part, &fixes->parts) ebm_fix_free(*part);
    array_each (opened, &fixes->programs) ebm_program_close(*opened);
    array_free(&fixes->parts);
    array_free(&fixes->programs);
    arena_free(&fixes->memory);
    free(fixes);
}

ebm_status fixes_begin(ebm_fixes *fixes, const char *name, const char *functions, ebm_error *error) {
    if (name) TRY(fix_name_check(name, error));
    size_t commas = 0;
    for (const char *at = functions; at && *at; at++) commas += *at == ',';
    if (commas >= MAX_CHOSEN_FUNCTIONS)
        return fail(error, EBM_BAD_ARGUMENT, "at most %d functions of a fix can be picked", MAX_CHOSEN_FUNCTIONS);
    fixes->name = arena_string(&fixes->memory, name);
    fixes->functions = functions && *functions ? arena_string(&fixes->memory, functions) : NULL;
    fixes->unmet = UINT64_MAX;
    return fixes->memory.failed ? fail_memory(error) : EBM_OK;
}

ebm_status fixes_add(ebm_fixes *fixes, input *sources, ebm_error *error) {
    if (!array_reserve(&fixes->programs, fixes->programs.count + SIDES) ||
        !array_reserve(&fixes->parts, fixes->parts.count + 1))
        return fail_memory(error);
    ebm_program *builds[SIDES] = {0};
    ebm_fix *fix = NULL;
    uint64_t unmet = 0;
    ebm_status status = EBM_OK;
    for (unsigned side = OLD; status == EBM_OK && side < SIDES; side++)
        status = program_of_input(&builds[side], fixes->context, &sources[side], error);
    if (status == EBM_OK)
        status = fix_learn(&fix, &unmet, fixes->context, (const ebm_program *[]){builds[OLD], builds[NEW]},
                           fixes->functions, error);
    if (status == EBM_OK) fixes->unmet &= unmet;
    if (status != EBM_OK || !fix->changed.count) {
        ebm_fix_free(fix);
        for (unsigned side = OLD; side < SIDES; side++) ebm_program_close(builds[side]);
        return status;
    }
    fix->name = fixes->name;
    array_push(&fixes->parts, fix);
    for (unsigned side = OLD; side < SIDES; side++) array_push(&fixes->programs, builds[side]);
    return EBM_OK;
}

static ebm_status add_files(ebm_fixes *fixes, const char *const *paths, const ebm_open_options *options,
                            ebm_error *error) {
    input sources[SIDES] = {0};
    ebm_status status = EBM_OK;
    for (unsigned side = OLD; status == EBM_OK && side < SIDES; side++)
        status = input_gather(&sources[side], paths[side], &options[side], &fixes->context->observer, error);
    if (status == EBM_OK) status = fixes_add(fixes, sources, error);
    for (unsigned side = OLD; side < SIDES; side++) input_free(&sources[side]);
    return status;
}

/* Of a member's path within its package. A new version may change the numbers in it. */
static uint64_t path_key(const opened_container *within, const package_member *member, bool has_numbers) {
    uint64_t key = has_numbers;
    for (const char *at = member->path + within->flags.container_length; *at; at++)
        if (has_numbers || !(isdigit((unsigned char)*at) || *at == '.')) key = hash_bytes(at, 1, key);
    return within->contents.members.count > 1 || has_numbers ? key : 0;
}

static ebm_status add_members(ebm_fixes *fixes, const opened_container *packages, const package_member *const *pair,
                              ebm_error *error) {
    buffer before = pair[OLD]->contents, after = pair[NEW]->contents;
    if (pair[NEW]->is_copy || (before.size == after.size && memcmp(before.bytes, after.bytes, after.size) == 0))
        return EBM_OK;
    input sources[SIDES] = {0};
    ebm_error cause;
    ebm_status status = EBM_OK;
    for (unsigned side = OLD; status == EBM_OK && side < SIDES; side++)
        status = container_lend(&sources[side], &packages[side], pair[side], &cause);
    if (status == EBM_OK) status = fixes_add(fixes, sources, &cause);
    for (unsigned side = OLD; side < SIDES; side++) input_free(&sources[side]);
    if (status == EBM_OK || (ebm_blames_input(status) && refusal_rules_out_code(cause_of(&cause, pair[OLD]->path))))
        return EBM_OK;
    return fail(error, status, "%s", cause.message);
}

static ebm_status pair_members(ebm_fixes *fixes, const opened_container *packages, ebm_error *error) {
    const package *before = &packages[OLD].contents, *after = &packages[NEW].contents;
    map places = {0};
    for (uint32_t i = 0; i < before->members.count; i++)
        for (unsigned has_numbers = 0; has_numbers < 2; has_numbers++)
            map_put(&places, path_key(&packages[OLD], &before->members.items[i], has_numbers), i);
    ebm_status status = places.failed ? fail_memory(error) : EBM_OK;
    for (size_t i = 0; status == EBM_OK && i < after->members.count; i++) {
        const package_member *member = &after->members.items[i];
        uint32_t place = map_get(&places, path_key(&packages[NEW], member, true));
        if (place == MAP_ABSENT) place = map_get(&places, path_key(&packages[NEW], member, false));
        if (place == MAP_ABSENT)
            observer_notice(&fixes->context->observer, "skipped %s: the vulnerable package has no such file",
                            member->path);
        else
            status =
                add_members(fixes, packages, (const package_member *[]){&before->members.items[place], member}, error);
    }
    map_free(&places);
    return status;
}

/* A part of a package that is lost may hold a part of the fix. */
static ebm_status add_packages(ebm_fixes *fixes, const char *const *paths, const ebm_open_options *options,
                               ebm_error *error) {
    opened_container packages[SIDES] = {0};
    ebm_status status = EBM_OK;
    for (unsigned side = OLD; status == EBM_OK && side < SIDES; side++) {
        status = container_open(&packages[side], paths[side], &options[side], may_hold_code, &fixes->context->observer,
                                error);
        const package_loss *loss = packages[side].contents.losses.items;
        if (status == EBM_OK && packages[side].contents.losses.count)
            status = fail(error, EBM_BAD_INPUT, "%.700s: %s", loss->path, loss->cause);
    }
    if (status == EBM_OK) status = pair_members(fixes, packages, error);
    for (unsigned side = OLD; side < SIDES; side++) package_free(&packages[side].contents);
    return status;
}

static ebm_status learn(ebm_fixes *fixes, const ebm_fix_options *given, ebm_error *error) {
    const char *paths[] = {given->vulnerable, given->fixed};
    if (!paths[OLD] || !paths[NEW]) return fail(error, EBM_BAD_ARGUMENT, "a fix needs a vulnerable and a fixed build");
    ebm_open_options options[] = {given->open, given->open};
    options[OLD].functions = options[OLD].debug_file = NULL;
    TRY(fixes_begin(fixes, given->name, given->functions, error));
    bool are_packages = !given->open.member;
    for (unsigned side = OLD; are_packages && side < SIDES; side++)
        TRY(package_exists(&are_packages, paths[side], &options[side], error));
    TRY((are_packages ? add_packages : add_files)(fixes, paths, options, error));
    const char *wanted = fixes->functions;
    for (uint64_t unmet = fixes->unmet; wanted && *wanted; unmet >>= 1, wanted += *wanted == ',') {
        int length = (int)strcspn(wanted, ",");
        if (unmet & 1)
            return fail(error, EBM_NOT_FOUND, "%.300s: has no function %.*s that changed since %.300s", paths[NEW],
                        MIN(length, 200), wanted, paths[OLD]);
        wanted += length;
    }
    return fixes->parts.count ? EBM_OK : fail(error, EBM_BAD_INPUT, NO_FIX, paths[NEW], paths[OLD]);
}

ebm_status ebm_fixes_learn(ebm_fixes **out, ebm_context *context, const ebm_fix_options *options, ebm_error *error) {
    ebm_fixes *fixes;
    TRY(fixes_new(&fixes, context, error));
    ebm_status status = learn(fixes, options ? options : &(ebm_fix_options){0}, error);
    return hand_over(out, fixes, ebm_fixes_free, status);
}

size_t ebm_fixes_function_count(const ebm_fixes *fixes) {
    size_t count = 0;
    array_each (part, &fixes->parts) count += (*part)->changed.count;
    return count;
}

ebm_status ebm_fixes_scan(ebm_fixes *fixes, const char *path, const ebm_open_options *options,
                          ebm_finding_visitor *visit, void *user, ebm_error *error) {
    return scan_path((scan_request){fixes->parts.items, fixes->parts.count, fixes->is_kept, visit, user}, path, options,
                     error);
}
