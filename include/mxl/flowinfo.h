/*
 * What a flow says of itself. These structures also lie in the flow's `data` file, so their sizes
 * and offsets never change. Reserved bytes are written as zero, and mean nothing when read.
 */
#ifndef MXL_FLOWINFO_H
#define MXL_FLOWINFO_H

#include <stdint.h>
#include <sys/types.h>

#include <mxl/dataformat.h>
#include <mxl/rational.h>

/* v210 and data use one plane; v210a uses two, the fill and then the key. */
#define MXL_MAX_PLANES_PER_GRAIN 4

#ifdef __cplusplus
extern "C" {
#endif

typedef enum mxlPayloadLocation {
    MXL_PAYLOAD_LOCATION_HOST_MEMORY = 0,
    MXL_PAYLOAD_LOCATION_DEVICE_MEMORY = 1, /* this library neither makes nor opens such flows */
} mxlPayloadLocation;

/* What every flow has. 128 bytes. */
typedef struct mxlCommonFlowConfigInfo_t {
    uint8_t id[16];  /* the UUID, in the order in which it is written */
    uint32_t format; /* an mxlDataFormat */
    uint32_t flags;  /* 0 */

    /* Grains or samples a second, in lowest terms. Interlaced video has a grain a field. */
    mxlRational grainRate;

    /*
     * The writer's hints, in slices or samples: the most that it commits at once, and the most that
     * it lets gather before it wakes readers. They help a reader to choose its own batch.
     */
    uint32_t maxCommitBatchSizeHint;
    uint32_t maxSyncBatchSizeHint;

    uint32_t payloadLocation; /* an mxlPayloadLocation */
    int32_t deviceIndex;      /* -1 for host memory */
    uint8_t reserved[72];
} mxlCommonFlowConfigInfo;

/* What a video or data flow adds. 64 bytes. */
typedef struct mxlDiscreteFlowConfigInfo_t {
    /*
     * Bytes in one slice of each plane, and 0 for planes not in use. A slice of video is a line
     * with its padding; a slice of data is a byte. A payload holds whole planes, one after another.
     */
    uint32_t sliceSizes[MXL_MAX_PLANES_PER_GRAIN];
    uint32_t grainCount; /* slots in the ring; grain i lies in slot i % grainCount */
    uint8_t reserved[44];
} mxlDiscreteFlowConfigInfo;

/* What an audio flow adds. 64 bytes. */
typedef struct mxlContinuousFlowConfigInfo_t {
    uint32_t channelCount;
    uint32_t bufferLength; /* samples in each channel's ring, of which half can be read */
    uint8_t reserved[56];
} mxlContinuousFlowConfigInfo;

/* All that is fixed when a flow is made. `common.format` tells which of the other two holds. */
typedef struct mxlFlowConfigInfo_t {
    mxlCommonFlowConfigInfo common;
    union {
        mxlDiscreteFlowConfigInfo discrete;
        mxlContinuousFlowConfigInfo continuous;
    };
} mxlFlowConfigInfo;

/* What changes as a flow runs. 64 bytes. Both times start as that of the flow's creation. */
typedef struct mxlFlowRuntimeInfo_t {
    /*
     * The newest grain that is committed, in whole or in part, or the index just after the newest
     * committed sample. It is 0 before the first commit.
     */
    uint64_t headIndex;
    uint64_t lastWriteTime; /* the timestamp of the latest commit */
    uint64_t lastReadTime;  /* about when a grain was last read; audio reads are not tracked */
    uint8_t reserved[40];
} mxlFlowRuntimeInfo;

/* 2048 bytes. */
typedef struct mxlFlowInfo_t {
    uint32_t version; /* 1 */
    uint32_t size;    /* of this structure */
    mxlFlowConfigInfo config;
    mxlFlowRuntimeInfo runtime;
    uint8_t reserved[1784];
} mxlFlowInfo;

#ifdef __cplusplus
}
#endif

#endif
