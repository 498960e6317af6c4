/* Finds the CPUs on a NIC's NUMA node. Memory that a thread touches first is on its node too. */
#pragma once

#include <sched.h>

/*
 * `node` is a local IP address or the name of a device. If it is NULL, the NIC is the one that
 * leads to the IP address `peer`. The set is empty if that is not known, as for loopback.
 */
cpu_set_t numa_cpus_of_nic(const char *node, const char *peer);
