#include "fabrics/lane_out.h"

#include <stdlib.h>

#include "base/error.h"
#include "fabrics/info.h"
#include "link/call.h"
#include "link/outbound.h"

static void link_up(void *context, struct link_out *link, uint32_t region_count,
                    const struct link_params *params)
{
    (void)region_count;
    mux_attach(context, link, outbound_channel(link), params);
}

static bool on_reply(void *context, const uint8_t *reply, size_t size)
{
    mux_set_time(context, clock_now_ns());
    return mux_hear(context, reply, size);
}

static void link_down(void *context, enum link_refusal refusal, const char *reason)
{
    mux_detach(context, refusal, reason);
}

static bool start_dialer(struct weft_lane_out *lane, mxlFabricsTargetInfo info)
{
    static const struct dialer_hooks hooks = {link_up, on_reply, link_down};
    struct dialer_config config =
        settings_dialer_config(&lane->settings, &lane->poller, &lane->providers);

    if (!info->has_weft)
        return FAIL(false, "%s is no lane", info->name);
    if (!info_control_address(info, &config.to))
        return FAIL_IN(false, "the target info");
    memcpy(config.secret, info->secret, sizeof config.secret);
    config.awaits_calls = lane->awaits_calls;
    config.message_size = LANE_MESSAGE_SIZE;
    config.description = (const uint8_t *)LANE_DESCRIPTION;
    config.description_size = strlen(LANE_DESCRIPTION);
    config.sources = mux_sources(lane->mux);
    config.hooks = &hooks;
    config.context = lane->mux;
    lane->dialer = dialer_open(&config);
    return lane->dialer != NULL;
}

struct weft_lane_out *weft_lane_out_open(const struct weft_lane_config *config,
                                         mxlFabricsTargetInfo info, bool awaits_calls,
                                         struct lane_peer *peer)
{
    struct weft_lane_out *lane = malloc(sizeof *lane);

    if (!lane)
        return FAIL(NULL, "out of memory");
    *lane = (struct weft_lane_out){.poller.fd = -1,
                                   .id = info->id,
                                   .is_for_video = config->is_for_video,
                                   .awaits_calls = awaits_calls};
    if (settings_read(&config->interface, config->options, &lane->settings) == MXL_STATUS_OK &&
        settings_check_interface(&lane->settings, &lane->providers) && poller_open(&lane->poller) &&
        (lane->mux = mux_open(config->is_for_video, peer)) && start_dialer(lane, info))
        return lane;
    weft_lane_out_close(lane);
    return NULL;
}

void weft_lane_out_close(struct weft_lane_out *lane)
{
    if (!lane)
        return;
    if (lane->dialer)
        mux_flush(lane->mux);
    dialer_close(lane->dialer);
    ofi_providers_close(&lane->providers);
    mux_close(lane->mux);
    poller_close(&lane->poller);
    free(lane);
}

void weft_lane_out_serve(struct weft_lane_out *lane, int *fd, int *timeout_ms)
{
    const uint64_t now = clock_now_ns();

    mux_set_time(lane->mux, now);
    mux_flush(lane->mux);
    dialer_step(lane->dialer, now, poller_sweep_due(&lane->poller, now, true),
                mux_awaits_start(lane->mux));

    const uint64_t mux = mux_pump(lane->mux);
    dialer_flush(lane->dialer);
    const uint64_t dialer = dialer_deadline(lane->dialer, now, mux_awaits_start(lane->mux));
    *fd = lane->poller.fd;
    *timeout_ms = poller_lend(&lane->poller, MIN(mux, dialer));
}

bool weft_lane_peek_call(int fd, uint64_t *id)
{
    struct call_frame call;

    if (!call_peek(fd, &call))
        return false;
    *id = call.id;
    return true;
}

bool weft_lane_out_awaits(const struct weft_lane_out *lane, uint64_t id)
{
    return lane->awaits_calls && id == lane->id;
}

void weft_lane_out_take_call(struct weft_lane_out *lane, int fd)
{
    dialer_take_call(lane->dialer, fd);
}
