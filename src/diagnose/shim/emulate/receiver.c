/* The target's side: keeps receives posted for notices, and turns each into completions. */
#include "base/log.h"
#include "diagnose/shim/emulate/objects.h"

static ssize_t post_receive(struct shim_endpoint *endpoint, struct notice_receive *receive)
{
    const struct iovec iov = {&receive->notice, sizeof receive->notice};
    const struct fi_msg_tagged msg = {
        &iov, &endpoint->desc, 1, FI_ADDR_UNSPEC, endpoint->domain->tag, 0, receive, 0};

    receive->context.is_receive = true;
    const ssize_t status = endpoint->tagged.real->recvmsg(endpoint->fid, &msg, FI_COMPLETION);
    receive->posted = status == 0;
    endpoint->receives_posted += receive->posted;
    return status;
}

int receiver_post(struct shim_endpoint *endpoint)
{
    for (size_t i = 0;
         i < endpoint->receive_count && endpoint->receives_posted < endpoint->receive_count; i++) {
        const ssize_t status = endpoint->notice_receives[i].posted
                                   ? 0
                                   : post_receive(endpoint, &endpoint->notice_receives[i]);
        if (status != 0)
            return status == -FI_EAGAIN ? 0 : (int)status;
    }
    return 0;
}

static bool is_valid(const struct notice_header *header, size_t size)
{
    return size >= sizeof *header && header->magic == NOTICE_MAGIC &&
           header->version == NOTICE_VERSION && header->write_count <= NOTICE_WRITES &&
           header->name_size <= NOTICE_NAME_LIMIT && size == notice_size(header);
}

static void read_notice(struct shim_endpoint *endpoint, const struct notice *notice,
                        const struct shim_completion *arrival)
{
    const struct notice_header *header = &notice->header;

    if (!is_valid(header, arrival->entry.len)) {
        if (!endpoint->warned)
            weft_log(WEFT_LOG_WARNING,
                     "messages on the shim's tag that are no notices of version %d are dropped",
                     NOTICE_VERSION);
        endpoint->warned = true;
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
        queue_push(endpoint->rx.queue, (struct shim_completion){entry, arrival->source, NULL});
    }
}

void receiver_completed(struct shim_endpoint *endpoint, struct notice_receive *receive,
                        const struct shim_completion *completion)
{
    const int error = completion->failure ? completion->failure->err : 0;

    receive->posted = false;
    endpoint->receives_posted--;
    /* Under FI_SOURCE_ERR, a message from an unknown peer arrives whole, with this error. */
    if (error == 0 || error == FI_EADDRNOTAVAIL)
        read_notice(endpoint, &receive->notice, completion);
    post_receive(endpoint, receive);
}
