/* The parts of the tuned CPU back ends. */
#ifndef EBM_BACKEND_CPU_H
#define EBM_BACKEND_CPU_H

#include "backend/backend.h"

extern const backend backend_baseline, backend_avx2, backend_avx512, backend_avx512_bfloat;

/* These live in a file that is compiled for the baseline, since they run on any machine. */
bool cpu_has_baseline(void);
bool cpu_has_avx2(void);
bool cpu_has_avx512(void);
bool cpu_has_avx512_bfloat(void);

void onednn_multiply(lane *on, const product *job);
void bfloat_multiply(lane *on, const product *job);

#endif
