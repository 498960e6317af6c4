/* A writer's hold on a flow, from making or joining it to leaving it. */
#ifndef WEFT_FLOW_TENURE_H
#define WEFT_FLOW_TENURE_H

#include "flow/create.h"

struct tenure {
    struct weft_ring *ring;
    int lock; /* never mapped: a mapping would keep the lock for as long as the ring lives */
    bool keeps_files;
};

/* Makes the flow, joins it, or replaces one that nobody writes and that does not fit. */
mxlStatus tenure_begin(struct tenure *tenure, const char *domain,
                       const struct flow_request *request, bool *created);

/* Removes the flow if it has no other writer, unless its files are to be kept. */
void tenure_end(struct tenure *tenure);

bool tenure_is_sole(const struct tenure *tenure);

/* MXL_ERR_CONFLICT, naming both formats, unless the ring has the format of `wanted`. */
mxlStatus tenure_check_format(const struct weft_ring *ring, const struct weft_ring_shape *wanted);

#endif
