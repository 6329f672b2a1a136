/* Sees through obfuscated control flow: a dispatcher, opaque predicates, and branches through tables of labels. */
#pragma once

#include "binary/recover/trace.h"

/* If the events of `traced`, which `request` made, show those, replaces them with the events of the program's own
 * paths. The rest of the trace stays. `known` is as for a tracer. False if memory ran out. */
bool unflatten(trace *traced, const trace_request *request, const image *loaded, const map *known);
