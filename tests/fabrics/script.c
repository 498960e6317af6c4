/* The scripted link. */
#include "fabrics/script.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "link/handshake.h"

#define ITEM(queue, cursor) (&(queue)->items[(queue)->cursor % COUNT_OF((queue)->items)])

static uint8_t *get_buffer(struct link_out *link)
{
    struct script *script = CONTAINER_OF(link, struct script, out);
    struct script_queue *queue = &script->messages;

    /* Credit goes the way of replies, so it cannot pass them. */
    const uint64_t unheard = script->replies.sent - script->replies.taken;
    return queue->sent - queue->taken + unheard < script->window ? ITEM(queue, sent)->bytes : NULL;
}

static void send_message(struct link_out *link, size_t size)
{
    struct script_queue *queue = &CONTAINER_OF(link, struct script, out)->messages;

    if (size > link->message_size)
        abort();
    ITEM(queue, sent)->size = size;
    queue->sent++;
}

static uint64_t start_write(struct link_out *link, const struct link_write *write)
{
    struct script *script = CONTAINER_OF(link, struct script, out);

    if (write->size == 0 || write->size > link->write_size)
        abort();
    if (script->written - script->landed == SCRIPT_DEPTH)
        return 0;
    script->sent_before[script->written % SCRIPT_DEPTH] = script->messages.sent;
    script->writes[script->written++ % SCRIPT_DEPTH] = *write;
    return script->written;
}

static bool has_landed(const struct link_out *link, uint64_t ticket)
{
    return CONTAINER_OF(link, struct script, out)->landed >= ticket;
}

static const uint8_t *next_message(struct link_in *link, size_t *size)
{
    struct script_queue *queue = &CONTAINER_OF(link, struct script, in)->messages;

    *size = ITEM(queue, taken)->size;
    return queue->taken < queue->ready ? ITEM(queue, taken)->bytes : NULL;
}

static void consume_message(struct link_in *link)
{
    CONTAINER_OF(link, struct script, in)->messages.taken++;
}

static void send_reply(struct link_in *link, const uint8_t *reply, size_t size)
{
    struct script_queue *queue = &CONTAINER_OF(link, struct script, in)->replies;

    memcpy(ITEM(queue, sent)->bytes, reply, size);
    ITEM(queue, sent)->size = size;
    queue->sent++;
}

void script_open(struct script *script, struct weft_ring *from, struct weft_ring *to,
                 size_t message_size, size_t write_size, uint32_t window)
{
    static const struct link_out_ops out_ops = {get_buffer, send_message, start_write, has_landed};
    static const struct link_in_ops in_ops = {next_message, consume_message, send_reply};

    script->out =
        (struct link_out){&out_ops, message_size, write_size, .version = HANDSHAKE_VERSION};
    script->in = (struct link_in){&in_ops, HANDSHAKE_VERSION};
    script->from = from;
    script->to = to;
    script->window = window;
    script->written = script->landed = 0;
    script->messages.sent = script->messages.ready = script->messages.taken = 0;
    script->replies.sent = script->replies.ready = script->replies.taken = 0;
}

bool script_copy(struct script *script, uint64_t choice, size_t size)
{
    if (script->landed == script->written || !script->to)
        return false;
    if (script->out.writes_in_order) {
        if (script->messages.taken < script->sent_before[script->landed % SCRIPT_DEPTH])
            return false;
        choice = 0;
    }

    struct link_write *write =
        &script->writes[(script->landed + choice % (script->written - script->landed)) %
                        SCRIPT_DEPTH];
    size = MIN(size, write->size);
    memcpy(weft_ring_slot(script->to, write->to) + WEFT_GRAIN_PAYLOAD_OFFSET + write->to_offset,
           weft_ring_slot(script->from, write->from) + write->from_offset, size);
    write->to_offset += size;
    write->from_offset += size;
    write->size -= size;
    while (script->landed < script->written &&
           script->writes[script->landed % SCRIPT_DEPTH].size == 0)
        script->landed++;
    return true;
}

void script_advance(struct script_queue *queue)
{
    queue->ready += queue->ready < queue->sent;
}

const struct script_message *script_take(struct script_queue *queue)
{
    if (queue->taken == queue->ready)
        return NULL;

    const struct script_message *item = ITEM(queue, taken);
    queue->taken++;
    return item;
}
