/* The name and version of the project that a package was built from, as that project spells them. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Each is "" where it is not known. */
typedef struct {
    char name[128], version[64];
    char purl[256]; /* the package URL of the package itself */
} upstream;

/* Whether a member of that name is a package's metadata. `wrapper` is the part of the package that holds it, such as
 * `control.tar.xz`, or "". */
bool upstream_is_stated_in(const char *wrapper, const char *member);
/* Reads such a member. It leaves `out` alone if that names nothing, and fails only for lack of memory. */
ebm_status upstream_read(upstream *out, const char *wrapper, const char *member, reader contents, ebm_error *error);
/* The same for the header of an RPM package. Other files name nothing. */
void upstream_read_rpm(upstream *out, reader file);
/* The length of the dotted number that starts the text, as in `1.1.1w` or `2.0-rc1`, or 0. */
size_t version_length(span text);
/* From a name such as `foo-1.2.3-linux.tar.gz`. */
upstream upstream_of_file_name(const char *path);
