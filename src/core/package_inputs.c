/* Turns the members of a package into labelled inputs. A PE file gets its PDB. A stripped shared library is left out
 * if the package has its functions in a static one, since its unnamed copies would take matches from the named ones. */
#include "core/inputs.h"

#include <fnmatch.h>
#include <string.h>

#include "binary/format/container.h"
#include "binary/names/load.h"
#include "binary/names/sources.h"

/* A package may hold PDB files of one name for several CPUs and settings. */
enum { MAX_PDB_TRIES = 16 };
/* A static library stands for a shared one if it has this share of its exports, in percent. Only a shared one has
 * functions for older versions of its interface, and each may pick another of a function's aliases. */
enum { COVERED_SHARE = 80 };

typedef struct {
    uint64_t key; /* of its file's name */
    const package_member *member;
} package_pdb;

typedef struct {
    input_walk *walk;
    opened_container opened;
    ARRAY(package_pdb) pdbs; /* sorted */
    map static_names;        /* the functions of the static libraries so far */
    map visited;             /* the contents so far, as copies share them */
    size_t taken;
} package_visit;

static reader bytes_of(buffer contents) {
    return (reader){.bytes = contents.bytes, .size = contents.size};
}

/* Of a file's name, less its ending, in any letter case. */
static uint64_t stem_key(const char *path) {
    const char *name = base_name_of(path), *end = strrchr(name, '.');
    uint64_t key = 0;
    for (; *name && name != end; name++) key = hash_bytes(&(char){(char)(*name | 0x20)}, 1, key);
    return key;
}

static ebm_status add_member(input *source, input_role role, const package_member *member, ebm_error *error) {
    return input_copy_part(source, &(input_part){role, (char *)member->path, member->contents}, error);
}

static ebm_status attach_pdb(const package_visit *job, input *source, ebm_error *error) {
    uint64_t key = stem_key(source->parts.items[0].name);
    size_t first = array_lower_bound(&job->pdbs, key), end = MIN(job->pdbs.count, first + MAX_PDB_TRIES);
    ebm_error cause = {""};
    for (size_t i = first; i < end && job->pdbs.items[i].key == key; i++) {
        TRY(add_member(source, PART_DEBUG_FILE, job->pdbs.items[i].member, error));
        image loaded;
        ebm_status status = image_load(&loaded, source, NULL, &cause);
        if (status == EBM_NO_MEMORY) return fail_memory(error);
        if (status == EBM_OK) {
            image_free(&loaded);
            return EBM_OK;
        }
        const input_part *unfit = &source->parts.items[--source->parts.count];
        free(unfit->name);
        free(unfit->contents.bytes);
    }
    if (cause.message[0]) observer_notice(&job->walk->context->observer, "did without %s", cause.message);
    return EBM_OK;
}

static uint64_t function_key_in(const package_member *member, const image *loaded, const char *name) {
    cpu_kind cpu = loaded->cpu;
    const uint64_t build[] = {(uintptr_t)member->origin, cpu.family, cpu.pointer_size, cpu.big_endian};
    return hash_bytes(name, strlen(name), hash_bytes(build, sizeof build, 0));
}

static bool is_covered(const package_visit *job, const package_member *member, const image *loaded) {
    static const char *const shared[] = {"*.so", "*.so.*", "*.dll", "*.dylib"};
    bool is_shared = false;
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        is_shared |= fnmatch(shared[i], base_name_of(member->path), FNM_CASEFOLD) == 0;
    size_t named = 0, covered = 0;
    array_each (start, &loaded->starts) {
        named += start->name != NULL;
        covered +=
            start->name && map_get(&job->static_names, function_key_in(member, loaded, start->name)) != MAP_ABSENT;
    }
    return is_shared && !(loaded->extras & EXTRA_SYMBOLS) && covered && covered * 100 >= named * COVERED_SHARE;
}

static ebm_status judge_member(package_visit *job, input *source, const package_member *member, const image *loaded,
                               ebm_error *error) {
    if (loaded->format == pe_container.name) TRY(attach_pdb(job, source, error));
    if (source->parts.count == 1 && is_covered(job, member, loaded))
        return fail(error, EBM_BAD_INPUT, "%.700s: a static library in the package has its functions, with more names",
                    member->path);
    array_each (start, &loaded->starts)
        if (start->name && loaded->format == archive_container.name)
            map_put(&job->static_names, function_key_in(member, loaded, start->name), 0);
    return job->static_names.failed ? fail_memory(error) : EBM_OK;
}

static ebm_status lend_member(package_visit *job, input *source, const package_member *member, ebm_error *error) {
    TRY(container_lend(source, &job->opened, member, error));
    image loaded;
    TRY(image_load(&loaded, source, NULL, error));
    ebm_status status = judge_member(job, source, member, &loaded, error);
    image_free(&loaded);
    TRY(status);
    const upstream *origin = member->origin;
    input_label label = {origin->name[0] ? origin->name : NULL, origin->version[0] ? origin->version : NULL,
                         member->path, .purl = origin->purl[0] ? origin->purl : NULL};
    return input_lend(job->walk, source, label, error);
}

static ebm_status visit_member(package_visit *job, const package_member *member, ebm_error *error) {
    const ebm_observer *observer = &job->walk->context->observer;
    TRY(observer_check(observer, error));
    uint64_t key = (uintptr_t)member->contents.bytes;
    if (member->is_left_out || map_get(&job->visited, key) != MAP_ABSENT) return EBM_OK;
    if (!map_put(&job->visited, key, 0)) return fail_memory(error);
    input source = {0};
    ebm_error cause;
    ebm_status status = lend_member(job, &source, member, &cause);
    input_free(&source);
    job->taken += status == EBM_OK;
    if (status == EBM_OK) return EBM_OK;
    if (!ebm_blames_input(status) || status == EBM_BAD_ARGUMENT) return fail(error, status, "%s", cause.message);
    if (refusal_rules_out_code(cause_of(&cause, member->path))) return EBM_OK;
    /* A file that only wraps it has no other cause to give. */
    if (job->opened.contents.members.count == 1 && !job->opened.contents.losses.count)
        return fail(error, status, "%s", cause.message);
    observer_notice(observer, "skipped %s", cause.message);
    job->walk->skipped++;
    return EBM_OK;
}

/* Static libraries go first. */
static ebm_status visit_members(package_visit *job, ebm_error *error) {
    array_each (member, &job->opened.contents.members) {
        reader contents = bytes_of(member->contents);
        if (is_pdb(contents)) array_push(&job->pdbs, (package_pdb){stem_key(member->path), member});
        if (container_find(contents) == &archive_container) TRY(visit_member(job, member, error));
    }
    if (job->pdbs.failed) return fail_memory(error);
    array_sort(&job->pdbs, compare_keys);
    array_each (member, &job->opened.contents.members)
        if (!is_pdb(bytes_of(member->contents))) TRY(visit_member(job, member, error));
    return EBM_OK;
}

/* A package that gives nothing fails with its last loss. */
static ebm_status report_losses(const package_visit *job, const char *path, ebm_error *error) {
    size_t count = job->opened.contents.losses.count;
    for (size_t i = 0; i < count; i++) {
        const package_loss *loss = &job->opened.contents.losses.items[i];
        if (!job->taken && i + 1 == count) return fail(error, EBM_BAD_INPUT, "%.700s: %s", loss->path, loss->cause);
        notice_loss(&job->walk->context->observer, path, loss);
        job->walk->skipped++;
    }
    return job->taken ? EBM_OK : fail(error, EBM_BAD_INPUT, NO_BINARY, path);
}

ebm_status package_walk(input_walk *walk, const char *path, ebm_error *error) {
    package_visit job = {.walk = walk};
    ebm_status status =
        container_open(&job.opened, path, &walk->options.open, is_binary, &walk->context->observer, error);
    if (status == EBM_OK) status = visit_members(&job, error);
    if (status == EBM_OK) status = report_losses(&job, path, error);
    map_free(&job.static_names);
    map_free(&job.visited);
    array_free(&job.pdbs);
    package_free(&job.opened.contents);
    return status;
}
