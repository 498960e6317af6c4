/*
 * The metrics are made from the status, so the two cannot disagree. The names that start with mxl_,
 * and the labels direction, domain, flow_id, format and media_type, are those of mxl-fabrics-proxy.
 */
#include "service/metrics.h"

#include <stdlib.h>

#include "base/json_fields.h"
#include "replicate/oper_status.h"

/* What a series is about: an entry of the status, and perhaps one of its links. */
struct metric_subject {
    const json_t *entry, *link;
};

enum metric_scope {
    FLOWS,
    LINKS,
    SOURCES,
    PULLERS,
    DOMAINS,
    REGISTRY,
};

struct metric {
    const char *name, *type;
    enum metric_scope scope;
    const char *member; /* of the subject, unless there is a function */
    double factor;
    double (*value)(struct metric_subject subject);
    const char *help;
};

static double number_of(const json_t *object, const char *member)
{
    const json_t *value = json_object_get(object, member);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

/* A link counts samples as its units, but this metric counts blocks of them. */
static double grains(struct metric_subject subject)
{
    static const char *const members[STORAGE_COUNT] = {
        [STORAGE_DISCRETE] = "units",
        [STORAGE_CONTINUOUS] = "transfers",
        [STORAGE_EVENTS] = "units",
    };
    char urn[64];

    snprintf(urn, sizeof urn, "urn:x-nmos:format:%s", text_of(subject.entry, "kind"));
    const struct flow_kind *kind = kind_by_urn(urn);
    return number_of(subject.link, members[kind ? kind->storage : STORAGE_DISCRETE]);
}

static double link_is_live(struct metric_subject subject)
{
    return strcmp(text_of(subject.link, "state"), state_name(STATE_LIVE)) == 0;
}

static double is_connected(struct metric_subject subject)
{
    return strcmp(text_of(subject.entry, "state"), state_name(STATE_CONNECTED)) == 0;
}

static double failed_receivers(struct metric_subject subject)
{
    const json_t *receiver;
    size_t i, count = 0;

    json_array_foreach (json_object_get(subject.entry, "receivers"), i, receiver)
        count += strcmp(text_of(receiver, "state"), state_name(STATE_FAILED)) == 0;
    return (double)count;
}

static double has_trouble(struct metric_subject subject)
{
    return *text_of(subject.entry, "trouble") != '\0';
}

/* clang-format off */
static const struct metric metrics[] = {
    {"mxl_grains_total", "counter", LINKS, NULL, 1, grains,
     "Whole grains, or blocks of samples, that crossed the link."},
    {"mxl_grains_lost", "counter", LINKS, "lost", 1, NULL,
     "Grains, or samples a channel, that never got across."},
    {"mxl_octets_total", "counter", LINKS, "bytes", 1, NULL,
     "Bytes of media that crossed the link."},
    {"weft_link_flagged_total", "counter", LINKS, "flagged", 1, NULL,
     "Grains delivered invalid, or samples delivered as silence."},
    {"weft_link_reconnects_total", "counter", LINKS, "reconnects", 1, NULL,
     "Connections after the first."},
    {"weft_link_live", "gauge", LINKS, NULL, 1, link_is_live,
     "1 if media crossed the link lately, whole and in time."},
    {"weft_link_path_skew_seconds", "gauge", LINKS, "skew_ms", 1e-3, NULL,
     "How far this path runs behind the quickest from the same source."},
    {"weft_link_lag_seconds", "gauge", LINKS, "lag_ms", 1e-3, NULL,
     "How old the newest media was when it crossed, by this host's clock."},
    {"weft_flow_lag_seconds", "gauge", FLOWS, "lag_ms", 1e-3, NULL,
     "How old the newest media was when it was committed, by this host's clock."},
    {"weft_flow_nominal_bytes_per_second", "gauge", FLOWS, "bits_per_second", 0.125, NULL,
     "The rate that the flow's format needs."},
    {"weft_flow_lost_total", "counter", FLOWS, "lost", 1, NULL,
     "Grains, or samples a channel, that reached the mirror by no path."},
    {"weft_flow_concealed_total", "counter", FLOWS, "concealed", 1, NULL,
     "Grains, or samples a channel, that the mirror made up during an outage."},
    {"weft_flow_ended_timestamp_seconds", "gauge", FLOWS, "ended_at", 1, NULL,
     "When the flow's writer ended, in Unix time."},
    {"weft_source_up", "gauge", SOURCES, NULL, 1, is_connected,
     "1 if the server answers."},
    {"weft_source_round_trip_seconds", "gauge", SOURCES, "round_trip_ms", 1e-3, NULL,
     "How long a request to the server takes."},
    {"weft_source_clock_skew_seconds", "gauge", SOURCES, "skew_ms", 1e-3, NULL,
     "How far the server's media clock is ahead of this host's."},
    {"weft_puller_clock_skew_seconds", "gauge", PULLERS, "skew_ms", 1e-3, NULL,
     "How far the puller's media clock is ahead of this host's."},
    {"weft_domain_trouble", "gauge", DOMAINS, NULL, 1, has_trouble,
     "1 if the server cannot list all the flows of the domain."},
    {"weft_nmos_registry_up", "gauge", REGISTRY, NULL, 1, is_connected,
     "1 if the NMOS registry answers."},
    {"weft_nmos_failed_receivers", "gauge", REGISTRY, NULL, 1, failed_receivers,
     "Local NMOS Receivers whose connection cannot be read from their Node."},
};
/* clang-format on */

struct metrics_output {
    FILE *file;
    json_t *written; /* the series so far; a puller that has just restarted would repeat one */
};

static void write_label(FILE *file, const char *name, const char *value)
{
    fprintf(file, "%s%s=\"", ftell(file) > 0 ? "," : "", name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n')
            fputc('\\', file);
        fputc(*value == '\n' ? 'n' : *value, file);
    }
    fputc('"', file);
}

static void write_labels(FILE *file, enum metric_scope scope, struct metric_subject subject)
{
    const json_t *entry = subject.entry;
    const json_t *first_link = json_array_get(json_object_get(entry, "links"), 0);

    if (scope == REGISTRY) {
        write_label(file, "peer", text_of(entry, "url"));
        return;
    }
    write_label(file, "domain", text_of(entry, "domain"));
    if (scope == DOMAINS)
        return;
    if (scope == SOURCES || scope == PULLERS) {
        write_label(file, "peer", text_of(entry, scope == SOURCES ? "url" : "name"));
        return;
    }
    write_label(file, "flow_id", text_of(entry, "id"));
    write_label(file, "label", text_of(entry, "label"));
    write_label(file, "format", text_of(entry, "kind"));
    write_label(file, "media_type", text_of(entry, "media_type"));
    if (scope == LINKS) {
        write_label(file, "direction", text_of(subject.link, "direction"));
        write_label(file, "peer", text_of(subject.link, "peer"));
        return;
    }
    write_label(file, "role", text_of(entry, "role"));
    if (strcmp(text_of(entry, "role"), "mirror") == 0)
        write_label(file, "peer", text_of(first_link, "peer"));
}

/* `key` names one more label, or is NULL. */
static void write_series(const struct metrics_output *out, const struct metric *metric,
                         struct metric_subject subject, const char *key, const char *text,
                         double value)
{
    char *labels = NULL;
    size_t size;
    FILE *file = isnan(value) ? NULL : open_memstream(&labels, &size);

    if (!file)
        return;
    write_labels(file, metric->scope, subject);
    if (key)
        write_label(file, key, text);
    if (fclose(file) == 0 && !json_object_get(out->written, labels)) {
        json_object_set_new(out->written, labels, json_true());
        fprintf(out->file, "%s{%s} %.15g\n", metric->name, labels, value);
    }
    free(labels);
}

static void write_value(const struct metrics_output *out, const struct metric *metric,
                        struct metric_subject subject)
{
    const double value =
        metric->value ? metric->value(subject)
                      : number_of(subject.link ? subject.link : subject.entry, metric->member);

    write_series(out, metric, subject, NULL, NULL, value * metric->factor);
}

static void write_states(const struct metrics_output *out, const struct metric *metric,
                         struct metric_subject subject)
{
    for (enum oper_state state = STATE_LIVE; state < STATE_CONNECTED; state++)
        write_series(out, metric, subject, "state", state_name(state),
                     strcmp(text_of(subject.entry, "state"), state_name(state)) == 0);
}

static void write_link_state(const struct metrics_output *out, const struct metric *metric,
                             struct metric_subject subject)
{
    write_series(out, metric, subject, "state", text_of(subject.link, "state"), 1);
}

/* Only what is degraded has a series, so that a healthy flow costs none for each cause. */
static void write_cause(const struct metrics_output *out, const struct metric *metric,
                        struct metric_subject subject)
{
    const char *cause = text_of(subject.link ? subject.link : subject.entry, "cause");

    if (*cause)
        write_series(out, metric, subject, "cause", cause, 1);
}

static void write_provider(const struct metrics_output *out, const struct metric *metric,
                           struct metric_subject subject)
{
    write_series(out, metric, subject, "provider", text_of(subject.link, "provider"), 1);
}

typedef void series_writer(const struct metrics_output *out, const struct metric *metric,
                           struct metric_subject subject);

/* The gauges whose meaning is in one more label. */
/* clang-format off */
static const struct {
    const char *name;
    enum metric_scope scope;
    series_writer *write;
    const char *help;
} labelled[] = {
    {"weft_flow_state", FLOWS, write_states, "1 for the state that the flow is in."},
    {"weft_flow_degraded", FLOWS, write_cause, "1, with the cause, while the flow is degraded."},
    {"weft_link_state", LINKS, write_link_state, "1, with the state that the link is in."},
    {"weft_link_degraded", LINKS, write_cause, "1, with the cause, while the link is degraded."},
    {"weft_link_info", LINKS, write_provider, "The provider that the link last used."},
};
/* clang-format on */

static void write_metric(const struct metrics_output *out, const json_t *status,
                         const struct metric *metric, series_writer *write)
{
    static const char *const lists[] = {"flows", "flows", "sources", "pullers", "domains"};
    const json_t *entry, *link;
    size_t i, j;

    json_object_clear(out->written);
    fprintf(out->file, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
            metric->type);
    if (metric->scope == REGISTRY) {
        if ((entry = json_object_get(status, "nmos")))
            write(out, metric, (struct metric_subject){entry, NULL});
        return;
    }
    json_array_foreach (json_object_get(status, lists[metric->scope]), i, entry) {
        if (metric->scope != LINKS) {
            write(out, metric, (struct metric_subject){entry, NULL});
            continue;
        }
        json_array_foreach (json_object_get(entry, "links"), j, link)
            write(out, metric, (struct metric_subject){entry, link});
    }
}

static void write_bandwidth(FILE *file, const json_t *status, const char *name, const char *member,
                            const char *help)
{
    const double bits = number_of(json_object_get(status, "bandwidth"), member);

    fprintf(file, "# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
    if (!isnan(bits))
        fprintf(file, "%s %.15g\n", name, bits / 8);
}

char *metrics_write(const json_t *status, size_t *size)
{
    char *text = NULL;
    const struct metrics_output out = {open_memstream(&text, size), json_object()};

    if (out.file) {
        fputs("# HELP weft_build_info The version of Weft.\n# TYPE weft_build_info gauge\n"
              "weft_build_info{version=\"" WEFT_VERSION "\"} 1\n",
              out.file);
        for (size_t i = 0; i < COUNT_OF(labelled); i++)
            write_metric(&out, status,
                         &(struct metric){.name = labelled[i].name,
                                          .type = "gauge",
                                          .scope = labelled[i].scope,
                                          .help = labelled[i].help},
                         labelled[i].write);
        for (size_t i = 0; i < COUNT_OF(metrics); i++)
            write_metric(&out, status, &metrics[i], write_value);
        write_bandwidth(out.file, status, "weft_booked_bytes_per_second", "booked_bits_per_second",
                        "The nominal rate of all that is pulled.");
        write_bandwidth(out.file, status, "weft_max_bytes_per_second", "max_bits_per_second",
                        "The limit on that rate.");
        fclose(out.file);
    }
    json_decref(out.written);
    return text;
}
