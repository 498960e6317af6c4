/* Reports, which are JSON: see docs/probing.md. */
#ifndef WEFT_DIAGNOSE_PROBE_REPORT_H
#define WEFT_DIAGNOSE_PROBE_REPORT_H

#include <jansson.h>
#include <stdio.h>

#include "diagnose/trial/trial.h"
#include "libfabric/library.h"

/* A report on this host and library, with no provider yet. */
json_t *report_new(const struct ofi_library *ofi);

/* Adds the outcomes of the operations in `ops`; or one outcome for all of them. */
void report_add(json_t *report, const struct ofi_library *ofi, const struct trial_subject *subject,
                uint32_t ops, const struct trial_outcome *outcomes);
void report_add_same(json_t *report, const struct ofi_library *ofi,
                     const struct trial_subject *subject, uint32_t ops,
                     const struct trial_outcome *outcome);

bool report_is_fault(const char *verdict);

/*
 * Whether nothing is broken; or, with `required`, whether these work wherever they were tried. If
 * not, the last error says why.
 */
bool report_passes(const json_t *report, uint32_t required);

/* compare.c: one report of what most nodes found, with their differences. */
json_t *report_compare(json_t *reports);

/* table.c */
void report_print(const json_t *report, FILE *out);

#endif
