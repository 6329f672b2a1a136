/* What known code lends to the functions that are named after it, besides their names. */
#pragma once

#include "binary/types/details.h"
#include "jobs/name/results.h"

typedef struct {
    bool is_loaded;
    program_details details;
    type_importer importer; /* to the results' table */
} lender;

typedef struct {
    ebm_results *results;
    const ebm_program *target;
    float min_confidence;
    store *kept;     /* or NULL */
    lender *lenders; /* for each input of the catalog, and last for the target itself */
} lending;

/* lending.c: an input's details are read when they are first needed. */
ebm_status lender_of(lender **out, lending *job, size_t input_number, ebm_error *error);

/* variables.c: fills the results' variables. Their types are imported, but not yet laid out or spelled. */
ebm_status variables_name(lending *from, ebm_error *error);
