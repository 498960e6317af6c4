/* What the thread of a discovery uses, and what each kind of thread does. */
#pragma once

#include "service/discovery.h"

struct discovery_job {
    char name[DISCOVERY_NAME_SIZE];
    struct sockaddr_storage address; /* to announce */
};

bool discovery_is_stopped(struct server_discovery *discovery);

/* Waits for a second, and returns whether to go on. */
bool discovery_pause(struct server_discovery *discovery);

/* Hands a copy to the main thread. If `servers` is NULL, they stay as they were. */
void discovery_publish(struct server_discovery *discovery, const json_t *servers,
                       const char *trouble);

/* Each runs until its discovery is stopped. */
void dns_follow(struct server_discovery *discovery, const struct discovery_job *job);
void mdns_browse(struct server_discovery *discovery, const struct discovery_job *job);
void mdns_announce(struct server_discovery *discovery, const struct discovery_job *job);

bool mdns_load(void);
