/* Probes the providers with both ends on this host, and selects the entries to try. */
#include "diagnose/probe/probe.h"

#include <string.h>

struct trial_setup probe_setup(const struct probe *probe)
{
    const struct ofi_library *ofi = probe->ofi;

    return (struct trial_setup){ofi->getinfo, ofi->dupinfo, ofi->fabric,      ofi->strerror,
                                ofi->version, ofi->api,     probe->timeout_ns};
}

bool probe_selects(const struct probe *probe, const struct discovery_entry *entry)
{
    /* Nobody knows the endpoint types of a provider that fails in fi_getinfo. */
    const bool is_broken = report_is_fault(trial_verdict_name(entry->unavailable.verdict));

    return (!probe->domain || strcmp(probe->domain, entry->subject.domain) == 0) &&
           (!probe->type || probe->type == entry->subject.type || is_broken);
}

json_t *probe_here(const struct probe *probe)
{
    const struct trial_setup setup = probe_setup(probe);
    struct trial_outcome outcomes[TRIAL_OP_COUNT];
    json_t *report = report_new(probe->ofi);

    for (size_t i = 0; i < probe->discovery->count; i++) {
        const struct discovery_entry *entry = &probe->discovery->entries[i];
        if (!probe_selects(probe, entry))
            continue;
        if (entry->unavailable.verdict != VERDICT_OK) {
            report_add_same(report, probe->ofi, &entry->subject, probe->ops, &entry->unavailable);
            continue;
        }
        if (probe->progress)
            probe->progress(&entry->subject);
        if (!trial_run_here(&setup, &entry->subject, probe->ops, outcomes)) {
            json_decref(report);
            return NULL;
        }
        report_add(report, probe->ofi, &entry->subject, probe->ops, outcomes);
    }
    return report;
}
