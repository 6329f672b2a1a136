/* What vulnerability databases call a library: its CPE 2.3 names and its package URL (purl). */
#pragma once

#include "base/text.h"
#include "search/index/catalog.h"

/* ---- known_products.c ---- */

/* Each field is a list of words, or NULL. */
typedef struct {
    const char *names;   /* the project's own, then its packagers' */
    const char *cpes;    /* each VENDOR:PRODUCT, the present one first */
    const char *banners; /* what else it prints before its version */
    const char *purl;    /* where it is not pkg:generic and its name */
} known_product;

/* One with no fields, if the library is not a well-known one. */
const known_product *known_product_of(const input_label *label);
/* In any letter case. `words` may be NULL. */
bool words_include(const char *words, span word);

/* ---- products.c ---- */

/* Either may be NULL. */
ebm_status product_check(const char *cpe, const char *purl, ebm_error *error);

/* What follows takes labels that may be hostile, and gives text that lives in `memory`, which the caller checks. A
 * `version` may be NULL. */

const char *const *product_cpes(size_t *count, const input_label *label, const char *version, arena *memory);
/* Names the project, and never a distribution's build of it. */
const char *product_purl(const input_label *label, const char *version, arena *memory);
/* If a purl names one build by a distribution, sets that package's name and version. */
bool product_package(const char **name, const char **version, const char *purl, arena *memory);
