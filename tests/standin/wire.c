/* Carries requests over tcp: late, out of order, wrongly or not at all, as the settings say. */
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "standin/standin.h"

#define SALT_SHIFT 48
#define TCP_FLAGS (FI_REMOTE_CQ_DATA | FI_DELIVERY_COMPLETE | FI_TRANSMIT_COMPLETE)
#define TCP_RECEIVE_FLAGS (FI_MULTI_RECV | FI_PEEK | FI_CLAIM | FI_DISCARD)

static struct direction *direction_of(struct endpoint *endpoint, const struct request *request)
{
    return request->kind & FI_RECV ? &endpoint->rx : &endpoint->tx;
}

static struct counter *counter_of(const struct endpoint *endpoint, uint64_t kind)
{
    if (kind & FI_RMA)
        return kind & FI_READ ? endpoint->reads : endpoint->writes;
    return kind & FI_RECV ? endpoint->receives : endpoint->sends;
}

/* Gives the caller its completion, unless it got one early and nothing has failed since. */
static void report(struct endpoint *endpoint, struct operation *operation, struct completion done)
{
    const struct request *request = &operation->request;
    const struct direction *direction = direction_of(endpoint, request);
    struct counter *counter = counter_of(endpoint, request->kind);

    if (operation->reported)
        return;
    operation->reported = !(request->flags & FI_MULTI_RECV);
    done.entry.op_context = request->context;
    done.entry.tag &= endpoint->domain->settings.tag_mask;
    if (!(request->kind & FI_RECV))
        done.entry.flags = request->kind;
    if (counter)
        ++*(done.error ? &counter->failed : &counter->done);
    if (direction->queue && (done.error || (!request->bare && (!direction->selective ||
                                                               request->flags & FI_COMPLETION))))
        queue_push(direction->queue, &done);
}

static void release(struct endpoint *endpoint, struct operation *operation)
{
    struct direction *direction = direction_of(endpoint, &operation->request);

    TAILQ_REMOVE(&direction->operations, operation, link);
    direction->pending--;
    free(operation->copy);
    free(operation);
}

static void finish(struct endpoint *endpoint, struct operation *operation, int error)
{
    report(endpoint, operation, (struct completion){.error = error, .source = FI_ADDR_NOTAVAIL});
    release(endpoint, operation);
}

/*
 * tcp lets a receive from any source match an unexpected message that came to another endpoint of
 * the domain. To prevent that, tag bits that the profile leaves free carry the receiver's port.
 */
static uint64_t tag_salt(const struct endpoint *endpoint, const struct request *request)
{
    struct sockaddr_in6 address = {0}; /* IPv4 has its port in the same place */
    size_t size = sizeof address;

    if (!(request->kind & FI_TAGGED) || endpoint->domain->settings.tag_mask >> SALT_SHIFT)
        return 0;
    if (request->kind & FI_RECV)
        fi_getname(&endpoint->base->fid, &address, &size);
    else
        fi_av_lookup(endpoint->av, request->peer, &address, &size);
    return (uint64_t)(ntohs(address.sin6_port) & 0x7fff) << SALT_SHIFT; /* 1.17 keeps bit 63 */
}

static ssize_t post(const struct endpoint *endpoint, struct operation *operation)
{
    const struct request *r = &operation->request;
    const uint64_t flags =
        FI_COMPLETION | (r->flags & (r->kind & FI_RECV ? TCP_RECEIVE_FLAGS : TCP_FLAGS));
    const struct fi_msg msg = {r->iov, NULL, r->count, r->peer, operation, r->data};
    const uint64_t tag = r->tag | tag_salt(endpoint, r),
                   ignore = r->ignore & endpoint->domain->settings.tag_mask;
    const struct fi_msg_tagged tagged = {r->iov, NULL,   r->count,  r->peer,
                                         tag,    ignore, operation, r->data};
    const struct fi_msg_rma rma = {r->iov,          NULL,      r->count, r->peer, r->remote,
                                   r->remote_count, operation, r->data};

    if (r->kind & FI_RMA)
        return (r->kind & FI_READ ? fi_readmsg : fi_writemsg)(endpoint->base, &rma, flags);
    if (r->kind & FI_TAGGED)
        return (r->kind & FI_RECV ? fi_trecvmsg : fi_tsendmsg)(endpoint->base, &tagged, flags);
    return (r->kind & FI_RECV ? fi_recvmsg : fi_sendmsg)(endpoint->base, &msg, flags);
}

static void post_due(struct endpoint *endpoint)
{
    const bool in_order = !endpoint->domain->settings.reorder ||
                          endpoint->order & (FI_ORDER_WAW | FI_ORDER_RMA_WAW | FI_ORDER_SAW);
    const uint64_t now = clock_now_ns();
    struct operation *next;

    for (struct operation *op = TAILQ_FIRST(&endpoint->tx.operations); op; op = next) {
        next = TAILQ_NEXT(op, link);
        if (!op->held)
            continue;
        const ssize_t status = op->due_ns <= now ? MAY_LEAK(post(endpoint, op)) : -FI_EAGAIN;
        op->held = status == -FI_EAGAIN;
        if (op->held && in_order)
            return;
        if (!op->held && status != 0)
            finish(endpoint, op, (int)-status);
    }
}

static bool take_completion(const struct endpoint *endpoint, struct completion *done)
{
    union {
        struct fi_cq_err_entry entry;
        char room_for_later_versions[256];
    } error = {.room_for_later_versions = {0}};

    *done = (struct completion){0};
    const ssize_t count =
        MAY_LEAK(fi_cq_readfrom(endpoint->base_queue, &done->entry, 1, &done->source));
    if (!(endpoint->caps & FI_SOURCE))
        done->source = FI_ADDR_NOTAVAIL;
    if (count != -FI_EAVAIL || fi_cq_readerr(endpoint->base_queue, &error.entry, 0) != 1)
        return count == 1;
    memcpy(&done->entry, &error.entry, sizeof done->entry);
    done->overflow = error.entry.olen;
    done->error = abs(error.entry.err);
    return true;
}

static void collect(struct endpoint *endpoint)
{
    struct completion done;

    while (take_completion(endpoint, &done)) {
        struct operation *operation = done.entry.op_context;
        if (!operation) {
            if (endpoint->rx.queue && !done.error)
                queue_push(endpoint->rx.queue, &done);
            continue;
        }
        report(endpoint, operation, done);
        if (operation->reported || done.error || done.entry.flags & FI_MULTI_RECV)
            release(endpoint, operation);
    }
}

/* efa registers its packets only when it first makes progress. Returns whether it has them. */
static bool lock_packets(struct endpoint *endpoint)
{
    const struct settings *s = &endpoint->domain->settings;
    const uint64_t size = s->entry_bytes * (endpoint->tx.size + endpoint->rx.size);

    if (endpoint->locked == size || usage_take(s, RESOURCE_BUFFERS, size))
        endpoint->locked = size;
    else
        events_raise(endpoint, FI_ENOMEM);
    return endpoint->locked == size;
}

void wire_progress(struct domain *domain)
{
    struct endpoint *endpoint;

    LIST_FOREACH (endpoint, &domain->endpoints, link) {
        if (!endpoint->enabled || !lock_packets(endpoint))
            continue;
        if (domain->wire_runs)
            post_due(endpoint);
        collect(endpoint);
    }
}

static bool has_work(const struct domain *domain)
{
    const struct endpoint *endpoint;

    LIST_FOREACH (endpoint, &domain->endpoints, link)
        if (endpoint->tx.pending > 0)
            return true;
    return false;
}

static void *run_wire(void *argument)
{
    struct domain *domain = argument;

    pthread_mutex_lock(&domain->lock);
    while (!domain->closing) {
        if (!has_work(domain)) {
            pthread_cond_wait(&domain->wire_wanted, &domain->lock);
            continue;
        }
        wire_progress(domain);
        pthread_mutex_unlock(&domain->lock);
        usleep(200);
        pthread_mutex_lock(&domain->lock);
    }
    pthread_mutex_unlock(&domain->lock);
    return NULL;
}

void wire_stop(struct domain *domain)
{
    pthread_mutex_lock(&domain->lock);
    domain->closing = true;
    pthread_cond_signal(&domain->wire_wanted);
    pthread_mutex_unlock(&domain->lock);
    if (domain->wire_runs)
        pthread_join(domain->wire, NULL);
}

void wire_forget(struct endpoint *endpoint)
{
    struct direction *const directions[] = {&endpoint->tx, &endpoint->rx};
    struct operation *next;

    for (size_t i = 0; i < COUNT_OF(directions); i++) {
        for (struct operation *op = TAILQ_FIRST(&directions[i]->operations); op; op = next) {
            next = TAILQ_NEXT(op, link);
            release(endpoint, op);
        }
    }
}

static void copy_payload(struct operation *operation)
{
    struct request *request = &operation->request;
    const size_t size = request_size(request);
    char *end = operation->copy = malloc(size + 1);

    for (size_t i = 0; i < request->count; i++)
        if (request->iov[i].iov_len > 0)
            end = mempcpy(end, request->iov[i].iov_base, request->iov[i].iov_len);
    operation->iov[0] = (struct iovec){operation->copy, size};
    request->count = 1;
}

static void hold(struct endpoint *endpoint, struct operation *operation, uint64_t delay_ns)
{
    struct domain *domain = endpoint->domain;
    sigset_t all, saved;

    operation->held = true;
    operation->due_ns = clock_deadline(delay_ns);
    if (!domain->wire_runs) {
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &saved);
        domain->wire_runs = pthread_create(&domain->wire, NULL, run_wire, domain) == 0;
        pthread_sigmask(SIG_SETMASK, &saved, NULL);
    }
    pthread_cond_signal(&domain->wire_wanted);
}

static uint64_t draw_delay(struct domain *domain)
{
    const double share = domain->settings.reorder ? erand48(domain->random) : 1;

    return (uint64_t)(share * (double)(domain->settings.delay_us * NS_PER_US));
}

static void delay_write(struct endpoint *endpoint, struct operation *operation)
{
    hold(endpoint, operation, draw_delay(endpoint->domain));
    if (operation->request.flags & FI_DELIVERY_COMPLETE)
        return;
    if (!operation->copy)
        copy_payload(operation);
    report(endpoint, operation, (struct completion){.source = FI_ADDR_NOTAVAIL});
}

static bool happens(struct domain *domain, uint64_t percent)
{
    return percent > 0 && (uint64_t)nrand48(domain->random) % 100 < percent;
}

static bool fails(struct endpoint *endpoint, struct operation *operation, bool due)
{
    struct domain *domain = endpoint->domain;
    const struct settings *s = &domain->settings;

    if (s->unreachable && !domain->uses_shm)
        finish(endpoint, operation, FI_EHOSTUNREACH);
    else if (due &&
             happens(domain, operation->request.kind & FI_WRITE ? s->write_errors : s->send_errors))
        finish(endpoint, operation, FI_EIO);
    else if (due && happens(domain, s->event_errors))
        events_raise(endpoint, FI_EIO);
    else
        return false;
    return true;
}

/* Returns whether the operation is dealt with, and so must not be posted. */
static bool inject_fault(struct endpoint *endpoint, struct operation *operation)
{
    struct domain *domain = endpoint->domain;
    const struct settings *s = &domain->settings;
    struct request *request = &operation->request;
    const bool writes = request->kind & FI_WRITE, due = domain->transmits++ >= s->after;
    const enum effect effect = writes && due ? s->write : EFFECT_WORKS;
    const enum effect data_fate = request->has_flags ? s->writemsg_data : s->writedata;

    if (fails(endpoint, operation, due))
        return true;
    if (writes && due && data_fate == EFFECT_DROP)
        request->flags &= ~FI_REMOTE_CQ_DATA;
    if (writes && due && data_fate == EFFECT_CORRUPT)
        request->data ^= 1;
    if (effect == EFFECT_CORRUPT && request_size(request) > 0) {
        if (!operation->copy)
            copy_payload(operation);
        ((char *)operation->copy)[request_size(request) / 2] ^= 1;
    }
    if (effect == EFFECT_CRASH)
        abort();
    if (effect == EFFECT_DROP)
        finish(endpoint, operation, 0);
    if (effect == EFFECT_DROP || effect == EFFECT_HANG)
        return true;

    if (writes && s->delay_us > 0)
        delay_write(endpoint, operation);
    else if (s->delay_us > 0 && endpoint->order & FI_ORDER_SAW)
        hold(endpoint, operation, 0);
    else if (s->reorder && request->kind & FI_SEND && !(endpoint->order & FI_ORDER_SAS))
        hold(endpoint, operation, draw_delay(domain));
    return operation->held;
}

static ssize_t submit(struct endpoint *endpoint, const struct request *request)
{
    struct domain *domain = endpoint->domain;
    struct direction *direction = direction_of(endpoint, request);
    struct operation draft = {.request = *request};

    ssize_t status = rules_check(endpoint, request, draft.iov);
    if (status != 0)
        return status;
    if (direction->pending >= direction->size || happens(domain, domain->settings.eagain))
        return -FI_EAGAIN;

    struct operation *operation = memcpy(malloc(sizeof draft), &draft, sizeof draft);
    operation->request.iov = operation->iov;
    operation->request.remote = operation->remote;
    for (size_t i = 0; i < request->remote_count; i++)
        operation->remote[i] = request->remote[i];
    if (domain->settings.data_size == 4)
        operation->request.data &= UINT32_MAX;
    if (request->kind & FI_RECV && !(endpoint->caps & FI_DIRECTED_RECV))
        operation->request.peer = FI_ADDR_UNSPEC;
    if (domain->settings.mode & FI_CONTEXT2 && request->context)
        memset(request->context, 0xc7, sizeof(struct fi_context2)); /* it is the provider's now */
    TAILQ_INSERT_TAIL(&direction->operations, operation, link);
    direction->pending++;

    if (request->flags & FI_INJECT && !(request->kind & (FI_RECV | FI_READ)))
        copy_payload(operation);
    if (!(request->kind & FI_RECV) && inject_fault(endpoint, operation))
        return 0;
    status = MAY_LEAK(post(endpoint, operation));
    if (status == 0)
        return 0;
    domain->transmits -= !(request->kind & FI_RECV);
    release(endpoint, operation);
    return status;
}

ssize_t wire_submit(struct fid_ep *fid, struct request *request)
{
    struct endpoint *endpoint = (struct endpoint *)fid;

    if (request->bare)
        request->flags |= FI_INJECT;
    else if (!request->has_flags)
        request->flags |= direction_of(endpoint, request)->flags;

    pthread_mutex_lock(&endpoint->domain->lock);
    const ssize_t status = submit(endpoint, request);
    pthread_mutex_unlock(&endpoint->domain->lock);
    return status;
}
