/* One hop: the program that sends, the network, and what goes wrong with either end. */
#include "support/test.h"

#include "fabrics/sim/world.h"
#include "fabrics/weft/messages.h"

/* ---- The sending program ---- */

void hop_act_initiator(struct hop *hop)
{
    route_step(hop->route, world.now, false);
    oracle_check_health(hop);
}

/* Whether video may go in parts, as it does on a slow lane. */
static bool splits(void)
{
    return world.seed % 3 == 0 && world.format.kind <= V210A;
}

void hop_transfer(struct hop *hop, struct transfer transfer)
{
    for (int part = 0; part < (splits() ? WORLD_PARTS : 1); part++) {
        assert_true(hop->transfer_count < COUNT_OF(hop->transfers));
        hop->transfers[hop->transfer_count++] = transfer.index;
    }
    route_push(hop->route, &transfer);
}

/* What callers may do besides following the flow: any range of an index near the head. */
static void transfer_oddly(struct hop *hop, uint64_t head)
{
    const uint32_t span = hop->from->shape->span;
    struct transfer transfer = {.index = head + span / 4 + 1 - below(span + span / 2 + 1)};

    if (is_audio()) {
        transfer.count = 1 + below(span);
    } else {
        transfer.end = any_slice(world.total);
        transfer.start = one_in(2) ? 0 : any_slice(transfer.end);
    }
    hop_transfer(hop, transfer);
}

/* Like most programs it knows nothing of epochs, and goes by the head and the slot's count. */
static void transfer_next(struct hop *hop, uint64_t head)
{
    const uint32_t span = hop->from->shape->span;
    const bool is_astray = head - hop->sent_index >= span;

    if (is_audio()) {
        const uint32_t count = is_astray ? 1 + below(span) : head - hop->sent_index;
        hop->sent_index = head;
        if (count > 0)
            hop_transfer(hop, (struct transfer){.index = head, .count = count});
        return;
    }

    if (is_astray || (hop->sent_slices == world.total && hop->sent_index < head)) {
        hop->sent_index = is_astray ? head : hop->sent_index + 1;
        hop->sent_slices = 0;
    }
    const mxlGrainInfo *grain =
        (const mxlGrainInfo *)weft_ring_slot(hop->from->read_ring, hop->sent_index % span);
    const uint16_t start = hop->sent_slices;
    hop->sent_slices = hop->sent_index < head ? world.total : MAX(start, grain->validSlices);
    if (hop->sent_slices > start)
        hop_transfer(hop, (struct transfer){
                              .index = hop->sent_index, .start = start, .end = hop->sent_slices});
}

void hop_act_sender(struct hop *hop)
{
    const uint64_t head = weft_ring_head(hop->from->read_ring);

    if (splits())
        hop->route->sender.part = (uint16_t)(world.step / 50 % 3 * world.total / WORLD_PARTS);
    if (head != 0)
        (one_in(10) ? transfer_oddly : transfer_next)(hop, head);
}

/* ---- The network ---- */

/* Takes out of a message all that version 1 does not say. */
static void hide_epoch(struct hop *hop, uint8_t *bytes)
{
    struct message message;

    message_decode(bytes, MEDIA_HEADER_SIZE, &message);
    if (message.type == MESSAGE_REWIND) {
        hop->hidden_epoch = 0;
    } else if (!(message.marks & (MESSAGE_LOST | MESSAGE_SILENT))) {
        if (hop->hidden_epoch != 0 && hop->hidden_epoch != message.epoch)
            world.excuses |= EXCUSE_UNSEEN_STEP;
        hop->hidden_epoch = message.epoch;
    }
    message.epoch = 0;
    message.marks &= ~MESSAGE_LOST;
    if (!is_audio())
        message.count = message.part_count = 0;
    message_encode(&message, bytes);
}

static void carry_message(struct hop *hop)
{
    struct script_queue *queue = &hop->link.messages;

    if (hop->hides_epochs && queue->ready < queue->sent)
        hide_epoch(hop, queue->items[queue->ready % COUNT_OF(queue->items)].bytes);
    script_advance(queue);
}

void hop_act_network(struct hop *hop)
{
    for (uint64_t count = 1 + below(3); count > 0; count--)
        if (script_copy(&hop->link, below(SCRIPT_DEPTH), one_in(3) ? 1 + below(300) : SIZE_MAX))
            oracle_check_media(&hop->to);
    for (uint64_t count = hop->is_cut ? 0 : below(5); count > 0; count--)
        carry_message(hop);
    if (!hop->is_cut && !one_in(3))
        script_advance(&hop->link.replies);
}

/* ---- Faults ---- */

static void drop_at_initiator(struct hop *hop)
{
    dialer_drop(&hop->dialer);
}

static void drop_at_target(struct hop *hop)
{
    hop->link.to = NULL;
    receiver_detach(&hop->receiver);
}

void hop_connect(struct hop *hop)
{
    const struct link_params params = {.writes = world.format.kind <= V210A && !one_in(5)};

    if (hop->dialer.is_up)
        drop_at_initiator(hop);
    drop_at_target(hop);
    script_open(&hop->link, hop->from->read_ring, hop->to.ring,
                is_audio() || world.format.kind == DATA ? SCRIPT_MESSAGE_MAX : 200 + below(800),
                params.writes ? 100 + below(1000) : 0, 2 + below(SCRIPT_DEPTH - 1));
    hop->link.out.writes_in_order = one_in(2);
    if (one_in(5))
        hop->link.out.version = hop->link.in.version = 1;
    hop->hides_epochs = hop->link.in.version == 1 && world.has_hidden_epochs;
    hop->hidden_epoch = 0;
    hop->is_cut = hop->ping_sent = hop->pong_sent = false;
    hop->dialer.is_up = true;
    hop->dialer.liveness = LIVENESS_START;
    hop->dialer.config.hooks->up(hop->dialer.config.context, &hop->link.out,
                                 params.writes ? hop->to.shape->grain_count : 0, &params);
    receiver_attach(&hop->receiver, &hop->link.in, params.writes, 0);
}

void hop_start_initiator(struct hop *hop)
{
    static const struct mxlFabricsTargetInfo_t info = {.has_weft = true, .host = "/scripted"};
    const struct dialer_config config = {.provider = "",
                                         .description = (const uint8_t *)&hop->dialer};

    if (hop->route)
        route_close(hop->route);
    hop->from = hop == world.hops ? &world.sources[below(WORLD_SOURCES)].host : &hop[-1].to;
    assert_int_equal(
        route_open(&config, &(struct route_lane){0}, hop->from->read_ring, &info, &hop->route), 0);
}

void hop_start_target(struct hop *hop)
{
    drop_at_target(hop);
    assert_true(inbox_init(&hop->inbox, hop->to.ring, &hop->status));
    hop->receiver = (struct receiver){.inbox = &hop->inbox};
}

static bool is_whole(const struct hop *hop)
{
    return hop->dialer.is_up && hop->receiver.link && !hop->is_cut;
}

/* One end may notice long before the other, whose writes go on landing meanwhile. */
void hop_act_fault(struct hop *hop)
{
    static void (*const faults[])(struct hop *) = {drop_at_initiator, drop_at_target,
                                                   hop_start_initiator, hop_start_target};

    if (!is_whole(hop) && !one_in(8))
        hop_connect(hop);
    else if (one_in(4))
        faults[below(COUNT_OF(faults))](hop);
    else if (one_in(32))
        hop->is_cut = true;
}

void hop_settle(struct hop *hop)
{
    struct script *link = &hop->link;
    uint64_t before;

    if (!is_whole(hop))
        hop_connect(hop);
    do {
        before = dialer_progress(&hop->dialer) + link->messages.sent + link->written;
        while (script_copy(link, 0, SIZE_MAX))
            continue;
        while (link->messages.ready < link->messages.sent)
            carry_message(hop);
        mirror_keep_up(hop);
        link->replies.ready = link->replies.sent;
        hop_act_initiator(hop);
    } while (before != dialer_progress(&hop->dialer) + link->messages.sent + link->written);
    if (route_is_pending(hop->route))
        oracle_breach("the link is wedged");
    hop->transfer_count = hop->transfers_matched = 0;
}
