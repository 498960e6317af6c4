/* Prints a report as text: a line for each provider, followed by its faults and remarks. */
#include <string.h>

#include "base/json_fields.h"
#include "base/util.h"
#include "diagnose/probe/report.h"

static void print_nic(const json_t *nic, FILE *out)
{
    static const char *const facts[] = {"driver", "pci", "address", "link"};

    fprintf(out, "NIC            %s", text_of(nic, "name"));
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (*text_of(nic, facts[i]))
            fprintf(out, ", %s %s", facts[i], text_of(nic, facts[i]));
    if (count_in(nic, "speed"))
        fprintf(out, ", %g Gbit/s", (double)count_in(nic, "speed") / 1e9);
    fprintf(out, ": %s\n", flag_of(nic, "passed") ? "passed" : text_of(nic, "detail"));
}

static void print_host(const json_t *report, bool for_media, FILE *out)
{
    const json_t *library = json_object_get(report, "libfabric"),
                 *host = json_object_get(report, "host");
    const json_t *locked = json_object_get(host, "locked_memory"),
                 *peer = json_object_get(report, "peer"), *item;
    const char *name;
    size_t i;

    fprintf(out, "date           %s\nweft           %s\n", text_of(report, "date"),
            text_of(report, "weft"));
    fprintf(out, "libfabric      %s, %s\nhost           %s, kernel %s\n",
            text_of(library, "full_version"), text_of(library, "path"), text_of(host, "name"),
            text_of(host, "kernel"));
    if (peer)
        fprintf(out, "peer           %s, libfabric %s\n", text_of(peer, "name"),
                text_of(peer, "libfabric"));
    if (json_is_integer(locked))
        fprintf(out, "locked memory  %lld KiB\n", json_integer_value(locked) / 1024);
    else
        fputs("locked memory  unlimited\n", out);
    if (for_media)
        fprintf(out, "TAI offset     %lld s\n",
                json_integer_value(json_object_get(host, "tai_offset")));
    json_object_foreach (json_object_get(report, "environment"), name, item)
        fprintf(out, "variable       %s=%s\n", name, json_string_value(item));
    json_array_foreach (json_object_get(report, "nics"), i, item)
        print_nic(item, out);
    json_array_foreach (json_object_get(host, "warnings"), i, item)
        fprintf(out, "warning        %s\n", json_string_value(item));
}

static bool is_plain(const json_t *result)
{
    return strcmp(text_of(result, "verdict"), "declined") == 0 || !*text_of(result, "detail");
}

static void print_remedy(const json_t *result, FILE *out)
{
    if (*text_of(result, "remedy"))
        fprintf(out, "      remedy: %s\n", text_of(result, "remedy"));
}

/* Lists the operations that have this result, if `first` is the first of them. */
static void print_result(json_t *operations, const json_t *first, FILE *out)
{
    const char *name, *separator = "";
    size_t count = 0;
    json_t *result;

    json_object_foreach (operations, name, result)
        if (json_equal(result, first) && count++ == 0 && result != first)
            return;
    fprintf(out, "    %s",
            strcmp(text_of(first, "verdict"), "ok") == 0 ? "remark" : text_of(first, "verdict"));
    json_object_foreach (operations, name, result) {
        if (count < TRIAL_OP_COUNT && json_equal(result, first)) {
            fprintf(out, "%s %s", separator, name);
            separator = ",";
        }
    }
    fprintf(out, ": %s\n", text_of(first, "detail"));
    print_remedy(first, out);
}

static void print_entry(const json_t *entry, FILE *out)
{
    json_t *operations = json_object_get(entry, "operations"), *result;
    const char *name, *separator = "    declined";
    size_t working = 0, broken = 0;

    json_object_foreach (operations, name, result) {
        working += strcmp(text_of(result, "verdict"), "ok") == 0;
        broken += report_is_fault(text_of(result, "verdict"));
    }
    fprintf(out, "%-22s %-12s %-12s %3zu %6zu\n", text_of(entry, "name"), text_of(entry, "domain"),
            text_of(entry, "endpoint"), working, broken);
    json_object_foreach (operations, name, result) {
        if (strcmp(text_of(result, "verdict"), "declined") == 0) {
            fprintf(out, "%s %s", separator, name);
            separator = ",";
        }
    }
    if (*separator == ',')
        fputc('\n', out);
    json_object_foreach (operations, name, result)
        if (!is_plain(result))
            print_result(operations, result, out);
}

static bool differ_alike(const json_t *a, const json_t *b)
{
    static const char *const keys[] = {"name", "domain", "endpoint", "verdict", "detail", "nodes"};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!json_equal(json_object_get(a, keys[i]), json_object_get(b, keys[i])))
            return false;
    return true;
}

/* Lists the operations that differ in this way, if `first` is the first of them. */
static void print_difference(const json_t *differences, const json_t *first, FILE *out)
{
    const json_t *item, *node;
    size_t i, count = 0;

    json_array_foreach (differences, i, item) {
        if (!differ_alike(item, first))
            continue;
        if (count == 0 && item != first)
            return;
        if (count++ == 0)
            fprintf(out, "%s %s %s differs:\n    %s", text_of(item, "name"),
                    text_of(item, "domain"), text_of(item, "endpoint"), text_of(item, "verdict"));
        fprintf(out, "%s %s", count > 1 ? "," : "", text_of(item, "operation"));
    }
    fprintf(out, "%s%s\n", *text_of(first, "detail") ? ": " : "", text_of(first, "detail"));
    json_array_foreach (json_object_get(first, "nodes"), i, node)
        fprintf(out, "      on %s (rank %lld), towards %s\n", text_of(node, "name"),
                json_integer_value(json_object_get(node, "rank")), text_of(node, "peer"));
    print_remedy(first, out);
}

static void print_differences(const json_t *report, FILE *out)
{
    const json_t *nodes = json_object_get(report, "nodes"), *item, *node;
    const json_t *differences = json_object_get(report, "differences");
    size_t i, count = 0;

    fputc('\n', out);
    json_array_foreach (nodes, i, node) {
        const json_t *library = json_object_get(node, "libfabric");
        if (*text_of(node, "failure") && ++count)
            fprintf(out, "%s (rank %zu) has no result: %s\n", text_of(node, "name"), i,
                    text_of(node, "failure"));
        else if (!json_equal(library, json_object_get(report, "libfabric")) && ++count)
            fprintf(out, "%s (rank %zu) has libfabric %s, %s\n", text_of(node, "name"), i,
                    text_of(library, "version"), text_of(library, "path"));
    }
    json_array_foreach (differences, i, item)
        print_difference(differences, item, out);
    if (count + json_array_size(differences) == 0)
        fprintf(out, "All %zu ranks agree.\n", json_array_size(nodes));
}

void report_print(const json_t *report, bool for_media, FILE *out)
{
    const json_t *entry;
    size_t i;

    /* In a job, it may be that no rank got as far as a result. */
    if (json_object_get(report, "libfabric")) {
        print_host(report, for_media, out);
        fprintf(out, "\n%-22s %-12s %-12s %3s %6s\n", "PROVIDER", "DOMAIN", "ENDPOINT", "OK",
                "BROKEN");
    }
    json_array_foreach (json_object_get(report, "providers"), i, entry)
        print_entry(entry, out);
    if (json_object_get(report, "nodes"))
        print_differences(report, out);
    if (!report_tried_anything(report))
        fputs("\nNothing could be tried, so this shows nothing about the fabric.\n", out);
}
