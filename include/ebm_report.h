/* Names for other tools, and the evidence behind them. This is part of ebm.h: include that.
 *
 * In each call, `results` must be what ebm_match or ebm_name gave for `target`, and its reference must still be open.
 */
#ifndef EBM_H
#include "ebm.h"
#elif !defined(EBM_REPORT_H)
#define EBM_REPORT_H

typedef enum {
    EBM_EXPORT_GHIDRA, /* a Java script, which must be saved as EbmNames.java */
    EBM_EXPORT_IDA,    /* IDAPython */
    EBM_EXPORT_BINJA,  /* Python for Binary Ninja */
    EBM_EXPORT_RIZIN,  /* commands for Rizin or radare2 */
    EBM_EXPORT_CSV,
    EBM_EXPORT_HEADER, /* the types, variables and prototypes, as C for the target's ABI */
} ebm_export_format;

/* Writes the names to `stream`, which the caller checks for write errors. After a failure it has written nothing.
 * Only CSV and a header can describe an archive, or an object that is not ELF. */
EBM_API ebm_status ebm_export(FILE *stream, ebm_export_format format, const ebm_results *results,
                              const ebm_program *target, ebm_error *error);

/* Writes a copy of an ELF file with the names as its symbols and the types as DWARF, whole or not at all, and never
 * over the target. Any other linked file or image becomes an ELF file that holds its code and data, and cannot be run.
 */
EBM_API ebm_status ebm_export_elf(const char *path, const ebm_results *results, const ebm_program *target,
                                  ebm_error *error);

/* Another named function of the target, whose known twin stands in the same relation. */
typedef enum { EBM_CALLEE, EBM_CALLER, EBM_ADJACENT } ebm_relation;

typedef struct {
    size_t function;
    ebm_relation relation;
} ebm_neighbour;

/* What a function has in common with the known one that it is named after. */
typedef struct {
    size_t string_count, import_count, constant_count, neighbour_count;
    const char *const *strings;
    const char *const *imports;
    const uint64_t *constants;
    const ebm_neighbour *neighbours;
    size_t anchor_count, shared_anchor_count; /* all that the function has, field offsets and tables too */
    const ebm_hit *runner_up;                 /* or NULL; it may have no name */
} ebm_explanation;

/* Calls `visit` for each function that has a hit, in order. An explanation lives only during its call. */
typedef void ebm_explanation_visitor(void *user, size_t function, const ebm_explanation *explanation);
EBM_API ebm_status ebm_explain(const ebm_results *results, const ebm_program *target, ebm_explanation_visitor *visit,
                               void *user, ebm_error *error);

#endif
