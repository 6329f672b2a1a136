/* What changed between two builds, and whether other files have that change. This is part of ebm.h: include that. */
#ifndef EBM_H
#include "ebm.h"
#elif !defined(EBM_DIFF_H)
#define EBM_DIFF_H

/* ---- Diffs. ---- */

typedef struct ebm_diff ebm_diff;

typedef enum { EBM_SAME, EBM_CHANGED, EBM_ADDED, EBM_REMOVED } ebm_change_status;

#define EBM_NO_FUNCTION SIZE_MAX

typedef struct {
    ebm_change_status status;
    size_t old_function, new_function; /* numbers in the two programs, or EBM_NO_FUNCTION */
} ebm_change;

/* Pairs and compares the functions of two builds for one CPU. The context and the programs must outlive the result. */
EBM_API ebm_status ebm_diff_programs(ebm_diff **out, ebm_context *context, const ebm_program *before,
                                     const ebm_program *after, ebm_error *error);
EBM_API void ebm_diff_free(ebm_diff *diff);

/* Every old function in order, then the added ones, and then NULL. If only one build has symbols, they may cut the same
 * code into other functions: several old ones may then be the same as one new one, and a new one may not be listed. */
EBM_API const ebm_change *ebm_diff_change(const ebm_diff *diff, size_t index);

/* What may differ between two functions that do the same. */
typedef enum {
    EBM_NOISE_LINES = 1, /* line numbers of the source */
    EBM_NOISE_REGISTERS = 2,
    EBM_NOISE_FRAME = 4,
    EBM_NOISE_OFFSETS = 8, /* of fields that have moved for other functions too */
    EBM_NOISE_VENEERS = 16,
    EBM_NOISE_BRANCH_PROTECTION = 32,
} ebm_noise;

/* How much a change looks like a patch. Only the library makes these, and later versions may add fields at the end. */
typedef struct {
    const ebm_change *change;
    unsigned noise; /* if a changed function differs in nothing else, its kinds of ebm_noise; else 0 */
    uint32_t new_checks, new_calls, new_strings;
    float score; /* only its order means anything */
} ebm_rating;

EBM_API ebm_status ebm_diff_rank(ebm_diff *diff, ebm_error *error);
/* After that: the changes by falling score, then those that are only noise, the functions that are the same, and NULL.
 */
EBM_API const ebm_rating *ebm_diff_rating(const ebm_diff *diff, size_t rank);

/* One of the two may be NULL. Instructions with the same text differ if what they refer to does. */
typedef void ebm_row_visitor(void *user, const ebm_instruction *before, const ebm_instruction *after, bool differs);

/* Calls `visit` for each row of a pair's instructions, side by side and less padding. A row lives only during its call.
 */
EBM_API ebm_status ebm_diff_instructions(ebm_diff *diff, const ebm_change *change, ebm_row_visitor *visit, void *user,
                                         ebm_error *error);

/* ---- Fixes. ---- */

typedef struct ebm_fix ebm_fix;

/* Only a whole file gets the last: it was read, and shows no sign of the code that a fix changed. */
typedef enum { EBM_UNDETERMINED, EBM_VULNERABLE, EBM_FIXED, EBM_NOT_PRESENT } ebm_verdict;

/* Whether a file has a function. But for the first, the verdict is EBM_UNDETERMINED. */
typedef enum {
    EBM_FOUND,
    EBM_ABSENT, /* the file was read, and shows no sign of it */
    EBM_MISSED, /* it was not found, though the file has other code of the library */
    EBM_UNREAD, /* the file, a part of it or a folder could not be read, and `reason` says why */
} ebm_presence;

/* What one file shows of one function that the fix changed. */
typedef struct {
    const char *file;
    const ebm_function *changed;  /* in the fixed build */
    const char *name;             /* its name in either build, or NULL */
    const ebm_function *function; /* where its code is in the file, or NULL if it was not found */
    bool is_inlined;              /* `function` is one of its callers */
    ebm_verdict verdict;
    const char *reason;
    float vulnerable_evidence, fixed_evidence; /* the weight of what speaks for each build */
    ebm_presence presence;
    const char *slice; /* of a universal file: "x86_64", "arm64e", ...; or NULL */
    /* The findings of one file and one fix come together, and have these in common. A gate should follow them. */
    const char *fix; /* its name, or NULL */
    ebm_verdict file_verdict;
    const char *file_reason;
    bool is_first; /* of those findings */
} ebm_finding;

typedef void ebm_finding_visitor(void *user, const ebm_finding *finding);

/* Learns what changed from one build to the other. It fails if no function did, or if the builds have too little in
 * common. The context and the programs must outlive the result. */
EBM_API ebm_status ebm_fix_learn(ebm_fix **out, ebm_context *context, const ebm_program *vulnerable,
                                 const ebm_program *fixed, ebm_error *error);
EBM_API void ebm_fix_free(ebm_fix *fix);

/* Calls `visit` at least once for each changed function and each file, or each slice of a universal one. It does so
 * too for whatever may hold code and cannot be read, even if it then fails. A finding lives only during its call. In a
 * folder, what is no binary is skipped with a notice. */
EBM_API ebm_status ebm_scan(ebm_fix *fix, const char *path, const ebm_open_options *options, ebm_finding_visitor *visit,
                            void *user, ebm_error *error);

/* ---- Fixes by name. ---- */

typedef struct ebm_fixes ebm_fixes;

typedef struct {
    const char *name;               /* such as a CVE's: letters, digits and `+-._:@`; or NULL if it will not be kept */
    const char *vulnerable, *fixed; /* two binaries, or two packages, whose files are paired by their paths */
    const char *functions;          /* NULL, or up to 64 names or addresses in the fixed build, parted by commas */
    ebm_open_options open;          /* its function list and debug file are for the fixed build alone */
} ebm_fix_options;

/* Learns one fix from files. The context must outlive the result. */
EBM_API ebm_status ebm_fixes_learn(ebm_fixes **out, ebm_context *context, const ebm_fix_options *options,
                                   ebm_error *error);
/* Keeps what ebm_fixes_learn gave beside the user's own index, in place of any fix of that name. */
EBM_API ebm_status ebm_fixes_keep(const ebm_fixes *fixes, ebm_error *error);
/* Opens the kept fix of that name, or all of them for NULL. It fails if there is none, or if one cannot be read. */
EBM_API ebm_status ebm_fixes_open(ebm_fixes **out, ebm_context *context, const char *name, ebm_error *error);
EBM_API void ebm_fixes_free(ebm_fixes *fixes);
/* How many functions they change. */
EBM_API size_t ebm_fixes_function_count(const ebm_fixes *fixes);

/* As ebm_scan, reading each file once for all the fixes. A file that lacks the code of a kept fix, or cannot be read,
 * gets only one finding for it. */
EBM_API ebm_status ebm_fixes_scan(ebm_fixes *fixes, const char *path, const ebm_open_options *options,
                                  ebm_finding_visitor *visit, void *user, ebm_error *error);

#endif
