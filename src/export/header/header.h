/* The types, variables and prototypes of some results, as C. */
#pragma once

#include "base/array.h"
#include "base/error.h"

typedef ARRAY(char) header_text;

/* The caller frees `out` even after a failure. It holds no zero byte. */
ebm_status header_of_types(header_text *out, const ebm_results *results, ebm_error *error);
