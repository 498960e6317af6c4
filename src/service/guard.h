/* Decides who may use the API. It does no I/O. */
#ifndef WEFT_SERVICE_GUARD_H
#define WEFT_SERVICE_GUARD_H

#include <jansson.h>
#include <stdbool.h>

#include "service/limits.h"

struct guard {
    char token[TOKEN_MOST + 1]; /* or "" */
    json_t *hosts;              /* without a token: the names that this server goes by */
};

/* The headers of a request, each NULL if it was not sent. */
struct credentials {
    const char *host, *origin, *fetch_site, *authorization;
};

/* Call guard_free() even if it fails. */
bool guard_read(struct guard *guard, const json_t *settings);
void guard_free(struct guard *guard);

/* 0 to let it in; else an HTTP status, with the last error. */
unsigned guard_check(const struct guard *guard, const struct credentials *credentials);

#endif
