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
    [STATE_CONNECTED] = "connected",
};

const char *state_name(enum oper_state state)
{
    return names[state];
}

bool oper_status_set(struct oper_status *status, enum oper_state state, const char *format, ...)
{
    char raw[sizeof status->reason];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    status->state = state;
    text_printable(status->reason, sizeof status->reason, raw);
    return false;
}

enum oper_state state_by_name(const char *name)
{
    enum oper_state state = STATE_LIVE;

    while (state < STATE_FAILED && strcmp(names[state], name) != 0)
        state++;
    return state;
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
        loop->log("flow %s (%s) %s %s: %s%s%s", id, label, direction, peer, names[status->state],
                  *status->reason ? ": " : "", status->reason);
}
