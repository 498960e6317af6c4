/*
 * The MXL Fabrics API: copies a flow from one domain to others, across a network.
 *
 * The receiving host sets up a target on a flow writer and hands its target info, by any means, to
 * the sending host. That sets up an initiator on a flow reader, adds the target, and transfers each
 * grain or block of samples. The receiver reads each arrival and commits it.
 *
 * Nothing runs in the background: both ends must keep making their read and progress calls. A
 * target or an initiator is used by one thread at a time. After a failure, weft_last_error() in
 * weft/diagnostics.h has the cause; weft/fabrics.h has the options and each link's state.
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

/* How to reach a target. Whoever has it may write to the flow, so treat it as a password. */
typedef struct mxlFabricsTargetInfo_t *mxlFabricsTargetInfo;

/* Other libfabric providers are named in the options. */
typedef enum mxlFabricsProvider_t {
    MXL_FABRICS_PROVIDER_ANY = 0, /* in a query: all; in a set-up: the fastest that works */
    MXL_FABRICS_PROVIDER_TCP = 1,
    MXL_FABRICS_PROVIDER_VERBS = 2,
    MXL_FABRICS_PROVIDER_EFA = 3,
    MXL_FABRICS_PROVIDER_SHM = 4,
} mxlFabricsProvider;

/*
 * Usually a local IP address and a port. Either may be NULL: every address, any port. On shm they
 * are free text. They are copied.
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
 * In a list, what an interface can do. In a set-up, `flags` must have REMOTE_WRITE, or SEND_RECEIVE
 * to do without it; blocking calls always work, and larger transfers are split.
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
    const char *attr; /* in a list: JSON about the device; otherwise ignored */
} mxlFabricsInterfaceConfig;

typedef struct mxlFabricsInterfaceList_t mxlFabricsInterfaceList;
struct mxlFabricsInterfaceList_t {
    mxlFabricsInterfaceList *next;
    mxlFabricsInterfaceConfig interface;
};

/*
 * The writer and the reader may be released once the set-up has returned. A set-up stays with that
 * very flow: if the flow is removed and made anew, set up again.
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

/* `options` is not used. */
MXL_EXPORT mxlStatus mxlFabricsCreateInstance(mxlInstance instance, const char *options,
                                              mxlFabricsInstance *fabrics);

/* Destroys the targets and initiators that are left, too. */
MXL_EXPORT mxlStatus mxlFabricsDestroyInstance(mxlFabricsInstance fabrics);

/*
 * Lists this host's interfaces; with a `query`, those of its provider and node. The caller frees
 * the list, which is NULL if empty.
 */
MXL_EXPORT mxlStatus mxlFabricsGetInterfaces(mxlFabricsInstance fabrics,
                                             const mxlFabricsInterfaceConfig *query,
                                             mxlFabricsInterfaceList **list);
MXL_EXPORT mxlStatus mxlFabricsFreeInterfaceList(mxlFabricsInterfaceList *list);

/* ---- Targets ---- */

MXL_EXPORT mxlStatus mxlFabricsCreateTarget(mxlFabricsInstance fabrics, mxlFabricsTarget *target);
MXL_EXPORT mxlStatus mxlFabricsDestroyTarget(mxlFabricsInstance fabrics, mxlFabricsTarget target);

/*
 * Starts listening, in place of any earlier set-up. `options` is JSON, "" or NULL. The caller frees
 * `*info`. It stays good for a later target with the same domain, flow, node and service.
 * MXL_ERR_NO_FABRIC if the provider or the address cannot be had.
 */
MXL_EXPORT mxlStatus mxlFabricsTargetSetup(mxlFabricsTarget target,
                                           const mxlFabricsTargetConfig *config,
                                           const char *options, mxlFabricsTargetInfo *info);

/*
 * Takes the next arrival, in the order sent: one for each transfer. Its media is in the flow's
 * ring; open and commit that index, with the info that opening returns, to show it to readers.
 * That may be put off, but opening is MXL_ERR_OUT_OF_RANGE_TOO_LATE once later reads have given its
 * place to newer media, or have found that the source's index went back: skip that arrival.
 * MXL_ERR_NOT_READY: none came; call again. MXL_ERR_INVALID_STATE: the flow is audio, or the target
 * is not set up. A link that fails is no error here: the target goes back to listening.
 */
MXL_EXPORT mxlStatus mxlFabricsTargetReadGrainNonBlocking(mxlFabricsTarget target, uint64_t *index);
MXL_EXPORT mxlStatus mxlFabricsTargetReadGrain(mxlFabricsTarget target, uint16_t timeoutMs,
                                               uint64_t *index);

/* The same for audio: the samples [*headIndex - *count, *headIndex) have arrived. */
MXL_EXPORT mxlStatus mxlFabricsTargetReadSamplesNonBlocking(mxlFabricsTarget target,
                                                            uint64_t *headIndex, size_t *count);
MXL_EXPORT mxlStatus mxlFabricsTargetReadSamples(mxlFabricsTarget target, uint16_t timeoutMs,
                                                 uint64_t *headIndex, size_t *count);

/* ---- Initiators ---- */

MXL_EXPORT mxlStatus mxlFabricsCreateInitiator(mxlFabricsInstance fabrics,
                                               mxlFabricsInitiator *initiator);
MXL_EXPORT mxlStatus mxlFabricsDestroyInitiator(mxlFabricsInstance fabrics,
                                                mxlFabricsInitiator initiator);

/* Replaces any earlier set-up and its targets. `options` is JSON, "" or NULL. */
MXL_EXPORT mxlStatus mxlFabricsInitiatorSetup(mxlFabricsInitiator initiator,
                                              const mxlFabricsInitiatorConfig *config,
                                              const char *options);

/*
 * Adds a target, which the progress calls connect, and connect again whenever the link fails.
 * `info` is copied. MXL_ERR_EXISTS if it is there already. A host name in it is looked up here,
 * once, which may block; MXL_ERR_INVALID_ARG if that fails.
 */
MXL_EXPORT mxlStatus mxlFabricsInitiatorAddTarget(mxlFabricsInitiator initiator,
                                                  mxlFabricsTargetInfo info);

/* The progress calls finish what is queued for it, and then close. MXL_ERR_NOT_FOUND if unknown. */
MXL_EXPORT mxlStatus mxlFabricsInitiatorRemoveTarget(mxlFabricsInitiator initiator,
                                                     mxlFabricsTargetInfo info);

/*
 * Queues the slices [startSlice, endSlice) of a grain for every target, and starts sending. An end
 * of MXL_GRAIN_VALID_SLICES_ALL means the last slice; [0, 0) sends only the flags. A grain that the
 * flow does not hold, or slices that it has not committed, arrive flagged INVALID.
 * MXL_ERR_NOT_READY: the queue of a healthy, connected target is full and nothing was queued; make
 * progress first.
 */
MXL_EXPORT mxlStatus mxlFabricsInitiatorTransferGrain(mxlFabricsInitiator initiator, uint64_t index,
                                                      uint16_t startSlice, uint16_t endSlice);

/* The same for [headIndex - count, headIndex). What the flow does not hold arrives as silence. */
MXL_EXPORT mxlStatus mxlFabricsInitiatorTransferSamples(mxlFabricsInitiator initiator,
                                                        uint64_t headIndex, size_t count);

/*
 * Connects and sends. MXL_STATUS_OK: every healthy target is connected and has nothing queued.
 * MXL_ERR_NOT_READY: not yet, or no target is healthy; call again. Anything else: every target has
 * refused, and later calls keep trying.
 */
MXL_EXPORT mxlStatus mxlFabricsInitiatorMakeProgressNonBlocking(mxlFabricsInitiator initiator);
MXL_EXPORT mxlStatus mxlFabricsInitiatorMakeProgressBlocking(mxlFabricsInitiator initiator,
                                                             uint16_t timeoutMs);

/* ---- Text. Thread-safe. ---- */

/*
 * With a NULL `text`, the ToString calls set `*size` to the room needed, NUL included. Otherwise
 * `*size` is the room there is, and too little gives MXL_ERR_STRLEN.
 */
MXL_EXPORT mxlStatus mxlFabricsProviderFromString(const char *text, mxlFabricsProvider *provider);
MXL_EXPORT mxlStatus mxlFabricsProviderToString(mxlFabricsProvider provider, char *text,
                                                size_t *size);

/* Target info is JSON. The caller frees what FromString returns. */
MXL_EXPORT mxlStatus mxlFabricsTargetInfoToString(mxlFabricsTargetInfo info, char *text,
                                                  size_t *size);
MXL_EXPORT mxlStatus mxlFabricsTargetInfoFromString(const char *text, mxlFabricsTargetInfo *info);
MXL_EXPORT mxlStatus mxlFabricsFreeTargetInfo(mxlFabricsTargetInfo info);

#ifdef __cplusplus
}
#endif

#endif
