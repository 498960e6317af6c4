/* Maps the grains' regions, or the audio bounce ring. */
#include "fabrics/sdk/regions.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "fabrics/sdk/layout.h"

/*
 * The peer writes a header before the payload. So it gets the slot's real payload behind a header
 * that is only ours, and readers see nothing of what it says until that has been checked.
 */
static bool map_slot(const struct weft_ring *ring, uint32_t slot, struct link_region *region)
{
    region->base = memory_reserve(region->size);
    if (!region->base)
        return false;

    const int fd = weft_ring_open_slot(ring, slot, O_RDWR | O_CLOEXEC);
    const bool mapped =
        fd >= 0 && mmap(region->base + WEFT_GRAIN_PAYLOAD_OFFSET,
                        region->size - WEFT_GRAIN_PAYLOAD_OFFSET, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_FIXED, fd, WEFT_GRAIN_PAYLOAD_OFFSET) != MAP_FAILED;
    if (!mapped)
        weft_error_set("cannot map slot %u: %m", slot);
    if (fd >= 0)
        close(fd);
    return mapped;
}

static bool map_slots(struct sdk_regions *regions, const struct weft_ring *ring, bool locked)
{
    (void)locked;
    /* With larger pages the header cannot be mapped apart, and is put right after each write. */
    regions->mapped = WEFT_GRAIN_PAYLOAD_OFFSET % (size_t)sysconf(_SC_PAGESIZE) == 0;

    for (uint32_t slot = 0; slot < regions->count; slot++) {
        struct link_region *region = &regions->list[slot];
        region->size = WEFT_GRAIN_PAYLOAD_OFFSET + (size_t)weft_ring_shape(ring)->format.grain_size;
        if (!regions->mapped)
            region->base = weft_ring_slot(ring, slot);
        else if (!map_slot(ring, slot, region))
            return false;
    }
    return true;
}

/* The SDK's initiator refuses a block that is larger than an entry, and does not wait for room. */
static bool map_bounce_ring(struct sdk_regions *regions, const struct weft_ring *ring, bool locked)
{
    const struct weft_ring_shape *shape = weft_ring_shape(ring);
    const size_t samples = MIN(MAX(shape->sync_batch, locked ? 480 : 2048), shape->span);
    const size_t budget = locked ? 2 << 20 : 64 << 20;

    regions->mapped = true;
    regions->entry_size =
        sizeof(struct sdk_samples_header) + samples * format_sample_frame_size(&shape->format);
    regions->entry_stride = howmany(regions->entry_size, 64) * 64;
    regions->entry_count = (uint32_t)MIN(MAX(budget / regions->entry_stride, 16), 128);
    regions->list[0].size = regions->entry_stride * regions->entry_count;
    regions->list[0].base = memory_reserve(regions->list[0].size);
    return regions->list[0].base != NULL;
}

bool sdk_regions_map(struct sdk_regions *regions, const struct weft_ring *ring, bool locked)
{
    static bool (*const map[STORAGE_COUNT])(struct sdk_regions *, const struct weft_ring *,
                                            bool) = {
        [STORAGE_DISCRETE] = map_slots,
        [STORAGE_CONTINUOUS] = map_bounce_ring,
    };
    const struct weft_ring_shape *shape = weft_ring_shape(ring);
    const uint32_t count = MAX(shape->grain_count, 1);

    *regions = (struct sdk_regions){.list = calloc(count, sizeof *regions->list)};
    if (!regions->list)
        return FAIL(false, "out of memory");
    regions->count = count;
    return map[shape->storage](regions, ring, locked);
}

void sdk_regions_unmap(struct sdk_regions *regions)
{
    for (uint32_t i = 0; regions->mapped && i < regions->count; i++)
        if (regions->list[i].base)
            munmap(regions->list[i].base, regions->list[i].size);
    free(regions->list);
    *regions = (struct sdk_regions){0};
}
