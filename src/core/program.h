/* An opened program: its input, and the functions found in it. */
#pragma once

#include "core/context.h"

struct ebm_program {
    input source;
    program *analysed;
    ebm_function *functions;
    const char *slice;   /* its name, while programs_walk lends one of a universal file; else NULL */
    bool is_later_slice; /* another slice of its file was lent before it */
};

/* Whether the options bring a file's contents, so that its path is only a name. */
static inline bool has_bytes(const ebm_open_options *options) {
    return options && options->bytes;
}

/* Copies `arch` and `base` to the input of the file called `name`. */
ebm_status input_take_options(input *source, const char *name, const ebm_open_options *options, ebm_error *error);
/* Reads a file, or one program in a container, and whatever `options` name, into a zeroed input. The caller frees it
 * even after a failure. */
ebm_status input_gather(input *source, const char *path, const ebm_open_options *options, const ebm_observer *observer,
                        ebm_error *error);
/* Makes a program of an input, whose parts it may take. The caller frees the input either way. */
ebm_status program_of_input(ebm_program **out, ebm_context *context, input *source, ebm_error *error);

/* lookup.c: a program_focus's `find`. */
const image_start *start_find(const image *loaded, const char *wanted);

/* The library that a file stands for unless the user names one. Release it with free(). */
char *library_of_path(const char *path);
