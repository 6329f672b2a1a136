/* Opens a container for a command, and picks the one program that a user means. */
#include "core/containers.h"

#include <stdio.h>

#include "binary/format/container.h"
#include "binary/names/load.h"
#include "binary/names/sources.h"
#include "core/walk.h"

static reader bytes_of(buffer contents) {
    return (reader){.bytes = contents.bytes, .size = contents.size};
}

bool is_binary(reader head) {
    return container_find(head) || is_bitcode(head) || is_pdb(head);
}

/* A given base says that a file in no known format is a raw image. */
static bool needs_unpacking(reader file, bool has_base) {
    return may_hold_code(file) || has_base ? unpack_recognizes(file) : package_recognizes(file);
}

reader head_of(uint8_t room[HEAD_SIZE], const char *path, const ebm_open_options *options) {
    if (options->bytes) return (reader){.bytes = options->bytes, .size = MIN(options->size, HEAD_SIZE)};
    return file_read_start(room, HEAD_SIZE, path);
}

ebm_status package_exists(bool *out, const char *path, const ebm_open_options *options, ebm_error *error) {
    *out = false;
    static const ebm_open_options none;
    if (!options) options = &none;
    bool is_index = false;
    if (!options->bytes) TRY(store_exists(&is_index, path, error));
    if (is_index || options->functions || options->debug_file) return EBM_OK;
    uint8_t room[HEAD_SIZE];
    reader head = head_of(room, path, options);
    bool is_suspect = unpack_suspects(head);
    if (!is_suspect && (head.failed || may_hold_code(head) || is_plain_data(head))) return EBM_OK;
    buffer file = {(uint8_t *)options->bytes, options->size};
    ebm_status status = options->bytes ? EBM_OK : file_read(&file, path, MAX_FILE_SIZE, NULL);
    /* What cannot be read is reported when it is opened. */
    *out = status == EBM_OK ? needs_unpacking(bytes_of(file), options->has_base && !options->member) : is_suspect;
    if (!options->bytes) free(file.bytes);
    return status == EBM_NO_MEMORY ? fail_memory(error) : EBM_OK;
}

/* The options win over what the container says, which matters only for a raw image. */
static ebm_status place_member(input *out, const opened_container *from, const package_member *member,
                               ebm_error *error) {
    *out = from->flags;
    const placement *place = &member->place;
    if (container_find(bytes_of(member->contents))) return EBM_OK;
    if (!out->has_base) out->has_base = place->has_base, out->base = place->has_base ? place->base : 0;
    if (out->arch[0] || !place->cpu[0]) return EBM_OK;
    const char *arch = placement_arch(place, bytes_of(member->contents));
    if (!arch) return fail(error, EBM_BAD_INPUT, "%.700s: is for an unsupported CPU (%s)", member->path, place->cpu);
    snprintf(out->arch, sizeof out->arch, "%s", arch);
    return EBM_OK;
}

ebm_status container_lend(input *out, const opened_container *from, const package_member *member, ebm_error *error) {
    TRY(place_member(out, from, member, error));
    return input_copy_part(out, &(input_part){PART_FILE, (char *)member->path, member->contents}, error);
}

static ebm_status try_member(const opened_container *from, const package_member *member, ebm_error *error) {
    input borrowed;
    TRY(place_member(&borrowed, from, member, error));
    borrowed.parts.items = &(input_part){PART_FILE, (char *)member->path, member->contents};
    borrowed.parts.count = 1;
    image loaded;
    TRY(image_load(&loaded, &borrowed, NULL, error));
    image_free(&loaded);
    return EBM_OK;
}

static ebm_status is_image(bool *out, const void *from, buffer contents, ebm_error *error) {
    ebm_error cause;
    ebm_status status = try_member(from, &(package_member){.path = "", .contents = contents}, &cause);
    *out = status == EBM_OK || has_prefix(cause_of(&cause, ""), UNSURE_REFUSAL);
    return status == EBM_NO_MEMORY ? fail_memory(error) : EBM_OK;
}

/* Without the container's, unless that is all of it. */
static const char *inner_path(const opened_container *from, const char *path) {
    return path[from->flags.container_length] ? path + from->flags.container_length + 1 : path;
}

/* 2 for its whole path, 1 for its last components. */
static unsigned fit_of(const opened_container *from, const char *path, const char *wanted) {
    while (*wanted == '/' && strcmp(wanted, path) != 0) wanted++;
    if (strcmp(path, wanted) == 0 || strcmp(inner_path(from, path), wanted) == 0) return 2;
    size_t length = strlen(path), size = strlen(wanted);
    return length > size && path[length - size - 1] == '/' && strcmp(path + length - size, wanted) == 0;
}

static ebm_status pick_members(opened_container *opened, const char *path, const char *wanted, ebm_error *error) {
    package *contents = &opened->contents;
    unsigned best = 0;
    array_each (member, &contents->members) best = MAX(best, fit_of(opened, member->path, wanted));
    array_each (loss, &contents->losses)
        if (!best && fit_of(opened, loss->path, wanted))
            return fail(error, EBM_BAD_INPUT, "%.700s: %s", loss->path, loss->cause);
    if (!best && contents->losses.count)
        return fail(error, EBM_NOT_FOUND, "%.300s: has no program called %.200s in what could be read; %.300s: %s",
                    path, wanted, contents->losses.items->path, contents->losses.items->cause);
    if (!best) return fail(error, EBM_NOT_FOUND, "%.700s: has no program called %s", path, wanted);
    array_each (member, &contents->members)
        member->is_left_out = fit_of(opened, member->path, wanted) < best && !is_pdb(bytes_of(member->contents));
    contents->losses.count = 0;
    return EBM_OK;
}

static ebm_status open_bytes(opened_container *out, const input *whole, const char *member,
                             bool (*is_program)(reader head), const ebm_observer *observer, ebm_error *error) {
    const input_part *file = whole->parts.items;
    out->flags = *whole;
    memset(&out->flags.parts, 0, sizeof out->flags.parts);
    out->flags.container_length = strlen(file->name);
    const char *slash = member ? strrchr(member, '/') : NULL;
    const package_filter filter = {is_program, is_image, out, slash ? slash + 1 : member, observer};
    TRY(package_read(&out->contents, file->name, bytes_of(file->contents), &filter, error));
    return member ? pick_members(out, file->name, member, error) : EBM_OK;
}

ebm_status container_open(opened_container *out, const char *path, const ebm_open_options *options,
                          bool (*is_program)(reader head), const ebm_observer *observer, ebm_error *error) {
    input whole = {0};
    ebm_status status = input_take_options(&whole, path, options, error);
    if (status == EBM_OK)
        status = options->bytes ? input_copy_bytes(&whole, options->bytes, options->size, path, error)
                                : input_attach(&whole, PART_FILE, path, error);
    if (status == EBM_OK) status = open_bytes(out, &whole, options->member, is_program, observer, error);
    input_free(&whole);
    return status;
}

/* A host comes after what it embeds, and stands for that if it loads. Files without code are no programs. */
static ebm_status keep_programs(opened_container *opened, ebm_error *error) {
    package_member *first = opened->contents.members.items;
    array_each (member, &opened->contents.members) {
        if (member->is_left_out || opened->contents.members.count == 1) continue;
        ebm_error cause;
        ebm_status status = try_member(opened, member, &cause);
        if (status == EBM_NO_MEMORY) return fail_memory(error);
        member->is_left_out = status != EBM_OK && refusal_rules_out_code(cause_of(&cause, member->path));
        for (package_member *inner = member;
             status == EBM_OK && member->is_host && inner > first && has_prefix(inner[-1].path, member->path);)
            (--inner)->is_left_out = true;
    }
    return EBM_OK;
}

/* They go in the error if they fit, and otherwise in a notice each. */
static ebm_status list_programs(const opened_container *opened, const char *path, size_t count,
                                const ebm_observer *observer, ebm_error *error) {
    char list[400];
    size_t length = 0;
    array_each (member, &opened->contents.members)
        if (!member->is_left_out && length < sizeof list)
            length += (size_t)snprintf(list + length, sizeof list - length, "%s%s", length ? ", " : ": ",
                                       inner_path(opened, member->path));
    array_each (member, &opened->contents.members)
        if (!member->is_left_out && length >= sizeof list)
            observer_notice(observer, "%s: holds %s", path, inner_path(opened, member->path));
    return fail(error, EBM_BAD_INPUT, "%.500s: holds %zu programs; pick one with --member%s", path, count,
                length < sizeof list ? list : "");
}

static ebm_status take_only_program(input *out, opened_container *opened, const char *path,
                                    const ebm_observer *observer, ebm_error *error) {
    TRY(keep_programs(opened, error));
    const package_member *only = NULL;
    size_t count = 0, losses = opened->contents.losses.count;
    bool are_alike = true;
    array_each (member, &opened->contents.members) {
        if (member->is_left_out) continue;
        if (!count++) only = member;
        are_alike &= member->contents.bytes == only->contents.bytes;
    }
    for (size_t i = 0; i < losses; i++) {
        const package_loss *loss = &opened->contents.losses.items[i];
        if (!only && i + 1 == losses) return fail(error, EBM_BAD_INPUT, "%.700s: %s", loss->path, loss->cause);
        notice_loss(observer, path, loss);
    }
    if (!only) return fail(error, EBM_BAD_INPUT, NO_BINARY, path);
    return are_alike ? container_lend(out, opened, only, error) : list_programs(opened, path, count, observer, error);
}

void notice_loss(const ebm_observer *observer, const char *path, const package_loss *loss) {
    observer_notice(observer, "skipped %s%.700s: %s", strcmp(loss->path, path) == 0 ? "the rest of " : "", loss->path,
                    loss->cause);
}

ebm_status input_unpack(input *source, const char *member, const ebm_observer *observer, ebm_error *error) {
    const input_part *file = source->parts.items;
    if (!needs_unpacking(bytes_of(file->contents), source->has_base && !member))
        return member ? fail(error, EBM_NOT_FOUND, "%.700s: is no container, so --member picks nothing", file->name)
                      : EBM_OK;
    opened_container opened = {0};
    input picked = {0};
    ebm_status status = open_bytes(&opened, source, member, is_binary, observer, error);
    if (status == EBM_OK) status = take_only_program(&picked, &opened, file->name, observer, error);
    package_free(&opened.contents);
    input_free(source);
    *source = picked;
    return status;
}
