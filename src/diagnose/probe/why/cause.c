/* Puts into words why a call stopped a process. */
#include <errno.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json_fields.h"
#include "base/util.h"
#include "diagnose/hints/settings.h"
#include "diagnose/probe/discovery.h"
#include "diagnose/probe/why/program.h"

/* A list of providers that a user has set, and the variable that holds it. */
struct provider_list {
    const char *variable, *list;
};

static json_t *cause_new(const json_t *step, json_t *text)
{
    return json_pack("{s:s, s:o, s:[], s:i}", "call", text_of(step, "call"), "text", text,
                     "details", "certainty", CERTAINTY_FULL);
}

void cause_set_certainty(json_t *cause, enum certainty certainty)
{
    json_object_set_new(cause, "certainty", json_integer(certainty));
}

static void add_detail(json_t *cause, json_t *text)
{
    json_array_append_new(json_object_get(cause, "details"), text);
}

/* libfabric's numbers below FI_ERRNO_OFFSET are errno's. This process has no fi_strerror. */
static const char *error_text(const json_t *step)
{
    static const char *const own[] = {
        "FI_EOTHER", "FI_ETOOSMALL", "FI_EOPBADSTATE", "FI_EAVAIL", "FI_EBADFLAGS",
        "FI_ENOEQ",  "FI_EDOMAIN",   "FI_ENOCQ",       "FI_ECRC",   "FI_ETRUNC",
        "FI_ENOKEY", "FI_ENOAV",     "FI_EOVERRUN",    "FI_ENORX",
    };
    const uint64_t error = count_in(step, "status");

    return error - FI_ERRNO_OFFSET < COUNT_OF(own) ? own[error - FI_ERRNO_OFFSET]
                                                   : strerror((int)error);
}

static struct provider_list first_set(const json_t *step, const char *const *variables)
{
    for (; *variables; variables++) {
        const char *list = step_setting(step, *variables);
        if (list && *list)
            return (struct provider_list){*variables, list};
    }
    return (struct provider_list){0};
}

static bool is_listed(const char *provider, const char *list)
{
    char names[1024], *rest;

    text_copy(names, sizeof names, list);
    for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        if (discovery_matches(provider, name))
            return true;
    return false;
}

static bool is_utility(const json_t *provider)
{
    return strncmp(text_of(provider, "name"), "ofi_", 4) == 0;
}

/* The lower, the likelier that this provider is the one that the user expected to get. */
static size_t distance(const json_t *provider, const char *selected)
{
    enum {
        STEP = 4096 /* more than changes can add up to */
    };
    const size_t changes = json_array_size(json_object_get(provider, "changes"));
    const size_t kind = flag_of(provider, "eligible")                              ? 0
                        : flag_of(provider, "eligible_unless_hidden") && !selected ? 1
                        : changes                                                  ? 2
                        : strcmp(text_of(provider, "absence"), "plugin") == 0      ? 3
                                                                                   : 4;

    return (selected && !is_listed(text_of(provider, "name"), selected) ? 5 * STEP : 0) +
           kind * STEP + 2 * changes + is_utility(provider);
}

static const json_t *nearest(const json_t *call, const char *selected)
{
    const json_t *best = NULL, *provider;
    size_t i;

    json_array_foreach (json_object_get(call, "providers"), i, provider)
        if (!best || distance(provider, selected) < distance(best, selected))
            best = provider;
    return best;
}

/* Returns the texts of an array, joined by `separator`, as a JSON string. */
static json_t *joined(const json_t *texts, const char *separator)
{
    json_t *all = json_string("");
    const json_t *text;
    size_t i;

    json_array_foreach (texts, i, text) {
        json_t *longer = json_sprintf("%s%s%s", json_string_value(all), i ? separator : "",
                                      json_string_value(text));
        json_decref(all);
        all = longer;
    }
    return all;
}

/* Leads with one provider's explanation, and names the others that are worth a look. */
static json_t *cause_from(const json_t *step, const json_t *call, const json_t *first,
                          struct provider_list selection)
{
    json_t *lines = why_lines(first), *text = joined(lines, "; ");
    json_t *cause =
        cause_new(step, selection.variable ? json_sprintf("%s (%s=%s)", json_string_value(text),
                                                          selection.variable, selection.list)
                                           : json_incref(text));
    const json_t *other;
    size_t i;

    json_decref(text);
    json_decref(lines);
    json_array_foreach (json_object_get(call, "providers"), i, other) {
        const bool matters = !json_object_get(other, "absence") ||
                             strcmp(text_of(other, "absence"), "plugin") == 0 ||
                             (flag_of(other, "eligible_unless_hidden") && !is_utility(other));
        if (other == first || !matters)
            continue;
        lines = why_lines(other);
        add_detail(cause, joined(lines, "; "));
        json_decref(lines);
    }
    return cause;
}

static void note_other_host(json_t *cause, const json_t *step)
{
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof host - 1);
    if (strcmp(host, text_of(step, "host")) != 0)
        add_detail(cause,
                   json_sprintf("this was worked out on %s; to do so on the rank's own node, "
                                "put weft why after the launcher",
                                host));
}

static void blame_exclusion(json_t *cause, struct provider_list filter, const json_t *offers)
{
    json_object_set_new(cause, "text",
                        json_sprintf("%s=%s leaves only %s, and %s", filter.variable, filter.list,
                                     json_string_value(json_array_get(offers, 0)),
                                     text_of(cause, "text")));
}

json_t *cause_of_no_offer(const struct replayer *replayer, const json_t *step,
                          const json_t *picked_from, json_t *calls)
{
    const struct provider_list filter = first_set(step, settings_filters);
    const json_t *offers = json_object_get(picked_from, "offer");
    const bool excludes = filter.list && *filter.list == '^',
               names = json_object_get(step, "provider");
    json_t *call = replay(replayer, step, NULL), *cause;

    /* A provider that the program names of its own accord is not the filter's choice. */
    const struct provider_list chosen =
        excludes || (names && !picked_from) ? (struct provider_list){0} : filter;
    const json_t *first = nearest(call, names ? NULL : chosen.list);
    if (!first || flag_of(first, "eligible")) {
        cause = cause_new(step, json_sprintf("fi_getinfo fails: %s", error_text(step)));
        add_detail(cause, json_string(first  ? "the same call succeeds when it is repeated"
                                      : call ? "this libfabric finds no provider at all"
                                             : "the call could not be repeated"));
    } else {
        cause = cause_from(step, call, first, chosen);
    }
    if (excludes && json_array_size(offers) == 1)
        blame_exclusion(cause, filter, offers);
    /* Those that ask for device memory usually ask again without. */
    if (strtoull(text_of(step, "caps"), NULL, 10) & FI_HMEM)
        cause_set_certainty(cause, CERTAINTY_WEAK);
    note_other_host(cause, step);
    json_array_append_new(calls, call);
    return cause;
}

/* Open MPI filters what fi_getinfo returns by lists of its own, under any of these names. */
static struct provider_list open_mpi_list(const json_t *step, bool includes)
{
    static const char *const names[2][4] = {
        {"OMPI_MCA_mtl_ofi_provider_exclude", "OMPI_MCA_btl_ofi_provider_exclude",
         "OMPI_MCA_opal_common_ofi_provider_exclude"},
        {"OMPI_MCA_mtl_ofi_provider_include", "OMPI_MCA_btl_ofi_provider_include",
         "OMPI_MCA_opal_common_ofi_provider_include"},
    };
    return first_set(step, names[includes]);
}

static json_t *cause_of_include(const struct replayer *replayer, const json_t *step,
                                struct provider_list include, json_t *calls)
{
    char name[HINT_TEXT_LIMIT];

    text_copy(name, MIN(sizeof name, strcspn(include.list, ",") + 1), include.list);
    json_t *call = replay(replayer, step, name);
    const json_t *first = nearest(call, NULL);
    json_t *cause = NULL;

    /* Open MPI compares the starts of names, so "ofi_rxm" does not take tcp;ofi_rxm. */
    if (first && !flag_of(first, "eligible"))
        cause = cause_from(step, call, first, include);
    else if (first && strncasecmp(text_of(first, "name"), name, strlen(name)) != 0)
        cause =
            cause_new(step, json_sprintf("%s=%s does not match %s, which is the provider's "
                                         "full name for these hints",
                                         include.variable, include.list, text_of(first, "name")));
    if (cause)
        note_other_host(cause, step);
    json_array_append_new(calls, call);
    return cause;
}

static json_t *describe_refusal(const json_t *step, const char *offered)
{
    const struct provider_list exclude = open_mpi_list(step, false);

    if (!json_object_get(step, "open_mpi") || open_mpi_list(step, true).list)
        return json_sprintf("the program took none of %s, which fi_getinfo offered", offered);
    if (exclude.list)
        return json_sprintf("Open MPI took none of %s (%s=%s)", offered, exclude.variable,
                            exclude.list);
    return json_sprintf("Open MPI took none of %s; unless its opal_common_ofi_provider_include "
                        "names them, it leaves out shm, sockets, tcp, udp, usnic and net",
                        offered);
}

json_t *cause_of_no_choice(const struct replayer *replayer, const json_t *step, json_t *calls)
{
    const struct provider_list include = open_mpi_list(step, true),
                               filter = first_set(step, settings_filters);
    json_t *offers = joined(json_object_get(step, "offer"), ", ");
    json_t *cause = include.list ? cause_of_include(replayer, step, include, calls) : NULL;
    const char *offered = json_string_value(offers);

    if (cause) {
        add_detail(cause, json_sprintf("fi_getinfo offered %s", offered));
    } else {
        cause = cause_new(step, describe_refusal(step, offered));
        cause_set_certainty(cause, CERTAINTY_WEAK);
    }
    if (filter.list)
        add_detail(cause,
                   json_sprintf("%s=%s limits what is offered", filter.variable, filter.list));
    json_decref(offers);
    return cause;
}

static const char *remedy_of(const json_t *step)
{
    const uint64_t error = count_in(step, "status");

    if (step_is(step, "fi_mr_reg") && (error == ENOMEM || error == EPERM))
        return "check the limit on locked memory (ulimit -l) that the ranks get";
    if (error == EMFILE)
        return "raise the limit on open files (ulimit -n)";
    if (error == ENOSPC && discovery_matches(text_of(step, "provider"), "shm"))
        return "make room in /dev/shm";
    if (step_is(step, "fi_av_insert"))
        return "check that all ranks have the same provider and kind of address";
    return NULL;
}

/* Such as "fi_enable fails on tcp, domain lo: Address already in use (FI_TCP_IFACE=lo)". */
static json_t *describe_failure(const json_t *step, const json_t *getinfo)
{
    const char *provider = text_of(step, "provider"), *domain = text_of(step, "domain");
    char *text = NULL;
    const json_t *item;
    size_t i, size, settings = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    fprintf(out, "%s %s", text_of(step, "call"), step_failed(step) ? "fails" : "never returned");
    if (*provider)
        fprintf(out, " on %s", provider);
    if (*domain)
        fprintf(out, ", domain %s", domain);
    if (step_failed(step))
        fprintf(out, ": %s", error_text(step));
    json_array_foreach (json_object_get(getinfo, "setting"), i, item)
        if (settings_concerns(json_string_value(item), provider))
            fprintf(out, "%s%s", settings++ ? ", " : " (", json_string_value(item));
    fputs(settings ? ")" : "", out);
    fclose(out);
    json_t *result = json_string(text);
    free(text);
    return result;
}

json_t *cause_of_failure(const json_t *step, const json_t *getinfo)
{
    json_t *cause = cause_new(step, describe_failure(step, getinfo));
    const json_t *item;
    size_t i;

    if (!step_failed(step)) {
        cause_set_certainty(cause, CERTAINTY_STALLED);
        add_detail(cause, json_string("the process crashed or hung there, or the launcher killed "
                                      "it because another rank had failed"));
    }
    json_array_foreach (json_object_get(step, "warning"), i, item)
        add_detail(cause, json_sprintf("libfabric warns: %s", json_string_value(item)));
    if (remedy_of(step))
        add_detail(cause, json_string(remedy_of(step)));
    return cause;
}
