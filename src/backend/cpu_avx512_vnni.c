#include "backend/cpu.h"

#ifdef __x86_64__
#define ROUNDS
#include "backend/cpu_kernels.h"
#include "backend/int8.h"

const backend backend_avx512_int8 = {"avx512-int8", cpu_has_avx512_vnni, &backend_avx512, INT8_KERNELS,
                                     KERNELS_OF_THIS_FILE};
#endif
