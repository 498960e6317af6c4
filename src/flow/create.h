/* Makes a new flow's files. */
#pragma once

#include "flow/mapped.h"
#include "flow/options.h"

/* What a writer asks for. */
struct flow_request {
    const char *definition;
    struct weft_ring_shape shape; /* with no ring length yet */
    struct writer_options options;
};

static inline enum ring_access request_access(const struct flow_request *request)
{
    return request->options.is_placeholder ? RING_WRITE_BARE : RING_WRITE;
}

/*
 * Builds the flow out of readers' sight, and then gives it its name. On success `*lock` holds a
 * writer's lock. MXL_ERR_EXISTS if another writer was quicker. A failure leaves nothing behind.
 */
mxlStatus create_flow(const char *domain, const struct flow_request *request,
                      struct weft_ring **ring, int *lock);

/* Fails unless the domain has space for all of a flow's media. Call prompt_unbook() afterwards. */
mxlStatus create_check_room(const char *domain, const struct weft_ring_shape *shape);
