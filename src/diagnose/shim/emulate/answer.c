/* Tells a peer that asks that there is a shim at this end. */
#include <netinet/in.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "diagnose/shim/emulate/objects.h"
#include "diagnose/shim/real.h"

/* An answer may have to wait for a connection. The program's completions wait with it, at first. */
#define URGENT_NS NS_PER_S
#define HOPELESS_NS (60 * NS_PER_S)

/*
 * The target of a write need not know its initiator. Such a peer is answered from an endpoint of
 * the shim's own, which leaves the program's address vector as it is.
 */
struct back_door {
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep;
};

struct answer {
    struct fid_ep *back_door; /* or NULL, for the endpoint itself */
    fi_addr_t to;
    uint64_t cookie, since_ns;
    LIST_ENTRY(answer) link;
};

static void close_back_door(struct back_door *door)
{
    struct fid *const fids[] = {(struct fid *)door->ep, (struct fid *)door->cq,
                                (struct fid *)door->av};

    for (size_t i = 0; i < COUNT_OF(fids); i++)
        if (fids[i])
            fi_close(fids[i]);
    free(door);
}

static bool open_parts(const struct endpoint *endpoint, struct back_door *door,
                       struct fi_info *info)
{
    const struct domain *domain = endpoint->domain;
    const struct fi_ops_domain *real = domain->ops.real;
    struct fi_av_attr av_attr = {.type = domain->info->domain_attr->av_type};
    struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_CONTEXT};

    return real->av_open(domain->fid, &av_attr, &door->av, NULL) == 0 &&
           real->cq_open(domain->fid, &cq_attr, &door->cq, NULL) == 0 &&
           real->endpoint(domain->fid, info, &door->ep, NULL) == 0 &&
           fi_ep_bind(door->ep, &door->av->fid, 0) == 0 &&
           fi_ep_bind(door->ep, &door->cq->fid, FI_TRANSMIT | FI_RECV) == 0 &&
           fi_enable(door->ep) == 0;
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

static struct back_door *open_back_door(const struct endpoint *endpoint)
{
    struct back_door *door = calloc(1, sizeof *door);
    struct fi_info *info = door ? REAL(fi_dupinfo, NULL)(endpoint->info) : NULL;

    if (info)
        release_port(info);
    if (door && (!info || !INSIDE(open_parts(endpoint, door, info)))) {
        close_back_door(door);
        door = NULL;
    }
    REAL(fi_freeinfo, NULL)(info);
    return door;
}

static fi_addr_t reach_stranger(struct endpoint *endpoint, const uint8_t *name, size_t size)
{
    /* The provider decides how much of a name to read. */
    uint8_t padded[2 * NOTICE_NAME_LIMIT] = {0};
    fi_addr_t address = FI_ADDR_NOTAVAIL;

    if (!endpoint->back_door)
        endpoint->back_door = open_back_door(endpoint);
    if (endpoint->back_door)
        fi_av_insert(endpoint->back_door->av, memcpy(padded, name, size), 1, &address, 0, NULL);
    return address;
}

void answer_add(struct endpoint *endpoint, const uint8_t *name, size_t size, uint64_t cookie)
{
    const fi_addr_t known = addresses_find(endpoint->addresses, name, size);
    const fi_addr_t to = known != FI_ADDR_NOTAVAIL ? known : reach_stranger(endpoint, name, size);
    struct answer *answer = to == FI_ADDR_NOTAVAIL ? NULL : malloc(sizeof *answer);

    if (!answer) {
        weft_log(WEFT_LOG_WARNING,
                 "cannot tell a peer that the shim is here; it needs WEFT_SHIM_PEER_TIMEOUT=0");
        return;
    }
    *answer =
        (struct answer){.back_door = known == FI_ADDR_NOTAVAIL ? endpoint->back_door->ep : NULL,
                        .to = to,
                        .cookie = cookie,
                        .since_ns = clock_now_ns()};
    LIST_INSERT_HEAD(&endpoint->answers, answer, link);
}

static ssize_t send_answer(const struct endpoint *endpoint, const struct answer *answer)
{
    const struct notice_header header = {NOTICE_MAGIC, NOTICE_VERSION, 0, 0, answer->cookie};
    const uint64_t tag = endpoint->domain->tag;

    if (answer->back_door)
        return fi_tinject(answer->back_door, &header, sizeof header, answer->to, tag);
    return endpoint->tagged.real->inject(endpoint->fid, &header, sizeof header, answer->to, tag);
}

bool answer_advance(struct endpoint *endpoint)
{
    /* No completion tells when an injected answer has left. */
    const bool under_way = endpoint->answered_ns || !LIST_EMPTY(&endpoint->answers);
    struct failure unused;

    if (endpoint->answered_ns && clock_now_ns() - endpoint->answered_ns > URGENT_NS)
        endpoint->answered_ns = 0;

    if (endpoint->back_door && fi_cq_read(endpoint->back_door->cq, &unused, 1) == -FI_EAVAIL)
        fi_cq_readerr(endpoint->back_door->cq, memset(&unused, 0, sizeof unused), 0);

    for (struct answer *answer = LIST_FIRST(&endpoint->answers), *next; answer; answer = next) {
        next = LIST_NEXT(answer, link);
        if (send_answer(endpoint, answer) == -FI_EAGAIN &&
            clock_now_ns() - answer->since_ns < HOPELESS_NS)
            continue;
        LIST_REMOVE(answer, link);
        free(answer);
        endpoint->answered_ns = clock_now_ns();
        wait_wake(endpoint->rx.queue);
    }
    return under_way;
}

bool answer_is_urgent(const struct endpoint *endpoint)
{
    const struct answer *newest = LIST_FIRST(&endpoint->answers);

    return newest && clock_now_ns() - newest->since_ns < URGENT_NS;
}

void answer_clear(struct endpoint *endpoint)
{
    for (struct answer *answer = LIST_FIRST(&endpoint->answers), *next; answer; answer = next) {
        next = LIST_NEXT(answer, link);
        free(answer);
    }
    LIST_INIT(&endpoint->answers);
    if (endpoint->back_door)
        close_back_door(endpoint->back_door);
    endpoint->back_door = NULL;
}
