/* Keeps the status of one link, as weft_link_status shows it, and logs changes of its state. */
#pragma once

#include <weft/fabrics.h>

#include "fabrics/geometry.h"
#include "link/lane/records.h"

struct report {
    weft_link_status status;
    char name[96]; /* in the log */
    bool has_connected;

    /* The time of the latest transfer is found by seeing the counter move. */
    uint64_t transfers_seen, active_at;

    /* For noticing that the history is too short for the round trip. */
    uint64_t history_ns, connected_at, lost_seen;
    uint64_t short_until; /* when `reason` stops saying so; 0 if it does not */

    /* These limit the rate of the log, since a refused peer retries several times a second. */
    char logged_refusal[LINK_TEXT_MAX];
    uint64_t refusal_logged_at;
};

/* `role` is "target" or "initiator". */
void report_init(struct report *report, const char *role, const struct weft_ring_shape *shape,
                 weft_link_state state, uint64_t now);

void report_connected(struct report *report, weft_link_path path, const struct link_params *params);

/* Sets any state other than newly connected or refused. It logs only a change. */
void report_state(struct report *report, weft_link_state state, const char *reason);

/*
 * Logs a refusal unless it repeats the last one. `is_state` is false while the link is serving
 * another peer, and the state then stays as it is.
 */
void report_refusal(struct report *report, const char *peer, const char *reason, bool is_state);

/* Call this at each step. It notices new transfers, and loss that a longer history would avoid. */
void report_tick(struct report *report, uint64_t now);

/* `totals`, unless NULL, are those of the whole flow, and replace the link's own. */
mxlStatus report_export(const struct report *report, const weft_link_status *totals,
                        weft_link_status *status, size_t size);

static inline void report_load(struct report *report, struct lane_load load)
{
    report->status.congested = load.is_congested;
    report->status.path_bits_per_second = load.bits_per_second;
}
