/*
 * Statuses, and the instance through which a program uses a domain.
 *
 * A domain is a folder, best on tmpfs, that holds flows (see mxl/flow.h). Any number of processes
 * may share one, whether they run on this library or on the MXL SDK.
 *
 * When a call fails, weft_last_error() of weft/diagnostics.h says on what, and why.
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
    MXL_ERR_UNKNOWN = 1,                /* none of the others, such as a full domain */
    MXL_ERR_FLOW_NOT_FOUND = 2,         /* the domain has no flow of that id */
    MXL_ERR_OUT_OF_RANGE_TOO_LATE = 3,  /* the ring has moved past that index */
    MXL_ERR_OUT_OF_RANGE_TOO_EARLY = 4, /* it is not written yet: ask again */
    MXL_ERR_INVALID_FLOW_READER = 5,    /* NULL, or a reader of another kind of flow */
    MXL_ERR_INVALID_FLOW_WRITER = 6,    /* NULL, or a writer of another kind of flow */
    MXL_ERR_TIMEOUT = 7,
    MXL_ERR_INVALID_ARG = 8,
    MXL_ERR_CONFLICT = 9,           /* a live flow has that id and another format */
    MXL_ERR_PERMISSION_DENIED = 10, /* by a file's mode, or a read-only mount */
    MXL_ERR_FLOW_INVALID = 11,      /* the flow was removed or replaced, or its files are damaged */

    /* Only the calls of mxl/fabrics.h return these. */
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
    const char *full; /* for people, with Weft's own version; the library owns it */
} mxlVersionType;

/*
 * A program's use of one domain. It owns the readers, writers and synchronization groups made
 * through it. All calls that take one are thread-safe, except mxlDestroyInstance().
 */
typedef struct mxlInstance_t *mxlInstance;

/* Fails only on NULL. */
MXL_EXPORT mxlStatus mxlGetVersion(mxlVersionType *version);

/*
 * Opens the existing folder `domain`. Write access is needed only to write flows. `options` is
 * NULL, "" or a JSON object, of which no key has a meaning yet. Returns NULL on failure.
 */
MXL_EXPORT mxlInstance mxlCreateInstance(const char *domain, const char *options);

/* Releases all that the instance still owns, as the release calls would, and frees it. */
MXL_EXPORT mxlStatus mxlDestroyInstance(mxlInstance instance);

/*
 * Removes what crashed writers left in the domain: each flow that has no live writer, whether or
 * not it has readers. A flow that the caller may not remove is passed over.
 */
MXL_EXPORT mxlStatus mxlGarbageCollectFlows(mxlInstance instance);

/* Tells whether `path`, which must exist, is on tmpfs or ramfs. */
MXL_EXPORT mxlStatus mxlIsTmpFs(const char *path, bool *isTmpFs);

#ifdef __cplusplus
}
#endif

#endif
