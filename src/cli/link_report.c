/* Formats a link's status as text or JSON. Every figure comes from the library's counters. */
#include "cli/link_report.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_fields.h"
#include "client/flow.h"

/* During an outage, each retry may fail for a new reason. Print at most one in this time. */
#define NEW_REASON_EVERY_NS (5 * NS_PER_S)

void link_report_start(struct link_report *report, const struct link_flags *flags, size_t target,
                       size_t count)
{
    const uint64_t usual = (flags->json || isatty(STDERR_FILENO) ? 1 : 10) * NS_PER_S;

    *report = (struct link_report){
        .target = target,
        .json = flags->json,
        .shows_skew = flags->transport.paths != NULL,
        .interval_ns = flags->has_interval ? flags->interval_ns : usual,
        .counted_at = clock_now_ns(),
    };
    if (count > 1)
        snprintf(report->prefix, sizeof report->prefix, "target %zu: ", target + 1);
}

json_t *link_status_json(const weft_link_status *status)
{
    return json_pack(
        "{ss so? so so so so sI sI sI sI sI sI sI sI so? sf sb sb sf}", "state",
        weft_link_state_name(status->state), "path",
        status->path ? json_string(weft_link_path_name(status->path)) : NULL, "provider",
        text_json(status->provider), "peer", text_json(status->peer), "reason",
        text_json(status->reason), "choice", text_json(status->choice), "transfers",
        (json_int_t)status->transfers, "bytes", (json_int_t)status->bytes, "units",
        (json_int_t)status->units, "lost", (json_int_t)status->lost, "flagged",
        (json_int_t)status->flagged, "reconnects", (json_int_t)status->reconnects, "new_runs",
        (json_int_t)status->new_runs, "behind", (json_int_t)status->lag, "last_index",
        status->transfers ? json_integer((json_int_t)status->last_index) : NULL, "idle_s",
        (double)status->idle_ns / (double)NS_PER_S, "direct", status->direct, "encrypted",
        status->encrypted, "round_trip_ms", (double)status->round_trip_ns / (double)NS_PER_MS);
}

/* Takes over `extra`, which may be NULL. */
static void print_event(const struct link_report *report, const char *event,
                        const struct flow_info *info, const weft_link_status *status, json_t *extra)
{
    json_t *line = json_pack("{ss ss ss sI}", "event", event, "id", info->id, "unit",
                             flow_index_name(info), "target", (json_int_t)report->target + 1);

    json_object_update_new(line, link_status_json(status));
    json_object_update_new(line, json_pack("{sb sf}", "standby", status->standby, "skew_ms",
                                           (double)status->skew_ns / (double)NS_PER_MS));
    json_object_update_new(line, extra);
    cli_print_json(line);
}

static bool stands_by(const weft_link_status *status)
{
    return status->state == WEFT_LINK_CONNECTED && status->standby;
}

static void print_state(const struct link_report *report, const weft_link_status *status)
{
    const char *state = weft_link_state_name(status->state);

    if (stands_by(status))
        cli_note("%sstandby, on %s: another path carries the flow", report->prefix,
                 status->provider);
    else if (status->state == WEFT_LINK_CONNECTED && !*status->reason)
        cli_note("%s%s%s%s, on %s, by %s%s%s", report->prefix, state, *status->peer ? " to " : "",
                 status->peer, status->provider, weft_link_path_name(status->path),
                 *status->choice ? ": " : "", status->choice);
    else
        cli_note("%s%s%s%s", report->prefix, state, *status->reason ? ": " : "", status->reason);
}

static bool state_has_changed(const struct link_report *report, const weft_link_status *status,
                              uint64_t now)
{
    const weft_link_status *shown = &report->shown;

    if (report->shown_at == 0 || status->state != shown->state ||
        stands_by(status) != stands_by(shown) || status->reconnects != shown->reconnects)
        return true;
    return *status->reason && strcmp(status->reason, shown->reason) != 0 &&
           (!*shown->reason || now - report->shown_at >= NEW_REASON_EVERY_NS);
}

static void print_figures(struct link_report *report, const struct flow_info *info,
                          const weft_link_status *status, double seconds)
{
    const weft_link_status *before = &report->counted;
    const double rate = (double)(status->units - before->units) / seconds;
    const double megabits = (double)(status->bytes - before->bytes) * 8e-6 / seconds;
    const double lag_ms = flow_lag_ms(info, status->last_index);
    const bool idle = status->transfers == before->transfers;
    char skew[32] = "";

    if (report->shows_skew)
        snprintf(skew, sizeof skew, ", skew %.1f ms", (double)status->skew_ns / (double)NS_PER_MS);
    if (report->json)
        print_event(report, "figures", info, status,
                    json_pack("{sf sf so?}", "units_per_s", rate, "mbit_per_s", megabits, "lag_ms",
                              status->transfers ? json_real(lag_ms) : NULL));
    else if (!idle && flow_has_events(info))
        cli_note("%s%.1f events/s, %.1f Mbit/s, %" PRIu64 " behind, %" PRIu64 " lost",
                 report->prefix, rate, megabits, status->lag, status->lost);
    else if (!idle)
        cli_note("%s%.1f %ss/s, %.1f Mbit/s, lag %.1f ms, %" PRIu64 " behind, %" PRIu64
                 " lost, %" PRIu64 " flagged%s",
                 report->prefix, rate, flow_index_name(info), megabits, lag_ms, status->lag,
                 status->lost, status->flagged, skew);
    else if (!stands_by(status) && (!report->was_idle || status->lost != before->lost))
        cli_note("%s%s, with no media for %.0f s; %" PRIu64 " lost", report->prefix,
                 weft_link_state_name(status->state), (double)status->idle_ns / (double)NS_PER_S,
                 status->lost);
    report->was_idle = idle;
}

void link_report_update(struct link_report *report, const struct flow_info *info,
                        const weft_link_status *status)
{
    const uint64_t now = clock_now_ns();

    if (state_has_changed(report, status, now)) {
        if (report->json)
            print_event(report, "state", info, status, NULL);
        else
            print_state(report, status);
        report->shown = *status;
        report->shown_at = now;
    }
    if (report->interval_ns == 0 || now - report->counted_at < report->interval_ns)
        return;
    print_figures(report, info, status, (double)(now - report->counted_at) / (double)NS_PER_S);
    report->counted = *status;
    report->counted_at = now;
}

void link_report_end(const struct link_report *report, const struct flow_info *info,
                     const weft_link_status *status)
{
    if (report->json)
        print_event(report, "end", info, status, NULL);
    else
        cli_note("%sin all: %" PRIu64 " %ss, %.1f MB, %" PRIu64 " lost, %" PRIu64
                 " flagged, %" PRIu64 " reconnects",
                 report->prefix, status->units, flow_index_name(info), (double)status->bytes / 1e6,
                 status->lost, status->flagged, status->reconnects);
}

void link_report_totals(const struct link_flags *flags, const struct flow_info *info,
                        const weft_link_status *totals)
{
    if (flags->json)
        cli_print_json(json_pack("{ss ss ss sI sI sI}", "event", "totals", "id", info->id, "unit",
                                 flow_index_name(info), "units", (json_int_t)totals->units, "lost",
                                 (json_int_t)totals->lost, "flagged", (json_int_t)totals->flagged));
    else
        cli_note("by all paths: %" PRIu64 " %ss, %" PRIu64 " lost, %" PRIu64 " flagged",
                 totals->units, flow_index_name(info), totals->lost, totals->flagged);
}

void link_print_choice(const weft_link_status *link)
{
    printf("Provider %s%s, video by %s%s%s\n\n", link->provider, link->direct ? " (direct)" : "",
           weft_link_path_name(link->path), *link->choice ? ": " : "", link->choice);
}
