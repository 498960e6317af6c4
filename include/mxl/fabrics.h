/*
 * The MXL Fabrics API: copies a flow from one domain to others, across a network.
 *
 * The receiving host sets up a target on a flow writer. That gives it a target info, which it
 * passes to the sending host by any means. The sending host sets up an initiator on a flow reader,
 * adds the target to it, and transfers each grain or block of samples. The receiving host reads
 * each transfer as it arrives, and commits it to its flow.
 *
 * The library works only inside your calls, so both ends must keep making their read and progress
 * calls. Use each target or initiator from one thread at a time.
 *
 * After a failure, weft_last_error() in weft/diagnostics.h gives the cause. weft/fabrics.h
 * describes the options, and gives the state of each link.
 */
#ifndef MXL_FABRICS_H
#define MXL_FABRICS_H

#include <stddef.h>
#include <stdint.h>

#include <mxl/flow.h>
#include <mxl/mxl.h>
#include <mxl/platform.h>

/* The `version` of each struct below. */
#define MXL_FABRICS_API_VERSION 0
#define MXL_FABRICS_FLAG(n) (1 << (n))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mxlFabricsInstance_t *mxlFabricsInstance;
typedef struct mxlFabricsTarget_t *mxlFabricsTarget;
typedef struct mxlFabricsInitiator_t *mxlFabricsInitiator;

/* Tells an initiator how to reach a target. It lets anyone write to the flow: keep it secret. */
typedef struct mxlFabricsTargetInfo_t *mxlFabricsTargetInfo;

/* To use any other libfabric provider, name it in the option "provider" (see weft/fabrics.h). */
typedef enum mxlFabricsProvider_t {
    MXL_FABRICS_PROVIDER_ANY = 0, /* in a query: all; in a set-up: the fastest that works */
    MXL_FABRICS_PROVIDER_TCP = 1,
    MXL_FABRICS_PROVIDER_VERBS = 2,
    MXL_FABRICS_PROVIDER_EFA = 3,
    MXL_FABRICS_PROVIDER_SHM = 4,
} mxlFabricsProvider;

/*
 * `node` is usually a local IP address, or NULL for every address. `service` is a port, or NULL for
 * any free one. On shm both are arbitrary text. The library copies the strings.
 */
typedef struct mxlFabricsEndpointAddress_t {
    const char *node;
    const char *service;
} mxlFabricsEndpointAddress;

typedef enum mxlFabricsInterfaceCapFlags_t {
    MXL_FABRICS_IFACE_CAP_BLOCKING_OPERATIONS = MXL_FABRICS_FLAG(0),
    MXL_FABRICS_IFACE_CAP_REMOTE_WRITE = MXL_FABRICS_FLAG(1),
    MXL_FABRICS_IFACE_CAP_SEND_RECEIVE = MXL_FABRICS_FLAG(2),
} mxlFabricsInterfaceCapFlags;

/*
 * In a list of interfaces, this tells what the interface can do. In a set-up, `flags` must have
 * REMOTE_WRITE, or else SEND_RECEIVE to work without remote writes. Blocking calls always work, and
 * transfers above the provider's largest message are split.
 */
typedef struct mxlFabricsInterfaceCaps_t {
    int version;
    uint64_t flags;
    uint64_t maxMessageSize;
} mxlFabricsInterfaceCaps;

typedef struct mxlFabricsInterfaceConfig_t {
    int version;
    mxlFabricsProvider provider;
    mxlFabricsInterfaceCaps caps;
    mxlFabricsEndpointAddress address;
    const char *attr; /* in a list, JSON that describes the device; ignored in a set-up */
} mxlFabricsInterfaceConfig;

typedef struct mxlFabricsInterfaceList_t mxlFabricsInterfaceList;
struct mxlFabricsInterfaceList_t {
    mxlFabricsInterfaceList *next;
    mxlFabricsInterfaceConfig interface;
};

/*
 * The writer, or an initiator's reader, may be released once the set-up call has returned. If the
 * flow is later removed and created again, the set-up stays with the old flow, so set up again.
 */
typedef struct mxlFabricsTargetConfig_t {
    int version;
    mxlFabricsInterfaceConfig interface;
    mxlFlowWriter writer;
} mxlFabricsTargetConfig;

typedef struct mxlFabricsInitiatorConfig_t {
    int version;
    mxlFabricsInterfaceConfig interface;
    mxlFlowReader reader;
} mxlFabricsInitiatorConfig;

/* ---- Instances and interfaces. Thread-safe. ---- */

/* Creates the instance that owns targets and initiators. `options` is not used. */
MXL_EXPORT mxlStatus mxlFabricsCreateInstance(mxlInstance instance, const char *options,
                                              mxlFabricsInstance *fabrics);

/* Destroys the instance, and any targets and initiators that it still owns. */
MXL_EXPORT mxlStatus mxlFabricsDestroyInstance(mxlFabricsInstance fabrics);

/*
 * Lists this host's interfaces. If `query` is not NULL, it lists only those that match its provider
 * and node. An empty list is NULL. The caller frees the list.
 */
MXL_EXPORT mxlStatus mxlFabricsGetInterfaces(mxlFabricsInstance fabrics,
                                             const mxlFabricsInterfaceConfig *query,
                                             mxlFabricsInterfaceList **list);
MXL_EXPORT mxlStatus mxlFabricsFreeInterfaceList(mxlFabricsInterfaceList *list);

/* ---- Targets ---- */

MXL_EXPORT mxlStatus mxlFabricsCreateTarget(mxlFabricsInstance fabrics, mxlFabricsTarget *target);
MXL_EXPORT mxlStatus mxlFabricsDestroyTarget(mxlFabricsInstance fabrics, mxlFabricsTarget target);

/*
 * Starts listening, and ends any earlier set-up of this target. `options` is JSON, "" or NULL.
 *
 * The caller frees `*info`. The info is also valid for a later target with the same domain, flow,
 * node and service, so initiators reconnect after a restart.
 *
 *   MXL_ERR_NO_FABRIC  the provider or the address is not available
 */
MXL_EXPORT mxlStatus mxlFabricsTargetSetup(mxlFabricsTarget target,
                                           const mxlFabricsTargetConfig *config,
                                           const char *options, mxlFabricsTargetInfo *info);

/*
 * These return the index of the next transfer that has arrived, in the order of sending. Its media
 * is already in the flow's ring. To publish it, call mxlFlowWriterOpenGrain() with that index, and
 * commit the mxlGrainInfo that you get, unchanged.
 *
 * You may read further transfers before you open this one. Opening then returns
 * MXL_ERR_OUT_OF_RANGE_TOO_LATE if newer media has taken its slot, or if the source's index has
 * gone back since. Skip the grain in that case.
 *
 * A failed link is not an error here: the target goes back to listening.
 *
 *   MXL_ERR_NOT_READY      nothing has arrived: call again
 *   MXL_ERR_INVALID_STATE  the flow is audio, or the target is not set up
 */
MXL_EXPORT mxlStatus mxlFabricsTargetReadGrainNonBlocking(mxlFabricsTarget target, uint64_t *index);
MXL_EXPORT mxlStatus mxlFabricsTargetReadGrain(mxlFabricsTarget target, uint16_t timeoutMs,
                                               uint64_t *index);

/*
 * The audio forms of the calls above. The samples [*headIndex - *count, *headIndex) have arrived.
 */
MXL_EXPORT mxlStatus mxlFabricsTargetReadSamplesNonBlocking(mxlFabricsTarget target,
                                                            uint64_t *headIndex, size_t *count);
MXL_EXPORT mxlStatus mxlFabricsTargetReadSamples(mxlFabricsTarget target, uint16_t timeoutMs,
                                                 uint64_t *headIndex, size_t *count);

/* ---- Initiators ---- */

MXL_EXPORT mxlStatus mxlFabricsCreateInitiator(mxlFabricsInstance fabrics,
                                               mxlFabricsInitiator *initiator);
MXL_EXPORT mxlStatus mxlFabricsDestroyInitiator(mxlFabricsInstance fabrics,
                                                mxlFabricsInitiator initiator);

/*
 * Sets the initiator up, and drops any earlier set-up and its targets. `options` is JSON, "" or
 * NULL.
 */
MXL_EXPORT mxlStatus mxlFabricsInitiatorSetup(mxlFabricsInitiator initiator,
                                              const mxlFabricsInitiatorConfig *config,
                                              const char *options);

/*
 * Adds a target. The progress calls connect to it, and reconnect whenever the link fails. `info` is
 * copied. If it has a host name, this call resolves the name, once, and may block to do so.
 *
 *   MXL_ERR_EXISTS       the target was already added
 *   MXL_ERR_INVALID_ARG  the host name cannot be resolved
 */
MXL_EXPORT mxlStatus mxlFabricsInitiatorAddTarget(mxlFabricsInitiator initiator,
                                                  mxlFabricsTargetInfo info);

/*
 * Removes a target. The progress calls send what is still queued for it, and then close its link.
 * Returns MXL_ERR_NOT_FOUND if the target was not added.
 */
MXL_EXPORT mxlStatus mxlFabricsInitiatorRemoveTarget(mxlFabricsInitiator initiator,
                                                     mxlFabricsTargetInfo info);

/*
 * Queues the slices [startSlice, endSlice) of a grain for every target, and starts sending. An
 * `endSlice` of MXL_GRAIN_VALID_SLICES_ALL means the end of the grain. The range [0, 0) sends only
 * the flags. If the flow does not hold the grain, or those slices are not committed, the grain
 * arrives as a gap, which the target's writer sees as flagged INVALID.
 *
 * MXL_ERR_NOT_READY means that a healthy, connected target has a full queue. Nothing was queued for
 * any target, so make a progress call and try again.
 */
MXL_EXPORT mxlStatus mxlFabricsInitiatorTransferGrain(mxlFabricsInitiator initiator, uint64_t index,
                                                      uint16_t startSlice, uint16_t endSlice);

/*
 * The audio form of the call above, for the samples [headIndex - count, headIndex). Samples that
 * the flow does not hold arrive as silence.
 */
MXL_EXPORT mxlStatus mxlFabricsInitiatorTransferSamples(mxlFabricsInitiator initiator,
                                                        uint64_t headIndex, size_t count);

/*
 * These connect to the targets and send what is queued. They wait only for healthy targets. A
 * target is unhealthy while it cannot be reached, or is stalled; docs/fabrics.md has the limits.
 *
 *   MXL_STATUS_OK      every healthy target is connected and has nothing queued
 *   MXL_ERR_NOT_READY  work remains, or no target is healthy: call again
 *   any other status   every target has refused, for that reason; later calls keep trying
 */
MXL_EXPORT mxlStatus mxlFabricsInitiatorMakeProgressNonBlocking(mxlFabricsInitiator initiator);
MXL_EXPORT mxlStatus mxlFabricsInitiatorMakeProgressBlocking(mxlFabricsInitiator initiator,
                                                             uint16_t timeoutMs);

/* ---- Text. Thread-safe. ---- */

/*
 * These convert a provider to and from its name. If `text` is NULL, a ToString call sets `*size` to
 * the bytes needed, including the NUL. Otherwise `*size` is the size of `text`, and the call
 * returns MXL_ERR_STRLEN if that is too small.
 */
MXL_EXPORT mxlStatus mxlFabricsProviderFromString(const char *text, mxlFabricsProvider *provider);
MXL_EXPORT mxlStatus mxlFabricsProviderToString(mxlFabricsProvider provider, char *text,
                                                size_t *size);

/* These convert target info to and from JSON. The caller frees the info that FromString returns. */
MXL_EXPORT mxlStatus mxlFabricsTargetInfoToString(mxlFabricsTargetInfo info, char *text,
                                                  size_t *size);
MXL_EXPORT mxlStatus mxlFabricsTargetInfoFromString(const char *text, mxlFabricsTargetInfo *info);
MXL_EXPORT mxlStatus mxlFabricsFreeTargetInfo(mxlFabricsTargetInfo info);

#ifdef __cplusplus
}
#endif

#endif
