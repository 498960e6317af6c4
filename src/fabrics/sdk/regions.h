/* The memory that a target offers to initiators on the MXL SDK's protocol. */
#pragma once

#include "fabrics/geometry.h"
#include "link/link.h"

struct sdk_regions {
    struct link_region *list; /* a slot each; or for audio one, of `entry_count` entries */
    uint32_t count;
    bool mapped; /* by us, and not the ring's own */
    size_t entry_size, entry_stride;
    uint32_t entry_count;
};

/* `locked`: registering will lock the memory, so take less. Sets the last error. */
bool sdk_regions_map(struct sdk_regions *regions, const struct weft_ring *ring, bool locked);
void sdk_regions_unmap(struct sdk_regions *regions);
