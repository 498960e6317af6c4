#include "fabrics/lane_in.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "fabrics/endpoints.h"
#include "link/call.h"
#include "link/inbound.h"

/* After this many, the thread's other work has its turn. */
enum {
    MESSAGES_A_STEP = 16
};

struct weft_lane_in {
    struct settings settings;
    struct poller poller;
    struct listening_endpoints endpoints;
    struct listener *listener;
    struct caller caller;
    struct demux *demux;
};

static bool check_format(void *context, const uint8_t *description, size_t size)
{
    (void)context;
    return (size == strlen(LANE_DESCRIPTION) && memcmp(description, LANE_DESCRIPTION, size) == 0) ||
           FAIL(false, "the target is a lane, and the initiator sends a single flow");
}

static bool admit(void *context)
{
    (void)context;
    return true;
}

static void link_up(void *context, struct link_in *link, const struct link_params *params)
{
    demux_attach(((struct weft_lane_in *)context)->demux, link, inbound_channel(link), params);
}

static void link_down(void *context, const char *reason)
{
    demux_detach(((struct weft_lane_in *)context)->demux, reason);
}

static void refused(void *context, const char *peer, const char *reason)
{
    demux_refused(((struct weft_lane_in *)context)->demux, peer, reason);
}

static void drop(void *context, const char *reason)
{
    weft_log(WEFT_LOG_INFO, "a lane's link is dropped: %s", reason);
    listener_drop(((struct weft_lane_in *)context)->listener, reason);
}

static bool start_listener(struct weft_lane_in *lane)
{
    static const struct listener_hooks hooks = {check_format, admit, link_up, link_down, refused};
    static const struct link_region none;
    static const struct link_memory memory = {.regions = &none, .changes = true};
    struct listener_config config =
        endpoints_listener_config(&lane->endpoints, &lane->settings, &lane->poller);

    config.message_size = LANE_MESSAGE_SIZE;
    config.memory = &memory;
    config.hooks = &hooks;
    config.context = lane;
    lane->listener = listener_open(&config);
    return lane->listener != NULL;
}

struct weft_lane_in *weft_lane_in_open(const struct weft_lane_config *config,
                                       mxlFabricsTargetInfo *info)
{
    struct weft_lane_in *lane = malloc(sizeof *lane);
    struct mxlFabricsTargetInfo_t described = {0};

    if (!lane)
        return FAIL(NULL, "out of memory");
    *lane = (struct weft_lane_in){.poller.fd = -1, .endpoints = ENDPOINTS_CLOSED};
    if (settings_read(&config->interface, config->options, &lane->settings) == MXL_STATUS_OK &&
        poller_open(&lane->poller) && (lane->demux = demux_open(drop, lane)) &&
        endpoints_open(&lane->endpoints, &lane->settings, NULL, &lane->poller) == MXL_STATUS_OK &&
        start_listener(lane)) {
        endpoints_describe(&lane->endpoints, &lane->settings, &described);
        *info = info_copy(&described);
        if (*info)
            return lane;
    }
    weft_lane_in_close(lane);
    return NULL;
}

void weft_lane_in_close(struct weft_lane_in *lane)
{
    if (!lane)
        return;
    caller_stop(&lane->caller);
    listener_close(lane->listener);
    demux_close(lane->demux);
    endpoints_close(&lane->endpoints);
    poller_close(&lane->poller);
    free(lane);
}

struct demux *lane_in_demux(const struct weft_lane_in *lane)
{
    return lane->demux;
}

bool weft_lane_in_call(struct weft_lane_in *lane, const char *host, uint16_t port)
{
    struct net_address to;

    if (!net_resolve(host, port, false, &to))
        return false;
    caller_stop(&lane->caller);
    caller_start(&lane->caller, lane->listener, lane->endpoints.identity.id, &to, &lane->poller);
    return true;
}

/* Returns whether there were any. */
static bool take_messages(struct weft_lane_in *lane)
{
    int taken = 0;

    for (; taken < MESSAGES_A_STEP; taken++) {
        listener_poll(lane->listener);
        if (!demux_step(lane->demux))
            break;
    }
    return taken > 0;
}

void weft_lane_in_serve(struct weft_lane_in *lane, int *fd, int *timeout_ms)
{
    const bool has_heard = take_messages(lane);
    const uint64_t now = clock_now_ns();

    if (poller_sweep_due(&lane->poller, now, true)) {
        ofi_passive_reject_unreserved(&lane->endpoints.passive);
        listener_sweep(lane->listener, now);
    }

    const uint64_t caller = caller_step(&lane->caller, has_heard, now);
    listener_flush(lane->listener, now);
    const uint64_t listener = listener_deadline(lane->listener, now);
    const uint64_t passive = ofi_passive_deadline(&lane->endpoints.passive, now);
    *fd = lane->poller.fd;
    *timeout_ms = poller_lend(&lane->poller, MIN(caller, MIN(listener, passive)));
}
