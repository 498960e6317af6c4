/* The access policy, which decides who may use the API. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "service/limits.h"

struct access_policy {
    char token[TOKEN_MAX + 1]; /* or "" */
    json_t *hosts; /* the names in a Host header that are accepted when there is no token */
    char control_token[TOKEN_MAX + 1]; /* or "", and then nothing can be changed */
};

enum access_level {
    ACCESS_TOKEN,   /* either token, or none if there is no ordinary one */
    ACCESS_PUBLIC,  /* it reveals nothing about any flow, so the policy is not applied */
    ACCESS_CONTROL, /* the control token */
};

/* The headers of a request, each NULL if it was not sent. */
struct access_headers {
    const char *host, *origin, *fetch_site, *authorization;
};

/* Reads the file that the member "token_file" names. The token is "" if there is none. */
bool token_read(const json_t *object, char token[TOKEN_MAX + 1]);

/* Also reads the token's file. Call access_free() even if it fails. */
bool access_read(struct access_policy *policy, const json_t *settings);
void access_free(struct access_policy *policy);

/* Returns 0 to admit the request, or else an HTTP status and the last error. */
unsigned access_check(const struct access_policy *policy, enum access_level level,
                      const struct access_headers *headers);
