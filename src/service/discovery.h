/*
 * Finds servers, through DNS or Avahi, and announces this one. Both can block for seconds, so each
 * discovery or announcement has a thread. Only the main thread may call the functions here.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "service/limits.h"

enum {
    DISCOVERY_NAME_SIZE = 272
};

struct discovery_target {
    char name[DISCOVERY_NAME_SIZE]; /* "mdns" or "dns:NAME[:PORT]" */
    char domain[DOMAIN_NAME_SIZE];  /* the domain's path on each server, as in a URL, or "" */
};

/* Reads the value of "discover". */
bool discovery_parse(struct discovery_target *target, const char *text);

/* Loads Avahi's library if the name needs it. */
bool discovery_load(const char *name);

struct server_discovery;

/* Each gives NULL and the last error if it fails. The second announces a listening socket. */
struct server_discovery *discovery_start(const char *name);
struct server_discovery *discovery_announce(const struct sockaddr_storage *address);

/* It does not wait for the thread. It takes NULL. */
void discovery_stop(struct server_discovery *discovery);

/* Takes what the thread has found, and returns whether the next two have changed. */
bool discovery_update(struct server_discovery *discovery);

/* {"ADDRESS:PORT": the name that its certificate must have}, in the order of the keys. */
json_t *discovery_servers(const struct server_discovery *discovery);

/* Why it cannot look or announce just now, or "". The servers then stay as they were. */
const char *discovery_trouble(const struct server_discovery *discovery);
