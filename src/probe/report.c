/* Builds a report: the host, the verdicts, and a remedy for each fault. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/timex.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/text.h"
#include "probe/probe.h"

enum {
    AMPLE_LOCKED_MEMORY = 64 << 20
};

static json_t *printable(const char *text)
{
    char safe[PATH_MAX];

    return json_string(text_printable(safe, sizeof safe, text));
}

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
    if (clock.tai == 0)
        json_array_append_new(
            warnings,
            json_string("the kernel has no TAI offset, so media indices differ by 37 s from those "
                        "of hosts that have: set it with chrony's leapsectz, or with PTP"));
    return json_pack("{s:o, s:o, s:i, s:o}", "name", printable(host.nodename), "locked_memory",
                     locked.rlim_cur == RLIM_INFINITY ? json_null()
                                                      : json_integer((json_int_t)locked.rlim_cur),
                     "tai_offset", clock.tai, "warnings", warnings);
}

json_t *report_new(const struct ofi_library *ofi)
{
    char path[PATH_MAX];

    return json_pack("{s:{s:o, s:o}, s:o, s:[]}", "libfabric", "version",
                     json_sprintf("%u.%u", FI_MAJOR(ofi->version), FI_MINOR(ofi->version)), "path",
                     printable(realpath(ofi->path, path) ? path : ofi->path), "host",
                     describe_host(), "providers");
}

bool report_is_fault(const char *verdict)
{
    return strcmp(verdict, "ok") != 0 && strcmp(verdict, "declined") != 0 &&
           strcmp(verdict, "untested") != 0;
}

static const char *remedy_for_missing_data(const struct ofi_library *ofi, const char *provider,
                                           enum trial_op op)
{
    if (strcmp(provider, "cxi") != 0)
        return "start the program with 'weft run --', which emulates it";
    if (op == TRIAL_WRITEMSG)
        return "start the program with 'weft run --', which emulates it; cxi lacks it up to "
               "libfabric 2.6 at least";
    if (ofi->version < FI_VERSION(2, 5))
        return "use libfabric 2.5.0 or later with FI_CXI_ENABLE_WRITEDATA=1, or start the program "
               "with 'weft run --', which emulates it";
    return "set FI_CXI_ENABLE_WRITEDATA=1 and accept FI_MR_PROV_KEY, or start the program with "
           "'weft run --', which emulates it";
}

static const char *remedy(const struct ofi_library *ofi, const char *provider, enum trial_op op,
                          const struct trial_outcome *outcome)
{
    if (TRIAL_BIT(op) & TRIAL_DATA_WRITES &&
        (outcome->verdict == VERDICT_UNIMPLEMENTED || outcome->data_dropped))
        return remedy_for_missing_data(ofi, provider, op);
    if (op == TRIAL_READ_ONLY && strstr(outcome->detail, "fi_mr_reg") &&
        strstr(outcome->detail, "(-14)"))
        return "set FI_MR_CACHE_MAX_COUNT=0; if the kernel still refuses, register a shared "
               "writable mapping";
    if (strstr(outcome->detail, "fi_mr_reg"))
        return "raise the limit on locked memory (ulimit -l)";
    if (op == TRIAL_SREAD || op == TRIAL_WAIT_FD)
        return "poll with fi_cq_read instead of sleeping";
    if (strstr(outcome->detail, "completion lacks"))
        return "do not rely on that flag with this provider, or try a later libfabric with "
               "--libfabric";
    if (strstr(provider, "ofi_mrail") && op <= TRIAL_SENDDATA)
        return "use small tagged messages";
    if (outcome->verdict == VERDICT_HUNG)
        return "check the firewall and routes of this domain; on a busy host, raise --timeout";
    return "leave the provider out with FI_PROVIDER, or try another libfabric with --libfabric; "
           "FI_LOG_LEVEL=warn shows its messages";
}

void report_add(json_t *report, const struct probe *probe, const struct trial_subject *subject,
                const struct trial_outcome *outcomes)
{
    json_t *operations = json_object();

    for (enum trial_op op = 0; op < TRIAL_OP_COUNT; op++) {
        if (!(probe->ops & TRIAL_BIT(op)))
            continue;
        const char *verdict = trial_verdict_name(outcomes[op].verdict);
        const char *cure = report_is_fault(verdict)
                               ? remedy(probe->ofi, subject->provider, op, &outcomes[op])
                               : NULL;
        json_object_set_new(operations, trial_op_name(op),
                            json_pack("{s:s, s:o, s:s*}", "verdict", verdict, "detail",
                                      printable(outcomes[op].detail), "remedy", cure));
    }
    json_array_append_new(json_object_get(report, "providers"),
                          json_pack("{s:o, s:o, s:s, s:o}", "name", printable(subject->provider),
                                    "domain", printable(subject->domain), "endpoint",
                                    survey_type_name(subject->type), "operations", operations));
}

void report_add_same(json_t *report, const struct probe *probe, const struct trial_subject *subject,
                     const struct trial_outcome *outcome)
{
    struct trial_outcome outcomes[TRIAL_OP_COUNT];

    for (size_t i = 0; i < TRIAL_OP_COUNT; i++)
        outcomes[i] = *outcome;
    report_add(report, probe, subject, outcomes);
}

static bool operation_passes(const json_t *report, const char *name, bool required)
{
    const json_t *item;
    size_t i, working = 0;

    json_array_foreach (json_object_get(report, "providers"), i, item) {
        const json_t *result = json_object_get(json_object_get(item, "operations"), name);
        if (result && report_is_fault(text_at(result, "verdict")))
            return FAIL(false, "%s is broken on %s", name, text_at(item, "name"));
        working += strcmp(text_at(result, "verdict"), "ok") == 0;
    }
    json_array_foreach (json_object_get(report, "differences"), i, item) {
        const char *verdict = text_at(item, "verdict");
        if (strcmp(text_at(item, "operation"), name) == 0 &&
            (required ? strcmp(verdict, "ok") != 0 : report_is_fault(verdict)))
            return FAIL(false, "%s does not work on %s of some nodes", name, text_at(item, "name"));
    }
    return working > 0 || !required || FAIL(false, "%s is required, and works nowhere", name);
}

bool report_passes(const json_t *report, uint32_t required)
{
    const json_t *node;
    size_t rank;

    json_array_foreach (json_object_get(report, "nodes"), rank, node)
        if (*text_at(node, "failure"))
            return FAIL(false, "rank %zu has no result: %s", rank, text_at(node, "failure"));
    for (enum trial_op op = 0; op < TRIAL_OP_COUNT; op++)
        if ((!required || required & TRIAL_BIT(op)) &&
            !operation_passes(report, trial_op_name(op), required))
            return false;
    return true;
}

struct trial_setup probe_setup(const struct probe *probe)
{
    const struct ofi_library *ofi = probe->ofi;

    return (struct trial_setup){ofi->getinfo, ofi->dupinfo, ofi->fabric,       ofi->strerror,
                                ofi->version, ofi->api,     probe->patience_ns};
}

bool probe_selects(const struct probe *probe, const struct offer *offer)
{
    return (!probe->domain || strcmp(probe->domain, offer->subject.domain) == 0) &&
           (!probe->type || probe->type == offer->subject.type);
}

json_t *probe_here(const struct probe *probe)
{
    const struct trial_setup setup = probe_setup(probe);
    struct trial_outcome outcomes[TRIAL_OP_COUNT];
    json_t *report = report_new(probe->ofi);

    for (size_t i = 0; i < probe->survey->count; i++) {
        const struct offer *offer = &probe->survey->offers[i];
        if (!probe_selects(probe, offer))
            continue;
        if (offer->absence.verdict != VERDICT_OK) {
            report_add_same(report, probe, &offer->subject, &offer->absence);
            continue;
        }
        if (probe->progress)
            probe->progress(&offer->subject);
        if (!trial_run_here(&setup, &offer->subject, probe->ops, outcomes)) {
            json_decref(report);
            return NULL;
        }
        report_add(report, probe, &offer->subject, outcomes);
    }
    return report;
}
