/* What a route may ask for, and what it takes from the settings. routing.h declares it. */
#include <stdlib.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "service/routing.h"
#include "service/settings.h"

/* The name is only compared. No path from a caller is ever opened. */
static bool has_domain(const json_t *entry, const char *wanted)
{
    char name[DOMAIN_NAME_SIZE], given[DOMAIN_NAME_SIZE], real[PATH_MAX];

    text_copy(given, sizeof given, text_of(entry, "domain"));
    return text_copy(name, sizeof name, wanted) &&
           (strcmp(path_trim(name), path_trim(given)) == 0 ||
            (realpath(given, real) && strcmp(name, real) == 0));
}

/* Returns the domain as the settings spell it. */
static json_t *find_domain(const json_t *entries, const char *wanted, unsigned *refusal)
{
    json_t *first = json_object_get(json_array_get(entries, 0), "domain");
    const json_t *entry;
    size_t i;

    json_array_foreach (entries, i, entry) {
        if (wanted && has_domain(entry, wanted))
            return json_object_get(entry, "domain");
        if (!wanted && !has_domain(entry, json_string_value(first)))
            return FAIL(NULL, "it pulls into several domains, so the route needs a \"domain\"");
    }
    if (!wanted && first)
        return first;
    *refusal = MHD_HTTP_FORBIDDEN;
    if (!first)
        return FAIL(NULL, "its settings name no domain to pull into");
    return FAIL(NULL,
                "a route may write only into a domain that the settings pull into, such as %s",
                json_string_value(first));
}

/* Whoever could name any file could have its text sent to a server of their choice. */
static bool may_read(const json_t *entries, const json_t *route, const char *key)
{
    const json_t *path = json_object_get(route, key), *entry;
    size_t i;

    json_array_foreach (entries, i, entry)
        if (json_equal(path, json_object_get(entry, key)))
            return true;
    return !path || FAIL(false, "a route's \"%s\" must be one that an entry of \"pull\" has", key);
}

/* The scheme is left out, since it may follow from what is inherited. */
static bool read_server(const json_t *entry, char server[SERVER_NAME_SIZE])
{
    struct server_url url;
    json_t *ids = json_array();
    const bool has_url =
        text_or_null(entry, "url") && server_url_parse(&url, text_of(entry, "url"), false, ids);

    json_decref(ids);
    return has_url && text_copy(server, SERVER_NAME_SIZE, strchr(url.server, ':'));
}

/* The entry for the same server, or else the first that is for no server in particular. */
static json_t *find_model(const json_t *entries, const json_t *route, const char *domain)
{
    char wanted[SERVER_NAME_SIZE], server[SERVER_NAME_SIZE];
    const bool has_url = read_server(route, wanted);
    json_t *general = NULL, *entry;
    size_t i;

    json_array_foreach (entries, i, entry) {
        if (!has_domain(entry, domain))
            continue;
        if (has_url ? read_server(entry, server) && strcmp(server, wanted) == 0
                    : json_equal(json_object_get(route, "discover"),
                                 json_object_get(entry, "discover")))
            return entry;
        if (!general && !json_object_get(entry, "url"))
            general = entry;
    }
    return general;
}

static json_t *inherit(json_t *model, json_t *route)
{
    static const char *const own[] = {"url", "discover", "ids", "labels", "groups", "none"};
    json_t *entry = model ? json_copy(model) : json_object();

    /* A token that the settings send only under TLS is not sent in the clear. */
    if (strncmp(text_of(model, "url"), "https:", 6) == 0)
        json_object_set_new(entry, "tls", json_true());
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (strcmp(own[i], "discover") != 0 || json_object_get(route, "url"))
            json_object_del(entry, own[i]);
    json_object_update(entry, route);
    /* Entries share a pull only if they are spelt alike. */
    if (json_is_false(json_object_get(entry, "on_demand"))) {
        json_object_del(entry, "on_demand");
        json_object_del(entry, "linger");
    }
    if (settings_has_list(route))
        json_object_set_new(entry, "none", json_true());
    return entry;
}

json_t *routing_complete(const json_t *settings, json_t *route, unsigned *refusal)
{
    const json_t *entries = json_object_get(settings, "pull");

    *refusal = MHD_HTTP_BAD_REQUEST;
    if (!json_is_object(route))
        return FAIL(NULL, "a route is a JSON object");
    if (json_object_get(route, "domain") && !*text_of(route, "domain"))
        return FAIL(NULL, "\"domain\" must be a string, and not empty");
    json_t *domain = find_domain(entries, text_or_null(route, "domain"), refusal);
    if (!domain)
        return NULL;
    if (!may_read(entries, route, "token_file") || !may_read(entries, route, "ca_file")) {
        *refusal = MHD_HTTP_FORBIDDEN;
        return NULL;
    }
    json_t *entry = inherit(find_model(entries, route, json_string_value(domain)), route);
    json_object_set(entry, "domain", domain);
    if (settings_check_pull(entry, true))
        return entry;
    json_decref(entry);
    return NULL;
}
