/* What the commands share: their arguments, and how they report. */
#pragma once

#include "ebm.h"

enum { EXIT_USAGE = 2 };

/* A command lists the flags that it takes as a set of these bits, in the order that --help shows them. */
typedef enum {
    FLAG_MIN_CONFIDENCE,
    FLAG_FUNCTION,
    FLAG_TOP,
    FLAG_LIBRARY,
    FLAG_VERSION,
    FLAG_TEXT,
    FLAG_OUTPUT,
    FLAG_JSON,
    FLAG_SENTENCES,
    FLAG_SENTENCE,
    FLAG_ARCH,
    FLAG_BASE,
    FLAG_MEMBER,
    FLAG_FUNCTIONS,
    FLAG_DEBUG_FILE,
    FLAG_REFERENCE_ARCH,
    FLAG_REFERENCE_BASE,
    FLAG_REFERENCE_MEMBER,
    FLAG_REFERENCE_FUNCTIONS,
    FLAG_REFERENCE_DEBUG_FILE,
    FLAG_DEVICE,
    FLAG_MODEL,
    FLAG_PRECISION,
    FLAG_THREADS,
    FLAG_HELP,
    FLAG_COUNT,
} flag_id;

#define TAKES(flag) (1u << (flag))

typedef struct {
    const char **operands;
    size_t operand_count;
    unsigned given; /* the flags that were given, as TAKES bits */
    ebm_open_options target, reference;
    const char *model, *function, *library, *version, *output;
    unsigned threads, top;
    float min_confidence;
    ebm_sentence sentence;
    ebm_device device;
    ebm_precision precision;
    bool json, sentences, text, help;
    ebm_train_options train;
    const char *recipe;
    char **words; /* as arguments_parse was given them */
    int word_count;
    ebm_eval_options eval;
    void *own; /* the command's `own_size` bytes, zeroed before its flags are read */
} arguments;

typedef struct {
    const char *expected;
    bool (*parse)(void *field, const char *text);
    const char *choices[8]; /* in place of `parse`: the field is an enum, and gets the number of the word */
} flag_kind;

extern const flag_kind text_value, whole_value;

/* A flag without a kind takes no value, and sets a bool. */
typedef struct {
    const char *name, *value;
    const flag_kind *kind;
    size_t offset;
    const char *help;
    char letter;
} flag;

#define FIELD(name) offsetof(arguments, name)

/* For a command's own flags, given the offset of a `const char *`. */
#define HTML_FLAG(offset)                                                                                              \
    { "html", "FILE", &text_value, (offset), "also write the results as a self-contained web page", 0 }

enum { MAX_OWN_FLAGS = 64 };

typedef struct {
    const char *name;     /* one word, or two */
    const char *operands; /* as the usage line shows them: [NAME] may be left out, and NAME... repeated */
    const char *summary, *description;
    unsigned flags;
    /* Returns the exit status. */
    int (*run)(ebm_context *context, const arguments *given);
    /* Flags that no other command takes, and what --help adds to each, if anything. */
    const flag *own_flags;
    int own_flag_count;
    size_t own_size; /* if it is set, their offsets are into `own` */
    void (*print_default)(const flag *shown);
    bool opens_own_device; /* so --device is not for its context */
} command;

#define OWN_FLAGS(list, type)                                                                                          \
    .own_flags = (list), .own_flag_count = sizeof(list) / sizeof(flag), .own_size = sizeof(type)
#define INPUT_FLAGS                                                                                                    \
    (TAKES(FLAG_ARCH) | TAKES(FLAG_BASE) | TAKES(FLAG_MEMBER) | TAKES(FLAG_FUNCTIONS) | TAKES(FLAG_DEBUG_FILE))
#define REFERENCE_FLAGS                                                                                                \
    (TAKES(FLAG_REFERENCE_ARCH) | TAKES(FLAG_REFERENCE_BASE) | TAKES(FLAG_REFERENCE_MEMBER) |                          \
     TAKES(FLAG_REFERENCE_FUNCTIONS) | TAKES(FLAG_REFERENCE_DEBUG_FILE))

extern const command name_command, learn_command, functions_command, show_command, embed_command, match_command,
    search_command, index_command, diff_command, identify_command, scan_command, db_list_command, db_relabel_command,
    db_remove_command, db_check_command, db_copy_command, db_redo_command, db_pack_command, corpus_command,
    train_command, eval_command, selftest_command;

/* argv[0] is the last word of the command's name. Returns an exit status; the caller frees `operands` and `own`. */
int arguments_parse(arguments *out, const command *chosen, int argc, char **argv);
void print_command_help(const command *chosen);

/* Opens a program and finds a function in it. Here --member may also be an archive's member, or `ARCHIVE(MEMBER)`. */
ebm_status open_function(ebm_program **out, size_t *function, ebm_context *context, const char *path,
                         const char *wanted, const arguments *given, ebm_error *error);

/* The own flags of `learn`, and the first of `scan`'s. */
typedef struct {
    const char *name, *vulnerable, *fixed;
} fix_flags;
#define FIX_FLAGS                                                                                                        \
    {"fix", "ID", &text_value, offsetof(fix_flags, name), "the name of a fix, such as its CVE", 0},                      \
        {"vulnerable", "A", &text_value, offsetof(fix_flags, vulnerable), "a binary or package from before the fix", 0}, \
    {                                                                                                                    \
        "fixed", "B", &text_value, offsetof(fix_flags, fixed), "the same with the fix", 0                                \
    }
/* `learn --fix`. Returns an exit status. */
int keep_fix(ebm_context *context, const arguments *given);

/* Refuses, before any slow work, outputs that cannot be written or would destroy a file. One whose path is NULL is not
 * wanted. Returns an exit status. */
int check_outputs(const ebm_context *context, const arguments *given, ebm_output first, ebm_output second);
#define check_output(context, given, path, kind)                                                                       \
    check_outputs(context, given, (ebm_output){path, kind}, (ebm_output){0})

/* ---- Standard error. Whatever the text holds, each message is one harmless line. ---- */

void report(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* These return the exit status that goes with their message. */
int report_failure(ebm_status status, const ebm_error *error);
int report_usage(const char *command_name, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Keeps the command line, which ends with NULL, so that `secrets_hide` can take its passwords out of a message. */
void secrets_note(char **words);
void secrets_hide(char *message);

/* Prints notices, and draws a progress bar if standard error is a terminal. */
ebm_observer terminal_observer(void);
void progress_clear(void);

/* From then on, a signal that would end the program cancels its work, and main() ends it afterwards. */
void interruptions_catch(void);
extern volatile sig_atomic_t interruption; /* that signal, or 0 */

/* Returns `memory`, and ends the program if it is NULL. */
void *need(void *memory) __attribute__((returns_nonnull));
