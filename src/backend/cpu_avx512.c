#include "backend/table.h"

#ifdef __x86_64__
#include "backend/cpu_kernels.h"

const backend backend_avx512 = {"avx512", cpu_has_avx512, .multiply = onednn_multiply, KERNELS_OF_THIS_FILE};
const backend backend_avx512_bfloat = {"avx512-bf16", cpu_has_avx512_bfloat, .exact = &backend_avx512,
                                       .multiply = bfloat_multiply, KERNELS_OF_THIS_FILE};
#endif
