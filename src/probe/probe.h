/* Tries what a survey found, on one host or across several. Reports are JSON: see docs/probing.md.
 */
#ifndef WEFT_PROBE_H
#define WEFT_PROBE_H

#include <jansson.h>
#include <stdio.h>

#include "probe/survey.h"

struct probe {
    const struct ofi_library *ofi;
    const struct survey *survey;
    const char *domain; /* only this one, unless NULL */
    uint32_t type;      /* only this one, unless 0 */
    uint32_t ops;
    uint64_t patience_ns;
    void (*progress)(const struct trial_subject *next); /* may be NULL */
};

/* Each of these returns a report, or NULL with a last error. */
json_t *probe_here(const struct probe *probe);
/* The leader chooses the trials, and initiates. Both must have the same `secret`. */
json_t *probe_with_peer(const struct probe *probe, int channel, bool leads, uint64_t secret);
/* Under a launcher with PMIx. Ranks other than 0 get JSON's null. */
json_t *probe_in_job(const struct probe *probe);

/* pair.c: stream sockets, or -1 with a last error. An address is HOST:PORT; no host means any. */
int meeting_listen(const char *address, uint16_t *port);
int meeting_accept(int listener, uint64_t wait_ns); /* closes the listener */
int meeting_connect(const char *address, uint64_t wait_ns);

/* report.c */
struct trial_setup probe_setup(const struct probe *probe);
bool probe_selects(const struct probe *probe, const struct offer *offer);
json_t *report_new(const struct ofi_library *ofi);
void report_add(json_t *report, const struct probe *probe, const struct trial_subject *subject,
                const struct trial_outcome *outcomes);
void report_add_same(json_t *report, const struct probe *probe, const struct trial_subject *subject,
                     const struct trial_outcome *outcome);
bool report_is_fault(const char *verdict);
/* Whether nothing is broken; or, with `required`, whether these work wherever they were tried. */
bool report_passes(const json_t *report, uint32_t required);

/* compare.c: one report of what most nodes found, with their differences. */
json_t *compare_reports(json_t *reports);

/* table.c */
void table_print(const json_t *report, FILE *out);

static inline const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

#endif
