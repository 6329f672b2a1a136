/* The map: a few functions, each in every setting, laid out by t-SNE and drawn in SVG. */
#ifndef EBM_EVAL_CHART_H
#define EBM_EVAL_CHART_H

#include "eval/builds.h"

/* Draws from those sets that are loaded. The file is written whole or not at all. */
ebm_status chart_write(const char *path, build_set *sets, size_t set_count, build_source *source, bool by_setting,
                       ebm_error *error);

#endif
