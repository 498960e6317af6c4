/* Where a thread may run, and at what priority. A new thread inherits both from its creator. */
#pragma once

#include <sched.h>
#include <stdbool.h>

struct scheduling {
    cpu_set_t cpus;
    int policy, priority; /* as for sched_setscheduler(2) */
};

/* These act on the calling thread. If the second fails, it sets errno. */
struct scheduling scheduling_get(void);
bool scheduling_set(const struct scheduling *scheduling);

/* Adds a list in the kernel's format, such as "0-3,8", to `cpus`. Returns false if it is none. */
bool cpus_add_list(cpu_set_t *cpus, const char *list);
