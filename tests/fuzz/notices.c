/*
 * Messages on the shim's tag. Each sound notice gives just the completions that it lists, and
 * anything else none. This file stands in for the provider and for the rest of the shim.
 */
#include "diagnose/shim/emulate/objects.h"
#include "fuzz/harness/fuzz.h"

static struct {
    const uint8_t *bytes;
    size_t size, completions, answers, questions;
} now;

void queue_push(struct shim_cq *queue, struct shim_completion completion)
{
    const size_t at =
        sizeof(struct notice_header) + now.completions++ * sizeof(struct notice_write);
    const struct notice_write write = {completion.entry.data, completion.entry.len};

    REQUIRE(at + sizeof write <= now.size && memcmp(now.bytes + at, &write, sizeof write) == 0);
    REQUIRE(completion.entry.flags & FI_REMOTE_CQ_DATA && completion.source == 7);
}

void sender_answered(struct shim_endpoint *endpoint, fi_addr_t address)
{
    REQUIRE(now.size >= sizeof(struct notice_header) &&
            memcmp(now.bytes + offsetof(struct notice_header, cookie), &address, 8) == 0);
    now.answers++;
}

void answer_add(struct shim_endpoint *endpoint, const uint8_t *name, size_t size, uint64_t cookie)
{
    REQUIRE(size > 0 && size <= NOTICE_NAME_LIMIT && size < now.size);
    REQUIRE(memcmp(now.bytes + now.size - size, name, size) == 0);
    now.questions++;
}

static ssize_t post(struct fid_ep *ep, const struct fi_msg_tagged *message, uint64_t flags)
{
    return 0;
}

bool fuzz_one(const char *data, size_t size)
{
    static struct fi_ops_tagged tagged = {.recvmsg = post};
    static struct shim_domain domain;
    struct notice_receive *receive = calloc(1, sizeof *receive);
    struct shim_endpoint endpoint = {
        .tagged.real = &tagged, .domain = &domain, .notice_receives = receive, .receive_count = 1};
    struct shim_cq_error cut = {.err = FI_ETRUNC};

    REQUIRE(receive && receiver_post(&endpoint) == 0);
    now = (__typeof__(now)){(const uint8_t *)data, MIN(size, sizeof receive->notice)};
    memset(&receive->notice, 1, sizeof receive->notice); /* what an earlier one left */
    memcpy(&receive->notice, data, now.size);
    receiver_completed(
        &endpoint, receive,
        &(struct shim_completion){{.len = now.size}, 7, now.size < size ? &cut : NULL});

    const struct notice_header header = receive->notice.header;
    const bool taken = now.completions + now.answers > 0;
    REQUIRE(receive->posted && endpoint.receives_posted == 1);
    REQUIRE(taken ? header.magic == NOTICE_MAGIC && header.version == NOTICE_VERSION &&
                        now.completions == header.write_count && size == notice_size(&header) &&
                        now.questions == (header.name_size > 0)
                  : now.questions == 0 && (endpoint.warned || now.size < size));
    free(receive);
    return taken;
}

void fuzz_seeds(void)
{
    static const uint8_t shapes[][2] = {{0, 0}, {1, 16}, {NOTICE_WRITES, NOTICE_NAME_LIMIT}};

    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const struct notice notice = {{NOTICE_MAGIC, NOTICE_VERSION, shapes[i][0], shapes[i][1], 5},
                                      .writes = {{42, 4096}, {43, 0}}};
        fuzz_seed(&notice, notice_size(&notice.header));
    }
}
