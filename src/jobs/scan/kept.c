/* The user's fixes: a folder beside their index, with a file for each. A file holds the builds themselves, so that any
 * later ebm can learn the fix anew. docs/scan.md gives its layout. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>

#include "base/replace.h"
#include "base/writer.h"
#include "core/known.h"
#include "jobs/scan/fixes.h"

#define FIX_MAGIC "ebm fix 1"
#define NO_KEPT_FIX "'ebm learn --fix' keeps one, or give scan --vulnerable and --fixed"
enum { HASH_SIZE = 8 };

/* The folder, or with a name, that fix's file. */
static ebm_status find_place(char out[PATH_MAX], const char *name, ebm_error *error) {
    char room[PATH_MAX];
    const char *chosen = getenv("EBM_FIXES"), *index = own_index_location(room);
    bool is_chosen = chosen && *chosen;
    if (!is_chosen && (!*index || strstr(index, "://")))
        return fail(error, EBM_IO_ERROR, "your fixes have no place, as your own index is no file: set EBM_FIXES");
    int length = snprintf(out, PATH_MAX, "%s%s%s%s", is_chosen ? chosen : index, is_chosen ? "" : ".fixes",
                          name ? "/" : "", name ? name : "");
    return length < PATH_MAX ? EBM_OK : fail(error, EBM_IO_ERROR, "the path of your fixes is too long");
}

static void write_input(writer *to, const input *source) {
    write_text(to, source->arch);
    write_integer(to, 1, source->has_base);
    write_integer(to, sizeof(uint64_t), source->base);
    write_integer(to, sizeof(uint32_t), source->parts.count);
    array_each (part, &source->parts) {
        write_integer(to, 1, part->role);
        write_text(to, part->name);
        write_integer(to, sizeof(uint64_t), part->contents.size);
        write_bytes(to, part->contents.bytes, part->contents.size);
    }
}

ebm_status ebm_fixes_keep(const ebm_fixes *fixes, ebm_error *error) {
    if (!fixes->name || fixes->is_kept) return fail(error, EBM_BAD_ARGUMENT, "only a new fix with a name can be kept");
    char path[PATH_MAX];
    TRY(find_place(path, fixes->name, error));
    writer file = {0};
    write_text(&file, FIX_MAGIC);
    write_text(&file, fixes->functions);
    array_each (opened, &fixes->programs) write_input(&file, &(*opened)->source);
    write_integer(&file, HASH_SIZE, hash_bytes(file.items, file.count, 0));
    make_folders_for(path);
    ebm_status status = file.failed                  ? fail_memory(error)
                        : file.count > MAX_FILE_SIZE ? fail(error, EBM_TOO_LARGE, "would be larger than 2 GiB")
                                                     : file_replace(path, file.items, file.count, DEFFILEMODE, error);
    if (status != EBM_OK && !file.failed) error_prefix(error, path);
    array_free(&file);
    return status;
}

static ebm_status read_input(input *out, reader *from, ebm_error *error) {
    from->failed |= snprintf(out->arch, sizeof out->arch, "%s", read_string(from)) >= (int)sizeof out->arch;
    out->has_base = read_u8(from);
    out->base = read_u64(from);
    out->is_stored = true;
    for (uint32_t i = 0, count = read_u32(from); !from->failed && i < count; i++) {
        input_part part = {.role = read_u8(from)};
        part.name = (char *)read_string(from);
        part.contents.size = read_u64(from);
        part.contents.bytes = (uint8_t *)read_bytes(from, part.contents.size);
        from->failed |= part.role > PART_FUNCTION_LIST || (part.role == PART_FILE) != (i == 0);
        if (!from->failed) TRY(input_copy_part(out, &part, error));
    }
    return from->failed || !out->parts.count ? fail(error, EBM_BAD_INPUT, "is damaged") : EBM_OK;
}

static ebm_status read_fix(ebm_fixes *fixes, const char *name, buffer contents, ebm_error *error) {
    reader file = {.bytes = contents.bytes, .size = contents.size - MIN(contents.size, HASH_SIZE)};
    if (strcmp(read_string(&file), FIX_MAGIC) != 0)
        return fail(error, EBM_BAD_INPUT, "is no fix that this version of ebm can read");
    if (load_integer(file.bytes + file.size, HASH_SIZE, false) != hash_bytes(file.bytes, file.size, 0))
        return fail(error, EBM_BAD_INPUT, "is damaged");
    size_t before = fixes->parts.count;
    ebm_status status = fixes_begin(fixes, name, read_string(&file), error);
    while (status == EBM_OK && file.position < file.size) {
        input sources[SIDES] = {0};
        for (unsigned side = OLD; status == EBM_OK && side < SIDES; side++)
            status = read_input(&sources[side], &file, error);
        if (status == EBM_OK) status = fixes_add(fixes, sources, error);
        for (unsigned side = OLD; side < SIDES; side++) input_free(&sources[side]);
    }
    return status == EBM_OK && fixes->parts.count == before ? fail(error, EBM_BAD_INPUT, "changes no function")
                                                            : status;
}

static ebm_status open_fix(ebm_fixes *fixes, const char *name, ebm_error *error) {
    char path[PATH_MAX];
    buffer contents = {0};
    TRY(find_place(path, name, error));
    ebm_status status = file_read(&contents, path, MAX_FILE_SIZE, error);
    if (status == EBM_OK) status = read_fix(fixes, name, contents, error);
    if (status != EBM_OK && status != EBM_NO_MEMORY && status != EBM_CANCELLED) error_prefix(error, path);
    free(contents.bytes);
    return status;
}

/* A file that is still being written has a dot first. */
static int is_shown(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static int compare_entries(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* A fix that is left out would let files pass, so one that cannot be read stops them all. */
static ebm_status open_all(ebm_fixes *fixes, ebm_error *error) {
    char folder[PATH_MAX];
    TRY(find_place(folder, NULL, error));
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_shown, compare_entries);
    if (count < 0 && errno == ENOMEM) return fail_memory(error);
    if (count < 0 && errno != ENOENT) return fail(error, EBM_IO_ERROR, "%.700s: %s", folder, strerror(errno));
    ebm_status status = count > 0 ? EBM_OK : fail(error, EBM_NOT_FOUND, "%.700s: holds no fix; " NO_KEPT_FIX, folder);
    for (int i = 0; i < count; i++) {
        if (status == EBM_OK) status = open_fix(fixes, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return status;
}

ebm_status ebm_fixes_open(ebm_fixes **out, ebm_context *context, const char *name, ebm_error *error) {
    if (name) TRY(fix_name_check(name, error));
    ebm_fixes *fixes;
    TRY(fixes_new(&fixes, context, error));
    fixes->is_kept = true;
    ebm_status status = name ? open_fix(fixes, name, error) : open_all(fixes, error);
    return hand_over(out, fixes, ebm_fixes_free, status);
}
