/* Checks what an initiator on the MXL SDK's protocol has written, and passes it to the flow. */
#include "fabrics/sdk/receiver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/log.h"
#include "fabrics/sdk/layout.h"
#include "fabrics/sdk/regions.h"
#include "link/ofi/window.h"

/* There is no ping, so an initiator that has sent nothing for this long gives way to a newcomer. */
#define INCUMBENT_TIME (1 * NS_PER_S)

struct sdk_receiver {
    struct inbox *inbox;
    struct report *report;
    struct sdk_regions regions;
    struct channel_key *keys;
    struct ofi_window window;
    bool has_peer;
    uint64_t
        epoch; /* this protocol names none, so each peer gets one, and another if it steps back */
    /* For each slot, a grain's index plus one. */
    uint64_t *finished; /* the last that was complete or flagged */
    uint64_t *begun;    /* the last whose header was seen */
};

static bool describe(const struct sdk_receiver *receiver, struct mxlFabricsTargetInfo_t *info)
{
    const struct sdk_regions *regions = &receiver->regions;
    const uint32_t count = regions->entry_count ? regions->entry_count : regions->count;

    info->regions = calloc(count, sizeof *info->regions);
    if (!info->regions)
        return FAIL(false, "out of memory");
    info->region_count = count;
    info->entry_size = regions->entry_size;
    for (uint32_t i = 0; i < count; i++) {
        info->regions[i] = receiver->keys[regions->entry_count ? 0 : i];
        if (regions->entry_count) {
            info->regions[i].address += i * regions->entry_stride;
            info->regions[i].size = regions->entry_size;
        }
    }
    if (receiver->window.channel)
        receiver->window.channel->ops->address(receiver->window.channel, &info->address);
    return true;
}

struct sdk_receiver *sdk_receiver_open(const struct ofi_channel_config *config, struct inbox *inbox,
                                       struct report *report, struct mxlFabricsTargetInfo_t *info)
{
    struct sdk_receiver *receiver = calloc(1, sizeof *receiver);
    if (!receiver)
        return FAIL(NULL, "out of memory");

    struct sdk_regions *regions = &receiver->regions;
    receiver->inbox = inbox;
    receiver->report = report;
    if (sdk_regions_map(regions, inbox->ring, config->provider->locks_memory)) {
        receiver->keys = calloc(regions->count, sizeof *receiver->keys);
        receiver->finished = calloc(regions->count, sizeof *receiver->finished);
        receiver->begun = calloc(regions->count, sizeof *receiver->begun);
        if (((receiver->keys && receiver->finished && receiver->begun) ||
             FAIL(false, "out of memory")) &&
            ofi_window_open(&receiver->window, config, regions->list, regions->count,
                            receiver->keys) &&
            describe(receiver, info))
            return receiver;
    }
    sdk_receiver_close(receiver);
    return NULL;
}

void sdk_receiver_close(struct sdk_receiver *receiver)
{
    if (!receiver)
        return;
    ofi_window_close(&receiver->window);
    if (receiver->has_peer)
        weft_ring_drop_claims(receiver->inbox->ring);
    sdk_regions_unmap(&receiver->regions);
    free(receiver->keys);
    free(receiver->finished);
    free(receiver->begun);
    free(receiver);
}

/* ---- Peers ---- */

static void greet_peer(struct sdk_receiver *receiver)
{
    struct link_params params = {.peer = "an initiator on the SDK's protocol",
                                 .choice = "the initiator speaks the MXL SDK's protocol"};

    snprintf(params.provider, sizeof params.provider, "%s", receiver->window.config.provider->name);
    report_connected(receiver->report, WEFT_PATH_SDK, &params);
    receiver->has_peer = true;
    receiver->epoch = weft_ring_new_epoch();
}

static void forget_peer(struct sdk_receiver *receiver, const char *reason)
{
    if (!receiver->has_peer)
        return;
    receiver->has_peer = false;
    weft_ring_drop_claims(receiver->inbox->ring);
    /* The next one may start in the middle of a grain, and then writes no header. */
    for (uint32_t i = 0; receiver->regions.mapped && i < receiver->regions.count; i++) {
        memset(receiver->regions.list[i].base, 0, sizeof(struct sdk_samples_header));
        receiver->finished[i] = receiver->begun[i] = 0;
    }
    report_state(receiver->report, WEFT_LINK_LISTENING, reason);
}

void sdk_receiver_take_request(struct sdk_receiver *receiver, struct ofi_request *request,
                               uint64_t now)
{
    if (!receiver || receiver->window.exposure.count == 0)
        return;
    if (receiver->window.channel && now - receiver->window.active_at < INCUMBENT_TIME) {
        report_refusal(receiver->report, "a second initiator on the SDK's protocol",
                       "the target already has an initiator", false);
        return;
    }
    ofi_window_hang_up(&receiver->window);
    forget_peer(receiver, "the initiator has been replaced");
    if (ofi_window_accept(&receiver->window, request, now))
        greet_peer(receiver);
    else
        report_refusal(receiver->report, "an initiator on the SDK's protocol", weft_last_error(),
                       true);
}

void sdk_receiver_shut(struct sdk_receiver *receiver)
{
    if (!receiver)
        return;
    ofi_window_revoke(&receiver->window);
    forget_peer(receiver, "the initiator has been replaced by one that has the secret");
}

void sdk_receiver_reopen(struct sdk_receiver *receiver)
{
    if (receiver && !ofi_window_reopen(&receiver->window))
        weft_log(WEFT_LOG_DEBUG, "%s: the SDK's protocol stays closed: %s", receiver->report->name,
                 weft_last_error());
}

/* ---- What has landed ---- */

static bool reject(struct sdk_receiver *receiver, const char *reason)
{
    report_refusal(receiver->report, receiver->report->status.peer, reason, false);
    return false;
}

/* Makes a gap of the grain in a slot, whose bytes the peer has changed or is changing. */
static void invalidate(struct sdk_receiver *receiver, uint32_t slot)
{
    struct weft_ring *ring = receiver->inbox->ring;
    const weft_flow_view held = weft_ring_contents(ring, slot);

    /* A new key, so that nothing of the grain is left. */
    if (held.receivedSlices > 0 && held.index % receiver->inbox->shape->grain_count == slot)
        weft_ring_land(ring, &(struct weft_slices){.key = {weft_ring_new_epoch(), held.index},
                                                   .is_lost = true});
}

/*
 * An initiator that skips ahead writes to a slot that readers can still see, and announces that
 * only when it has finished, if ever. The SDK writes the header before the payload, so a new index
 * there means that the slot is being overwritten.
 */
static void invalidate_overwritten(struct sdk_receiver *receiver)
{
    struct sdk_grain_header header;

    if (!receiver->regions.mapped)
        return;
    for (uint32_t slot = 0; slot < receiver->inbox->shape->grain_count; slot++) {
        memcpy(&header, receiver->regions.list[slot].base, sizeof header);
        if (header.version == 0 || header.index + 1 == receiver->begun[slot])
            continue;
        receiver->begun[slot] = header.index + 1;

        if (weft_ring_contents(receiver->inbox->ring, slot).index != header.index)
            invalidate(receiver, slot);
    }
}

/* Whatever was in the slot has been overwritten, by nobody knows what. */
static bool reject_grain(struct sdk_receiver *receiver, uint32_t slot, const char *reason)
{
    invalidate(receiver, slot);
    return reject(receiver, reason);
}

static void step_back(struct sdk_receiver *receiver, uint64_t first)
{
    receiver->epoch = weft_ring_new_epoch();
    inbox_rewind(receiver->inbox, (struct weft_slot_key){receiver->epoch, first});
    memset(receiver->finished, 0, receiver->regions.count * sizeof *receiver->finished);
}

static void land_grain(struct sdk_receiver *receiver, const struct sdk_grain_header *header,
                       uint16_t end, uint32_t slot)
{
    struct inbox *inbox = receiver->inbox;
    const uint64_t index = header->index;
    /* This protocol has no claims, so the slots that should come next are withdrawn in good time.
     */
    const uint32_t ahead = MIN(inbox->shape->grain_count / 4, 2);

    if (is_behind_ring(inbox->shape, inbox->shape->span - ahead, inbox_front(inbox), index))
        step_back(receiver, index);

    const struct weft_slot_key key = {receiver->epoch, index};
    weft_ring_claim(inbox->ring, key);
    const uint16_t had = weft_ring_contents(inbox->ring, slot).receivedSlices;
    inbox_land_slices(inbox, &(struct weft_slices){.key = key,
                                                   .start = MIN(had, end),
                                                   .end = end,
                                                   .good_end = end,
                                                   .flags = header->flags,
                                                   .size = header->grain_size,
                                                   .committed = end});
    for (uint32_t i = 1; index == inbox->newest && i <= ahead; i++)
        weft_ring_claim(inbox->ring, (struct weft_slot_key){key.epoch, index + i});
    if ((header->flags & MXL_GRAIN_FLAG_INVALID) || end == inbox->shape->format.total_slices)
        receiver->finished[slot] = index + 1;
}

static bool take_grain(struct sdk_receiver *receiver, uint32_t data, struct arrival *arrival)
{
    const struct inbox *inbox = receiver->inbox;
    const struct weft_ring_shape *shape = inbox->shape;
    const uint32_t slot = data & UINT16_MAX;
    const uint16_t end = (uint16_t)(data >> 16);
    struct sdk_grain_header header;

    if (slot >= shape->grain_count)
        return reject(receiver, "it names a slot that the ring does not have");
    memcpy(&header, receiver->regions.list[slot].base, sizeof header);

    /* The initiator has lapped this target: the header is of a grain that is announced later. */
    if (inbox->has_newest && header.index > inbox->newest + shape->grain_count &&
        ofi_window_has_more(&receiver->window))
        return reject_grain(receiver, slot, "it has overwritten grains that were not read yet");

    const bool is_old =
        receiver->finished[slot] == header.index + 1 && inbox->newest > header.index;
    if (header.version == 0 || is_old || header.index % shape->grain_count != slot ||
        header.index > INDEX_LIMIT)
        return reject_grain(receiver, slot, "it sent slices without their grain's header");
    if (header.grain_size != format_grain_size(&shape->format, header.grain_size) ||
        header.total_slices != shape->format.total_slices || end > shape->format.total_slices) {
        char format[FORMAT_TEXT_SIZE], reason[LINK_TEXT_MAX];
        snprintf(reason, sizeof reason,
                 "the initiator sends grains of %u bytes in %u slices, and the target's flow is %s",
                 header.grain_size, header.total_slices,
                 format_describe(&shape->format, FORMAT_FULL, format));
        return reject_grain(receiver, slot, reason);
    }

    land_grain(receiver, &header, end, slot);
    *arrival = (struct arrival){header.index, 0};
    return true;
}

static bool take_samples(struct sdk_receiver *receiver, uint32_t entry, struct arrival *arrival)
{
    struct inbox *inbox = receiver->inbox;
    const struct sdk_regions *regions = &receiver->regions;
    struct sdk_samples_header header;

    if (entry >= regions->entry_count)
        return reject(receiver, "it names an entry that the bounce ring does not have");
    uint8_t *bytes = regions->list[0].base + entry * regions->entry_stride;
    memcpy(&header, bytes, sizeof header);
    /* An entry that the initiator has lapped is announced twice, and must be delivered once. */
    memset(bytes, 0, sizeof header);
    if (header.count == 0)
        return false;
    if (header.count > (regions->entry_size - sizeof header) /
                           format_sample_frame_size(&inbox->shape->format) ||
        header.index > INDEX_LIMIT)
        return reject(receiver, "it sent more samples than an entry holds");

    const uint32_t count = (uint32_t)header.count;
    *arrival = (struct arrival){header.index, count};
    /* There are no samples before index 0, so such a block only moves the front, over silence. */
    if (header.index < count)
        return inbox_openable(inbox, header.index, count) == count &&
               inbox_land_samples(inbox, (struct weft_slot_key){receiver->epoch, header.index}, 0,
                                  NULL);
    if (inbox_is_behind(inbox, header.index - count))
        step_back(receiver, header.index - count);
    return inbox_land_samples(inbox, (struct weft_slot_key){receiver->epoch, header.index}, count,
                              bytes + sizeof header);
}

bool sdk_receiver_next(struct sdk_receiver *receiver, bool sweep, uint64_t now,
                       struct arrival *arrival)
{
    static bool (*const take[STORAGE_COUNT])(struct sdk_receiver *, uint32_t, struct arrival *) = {
        [STORAGE_DISCRETE] = take_grain,
        [STORAGE_CONTINUOUS] = take_samples,
    };
    bool arrived = false;
    uint32_t data;

    if (!receiver || !receiver->window.channel || (receiver->window.exposure.count == 0 && !sweep))
        return false;
    while (!arrived && ofi_window_next(&receiver->window, sweep, now, &data)) {
        if (!receiver->has_peer)
            greet_peer(receiver);
        arrived = take[receiver->inbox->shape->storage](receiver, data, arrival);
    }
    invalidate_overwritten(receiver);
    if (arrived) {
        inbox_count_arrival(receiver->inbox, arrival->index);
        return true;
    }

    const struct channel *channel = receiver->window.channel;
    if (channel_failed(channel)) {
        forget_peer(receiver, channel->failure);
        ofi_window_recover(&receiver->window);
    }
    return false;
}

uint64_t sdk_receiver_deadline(struct sdk_receiver *receiver, uint64_t now)
{
    return receiver ? ofi_window_deadline(&receiver->window, now) : CLOCK_NEVER;
}
