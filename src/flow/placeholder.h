/*
 * A placeholder is a flow whose files have headers but no memory for media, until somebody reads
 * it. Readers open it as any flow, and find a head that has not moved yet. A writer that is given
 * the option "placeholder" makes one, and then uses these calls, which are private exports.
 *
 * A reader may not be able to write anything, and on the MXL SDK it leaves no sign of reading
 * audio. But every reader maps the flow's first media file, and the kernel grants a write lease
 * (fcntl(2)) only on a file that nobody else has open or mapped. So the writer asks for a lease,
 * and gives it back at once. That holds across containers and restarts, and after a reader has
 * crashed.
 */
#pragma once

#include <stdbool.h>

#include <mxl/flow.h>

/* As stored in a flow's header. */
enum weft_demand {
    WEFT_DEMAND_IGNORED,   /* it is an ordinary flow */
    WEFT_DEMAND_NONE,      /* it has no memory for media */
    WEFT_DEMAND_READ,      /* somebody wants it */
    WEFT_DEMAND_LINGERING, /* somebody did until lately */
};

enum weft_readers {
    WEFT_READERS_NONE,
    WEFT_READERS_SOME,
    WEFT_READERS_HIDDEN, /* by a glance, so ask again */
    WEFT_READERS_FAILED, /* with a last error */
};

/* ---- For the writer. Only one thread at a time may use it. ---- */

/* Allocates and maps the memory, after which media can be written. A failure takes none. */
mxlStatus weft_placeholder_fill(mxlInstance instance, mxlFlowWriter writer);

/* Gives the memory back, and forgets the media. MXL_ERR_CONFLICT if somebody has the flow open. */
mxlStatus weft_placeholder_empty(mxlInstance instance, mxlFlowWriter writer);

/*
 * Unless `watch` is NULL, it gets a watch of `inotify`, or -1. That reports once, when the flow is
 * next opened, so no reader goes unnoticed between the answer and the event.
 */
enum weft_readers weft_placeholder_readers(mxlFlowWriter writer, int inotify, int *watch);

enum weft_demand weft_placeholder_demand(mxlFlowWriter writer);

/* Tells `weft ls` whether a filled placeholder is read or lingers. */
void weft_placeholder_show(mxlFlowWriter writer, bool is_read);

/* ---- For programs that look at flows, and must not be taken for demand ---- */

enum weft_look {
    WEFT_LOOK_AT_HEADER, /* for any length of time; the reader has no media */
    WEFT_LOOK_GLANCE,    /* at the media too, if there is any. It hides readers, so be brief */
};

/* For an ordinary flow, this is mxlCreateFlowReader(). */
mxlStatus weft_flow_look(mxlInstance instance, const char *id, enum weft_look look,
                         mxlFlowReader *reader);

enum weft_demand weft_flow_demand(mxlFlowReader reader);

/* Whether two readers have the same files. */
bool weft_flow_is_same(mxlFlowReader a, mxlFlowReader b);
