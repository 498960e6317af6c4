/* Merges the reports of a job's ranks into the majority's verdicts, and the nodes that differ. */
#include <string.h>

#include "base/json_fields.h"
#include "base/util.h"
#include "diagnose/probe/report.h"

static const json_t *same_entry(const json_t *report, const json_t *wanted)
{
    return report_find(report, text_of(wanted, "name"), text_of(wanted, "domain"),
                       text_of(wanted, "endpoint"));
}

/* Whether the entry only says that its node lacks a device which some other node has. */
static bool is_placeholder(const json_t *reports, const json_t *entry)
{
    const json_t *report, *other, *result;
    const char *operation;
    size_t rank, i;

    if (*text_of(entry, "domain"))
        return false;
    json_object_foreach (json_object_get(entry, "operations"), operation, result)
        if (report_is_fault(text_of(result, "verdict")))
            return false;
    json_array_foreach (reports, rank, report)
        json_array_foreach (json_object_get(report, "providers"), i, other)
            if (*text_of(other, "domain") &&
                strcmp(text_of(other, "name"), text_of(entry, "name")) == 0)
                return true;
    return false;
}

static json_t *describe_node(const json_t *report, size_t rank)
{
    return json_pack("{s:I, s:s, s:s}", "rank", (json_int_t)rank, "name",
                     text_of(json_object_get(report, "host"), "name"), "peer",
                     text_of(json_object_get(report, "peer"), "name"));
}

/* Returns an object that has, for each verdict and for "absent", a result with its nodes. */
static json_t *group_by_verdict(const json_t *reports, const json_t *entry, const char *operation)
{
    json_t *groups = json_object(), *absent = json_pack("{s:s, s:s}", "verdict", "untested",
                                                        "detail", "the node does not offer it");
    const json_t *report;
    size_t rank;

    json_array_foreach (reports, rank, report) {
        if (json_object_get(report, "failure"))
            continue;
        json_t *result =
            json_object_get(json_object_get(same_entry(report, entry), "operations"), operation);
        const char *key = result ? text_of(result, "verdict") : "absent";
        json_t *group = json_object_get(groups, key);
        if (!group) {
            group = json_copy(result ? result : absent);
            json_object_set_new(group, "nodes", json_array());
            json_object_set_new(groups, key, group);
        }
        json_array_append_new(json_object_get(group, "nodes"), describe_node(report, rank));
    }
    json_decref(absent);
    return groups;
}

static void take_majority(json_t *summary, const json_t *reports, json_t *entry,
                          const char *operation, json_t *result)
{
    json_t *groups = group_by_verdict(reports, entry, operation), *usual = NULL, *group;
    const char *verdict;
    size_t most = 0;

    json_object_foreach (groups, verdict, group) {
        /* A tie goes to "ok", so that the nodes which fail, or lack the provider, are named. */
        const size_t votes = 3 * json_array_size(json_object_get(group, "nodes")) +
                             (strcmp(verdict, "ok") == 0) + (strcmp(verdict, "absent") != 0);
        usual = votes > most ? group : usual;
        most = MAX(most, votes);
    }
    json_object_foreach (groups, verdict, group) {
        if (group == usual)
            continue;
        json_t *difference = json_pack("{s:s, s:s, s:s, s:s}", "name", text_of(entry, "name"),
                                       "domain", text_of(entry, "domain"), "endpoint",
                                       text_of(entry, "endpoint"), "operation", operation);
        json_object_update(difference, group);
        json_array_append_new(json_object_get(summary, "differences"), difference);
    }
    json_object_clear(result);
    json_object_update(result, usual);
    json_object_del(result, "nodes");
    json_decref(groups);
}

json_t *report_compare(json_t *reports)
{
    static const char *const heading[] = {"date", "weft",        "libfabric",
                                          "host", "environment", "nics"};
    json_t *summary = json_pack("{s:[], s:[], s:[]}", "providers", "differences", "nodes");
    json_t *entries = json_object_get(summary, "providers"), *report, *entry, *result;
    const char *operation;
    size_t rank, i;

    json_array_foreach (reports, rank, report) {
        json_t *node = describe_node(report, rank);
        json_object_update_missing(node, json_object_get(report, "host"));
        json_object_set(node, "libfabric", json_object_get(report, "libfabric"));
        json_object_set(node, "failure", json_object_get(report, "failure"));
        json_object_set(node, "nics", json_object_get(report, "nics"));
        json_object_set(node, "environment", json_object_get(report, "environment"));
        json_array_append_new(json_object_get(summary, "nodes"), node);
        if (!json_object_get(summary, "libfabric"))
            for (i = 0; i < COUNT_OF(heading); i++)
                json_object_set(summary, heading[i], json_object_get(report, heading[i]));
        json_array_foreach (json_object_get(report, "providers"), i, entry)
            if (!same_entry(summary, entry) && !is_placeholder(reports, entry))
                json_array_append_new(entries, json_deep_copy(entry));
    }
    json_array_foreach (entries, i, entry)
        json_object_foreach (json_object_get(entry, "operations"), operation, result)
            take_majority(summary, reports, entry, operation, result);
    return summary;
}
