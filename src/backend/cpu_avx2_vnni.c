#include "backend/cpu.h"

#ifdef __x86_64__
#define ROUNDS
#include "backend/cpu_kernels.h"
#include "backend/int8.h"

const backend backend_avx2_vnni_int8 = {"avx2-vnni-int8", cpu_has_avx2_vnni, &backend_avx2, INT8_KERNELS,
                                        KERNELS_OF_THIS_FILE};
#endif
