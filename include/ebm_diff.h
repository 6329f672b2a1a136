/* What changed between two builds. This is part of ebm.h: include that. */
#ifndef EBM_H
#include "ebm.h"
#elif !defined(EBM_DIFF_H)
#define EBM_DIFF_H

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
