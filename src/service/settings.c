/* The keys of the configuration, and their checks. Flags are turned into the same JSON. */
#include "service/settings.h"

#include <netinet/in.h>

#include "base/address.h"
#include "base/error.h"
#include "base/json_fields.h"
#include "service/limits.h"
#include "service/nmos/nmos.h"
#include "service/service.h"

enum {
    SETTINGS_VERSION = 1
};

enum setting_type {
    TEXT,
    NEEDED_TEXT,
    FLAG,
    NUMBER,
    DSCP,
    CPUS,
    SECONDS,
    PATHS,
    CONCEALMENT,
    TEXTS,
    ENTRIES,
};

struct setting_key {
    const char *name;
    enum setting_type kind;
};

static const struct setting_key top_keys[] = {
    {"version", NUMBER},
    {"listen", TEXT},
    {"token_file", TEXT},
    {"no_token", FLAG},
    {"tls_cert", TEXT},
    {"tls_key", TEXT},
    {"allow_hosts", TEXTS},
    {"threads", NUMBER},
    {"control_token_file", TEXT},
    {"state", TEXT},
    {"announce", FLAG},
    {"max_rate", NUMBER},
    {"nmos_registry", TEXT},
    {"nmos_nodes", TEXTS},
    {"nmos_ca_file", TEXT},
    {"realtime", FLAG},
    {"cpus", CPUS},
    {"serve", ENTRIES},
    {"pull", ENTRIES},
    {0},
};
static const struct setting_key serve_keys[] = {{"domain", NEEDED_TEXT}, {"provider", TEXT},
                                                {"node", TEXT},          {"encrypt", FLAG},
                                                {"dscp", DSCP},          {0}};
static const struct setting_key pull_keys[] = {
    {"url", TEXT},
    {"discover", TEXT},
    {"domain", NEEDED_TEXT},
    {"ids", TEXTS},
    {"labels", TEXTS},
    {"groups", TEXTS},
    {"none", FLAG},
    {"token_file", TEXT},
    {"tls", FLAG},
    {"ca_file", TEXT},
    {"provider", TEXT},
    {"node", TEXT},
    {"advertise", TEXT},
    {"encrypt", FLAG},
    {"dscp", DSCP},
    {"paths", PATHS},
    {"conceal", CONCEALMENT},
    {"on_demand", FLAG},
    {"linger", SECONDS},
    {0},
};

static bool is_list_of(const json_t *list, json_type type, size_t most)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_typeof(json_array_get(list, i)) != type)
            return false;
    return json_is_array(list) && json_array_size(list) <= most;
}

static enum concealment concealment_of(const json_t *value)
{
    const char *name = json_is_string(value) ? json_string_value(value) : "";

    return strcmp(name, "repeat") == 0  ? CONCEAL_REPEAT
           : strcmp(name, "black") == 0 ? CONCEAL_BLACK
                                        : CONCEAL_NOTHING;
}

static bool check_value(const json_t *value, const struct setting_key *key)
{
    switch (key->kind) {
    case TEXT:
    case NEEDED_TEXT:
        return json_string_length(value) > 0 ||
               FAIL(false, "\"%s\" must be a string, and not empty", key->name);
    case FLAG:
        return json_is_boolean(value) || FAIL(false, "\"%s\" must be true or false", key->name);
    case NUMBER:
        return json_integer_value(value) > 0 ||
               FAIL(false, "\"%s\" must be a whole number above 0", key->name);
    case DSCP:
        return (json_is_integer(value) &&
                (uint64_t)json_integer_value(value) <= TRANSPORT_DSCP_MAX) ||
               FAIL(false, "\"%s\" must be a whole number from 0 to %d", key->name,
                    TRANSPORT_DSCP_MAX);
    case CPUS:
        return (json_is_string(value) &&
                cpus_add_list(&(cpu_set_t){0}, json_string_value(value))) ||
               FAIL(false, "\"%s\" must be a list of CPUs below %d, such as \"2,4-7\"", key->name,
                    CPU_SETSIZE);
    case SECONDS:
        return (json_is_number(value) && json_number_value(value) >= 0 &&
                json_number_value(value) <= LIMIT_LINGER_S) ||
               FAIL(false, "\"%s\" must be a number of seconds from 0 to %d", key->name,
                    LIMIT_LINGER_S);
    case PATHS:
        return transport_is_paths_mode(json_string_value(value)) ||
               FAIL(false, "\"%s\" must be failover, hitless or spread", key->name);
    case CONCEALMENT:
        return concealment_of(value) != CONCEAL_NOTHING ||
               FAIL(false, "\"%s\" must be repeat or black", key->name);
    case TEXTS:
        return is_list_of(value, JSON_STRING, LIMIT_FLOWS) ||
               FAIL(false, "\"%s\" must be an array of up to %d strings", key->name, LIMIT_FLOWS);
    case ENTRIES:
        break;
    }
    return is_list_of(value, JSON_OBJECT, LIMIT_ENTRIES) ||
           FAIL(false, "\"%s\" must be an array of up to %d objects", key->name, LIMIT_ENTRIES);
}

static bool check_keys(json_t *object, const struct setting_key *keys)
{
    const struct setting_key *key;
    const char *name;
    json_t *value;

    json_object_foreach (object, name, value) {
        for (key = keys; key->name && strcmp(key->name, name) != 0;)
            key++;
        if (!key->name)
            return FAIL(false, "there is no setting \"%s\"", name);
        if (!check_value(value, key))
            return false;
    }
    for (key = keys; key->name; key++)
        if (key->kind == NEEDED_TEXT && !json_object_get(object, key->name))
            return FAIL(false, "\"%s\" is missing", key->name);
    return true;
}

static bool is_duplicate(const json_t *a, const json_t *b)
{
    return strcmp(text_of(a, "domain"), text_of(b, "domain")) == 0 &&
           strcmp(text_of(a, "url"), text_of(b, "url")) == 0 &&
           strcmp(text_of(a, "discover"), text_of(b, "discover")) == 0;
}

static bool check_encryption(const json_t *entry)
{
    const char *provider = text_or_null(entry, "provider");

    return !flag_of(entry, "encrypt") || !provider || strcmp(provider, "tcp") == 0 ||
           strcmp(provider, "any") == 0 ||
           FAIL(false, "provider %s cannot be encrypted; only tcp can", provider);
}

bool settings_has_list(const json_t *entry)
{
    return json_object_get(entry, "ids") || json_object_get(entry, "labels") ||
           json_object_get(entry, "groups");
}

bool settings_check_pull(json_t *entry, bool needs_source)
{
    const bool has_url = json_object_get(entry, "url"),
               discovers = json_object_get(entry, "discover");

    if (!check_keys(entry, pull_keys) || !check_encryption(entry))
        return false;
    if (has_url && discovers)
        return FAIL(false, "give \"url\" or \"discover\", not both");
    if (!has_url && !discovers && (needs_source || settings_has_list(entry)))
        return FAIL(false, "\"url\" is missing, and so is \"discover\"");
    return service_check_url(entry);
}

/* An entry with no source only names a domain, and the defaults, for routes. */
static bool check_pull(const json_t *settings, json_t *entry)
{
    return settings_check_pull(entry, !text_or_null(settings, "control_token_file"));
}

static bool check_serve(const json_t *settings, json_t *entry)
{
    (void)settings;
    return check_keys(entry, serve_keys) && check_encryption(entry);
}

static bool check_entries(const json_t *settings, const char *name,
                          bool (*check)(const json_t *, json_t *))
{
    const json_t *entries = json_object_get(settings, name);
    json_t *entry;
    size_t i;

    json_array_foreach (entries, i, entry) {
        if (!check(settings, entry))
            return json_array_size(entries) > 1 &&
                   FAIL_IN(false, "entry %zu of \"%s\"", i + 1, name);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (is_duplicate(entry, json_array_get(entries, earlier)))
                return FAIL(false, "entries %zu and %zu of \"%s\" are for the same thing, in %s",
                            earlier + 1, i + 1, name, text_of(entry, "domain"));
    }
    return true;
}

const char *settings_listen(const json_t *settings)
{
    const char *listen = text_or_null(settings, "listen");
    const bool must_listen = json_array_size(json_object_get(settings, "serve")) > 0 ||
                             text_or_null(settings, "control_token_file");

    return listen || !must_listen ? listen : "127.0.0.1";
}

bool listen_address_resolve(struct listen_address *address, const char *text)
{
    char host[ADDRESS_SIZE];
    uint16_t port;
    struct addrinfo *found;

    if (!*text || !address_read(text, DEFAULT_PORT, host, &port))
        return FAIL(false, "cannot listen on '%s': it is not like HOST:PORT or [::1]:PORT", text);
    const int error = address_resolve(*host ? host : "0.0.0.0", port, 0, &found);
    if (error != 0)
        return FAIL(false, "cannot listen on '%s': %s", text, gai_strerror(error));

    *address = (struct listen_address){.size = found->ai_addrlen};
    memcpy(&address->socket, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

bool listen_address_is_loopback(const struct listen_address *address)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)&address->socket;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)&address->socket;

    if (address->socket.ss_family == AF_INET)
        return ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
}

static bool check_listener(const json_t *settings)
{
    const char *listen = settings_listen(settings);
    const bool has_token = text_or_null(settings, "token_file"),
               open = flag_of(settings, "no_token");
    struct listen_address address;

    if (!text_or_null(settings, "tls_cert") != !text_or_null(settings, "tls_key"))
        return FAIL(false, "TLS needs both a certificate and its key");
    if (has_token && open)
        return FAIL(false, "give a token file or go without a token, not both");
    if (flag_of(settings, "announce") && json_array_size(json_object_get(settings, "serve")) == 0)
        return FAIL(false, "it serves nothing, so it has nothing to announce");
    if (!listen)
        return true;
    if (!listen_address_resolve(&address, listen))
        return false;
    if (flag_of(settings, "announce") && listen_address_is_loopback(&address))
        return FAIL(false, "other hosts cannot reach %s, so it cannot be announced; see --listen",
                    listen);
    return has_token || open || listen_address_is_loopback(&address) ||
           FAIL(false,
                "other hosts can reach %s, so it needs --token-file (\"token_file\"); "
                "--no-token (\"no_token\") lets them all in",
                listen);
}

bool service_check(json_t *settings)
{
    if (count_in(settings, "version") > SETTINGS_VERSION)
        return FAIL(false, "its \"version\" is past %d, so it is for a later release of Weft",
                    SETTINGS_VERSION);
    if (!check_keys(settings, top_keys))
        return false;
    if (count_in(settings, "threads") > LIMIT_THREADS)
        return FAIL(false, "\"threads\" is at most %d", LIMIT_THREADS);
    if (!json_object_get(settings, "serve") && !json_object_get(settings, "pull"))
        return FAIL(false, "it has neither \"serve\" nor \"pull\"");
    return check_entries(settings, "serve", check_serve) &&
           check_entries(settings, "pull", check_pull) && check_listener(settings) &&
           nmos_check(settings);
}

static bool has_only_empty_lists(json_t *entry)
{
    const size_t count = json_array_size(json_object_get(entry, "ids")) +
                         json_array_size(json_object_get(entry, "labels")) +
                         json_array_size(json_object_get(entry, "groups"));

    return settings_has_list(entry) && count == 0 && !strstr(text_of(entry, "url"), "id=");
}

void service_warn(const json_t *settings, log_function *log)
{
    json_t *entry;
    size_t i;

    json_array_foreach (json_object_get(settings, "pull"), i, entry)
        if (has_only_empty_lists(entry) && !json_object_get(entry, "none"))
            log("warning: entry %zu of \"pull\" has only empty lists, so it mirrors every flow; "
                "add \"none\": true if it should mirror none",
                i + 1);
}

struct transport settings_transport(const json_t *entry)
{
    return (struct transport){.provider = text_or_null(entry, "provider"),
                              .node = text_or_null(entry, "node"),
                              .advertise = text_or_null(entry, "advertise"),
                              .paths = text_or_null(entry, "paths"),
                              .dscp = count_in(entry, "dscp"),
                              .encrypt = flag_of(entry, "encrypt"),
                              .no_sdk_protocol = true};
}

enum concealment settings_concealment(const json_t *entry)
{
    return concealment_of(json_object_get(entry, "conceal"));
}

uint64_t settings_linger_ns(const json_t *entry)
{
    const json_t *linger = json_object_get(entry, "linger");

    return (uint64_t)((linger ? json_number_value(linger) : DEFAULT_LINGER_S) * NS_PER_S);
}

struct workers_config settings_workers(const json_t *settings)
{
    struct workers_config config = {.count = (unsigned)count_in(settings, "threads"),
                                    .is_realtime = flag_of(settings, "realtime")};

    cpus_add_list(&config.cpus, text_of(settings, "cpus"));
    return config;
}
