#include "fabrics/report.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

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
    *report = (struct report){.status.state = state, .active_at = now};
    snprintf(report->name, sizeof report->name, "%s of flow %02x%02x%02x%02x", role, shape->id[0],
             shape->id[1], shape->id[2], shape->id[3]);
}

void report_connected(struct report *report, weft_link_path path, const struct link_params *params)
{
    weft_link_status *status = &report->status;

    status->state = WEFT_LINK_CONNECTED;
    status->path = path;
    status->direct = params->direct;
    status->reason[0] = '\0';
    status->reconnects += report->has_connected;
    text_copy(status->provider, sizeof status->provider, params->provider);
    text_copy(status->peer, sizeof status->peer, params->peer);
    text_copy(status->choice, sizeof status->choice, params->choice);
    report->has_connected = true;
    report->logged_refusal[0] = '\0';
    weft_log(WEFT_LOG_INFO, "%s: connected with %s over %s, by %s", report->name, status->peer,
             status->provider, weft_link_path_name(path));
}

static bool is_up(weft_link_state state)
{
    return state == WEFT_LINK_CONNECTED || state == WEFT_LINK_STALLED;
}

void report_state(struct report *report, weft_link_state state, const char *reason)
{
    weft_link_status *status = &report->status;
    const bool first_failure =
        state == WEFT_LINK_CONNECTING && !report->has_connected && status->reason[0] == '\0';

    if (is_up(status->state) && !is_up(state))
        weft_log(state == WEFT_LINK_LISTENING ? WEFT_LOG_INFO : WEFT_LOG_WARNING,
                 "%s: lost the link with %s: %s", report->name, status->peer, reason);
    else if (state != status->state || first_failure)
        weft_log(WEFT_LOG_INFO, "%s: %s%s%s", report->name, weft_link_state_name(state),
                 *reason ? ": " : "", reason);

    status->state = state;
    text_copy(status->reason, sizeof status->reason, reason);
    if (!is_up(state))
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

mxlStatus report_export(const struct report *report, weft_link_status *status, size_t size)
{
    weft_link_status whole = report->status;

    whole.idle_ns = clock_now_ns() - report->active_at;
    memset(status, 0, size);
    memcpy(status, &whole, MIN(size, sizeof whole));
    return MXL_STATUS_OK;
}
