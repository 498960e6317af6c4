/* Checks the guarantees of the Fabrics API against the state of the simulation. */
#include "support/test.h"

#include <inttypes.h>

#include "fabrics/world.h"

void oracle_breach(const struct world *world, const char *what)
{
    fail_msg("%s, at step %" PRIu64 "; repeat it with WEFT_SEED=%" PRIu64, what, world->step,
             world->seed);
    abort();
}

static bool is_right(const struct world *world, const uint8_t *payload, uint64_t index,
                     uint16_t valid)
{
    for (unsigned epoch = world->epoch + 1; epoch-- > 0;)
        if (content_matches(&world->target.config, world->total, payload, world_key(index, epoch),
                            0, valid))
            return true;
    return false;
}

/* A reader on the SDK trusts the head and the slot's count. Weft's readers see no more than that.
 */
static void check_grains(const struct world *world)
{
    const struct weft_ring *ring = world->target.ring;
    const uint64_t head = weft_ring_head(ring), count = weft_ring_shape(ring)->grain_count;

    for (uint64_t age = 0; age < count && age <= head; age++) {
        const uint8_t *slot = weft_ring_slot(ring, (head - age) % count);
        const mxlGrainInfo *header = (const mxlGrainInfo *)slot;
        if (!(header->flags & MXL_GRAIN_FLAG_INVALID) &&
            !is_right(world, slot + WEFT_GRAIN_PAYLOAD_OFFSET, head - age, header->validSlices))
            oracle_breach(world, "a reader sees wrong slices as good");
    }
}

static struct tally tally_samples(const struct world *world, uint64_t end, size_t count)
{
    mxlWrappedMultiBufferSlice window;

    if (mxlFlowReaderGetSamplesNonBlocking(world->target.reader, end, count, &window) !=
        MXL_STATUS_OK)
        return (struct tally){0};
    return content_tally(&window, end, count);
}

void oracle_check_media(const struct world *world)
{
    const struct weft_ring *ring = world->target.ring;

    if (world->format.kind != AUDIO)
        check_grains(world);
    else if (tally_samples(world, weft_ring_head(ring), weft_ring_shape(ring)->span).wrong > 0)
        oracle_breach(world, "a reader hears wrong samples");
}

void oracle_check_arrival(struct world *world, uint64_t index)
{
    while (world->transfers_matched < world->transfer_count)
        if (world->transfers[world->transfers_matched++] == index)
            return;
    oracle_breach(world, "an arrival is out of order, replayed, or was never sent");
}

void oracle_check_health(struct world *world, bool pending)
{
    if (!pending || world->health.progress != world->progress || !world->sender.ready)
        world->progress_at = world->now;
    world->progress = world->health.progress;

    const bool overdue = world->now - world->progress_at >= world->health.stall_timeout;
    if (world->sender.ready && !overdue && !health_is_good(&world->health))
        oracle_breach(world, "a target that makes progress counts as unhealthy");
    /* Its time begins at the first step that finds work pending, which may be one step late. */
    if (world->sender.ready && world->health.state == HEALTH_UP && pending &&
        (world->health.deadline == 0 || world->now >= world->health.deadline))
        oracle_breach(world, "a stalled target is waited for");
}

/* The link has just been given up. No timeout in docs/protocol.md is shorter than these. */
void oracle_check_timeout(const struct world *world, enum liveness_state end)
{
    const uint64_t least_ms = end == LIVENESS_PEER_STOPPED        ? 5000
                              : world->channel == LIVENESS_STREAM ? 100
                                                                  : 1400;

    if (world->now - world->moved_at < least_ms * NS_PER_MS)
        oracle_breach(world, "a link is given up too soon");
}

bool oracle_is_live(const struct world *world)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    if (world->format.kind == AUDIO)
        return tally_samples(world, world->index, 1).right == world->format.channels;
    return mxlFlowReaderGetGrainNonBlocking(world->target.reader, world->index, &grain, &payload) ==
               MXL_STATUS_OK &&
           grain.flags == 0 &&
           content_matches(&world->target.config, world->total, payload,
                           world_key(world->index, world->epoch), 0, world->total);
}
