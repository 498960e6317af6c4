/* Opens domains, and finds out what is in them. */
#ifndef WEFT_MEDIA_DOMAIN_H
#define WEFT_MEDIA_DOMAIN_H

#include "media/flow.h"
#include "media/stop.h"

struct domain {
    mxlInstance instance;
    const char *path;
    bool made; /* its folder was not there before */
};

/* Opens the domain at `path`, which must outlive it. With `make`, makes its folder if need be. */
bool domain_open(struct domain *domain, const char *path, bool make);

/* Also removes a folder that was made for a run that `failed`, if it is empty. */
void domain_close(struct domain *domain, bool failed);

/* How often to look for a flow or file that is not there yet. */
enum {
    APPEARANCE_CHECK_MS = 40
};

/* Sleeps until there is something at `path`. False if stopped first, or past the deadline. */
bool path_await(const char *path, uint64_t deadline_ns, stop_check stopping);

/*
 * Opens the domain at `path` and a flow in it, as soon as both are there. `*waited` tells whether
 * they were not at first, so that the flow is new.
 */
bool domain_await_flow(struct domain *domain, const char *path, const char *id,
                       uint64_t deadline_ns, stop_check stopping, struct read_flow *flow,
                       bool *waited);

enum flow_state {
    FLOW_LIVE,      /* media is being committed */
    FLOW_IDLE,      /* it has a writer, which has committed nothing lately */
    FLOW_ABANDONED, /* its writer died */
    FLOW_UNREADABLE,
};

struct flow_survey {
    struct format format; /* just the id, if it is unreadable */
    enum flow_state state;
    uint64_t head; /* 0 before the first commit */
    double lag_ms; /* of the head */
    char error[512];
};

const char *flow_state_name(enum flow_state state);

/*
 * Looks at every flow, in the order of their ids; the caller frees `*flows`. It may watch for a
 * fraction of a second, since not every writer stamps its commits with the time.
 */
bool domain_survey(const struct domain *domain, struct flow_survey **flows, size_t *count);

#endif
