/* The marks of the sites of up to three regions, and how often each region has each mark. */
#pragma once

#include "jobs/scan/scanner.h"

typedef struct {
    uint32_t number; /* in the table */
    uint8_t kind;    /* a mark_kind */
    uint8_t fact;    /* of a MARK_FEATURE */
    float weight;
} site_mark;

typedef struct {
    uint16_t in[PROGRAM_COUNT]; /* sites that have it */
} mark_count;

/* A zeroed one is empty. A site's first mark is its MARK_SITE. If it has heavy fields, the second is that with their
 * offsets. */
typedef struct {
    map numbers; /* by hash */
    ARRAY(mark_count) counts;
    ARRAY(site_mark) marks[PROGRAM_COUNT];
    ARRAY(uint32_t) starts[PROGRAM_COUNT]; /* by site, and one more */
} mark_table;

/* False if memory ran out. */
bool mark_table_add(mark_table *table, unsigned which, const region *from);
void mark_table_free(mark_table *table);

#define marks_each(each, table, which, index)                                                                          \
    for (const site_mark *(each) = (table)->marks[which].items + (table)->starts[which].items[index];                  \
         (each) < (table)->marks[which].items + (table)->starts[which].items[(index) + 1]; (each)++)

static inline const uint16_t *counts_of(const mark_table *table, const site_mark *of) {
    return table->counts.items[of->number].in;
}
