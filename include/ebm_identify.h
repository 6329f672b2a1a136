/* Which known libraries a program holds. This is part of ebm.h: include that. */
#ifndef EBM_H
#include "ebm.h"
#elif !defined(EBM_IDENTIFY_H)
#define EBM_IDENTIFY_H

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
