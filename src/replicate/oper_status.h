/*
 * The operational status of a flow, a link or a server: a state such as "live" or "refused", and
 * the reason for it. docs/monitoring.md explains the states to users.
 */
#pragma once

#include "client/flow_info.h"
#include "replicate/loop.h"
#include "replicate/workers.h"

enum oper_state {
    STATE_NONE, /* nothing has been recorded; never shown */

    /* The states of a flow or a link. Release 0.1.0 knows only the first five. */
    STATE_LIVE,
    STATE_IDLE,
    STATE_CONNECTING,
    STATE_REFUSED,
    STATE_FAILED,
    STATE_DEGRADED,  /* it is set up, but media is lost, late, made up or unprotected */
    STATE_STANDBY,   /* a link to a backup source */
    STATE_ENDED,     /* its writer ended cleanly */
    STATE_AVAILABLE, /* a placeholder that nobody reads */

    STATE_CONNECTED, /* a server that answers; any other is connecting, refused or failed */
};

/* Why something is degraded. Metrics and alert rules go by the names of these. */
enum oper_cause {
    CAUSE_NONE,
    CAUSE_LOSS,
    CAUSE_SLOW_LINK,
    CAUSE_LONG_LINK,
    CAUSE_PATH_DOWN,
    CAUSE_CONCEALING,
    CAUSE_LAG,
    CAUSE_INVALID_SOURCE,
    CAUSE_LINK_DOWN, /* of a served flow, one of whose links is down */
    CAUSE_COUNT,
};

struct oper_status {
    enum oper_state state;
    char reason[512];      /* printable text */
    enum oper_cause cause; /* CAUSE_NONE unless it is degraded */
    char remedy[256];      /* what the user can do, or "" */
    uint64_t ended_at;     /* in Unix seconds; 0 unless it has ended */
};

const char *state_name(enum oper_state state);
const char *cause_name(enum oper_cause cause);

/* Whether somebody should act. Such a state makes `weft status` exit with 1. */
bool state_is_fault(enum oper_state state);

/* Whether the writer of a flow is committing, or media should be crossing a link. */
static inline bool state_has_media(enum oper_state state)
{
    return state == STATE_LIVE || state == STATE_DEGRADED;
}

/* Finds a flow's state by its name. A name from a later release gives STATE_FAILED. */
enum oper_state state_by_name(const char *name);

/* A name from a later release gives CAUSE_NONE. */
enum oper_cause cause_by_name(const char *name);

/* Always returns false, so that a failing function can return its result. */
bool oper_status_set(struct oper_status *status, enum oper_state state, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Sets STATE_DEGRADED, with the cause's usual remedy. */
void oper_status_degrade(struct oper_status *status, enum oper_cause cause, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Call it after either of the two above, which both replace the remedy. */
void oper_status_advise(struct oper_status *status, const char *format, ...) PRINTF_LIKE(2, 3);

/* Degrades a mirror that still gets its media, though one of its paths is in the status `path`. */
void oper_status_path_down(struct oper_status *status, const char *peer,
                           const struct oper_status *path);

/* Degrades a mirror that makes media up, while its source is in the status `outage`. */
void oper_status_concealing(struct oper_status *status, const struct oper_status *outage);

/* Degrades a served flow that is not at fault itself, if the status of its link to `peer` is. */
void oper_status_add_link(struct oper_status *status, const char *peer,
                          const struct oper_status *link);

/* Whether `then` is at most `recent_ns` plus two commits before `now`. A `then` of 0 is never. */
bool is_recent(uint64_t then, uint64_t now, uint64_t recent_ns, const struct flow_info *info);

/* Decides which changes of state are worth a line in the log. Start it zeroed. */
struct state_log {
    enum oper_state logged, latest;
    uint64_t since;  /* when `latest` began */
    unsigned causes; /* a bit for each that has been logged, while `logged` is degraded */
};

/*
 * Returns true once for each state that lasts, and for each new cause while it stays degraded. A
 * brief state, or a new reason, is not logged.
 */
bool state_log_is_due(struct state_log *state_log, const struct oper_status *status, uint64_t now);

/* Whether the state is idle, and has been logged as such. */
static inline bool state_log_is_idle(const struct state_log *state_log)
{
    return state_log->latest == STATE_IDLE && state_log->logged == STATE_IDLE;
}

/* Logs a flow's status if that is due. `direction` is "from" or "to", and `peer` follows it. */
void state_log_flow(struct state_log *state_log, const struct control_loop *loop, const char *id,
                    const char *label, const char *direction, const char *peer,
                    const struct oper_status *status);
