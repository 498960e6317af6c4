#include "fabrics/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "fabrics/link_status.h"

/* How long after the latest loss the status says that the history is too short. */
#define ADVICE_LASTS (15 * NS_PER_S)

const char *weft_link_state_name(weft_link_state state)
{
    static const char *const names[] = {"listening", "connecting", "connected", "stalled",
                                        "refused"};

    return (size_t)state < COUNT_OF(names) ? names[state] : "unknown";
}

const char *weft_link_path_name(weft_link_path path)
{
    static const char *const names[] = {"none", "remote write", "send and receive", "SDK protocol"};

    return (size_t)path < COUNT_OF(names) ? names[path] : "unknown";
}

void report_init(struct report *report, const char *role, const struct weft_ring_shape *shape,
                 weft_link_state state, uint64_t now)
{
    *report = (struct report){
        .status.state = state, .active_at = now, .history_ns = ring_duration_ns(shape)};
    snprintf(report->name, sizeof report->name, "%s of flow %02x%02x%02x%02x", role, shape->id[0],
             shape->id[1], shape->id[2], shape->id[3]);
}

void report_connected(struct report *report, weft_link_path path, const struct link_params *params)
{
    weft_link_status *status = &report->status;

    status->state = WEFT_LINK_CONNECTED;
    status->path = path;
    status->direct = params->direct;
    status->encrypted = params->encrypted;
    status->round_trip_ns = params->round_trip;
    status->reason[0] = '\0';
    status->reconnects += report->has_connected;
    text_copy(status->provider, sizeof status->provider, params->provider);
    text_copy(status->peer, sizeof status->peer, params->peer);
    text_copy(status->choice, sizeof status->choice, params->choice);
    report->has_connected = true;
    report->connected_at = clock_now_ns();
    report->short_until = 0;
    report->logged_refusal[0] = '\0';
    weft_log(WEFT_LOG_INFO, "%s: connected with %s over %s, by %s", report->name, status->peer,
             status->provider, weft_link_path_name(path));
}

void report_state(struct report *report, weft_link_state state, const char *reason)
{
    weft_link_status *status = &report->status;
    const bool first_failure =
        state == WEFT_LINK_CONNECTING && !report->has_connected && status->reason[0] == '\0';

    if (link_state_is_up(status->state) && !link_state_is_up(state))
        weft_log(state == WEFT_LINK_LISTENING ? WEFT_LOG_INFO : WEFT_LOG_WARNING,
                 "%s: lost the link with %s: %s", report->name, status->peer, reason);
    else if (state != status->state || first_failure)
        weft_log(WEFT_LOG_INFO, "%s: %s%s%s", report->name, weft_link_state_name(state),
                 *reason ? ": " : "", reason);

    status->state = state;
    text_copy(status->reason, sizeof status->reason, reason);
    if (!link_state_is_up(state))
        status->path = WEFT_PATH_NONE;
}

void report_refusal(struct report *report, const char *peer, const char *reason, bool is_state)
{
    const uint64_t now = clock_now_ns();

    if (strcmp(reason, report->logged_refusal) != 0 &&
        (!*report->logged_refusal || now - report->refusal_logged_at >= NS_PER_S)) {
        weft_log(WEFT_LOG_WARNING, "%s: the link with %s is refused: %s", report->name, peer,
                 reason);
        text_copy(report->logged_refusal, sizeof report->logged_refusal, reason);
        report->refusal_logged_at = now;
    }
    if (!is_state)
        return;
    report->status.state = WEFT_LINK_REFUSED;
    report->status.path = WEFT_PATH_NONE;
    text_copy(report->status.reason, sizeof report->status.reason, reason);
}

/*
 * Claims run half a ring ahead, so a ring must last two round trips to keep up. The rest lets it
 * catch up after TCP has paused, which BBR does for 200 ms in every 10 s.
 */
static uint64_t history_for(uint64_t round_trip)
{
    return roundup(4 * round_trip + 200 * NS_PER_MS, 100 * NS_PER_MS);
}

static void advise_on_history(struct report *report, uint64_t now)
{
    weft_link_status *status = &report->status;
    const uint64_t trip = status->round_trip_ns, wanted = history_for(trip);
    /* What is lost while TCP gathers speed, or was lost while the link was down, says nothing. */
    const bool is_settled = now > report->connected_at + NS_PER_S + LINK_HANDSHAKE_TRIPS * trip;

    if (status->lost != report->lost_seen && is_settled && link_is_far(trip) &&
        report->history_ns < wanted) {
        snprintf(status->reason, sizeof status->reason,
                 "a history of %" PRIu64 " ms is too short for a round trip of %" PRIu64
                 " ms; give the domains at both ends %" PRIu64 " ms",
                 report->history_ns / NS_PER_MS, trip / NS_PER_MS, wanted / NS_PER_MS);
        if (report->short_until == 0)
            weft_log(WEFT_LOG_WARNING, "%s: the link with %s is losing media: %s", report->name,
                     status->peer, status->reason);
        report->short_until = now + ADVICE_LASTS;
    } else if (report->short_until != 0 && now >= report->short_until) {
        report->short_until = 0;
        status->reason[0] = '\0';
    }
}

void report_tick(struct report *report, uint64_t now)
{
    if (report->transfers_seen != report->status.transfers)
        report->active_at = now;
    report->transfers_seen = report->status.transfers;
    if (report->status.state == WEFT_LINK_CONNECTED)
        advise_on_history(report, now);
    report->lost_seen = report->status.lost;
}

mxlStatus report_export(const struct report *report, const weft_link_status *totals,
                        weft_link_status *status, size_t size)
{
    weft_link_status whole = {0};

    link_status_copy(&whole, &report->status);
    if (totals)
        link_status_copy_totals(&whole, totals);
    whole.idle_ns = clock_now_ns() - report->active_at;
    memcpy(status, &whole, MIN(size, sizeof whole));
    memset((char *)status + MIN(size, sizeof whole), 0, size - MIN(size, sizeof whole));
    return MXL_STATUS_OK;
}
