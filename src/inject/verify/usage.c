/*
 * A library that was named must be used. A prefix holds more than a run needs, so of its libraries
 * the MPI must be used, and one of libfabric and UCX. Using one member of a family counts for all.
 */
#include "inject/verify/dry_run.h"

static bool has_relative(const struct list *choices, const struct choice *choice)
{
    FOR_EACH (const struct choice, other, choices)
        if (other == choice || (choice->family && other->family == choice->family))
            return true;
    return false;
}

static bool is_injected(const struct choice *choice)
{
    return (choice->asked && choice->side == FROM_HOST) || choice->shimmed;
}

struct list usage_passed_by(const struct plan *plan, const struct list *used)
{
    struct list passed = {0};
    bool any = false, any_transport = false;

    FOR_EACH (const struct choice, choice, &plan->choices)
        if (is_injected(choice) && has_relative(used, choice)) {
            any = true;
            any_transport |= choice->family && choice->family->transport;
        }
    FOR_EACH (const struct choice, choice, &plan->choices) {
        const struct family *family = choice->family;
        if (!is_injected(choice) || has_relative(used, choice) || has_relative(&passed, choice))
            continue;
        if (choice->named || !any ||
            (family && (family->world || (family->transport && !any_transport))))
            list_add(&passed, choice);
    }
    return passed;
}
