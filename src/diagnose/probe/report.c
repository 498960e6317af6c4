#include "diagnose/probe/report.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/timex.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "diagnose/hints/settings.h"
#include "diagnose/probe/discovery.h"

enum {
    AMPLE_LOCKED_MEMORY = 64 << 20
};

static json_t *describe_host(void)
{
    struct utsname host = {0};
    struct rlimit locked = {0};
    struct timex clock = {0};
    json_t *warnings = json_array();

    uname(&host);
    getrlimit(RLIMIT_MEMLOCK, &locked);
    adjtimex(&clock);
    if (locked.rlim_cur < AMPLE_LOCKED_MEMORY)
        json_array_append_new(
            warnings, json_string("RDMA providers cannot register more than the limit on locked "
                                  "memory: raise it with ulimit -l, or in limits.conf"));
    return json_pack("{s:o, s:o, s:o, s:i, s:o}", "name", text_json(host.nodename), "kernel",
                     text_json(host.release), "locked_memory",
                     locked.rlim_cur == RLIM_INFINITY ? json_null()
                                                      : json_integer((json_int_t)locked.rlim_cur),
                     "tai_offset", clock.tai, "warnings", warnings);
}

void report_warn_of_tai(json_t *report)
{
    json_t *host = json_object_get(report, "host");

    if (json_integer_value(json_object_get(host, "tai_offset")) == 0)
        json_array_append_new(
            json_object_get(host, "warnings"),
            json_string("the kernel has no TAI offset, so media indices differ by 37 s from those "
                        "of hosts that have: set it with chrony's leapsectz, or with PTP"));
}

static json_t *describe_environment(void)
{
    json_t *variables = json_object();
    char name[256];

    for (char **variable = environ; *variable; variable++) {
        const char *equals = strchr(*variable, '=');
        if (equals && settings_is_libfabrics(*variable))
            json_object_set_new(
                variables,
                text_printable(name, MIN(sizeof name, (size_t)(equals - *variable) + 1), *variable),
                text_json(equals + 1));
    }
    return variables;
}

json_t *report_library(const struct ofi_library *ofi)
{
    char path[PATH_MAX], full_version[64] = "";

    if (ofi->tostr_r)
        ofi->tostr_r(full_version, sizeof full_version, &ofi->version, FI_TYPE_VERSION);
    return json_pack("{s:o, s:o, s:o}", "version",
                     json_sprintf("%u.%u", FI_MAJOR(ofi->version), FI_MINOR(ofi->version)),
                     "full_version", text_json(full_version), "path",
                     text_json(realpath(ofi->path, path) ? path : ofi->path));
}

json_t *report_new(const struct ofi_library *ofi)
{
    char date[32];
    struct tm now;

    strftime(date, sizeof date, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &now));
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:[]}", "date", date, "weft", WEFT_VERSION,
                     "libfabric", report_library(ofi), "host", describe_host(), "environment",
                     describe_environment(), "providers");
}

bool report_is_fault(const char *verdict)
{
    return strcmp(verdict, "ok") != 0 && strcmp(verdict, "declined") != 0 &&
           strcmp(verdict, "untested") != 0;
}

void report_add(json_t *report, const struct ofi_library *ofi, const struct trial_subject *subject,
                uint32_t ops, const struct trial_outcome *outcomes)
{
    json_t *operations = json_object();

    for (enum trial_op op = 0; op < TRIAL_OP_COUNT; op++) {
        if (!(ops & TRIAL_BIT(op)))
            continue;
        const char *verdict = trial_verdict_name(outcomes[op].verdict);
        const char *remedy =
            report_is_fault(verdict) ? remedy_for(ofi, subject->provider, op, &outcomes[op]) : NULL;
        json_object_set_new(operations, trial_op_name(op),
                            json_pack("{s:s, s:o, s:s*}", "verdict", verdict, "detail",
                                      text_json(outcomes[op].detail), "remedy", remedy));
    }
    json_array_append_new(json_object_get(report, "providers"),
                          json_pack("{s:o, s:o, s:s, s:o}", "name", text_json(subject->provider),
                                    "domain", text_json(subject->domain), "endpoint",
                                    discovery_type_name(subject->type), "operations", operations));
}

void report_add_same(json_t *report, const struct ofi_library *ofi,
                     const struct trial_subject *subject, uint32_t ops,
                     const struct trial_outcome *outcome)
{
    struct trial_outcome outcomes[TRIAL_OP_COUNT];

    for (size_t i = 0; i < TRIAL_OP_COUNT; i++)
        outcomes[i] = *outcome;
    report_add(report, ofi, subject, ops, outcomes);
}

const json_t *report_find(const json_t *report, const char *provider, const char *domain,
                          const char *endpoint)
{
    const json_t *entry;
    size_t i;

    json_array_foreach (json_object_get(report, "providers"), i, entry)
        if (strcmp(text_of(entry, "name"), provider) == 0 &&
            strcmp(text_of(entry, "domain"), domain) == 0 &&
            strcmp(text_of(entry, "endpoint"), endpoint) == 0)
            return entry;
    return NULL;
}

static bool operation_passes(const json_t *report, const char *name, bool required)
{
    const json_t *item;
    size_t i, working = 0;

    json_array_foreach (json_object_get(report, "providers"), i, item) {
        const json_t *result = json_object_get(json_object_get(item, "operations"), name);
        if (result && report_is_fault(text_of(result, "verdict")))
            return FAIL(false, "%s is broken on %s%s%s", name, text_of(item, "name"),
                        *text_of(item, "domain") ? ", domain " : "", text_of(item, "domain"));
        working += strcmp(text_of(result, "verdict"), "ok") == 0;
    }
    json_array_foreach (json_object_get(report, "differences"), i, item) {
        const char *verdict = text_of(item, "verdict");
        const json_t *nodes = json_object_get(item, "nodes");
        if (strcmp(text_of(item, "operation"), name) == 0 &&
            (required ? strcmp(verdict, "ok") != 0 : report_is_fault(verdict)))
            return FAIL(false, "%s does not work on %s, domain %s, of %s%s", name,
                        text_of(item, "name"), text_of(item, "domain"),
                        text_of(json_array_get(nodes, 0), "name"),
                        json_array_size(nodes) > 1 ? " and other ranks" : "");
    }
    return working > 0 || !required || FAIL(false, "%s is required, and works nowhere", name);
}

static bool was_tried(const json_t *result)
{
    return strcmp(text_of(result, "verdict"), "untested") != 0 &&
           strcmp(text_of(result, "verdict"), "declined") != 0;
}

bool report_tried_anything(const json_t *report)
{
    const json_t *item, *result;
    const char *operation;
    size_t i;

    json_array_foreach (json_object_get(report, "providers"), i, item)
        json_object_foreach (json_object_get(item, "operations"), operation, result)
            if (was_tried(result))
                return true;
    json_array_foreach (json_object_get(report, "differences"), i, item)
        if (was_tried(item))
            return true;
    return false;
}

bool report_passes(const json_t *report, uint32_t required)
{
    const json_t *node;
    size_t rank;

    json_array_foreach (json_object_get(report, "nodes"), rank, node)
        if (*text_of(node, "failure"))
            return FAIL(false, "rank %zu has no result: %s", rank, text_of(node, "failure"));
    for (enum trial_op op = 0; op < TRIAL_OP_COUNT; op++)
        if ((!required || required & TRIAL_BIT(op)) &&
            !operation_passes(report, trial_op_name(op), required))
            return false;
    return true;
}
