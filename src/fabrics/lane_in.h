/* The receiving end of a lane, as its targets see it. lanes.h has the calls for programs. */
#pragma once

#include "fabrics/lanes.h"
#include "link/lane/demux.h"

struct demux *lane_in_demux(const struct weft_lane_in *lane);
