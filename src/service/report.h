/* The parts of the status that served and mirrored flows have in common. */
#ifndef WEFT_SERVICE_REPORT_H
#define WEFT_SERVICE_REPORT_H

#include "service/condition.h"
#include "service/history.h"

struct flow_report {
    const char *role, *domain, *id, *label, *group;
    const struct flow_info *format; /* its kind is 0 if it is not known */
    const struct condition *condition;
    const struct history *history;
    double lag_ms;
    json_t *via; /* borrowed; may be NULL */
};

/* With an empty array of "links". */
json_t *report_flow(const struct flow_report *flow);

/* `direction` is "initiator" or "target". */
json_t *report_link(const char *direction, const char *peer, const struct link_sample *sample,
                    const struct condition *condition, const struct flow_info *format);

/* How old the newest media was, by this host's clock, when it crossed. NAN unless it is live. */
double link_lag_ms(const struct link_sample *sample, enum state state,
                   const struct flow_info *format);

#endif
