/* Hands the names to the writer of a format. */
#include "core/program.h"
#include "export/formats.h"

static script_writer *const scripts[] = {
    [EBM_EXPORT_GHIDRA] = write_ghidra,
    [EBM_EXPORT_IDA] = write_ida,
    [EBM_EXPORT_BINJA] = write_binja,
    [EBM_EXPORT_RIZIN] = write_rizin,
};

ebm_status ebm_export(FILE *stream, ebm_export_format format, const ebm_results *results, const ebm_program *target,
                      ebm_error *error) {
    if (format == EBM_EXPORT_CSV) {
        write_csv(stream, results, target);
        return EBM_OK;
    }
    if (format == EBM_EXPORT_HEADER) return write_header(stream, results, target, error);
    if ((size_t)format >= COUNT_OF(scripts)) return fail(error, EBM_BAD_ARGUMENT, "there is no format %d", format);
    named_file matched;
    ebm_status status = named_file_open(&matched, results, target, error);
    if (status == EBM_OK) status = scripts[format](stream, &matched);
    named_file_close(&matched);
    if (status != EBM_OK) error_prefix(error, target->source.parts.items[0].name);
    return status;
}
