/*
 * Decides which NMOS Nodes run on this host, from what the registry says of them. It looks up no
 * name and calls nobody, so a registry cannot make Weft reach for another host.
 */
#pragma once

#include <ifaddrs.h>
#include <jansson.h>
#include <limits.h>
#include <stdbool.h>

struct locality {
    json_t *listed;    /* "nmos_nodes": names, addresses and networks; borrowed, or NULL */
    bool has_loopback; /* the registry is on loopback, so loopback addresses in it mean this host */
    char name[HOST_NAME_MAX + 1];
    struct ifaddrs *interfaces;
};

/* Checks one item of "nmos_nodes". It sets the last error. */
bool locality_check(const char *item);

void locality_open(struct locality *locality, json_t *listed, const char *registry_host);
void locality_close(struct locality *locality);

/* Reads this host's name and addresses again. */
void locality_refresh(struct locality *locality);

/* Whether a host, given by name or address, is this one or is listed. */
bool locality_has_host(const struct locality *locality, const char *host);

/* `hosts` is an array of the hosts at which a Node has its API. */
bool locality_has_node(const struct locality *locality, const json_t *hosts);

/* Whether a Device of the local Node with those `hosts` may be called at `host`. */
bool locality_may_call(const struct locality *locality, const json_t *hosts, const char *host);
