/* The base URLs of NMOS APIs, such as "http://studio:80/x-nmos/query/v1.3". */
#pragma once

#include "base/address.h"
#include "service/nmos/limits.h"

struct api_url {
    char text[NMOS_URL_SIZE]; /* rebuilt from its checked parts, with no slash at the end */
    char host[ADDRESS_SIZE];  /* without brackets */
};

/* Reads "nmos_registry", whose path may be left out. It sets the last error. */
bool api_url_of_registry(struct api_url *url, const char *text);

/* Reads the href of a Device's control, which must be that of the Connection API v1.`minor`. */
bool api_url_of_control(struct api_url *url, const char *text, unsigned minor);
