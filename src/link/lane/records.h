/*
 * A lane is one link that carries many circuits. Each circuit is a link of its own to the protocol
 * above: it has a `struct link_out` at the mux (mux.h), and a `struct link_in` at the demux
 * (demux.h). This file has what the two send each other. docs/protocol.md lists the fields.
 *
 *     mux                                      demux
 *           <----------------------------- START   once, or a message could pass for a trial
 *     OPEN  ---------------------------------> finds the name, and exposes its memory
 *           <-------------------- ACCEPT, KEY...
 *     DATA, and writes ---------------------->
 *           <------------------------------ DATA
 *           <------------------------------ STOP   only if this end wants to close
 *     CLOSE ---------------------------------> closes the keys, since every write has landed
 */
#pragma once

#include "link/handshake.h"

enum {
    LANE_CIRCUITS_MAX = 4096,
    LANE_REGIONS_MAX = LINK_REGIONS_MAX, /* of all its circuits together, at each end */
    LANE_MESSAGE_SIZE = 257 << 10,       /* two circuits' messages of 128 KiB fit */
    CIRCUIT_NAME_SIZE = 16,
    CIRCUIT_REASON_MAX = 240, /* bytes of a reason in a reply */
};

/* What a lane's dialer gives as its description, where a plain link has the format of a flow. */
#define LANE_DESCRIPTION "lane"

/* A message of the lane is a series of records. Each is a type, a circuit, a size and a body. */
enum lane_record {
    LANE_OPEN = 1,
    LANE_DATA = 2,
    LANE_CLOSE = 3,
    LANE_PROBE = 4,
    LANE_LOAD = 5,
};

/* A reply of the lane is a type, a circuit and a body. */
enum lane_reply {
    LANE_REPLY_ACCEPT = 1,
    LANE_REPLY_KEY = 2,
    LANE_REPLY_DATA = 3,
    LANE_REPLY_STOP = 4,
    LANE_REPLY_ECHO = 5,
    LANE_REPLY_START = 6,
};

enum {
    LANE_RECORD_HEADER_SIZE = 2 + 4 + 4,
    LANE_REPLY_HEADER_SIZE = 2 + 4,
    LANE_PROBE_SIZE = 16,
    LANE_LOAD_SIZE = 1 + 8,
};

struct lane_load {
    bool is_congested;
    uint64_t bits_per_second; /* if so, what all the lanes to the peer have lately carried */
};

/*
 * A circuit's place in the tables of both ends. The rest of its number changes each time that it
 * opens, so that what was meant for the last circuit in that place is ignored.
 */
static inline uint32_t circuit_place(uint32_t number)
{
    return number % LANE_CIRCUITS_MAX;
}
