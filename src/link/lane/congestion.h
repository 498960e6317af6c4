/*
 * Limits the bytes that a lane has in flight, so that they wait in the source's ring, where whole
 * frames can still be dropped, and not in a socket or a router, where they would delay the audio.
 *
 * The sender puts probes among its data, and the receiver echoes them. What an echo takes beyond
 * the quickest is queueing delay. As in LEDBAT (RFC 6817), the window grows while that delay is
 * under a target, and shrinks when it is over. As in CoDel (RFC 8289), only a delay that lasts
 * counts, so a large frame or a busy processor does not shrink it.
 *
 * Such a window would give the whole path to a file copy, which keeps the queue full. So, as in
 * Copa, a queue that stays when the window shrinks is put down to cross traffic. The target then
 * rises above that queue, and the TCP underneath competes for its share. This does no I/O and reads
 * no clock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct congestion {
    bool has_window; /* if not, it only watches the delay */
    uint64_t window, least;
    uint64_t sent, probed, echoed; /* bytes: in all, before the latest probe, and before its echo */
    uint64_t probed_at;
    uint64_t limited_to; /* `sent` when the window last held something back */

    /* The quickest echo in this period of ten seconds, and in the one before. */
    uint64_t period, quickest[2];
    bool is_draining; /* the queue is being emptied, so that an echo can be quick again */

    /* Since when every echo has been slow, or 0; and the least delay and most in flight since. */
    uint64_t standing_since, least_delay, most_in_flight;
    /* When a queue last stood, since when one has done so again and again, and when one last shrank
     * the window. 0: never. */
    uint64_t congested_at, congested_since, shrunk_at;

    uint64_t cross_delay; /* the queueing delay that is put down to cross traffic, or 0 */
    uint64_t smoothed_delay;
    /* How often in a row the window has shrunk in vain, and from what window and delay. */
    struct {
        uint64_t count, window, delay;
    } retreat;
};

/* The window never shrinks below `least` bytes. */
void congestion_start(struct congestion *congestion, bool has_window, uint64_t least,
                      uint64_t round_trip);

/* Whether more may be sent, after `promised` further bytes. If not, the window may grow. */
bool congestion_has_room(struct congestion *congestion, uint64_t promised);

/* The most to send in one piece. */
uint64_t congestion_piece(const struct congestion *congestion);
void congestion_count(struct congestion *congestion, uint64_t size);

/* Whether to send a probe now. If so, it carries `sent` and `now`, and counts as sent. */
bool congestion_probe(struct congestion *congestion, uint64_t now);

struct echo {
    uint64_t sent, sent_at; /* what the probe carried */
    uint64_t on_path;       /* the most bytes that may not have reached the peer's host yet */
    uint64_t round_trip;    /* the network's, as TCP measures it, or 0 */
    uint64_t urgent_delay;  /* if more urgent traffic on the same path is late, by how much */
};

/* All the lanes on a path must agree on this, or each would take the others for cross traffic. */
void congestion_set_cross_delay(struct congestion *congestion, uint64_t delay);

/* Returns false if no such probe can have been sent. */
bool congestion_echo(struct congestion *congestion, const struct echo *echo, uint64_t now);

/* Whether the path is too slow: a queue stands on it, and not just while TCP gathers speed. */
bool congestion_is_present(const struct congestion *congestion, uint64_t now);
