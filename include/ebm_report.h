/* Names for other tools. This is part of ebm.h: include that. */
#ifndef EBM_H
#include "ebm.h"
#elif !defined(EBM_REPORT_H)
#define EBM_REPORT_H

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
