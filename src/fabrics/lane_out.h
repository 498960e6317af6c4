/* The sending end of a lane, as its initiators see it. lanes.h has the calls for programs. */
#pragma once

#include "fabrics/lanes.h"
#include "fabrics/settings.h"
#include "link/lane/mux.h"
#include "link/ofi/provider.h"

struct weft_lane_out {
    struct settings settings;
    struct poller poller;
    struct ofi_providers providers;
    uint64_t id;
    bool is_for_video, awaits_calls;
    struct dialer *dialer;
    struct mux *mux;
};
