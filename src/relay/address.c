/* Parses URLs, with libcurl, and socket addresses. */
#include "relay/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "base/error.h"
#include "relay/libraries.h"
#include "relay/limits.h"
#include "relay/values.h"

char *path_trim(char *path)
{
    for (size_t length = strlen(path); length > 0 && path[length - 1] == '/';)
        path[--length] = '\0';
    return path;
}

bool domain_name(const struct domain *domain, char name[DOMAIN_NAME_SIZE])
{
    char *real = realpath(domain->path, NULL);

    if (!real)
        return FAIL(false, "cannot find %s: %m", domain->path);
    text_printable(name, DOMAIN_NAME_SIZE, real);
    free(real);
    return true;
}

/* A part that is not there is "". */
static bool get_part(CURLU *url, CURLUPart part, unsigned flags, char *out, size_t size)
{
    char *text = NULL;
    const CURLUcode code = curl.url_get(url, part, &text, flags);
    const bool fits = text_copy(out, size, text ? text : "");

    curl.free(text);
    return (fits && code != CURLUE_URLDECODE) || FAIL(false, "a part is too long, or not text");
}

static bool read_ids(CURLU *url, json_t *ids)
{
    char *query = NULL, id[FLOW_ID_SIZE];
    bool usable = true;

    curl.url_get(url, CURLUPART_QUERY, &query, 0);
    for (char *rest = query, *pair; usable && (pair = strsep(&rest, "&"));) {
        if (strncmp(pair, "id=", 3) == 0 && id_read(id, pair + 3))
            json_array_append_new(ids, json_string(id));
        else if (*pair)
            usable = FAIL(false, "'%s' is not id=UUID", pair);
    }
    curl.free(query);
    return usable;
}

static bool read_parts(struct address *address, CURLU *url, bool tls)
{
    char scheme[16], user[256], host[256], port[8];

    if (!get_part(url, CURLUPART_SCHEME, 0, scheme, sizeof scheme) ||
        !get_part(url, CURLUPART_USER, 0, user, sizeof user) ||
        !get_part(url, CURLUPART_HOST, 0, host, sizeof host) ||
        !get_part(url, CURLUPART_PORT, 0, port, sizeof port) ||
        !get_part(url, CURLUPART_PATH, CURLU_URLDECODE, address->domain, sizeof address->domain))
        return false;
    if (*user)
        return FAIL(false, "it has a user's name; a token goes in a file");
    if (strcmp(scheme, "mxl") == 0)
        text_copy(scheme, sizeof scheme, tls ? "https" : "http");
    if (strcmp(scheme, "https") != 0 && (tls || strcmp(scheme, "http") != 0))
        return FAIL(false, "it must start with %shttps:// or mxl://", tls ? "" : "http://, ");
    if (!*port)
        snprintf(port, sizeof port, "%d", DEFAULT_PORT);
    snprintf(address->server, sizeof address->server, "%s://%s:%s", scheme, host, port);

    char printable[sizeof address->domain];
    text_printable(printable, sizeof printable, path_trim(address->domain));
    return strcmp(printable, address->domain) == 0 || FAIL(false, "its path is not UTF-8 text");
}

/* Supplies what may be left out: the scheme, and the host of mxl:///DOMAIN. */
static json_t *complete(const char *url)
{
    static const char local[] = "mxl:///";

    if (strncmp(url, local, strlen(local)) == 0)
        return json_sprintf("mxl://localhost/%s", url + strlen(local));
    return json_sprintf("%s%s", strstr(url, "://") ? "" : "mxl://", url);
}

static bool read_url(struct address *address, const char *text, bool tls, json_t *ids)
{
    json_t *whole = complete(text);
    CURLU *url = curl.url();
    const bool is_url = whole && url && *text != '/' &&
                        curl.url_set(url, CURLUPART_URL, json_string_value(whole),
                                     CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
    const bool usable =
        is_url ? read_parts(address, url, tls) && read_ids(url, ids)
               : FAIL(false, "it is not like http://HOST:PORT or mxl://HOST/DOMAIN?id=UUID");

    curl.url_cleanup(url);
    json_decref(whole);
    return usable;
}

bool address_parse(struct address *address, const char *url, bool tls, json_t *ids)
{
    return curl_load() &&
           (read_url(address, url, tls, ids) || FAIL_IN(false, "cannot use the address '%s'", url));
}

const char *authority_split(const char *authority, char host[ADDRESS_SIZE])
{
    const bool bracketed = authority[0] == '[';
    const char *start = authority + bracketed;
    const size_t length = strcspn(start, bracketed ? "]" : ":");

    if (length >= ADDRESS_SIZE || (bracketed && start[length] != ']'))
        return NULL;
    memcpy(host, start, length);
    host[length] = '\0';

    const char *rest = start + length + bracketed;
    return *rest == ':' ? rest + 1 : *rest ? NULL : rest;
}

bool endpoint_parse(struct endpoint *endpoint, const char *text)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    char host[ADDRESS_SIZE], service[8];
    const char *port = authority_split(text, host);
    uint64_t number = DEFAULT_PORT;
    struct addrinfo *found;

    if (!*text || !port || (*port && !text_to_u64(port, 0, UINT16_MAX, &number)))
        return FAIL(false, "cannot listen on '%s': it is not like HOST:PORT or [::1]:PORT", text);
    snprintf(service, sizeof service, "%u", (unsigned)number);
    const int error = getaddrinfo(*host ? host : "0.0.0.0", service, &hints, &found);
    if (error != 0)
        return FAIL(false, "cannot listen on '%s': %s", text, gai_strerror(error));

    *endpoint = (struct endpoint){.size = found->ai_addrlen};
    memcpy(&endpoint->socket, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)&endpoint->socket;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)&endpoint->socket;

    if (endpoint->socket.ss_family == AF_INET)
        return ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
}

char *endpoint_text(const struct sockaddr *socket, bool with_port, char out[ADDRESS_SIZE])
{
    const bool is_v6 = socket->sa_family == AF_INET6;
    char host[128] = "", port[8] = "";

    getnameinfo(socket, is_v6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in), host,
                sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    if (with_port)
        snprintf(out, ADDRESS_SIZE, is_v6 ? "[%s]:%s" : "%s:%s", host, port);
    else
        text_copy(out, ADDRESS_SIZE, host);
    return out;
}
