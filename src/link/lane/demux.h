/*
 * The receiving end of a lane (records.h). It does no I/O of its own. Only one thread at a time may
 * use a demux and its circuits.
 *
 * A circuit has no queue: its owner must consume each message in the `readable` hook. So no circuit
 * can hold up another, none needs credit of its own, and a claim is always acted on before the
 * write behind it lands. This suits an owner that copies into a ring, and never waits for readers.
 */
#pragma once

#include "link/lane/records.h"
#include "link/listener.h"

struct demux;
struct circuit_in;

struct circuit_in_config {
    uint8_t name[CIRCUIT_NAME_SIZE];
    const struct link_memory *memory; /* must outlive the circuit */
    const struct listener_hooks *hooks;
    void (*readable)(void *context); /* it has a message, or the lane has a new load */
    void *context;
};

/* `drop` must end the lane's link, and so call demux_detach. Returns NULL with a last error. */
struct demux *demux_open(void (*drop)(void *context, const char *reason), void *context);
void demux_close(struct demux *demux); /* close its circuits first; takes NULL */

/* These three do the work of the hooks of the lane's listener. */
void demux_attach(struct demux *demux, struct link_in *link, struct channel *channel,
                  const struct link_params *params);
void demux_detach(struct demux *demux, const char *reason);
void demux_refused(struct demux *demux, const char *peer, const char *reason);

/* Hands out the records of the lane's next message. Returns false if there was none. */
bool demux_step(struct demux *demux);

/* Waits for a mux to open the name, as often as it likes. Returns NULL with a last error. */
struct circuit_in *circuit_in_open(struct demux *demux, const struct circuit_in_config *config);

/*
 * Asks the mux to close the circuit for good. Returns whether that is done. If the circuit has keys
 * that its channel cannot mute, that takes a round trip, during which it works as before.
 */
bool circuit_in_stop(struct circuit_in *circuit);

/* If it has not stopped, this drops the lane's link, as nothing else ends the peer's writes. */
void circuit_in_close(struct circuit_in *circuit); /* takes NULL; calls `down` if it is due */

/* As the mux last told it. */
struct lane_load circuit_in_load(const struct circuit_in *circuit);

/* For `readable`: the peer has broken the protocol, so the lane's link is to be dropped. */
void circuit_in_fail(struct circuit_in *circuit, const char *reason);

/*
 * Ends the circuit's link at the next step, without waiting for the peer. That takes the lane's
 * link with it only where nothing else can stop the peer's writes. `reason` is a constant.
 */
void circuit_in_drop(struct circuit_in *circuit, const char *reason);
