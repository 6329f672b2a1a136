/* Results as JSON Lines, SARIF and CycloneDX, just as the commands print them. This is part of ebm.h: include that.
 *
 * The caller checks `stream` for write errors. No other failure leaves part of a line. A call whose stream is a
 * `void *` is a visitor: pass it to the call that gives such results, with a FILE as `user`. */
#ifndef EBM_H
#include "ebm.h"
#elif !defined(EBM_JSON_H)
#define EBM_JSON_H

EBM_API void ebm_json_functions(FILE *stream, const ebm_program *opened, bool with_sentences);
/* `opened` is NULL for the vectors of text. */
EBM_API void ebm_json_vectors(FILE *stream, const ebm_vectors *vectors, const ebm_program *opened);
/* The results of ebm_match or ebm_name, and those of ebm_search or ebm_search_function. */
EBM_API ebm_status ebm_json_matches(FILE *stream, const ebm_results *results, const ebm_program *target,
                                    bool with_explanations, ebm_error *error);
EBM_API void ebm_json_variables(FILE *stream, const ebm_results *results);
EBM_API void ebm_json_candidates(FILE *stream, const ebm_results *results, const ebm_program *target);
EBM_API ebm_status ebm_json_change(FILE *stream, const ebm_program *before, const ebm_program *after, ebm_diff *diff,
                                   const ebm_change *change, bool with_instructions, ebm_error *error);
/* The same, with the rating's own fields. */
EBM_API ebm_status ebm_json_rating(FILE *stream, const ebm_program *before, const ebm_program *after, ebm_diff *diff,
                                   const ebm_rating *rating, bool with_instructions, ebm_error *error);
EBM_API void ebm_json_train_report(FILE *stream, const char *stage, const ebm_train_report *report);

EBM_API void ebm_json_finding(void *stream, const ebm_finding *finding);
EBM_API void ebm_json_inventory(void *stream, const char *path, const ebm_program *target,
                                const ebm_inventory *inventory);
EBM_API void ebm_json_unread(void *stream, const ebm_unread *unread);
EBM_API void ebm_json_index_entry(void *stream, const ebm_index_entry *entry);
EBM_API void ebm_json_index_library(void *stream, const ebm_index_library *library);
EBM_API void ebm_json_fault(void *stream, const ebm_index_entry *entry, const char *fault);
EBM_API void ebm_json_eval_row(void *stream, const ebm_eval_row *row);
EBM_API void ebm_json_eval_build(void *stream, const ebm_eval_build *build);
EBM_API void ebm_json_kernel_result(void *stream, const ebm_kernel_result *result);

/* The word that outputs use for a value, or NULL if there is no such value. */
EBM_API const char *ebm_change_name(ebm_change_status status);
EBM_API const char *ebm_noise_name(ebm_noise kind);
EBM_API const char *ebm_verdict_name(ebm_verdict verdict);
EBM_API const char *ebm_presence_name(ebm_presence presence);
EBM_API const char *ebm_fit_name(ebm_version_fit fit);
EBM_API const char *ebm_evidence_name(ebm_evidence evidence);

/* A SARIF 2.1.0 log and a CycloneDX 1.6 VEX document of a scan's findings, and a CycloneDX 1.6 bill of materials. Each
 * takes results one at a time. If memory runs out meanwhile, writing it fails. */
typedef struct ebm_sarif ebm_sarif;
typedef struct ebm_vex ebm_vex;
typedef struct ebm_cyclonedx ebm_cyclonedx;

EBM_API ebm_status ebm_sarif_new(ebm_sarif **out, ebm_error *error);
EBM_API void ebm_sarif_add(ebm_sarif *log, const ebm_finding *finding);
/* `is_complete` says that every ebm_scan succeeded. A log with an unread file is never marked as complete. */
EBM_API ebm_status ebm_sarif_write(FILE *stream, const ebm_sarif *log, bool is_complete, ebm_error *error);
EBM_API void ebm_sarif_free(ebm_sarif *log);

EBM_API ebm_status ebm_vex_new(ebm_vex **out, ebm_error *error);
EBM_API void ebm_vex_add(ebm_vex *document, const ebm_finding *finding);
EBM_API ebm_status ebm_vex_write(FILE *stream, const ebm_vex *document, ebm_error *error);
EBM_API void ebm_vex_free(ebm_vex *document);

EBM_API ebm_status ebm_cyclonedx_new(ebm_cyclonedx **out, ebm_error *error);
EBM_API void ebm_cyclonedx_add(ebm_cyclonedx *bill, const char *path, const ebm_inventory *inventory);
EBM_API void ebm_cyclonedx_add_unread(ebm_cyclonedx *bill, const ebm_unread *unread);
EBM_API ebm_status ebm_cyclonedx_write(FILE *stream, const ebm_cyclonedx *bill, ebm_error *error);
EBM_API void ebm_cyclonedx_free(ebm_cyclonedx *bill);

#endif
