/*
 * Finds the times at which a CPU stood still. A thread on each, at the highest real-time priority,
 * wakes every millisecond. Only the kernel or a hypervisor can make it oversleep.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Without the right to that priority, nothing is found, and this returns false. */
bool stalls_start(void);

/* Stops the threads, and prints a line of JSON. */
void stalls_finish(void);

/* Whether the span meets a stall, or the time after it, as long again, in which work catches up. */
bool stalls_touch(uint64_t from, uint64_t to);
