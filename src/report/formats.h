/* The writers behind ebm_export. */
#ifndef EBM_REPORT_FORMATS_H
#define EBM_REPORT_FORMATS_H

#include "report/subject.h"

typedef ebm_status script_writer(FILE *stream, const subject *matched);

/* In scripts.c. */
script_writer write_ghidra, write_ida, write_binja;
/* In rizin.c. */
script_writer write_rizin;
/* In csv.c. */
void write_csv(FILE *stream, const ebm_results *results, const ebm_program *target);

#endif
