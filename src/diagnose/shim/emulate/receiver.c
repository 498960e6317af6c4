/* The target's half: keeps receives posted for notices, and turns each into completions. */
#include "base/log.h"
#include "diagnose/shim/emulate/objects.h"

static ssize_t post_slot(struct endpoint *endpoint, struct slot *slot)
{
    const struct iovec iov = {&slot->notice, sizeof slot->notice};
    const struct fi_msg_tagged msg = {
        &iov, &endpoint->desc, 1, FI_ADDR_UNSPEC, endpoint->domain->tag, 0, slot, 0};

    slot->context.is_slot = true;
    const ssize_t status = endpoint->tagged.real->recvmsg(endpoint->fid, &msg, FI_COMPLETION);
    slot->posted = status == 0;
    endpoint->slots_posted += slot->posted;
    return status;
}

int receiver_post(struct endpoint *endpoint)
{
    for (size_t i = 0; i < endpoint->slot_count && endpoint->slots_posted < endpoint->slot_count;
         i++) {
        const ssize_t status =
            endpoint->slots[i].posted ? 0 : post_slot(endpoint, &endpoint->slots[i]);
        if (status != 0)
            return status == -FI_EAGAIN ? 0 : (int)status;
    }
    return 0;
}

static bool is_sound(const struct notice_header *header, size_t size)
{
    return size >= sizeof *header && header->magic == NOTICE_MAGIC &&
           header->version == NOTICE_VERSION && header->write_count <= NOTICE_WRITES &&
           header->name_size <= NOTICE_NAME_LIMIT && size == notice_size(header);
}

static void read_notice(struct endpoint *endpoint, const struct notice *notice,
                        const struct completion *arrival)
{
    const struct notice_header *header = &notice->header;

    if (!is_sound(header, arrival->entry.len)) {
        if (!endpoint->complained)
            weft_log(WEFT_LOG_WARNING,
                     "messages on the shim's tag that are no notices of version %d are dropped",
                     NOTICE_VERSION);
        endpoint->complained = true;
        return;
    }
    if (header->write_count == 0)
        sender_answered(endpoint, header->cookie);
    if (header->name_size > 0)
        answer_add(endpoint, (const uint8_t *)notice + notice_name_offset(header),
                   header->name_size, header->cookie);

    for (size_t i = 0; i < header->write_count; i++) {
        const struct fi_cq_tagged_entry entry = {
            .flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
            .len = notice->writes[i].length,
            .data = notice->writes[i].data,
        };
        queue_push(endpoint->rx.queue, (struct completion){entry, arrival->source, NULL});
    }
}

void receiver_completed(struct endpoint *endpoint, struct slot *slot,
                        const struct completion *completion)
{
    const int error = completion->failure ? completion->failure->err : 0;

    slot->posted = false;
    endpoint->slots_posted--;
    /* Under FI_SOURCE_ERR, this is how a whole message from a stranger arrives. */
    if (error == 0 || error == FI_EADDRNOTAVAIL)
        read_notice(endpoint, &slot->notice, completion);
    post_slot(endpoint, slot);
}
