#include "replicate/bandwidth.h"

#include <math.h>

#include "format/definition.h"
#include "replicate/replica.h"

/* Whole bits, so that sums come back to exactly 0. */
static struct {
    double limit, used;
} bandwidth;

void bandwidth_set_limit(double limit)
{
    bandwidth.limit = limit;
}

double bandwidth_limit(void)
{
    return bandwidth.limit;
}

double bandwidth_used(void)
{
    return bandwidth.used;
}

static bool is_hitless(const struct replica *replica)
{
    return strcmp(replica->upstream->transport.paths, "hitless") == 0;
}

/* One source carries the flow while the others stand by. If it is hitless, each path has it all. */
static double cost_of(const struct mirrored_flow *flow)
{
    const struct replica *replica, *other;
    double most = 0;

    LIST_FOREACH (replica, &flow->replicas, siblings) {
        double cost = replica->booked;
        LIST_FOREACH (other, &flow->replicas, siblings)
            if (other != replica && cost > 0 && is_hitless(replica) && is_hitless(other) &&
                path_vector_equal(&replica->description.via, &other->description.via))
                cost += other->booked;
        most = fmax(most, cost);
    }
    return most;
}

static void set_booked(struct replica *replica, double rate)
{
    struct mirrored_flow *flow = replica->mirrored;

    replica->booked = rate;
    bandwidth.used -= flow->booked;
    flow->booked = cost_of(flow);
    bandwidth.used += flow->booked;
}

/* A definition that cannot be parsed is refused when the mirror is made. */
static double rate_of(const struct replica *replica)
{
    struct flow_info info = {0};
    uint8_t id[16];

    return definition_parse(replica->description.definition, id, &info.format)
               ? ceil(8 * flow_byte_rate(&info))
               : 0;
}

bool bandwidth_book(struct replica *replica)
{
    const double before = bandwidth.used;

    set_booked(replica, rate_of(replica));

    const double needed = bandwidth.used - before;
    if (bandwidth.limit == 0 || needed <= 0 || bandwidth.used <= bandwidth.limit)
        return true;
    set_booked(replica, 0);
    oper_status_set(&replica->local_error, STATE_REFUSED,
                    "it needs %.1f Mbit/s, and %.1f of the %.1f that --max-rate allows are in use",
                    needed / 1e6, bandwidth.used / 1e6, bandwidth.limit / 1e6);
    oper_status_advise(&replica->local_error, "drop another flow, or raise --max-rate");
    return false;
}

void bandwidth_unbook(struct replica *replica)
{
    if (replica->booked != 0)
        set_booked(replica, 0);
}
