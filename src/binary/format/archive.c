/* Walks an archive, and links its members into one image. */
#include "binary/format/archive.h"

#include "binary/format/container.h"

#include <string.h>

enum { MAGIC_SIZE = 8, HEADER_SIZE = 60, NAME_SIZE = 16, SIZE_OFFSET = 48, SIZE_DIGITS = 10, MAX_MEMBER_NAME = 4096 };

bool archive_open(archive_walk *walk, reader file) {
    *walk = (archive_walk){.file = file, .is_thin = has_magic(file, "!<thin>\n", MAGIC_SIZE)};
    reader_seek(&walk->file, MAGIC_SIZE);
    return walk->is_thin || has_magic(file, "!<arch>\n", MAGIC_SIZE);
}

static bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

static uint64_t decimal(const char *text, size_t width) {
    uint64_t value = 0;
    for (size_t i = 0; i < width && is_digit(text[i]); i++) value = value * 10 + (uint64_t)(text[i] - '0');
    return value;
}

/* A name ends with a zero byte, a line or its field, less GNU's slash and any padding. */
static void set_name(archive_member *out, reader text) {
    size_t limit = MIN(reader_left(&text), MAX_MEMBER_NAME), length = 0;
    const char *name = limit ? (const char *)read_bytes(&text, limit) : "";
    while (length < limit && name[length] && name[length] != '\n') length++;
    while (length && name[length - 1] == ' ') length--;
    out->name = name;
    out->name_length = length && name[length - 1] == '/' ? length - 1 : length;
}

static void find_name(const archive_walk *walk, const char *header, archive_member *out) {
    if (header[0] == '/') {
        reader names = walk->long_names;
        reader_seek(&names, decimal(header + 1, NAME_SIZE - 1));
        set_name(out, names);
    } else if (memcmp(header, "#1/", 3) == 0 && is_digit(header[3])) {
        uint64_t length = MIN(decimal(header + 3, NAME_SIZE - 3), out->contents.size);
        set_name(out, reader_slice(&out->contents, 0, length));
        out->contents = reader_slice(&out->contents, length, out->contents.size - length);
    } else {
        set_name(out, (reader){.bytes = (const uint8_t *)header, .size = NAME_SIZE});
    }
}

bool archive_next(archive_walk *walk, archive_member *out) {
    reader *file = &walk->file;
    while (reader_left(file) > file->position % 2) {
        read_bytes(file, file->position % 2);
        const char *header = (const char *)read_bytes(file, HEADER_SIZE);
        if (!header || memcmp(header + HEADER_SIZE - 2, "`\n", 2) != 0) {
            file->failed = true;
            break;
        }
        bool is_table = header[0] == '/' && !is_digit(header[1]);
        uint64_t size = walk->is_thin && !is_table ? 0 : decimal(header + SIZE_OFFSET, SIZE_DIGITS);
        out->contents = reader_slice(file, file->position, size);
        if (!read_bytes(file, size)) break;
        if (is_table && header[1] == '/') walk->long_names = out->contents;
        if (is_table) continue;
        find_name(walk, header, out);
        return true;
    }
    return false;
}

typedef struct {
    loader *load;
    ARRAY(object) objects;
    size_t next_part;
    /* An archive with nothing usable gets one error and no notices, so notices wait here. */
    ARRAY(const char *) skipped;
} member_gatherer;

/* input_read adds the members of a thin archive in order, less those that it cannot read. */
static reader thin_contents(member_gatherer *gather, const char *name) {
    const input *source = gather->load->source;
    const input_part *part = source->parts.items + gather->next_part;
    if (gather->next_part == source->parts.count || part->role != PART_THIN_MEMBER || strcmp(part->name, name) != 0)
        return (reader){0};
    gather->next_part++;
    return (reader){.bytes = part->contents.bytes, .size = part->contents.size};
}

static bool is_named_as_object(const char *name) {
    const char *ending = strrchr(name, '.');
    return ending && is_among(ending, (const char *const[]){".o", ".obj", ".lo", NULL});
}

static ebm_status read_member(member_gatherer *gather, const char *name, reader contents) {
    loader *load = gather->load;
    if (is_bitcode(contents)) return refuse(load, LTO_REFUSAL);
    const container *kind = container_find(contents);
    if (!kind || !kind->read_object) {
        if (kind || is_named_as_object(name)) loader_add_gap(load, name, "is not an object that ebm can read");
        return EBM_OK;
    }
    object member = {.name = name, .contents = contents};
    loader_allow(load, contents.size);
    TRY(kind->read_object(load, &member, contents));
    TRY(loader_check(load));
    if (member.is_import_stub) return EBM_OK;
    if (!gather->objects.count) TRY(loader_set_cpu(load, member.cpu));
    if (!cpu_equal(member.cpu, load->out->cpu))
        return refuse(load, "holds %s code, unlike the members before it", cpu_name(member.cpu));
    if (member.cpu.variant) load->out->cpu.variant = member.cpu.variant;
    load->out->cpu.thumb_only &= member.cpu.thumb_only;
    return array_push(&gather->objects, member) ? EBM_OK : fail_memory(load->error);
}

static ebm_status read_members(member_gatherer *gather, archive_walk *walk) {
    loader *load = gather->load;
    ebm_error *error = load->error;
    uint64_t name_bytes = 0;
    for (archive_member member; archive_next(walk, &member);) {
        if ((name_bytes += member.name_length) > walk->file.size * 8) walk->file.failed = true;
        const char *name = loader_text(load, member.name, member.name_length);
        ebm_error cause;
        load->error = &cause;
        ebm_status status = read_member(gather, name, walk->is_thin ? thin_contents(gather, name) : member.contents);
        load->error = error;
        if (status == EBM_NO_MEMORY || load->out_of_memory) return fail_memory(error);
        if (status == EBM_OK) continue;
        loader_add_gap(load, name, cause.message);
        error_prefix(&cause, name);
        const char *reason = arena_text(&load->scratch, cause.message, strlen(cause.message));
        if (!reason || !array_push(&gather->skipped, reason)) return fail_memory(error);
    }
    return EBM_OK;
}

static ebm_status link_members(member_gatherer *gather, const archive_walk *walk) {
    loader *load = gather->load;
    if (!gather->objects.count) {
        if (gather->skipped.count) return refuse(load, "has no usable member; %s", gather->skipped.items[0]);
        if (walk->file.failed) return refuse(load, "is cut short or damaged before its first object");
        if (walk->is_thin) return refuse(load, "is a thin archive, and none of its members can be read");
        if (load->out->gaps.count) return refuse(load, "has no usable member; %s", load->out->gaps.items[0]);
        return refuse(load, NO_OBJECTS_REFUSAL);
    }
    const char *path = load->part_name;
    array_each (reason, &gather->skipped) observer_notice(load->observer, "%s: skipped %s", path, *reason);
    if (walk->file.failed) {
        observer_notice(load->observer, "%s: is cut short or damaged after %s; skipped the rest", path,
                        gather->objects.items[gather->objects.count - 1].name);
        loader_add_gap(load, NULL, "is cut short or damaged before its end");
    }
    loader_allow(load, input_size(load->source));
    return link_objects(load, gather->objects.items, gather->objects.count);
}

static bool recognizes(reader file) {
    archive_walk walk;
    return archive_open(&walk, file) && !has_magic(walk.file, "debian-binary", strlen("debian-binary"));
}

static ebm_status load_archive(loader *load, reader file) {
    archive_walk walk;
    archive_open(&walk, file);
    member_gatherer gather = {.load = load, .next_part = 1};
    ebm_status status = read_members(&gather, &walk);
    if (status == EBM_OK) status = link_members(&gather, &walk);
    array_free(&gather.objects);
    array_free(&gather.skipped);
    return status;
}

const container archive_container = {.name = "archive", .recognizes = recognizes, .load = load_archive};
