/*
 * The sending end of a lane (records.h). It packs its circuits' messages into the lane's, and opens
 * each circuit again whenever the lane's link comes up. It does no I/O of its own. Only one thread
 * at a time may use a mux and its circuits.
 *
 *     CLOSED --OPEN sent--> OPENING --ACCEPT and keys--> UP
 *        ^                     |                          |
 *        |                     +---- STOP, or the owner has gone ----> CLOSING
 *        +------------------ its writes have landed, and CLOSE is sent ---+
 *
 * A lane for bulk media keeps to a congestion window, and its circuits take turns to start a frame.
 * A lane for small media sends all that it can. When it is late, the bulk lanes beside it yield.
 */
#pragma once

#include "link/dialer.h"
#include "link/lane/peer.h"
#include "link/lane/records.h"

struct mux;
struct circuit_out;

struct circuit_out_config {
    uint8_t name[CIRCUIT_NAME_SIZE];
    const uint8_t *description; /* this and the sources' regions must last until it is closed */
    size_t description_size;
    const struct link_memory *sources;
    /* Called once, with the sources' context, when nothing reads them any more. */
    void (*release)(void *context);

    const struct dialer_hooks *hooks;
    /* What the circuit was waiting for may have come: room, its turn, a reply or a completion. */
    void (*resume)(void *context);
    void *context;
};

/* `peer` must outlive it. Returns NULL with a last error. */
struct mux *mux_open(bool is_bulk, struct lane_peer *peer);
void mux_close(struct mux *mux); /* close its link and its circuits first; takes NULL */

/* The table of all its circuits' sources, for the lane's dialer. */
const struct link_memory *mux_sources(const struct mux *mux);

/* It reads no clock, so call this before each use of the mux or of one of its circuits. */
void mux_set_time(struct mux *mux, uint64_t now);

/* These three do the work of the hooks of the lane's dialer. */
void mux_attach(struct mux *mux, struct link_out *link, struct channel *channel,
                const struct link_params *params);
bool mux_hear(struct mux *mux, const uint8_t *reply, size_t size);
void mux_detach(struct mux *mux, enum link_refusal refusal, const char *reason);

/* Sends the message that is being filled. Call it before stepping the link. */
void mux_flush(struct mux *mux);

/* Opens, closes and resumes circuits, and flushes. Returns when to call it again at the latest. */
uint64_t mux_pump(struct mux *mux);

/* Any other reply that it waits for comes before the credit for one of its messages. */
bool mux_awaits_start(const struct mux *mux);

/* Whether the path has lately been too slow for what the lane has to send. */
bool mux_is_congested(const struct mux *mux);

/* The same with a rate, as it was last told to the demux. It is renewed each second. */
struct lane_load mux_load(const struct mux *mux);

/* Measures the bytes a second at which the link carries a burst; 0 if unknown. It must be up. */
uint64_t mux_measure_rate(struct mux *mux);

/* Returns NULL with a last error, and then does not call `release`. */
struct circuit_out *circuit_out_open(struct mux *mux, const struct circuit_out_config *config);
void circuit_out_close(struct circuit_out *circuit); /* takes NULL; calls no hook but `release` */

/* Whether the circuit may start a frame. If not, it joins the queue, and is resumed in its turn. */
bool circuit_out_take_turn(struct circuit_out *circuit);

/*
 * Call this after using the circuit. `is_blocked` has it resumed at each pump. `promised` is what
 * it has yet to send of the frames that it has started, in bytes.
 */
void circuit_out_set_backlog(struct circuit_out *circuit, bool is_blocked, uint64_t promised);
