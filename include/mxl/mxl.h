/*
 * Status codes, and the instance through which a program uses a domain.
 *
 * A domain is a folder that holds flows (see mxl/flow.h), and should be on tmpfs. Any number of
 * processes may share one, whether they run on this library or on the MXL SDK.
 *
 * When a call fails, weft_last_error() in weft/diagnostics.h tells what failed and why.
 */
#ifndef MXL_MXL_H
#define MXL_MXL_H

#include <stdbool.h>
#include <stdint.h>

#include <mxl/platform.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum mxlStatus {
    MXL_STATUS_OK = 0,
    MXL_ERR_UNKNOWN = 1,                /* any other failure, such as a full domain */
    MXL_ERR_FLOW_NOT_FOUND = 2,         /* the domain has no flow of that id */
    MXL_ERR_OUT_OF_RANGE_TOO_LATE = 3,  /* newer media has overwritten that index */
    MXL_ERR_OUT_OF_RANGE_TOO_EARLY = 4, /* that index is not written yet: ask again */
    MXL_ERR_INVALID_FLOW_READER = 5,    /* NULL, or a reader of another kind of flow */
    MXL_ERR_INVALID_FLOW_WRITER = 6,    /* NULL, or a writer of another kind of flow */
    MXL_ERR_TIMEOUT = 7,
    MXL_ERR_INVALID_ARG = 8,
    MXL_ERR_CONFLICT = 9,           /* a live flow has that id and another format */
    MXL_ERR_PERMISSION_DENIED = 10, /* a file's mode or a read-only mount forbids it */
    MXL_ERR_FLOW_INVALID = 11,      /* the flow was removed or replaced, or its files are damaged */

    /* Only the calls of mxl/fabrics.h, weft/fabrics.h and weft/flow.h return these. */
    MXL_ERR_STRLEN = 1024,
    MXL_ERR_INTERRUPTED = 1025,
    MXL_ERR_NO_FABRIC = 1026,
    MXL_ERR_INVALID_STATE = 1027,
    MXL_ERR_INTERNAL = 1028,
    MXL_ERR_NOT_READY = 1029,
    MXL_ERR_NOT_FOUND = 1030,
    MXL_ERR_EXISTS = 1031,
    MXL_ERR_UNSUPPORTED_OPERATION = 1032,
} mxlStatus;

/* The version of the MXL API that the library implements. */
typedef struct mxlVersionType {
    uint16_t major;
    uint16_t minor;
    uint16_t bugfix;
    uint16_t build;
    const char *full; /* text that also names Weft's version; the library owns it */
} mxlVersionType;

/*
 * A program's handle on one domain. It owns the readers, writers and synchronization groups that
 * are created through it. All calls that take an instance are thread-safe, except
 * mxlDestroyInstance().
 */
typedef struct mxlInstance_t *mxlInstance;

/* Fills in `version`. It fails only if that is NULL. */
MXL_EXPORT mxlStatus mxlGetVersion(mxlVersionType *version);

/*
 * Opens the domain in the existing folder `domain`. Write access is needed only to write flows.
 * `options` is NULL, "" or a JSON object, whose keys are ignored. Returns NULL on failure.
 */
MXL_EXPORT mxlInstance mxlCreateInstance(const char *domain, const char *options);

/* Releases every reader, writer and group that the instance still owns, and frees it. */
MXL_EXPORT mxlStatus mxlDestroyInstance(mxlInstance instance);

/*
 * Cleans up after crashed writers. It removes each flow that has no live writer, even if the flow
 * has readers. A flow that the caller has no permission to remove is skipped.
 */
MXL_EXPORT mxlStatus mxlGarbageCollectFlows(mxlInstance instance);

/* Tells whether `path`, which must exist, is on tmpfs or ramfs. */
MXL_EXPORT mxlStatus mxlIsTmpFs(const char *path, bool *isTmpFs);

#ifdef __cplusplus
}
#endif

#endif
