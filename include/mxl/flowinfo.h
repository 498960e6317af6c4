/*
 * The header of a flow. These structures are also stored in the flow's `data` file, so their sizes
 * and offsets never change. Reserved bytes are written as zero, and ignored when read.
 */
#ifndef MXL_FLOWINFO_H
#define MXL_FLOWINFO_H

#include <stdint.h>
#include <sys/types.h>

#include <mxl/dataformat.h>
#include <mxl/rational.h>

/* v210 and data have one plane. v210a has two: the fill (picture), and then the key (alpha). */
#define MXL_MAX_PLANES_PER_GRAIN 4

#ifdef __cplusplus
extern "C" {
#endif

typedef enum mxlPayloadLocation {
    MXL_PAYLOAD_LOCATION_HOST_MEMORY = 0,
    MXL_PAYLOAD_LOCATION_DEVICE_MEMORY = 1, /* this library cannot create or open such flows */
} mxlPayloadLocation;

/* The configuration that every flow has. 128 bytes. */
typedef struct mxlCommonFlowConfigInfo_t {
    uint8_t id[16];  /* the UUID's bytes, in the order of its text form */
    uint32_t format; /* an mxlDataFormat */
    uint32_t flags;  /* 0 */

    /* Grains or samples a second, in lowest terms. In interlaced video each field is a grain. */
    mxlRational grainRate;

    /*
     * The writer's hints, in slices or samples: the most that it commits at once, and the most that
     * it commits before it wakes readers. They help a reader to choose how much to read at once.
     */
    uint32_t maxCommitBatchSizeHint;
    uint32_t maxSyncBatchSizeHint;

    uint32_t payloadLocation; /* an mxlPayloadLocation */
    int32_t deviceIndex;      /* -1 for host memory */
    uint8_t reserved[72];
} mxlCommonFlowConfigInfo;

/* The further configuration of a video or data flow. 64 bytes. */
typedef struct mxlDiscreteFlowConfigInfo_t {
    /*
     * Bytes in one slice of each plane, and 0 for planes not in use. A slice of video is a line
     * with its padding; a slice of data is a byte. A payload holds whole planes, one after another.
     */
    uint32_t sliceSizes[MXL_MAX_PLANES_PER_GRAIN];
    uint32_t grainCount; /* slots in the ring; grain i lies in slot i % grainCount */
    uint8_t reserved[44];
} mxlDiscreteFlowConfigInfo;

/* The further configuration of an audio flow. 64 bytes. */
typedef struct mxlContinuousFlowConfigInfo_t {
    uint32_t channelCount;
    uint32_t bufferLength; /* samples in each channel's ring, of which half can be read */
    uint8_t reserved[56];
} mxlContinuousFlowConfigInfo;

/* Who assigns the names in an event's dataItemType. */
typedef enum mxlEventRegistryType {
    MXL_EVENT_REGISTRY_TYPE_MXL = 0,   /* programs do, with a prefix: "x-acme:tally" */
    MXL_EVENT_REGISTRY_TYPE_SMPTE = 1, /* the register of ST 2110-41: hex digits, with no "0x" */
} mxlEventRegistryType;

/* The further configuration of an event flow. 64 bytes. */
typedef struct mxlEventFlowConfigInfo_t {
    uint32_t eventCount;       /* slots in the ring; entry i lies in slot i % eventCount */
    uint32_t eventPayloadSize; /* the most bytes that one entry can have */
    uint8_t reserved[56];
} mxlEventFlowConfigInfo;

/* All that is fixed when a flow is created. `common.format` tells which union member is valid. */
typedef struct mxlFlowConfigInfo_t {
    mxlCommonFlowConfigInfo common;
    union {
        mxlDiscreteFlowConfigInfo discrete;
        mxlContinuousFlowConfigInfo continuous;
        mxlEventFlowConfigInfo event;
    };
} mxlFlowConfigInfo;

/* The values that change as a flow runs. 64 bytes. Both times start at the flow's creation. */
typedef struct mxlFlowRuntimeInfo_t {
    /*
     * The newest grain that is committed, in whole or in part, or the index just after the newest
     * committed sample. It is 0 before the first commit. In an event flow it is the newest entry,
     * and MXL_UNDEFINED_INDEX before the first commit.
     */
    uint64_t headIndex;
    uint64_t lastWriteTime; /* the timestamp of the latest commit */
    uint64_t lastReadTime;  /* about when a grain was last read; audio reads are not tracked */
    uint8_t reserved[40];
} mxlFlowRuntimeInfo;

/* The whole header. 2048 bytes. */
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
