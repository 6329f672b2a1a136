/* The programs in a container, as inputs. */
#pragma once

#include "binary/format/input.h"
#include "binary/unpack/package.h"

typedef struct {
    package contents; /* the members that the options do not pick are marked as left out */
    input flags;      /* from the options; it has no parts */
} opened_container;

/* The start of a file, or of the bytes that stand for it. */
reader head_of(uint8_t room[HEAD_SIZE], const char *path, const ebm_open_options *options);

/* Whether the options leave a file to be walked as a container. A function list or a debug file asks for one program.
 */
ebm_status package_exists(bool *out, const char *path, const ebm_open_options *options, ebm_error *error);

/* Fills a zeroed one. Release its `contents`, even after a failure. */
ebm_status container_open(opened_container *out, const char *path, const ebm_open_options *options,
                          bool (*is_program)(reader head), const ebm_observer *observer, ebm_error *error);
/* A binary, a PDB file or bitcode. */
bool is_binary(reader head);
/* Fills a zeroed input with a copy of a member. The caller frees it even after a failure. */
ebm_status container_lend(input *out, const opened_container *from, const package_member *member, ebm_error *error);
/* Says that something in the container at `path` was skipped. */
void notice_loss(const ebm_observer *observer, const char *path, const package_loss *loss);

/* If an input's only part is a container, puts in its place the program that `member` picks, or the only one. */
ebm_status input_unpack(input *source, const char *member, const ebm_observer *observer, ebm_error *error);
