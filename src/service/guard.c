/* Checks the token, and keeps out web pages of other origins, which a token may not be there to. */
#include "service/guard.h"

#include <arpa/inet.h>
#include <limits.h>
#include <microhttpd.h>
#include <sodium.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "base/members.h"
#include "service/endpoint.h"
#include "service/token.h"

bool guard_read(struct guard *guard, const json_t *settings)
{
    char own[HOST_NAME_MAX + 1] = "", bound[ADDRESS_SIZE] = "";

    gethostname(own, sizeof own - 1);
    authority_split(text_of(settings, "listen"), bound);
    guard->hosts = json_pack("[s o o]", "localhost", text_json(own), text_json(bound));
    json_array_extend(guard->hosts, json_object_get(settings, "allow_hosts"));
    return token_read(settings, guard->token);
}

void guard_free(struct guard *guard)
{
    json_decref(guard->hosts);
    *guard = (struct guard){0};
}

/* Digests, so that the time taken tells nothing, not even the length. */
static bool has_token(const struct guard *guard, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    uint8_t given[crypto_hash_sha256_BYTES], wanted[sizeof given];

    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    const char *token = authorization + strlen(scheme);
    crypto_hash_sha256(given, (const uint8_t *)token, strlen(token));
    crypto_hash_sha256(wanted, (const uint8_t *)guard->token, strlen(guard->token));
    return sodium_memcmp(given, wanted, sizeof given) == 0;
}

/* A page can point a name of its own at this server, and be of the same origin. */
static bool is_own_name(const struct guard *guard, const char *authority)
{
    char host[ADDRESS_SIZE];
    struct in6_addr address;

    if (!authority || !authority_split(authority, host) || !*host)
        return false;
    for (size_t i = 0; i < json_array_size(guard->hosts); i++)
        if (strcasecmp(host, json_string_value(json_array_get(guard->hosts, i))) == 0)
            return true;
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

static bool is_from_elsewhere(const struct credentials *credentials)
{
    const char *site = credentials->fetch_site, *origin = credentials->origin;
    const char *authority = origin ? strstr(origin, "://") : NULL;

    if (site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0)
        return true;
    return origin &&
           (!authority || !credentials->host || strcasecmp(authority + 3, credentials->host) != 0);
}

unsigned guard_check(const struct guard *guard, const struct credentials *credentials)
{
    if (is_from_elsewhere(credentials))
        return FAIL(MHD_HTTP_FORBIDDEN, "pages of other origins may not use this server");
    if (*guard->token && !has_token(guard, credentials->authorization))
        return FAIL(MHD_HTTP_UNAUTHORIZED, "%s",
                    credentials->authorization ? "the token is wrong"
                                               : "it needs a token; see --token-file");
    if (!*guard->token && !is_own_name(guard, credentials->host))
        return FAIL(MHD_HTTP_FORBIDDEN,
                    "without a token it answers only to its addresses and its host's name; "
                    "--allow-host adds a name");
    return 0;
}
