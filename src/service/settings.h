/* Reads settings that service_check() has accepted. */
#pragma once

#include <jansson.h>
#include <sys/socket.h>

#include "replicate/concealer.h"
#include "replicate/transport.h"
#include "replicate/workers.h"

struct listen_address {
    struct sockaddr_storage socket;
    socklen_t size;
};

/* Checks an entry of "pull". Unless it `needs_source`, it may lack both "url" and "discover". */
bool settings_check_pull(json_t *entry, bool needs_source);

/* Whether it has "ids", "labels" or "groups", even if they are empty. */
bool settings_has_list(const json_t *entry);

/* Returns the address to listen on, or NULL if the service does not listen. */
const char *settings_listen(const json_t *settings);

/* Resolves HOST:PORT, [IPV6]:PORT, :PORT for every IPv4 address, or HOST with the default port. */
bool listen_address_resolve(struct listen_address *address, const char *text);
bool listen_address_is_loopback(const struct listen_address *address);

/* Returns the fabric that an entry of "serve" or "pull" asks for. It borrows from the entry. */
struct transport settings_transport(const json_t *entry);
enum concealment settings_concealment(const json_t *entry);
uint64_t settings_linger_ns(const json_t *entry);
struct workers_config settings_workers(const json_t *settings);
