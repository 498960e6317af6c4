/* Makes a new flow's files. */
#pragma once

#include "flow/options.h"

/* What a writer asks for. */
struct flow_request {
    const char *definition;
    struct weft_ring_shape shape; /* with no ring length yet */
    struct writer_options options;
};

/*
 * Builds the flow out of readers' sight, and then gives it its name. On success `*lock` holds a
 * writer's lock. MXL_ERR_EXISTS if another writer was quicker. A failure leaves nothing behind.
 */
mxlStatus create_flow(const char *domain, const struct flow_request *request,
                      struct weft_ring **ring, int *lock);
