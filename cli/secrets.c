/* A message may quote any word of the command line, and a URL in the wrong place still holds its password. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum { MIN_QUOTED = 256 };

static char **command_line;

void secrets_note(char **words) {
    command_line = words;
}

/* A long word may have been cut short in the message, so its start is enough. */
static void hide_word(char *message, const char *word) {
    char *name = need(ebm_index_name(word));
    size_t shared = 0, length = strlen(name);
    while (word[shared] && word[shared] == name[shared]) shared++;
    for (char *at = message; word[shared] && (at = memmem(at, strlen(at), word, shared + 1));) {
        size_t found = shared;
        while (word[found] && at[found] == word[found]) found++;
        if (word[found] && at[found] && found < MIN_QUOTED) {
            at++;
            continue;
        }
        size_t kept = length < found ? length : found;
        memcpy(at, name, kept);
        memmove(at + kept, at + found, strlen(at + found) + 1);
        at += kept;
    }
    free(name);
}

void secrets_hide(char *message) {
    for (char **word = command_line; word && *word; word++) {
        const char *value = (*word)[0] == '-' ? strchr(*word, '=') : NULL;
        hide_word(message, value ? value + 1 : *word);
    }
}
