/* What a mux and its circuits know of each other. Only mux.c and circuit_out.c include this. */
#pragma once

#include <sys/queue.h>

#include "base/error.h"
#include "link/lane/congestion.h"
#include "link/lane/mux.h"

/* Each message keeps room for a probe at its end. */
#define PROBE_ROOM (LANE_RECORD_HEADER_SIZE + LANE_PROBE_SIZE)

enum circuit_state {
    CIRCUIT_CLOSED,
    CIRCUIT_OPENING,
    CIRCUIT_UP,
    CIRCUIT_CLOSING,
};

/* The mux's lists. A circuit is in each at most once. */
enum circuit_list {
    UNSETTLED, /* it has an OPEN or a CLOSE to send, or is to be freed */
    BLOCKED,
    WAITING, /* for its turn */
    LIST_COUNT
};

struct circuit_out {
    struct link_out link;
    struct mux *mux;
    struct circuit_out_config config; /* `hooks` is NULL once the owner has gone */
    struct link_memory sources;       /* only its `open` may be used after that */
    enum circuit_state state;
    uint32_t number;
    uint64_t open_at;
    char remark[LINK_TEXT_MAX]; /* why it has no remote write, or "" */

    uint32_t first_source, source_count; /* its range of the mux's table */
    struct channel_key *keys;            /* NULL until ACCEPT */
    uint32_t key_count, keys_due;
    uint64_t last_write, promised;

    TAILQ_ENTRY(circuit_out) entries[LIST_COUNT];
    bool is_listed[LIST_COUNT];
};

struct mux {
    bool is_bulk;
    struct lane_peer *peer;
    struct circuit_out *circuits[LANE_CIRCUITS_MAX];
    uint32_t places_used; /* none from here on has ever had a circuit */
    TAILQ_HEAD(, circuit_out) lists[LIST_COUNT];
    struct link_region *regions; /* a gap has no base */
    struct link_memory sources;

    struct link_out *link; /* NULL while there is none */
    struct channel *channel;
    struct link_params params;
    bool is_started; /* the demux has said that its end of the link is up */
    uint32_t openings, key_count;
    uint8_t *message; /* the one that is being filled, or NULL */
    size_t used;
    struct congestion congestion;
    uint64_t now, promised;
    uint64_t rate; /* see mux_measure_rate */

    struct lane_load load;
    uint64_t measured_at, carried_then; /* the start of the next load's period */
};

static inline void set_listed(struct circuit_out *circuit, enum circuit_list list, bool is_listed)
{
    if (is_listed && !circuit->is_listed[list])
        TAILQ_INSERT_TAIL(&circuit->mux->lists[list], circuit, entries[list]);
    if (!is_listed && circuit->is_listed[list])
        TAILQ_REMOVE(&circuit->mux->lists[list], circuit, entries[list]);
    circuit->is_listed[list] = is_listed;
}

static inline bool mux_malformed(const char *reply)
{
    return FAIL(false, "the peer sent a malformed %s on the lane", reply);
}

/* ---- mux.c ---- */

/* Returns room for a record's body of up to `size` bytes, or NULL if there is none yet. */
uint8_t *mux_begin_record(struct mux *mux, size_t size);
void mux_end_record(struct mux *mux, enum lane_record type, uint32_t number, size_t size);

/* ---- circuit_out.c ---- */

/* The `open` of the mux's sources. */
int mux_open_source(void *context, uint32_t region, int flags);

/* Opens, closes or frees it. Returns when to try again, unless the link has an event first. */
uint64_t circuit_out_settle(struct circuit_out *circuit);
void circuit_out_resume(struct circuit_out *circuit);
void circuit_out_detach(struct circuit_out *circuit, enum link_refusal refusal, const char *reason);

/* Returns false, with a last error, if the reply is malformed. */
bool circuit_out_hear(struct circuit_out *circuit, enum lane_reply type, struct wire_in *body);
