/* Describes the values of a region. Sums are put in one form, since compilers regroup them freely. */
#pragma once

#include "jobs/scan/region.h"

enum { MAX_TERMS = 6 };

/* A constant, plus some values that are no sums, each times a factor. */
typedef struct {
    int64_t constant;
    unsigned count;
    struct {
        value_id value;
        int64_t factor;
    } terms[MAX_TERMS];
    bool has_address, is_on_stack; /* `constant` is then no plain number */
} linear_sum;

/* What a feature says. Each goes into its key with a role, which tells the parts of a site apart. */
typedef enum {
    FACT_ARGUMENT,
    FACT_LOCAL,
    FACT_GLOBAL,
    FACT_FIELD,
    FACT_WIDTH,
    FACT_CALLEE,
    FACT_NUMBER,
    FACT_ADDEND,
    FACT_FACTOR,
    FACT_STRING,
    FACT_OPERATION,
    FACT_CONDITION,
    FACT_BOUND,
    FACT_FORM,
} fact;

/* A site in the making. */
typedef struct {
    region *built;
    site made;
    unsigned visits;
    bool is_instrumentation; /* it is the stack protector's */
} site_writer;

const flow_node *value_node(const region *built, value_id of);
/* Sees through arguments and results of inlined functions, and through changes of width. */
value_id value_resolve(const region *built, value_id of);
/* The left or right operand of a node, resolved. */
value_id value_operand(const region *built, value_id of, bool is_right);
/* Whether a value is a plain number, and which. */
bool value_number(const region *built, value_id of, int64_t *out);
/* The values that a choice is among. Returns 0 if `of` is no choice. */
unsigned value_choices(const region *built, value_id of, value_id *out, unsigned room);
void sum_add(linear_sum *sum, const region *built, value_id of, int64_t factor);

void write_fact(site_writer *writer, unsigned role, fact kind, uint64_t detail, float weight);
void write_callee(site_writer *writer, unsigned role, uint32_t frame_number, const flow_block *caller, float weight);
void write_sum(site_writer *writer, unsigned role, const linear_sum *sum, float weight);
void write_value(site_writer *writer, unsigned role, value_id of, float weight);
/* The place that a load or store reaches. */
void write_place(site_writer *writer, unsigned role, value_id access, float weight);
/* The key of the string at an address, or 0. */
uint32_t string_at(site_writer *writer, uint64_t address);
