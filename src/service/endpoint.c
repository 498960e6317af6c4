/* Reads and words socket addresses. */
#include "service/endpoint.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "service/limits.h"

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
