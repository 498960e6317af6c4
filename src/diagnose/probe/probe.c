#include "diagnose/probe/probe.h"

#include <string.h>

bool probe_try(const struct probe *probe, int oob, bool leads, const struct trial_subject *subject,
               json_t *report)
{
    const struct ofi_library *ofi = probe->ofi;
    const struct trial_setup setup = {ofi->getinfo, ofi->dupinfo, ofi->fabric,      ofi->strerror,
                                      ofi->version, ofi->api,     probe->timeout_ns};
    const uint32_t ops = probe->ops & ~probe->unknown_to_peer;
    struct trial_outcome outcomes[TRIAL_OP_COUNT];

    if (probe->progress)
        probe->progress(subject);
    const bool finished = oob < 0 ? trial_run_here(&setup, subject, ops, outcomes)
                                  : trial_run(&setup, oob, leads, subject, ops, outcomes);
    for (enum trial_op op = 0; op < TRIAL_OP_COUNT; op++)
        if (probe->unknown_to_peer & TRIAL_BIT(op))
            outcomes[op] = (struct trial_outcome){.verdict = VERDICT_UNTESTED,
                                                  .detail = "the peer's weft is too old for it"};
    if (finished)
        report_add(report, ofi, subject, probe->ops, outcomes);
    return finished;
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
    json_t *report = report_new(probe->ofi);

    for (size_t i = 0; i < probe->discovery->count; i++) {
        const struct discovery_entry *entry = &probe->discovery->entries[i];
        if (!probe_selects(probe, entry))
            continue;
        if (entry->unavailable.verdict != VERDICT_OK) {
            report_add_same(report, probe->ofi, &entry->subject, probe->ops, &entry->unavailable);
        } else if (!probe_try(probe, -1, true, &entry->subject, report)) {
            json_decref(report);
            return NULL;
        }
    }
    nics_add(report, probe);
    return report;
}
