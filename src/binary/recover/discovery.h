/* The state that the files behind recover.h share.
 *
 * A unit is a stretch of code that may be a function. Units come from the file, from calls and from the gaps between
 * other units. Each is traced up to the next, and again whenever something is learned that bears on it. */
#pragma once

#include "binary/recover/recover.h"

typedef struct unit {
    uint64_t address; /* without the mode */
    uint64_t size;    /* as the file gives it, or 0 */
    const char *name;
    uint64_t handlers_end; /* calls to before this are to its own `__finally` blocks */
    trace_request request;
    trace traced;
    const struct unit *claimant; /* while cold parts are handed out */
    bool is_adopted;
    bool is_from_file, is_fragment, is_mode_certain, is_called;
    bool is_shared;   /* several units jump to it as if it were their own */
    bool is_outlined; /* it is a sequence that its callers take in */
    bool needs_trace;
    bool is_dormant; /* it lies too far from the focus to be traced */
    bool is_news;    /* nothing has been learned from its trace yet */
    uint64_t effort; /* instructions decoded for it so far */
} unit;

typedef ARRAY(unit) unit_array;

typedef struct {
    const image *loaded;
    cpu_abi abi;
    pool *workers;
    tracer **tracers;
    recovery *result;
    unit_array units; /* by address */
    map tried_gaps;
    uint64_t focus, woken_bytes; /* the one unit that is wanted, or 0; and how much has been traced around it */
    bool has_sought_outlined;
    bool failed; /* memory ran out */
} discovery;

/* The unit that starts at or before an address, or NULL. */
unit *discovery_unit_before(const discovery *finder, uint64_t address);
bool discovery_holds_code(const image_segment *segment);

/* gaps.c: adds the functions between units, lengthens units by their stray parts, and says whether anything changed. */
bool gaps_fill(discovery *finder, bool stops_early);
/* Counts the bytes of code, and those outside every unit. */
void gaps_measure(discovery *finder);

/* entries.c: both say whether anything changed. The first joins a unit that is all no-ops with the one that it runs
 * into, and the second moves entries back over the no-ops that the file's functions open with. */
bool entries_join_sleds(discovery *finder);
bool entries_take_sleds(discovery *finder);

/* scopes.c: lengthens the units that are to be traced over their exception handlers, and drops the units there. */
void scopes_cover_handlers(discovery *finder);
/* Yields 0 unless a function with such handlers starts at `entry`. */
uint64_t scopes_last_handler(const image *loaded, uint64_t entry);

/* thunk_units.c: replaces the units in tables of thunks with those that the thunks lead to. */
void thunk_units_replace(discovery *finder);

/* outlined.c: marks the outlined units, once all units are known, and says whether any caller needs tracing. */
bool outlined_find(discovery *finder);
/* Whether it has the name that LLVM gives to them. */
bool outlined_has_name(const unit *each);

/* focus.c: the first leaves only one unit to be traced, and the second adds those that a trace leads to. */
void focus_begin(discovery *finder, uint64_t entry);
void focus_follow(discovery *finder, const unit *from);

/* cold.c: gives units the cold parts that they jump to, and says whether any got one. */
bool cold_adopt(discovery *finder);
