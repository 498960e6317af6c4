/* Opens, connects and closes a libfabric channel. */
#include "link/ofi/endpoint.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "link/tcp.h"

/* Larger writes are no faster, and their completions would say too seldom that a link is alive. */
#define WRITE_SIZE ((size_t)2 << 20)

/*
 * The most reads with which to empty a queue before closing. A link cannot have this much in
 * flight, but a peer on the SDK's protocol could keep the queue full for ever.
 */
#define CLOSING_READS_MAX 256

void ofi_endpoint_fail(struct ofi_endpoint *endpoint)
{
    struct channel *channel = &endpoint->channel;

    if (!channel_failed(channel))
        text_copy(channel->failure, sizeof channel->failure, weft_last_error());
    /* A dead connection's descriptors stay ready. */
    poller_forget(endpoint->poller, endpoint->cq_fd);
    poller_forget(endpoint->poller, endpoint->events.fd);
}

static size_t buffers_size(const struct ofi_endpoint *endpoint)
{
    return endpoint->buffer_stride * endpoint->channel.limits.window +
           (endpoint->sends && endpoint->channel.goes_back ? OFI_BACK_SIZE * CHANNEL_WINDOW_MAX
                                                           : 0);
}

/*
 * ofi_rxm closes a connection and then handles what had arrived on it, which posts receives to the
 * freed connection. So it is first made to handle all that it has.
 */
static void empty_lower_queue(const struct ofi_endpoint *endpoint)
{
    struct ofi_completion batch[OFI_COMPLETION_BATCH];

    for (int reads = 0; reads < CLOSING_READS_MAX; reads++)
        if (ofi_completions_read(endpoint->cq, batch) <= 0)
            return;
}

void ofi_endpoint_destroy(struct ofi_endpoint *endpoint)
{
    if (endpoint->provider->layered && endpoint->channel.up)
        empty_lower_queue(endpoint);

    /*
     * The endpoint goes first, so that nothing uses the memory any more. But where memory is bound
     * to it, the provider keeps it open until that memory is gone.
     */
    const bool bound = endpoint->provider->info->domain_attr->mr_mode & FI_MR_ENDPOINT;
    if (!bound)
        OFI_CLOSE(endpoint->ep);
    ofi_revoke(&endpoint->exposure);
    OFI_CLOSE(endpoint->buffers_mr);
    if (endpoint->sends && endpoint->domain && (bound || endpoint->domain->changing))
        ofi_drop_sources(endpoint->domain);
    if (bound)
        OFI_CLOSE(endpoint->ep);

    for (size_t i = 0; endpoint->domain && i < endpoint->imported_count; i++)
        fi_mr_unmap_key(endpoint->domain->fid, endpoint->imported_keys[i]);
    free(endpoint->imported_keys);
    ofi_trylock_close(&endpoint->trylock);
    OFI_CLOSE(endpoint->av);
    OFI_CLOSE(endpoint->cq);
    if (endpoint->info)
        endpoint->provider->library->freeinfo(endpoint->info);
    /* tcp ties the domain to the event queue, and unties it when the domain closes. */
    ofi_domain_release(endpoint->domain);
    ofi_events_close(&endpoint->events);
    ofi_queue_close(endpoint->queue);
    ofi_provider_release(endpoint->provider);
    if (endpoint->buffers)
        munmap(endpoint->buffers, buffers_size(endpoint));
    free(endpoint);
}

static bool closes_apart(const struct ofi_endpoint *endpoint)
{
    const struct ofi_provider *provider = endpoint->provider;

    return provider->quirks->domain_per_link && endpoint->channel.up &&
           endpoint->domain->references == 1 &&
           provider->info->fabric_attr->prov_version >= provider->quirks->closes_safely_since;
}

static void close_channel(struct channel *channel)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);
    struct ofi_pool *pool = endpoint->pool;

    poller_forget(endpoint->poller, endpoint->cq_fd);
    if (closes_apart(endpoint)) {
        ofi_revoke(&endpoint->exposure); /* no write may land once this call has returned */
        ofi_endpoint_destroy_apart(endpoint);
        return;
    }
    ofi_pool_lock(pool);
    if (endpoint->listed)
        ofi_segment_close(endpoint);
    else
        ofi_endpoint_destroy(endpoint);
    ofi_pool_unlock(pool);
}

static bool may_sleep(struct channel *channel)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);
    const struct ofi_events *events = &endpoint->events;

    if (endpoint->arrival_count > 0)
        return false;
    if (endpoint->queue) {
        ofi_pool_lock(endpoint->pool);
        const bool idle = ofi_queue_may_sleep(endpoint->queue);
        ofi_pool_unlock(endpoint->pool);
        return idle || channel_failed(channel);
    }
    return channel_failed(channel) ||
           (ofi_may_sleep(endpoint->provider, &endpoint->cq->fid, endpoint->cq_fd) &&
            (!events->eq || ofi_may_sleep(endpoint->provider, &events->eq->fid, events->fd)));
}

static void get_address(struct channel *channel, struct channel_address *address)
{
    *address = ofi_endpoint_of(channel)->own_address;
}

static bool insert_peer(struct ofi_endpoint *endpoint, const struct channel_address *address)
{
    if (!ofi_check_address(address))
        return false;
    endpoint->peer_address = *address;
    const int inserted =
        fi_av_insert(endpoint->av, endpoint->peer_address.bytes, 1, &endpoint->peer, 0, NULL);
    return ofi_check(endpoint->provider, "fi_av_insert", inserted == 0 ? -FI_EINVAL : inserted);
}

static void set_peer(struct channel *channel, const struct channel_address *address)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);

    ofi_pool_lock(endpoint->pool);
    if (endpoint->av && !insert_peer(endpoint, address))
        ofi_endpoint_fail(endpoint);
    ofi_pool_unlock(endpoint->pool);
}

static void settle(struct channel *channel)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);

    endpoint->settled = true;
    if (endpoint->listed)
        ofi_segment_unlink_both(endpoint);
}

static const char *use_sources(struct channel *channel, const struct link_memory *sources)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);

    if (!ofi_use_sources(endpoint->domain, endpoint->ep, sources))
        ofi_endpoint_fail(endpoint);
    if (endpoint->domain->staged)
        channel->write_size = MIN(channel->write_size, channel->limits.buffer_size);
    return endpoint->domain->remark;
}

static bool add_sources(struct channel *channel, uint32_t first, uint32_t count)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);

    if (channel_failed(channel))
        return FAIL(false, "%s", channel->failure);
    return ofi_add_source_range(endpoint->domain, endpoint->ep, first, count);
}

static void drop_sources(struct channel *channel, uint32_t first, uint32_t count)
{
    ofi_drop_source_range(ofi_endpoint_of(channel)->domain, first, count);
}

static bool import_key(struct channel *channel, struct channel_key *key)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);
    if (key->raw_size == 0 || channel->write_size == 0)
        return true;

    uint64_t *grown = reallocarray(endpoint->imported_keys, endpoint->imported_count + 1, 8);
    if (!grown)
        return FAIL(false, "out of memory");
    endpoint->imported_keys = grown;
    if (!OFI_TRY(endpoint->provider, fi_mr_map_raw, endpoint->domain->fid, key->address, key->raw,
                 key->raw_size, &key->key, 0))
        return false;
    grown[endpoint->imported_count++] = key->key;
    return true;
}

static bool expose(struct channel *channel, const struct link_region *regions, uint32_t count,
                   struct channel_key *keys)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);

    return ofi_expose(&endpoint->exposure, endpoint->domain, endpoint->ep, regions, count, keys);
}

static void revoke_keys(struct channel *channel, const struct channel_key *keys, uint32_t count)
{
    ofi_revoke_keys(&ofi_endpoint_of(channel)->exposure, keys, count);
}

int ofi_channel_socket(struct channel *channel)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);
    struct channel_address own;
    struct net_address local;

    if (!endpoint->has_sought_socket)
        endpoint->socket = ofi_get_address(endpoint->provider, &endpoint->ep->fid, &own) &&
                                   ofi_address_to_ip(&own, &local)
                               ? tcp_find_by_address(&local)
                               : -1;
    endpoint->has_sought_socket = true;
    return endpoint->socket;
}

/* On a stream, an operation completes as soon as the kernel has it. */
static uint64_t unacknowledged(struct channel *channel)
{
    if (channel_busy(channel))
        return UINT64_MAX;
    return channel->one_stream ? tcp_unacknowledged(ofi_channel_socket(channel)) : 0;
}

static uint64_t smoothed_round_trip(struct channel *channel)
{
    return channel->one_stream ? tcp_smoothed_round_trip(ofi_channel_socket(channel)) : 0;
}

static uint64_t delivery_rate(struct channel *channel)
{
    return channel->one_stream ? tcp_delivery_rate(ofi_channel_socket(channel)) : 0;
}

static const struct channel_ops ops = {
    .step = ofi_step,
    .may_sleep = may_sleep,
    .close = close_channel,
    .address = get_address,
    .set_peer = set_peer,
    .settle = settle,
    .buffer = ofi_buffer,
    .send = ofi_send,
    .write = ofi_write,
    .unacknowledged = unacknowledged,
    .round_trip = smoothed_round_trip,
    .delivery_rate = delivery_rate,
    .use_sources = use_sources,
    .add_sources = add_sources,
    .drop_sources = drop_sources,
    .import_key = import_key,
    .read_back = ofi_read_back,
    .write_back = ofi_write_back,
    .receive = ofi_receive,
    .release = ofi_release,
    .expose = expose,
    .revoke = revoke_keys,
};

void ofi_channel_revive(struct channel *channel)
{
    struct ofi_endpoint *endpoint = ofi_endpoint_of(channel);

    channel->failure[0] = '\0';
    endpoint->cq_fd = ofi_watch(endpoint->poller, &endpoint->cq->fid);
}

bool ofi_channel_has_arrivals(struct channel *channel)
{
    return ofi_endpoint_of(channel)->arrival_count > 0;
}

struct fid_ep *ofi_channel_endpoint(struct channel *channel)
{
    return ofi_endpoint_of(channel)->ep;
}

static struct ofi_endpoint *create(const struct ofi_channel_config *config, bool sends)
{
    const struct fi_info *info = config->provider->info;
    struct ofi_endpoint *endpoint = calloc(1, sizeof *endpoint);
    if (!endpoint)
        return FAIL(NULL, "out of memory");

    endpoint->channel = (struct channel){
        .ops = &ops,
        .limits = config->limits,
        .write_size = info->caps & FI_RMA ? MIN(info->ep_attr->max_msg_size, WRITE_SIZE) : 0,
        .one_stream = config->provider->one_stream,
        .needs = config->provider->quirks->needs,
    };
    endpoint->provider = config->provider;
    config->provider->references++;
    endpoint->poller = config->poller;
    endpoint->cq_fd = endpoint->events.fd = -1;
    endpoint->peer = FI_ADDR_UNSPEC;
    endpoint->sends = sends;
    endpoint->buffer_stride = howmany((size_t)config->limits.buffer_size, 64) * 64;
    endpoint->operation_limit = (uint32_t)MIN(MAX(info->tx_attr->size, 1), OFI_OPERATIONS_MAX);
    return endpoint;
}

/* Uses a shared queue and its domain, unless the request came in on a different device. */
static bool use_shared_cq(struct ofi_endpoint *endpoint, struct ofi_pool *pool)
{
    const struct ofi_provider *provider = endpoint->provider;
    const char *device = endpoint->info ? endpoint->info->domain_attr->name : NULL;

    if (pool && device && strcmp(device, provider->info->domain_attr->name) == 0)
        endpoint->queue = ofi_queue_open(
            pool, provider, (struct link_region){(uint8_t *)endpoint, sizeof *endpoint},
            endpoint->poller);
    if (!endpoint->queue)
        return false;
    endpoint->pool = pool;
    endpoint->domain = endpoint->queue->domain;
    endpoint->domain->references++;
    endpoint->channel.write_size = 0;
    endpoint->channel.wakes = true;
    return true;
}

static bool open_completions(struct ofi_endpoint *endpoint, size_t depth)
{
    if (!endpoint->queue) {
        endpoint->cq = ofi_completions_open(endpoint->domain, depth);
        if (!endpoint->cq)
            return false;
        endpoint->cq_fd = ofi_watch(endpoint->poller, &endpoint->cq->fid);
        endpoint->channel.wakes = endpoint->cq_fd >= 0;
    }
    struct fid_cq *cq = endpoint->queue ? endpoint->queue->cq : endpoint->cq;
    return OFI_TRY(endpoint->provider, fi_ep_bind, endpoint->ep, &cq->fid, FI_TRANSMIT | FI_RECV);
}

static bool open_addresses(struct ofi_endpoint *endpoint)
{
    struct fi_av_attr attributes = {.type = endpoint->info->domain_attr->av_type, .count = 16};
    struct fid_av *av;

    if (!OFI_TRY(endpoint->provider, fi_av_open, endpoint->domain->fid, &attributes, &av, NULL))
        return false;
    endpoint->av = av;
    return OFI_TRY(endpoint->provider, fi_ep_bind, endpoint->ep, &av->fid, 0);
}

static bool open_events(struct ofi_endpoint *endpoint)
{
    const bool connected = endpoint->provider->connected;

    if (!connected && !endpoint->provider->quirks->aborts_without_eq)
        return true;
    /* A connectionless endpoint has events only as a result of our own calls. */
    if (!endpoint->queue && !ofi_events_open(&endpoint->events, endpoint->provider,
                                             connected ? endpoint->poller : NULL))
        return false;
    struct fid_eq *eq = endpoint->queue ? endpoint->queue->eq : endpoint->events.eq;
    return OFI_TRY(endpoint->provider, fi_ep_bind, endpoint->ep, &eq->fid, 0);
}

/*
 * The way back has no credit of its own. It needs the reliable connections of InfiniBand and RoCE,
 * which keep messages in order and try again until a receive is posted. iWARP's do not.
 */
static void open_way_back(struct ofi_endpoint *endpoint)
{
    const struct fi_info *info = endpoint->provider->info;

    endpoint->channel.goes_back = endpoint->cq_fd >= 0 && info->tx_attr->inject_size > 0 &&
                                  info->ep_attr->protocol == FI_PROTO_RDMA_CM_IB_RC &&
                                  poller_watch_data(endpoint->poller, endpoint->cq_fd);
}

static void start_receiving(struct ofi_endpoint *endpoint)
{
    const struct channel_limits *limits = &endpoint->channel.limits;

    if (endpoint->sends) {
        endpoint->receive_buffers = endpoint->buffers + endpoint->buffer_stride * limits->window;
        endpoint->receive_size = endpoint->receive_stride = OFI_BACK_SIZE;
        endpoint->receive_count =
            (uint32_t)MIN(MAX(endpoint->info->rx_attr->size, 1), CHANNEL_WINDOW_MAX);
    } else {
        endpoint->receive_buffers = endpoint->buffers;
        endpoint->receive_size = limits->buffer_size;
        endpoint->receive_stride = endpoint->buffer_stride;
        endpoint->receive_count = limits->window;
    }
    endpoint->unposted = UINT64_MAX >> (64 - endpoint->receive_count);
    ofi_post_receives(endpoint);
}

static bool open_buffers(struct ofi_endpoint *endpoint)
{
    const uint64_t sending = FI_SEND | (endpoint->channel.write_size ? FI_WRITE : 0) |
                             (endpoint->channel.goes_back ? FI_RECV : 0);

    endpoint->buffers = memory_reserve(buffers_size(endpoint));
    if (!endpoint->buffers ||
        !ofi_register_local(endpoint->domain, endpoint->ep, endpoint->buffers,
                            buffers_size(endpoint), endpoint->sends ? sending : FI_RECV,
                            &endpoint->buffers_mr))
        return false;
    endpoint->buffers_descriptor = endpoint->buffers_mr ? fi_mr_desc(endpoint->buffers_mr) : NULL;
    return true;
}

static bool open_endpoint(struct ofi_endpoint *endpoint)
{
    struct fid_ep *ep;

    if (!endpoint->info || !endpoint->domain ||
        !OFI_TRY(endpoint->provider, fi_endpoint, endpoint->domain->fid, endpoint->info, &ep, NULL))
        return false;
    endpoint->ep = ep;
    if (endpoint->queue)
        endpoint->queue->endpoint = &ep->fid;
    return true;
}

static bool enable(struct ofi_endpoint *endpoint, const struct ofi_channel_config *config)
{
    struct ofi_provider *provider = endpoint->provider;

    if ((provider->is_shm && !ofi_segment_name(endpoint, config->segment)) ||
        !open_completions(endpoint, config->queue_depth) || !open_events(endpoint) ||
        (!provider->connected && !open_addresses(endpoint)) ||
        !OFI_TRY(provider, fi_enable, endpoint->ep))
        return false;
    if (config->carries_replies)
        open_way_back(endpoint);
    if (!open_buffers(endpoint))
        return false;
    endpoint->channel.up = !provider->connected;
    return provider->connected ||
           ofi_get_address(provider, &endpoint->ep->fid, &endpoint->own_address);
}

static struct channel *finish(struct ofi_endpoint *endpoint, bool opened)
{
    if (!opened) {
        close_channel(&endpoint->channel);
        return NULL;
    }
    if (endpoint->provider->is_shm)
        ofi_segment_list(endpoint);
    return &endpoint->channel;
}

static bool connect_to(struct ofi_endpoint *endpoint, const struct channel_address *to,
                       uint64_t token)
{
    uint8_t data[OFI_TOKEN_SIZE];

    if (!endpoint->provider->connected)
        return insert_peer(endpoint, to) &&
               (!endpoint->provider->is_shm || ofi_segment_share_trylock(endpoint));
    if (endpoint->channel.goes_back)
        start_receiving(endpoint);
    ofi_put_token(data, token);
    return OFI_TRY(endpoint->provider, fi_connect, endpoint->ep, to->bytes, token ? data : NULL,
                   token ? sizeof data : 0);
}

/* verbs finds its route, and so its device, when the endpoint is made. */
static bool set_destination(struct fi_info *info, const struct channel_address *to)
{
    free(info->dest_addr);
    info->dest_addrlen = 0;
    info->dest_addr = malloc(to->size);
    if (!info->dest_addr)
        return FAIL(false, "out of memory");
    memcpy(info->dest_addr, to->bytes, to->size);
    info->dest_addrlen = to->size;
    return true;
}

static struct fi_info *choose_nic(const struct ofi_channel_config *config, uint16_t port)
{
    static atomic_uint turns;
    const struct fi_info *nic =
        config->nic ? config->nic : ofi_provider_next_nic(config->provider, &turns);

    return ofi_provider_info_at(config->provider, nic, port);
}

static struct channel *dial(const struct ofi_channel_config *config,
                            const struct channel_address *to, uint64_t token)
{
    struct ofi_endpoint *endpoint = ofi_check_address(to) ? create(config, true) : NULL;
    if (!endpoint)
        return NULL;

    endpoint->info = choose_nic(config, 0);
    if (endpoint->info && config->dscp)
        endpoint->info->tx_attr->tclass = fi_tc_dscp_set(config->dscp);
    if (!use_shared_cq(endpoint, config->pool))
        endpoint->domain = ofi_domain_for_sending(config->provider, endpoint->info);
    return finish(
        endpoint,
        endpoint->info && (!config->provider->connected || set_destination(endpoint->info, to)) &&
            open_endpoint(endpoint) && enable(endpoint, config) && connect_to(endpoint, to, token));
}

static struct channel *answer(const struct ofi_channel_config *config, struct ofi_request *request)
{
    struct ofi_endpoint *endpoint = create(config, false);
    if (!endpoint)
        return NULL;

    endpoint->info = request ? request->info : choose_nic(config, config->port);
    endpoint->domain = config->domain;
    if (config->domain)
        config->domain->references++;
    else if (!use_shared_cq(endpoint, config->pool))
        endpoint->domain = ofi_domain_open(config->provider, endpoint->info);

    /* Once the endpoint exists it owns the request. Until then the caller must reject it. */
    const bool exists = open_endpoint(endpoint);
    if (request)
        *(exists ? &request->info : &endpoint->info) = NULL;
    /*
     * A segment with a given name is for the MXL SDK's initiators, which do not use the try-lock.
     */
    if (!exists || !enable(endpoint, config) ||
        (config->provider->is_shm && !config->segment && !ofi_segment_share_trylock(endpoint)))
        return finish(endpoint, false);

    start_receiving(endpoint);
    return finish(endpoint,
                  !request || OFI_TRY(config->provider, fi_accept, endpoint->ep, NULL, 0));
}

struct channel *ofi_channel_dial(const struct ofi_channel_config *config,
                                 const struct channel_address *to, uint64_t token)
{
    ofi_pool_lock(config->pool);
    struct channel *channel = dial(config, to, token);
    ofi_pool_unlock(config->pool);
    return channel;
}

struct channel *ofi_channel_accept(const struct ofi_channel_config *config,
                                   struct ofi_request *request)
{
    ofi_pool_lock(config->pool);
    struct channel *channel = answer(config, request);
    ofi_pool_unlock(config->pool);
    return channel;
}
