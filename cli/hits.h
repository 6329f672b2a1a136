/* The tables of `name`, `match` and `search`. */
#pragma once

#include "explain.h"

void print_matches(const match_outcome *outcome);
/* With `by_library`, a table of where the names came from comes first. */
void print_variables(const match_outcome *outcome);
void print_name_summary(const match_outcome *outcome, bool by_library);
void print_candidates(const ebm_results *results, const ebm_program *target);
