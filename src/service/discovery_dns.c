/* Looks a name up each second, through libc, for its SRV records or its addresses. */
#include <arpa/nameser.h>
#include <resolv.h>

#include "base/address.h"
#include "base/json_fields.h"
#include "service/discovery_thread.h"

struct dns_lookup {
    const char *name;
    const char *identity; /* the name that each server's certificate must have */
    json_t *hosts;        /* {"HOST:PORT": {"ADDRESS:PORT": identity}} */
    json_t *earlier;      /* the same, from the last lookup */
    char trouble[2 * ADDRESS_SIZE];
};

/* A name server that does not answer must not end what is on air, so the last answer then stands.
 */
static void add_host(struct dns_lookup *lookup, const char *host, uint16_t port)
{
    char key[NS_MAXDNAME + 8], address[ADDRESS_SIZE];
    struct addrinfo *found;
    const int error = address_resolve(host, port, 0, &found);

    snprintf(key, sizeof key, "%s:%u", host, port);
    if (error == EAI_NONAME || error == EAI_NODATA)
        return;
    if (error != 0) {
        snprintf(lookup->trouble, sizeof lookup->trouble, "cannot look up %.255s: %s", host,
                 gai_strerror(error));
        json_object_set(lookup->hosts, key, json_object_get(lookup->earlier, key));
        return;
    }
    json_t *servers = json_object();
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (*address_print(each->ai_addr, true, address, sizeof address))
            json_object_set_new(servers, address, json_string(lookup->identity));
    json_object_set_new(lookup->hosts, key, servers);
    freeaddrinfo(found);
}

/* The data is a priority, a weight, a port and a target. The target "." means no service. */
static void add_record(struct dns_lookup *lookup, const ns_msg *message, const ns_rr *record)
{
    const unsigned char *data = ns_rr_rdata(*record);
    char target[NS_MAXDNAME];

    if (ns_rr_type(*record) == ns_t_srv && ns_rr_rdlen(*record) > 3 * NS_INT16SZ &&
        dn_expand(ns_msg_base(*message), ns_msg_end(*message), data + 3 * (size_t)NS_INT16SZ,
                  target, sizeof target) > 0 &&
        *target && strcmp(target, ".") != 0)
        add_host(lookup, target, (uint16_t)ns_get16(data + 2 * (size_t)NS_INT16SZ));
}

static void add_services(struct dns_lookup *lookup)
{
    unsigned char answer[NS_MAXMSG];
    const int size = res_search(lookup->name, ns_c_in, ns_t_srv, answer, sizeof answer);
    ns_msg message;
    ns_rr record;

    if (size < 0 && (h_errno == HOST_NOT_FOUND || h_errno == NO_DATA))
        return;
    if (size < 0 || ns_initparse(answer, MIN(size, (int)sizeof answer), &message) != 0) {
        snprintf(lookup->trouble, sizeof lookup->trouble,
                 "cannot look up %s: the name server gives no usable answer", lookup->name);
        json_object_update(lookup->hosts, lookup->earlier);
        return;
    }
    for (int i = 0; i < MIN(ns_msg_count(message, ns_s_an), LIMIT_DISCOVERED + 1); i++)
        if (ns_parserr(&message, ns_s_an, i, &record) == 0)
            add_record(lookup, &message, &record);
}

/* A record's target is only what DNS says, so certificates are checked against the user's name. */
static const char *without_service(const char *name)
{
    while (*name == '_' && strchr(name, '.'))
        name = strchr(name, '.') + 1;
    return name;
}

void dns_follow(struct server_discovery *discovery, const struct discovery_job *job)
{
    char name[ADDRESS_SIZE];
    uint16_t port;
    json_t *earlier = NULL, *addresses;
    const char *host;

    address_read(job->name + strlen("dns:"), DEFAULT_PORT, name, &port);
    do {
        struct dns_lookup lookup = {name, without_service(name), json_object(), earlier, ""};
        json_t *servers = json_object();

        if (*name != '_')
            add_host(&lookup, name, port);
        if (json_object_size(lookup.hosts) == 0 && !*lookup.trouble)
            add_services(&lookup);
        json_object_foreach (lookup.hosts, host, addresses)
            json_object_update(servers, addresses);
        const bool is_unsure = *lookup.trouble && json_object_size(servers) == 0;
        discovery_publish(discovery, is_unsure ? NULL : servers, lookup.trouble);
        json_decref(servers);
        json_decref(earlier);
        earlier = lookup.hosts;
    } while (discovery_pause(discovery));
    json_decref(earlier);
}
