/* Knows the environment variables of libfabric, of MPI libraries and of their launchers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each of these takes a variable's name, which may be followed by =VALUE. */

/* Whether libfabric reads it. */
bool settings_is_libfabrics(const char *variable);

/* Whether it selects providers by name, as FI_PROVIDER does. */
bool settings_is_filter(const char *variable);

/* Whether it belongs to one of the provider's layers, as FI_TCP_IFACE does to tcp;ofi_rxm. */
bool settings_concerns(const char *variable, const char *provider);

/* Whether `weft why` needs to know the value that a program had. */
bool settings_is_recorded(const char *variable);

/* The names of the filters, which end with NULL. The first one that is set counts. */
extern const char *const settings_filters[];

/* The rank that the environment gives this process, or -1 if no launcher started it. */
int64_t settings_rank(void);

/* The number of ranks that the environment gives, or 0. */
uint32_t settings_size(void);
