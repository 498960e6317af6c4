/* Checks the token, and refuses requests from web pages of other origins even if there is none. */
#include "service/access.h"

#include <arpa/inet.h>
#include <limits.h>
#include <microhttpd.h>
#include <sodium.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/address.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json_fields.h"

static bool take_token(const char *text, size_t size, char token[TOKEN_MAX + 1])
{
    static const char blanks[] = " \t\r\n";
    const char *end = text + size;
    size_t length = 0;

    text = text_skip_bom(text);
    text += strspn(text, blanks);
    while (text[length] > ' ' && text[length] <= '~')
        length++;
    if (text + length + strspn(text + length, blanks) != end)
        return FAIL(false, "it must be one word of ASCII, saved as plain text");
    if (length < TOKEN_MIN || length > TOKEN_MAX)
        return FAIL(false, "it has %zu characters, not %d to %d; 'openssl rand -hex 32' makes one",
                    length, TOKEN_MIN, TOKEN_MAX);
    snprintf(token, TOKEN_MAX + 1, "%.*s", (int)length, text);
    return true;
}

static bool read_token_file(const char *path, char token[TOKEN_MAX + 1])
{
    size_t size;

    token[0] = '\0';
    if (!path)
        return true;
    char *text = file_read(path, 8 * (size_t)TOKEN_MAX, &size);
    const bool taken = text && (take_token(text, size, token) ||
                                FAIL_IN(false, "cannot use the token in %s", path));
    free(text);
    return taken;
}

bool token_read(const json_t *object, char token[TOKEN_MAX + 1])
{
    return read_token_file(text_or_null(object, "token_file"), token);
}

/* The other tokens go to servers and to Prometheus. */
static bool is_control_token_apart(const struct access_policy *policy, const json_t *settings)
{
    char token[TOKEN_MAX + 1];
    const json_t *entry;
    size_t i;
    bool is_apart = strcmp(policy->control_token, policy->token) != 0;

    json_array_foreach (json_object_get(settings, "pull"), i, entry)
        is_apart &= !token_read(entry, token) || strcmp(policy->control_token, token) != 0;
    return is_apart || FAIL(false, "the control token must differ from every other token");
}

bool access_read(struct access_policy *policy, const json_t *settings)
{
    char own[HOST_NAME_MAX + 1] = "", bound[ADDRESS_SIZE] = "";

    gethostname(own, sizeof own - 1);
    address_split(text_of(settings, "listen"), bound);
    policy->hosts = json_pack("[s o o]", "localhost", text_json(own), text_json(bound));
    json_array_extend(policy->hosts, json_object_get(settings, "allow_hosts"));
    return token_read(settings, policy->token) &&
           read_token_file(text_or_null(settings, "control_token_file"), policy->control_token) &&
           (!*policy->control_token || is_control_token_apart(policy, settings));
}

void access_free(struct access_policy *policy)
{
    json_decref(policy->hosts);
    *policy = (struct access_policy){0};
}

/* Compares digests, so that the time taken reveals nothing, not even the token's length. */
static bool has_token(const char *own, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    uint8_t given[crypto_hash_sha256_BYTES], wanted[sizeof given];

    if (!*own || !authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    const char *token = authorization + strlen(scheme);
    crypto_hash_sha256(given, (const uint8_t *)token, strlen(token));
    crypto_hash_sha256(wanted, (const uint8_t *)own, strlen(own));
    return sodium_memcmp(given, wanted, sizeof given) == 0;
}

/* Stops DNS rebinding, in which a web page points its own name at this server. */
static bool is_own_name(const struct access_policy *policy, const char *authority)
{
    char host[ADDRESS_SIZE];
    struct in6_addr address;

    if (!authority || !address_split(authority, host) || !*host)
        return false;
    for (size_t i = 0; i < json_array_size(policy->hosts); i++)
        if (strcasecmp(host, json_string_value(json_array_get(policy->hosts, i))) == 0)
            return true;
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

static bool is_cross_origin(const struct access_headers *headers)
{
    const char *site = headers->fetch_site, *origin = headers->origin;
    const char *authority = origin ? strstr(origin, "://") : NULL;

    if (site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0)
        return true;
    return origin &&
           (!authority || !headers->host || strcasecmp(authority + 3, headers->host) != 0);
}

static unsigned refuse_change(const struct access_policy *policy, const char *authorization)
{
    if (!*policy->control_token)
        return FAIL(MHD_HTTP_FORBIDDEN,
                    "it takes no changes, since it has no --control-token-file");
    if (has_token(policy->token, authorization))
        return FAIL(MHD_HTTP_FORBIDDEN, "this token only reads; a change needs the control token");
    return FAIL(MHD_HTTP_UNAUTHORIZED, "%s",
                authorization ? "the control token is wrong"
                              : "a change needs the control token; see --control-token-file");
}

unsigned access_check(const struct access_policy *policy, enum access_level level,
                      const struct access_headers *headers)
{
    if (level == ACCESS_PUBLIC)
        return 0;
    if (is_cross_origin(headers))
        return FAIL(MHD_HTTP_FORBIDDEN, "pages of other origins may not use this server");
    if (has_token(policy->control_token, headers->authorization))
        return 0;
    if (level == ACCESS_CONTROL)
        return refuse_change(policy, headers->authorization);
    if (*policy->token && !has_token(policy->token, headers->authorization))
        return FAIL(MHD_HTTP_UNAUTHORIZED, "%s",
                    headers->authorization ? "the token is wrong"
                                           : "it needs a token; see --token-file");
    if (!*policy->token && !is_own_name(policy, headers->host))
        return FAIL(MHD_HTTP_FORBIDDEN,
                    "without a token it answers only to its addresses and its host's name; "
                    "--allow-host adds a name");
    return 0;
}
