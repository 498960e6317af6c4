/* Reads the settings, which relay_check() has passed. */
#ifndef WEFT_SERVICE_SETTINGS_H
#define WEFT_SERVICE_SETTINGS_H

#include <jansson.h>

#include "replicate/transport.h"

/* Where to listen, or NULL. */
const char *settings_listen(const json_t *settings);

/* The fabric that an entry of "serve" or "pull" asks for. It borrows from the entry. */
struct transport settings_transport(const json_t *entry);

#endif
