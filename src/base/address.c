#include "base/address.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

static bool copy_host(char host[ADDRESS_SIZE], const char *start, size_t length)
{
    if (length >= ADDRESS_SIZE)
        return false;
    memcpy(host, start, length);
    host[length] = '\0';
    return true;
}

const char *address_split(const char *text, char host[ADDRESS_SIZE])
{
    const bool bracketed = text[0] == '[';
    const char *start = text + bracketed;
    const size_t length = strcspn(start, bracketed ? "]" : ":");

    if ((bracketed && start[length] != ']') || !copy_host(host, start, length))
        return NULL;

    const char *rest = start + length + bracketed;
    return *rest == ':' ? rest + 1 : *rest ? NULL : rest;
}

/* Where there must be a port, it follows the last colon, so IPv6 needs no brackets. */
static const char *split_before_port(const char *text, char host[ADDRESS_SIZE])
{
    const char *colon = strrchr(text, ':');

    if (text[0] == '[')
        return address_split(text, host);
    if (!copy_host(host, text, colon ? (size_t)(colon - text) : 0))
        return NULL;
    return colon ? colon + 1 : text;
}

bool address_read(const char *text, int default_port, char host[ADDRESS_SIZE], uint16_t *port)
{
    const bool required = default_port == ADDRESS_PORT_REQUIRED;
    const char *digits = required ? split_before_port(text, host) : address_split(text, host);
    uint64_t number = (uint64_t)default_port;

    if (!*text || !digits ||
        ((required || *digits) && !text_to_u64(digits, 0, UINT16_MAX, &number)))
        return false;
    *port = (uint16_t)number;
    return true;
}

int address_resolve(const char *host, uint16_t port, int flags, struct addrinfo **found)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags | AI_NUMERICSERV};
    char bare[ADDRESS_SIZE], service[8];

    if (host[0] == '[' && !copy_host(bare, host + 1, strcspn(host + 1, "]")))
        return EAI_NONAME;
    snprintf(service, sizeof service, "%u", port);
    return getaddrinfo(host[0] == '[' ? bare : host[0] ? host : NULL, service, &hints, found);
}

char *address_print(const struct sockaddr *address, bool with_port, char *out, size_t size)
{
    const bool is_v6 = address->sa_family == AF_INET6;
    const socklen_t length = is_v6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    char host[128], port[8];

    if ((!is_v6 && address->sa_family != AF_INET) ||
        getnameinfo(address, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        out[0] = '\0';
    else if (with_port)
        snprintf(out, size, is_v6 ? "[%s]:%s" : "%s:%s", host, port);
    else
        text_copy(out, size, host);
    return out;
}
