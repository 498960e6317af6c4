/* A simulated pair of hosts: real flows and the real protocol, on a scripted link and clock. */
#pragma once

#include "fabrics/content.h"
#include "fabrics/health.h"
#include "fabrics/script.h"
#include "fabrics/weft/receiver.h"
#include "fabrics/weft/sender.h"
#include "link/liveness.h"

enum {
    WORLD_TRANSFERS_MAX = 4096,
    WORLD_EPOCHS_MAX = 8,
    WORLD_PUT_OFF_MAX = 16,
};

struct host {
    mxlInstance instance;
    mxlFlowWriter writer;
    mxlFlowReader reader;
    mxlFlowConfigInfo config;
    struct weft_ring *ring;
    weft_link_status status;
};

struct world {
    uint64_t seed, step, now;
    unsigned short random[3];
    struct format format;
    struct host source, target;
    struct script link;

    /* The writer: its grain and how much of it is committed, or the end of its samples. */
    uint64_t index;
    uint16_t total, committed;
    unsigned epoch; /* grains of different epochs differ in content */

    /* The sending program: how far it has got, and every index that it has transferred. */
    uint64_t sent_index;
    uint16_t sent_slices;
    unsigned sent_epoch;
    uint64_t transfers[WORLD_TRANSFERS_MAX];
    size_t transfer_count, transfers_matched;

    struct outbox outbox;
    struct sender sender;
    struct health health;
    uint64_t progress, progress_at;
    struct inbox inbox;
    struct receiver receiver;
    bool is_cut; /* the channel and the replies; pings still cross */

    struct liveness liveness;
    enum liveness_channel channel;
    bool ping_sent, pong_sent; /* and not yet read */
    uint64_t moved_at;         /* when the link last moved, or had nothing to do */

    /* The receiving program: what it has read, and is yet to commit. */
    struct arrival put_off[WORLD_PUT_OFF_MAX];
    size_t put_off_count;
};

static inline uint64_t world_key(uint64_t index, unsigned epoch)
{
    return index + ((uint64_t)epoch << 48);
}

/* oracle.c. A breach prints the seed and ends the test. */
_Noreturn void oracle_breach(const struct world *world, const char *what);
void oracle_check_media(const struct world *world);
void oracle_check_arrival(struct world *world, uint64_t index);
void oracle_check_health(struct world *world, bool pending);
void oracle_check_timeout(const struct world *world, enum liveness_state end);
bool oracle_is_live(const struct world *world);
