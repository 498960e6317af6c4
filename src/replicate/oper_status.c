#include "replicate/oper_status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* How long a state must last to be logged. */
#define LASTING_NS (500 * NS_PER_MS)

/* Long enough to tell a slow link from loss, and shorter than the time that loss is shown for. */
#define CAUSE_SETTLES_NS (2500 * NS_PER_MS)

/* A link that loses media every few seconds gets one line, and not two for each loss. */
#define RECOVERED_NS (10 * NS_PER_S)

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
    [STATE_AVAILABLE] = "available",
    [STATE_CONNECTED] = "connected",
};

static const struct {
    const char *name, *remedy;
} causes[CAUSE_COUNT] = {
    [CAUSE_NONE] = {"", ""},
    [CAUSE_LOSS] = {"loss", "if it goes on, check the network and the load on both hosts, or give "
                            "the source's domain a longer history"},
    [CAUSE_SLOW_LINK] =
        {"slow_link",
         "pull fewer flows over this link or use a faster one, and check the load on both hosts"},
    [CAUSE_LONG_LINK] = {"long_link", "give the source's domain a longer history"},
    [CAUSE_PATH_DOWN] = {"path_down", "mend that path before another fails"},
    [CAUSE_CONCEALING] = {"concealing", "restore the source, or the link to it"},
    [CAUSE_LAG] = {"lag",
                   "check that both hosts' clocks follow PTP or NTP, and that the writer keeps up"},
    [CAUSE_INVALID_SOURCE] =
        {"invalid_source",
         "check the input of the flow's writer, or if the source is a mirror, its puller"},
    [CAUSE_LINK_DOWN] = {"link_down", "check that puller, and the network to it"},
};

const char *state_name(enum oper_state state)
{
    return names[state];
}

const char *cause_name(enum oper_cause cause)
{
    return causes[cause].name;
}

enum oper_cause cause_by_name(const char *name)
{
    for (enum oper_cause cause = CAUSE_NONE; cause < CAUSE_COUNT; cause++)
        if (strcmp(causes[cause].name, name) == 0)
            return cause;
    return CAUSE_NONE;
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

void oper_status_add_link(struct oper_status *status, const char *peer,
                          const struct oper_status *link)
{
    if (state_is_fault(status->state) || !state_is_fault(link->state))
        return;
    if (link->state != STATE_DEGRADED) {
        oper_status_degrade(status, CAUSE_LINK_DOWN, "the link to %s is down: %s", peer,
                            link->reason);
        return;
    }
    oper_status_degrade(status, link->cause, "to %s: %s", peer, link->reason);
    oper_status_advise(status, "%s", link->remedy);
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

static uint64_t time_to_last(const struct state_log *state_log)
{
    if (state_log->latest == STATE_DEGRADED)
        return CAUSE_SETTLES_NS;
    return state_log->latest == STATE_LIVE && state_log->logged == STATE_DEGRADED ? RECOVERED_NS
                                                                                  : LASTING_NS;
}

bool state_log_is_due(struct state_log *state_log, const struct oper_status *status, uint64_t now)
{
    /* Whatever else degrades a link also loses media, so loss is no news after it. */
    const unsigned told = 1U << status->cause | 1U << CAUSE_LOSS;

    if (status->state != state_log->latest) {
        state_log->latest = status->state;
        state_log->since = now;
    }
    const bool is_new = status->state != state_log->logged;
    if ((!is_new && !(told & ~state_log->causes)) ||
        now - state_log->since < time_to_last(state_log))
        return false;
    state_log->logged = status->state;
    state_log->causes = told | (is_new ? 0 : state_log->causes);
    return true;
}

void state_log_flow(struct state_log *state_log, const struct control_loop *loop, const char *id,
                    const char *label, const char *direction, const char *peer,
                    const struct oper_status *status)
{
    if (state_log_is_due(state_log, status, loop->now))
        loop->log("flow %s (%s) %s %s: %s%s%s%s%s", id, label, direction, peer,
                  names[status->state], *status->reason ? ": " : "", status->reason,
                  *status->remedy ? "; " : "", status->remedy);
}
