/* The readers of a mirror, with the habits of real programs. */
#include "support/test.h"

#include <string.h>

#include "fabrics/sim/world.h"

/* ---- Programs that ask for whole grains ---- */

struct picture {
    uint32_t flags;
    uint16_t valid_slices;
    uint8_t *payload;
};

/* A stand-in for the SDK's library, which looks only at the head, the flags and the count. */
static mxlStatus get_as_sdk(const struct host *host, uint64_t index, struct picture *picture)
{
    const uint64_t head = weft_ring_head(host->read_ring);
    uint8_t *slot = weft_ring_slot(host->read_ring, index % host->shape->span);
    const mxlGrainInfo *header = (const mxlGrainInfo *)slot;

    if (index <= head && head - index >= host->shape->span)
        return MXL_ERR_OUT_OF_RANGE_TOO_LATE;
    *picture =
        (struct picture){header->flags, header->validSlices, slot + WEFT_GRAIN_PAYLOAD_OFFSET};
    return index <= head && (header->flags != 0 || header->validSlices == world.total)
               ? MXL_STATUS_OK
               : MXL_ERR_OUT_OF_RANGE_TOO_EARLY;
}

static mxlStatus get_as_weft(const struct host *host, uint64_t index, struct picture *picture)
{
    mxlGrainInfo grain;
    const mxlStatus status =
        mxlFlowReaderGetGrainNonBlocking(host->reader, index, &grain, &picture->payload);

    if (status == MXL_STATUS_OK)
        *picture = (struct picture){grain.flags, grain.validSlices, picture->payload};
    return status;
}

/* Returns whether the player has moved on. */
static bool play(const struct host *host, struct player *player)
{
    const uint64_t head = weft_ring_head(host->read_ring), span = host->shape->span;
    struct picture picture;

    /* It takes its index from the clock, which has stepped if the head is that far away. */
    if (player->index > head + 1 || player->index + 4 * span < head)
        player->index = head;

    const mxlStatus status =
        (player->is_on_sdk ? get_as_sdk : get_as_weft)(host, player->index, &picture);
    if (status == MXL_STATUS_OK) {
        /* The writers here flag only whole grains. Version 1 flags what it has lost in that way. */
        if (picture.valid_slices < world.total)
            oracle_breach("a read of a whole grain is OK with too few slices");
        if (picture.flags != 0 && !may_be_flagged(player->index) && !world.has_hidden_epochs)
            oracle_breach("a grain is flagged, though its writer did not flag it");
        if (picture.flags == 0)
            oracle_check_take(media_take_of_slices(picture.payload, player->index, world.total), 0);
        totals.pictures++;
    } else if (status != MXL_ERR_OUT_OF_RANGE_TOO_LATE &&
               status != MXL_ERR_OUT_OF_RANGE_TOO_EARLY) {
        oracle_breach("a read of a grain fails");
    } else if (player->habit == PLAYER_MXLSRC) {
        if (player->index + span > head)
            return false;
        player->index = head - span;
    } else if (status == MXL_ERR_OUT_OF_RANGE_TOO_EARLY) {
        return false;
    }
    player->index++;
    return true;
}

bool readers_catch_up(struct hop *hop)
{
    bool is_live = true;

    for (size_t i = 0; i < COUNT_OF(hop->players); i++) {
        while (play(&hop->to, &hop->players[i]))
            continue;
        is_live &= hop->players[i].index == weft_ring_head(hop->to.ring) + 1;
    }
    return is_live;
}

/* ---- A program that begins and validates ---- */

static void begin(const struct host *host, struct consumer *consumer)
{
    const uint64_t head = weft_ring_head(host->read_ring), age = below(host->shape->span);
    const size_t count = is_audio() ? 1 + below(host->shape->span - age) : 0;
    weft_flow_view *view = &consumer->view;

    if (head == 0 || weft_flow_read_begin(host->reader, head - age, count, view) != MXL_STATUS_OK)
        return;
    consumer->copied = 0;
    if (is_audio())
        consumer->words = view->lost ? 0 : (size_t)view->count * world.format.channels;
    else if (view->validSlices > 0 && view->flags == 0)
        consumer->words = view->grainSize / 4;
}

static void copy_some(const struct host *host, struct consumer *consumer)
{
    const weft_flow_view *view = &consumer->view;
    const size_t left = consumer->words - consumer->copied, count = one_in(2) ? left : below(left);
    uint32_t samples[WORLD_WORDS_MAX];
    const uint32_t *words = samples;

    if (is_audio())
        samples_gather(host->read_ring, view->index, view->count, (uint8_t *)samples);
    else
        words =
            (const uint32_t *)(weft_ring_slot(host->read_ring, view->index % host->shape->span) +
                               WEFT_GRAIN_PAYLOAD_OFFSET);
    memcpy(consumer->copy + consumer->copied, words + consumer->copied, 4 * count);
    consumer->copied += count;
}

static void validate(const struct host *host, struct consumer *consumer)
{
    const weft_flow_view *view = &consumer->view;

    consumer->words = 0;
    if (weft_flow_read_validate(host->reader, view) != MXL_STATUS_OK) {
        totals.refused++;
        return;
    }
    totals.validated++;
    oracle_check_take(
        is_audio() ? media_take_of_samples(consumer->copy, view->index - view->count, view->count)
                   : media_take_of_slices(consumer->copy, view->index, view->validSlices),
        view->epoch);
}

void readers_act(struct hop *hop)
{
    struct consumer *consumer = &hop->consumer;

    if (!is_audio() && one_in(2))
        play(&hop->to, &hop->players[below(COUNT_OF(hop->players))]);
    else if (consumer->words == 0)
        begin(&hop->to, consumer);
    else if (consumer->copied < consumer->words)
        copy_some(&hop->to, consumer);
    else
        validate(&hop->to, consumer);
}

void readers_start(struct hop *hop)
{
    for (size_t i = 0; i < COUNT_OF(hop->players); i++)
        hop->players[i] = (struct player){i % 2 ? PLAYER_FFMPEG : PLAYER_MXLSRC, i / 2};
}
