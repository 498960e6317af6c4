/*
 * `weft probe`: runs a trial for each provider, domain and endpoint type that discovery found, on
 * one host, with one peer, or across the ranks of a job.
 */
#pragma once

#include "diagnose/probe/discovery.h"
#include "diagnose/probe/launcher.h"
#include "diagnose/probe/report.h"

struct probe {
    const struct ofi_library *ofi;
    const struct discovery *discovery;
    const char *domain; /* only this one, unless NULL */
    uint32_t type;      /* only this one, unless 0 */
    uint32_t ops;
    uint32_t required;        /* those of `ops` that must work */
    uint32_t unknown_to_peer; /* those that the peer's release cannot try */
    uint64_t timeout_ns;
    bool network_only; /* skips host-local providers, even if the peer is on this host */
    void (*progress)(const struct trial_subject *next); /* may be NULL */
};

/* Each of these returns a report, or NULL with a last error. */
json_t *probe_here(const struct probe *probe);
/* The end that `leads` chooses and initiates the trials. Both must give the same `secret`. */
json_t *probe_with_peer(const struct probe *probe, int oob, bool leads, uint64_t secret);
/*
 * Runs under a launcher. Ranks other than 0 return JSON's null. A rank whose discovery
 * failed must call this too, with the reason as its last error.
 */
json_t *probe_in_job(const struct probe *probe, const struct launcher *launcher);

/* Runs one trial and adds it to `report`. With an `oob` of -1, both ends are on this host. */
bool probe_try(const struct probe *probe, int oob, bool leads, const struct trial_subject *subject,
               json_t *report);
bool probe_selects(const struct probe *probe, const struct discovery_entry *entry);

/* nics.c: adds the array `nics` to the report of one host, once its trials have ended. */
void nics_add(json_t *report, const struct probe *probe);
/* Whether that many NICs passed on each host of the report. If not, the last error names them. */
bool nics_suffice(const json_t *report, const char *provider, size_t expected);
