#include "base/scheduling.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct scheduling scheduling_get(void)
{
    struct scheduling scheduling = {.policy = sched_getscheduler(0)};
    struct sched_param parameters = {0};

    /* A host may have more CPUs than a set can name. */
    if (sched_getaffinity(0, sizeof scheduling.cpus, &scheduling.cpus) != 0)
        memset(&scheduling.cpus, 0xff, sizeof scheduling.cpus);
    sched_getparam(0, &parameters);
    scheduling.priority = parameters.sched_priority;
    return scheduling;
}

/* A sandbox may forbid either call, so each is made only for a change. */
bool scheduling_set(const struct scheduling *scheduling)
{
    const struct scheduling now = scheduling_get();

    return (CPU_EQUAL(&now.cpus, &scheduling->cpus) ||
            sched_setaffinity(0, sizeof scheduling->cpus, &scheduling->cpus) == 0) &&
           ((now.policy == scheduling->policy && now.priority == scheduling->priority) ||
            sched_setscheduler(0, scheduling->policy,
                               &(struct sched_param){scheduling->priority}) == 0);
}

/* Returns CPU_SETSIZE or more if there is no CPU's number. */
static unsigned long read_cpu(const char **text)
{
    return isdigit((unsigned char)**text) ? strtoul(*text, (char **)text, 10) : CPU_SETSIZE;
}

bool cpus_add_list(cpu_set_t *cpus, const char *list)
{
    for (;; list++) {
        unsigned long first = read_cpu(&list), last = first;
        if (*list == '-') {
            list++;
            last = read_cpu(&list);
        }
        if (first > last || last >= CPU_SETSIZE)
            return false;
        for (; first <= last; first++)
            CPU_SET(first, cpus);
        if (*list != ',')
            return *list == '\0' || strcmp(list, "\n") == 0;
    }
}
