/* Checks a message of events, and passes them to the flow's ring, which decides what they mean. */
#include "fabrics/weft/events.h"

#include "fabrics/weft/receiver.h"

/* Leaves room to count the events of a message without wrapping. */
#define SEQUENCE_LIMIT (UINT64_MAX / 2)

/* A path that has been silent for this long is not waited for. */
#define SILENT_NS (250 * NS_PER_MS)

struct reply event_receiver_ask(struct receiver *receiver)
{
    struct inbox *inbox = receiver->inbox;
    const struct weft_event_mark mark = weft_ring_event_mark(inbox->ring);
    struct reply state = event_mark_encode(mark, inbox->shape->span);

    inbox->events.expected = mark.next;
    state.reach = receiver->selector != NULL;
    return state;
}

/* How many links are bringing the flow's events. */
static unsigned count_paths(const struct receiver *receiver)
{
    const struct path *path;
    unsigned count = 0;

    if (!receiver->selector)
        return 1;
    LIST_FOREACH (path, &receiver->selector->paths, siblings)
        count += path->role == PATH_ACTIVE && receiver->now < path->heard_at + SILENT_NS;
    return count;
}

/* What the ring has done goes in the status of the merged stream, or else in that of its one link.
 */
static void count_tally(struct receiver *receiver, struct weft_event_tally tally)
{
    weft_link_status *status =
        receiver->merger ? receiver->merger->status : receiver->inbox->status;

    status->units += tally.shown;
    status->lost += tally.lost;
    status->new_runs += tally.new_sources;
    receiver->inbox->events.unreported += tally.shown;
}

/* A path that is merged counts what it has brought, whoever brought it first. */
static void count_own(struct inbox *inbox, const struct message *message)
{
    const struct weft_slot_key expected = inbox->events.expected;

    if (message->epoch == expected.epoch)
        inbox->status->lost += message->index - MIN(message->index, expected.index);
    inbox->status->units += message->count;
    inbox->events.expected =
        (struct weft_slot_key){message->epoch, message->index + message->count};
}

static bool is_well_formed(const struct message *message, struct wire_in in, uint32_t payload_max)
{
    mxlEventInfo info;

    for (uint32_t i = 0; i < message->count; i++)
        if (!event_decode(&in, payload_max, &info))
            return false;
    return message->count > 0 && in.left == 0 && message->epoch != 0 &&
           message->index <= SEQUENCE_LIMIT;
}

/* A path that was told to stand by still has events on their way. They must not undo a takeover. */
static bool is_wanted(const struct receiver *receiver, uint64_t epoch)
{
    return !receiver->selector || receiver->path->role == PATH_ACTIVE ||
           epoch == weft_ring_event_mark(receiver->inbox->ring).next.epoch;
}

const char *event_receiver_take(struct receiver *receiver, const struct message *message,
                                const uint8_t *payload, size_t size)
{
    struct inbox *inbox = receiver->inbox;
    const uint32_t payload_max = inbox->shape->format.grain_size;
    struct wire_in in = {.data = payload, .left = size};
    struct weft_event_arrival arrival = {.key = {message->epoch, message->index},
                                         .previous = wire_get_u64(&in)};
    struct weft_event_tally tally = {0};
    bool landed = true;

    if (message->type != MESSAGE_EVENTS)
        return "other media for an event flow";
    if (!is_well_formed(message, in, payload_max))
        return "events that do not fit their message";
    inbox->newest = message->index + message->count - 1;
    if (!is_wanted(receiver, message->epoch))
        return NULL;

    const unsigned paths = count_paths(receiver);
    for (uint32_t i = 0; landed && i < message->count; i++, arrival.key.index++) {
        arrival.payload = event_decode(&in, payload_max, &arrival.info);
        landed = weft_ring_land_event(inbox->ring, &arrival, paths, &tally);
        arrival.previous = arrival.info.timestamp;
        inbox->status->bytes += arrival.info.eventSize;
    }
    count_tally(receiver, tally);
    if (receiver->merger)
        count_own(inbox, message);
    return landed ? NULL : "an index past the limit";
}

uint64_t event_receiver_settle(struct receiver *receiver)
{
    struct inbox *inbox = receiver->inbox;
    struct weft_event_tally tally = {0};

    inbox->events.deadline = weft_ring_settle_events(
        inbox->ring, count_paths(receiver) > 1 ? receiver->now : UINT64_MAX, &tally);
    count_tally(receiver, tally);

    const uint64_t shown = inbox->events.unreported;
    inbox->events.unreported = 0;
    return shown;
}
