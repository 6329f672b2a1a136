/* The known code: the starter and the user's own index. */
#pragma once

#include "core/index.h"

/* Where each is, whether or not it exists, or "" if the environment gives it no place. */
const char *starter_location(char room[PATH_MAX]);
const char *own_index_location(char room[PATH_MAX]);

/* Makes the folders that lead to a file. A failure is left for the file's opening to explain. */
void make_folders_for(const char *path);

/* Opens those that there are as one index, or yields NULL. A notice tells of a starter that is unfit, or is all that is
 * missing. */
ebm_status known_open(ebm_index **out, ebm_context *context, ebm_error *error);
/* Opens the user's own index to add to, and makes it and its folder if need be. */
ebm_status own_index_open(ebm_index **out, ebm_context *context, ebm_error *error);

#define GET_STARTER "`make starter` in ebm's source folder builds it"
#define NO_STARTER "there is no starter, so common libraries are not known; " GET_STARTER
#define NO_KNOWN_CODE "no index was given, and you have neither one of your own nor the starter; " GET_STARTER
