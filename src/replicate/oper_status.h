/*
 * The operational status of a flow, a link or a server: a state such as "live" or "refused", and
 * the reason for it. docs/replicating.md explains the states to users.
 */
#pragma once

#include "client/flow_info.h"
#include "replicate/loop.h"
#include "replicate/workers.h"

enum oper_state {
    STATE_NONE, /* nothing has been recorded; never shown */

    /* The five states of a flow or a link. */
    STATE_LIVE,
    STATE_IDLE,
    STATE_CONNECTING,
    STATE_REFUSED,
    STATE_FAILED,

    STATE_CONNECTED, /* a server that answers; one that does not is in one of the three above */
};

struct oper_status {
    enum oper_state state;
    char reason[512]; /* printable text */
};

const char *state_name(enum oper_state state);

/* Finds a flow's state by its name. A name from a later release gives STATE_FAILED. */
enum oper_state state_by_name(const char *name);

/* Always returns false, so that a failing function can return its result. */
bool oper_status_set(struct oper_status *status, enum oper_state state, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Whether `then` is at most `recent_ns` plus two commits before `now`. A `then` of 0 is never. */
bool is_recent(uint64_t then, uint64_t now, uint64_t recent_ns, const struct flow_info *info);

/*
 * Works out a link's status. It is live if media crossed it recently. Otherwise the cause comes
 * from the link itself, from `remote_error` (which may be NULL), or from the status of the `source`
 * flow.
 */
void oper_status_of_link(struct oper_status *status, const struct link_sample *sample,
                         const struct flow_info *info, const struct oper_status *source,
                         const struct oper_status *remote_error, uint64_t now);

/* The age of the newest media when it crossed, by this host's clock. NAN unless `state` is live. */
double link_lag_ms(const struct link_sample *sample, enum oper_state state,
                   const struct flow_info *info);

/* Decides which changes of state are worth a line in the log. Start it zeroed. */
struct state_log {
    enum oper_state logged, latest;
    uint64_t since; /* when `latest` began */
};

/* Returns true once for each state that lasts. A brief state, or a new reason, is not logged. */
bool state_log_is_due(struct state_log *state_log, enum oper_state state, uint64_t now);

/* Whether the state is idle, and has been logged as such. */
static inline bool state_log_is_idle(const struct state_log *state_log)
{
    return state_log->latest == STATE_IDLE && state_log->logged == STATE_IDLE;
}

/* Logs a flow's status if that is due. `direction` is "from" or "to", and `peer` follows it. */
void state_log_flow(struct state_log *state_log, const struct control_loop *loop, const char *id,
                    const char *label, const char *direction, const char *peer,
                    const struct oper_status *status);
