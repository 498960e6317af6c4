#include "fabrics/weft/receiver_path.h"

#include "fabrics/weft/events.h"

void receiver_reply(const struct receiver *receiver, const struct reply *reply)
{
    uint8_t bytes[REPLY_SIZE_MAX];

    receiver->link->ops->reply(receiver->link, bytes, reply_encode(reply, bytes));
}

void receiver_hear(struct receiver *receiver, struct weft_slot_key key, bool is_complete)
{
    if (!receiver->selector)
        return;
    if (receiver->merger && key.epoch != receiver->path->newest.epoch &&
        receiver->path->newest.epoch != 0)
        inbox_resume(receiver->inbox, 0);
    selector_hear(receiver->selector, receiver->path, key, is_complete, receiver->now);
}

bool receiver_admits(const struct receiver *receiver, uint64_t epoch)
{
    return !receiver->selector || ((receiver->merger || receiver->peer != PEER_STOPPED) &&
                                   selector_admits(receiver->selector, receiver->path, epoch));
}

void receiver_ask_for_media(struct receiver *receiver)
{
    struct inbox *inbox = receiver->inbox;

    if (inbox->shape->storage == STORAGE_EVENTS) {
        const struct reply state = event_receiver_ask(receiver);
        receiver_reply(receiver, &state);
        receiver->peer = PEER_SENDING;
        return;
    }
    /* Other paths may have taken the flow anywhere. */
    if (receiver->selector && !receiver->merger)
        inbox_resume(inbox, weft_ring_front(inbox->ring));

    const uint64_t front = receiver->merger ? merger_front(receiver->merger) : inbox_front(inbox);
    const bool is_empty =
        inbox->shape->grain_count == 0 || (front == 0 && !inbox->has_newest &&
                                           weft_ring_contents(inbox->ring, 0).receivedSlices == 0);
    receiver->front = receiver->latest = front;
    receiver->has_claim = false;
    /* An initiator on version 1 was never stopped. */
    if (receiver->peer == PEER_NEW || receiver_has_epochs(receiver))
        /* Readers may have any slice of the newest grain, so none of it may be written to. */
        receiver_reply(receiver,
                       &(struct reply){.type = REPLY_STATE,
                                       .reach = is_empty ? 0 : inbox->shape->format.total_slices,
                                       .index = front,
                                       .source_head = receiver->source_head,
                                       .span = inbox->shape->span,
                                       .epoch = receiver_has_epochs(receiver)
                                                    ? weft_ring_position(inbox->ring).epoch
                                                    : 0});
    receiver->peer = PEER_SENDING;
}

/* Version 1 cannot stand by. Its media goes on coming, and serves as its heartbeats. */
static void ask_to_stand_by(struct receiver *receiver)
{
    const bool may_write = receiver->peer == PEER_SENDING && receiver->writes;

    if (receiver_has_epochs(receiver))
        receiver_reply(receiver, &(struct reply){.type = REPLY_STANDBY});
    else if (receiver->peer == PEER_NEW)
        receiver_ask_for_media(receiver);
    receiver->peer = may_write ? PEER_STOPPING : PEER_STOPPED;
}

static void ask_for_share(struct receiver *receiver)
{
    const struct share share = receiver->path->share;

    if (!receiver_has_epochs(receiver) ||
        (share.start == receiver->share.start && share.end == receiver->share.end))
        return;
    receiver->share = share;
    receiver_reply(receiver, &(struct reply){.type = REPLY_SHARE,
                                             .span = share.start,
                                             .reach = share.end,
                                             .index = receiver->selector->shares_from});
}

void receiver_obey_selector(struct receiver *receiver)
{
    struct path *path = receiver->path;

    if (!receiver->selector || !receiver->link)
        return;
    if (path->role != PATH_ACTIVE && receiver->peer <= PEER_SENDING)
        ask_to_stand_by(receiver);
    if (path->role > PATH_ACTIVE && receiver->peer == PEER_STOPPED) {
        weft_ring_drop_claims(receiver->inbox->ring);
        selector_released(receiver->selector, path, receiver->now);
    }
    if (path->role == PATH_ACTIVE && receiver->peer != PEER_NEW)
        ask_for_share(receiver);
    if (path->role == PATH_ACTIVE && receiver->peer != PEER_SENDING)
        receiver_ask_for_media(receiver);
    receiver->inbox->status->standby = path->role != PATH_ACTIVE;
}
