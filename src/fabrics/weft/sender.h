/*
 * The initiator's half of Weft's protocol, for one target. It does no I/O and reads no clock: it
 * takes transfers from an outbox and gives them to a link.
 */
#pragma once

#include "fabrics/outbox.h"
#include "link/link.h"

struct sender {
    struct outbox *outbox;
    struct link_out *link; /* NULL while there is none */
    uint32_t region_count;
    bool ready; /* the target has told its state */

    /* Where flows take turns on a link: only transfers of the grain `turn` may start. */
    bool takes_turns;
    uint64_t turn;
    uint16_t part; /* if not 0, transfers go one at a time, in parts of at most so many slices */

    uint32_t written; /* of the started transfers, those whose bytes the link has */

    /* What the target will know once it has read all that was sent. */
    uint32_t span;
    uint64_t epoch;
    uint64_t newest;
    uint16_t reach; /* the end of the slices sent of `newest` */
    uint32_t rewinds;
    bool has_claim; /* on the slot of `newest`, for `epoch` */

    uint32_t unanswered; /* claims */
    bool has_grant;
    uint64_t granted; /* the highest index that may be written */

    /* While it stands by. */
    bool owes_stop;
    struct weft_slot_key announced; /* by the last heartbeat */

    /* A path of events. */
    bool is_path, owes_heartbeat;
    uint64_t heartbeat_at;
};

void sender_attach(struct sender *sender, struct outbox *outbox, struct link_out *link,
                   uint32_t region_count);

/* What was started is lost; what was not stays in the outbox. */
void sender_detach(struct sender *sender);

/* False, with a last error, if the reply breaks the protocol. */
bool sender_hear(struct sender *sender, const uint8_t *bytes, size_t size);

/* Gives the link all that it has room for. Returns whether there was anything. */
bool sender_pump(struct sender *sender);
