/* Turns the JSON of GET /v1/status into Prometheus's text format. */
#pragma once

#include <jansson.h>

/* Returns text for the caller to free, or NULL. */
char *metrics_write(const json_t *status, size_t *size);
