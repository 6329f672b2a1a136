/* The writers behind ebm_export. */
#pragma once

#include "export/named_file.h"

typedef ebm_status script_writer(FILE *stream, const named_file *matched);

/* In scripts.c. */
script_writer write_ghidra, write_ida, write_binja;
/* In rizin.c. */
script_writer write_rizin;
/* In header.c. */
ebm_status write_header(FILE *stream, const ebm_results *results, const ebm_program *target, ebm_error *error);
/* In csv.c. */
void write_csv(FILE *stream, const ebm_results *results, const ebm_program *target);
