#include "backend/cpu.h"

#ifdef __aarch64__
#define ROUNDS
#include "backend/cpu_kernels.h"
#include "backend/int8.h"

const backend backend_neon_int8 = {"neon-int8", cpu_has_neon_dot, &backend_baseline, INT8_KERNELS,
                                   KERNELS_OF_THIS_FILE};
#endif
