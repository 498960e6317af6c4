/* Answers a peer whose first notice asks whether this end has a shim. */
#include <netinet/in.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "diagnose/shim/emulate/objects.h"
#include "diagnose/shim/real.h"
#include "libfabric/quirks.h"

/* An answer may wait for a connection. Until URGENT_NS, it holds the program's completions back. */
#define URGENT_NS NS_PER_S
#define GIVE_UP_NS (60 * NS_PER_S)

/*
 * The target of a write need not have the initiator in its address vector. Such a peer is answered
 * from this endpoint of the shim's own, so that the program's address vector stays as it is.
 */
struct reply_endpoint {
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_eq *eq; /* if the provider would abort without */
    struct fid_ep *ep;
};

struct shim_answer {
    struct fid_ep *reply; /* or NULL, for the endpoint itself */
    fi_addr_t to;
    uint64_t cookie, since_ns;
    LIST_ENTRY(shim_answer) link;
};

static void close_reply_endpoint(struct reply_endpoint *reply)
{
    struct fid *const fids[] = {(struct fid *)reply->ep, (struct fid *)reply->cq,
                                (struct fid *)reply->eq, (struct fid *)reply->av};

    for (size_t i = 0; i < COUNT_OF(fids); i++)
        if (fids[i])
            fi_close(fids[i]);
    free(reply);
}

static bool open_events(const struct shim_domain *domain, struct reply_endpoint *reply)
{
    struct fi_eq_attr attr = {.size = 8, .wait_obj = FI_WAIT_NONE};

    return fi_eq_open(domain->fabric, &attr, &reply->eq, NULL) == 0 &&
           fi_ep_bind(reply->ep, &reply->eq->fid, 0) == 0;
}

static bool open_parts(const struct shim_endpoint *endpoint, struct reply_endpoint *reply,
                       struct fi_info *info)
{
    const struct shim_domain *domain = endpoint->domain;
    const struct fi_ops_domain *real = domain->ops.real;
    struct fi_av_attr av_attr = {.type = domain->info->domain_attr->av_type};
    struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_CONTEXT};
    const struct ofi_quirks *quirks = ofi_quirks_of(domain->info->fabric_attr->prov_name);

    ofi_quirks_shorten_queues(quirks, info);
    return real->av_open(domain->fid, &av_attr, &reply->av, NULL) == 0 &&
           real->cq_open(domain->fid, &cq_attr, &reply->cq, NULL) == 0 &&
           real->endpoint(domain->fid, info, &reply->ep, NULL) == 0 &&
           fi_ep_bind(reply->ep, &reply->av->fid, 0) == 0 &&
           fi_ep_bind(reply->ep, &reply->cq->fid, FI_TRANSMIT | FI_RECV) == 0 &&
           (!quirks->aborts_without_eq || open_events(domain, reply)) && fi_enable(reply->ep) == 0;
}

/* The program's source address may name a port, which is taken. */
static void release_port(struct fi_info *info)
{
    const bool is_ip = info->addr_format == FI_SOCKADDR || info->addr_format == FI_SOCKADDR_IN ||
                       info->addr_format == FI_SOCKADDR_IN6;

    if (is_ip && info->src_addr) {
        ((struct sockaddr_in *)info->src_addr)->sin_port = 0; /* where IPv6 has it too */
        return;
    }
    free(info->src_addr);
    info->src_addr = NULL;
    info->src_addrlen = 0;
}

static struct reply_endpoint *open_reply_endpoint(const struct shim_endpoint *endpoint)
{
    struct reply_endpoint *reply = calloc(1, sizeof *reply);
    struct fi_info *info = reply ? REAL(fi_dupinfo, NULL)(endpoint->info) : NULL;

    if (info)
        release_port(info);
    if (reply && (!info || !INSIDE(open_parts(endpoint, reply, info)))) {
        close_reply_endpoint(reply);
        reply = NULL;
    }
    REAL(fi_freeinfo, NULL)(info);
    return reply;
}

static fi_addr_t insert_unknown_peer(struct shim_endpoint *endpoint, const uint8_t *name,
                                     size_t size)
{
    /* The provider decides how much of a name to read. */
    uint8_t padded[2 * NOTICE_NAME_LIMIT] = {0};
    fi_addr_t address = FI_ADDR_NOTAVAIL;

    if (!endpoint->reply)
        endpoint->reply = open_reply_endpoint(endpoint);
    if (endpoint->reply)
        fi_av_insert(endpoint->reply->av, memcpy(padded, name, size), 1, &address, 0, NULL);
    return address;
}

void answer_add(struct shim_endpoint *endpoint, const uint8_t *name, size_t size, uint64_t cookie)
{
    const fi_addr_t known = addresses_find(endpoint->addresses, name, size);
    const fi_addr_t to =
        known != FI_ADDR_NOTAVAIL ? known : insert_unknown_peer(endpoint, name, size);
    struct shim_answer *answer = to == FI_ADDR_NOTAVAIL ? NULL : malloc(sizeof *answer);

    if (!answer) {
        weft_log(WEFT_LOG_WARNING,
                 "cannot tell a peer that the shim is here; it needs WEFT_SHIM_PEER_TIMEOUT=0");
        return;
    }
    *answer = (struct shim_answer){.reply = known == FI_ADDR_NOTAVAIL ? endpoint->reply->ep : NULL,
                                   .to = to,
                                   .cookie = cookie,
                                   .since_ns = clock_now_ns()};
    LIST_INSERT_HEAD(&endpoint->answers, answer, link);
}

static ssize_t send_answer(const struct shim_endpoint *endpoint, const struct shim_answer *answer)
{
    const struct notice_header header = {NOTICE_MAGIC, NOTICE_VERSION, 0, 0, answer->cookie};
    const uint64_t tag = endpoint->domain->tag;

    if (answer->reply)
        return fi_tinject(answer->reply, &header, sizeof header, answer->to, tag);
    return endpoint->tagged.real->inject(endpoint->fid, &header, sizeof header, answer->to, tag);
}

bool answer_advance(struct shim_endpoint *endpoint)
{
    /* No completion tells when an injected answer has left. */
    const bool under_way = endpoint->answered_ns || !LIST_EMPTY(&endpoint->answers);
    struct shim_cq_error unused;

    if (endpoint->answered_ns && clock_now_ns() - endpoint->answered_ns > URGENT_NS)
        endpoint->answered_ns = 0;

    if (endpoint->reply && fi_cq_read(endpoint->reply->cq, &unused, 1) == -FI_EAVAIL)
        fi_cq_readerr(endpoint->reply->cq, memset(&unused, 0, sizeof unused), 0);
    if (endpoint->reply && endpoint->reply->eq)
        fi_eq_readerr(endpoint->reply->eq, &(struct fi_eq_err_entry){0}, 0);

    for (struct shim_answer *answer = LIST_FIRST(&endpoint->answers), *next; answer;
         answer = next) {
        next = LIST_NEXT(answer, link);
        if (send_answer(endpoint, answer) == -FI_EAGAIN &&
            clock_now_ns() - answer->since_ns < GIVE_UP_NS)
            continue;
        LIST_REMOVE(answer, link);
        free(answer);
        endpoint->answered_ns = clock_now_ns();
        queue_wake(endpoint->rx.queue);
    }
    return under_way;
}

bool answer_is_urgent(const struct shim_endpoint *endpoint)
{
    const struct shim_answer *newest = LIST_FIRST(&endpoint->answers);

    return newest && clock_now_ns() - newest->since_ns < URGENT_NS;
}

void answer_clear(struct shim_endpoint *endpoint)
{
    for (struct shim_answer *answer = LIST_FIRST(&endpoint->answers), *next; answer;
         answer = next) {
        next = LIST_NEXT(answer, link);
        free(answer);
    }
    LIST_INIT(&endpoint->answers);
    if (endpoint->reply)
        close_reply_endpoint(endpoint->reply);
    endpoint->reply = NULL;
}
