#include "service/discovery.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/address.h"
#include "base/json_fields.h"
#include "base/thread.h"
#include "service/discovery_thread.h"

struct server_discovery {
    struct discovery_job job;
    void (*run)(struct server_discovery *, const struct discovery_job *);
    atomic_int users;        /* the main thread and its own; the last one frees it */
    _Atomic(char *) mailbox; /* the thread's latest findings, as JSON, until they are taken */
    json_t *published;       /* the thread's */
    json_t *taken;           /* the main thread's */
};

bool discovery_parse(struct discovery_target *target, const char *text)
{
    const size_t length = strcspn(text, "/");
    char host[ADDRESS_SIZE];
    uint16_t port;

    snprintf(target->name, sizeof target->name, "%.*s", (int)length, text);
    const bool fits = length < sizeof target->name && !strpbrk(text, "?# ") &&
                      text_copy(target->domain, sizeof target->domain, text + length);
    const bool is_dns = strncmp(target->name, "dns:", 4) == 0 &&
                        address_read(target->name + 4, DEFAULT_PORT, host, &port) && *host &&
                        text_is_plain(host, "-_.");
    return (fits && (is_dns || strcmp(target->name, "mdns") == 0)) ||
           FAIL(false,
                "cannot discover '%s': it is not like dns:NAME[:PORT][/DOMAIN] or mdns[/DOMAIN]",
                text);
}

bool discovery_load(const char *name)
{
    return strcmp(name, "mdns") != 0 || mdns_load();
}

void discovery_stop(struct server_discovery *discovery)
{
    if (!discovery || atomic_fetch_sub(&discovery->users, 1) > 1)
        return;
    free(atomic_load(&discovery->mailbox));
    json_decref(discovery->published);
    json_decref(discovery->taken);
    free(discovery);
}

static void *run_thread(void *context)
{
    struct server_discovery *discovery = context;

    discovery->run(discovery, &discovery->job);
    discovery_stop(discovery);
    return NULL;
}

static struct server_discovery *start(void (*run)(struct server_discovery *,
                                                  const struct discovery_job *),
                                      const struct discovery_job *job)
{
    struct server_discovery *discovery = calloc(1, sizeof *discovery);
    pthread_t thread;

    if (!discovery)
        return FAIL(NULL, "no memory for discovery");
    discovery->job = *job;
    discovery->run = run;
    atomic_init(&discovery->users, 2);
    if (!thread_start(&thread, "weft-discovery", run_thread, discovery)) {
        free(discovery);
        return NULL;
    }
    pthread_detach(thread);
    return discovery;
}

struct server_discovery *discovery_start(const char *name)
{
    struct discovery_job job = {0};

    text_copy(job.name, sizeof job.name, name);
    return discovery_load(name) ? start(strcmp(name, "mdns") == 0 ? mdns_browse : dns_follow, &job)
                                : NULL;
}

struct server_discovery *discovery_announce(const struct sockaddr_storage *address)
{
    return mdns_load() ? start(mdns_announce, &(struct discovery_job){.address = *address}) : NULL;
}

bool discovery_update(struct server_discovery *discovery)
{
    char *text = atomic_exchange(&discovery->mailbox, NULL);

    if (!text)
        return false;
    json_decref(discovery->taken);
    discovery->taken = json_loads(text, 0, NULL);
    free(text);
    return true;
}

json_t *discovery_servers(const struct server_discovery *discovery)
{
    return json_object_get(discovery->taken, "servers");
}

const char *discovery_trouble(const struct server_discovery *discovery)
{
    return text_of(discovery->taken, "trouble");
}

/* ---- The thread's side ---- */

bool discovery_is_stopped(struct server_discovery *discovery)
{
    return atomic_load(&discovery->users) < 2;
}

bool discovery_pause(struct server_discovery *discovery)
{
    if (!discovery_is_stopped(discovery))
        poll(NULL, 0, 1000);
    return !discovery_is_stopped(discovery);
}

void discovery_publish(struct server_discovery *discovery, const json_t *servers,
                       const char *trouble)
{
    char excess[DISCOVERY_NAME_SIZE + 64];

    if (json_object_size(servers) > LIMIT_DISCOVERED) {
        snprintf(excess, sizeof excess, "%s has over %d servers", discovery->job.name,
                 LIMIT_DISCOVERED);
        trouble = excess;
        servers = NULL;
    }
    json_t *findings = json_pack(
        "{so* so}", "servers",
        json_deep_copy(servers ? servers : json_object_get(discovery->published, "servers")),
        "trouble", text_json(trouble));
    if (!json_equal(findings, discovery->published))
        free(atomic_exchange(&discovery->mailbox, json_dumps(findings, JSON_SORT_KEYS)));
    json_decref(discovery->published);
    discovery->published = findings;
}
