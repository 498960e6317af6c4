/* Groups a report's trials by the NIC that they ran on, and says which NICs passed. */
#include <string.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "diagnose/probe/probe.h"

static json_t *describe(const struct discovery_nic *nic)
{
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:o, s:[], s:b, s:s}", "name", nic->name, "driver",
                     nic->driver, "pci", nic->pci, "address", nic->address, "link", nic->link,
                     "speed", count_json(nic->speed), "providers", "passed", false, "detail", "");
}

static json_t *find_nic(json_t *nics, const struct discovery_nic *wanted)
{
    json_t *nic;
    size_t i;

    json_array_foreach (nics, i, nic)
        if (strcmp(text_of(nic, "name"), wanted->name) == 0)
            return nic;
    json_array_append_new(nics, nic = describe(wanted));
    return nic;
}

static json_t *operations_of(const json_t *report, const struct trial_subject *subject)
{
    const json_t *entry =
        report_find(report, subject->provider, subject->domain, discovery_type_name(subject->type));

    return json_object_get(entry, "operations");
}

/* Notes the NIC's first fault, and in `working`, which judge() takes out, a bit for each "ok". */
static void add_trial(json_t *nic, const char *provider, const json_t *operations)
{
    uint64_t working = count_in(nic, "working");

    json_append_distinct(json_object_get(nic, "providers"), json_string(provider));
    for (enum trial_op op = 0; op < TRIAL_OP_COUNT; op++) {
        const json_t *result = json_object_get(operations, trial_op_name(op));
        const char *verdict = text_of(result, "verdict");
        working |= strcmp(verdict, "ok") == 0 ? TRIAL_BIT(op) : 0;
        if (result && report_is_fault(verdict) && !*text_of(nic, "detail"))
            json_object_set_new(
                nic, "detail",
                json_sprintf("%s is broken: %s", trial_op_name(op), text_of(result, "detail")));
    }
    json_object_set_new(nic, "working", count_json(working));
}

static void judge(json_t *nic, uint32_t required)
{
    const uint32_t working = (uint32_t)count_in(nic, "working"), lacking = required & ~working;

    if (!*text_of(nic, "detail") && (lacking || !working))
        json_object_set_new(nic, "detail",
                            working
                                ? json_sprintf("%s is required, and does not work",
                                               trial_op_name((enum trial_op)__builtin_ctz(lacking)))
                                : json_string("nothing could be tried"));
    json_object_set_new(nic, "passed", json_boolean(!*text_of(nic, "detail")));
    json_object_del(nic, "working");
}

void nics_add(json_t *report, const struct probe *probe)
{
    json_t *nics = json_array(), *nic;
    size_t i;

    for (i = 0; i < probe->discovery->count; i++) {
        const struct discovery_entry *entry = &probe->discovery->entries[i];
        if (*entry->nic.name && probe_selects(probe, entry))
            add_trial(find_nic(nics, &entry->nic), entry->subject.provider,
                      operations_of(report, &entry->subject));
    }
    json_array_foreach (nics, i, nic)
        judge(nic, probe->required);
    json_object_set_new(report, "nics", nics);
}

static bool host_suffices(const json_t *nics, const char *host, const char *provider,
                          size_t expected)
{
    char passed[512] = "", failed[1024] = "";
    const json_t *nic;
    size_t i, count = 0;

    json_array_foreach (nics, i, nic) {
        const size_t passed_used = strlen(passed), failed_used = strlen(failed);
        if (flag_of(nic, "passed"))
            snprintf(passed + passed_used, sizeof passed - passed_used, "%s%s",
                     count++ ? ", " : " (", text_of(nic, "name"));
        else
            snprintf(failed + failed_used, sizeof failed - failed_used, "; on %s, %s",
                     text_of(nic, "name"), text_of(nic, "detail"));
    }
    if (count >= expected)
        return true;
    return FAIL(false, "%zu of %zu NICs of %s passed on %s%s%s%s%s", count, expected, provider,
                host, passed, count ? ")" : "", failed,
                json_array_size(nics) >= expected ? ""
                : json_array_size(nics) > 0       ? "; no other was found"
                                                  : "; none was found");
}

bool nics_suffice(const json_t *report, const char *provider, size_t expected)
{
    const json_t *nodes = json_object_get(report, "nodes"), *node;
    size_t i;

    if (!nodes)
        return host_suffices(json_object_get(report, "nics"),
                             text_of(json_object_get(report, "host"), "name"), provider, expected);
    /* A rank without a result has a better reason, which report_passes() gives. */
    json_array_foreach (nodes, i, node)
        if (!*text_of(node, "failure") && !host_suffices(json_object_get(node, "nics"),
                                                         text_of(node, "name"), provider, expected))
            return false;
    return true;
}
