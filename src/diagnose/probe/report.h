/* The report of `weft probe`. It is held as the JSON that docs/probing.md describes. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "diagnose/trial/trial.h"
#include "libfabric/library.h"

/* A report on this host and library, with no provider yet. */
json_t *report_new(const struct ofi_library *ofi);
json_t *report_library(const struct ofi_library *ofi);

/* Adds a warning if the host lacks a TAI offset, which matters only to media. */
void report_warn_of_tai(json_t *report);

/* Add an entry for the operations in `ops`, with an outcome for each or the same for all. */
void report_add(json_t *report, const struct ofi_library *ofi, const struct trial_subject *subject,
                uint32_t ops, const struct trial_outcome *outcomes);
void report_add_same(json_t *report, const struct ofi_library *ofi,
                     const struct trial_subject *subject, uint32_t ops,
                     const struct trial_outcome *outcome);

/* The entry with this provider, domain and endpoint type, or NULL. */
const json_t *report_find(const json_t *report, const char *provider, const char *domain,
                          const char *endpoint);

bool report_is_fault(const char *verdict);
bool report_tried_anything(const json_t *report);

/*
 * Returns whether no operation has a fault. If `required` has bits set, only those operations
 * count, and each must also work somewhere. On failure, the last error says why.
 */
bool report_passes(const json_t *report, uint32_t required);

/* compare.c: merges an array of the ranks' reports into one, which lists their differences. */
json_t *report_compare(json_t *reports);

/* remedy.c: a constant string that suggests what a user can do about a fault. */
const char *remedy_for(const struct ofi_library *ofi, const char *provider, enum trial_op op,
                       const struct trial_outcome *outcome);

/* table.c */
void report_print(const json_t *report, bool for_media, FILE *out);
