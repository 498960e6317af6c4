/* What the sending ends of the lanes to one peer share, across threads. Start it zeroed. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct lane_peer {
    _Atomic uint64_t late_until;  /* small media is late, so bulk lanes yield until then */
    _Atomic uint64_t carried;     /* bytes that have arrived */
    _Atomic uint64_t late_by;     /* its queueing delay then */
    _Atomic uint64_t cross_delay; /* see congestion.h */
};
