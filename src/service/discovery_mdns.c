/* Browses for servers, and announces this one, through Avahi's daemon. */
#include <avahi-client/lookup.h>
#include <avahi-client/publish.h>
#include <avahi-common/alternative.h>
#include <avahi-common/error.h>
#include <avahi-common/malloc.h>
#include <avahi-common/simple-watch.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <pthread.h>

#include "base/address.h"
#include "base/imports.h"
#include "base/json_fields.h"
#include "replicate/sorted_map.h"
#include "service/discovery_thread.h"

#define SERVICE_TYPE "_weft._tcp"

/* A daemon that has just started knows no servers, though they are still there. */
#define RELEARN_NS (3 * NS_PER_S)

enum {
    ITERATE_MS = 250,
    LIMIT_SIGHTINGS = 1000, /* the daemon allows a client 1,024 objects */
};

/* clang-format off */
#define AVAHI_CALLS(X)                                                                      \
    X(simple_poll_new) X(simple_poll_get) X(simple_poll_iterate) X(simple_poll_free)        \
    X(client_new) X(client_free) X(client_errno) X(client_get_host_name) X(client_get_state) \
    X(service_browser_new) X(service_resolver_new) X(service_resolver_free)                 \
    X(entry_group_new) X(entry_group_add_service) X(entry_group_commit) X(entry_group_reset) \
    X(alternative_service_name) X(address_snprint) X(strerror) X(free)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member */
#define AVAHI_MEMBER(name) __typeof__(avahi_##name) *name;
#define AVAHI_IMPORT(name) {"avahi_" #name, &avahi.name},

static struct {
    AVAHI_CALLS(AVAHI_MEMBER)
} avahi;

bool mdns_load(void)
{
    static const struct imported_symbol imports[] = {AVAHI_CALLS(AVAHI_IMPORT)};
    static bool loaded;

    loaded = loaded ||
             imports_load("libavahi-client.so.3", "libavahi-client3", imports, COUNT_OF(imports));
    return loaded;
}

/* ---- A connection to the daemon, which is made again whenever it fails ---- */

struct mdns_session {
    struct server_discovery *discovery;
    AvahiSimplePoll *poll;
    AvahiClient *client;
    int error;
    struct sorted_map sightings;
    bool has_news;
};

static void on_client(AvahiClient *client, AvahiClientState state, void *context)
{
    if (state == AVAHI_CLIENT_FAILURE)
        ((struct mdns_session *)context)->error = avahi.client_errno(client);
}

static bool session_open(struct mdns_session *session, struct server_discovery *discovery)
{
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

    *session = (struct mdns_session){.discovery = discovery, .poll = avahi.simple_poll_new()};
    /* libdbus sets itself up in the first of these calls, and a second must not overtake that. */
    pthread_mutex_lock(&opening);
    if (session->poll)
        session->client = avahi.client_new(avahi.simple_poll_get(session->poll), 0, on_client,
                                           session, &session->error);
    pthread_mutex_unlock(&opening);
    return session->client != NULL;
}

static bool session_step(struct mdns_session *session)
{
    return session->error == 0 && !discovery_is_stopped(session->discovery) &&
           avahi.simple_poll_iterate(session->poll, ITERATE_MS) == 0 && session->error == 0;
}

static void session_close(struct mdns_session *session, const char *purpose)
{
    char trouble[256];

    if (session->client && session->error == 0)
        session->error = avahi.client_errno(session->client);
    snprintf(trouble, sizeof trouble, "cannot %s through avahi-daemon: %s", purpose,
             avahi.strerror(session->error));
    discovery_publish(session->discovery, NULL, trouble);
    if (session->client)
        avahi.client_free(session->client);
    if (session->poll)
        avahi.simple_poll_free(session->poll);
    while (session->sightings.count > 0)
        sorted_map_remove(&session->sightings, session->sightings.items[0]);
}

/* ---- Browsing ---- */

/* A server, as seen on one interface by one protocol. */
struct sighting {
    char key[96]; /* sorts by its name, and then puts IPv4 first */
    char name[64];
    char address[ADDRESS_SIZE]; /* with the port, or "" while it has no usable one */
    char host[256];
    struct mdns_session *session;
    AvahiServiceResolver *resolver;
};

static void on_resolved(AvahiServiceResolver *resolver, AvahiIfIndex interface,
                        AvahiProtocol protocol, AvahiResolverEvent event, const char *name,
                        const char *type, const char *domain, const char *host,
                        const AvahiAddress *address, uint16_t port, AvahiStringList *text,
                        AvahiLookupResultFlags flags, void *context)
{
    struct sighting *sighting = context;
    char ip[AVAHI_ADDRESS_STR_MAX];

    (void)resolver, (void)interface, (void)protocol, (void)name, (void)type, (void)domain;
    (void)text, (void)flags;
    sighting->session->has_news = true;
    *sighting->address = '\0';
    /* No public authority certifies a name in .local, so a server cannot pick one that is its own.
     */
    if (event != AVAHI_RESOLVER_FOUND || !address || fnmatch("*.local", host, 0) != 0 ||
        strpbrk(host, "/\\:@?#%[ ") || !avahi.address_snprint(ip, sizeof ip, address) ||
        strncmp(ip, "fe80:", 5) == 0)
        return;
    snprintf(sighting->address, sizeof sighting->address,
             address->proto == AVAHI_PROTO_INET6 ? "[%s]:%u" : "%s:%u", ip, port);
    text_printable(sighting->host, sizeof sighting->host, host);
}

static void on_browsed(AvahiServiceBrowser *browser, AvahiIfIndex interface, AvahiProtocol protocol,
                       AvahiBrowserEvent event, const char *name, const char *type,
                       const char *domain, AvahiLookupResultFlags flags, void *context)
{
    struct mdns_session *session = context;
    struct sighting *sighting;
    char key[sizeof sighting->key];

    (void)browser, (void)flags;
    if (event == AVAHI_BROWSER_FAILURE)
        session->error = avahi.client_errno(session->client);
    if (event != AVAHI_BROWSER_NEW && event != AVAHI_BROWSER_REMOVE)
        return;
    snprintf(key, sizeof key, "%.63s\n%d %010d", name, protocol, interface);
    sighting = sorted_map_find(&session->sightings, key);
    if (sighting && event == AVAHI_BROWSER_REMOVE) {
        if (sighting->resolver)
            avahi.service_resolver_free(sighting->resolver);
        sorted_map_remove(&session->sightings, sighting);
        session->has_news = true;
    } else if (!sighting && event == AVAHI_BROWSER_NEW &&
               session->sightings.count < LIMIT_SIGHTINGS &&
               (sighting = sorted_map_add(&session->sightings, key, sizeof *sighting))) {
        text_copy(sighting->name, sizeof sighting->name, name);
        sighting->session = session;
        sighting->resolver =
            avahi.service_resolver_new(session->client, interface, protocol, name, type, domain,
                                       protocol, AVAHI_LOOKUP_NO_TXT, on_resolved, sighting);
    }
}

/* Each server is called at one address. */
static void publish_sightings(struct mdns_session *session)
{
    json_t *servers = json_object();
    const char *last = NULL;

    for (size_t i = 0; i < session->sightings.count; i++) {
        const struct sighting *sighting = session->sightings.items[i];
        if (!*sighting->address || (last && strcmp(last, sighting->name) == 0))
            continue;
        json_object_set_new(servers, sighting->address, json_string(sighting->host));
        last = sighting->name;
    }
    discovery_publish(session->discovery, servers, "");
    json_decref(servers);
    session->has_news = false;
}

void mdns_browse(struct server_discovery *discovery, const struct discovery_job *job)
{
    struct mdns_session session;
    uint64_t delay_ns = 0;

    (void)job;
    do {
        if (session_open(&session, discovery) &&
            avahi.service_browser_new(session.client, AVAHI_IF_UNSPEC, AVAHI_PROTO_UNSPEC,
                                      SERVICE_TYPE, "local", 0, on_browsed, &session)) {
            session.has_news = true;
            for (const uint64_t sure_at = clock_deadline(delay_ns); session_step(&session);)
                if (session.has_news && clock_now_ns() >= sure_at)
                    publish_sightings(&session);
            delay_ns = RELEARN_NS;
        }
        session_close(&session, "look for servers");
    } while (discovery_pause(discovery));
}

/* ---- Announcing ---- */

/* A server that listens at one address is announced only where that address is. */
static AvahiIfIndex interface_of(const struct sockaddr *address)
{
    char wanted[ADDRESS_SIZE], own[ADDRESS_SIZE];
    AvahiIfIndex index = AVAHI_IF_UNSPEC;
    struct ifaddrs *all;

    if (getifaddrs(&all) != 0)
        return index;
    address_print(address, false, wanted, sizeof wanted);
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        if (each->ifa_addr &&
            strcmp(address_print(each->ifa_addr, false, own, sizeof own), wanted) == 0)
            index = (AvahiIfIndex)if_nametoindex(each->ifa_name);
    freeifaddrs(all);
    return index;
}

static int add_service(AvahiEntryGroup *group, const char *name, const struct discovery_job *job)
{
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)&job->address;
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)&job->address;
    const bool is_v4 = job->address.ss_family == AF_INET;
    const AvahiProtocol protocol = is_v4                                     ? AVAHI_PROTO_INET
                                   : IN6_IS_ADDR_UNSPECIFIED(&v6->sin6_addr) ? AVAHI_PROTO_UNSPEC
                                                                             : AVAHI_PROTO_INET6;
    const int error = avahi.entry_group_add_service(
        group, interface_of((const struct sockaddr *)&job->address), protocol, 0, name,
        SERVICE_TYPE, NULL, NULL, ntohs(is_v4 ? v4->sin_port : v6->sin6_port), NULL);

    return error != 0 ? error : avahi.entry_group_commit(group);
}

static void on_group(AvahiEntryGroup *group, AvahiEntryGroupState state, void *context)
{
    (void)group;
    *(AvahiEntryGroupState *)context = state;
}

static void take_next_name(char *name, size_t size)
{
    char *next = avahi.alternative_service_name(name);

    if (next)
        text_copy(name, size, next);
    avahi.free(next);
}

/* The daemon withdraws every record while it changes the host's name, so it is then added again. */
static void keep_announced(struct mdns_session *session, const struct discovery_job *job,
                           AvahiEntryGroupState *state)
{
    AvahiEntryGroup *group = avahi.entry_group_new(session->client, on_group, state);
    const char *host = avahi.client_get_host_name(session->client);
    bool is_added = false;
    char name[64];

    text_copy(name, sizeof name, host ? host : "weft");
    while (group && session_step(session) && *state != AVAHI_ENTRY_GROUP_FAILURE) {
        const bool is_running = avahi.client_get_state(session->client) == AVAHI_CLIENT_S_RUNNING;
        if (*state == AVAHI_ENTRY_GROUP_COLLISION)
            take_next_name(name, sizeof name);
        if (*state == AVAHI_ENTRY_GROUP_COLLISION || (is_added && !is_running)) {
            avahi.entry_group_reset(group);
            *state = AVAHI_ENTRY_GROUP_UNCOMMITED;
            is_added = false;
        }
        if (is_added || !is_running)
            continue;
        const int error = add_service(group, name, job);
        is_added = error == 0;
        if (is_added)
            discovery_publish(session->discovery, NULL, "");
        else if (error == AVAHI_ERR_COLLISION)
            *state = AVAHI_ENTRY_GROUP_COLLISION;
        else
            session->error = error;
    }
}

void mdns_announce(struct server_discovery *discovery, const struct discovery_job *job)
{
    struct mdns_session session;

    do {
        AvahiEntryGroupState state = AVAHI_ENTRY_GROUP_UNCOMMITED;
        if (session_open(&session, discovery))
            keep_announced(&session, job, &state);
        session_close(&session, "announce");
    } while (discovery_pause(discovery));
}
