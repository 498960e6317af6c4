#include "replicate/oper_status.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "client/flow.h"

/* How long a state must last to be logged. */
#define LASTING_NS (500 * NS_PER_MS)

static const char *const names[] = {
    [STATE_NONE] = "",
    [STATE_LIVE] = "live",
    [STATE_IDLE] = "source idle",
    [STATE_CONNECTING] = "connecting",
    [STATE_REFUSED] = "refused",
    [STATE_FAILED] = "failed",
    [STATE_DEGRADED] = "degraded",
    [STATE_STANDBY] = "standby",
    [STATE_ENDED] = "ended",
    [STATE_CONNECTED] = "connected",
};

static const struct {
    const char *name, *remedy;
} causes[CAUSE_COUNT] = {
    [CAUSE_NONE] = {"", ""},
    [CAUSE_LOSS] = {"loss", "if it goes on, check the network and the load on both hosts, or give "
                            "the source's domain a longer history"},
    [CAUSE_SLOW_LINK] = {"slow_link", "pull fewer flows over this link, or use a faster one"},
    [CAUSE_LONG_LINK] = {"long_link", "give the source's domain a longer history"},
    [CAUSE_PATH_DOWN] = {"path_down", "mend that path before another fails"},
    [CAUSE_CONCEALING] = {"concealing", "restore the source, or the link to it"},
    [CAUSE_LAG] = {"lag", "check that both hosts' clocks follow PTP or NTP, and have the same TAI "
                          "offset"},
    [CAUSE_INVALID_SOURCE] = {"invalid_source", "check the input of the flow's writer"},
};

const char *state_name(enum oper_state state)
{
    return names[state];
}

const char *cause_name(enum oper_cause cause)
{
    return causes[cause].name;
}

bool state_is_fault(enum oper_state state)
{
    return state == STATE_CONNECTING || state == STATE_REFUSED || state == STATE_FAILED ||
           state == STATE_DEGRADED;
}

/* The arguments may point into the status itself. */
PRINTF_LIKE(4, 0)
static void set(struct oper_status *status, enum oper_state state, enum oper_cause cause,
                const char *format, va_list arguments)
{
    char raw[sizeof status->reason];

    vsnprintf(raw, sizeof raw, format, arguments);
    status->state = state;
    status->cause = cause;
    status->ended_at = 0;
    text_printable(status->reason, sizeof status->reason, raw);
    text_copy(status->remedy, sizeof status->remedy, causes[cause].remedy);
}

bool oper_status_set(struct oper_status *status, enum oper_state state, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set(status, state, CAUSE_NONE, format, arguments);
    va_end(arguments);
    return false;
}

void oper_status_degrade(struct oper_status *status, enum oper_cause cause, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set(status, STATE_DEGRADED, cause, format, arguments);
    va_end(arguments);
}

void oper_status_advise(struct oper_status *status, const char *format, ...)
{
    char raw[sizeof status->remedy];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_printable(status->remedy, sizeof status->remedy, raw);
}

void oper_status_path_down(struct oper_status *status, const char *peer,
                           const struct oper_status *path)
{
    oper_status_degrade(status, CAUSE_PATH_DOWN, "the path from %s is down: %s", peer,
                        path->reason);
}

void oper_status_concealing(struct oper_status *status, const struct oper_status *outage)
{
    oper_status_degrade(status, CAUSE_CONCEALING, "concealing an outage: %s", outage->reason);
}

enum oper_state state_by_name(const char *name)
{
    for (enum oper_state state = STATE_LIVE; state < STATE_CONNECTED; state++)
        if (strcmp(names[state], name) == 0)
            return state;
    return STATE_FAILED;
}

bool is_recent(uint64_t then, uint64_t now, uint64_t recent_ns, const struct flow_info *info)
{
    if (then == 0 || now <= then + recent_ns)
        return then != 0;
    return now - then - recent_ns <= flow_two_commits_ns(info);
}

void oper_status_of_link(struct oper_status *status, const struct link_sample *sample,
                         const struct flow_info *info, const struct oper_status *source,
                         const struct oper_status *remote_error, uint64_t now)
{
    const weft_link_status *link = &sample->status;
    const bool is_up = link->state == WEFT_LINK_CONNECTED;
    const uint64_t recent_ns = source->state == STATE_LIVE ? LINK_RECENT_NS : SOURCE_RECENT_NS;

    if (is_up && is_recent(sample->media_at, now, recent_ns, info))
        oper_status_set(status, STATE_LIVE, "%s", link->reason);
    else if (link->state == WEFT_LINK_REFUSED)
        oper_status_set(status, STATE_REFUSED, "%s", link->reason);
    else if (remote_error)
        *status = *remote_error;
    else if (!is_up)
        oper_status_set(status, STATE_CONNECTING, "%s",
                        *link->reason ? link->reason : "the link is not up yet");
    else if (source->state != STATE_LIVE)
        *status = *source;
    else if (is_recent(sample->flagged_at, now, recent_ns, info))
        oper_status_set(status, STATE_IDLE, "all that comes is flagged invalid");
    else
        oper_status_set(status, STATE_CONNECTING, "the source is live, but no media gets across");
}

double link_lag_ms(const struct link_sample *sample, enum oper_state state,
                   const struct flow_info *info)
{
    if (state != STATE_LIVE)
        return NAN;
    return flow_lag_ms(info, sample->status.last_index) -
           (double)(clock_now_ns() - MAX(sample->media_at, sample->flagged_at)) / NS_PER_MS;
}

bool state_log_is_due(struct state_log *state_log, enum oper_state state, uint64_t now)
{
    if (state != state_log->latest) {
        state_log->latest = state;
        state_log->since = now;
    }
    if (state == state_log->logged || now - state_log->since < LASTING_NS)
        return false;
    state_log->logged = state;
    return true;
}

void state_log_flow(struct state_log *state_log, const struct control_loop *loop, const char *id,
                    const char *label, const char *direction, const char *peer,
                    const struct oper_status *status)
{
    if (state_log_is_due(state_log, status->state, loop->now))
        loop->log("flow %s (%s) %s %s: %s%s%s%s%s", id, label, direction, peer,
                  names[status->state], *status->reason ? ": " : "", status->reason,
                  *status->remedy ? "; " : "", status->remedy);
}
